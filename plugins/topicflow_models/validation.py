"""Input checks shared by the Bayesian stages."""

import topicflow as tf

ZERO_PRIOR = 1e-9
"""Stored for a prior of zero, as in pLSI, so that logarithms stay finite."""
_DOCUMENT_SPECIFIC_METHODS = "get_document_priors", "predict_words", "get_vectors"


def require_prior(model: tf.TopicModel, hint: str = "use an LDA trainer") -> None:
    """Raise `UserError`, ending in `hint`, unless all documents share the topics and a Dirichlet prior of `model`."""
    model_type = type(model)
    if any(getattr(model_type, name) is not getattr(tf.TopicModel, name) for name in _DOCUMENT_SPECIFIC_METHODS):
        raise tf.UserError(
            f"`model` is a {model_type.__name__}, whose prior or topics differ by document, "
            f"and this stage assumes one prior and one set of topics; {hint}"
        )
    if model.alpha.max() <= ZERO_PRIOR:
        raise tf.UserError(f"`model` needs a prior on topic shares (alpha), and a pLSI model has none; {hint}")


def require_integer_counts(bow: tf.Bow) -> None:
    """Raise `UserError` if `bow` has fractional counts."""
    if bow.counts.data.dtype.kind == "f":
        raise tf.UserError("`bow` has fractional counts, and sampling a topic for each token needs integer counts")
