"""LSI and pLSI, and tools for testing a model: simulated corpora, document probabilities and credible intervals."""

import topicflow as tf
lazy from topicflow_models.intervals.stage import Intervals, compute_credible_intervals
lazy from topicflow_models.lsi.stage import Lsi, train_lsi
lazy from topicflow_models.plsi.stage import train_plsi
lazy from topicflow_models.probability.stage import Probabilities, probabilities, score_corpus
lazy from topicflow_models.simulation.recovery import Recovery, score_recovery
lazy from topicflow_models.simulation.stages import Simulation, count_simulated_words, simulate_corpus

__all__ = ["Intervals", "Lsi", "Probabilities", "Recovery", "Simulation", "probabilities"]


@tf.hookimpl
def topicflow_stages() -> list[tf.Stage]:
    return [
        train_lsi,
        train_plsi,
        simulate_corpus,
        count_simulated_words,
        score_recovery,
        score_corpus,
        compute_credible_intervals,
    ]
