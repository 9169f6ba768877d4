"""The Dirichlet priors of a topic model, and how they are learned."""

from __future__ import annotations

from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
from scipy.special import digamma

from textimate.core.errors import TextimateError
from textimate.core.frames import Array

_ALPHA_RANGE = (0.005, 10.0)
_ETA_RANGE = (0.005, 1.0)


@dataclass(frozen=True)
class Dirichlet:
    """`alpha` smooths each text's shares and `eta` each topic's terms. Updates follow Minka (2000)."""

    alpha: Array
    eta: float
    learns_alpha: bool = True
    learns_eta: bool = True

    @classmethod
    def given(cls, k: int, alpha: float | None = None, eta: float | None = None) -> Dirichlet:
        """A prior that is None is learned."""
        for name, value in (("alpha", alpha), ("eta", eta)):
            if value is not None and not (isinstance(value, Real) and 1e-6 <= value <= 1e6):
                raise TextimateError(
                    f"{name} must be a number from 0.000001 to 1,000,000, or None to learn it, not {value!r}."
                )
        return cls(np.full(k, float(alpha or min(0.1, 5 / k))), eta or 0.03, alpha is None, eta is None)

    def with_alpha_from(self, tables: Array, lengths: Array) -> Dirichlet:
        mass = self.alpha.sum()
        alpha = tables / (digamma(lengths + mass) - digamma(mass)).sum()
        return replace(self, alpha=np.clip(alpha, *_ALPHA_RANGE))

    def with_eta_from(self, tables: float, sizes: Array, n_terms: int) -> Dirichlet:
        mass = self.eta * n_terms
        eta = tables / n_terms / (digamma(np.maximum(sizes, 0) + mass) - digamma(mass)).sum()
        return replace(self, eta=float(np.clip(eta, *_ETA_RANGE)))


def tables_of(counts: Array, prior: Array | float) -> Array:
    """By column, the expected draws from the prior behind whole counts (Antoniak 1974)."""
    return (prior * (digamma(counts.astype(np.float64) + prior) - digamma(prior))).sum(axis=0)


def smoothed(term_counts: Array, eta: float) -> Array:
    """Each topic's probabilities, as terms by topics."""
    weights = term_counts.astype(np.float64) + eta
    return np.divide(weights, weights.sum(axis=0), out=weights)
