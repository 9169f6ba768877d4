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
_SMALL_GROUP = 100


def pairs_to_compare(sizes: Array) -> list[tuple[int, int]]:
    """Every pair of a few groups, or each of many against the largest."""
    if len(sizes) <= _MOST_FOR_ALL_PAIRS:
        return [(later, earlier) for earlier, later in combinations(range(len(sizes)), 2)]
    largest = int(sizes.argmax())
    return [(group, largest) for group in range(len(sizes)) if group != largest]


def with_q_values(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(q_value=pl.Series(benjamini_hochberg(table["p_value"]), nan_to_null=True))


def welch(names: list[str], means: Array, errors: Array, sizes: Array) -> tuple[float | None, pl.DataFrame]:
    """For independent means: the test that all are equal, and Welch's (1947) intervals for differences."""
    pooled = np.average(errors**2 * sizes, weights=sizes - 1)
    # Scores of texts are skewed, so a small group that misses the rare high ones looks both low and precise.
    # Beside a larger group, or with no spread of its own, it borrows the others'.
    borrows = ((sizes < _SMALL_GROUP) & (2 * sizes < sizes.max())) | (errors < 1e-9 * np.sqrt(pooled))
    variances = np.maximum(errors**2, borrows * pooled / sizes)
    first, second = np.array(pairs_to_compare(sizes)).T
    with np.errstate(divide="ignore", invalid="ignore"):
        total, each = variances[first] + variances[second], variances**2 / (sizes - 1)
        df = total**2 / (each[first] + each[second])
    terms = [f"{names[a]} − {names[b]}" for a, b in zip(first, second, strict=True)]
    table = estimate_table(terms, means[first] - means[second], np.sqrt(total), df)
    return equal_means(means, np.diag(variances), sizes, sizes - 1), with_q_values(table)


def equal_means(means: Array, covariance: Array, sizes: Array, df: Array) -> float | None:
    """The p-value of Brown and Forsythe's (1974) test with Mehrotra's (1997) correction, for any covariance.

    Welch's and Wald's tests weigh each group by its own estimated precision, and with many small or skewed
    groups they find differences that are not there. For two independent groups, this is Welch's t test.
    """
    centring = np.diag(sizes) - np.outer(sizes, sizes) / sizes.sum()
    spread, deviations = centring @ covariance, means - means.mean()
    expected, parts = np.trace(spread), np.diag(centring) * np.diag(covariance)
    with np.errstate(divide="ignore", invalid="ignore"):
        between, within = expected**2 / np.sum(spread * spread.T), parts.sum() ** 2 / np.sum(parts**2 / df)
        p_value = special.fdtrc(between, min(within, 1e9), deviations @ centring @ deviations / expected)
    return None if np.isnan(p_value) else float(p_value)
