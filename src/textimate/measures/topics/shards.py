"""A corpus cut into a grid of texts by terms, so that threads can share one set of counts.

Cells on one diagonal of the grid have no text and no term in common (Yan, Xu and Qi 2009). They run at
once, and the diagonals run in turn. The grid depends on the data alone, so the thread count changes nothing.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_matrix

from textimate.core.frames import Array
from textimate.core.threads import parallel_map
from textimate.measures.topics._kernels import Priors, Rows, Tallies
from textimate.measures.topics._lanes import aligned_zeros, in_lanes, padded
from textimate.measures.topics.priors import Dirichlet
from textimate.text.tokens import offsets_of

# From so many entries times topics, a grid with this many cells a side repays starting its threads.
_SIDES = ((250_000_000, 8), (40_000_000, 4), (2_000_000, 2), (0, 1))


@dataclass(frozen=True)
class Cell:
    number: int
    texts: slice
    terms: slice
    rows: Rows


def rows_of(counts: csr_matrix) -> Rows:
    """A count matrix in the one set of types that the kernels are compiled for."""
    return counts.indptr.astype(np.int64), counts.indices.astype(np.int32), counts.data.astype(np.float32)


class Sharded(ABC):
    """The counts of a collapsed estimator. Its rows are in the order `text_order` and `term_order`."""

    def __init__(self, counts: csr_matrix, k: int, prior: Dirichlet) -> None:
        self.k, self.prior = k, prior
        n_texts, n_terms = counts.shape
        side = next(side for work, side in _SIDES if counts.nnz * padded(k) >= work)
        # A short text gains nothing from being visited once for each of many cells.
        self.side = side = min(side, 4) if counts.nnz < 16 * n_texts else side
        by_use = np.argsort(-np.bincount(counts.indices, minlength=n_terms), kind="stable")
        self.text_order, text_parts = _dealt(np.arange(n_texts), side)
        self.term_order, term_parts = _dealt(by_use, side)
        self.term_places = np.argsort(self.term_order)

        def band(number: int) -> list[Cell]:
            texts = text_parts[number]
            some = counts[self.text_order[texts]]
            return [
                Cell(number * side + column, texts, terms, rows_of(some[:, self.term_order[terms]]))
                for column, terms in enumerate(term_parts)
            ]

        self.cells = [cell for cells in parallel_map(band, range(side)) for cell in cells]
        self.lengths = np.asarray(counts.sum(axis=1, dtype=np.float64)).ravel()[self.text_order]
        self.by_text, self.by_term = aligned_zeros(n_texts, padded(k)), aligned_zeros(n_terms, padded(k))
        self.by_topic = np.zeros(padded(k))
        self.seeded: tuple[tuple[Array, Array], Array] = ((by_use[:0], by_use[:0]), np.zeros(0))

    def start(self, term_topics: Array, seeded: csr_matrix | None) -> None:
        """Assign every token by a first guess at the counts. `seeded` holds lasting prior counts."""
        guess = in_lanes(term_topics[self.term_order])
        self.by_topic = guess.sum(axis=0, dtype=np.float64)
        self.sweep(guess)
        self.by_topic = self.by_term.sum(axis=0, dtype=np.float64)
        if seeded is not None:
            extra = seeded.tocoo()
            self.seeded = (self.term_places[extra.row], extra.col), extra.data
            self.by_term[self.seeded[0]] += extra.data

    def sweep(self, guess: Array | None = None) -> None:
        source = self.by_term if guess is None else guess
        eta = self.prior.eta
        priors = in_lanes(self.prior.alpha[None])[0], np.float32(eta), np.float32(eta * len(source))

        def visit(cell: Cell) -> Array:
            by_terms = source[cell.terms], self.by_term[cell.terms]
            tallies = self.by_text[cell.texts], *by_terms, self.by_topic.astype(np.float32)
            return self._update(cell, tallies, priors)

        for shift in range(self.side):
            diagonal = [self.cells[row * self.side + (row + shift) % self.side] for row in range(self.side)]
            self.by_topic += np.sum(parallel_map(visit, diagonal), axis=0)

    def term_counts(self) -> Array:
        """Terms by topics, in the corpus's own order and without the seed words' prior counts."""
        counts = self.by_term[:, : self.k].copy()
        counts[self.seeded[0]] -= self.seeded[1]
        return np.maximum(counts, 0, out=counts)[self.term_places]

    def learn_priors(self) -> None:
        """One step toward the most likely priors, judged on an even sample of the texts and the terms."""
        if self.prior.learns_alpha:
            step = len(self.by_text) // 1500 + 1
            self.prior = self.prior.with_alpha_from(self._text_tables(step), self.lengths[::step])
        if self.prior.learns_eta:
            step = len(self.by_term) // 1000 + 1
            # The commonest term of each part comes first in it, and would weigh too much in the sample.
            tables = self._term_tables(step, step // 2) * step
            self.prior = self.prior.with_eta_from(tables, self.by_topic[: self.k], len(self.by_term))

    @abstractmethod
    def _update(self, cell: Cell, tallies: Tallies, priors: Priors) -> Array:
        """Visit the tokens of one cell, and return the change in the counts by topic."""

    @abstractmethod
    def _text_tables(self, step: int) -> Array:
        """By topic, the draws from the prior in every `step`-th text."""

    @abstractmethod
    def _term_tables(self, step: int, first: int) -> float:
        """The draws from the prior for every `step`-th term."""


def _dealt(items: Array, hands: int) -> tuple[Array, list[slice]]:
    """The items dealt out like cards, one hand after another, and where each hand lies."""
    dealt = [items[hand::hands] for hand in range(hands)]
    bounds = offsets_of(np.array([len(hand) for hand in dealt])).tolist()
    return np.concatenate(dealt), [slice(start, stop) for start, stop in pairwise(bounds)]
