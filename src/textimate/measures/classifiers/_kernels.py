"""Coordinate descent for the lasso, and trees that split on whether a text holds a term.

Sparse matrices come as (starts, indices) of int32. tests/measures/classifiers checks each against a library.
"""

from __future__ import annotations

import numpy as np

from textimate.core.compiled import inlined, kernel
from textimate.core.frames import Array


@kernel
def lasso(
    starts: Array, rows: Array, values: Array, y: Array, penalty: float, logistic: bool, weights: Array
) -> None:
    """Friedman et al. (2010): reweighted least squares, a term at a time. The last column has no penalty."""
    texts, terms = len(y), len(weights)
    fitted, curves, errors = np.zeros(texts), np.ones(texts), np.zeros(texts)
    stiffness, active = np.zeros(terms), np.zeros(terms, np.int32)
    for _ in range(60):
        for text in range(texts):
            mean = 1 / (1 + np.exp(-fitted[text])) if logistic else fitted[text]
            # The floor shortens the steps for texts that are fitted nearly perfectly, which would overshoot.
            curves[text] = max(mean * (1 - mean), 0.01) if logistic else 1.0
            errors[text] = y[text] - mean
        count, worst = 0, 0.0
        for term in range(terms):
            pull, curve = 0.0, 1e-12
            for cell in range(starts[term], starts[term + 1]):
                pull += values[cell] * errors[rows[cell]]
                curve += values[cell] ** 2 * curves[rows[cell]]
            limit = penalty if term < terms - 1 else 0.0
            if weights[term] != 0 or abs(pull) > limit:
                stiffness[term], active[count] = curve, term
                count += 1
                held = limit if (weights[term] or pull) > 0 else -limit
                worst = max(worst, abs(pull - held))
        if worst < 0.02 * penalty:
            return
        for _ in range(8):
            for term in active[:count]:
                pull = stiffness[term] * weights[term]
                for cell in range(starts[term], starts[term + 1]):
                    pull += values[cell] * errors[rows[cell]]
                shrunk = max(abs(pull) - (penalty if term < terms - 1 else 0.0), 0.0) / stiffness[term]
                change = (shrunk if pull > 0 else -shrunk) - weights[term]
                if change != 0:
                    weights[term] += change
                    for cell in range(starts[term], starts[term + 1]):
                        fitted[rows[cell]] += change * values[cell]
                        errors[rows[cell]] -= change * values[cell] * curves[rows[cell]]


@inlined
def _holds(starts: Array, terms: Array, text: int, term: int) -> bool:
    low, high = starts[text], starts[text + 1]
    while low < high:
        middle = (low + high) >> 1
        if terms[middle] < term:
            low = middle + 1
        else:
            high = middle
    return low < starts[text + 1] and terms[low] == term


@kernel
def grow_tree(
    by_text: tuple[Array, Array],
    by_term: tuple[Array, Array],
    y: Array,
    draws: Array,
    noise: int,
    nodes: Array,
    sums: Array,
) -> int:
    """One tree on the texts with `draws` above 0, until its leaves are pure. It returns the count of nodes.

    A row of `nodes` holds the term (-1 in a leaf), the child without it (the next node is the child with it),
    the node's span of `order`, and the mark on its texts, which the child without the term inherits.
    `sums` gets the totals of `y`, whose last two columns are its sum of
    squares and 1. Each node tries the square root of the number of terms, and more until one splits it.
    """
    (text_starts, terms), (term_starts, texts) = by_text, by_term
    width, labels = len(term_starts) - 1, y.shape[1] - 2
    tries = int(width**0.5)
    order, place = np.zeros(len(y), np.int32), np.zeros(len(y), np.int32)
    mark_of, found = np.zeros(len(y), np.int32), np.zeros(2 * len(y), np.int32)
    every, local, seen = np.zeros(width, np.int32), np.zeros(width, np.int32), np.zeros(width, np.int32)
    inside, size = np.zeros(labels + 2), 0
    for term in range(width):
        every[term] = term
    for text in range(len(y)):
        mark_of[text] = 0 if draws[text] else -1
        order[size], place[text] = text, size
        size += draws[text] > 0
        for column in range(labels + 2):
            sums[0, column] += draws[text] * y[text, column]
    nodes[0, 3], node, count = size, -1, 1
    while node + 1 < count:
        node += 1
        nodes[node, 0], first, last, total = -1, nodes[node, 2], nodes[node, 3], sums[node, -1]
        explained = 0.0
        for label in range(labels):
            explained += sums[node, label] ** 2 / total
        if sums[node, -2] - explained < 1e-7:
            continue
        pool, choices, quota = every, width, tries
        if last - first < tries:
            # Most terms are in none of so few texts, so draw the same share of those that are.
            pool, choices = local, 0
            for text in order[first:last]:
                for term in terms[text_starts[text] : text_starts[text + 1]]:
                    if seen[term] != node + 1:
                        seen[term], local[choices] = node + 1, term
                        choices += 1
            quota = (choices * tries + width // 2) // width
        best, best_size, spare = -1.0, 0, 0
        for tried in range(choices):
            if tried >= quota and best >= 0:
                break
            noise = noise * 6364136223846793005 + 1442695040888963407
            pick = tried + (((noise >> 33) & 0x7FFFFFFF) * (choices - tried) >> 31)
            term, size = pool[pick], 0
            pool[pick], pool[tried] = pool[tried], term
            if term_starts[term + 1] - term_starts[term] < 12 * (last - first):
                for cell in range(term_starts[term], term_starts[term + 1]):
                    if mark_of[texts[cell]] == nodes[node, 4]:
                        found[spare + size] = texts[cell]
                        size += 1
            else:
                for cell in range(first, last):
                    if _holds(text_starts, terms, order[cell], term):
                        found[spare + size] = order[cell]
                        size += 1
            if size == 0 or size == last - first:
                continue
            for column in range(labels + 2):
                part = 0.0
                for cell in range(spare, spare + size):
                    part += draws[found[cell]] * y[found[cell], column]
                inside[column] = part
            # The fall in variance, which for 0 and 1 is the fall in Gini impurity.
            gain = 0.0
            for label in range(labels):
                gain += inside[label] ** 2 / inside[-1] + (sums[node, label] - inside[label]) ** 2 / (
                    total - inside[-1]
                )
            if gain > best:
                best, best_size, nodes[node, 0], spare = gain, size, term, len(y) - spare
                for column in range(labels + 2):
                    sums[count + 1, column], sums[count, column] = (
                        inside[column],
                        sums[node, column] - inside[column],
                    )
        if best < 0:
            continue
        cut = last
        for text in found[len(y) - spare : len(y) - spare + best_size]:
            cut -= 1
            other = order[cut]
            order[place[text]], place[other] = other, place[text]
            order[cut], place[text], mark_of[text] = text, cut, count + 1
        nodes[node, 1], nodes[count, 4], nodes[count + 1, 4] = count, nodes[node, 4], count + 1
        nodes[count, 2], nodes[count, 3], nodes[count + 1, 2], nodes[count + 1, 3] = first, cut, cut, last
        count += 2
    return count


@kernel
def add_tree(by_term: tuple[Array, Array], links: Array, leaves: Array, totals: Array) -> None:
    """Add each text's leaf to `totals`. Texts move down together, and only those with a node's term move."""
    starts, texts = by_term
    # A text that lacks a term keeps its mark, so a whole chain of "without" children shares one.
    mark_of, mark, ends = (
        np.zeros(len(totals), np.int32),
        np.zeros(len(links), np.int32),
        np.zeros(len(links), np.int32),
    )
    members = np.zeros(len(links), np.int32)
    members[0] = len(totals)
    for node in range(len(links)):
        term, child, own = links[node, 0], links[node, 1], mark[node]
        if term < 0:
            ends[own] = child
            continue
        mark[child], mark[child + 1] = own, child + 1
        if members[own]:
            for cell in range(starts[term], starts[term + 1]):
                if mark_of[texts[cell]] == own:
                    mark_of[texts[cell]] = child + 1
                    members[own] -= 1
                    members[child + 1] += 1
    for text in range(len(totals)):
        for label in range(totals.shape[1]):
            totals[text, label] += leaves[ends[mark_of[text]], label]
