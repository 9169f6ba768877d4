"""The topics of texts, once the topics themselves are fixed."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
from scipy.sparse import csc_matrix, csr_matrix

from textimate.core.frames import Array
from textimate.core.threads import parallel_map
from textimate.measures.topics import _kernels
from textimate.measures.topics._lanes import aligned_zeros, in_lanes, padded
from textimate.measures.topics.shards import rows_of

_BLOCK_CELLS = 1_000_000
_MOST_ROUNDS = 200


def text_blocks(indptr: Array, entries: int) -> list[slice]:
    """Consecutive texts with about so many entries each."""
    cuts = np.flatnonzero(np.diff(indptr[:-1] // max(entries, 1))) + 1
    return [slice(start, stop) for start, stop in pairwise([0, *cuts.tolist(), len(indptr) - 1])]


def text_counts(counts: csr_matrix, term_topics: Array, alpha: Array) -> Array:
    """Each text's expected number of tokens from each topic."""
    terms, prior = in_lanes(term_topics), in_lanes(alpha[None])[0]

    def infer(texts: slice) -> Array:
        some = counts[texts]
        chances = aligned_zeros(some.nnz, len(prior))
        return _kernels.fold_in(rows_of(some), terms, prior, _MOST_ROUNDS, chances)[:, : len(alpha)]

    found = np.concatenate(parallel_map(infer, text_blocks(counts.indptr, _BLOCK_CELLS // len(prior))))
    return np.maximum(found, 0, dtype=np.float64)


def text_shares(counts: csr_matrix, term_topics: Array, alpha: Array) -> Array:
    """Each text's posterior mean shares. A text without terms gets the prior's."""
    weights = text_counts(counts, term_topics, alpha)
    weights += alpha
    return np.divide(weights, weights.sum(axis=1, keepdims=True), out=weights)


def expected_term_counts(counts: csr_matrix, term_topics: Array, alpha: Array, rounds: int) -> Array:
    """The tokens of these texts, as counts of terms by topics."""
    terms, prior = in_lanes(term_topics), in_lanes(alpha[None])[0]
    chances = aligned_zeros(counts.nnz, padded(len(alpha)))

    def infer(texts: slice) -> None:
        own = chances[counts.indptr[texts.start] : counts.indptr[texts.stop]]
        _kernels.fold_in(rows_of(counts[texts]), terms, prior, rounds, own)

    parallel_map(infer, text_blocks(counts.indptr, _BLOCK_CELLS // len(prior)))
    entries = counts.data.astype(np.float32), counts.indices, np.arange(counts.nnz + 1)
    return (csc_matrix(entries, shape=(len(terms), counts.nnz)) @ chances)[:, : len(alpha)]
