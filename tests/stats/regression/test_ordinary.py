"""The plain models, against textbook formulas written out here with dense matrices."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import textimate as tx

pytestmark = pytest.mark.filterwarnings("ignore::textimate.core.notices.TextimateWarning")

N = 400
random = np.random.default_rng(0)
x, z, z2, shock = random.normal(size=(4, N))
a, b, c = random.integers(12, size=N), random.integers(7, size=N), random.integers(4, size=N)
d = z + 0.5 * z2 + shock + random.normal(size=N)
y = 1 + x + 2 * d + a / 5 + shock * (1 + np.abs(x))
hit = (random.random(N) < expit(x - 0.5 * z)).astype(int)
w = random.uniform(0.5, 3, N)
arm = random.choice(["control", "letter", "visit"], N)
count = random.poisson(w * np.exp(0.4 * x + a / 12))
DATA = pl.DataFrame(
    {
        "x": x,
        "z": z,
        "z2": z2,
        "d": d,
        "y": y,
        "a": a,
        "b": b,
        "c": c,
        "hit": hit,
        "w": w,
        "arm": arm,
        "count": count,
    }
).with_row_index("day")
ONES = np.ones(N)


def errors(bread, scores, factor=1):
    return np.sqrt(np.diag(bread @ scores.T @ scores @ bread) * factor)


def assert_table(table, estimates, std_errors):
    np.testing.assert_allclose(table["estimate"], estimates, atol=1e-6)
    np.testing.assert_allclose(table["std_error"], std_errors, atol=1e-6)


def test_two_stage_least_squares_and_its_first_stage_f():
    X, Z = np.c_[ONES, x, d], np.c_[ONES, x, z, z2]
    fitted = Z @ np.linalg.lstsq(Z, X)[0]
    bread = np.linalg.inv(fitted.T @ fitted)
    beta = bread @ fitted.T @ y
    result = tx.regress("y ~ x | d ~ z + z2", DATA)
    assert_table(result.table, beta, errors(bread, fitted * (y - X @ beta)[:, None], N / (N - 3)))
    first, inverse = np.linalg.lstsq(Z, d)[0], np.linalg.inv(Z.T @ Z)
    covariance = inverse @ (Z.T * (d - Z @ first) ** 2) @ Z @ inverse * N / (N - 4)
    assert result.first_stage["f"][0] == pytest.approx(
        first[2:] @ np.linalg.solve(covariance[2:, 2:], first[2:]) / 2
    )


def test_weak_and_missing_instruments_are_named():
    assert '"x" are weak' in tx.regress("y ~ 1 | x ~ z2", DATA).cautions[0]
    with pytest.raises(tx.TextimateError, match="do not identify"):
        tx.regress("y ~ 1 | x + d ~ z", DATA)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("y ~ x + z {}", {"weights": "w"}),
        ("y ~ x {} | d ~ z", {}),
        ("count ~ x + offset(log(w)) {}", {"family": "poisson"}),
        ("hit ~ x + z {}", {"family": "logit", "weights": "w"}),
    ],
)
def test_absorbed_effects_equal_their_dummies(model, options):
    absorbed = tx.regress(model.format("| a + b + c"), DATA, **options).table
    dummies = tx.regress(model.format("+ C(a) + C(b) + C(c)"), DATA, **options).table
    dummies = dummies.filter(pl.col("term").is_in(absorbed["term"].to_list()))
    assert_table(absorbed, dummies["estimate"], dummies["std_error"])


def test_a_logit_and_its_average_marginal_effects():
    X = np.c_[ONES, x, arm == "letter", arm == "visit"]
    beta = (
        LogisticRegression(C=np.inf, fit_intercept=False, solver="newton-cholesky", tol=1e-12)
        .fit(X, hit)
        .coef_[0]
    )
    p = expit(X @ beta)
    result = tx.regress("hit ~ x + arm", DATA, family="logit")
    bread = np.linalg.inv((X.T * p * (1 - p)) @ X)
    assert_table(result.table, beta, errors(bread, X * (hit - p)[:, None], N / (N - 4)))
    base = beta[0] + beta[1] * x
    expected = [
        np.mean(p * (1 - p)) * beta[1],
        *(np.mean(expit(base + shift) - expit(base)) for shift in beta[2:]),
    ]
    effects = result.marginal_effects()
    assert effects["term"].to_list() == ["x", "arm[T.letter]", "arm[T.visit]"]
    np.testing.assert_allclose(effects["estimate"], expected, atol=1e-7)


def test_marginal_effects_follow_transforms_and_their_errors_match_a_jackknife():
    def effect(rows):
        beta = np.linalg.lstsq(np.c_[ONES, x, z, x**2, x * z][rows], (y + 2 * x**2)[rows])[0]
        return beta[1] + 2 * beta[3] * x[rows].mean() + beta[4] * z[rows].mean()

    found = tx.regress("I(y + 2 * x^2) ~ x * z + I(x^2)", DATA).marginal_effects().row(0, named=True)
    left_out = [effect(np.arange(N) != row) for row in range(N)]
    assert found["estimate"] == pytest.approx(effect(slice(None)), abs=1e-4)
    assert found["std_error"] == pytest.approx(np.std(left_out) * np.sqrt(N - 1), rel=0.04)


@pytest.mark.parametrize("rows_a_period", [1, 4])
def test_newey_west_errors_follow_time_and_not_the_order_of_the_rows(rows_a_period):
    X, period = np.c_[ONES, x], np.arange(N) // rows_a_period
    bread = np.linalg.inv(X.T @ X)
    scores = X * (y - X @ bread @ X.T @ y)[:, None]
    kernel = np.maximum(1 - np.abs(period[:, None] - period) / 4, 0)
    periods = N // rows_a_period
    covariance = bread @ scores.T @ kernel @ scores @ bread * (N - 1) / (N - 2) * periods / (periods - 1)
    shuffled = DATA.with_columns(day=period).sample(fraction=1, shuffle=True, seed=1)
    assert_table(
        tx.regress("y ~ x", shuffled, time="day", lags=3).table, bread @ X.T @ y, np.diag(covariance) ** 0.5
    )


def test_a_contrast_and_a_joint_test_equal_a_refit():
    result = tx.regress("y ~ arm + x", DATA)
    refit = tx.regress("y ~ C(arm, ref='letter') + x", DATA)
    difference = result.contrast({"arm[T.visit]": 1, "arm[T.letter]": -1})
    np.testing.assert_allclose(difference.row(0)[1:], refit.table.row(2)[1:])
    assert result.wald("x").p_value == pytest.approx(result.table["p_value"][3])
    joint = result.wald("arm")
    assert joint.statistic == pytest.approx(refit.wald(refit.table["term"][1:3].to_list()).statistic)
    assert joint.p_value == pytest.approx(stats.f.sf(joint.statistic, 2, N - 4))


def test_columns_of_very_different_size_are_not_mistaken_for_collinear():
    data = DATA.with_columns(year=pl.col("a") + 2010)
    raw, centred = tx.regress("y ~ year + I(year^2)", data), tx.regress("y ~ a + I(a^2)", data)
    np.testing.assert_allclose(raw.table.row(2)[1:], centred.table.row(2)[1:], rtol=1e-6)


def test_collinear_terms_are_named_and_change_nothing_else():
    data = DATA.with_columns(twice=2 * pl.col("x") + pl.col("b"), level=pl.col("a") / 7)
    result = tx.regress("y ~ x + twice + level + z | a + b", data)
    assert '"twice", "level"' in result.cautions[0]
    assert result.table["estimate"].is_null().to_list() == [False, True, True, False]
    expected = tx.regress("y ~ x + z | a + b", data).table
    assert_table(result.table.drop_nulls(), expected["estimate"], expected["std_error"])


@pytest.mark.parametrize(("family", "outcome"), [("logit", "hit"), ("poisson", "count")])
def test_separation_is_named_and_the_other_terms_stand(family, outcome):
    data = DATA.with_columns(pl.col(outcome) * (pl.col("arm") != "visit"))
    result = tx.regress(f"{outcome} ~ arm + x", data, family=family)
    assert result.cautions[0].startswith("Separation") and '"arm[T.visit]".' in result.cautions[0]
    rest = tx.regress(f"{outcome} ~ arm + x", data.filter(pl.col("arm") != "visit"), family=family)
    np.testing.assert_allclose(result.table.drop_nulls()["estimate"], rest.table["estimate"], atol=1e-6)


def test_complete_separation_gives_no_estimate_and_a_far_outlier_is_no_separation():
    result = tx.regress("I(x > 0) ~ x", DATA, family="logit")
    assert result.table["estimate"].null_count() == 2 and '"x"' in result.cautions[0]
    outlier = pl.concat([DATA, DATA[:1].with_columns(x=500.0, hit=pl.lit(1, pl.Int64))])
    with_it, without = (tx.regress("hit ~ x", data, family="logit") for data in (outlier, DATA))
    np.testing.assert_allclose(with_it.table["estimate"], without.table["estimate"], atol=1e-6)


def test_rows_left_out_are_counted_by_reason_and_warned_of():
    day = pl.col("day")
    data = DATA.with_columns(
        x=pl.when(day >= 3).then("x"),
        w=pl.col("w") * (day != 9),
        a=pl.when(day == 20).then(99).otherwise("a"),
    )
    with pytest.warns(tx.TextimateWarning, match='3 missing "x"; 1 with a weight of zero; 1 alone in'):
        assert tx.regress("y ~ x | a", data, weights="w").rows == N - 5


def test_too_few_clusters_are_named_for_the_model_and_for_one_term():
    assert '"b" has only 7 clusters' in tx.regress("y ~ x", DATA, cluster="b").cautions[0]
    data = DATA.with_columns(school=pl.col("day") // 8, pilot=pl.col("day") < 16)
    assert 'decide "pilot"' in tx.regress("y ~ x + pilot", data, cluster="school").cautions[0]
    assert not tx.regress("y ~ x", data, cluster="school").cautions


def test_an_outcome_of_labels_gives_each_class_its_share():
    table = tx.regress("arm ~ 1", DATA).table
    assert table["term"].to_list() == ["control: Intercept", "letter: Intercept", "visit: Intercept"]
    np.testing.assert_allclose(table["estimate"], np.unique(arm, return_counts=True)[1] / N)


def test_a_pandas_category_of_numbers_is_a_factor():
    data = pd.DataFrame({"y": y, "c": pd.Categorical(c, categories=[3, 2, 1, 0]), "unused": arm})
    assert tx.regress("y ~ c", data).table["term"].tolist() == ["Intercept", "c[T.2]", "c[T.1]", "c[T.0]"]


def test_pandas_gives_pandas_and_a_result_can_be_pickled():
    result = tx.regress("y ~ x + arm", pd.DataFrame(DATA.to_dict(as_series=False)))
    assert list(result.table.columns) == ["term", "estimate", "std_error", "low", "high", "p_value"]
    assert isinstance(result.marginal_effects(), pd.DataFrame)
    assert pickle.loads(pickle.dumps(result)).table.equals(result.table)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("I(0 * y + 1) ~ x", {}, "is constant"),
        ("y ~ log(x)", {}, r"log\(x\) is infinite or undefined on"),
        ("y ~ x", {"family": "logit"}, "from 0 to 1"),
        ("y ~ x", {"family": "poisson"}, "0 or more"),
        ("y ~ x", {"family": "logistic"}, 'Did you mean "logit"'),
        ("y ~ x", {"weights": "z"}, "not negative"),
        ("y ~ x", {"cluster": ["a", "b", "c"]}, "two ways"),
        ("y ~ x", {"cluster": "a", "time": "day"}, "not both"),
        ("y ~ x", {"lags": 2}, "as time"),
        ("y ~ x", {"probability": "w"}, "needs predicted"),
        ("y ~ x | day", {}, "alone in their level"),
        ("y ~ C(day)", {}, "too few"),
        ("y ~ 1 | a", {}, "nothing to estimate"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_its_cause(formula, options, message):
    with pytest.raises(tx.TextimateError, match=message):
        tx.regress(formula, DATA, **options)
