import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import cohen_kappa_score

from textimate import TextimateError
from textimate.stats.reliability import (
    Ratings,
    agreement,
    cohen_kappa,
    fleiss_kappa,
    icc,
    krippendorff_alpha,
    majority,
)

FOLDER = Path(__file__).parents[1] / "reference"
IRR = json.loads((FOLDER / "irr.out.json").read_text())["cases"]
FILES = {"complete_padded": "complete", "missing": "missing", "2011": "krippendorff2011"}


def codes(name):
    return pl.read_csv(FOLDER / f"irr_{name}.csv").cast(pl.Float64).to_numpy()


def same_as_r(estimate, case):
    return estimate.estimate == pytest.approx(IRR[case]["value"], abs=1e-9)


@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval", "ratio"])
@pytest.mark.parametrize("case", FILES)
def test_alpha_matches_r(case, level):
    alpha = krippendorff_alpha(Ratings.of(codes(FILES[case]), draws=200), level)
    assert same_as_r(alpha, f"kripp_{case}_{level}")
    assert alpha.interval[0] < alpha.estimate < alpha.interval[1] <= 1


def test_kappas_and_agreement_match_r():
    complete, missing = codes("complete"), codes("missing")
    pair = Ratings.of(complete[:, :2], draws=0)
    assert same_as_r(cohen_kappa(pair), "cohen")
    assert same_as_r(cohen_kappa(pair, "linear"), "cohen_linear")
    assert same_as_r(cohen_kappa(pair, "quadratic"), "cohen_quadratic")
    assert same_as_r(cohen_kappa(Ratings.of(missing[:, :2])), "cohen_listwise")
    assert same_as_r(fleiss_kappa(Ratings.of(complete)), "fleiss")
    assert same_as_r(fleiss_kappa(Ratings.of(missing[np.isfinite(missing).all(axis=1)])), "fleiss_listwise")
    assert 100 * agreement(Ratings.of(complete), unanimous=True).estimate == pytest.approx(
        IRR["agree"]["value"]
    )


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("oneway", "oneway_consistency"),
        ("consistency", "twoway_consistency"),
        ("agreement", "twoway_agreement"),
    ],
)
def test_icc_matches_r_and_its_interval_is_near_the_f_interval(ours, theirs):
    forms = icc(Ratings.of(codes("complete")))
    assert same_as_r(forms[f"icc_{ours}"], f"icc_{theirs}_single")
    assert same_as_r(forms[f"icc_{ours}_average"], f"icc_{theirs}_average")
    case = IRR[f"icc_{theirs}_single"]
    assert forms[f"icc_{ours}"].interval == pytest.approx((case["lbound"], case["ubound"]), abs=0.06)


def test_icc_with_missing_codes_recovers_the_share_of_variance():
    random = np.random.default_rng(1)
    scores = random.normal(size=(4000, 1)) * 2 + random.normal(size=(4000, 5))
    scores[random.random(scores.shape) < 0.4] = np.nan
    forms = icc(Ratings.of(scores, draws=0))
    assert set(forms) == {"icc_oneway", "icc_oneway_average"}
    assert forms["icc_oneway"].estimate == pytest.approx(4 / 5, abs=0.015)


def test_weighted_kappa_counts_a_step_of_the_scale_that_nobody_used():
    pair = np.random.default_rng(0).choice([1, 2, 5], size=(60, 2))
    for weights in ("linear", "quadratic"):
        expected = cohen_kappa_score(*pair.T, labels=[1, 2, 3, 4, 5], weights=weights)
        assert cohen_kappa(Ratings.of(pair, draws=0), weights).estimate == pytest.approx(expected)


def test_perfect_agreement_on_a_few_texts_is_not_certainty():
    alpha = krippendorff_alpha(Ratings.of(np.repeat([[0, 0], [1, 1]], 10, axis=0)))
    assert alpha.estimate == 1
    assert 0.5 < alpha.interval[0] < 0.8


def test_alpha_is_undefined_when_everyone_gave_one_code():
    for level in ("nominal", "ordinal", "interval", "ratio"):
        assert np.isnan(krippendorff_alpha(Ratings.of(np.full((9, 3), 0.1)), level).estimate)


def test_the_interval_of_alpha_covers_for_a_rare_code():
    random, share, slip = np.random.default_rng(2), 0.1, 0.04
    seen = share * (1 - slip) + (1 - share) * slip
    true_alpha = 1 - slip * (1 - slip) / (seen * (1 - seen))
    covered = 0
    for seed in range(300):
        pair = (random.random((80, 1)) < share) ^ (random.random((80, 2)) < slip)
        low, high = krippendorff_alpha(Ratings.of(pair, draws=500, seed=seed)).interval
        covered += low <= true_alpha <= high
    assert 0.92 <= covered / 300 <= 0.99


def test_a_majority_wins_and_a_tie_is_drawn_fairly():
    nan = np.nan
    chosen, tied = majority(np.array([[1, 2, 2], [nan, 3, nan], [nan, nan, nan]] + [[0, nan, 1]] * 2000))
    np.testing.assert_array_equal(chosen[:3], [2, 3, nan])
    assert tied.tolist() == [False] * 3 + [True] * 2000
    assert chosen[3:].mean() == pytest.approx(0.5, abs=0.04)


def test_no_overlap_and_negative_ratios_are_refused():
    with pytest.raises(TextimateError, match="two coders"):
        Ratings.of(np.array([[1, np.nan], [np.nan, 2]]))
    with pytest.raises(TextimateError, match="0 or more"):
        krippendorff_alpha(Ratings.of(np.array([[-1, 1], [2, 2]])), "ratio")


def test_a_crowd_gives_the_alpha_of_its_codes_whoever_gave_them():
    complete, crowd, random = codes("complete"), np.full((30, 200), np.nan), np.random.default_rng(0)
    for row, given in zip(crowd, complete, strict=True):
        row[random.choice(200, 4, replace=False)] = given
    ratings = Ratings.of(crowd, draws=0)
    assert same_as_r(krippendorff_alpha(ratings, "ordinal"), "kripp_complete_padded_ordinal")
    assert same_as_r(icc(ratings)["icc_oneway"], "icc_oneway_consistency_single")
    assert "icc_agreement" not in icc(ratings)
