"""Ridge-penalised linear models for many folds and labels at once.

The weights are a sum of the training texts' features (the representer theorem), so conjugate gradients can
run on one number a text, however many terms there are. No texts x texts matrix is built. Every column is its
own problem with its own stopping point, so none can learn from another's labels.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

import numpy as np

from textimate.core.frames import Array

Loss = Literal["logistic", "hinge", "squared"]

_INTERCEPT = 0.1
"""The square of the constant feature, which moves the intercept from that of a model without features."""
_TOLERANCE = 5e-3
_MOST_STEPS = 300
_LINE_STEPS = 8
_LINE_TOLERANCE = 0.1
_TINY = np.float32(1e-30)


def fit_linear(
    gram: Callable[[Array], Array], y: Array, cells: Array, c: float, loss: Loss
) -> tuple[Array, Array, Array]:
    """Minimise c x the sum of cells x loss(y, f), plus |w|^2 / 2. It returns a, b and f.

    Here f = Xw + b, w = X'a and `gram(a)` = XX'a. Texts run along the first axis.
    """
    total = cells.sum(axis=0, dtype=np.float64)
    shares, sums = (cells / np.maximum(total, 1e-9)).astype(np.float32), (cells * y).sum(axis=0)
    start = sums / np.maximum(total, 1e-9)
    if loss != "squared":
        start = np.log((sums + 0.5) / (total - sums + 0.5)) if loss == "logistic" else 2 * start - 1

    def centred(duals: Array) -> Array:
        """The same for features less their means. That takes out the direction that slows the search most."""
        lift = duals.sum(axis=0)
        image = gram(duals - shares * lift)
        return image + (_INTERCEPT * lift - _dot(shares, image))

    # Solving for a scale less its mean keeps the digits of one that is far from 0.
    target, first = (y - start, np.zeros_like(start)) if loss == "squared" else (y, start)
    fitted = np.broadcast_to(first, cells.shape).astype(np.float32, order="C")
    duals = _conjugate_gradients(centred, target.astype(np.float32), np.float32(c) * cells, fitted, loss)
    lift = duals.sum(axis=0)
    duals -= shares * lift
    image = gram(duals)
    bias = start + _INTERCEPT * lift - _dot(shares, image)
    return duals, bias, image + bias


def _conjugate_gradients(
    gram: Callable[[Array], Array], y: Array, costs: Array, fitted: Array, loss: Loss
) -> Array:
    duals = np.zeros_like(costs)
    direction = moved = last_image = np.zeros_like(costs)
    slope, curve = _derivatives(fitted, y, loss)
    last_norm = first_norm = np.ones(costs.shape[1:], np.float32)
    active = np.ones(costs.shape[1:], bool)
    for step in range(_MOST_STEPS):
        gradient = costs * slope + duals
        image = gram(gradient)
        norm = _dot(gradient, image)
        first_norm = first_norm if step else norm
        active &= norm > np.maximum(_TOLERANCE**2 * first_norm, 1e-10)
        if not active.any():
            break
        # Polak and Ribière's rule, which restarts by itself.
        keep = active * np.maximum(norm - _dot(gradient, last_image), 0) / np.maximum(last_norm, 1e-10)
        direction, moved = keep * direction - gradient, keep * moved - image
        length, slope, curve = _line_search(
            lambda at: _derivatives(at, y, loss),
            (slope, curve),
            fitted,
            (duals, direction, moved * active),
            costs,
        )
        duals += length * direction
        fitted += length * moved
        last_image, last_norm = image, norm
    return duals


def _line_search(
    derivatives: Callable[[Array], tuple[Array, Array]],
    here: tuple[Array, Array],
    fitted: Array,
    line: tuple[Array, Array, Array],
    costs: Array,
) -> tuple[Array, Array, Array]:
    """Newton's steps, halved when they leave the bracket. It returns the length and the derivatives there."""
    (slope, curve), (duals, direction, moved) = here, line
    weighted = costs * moved
    squared = weighted * moved
    pull, stiffness = _dot(duals, moved), np.maximum(_dot(direction, moved), _TINY)
    length, low, high = np.zeros_like(pull), np.zeros_like(pull), np.full_like(pull, np.inf)
    first = rise = _dot(slope, weighted) + pull
    for _ in range(_LINE_STEPS):
        searching = (first < 0) & (abs(rise) > _LINE_TOLERANCE * abs(first))
        if not searching.any():
            break
        low, high = np.where(rise < 0, length, low), np.where(rise > 0, length, high)
        newton = length - rise / (_dot(curve, squared) + stiffness)
        length = np.where(
            searching, np.where((low < newton) & (newton < high), newton, (low + high) / 2), length
        )
        slope, curve = derivatives(fitted + length * moved)
        rise = _dot(slope, weighted) + pull + length * stiffness
    return length, slope, curve


def _derivatives(fitted: Array, y: Array, loss: Loss) -> tuple[Array, Array]:
    if loss == "logistic":
        chance = 0.5 + 0.5 * np.tanh(0.5 * fitted)
        return chance - y, chance * (1 - chance)
    if loss == "squared":
        return fitted - y, np.ones_like(fitted)
    sign = 2 * y - 1
    short = np.maximum(1 - sign * fitted, 0)  # The squared hinge, as in LIBLINEAR.
    return -2 * sign * short, np.float32(2) * (short > 0)


def _dot(left: Array, right: Array) -> Array:
    return np.einsum("i...,i...->...", left, right)
