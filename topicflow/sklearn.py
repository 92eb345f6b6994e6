"""LDA as a scikit-learn transformer. It needs the `sklearn` extra."""

from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

import topicflow as tf
from topicflow.engine.registry import get_installed_registry


class LDA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Latent Dirichlet allocation, with the parameter names of scikit-learn's `LatentDirichletAllocation`.

    Args:
        n_components: The number of topics. None takes the trainer's default, or lets a nonparametric one infer it.
        doc_topic_prior: alpha, for each topic. None takes the trainer's default.
        topic_word_prior: beta, for each word. None takes the trainer's default.
        max_iter: Exactly this many sweeps or passes. None takes the trainer's default.
        trainer: A stage's name. `auto` is the Gibbs sampler, or the variational trainer if a count is fractional.
        options: Further options of the trainer.
        n_jobs: Threads. None is one, and -1 is all cores. The answer is the same.
        random_state: The seed. None takes one from numpy's global generator.

    Attributes:
        model_: The fitted `TopicModel`.
        components_: Topics x words: counts plus the prior, as in scikit-learn.
        doc_topic_prior_: alpha as it was learned, one for each topic.
        topic_word_prior_: beta as it was learned.
        n_iter_: The sweeps or passes that were run.
    """

    def __init__(
        self,
        n_components: int | None = 10,
        *,
        doc_topic_prior: float | None = None,
        topic_word_prior: float | None = None,
        max_iter: int | None = None,
        trainer: str = "auto",
        options: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.doc_topic_prior = doc_topic_prior
        self.topic_word_prior = topic_word_prior
        self.max_iter = max_iter
        self.trainer = trainer
        self.options = options
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn topics from the documents x words matrix `X`, and return the estimator. `y` is ignored."""
        bow = self._validate_counts(X, reset=True)
        registry, role = get_installed_registry(), "fractional-model" if bow.counts.data.dtype.kind == "f" else "model"
        stage = registry.get_default_stage(role) if self.trainer == "auto" else registry.get_stage(self.trainer)
        self.trainer_ = stage.name
        if not issubclass(stage.output, tf.TopicModel):
            raise tf.UserError(f"trainer must be a stage that gives probabilities, and {self.trainer_!r} does not")
        given = {
            "topics": self.n_components,
            "alpha": self.doc_topic_prior,
            "beta": self.topic_word_prior,
            "sweeps" if "sweeps" in stage.options else "passes": self.max_iter,
            "seed": self._get_seed(),
        }
        options = {name: value for name, value in given.items() if value is not None} | (self.options or {})
        self.model_: tf.TopicModel = tf.train(bow, self.trainer_, threads=self._get_threads(), **options)
        self.components_ = self.model_.word_counts.dense().T + self.model_.beta
        self.doc_topic_prior_, self.topic_word_prior_ = self.model_.alpha, self.model_.beta
        self.n_iter_ = int(max(self.model_.trace.get("step") or [self.max_iter or 1]))
        self._n_features_out = self.model_.topics
        return self

    def transform(self, X: Any) -> tf.Array:
        """Return documents x topics: the shares of each row of `X`, which depend on no other row."""
        check_is_fitted(self)
        return self._infer_model(self._validate_counts(X, reset=False)).doc_topic

    def score(self, X: Any, y: Any = None) -> float:
        """Return the held-out log-likelihood per token of `X`, by document completion; higher is better.

        Half of each document's words give its shares theta, and the score is the mean of
        log sum_k theta[d, k] * phi[k, w] over the other half. More topics do not raise it unless they predict better.
        """
        check_is_fitted(self)
        is_known = self.model_.word_counts.sum_rows() > 0
        observed, scored = tf.split_for_completion(self._validate_counts(X, reset=False).counts, is_known, seed=0)
        return tf.compute_log_likelihood(self._infer_model(tf.Bow.of(observed.matrix)), scored)

    def perplexity(self, X: Any) -> float:
        """Return exp(-score); lower is better."""
        return float(np.exp(-self.score(X)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.input_tags.sparse = True
        return tags

    def _validate_counts(self, X: Any, *, reset: bool) -> tf.Bow:
        counts = validate_data(self, X, reset=reset, accept_sparse="csr")
        check_non_negative(counts, type(self).__name__)
        return tf.Bow.of(counts)

    def _infer_model(self, bow: tf.Bow) -> tf.TopicModel:
        steps = {"bow": bow, "model": {"use": self.trainer_, "fitted": self.model_}}
        return tf.run({"steps": steps}, threads=self._get_threads(), cache=False).workflow.replay({"bow": bow})["model"]

    def _get_seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _get_threads(self) -> int:
        return int(effective_n_jobs(self.n_jobs))
