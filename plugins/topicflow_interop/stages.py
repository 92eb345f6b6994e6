"""Stages that read and write count files, and that tokenize text for an imported model."""

from pathlib import PurePath

import topicflow as tf
lazy from topicflow_io import read_lines

from .coo_builder import to_unique_strings
from .count_readers import CountFormat, parse_counts
from .count_writers import CountFiles, check_writable
lazy from .vocabulary_matcher import match_vocabulary


@tf.stage("read-counts")
def read_counts(
    ctx: tf.Context,
    *,
    path: tf.Source,
    vocabulary: tf.Source | None = None,
    ids: tf.Source | None = None,
    format: CountFormat | None = None,
) -> tf.Bow:
    """Read a bag of words in LDA-C, UCI or Matrix Market format.

    Args:
        path: The count file, which may be compressed.
        vocabulary: A file with one word per line, or a gensim Dictionary saved as text. By default, words are indices.
        ids: A file with one document id per line. By default, documents are numbered from 1.
        format: By default, it is detected from the first line.
    """
    file_name = _get_file_name(path)
    counts, format = parse_counts(file_name, read_lines(path), format)
    words = to_unique_strings(_read_vocabulary(vocabulary) if vocabulary else range(counts.columns), "the vocabulary")
    if format == "matrix-market" and len(words) == len(counts) != counts.columns:
        ctx.note(f"{file_name} has one row per word, so its columns are read as the documents.")
        counts = tf.Csr.of(counts.matrix.T)
    if len(words) < counts.columns:
        raise tf.UserError(f"{file_name} has {counts.columns:,} words, but its vocabulary has only {len(words):,}")
    if ids:
        document_ids = to_unique_strings(_read_stripped_lines(ids), _get_file_name(ids))
    else:
        document_ids = tf.Strings.of(map(str, range(1, len(counts) + 1)))
    if len(document_ids) != len(counts):
        raise tf.UserError(f"{file_name} has {len(counts):,} documents, but there are {len(document_ids):,} ids")
    return tf.Bow(rows=tf.Rows.from_ids(document_ids), vocabulary=words, counts=counts.replace(columns=len(words)))


@tf.stage("write-counts")
def write_counts(bow: tf.Bow, *, format: CountFormat = "matrix-market") -> CountFiles:
    """Export the bag of words, its vocabulary and its document ids to the saved result, for other tools.

    Args:
        format: The count file is STEP.lda-c, STEP.uci or STEP.mm. The other two append .vocab and .ids to that name.
    """
    check_writable(bow, format)
    return CountFiles(format=format)


@tf.stage("match-words", per_document=True)
def match_words(corpus: tf.Corpus, vocabulary: tf.Strings) -> tf.Tokens:
    """Find a fixed vocabulary's words and phrases in text, ignoring case. Imported models tokenize with this stage."""
    return match_vocabulary(corpus, vocabulary)


def _read_vocabulary(source: tf.Source) -> list[str]:
    lines = _read_stripped_lines(source)
    # gensim's text format is the document count, then `id word document_frequency` lines sorted by word.
    rows = [line.split("\t") for line in lines[1:]]
    if not (rows and all(len(row) == 3 and row[0].isdecimal() for row in rows)):
        return lines
    word_by_id = {row[0]: row[1] for row in rows}
    if missing_ids := [index for index in range(len(rows)) if str(index) not in word_by_id]:
        raise tf.UserError(
            f"{_get_file_name(source)} has no word with id {missing_ids[0]}; save it after Dictionary.compactify()"
        )
    return [word_by_id[str(index)] for index in range(len(rows))]


def _read_stripped_lines(source: tf.Source) -> list[str]:
    lines = [line.strip() for line in read_lines(source)]
    while lines and not lines[-1]:
        lines.pop()
    return lines


def _get_file_name(source: tf.Source) -> str:
    return PurePath(source.location).name
