"""Columns of labels or ids as whole numbers from 0, which sums by group need."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import polars as pl

from textimate.core.frames import Array


@dataclass(frozen=True)
class Grouping:
    """Each row's group, numbered from 0 to `count` - 1 with no number unused."""

    codes: Array
    count: int
    name: str = ""

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.codes, minlength=self.count)

    def sums(self, values: Array) -> Array:
        """One sum for each group, of a vector or of each column of a matrix."""
        if values.ndim == 1:
            return np.bincount(self.codes, values, self.count)
        return np.array([self.sums(column) for column in values.T]).reshape(-1, self.count).T

    def take(self, rows: Array) -> Grouping:
        return _renumber(self.codes[rows], self.name)

    def crossed(self, other: Grouping) -> Grouping:
        """A group for each pair of groups that occurs."""
        return _renumber(self.codes * other.count + other.codes, f"{self.name}^{other.name}")

    def lies_within(self, other: Grouping) -> bool:
        """Whether all the rows of each group share one group of `other`."""
        if self is other or self.count < other.count:
            return self is other
        parents = np.empty(self.count, np.intp)
        parents[self.codes] = other.codes
        return bool(np.array_equal(parents[self.codes], other.codes))


def grouping(values: pl.Series | Array, name: str = "") -> Grouping:
    """The groups of one column. Nulls form a group of their own."""
    series = pl.Series(values)
    name = name or series.name
    if series.dtype in (pl.Categorical, pl.String):
        series = series.cast(pl.String)
        series = series.cast(pl.Enum(series.drop_nulls().unique(maintain_order=True)))
    series = series.to_physical()
    if not series.dtype.is_integer() or series.has_nulls() or series.dtype in (pl.UInt64, pl.Int128):
        series = series.rank("dense").fill_null(0)
    return _renumber(series.to_numpy().astype(np.intp, copy=False), name)


def crossed(columns: Sequence[pl.Series]) -> Grouping:
    return reduce(Grouping.crossed, map(grouping, columns))


def _renumber(numbers: Array, name: str) -> Grouping:
    if not len(numbers):
        return Grouping(numbers, 0, name)
    lowest, highest = int(numbers.min()), int(numbers.max())
    if highest - lowest > 8 * len(numbers):
        ranks = pl.Series(numbers).rank("dense").to_numpy().astype(np.intp)
        return Grouping(ranks - 1, int(ranks.max()), name)
    numbers = numbers - lowest if lowest else numbers
    used = np.zeros(highest - lowest + 1, bool)
    used[numbers] = True
    return Grouping(numbers if used.all() else (np.cumsum(used) - 1)[numbers], int(used.sum()), name)
