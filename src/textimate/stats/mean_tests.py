"""Whether groups differ in their mean vector, when there may be more dimensions than units.

The statistic is the squared distance between the means less its noise term (Chen and Qin 2010), carried over
to any design as a sum of inner products of *different* clusters that no mean allowed by the null can move.
Its expectation under the null is therefore 0, however the groups differ in size and spread. Its distribution
comes from flipping the signs of whole clusters' residuals, with the null imposed (a wild bootstrap).
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.sparse import csr_matrix
from scipy.special import ndtr

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.core.threads import blocks
from textimate.stats.permutation import (
    Randomization,
    affordable_draws,
    crossed,
    group_means,
    of_groups,
    orders_within,
    renumbered,
    tail_share,
)

DRAWS = 1_999
_GRAM_ROWS = 1_200
_POOLS = 600
_ROWS_IN_A_BLOCK = 4_096


@dataclass(frozen=True)
class MeanTest:
    squared_distance: float
    """Unbiased, so it is often below 0 under the null. With several contrasts, their average."""
    p_value: float
    noise: float
    """What chance alone adds to the squared distance between the sample means."""
    spread: float
    """The mean squared distance of a unit from the mean of its block."""
    null: Array = field(repr=False)

    @property
    def distance(self) -> float:
        """The distance between the means, as a share of the typical distance of a unit from the mean."""
        return float(np.sqrt(max(self.squared_distance, 0) / self.spread)) if self.spread else 0.0

    def detectable(self, power: float = 0.8) -> float:
        """The smallest `distance` that a 5% test finds with this power, along a typical direction."""
        if self.noise <= 0 or not self.null.any():
            return np.nan
        # The statistic is d^2 + 2 d e + its null part, where e is the error along the direction. With error
        # covariance V, the null part has variance 2 tr(V^2), and e on average has tr(V^2) / tr(V).
        error, critical = np.sqrt(self.null.var() / 2 / self.noise), np.quantile(self.null, 0.95)
        sizes = np.sqrt(self.null.std()) * np.linspace(0.5, 6, 400)[:, None]
        reached = ndtr((sizes**2 + self.null - critical) / (2 * sizes * error)).mean(axis=1) >= power
        return float(sizes[reached.argmax(), 0] / np.sqrt(self.spread))


def mean_difference_test(
    vectors: Array, groups: Array, design: Randomization, *, draws: int = DRAWS, seed: int = 0
) -> MeanTest:
    """Test that all groups have the same mean vector within blocks."""
    rows = crossed(design.clusters, groups)
    row_groups = of_groups(groups, rows)
    model = _Model(
        of_groups(design.clusters, rows), of_groups(design.blocks, rows), None, _dummies(row_groups)
    )
    return _test(vectors, rows, model, draws, seed)


def interaction_test(
    vectors: Array, arms: Array, subgroups: Array, design: Randomization, *, draws: int = DRAWS, seed: int = 0
) -> MeanTest:
    """Test that the differences between arms are the same in all subgroups, whatever the main effects."""
    rows = crossed(design.clusters, subgroups)
    arm, subgroup = _dummies(of_groups(arms, rows)), _dummies(of_groups(subgroups, rows))
    products = (arm[:, :, None] * subgroup[:, None, :]).reshape(len(arm), -1)
    strata = of_groups(crossed(design.blocks, subgroups), rows)
    return _test(vectors, rows, _Model(of_groups(design.clusters, rows), strata, arm, products), draws, seed)


def permutation_test(
    vectors: Array, arms: Array, design: Randomization, *, draws: int = 999, seed: int = 0
) -> float:
    """The p-value of "no effect of any kind": it reacts to a difference in spread as well as in mean."""
    strata = design.cluster_blocks
    model = _Model(np.arange(len(strata)), strata, None, _dummies(of_groups(arms, design.clusters)))
    residuals = model.residuals(_row_means(vectors, design.clusters))
    orders = orders_within(strata, affordable_draws(draws, len(strata)), np.random.default_rng(seed))
    orders = np.vstack([np.arange(len(strata), dtype=orders.dtype), orders])
    sums = sum(
        np.square(weights[orders] @ residuals).sum(axis=1) for weights in model.contrasts_like(residuals)
    )
    return tail_share(np.asarray(sums)[0], np.asarray(sums)[1:])


def mean_difference(vectors: Array, treated: Array, blocks: Array) -> Array:
    """The treated less the others within blocks, weighted as a regression with block effects does."""
    blocks = renumbered(blocks)
    weights = treated - group_means(treated.astype(np.float64), blocks)[blocks]
    if not weights.any():
        raise TextimateError("No block holds both of the arms, so they cannot be compared.")
    return (weights / (weights @ weights)).astype(vectors.dtype) @ vectors


class _Model:
    """Rows' means under the null (one for each stratum, plus `kept` effects), and the `tested` effects."""

    def __init__(self, clusters: Array, strata: Array, kept: Array | None, tested: Array) -> None:
        self.clusters, self.strata = clusters, strata
        self.kept = np.empty((len(strata), 0))
        if kept is not None:
            self.kept = _basis(self.residuals(kept))
        tested = self.residuals(tested)
        self.contrasts, self.precision = _basis(tested), float(np.square(tested).sum())
        if not self.contrasts.size:
            raise TextimateError("No block holds the groups to compare, so there is nothing to test.")
        members = csr_matrix((np.ones(len(clusters)), (np.arange(len(clusters)), clusters)))
        self.left, self.right = (members @ members.T).nonzero()

    def residuals(self, values: Array) -> Array:
        """M @ values, where M removes whatever the null allows."""
        residuals = group_means(values, self.strata)[self.strata]
        np.subtract(values, residuals, out=residuals)
        if residuals.dtype == np.float32:  # A second pass removes what the long sums lost to rounding.
            drift = group_means(residuals, self.strata)
            for part in blocks(len(residuals), _ROWS_IN_A_BLOCK):
                residuals[part] -= drift[self.strata[part]]
        if self.kept.size:
            kept = self.kept.astype(residuals.dtype)
            effects = kept.T @ residuals
            for part in blocks(len(kept), _ROWS_IN_A_BLOCK):
                residuals[part] -= kept[part] @ effects
        return residuals

    def contrasts_like(self, values: Array) -> Array:
        return self.contrasts.T.astype(values.dtype)

    def within(self, first: Array, second: Array) -> Array:
        """The entries of first @ second.T for the pairs of rows that share a cluster."""
        return np.concatenate(
            [
                np.einsum("ij,ij->i", first[self.left[part]], second[self.right[part]])
                for part in blocks(len(self.left), _ROWS_IN_A_BLOCK)
            ]
        ).astype(np.float64)

    def matrix(self, entries: Array) -> csr_matrix:
        return csr_matrix((entries, (self.left, self.right)), shape=(len(self.strata),) * 2)

    def solve(self, target: Array) -> Array:
        """The entries of the within-cluster matrix L for which M L M has these (as in MINQUE, Rao 1970)."""
        entries, rest = np.zeros_like(target), target.copy()
        step, size = rest.copy(), rest @ rest
        enough = 1e-16 * size
        for _ in range(200):  # Conjugate gradients. The system may be singular, but it is consistent.
            moved = self._sandwiched(step)
            if size <= enough or step @ moved <= 1e-10 * (step @ step):
                break
            rate = size / (step @ moved)
            entries, rest = entries + rate * step, rest - rate * moved
            size, before = rest @ rest, size
            step = rest + size / before * step
        return entries

    def between(self, product: Array) -> Array:
        """The nearest matrix to M G M that is blind to the null's means and 0 within every cluster."""
        correction = self.matrix(self.solve(product[self.left, self.right])).toarray()
        cleared = product - self.residuals(self.residuals(correction).T)
        cleared[self.left, self.right] = 0
        return cleared

    @cached_property
    def inflation(self) -> Array:
        """What restores the size that a residual lost to its own leverage."""
        kept = 1 - 1 / np.bincount(self.strata)[self.strata] - np.square(self.kept).sum(axis=1)
        return np.where(kept > 1e-9, 1 / np.sqrt(kept.clip(1e-9)), 0)

    @cached_property
    def _sums(self) -> tuple[Array, Array, Array]:
        """Sums over each row's pairs by stratum, the strata's reciprocal sizes, and pairs of strata."""
        shares = 1 / np.bincount(self.strata)[self.strata]
        return (
            crossed(self.left, self.strata[self.right]),
            shares,
            crossed(self.strata[self.left], self.strata[self.right]),
        )

    def _sandwiched(self, entries: Array) -> Array:
        """The within-cluster entries of M L M, without a matrix of rows x rows."""
        lines, shares, corners = self._sums
        left, right = shares[self.left], shares[self.right]
        one_side = np.bincount(lines, entries)[lines] * right
        result = (
            entries
            - one_side
            - one_side[self._mirror]
            + np.bincount(corners, entries)[corners] * left * right
        )
        if self.kept.size:
            moved = self.matrix(entries) @ self.kept
            half = self.within(self.residuals(moved) + self.kept @ (self.kept.T @ moved) / 2, self.kept)
            result -= half + half[self._mirror]
        return result

    @cached_property
    def _mirror(self) -> Array:
        """For the pair (i, j), where the pair (j, i) stands."""
        mirror = np.empty(len(self.left), np.int64)
        mirror[np.lexsort((self.right, self.left))] = np.lexsort((self.left, self.right))
        return mirror


def _test(vectors: Array, rows: Array, model: _Model, draws: int, seed: int) -> MeanTest:
    rng = np.random.default_rng(seed)
    means = _row_means(vectors, rows)
    small = len(means) <= _GRAM_ROWS
    residuals = model.residuals(means.astype(np.float64) if small else means)
    products = model.within(residuals, residuals)
    if products[model.left == model.right].mean() <= 1e-12 * np.square(means[:100]).sum(axis=1).mean():
        return MeanTest(0.0, 1.0, 0.0, 0.0, np.zeros(draws))  # Nothing varies but by rounding.

    leverage = model.within(model.contrasts, model.contrasts)
    weights = model.solve(leverage)
    signal = 1 - weights @ leverage / model.contrasts.shape[1]  # The share of a true effect that is left.
    if signal < 1e-6:
        raise TextimateError(
            "Too few independent units can be compared within blocks to tell effect from noise."
        )
    noise = weights @ products
    total = float(np.square(model.contrasts_like(residuals) @ residuals, dtype=np.float64).sum())
    terms = _exact_terms(model, residuals) if small else _pooled_terms(model, residuals, rng)
    # In small blocks the residuals mix the arms' spreads, which the unbiased noise term does not.
    naive = (leverage * products) @ (model.inflation[model.left] * model.inflation[model.right])
    scale = signal * model.precision
    null = _sign_flips(terms, draws, rng) * np.clip(noise / naive, 0.5, 2) / scale
    estimate = float((total - noise) / scale)
    spread = _spread(vectors, model.strata[rows])
    return MeanTest(estimate, tail_share(estimate, null), float(noise / model.precision), spread, null)


def _exact_terms(model: _Model, residuals: Array) -> Array:
    """What each pair of clusters adds to the statistic."""
    terms = model.between(model.contrasts @ model.contrasts.T) * model.between(residuals @ residuals.T)
    members = csr_matrix((model.inflation, (model.clusters, np.arange(len(terms)))))
    return members @ (members @ terms).T


def _pooled_terms(model: _Model, residuals: Array, rng: np.random.Generator) -> Array:
    """The same for many rows: clusters flip in random pools, so the cost grows in line with the rows."""
    pools = (rng.permutation(model.clusters.max() + 1) % _POOLS)[model.clusters]
    terms = np.zeros((pools.max() + 1,) * 2)
    for weights in model.contrasts.T:
        entries = (weights * model.inflation).astype(residuals.dtype)
        sums = csr_matrix((entries, (pools, np.arange(len(pools))))) @ residuals
        terms += sums @ sums.T
    np.fill_diagonal(terms, 0)
    return terms


def _sign_flips(terms: Array, draws: int, rng: np.random.Generator) -> Array:
    size = np.abs(terms).max() or 1.0
    scaled, sums = (terms / size).astype(np.float32), []
    for part in blocks(draws, 2_000):
        bytes_drawn = rng.integers(256, size=(part.stop - part.start, -(-len(terms) // 8)), dtype=np.uint8)
        signs = np.unpackbits(bytes_drawn, axis=1, count=len(terms)) * np.float32(2) - 1
        sums.append(np.einsum("ij,ij->i", signs @ scaled, signs))
    return np.concatenate(sums).astype(np.float64) * size


def _spread(vectors: Array, strata: Array) -> float:
    means, sizes = group_means(vectors, strata), np.bincount(strata)
    squares = sum(
        float(np.square(vectors[part] - means[strata[part]]).sum(dtype=np.float64))
        for part in blocks(len(vectors), _ROWS_IN_A_BLOCK)
    )
    return squares / (len(vectors) - len(sizes))


def _row_means(vectors: Array, rows: Array) -> Array:
    return vectors if np.array_equal(rows, np.arange(len(rows))) else group_means(vectors, rows)


def _dummies(codes: Array) -> Array:
    return (codes[:, None] == np.unique(codes)[1:]).astype(np.float64)


def _basis(columns: Array) -> Array:
    """Orthonormal columns with the same span."""
    values, axes = np.linalg.eigh(columns.T @ columns)
    real = values > 1e-8
    return columns @ (axes[:, real] / np.sqrt(values[real]))
