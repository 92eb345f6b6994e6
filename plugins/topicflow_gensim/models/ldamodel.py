"""Latent Dirichlet allocation. docs/gensim.md gives the meaning of each training parameter here."""

import logging
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import topicflow as tf
lazy from topicflow_interop import from_gensim
lazy from topicflow_variational import MeanFieldTopics, compute_dirichlet_divergence

from ..interfaces import TransformationABC
from ..matutils import argsort, dirichlet_expectation
from ..storage.files import append_extension
from ..storage.saveload import load_value
from ..unsupported import CALLBACKS_MESSAGE, require_defaults
from ..utils import FakeDict, SaveLoad, get_random_state, revdict
from ..vectors import Corpus, Vector, count_ids, iter_shards, read_matrix, split_vector
from .basemodel import BaseTopicModel, logger
from .coherencemodel import CoherenceModel
from .lda_priors import build_prior, to_option
from .lda_training import Schedule
from .topic_difference import compare_topics

_MIN_PROBABILITY = 1e-8
_MAX_SHARD_CELLS = 1 << 21  # entries x topics


class LdaState(SaveLoad):
    """The expected counts `sstats`, of shape (topics, words), of `numdocs` documents, and their prior `eta`."""

    def __init__(self, eta: tf.Array, shape: tuple[int, int], dtype: Any = np.float32) -> None:
        self.eta, self.sstats, self.numdocs, self.dtype = eta, np.zeros(shape, dtype), 0, np.dtype(dtype)

    def get_lambda(self) -> tf.Array:
        """Return the Dirichlet parameters of the topics."""
        return self.eta + self.sstats

    def get_Elogbeta(self) -> tf.Array:
        """Return the expected log probability of each word in each topic."""
        return dirichlet_expectation(self.get_lambda())


class LdaModel(TransformationABC, BaseTopicModel):
    """An LDA model. `model[bow]` is a document's list of (topic, share), and `model[corpus]` a stream of those."""

    threads: int | None = None
    """The number of threads for training; by default every core. It does not affect the model."""

    def __init__(
        self,
        corpus: Corpus | None = None,
        num_topics: int = 100,
        id2word: Mapping[int, str] | None = None,
        distributed: bool = False,
        chunksize: int = 2000,
        passes: int = 1,
        update_every: int = 1,
        alpha: Any = "symmetric",
        eta: Any = None,
        decay: float = 0.5,
        offset: float = 1.0,
        eval_every: int | None = 10,
        iterations: int = 50,
        gamma_threshold: float = 0.001,
        minimum_probability: float = 0.01,
        random_state: Any = None,
        ns_conf: Any = None,
        minimum_phi_value: float = 0.01,
        per_word_topics: bool = False,
        callbacks: Any = None,
        dtype: Any = np.float32,
    ) -> None:
        require_defaults("use topicflow.fit(scheduler=...)", distributed=(distributed, False), ns_conf=(ns_conf, None))
        require_defaults(CALLBACKS_MESSAGE, callbacks=(callbacks or None, None))
        if corpus is None and id2word is None:
            raise ValueError("corpus and id2word are both None; one of them must give the size of the vocabulary")
        if not 1 <= num_topics <= tf.MAX_TOPICS:
            raise ValueError(f"num_topics must be from 1 to {tf.MAX_TOPICS:,}; it is {num_topics}")
        word_count = None if id2word is None else count_ids(id2word)
        counts = None if corpus is None else _read_counts(corpus, word_count)
        self.num_topics, self.num_terms = int(num_topics), (word_count or 0) if counts is None else counts.columns
        if not self.num_terms:
            raise ValueError("the vocabulary is empty; check the limits of filter_extremes")
        self.id2word: Any = FakeDict(self.num_terms) if id2word is None else id2word
        self.chunksize, self.passes, self.update_every, self.eval_every = chunksize, passes, update_every, eval_every
        self.decay, self.offset, self.iterations, self.gamma_threshold = decay, offset, iterations, gamma_threshold
        self.minimum_probability, self.minimum_phi_value = minimum_probability, minimum_phi_value
        self.per_word_topics, self.dtype = per_word_topics, np.finfo(dtype).dtype
        self.random_state, self.num_updates = get_random_state(random_state), 0
        self.alpha = build_prior("alpha", alpha, self.num_topics, self.num_terms, self.dtype)
        self.eta = build_prior("eta", eta, self.num_topics, self.num_terms, self.dtype)
        self.optimize_alpha, self.optimize_eta = (isinstance(prior, str) and prior == "auto" for prior in (alpha, eta))
        self.state = LdaState(self.eta, (self.num_topics, self.num_terms), self.dtype)
        if counts is not None:
            self._learn(counts)
        if not self.state.numdocs:
            self.state.sstats[:] = self.random_state.uniform(0.9, 1.1, self.state.sstats.shape)
            self.sync_state()

    def __str__(self) -> str:
        return (
            f"{type(self).__name__}<num_terms={self.num_terms}, num_topics={self.num_topics}, decay={self.decay}, "
            f"chunksize={self.chunksize}>"
        )

    def __getitem__(self, bow: Any, eps: float | None = None) -> Any:
        return self.get_document_topics(bow, eps, None, self.per_word_topics)

    def update(
        self,
        corpus: Corpus,
        chunksize: int | None = None,
        decay: float | None = None,
        offset: float | None = None,
        passes: int | None = None,
        update_every: int | None = None,
        eval_every: int | None = None,
        iterations: int | None = None,
        gamma_threshold: float | None = None,
        chunks_as_numpy: bool = False,
    ) -> None:
        """Learn from more documents. A parameter that is None has the value that the constructor was given."""
        require_defaults(
            "set model.gamma_threshold", gamma_threshold=(gamma_threshold or self.gamma_threshold, self.gamma_threshold)
        )
        require_defaults("it applies to distributed training", chunks_as_numpy=(chunks_as_numpy, False))
        self._learn(
            _read_counts(corpus, self.num_terms),
            eval_every,
            chunksize=chunksize,
            decay=decay,
            offset=offset,
            passes=passes,
            update_every=update_every,
            iterations=iterations,
        )

    def _learn(self, counts: tf.Csr, eval_every: int | None = None, **overrides: Any) -> None:
        given = {name: value for name, value in overrides.items() if value is not None}
        schedule = Schedule(**{field.name: getattr(self, field.name) for field in fields(Schedule)} | given)
        if not (len(counts.data) and schedule.passes):
            logger.warning("the model is unchanged: the corpus has no words, or passes is 0")
            return
        state = self.state
        if state.numdocs:
            statistics = schedule.update_statistics(
                counts, state.sstats, state.numdocs, self.alpha, state.eta, self.threads
            )
        else:
            model = schedule.train_model(
                counts,
                topics=self.num_topics,
                alpha=to_option(self.alpha, self.optimize_alpha),
                beta=to_option(self.eta, self.optimize_eta),
                seed=int(self.random_state.randint(2**31 - 1)),
                threads=self.threads,
            )
            if self.optimize_alpha:
                self.alpha = model.alpha.astype(self.dtype)
            if self.optimize_eta:
                self.eta = state.eta = np.full_like(self.eta, model.beta)
            statistics = model.word_counts.dense(self.dtype).T - (self.eta - self.eta.min())
        state.sstats = np.ascontiguousarray(np.maximum(statistics, 0), self.dtype)
        state.numdocs, self.num_updates = state.numdocs + len(counts), self.num_updates + len(counts)
        self.sync_state()
        if (self.eval_every if eval_every is None else eval_every) and logger.isEnabledFor(logging.INFO):
            self.log_perplexity(counts.slice(0, int(schedule.chunksize)).matrix.T, len(counts))

    def sync_state(self) -> None:
        """Make inference use the current `state`."""
        self.expElogbeta = np.exp(self.state.get_Elogbeta())
        vars(self).pop("_topics", None)

    @cached_property
    def _topics(self) -> MeanFieldTopics:
        return MeanFieldTopics(self.state.get_Elogbeta())

    def _infer_gamma(self, offsets: tf.Array, words: tf.Array, counts: tf.Array) -> tf.Array:
        tolerance = float(self.gamma_threshold * self.num_topics)
        return self._topics.infer_gamma(offsets, words, counts, self.alpha, int(self.iterations), tolerance)

    def _split_corpus(self, corpus: Corpus) -> Iterable[tf.Csr]:
        for shard in iter_shards(corpus, self.num_terms, np.float32):
            yield from shard.split_shards(_MAX_SHARD_CELLS // self.num_topics)

    def inference(self, chunk: Corpus, collect_sstats: bool = False) -> tuple[tf.Array, tf.Array | None]:
        """Return gamma, of shape (documents, topics), and if `collect_sstats` the expected topic-word counts."""
        gammas, statistics = [], np.zeros((self.num_terms, self.num_topics), self.dtype) if collect_sstats else None
        for shard in self._split_corpus(chunk):
            gammas.append(self._infer_gamma(shard.indptr, shard.indices, shard.data))
            if statistics is not None:
                phi = self._topics.compute_entry_probabilities(shard.get_entry_rows(), shard.indices, gammas[-1])
                np.add.at(statistics, shard.indices, phi * shard.data[:, None])
        return np.concatenate(gammas, dtype=self.dtype), None if statistics is None else statistics.T

    def get_document_topics(
        self,
        bow: Any,
        minimum_probability: float | None = None,
        minimum_phi_value: float | None = None,
        per_word_topics: bool = False,
    ) -> Any:
        """Return a document's (topic, share) pairs, or for a corpus a stream of the results for its documents.

        Args:
            bow: A sparse vector or a corpus.
            minimum_probability: Smaller shares are omitted.
            minimum_phi_value: A word's smaller expected counts in a topic are omitted.
            per_word_topics: Return a tuple of the shares, each word's topics by descending count, and each word's
                (topic, expected count) pairs.
        """
        return self._transform(
            bow, min_share=minimum_probability, min_count=minimum_phi_value, per_word_topics=per_word_topics
        )

    def transform_document(
        self, bow: Any, min_share: float | None = None, min_count: float | None = None, per_word_topics: bool = False
    ) -> Any:
        words, counts = split_vector(bow, np.float32)
        gamma = self._infer_gamma(np.array([0, len(words)], np.int64), words, counts)
        shares = (gamma[0] / gamma.sum()).astype(self.dtype, copy=False)
        topics = _select_entries(shares, self.minimum_probability if min_share is None else min_share)
        if not per_word_topics:
            return topics
        phi = self._topics.compute_entry_probabilities(np.zeros_like(words), words, gamma) * counts[:, None]
        rows, columns = np.nonzero(
            phi >= max(self.minimum_phi_value if min_count is None else min_count, _MIN_PROBABILITY)
        )
        word_counts: list[tuple[int, Vector]] = [(word, []) for word in words.tolist()]
        for row, topic, count in zip(
            rows.tolist(), columns.tolist(), phi[rows, columns].astype(self.dtype), strict=True
        ):
            word_counts[row][1].append((topic, count))
        word_topics = [(word, [k for k, _ in sorted(pairs, key=lambda pair: -pair[1])]) for word, pairs in word_counts]
        return topics, word_topics, word_counts

    def bound(self, corpus: Corpus, gamma: tf.Array | None = None, subsample_ratio: float = 1.0) -> float:
        """Return the evidence lower bound, with the documents' terms multiplied by `subsample_ratio`."""
        return self.compute_document_bound(corpus, gamma)[0] * subsample_ratio - self._compute_topic_divergence()

    def log_perplexity(self, chunk: Corpus, total_docs: int | None = None) -> float:
        """Return and log the bound per token, taking `chunk` as a sample of `total_docs` documents."""
        bound, token_count, document_count = self.compute_document_bound(chunk)
        if not token_count:
            raise ValueError("chunk has no words, so its perplexity is undefined")
        subsample_ratio = (total_docs or document_count) / document_count
        per_token = np.float64(bound - self._compute_topic_divergence() / subsample_ratio) / token_count
        logger.info("%.3f per-word bound, %.1f perplexity, on %i documents", per_token, 2**-per_token, document_count)
        return per_token

    def compute_document_bound(self, corpus: Corpus, gamma: tf.Array | None = None) -> tuple[float, float, int]:
        """Return the documents' terms of the bound, their number of tokens, and their number."""
        bound, token_count, start = 0.0, 0.0, 0
        for shard in self._split_corpus(corpus):
            stop = start + len(shard)
            shard_gamma = (
                self._infer_gamma(shard.indptr, shard.indices, shard.data) if gamma is None else gamma[start:stop]
            )
            bound += self._topics.compute_bound(shard, self.alpha, shard_gamma)
            token_count, start = token_count + shard.data.sum(dtype=np.float64), stop
        return bound, token_count, start

    def _compute_topic_divergence(self) -> float:
        return compute_dirichlet_divergence(self.state.get_lambda().astype(np.float64), self.eta.astype(np.float64))

    def get_topics(self) -> tf.Array:
        return tf.normalize_rows(self.state.get_lambda()).astype(self.dtype)

    def get_topic_terms(self, topicid: int, topn: int = 10) -> Vector:
        """Return a topic's `topn` most probable (word id, probability) pairs."""
        weights = self.state.sstats[topicid] + np.broadcast_to(self.state.eta, self.state.sstats.shape)[topicid]
        words = argsort(weights, topn, reverse=True)
        return list(zip(words.tolist(), weights[words] / weights.sum(), strict=True))

    def show_topic(self, topicid: int, topn: int = 10) -> list[tuple[str, float]]:
        return [(self.id2word[word], probability) for word, probability in self.get_topic_terms(topicid, topn)]

    def _select_topics(self, topic_count: int) -> Iterable[int]:
        """Return all topics in order, or else those with the smallest and the largest alpha."""
        if not 0 <= topic_count < self.num_topics:
            return range(self.num_topics)
        order = argsort(self.alpha).tolist()
        return order[: topic_count // 2] + order[self.num_topics - (topic_count + 1) // 2 :]

    def get_term_topics(self, word_id: int | str, minimum_probability: float | None = None) -> Vector:
        """Return (topic, exp(E[log p(word | topic)])) for the topics in which that reaches `minimum_probability`."""
        if not isinstance(word_id, numbers.Integral):
            word_id = (getattr(self.id2word, "token2id", None) or revdict(self.id2word))[word_id]
        threshold = self.minimum_probability if minimum_probability is None else minimum_probability
        return _select_entries(self.expElogbeta[:, word_id], threshold)

    def top_topics(
        self,
        corpus: Corpus | None = None,
        texts: Any = None,
        dictionary: Any = None,
        window_size: int | None = None,
        coherence: str = "u_mass",
        topn: int = 20,
        processes: int = -1,
    ) -> list[tuple[list[tuple[float, str]], float]]:
        """Return each topic's (probability, word) pairs and its coherence, the most coherent first."""
        scorer = CoherenceModel(self, None, texts, corpus, dictionary, window_size, None, coherence, topn, processes)
        topics = ([(p, word) for word, p in self.show_topic(topic, topn)] for topic in range(self.num_topics))
        return sorted(zip(topics, scorer.get_coherence_per_topic(), strict=True), key=lambda pair: -pair[1])

    def diff(
        self,
        other: LdaModel,
        distance: str = "kullback_leibler",
        num_words: int = 100,
        n_ann_terms: int = 10,
        diagonal: bool = False,
        annotation: bool = True,
        normed: bool = True,
    ) -> tuple[tf.Array, tf.Array | None]:
        """Compare each topic with each of `other`.

        Args:
            other: A model with the same vocabulary, unless `distance` is `jaccard`.
            distance: `kullback_leibler`, `hellinger`, `jensen_shannon`, or `jaccard` of the leading words.
            num_words: The number of leading words.
            n_ann_terms: The maximum length of each list in an annotation.
            diagonal: Compare only topics with equal numbers.
            annotation: Whether to return annotations, or None in their place.
            normed: Divide the distances by the largest.

        Returns:
            The distances, and for each pair the leading words that both topics have and that only one has.
        """
        if not isinstance(other, LdaModel):
            raise ValueError(f"other must be an LdaModel, not a {type(other).__name__}")
        distances, annotations = compare_topics(
            (self, other), distance, num_words, n_ann_terms if annotation else None, diagonal
        )
        return distances / distances.max() if normed and distances.max() > _MIN_PROBABILITY else distances, annotations

    def to_result(self, corpus: Corpus | None = None, *, texts: Any = None, ids: Any = None) -> tf.Result:
        """Return a topicflow `Result` with these topics. With `texts`, it has similarity, search and the report.

        Args:
            corpus: The documents' sparse vectors. If omitted, the model's words are counted in `texts`.
            texts: The documents, as strings or as lists of tokens.
            ids: One id per document.
        """
        return from_gensim(self, corpus, texts=texts, ids=ids)

    def save(self, fname: Any, ignore: Iterable[str] = (), separately: Any = None, *args: Any, **kwargs: Any) -> None:  # type: ignore[override]
        """Write the model to one file. As in gensim, `state` is saved even if `ignore` names it."""
        ignored_names = {ignore} if isinstance(ignore, str) else set(ignore or ())
        super().save(fname, separately, *args, ignore=ignored_names - {"state"}, **kwargs)  # type: ignore[misc]

    def adapt_gensim_attributes(self, path: Path | None, mmap: str | None) -> None:
        if path is None:
            raise ValueError("gensim stores an LdaModel in several files, so load needs a path, not a file object")
        # gensim before 3.2 did not store all of these.
        defaults = {"dtype": self.expElogbeta.dtype, "random_state": get_random_state(None), "optimize_eta": False}
        vars(self).update(defaults | {"minimum_phi_value": 0.01, "per_word_topics": False} | vars(self))
        if getattr(self, "state", None) is None:
            self.state = load_value(append_extension(path, ".state"), mmap)
        if self.id2word is None and (dictionary_path := append_extension(path, ".id2word")).exists():
            self.id2word = load_value(dictionary_path)
        for owner in self, self.state:  # with eta="auto", gensim's topics keep the initial prior
            owner.eta = build_prior("eta", owner.eta, self.num_topics, self.num_terms, self.dtype)


def _read_counts(corpus: Corpus, word_count: int | None) -> tf.Csr:
    counts = read_matrix(corpus, word_count or None, np.float32)
    if (counts.data < 0).any():
        document = counts.indptr.searchsorted((counts.data < 0).argmax(), "right") - 1
        raise ValueError(f"document {document} of the corpus has a negative weight; LDA needs counts")
    return counts.replace(columns=0) if word_count == 0 else counts


def _select_entries(values: tf.Array, threshold: float) -> Vector:
    indices = np.flatnonzero(values >= max(threshold, _MIN_PROBABILITY))
    return list(zip(indices.tolist(), values[indices], strict=True))
