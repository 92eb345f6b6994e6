"""The hierarchical Dirichlet process, trained by the stage `hdp`."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any

import numpy as np

import topicflow as tf

from ..interfaces import TransformationABC
from ..unsupported import require_defaults
from ..utils import get_random_state
from ..vectors import Corpus, Vector, count_ids, read_matrix
from .basemodel import BaseTopicModel, logger
from .ldamodel import LdaModel


class HdpModel(TransformationABC, BaseTopicModel):
    """A topic model that infers its number of topics, up to `T`. They are sorted by descending size.

    `alpha` and `gamma` are the concentrations of a document and of the corpus, and `eta` is the topic-word prior.
    """

    def __init__(
        self,
        corpus: Corpus | None,
        id2word: Mapping[int, str],
        max_chunks: int | None = None,
        max_time: float | None = None,
        chunksize: int = 256,
        kappa: float = 1.0,
        tau: float = 64.0,
        K: int = 15,
        T: int = 150,
        alpha: float = 1,
        gamma: float = 1,
        eta: float = 0.01,
        scale: float = 1.0,
        var_converge: float = 0.0001,
        outputdir: str | None = None,
        random_state: Any = None,
    ) -> None:
        require_defaults(
            "this model is trained by Gibbs sampling until it converges, not by online variational inference",
            max_chunks=(max_chunks, None),
            max_time=(max_time, None),
            chunksize=(chunksize, 256),
            kappa=(kappa, 1),
            tau=(tau, 64),
            K=(K, 15),
            scale=(scale, 1),
            var_converge=(var_converge, 0.0001),
        )
        require_defaults("call save", outputdir=(outputdir, None))
        self.id2word, self.random_state, self.m_W = id2word, get_random_state(random_state), count_ids(id2word)
        self.m_T, self.m_alpha, self.m_gamma, self.m_eta = T, alpha, gamma, eta
        self._lda: LdaModel | None = None
        if corpus is not None:
            self.update(corpus)

    def __getitem__(self, bow: Any, eps: float = 0.01) -> Any:
        return self._transform(bow, min_share=eps)

    def transform_document(self, bow: Any, min_share: float = 0.01) -> Vector:
        return self._get_lda().transform_document(bow, min_share) if len(bow) else []

    def update(self, corpus: Corpus) -> None:
        """Train on `corpus`. A trained model learns from it without adding topics."""
        if self._lda is not None:
            self._lda.update(corpus)
            return
        counts = read_matrix(corpus, self.m_W)
        model = tf.train(
            tf.Bow.of(counts.matrix),
            "hdp",
            max_topics=int(self.m_T),
            alpha=float(self.m_alpha),
            gamma=float(self.m_gamma),
            beta=float(self.m_eta),
            seed=int(self.random_state.randint(2**31 - 1)),
        )
        self._lda = lda = LdaModel(
            None,
            model.topics,
            self.id2word,
            alpha=model.alpha,
            eta=model.beta,
            random_state=self.random_state,
            dtype=np.float64,
        )
        lda.state.sstats, lda.state.numdocs = model.word_counts.dense().T.copy(), len(counts)
        lda.sync_state()
        self.m_T = model.topics

    @property
    def lda_alpha(self) -> tf.Array:
        return self._get_lda().alpha

    @property
    def lda_beta(self) -> tf.Array:
        return self.get_topics()

    def optimal_ordering(self) -> None:
        """Do nothing, since training sorts the topics by size."""

    def hdp_to_lda(self) -> tuple[tf.Array, tf.Array]:
        """Return the equivalent LDA model's alpha and topics."""
        return self.lda_alpha, self.lda_beta

    def suggested_lda_model(self) -> LdaModel:
        """Return the equivalent LDA model, as a copy."""
        return deepcopy(self._get_lda())

    def to_result(self, corpus: Corpus | None = None, *, texts: Any = None, ids: Any = None) -> tf.Result:
        """See `LdaModel.to_result`."""
        return self._get_lda().to_result(corpus, texts=texts, ids=ids)

    def inference(self, chunk: Corpus) -> tf.Array:
        """Return the Dirichlet parameters of the documents' shares, of shape (documents, topics)."""
        return self._get_lda().inference(chunk)[0]

    def evaluate_test_corpus(self, corpus: Corpus) -> float:
        """Return the documents' terms of the evidence lower bound."""
        return self._get_lda().compute_document_bound(corpus)[0]

    def get_topics(self) -> tf.Array:
        return self._get_lda().get_topics()

    def show_topic(self, topic_id: int, topn: int = 20, log: bool = False, formatted: bool = False) -> Any:
        words = self._get_lda().show_topic(topic_id, topn)
        if log:
            logger.info("topic #%i: %s", topic_id, self._format_words(words))
        return self._format_words(words) if formatted else words

    def show_topics(self, num_topics: int = 20, num_words: int = 20, log: bool = False, formatted: bool = True) -> Any:
        return super().show_topics(num_topics, num_words, log, formatted)

    def _select_topics(self, topic_count: int) -> Iterable[int]:
        return range(self.m_T if topic_count < 0 else min(topic_count, self.m_T))

    def _format_words(self, words: list[tuple[str, float]]) -> str:
        return " + ".join(f"{weight:.3f}*{word}" for word, weight in words)

    def _get_lda(self) -> LdaModel:
        if self._lda is None:
            raise RuntimeError("the model is not trained; call update(corpus) first")
        return self._lda
