from datetime import UTC, date, datetime

import numpy as np
import pyarrow as pa
import pytest

import topicflow as tf
from topicflow.testing import check_stage
from topicflow_evaluate.grouping import Groups, group_column
from topicflow_evaluate.prevalence import estimate_prevalence


@pytest.fixture
def run_trends(make_topic_model):
    def run(row_topic, columns, **options):
        corpus = tf.Corpus.of([""] * len(row_topic), metadata=pa.table(columns))
        return tf.call("trends", make_topic_model(np.eye(2), row_topic=row_topic), corpus, **options).trends[0]

    return run


def get_group_labels(values, **options):
    groups = group_column(pa.chunked_array([values]), **options)
    return [groups.labels[code] if code >= 0 else None for code in groups.codes]


def test_trends_satisfies_stage_contract():
    by_theme, by_year = check_stage("trends", by=["theme", "year"]).trends
    assert sorted(by_theme.share.argmax(1)) == [0, 1, 2]
    assert by_year.labels == [str(year) for year in range(2000, 2007)]


def test_share_excludes_empty_documents_and_missing_values(run_trends):
    trend = run_trends([[9, 1], [10, 90], [0, 0], [5, 5], [1, 0]], {"party": ["a", "a", "a", "b", None]}, by="party")
    assert trend.documents.tolist() == [2, 1]
    assert trend.share == pytest.approx(np.full((2, 2), 0.5))
    assert (trend.low[0] < 0.5).all()
    assert np.isnan(trend.low[1]).all()


@pytest.mark.parametrize(("size", "alpha"), [(10, [1, 2]), (30, [0.2, 0.8]), (100, [0.05, 0.95]), (400, [0.02, 1])])
def test_intervals_have_nominal_coverage(make_topic_model, size, alpha):
    samples, true_share = 500, alpha[0] / sum(alpha)
    model = make_topic_model(np.eye(2), row_topic=100 * np.random.default_rng(0).dirichlet(alpha, samples * size))
    prevalence = estimate_prevalence(model, Groups(np.repeat(np.arange(samples), size), [""] * samples))
    assert 0.92 <= np.mean((prevalence.low[:, 0] <= true_share) & (true_share <= prevalence.high[:, 0])) <= 0.985


def test_intervals_are_invariant_to_duplicate_documents(make_topic_model):
    model = make_topic_model(np.eye(2), row_topic=[[9, 1], [2, 8], [5, 5]])
    unique = estimate_prevalence(model, Groups(np.zeros(3, int), ["all"]))
    duplicated = estimate_prevalence(model.take([0, 1, 2] * 50), Groups(np.zeros(150, int), ["all"]))
    assert (duplicated.low, duplicated.high) == (pytest.approx(unique.low), pytest.approx(unique.high))


@pytest.mark.parametrize(
    ("period", "expected"),
    [
        ("week", ["1969-12-29", "2024-03-25", "2024-04-01"]),
        ("month", ["1969-12", "2024-03", "2024-04"]),
        ("quarter", ["1969 Q4", "2024 Q1", "2024 Q2"]),
        ("decade", ["1960–1969", "2020–2029", "2020–2029"]),
    ],
)
def test_periods_align_with_calendar(period, expected):
    assert get_group_labels([date(1969, 12, 31), date(2024, 3, 31), date(2024, 4, 1), None], period=period) == [
        *expected,
        None,
    ]


def test_timestamps_are_grouped_in_their_time_zone():
    times = pa.array([datetime(2024, 1, 1, 2, tzinfo=UTC)], pa.timestamp("s", "America/New_York"))
    assert get_group_labels(times, period="day") == ["2023-12-31"]


def test_default_period_and_width_are_finest_within_max_groups():
    assert get_group_labels(pa.array(np.arange("2020-01-01", "2023-01-01", dtype="datetime64[D]")))[40] == "2020-02"
    assert get_group_labels(list(range(1790, 2027)))[15] == "1800–1809"
    assert get_group_labels([0.3, -0.05, float("nan")], width=0.1) == ["0.3 to <0.4", "-0.1 to <0", None]


def test_sparse_dates_are_labeled_by_year():
    assert get_group_labels([date(1960, 1, 1), date(1972, 1, 1)]) == ["1960", "1972"]
    assert get_group_labels([date(1960, 1, 1), date(1972, 1, 1), date(1984, 1, 1)], max_groups=2) == ["1900–1999"] * 3


def test_strings_are_trimmed_and_blanks_are_missing():
    assert get_group_labels(["a", "a ", " ", "", None]) == ["a", "a", None, None, None]


def test_rarest_categories_are_merged():
    assert get_group_labels(list("abbcccd"), max_groups=3) == ["(other)", "b", "b", "c", "c", "c", "(other)"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "no column contains dates.*party"),
        ({"by": "prty"}, "party"),
        ({"by": "tags"}, "lists"),
        ({"by": "raw"}, "binary"),
        ({"by": "no"}, "empty"),
    ],
)
def test_trends_rejects_invalid_columns(run_trends, options, message):
    with pytest.raises(tf.UserError, match=message):
        run_trends(
            np.eye(2), {"party": ["a", "b"], "tags": [["x"], []], "raw": [b"\xff", b""], "no": [None, None]}, **options
        )


def test_within_gives_separate_trend_for_each_value(make_topic_model):
    metadata = pa.table({"year": [1, 1, 2, 2, 2], "party": ["a", "b", "a", "a", None]})
    model = make_topic_model(np.eye(2), row_topic=[[9, 1], [1, 9], [6, 4], [8, 2], [5, 5]])
    rows = tf.call("trends", model, tf.Corpus.of([""] * 5, metadata=metadata), within="party").table.to_pylist()[::2]
    assert [(row["within"], row["group"], row["documents"]) for row in rows] == [
        ("a", "1", 1),
        ("a", "2", 2),
        ("b", "1", 1),
    ]
    assert [row["share"] for row in rows] == pytest.approx([0.9, 0.7, 0.1])


def test_clustered_intervals_have_nominal_coverage(make_topic_model):
    rng, samples, speaker_count = np.random.default_rng(0), 1000, 20
    speakers = np.arange(samples * speaker_count).repeat(rng.integers(1, 10, samples * speaker_count))
    shares = tf.normalize_rows(rng.gamma(5 * rng.dirichlet([2, 8], samples * speaker_count)[speakers]))
    model, groups = (
        make_topic_model(np.eye(2), row_topic=100 * shares),
        Groups(speakers // speaker_count, [""] * samples),
    )
    prevalence = estimate_prevalence(model, groups, clusters=speakers)
    assert 0.93 <= np.mean((prevalence.low[:, 0] <= 0.2) & (prevalence.high[:, 0] >= 0.2)) <= 0.97
