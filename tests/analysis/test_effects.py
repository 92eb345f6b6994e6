from datetime import date

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from formulaic import model_matrix
from scipy.linalg import sqrtm
from scipy.stats import t as student_t
from statsmodels.stats.multitest import multipletests

import topicflow as tf
from topicflow.testing import sample_corpus
from topicflow_analysis.inference import adjust_p_values

FORMULA = "party * age + bs(year, df=4)"


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(0)
    speakers = np.minimum(rng.geometric(0.06, 400), 60)
    columns = {
        "speaker": speakers,
        "party": np.array(["left", "right", "center"])[speakers % 3],
        "age": rng.normal(50, 10, 400),
        "year": rng.integers(1900, 2000, 400),
        "weight": rng.uniform(0.5, 3, 400),
    }
    counts = rng.gamma(1 + np.outer(speakers % 4, [1, 0, 0.3])).astype(np.float32) * 20
    return counts, columns, tf.normalize_rows(counts), model_matrix(FORMULA, pd.DataFrame(columns))


@pytest.mark.parametrize("weights", [None, "weight"])
@pytest.mark.parametrize(
    ("errors", "cluster", "covariance"),
    [
        ("classical", None, "nonrobust"),
        ("robust", None, "HC1"),
        ("bias-reduced", None, "HC2"),
        ("robust", "speaker", "cluster"),
    ],
)
def test_known_shares_agree_with_statsmodels(run_on_counts, survey, errors, cluster, covariance, weights):
    counts, columns, shares, design = survey
    options = {"errors": errors, "cluster": cluster, "weights": weights, "share_uncertainty": False}
    table = run_on_counts("effects", counts, columns, formula=FORMULA, **options).table.to_pandas()
    assert list(table) == ["topic", "name", "term", "estimate", "std_error", "low", "high", "p_value", "q_value"]
    roots = np.sqrt(columns[weights]) if weights else np.ones(len(counts))
    for topic, rows in table.groupby("topic"):
        keywords = {"groups": columns[cluster]} if cluster else None
        expected = sm.OLS(shares[:, topic] * roots, design.to_numpy() * roots[:, None]).fit(
            cov_type=covariance, cov_kwds=keywords, use_t=True
        )
        assert rows.term.tolist() == list(design)
        assert rows.estimate.to_numpy() == pytest.approx(expected.params, rel=1e-6)
        assert rows.std_error.to_numpy() == pytest.approx(expected.bse, rel=1e-6)
        if errors != "bias-reduced":  # statsmodels has no Bell-McCaffrey degrees of freedom
            assert rows.p_value.to_numpy() == pytest.approx(expected.pvalues, rel=1e-5)
            assert rows[["low", "high"]].to_numpy() == pytest.approx(expected.conf_int(), rel=1e-5)


def test_clustered_errors_equal_dense_bell_mccaffrey_formula(run_on_counts, survey):
    counts, columns, shares, design = survey
    effects = run_on_counts("effects", counts, columns, formula=FORMULA, cluster="speaker", share_uncertainty=False)
    inverse = np.linalg.pinv(matrix := design.to_numpy())
    annihilator, scores = np.eye(len(matrix)) - matrix @ inverse, []
    for speaker in np.unique(columns["speaker"]):
        rows = np.flatnonzero(columns["speaker"] == speaker)
        scores.append(inverse[:, rows] @ np.linalg.inv(sqrtm(annihilator[np.ix_(rows, rows)])) @ annihilator[rows])
    errors = np.linalg.norm(np.array(scores) @ shares[:, 0], axis=0)
    eigenvalues = np.linalg.svdvals(np.stack(scores, 1)) ** 2
    margins = errors * student_t.ppf(0.975, eigenvalues.sum(1) ** 2 / (eigenvalues**2).sum(1))
    values = effects.coefficients.values
    assert values["std_error"][0] == pytest.approx(errors, rel=1e-6)
    assert values["high"][0] - values["estimate"][0] == pytest.approx(margins, rel=1e-6)


def test_share_uncertainty_equals_variance_over_posterior_draws(run_on_counts):
    rng = np.random.default_rng(0)
    counts, x = rng.integers(1, 4, (50, 2)), rng.normal(size=50)
    known, uncertain = (
        run_on_counts("effects", counts, {"x": x}, formula="x", share_uncertainty=flag).coefficients.values[
            "std_error"
        ][0, 1]
        for flag in (False, True)
    )
    slopes = np.polyfit(x, rng.beta(*counts.T, (20_000, 50)).T, 1)[0]
    assert uncertain**2 - known**2 == pytest.approx(slopes.var(), rel=0.03)


@pytest.mark.parametrize("speaker_count", [16, 60])
def test_intervals_cover_planted_effects_and_placebos_are_rarely_significant(run_on_counts, speaker_count):
    rng, covered, significant = np.random.default_rng(0), [], []
    effect = np.array([0.06, -0.06, 0.03, -0.03, 0, 0, 0, 0])
    for _ in range(150):
        speakers = np.arange(speaker_count).repeat(rng.integers(2, 20, speaker_count))
        treated, placebo = np.arange(speaker_count) % 2, rng.permutation(speaker_count) % 2
        means = tf.normalize_rows(rng.gamma(30 * (1 / 8 + np.outer(treated, effect))))[speakers]
        counts = rng.multinomial(200, tf.normalize_rows(rng.gamma(4 * means)))
        columns = {"speaker": speakers, "treated": treated[speakers], "placebo": placebo[speakers]}
        if abs(np.corrcoef(treated, placebo)[0, 1]) < 0.99:
            effects = run_on_counts(
                "effects", counts, columns, 0.1, formula="treated + placebo", cluster="speaker", predict=[]
            )
            values = effects.coefficients.values
            covered.append((values["low"][:, 1] <= effect) & (effect <= values["high"][:, 1]))
            significant.append(values["p_value"][:, 2] < 0.05)
    assert 0.93 <= np.mean(covered) <= 0.97
    assert np.mean(significant) <= 0.07


def test_predictions_and_contrasts_average_over_documents(run_on_counts, survey):
    counts, columns, shares, design = survey
    predict = {"party": ["left", "right"], "age": [40, 60]}
    effects = run_on_counts(
        "effects", counts, columns, formula=FORMULA, predict=predict, errors="robust", share_uncertainty=False
    )
    fitted = sm.OLS(shares[:, 0], design.to_numpy()).fit(cov_type="HC1")
    left, right = (
        design.model_spec.get_model_matrix(pd.DataFrame(columns).assign(party=party, age=60.0)).mean().to_numpy()
        for party in predict["party"]
    )
    prediction, contrast = effects.predictions.to_pylist()[2], effects.contrasts.to_pylist()[1]
    assert (prediction["value"], prediction["given"]) == ("left", "age=60")
    assert (contrast["value"], contrast["reference"], contrast["given"]) == ("right", "left", "age=60")
    for row, expected in (prediction, fitted.t_test(left)), (contrast, fitted.t_test(right - left)):
        assert (row["estimate"], row["std_error"]) == pytest.approx((expected.effect.item(), expected.sd.item()))


def test_dates_are_predicted_as_dates(run_on_counts):
    days = [date(2000 + index, 1, 1) for index in range(5)]
    counts = [[10 * index, 100 - 10 * index] for index in range(1, 6)]
    effects = run_on_counts("effects", counts, {"day": days}, formula="day", predict={"day": ["2002-01-01"]})
    row = effects.predictions.to_pylist()[0]
    assert (row["value"], row["estimate"]) == ("2002-01-01", pytest.approx(0.3))


def test_level_of_single_cluster_is_no_more_precise_than_one_document(run_on_counts, survey, caplog):
    counts, columns, shares, _ = survey
    columns = columns | {"odd": (columns["speaker"] == 1).astype(int)}
    effects = run_on_counts("effects", counts, columns, formula="odd", cluster="speaker")
    assert effects.coefficients.values["std_error"][0, 1] > 0.9 * shares[:, 0].std()
    assert "depend on a single speaker" in caplog.text


@pytest.mark.parametrize(("correction", "method"), [("fdr", "fdr_bh"), ("holm", "holm"), ("bonferroni", "bonferroni")])
def test_corrections_agree_with_statsmodels(correction, method):
    p_values = np.random.default_rng(0).random(40) ** 4
    adjusted = adjust_p_values(np.append(p_values, np.nan), correction)
    assert adjusted[:-1] == pytest.approx(multipletests(p_values, method=method)[1])
    assert np.isnan(adjusted[-1])


def test_omitted_documents_are_counted(run_on_counts, caplog):
    columns = {"x": [1, 2, None, 4, 5, 6, 7, 9], "author": ["a", "b", "c", " ", "a", "b", "c", "c"]}
    counts = [[3, 1], [0, 0], [1, 1], [2, 2], [1, 3], [1, 5], [2, 1], [4, 4]]
    assert run_on_counts("effects", counts, columns, formula="x", cluster="author").document_count == 5
    for text in (
        "1 of 8 documents have no modelled word",
        "1 of 8 documents have no author",
        "1 row with missing values (x: 1)",
    ):
        assert text in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": "prty"}, "did you mean 'party'"),
        ({"formula": "age + I(2 * age)"}, "singular"),
        ({"cluster": "speeker"}, "'cluster'.*did you mean 'speaker'"),
        ({"weights": "negative"}, "negative weight"),
        ({"cluster": "speaker", "errors": "classical"}, "cannot be combined"),
        ({"predict": "year"}, "unknown variable of the formula"),
        ({"predict": {"party": ["lft"]}}, "did you mean 'left'"),
        ({"predict": {"age": [500]}}, "outside the documents' range"),
        ({"seeds": 2}, "`seeds` needs a model that this workflow trains"),
    ],
)
def test_invalid_options_are_refused(run_on_counts, survey, options, message):
    counts, columns, *_ = survey
    with pytest.raises(tf.UserError, match=message):
        run_on_counts(
            "effects", counts, columns | {"negative": -columns["weight"]}, **{"formula": "party + age"} | options
        )


def test_seeds_widen_intervals_only_for_unstable_topics():
    ratios = {}
    for topics in 3, 6:
        workflow = tf.standard_workflow(sample_corpus(90), topics)
        result = tf.run(workflow | {"steps": dict(list(workflow["steps"].items())[:4])})
        one, several = (result.then("effects", formula="theme", seeds=seeds).coefficients.values for seeds in (1, 3))
        assert np.array_equal(one["estimate"], several["estimate"])
        ratios[topics] = np.max(several["std_error"] / one["std_error"])
        narrow, wide = (result.then("trends", by="theme", seeds=seeds).trends[0] for seeds in (1, 3))
        assert np.sum(wide.high - wide.low) > np.sum(narrow.high - narrow.low) or topics == 3
    assert ratios[3] < 1.3 < ratios[6]


def test_outcome_effect_is_in_units_of_outcome(run_on_counts):
    rng = np.random.default_rng(0)
    shares, price = rng.dirichlet([1, 1, 2], 3000), rng.normal(size=3000)
    rating = shares @ [5, 2, 3] + price + rng.normal(0, 0.1, 3000)
    columns = {"rating": rating, "price": price, "verdict": np.where(rating > 3, "pos", "neg")}
    table = run_on_counts("topic-outcome", 100 * shares, columns, outcome="rating", formula="price").table
    # Ten points more of topic 0 come from topics 1 and 2 in the ratio 1 : 2.
    expected = [0.1 * (5 - 8 / 3), 0.1 * (2 - 11 / 3), 0.1 * (3 - 3.5)]
    assert table["estimate"].to_pylist() == pytest.approx(expected, abs=0.004)
    binary = run_on_counts("topic-outcome", 100 * shares, columns, outcome="verdict").table.to_pylist()[0]
    assert (binary["term"], binary["low"] > 0) == ("verdict=pos", True)
