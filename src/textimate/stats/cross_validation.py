"""Folds that keep units whole or roll forward in time, and intervals that allow for their overlap."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from textimate.core.frames import Array

Split: TypeAlias = tuple[Array, Array]
"""Whether each row trains, and whether it is held out."""

METRICS = ("r_squared", "vecv", "correlation", "rmse")


def random_splits(units: Array, count: int, rng: np.random.Generator) -> list[Split]:
    """Each row is held out once, with the rest of its unit. Few units give fewer folds."""
    distinct, codes = np.unique(units, return_inverse=True)
    folds = (rng.permutation(len(distinct)) % count)[codes]
    return [(folds != fold, folds == fold) for fold in range(min(count, len(distinct)))]


def rolling_splits(times: Array, units: Array, count: int) -> list[Split]:
    """Up to `count` periods of like size, each predicted from the rows before it.

    The first third of the rows only train. An earlier row of a held-out unit does not train.
    """
    starts = np.unique(np.quantile(times, np.linspace(1 / 3, 1, count + 1)[:-1], method="higher"))
    periods = np.searchsorted(starts, times, side="right") - 1
    splits = []
    for period in range(len(starts)):
        test = periods == period
        splits.append(((periods < period) & ~np.isin(units, units[test]), test))
    return [(train, test) for train, test in splits if len(np.unique(units[train])) >= 3]


def metrics(observed: Array, predicted: Array) -> Array:
    """The values of `METRICS`. VEcv is Li's (2016) share of variance explained."""
    error, spread = np.mean(np.square(observed - predicted)), observed.var()
    product = np.mean((observed - observed.mean()) * (predicted - predicted.mean()))
    correlation = product / (np.sqrt(spread * predicted.var()) or np.inf)
    # Squaring a negative correlation would reward predictions that point the wrong way.
    return np.array([max(correlation, 0) ** 2, 1 - error / (spread or np.nan), correlation, np.sqrt(error)])


def jackknifed(observed: Array, predicted: Array, splits: Sequence[Split]) -> tuple[Array, Array]:
    """The metrics over all held-out rows, and their pseudo-values for each fold.

    A small fold has no usable correlation of its own, but its pseudo-value is well behaved.
    """
    tested = np.any([test for _, test in splits], axis=0)
    whole = metrics(observed[tested], predicted[tested])
    others = [metrics(observed[tested & ~test], predicted[tested & ~test]) for _, test in splits]
    return whole, len(splits) * whole - (len(splits) - 1) * np.array(others)


def overlap_error(by_fold: Array, splits: Sequence[Split]) -> Array:
    """The standard error of a mean over folds whose training sets overlap (Nadeau and Bengio 2003)."""
    overlap = np.mean([test.sum() / train.sum() for train, test in splits])
    return np.sqrt(by_fold.var(axis=0, ddof=1) * (1 / len(splits) + overlap))
