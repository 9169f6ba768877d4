"""Figures by which to judge topics. `topics` is always a matrix of probabilities, topics by terms."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_matrix

from textimate.core.frames import Array
from textimate.core.threads import blocks

TOP_TERMS = 10
_FREX_WEIGHT = 0.7


def top_columns(scores: Array, n: int) -> Array:
    """The columns of each row's `n` highest scores, the highest first."""
    n = min(n, scores.shape[1])
    best = np.sort(np.argpartition(-scores, n - 1, axis=1)[:, :n], axis=1)
    order = np.argsort(-np.take_along_axis(scores, best, axis=1), axis=1, kind="stable")
    return np.take_along_axis(best, order, axis=1)


def exclusivity(topics: Array) -> Array:
    """Each topic's part of a term's probability over all topics."""
    return topics / topics.sum(axis=0)


def frex(topics: Array) -> Array:
    """The harmonic mean of a term's rank by exclusivity and by probability (Bischof and Airoldi 2012)."""
    by_exclusivity, by_probability = _ranks(exclusivity(topics)), _ranks(topics)
    return 1 / (_FREX_WEIGHT / by_exclusivity + (1 - _FREX_WEIGHT) / by_probability)


def leading_terms(topics: Array, n: int = TOP_TERMS) -> list[Array]:
    """Each topic's `n` likeliest terms, less those that it holds only by smoothing."""
    return [
        best[topic[best] >= 0.02 * topic[best[0]]]
        for topic, best in zip(topics, top_columns(topics, n), strict=True)
    ]


def coherence(topics: Array, counts: csr_matrix, n: int = TOP_TERMS) -> Array:
    """Each topic's mean NPMI (Bouma 2009) over the pairs of its top terms, by the texts that hold them.

    A pair that never meets scores -1, and one with a term that the texts lack scores 0.
    """
    tops = top_columns(topics, n)
    needed, places = np.unique(tops, return_inverse=True)
    present = (counts[:, needed] > 0).astype(np.float64).tocsc()
    n_texts = max(np.count_nonzero(np.diff(counts.indptr)), 1)
    first, second = np.triu_indices(tops.shape[1], 1)
    scores = []
    for columns in places.reshape(tops.shape):
        shares = (present[:, columns].T @ present[:, columns]).toarray() / n_texts
        both, apart = shares[first, second], np.diag(shares)[first] * np.diag(shares)[second]
        npmi = np.where(apart == 0, 0.0, np.where(both == 0, -1.0, 1.0))
        some = (both > 0) & (both < 1)
        npmi[some] = np.log(both[some] / apart[some]) / -np.log(both[some])
        scores.append(npmi.mean())
    return np.array(scores)


def top_exclusivity(topics: Array) -> Array:
    """How far each topic's top terms are its own, from 1 / K to 1."""
    parts = exclusivity(topics)
    return np.array([parts[topic, best].mean() for topic, best in enumerate(leading_terms(topics))])


def cosines(topics: Array, others: Array) -> Array:
    lengths = np.linalg.norm(topics, axis=1), np.linalg.norm(others, axis=1)
    return topics @ others.T / np.outer(*lengths)


def matched(topics: Array, others: Array) -> tuple[Array, Array]:
    """For each topic, its partner in the best one-to-one matching, and their cosine."""
    from scipy.optimize import linear_sum_assignment

    similar = cosines(topics, others)
    rows, partners = linear_sum_assignment(similar, maximize=True)
    return partners, similar[rows, partners]


def halves(counts: csr_matrix, chance: np.random.Generator) -> tuple[csr_matrix, csr_matrix]:
    """Each token at random in one half or the other."""
    seen = counts.copy()
    seen.data = chance.binomial(counts.data, 0.5)
    seen.eliminate_zeros()
    return seen, counts - seen


def log_likelihood(counts: csr_matrix, shares: Array, topics: Array) -> float:
    """Of the tokens in `counts`, given each text's shares."""
    entries, terms = counts.tocoo(), np.ascontiguousarray(topics.T)
    return float(
        sum(
            entries.data[part]
            @ np.log(np.einsum("ij,ij->i", shares[entries.row[part]], terms[entries.col[part]]))
            for part in blocks(entries.nnz, 20_000)
        )
    )


def _ranks(scores: Array) -> Array:
    """The share of each row that is at or below each of its values."""
    return np.array([np.searchsorted(np.sort(row), row, side="right") for row in scores]) / scores.shape[1]
