import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from textimate import TextimateError
from textimate.stats.equivalence import equivalence
from textimate.stats.multiple import benjamini_hochberg


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_q_values_equal_scipys_and_a_missing_p_value_is_no_test(p_values):
    found = benjamini_hochberg([None, *p_values])
    assert np.isnan(found[0])
    np.testing.assert_allclose(found[1:], stats.false_discovery_control(p_values), atol=1e-12)


@pytest.mark.parametrize("bound", [0.1, 0.6, (-0.1, 0.8)])
def test_equivalence_is_the_larger_of_two_one_sided_t_tests(bound):
    values = np.random.default_rng(0).normal(0.1, 1, 40)
    lower, upper = bound if isinstance(bound, tuple) else (-bound, bound)
    expected = max(
        stats.ttest_1samp(values, lower, alternative="greater").pvalue,
        stats.ttest_1samp(values, upper, alternative="less").pvalue,
    )
    test = equivalence(values.mean(), stats.sem(values), bound, df=39).row(0, named=True)
    assert test["p_value"] == pytest.approx(expected) and test["equivalent"] == (expected < 0.05)
    assert equivalence(values.mean(), stats.sem(values), test["smallest_bound"], df=39)["p_value"][
        0
    ] == pytest.approx(0.05)


def test_impossible_p_values_and_bounds_are_refused():
    with pytest.raises(TextimateError, match="between 0 and 1"):
        benjamini_hochberg([0.2, 1.5])
    with pytest.raises(TextimateError, match="above zero"):
        equivalence(0.1, 0.1, 0)
