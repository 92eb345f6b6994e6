"""The `compare` stage: scores that are comparable between models with different vocabularies."""

import numpy as np

import topicflow as tf
from topicflow_evaluate.quality import compute_quality
from topicflow_evaluate.tables import build_table


@tf.stage("compare", role="compare", aligned=False)
def score_for_comparison(model: tf.TopicModel, reference: tf.Bow, ctx: tf.Context) -> tf.Table:
    """Score a model's topics on reference counts, as one row of the table of `topicflow sweep`.

    Only the words that `reference` has are ranked, so that models with different vocabularies are comparable.
    """
    if not len(common_words := np.flatnonzero(reference.vocabulary.find(model.vocabulary) >= 0)):
        raise tf.UserError("the model and input 'reference' have no word in common")
    quality = compute_quality(model.select_words(common_words), reference, ctx=ctx)
    scores = {name: quality.overall[name] for name in ("npmi", "exclusivity", "diversity")}
    scores |= {f"{flag}_topics": sum(flag in flags for flags in quality.flags) for flag in ("duplicate", "unused")}
    return tf.Table(table=build_table({name: np.array([value]) for name, value in scores.items()}))
