"""The inner loops of latent Dirichlet allocation. Every matrix has one column a topic, padded to `LANES`."""

from __future__ import annotations

import numpy as np

from textimate.core.compiled import inlined, kernel
from textimate.core.frames import Array
from textimate.measures.topics._lanes import LANES, larger, load, splat, store, total

WHOLE = 16384.0
"""A token's chances over the topics are kept as uint16 parts of this. Sums of such parts are exact."""

Rows = tuple[Array, Array, Array]
"""The `indptr`, `indices` and float32 `data` of a count matrix."""
Tallies = tuple[Array, Array, Array, Array]
"""Counts by text and topic; by term and topic, to read; the same, to write; and by topic."""
Priors = tuple[Array, np.float32, np.float32]
"""Alpha for each topic, eta, and eta times the number of terms."""


@kernel
def sweep(
    rows: Rows,
    chances: Array,
    tallies: Tallies,
    priors: Priors,
    stride: np.float32,
    outcome: tuple[Array, Array, Array, Array] | None,
) -> Array:
    """One pass of zero-order collapsed variational Bayes (Asuncion et al. 2009). Returns the change by topic.

    A `stride` above 1 over-relaxes each update. `outcome` holds each topic's weight, and each text's
    residual, precision and 1 / length.
    """
    indptr, indices, counts = rows
    by_text, by_term, new_by_term, by_topic = tallies
    alpha, eta, eta_sum = priors
    width = len(alpha)
    before, scale, weights, change = np.zeros((4, width), np.float32)
    zero, part = splat(0), splat(1 / WHOLE)
    for text in range(len(indptr) - 1):
        if indptr[text] == indptr[text + 1]:
            continue
        row = text * width
        # Entries read the text's counts as they were before it, so that none waits for the one before.
        for k in range(0, width, LANES):
            store(before, k, load(by_text, row + k))
            store(scale, k, splat(1) / (larger(load(by_topic, k) + load(change, k), zero) + splat(eta_sum)))
        for entry in range(indptr[text], indptr[text + 1]):
            term, cell, sums = indices[entry] * width, entry * width, zero
            for k in range(0, width, LANES):
                own = load(chances, cell + k) * part
                in_text = larger(load(before, k) - own, zero) + load(alpha, k)
                in_topic = (larger(load(by_term, term + k) - own, zero) + splat(eta)) * load(scale, k)
                sums = sums + store(weights, k, in_text * in_topic)
            mass = total(sums)
            if outcome is not None:
                effects, residuals, precisions, fractions = outcome
                pull = _dot(chances, cell, effects) * fractions[text] / WHOLE
                mass = _tilt(weights, effects, residuals[text] + pull, precisions[text], fractions[text])
            forward, back, sums = splat(stride / mass), splat(stride - np.float32(1)) * part, zero
            for k in range(0, width, LANES):
                relaxed = load(weights, k) * forward - load(chances, cell + k) * back
                sums = sums + store(weights, k, larger(relaxed, zero))
            to_parts, times = splat(np.float32(WHOLE) / total(sums)), splat(counts[entry]) * part
            for k in range(0, width, LANES):
                old = load(chances, cell + k)
                moved = (store(chances, cell + k, load(weights, k) * to_parts + splat(0.5)) - old) * times
                store(by_text, row + k, load(by_text, row + k) + moved)
                store(new_by_term, term + k, load(new_by_term, term + k) + moved)
            if outcome is not None:
                new_pull = _dot(chances, cell, effects) * fractions[text] / WHOLE
                residuals[text] += counts[entry] * (pull - new_pull)
        for k in range(0, width, LANES):
            store(change, k, load(change, k) + (load(by_text, row + k) - load(before, k)))
    return change


@inlined
def _dot(matrix: Array, start: int, vector: Array) -> float:
    sums = splat(0)
    for k in range(0, len(vector), LANES):
        sums = sums + load(matrix, start + k) * load(vector, k)
    return total(sums)


@inlined
def _tilt(weights: Array, effects: Array, residual: float, precision: float, fraction: float) -> float:
    """Multiply each topic's weight by the outcome's likelihood, were the token in that topic."""
    sums = splat(0)
    for k in range(0, len(weights), LANES):
        pull = load(effects, k) * splat(fraction)
        power = pull * (splat(residual) - pull * splat(0.5)) * splat(precision / 64)
        power = splat(0) - larger(splat(0) - larger(power, splat(-0.3)), splat(-0.3))
        # exp(x) is the 64th power of exp(x / 64), for which three terms of the series are enough.
        factor = splat(1) + power + power * power * splat(0.5)
        for _ in range(6):
            factor = factor * factor
        sums = sums + store(weights, k, load(weights, k) * factor)
    return total(sums)


@kernel
def expected_tables(owners: Array, counts: Array, chances: Array, prior: Array, seen: Array) -> Array:
    """By topic, the expected number of draws from a Dirichlet prior, as against from earlier tokens.

    This is the count of tables in Teh, Kurihara and Welling (2007), built up one token at a time. `seen`
    holds each owner's chance of having a token in each topic so far, and its expected count. An entry
    whose owner is negative is skipped.
    """
    width = len(prior)
    tables, one = np.zeros(width, np.float32), splat(1)
    for entry in range(len(owners)):
        row = owners[entry] * 2 * width
        for _ in range(int(min(counts[entry], 1000)) if row >= 0 else 0):
            for k in range(0, width, LANES):
                chance = load(chances, entry * width + k) * splat(1 / WHOLE)
                used, count = load(seen, row + k), load(seen, row + width + k)
                weight = load(prior, k) * used
                fresh = one - used + used * weight / (weight + count + splat(1e-12))
                store(tables, k, load(tables, k) + chance * fresh)
                store(seen, row + k, used + (one - used) * chance)
                store(seen, row + width + k, count + chance)
    return tables


@kernel
def sample(rows: Rows, topics: Array, tallies: Tallies, priors: Priors, uniforms: Array) -> Array:
    """One pass of collapsed Gibbs sampling (Griffiths and Steyvers 2004). A token's first topic is -1."""
    indptr, indices, counts = rows
    by_text, by_term, new_by_term, by_topic = tallies
    alpha, eta, eta_sum = priors
    width, last = len(alpha), np.count_nonzero(alpha) - 1
    weights, change = np.zeros((2, width), np.float32)
    token = 0
    for text in range(len(indptr) - 1):
        for entry in range(indptr[text], indptr[text + 1]):
            term = indices[entry]
            for _ in range(int(counts[entry])):
                topic = topics[token]
                if topic >= 0:
                    by_text[text, topic] -= 1
                    new_by_term[term, topic] -= 1
                    change[topic] -= 1
                sums = splat(0)
                for k in range(0, width, LANES):
                    in_text = load(by_text, text * width + k) + load(alpha, k)
                    in_topic = load(by_term, term * width + k) + splat(eta)
                    size = larger(load(by_topic, k) + load(change, k), splat(0)) + splat(eta_sum)
                    sums = sums + store(weights, k, in_text * in_topic / size)
                left, topic = uniforms[token] * total(sums), 0
                while topic + LANES <= last and left >= total(load(weights, topic)):
                    left -= total(load(weights, topic))
                    topic += LANES
                while topic < last and left >= weights[topic]:
                    left -= weights[topic]
                    topic += 1
                topics[token] = topic
                by_text[text, topic] += 1
                new_by_term[term, topic] += 1
                change[topic] += 1
                token += 1
    return change


@kernel
def fold_in(rows: Rows, term_topics: Array, alpha: Array, rounds: int, chances: Array) -> Array:
    """Each text's expected counts by topic, with the topics fixed. `chances` receives those of each entry."""
    indptr, indices, counts = rows
    width = len(alpha)
    by_text = np.zeros((len(indptr) - 1, width), np.float32)
    weights, before = np.zeros((2, width), np.float32)
    zero = splat(0)
    for text in range(len(by_text)):
        row = text * width
        for turn in range(rounds):
            for k in range(0, width, LANES):
                store(before, k, load(by_text, row + k))
            # No token sees another in the first round, so that their order does not pick the topic.
            others = splat(min(turn, 1))
            for entry in range(indptr[text], indptr[text + 1]):
                term, cell, sums = indices[entry] * width, entry * width, zero
                for k in range(0, width, LANES):
                    rest = larger(load(by_text, row + k) - load(chances, cell + k), zero) * others
                    sums = sums + store(weights, k, (rest + load(alpha, k)) * load(term_topics, term + k))
                scale, times = splat(np.float32(1) / total(sums)), splat(counts[entry])
                for k in range(0, width, LANES):
                    old = load(chances, cell + k)
                    new = store(chances, cell + k, load(weights, k) * scale)
                    store(by_text, row + k, load(by_text, row + k) + (new - old) * times)
            moved, length = zero, zero
            for k in range(0, width, LANES):
                step = load(by_text, row + k) - load(before, k)
                moved, length = moved + larger(step, zero), length + load(before, k)
            if total(moved) <= 3e-4 * total(length):
                break
    return by_text
