"""Intervals and p-values from estimates and standard errors, with the care that a rare class needs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy import special

from textimate.core.frames import Array


def critical_value(df: Array | float, level: float = 0.95) -> Array:
    """Student's t, which is the normal at infinite degrees of freedom. NaN degrees give NaN."""
    return special.stdtrit(df, 0.5 + level / 2)


def two_sided_p(values: Array, errors: Array, df: Array | float) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return 2 * special.stdtr(df, -np.abs(values / errors))


def wilson(shares: Array, sizes: Array, critical: Array) -> tuple[Array, Array]:
    """Wilson's (1927) interval, at an effective sample size as in Korn and Graubard (1998)."""
    shares = np.clip(shares, 0, 1)
    pull = critical**2 / sizes
    centre = (shares + pull / 2) / (1 + pull)
    half = np.sqrt(pull * shares * (1 - shares) + pull**2 / 4) / (1 + pull)
    return np.minimum(centre - half, shares).clip(0), np.maximum(centre + half, shares).clip(max=1)


def unseen_errors(errors: Array, rows: Array) -> Array:
    """How many errors to add to those that `rows` 0/1 codes show, so that an interval covers.

    A sample with few errors (a sum of squared residuals) understates its own variance, and one with none
    claims certainty. Three are added at none, after the rule of three. The addition fades out at 15
    errors, and where they are no rare event.
    """
    return np.maximum(3 - errors / 5, 0) * np.maximum(1 - 4 * errors / rows, 0)


def share_sizes(shares: Array, variances: Array, padding: Array, rows: Array) -> Array:
    """The effective sample size of a share. Padding can cancel a gain over its `rows`, but no more."""
    spread = np.clip(shares, 0, 1) * (1 - np.clip(shares, 0, 1))
    with np.errstate(divide="ignore", invalid="ignore"):
        sizes = spread / np.maximum(variances, np.minimum(variances + padding, spread / rows))
    # With hardly a case, the estimated variance says nothing, and the rows alone set the size.
    return np.where((spread * rows < 1) | ~np.isfinite(sizes), rows, sizes)


def estimate_table(
    terms: Sequence[str], values: Array, errors: Array, df: Array | float, level: float = 0.95
) -> pl.DataFrame:
    """The columns that every table of estimates has."""
    half = critical_value(df, level) * errors
    numbers = {
        "estimate": values,
        "std_error": errors,
        "low": values - half,
        "high": values + half,
        "p_value": two_sided_p(values, errors, df),
    }
    return pl.DataFrame({"term": pl.Series(terms, dtype=pl.String), **numbers}, nan_to_null=True)
