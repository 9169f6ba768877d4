"""The estimating equations of every model, on arrays. Weights may be negative, as corrections need."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import expit

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.stats.groups import Grouping
from textimate.stats.regression.absorb import Absorber

Family = Literal["linear", "logit", "poisson"]

_COLLINEAR = 1e-7  # What is left of a column, against its length, as in R's lm.
_SATURATED = 1e-8
_MAX_STEPS = 100
_MAX_MOVE = 4.0


@dataclass(frozen=True)
class Problem:
    outcome: Array
    regressors: Array
    family: Family = "linear"
    weights: Array | None = None
    effects: tuple[Grouping, ...] = ()
    instruments: Array | None = None
    offset: Array | float = 0.0


@dataclass(frozen=True)
class Solution:
    coefficients: Array
    """Zero for a collinear column."""
    lever: Array
    """Rows by coefficients: how far a unit of weighted residual in a row moves each coefficient."""
    residuals: Array
    within: Array
    """The regressors, less any fixed effects."""
    collinear: Array
    separated: Array
    """The coefficients that run off to infinity, because they predict some rows perfectly."""
    separated_rows: int = 0

    def influence(self, weights: Array | None) -> Array:
        return self.lever * (self.residuals if weights is None else self.residuals * weights)[:, None]


def solve(problem: Problem) -> Solution:
    if problem.family != "linear":
        return _maximize_likelihood(problem)
    outcome, regressors, instruments = problem.outcome, problem.regressors, problem.instruments
    outcome = outcome - problem.offset if np.ndim(problem.offset) else outcome
    if problem.effects:
        absorb = Absorber(problem.effects, problem.weights)
        outcome, regressors = absorb(outcome), absorb(regressors)
        instruments = None if instruments is None else absorb(instruments)
    return _least_squares(outcome, regressors, problem.weights, instruments)


def mean_of(index: Array, family: Family) -> Array:
    return index if family == "linear" else expit(index) if family == "logit" else np.exp(index.clip(max=300))


def times(tall: Array, small: Array) -> Array:
    """A matrix product that keeps each column contiguous."""
    return (small.T @ tall.T).T


def orthonormal_basis(matrix: Array, weights: Array | None = None) -> tuple[Array, Array]:
    """B such that `matrix` B has orthonormal columns, and which columns repeat earlier ones."""
    scaled = matrix if weights is None else matrix * np.sqrt(np.abs(weights))[:, None]
    gram = scaled.T @ scaled
    lengths = np.sqrt(np.diag(gram))
    kept = np.flatnonzero(lengths > 0)
    unit = (gram[kept][:, kept] / lengths[kept]) / lengths[kept, None]
    if len(kept) and np.linalg.eigvalsh(unit)[0] > 1e-7:
        triangle = np.linalg.cholesky(unit).T
    else:
        # Squaring has lost the digits that tell a close column from a repeated one.
        triangle = _triangle(scaled[:, kept]) / lengths[kept]
        independent = _independent(triangle)
        kept, triangle = kept[independent], _triangle(triangle[:, independent])
    basis = np.zeros((len(lengths), len(kept)))
    basis[kept] = np.linalg.inv(triangle) / lengths[kept, None]
    return basis, ~np.isin(np.arange(len(lengths)), kept)


def unidentified(matrix: Array) -> Array:
    """The columns whose coefficients these rows cannot tell apart: all that enter an exact dependence."""
    basis, repeated = orthonormal_basis(matrix)
    if not repeated.any():
        return repeated
    lengths = np.linalg.norm(matrix, axis=0)
    loadings = basis @ (times(matrix, basis).T @ matrix[:, repeated])
    return repeated | (np.abs(loadings) * lengths[:, None] > 1e-6 * lengths[repeated]).any(axis=1)


def _triangle(matrix: Array) -> Array:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def _independent(columns: Array) -> list[int]:
    """Gram-Schmidt from the left, on columns of unit length."""
    found = np.zeros((len(columns), 0))
    kept = []
    for index, column in enumerate(columns.T):
        for _ in range(2):
            column = column - found @ (found.T @ column)
        if (length := np.linalg.norm(column)) > _COLLINEAR:
            found = np.column_stack([found, column / length])
            kept.append(index)
    return kept


def _least_squares(
    outcome: Array, regressors: Array, weights: Array | None, instruments: Array | None = None
) -> Solution:
    basis, collinear = orthonormal_basis(regressors, weights)
    columns = projected = times(regressors, basis)
    if instruments is not None:
        outside = times(instruments, orthonormal_basis(instruments, weights)[0])
        weighted = outside if weights is None else outside * weights[:, None]
        projected = times(outside, np.linalg.solve(weighted.T @ outside, weighted.T @ columns))
    weighted = projected if weights is None else projected * weights[:, None]
    curvature = weighted.T @ columns
    if len(curvature) and np.linalg.eigvalsh(curvature)[0] < 1e-13:
        raise TextimateError(
            "The coded rows say too little about the measured regressors. Code more, or fit fewer terms."
            if instruments is None
            else "The instruments do not identify the model. Each endogenous term needs an instrument of "
            "its own that predicts it and that is not among the regressors."
        )
    bread = basis @ np.linalg.inv(curvature)
    coefficients = bread @ (weighted.T @ outcome)
    residuals = outcome - regressors @ coefficients
    none = np.zeros(len(collinear), bool)
    return Solution(coefficients, times(projected, bread.T), residuals, regressors, collinear, none)


def _maximize_likelihood(problem: Problem) -> Solution:
    """Iteratively reweighted least squares, which sets aside the rows that the model separates."""
    outcome, logit = problem.outcome, problem.family == "logit"
    weights = np.ones(len(outcome)) if problem.weights is None else problem.weights
    mean = max(float(np.average(outcome, weights=weights)), 1e-6)
    start = (outcome.clip(0, 1) + min(mean, 0.99)) / 3 + 0.05 if logit else (outcome.clip(0) + mean) / 2
    index = np.log(start / (1 - start) if logit else start)
    scale = 1.0 if logit else mean
    used, collinear = np.ones(len(outcome), bool), None
    for _ in range(_MAX_STEPS):
        fitted = mean_of(index, problem.family)
        variance = np.maximum(fitted * (1 - fitted) if logit else fitted, 1e-5 * _SATURATED * scale)
        live = used & (variance > _SATURATED * scale)
        if collinear is not None and (used != live).any():
            used = _not_separated(problem, used, live)
        working = index - problem.offset + (outcome - fitted) / variance
        step = solve(
            Problem(working * used, problem.regressors, "linear", weights * variance * used, problem.effects)
        )
        collinear = step.collinear if collinear is None else collinear
        move = (working + problem.offset - step.residuals - index) * used
        largest = np.abs(move[live]).max(initial=0)
        if largest < 1e-7:
            break
        index = index + move / max(largest / _MAX_MOVE, 1)
    else:
        raise TextimateError(
            f"The {problem.family} model does not converge. Fit fewer terms, or a linear model."
        )
    separated = np.zeros(len(collinear), bool)
    if not used.all():
        separated[~collinear] = unidentified(_within(problem, used)[:, ~collinear])
    residuals = outcome - mean_of(index + move, problem.family)
    return replace(
        step,
        lever=step.lever * used[:, None],
        residuals=residuals,
        collinear=collinear,
        separated=separated,
        separated_rows=int((~used).sum()),
    )


def _not_separated(problem: Problem, used: Array, live: Array) -> Array:
    """Rows fitted at 0 or 1 are separated if some coefficient or fixed effect rests on them alone."""
    if (
        orthonormal_basis(_within(problem, live))[1].sum()
        > orthonormal_basis(_within(problem, used))[1].sum()
    ):
        return live
    for effect in problem.effects:
        used = used & (effect.sums(live.astype(float)) > 0)[effect.codes]
    return used


def _within(problem: Problem, rows: Array) -> Array:
    effects = [effect.take(rows) for effect in problem.effects]
    return (
        Absorber(effects, None)(problem.regressors[rows])
        if effects and rows.any()
        else problem.regressors[rows]
    )
