"""How surprising each period of a series is, given the periods around it."""

from __future__ import annotations

import numpy as np
from scipy import special

from textimate.core.frames import Array

WINDOW, FEWEST_OTHERS = 28, 5
_WEEKS_FOR_WEEKDAYS = 8


def surprises(
    values: Array, variances: Array, skews: Array | float = 0.0, *, weekly: bool = False
) -> tuple[Array, Array]:
    """Each period's expected value, and the two-sided p-value of its own. NaN marks a period to pass over.

    A period varies by its sampling `variances`, and by whatever more the other periods near it show
    (DerSimonian and Kacker 2007). The p-value is from the prediction interval of that model. `skews` are
    those of the sampling errors.
    """
    expected, p_values = np.full((2, len(values)), np.nan)
    known = np.flatnonzero(np.isfinite(values) & (variances > 0))
    if len(known) <= FEWEST_OTHERS:
        return expected, p_values
    usual = np.zeros(len(known))
    days, weeks = np.unique(known % 7, return_counts=True)
    if weekly and weeks.min() >= _WEEKS_FOR_WEEKDAYS:
        for day in days:
            usual[known % 7 == day] = np.sort(values[known[known % 7 == day]])[1:-1].mean()
    level, variance, size = values[known] - usual, variances[known], min(WINDOW, len(known) - 1)
    own = np.arange(len(known))[:, None]
    others = (own - size // 2).clip(0, len(known) - 1 - size) + np.arange(size)
    others += others >= own

    def mean(weights: Array) -> Array:
        return (weights * level[others]).sum(axis=1) / weights.sum(axis=1)

    weights = 1 / variance[others]
    for _ in range(3):
        free = weights * (1 - weights / weights.sum(axis=1, keepdims=True))
        excess = weights * (level[others] - mean(weights)[:, None]) ** 2 - free * variance[others]
        extra = (excess.sum(axis=1) / free.sum(axis=1)).clip(0)
        weights = 1 / (variance[others] + extra[:, None])
    spread = variance + extra + 1 / weights.sum(axis=1)
    z = (level - mean(weights)) / np.sqrt(spread)
    # Wilson and Hilferty's (1931) cube root draws in the long tail of a mean of few skewed scores.
    skew = np.broadcast_to(skews, values.shape)[known] * (variance / spread) ** 1.5 + 1e-9
    drawn_in = 6 / skew * (np.cbrt(1 + skew * z / 2) - 1) + skew / 6
    z = np.where(skew * z > 0, np.minimum(np.abs(drawn_in), np.abs(z)), np.abs(z))
    expected[known], p_values[known] = mean(weights) + usual, 2 * special.stdtr(size - 1, -z)
    return expected, p_values


def count_surprises(counts: Array, *, weekly: bool = False) -> tuple[Array, Array]:
    """Counts are skewed to the right, so a rise is judged on the log scale and a fall on the square root."""
    roots, falls = surprises(np.sqrt(counts + 3 / 8), np.full(len(counts), 1 / 4), weekly=weekly)
    expected = roots.clip(0) ** 2
    rises = surprises(np.log(counts + 1 / 2), 1 / (np.nan_to_num(expected) + 1 / 2), weekly=weekly)[1]
    return expected, np.where(counts > expected, np.maximum(rises, falls), falls)
