"""Shuffles and splits that follow how an experiment was randomized."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csc_matrix

from textimate.core.frames import Array

_MANY_BLOCKS = 10
_SMALL_BLOCK = 10


def renumbered(codes: Array) -> Array:
    """The same grouping with the codes 0, 1, 2... in their old order."""
    return np.unique(codes, return_inverse=True)[1]


def crossed(first: Array, second: Array) -> Array:
    """A code for each combination that occurs."""
    return renumbered(first.astype(np.int64) * (second.max(initial=0) + 1) + second)


def of_groups(values: Array, groups: Array) -> Array:
    """Each group's value, where its members share one."""
    shared = np.zeros(groups.max(initial=-1) + 1, values.dtype)
    shared[groups] = values
    return shared


def group_means(values: Array, groups: Array) -> Array:
    """The mean row of each group, for groups numbered from 0 without a gap."""
    sizes = np.bincount(groups)
    shares = (1 / sizes[groups]).astype(np.result_type(values, np.float32))
    return csc_matrix((shares, groups, np.arange(len(groups) + 1)), shape=(len(sizes), len(groups))) @ values


@dataclass(frozen=True)
class Randomization:
    """Each unit's cluster, which was assigned as a whole, and its block, within which it was assigned."""

    clusters: Array
    blocks: Array

    def take(self, units: Array) -> Randomization:
        return Randomization(renumbered(self.clusters[units]), renumbered(self.blocks[units]))

    @cached_property
    def cluster_blocks(self) -> Array:
        return of_groups(self.blocks, self.clusters)

    def shuffled(self, labels: Array, draws: int, rng: np.random.Generator) -> Array:
        """Draws x units: labels moved among a block's clusters, or within clusters if they vary there."""
        shared = of_groups(labels, self.clusters)
        if (shared[self.clusters] == labels).all():
            return shared[orders_within(self.cluster_blocks, draws, rng)][:, self.clusters]
        return labels[orders_within(self.clusters, draws, rng)]

    def split(self, share: float, rng: np.random.Generator, labels: Array | None = None) -> Array:
        """A random part of the units that divides no cluster, and has its share of each block and label.

        Small blocks, such as matched pairs, stay whole: half of one holds no comparison.
        """
        blocks = self.cluster_blocks
        if blocks.max() + 1 >= max(_MANY_BLOCKS, len(blocks) / _SMALL_BLOCK):
            return _part(np.zeros(blocks.max() + 1, np.int64), share, rng)[self.blocks]
        strata = blocks if labels is None else crossed(blocks, of_groups(labels, self.clusters))
        return _part(strata, share, rng)[self.clusters]


def orders_within(groups: Array, draws: int, rng: np.random.Generator) -> Array:
    """Draws x members: permutations that keep each member in its group."""
    orders = np.empty((draws, len(groups)), np.int32)
    orders[:, np.argsort(groups, kind="stable")] = np.argsort(groups + rng.random(orders.shape), axis=1)
    return orders


def tail_share(observed: float, null: Array) -> float:
    """The Monte Carlo p-value, which counts the data as one of the draws (Phipson and Smyth 2010)."""
    rounding = 1e-6 * np.abs(null).max(initial=0)
    return float((1 + np.count_nonzero(null >= observed - rounding)) / (1 + len(null)))


def ks_test(
    values: Array, treated: Array, design: Randomization, draws: int, seed: int
) -> tuple[float, float]:
    """The Kolmogorov-Smirnov distance, and a permutation p-value, which holds with ties and clusters."""
    labels = np.vstack([treated, design.shuffled(treated, draws, np.random.default_rng(seed))])
    order = np.argsort(values)
    steps = np.flatnonzero(np.diff(values[order], append=np.inf))
    below = np.cumsum(labels[:, order], axis=1, dtype=np.int32)[:, steps]
    sizes = below[:, -1:]
    distances = np.abs(below / sizes - (steps + 1 - below) / (len(values) - sizes)).max(axis=1)
    return float(distances[0]), tail_share(distances[0], distances[1:])


def affordable_draws(draws: int, units: int) -> int:
    """Fewer shuffles for many units, so that their labels stay within a few million cells."""
    return min(draws, max(99, 4_000_000 // units))


def _part(strata: Array, share: float, rng: np.random.Generator) -> Array:
    """Systematic sampling along a random order within strata, so that rounding favours none."""
    order = np.argsort(strata + rng.random(len(strata)))
    part = np.empty(len(strata), bool)
    part[order] = np.diff(np.floor(rng.random() + share * np.arange(len(strata) + 1))) > 0
    return part
