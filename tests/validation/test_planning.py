import numpy as np
import polars as pl
import pytest

import textimate as tx


def study(coded, rows=20_000):
    """The outcome has variance 2 in each arm, of which the measure misses 1."""
    random = np.random.default_rng(0)
    arm, seen, unseen = random.integers(2, size=rows), *random.normal(size=(2, rows))
    y = np.where(np.arange(rows) < coded, seen + unseen, np.nan)
    return pl.DataFrame({"arm": arm, "score": seen, "y": y}).sample(fraction=1, shuffle=True, seed=0)


def test_the_forecast_matches_theory_and_comes_true():
    forecast = tx.plan("y ~ arm", study(1000), width=0.15, predicted={"y": "score"})
    # The variance of the difference is 4 (1/N + 1/n).
    in_theory = 1 / ((0.15 / 3.92) ** 2 / 4 - 1 / 20_000)
    assert (forecast.term, 1000 + forecast.more) == ("arm", pytest.approx(in_theory, rel=0.12))
    fit = tx.regress("y ~ arm", study(1000 + forecast.more), predicted={"y": "score"}).table
    assert (fit["high"] - fit["low"])[1] == pytest.approx(0.15, rel=0.06)
    assert forecast.plot().axes


def test_a_width_already_reached_or_out_of_reach_is_said_so():
    assert tx.plan("y ~ arm", study(500), width=1, predicted={"y": "score"}).more == 0
    hopeless = tx.plan("y ~ arm", study(500), width=0.05, predicted={"y": "score"})
    assert hopeless.more is None
    assert hopeless.table["narrowest"][1] == pytest.approx(3.92 * np.sqrt(8 / 20_000), rel=0.1)


def test_an_unknown_term_is_named():
    with pytest.raises(tx.TextimateError, match='Did you mean "arm"'):
        tx.plan("y ~ arm", study(500), width=0.1, predicted={"y": "score"}, term="arms")
