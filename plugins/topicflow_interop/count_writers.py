"""Writers for LDA-C, UCI bag-of-words and Matrix Market files."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import topicflow as tf
lazy from topicflow_kernels.tfidf import iter_document_counts

from .coo_builder import iter_documents
from .count_readers import CountFormat

type _Writer = Callable[[Path], object]

_EXTENSIONS = {"lda-c": "lda-c", "uci": "uci", "matrix-market": "mm"}


class CountFiles(tf.Artifact, tf.ExportsFiles, stored_name="topicflow_interop.CountFiles"):
    """Exports its step's `bow` input in another tool's format when the result is saved."""

    format: CountFormat

    def files(self, step: str, workflow: tf.FittedWorkflow) -> dict[str, _Writer]:
        writers = _create_writers(workflow.get_input(step, "bow"), self.format)
        return {f"{step}.{_EXTENSIONS[self.format]}{suffix}": write for suffix, write in writers.items()}

    def format_summary(self) -> str:
        return f"{self.format} files"


def save_counts(bow: tf.Bow, path: str | Path, format: CountFormat) -> None:
    """Write a bag of words with one row per document.

    Args:
        bow: The counts. The passages of a document are summed.
        path: The count file. The vocabulary is written to `PATH.vocab` and the document ids to `PATH.ids`.
        format: "lda-c", "uci" or "matrix-market".

    Raises:
        UserError: If `format` is unknown or cannot represent `bow`.
    """
    if format not in _EXTENSIONS:
        raise tf.UserError(tf.format_unknown_name("format", format, _EXTENSIONS))
    check_writable(bow, format)
    for suffix, write in _create_writers(bow, format).items():
        write(Path(f"{path}{suffix}"))


def check_writable(bow: tf.Bow, format: CountFormat) -> None:
    """Raise UserError if `format` cannot represent the counts, words or ids of `bow`."""
    if format != "matrix-market" and bow.counts.data.dtype.kind == "f":
        raise tf.UserError(f"format {format} stores only integer counts, but bow has fractions; use matrix-market")
    for label, values in (("word", bow.vocabulary), ("id", bow.rows.ids)):
        if invalid := next((value for value in values if "\n" in value or "\r" in value), None):
            raise tf.UserError(f"the {label} {invalid[:80]!r} contains a line break, but the file stores one per line")


def _create_writers(bow: tf.Bow, format: CountFormat) -> dict[str, _Writer]:
    """Return the writer of each file, by the suffix that is appended to the count file's name."""
    return {
        "": partial(_write_lines, partial(_format_counts, bow, format)),
        ".vocab": partial(_write_lines, bow.vocabulary.tolist),
        ".ids": partial(_write_lines, bow.rows.ids.tolist),
    }


def _format_counts(bow: tf.Bow, format: CountFormat) -> Iterator[str]:
    if format == "lda-c":
        for pairs in iter_documents(bow):
            yield " ".join([str(len(pairs)), *(f"{word}:{count}" for word, count in pairs)])
        return
    entry_count = sum(len(shard.data) for shard in iter_document_counts(bow))
    header = map(str, (len(bow.rows.ids), len(bow.vocabulary), entry_count))
    if format == "uci":
        yield from header
    else:
        # gensim accepts only `real`, even for integer counts.
        yield "%%MatrixMarket matrix coordinate real general"
        yield " ".join(header)
    for document, pairs in enumerate(iter_documents(bow), 1):
        yield from (f"{document} {word + 1} {count}" for word, count in pairs)


def _write_lines(get_lines: Callable[[], Iterable[str]], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(line + "\n" for line in get_lines())
