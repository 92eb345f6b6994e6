"""Parsing of numeric columns with locale-specific decimal marks and digit grouping."""

import re
import unicodedata
from dataclasses import dataclass

from .options import DecimalMark

_EXPONENT = r"(?:[eE][-+]?[0-9]{1,3})?"
# Leading zeros do not match, because a value such as 007 is a code.
_NUMBER_PATTERNS: dict[DecimalMark, re.Pattern[str]] = {
    ".": re.compile(rf"-?(?:(?:0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:[, '][0-9]{{3}})+)(?:\.[0-9]+)?|\.[0-9]+){_EXPONENT}"),
    ",": re.compile(rf"-?(?:0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:[. '][0-9]{{3}})+)(?:,[0-9]+)?{_EXPONENT}"),
}
_CANONICAL_TRANSLATIONS = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_MAX_NUMBER_LENGTH = 40


@dataclass(frozen=True)
class ParsedNumbers:
    """A numeric column.

    Attributes:
        values: The numbers, with a decimal point and without digit grouping.
        ambiguous_value: An input that has another value under the other decimal mark, if both marks fit the column.
        decimal_mark: The mark that was used.
    """

    values: list[str]
    ambiguous_value: str | None
    decimal_mark: DecimalMark

    @property
    def is_integer(self) -> bool:
        return all(value.lstrip("-").isdigit() for value in self.values)

    @property
    def fits_64_bits(self) -> bool:
        """Whether int64 or float64 stores every integer exactly. Longer ones are codes, and must not be rounded."""
        limit = 2**63 if self.is_integer else 2**53
        return all(abs(int(value)) < limit for value in self.values if value.lstrip("-").isdigit())


def parse_numbers(
    values: list[str], required_mark: DecimalMark | None, preferred_mark: DecimalMark | None = None
) -> ParsedNumbers | None:
    """Parse a column with a single decimal mark.

    Args:
        values: The non-missing values of the column.
        required_mark: The only mark to try, or None for both.
        preferred_mark: The mark to use if both fit. None means a point.

    Returns:
        The parsed column, or None if no mark fits every value.
    """
    normalized = [_normalize_number(value) for value in values]
    marks = [mark for mark in _match_decimal_marks(normalized) if required_mark in (None, mark)]
    if not marks:
        return None
    if preferred_mark and preferred_mark in marks:
        marks = [preferred_mark]
    ambiguous = next((value for value in normalized if "." in value or "," in value), None) if len(marks) > 1 else None
    canonical_values = [value.translate(_CANONICAL_TRANSLATIONS[marks[0]]) for value in normalized]
    return ParsedNumbers(canonical_values, ambiguous, marks[0])


def find_decimal_marks(values: list[str]) -> list[DecimalMark]:
    """Return the decimal marks under which every value is a number."""
    return _match_decimal_marks(list(map(_normalize_number, values)))


def is_number(value: str) -> bool:
    """Return whether `value` is a number under either decimal mark."""
    return any(pattern.fullmatch(_normalize_number(value)) for pattern in _NUMBER_PATTERNS.values())


def _match_decimal_marks(normalized: list[str]) -> list[DecimalMark]:
    return [mark for mark, pattern in _NUMBER_PATTERNS.items() if all(map(pattern.fullmatch, normalized))]


def _normalize_number(value: str) -> str:
    """Replace typographic characters, and the accounting negatives `(1)` and `1-`. Return "" if `value` is too long."""
    if len(value) > _MAX_NUMBER_LENGTH:
        return ""
    if not value.isascii():
        value = unicodedata.normalize("NFKC", value).replace("−", "-").replace("’", "'")
    if value.startswith("(") and value.endswith(")"):
        return "-" + value[1:-1]
    return "-" + value[:-1] if value.endswith("-") else value
