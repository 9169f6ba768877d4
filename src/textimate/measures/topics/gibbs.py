"""LDA by collapsed Gibbs sampling."""

from __future__ import annotations

import numpy as np
from scipy.special import gammaln

from textimate.core.frames import Array
from textimate.core.progress import progress
from textimate.measures.topics import _kernels
from textimate.measures.topics.priors import tables_of
from textimate.measures.topics.shards import Cell, Sharded
from textimate.measures.topics.starts import spectral_start
from textimate.measures.topics.variational import Estimate, Problem

_MOST_SWEEPS = 2_000
_WINDOW = 100
_SETTLED = 5e-3
"""The gain in log probability for each token, over a window, below which the chain has stopped climbing."""


class Gibbs(Sharded):
    def __init__(self, problem: Problem, chance: np.random.Generator) -> None:
        super().__init__(problem.counts, problem.k, problem.prior)
        self.topics = [np.full(int(cell.rows[2].sum(dtype=np.float64)), -1, np.int16) for cell in self.cells]
        self.streams = chance.spawn(len(self.cells))

    def average(self, sweeps: int) -> Array:
        """Run some sweeps, and return the mean of the counts after every fifth and after the last."""
        sums, samples = np.zeros((len(self.by_term), self.k)), 0
        for left in reversed(range(sweeps)):
            self.sweep()
            if left % 5 == 0:
                sums, samples = sums + self.term_counts(), samples + 1
            if left % 10 == 0:
                self.learn_priors()
        return sums / samples

    def log_probability(self) -> float:
        """Of the words and their topics, with the shares and the topics' probabilities integrated out."""
        alpha, eta, n_terms = self.prior.alpha, self.prior.eta, len(self.by_term)
        (texts, in_text), (terms, in_term) = np.nonzero(self.by_text), np.nonzero(self.by_term)
        return float(
            _rising(alpha[in_text], self.by_text[texts, in_text])
            - _rising(alpha.sum(), self.lengths)
            + _rising(eta, self.by_term[terms, in_term])
            - _rising(eta * n_terms, self.by_topic)
        )

    def _update(self, cell: Cell, tallies: _kernels.Tallies, priors: _kernels.Priors) -> Array:
        topics = self.topics[cell.number]
        uniforms = self.streams[cell.number].random(len(topics), np.float32)
        return _kernels.sample(cell.rows, topics, tallies, priors, uniforms)

    def _text_tables(self, step: int) -> Array:
        return tables_of(self.by_text[::step, : self.k], self.prior.alpha)

    def _term_tables(self, step: int, first: int) -> float:
        return float(tables_of(self.by_term[first::step, : self.k], self.prior.eta).sum())


def _rising(start: Array | float, steps: Array) -> float:
    """The sum of the logarithms of rising factorials."""
    return float((gammaln(start + steps.astype(np.float64)) - gammaln(start)).sum())


def fit_gibbs(problem: Problem) -> Estimate:
    """Sample until the chain stops climbing, and return the mean over the last window of sweeps."""
    chance = np.random.default_rng(problem.seed)
    state = Gibbs(problem, chance)
    state.start(spectral_start(problem.counts, problem.k, problem.seeded, chance), problem.seeded)
    most = problem.iterations or _MOST_SWEEPS
    done, settled, height = 0, False, -np.inf
    with progress("Sampling topics") as advance:
        while done < most and not settled:
            sweeps = (most - done) % _WINDOW or _WINDOW
            before, counts, height = height, state.average(sweeps), state.log_probability()
            done += sweeps
            settled = done > 2 * _WINDOW and height - before < _SETTLED * state.lengths.sum()
            advance(sweeps)
    return Estimate(counts, state.prior, done, settled)
