"""Export of a result to pyLDAvis."""

from typing import Any

import numpy as np

import topicflow as tf

from .extras import import_extra
lazy from .pyldavis_page import PageData


def to_pyldavis(result: tf.Result, **options: Any) -> Any:
    """Prepare a result's topic model for `pyLDAvis.display` and `pyLDAvis.save_html`.

    Args:
        result: A result with a topic model.
        **options: Passed to `pyLDAvis.prepare`. By default, topics keep their order and zero-based numbers.

    Returns:
        A `pyLDAvis.PreparedData`.

    Raises:
        UserError: If the model has fewer than two topics, or pyLDAvis is not installed.
    """
    model = result.model
    if model.topics < 2:
        raise tf.UserError(f"pyLDAvis needs at least 2 topics to map their distances, but the model has {model.topics}")
    pyldavis = import_extra("pyLDAvis", "pyldavis")
    options = {"sort_topics": False, "start_index": 0, "n_jobs": 1, "mds": "pcoa"} | options
    if options["mds"] is pyldavis.js_PCoA or str(options["mds"]).lower() == "pcoa":
        # js_PCoA calls numpy.linalg.eig, whose result is complex since NumPy 2.5, even for a symmetric matrix.
        options["mds"] = lambda topic_word: pyldavis.js_PCoA(topic_word).real
    # pyLDAvis derives topic sizes from the documents, so a model without any is represented by one document.
    lengths = model.document_lengths
    prepared = pyldavis.prepare(
        topic_term_dists=model.topic_word,
        doc_topic_dists=model.doc_topic if lengths.any() else model.topic_shares[np.newaxis],
        doc_lengths=lengths if lengths.any() else [model.topic_totals.sum()],
        vocab=model.vocabulary.tolist(),
        term_frequency=model.word_counts.sum_rows(),
        **options,
    )
    return PageData(*prepared)
