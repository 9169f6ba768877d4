"""Double machine learning (Chernozhukov et al. 2018): the controls come out of the outcome and the features.

The learner is ridge regression on the controls, their splines and their products. It is linear in its
target, so one fit a fold serves the outcome and every feature, and millions of rows pass through in slices.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from textimate.core.frames import Array
from textimate.core.threads import blocks
from textimate.stats.groups import Grouping, grouping
from textimate.studies.content.history import History, within
from textimate.studies.predictors import check_width, members

_FOLDS = 5
_KNOTS = np.linspace(0, 1, 9)[1:-1]
_MOST_CROSSED = 24
_PENALTIES = np.logspace(-2, 5, 8)
_FEWEST_REPEATS = 30


@dataclass(frozen=True)
class Residuals:
    """Each cell's outcome and features, less what its group and its controls predict."""

    y: Array
    features: Array
    row_variance: float
    """The noise of one row or trial, or 0 if it cannot be told from the differences between texts."""
    leverage: Array
    """The share of each cell that the controls absorbed."""


def residuals_of(history: History, features: Array, seed: int) -> Residuals:
    cells, weights = history.cells, history.weights
    totals = cells.sums(weights)
    means = cells.sums(weights * history.y) / totals
    spread = float(weights @ np.square(history.y - means[cells.codes]))
    y, features = within(means, history.groups, totals), within(features, history.groups, totals)
    repeats, leverage = len(weights) - cells.count, np.zeros(cells.count)
    if history.controls:
        learner = _Learner(history, seed)
        y = y - learner.expected(learner.moments[:, :, None])[:, 0] / totals
        features -= learner.expected([sums.T @ features for sums in learner.sums]) / totals[:, None]
        explained, used = learner.within_cells(means, totals)
        spread, repeats = max(spread - explained, 0), repeats - used
        leverage = learner.leverage(totals) * (1 - 1 / cells.sizes)
    known = history.mean * (1 - history.mean) if history.binomial else 0.0
    return Residuals(y, features, spread / repeats if repeats >= _FEWEST_REPEATS else known, leverage)


class _Basis:
    """The controls as they are, and after them their splines and products."""

    def __init__(self, controls: Sequence[pl.Series]) -> None:
        self.labels = [grouping(series) for series in controls if series.dtype == pl.String]
        values = (series.to_numpy() for series in controls if series.dtype != pl.String)
        self.numbers = [(column - column.mean()) / (column.std() or 1) for column in values]
        knots = (np.unique(np.quantile(column, _KNOTS)) for column in self.numbers)
        self.knots = [at[(at > c.min()) & (at < c.max())] for at, c in zip(knots, self.numbers, strict=True)]
        self.plain = len(self.numbers) + sum(labels.count for labels in self.labels)
        check_width(self.plain)
        # With many levels, only the numbers are multiplied together.
        self.pairs = np.triu_indices(
            self.plain if self.plain <= _MOST_CROSSED else len(self.numbers[:_MOST_CROSSED])
        )

    def __call__(self, rows: slice) -> Array:
        dummies = (labels.codes[rows, None] == np.arange(labels.count) for labels in self.labels)
        plain = np.column_stack([*(column[rows] for column in self.numbers), *dummies]).astype(float)
        hinges = ((c[rows, None] - at).clip(0) for c, at in zip(self.numbers, self.knots, strict=True))
        return np.column_stack([plain, *hinges, plain[:, self.pairs[0]] * plain[:, self.pairs[1]]])


class _Learner:
    """Cross products by fold, from which each fold's rows are predicted by the other folds."""

    def __init__(self, history: History, seed: int) -> None:
        basis, cells, weights = _Basis(history.controls), history.cells, history.weights
        width = basis(slice(0, 1)).shape[1]
        check_width(width, _FOLDS * cells.count)
        slices = blocks(len(weights), max(4_000_000 // width, 1))
        groups = Grouping(history.groups.codes[cells.codes], history.groups.count)
        averaging = members(groups, weights / groups.sums(weights)[groups.codes]).tocsc()
        centres = sum(averaging[:, rows] @ basis(rows) for rows in slices)
        folds = np.random.default_rng(seed).permutation(len(weights)) % _FOLDS
        y = within(history.y, groups, weights)
        self.grams, self.moments = np.zeros((_FOLDS, width, width)), np.zeros((_FOLDS, width))
        self.sums = np.zeros((_FOLDS, cells.count, width))
        for rows in slices:
            centred = basis(rows) - centres[groups.codes[rows]]  # type: ignore[index]
            for fold in range(_FOLDS):
                own = folds[rows] == fold
                part, weight = centred[own], weights[rows][own]
                self.grams[fold] += part.T @ (part * weight[:, None])
                self.moments[fold] += (weight * y[rows][own]) @ part
                self.sums[fold] += members(Grouping(cells.codes[rows][own], cells.count), weight) @ part
        flexible = np.arange(width) >= basis.plain
        ridges = (np.diag(weights.mean() * np.where(flexible, penalty, 1e-3)) for penalty in _PENALTIES)
        self.ridge = min(ridges, key=self._held_out_error)

    def expected(self, moments: Sequence[Array] | Array) -> Array:
        """For targets with these cross products in each fold, each cell's weighted sum of predictions."""
        return np.hstack(list(self.sums)) @ np.vstack(self._slopes(moments, self.ridge))

    def within_cells(self, means: Array, totals: Array) -> tuple[float, int]:
        """The sum of squares that the controls explain among the rows of a cell, and its degrees."""
        sums, gram = self.sums.sum(axis=0), self.grams.sum(axis=0)
        values, axes = np.linalg.eigh(gram - sums.T @ (sums / totals[:, None]))
        real = values > 1e-9 * np.trace(gram)
        loadings = (self.moments.sum(axis=0) - means @ sums) @ axes[:, real]
        return float(np.sum(loadings**2 / values[real])), int(real.sum())

    def leverage(self, totals: Array) -> Array:
        sums = self.sums.sum(axis=0)
        return np.sum(sums * np.linalg.solve(self.grams.sum(axis=0) + self.ridge, sums.T).T, axis=1) / totals

    def _slopes(self, moments: Sequence[Array] | Array, ridge: Array) -> list[Array]:
        gram, total = self.grams.sum(axis=0) + ridge, np.sum(moments, axis=0)
        return [
            np.linalg.solve(gram - own, total - part) for own, part in zip(self.grams, moments, strict=True)
        ]

    def _held_out_error(self, ridge: Array) -> float:
        folds = zip(self._slopes(self.moments, ridge), self.grams, self.moments, strict=True)
        return sum(slope @ gram @ slope - 2 * slope @ moment for slope, gram, moment in folds)
