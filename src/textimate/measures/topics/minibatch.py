"""LDA for a corpus whose tokens' chances would not fit in memory."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from textimate.core.progress import progress
from textimate.measures.topics._lanes import padded
from textimate.measures.topics.inference import expected_term_counts
from textimate.measures.topics.priors import smoothed
from textimate.measures.topics.variational import Estimate, Problem, drift, fit_variational

_BATCH_CELLS = 25_000_000
_BATCHES_AT_FIRST = 6
_FEWEST_BATCHES = 8
_ROUNDS = 12
_MOST_PASSES = 30
_SETTLED = 5e-4


def fit_minibatch(problem: Problem) -> Estimate:
    """Fit a random sample in memory, then pass over every text in batches (Foulds et al. 2013).

    Each batch moves the topics by a shrinking step. The priors stay as the sample left them.
    """
    counts, chance = problem.counts, np.random.default_rng(problem.seed)
    n_texts, n_tokens = counts.shape[0], counts.sum()
    n_batches = min(max(_FEWEST_BATCHES, counts.nnz * padded(problem.k) // _BATCH_CELLS + 1), n_texts)
    sample = np.sort(chance.permutation(n_texts)[: max(_BATCHES_AT_FIRST * n_texts // n_batches, problem.k)])
    first = fit_variational(replace(problem, counts=counts[sample], iterations=None))
    term_counts = first.term_counts * np.float32(n_tokens / first.term_counts.sum(dtype=np.float64))
    seeded = 0 if problem.seeded is None else problem.seeded.toarray()
    steps, passes, settled = 0, 0, False
    with progress("Fitting topics in batches") as advance:
        while passes < (problem.iterations or _MOST_PASSES) and not settled:
            before = term_counts
            for texts in np.array_split(chance.permutation(n_texts), n_batches):
                sizes = term_counts.sum(axis=0, dtype=np.float64) + first.prior.eta * len(term_counts)
                term_topics = smoothed(term_counts, first.prior.eta) + seeded / sizes
                found = expected_term_counts(counts[np.sort(texts)], term_topics, first.prior.alpha, _ROUNDS)
                # The step starts at the sample's weight, and ends near that of one batch in a pass.
                step = max(1 / (_BATCHES_AT_FIRST + 1 + steps / 2), 1 / (2 * n_batches))
                term_counts = (1 - step) * term_counts + step * n_texts / len(texts) * found
                steps += 1
                advance(1)
            passes += 1
            settled = passes > 1 and drift(before, term_counts) < _SETTLED
    return Estimate(term_counts, first.prior, passes, settled)
