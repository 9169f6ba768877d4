"""Each kernel against a plain version of its formula."""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.sparse import csr_matrix
from scipy.special import gammaln, softmax

from textimate.measures.topics import _chains, _kernels
from textimate.measures.topics._lanes import in_lanes, padded
from textimate.measures.topics.inference import text_counts
from textimate.measures.topics.shards import rows_of
from textimate.measures.topics.structural import Prior, posterior

COUNTS = csr_matrix(np.random.default_rng(0).poisson(0.8, (6, 9)))
ENTRIES = COUNTS.tocoo()
ETA = 0.05


def lanes(vector):
    return in_lanes(np.asarray(vector)[None])[0]


def whole_parts(chances):
    return in_lanes(np.round(chances * _kernels.WHOLE)).astype(np.uint16)


def tallies(chances):
    weighted = chances * ENTRIES.data[:, None]
    return np.eye(6)[ENTRIES.row].T @ weighted, np.eye(9)[ENTRIES.col].T @ weighted


@pytest.mark.parametrize(("k", "stride", "supervised"), [(3, 1, False), (20, 1.9, False), (17, 1, True)])
def test_a_sweep_is_the_leave_one_out_update(k, stride, supervised):
    chance = np.random.default_rng(k)
    stored = whole_parts(chance.dirichlet(np.ones(k), COUNTS.nnz))
    chances, alpha = stored[:, :k] / _kernels.WHOLE, chance.uniform(0.1, 1, k)
    effects, y, lengths = chance.normal(size=k), chance.normal(size=6), COUNTS.toarray().sum(axis=1)
    by_text, by_term = tallies(chances)
    extra = lanes(effects), *np.float32([y - by_text @ effects / lengths, np.full(6, 2), 1 / lengths])
    terms = in_lanes(by_term)
    given = in_lanes(by_text), terms, terms, lanes(by_term.sum(axis=0))
    priors = lanes(alpha), np.float32(ETA), np.float32(9 * ETA)
    _kernels.sweep(rows_of(COUNTS), stored, given, priors, np.float32(stride), extra if supervised else None)

    for text in range(6):
        by_text, by_term = tallies(chances)
        for entry in np.flatnonzero(ENTRIES.row == text):
            own = chances[entry]
            new = (by_text[text] - own + alpha) * (by_term[ENTRIES.col[entry]] - own + ETA)
            new /= by_term.sum(axis=0) + 9 * ETA
            if supervised:
                predicted = ((tallies(chances)[0][text] - own) @ effects + effects) / lengths[text]
                new *= np.exp(-2 * (y[text] - predicted) ** 2 / 2)
            new = np.maximum(own + stride * (new / new.sum() - own), 0)
            chances[entry] = new / new.sum()
    np.testing.assert_allclose(stored[:, :k] / _kernels.WHOLE, chances, atol=1e-3)
    np.testing.assert_allclose(terms[:, :k], tallies(chances)[1], atol=3e-3)


def test_certain_tokens_fill_tables_as_the_chinese_restaurant_does():
    chances, counts = whole_parts(np.eye(2)[[0, 0, 1, 1]]), np.float32([2, 1, 1, 5])
    seen = np.zeros((1, 2 * padded(2)), np.float32)
    tables = _kernels.expected_tables(np.int32([0, 0, 0, -1]), counts, chances, lanes([0.5, 0.5]), seen)
    np.testing.assert_allclose(tables[:2], [1 + 0.5 / 1.5 + 0.5 / 2.5, 1], rtol=1e-5)


def test_gibbs_sampling_visits_assignments_as_often_as_the_posterior_says():
    counts, k, alpha, eta = csr_matrix([[2, 1], [0, 1]]), 2, np.array([0.3, 0.9]), 0.4
    texts, words = [0, 0, 0, 1], [0, 0, 1, 1]

    def weight(topics):
        picks = np.eye(k)[list(topics)]
        by_text, by_term = np.eye(2)[texts].T @ picks, np.eye(2)[words].T @ picks
        sizes = gammaln(by_term.sum(axis=0) + 2 * eta).sum()
        return np.exp(gammaln(by_text + alpha).sum() + gammaln(by_term + eta).sum() - sizes)

    exact = np.array([weight(topics) for topics in product(range(k), repeat=4)])
    topics, by_text, by_term = (
        np.full(4, -1, np.int16),
        in_lanes(np.zeros((2, k))),
        in_lanes(np.zeros((2, k))),
    )
    rows, priors, visits = rows_of(counts), (lanes(alpha), np.float32(eta), np.float32(2 * eta)), np.zeros(16)
    for uniforms in np.random.default_rng(0).random((30_000, 4), np.float32):
        _kernels.sample(rows, topics, (by_text, by_term, by_term, by_term.sum(axis=0)), priors, uniforms)
        visits[topics @ [8, 4, 2, 1]] += 1
    np.testing.assert_allclose(visits / visits.sum(), exact / exact.sum(), atol=0.015)


@pytest.mark.parametrize("k", [3, 20])
def test_folding_in_reaches_the_leave_one_out_fixed_point(k):
    topics, alpha = np.random.default_rng(k).dirichlet(np.ones(9), k).T, np.full(k, 0.5)
    chances = np.full((COUNTS.nnz, k), 1 / k)
    for _ in range(300):
        chances = (tallies(chances)[0][ENTRIES.row] - chances + alpha) * topics[ENTRIES.col]
        chances /= chances.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(text_counts(COUNTS, topics, alpha), tallies(chances)[0], atol=0.01)


@pytest.mark.parametrize("k", [2, 5, 16, 17])
def test_laplace_finds_the_mode_and_its_curvature(k):
    chance = np.random.default_rng(k)
    topics, root = chance.dirichlet(np.ones(9), k), chance.normal(size=(k - 1, k - 1))
    prior = Prior(chance.normal(size=(6, k - 1)), root @ root.T / k + 0.3 * np.eye(k - 1))
    odds, covariances = posterior(COUNTS, topics.T, prior, spread=True)

    def loss(values):
        gap = values - prior.means[2]
        words = COUNTS[2].toarray()[0] @ np.log(softmax(np.append(values, 0)) @ topics)
        return gap @ np.linalg.solve(prior.covariance, gap) / 2 - words

    mode, steps = minimize(loss, prior.means[2]).x, 1e-3 * np.eye(k - 1)
    hessian = [
        [loss(mode + a + b) - loss(mode + a - b) - loss(mode - a + b) + loss(mode - a - b) for a in steps]
        for b in steps
    ]
    np.testing.assert_allclose(odds[2], mode, atol=1e-3)
    np.testing.assert_allclose(covariances[2], np.linalg.inv(np.array(hessian) / 4e-6), atol=2e-3)


def test_a_sentence_is_as_likely_as_the_dirichlet_multinomial_says():
    own = np.random.default_rng(1).dirichlet(np.ones(3), 6)
    by_term, found = COUNTS.T @ own, np.empty((6, 3))
    _chains.emissions(rows_of(COUNTS), np.ascontiguousarray(by_term), by_term.sum(axis=0), ETA, own, found)
    for sentence, words in enumerate(COUNTS.toarray()):
        rest = by_term - np.outer(words, own[sentence]) + ETA
        logs = (gammaln(rest + words[:, None]) - gammaln(rest)).sum(axis=0)
        logs -= gammaln(rest.sum(axis=0) + words.sum()) - gammaln(rest.sum(axis=0))
        np.testing.assert_allclose(found[sentence] / found[sentence].sum(), softmax(logs), rtol=1e-6)


def test_forward_backward_matches_a_sum_over_every_path():
    likely, alpha, stickiness = np.random.default_rng(2).random((4, 3)), np.array([1.0, 2, 3]), 0.4
    found = np.zeros((4, 3)), np.zeros((4, 3))
    _chains.chains(np.array([0, 4]), likely, alpha, stickiness, 1, found)
    start, exact = alpha / alpha.sum(), np.zeros((4, 3))
    moves = stickiness * np.eye(3) + (1 - stickiness) * start
    for path in map(list, product(range(3), repeat=4)):
        exact[range(4), path] += (
            start[path[0]] * moves[path[:-1], path[1:]].prod() * likely[range(4), path].prod()
        )
    np.testing.assert_allclose(found[0], exact / exact.sum(axis=1, keepdims=True))
