"""The Bayesian bootstrap (Rubin 1981), with all the draws of a statistic computed as one array.

A draw gives each row a random positive weight instead of a random count, so a rare class never drops out of
it. The weights depend on the seed and the rows alone, so any two statistics of the same rows are paired.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from textimate.core.contract import DEFAULT_SEED
from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.core.threads import blocks, parallel_map

DRAWS = 2_000
_MOST_DRAWS = 100_000
_CELLS_IN_A_BLOCK = 250_000


def check_seed(seed: int) -> None:
    if seed < 0:
        raise TextimateError(f"seed must be 0 or more, not {seed}.")


@dataclass(frozen=True)
class Estimate:
    """A statistic and its bootstrap draws. Subtracting two of the same rows gives their paired difference."""

    values: Array
    """The statistic of the data, then one for each draw."""
    size: float
    """The effective number of independent units behind it."""

    @property
    def estimate(self) -> float:
        return float(self.values[0])

    @property
    def draws(self) -> Array:
        draws = self.values[1:]
        return draws[np.isfinite(draws) & np.isfinite(self.values[0]) & (self.size > 1)]

    @property
    def interval(self) -> tuple[float, float]:
        """95% percentiles, widened for a small sample as a t interval is (Hesterberg 2015)."""
        draws = self.draws
        if len(draws) < 2:
            return np.nan, np.nan
        tail = special.ndtr(special.stdtrit(self.size - 1, 0.025) * self._widening)
        low, high = np.quantile(draws, [tail, 1 - tail])
        return min(float(low), self.estimate), max(float(high), self.estimate)

    def summary(self) -> dict[str, float]:
        """The columns `estimate`, `std_error`, `low` and `high` of a table."""
        draws, (low, high) = self.draws, self.interval
        error = float(draws.std() * self._widening) if len(draws) > 1 else np.nan
        return {"estimate": self.estimate, "std_error": error, "low": low, "high": high}

    def __sub__(self, other: Estimate) -> Estimate:
        return Estimate(self.values - other.values, min(self.size, other.size))

    @property
    def _widening(self) -> float:
        # The draws of a mean have the variance s^2 (n - 1) / (n (n + 1)), where s^2 / n is wanted.
        return float(np.sqrt((self.size + 1) / (self.size - 1)))


@dataclass(frozen=True)
class Bootstrap:
    """How the rows were sampled, and how many draws to take."""

    weights: Array
    """Each row's sampling weight. A weight of 0 leaves a row out and keeps the draws paired."""
    clusters: Array | None = None
    """Each row's cluster, numbered from 0. The rows of a cluster share their random weight."""
    draws: int = DRAWS
    seed: int = DEFAULT_SEED
    counts: Array | None = None
    """How many identical, independent rows each row stands for. Not used together with clusters."""
    prior: Array | float = 0.0
    """Counts that enter the draws but not the estimate, for outcomes that a small sample may have missed."""

    def __post_init__(self) -> None:
        check_seed(self.seed)
        if not 0 <= self.draws <= _MOST_DRAWS:
            raise TextimateError(f"draws must be between 0 and {_MOST_DRAWS:,}, not {self.draws:,}.")

    @property
    def size(self) -> float:
        """Kish's effective number of rows or clusters."""
        weights = self.weights if self.clusters is None else np.bincount(self.clusters, self.weights)
        counts = 1 if self.counts is None else self.counts
        squares = (counts * weights**2).sum()
        return float((counts * weights).sum() ** 2 / squares) if squares else 0.0

    def replicate(self, statistic: Callable[[Array], Array]) -> Array:
        """Apply a function of a (draws, rows) array of weights. The first row returned is for the data."""

        def run(weights: Array) -> Array:
            with np.errstate(divide="ignore", invalid="ignore"):
                return statistic(weights)

        observed = self.weights * (1.0 if self.counts is None else self.counts)
        parts = blocks(self.draws, max(4, _CELLS_IN_A_BLOCK // max(1, len(self.weights))))
        drawn = parallel_map(lambda part: run(self._multipliers(part) * self.weights), parts)
        return np.concatenate([run(observed[None]), *drawn])

    def pseudo_counts(self, mass: float, *shape: int) -> Array:
        """Random weights for imagined rows of this prior mass: 0 for the data, then a set for each draw."""
        counts = np.random.default_rng([self.seed, 1]).standard_gamma(mass, (self.draws + 1, *shape))
        counts[0] = 0
        return counts

    def _multipliers(self, part: slice) -> Array:
        random, draws = np.random.default_rng([self.seed, 0, part.start]), part.stop - part.start
        if self.counts is not None:
            shares = random.standard_gamma(self.counts + self.prior, (draws, len(self.counts)))
            return shares * (self.counts.sum() / shares.sum(axis=1, keepdims=True))
        if self.clusters is None:
            return random.standard_exponential((draws, len(self.weights)))
        return random.standard_exponential((draws, self.clusters.max() + 1))[:, self.clusters]


def weighted_ranks(weights: Array, order: Array, starts: Array) -> tuple[Array, Array]:
    """For each draw, the weight and the mid-rank of every distinct value. `tied_runs` gives the order."""
    tied = weights.take(order, axis=1)
    if len(starts) < len(order):
        tied = np.add.reduceat(tied, starts, axis=1)
    return tied, tied.cumsum(axis=1) - tied / 2


def tied_runs(values: Array) -> tuple[Array, Array, Array]:
    """The order that sorts `values`, where each run of equal values starts in it, and each row's run."""
    order = np.argsort(values, kind="stable")
    _, starts, runs = np.unique(values[order], return_index=True, return_inverse=True)
    return order, starts, runs[np.argsort(order)]
