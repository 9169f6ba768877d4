import numpy as np
import pytest

from textimate import TextimateError
from textimate.stats.mean_tests import (
    interaction_test,
    mean_difference,
    mean_difference_test,
    permutation_test,
)
from textimate.stats.permutation import Randomization

SCALES = np.arange(1, 31) ** -0.5


def simple(units):
    return Randomization(np.arange(units), np.zeros(units, int))


def trial(rng, *, units=80, clusters=None, blocks=1, shares=(0.5,), arms=2, spread=1.0):
    """No effect, but blocks and clusters have their own means, and the first treated arm its own spread."""
    count = clusters or units
    cluster, block = np.arange(units) % count, np.arange(count) % blocks
    rank, size = np.arange(count) // blocks, count // blocks
    arm = (
        rank % arms
        if arms > 2
        else (rank < np.round(size * np.array(shares)[block % len(shares)])).astype(int)
    )
    noise = rng.normal(size=(units, 30)) + (rng.normal(size=(count, 30))[cluster] if clusters else 0)
    vectors = (
        noise * np.where(arm[cluster] == 1, spread, 1)[:, None]
        + 3 * rng.normal(size=(blocks, 30))[block[cluster]]
    )
    return vectors * SCALES, arm[cluster], Randomization(cluster, block[cluster])


def rejections(p_value_of, repeats=300):
    rng = np.random.default_rng(0)
    return np.mean([p_value_of(rng, seed) <= 0.05 for seed in range(repeats)])


def test_the_statistic_is_chen_and_qins():
    vectors = np.random.default_rng(0).normal(size=(23, 7)) + 4
    first, second = vectors[:8], vectors[8:]

    def mean_product_of_distinct(group):
        return np.mean([a @ b for i, a in enumerate(group) for j, b in enumerate(group) if i != j])

    expected = (
        mean_product_of_distinct(first) + mean_product_of_distinct(second) - 2 * (first @ second.T).mean()
    )
    found = mean_difference_test(vectors, (np.arange(23) >= 8).astype(int), simple(23))
    assert found.squared_distance == pytest.approx(expected, rel=1e-7)


def test_with_matched_pairs_the_statistic_is_the_mean_product_of_different_pairs():
    vectors = np.random.default_rng(0).normal(size=(20, 5))
    differences = vectors[1::2] - vectors[::2]
    expected = (differences @ differences.T)[~np.eye(10, dtype=bool)].mean()
    found = mean_difference_test(vectors, np.arange(20) % 2, Randomization(np.arange(20), np.arange(20) // 2))
    assert found.squared_distance == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize(
    "design",
    [
        {},
        {"shares": (0.2,), "spread": 2.0},
        {"shares": (0.2,), "spread": 0.5},
        {"clusters": 40},
        {"clusters": 10},
        {"blocks": 4, "shares": (0.2, 0.8)},
        {"blocks": 16, "shares": (0.2,), "spread": 2.0},
        {"clusters": 40, "blocks": 20},
        {"clusters": 40, "blocks": 2, "arms": 3, "spread": 2.0},
    ],
    ids=str,
)
def test_a_true_null_is_rejected_one_time_in_twenty(design):
    size = rejections(
        lambda rng, seed: mean_difference_test(*trial(rng, **design), draws=199, seed=seed).p_value
    )
    assert 0.02 <= size <= 0.085


def test_many_units_in_small_uneven_blocks_keep_the_size():
    def p_value(rng, seed):
        data = trial(rng, units=1_250, blocks=250, shares=(0.2,), spread=2.0)
        return mean_difference_test(*data, draws=99, seed=seed).p_value

    assert 0.015 <= rejections(p_value, 150) <= 0.1


def test_a_plain_permutation_mistakes_spread_for_an_effect():
    def p_value(rng, seed):
        return permutation_test(*trial(rng, shares=(0.2,), spread=2.0), draws=99, seed=seed)

    assert rejections(p_value, 60) > 0.25
    assert (
        0.015
        <= rejections(
            lambda rng, seed: permutation_test(*trial(rng, clusters=20, blocks=2), draws=99, seed=seed)
        )
        <= 0.085
    )


@pytest.mark.parametrize(
    "design", [{"shares": (0.3,), "spread": 2.0}, {"clusters": 20, "blocks": 2}], ids=str
)
def test_main_effects_alone_are_no_interaction(design):
    def p_value(rng, seed):
        vectors, arms, randomization = trial(rng, **design)
        subgroups = rng.permutation(80) % 2
        vectors = vectors + 5 * arms[:, None] - 3 * subgroups[:, None]
        return interaction_test(vectors, arms, subgroups, randomization, draws=199, seed=seed).p_value

    assert 0.02 <= rejections(p_value) <= 0.085


def test_a_crossover_is_found_and_its_size_is_unbiased():
    rng, found = np.random.default_rng(0), []
    for _ in range(100):
        vectors, arms, design = trial(rng, clusters=40)
        subgroups = np.arange(80) // 40
        vectors[:, 3] += arms * (2 * subgroups - 1) * 1.5
        found.append(interaction_test(vectors, arms, subgroups, design, draws=99))
    assert np.mean([test.p_value <= 0.05 for test in found]) > 0.95
    assert np.mean([test.squared_distance for test in found]) == pytest.approx(3.0**2, rel=0.05)


def test_a_difference_of_the_detectable_size_is_found_four_times_in_five():
    rng = np.random.default_rng(1)
    null = mean_difference_test(*trial(rng, units=200))
    size = null.detectable() * np.sqrt(null.spread)

    def p_value(rng, seed):
        vectors, arms, design = trial(rng, units=200)
        direction = rng.normal(size=30) * SCALES
        shifted = vectors + arms[:, None] * size * direction / np.linalg.norm(direction)
        return mean_difference_test(shifted, arms, design, draws=199, seed=seed).p_value

    assert 0.7 <= rejections(p_value, 200) <= 0.9


@pytest.mark.parametrize("units", [40, 1_300])
def test_identical_vectors_show_no_difference(units):
    vectors = np.full((units, 5), 0.1, np.float32)
    assert mean_difference_test(vectors, np.arange(units) % 3, simple(units)).p_value == 1


def test_the_result_ignores_the_origin_the_scale_and_the_names_of_the_arms():
    vectors, arms, design = trial(np.random.default_rng(0), arms=3, blocks=2)
    first, second = (
        mean_difference_test(vectors, arms, design),
        mean_difference_test(1e-6 * (vectors + 100), 2 - arms, design),
    )
    assert first.p_value == pytest.approx(second.p_value, abs=1e-3)


def test_the_mean_difference_is_the_coefficient_of_a_regression_with_block_effects():
    vectors, arms, design = trial(np.random.default_rng(0), blocks=4, shares=(0.2, 0.7))
    expected = np.linalg.lstsq(np.column_stack([arms, np.eye(4)[design.blocks]]), vectors)[0][0]
    np.testing.assert_allclose(mean_difference(vectors, arms == 1, design.blocks), expected, atol=1e-10)


def test_arms_that_share_no_block_are_refused():
    arms = np.arange(20) % 2
    with pytest.raises(TextimateError, match="No block holds"):
        mean_difference_test(np.eye(20), arms, Randomization(np.arange(20), arms))
