"""Intervals and p-values from estimates and standard errors, with the care that a rare class needs."""

from __future__ import annotations

from collections.abc import Callable, Sequence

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


def unseen_variance(lever: Array, codes: Array, errors: Array, total: Callable[[Array], Array]) -> Array:
    """What to add to the variance of `total(lever * errors)`, for 0/1 codes, so that its interval covers.

    A sample with few errors understates its own variance, and one with none claims certainty. Where the
    guesses expect errors to push one way, two are added, after Agresti and Coull (1998), and fade out as
    twelve are seen. Errors that push both ways cancel each other's skew, and need only a floor of two.
    """
    guesses = np.clip(codes - errors, 1e-4, 1 - 1e-4)
    squares = lever * lever
    expected = squares * guesses * (1 - guesses)
    seen = total(squares * errors**2)
    skew = total(expected * lever * (1 - 2 * guesses)) / (total(expected) + 1e-300)
    typical = total(squares) / (total(np.abs(lever)) + 1e-300)
    return np.maximum(2 * skew**2 - seen / 6, 2 * typical**2 - seen).clip(0)


def share_sizes(shares: Array, variances: Array, padding: Array | float, rows: Array) -> Array:
    """The effective sample size of a share. Padding can cancel a gain over its `rows`, but no more."""
    spread = np.clip(shares, 0, 1) * (1 - np.clip(shares, 0, 1))
    with np.errstate(divide="ignore", invalid="ignore"):
        sizes = spread / np.maximum(variances, np.minimum(variances + padding, spread / rows))
    # With hardly a case, the estimated variance says nothing, and the rows alone set the size.
    return np.where((spread * rows < 1) | ~np.isfinite(sizes), rows, sizes)


def estimate_table(
    terms: Sequence[str],
    values: Array,
    errors: Array,
    df: Array | float,
    level: float = 0.95,
    sizes: Array | None = None,
) -> pl.DataFrame:
    """The columns that every table of estimates has. A term with an effective sample size is a share."""
    critical = critical_value(df, level)
    low, high = values - critical * errors, values + critical * errors
    if sizes is not None:
        low, high = np.where(np.isnan(sizes), (low, high), wilson(values, sizes, critical))
        values = np.where(np.isnan(sizes), values, values.clip(0, 1))
    numbers = {
        "estimate": values,
        "std_error": errors,
        "low": low,
        "high": high,
        "p_value": two_sided_p(values, errors, df),
    }
    columns = (pl.Series(name, column, nan_to_null=True) for name, column in numbers.items())
    return pl.DataFrame([pl.Series("term", terms, pl.String), *columns])
