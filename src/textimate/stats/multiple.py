"""Many tests at once."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array, as_series


def benjamini_hochberg(p_values: Any) -> Array:
    """Benjamini and Hochberg's (1995) adjusted p-values, or q-values, in the order given.

    Of the tests with q below 0.05, at most 5% are expected to be false alarms. A missing p-value gives
    NaN and does not count as a test.
    """
    series = as_series(p_values)
    if series.null_count() < len(series) and not series.dtype.is_numeric():
        raise TextimateError(f"p-values must be numbers, but these are {series.dtype} values.")
    values = series.cast(pl.Float64).to_numpy()
    if ((values < 0) | (values > 1)).any():
        raise TextimateError("p-values must lie between 0 and 1.")
    tests = np.count_nonzero(~np.isnan(values))
    largest_first = np.argsort(values)[:tests][::-1]
    adjusted = np.full(len(values), np.nan)
    adjusted[largest_first] = np.minimum.accumulate(values[largest_first] * tests / np.arange(tests, 0, -1))
    return adjusted
