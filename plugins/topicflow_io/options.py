"""The options that the readers share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import topicflow as tf

from .column_names import TEXT_COLUMN_NAMES, normalize_name

Quoting = Literal["double", "backslash", "none"]
DecimalMark = Literal[".", ","]


@dataclass(frozen=True)
class ReadOptions:
    """The options of the `read` stage, which documents them, and the state of one run of it.

    Attributes:
        note: Called with each notice.
        ctx: Provides the workers and the plugins' formats.
        fitted: When reading further documents for a corpus, that corpus.
        is_corpus: Whether the rows become documents. If not, the caller parses the lines of a text file.
        learned: Receives what is detected, and becomes `Corpus.learned`.
    """

    note: Callable[[str], object]
    text: tuple[str, ...] = ()
    id: str | Literal[False] | None = None
    format: str | None = None
    encoding: str | None = None
    separator: str | None = None
    quoting: Quoting | None = None
    header: bool | None = None
    sheet: str | None = None
    day_first: bool | None = None
    decimal: DecimalMark | None = None
    surplus: str | None = None
    skip_unreadable: bool | None = None
    ctx: tf.Context = field(default_factory=tf.Context)
    fitted: tf.Corpus | None = None
    is_corpus: bool = True
    learned: dict[str, Any] = field(default_factory=dict)

    @property
    def has_custom_text_column(self) -> bool:
        """Whether `text` names a column other than "text", which only a table can have."""
        return any(name != "text" for name in self.text)

    def get_remembered(self, key: str, default: Any = None) -> Any:
        """Return what the reader of the fitted corpus recorded under `key`, or else `default`."""
        return default if self.fitted is None else self.fitted.learned.get(key, default)

    def contains_text_column(self, cells: Iterable[str]) -> bool:
        """Return whether any cell is a name in `text` or, if that is empty, a remembered or default text column."""
        names = set(map(normalize_name, self.text or (*self.get_remembered("text", ()), *TEXT_COLUMN_NAMES)))
        return any(len(cell) < 1_000 and normalize_name(cell) in names for cell in cells)
