"""First guesses at the topics, as counts of terms by topics."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from threadpoolctl import ThreadpoolController

from textimate.core.frames import Array

_MOST_TERMS = 6_000
_MOST_ENTRIES = 600_000
_ANCHOR_MASS = 0.7


def one_blas_thread() -> Any:
    """A block in which matrix products sum in one order on any number of cores, and leave them free."""
    return _libraries().limit(limits=1, user_api="blas")


def spectral_start(
    counts: csr_matrix, k: int, seeded: csr_matrix | None, chance: np.random.Generator
) -> Array:
    """Find an anchor word for each topic, and write every term as a mixture of anchors (Arora et al. 2013).

    The terms by terms matrix of co-occurrence is never built: its leading directions come from products
    with the count matrix. A seeded topic's anchor is the average of its seed words.
    """
    uses = term_uses(counts)
    favoured = uses if seeded is None else uses + uses.max() * (seeded.getnnz(axis=1) > 0)
    used = np.argsort(-favoured, kind="stable")[: min(np.count_nonzero(uses), max(_MOST_TERMS, 5 * k))]
    share = min(1.0, _MOST_ENTRIES / counts.nnz)
    texts = np.sort(chance.permutation(counts.shape[0])[: int(share * counts.shape[0]) + k])
    with one_blas_thread():
        points = _contexts(counts[texts][:, used].astype(np.float32), k, chance)
        given = np.zeros((0, points.shape[1]))
        if seeded is not None:
            weights = seeded[used].toarray().T
            given = (weights @ points)[weights.any(axis=1)] / weights.sum(axis=1)[weights.any(axis=1), None]
        # A rare word's context is mostly noise, which would make it look like a corner.
        common = max(5 * k, int(np.searchsorted(np.cumsum(uses[used]), _ANCHOR_MASS * uses.sum())))
        corners = _corners(points[:common], given, k)
        mixtures = np.zeros((len(uses), k), np.float32)
        mixtures[used] = np.maximum(points @ np.linalg.pinv(corners, rcond=1e-4), 0)
    return _as_counts(mixtures + 1e-3 * chance.uniform(0.5, 1.5, mixtures.shape), uses, seeded)


def random_start(counts: csr_matrix, k: int, seeded: csr_matrix | None, chance: np.random.Generator) -> Array:
    return _as_counts(chance.exponential(size=(counts.shape[1], k)), term_uses(counts), seeded)


def term_uses(counts: csr_matrix) -> Array:
    return np.bincount(counts.indices, counts.data, minlength=counts.shape[1])


@cache
def _libraries() -> Any:
    return ThreadpoolController()


def _contexts(counts: csr_matrix, k: int, chance: np.random.Generator) -> Array:
    """The words that each term occurs with, in `k` dimensions, by subspace iteration (Halko et al. 2011)."""
    uses = term_uses(counts).astype(np.float32)[:, None]
    weights = 1 / np.maximum(counts @ np.ones((counts.shape[1], 1), np.float32) - 1, 1)
    with_itself, scale = counts.T @ weights, 1 / np.sqrt(uses + 5)

    def cooccurrence(vectors: Array) -> Array:
        vectors = vectors * scale
        return scale * (counts.T @ (weights * (counts @ vectors)) - with_itself * vectors)

    basis = chance.standard_normal((counts.shape[1], k + 8), dtype=np.float32)
    for _ in range(2):
        basis = np.linalg.qr(cooccurrence(basis))[0]
    image = cooccurrence(basis)
    leading = np.linalg.eigh(basis.T @ image)[1][:, -k:]
    return image @ leading / (scale * np.maximum(uses, 1))


def _corners(points: Array, given: Array, k: int) -> Array:
    """The given corners, then each time the point farthest from the span of those before."""
    corners = np.zeros((k, points.shape[1]), np.float32)
    rest = np.vstack([given, points], dtype=np.float32)
    whole = rest.copy()
    for topic in range(k):
        sizes = np.einsum("ij,ij->i", rest, rest)
        best = topic if topic < len(given) else int(sizes.argmax())
        corners[topic] = whole[best]
        rest -= np.outer(rest @ rest[best], rest[best] / max(sizes[best], 1e-20))
    return corners


def _as_counts(mixtures: Array, uses: Array, seeded: csr_matrix | None) -> Array:
    if seeded is not None:
        words = np.flatnonzero(seeded.getnnz(axis=1))
        mixtures[words] = seeded[words].toarray()
    return mixtures * (uses / mixtures.sum(axis=1))[:, None]
