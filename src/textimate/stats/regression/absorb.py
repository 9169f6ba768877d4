"""Fixed effects, taken out of columns without building their dummies."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.stats.groups import Grouping

_TOLERANCE = 1e-11
_MAX_STEPS = 20_000


class Absorber:
    """Residuals from a weighted regression on every level of the fixed effects.

    The effect with the most levels goes exactly, by group means. The others solve what remains (the Schur
    complement) by conjugate gradients, on tables of level by level rather than on the rows.
    """

    def __init__(self, effects: Sequence[Grouping], weights: Array | None) -> None:
        self.largest, *self.others = sorted(effects, key=lambda effect: -effect.count)
        self.weights = weights
        self.shares = _reciprocal(self.largest.sizes if weights is None else self.largest.sums(weights))
        if self.others:
            tables = [
                [self._table(row, other) for other in self.others] for row in (self.largest, *self.others)
            ]
            self.cross, self.own = _joined(tables[:1]), _joined(tables[1:])
            self.cross_transposed = self.cross.T

    def __call__(self, values: Array) -> Array:
        """A vector, or each column of a matrix. A column that the effects explain becomes exact zeros."""
        if values.ndim == 2:
            within = np.empty(values.shape, order="F")
            for index, column in enumerate(values.T):
                within[:, index] = self(column)
            return within
        within = self._less_means(values)
        if self.others:
            weighted = self._weighted(within)
            sums = np.concatenate([other.sums(weighted) for other in self.others])
            levels = self._solve(sums, rounding=1e-12 * float(np.linalg.norm(self._weighted(values))))
            for other in self.others:
                within -= levels[other.codes]
                levels = levels[other.count :]
            within = self._less_means(within)
        if within @ within <= 1e-18 * (values @ values):
            within[:] = 0
        return within

    def leverage(self) -> Array:
        """How much each row counts in its own fitted effects.

        It is exact for one effect. What a second adds is exact in sum, and is spread by its levels' sizes.
        """
        weights = np.ones(len(self.largest.codes)) if self.weights is None else self.weights
        leverage = weights * self.shares[self.largest.codes]
        for other in self.others:
            free = (1 - leverage) * weights / other.sums(weights)[other.codes]
            leverage = leverage + free * (other.count - self._components(other)) / max(free.sum(), 1e-12)
        return leverage.clip(max=1)

    def _weighted(self, values: Array) -> Array:
        return values if self.weights is None else values * self.weights

    def _less_means(self, values: Array) -> Array:
        sums = self.largest.sums(self._weighted(values))
        means = (sums * self.shares).take(self.largest.codes)
        return np.subtract(values, means, out=means)

    def _table(self, rows: Grouping, columns: Grouping) -> Any:
        from scipy import sparse

        weights = np.ones(len(rows.codes)) if self.weights is None else self.weights
        if rows is columns:
            return sparse.diags_array(rows.sums(weights), format="csr")
        return sparse.csr_array((weights, (rows.codes, columns.codes)), shape=(rows.count, columns.count))

    def _components(self, other: Grouping) -> int:
        from scipy import sparse
        from scipy.sparse.csgraph import connected_components

        links = self._table(self.largest, other)
        return connected_components(sparse.block_array([[None, links], [links.T, None]]), directed=False)[0]

    def _solve(self, sums: Array, rounding: float) -> Array:
        from scipy.sparse.linalg import LinearOperator, cg

        def times(levels: Array) -> Array:
            return self.own @ levels - self.cross_transposed @ (self.shares * (self.cross @ levels))

        shape, scale = self.own.shape, _reciprocal(np.abs(self.own.diagonal()))
        levels, failed = cg(
            LinearOperator(shape, times, dtype=float),
            sums,
            rtol=_TOLERANCE,
            atol=rounding,
            maxiter=_MAX_STEPS,
            M=LinearOperator(shape, lambda residual: scale * residual, dtype=float),
        )
        if failed:
            names = ", ".join(effect.name for effect in (self.largest, *self.others))
            raise TextimateError(f"The fixed effects {names} overlap too little to be told apart. Drop one.")
        return levels


def absorbed_parameters(effects: Sequence[Grouping], clusters: Sequence[Grouping]) -> int:
    """The degrees of freedom that fixed effects use. As in fixest, those nested in clusters use none."""
    counted = [effect for effect in effects if not any(map(effect.lies_within, clusters))]
    return bool(effects) + sum(effect.count - 1 for effect in counted)


def _joined(tables: list[list[Any]]) -> Any:
    from scipy import sparse

    return sparse.block_array(tables, format="csr")


def _reciprocal(totals: Array) -> Array:
    return np.divide(1, totals, out=np.zeros(len(totals)), where=totals != 0)
