"""Equivalence tests: evidence that an effect is small, which a large p-value is not."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl
from scipy import special

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.stats.intervals import critical_value


def equivalence(
    estimate: Any, std_error: Any, bound: float | tuple[float, float], *, df: Any = np.inf
) -> pl.DataFrame:
    """Two one-sided tests (Schuirmann 1987) that each estimate lies within -bound and +bound.

    `bound` is the smallest effect that would matter, in the estimate's units, or a (lower, upper) pair.
    Choose it before seeing the estimate. `smallest_bound` is the least symmetric one that would pass.
    """
    lower, upper = checked_bounds(bound)
    values, errors = np.broadcast_arrays(
        *(np.array(given, float, ndmin=1) for given in (estimate, std_error))
    )
    if (errors < 0).any():
        raise TextimateError("A standard error cannot be negative.")
    with np.errstate(divide="ignore", invalid="ignore"):
        p_value: Array = special.stdtr(df, np.maximum(lower - values, values - upper) / errors)
    half = critical_value(df, 0.90) * errors
    numbers = {
        "estimate": values,
        "std_error": errors,
        "low_90": values - half,
        "high_90": values + half,
        "smallest_bound": np.abs(values) + half,
        "p_value": p_value,
    }
    return pl.DataFrame(numbers, nan_to_null=True).with_columns(equivalent=pl.col("p_value") < 0.05)


def checked_bounds(bound: float | tuple[float, float]) -> tuple[float, float]:
    lower, upper = bound if isinstance(bound, tuple | list) else (-bound, bound)
    if not lower < upper:
        raise TextimateError("An equivalence bound must be above zero, or a pair with the lower end first.")
    return lower, upper
