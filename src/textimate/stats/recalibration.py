"""The best guess at each row's human code, from a measure's scores and the covariates.

A coded row's guess comes from the other coded rows (leave-one-out, as in Wu and Gagnon-Bartsch 2018), so
a guess never depends on whether its own row was coded. A poor guess costs precision, never validity.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit

from textimate.core.frames import Array
from textimate.core.threads import blocks
from textimate.stats.expressions import as_numbers, is_labels
from textimate.stats.groups import Grouping

MAX_TRAINING_ROWS = 10_000
_MAX_LABELS = 30
_MAX_BENT_SCORES = 3
_MAX_PRODUCTS = 12
_OFF = np.inf

# Ridge penalties on standardised features: the intercept, scores, their log odds, covariates, and the
# bends and products. The first candidates ignore the measure, for when it is useless.
_LINEAR = (
    (0, _OFF, _OFF, _OFF, _OFF),
    (0, _OFF, _OFF, 1, _OFF),
    (0, 0.1, _OFF, _OFF, _OFF),
    (0, 0.1, _OFF, 1, _OFF),
    (0, 0.1, _OFF, 200, _OFF),
    (0, 0.1, 5, 2, 5),
    (0, 200, _OFF, 200, _OFF),
)
_LOGISTIC = ((0, _OFF, 0.2, _OFF, _OFF), (0, _OFF, 0.2, 2, _OFF), (0, 2, 1, 8, 8))


@dataclass(frozen=True)
class Evidence:
    """What is known about every row, and which rows are coded."""

    scores: Sequence[Array]
    covariates: Sequence[Array]
    coded: Array
    """Row numbers."""
    weights: Array
    """How many rows each coded row stands for."""


@dataclass(frozen=True)
class Guess:
    values: Array
    leverage: Array
    """For each coded row, how far its own code would have pulled its guess."""


def score_columns(scores: pl.DataFrame) -> list[Array]:
    """Any scores as numbers. Labels become indicators, and a row without a score gets a constant."""
    columns = []
    for series in scores:
        if is_labels(series):
            keys = series.cast(pl.String).str.strip_chars().str.to_lowercase().alias("label")
            counts = keys.drop_nulls().value_counts().sort("count", "label", descending=[True, False])
            columns += [as_numbers(keys.eq_missing(label)) for label in counts["label"][:_MAX_LABELS]]
            continue
        values = as_numbers(series)
        failed = ~np.isfinite(values)
        if not failed.any():
            columns.append(values)
        elif not failed.all():
            columns += [np.where(failed, values[~failed].mean(), values), failed.astype(float)]
    return columns


def recalibrate(codes: Array, evidence: Evidence, rows: int) -> Guess:
    """Guess `codes`, which has a number for each coded row, for all `rows`.

    Of a few ridge regressions, the one with the least leave-one-out error is used.
    """
    training = slice(None, None, -(-len(codes) // MAX_TRAINING_ROWS))
    learned_from, target = evidence.coded[training], codes[training]
    weights = evidence.weights[training] / evidence.weights[training].mean()
    features = _Features(evidence, learned_from)
    matrix = features.matrix(learned_from)
    centres, spreads = matrix.mean(axis=0), matrix.std(axis=0)
    varies = spreads > 1e-9 * np.abs(centres)
    centres[0], varies[0] = 0, True
    spreads = np.where(varies & (spreads > 0), spreads, 1)
    matrix = (matrix - centres) / spreads
    bounds = codes.min(), codes.max()
    candidates = [(False, penalties) for penalties in _LINEAR]
    if is_binary(target) and 3 <= target.sum() <= len(target) - 3:
        candidates += [(True, penalties) for penalties in _LOGISTIC]
    fits = [
        _ridge(matrix, target, weights, np.where(varies, np.take(penalties, features.kinds), _OFF), logistic)
        for logistic, penalties in candidates
    ]
    # An error counts in the corrected estimate's variance by the square of its row's weight.
    best = min(fits, key=lambda fit: float(np.sum((weights * (target - fit.held_out.clip(*bounds))) ** 2)))
    slopes = best.coefficients / spreads
    values = (
        np.concatenate([features.combine(block, slopes) for block in blocks(rows, 32_768)]) - centres @ slopes
    )
    values = expit(values) if best.logistic else values
    values[learned_from] = best.held_out
    leverage = np.zeros(len(codes))
    leverage[training] = best.leverage
    return Guess(values.clip(*bounds), leverage)


def with_group_effects(guess: Guess, codes: Array, evidence: Evidence, groups: Grouping) -> Guess:
    """Add each group's mean error among its other coded rows, shrunk as a random effect."""
    coded = Grouping(groups.codes[evidence.coded], groups.count)
    errors = codes - guess.values[evidence.coded]
    sums, sizes = coded.sums(errors), coded.sizes
    pairs = np.sum(sizes * (sizes - 1))
    between = (sums @ sums - errors @ errors) / max(pairs, 1)
    variance = errors @ errors / len(errors)
    if between <= variance / np.sqrt(max(pairs, 1) / 2):  # Within a standard error of no effect.
        return guess
    ratio = max(variance / between - 1, 0.01)
    shifts = (sums / (sizes + ratio))[groups.codes]
    shifts[evidence.coded] = (sums[coded.codes] - errors) / (sizes[coded.codes] - 1 + ratio)
    return Guess((guess.values + shifts).clip(codes.min(), codes.max()), guess.leverage)


def is_binary(values: Array) -> bool:
    return bool(((values == 0) | (values == 1)).all())


class _Features:
    """The scores, their log odds, the covariates, and bends in the scores and products with covariates."""

    def __init__(self, evidence: Evidence, training: Array) -> None:
        self.scores, self.covariates = evidence.scores, evidence.covariates
        seen = [score[training] for score in self.scores]
        graded = [not is_binary(values) for values in seen]
        self.is_chance = [
            grade and values.min() >= 0 and values.max() <= 1
            for grade, values in zip(graded, seen, strict=True)
        ]
        self.recipes: list[tuple[int, int, float | None]] = [(0, 0, None)]
        self.recipes += [(kind, index, None) for kind in (1, 2) for index in range(len(seen))]
        self.recipes += [(3, index, None) for index in range(len(self.covariates))]
        if sum(graded) <= _MAX_BENT_SCORES:
            for index in np.flatnonzero(graded).tolist():
                self.recipes += [(4, index, knot) for knot in np.quantile(seen[index], (0.2, 0.5, 0.8))]
        if (products := len(seen) * len(self.covariates)) <= _MAX_PRODUCTS:
            self.recipes += [(4, index, None) for index in range(products)]
        self.kinds = [kind for kind, _, _ in self.recipes]
        self.middles = [
            [values[training].mean() for values in group] for group in (self.scores, self.covariates)
        ]

    def matrix(self, rows: Array) -> Array:
        return np.array([np.ones(len(rows)), *(self._column(*recipe, rows) for recipe in self.recipes[1:])]).T

    def combine(self, rows: slice, slopes: Array) -> Array:
        total = np.full(rows.stop - rows.start, slopes[0])
        for recipe, slope in zip(self.recipes[1:], slopes[1:], strict=True):
            if slope:
                total += slope * self._column(*recipe, rows)
        return total

    def _column(self, kind: int, index: int, knot: float | None, rows: Array | slice) -> Array:
        if kind == 3:
            return self.covariates[index][rows]
        if kind == 4 and knot is None:
            score, other = divmod(index, len(self.covariates))
            return (self.scores[score][rows] - self.middles[0][score]) * (
                self.covariates[other][rows] - self.middles[1][other]
            )
        values = self.scores[index][rows]
        if kind == 2 and self.is_chance[index]:
            values = values.clip(1e-3, 1 - 1e-3)
            return np.log(values / (1 - values))
        return values if knot is None else np.maximum(values - knot, 0)


@dataclass(frozen=True)
class _Ridge:
    coefficients: Array
    logistic: bool
    held_out: Array
    leverage: Array


def _ridge(matrix: Array, target: Array, weights: Array, penalties: Array, logistic: bool) -> _Ridge:
    """Leave-one-out guesses are exact for least squares, and one Newton step from the fit for a logit."""
    active = np.isfinite(penalties)
    matrix, penalties = matrix[:, active], penalties[active]
    slopes = np.zeros(len(penalties))
    if logistic:
        share = weights @ target / len(target)
        slopes[0] = np.log(share / (1 - share))
    for _ in range(25):
        index = matrix @ slopes
        fitted = expit(index) if logistic else index
        curvature = weights * fitted * (1 - fitted) if logistic else weights
        inverse = np.linalg.inv((matrix.T * curvature) @ matrix + np.diag(penalties + 1e-9))
        step = inverse @ (matrix.T @ (weights * (target - fitted)) - penalties * slopes)
        size = np.abs(step).max()
        slopes += step / max(size / 2, 1) if logistic else step
        if not logistic or size < 1e-2:
            break
    index = matrix @ slopes
    reach = np.einsum("ij,ij->i", matrix @ inverse, matrix)
    leverage = np.minimum(reach * curvature, 1 - 1e-9)
    held_out = index - reach * weights * (target - (expit(index) if logistic else index)) / (1 - leverage)
    coefficients = np.zeros(len(active))
    coefficients[active] = slopes
    return _Ridge(coefficients, logistic, expit(held_out) if logistic else held_out, leverage)
