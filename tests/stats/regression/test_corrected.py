"""Corrected estimates: against the answer from all the codes, ppi_py's values, and seeded simulations."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import textimate as tx
from textimate.stats.recalibration import Guess
from textimate.stats.regression import corrected

pytestmark = pytest.mark.filterwarnings("ignore::textimate.core.notices.TextimateWarning")

REFERENCE = Path(__file__).parents[2] / "reference"
PPI = {
    name: case["value"]
    for name, case in json.loads((REFERENCE / "ppi.out.json").read_text())["cases"].items()
}
PPI_DATA = pl.read_csv(REFERENCE / "ppi.csv", infer_schema_length=None)
SCORES = {"angry": "angry_score", "tone": "tone_score", "topic": "topic_guess"}


def population(rows, random, levels=10, share=0.3):
    """Three variables with biased measures, whose errors differ by arm."""
    state, age = random.integers(levels, size=rows), random.normal(size=rows)
    treated, by_state = random.integers(2, size=rows), random.uniform(-0.5, 0.5, levels)[state]
    angry = (random.random(rows) < share * (1 + by_state + 0.5 * treated)).astype(float)
    tone = np.exp(0.4 * (angry + treated + random.normal(size=rows)))
    topic = np.array(["cost", "service", "taste"])[(random.integers(3, size=rows) + treated * (age > 1)) % 3]
    sales = angry * (1 + 0.5 * age) + np.log(tone) + (topic == "taste") + by_state + random.normal(size=rows)
    return pl.DataFrame(
        {
            "state": state,
            "age": age,
            "treated": treated,
            "sales": sales,
            "bought": random.random(rows) < expit(sales - 1),
            "visits": random.poisson(np.exp(sales / 3)),
            "w": random.uniform(0.5, 2, rows) * (1 + angry),
            "angry": angry,
            "angry_score": -20 * (2 * angry + 0.7 * treated + random.normal(size=rows)),
            "tone": tone,
            "tone_score": tone / 2 + 0.2 * treated + 0.3 * random.normal(size=rows),
            "topic": topic,
            "topic_guess": np.where(random.random(rows) < 0.7, topic, "cost"),
        }
    )


def hide(data, coded):
    return data.with_columns(pl.when(pl.Series(coded)).then(pl.col(*SCORES)))


def fit(formula, data, **options):
    predicted = {name: score for name, score in SCORES.items() if name in formula}
    return tx.regress(formula, data, predicted=predicted, **options)


@pytest.fixture(scope="module")
def large():
    random = np.random.default_rng(0)
    data = population(30_000, random).with_columns(
        p=pl.when(pl.col("angry_score") < -40).then(0.45).otherwise(0.1),
        cell=random.integers(6_000, size=30_000),
    )
    return data, hide(data, random.random(data.height) < data["p"].to_numpy())


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("angry ~ treated + age | state", {"cluster": "cell"}),
        ("angry ~ treated", {"weights": "w"}),
        ("angry ~ treated | state", {"family": "logit"}),
        ("log(tone) ~ treated", {}),
        ("I(tone > 1.5) ~ treated", {"family": "logit"}),
        ("topic ~ treated", {}),
        ("sales ~ angry * age", {}),
        ("sales ~ log(tone) + I(tone^2)", {}),
        ("sales ~ topic + angry", {"weights": "w"}),
        ("tone ~ angry + treated", {}),
        ("bought ~ angry + tone | state", {"family": "logit"}),
        ("visits ~ angry + offset(log(w))", {"family": "poisson"}),
        ("sales ~ age | tone ~ treated", {}),
        ("tone ~ age | sales ~ treated", {}),
        ("sales ~ angry + age | cell", {}),
        ("tone ~ angry | cell + state", {"weights": "w"}),
    ],
)
def test_the_correction_recovers_the_answer_that_coding_every_row_gives(large, formula, options):
    full, partial = large
    truth, result = (
        tx.regress(formula, full, **options).table,
        fit(formula, partial, probability="p", **options),
    )
    assert result.table["term"].equals(truth["term"])
    assert ((result.table["estimate"] - truth["estimate"]).abs() < 3.3 * result.table["std_error"]).all()
    # Huge errors would pass that, so they must lie between those of all the codes and of the sample.
    ratios = result.table["std_error"] / truth["std_error"]
    assert ratios.min() > 0.9 and ratios.max() < 4


@pytest.mark.parametrize(
    ("formula", "term", "truth", "setting"),
    [
        ("angry ~ treated", "treated", 0.15, {}),
        ("angry ~ treated | state", "treated", 0.15, {"levels": 200}),
        ("I(sales - log(tone_true)) ~ angry | state", "angry", 1.0, {"levels": 200}),
    ],
)
def test_intervals_cover_and_the_estimate_is_unbiased(formula, term, truth, setting):
    random, rows = np.random.default_rng(1), []
    for _ in range(200):
        data = population(1_500, random, **setting).with_columns(tone_true="tone")
        result = tx.regress(
            formula, hide(data, random.permutation(1_500) < 250), predicted={"angry": "angry_score"}
        )
        rows.append(result.table.filter(pl.col("term") == term))
    table = pl.concat(rows)
    assert 0.91 <= ((table["low"] < truth) & (truth < table["high"])).mean() <= 0.985
    assert abs(table["estimate"].mean() - truth) < 3 * table["estimate"].std() / np.sqrt(200)


def test_small_levels_that_cross_the_clusters_do_not_inflate_a_measured_regressors_error():
    random, rows = np.random.default_rng(6), []
    for _ in range(150):
        data = population(1_500, random, levels=400).with_columns(school=random.integers(60, size=1_500))
        data = hide(data.with_columns(angry_score=random.normal(size=1_500)), random.permutation(1_500) < 400)
        rows.append(fit("sales ~ angry | state", data, cluster="school").table)
    table = pl.concat(rows)
    assert (table["std_error"] ** 2).mean() ** 0.5 == pytest.approx(table["estimate"].std(), rel=0.15)


def test_a_rare_class_in_a_small_group_is_covered_and_named():
    random, covered = np.random.default_rng(2), []
    for _ in range(150):
        data = population(1_000, random, levels=1, share=0.05).with_columns(small=pl.int_range(1_000) < 100)
        result = fit("angry ~ small", hide(data, random.permutation(1_000) < 250))
        covered.append(result.table["low"][1] < 0 < result.table["high"][1])
    assert np.mean(covered) >= 0.93
    assert any(
        "rarer class lie behind" in line and '"small"' in line and "more coded rows" in line
        for line in result.cautions
    )


def test_a_useless_measure_costs_no_width():
    random, ratios = np.random.default_rng(3), []
    for _ in range(30):
        data = population(3_000, random).with_columns(tone_score=random.normal(size=3_000))
        coded = random.permutation(3_000) < 400
        ours, alone = (
            fit("tone ~ treated", hide(data, coded)),
            tx.regress("tone ~ treated", data.filter(coded)),
        )
        ratios.append(ours.table["std_error"][1] / alone.table["std_error"][1])
    assert np.mean(ratios) < 1.005


def test_a_measure_without_a_seen_error_does_not_claim_certainty():
    angry = np.arange(200_000) % 4 == 0
    data = pl.DataFrame(
        {"angry": np.where(np.arange(200_000) % 1_001 == 0, angry, np.nan), "angry_score": angry}
    )
    _, _, _, low, high, _ = fit("angry ~ 1", data).table.row(0)
    assert 2 / 200 < (high - low) / 2 < 4 / 200  # About the rule of three.


def test_the_coded_only_estimates_equal_ppi_pys():
    result = tx.regress("y ~ treat + x", PPI_DATA, predicted={"y": "yhat"}).methods["coded only"]
    low, high = np.array(PPI["ols_gold_only"])
    np.testing.assert_allclose(result.values, (low + high) / 2, atol=1e-6)
    np.testing.assert_allclose(result.errors * np.sqrt(97 / 100), (high - low) / 2 / 1.959963985, atol=1e-6)


@pytest.mark.parametrize(("case", "weight"), [("lam1", 1.0), ("lam05", 0.5)])
def test_without_recalibration_the_mean_equals_ppi_pys(case, weight, monkeypatch):
    # ppi_py averages the scores of the 300 uncoded rows, and we those of all 400.
    guess = Guess(weight * PPI_DATA["yhat"].to_numpy() * 400 / 300, np.zeros(100))
    monkeypatch.setattr(corrected, "recalibrate", lambda *_: guess)
    _, estimate, error, *_ = tx.regress("y ~ 1", PPI_DATA, predicted={"y": "yhat"}).table.row(0)
    assert estimate == pytest.approx(PPI[f"mean_point_{case}"], abs=1e-6)
    assert 2 * 1.96 * error == pytest.approx(np.diff(PPI[f"mean_ci_{case}"])[0], rel=0.1)


@pytest.fixture(scope="module")
def small():
    random = np.random.default_rng(4)
    data = population(2_000, random)
    return data, hide(data, random.permutation(2_000) < 300)


def test_with_every_row_coded_it_is_the_ordinary_regression(small):
    full, _ = small
    assert fit("angry ~ treated | state", full).table.equals(
        tx.regress("angry ~ treated | state", full).table
    )


def test_the_side_by_side_holds_the_two_plain_regressions(small):
    _, data = small
    result = fit("tone ~ treated", data)
    for method, formula in {"coded only": "tone ~ treated", "uncorrected": "tone_score ~ treated"}.items():
        shown = result.comparison.filter(pl.col("method") == method)
        np.testing.assert_allclose(
            shown["estimate", "std_error"], tx.regress(formula, data).table["estimate", "std_error"]
        )
    gain = (result.methods["coded only"].errors[1] / result.estimates.errors[1]) ** 2
    assert result.worth == pytest.approx(300 * (gain - 1), abs=1)
    assert not result.cautions


def test_an_uncorrected_estimate_in_other_units_stays_out_of_the_finding(small):
    _, data = small
    assert "at its word" not in repr(fit("angry ~ treated", data))
    chances = data.with_columns(angry_score=expit(-data["angry_score"].to_numpy() / 20 - 2))
    assert "at its word" in repr(fit("angry ~ treated", chances))


def test_row_order_the_scores_scale_and_the_spelling_of_codes_change_nothing(small):
    _, data = small
    expected = fit("angry ~ treated", data).table[:, 1:]
    spellings = pl.Series(["yes", "Yes ", "no", "NO"])
    typed = spellings.gather((2 * (1 - data["angry"]) + data["treated"]).cast(pl.UInt32))
    for variant in (
        data.reverse(),
        data.with_columns(pl.col("angry_score") / 7 + 1000),
        data.with_columns(pl.col("angry").cast(pl.Boolean)),
        data.with_columns(pl.col("angry").cast(pl.Int8).cast(pl.String).fill_null(" ")),
        data.with_columns(angry=typed),
    ):
        np.testing.assert_allclose(fit("angry ~ treated", variant).table[:, 1:], expected, atol=1e-7)


def test_a_row_that_the_measure_failed_on_keeps_its_place(small):
    full, data = small
    failed = data.with_columns(
        angry_score=pl.when((full["angry"] == 0) | (full["age"] > 0)).then("angry_score")
    )
    result = fit("angry ~ 1", failed)
    assert result.rows == 2_000 and result.table["low"][0] < full["angry"].mean() < result.table["high"][0]


@pytest.mark.parametrize("base", ["a", "z"])
def test_a_group_that_nobody_coded_gets_no_estimate(small, base):
    _, data = small
    unseen = data["angry"].is_null() & (data["age"] > 2)
    data = data.with_columns(group=pl.when(unseen).then(pl.lit(base)).otherwise(pl.lit("m")))
    result = fit("angry ~ group + treated", data)
    assert result.table["estimate"].is_null().to_list() == [base == "a", True, False]
    assert any("say nothing about" in line for line in result.cautions)
    assert result.methods["coded only"].table()["estimate"].is_null().to_list() == [base == "a", True, False]


def test_a_sample_that_cannot_be_simple_or_match_its_chances_is_named(small):
    full, data = small
    picked = hide(
        full, np.random.default_rng(5).random(2_000) < np.where(full["angry_score"] < -40, 0.3, 0.1)
    )
    with pytest.warns(tx.TextimateWarning, match='cannot be a simple random sample.*"angry_score"'):
        fit("angry ~ age", picked)
    assert "unbroken run" in fit("angry ~ age", hide(full, np.arange(2_000) < 300)).cautions[0]
    assert "stand for 1,000 rows" in fit("angry ~ age", data.with_columns(p=0.3), probability="p").cautions[0]


def test_handpicked_and_partial_codes_are_set_aside_and_counted(small):
    full, data = small
    extra = data["angry"].is_null() & (full["angry"] == 1) & (full["age"] > 1.5)
    data = data.with_columns(p=pl.when(~extra).then(0.15))
    more = data.with_columns(angry=pl.when(extra).then(1.0).otherwise("angry"))
    for formula in ("angry ~ age", "tone ~ angry"):
        result = fit(formula, more, probability="p")
        assert result.table.equals(fit(formula, data, probability="p").table)
        assert f"{extra.sum()} rows" in result.cautions[0]


def test_marginal_effects_of_a_measured_regressor_match_those_from_all_the_codes(large):
    full, partial = large
    truth = tx.regress("bought ~ angry * age", full, family="logit").marginal_effects()
    found = fit("bought ~ angry * age", partial, family="logit", probability="p").marginal_effects()
    assert ((found["estimate"] - truth["estimate"]).abs() < 3 * found["std_error"]).all()
    assert (found["std_error"] < 3 * truth["std_error"]).all()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("angry ~ age | state", {"family": "logit"}, "needs 50 coded rows for each level"),
        ("sales ~ scale(tone)", {}, "Write the constants out"),
        ("sales ~ age | topic", {}, "cannot be a fixed effect"),
        ("angry ~ age", {"probability": "w"}, "chances from 0 to 1"),
        ("I(0 * tone + 2) ~ age", {}, "is constant"),
    ],
)
def test_a_correction_that_would_not_be_valid_is_refused(small, formula, options, message):
    with pytest.raises(tx.TextimateError, match=message):
        fit(formula, small[1], **options)


def test_too_few_coded_rows_are_refused(small):
    with pytest.raises(tx.TextimateError, match="angry on 9 usable rows"):
        fit("angry ~ 1", hide(small[0], np.arange(2_000) < 9))
