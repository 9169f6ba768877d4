"""Coordinate descent for penalised linear and binomial models (Friedman, Hastie and Tibshirani 2010)."""

from __future__ import annotations

import numpy as np

from textimate.core.compiled import vectorized_kernel
from textimate.core.frames import Array

_MOST_STEPS = 100
_MOST_SWEEPS = 200
_LONGEST_STEP = 3.0  # In log odds. Newton's step overshoots when it starts far from the answer.


@vectorized_kernel
def descend(
    features: Array,
    y: Array,
    weights: Array,
    penalties: Array,
    lasso: bool,
    binomial: bool,
    tolerance: float,
    beta: Array,
    fitted: Array,
) -> None:
    """Move `beta` and `fitted` to the minimum of sum(weights x loss) + sum(penalties x (b^2 / 2 or |b|)).

    `features` has a row for each feature. Cases of weight 0 teach nothing, but get their fitted value.
    """
    width, size = features.shape
    curve, target, residual = np.empty(size), np.empty(size), np.empty(size)
    stiffness, change = np.empty(width), np.empty(width)
    for _ in range(_MOST_STEPS):
        for i in range(size):
            mean = 1 / (1 + np.exp(-fitted[i])) if binomial else fitted[i]
            variance = max(mean * (1 - mean), 1e-7) if binomial else 1.0
            curve[i] = weights[i] * variance
            target[i] = residual[i] = (y[i] - mean) / variance
        for j in range(width):
            stiffness[j], change[j] = -1.0, 0.0
        sweep = 0
        for sweep in range(_MOST_SWEEPS):
            moved = 0.0
            for j in range(width):
                old = beta[j] + change[j]
                if old == 0 and (penalties[j] == np.inf or (lasso and sweep > 0)):
                    continue
                if stiffness[j] < 0:
                    total = 1e-300
                    for i in range(size):
                        total += curve[i] * features[j, i] * features[j, i]
                    stiffness[j] = total
                pull = stiffness[j] * old
                for i in range(size):
                    pull += curve[i] * features[j, i] * residual[i]
                if lasso:
                    step = np.copysign(max(abs(pull) - penalties[j], 0.0), pull) / stiffness[j] - old
                else:
                    step = pull / (stiffness[j] + penalties[j]) - old
                if step != 0:
                    for i in range(size):
                        residual[i] -= step * features[j, i]
                    change[j] = old + step - beta[j]
                    moved += stiffness[j] * step * step
            if moved < tolerance:
                break
        longest = _LONGEST_STEP
        for i in range(size):
            if binomial and weights[i] > 0:
                longest = max(longest, abs(target[i] - residual[i]))
        share = _LONGEST_STEP / longest
        for j in range(width):
            beta[j] += share * change[j]
        for i in range(size):
            fitted[i] += share * (target[i] - residual[i])
        if sweep == 0 and share == 1:
            return
