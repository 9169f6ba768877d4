import numpy as np
import pytest
from scipy.special import expit

from textimate.stats.groups import grouping
from textimate.stats.recalibration import Evidence, recalibrate, with_group_effects

ROWS = 3_000
random = np.random.default_rng(0)
SCORE, CODED = random.normal(size=ROWS), np.arange(0, ROWS, 10)


def guess(codes, coded=CODED):
    return recalibrate(codes[coded], Evidence([SCORE], [], coded, np.ones(len(coded))), ROWS)


@pytest.mark.parametrize("binary", [False, True])
def test_a_coded_row_gets_the_guess_that_it_would_get_uncoded(binary):
    noise = np.random.default_rng(1).logistic(size=ROWS)
    codes = (2 * SCORE + noise > 1).astype(float) if binary else 2 * SCORE + noise
    together = guess(codes).values
    for row in CODED[:8]:
        assert together[row] == pytest.approx(guess(codes, CODED[row != CODED]).values[row], abs=2e-3)


def test_guesses_find_the_true_chances_from_a_score_on_another_scale():
    chances = expit(3 * SCORE - 1)
    codes = (np.random.default_rng(2).random(ROWS) < chances).astype(float)
    assert np.abs(guess(codes).values - chances).mean() < 0.04


def test_group_effects_sharpen_the_guesses_without_a_rows_own_code():
    groups, noise = grouping(np.arange(ROWS) // 60), np.random.default_rng(3)
    means = SCORE + 2 * noise.normal(size=50)[groups.codes]
    codes = means + noise.normal(size=ROWS)
    plain = guess(codes)
    sharper = with_group_effects(plain, codes[CODED], Evidence([SCORE], [], CODED, np.ones(300)), groups)
    assert np.std(sharper.values - means) < 0.4 * np.std(plain.values - means)
    assert abs(np.corrcoef((sharper.values - means)[CODED], (codes - means)[CODED])[0, 1]) < 0.2
