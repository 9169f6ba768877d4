"""How groups of texts word the same topic differently."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from textimate.core.frames import Array
from textimate.measures.topics.priors import smoothed

_SMOOTHING = 1e-3
_THRESHOLD = 2.0
"""In standard errors: the evidence that a group must show before it departs from a topic's usual wording."""


@dataclass(frozen=True)
class Wording:
    """A group's rate of a term in a topic is `base` x its `habits` x its `accents` (Eisenstein et al. 2011).

    `base` is terms by topics. `habits` is groups by terms: what a group says more in any topic. `accents` is
    groups by terms by topics. An L1 penalty on their logarithms leaves most habits and accents at 1.
    """

    base: Array
    habits: Array
    accents: Array

    @classmethod
    def shared(cls, base: Array, n_groups: int) -> Wording:
        return cls(base, np.ones((n_groups, len(base), 1)), np.ones((n_groups, 1, base.shape[1])))

    def term_topics(self) -> Array:
        """Probabilities of terms by topics, for one group after another."""
        if len(self.habits) == 1:
            return self.base
        rates = self.base * self.habits * self.accents
        return (rates / rates.sum(axis=1, keepdims=True)).reshape(-1, self.base.shape[1])

    def refitted(self, counts: Array) -> Wording:
        """One round of coordinate ascent on the Poisson likelihood of counts by group, term and topic."""
        if len(counts) == 1:
            return Wording(smoothed(counts[0], _SMOOTHING), self.habits, self.accents)
        departures = self.habits * self.accents
        exposure = (counts.sum(axis=1, keepdims=True) + 1e-9) / (self.base * departures).sum(
            axis=1, keepdims=True
        )
        base = (counts.sum(axis=0) + _SMOOTHING) / (exposure * departures).sum(axis=0)
        usual = exposure * base
        habits = _shrunk_ratio(
            counts.sum(axis=2, keepdims=True), (usual * self.accents).sum(axis=2, keepdims=True)
        )
        return Wording(base / base.sum(axis=0), habits, _shrunk_ratio(counts, usual * habits))

    def reordered(self, order: Array) -> Wording:
        return Wording(self.base[:, order], self.habits, self.accents[:, :, order])


def _shrunk_ratio(seen: Array, expected: Array) -> Array:
    """The Poisson rate ratio under an L1 penalty on its logarithm, which soft-thresholds the count."""
    penalty = _THRESHOLD * np.sqrt(np.minimum(expected, seen + 1) + 1)
    return np.clip(expected, seen - penalty, seen + penalty) / expected
