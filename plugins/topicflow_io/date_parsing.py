"""Parsing of date columns.

A regular expression decides what is a complete date, because dateutil also accepts fragments such as `May` or `12`.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

lazy from dateutil import parser as dateutil_parser

# The last year of the century that two-digit years denote. It is fixed, so that results do not depend on the clock.
MAX_YEAR = 2039
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_YEAR = r"(?:\d\d|[12]\d\d\d)"
_MINUTES_SECONDS = r"[:.]\d\d(?:[:.]\d\d(?:[.,]\d+)?)?"
# The zones of RFC 822, and those of continental Europe.
_ZONE_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3} | {
    f"{region}{season}T": hours + (season == "D")
    for region, hours in zip("ECMP", range(-5, -9, -1), strict=True)
    for season in "SD"
}
_ZONE = rf"(?:UTC|GMT)[-+]\d\d?(?::?\d\d)?|[-+]\d\d(?::?\d\d)?|{'|'.join(_ZONE_HOURS)}"
_TIME = rf"\d\d?{_MINUTES_SECONDS}(?: ?[ap]m)?(?: ?(?:{_ZONE}))?"
_DATE_FORMATS = (
    r"[12]\d\d\d(?:-\d\d?-|/\d\d?/|\.\d\d?\.)\d\d?",
    rf"(?P<first>\d\d?)(?:[-/](?P<second>\d\d?)[-/]{_YEAR}|\.\d\d?\.[12]\d\d\d)",
    rf"{_WEEKDAY}{_DAY}\.?[- ]{_MONTH},?[- ]{_YEAR}",
    rf"{_WEEKDAY}{_MONTH} +{_DAY},? (?:{_TIME} )?[12]\d\d\d",
)
_ISO_8601 = r"(?-i:\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[-+]\d\d:?\d\d)?)?)"
_DATE_PATTERN = re.compile(
    rf"(?P<iso>{_ISO_8601})|(?:{'|'.join(_DATE_FORMATS)})(?:(?:T|,? | at ){_TIME})?", re.IGNORECASE | re.ASCII
)
_TIME_PATTERN = re.compile(
    rf"(?:T|(?<= )(?!\d\d?\.\d\d?\.\d{{4}}))(?P<hour>\d\d?)(?P<minutes_seconds>{_MINUTES_SECONDS})"
    rf"(?: ?(?P<meridiem>[ap]m))?(?: ?(?P<zone>{_ZONE}))?",
    re.IGNORECASE,
)
_UNIX_EPOCH = datetime(1970, 1, 1)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
# (epoch, unit in seconds, minimum, maximum). The ranges run from about 1954 or 1980 to about 2090.
_TIMESTAMP_SCALES = (
    (_SPREADSHEET_EPOCH, 86_400, 2e4, 7e4),
    (_UNIX_EPOCH, 1, 3e8, 38e8),
    (_UNIX_EPOCH, 1e-3, 3e11, 38e11),
)


class DateParseError(Exception):
    """The values have a date format, but are ambiguous or invalid."""


class ParsedDates(NamedTuple):
    """A column of dates, and its notation. `day_first` is None if the order of day and month was not needed."""

    timestamps: list[datetime]
    day_first: bool | None
    has_two_digit_years: bool


def is_date(value: str) -> bool:
    """Return whether `value` has a supported date format."""
    return _DATE_PATTERN.fullmatch(value) is not None


def parse_dates(values: list[str], day_first: bool | None, default_day_first: bool | None = None) -> ParsedDates | None:
    """Parse a column of dates with a single order of day and month.

    Args:
        values: The non-missing values of the column.
        day_first: Whether the day precedes the month. None infers the order from `values`.
        default_day_first: The order to use if `values` do not determine it.

    Returns:
        The parsed column, or None if any value does not have a date format.

    Raises:
        DateParseError: If the order is ambiguous, or a date is invalid.
    """
    matches = list(filter(None, takewhile(bool, map(_DATE_PATTERN.fullmatch, values))))
    if len(matches) < len(values):
        return None
    numeric_dates = [(int(match["first"]), int(match["second"]), match[0]) for match in matches if match["second"]]
    if day_first is None and any(max(first, second) > 12 for first, second, _ in numeric_dates):
        day_first = any(first > 12 for first, _, _ in numeric_dates)
    if day_first is None:
        day_first = default_day_first
        ambiguous = [value for first, second, value in numeric_dates if first != second]
        if ambiguous and day_first is None:
            raise DateParseError(
                f"the order of day and month in {ambiguous[0]} is ambiguous. Set `day_first` to true or false."
            )
    # dateutil would silently swap a month above 12 with the day, in that value alone.
    if invalid := [value for first, second, value in numeric_dates if (second if day_first else first) > 12]:
        raise DateParseError(f"{invalid[0]} is not a valid date with the {'day' if day_first else 'month'} first.")
    timestamps = [_parse_datetime(match, bool(day_first)) for match in matches]
    return ParsedDates(timestamps, day_first, any(not re.search(r"\d{4}", value) for value in values))


def parse_numeric_dates(values: list[str]) -> list[datetime] | None:
    """Parse spreadsheet serial dates, Unix times in seconds or milliseconds, or YYYYMMDD. Return None otherwise."""
    numbers = [float(value) for value in values]
    for epoch, unit_seconds, minimum, maximum in _TIMESTAMP_SCALES:
        if minimum <= min(numbers) and max(numbers) < maximum:
            return [epoch + timedelta(seconds=round(number * unit_seconds)) for number in numbers]
    with suppress(ValueError):
        if all(len(value) == 8 and value.isdigit() for value in values):
            return list(map(datetime.fromisoformat, values))
    return None


def _parse_datetime(match: re.Match[str], day_first: bool) -> datetime:
    try:
        if match["iso"]:
            timestamp = datetime.fromisoformat(match[0])
        else:
            time_match = _TIME_PATTERN.search(match[0])
            # In a date with periods, such as 01.02.2024, the day is always first.
            is_day_first = day_first if match["second"] else bool(match["first"])
            day = _parse_date(_TIME_PATTERN.sub(" ", match[0]), is_day_first)
            timestamp = datetime.combine(day, _parse_time(time_match) if time_match else time())
        return timestamp.astimezone(UTC) if timestamp.tzinfo else timestamp
    except ValueError, OverflowError:
        raise DateParseError(f"{match[0]} is not a valid date.") from None


@lru_cache(1 << 15)  # dateutil is slow, and a column of timestamps has few distinct dates.
def _parse_date(text: str, day_first: bool) -> date:
    day = dateutil_parser.parse(text, dayfirst=day_first).date()
    return day if re.search(r"\d{4}", text) else day.replace(year=MAX_YEAR - (MAX_YEAR - day.year) % 100)


def _parse_time(match: re.Match[str]) -> time:
    hour, zone = int(match["hour"]), (match["zone"] or "").upper()
    if match["meridiem"] and hour <= 12:
        hour = hour % 12 + (12 if match["meridiem"].lower() == "pm" else 0)
    minutes_seconds = match["minutes_seconds"][:6].replace(".", ":") + match["minutes_seconds"][6:]
    return time.fromisoformat(f"{hour:02}{minutes_seconds}{_format_offset(zone)}")


def _format_offset(zone: str) -> str:
    """Return the ISO 8601 offset of a zone such as EST or GMT+2."""
    if zone in _ZONE_HOURS:
        return f"{_ZONE_HOURS[zone]:+03}"
    return re.sub(r"^[A-Z]*([-+])(?=\d(?::?\d\d)?$)", r"\g<1>0", zone).lstrip("UTCGM")
