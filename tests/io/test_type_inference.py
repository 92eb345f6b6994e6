import random
from datetime import UTC, date, datetime, timedelta

import pytest

DATES = [date(2024, 1, 31), date(2024, 2, 1)]


@pytest.fixture
def read_column(read_corpus, write_file):
    def read_cells(cells, name="value", **options):
        corpus = read_corpus(
            write_file("a.tsv", f"text\t{name}\n" + "".join(f"x\t{cell}\n" for cell in cells)), **options
        )
        return corpus.metadata[name], corpus.notes

    return read_cells


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "-2", "", "n/a", "#DIV/0!"], [1, -2, None, None, None]),
        (["1.5", "2", "1e3"], [1.5, 2.0, 1000.0]),
        (["1,234.5", "(4.5)", "3-", "−2", "１２"], [1234.5, -4.5, -3.0, -2.0, 12.0]),
        (["1.234,5", "1\u00a0234,5", "2,25"], [1234.5, 1234.5, 2.25]),
        (["TRUE", "false"], [True, False]),
        (["007", "7"], ["007", "7"]),
        (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        (["NA", "DE", "none"], ["NA", "DE", "none"]),
        (["May", "June"], ["May", "June"]),
        (["1.2.3", "1.10.2"], ["1.2.3", "1.10.2"]),
        ([" café ", "cafe\u0301"], ["café", "café"]),
        (["2024-01-31", "2024-02-01"], DATES),
        (["2024/01/31", "2024/2/1"], DATES),
        (["31/01/2024", "01/02/2024"], DATES),
        (["1/31/24", "2/1/24"], DATES),
        (["01.02.2024"], DATES[1:]),
        (["31 Jan 2024", "Thursday, February 1st, 2024"], DATES),
        (["31-Jan-24", "2024-02-01 00:00:00"], DATES),
        (["1/31/2024 2:30 PM"], [datetime(2024, 1, 31, 14, 30)]),
        (["2024-01-31T12:00:00+02:00", "Wed Jan 31 10:00:00 +0000 2024"], [datetime(2024, 1, 31, 10, tzinfo=UTC)] * 2),
        (["Wed, 31 Jan 2024 10:00:00 GMT"], [datetime(2024, 1, 31, 10, tzinfo=UTC)]),
    ],
    ids=str,
)
def test_column_type_fits_all_values(read_column, cells, expected):
    values, _ = read_column(cells)
    assert values == expected
    assert list(map(type, values)) == list(map(type, expected))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "03/04/2024"], "day_first"),
        (["31/01/2024", "01/30/2024"], "01/30/2024 is not a valid date with the day first"),
        (["2024-02-30", "2024-02-01"], "2024-02-30 is not a valid date"),
        (["1,234", "5"], "`decimal`"),
        (["1", "2", "about 3"], "'about 3'"),
    ],
)
def test_ambiguous_column_stays_text_with_notice(read_column, cells, message):
    values, notes = read_column(cells)
    assert values == cells
    assert message in notes


def test_options_resolve_ambiguity(read_column):
    assert read_column(["01/02/2024"], day_first=True)[0] == [date(2024, 2, 1)]
    assert read_column(["01/02/2024"], day_first=False)[0] == [date(2024, 1, 2)]
    assert read_column(["1,234"], decimal=".")[0] == [1234]
    assert read_column(["1,234"], decimal=",")[0] == [1.234]


def test_numeric_dates_require_date_column_name(read_column):
    assert read_column(["45322", "45323"], name="date")[0] == DATES
    assert read_column(["1706659200000", "1706745600000"], name="date")[0] == DATES
    assert read_column(["1706659200", "1706745600"], name="created_utc")[0] == DATES
    assert read_column(["20240131", "20240201"], name="Date")[0] == DATES
    assert read_column(["1999", "2024"], name="date")[0] == [1999, 2024]
    assert read_column(["45322", "45323"], name="updates")[0] == [45322, 45323]


def test_decimal_mark_is_inferred_from_other_columns(read_corpus, write_file):
    assert read_corpus(write_file("a.csv", "text;n;price\nx;1.200;3,25\n")).metadata == {"n": [1200], "price": [3.25]}
    assert read_corpus(write_file("a.csv", "text;n;price\nx;1,200;3.25\n")).metadata == {"n": [1200], "price": [3.25]}


@pytest.mark.parametrize("date_format", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"])
def test_dates_round_trip(read_column, date_format):
    days = [date.fromordinal(day) for day in random.Random(0).sample(range(690_000, 750_000), 200)]
    assert read_column([day.strftime(date_format) for day in days])[0] == days


@pytest.mark.parametrize(
    "date_format", ["%m/%d/%Y %I:%M:%S %p", "%d.%m.%Y, %H:%M:%S", "%b %d, %Y at %I:%M:%S%p", "%Y/%m/%dT%H:%M:%S.000"]
)
def test_timestamps_round_trip(read_column, date_format):
    timestamps = [datetime(2000, 1, 1) + timedelta(seconds=n) for n in random.Random(0).sample(range(10**9), 200)]
    assert read_column([timestamp.strftime(date_format) for timestamp in timestamps])[0] == timestamps


@pytest.mark.parametrize("separators", [",.", ".,", " ,", "'."])
def test_numbers_round_trip(read_column, separators):
    generator = random.Random(0)
    values = [round(generator.uniform(-1, 1) * 10 ** generator.randrange(9), 2) for _ in range(200)]
    assert read_column([f"{value:,.2f}".translate(str.maketrans(",.", separators)) for value in values])[0] == values
