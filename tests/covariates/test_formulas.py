import datetime
import json

import formulaic
import numpy as np
import pyarrow as pa
import pytest

import topicflow as tf
from topicflow_covariates import Design, fit_design


@pytest.fixture(scope="module")
def table():
    generator = np.random.default_rng(0)
    return pa.table(
        {
            "party": generator.choice(["Labour", "Green", "Tory"], 200),
            "year": generator.integers(1990, 2020, 200),
            "word count": generator.uniform(1, 9, 200),
            "term": generator.integers(1, 4, 200),
            "date": [datetime.date(2020, 1, 1) + datetime.timedelta(7 * index) for index in range(200)],
        }
    )


@pytest.mark.parametrize(
    "formula",
    [
        "party + bs(year, df=5)",
        "~ party * scale(year)",
        "0 + party + np.log(`word count`)",
        "C(party, contr.treatment('Tory')) + C(term) + poly(year, 2)",
        "C(party, Sum):center(year) + I(term ** 2) + `word count`",
        "(party + year + term)**2",
    ],
)
def test_matrix_equals_formulaic_and_is_rebuilt_from_json(table, formula):
    expected = formulaic.model_matrix(formula, table.to_pandas())
    fitted = fit_design(formula, table)
    assert fitted.design.terms == list(expected.columns)
    np.testing.assert_allclose(fitted.matrix, expected.to_numpy(float))
    restored = Design(**json.loads(json.dumps(fitted.design.__getstate__())))
    np.testing.assert_allclose(restored.build_matrix(table.slice(7, 1)), fitted.matrix[7:8])


@pytest.mark.parametrize("formula", ["s(year)", "s(term)", "ns(date, df=4)", "cc(month(date), df=3)", "C(year(date))"])
def test_added_functions_rebuild_rows(table, formula):
    fitted = fit_design(formula, table)
    np.testing.assert_allclose(fitted.design.build_matrix(table.slice(5, 3)), fitted.matrix[5:8], atol=1e-12)
    assert np.isnan(fitted.design.build_matrix(table.slice(0, 0).from_pylist([{}], table.schema))[0, 1:]).all()


def test_dates_are_decimal_years():
    dates = pa.table({"date": [datetime.date(2020, 7, 2), datetime.date(1801, 1, 1), datetime.date(1999, 12, 1)]})
    matrix = fit_design("0 + date + month(date)", dates).matrix
    np.testing.assert_allclose(matrix, [[2020.5, 7], [1801, 1], [1999 + 334 / 365, 12]])


def test_missing_rows_are_counted_and_do_not_add_levels():
    table = pa.table({"party": ["a", "b", "", None, "c", "a", "b"], "age": [1, 2, 3, 4, np.nan, 5, 7]})
    fitted = fit_design("party + age", table)
    assert fitted.rows.tolist() == [0, 1, 5, 6]
    assert fitted.design.terms == ["Intercept", "party[T.b]", "age"]
    assert fitted.format_missing() == "3 rows with missing values (party: 2, age: 1)"


def test_new_rows_with_unknown_levels_and_values_out_of_range(table):
    design = fit_design("party + bs(year, df=4)", table).design
    matrix = design.build_matrix(pa.table({"party": ["Pirate", "Tory", "Tory"], "year": [2019, 2050, None]}))
    assert np.isnan(matrix).tolist() == [[0, 1, 1, 0, 0, 0, 0], [0] * 7, [0, 0, 0, 1, 1, 1, 1]]
    np.testing.assert_allclose(matrix[0, 3:], matrix[1, 3:])
    np.testing.assert_allclose(design.fill_missing(design.build_matrix(None, 1)), [design.means])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("Party", "unknown column 'Party'; did you mean 'party'"),
        ("bs(yaer, df=4)", "did you mean 'year'"),
        ("year + I(2 * year)", r"singular: I\(2 \* year\) is a linear combination of year"),
        ("log(term - 1)", "is undefined in"),
        ("share ~ party", "only the right side"),
        ("party +", "in the formula"),
        (". + year", "instead of the dot"),
        ("bs(party, df=4)", "in the formula"),
        ("bs(year, df=100000)", "at most 100"),
        ("*".join(f"x{index}" for index in range(30)), "too many interactions"),
        ("(party + year)**99", "from 1 to 9"),
        ("C(date) * C(year)", "the limit is 2,000"),
    ],
)
def test_invalid_formula_is_reported(table, formula, message):
    with pytest.raises(tf.UserError, match=message):
        fit_design(formula, table)


@pytest.mark.parametrize(
    "template",
    [
        "open({path!r}, 'w')",
        "np.save({path!r}, year)",
        "I(year.tofile({path!r}))",
        "I([open({path!r}, 'w') for x in year])",
        "Q(open({path!r}, 'w')) ~ year",
        """bs(year, df=4, extrapolation='"+str(open({path!r}, chr(119)))+"')""",
    ],
)
def test_stored_formula_cannot_run_code(table, tmp_path, template):
    design = fit_design("year", table).design.replace(formula=template.format(path=str(tmp_path / "output")))
    with pytest.raises(tf.UserError):
        design.build_matrix(table)
    assert not list(tmp_path.iterdir())


@pytest.fixture
def survey():
    columns = {"class": list("abcabc"), "gdp.growth": [1.0, 2, 3, 4, 5, 6], "war": [True, True, False] * 2}
    return pa.table(columns | {"Party ID": list("xyxyxy"), "vote-share": [3, 1, 4, 1, 5, 9]})


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("log(gdp.growth)", np.log([1, 2, 3, 4, 5, 6])),
        ("I(2 * gdp.growth^2)", [2, 8, 18, 32, 50, 72]),
        ("I(gdp.growth > 1.5 & war)", [0, 1, 0, 1, 1, 0]),
        ("I(gdp.growth > 5 | war == TRUE & gdp.growth < 2)", [1, 0, 0, 0, 0, 1]),
        ("I(!war)", [0, 0, 1, 0, 0, 1]),
        ("I(class != 'a')", [0, 1, 1, 0, 1, 1]),
        ("I(`class` %in% c('a', 'x.y & z'))", [1, 0, 0, 1, 0, 0]),
        ("as.factor(war)", [1, 1, 0, 1, 1, 0]),
        ("as.numeric(`vote-share`)", [3, 1, 4, 1, 5, 9]),
        ("relevel(factor(`Party ID`), ref='y')", [1, 0, 1, 0, 1, 0]),
        ("C(`Party ID`, contr.sum)", [1, -1, 1, -1, 1, -1]),
    ],
)
def test_r_syntax_inside_calls_has_its_r_meaning(survey, formula, expected):
    fitted = fit_design(formula, survey)
    np.testing.assert_allclose(fitted.matrix, np.column_stack([np.ones(6), expected]))
    np.testing.assert_allclose(fitted.design.build_matrix(survey), fitted.matrix)


@pytest.mark.parametrize(("formula", "name"), [("war + Party ID", "Party ID"), ("log(vote-share)", "vote-share")])
def test_column_name_that_needs_backticks_is_named(survey, formula, name):
    with pytest.raises(tf.UserError, match=f"in backticks: `{name}`"):
        fit_design(formula, survey)
