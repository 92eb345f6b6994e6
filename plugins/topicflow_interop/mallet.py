"""Import of MALLET's Gibbs state: a header with the priors, then `document source position type word topic` lines."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
lazy import pyarrow.compute as pc

import topicflow as tf
lazy from topicflow_io import read_lines

from .coo_builder import CooBuilder, check_dimension, is_valid_index, to_unique_strings
from .imported_model import build_result, to_optional_corpus
from .line_parser import LineReader, cast_to_numpy, check_all, strip_lines
lazy from .document_matching import check_text_order, match_sources

_MAX_PRIOR = 1e9


def from_mallet(
    state: str | Path, *, texts: Iterable[str] | tf.Corpus | None = None, ids: Iterable[object] | None = None
) -> tf.Result:
    """Import a model from a MALLET state file.

    Args:
        state: The file that `--output-state` wrote.
        texts: The documents' raw texts. They enable similarity, search and the report.
        ids: The documents' ids. If they are the state's sources or their file names, documents are matched by those.
            Otherwise `ids` and `texts` must be in MALLET's input order.

    Returns:
        A result with MALLET's counts, priors and topic assignments.

    Raises:
        UserError: If the file is malformed, has more documents than `ids` or `texts`, or another order.
    """
    corpus = to_optional_corpus(texts, ids)
    bow, model = read_state(state, ids if corpus is None else corpus.ids)
    if corpus is not None:
        check_text_order(Path(state).name, bow, corpus)
    return build_result(model, bow, corpus)


def read_state(state: str | Path, ids: Iterable[object] | None) -> tuple[tf.Bow, tf.TopicModel]:
    """Return the bag of words and the model in a state file. See `from_mallet`."""
    file_name = Path(state).name
    reader = LineReader(file_name, read_lines(state))
    alpha, beta = _parse_priors(file_name, reader.read_lines(3))
    topic_count = len(alpha)
    word_indices: dict[str, int] = {}
    sources: dict[int, str] = {}
    expected = f"a document, source, position, type, word without spaces and a topic below {topic_count}"
    chunks = reader.parse_chunks(lambda chunk: _parse_tokens(chunk, topic_count, word_indices, sources), expected)
    documents, words, topics = tf.concatenate(chunks, np.int32).reshape(-1, 3).T
    if not len(words):
        raise tf.UserError(f"{file_name} has no tokens")
    min_document_count = int(documents.max()) + 1
    check_dimension(file_name, min_document_count, len(words))
    document_ids = to_unique_strings(range(min_document_count) if ids is None else ids, "ids")
    document_count, word_count = len(document_ids), len(word_indices)
    if document_count < min_document_count:
        raise tf.UserError(
            f"{file_name} has {min_document_count:,} documents, but there are only {document_count:,} ids or texts"
        )
    documents = match_sources(sources, document_ids)[documents]

    def count_pairs(rows: tf.Array, columns: tf.Array, shape: tuple[int, int]) -> tf.Csr:
        builder = CooBuilder(file_name)
        builder.add_entries(rows, columns, np.ones(len(rows)))
        return builder.build_matrix(*shape)

    counts = count_pairs(documents, words, (document_count, word_count))
    bow = tf.Bow(rows=tf.Rows.from_ids(document_ids), vocabulary=tf.Strings.of(word_indices), counts=counts)
    return bow, tf.TopicModel(
        rows=bow.rows,
        vocabulary=bow.vocabulary,
        word_counts=count_pairs(words, topics, (word_count, topic_count)),
        row_counts=count_pairs(documents, topics, (document_count, topic_count)),
        alpha=alpha,
        beta=beta,
        assignments=topics[np.argsort(documents * np.int64(word_count) + words, kind="stable")].astype(np.uint16),
    )


def _parse_priors(file_name: str, header: list[str]) -> tuple[tf.Array, float]:
    """Return alpha, of shape (topics,), and beta."""
    if [line.partition(" ")[0] for line in header] != ["#doc", "#alpha", "#beta"]:
        raise tf.UserError(f"{file_name} does not start with #doc, #alpha and #beta; write it with --output-state")
    try:
        *alpha, beta = priors = [*map(float, header[1].split()[2:]), float(header[2].partition(":")[2])]
    except ValueError:
        raise tf.UserError(f"{file_name}, lines 2 and 3: the priors are not numbers") from None
    are_in_range = all(0 <= prior < _MAX_PRIOR for prior in priors)
    if not (0 < len(alpha) <= tf.MAX_TOPICS and are_in_range and any(alpha) and beta):
        raise tf.UserError(f"{file_name}, lines 2 and 3: expected positive priors for 1 to {tf.MAX_TOPICS:,} topics")
    return np.array(alpha), beta


def _parse_tokens(
    chunk: list[str], topic_count: int, word_indices: dict[str, int], sources: dict[int, str]
) -> tf.Array:
    """Return each token's document, word and topic, with shape (tokens, 3). Extend `word_indices` and `sources`."""
    # The source field is a path that may contain spaces, so the line is split from the right.
    fields = pc.split_pattern(strip_lines(chunk), " ", max_splits=4, reverse=True)
    prefix, position, word_type, word, topic = (pc.list_element(fields, index) for index in range(5))
    document = pc.list_element(pc.split_pattern(prefix, " ", max_splits=1), 0)
    documents, positions, word_types, topics = (
        cast_to_numpy(column, "int32") for column in (document, position, word_type, topic)
    )
    check_all(is_valid_index(documents) & is_valid_index(np.minimum(positions, word_types)))
    check_all(is_valid_index(topics, topic_count))
    for text in prefix.unique().to_pylist():
        number, _, source = text.partition(" ")
        sources[int(number)] = source
    encoded = word.dictionary_encode()
    indices = [word_indices.setdefault(text, len(word_indices)) for text in encoded.dictionary.to_pylist()]
    return np.stack([documents, np.array(indices, np.int32)[cast_to_numpy(encoded.indices, "int32")], topics], 1)
