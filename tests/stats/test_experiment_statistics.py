"""Shuffles, accuracy over splits, pairs, Lee bounds and the long-format regression."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.linear_model import Ridge

from textimate import TextimateError
from textimate.stats.accuracy import _PENALTIES, Splits, _Ridge, held_out_accuracy
from textimate.stats.lee_bounds import lee_bounds
from textimate.stats.long_format import long_regression, standardized, varying_dimensions
from textimate.stats.pairs import aligned_pairs
from textimate.stats.permutation import Randomization, ks_test

REFERENCE = Path(__file__).parents[1] / "reference"


def simple(units):
    return Randomization(np.arange(units), np.zeros(units, int))


def test_shuffles_move_whole_clusters_within_their_block():
    clusters = np.arange(60) // 3
    design, arms = (
        Randomization(clusters, clusters // 10),
        np.isin(clusters, [0, 1, *range(10, 17)]).astype(int),
    )
    shuffled = design.shuffled(arms, 50, np.random.default_rng(0))
    assert (shuffled[:, ::3] == shuffled[:, 1::3]).all()
    assert (shuffled.reshape(50, 2, 30).sum(axis=2) == [6, 21]).all()
    assert len(np.unique(shuffled, axis=0)) > 45


def test_a_split_divides_no_cluster_and_no_matched_pair():
    rng, units = np.random.default_rng(0), np.arange(120)
    by_cluster = Randomization(units // 3, units // 60).split(0.6, rng).reshape(2, 20, 3)
    assert (by_cluster == by_cluster[:, :, :1]).all() and (by_cluster[:, :, 0].sum(axis=1) == 12).all()
    by_pair = Randomization(units, units // 2).split(0.5, rng)
    assert (by_pair[::2] == by_pair[1::2]).all() and by_pair.sum() == 60


def test_the_ks_distance_is_scipys_even_with_ties():
    rng = np.random.default_rng(0)
    treated = np.arange(90) < 30
    counts = rng.poisson(3 + 3 * treated).astype(float)
    distance, p_value = ks_test(counts, treated, simple(90), 999, 0)
    assert distance == pytest.approx(stats.ks_2samp(counts[treated], counts[~treated]).statistic)
    assert p_value == 0.001


@pytest.mark.parametrize("width", [8, 90])
def test_ridge_scores_are_scikit_learns_at_the_penalty_that_gcv_prefers(width):
    rng = np.random.default_rng(0)
    labels, training = np.arange(100) % 2, np.arange(100) < 60
    vectors = (rng.normal(size=(100, width)) + 0.5 * labels[:, None] + 1).astype(np.float32)
    known = vectors[training].astype(float) - vectors[training].mean(axis=0)

    def gcv(penalty):
        hat = known @ np.linalg.solve(known.T @ known + penalty * np.eye(width), known.T) + 1 / 60
        return np.square(labels[training] - hat @ labels[training]).sum() / (60 - np.trace(hat)) ** 2

    best = min(_PENALTIES * np.square(known).sum() / 60, key=gcv)
    expected = Ridge(best).fit(vectors[training], labels[training]).predict(vectors[~training])
    found = _Ridge(vectors, 2).scores(training, labels[training, None])
    np.testing.assert_allclose(found[1, :, 0], expected, atol=1e-3)


def test_accuracy_reaches_the_bayes_rate_and_shuffled_labels_do_not():
    labels = np.arange(600) % 2
    vectors = np.random.default_rng(0).normal(size=(600, 4)) + np.outer(labels, [2, 0, 0, 0])
    found = held_out_accuracy(vectors, labels, simple(600), Splits(splits=20, shuffles=99))
    assert found.mean == pytest.approx(stats.norm.cdf(1), abs=0.035)
    assert found.interval[0] < found.mean < found.interval[1]
    assert (found.no_information, found.p_value) == (0.5, 0.01)
    assert found.null.mean() == pytest.approx(0.5, abs=0.02)


def test_recognizing_a_cluster_earns_no_accuracy():
    rng, clusters = np.random.default_rng(0), np.arange(400) // 10
    vectors = rng.normal(size=(40, 50))[clusters] + 0.1 * rng.normal(size=(400, 50))
    settings = Splits(splits=20, shuffles=0)
    assert held_out_accuracy(vectors, clusters % 2, simple(400), settings).mean > 0.95
    assert (
        held_out_accuracy(vectors, clusters % 2, Randomization(clusters, np.zeros(400, int)), settings).mean
        < 0.6
    )


@pytest.mark.parametrize("learner", ["ridge", "logistic", "forest", "boosting"])
def test_every_learner_tells_three_clear_classes_apart(learner):
    labels = np.arange(120) % 3
    vectors = np.random.default_rng(0).normal(size=(120, 3)) + 6 * np.eye(3)[labels]
    found = held_out_accuracy(vectors, labels, simple(120), Splits(learner=learner, splits=1))
    assert found.mean > 0.9 and found.balanced > 0.9 and found.classes == 3


def test_pairs_are_those_of_the_direct_computation_and_use_no_vector_twice():
    rng = np.random.default_rng(0)
    first, second, direction = rng.normal(size=(70, 12)), rng.normal(size=(60, 12)), rng.normal(size=12)
    first[0], second[5] = 4 * direction, first[9]  # One loud text, and one duplicate.
    cosines = {
        (i, j): (a - b) @ direction / np.linalg.norm(a - b) / np.linalg.norm(direction)
        for i, a in enumerate(first)
        for j, b in enumerate(second)
        if (a != b).any()
    }
    expected = []
    for rank, (i, j) in enumerate(sorted(cosines, key=cosines.get, reverse=True), 1):
        if len(expected) < 6 and all(i != a and j != b for a, b, _ in expected):
            expected.append((i, j, rank / 4200))
    found = aligned_pairs(first, second, direction, count=6, top=1)
    assert [(pair.first, pair.second, pair.top_share) for pair in found] == expected
    assert found[0].cosine == pytest.approx(max(cosines.values()), abs=1e-5)
    assert len(aligned_pairs(first, second, direction, count=6)) == sum(
        share <= 0.01 for *_, share in expected
    )


def test_lee_bounds_trim_the_arm_that_answered_more():
    treated = np.arange(20) < 10
    outcome = np.r_[np.arange(1.0, 11), 1, 2, 3, 4, 5, 6, 7, 8, np.nan, np.nan]
    found = lee_bounds(outcome, treated, simple(20))
    assert (found.lower, found.upper, found.trimmed) == pytest.approx((4.5 - 4.5, 6.5 - 4.5, 0.2))
    mirrored = lee_bounds(outcome, ~treated, simple(20))
    assert (mirrored.lower, mirrored.upper) == pytest.approx((-2, 0))


def test_lee_bounds_trim_a_yes_or_no_outcome_exactly():
    outcome = np.r_[np.ones(3), np.zeros(7), np.ones(1), np.zeros(4), np.full(5, np.nan)]
    found = lee_bounds(outcome, np.arange(20) < 10, simple(20))
    assert (found.lower, found.upper) == pytest.approx((0 / 5 - 0.2, 3 / 5 - 0.2))


def test_the_lee_interval_covers_when_the_worst_case_is_true():
    rng, treated, covered = np.random.default_rng(0), np.arange(300) % 2 == 1, []
    for seed in range(150):
        outcome = rng.normal(size=300)
        found = lee_bounds(
            np.where(treated | (outcome < 0.8), outcome, np.nan), treated, simple(300), seed=seed
        )
        covered.append(found.low <= 0 <= found.high)
    assert 0.9 <= np.mean(covered) < 1


@pytest.mark.parametrize(("scaling", "how"), [("global", "global"), ("withindim", "dimension")])
@pytest.mark.parametrize(
    ("model", "terms", "absorb"),
    [
        ("raw", 1, "nothing"),
        ("backdoor", 2, "nothing"),
        ("unitfe", 2, "units"),
        ("unitdimfe", 2, "both"),
        ("interact", 4, "units"),
    ],
)
def test_the_long_regression_matches_fixest(scaling, how, model, terms, absorb):
    data = pl.read_csv(REFERENCE / "fixest_long.csv").sort("unit", "dim")
    outcome, delivered, given = (
        standardized(data[name].to_numpy().reshape(40, 12), how) for name in ("outcome", "delivered", "input")
    )
    sub = data["sub"].to_numpy().reshape(40, 12)
    regressors = dict(zip("abcd"[:terms], [delivered, given, delivered * sub, given * sub], strict=False))
    expected = json.loads((REFERENCE / "fixest.out.json").read_text())["cases"][f"long_{scaling}_{model}"]
    found = long_regression(outcome, regressors, absorb=absorb)
    for ours, theirs in {
        "estimate": "coef",
        "std_error": "se",
        "p_value": "p",
        "low": "lo",
        "high": "hi",
    }.items():
        np.testing.assert_allclose(found[ours], expected[theirs], rtol=1e-7, atol=1e-12)


def test_copies_of_a_unit_in_one_cluster_add_no_precision():
    outcome, regressor = np.random.default_rng(0).normal(size=(2, 30, 2_000))
    once = long_regression(outcome, {"x": regressor}, absorb="both")
    rows = np.tile(np.arange(30), 3)
    thrice = long_regression(outcome[rows], {"x": regressor[rows]}, absorb="both", clusters=rows)
    assert thrice["std_error"][0] == pytest.approx(once["std_error"][0], rel=1e-4)


def test_a_dead_dimension_is_found_and_a_repeated_regressor_refused():
    matrix = np.random.default_rng(0).normal(size=(20, 4)) * [1, 1e-8, 0, 0.2]
    assert varying_dimensions(matrix).tolist() == [True, False, False, True]
    with pytest.raises(TextimateError, match="cannot be told apart"):
        long_regression(matrix, {"a": matrix, "b": 2 * matrix}, absorb="units")
