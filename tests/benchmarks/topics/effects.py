"""`effects` on 100,000 simulated documents and 100 topics, against one statsmodels regression for each topic."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
lazy import statsmodels.api as sm
lazy from formulaic import model_matrix

import topicflow as tf
from tests.benchmarks.support.harness import Options, Row, compare_times, is_available, measure_seconds

DOCUMENTS, TOPICS = 100_000, 100
FORMULA = "party + bs(year, df=5)"


def run_benchmark(options: Options) -> Iterator[Row]:
    if not is_available("statsmodels"):
        return
    rng = np.random.default_rng(0)
    speakers, authors = rng.integers(0, 2000, DOCUMENTS), rng.integers(0, 40_000, DOCUMENTS)
    metadata = pa.table(
        {
            "speaker": speakers,
            "author": authors,
            "party": np.array(["left", "right", "center"])[speakers % 3],
            "year": rng.integers(1900, 2025, DOCUMENTS),
        }
    )
    counts = rng.multinomial(100, rng.dirichlet(np.full(TOPICS, 0.05), DOCUMENTS))
    model = tf.TopicModel.of(tf.Bow.of(np.ones((DOCUMENTS, 1)) * 100), np.ones((TOPICS, 1)), counts)
    corpus = tf.Corpus.of([""] * DOCUMENTS, metadata=metadata)
    for cluster, label in (None, "independent"), ("speaker", "2,000 clusters"), ("author", "37,000 clusters"):
        estimate = partial(tf.call, "effects", model, corpus, formula=FORMULA, cluster=cluster)
        peer_seconds = measure_seconds(partial(fit_statsmodels, model.doc_topic, metadata, cluster), repeats=1)
        seconds = measure_seconds(estimate, repeats=3)
        yield compare_times(f"effects, {label}", "simulated", seconds, {"statsmodels": peer_seconds}, target=3)


def fit_statsmodels(shares: np.ndarray, metadata: pa.Table, cluster: str | None) -> list[np.ndarray]:
    """Return each topic's HC1 or CR1 errors. `effects` also computes CR2, predictions, contrasts and share variance."""
    design = model_matrix(FORMULA, metadata.to_pandas()).to_numpy()
    keywords = {"groups": metadata[cluster].to_numpy()} if cluster else None
    return [
        sm.OLS(column, design).fit(cov_type="cluster" if cluster else "HC1", cov_kwds=keywords).bse
        for column in shares.T
    ]
