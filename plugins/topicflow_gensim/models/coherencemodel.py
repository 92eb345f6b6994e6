"""Topic coherence, computed by topicflow's evaluation plugin."""

import numbers
import os
from collections.abc import Iterable, Sequence
from itertools import batched, chain, repeat
from typing import Any, Self

import numpy as np

import topicflow as tf
lazy import topicflow_evaluate as evaluate

from ..interfaces import TransformationABC
from ..matutils import argsort
from ..unsupported import EMBEDDINGS_MESSAGE, require_defaults
from ..utils import FakeDict, SaveLoad, revdict
from ..vectors import Corpus, iter_shards, to_bow

BOOLEAN_DOCUMENT_BASED = {"u_mass"}
SLIDING_WINDOW_SIZES = {"c_v": 110, "c_uci": 10, "c_npmi": 10, "u_mass": None}
_MEASURE_NAMES = {"c_v": "compute_c_v", "c_uci": "compute_uci", "c_npmi": "compute_npmi", "u_mass": "compute_umass"}
_BATCH_DOCUMENTS = 1000


class Occurrences(SaveLoad):
    """The reference corpus reduced to the words `ids`, so that any topics of them can be scored without rereading it.

    Document d is `terms[offsets[d]:offsets[d + 1]]`: indices into `ids`, and `len(ids)` for any other token.
    """

    def __init__(self, ids: list[int], parts: Iterable[tuple[Any, tf.Array]]) -> None:
        lengths, terms = tf.ArrayBuilder(np.int64), tf.ArrayBuilder(np.int32)
        for part_lengths, part_terms in parts:
            lengths.append(part_lengths)
            terms.append(part_terms)
        self.ids, self.offsets, self.terms = ids, tf.compute_offsets(lengths.finish()), terms.finish()

    @classmethod
    def from_texts(cls, ids: list[int], texts: Iterable[Iterable[str]], dictionary: Any) -> Self:
        term_by_token = {dictionary[word]: term for term, word in enumerate(ids)}

        def encode_batch(batch: tuple[Any, ...]) -> tuple[Any, tf.Array]:
            if any(isinstance(text, str) for text in batch):
                raise TypeError("each of texts must be a list of tokens, not a string; split it first")
            documents = [text if isinstance(text, list) else list(text) for text in batch]
            terms = map(term_by_token.get, chain.from_iterable(documents), repeat(len(ids)))
            return np.array(list(map(len, documents))), np.fromiter(terms, np.int32)

        return cls(ids, map(encode_batch, batched(texts, _BATCH_DOCUMENTS, strict=False)))

    @classmethod
    def from_corpus(cls, ids: list[int], corpus: Corpus) -> Self:
        shards = (
            shard.replace(columns=max(shard.columns, ids[-1] + 1)).matrix[:, ids] for shard in iter_shards(corpus)
        )
        return cls(ids, ((np.diff(shard.indptr), shard.indices) for shard in shards))

    def count_pairs(self, topics: list[list[int]], window_size: int | None, threads: int) -> Any:
        """Return the co-occurrence statistics of `topics`, over sliding windows or else over documents."""
        data = np.broadcast_to(np.int32(1), self.terms.shape)
        bow = to_bow(tf.Csr(indptr=self.offsets, indices=self.terms, data=data, columns=len(self.ids) + 1))
        words, ctx = [list(map(str, np.searchsorted(self.ids, topic))) for topic in topics], tf.Context(threads)
        if window_size:
            tokens = tf.Tokens(rows=bow.rows, vocabulary=bow.vocabulary, words=self.terms, offsets=self.offsets)
            return evaluate.count_window_cooccurrences(words, tokens, window_size, ctx, gensim_compatible=True)
        stats = evaluate.count_row_cooccurrences(words, bow.replace(counts=tf.Csr.of(bow.counts.matrix)), ctx)
        return stats._replace(joint=stats.joint * np.mean(np.diff(self.offsets) > 0))  # gensim counts empty documents


class CoherenceModel(TransformationABC):
    """Scores the leading words of topics by their co-occurrence in a reference corpus.

    Args:
        model: Supplies the topics through `get_topics`, and by default the dictionary.
        topics: Lists of tokens or ids, in place of `model`. Unknown tokens are dropped.
        texts: The reference corpus as lists of tokens.
        corpus: The reference corpus as sparse vectors, which suffices for `u_mass`.
        dictionary: The token of each id.
        window_size: Tokens per sliding window; by default 110 for `c_v`, and 10 for `c_uci` and `c_npmi`.
        keyed_vectors: Must be None.
        coherence: `u_mass`, `c_v`, `c_uci` or `c_npmi`.
        topn: The number of leading words.
        processes: The number of threads; by default one less than the number of cores.
    """

    def __init__(
        self,
        model: Any = None,
        topics: Any = None,
        texts: Any = None,
        corpus: Corpus | None = None,
        dictionary: Any = None,
        window_size: int | None = None,
        keyed_vectors: Any = None,
        coherence: str = "c_v",
        topn: int = 20,
        processes: int = -1,
    ) -> None:
        if coherence == "c_w2v" or keyed_vectors is not None:
            raise ValueError(f"c_w2v and keyed_vectors are not supported: {EMBEDDINGS_MESSAGE}")
        if coherence not in SLIDING_WINDOW_SIZES:
            raise ValueError(tf.format_unknown_name("coherence", coherence, SLIDING_WINDOW_SIZES))
        if model is None and topics is None:
            raise ValueError("model and topics are both None; pass one of them")
        self.dictionary: Any = getattr(model, "id2word", None) if dictionary is None else dictionary
        if self.dictionary is None or (dictionary is None and isinstance(self.dictionary, FakeDict)):
            raise ValueError("dictionary is required, unless model was trained with id2word")
        uses_documents = coherence in BOOLEAN_DOCUMENT_BASED
        if texts is None and not (uses_documents and corpus is not None):
            raise ValueError(f"coherence={coherence!r} needs texts{' or corpus' if uses_documents else ''}")
        self.texts, self.corpus, self.coherence = texts, corpus if uses_documents else None, coherence
        self.window_size = None if uses_documents else int(window_size or SLIDING_WINDOW_SIZES[coherence] or 0)
        self.processes = processes if processes >= 1 else max(1, (os.cpu_count() or 1) - 1)
        self._topn, self._model = topn, model
        self._accumulator: Occurrences | None = None
        self.topics = topics

    @classmethod
    def for_models(cls, models: Iterable[Any], dictionary: Any, topn: int = 20, **kwargs: Any) -> Self:
        """Return a scorer that has read the reference corpus once for all `models`."""
        topics = [cls.top_topics_as_word_lists(model, dictionary, topn) for model in models]
        return cls.for_topics(topics, dictionary=dictionary, topn=topn, **kwargs)

    @classmethod
    def for_topics(cls, topics_as_topn_terms: Sequence[Any], **kwargs: Any) -> Self:
        """Return a scorer that has read the reference corpus once for several lists of topics."""
        if not (len(topics_as_topn_terms) and all(map(len, topics_as_topn_terms))):
            raise ValueError("topics_as_topn_terms must hold one or more lists, each of one or more topics")
        topics = list(chain.from_iterable(topics_as_topn_terms))
        kwargs.setdefault("topn", max(map(len, topics)))
        scorer = cls(topics=topics, **kwargs)
        scorer.estimate_probabilities()
        return scorer

    @staticmethod
    def top_topics_as_word_lists(model: Any, dictionary: Any, topn: int = 20) -> list[list[str]]:
        return [[dictionary[word] for word in argsort(topic, topn, reverse=True)] for topic in model.get_topics()]

    @property
    def model(self) -> Any:
        return self._model

    @model.setter
    def model(self, model: Any) -> None:
        self._model = model
        self.topics = None

    @property
    def topn(self) -> int:
        return self._topn

    @topn.setter
    def topn(self, topn: int) -> None:
        word_count = max(map(len, self._topics))
        if topn > word_count and self._model is None:
            raise ValueError(f"topn is {topn}, but the topics have only {word_count} words")
        self._topn = topn
        if topn > word_count:
            self.topics = None

    @property
    def topics(self) -> Any:
        """The ids of each topic's `topn` leading words."""
        return [np.array(topic[: self._topn]) for topic in self._topics]

    @topics.setter
    def topics(self, topics: Any) -> None:
        if topics is None:
            self._topics = [argsort(topic, self._topn, reverse=True).tolist() for topic in self._model.get_topics()]
        else:
            token2id = getattr(self.dictionary, "token2id", None) or revdict(self.dictionary)
            self._topics = [self._find_ids(topic, token2id) for topic in topics]
        if self._accumulator is not None and not set(self._accumulator.ids).issuperset(chain(*self._topics)):
            self._accumulator = None

    def _find_ids(self, topic: Any, token2id: dict[str, int]) -> list[int]:
        ids = [word if isinstance(word, numbers.Integral) else token2id.get(word) for word in topic]
        if not (known_ids := [int(word) for word in ids if word in self.dictionary]):  # type: ignore[arg-type]
            raise ValueError(f"no token or id of the topic {topic!r:.80} is in the dictionary")
        return known_ids

    def estimate_probabilities(self) -> Occurrences:
        """Read the reference corpus, and keep the occurrences of the topics' words."""
        ids = sorted(set(chain(*self._topics)))
        if self.corpus is None:
            occurrences = Occurrences.from_texts(ids, self.texts, self.dictionary)
        else:
            occurrences = Occurrences.from_corpus(ids, self.corpus)
        if not (occurrences.terms < len(ids)).any():
            raise ValueError("the reference corpus has none of the topics' words; is it an exhausted generator?")
        self._accumulator = occurrences
        return occurrences

    def get_coherence_per_topic(
        self, segmented_topics: Any = None, with_std: bool = False, with_support: bool = False
    ) -> list[Any]:
        """Return each topic's coherence, or tuples that add the standard deviation and number of its segments."""
        require_defaults("the measure determines the segments", segmented_topics=(segmented_topics, None))
        occurrences = self._accumulator or self.estimate_probabilities()
        stats = occurrences.count_pairs(self.topics, self.window_size, self.processes)
        means = getattr(evaluate, _MEASURE_NAMES[self.coherence])(stats)
        if not (with_std or with_support):
            return list(means)
        segments = [self._score_segments(stats, topic) for topic in range(len(means))]
        columns = [means, map(np.std, segments) if with_std else None, map(len, segments) if with_support else None]
        return list(zip(*(column for column in columns if column is not None), strict=True))

    def _score_segments(self, stats: Any, topic: int) -> tf.Array:
        """Return the scores whose mean is a topic's coherence: one per word for `c_v`, and otherwise per pair."""
        word_count = stats.word_counts[topic]
        if self.coherence == "c_v":
            topic_stats = evaluate.CooccurrenceStats(stats.joint[[topic]], stats.word_counts[[topic]])
            return evaluate.compute_c_v_by_word(topic_stats)[0, :word_count]
        pairs = np.stack(np.triu_indices(word_count, 1), 1)
        joint = stats.joint[topic][pairs[:, :, None], pairs[:, None, :]]
        scores = getattr(evaluate, _MEASURE_NAMES[self.coherence])(
            evaluate.CooccurrenceStats(joint, np.full(len(pairs), 2))
        )
        return scores if self.coherence == "u_mass" else np.tile(scores, 2)  # the others count both orders

    def aggregate_measures(self, topic_coherences: Sequence[float]) -> float:
        return np.mean(topic_coherences)

    def get_coherence(self) -> float:
        """Return the mean coherence of the topics."""
        return self.aggregate_measures(self.get_coherence_per_topic())

    def compare_models(self, models: Iterable[Any]) -> list[tuple[list[float], float]]:
        """See `compare_model_topics`."""
        return self.compare_model_topics([self.top_topics_as_word_lists(m, self.dictionary, self.topn) for m in models])

    def compare_model_topics(self, model_topics: Iterable[Any]) -> list[tuple[list[float], float]]:
        """Return each list's coherences by topic and their mean, averaged over topn, topn - 5, ... down to 5 words."""
        original_topics, original_topn, results = self._topics, self._topn, []
        try:
            for topics in model_topics:
                self.topics, scores = topics, []
                for topn in range(original_topn, min(original_topn - 1, 4), -5):
                    self._topn = topn
                    scores.append(self.get_coherence_per_topic())
                results.append((list(np.mean(scores, 0)), np.mean(scores)))
        finally:
            self.topics, self._topn = original_topics, original_topn
        return results
