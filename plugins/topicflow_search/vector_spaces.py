"""Term and document vectors, which relate a query to documents that lack its terms."""

import numpy as np

import topicflow as tf
from topicflow import Array
from topicflow_search.inverted_index import Segment
from topicflow_search.term_hashing import find_sorted, hash_terms
from topicflow_similarity import TermSpace, get_local_context, normalize_l2, quantize_rows, split_product_shards
lazy from topicflow_kernels.matmul import multiply_rows
lazy from topicflow_text import Analyzer, StepTokenizer, extract_search_terms

type Space = VectorSpace | TopicSpace

MODEL_SPACE = "model"
LATENT_SPACE = "latent"
BLOCK_ELEMENTS = 1 << 17  # the size of the dense blocks in which document vectors are processed
_MAX_LATENT_TERMS = 24_000
_MIN_COUNT_RATIO = 1e-3  # counts below this fraction of the prior are dropped


class VectorSpace(tf.Artifact, stored_name="topicflow_search.Space"):
    """Dense vectors for a subset of the terms. The document vectors are stored in the segments."""

    keys: Array
    """int64, ascending: the term key of each row of `vectors`."""
    vectors: tf.LazyArray
    signed: bool
    """If False, rows are p(term | topic) and documents have topic proportions. If True, documents have unit vectors."""
    scales: Array | None = None
    """If `vectors` is quantized, the factor of each row."""

    @property
    def dimensions(self) -> int:
        """The length of a vector."""
        return self.vectors.shape[1]

    def get_vectors(self, keys: Array) -> Array:
        """Return vectors of shape (len(keys), dimensions), with zeros for a key that has no vector."""
        rows, vectors = find_sorted(self.keys, keys), np.zeros((len(keys), self.dimensions))
        found = rows[rows >= 0]
        vectors[rows >= 0] = self.vectors[found] * (1 if self.scales is None else self.scales[found, None])
        return vectors


class TopicSpace(tf.Artifact, stored_name="topicflow_search.TopicSpace"):
    """p(term | topic) = (count + beta) / total for a subset of the terms. Documents have topic proportions."""

    keys: Array
    """int64, ascending: the term key of each row."""
    offsets: Array
    """The entries of row r are `offsets[r]:offsets[r + 1]` of `topics` and `counts`. Repeated topics are summed."""
    topics: tf.LazyArray
    counts: tf.LazyArray
    beta: float
    totals: Array

    signed = False

    @property
    def dimensions(self) -> int:
        """The number of topics."""
        return len(self.totals)

    def get_vectors(self, keys: Array) -> Array:
        """Return probabilities of shape (len(keys), dimensions), with zeros for a key that is not in the model."""
        rows = find_sorted(self.keys, keys)
        entries, offsets = tf.gather_ranges(self.offsets, rows[rows >= 0])
        cells = np.repeat(np.flatnonzero(rows >= 0) * self.dimensions, np.diff(offsets)) + self.topics[entries]
        counts = np.bincount(cells, self.counts[entries], len(keys) * self.dimensions).reshape(-1, self.dimensions)
        return (counts + self.beta * (rows >= 0)[:, None]) / self.totals


def compute_bm25_idf(frequencies: Array, document_count: int) -> Array:
    """Return ln(1 + (document_count - df + 0.5) / (df + 0.5)) for each document frequency df."""
    return np.log((document_count + 1) / (frequencies + 0.5))


def decode_document_vectors(stored: Array) -> Array:
    """Return stored rows as floats. Unit vectors that are stored as int8 keep only their direction."""
    return normalize_l2(stored.astype(np.float32)) if stored.dtype == np.int8 else stored


def build_model_space(model: tf.Model, segment: Segment, analyzer: Analyzer, ctx: tf.Context) -> Space:
    """Return the model's topics over search terms. A term sums the weights of the words and phrases that contain it.

    Raises:
        UserError: If `model` is neither a topic model nor a projection.
    """
    words, word_keys = _hash_words(model.vocabulary, analyzer, ctx)
    is_phrase = np.array(["_" in word for word in model.vocabulary], bool)[words]
    is_phrase &= find_sorted(segment.keys, word_keys) < 0  # in token lists, `new_york` is one term
    if len(phrases := np.unique(words[is_phrase])):
        texts = tf.Strings.of(phrase.replace("_", " ") for phrase in model.vocabulary.take(phrases))
        phrase_rows, phrase_keys = _hash_words(texts, analyzer, ctx)
        is_whole = ~np.isin(words, phrases)
        words, word_keys = np.append(words[is_whole], phrases[phrase_rows]), np.append(word_keys[is_whole], phrase_keys)
    keys, rows = np.unique(word_keys, return_inverse=True)
    if isinstance(model, tf.TopicModel):
        counts, beta = model.word_counts.take(words[np.argsort(rows, kind="stable")]), max(model.beta, tf.MIN_PRIOR)
        is_kept = counts.data >= _MIN_COUNT_RATIO * beta
        return TopicSpace(
            keys=keys,
            offsets=tf.compute_offsets(is_kept)[counts.indptr[tf.compute_offsets(np.bincount(rows))]],
            topics=tf.LazyArray(counts.indices[is_kept].astype(np.min_scalar_type(model.topics))),
            counts=tf.LazyArray(counts.data[is_kept].astype(np.float32)),
            beta=beta,
            totals=counts.sum_columns() + beta * max(len(keys), 1),
        )
    if isinstance(model, tf.Projection):
        vectors = np.zeros((len(keys), model.topics), np.float32)
        np.add.at(vectors, rows, model.word_vectors[words])
        return _build_signed_space(keys, vectors, segment)
    raise tf.UserError(f"search-index requires a topic model or a projection, but model is a {type(model).__name__}")


def _hash_words(words: tf.Strings, analyzer: Analyzer, ctx: tf.Context) -> tuple[Array, Array]:
    """Return the word index and the key of each term of `words`. A function word counts only if it stands alone."""
    corpus = tf.Corpus(ids=words, texts=words)
    if isinstance(analyzer, StepTokenizer):
        tokens = analyzer.tokenize(corpus)
    else:
        tokens = extract_search_terms(corpus, ctx, language=analyzer)
    keys, sizes = hash_terms(tokens.vocabulary)[tokens.words], np.diff(tokens.offsets)
    rows = np.repeat(np.arange(len(words)), sizes)
    is_kept = (keys >= 0) | (sizes[rows] == 1)
    return rows[is_kept], keys[is_kept]


def build_latent_space(term_space: TermSpace, keys: Array, segment: Segment) -> VectorSpace:
    """Return the LSI space. `keys` hashes the vocabulary of `term_space`.

    Later dimensions are tapered toward 0, so that the scores depend little on the truncation rank.
    """
    embedded_keys = keys[term_space.embedded_terms]
    most_frequent = np.argsort(term_space.idf[term_space.embedded_terms], kind="stable")[:_MAX_LATENT_TERMS]
    order = most_frequent[np.argsort(embedded_keys[most_frequent])]
    taper = np.sqrt(np.linspace(1, 0, term_space.vectors.shape[1], endpoint=False, dtype=np.float32))
    vectors = term_space.vectors[order]
    vectors *= taper
    return _build_signed_space(embedded_keys[order], vectors, segment)


def _build_signed_space(keys: Array, vectors: Array, segment: Segment) -> VectorSpace:
    """Return a space with `vectors` scaled by idf, so that added documents are weighted like the fitted ones."""
    frequencies = np.append(segment.frequencies, 0)[find_sorted(segment.keys, keys)]
    codes, scales = quantize_rows(vectors)
    scales *= np.where(keys >= 0, compute_bm25_idf(frequencies, len(segment.ids)), 0)
    return VectorSpace(keys=keys, vectors=tf.LazyArray(codes), signed=True, scales=scales)


def compute_model_vectors(model: tf.Model, ctx: tf.Context) -> tf.LazyArray:
    """Return float16 documents x topics: the proportions of a topic model, or the unit vectors of a projection."""
    count, step = len(model.rows.ids), max(1, BLOCK_ELEMENTS // model.topics)
    blocks = (np.arange(start, min(start + step, count)) for start in range(0, count, step))
    return tf.LazyArray(tf.concatenate(get_local_context(ctx).map(_encode_model_block, blocks, model), np.float16))


def _encode_model_block(documents: Array, model: tf.Model) -> Array:
    vectors = model.get_vectors(documents)
    return (vectors if isinstance(model, tf.TopicModel) else normalize_l2(vectors)).astype(np.float16)


def compute_latent_vectors(space: VectorSpace, counts: tf.Csr, keys: Array, ctx: tf.Context) -> tf.LazyArray:
    """Return unit vectors in `space`, documents x dimensions, for term `counts` whose columns have these `keys`."""
    rows = find_sorted(space.keys, keys)
    table = space.vectors[rows[rows >= 0]].astype(np.float32)
    if space.scales is not None:
        table *= space.scales[rows[rows >= 0], None]
    slots = np.where(rows >= 0, np.cumsum(rows >= 0) - 1, -1).astype(np.int32)
    shards = ctx.map(_project_counts, split_product_shards(counts), table, slots, space.scales is not None)
    return tf.LazyArray(tf.concatenate(shards, np.float16 if space.scales is None else np.int8))


def _project_counts(counts: tf.Csr, table: Array, slots: Array, quantize: bool) -> Array:
    vectors = multiply_rows(counts.replace(data=1 + np.log(counts.data, dtype=np.float32)), table, slots)
    return quantize_rows(vectors)[0] if quantize else normalize_l2(vectors)
