"""Supervised LDA's estimator: topics that must explain an outcome as well as the words."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from textimate.core.frames import Array
from textimate.core.threads import blocks, parallel_map
from textimate.measures.topics import _kernels
from textimate.measures.topics._lanes import in_lanes
from textimate.measures.topics.shards import Cell
from textimate.measures.topics.starts import one_blas_thread
from textimate.measures.topics.variational import Estimate, Variational, drift, texts_of

_SWEEPS_A_ROUND = 4
_MOST_ROUNDS = 50
_SETTLED = 3e-4
_LEAST_VARIANCE = 0.05


@dataclass(frozen=True)
class _Regression:
    effects: Array
    residuals: Array
    precisions: Array


class Supervised(Variational):
    """A state that can be saved and put back, so that one unsupervised fit starts every supervised one."""

    _regression: _Regression | None = None

    def supervise(self, outcome: Array, emphasis: float, most: int | None) -> Estimate:
        """Fit to a standardised outcome with NaN where it is unknown, then return to the present state."""
        arrays = [self.by_text, self.by_term, self.by_topic, *self.chances]
        saved, prior = [array.copy() for array in arrays], self.prior
        outcome, self._fractions = outcome[self.text_order], (1 / self.lengths).astype(np.float32)
        rounds, settled, counts = 0, False, self.term_counts()
        while rounds < (-(-most // _SWEEPS_A_ROUND) if most else _MOST_ROUNDS) and not settled:
            self._regression = self._regress(outcome, emphasis)
            for _ in range(_SWEEPS_A_ROUND):
                self.sweep()
            before, counts, rounds = counts, self.term_counts(), rounds + 1
            settled = rounds > 2 and drift(before, counts) < _SETTLED
        for array, copy in zip(arrays, saved, strict=True):
            array[:] = copy
        self._regression = None
        return Estimate(counts, prior, rounds * _SWEEPS_A_ROUND, settled)

    def _regress(self, outcome: Array, emphasis: float) -> _Regression:
        """Blei and McAuliffe's (2007) M-step, which allows for the uncertainty of each token's topic."""
        known = ~np.isnan(outcome)
        shares, values = self.by_text[:, : self.k] / self.lengths[:, None], np.nan_to_num(outcome)
        weights = known / self.lengths**2

        def token_spread(cell: Cell) -> Array:
            spread, scales = np.zeros((self.k, self.k)), np.sqrt(weights[texts_of(cell)] * cell.rows[2])
            for part in blocks(len(scales), 8192):
                scaled = self.chances[cell.number][part, : self.k] * scales[part, None].astype(np.float32)
                spread += scaled.T @ scaled
            return spread / _kernels.WHOLE**2

        with one_blas_thread():
            spread = np.diag((weights * self.lengths) @ shares) - sum(parallel_map(token_spread, self.cells))
            moments = shares[known].T @ shares[known] + spread + 0.1 * np.eye(self.k)
            effects = np.linalg.solve(moments, shares.T @ values)
            residuals = known * (values - shares @ effects)
            variance = max(
                (residuals @ residuals + effects @ spread @ effects) / known.sum(), _LEAST_VARIANCE
            )
        precisions = (known * emphasis / variance).astype(np.float32)
        return _Regression(in_lanes(effects[None])[0], residuals.astype(np.float32), precisions)

    def _update(self, cell: Cell, tallies: _kernels.Tallies, priors: _kernels.Priors) -> Array:
        if (found := self._regression) is None:
            return super()._update(cell, tallies, priors)
        texts = cell.texts
        outcome = found.effects, found.residuals[texts], found.precisions[texts], self._fractions[texts]
        return _kernels.sweep(cell.rows, self.chances[cell.number], tallies, priors, np.float32(1), outcome)
