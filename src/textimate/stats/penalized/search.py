"""The search for penalties: one for all features, or one for each block."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import special

from textimate.core.frames import Array
from textimate.stats.cross_validation import Split

Penalty = Literal["blocks", "ridge", "lasso"]

GRID = np.logspace(2, -4, 19)
"""Ridge penalties, as a block's noise over its signal. The lasso's fall half as fast."""
OVERSHOOT = 1.02
"""A scan down the grid ends once the held-out loss is this multiple of the best."""
_ROUNDS = 2
_SEARCH_TOLERANCE, _FINAL_TOLERANCE = 1e-6, 1e-10


@dataclass(frozen=True)
class Target:
    """Numbers, or with `trials`, the shares of them that succeeded."""

    values: Array
    trials: Array | None = None

    def take(self, rows: Array) -> Target:
        return Target(self.values[rows], None if self.trials is None else self.trials[rows])


class Block:
    """Standardised training features. A missing value takes the mean, and a constant column is zero."""

    def __init__(self, matrix: Array) -> None:
        self.centre, self.scale = standardizing(matrix)
        self.features = np.ascontiguousarray(standardized(matrix, self.centre, self.scale).T, np.float32)

    @cached_property
    def principal(self) -> tuple[Array, Array]:
        """The features on their principal axes, and those axes. Ridge is the same there, and far quicker."""
        features = self.features.astype(np.float64)
        wide = len(features) > features.shape[1]
        values, axes = np.linalg.eigh(features.T @ features if wide else features @ features.T)
        kept = np.flatnonzero(values > 1e-9 * values[-1])[::-1]
        axes = features @ (axes[:, kept] / np.sqrt(values[kept])) if wide else axes[:, kept]
        return (axes.T @ features).astype(np.float32), axes


def standardizing(matrix: Array) -> tuple[Array, Array]:
    """Each column's mean, and the reciprocal of its standard deviation or else 0."""
    counts = np.count_nonzero(~np.isnan(matrix), axis=0).clip(1)
    centre = np.nansum(matrix, axis=0, dtype=np.float64) / counts
    spread = np.sqrt(np.nansum(np.square(matrix - centre), axis=0) / counts)
    # Some of an encoder's dimensions hold only rounding error.
    floor = np.maximum(1e-9 * np.abs(centre), 1e-5 * np.median(spread) if len(spread) >= 100 else 0)
    return centre, np.divide(1, spread, out=np.zeros(len(spread)), where=spread > floor)


def standardized(matrix: Array, centre: Array, scale: Array) -> Array:
    return np.nan_to_num((matrix - centre) * scale)


@dataclass(frozen=True)
class Fit:
    intercept: float
    weights: Array
    """For one standard deviation of each feature."""
    centre: Array
    scale: Array
    binomial: bool
    penalties: Array
    """Each block's, against the mean loss. An infinite one left its block out."""

    def predict(self, matrix: Array) -> Array:
        linear = self.intercept + standardized(matrix, self.centre, self.scale) @ self.weights
        return special.expit(linear) if self.binomial else linear


def tuned_fit(
    blocks: Sequence[Block], target: Target, splits: Sequence[Split], penalty: Penalty
) -> tuple[Fit, Array]:
    """Fit at the penalties with the least held-out deviance. The held-out predictions come with it."""
    problem = _Problem(blocks, target, splits, lasso=penalty == "lasso")
    if penalty == "blocks":
        scans = [[number] for number in np.argsort(problem.widths, kind="stable")]
    else:
        scans = [list(range(len(blocks)))]
    best, settled = problem.empty(), 0
    for scanned in scans * _ROUNDS:
        found = problem.scan(best, scanned)
        changed = not np.array_equal(found.penalties, best.penalties)
        best, settled = found, 1 if changed else settled + 1
        if settled == len(scans):
            break
    return problem.final(best), problem.held_out(best)


@dataclass(frozen=True)
class _State:
    penalties: Array
    betas: Array
    fitted: Array
    """Like `betas`, a row for each split."""
    loss: float = np.inf


class _Problem:
    def __init__(self, blocks: Sequence[Block], target: Target, splits: Sequence[Split], lasso: bool) -> None:
        self.blocks, self.splits, self.lasso = blocks, splits, lasso
        self.binomial = target.trials is not None
        parts = [block.features if lasso else block.principal[0] for block in blocks]
        self.sizes = [len(part) for part in parts]
        self.widths = np.array([np.count_nonzero(block.scale) for block in blocks])
        self.features = np.vstack([np.ones((1, len(target.values)), np.float32), *parts])
        trials = np.ones(len(target.values)) if target.trials is None else target.trials
        self.weights = trials / trials.sum()
        self.mean = float(self.weights @ target.values)
        self.shift, self.unit = (0.0, 1.0) if self.binomial else (self.mean, target.values.std() or 1.0)
        self.y = (target.values - self.shift) / self.unit
        self.curve = max(self.mean * (1 - self.mean), 1e-9) if self.binomial else 1.0
        self.variance = float(self.weights @ np.square(self.y - self.weights @ self.y)) / self.curve
        self.training = [self.weights * train / self.weights[train].sum() for train, _ in splits]

    def empty(self) -> _State:
        start = special.logit(np.clip(self.mean, 1e-9, 1 - 1e-9)) if self.binomial else 0.0
        betas = np.zeros((len(self.splits), len(self.features)))
        betas[:, 0] = start
        return _State(np.full(len(self.blocks), np.inf), betas, np.full((len(betas), len(self.y)), start))

    def scan(self, start: _State, scanned: list[int]) -> _State:
        """Lower these blocks' penalty step by step, each fit starting from the last, and keep the best."""
        if self.lasso:
            pulls = self.features[1:] @ (self.weights * (self.y - self.weights @ self.y))
            grid = np.abs(pulls).max() * np.sqrt(GRID / GRID[0])
        else:
            grid = GRID * self.curve * max(self.widths[scanned].sum(), 1) / len(self.y)
        best, state = None, start
        for value in (np.inf, *grid):
            penalties = state.penalties.copy()
            penalties[scanned] = value
            state = self._moved(state, penalties)
            if best is None or state.loss < best.loss:
                best = state
            elif state.loss > OVERSHOOT * best.loss:
                break
        assert best is not None
        return best

    def final(self, state: _State) -> Fit:
        beta = state.betas.mean(axis=0)
        self._descend(self.weights, state.penalties, _FINAL_TOLERANCE, beta, state.fitted.mean(axis=0))
        parts = np.split(beta[1:] * self.unit, np.cumsum(self.sizes)[:-1])
        if not self.lasso:
            parts = [block.principal[1] @ part for block, part in zip(self.blocks, parts, strict=True)]
        return Fit(
            intercept=float(self.shift + beta[0] * self.unit),
            weights=np.concatenate(parts),
            centre=np.concatenate([block.centre for block in self.blocks]),
            scale=np.concatenate([block.scale for block in self.blocks]),
            binomial=self.binomial,
            penalties=state.penalties,
        )

    def held_out(self, state: _State) -> Array:
        linear = np.full(len(self.y), np.nan)
        for fitted, (_, test) in zip(state.fitted, self.splits, strict=True):
            linear[test] = fitted[test]
        return special.expit(linear) if self.binomial else self.shift + self.unit * linear

    def _moved(self, start: _State, penalties: Array) -> _State:
        betas, fitted, loss = start.betas.copy(), start.fitted.copy(), 0.0
        for weights, (_, test), beta, linear in zip(self.training, self.splits, betas, fitted, strict=True):
            self._descend(weights, penalties, _SEARCH_TOLERANCE, beta, linear)
            loss += self.weights[test] @ deviance(self.y[test], linear[test], self.binomial)
        return _State(penalties, betas, fitted, loss)

    def _descend(
        self, weights: Array, penalties: Array, tolerance: float, beta: Array, fitted: Array
    ) -> None:
        from textimate.stats.penalized._kernels import descend

        each = np.repeat([0.0, *penalties], [1, *self.sizes])
        tolerance = tolerance * self.variance + 1e-300
        descend(self.features, self.y, weights, each, self.lasso, self.binomial, tolerance, beta, fitted)


def deviance(y: Array, linear: Array, binomial: bool) -> Array:
    if not binomial:
        return np.square(y - linear)
    return 2 * (np.logaddexp(0, linear) - y * linear + special.xlogy(y, y) + special.xlogy(1 - y, 1 - y))
