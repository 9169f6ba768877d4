"""Variational EM for the structural topic model (Roberts, Stewart and Airoldi 2016)."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_matrix

from textimate.core.frames import Array
from textimate.core.progress import progress
from textimate.core.threads import parallel_map
from textimate.measures.topics import _laplace
from textimate.measures.topics._lanes import aligned_zeros, in_lanes, padded
from textimate.measures.topics.content import Wording
from textimate.measures.topics.inference import text_blocks, text_counts
from textimate.measures.topics.priors import Dirichlet, smoothed
from textimate.measures.topics.shards import rows_of
from textimate.measures.topics.starts import one_blas_thread, random_start, spectral_start
from textimate.measures.topics.variational import SMALL_CORPUS, Variational, fits_in_memory

PRIOR_TEXTS = 0.1
"""The weight, in texts, of the prior that the covariates have no effect. It keeps the effects finite."""

_FEWEST_ITERATIONS, _MOST_ITERATIONS = 20, 500
_SETTLED = 1e-5
_WARM_UP_SWEEPS = 20
_ROUGH, _EXACT = 2e-3, 1e-8
_SHARDS = 8


@dataclass(frozen=True)
class Sample:
    """Texts with terms. The columns of `basis` are orthogonal, with mean square 1; `groups` count from 0."""

    counts: csr_matrix
    basis: Array
    groups: Array
    n_groups: int


@dataclass(frozen=True)
class Prior:
    """Of the log odds against the last topic: each text's mean, and the covariance."""

    means: Array
    covariance: Array


@dataclass(frozen=True)
class Fit:
    wording: Wording
    coefficients: Array
    covariance: Array
    group_sizes: Array
    """The tokens of each content group in each topic."""
    bounds: list[float]
    converged: bool

    @property
    def sizes(self) -> Array:
        return self.group_sizes.sum(axis=0)


def fit_structural(sample: Sample, k: int, seed: int, iterations: int | None, given: Array | None) -> Fit:
    """From `given` counts of terms by topics, or from a spectral start. A small corpus tries others too."""
    counts, chance = sample.counts, np.random.default_rng(seed)
    if given is not None:
        guesses = [given]
    else:
        starts = [spectral_start] + [random_start] * (7 if counts.nnz < SMALL_CORPUS else 0)
        guesses = [_warmed_up(counts, start(counts, k, None, chance)) for start in starts]
    with one_blas_thread():
        fits = [_maximize(sample, guess, iterations or _MOST_ITERATIONS) for guess in guesses]
    return max(fits, key=lambda fit: fit.bounds[-1])


def by_group(counts: csr_matrix, groups: Array, n_groups: int) -> csr_matrix:
    """The counts with a separate run of columns for each content group."""
    if n_groups == 1:
        return counts
    columns = counts.indices + np.repeat(groups, np.diff(counts.indptr)) * counts.shape[1]
    return csr_matrix((counts.data, columns, counts.indptr), shape=(len(groups), n_groups * counts.shape[1]))


def posterior(counts: csr_matrix, term_topics: Array, prior: Prior, *, spread: bool) -> tuple[Array, Array]:
    """Each text's log odds at their mode and, with `spread`, their covariances."""
    free = len(prior.covariance)
    terms, precision = in_lanes(term_topics), _in_topic_lanes(np.linalg.inv(prior.covariance))

    def infer(texts: slice) -> tuple[Array, Array]:
        means = _in_topic_lanes(prior.means[texts])
        found = means.copy(), np.zeros((len(means) if spread else 1, free, free)), terms[:0]
        _laplace.posteriors(rows_of(counts[texts]), terms, (means, precision), _EXACT, found)
        return found[0][:, :free], found[1]

    odds, covariances = zip(*parallel_map(infer, text_blocks(counts.indptr, 300_000 // free)), strict=True)
    return np.concatenate(odds, dtype=np.float64), np.concatenate(covariances)


def shares_of(odds: Array) -> Array:
    """The softmax of log odds against the last topic, along the last axis."""
    full = np.concatenate([odds, np.zeros((*odds.shape[:-1], 1), odds.dtype)], axis=-1)
    weights = np.exp(full - full.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def reordered(fit: Fit, order: Array) -> Fit:
    """The same model with its topics in another order, and so another topic as the base of the odds."""
    picks = np.eye(len(order))[:-1, order]
    change = picks[:, :-1] - picks[:, -1:]
    return replace(
        fit,
        wording=fit.wording.reordered(order),
        coefficients=fit.coefficients @ change,
        covariance=change.T @ fit.covariance @ change,
        group_sizes=fit.group_sizes[:, order],
    )


def _warmed_up(counts: csr_matrix, guess: Array) -> Array:
    """A few cheap sweeps of LDA do the work of many iterations of EM."""
    k = guess.shape[1]
    if not fits_in_memory(counts, k):
        return guess
    state = Variational(counts, k, Dirichlet.given(k))
    state.start(guess, None)
    state.converge(_WARM_UP_SWEEPS)
    return state.term_counts()


class _Texts:
    """Each text's log odds, in shards. A shard sums into its own counts, which are added in a fixed order."""

    def __init__(self, sample: Sample, term_topics: Array) -> None:
        counts, self.k = by_group(sample.counts, sample.groups, sample.n_groups), term_topics.shape[1]
        pairs = min(counts.nnz // max(8 * counts.shape[1], 20_000), _SHARDS // 2)
        self.shards = text_blocks(counts.indptr, counts.nnz // max(2 * pairs, 1) + 1)
        self.rows = [rows_of(counts[texts]) for texts in self.shards]
        logs = np.log(text_counts(sample.counts, term_topics, np.full(self.k, 0.3)) + 0.3)
        self._odds = _in_topic_lanes(logs[:, :-1] - logs[:, -1:])
        self.odds = self._odds[:, : self.k - 1]

    def expect(self, term_topics: Array, prior: Prior) -> tuple[float, Array, Array]:
        """The E-step: the bound, the summed covariances of the log odds, and counts of terms by topics."""
        terms, k = in_lanes(term_topics), self.k
        means, precision = _in_topic_lanes(prior.means), _in_topic_lanes(np.linalg.inv(prior.covariance))

        def visit(shard: int) -> tuple[float, Array, Array]:
            texts = self.shards[shard]
            found = self._odds[texts], np.zeros((1, k - 1, k - 1)), aligned_zeros(len(terms), padded(k))
            bound = _laplace.posteriors(self.rows[shard], terms, (means[texts], precision), _ROUGH, found)
            return bound, found[1][0], found[2][:, :k]

        bounds, spreads, tallies = zip(*parallel_map(visit, range(len(self.shards))), strict=True)
        constant = len(means) * np.linalg.slogdet(prior.covariance)[1] / 2
        return (
            float(sum(bounds) - constant),
            np.sum(spreads, axis=0),
            sum(tallies[1:], tallies[0].astype(float)),
        )


def _maximize(sample: Sample, guess: Array, most: int) -> Fit:
    """Stop, as R's stm does, once an iteration raises the bound by less than one part in 100,000.

    Laplace's bound is approximate, and can be flat at first while the topics still improve.
    """
    k = guess.shape[1]
    wording = Wording.shared(smoothed(guess, 0.01), sample.n_groups)
    texts = _Texts(sample, wording.base)
    coefficients, prior = _prevalence(sample.basis, texts.odds, len(sample.basis) * 0.3 * (np.eye(k - 1) + 1))
    bounds: list[float] = []
    settled = False
    with progress("Fitting topics") as advance:
        while len(bounds) < most and not settled:
            bound, spread, term_counts = texts.expect(wording.term_topics(), prior)
            term_counts = term_counts.reshape(sample.n_groups, -1, k)
            wording = wording.refitted(term_counts)
            coefficients, prior = _prevalence(sample.basis, texts.odds, spread)
            bounds.append(bound)
            settled = len(bounds) >= _FEWEST_ITERATIONS and bound - bounds[-3] < 2 * _SETTLED * abs(bound)
            advance(1)
    return Fit(wording, coefficients, prior.covariance, term_counts.sum(axis=1), bounds, settled)


def _prevalence(basis: Array, odds: Array, spread: Array) -> tuple[Array, Prior]:
    """The M-step for the prior. One imagined text with independent topics keeps the covariance invertible."""
    coefficients = basis.T @ odds / (len(basis) + PRIOR_TEXTS)
    means = basis @ coefficients
    residuals = odds - means
    scatter = residuals.T @ residuals + (spread + spread.T) / 2 + np.eye(odds.shape[1]) + 1
    return coefficients, Prior(means, scatter / (len(basis) + 1))


def _in_topic_lanes(matrix: Array) -> Array:
    """Rows of K - 1 values, padded as rows of K are."""
    return in_lanes(np.pad(matrix, ((0, 0), (0, 1))))
