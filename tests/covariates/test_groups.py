import datetime

import pyarrow as pa
import pytest

import topicflow as tf
from topicflow_covariates.groups import Groups, Periods


def list_dates(count, step):
    return [datetime.date(2020, 1, 1) + datetime.timedelta(step * index) for index in range(count)]


@pytest.mark.parametrize(
    ("values", "count", "expected_labels", "expected_count"),
    [
        ([2001, 1999, 2010], "auto", ["1999", "2001"], 3),
        (["2001", "1999", "999"], "auto", ["999", "1999"], 3),
        (list(range(1793, 2027)), "auto", ["1793 to 1799", "1800 to 1809"], 24),
        (list(range(100)), 4, ["0 to 24", "25 to 49"], 4),
        (list_dates(700, 1), "auto", ["2020-01-01 to 2020-01-31", "2020-02-01 to 2020-02-29"], 23),
        (list(map(str, list_dates(3, 400))), "auto", ["2020-01-01", "2021-02-04"], 3),
        (list_dates(7000, 1), "auto", ["2020-01-01 to 2020-12-31", "2021-01-01 to 2021-12-31"], 20),
        (
            [datetime.datetime(2020, 1, 1, hour) for hour in (1, 2)],
            9,
            ["2020-01-01T01:00:00", "2020-01-01T02:00:00"],
            2,
        ),
    ],
)
def test_periods_cover_times(values, count, expected_labels, expected_count):
    periods = Periods.from_times(table := pa.table({"time": values}), "time", count)
    assert (periods.labels[:2], len(periods.labels)) == (expected_labels, expected_count)
    assert set(periods.assign_rows(table, len(values))) == set(range(expected_count))


@pytest.mark.parametrize(
    ("values", "message"), [(["May", "June"], "numbers or dates"), ([1, 1, None], "at least two distinct values")]
)
def test_invalid_time_is_reported(values, message):
    with pytest.raises(tf.UserError, match=message):
        Periods.from_times(pa.table({"time": values}), "time", "auto")


def test_invalid_content_is_reported():
    with pytest.raises(tf.UserError, match="has 1,000 distinct values"):
        Groups.from_levels(pa.table({"speaker": range(1000)}), "speaker")
    with pytest.raises(tf.UserError, match="unknown column 'speaker'"):
        Groups.from_levels(None, "speaker")
