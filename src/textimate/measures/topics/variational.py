"""LDA by collapsed variational Bayes, with every token's chances in memory."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy.sparse import csr_matrix

from textimate.core.frames import Array
from textimate.core.progress import progress
from textimate.core.threads import parallel_map
from textimate.measures.topics import _kernels
from textimate.measures.topics._lanes import aligned_zeros, in_lanes, padded
from textimate.measures.topics.priors import Dirichlet
from textimate.measures.topics.shards import Cell, Sharded
from textimate.measures.topics.starts import random_start, spectral_start

SMALL_CORPUS = 6_000
"""Below this many entries in the count matrix, one start is a gamble and several cost next to nothing."""

State = TypeVar("State", bound="Variational")

_STRIDE, _LONG_STRIDES = 1.9, 120
_SWEEPS_A_CHECK = 6  # Even, because an over-relaxed update swings from side to side.
_FEWEST_SWEEPS, _MOST_SWEEPS = 48, 500
_MOST_BYTES = 2_000_000_000
_SETTLED = 1.5e-3
_DISCOUNT = 0.45


@dataclass(frozen=True)
class Problem:
    """What any estimator of LDA is given. `seeded` holds prior counts of terms by topics."""

    counts: csr_matrix
    k: int
    prior: Dirichlet
    seed: int
    seeded: csr_matrix | None = None
    iterations: int | None = None


@dataclass(frozen=True)
class Estimate:
    term_counts: Array
    prior: Dirichlet
    iterations: int
    converged: bool


class Variational(Sharded):
    def __init__(self, counts: csr_matrix, k: int, prior: Dirichlet) -> None:
        super().__init__(counts, k, prior)
        self.chances = [aligned_zeros(len(cell.rows[1]), padded(k), np.uint16) for cell in self.cells]
        self.stride = 1.0

    def converge(self, most: int) -> tuple[int, bool]:
        """Sweep until the topics stop moving. Returns the number of sweeps, and whether they stopped.

        The likelihood is flat long before the top words settle, so it is no guide to when to stop.
        """
        done, settled, before = 0, False, self.term_counts()
        with progress("Fitting topics") as advance:
            while done < most - 2 and not settled:
                self.sweep()
                done += 1
                # Where long strides have not settled the topics by now, they are what keeps them moving.
                self.stride = _STRIDE if done < _LONG_STRIDES else 1.0
                advance(1)
                if done % _SWEEPS_A_CHECK == 0:
                    self.learn_priors()
                    now = self.term_counts()
                    settled, before = done >= _FEWEST_SWEEPS and drift(before, now) < _SETTLED, now
        self.stride = 1.0
        for _ in range(last := min(2, most)):
            self.sweep()
        return done + last, settled

    def left_out_likelihood(self) -> float:
        """The log probability of each token given all the others, summed."""
        prior, sums = self.prior, 0.0
        sizes = self.by_topic[: self.k] + prior.eta * len(self.by_term)
        for cell, chances in zip(self.cells, self.chances, strict=True):
            own, texts = chances[:, : self.k] / _kernels.WHOLE, texts_of(cell)
            in_text = np.maximum(self.by_text[texts, : self.k] - own, 0) + prior.alpha
            in_topic = np.maximum(self.by_term[cell.terms][cell.rows[1], : self.k] - own, 0) + prior.eta
            chance = (in_text * in_topic / np.maximum(sizes - own, prior.eta)).sum(axis=1)
            sums += cell.rows[2] @ np.log(chance / in_text.sum(axis=1))
        return float(sums)

    def _update(self, cell: Cell, tallies: _kernels.Tallies, priors: _kernels.Priors) -> Array:
        chances, stride = self.chances[cell.number], np.float32(self.stride)
        return _kernels.sweep(cell.rows, chances, tallies, priors, stride, None)

    def _text_tables(self, step: int) -> Array:
        places = _every(len(self.by_text), step, 0)
        bands = [self.cells[row * self.side : (row + 1) * self.side] for row in range(self.side)]
        owners = [np.repeat(places[cell.texts], np.diff(cell.rows[0])) for cell in self.cells]
        return self._tables(bands, owners, self.prior.alpha, places.max() + 1) * self._discount()

    def _discount(self) -> float:
        """A text's uncertain tokens fall into one topic together, so their chances overcount its tables.

        The discount is none when every token's topic is certain. Its size brings alpha near Gibbs sampling's.
        """
        some = np.concatenate([cell[:: len(cell) * len(self.cells) // 2_000 + 1] for cell in self.chances])
        certainty = np.square(some / _kernels.WHOLE).sum(axis=1).mean()
        return float(1 - _DISCOUNT * (1 - certainty) ** 2)

    def _term_tables(self, step: int, first: int) -> float:
        places = _every(len(self.by_term), step, first)
        bands = [self.cells[column :: self.side] for column in range(self.side)]
        owners = [places[cell.terms].take(cell.rows[1]) for cell in self.cells]
        return float(self._tables(bands, owners, np.full(self.k, self.prior.eta), places.max() + 1).sum())

    def _tables(self, bands: list[list[Cell]], owners: list[Array], prior: Array, n_owners: int) -> Array:
        seen, weights = aligned_zeros(n_owners, 2 * padded(self.k)), in_lanes(prior[None])[0]

        def count(cell: Cell) -> Array:
            number = cell.number
            return _kernels.expected_tables(owners[number], cell.rows[2], self.chances[number], weights, seen)

        found = parallel_map(lambda band: [count(cell) for cell in band], bands)
        return np.array(found, np.float64).sum(axis=(0, 1))[: self.k]


def fits_in_memory(counts: csr_matrix, k: int) -> bool:
    return (2 * counts.nnz + 4 * counts.shape[0]) * padded(k) <= _MOST_BYTES


def fit_variational(problem: Problem) -> Estimate:
    state, sweeps, settled = best_state(problem, Variational)
    return Estimate(state.term_counts(), state.prior, sweeps, settled)


def best_state(problem: Problem, kind: type[State]) -> tuple[State, int, bool]:
    """The fit from a spectral start or, in a small corpus, the best of that and some random ones."""
    chance = np.random.default_rng(problem.seed)
    starts = [spectral_start] + [random_start] * (4 if problem.counts.nnz < SMALL_CORPUS else 0)
    fits = []
    for start in starts:
        state = kind(problem.counts, problem.k, problem.prior)
        state.start(start(problem.counts, problem.k, problem.seeded, chance), problem.seeded)
        fits.append((state, *state.converge(problem.iterations or _MOST_SWEEPS)))
    return max(fits, key=lambda fit: fit[0].left_out_likelihood()) if len(fits) > 1 else fits[0]


def drift(before: Array, after: Array) -> float:
    """One less the cosine between a topic's counts before and after, which its top words rule, averaged."""
    both = np.einsum("ij,ij->j", before, after)
    sizes = np.einsum("ij,ij->j", before, before).astype(np.float64) * np.einsum("ij,ij->j", after, after)
    return float(np.mean(1 - (both + 1e-6) / (np.sqrt(sizes) + 1e-6)))


def texts_of(cell: Cell) -> Array:
    """The text of each of a cell's entries."""
    return np.repeat(np.arange(cell.texts.start, cell.texts.stop), np.diff(cell.rows[0]))


def _every(length: int, step: int, first: int) -> Array:
    """Numbers from 0 at every `step`-th place, and -1 elsewhere."""
    places = np.full(length, -1, np.int32)
    places[first::step] = np.arange(len(places[first::step]))
    return places
