"""From a model's scores to probabilities, and from those to codes. Both are learned on held-out scores."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.measures.classifiers.scheme import Kind

Threshold: TypeAlias = Literal["tuned"] | float

FEWEST_TO_CALIBRATE = 40
_LEAST_SLOPE = 1e-3
_SLOPE_PRIOR, _OFFSET_PRIOR = 0.5, 0.05
"""Precisions of normal priors that leave the scores as they are. They steady a rare label's curve."""
_NEWTON_STEPS = 30
_PRIOR_POWERS = np.linspace(0, 0.8, 9)
_CLEAR_SIGNAL = 2.5


@dataclass(frozen=True)
class Calibration:
    """For each label: probability = link(slope x score + offset), and the threshold on it."""

    kind: Kind
    slopes: Array
    offsets: Array
    thresholds: Array

    def probabilities(self, scores: Array) -> Array:
        return _link(self.slopes * scores + self.offsets, self.kind)

    def calls(self, probabilities: Array) -> Array:
        """0 or 1 for each label. Among classes, the one that most exceeds its threshold is called."""
        if self.kind == "continuous":
            return probabilities
        called = probabilities > self.thresholds
        if self.kind == "classes":
            called = (probabilities / self.thresholds).argmax(axis=1)[:, None] == np.arange(len(self.slopes))
        return np.where(np.isnan(probabilities), np.nan, called)


@dataclass(frozen=True)
class Calibrator:
    kind: Kind
    threshold: Threshold
    by_rule: Array
    """The codes that apply wherever the score is above 0."""

    def __post_init__(self) -> None:
        if self.threshold == "tuned":
            return
        if isinstance(self.threshold, str) or not 0 < self.threshold < 1:
            raise TextimateError(f'threshold must be "tuned" or between 0 and 1, not {self.threshold!r}.')
        if self.kind == "classes" and len(self.by_rule) > 2 and self.threshold != 0.5:
            raise TextimateError(
                'With over two classes, threshold is "tuned", or 0.5 to take the most probable class.'
            )

    def fit(self, scores: Array, y: Array, weights: Array, near: Calibration | None = None) -> Calibration:
        """`weights` are the texts' sampling weights, and the search starts from `near`.

        Too few texts leave the scores as they are.
        """
        labels, used = y.shape[1], weights > 0
        slopes, offsets = np.ones(labels), np.zeros(labels)
        tuned = used.sum() >= FEWEST_TO_CALIBRATE
        if tuned:
            cells = np.isfinite(y[used]) * (weights[used] / weights[used].mean())[:, None]
            scores, y = scores[used].astype(np.float64), np.nan_to_num(y[used])
            slopes, offsets = (
                _line(scores, y, cells)
                if self.kind == "continuous"
                else _platt(scores, y, cells, self.kind, near)
            )
        thresholds = np.full(labels, 0.5 if self.threshold == "tuned" else self.threshold)
        if self.kind == "classes":
            thresholds[0] = 1 - thresholds[0]
        if tuned and self.threshold == "tuned" and self.kind != "continuous":
            tune = _class_thresholds if self.kind == "classes" else _code_thresholds
            thresholds = tune(_link(slopes * scores + offsets, self.kind), y, cells)
        if self.kind == "codes":
            thresholds = np.where(self.by_rule, _link(offsets, "codes"), thresholds)
        return Calibration(self.kind, slopes, offsets, thresholds)


def _link(logits: Array, kind: Kind) -> Array:
    if kind == "classes":
        raised = np.exp(logits - logits.max(axis=1, keepdims=True))
        return raised / raised.sum(axis=1, keepdims=True)
    return 0.5 + 0.5 * np.tanh(logits / 2) if kind == "codes" else logits


def _line(scores: Array, y: Array, cells: Array) -> tuple[Array, Array]:
    total = np.maximum(cells.sum(axis=0), 1e-9)
    mean_score, mean_y = (cells * scores).sum(axis=0) / total, (cells * y).sum(axis=0) / total
    centred = scores - mean_score
    slopes = (cells * centred * (y - mean_y)).sum(axis=0) / np.maximum(
        (cells * centred**2).sum(axis=0), 1e-300
    )
    slopes = slopes.clip(0)
    return slopes, mean_y - slopes * mean_score


def _platt(
    scores: Array, y: Array, cells: Array, kind: Kind, near: Calibration | None
) -> tuple[Array, Array]:
    """Platt's (1999) scaling, or its softmax form, by Newton's method. No slope may turn negative."""
    labels, diagonal = y.shape[1], np.arange(y.shape[1])
    prior, precision = np.repeat([1.0, 0.0], labels), np.repeat([_SLOPE_PRIOR, _OFFSET_PRIOR], labels)
    floor = np.repeat([_LEAST_SLOPE, -np.inf], labels)
    both, chosen, others = (
        np.hstack([scores, np.ones_like(scores)]),
        cells * y,
        cells * (1 - y) * (kind == "codes"),
    )

    def loss(curve: Array) -> tuple[float, Array]:
        chance = _link(curve[:labels] * scores + curve[labels:], kind)
        misfit = np.vdot(chosen + others, np.log(abs(1 - y - chance) + 1e-15))
        return precision @ (curve - prior) ** 2 / 2 - misfit, chance

    curve = np.append(near.slopes, near.offsets) if near else prior / np.tile(scores.std(axis=0).clip(1), 2)
    value, chance = loss(curve)
    for _ in range(_NEWTON_STEPS):
        errors = cells * (chance - y)
        gradient = np.append(_sums(errors, scores), errors.sum(axis=0)) + precision * (curve - prior)
        spread = cells * chance * (1 - chance if kind == "codes" else 1)
        leaning = spread * scores
        hessian = np.diag(np.append(_sums(leaning, scores), spread.sum(axis=0)) + precision)
        hessian[diagonal, diagonal + labels] = hessian[diagonal + labels, diagonal] = leaning.sum(axis=0)
        if kind == "classes":
            hessian -= np.hstack([leaning, spread]).T @ (both * np.tile(chance, 2))
        free = (curve > floor) | (gradient < 0)
        step = np.zeros_like(curve)
        step[free] = np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        if step @ gradient < 1e-4:
            break
        for length in 0.5 ** np.arange(20):
            trial = np.maximum(curve - length * step, floor)
            if (found := loss(trial))[0] < value:
                break
        curve, (value, chance) = trial, found
    return curve[:labels], curve[labels:]


def _code_thresholds(chance: Array, y: Array, cells: Array) -> Array:
    """For calibrated probabilities the best threshold is half the best F1 (Lipton et al. 2014).

    That is steadier than the best cut itself. It is averaged between each code's own F1 and the micro F1,
    so that rare codes are found without a flood of false alarms.
    """
    thresholds = np.full(y.shape[1], 0.5)
    # Where scores say nothing, the best F1 comes from calling every text, which is no use to anyone.
    total = np.maximum(cells.sum(axis=0), 1e-9)
    x, z = chance - _sums(cells, chance) / total, y - _sums(cells, y) / total
    informed = _sums(cells * x, z) * np.sqrt(total) > _CLEAR_SIGNAL * np.sqrt(
        _sums(cells * x, x) * _sums(cells * z, z)
    )
    own = _best_f1(chance, y, cells)
    if informed.any():
        micro = _best_f1(*(array[:, informed].reshape(-1, 1) for array in (chance, y, cells)))
        thresholds[informed] = (own[informed] + micro) / 4
    return thresholds


def _best_f1(chance: Array, y: Array, cells: Array) -> Array:
    order = np.argsort(-chance, axis=0)
    ranked, hits, calls = (np.take_along_axis(array, order, axis=0) for array in (chance, cells * y, cells))
    hits, ends_a_tie = hits.cumsum(axis=0), np.diff(ranked, axis=0, append=-1) < 0
    return (ends_a_tie * 2 * hits / np.maximum(calls.cumsum(axis=0) + hits[-1], 1e-9)).max(axis=0)


def _class_thresholds(chance: Array, y: Array, cells: Array) -> Array:
    """Each class's share to one power: 0 takes the most probable class, and more favours the rare ones.

    One number is tuned, for the sum of macro F1 and accuracy, and it must earn its place.
    """
    shares = (_sums(cells, y) + 0.5) / (cells[:, 0].sum() + 1)
    truth, weights, labels = y.argmax(axis=1), cells[:, 0], y.shape[1]

    def merit(power: float) -> float:
        called = (chance / shares**power).argmax(axis=1)
        hits = np.bincount(truth, weights * (called == truth), labels)
        both = np.bincount(truth, weights, labels) + np.bincount(called, weights, labels)
        return (2 * hits[both > 0] / both[both > 0]).mean() + hits.sum() / weights.sum() - 0.005 * power

    thresholds = shares ** max(_PRIOR_POWERS, key=merit)
    return thresholds / thresholds.sum()


def _sums(left: Array, right: Array) -> Array:
    return np.einsum("ij,ij->j", left, right)
