"""Bayesian ridge regression with a prior variance for each block, set by the marginal likelihood.

The update is MacKay's (1992). It runs on a square matrix no larger than the rows or the features.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from textimate.core.frames import Array
from textimate.core.threads import blocks

_MOST_STEPS = 25
_SETTLED = 0.5  # A change in twice the log likelihood that no prediction would notice.
_PRIOR_SIGNAL = 0.2


@dataclass(frozen=True)
class Posterior:
    mean: Array
    prior: Array
    """Each feature's variance."""
    learned: Array
    """The posterior covariance is diag(prior) - learned' learned."""

    def variance(self, features: Array) -> Array:
        features = features.astype(np.float64)
        return (np.square(features) @ self.prior - np.square(features @ self.learned.T).sum(axis=1)).clip(0)


class Evidence:
    """Rows whose noise has equal variance. `df` counts those that earlier steps have not used up."""

    def __init__(self, features: Array, y: Array, widths: Sequence[int], df: float) -> None:
        self.total, self.df, self.widths = float(y @ y), df, widths
        if len(features) > features.shape[1]:
            features, y = _compressed(features, y)
        self.features, self.y = features.astype(np.float64), y

    def tune(self, least_noise: float) -> Array:
        """Each block's prior variance, and last the noise's. One case's worth of a guess steadies each."""
        parts = np.split(self.features, np.cumsum(self.widths)[:-1], axis=1)
        kernels = np.array([part @ part.T for part in parts])
        sizes = np.array([np.trace(kernel) or np.inf for kernel in kernels])
        guess = np.append(_PRIOR_SIGNAL * self.total / len(sizes) / sizes, self.total / self.df)
        variances, unexplained = guess, max(self.total - self.y @ self.y, 0)
        for _ in range(_MOST_STEPS):
            *priors, noise = variances
            covariance = np.tensordot(priors, kernels, 1)
            lower = linalg.lapack.dpotri(_cholesky(covariance, noise), lower=True, overwrite_c=True)[0]
            duals = linalg.blas.dsymv(1.0, lower, self.y, lower=True)
            traces = [
                2 * np.vdot(lower.T, kernel) - lower.diagonal() @ kernel.diagonal() for kernel in kernels
            ]
            used = np.multiply(priors, traces)
            counts = np.append(used, max(self.df - used.sum(), 0)) + 1
            squares = variances**2 * [*(duals @ kernel @ duals for kernel in kernels), duals @ duals]
            squares[-1] += unexplained
            last, variances = variances, (squares + guess) / counts
            variances[-1] = max(variances[-1], least_noise)
            if counts @ np.square(variances / (last + 1e-300) - (last > 0)) < _SETTLED:
                break
        return variances

    def posterior(self, variances: Array) -> Posterior:
        prior = np.repeat(variances[:-1], self.widths)
        scaled = self.features * np.sqrt(prior)
        factor = _cholesky(scaled @ scaled.T, variances[-1])
        learned = linalg.solve_triangular(factor, self.features * prior, lower=True, check_finite=False)
        return Posterior(learned.T @ linalg.solve_triangular(factor, self.y, lower=True), prior, learned)


def _compressed(features: Array, y: Array) -> tuple[Array, Array]:
    """As many rows as there are features, with the same cross products."""
    gram, moments = np.zeros((features.shape[1],) * 2), np.zeros(features.shape[1])
    for rows in blocks(len(y), 4096):
        part = features[rows].astype(np.float64)
        gram += part.T @ part
        moments += y[rows] @ part
    factor = _cholesky(gram, 1e-10 * gram.diagonal() + 1e-300)
    return factor.T, linalg.solve_triangular(factor, moments, lower=True)


def _cholesky(square: Array, diagonal: Array | float) -> Array:
    square[np.diag_indices_from(square)] += diagonal
    return linalg.cholesky(square.T, lower=True, overwrite_a=True, check_finite=False)
