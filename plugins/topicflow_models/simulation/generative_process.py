"""The generative process of LDA."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

import topicflow as tf
lazy from topicflow_kernels.random import make_key
lazy from topicflow_models.simulation.alias_sampling import build_alias_tables, sample_words

_SYLLABLES = [consonant + vowel for vowel in "aeiou" for consonant in "bdfgklmnprstvz"]
_SHARD_CELLS = 1 << 20


class SampledShard(NamedTuple):
    """Consecutive simulated documents."""

    ids: tf.Strings
    texts: tf.Strings
    theta: tf.Array
    """Shape (documents, topics)."""


class GenerativeProcess(tf.Artifact, stored_name="topicflow_models.Process"):
    """Document d has theta_d ~ Dirichlet(alpha) and Poisson(mean_length) words, each from sum_k theta_dk phi_k."""

    vocabulary: tf.Strings
    topic_word: tf.Array
    """phi, shape (topics, vocabulary)."""
    alpha: tf.Array
    """Shape (topics,)."""
    topic_names: list[str] = tf.stored_field("names")
    mean_length: float = tf.stored_field("length")
    seed: int

    def sample_documents(self, document_count: int, ctx: tf.Context) -> Iterator[SampledShard]:
        """Yield the first `document_count` documents of an infinite corpus, in shards of bounded size."""
        size = max(1, int(_SHARD_CELLS / (self.mean_length + len(self.alpha))))
        ranges = (range(start, min(start + size, document_count)) for start in range(0, document_count, size))
        with ctx.progress("Sampling", document_count, "documents") as advance:
            for shard in ctx.map(_sample_shard, ranges, self, build_alias_tables(self.topic_word)):
                advance(len(shard.ids))
                yield shard


def _sample_shard(documents: range, process: GenerativeProcess, phi_tables: tf.Array) -> SampledShard:
    share_key, length_key, word_key = (
        make_key(process.seed, stream, documents.start) for stream in ("shares", "lengths", "words")
    )
    theta = np.random.default_rng(share_key).dirichlet(process.alpha, len(documents))
    offsets = tf.compute_offsets(np.random.default_rng(length_key).poisson(process.mean_length, len(documents)))
    words = process.vocabulary.to_arrow().take(tf.to_arrow_array(sample_words(theta, phi_tables, offsets, word_key)))
    separator = tf.Strings.of([" "]).to_arrow()[0]
    texts = pc.binary_join(pa.LargeListArray.from_arrays(tf.to_arrow_array(offsets), words), separator)
    return SampledShard(tf.Strings.of(map(str, documents)), tf.Strings.from_arrow(texts), theta)


def sample_topics(topic_count: int, word_count: int, beta: float, zipf: float, seed: int) -> tuple[list[str], tf.Array]:
    """Sample phi_k from a Dirichlet prior whose mean weight is `beta`, and proportional to (w + 1) ^ -zipf for word w.

    Returns:
        A synthetic vocabulary, and phi of shape (topic_count, word_count).
    """
    prior = beta * word_count * tf.normalize_rows(np.arange(1.0, word_count + 1) ** -zipf)
    vocabulary = [_generate_word(index) for index in range(word_count)]
    return vocabulary, np.random.default_rng(seed).dirichlet(prior, topic_count)


def parse_topics(topics: dict[str, list[str] | dict[str, float]]) -> tuple[list[str], tf.Array]:
    """Convert user-defined topics, each a list of equally likely words or a mapping from words to weights.

    Returns:
        The vocabulary, and phi of shape (topics, vocabulary).

    Raises:
        UserError: If a topic has no words, a blank word, or a weight that is not positive.
    """
    topic_weights = [words if isinstance(words, dict) else dict.fromkeys(words, 1.0) for words in topics.values()]
    for name, weights in zip(topics, topic_weights, strict=True):
        if min(weights.values(), default=0) <= 0 or not all(map(str.strip, weights)):
            raise tf.UserError(f"topic {name!r} needs at least one word, no blank word, and weights above 0")
    vocabulary = list(dict.fromkeys(word for weights in topic_weights for word in weights))
    matrix = np.array([[weights.get(word, 0.0) for word in vocabulary] for weights in topic_weights])
    return vocabulary, tf.normalize_rows(matrix)


def escape_spaces(word: str) -> str:
    """Return `word` with underscores for spaces, since spaces separate the words of a simulated text."""
    return word.replace(" ", "_")


def _generate_word(index: int) -> str:
    """Return word `index` of baq, daq, ..., babaq, ...: words that no tokenizer, stop list or stemmer changes."""
    word = "q"
    while index >= 0:
        index, syllable = divmod(index, len(_SYLLABLES))
        word, index = _SYLLABLES[syllable] + word, index - 1
    return word
