"""The covariance of estimates from each row's influence on them, for independent or dependent rows."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from textimate.core.frames import Array
from textimate.core.notices import count_of
from textimate.stats.groups import Grouping


@dataclass(frozen=True)
class Dependence:
    """Which rows may be correlated: none, those in a cluster (one or two ways), or those close in time."""

    clusters: tuple[Grouping, ...] = ()
    periods: Grouping | None = None
    """Numbered in the order of time."""
    lags: int = 0

    @property
    def fewest(self) -> Grouping | None:
        """The grouping whose count limits what can be known about the variance."""
        return min(self.clusters, key=lambda groups: groups.count, default=self.periods)

    def take(self, rows: Array) -> Dependence:
        """Periods keep their numbers, so that an emptied one still counts as a lag."""
        periods = self.periods and replace(self.periods, codes=self.periods.codes[rows])
        return Dependence(tuple(groups.take(rows) for groups in self.clusters), periods, self.lags)

    def small_sample(self, rows: int, parameters: int) -> tuple[float, float]:
        """The factor on the covariance and the degrees of freedom, as in fixest and Stata."""
        if self.fewest is None:
            return rows / (rows - parameters), rows - parameters
        count = self.fewest.count
        df = min(count - 1, rows - parameters) if self.periods else count - 1
        return (rows - 1) / (rows - parameters) * count / (count - 1), df

    def describe(self) -> str:
        if self.periods:
            kind = "Newey-West" if self.periods.count == len(self.periods.codes) else "Driscoll-Kraay"
            return f"{kind} over {self.periods.name}, with {count_of(self.lags, 'lag')}"
        ways = " and ".join(f"{groups.name} ({groups.count:,})" for groups in self.clusters)
        return f"clustered by {ways}" if ways else "robust to heteroskedasticity"


def sandwich(influence: Array, dependence: Dependence) -> Array:
    """The covariance before any small-sample factor.

    `influence` has a row for each observation and a column for each estimate: scores times the bread.
    """
    if dependence.periods:
        return _bartlett(dependence.periods.sums(influence), dependence.lags)
    if len(dependence.clusters) == 2:
        # Cameron, Gelbach and Miller (2011), whose difference can have negative eigenvalues.
        first, second = dependence.clusters
        both = _square(first.crossed(second).sums(influence))
        return repaired(_square(first.sums(influence)) + _square(second.sums(influence)) - both)
    return _square(dependence.clusters[0].sums(influence) if dependence.clusters else influence)


def default_lags(periods: int) -> int:
    """Newey and West's (1994) rule of thumb."""
    return int(4 * (periods / 100) ** (2 / 9))


def _square(sums: Array) -> Array:
    return sums.T @ sums


def _bartlett(sums: Array, lags: int) -> Array:
    total = _square(sums)
    for lag in range(1, min(lags + 1, len(sums))):
        product = sums[lag:].T @ sums[:-lag]
        total += (1 - lag / (lags + 1)) * (product + product.T)
    return total


def repaired(covariance: Array) -> Array:
    values, vectors = np.linalg.eigh(covariance)
    return covariance if (values >= 0).all() else (vectors * np.maximum(values, 0)) @ vectors.T
