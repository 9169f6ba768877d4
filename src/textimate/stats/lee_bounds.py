"""Bounds on an effect when the treatment also changes who has an outcome at all (Lee 2009)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from textimate.core.frames import Array
from textimate.core.threads import blocks
from textimate.stats.permutation import Randomization, group_means

_DRAWS = 400


@dataclass(frozen=True)
class LeeBounds:
    lower: float
    upper: float
    low: float
    high: float
    """`low` to `high` covers the effect with 95% confidence (Imbens and Manski 2004)."""
    trimmed: float
    """The share trimmed from the arm in which more units have an outcome."""


def lee_bounds(outcome: Array, treated: Array, design: Randomization, *, seed: int = 0) -> LeeBounds | None:
    """The effect on units that would have an outcome in either arm. NaN marks a unit without one.

    It assumes that the treatment moves every unit's chance of having one in the same direction.
    There are no bounds if an arm has no outcome in the blocks that hold both arms.
    """
    share = group_means(treated.astype(np.float64), design.blocks)[design.blocks]
    weights = np.where(treated, 1 - share, share)  # These give both arms the same mix of blocks.
    if len(np.unique(treated[(weights > 0) & ~np.isnan(outcome)])) < 2:
        return None
    order = np.argsort(outcome)
    order = order[weights[order] > 0]
    outcome, treated, weights, clusters = (
        outcome[order],
        treated[order],
        weights[order],
        design.clusters[order],
    )
    lower, upper, trimmed = _bounds(outcome, treated, weights[None])[:, 0]
    rng, draws = np.random.default_rng(seed), []
    for part in blocks(_DRAWS, max(1, 2_000_000 // len(outcome))):
        chances = rng.standard_exponential((part.stop - part.start, clusters.max() + 1))
        draws.append(_bounds(outcome, treated, weights * chances[:, clusters]))
    below, above = np.hstack(draws)[:2].std(axis=1, ddof=1)
    multiples = np.linspace(1.6449, 1.96, 64)
    coverage = ndtr(multiples + (upper - lower) / (max(below, above) or 1)) - ndtr(-multiples)
    multiple = np.interp(0.95, coverage, multiples)
    return LeeBounds(*map(float, (lower, upper, lower - multiple * below, upper + multiple * above, trimmed)))


def _bounds(ascending: Array, treated: Array, weights: Array) -> Array:
    """The lower bound, the upper bound and the share trimmed, for each row of weights."""
    seen = ~np.isnan(ascending)
    arms = [
        (ascending[arm & seen], weights[:, arm & seen] / weights[:, arm].sum(axis=1, keepdims=True))
        for arm in (treated, ~treated)
    ]
    rates = np.array([shares.sum(axis=1) for _, shares in arms])
    common = rates.min(axis=0)
    lowest = [_mean_of_first(values, shares, common) for values, shares in arms]
    highest = [_mean_of_first(values[::-1], shares[:, ::-1], common) for values, shares in arms]
    return np.array([lowest[0] - highest[1], highest[0] - lowest[1], 1 - common / rates.max(axis=0)])


def _mean_of_first(values: Array, shares: Array, mass: Array) -> Array:
    """The unit at the cut counts in part, so that ties and 0/1 outcomes are trimmed exactly."""
    return np.diff(np.minimum(shares.cumsum(axis=1), mass[:, None]), axis=1, prepend=0) @ values / mass
