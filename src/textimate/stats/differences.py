"""Differences between the means of groups."""

from __future__ import annotations

from itertools import combinations

import numpy as np
import polars as pl
from scipy import special

from textimate.core.frames import Array
from textimate.stats.intervals import estimate_table
from textimate.stats.multiple import benjamini_hochberg

_MOST_FOR_ALL_PAIRS = 8


def pairs_to_compare(sizes: Array) -> list[tuple[int, int]]:
    """Every pair of a few groups, or each of many against the largest."""
    if len(sizes) <= _MOST_FOR_ALL_PAIRS:
        return [(later, earlier) for earlier, later in combinations(range(len(sizes)), 2)]
    largest = int(sizes.argmax())
    return [(group, largest) for group in range(len(sizes)) if group != largest]


def with_q_values(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(q_value=pl.Series(benjamini_hochberg(table["p_value"]), nan_to_null=True))


def welch(names: list[str], means: Array, errors: Array, sizes: Array) -> tuple[float | None, pl.DataFrame]:
    """For independent means: Welch's (1951) test that all are equal, and his intervals for differences."""
    # A group in which every text scored the same shows no spread of its own, and borrows the others'.
    pooled = np.average(errors**2 * sizes, weights=sizes - 1)
    variances, count = np.where(errors > 1e-9 * np.sqrt(pooled), errors**2, pooled / sizes), len(means)
    first, second = np.array(pairs_to_compare(sizes)).T
    with np.errstate(divide="ignore", invalid="ignore"):
        weights = 1 / variances
        between = np.sum(weights * (means - np.sum(weights * means) / weights.sum()) ** 2) / (count - 1)
        slack = np.sum((1 - weights / weights.sum()) ** 2 / (sizes - 1)) / (count**2 - 1)
        p_value = special.fdtrc(count - 1, 1 / (3 * slack), between / (1 + 2 * (count - 2) * slack))
        total, each = variances[first] + variances[second], variances**2 / (sizes - 1)
        df = total**2 / (each[first] + each[second])
    terms = [f"{names[a]} − {names[b]}" for a, b in zip(first, second, strict=True)]
    table = estimate_table(terms, means[first] - means[second], np.sqrt(total), df)
    return (None if np.isnan(p_value) else float(p_value)), with_q_values(table)
