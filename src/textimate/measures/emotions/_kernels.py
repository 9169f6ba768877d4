"""The loops of scoring. Each row's sums run in one fixed order, so no score depends on its batch."""

from __future__ import annotations

from typing import Any

import numpy as np

from textimate.core.compiled import inlined, kernel, vectorized_kernel
from textimate.core.frames import Array

WINDOW = 4
"""How many neighbouring words a filter sees: enough for "not at all happy"."""
LANES = 64
"""How many texts go through a tree together."""


@inlined
def _fnv(state: Any, byte: np.int8) -> Any:
    """One step of 32-bit FNV-1a, on signed bytes as in fastText."""
    return ((state ^ (np.int64(byte) & 0xFFFFFFFF)) * 16777619) & 0xFFFFFFFF


@kernel
def hash_subwords(data: Array, offsets: Array, shortest: int, longest: int) -> tuple[Array, Array, Array]:
    """Hash each "<word>" without its brackets, and its runs of `shortest` to `longest` characters with them.

    Returns the words' hashes, the runs' hashes, and each word's offset among those.
    """
    words, ends = np.empty(len(offsets) - 1, np.int64), np.zeros(len(offsets), np.int64)
    runs, count = np.empty(len(data) * (longest - shortest + 1), np.int64), 0
    for word in range(len(words)):
        start, stop, state = offsets[word], offsets[word + 1], 2166136261
        for position in range(start + 1, stop - 1):
            state = _fnv(state, np.int8(data[position]))
        words[word] = state
        for first in range(start, stop):
            if data[first] & 0xC0 == 0x80:
                continue
            state, length = 2166136261, 0
            for position in range(first, stop):
                state = _fnv(state, np.int8(data[position]))
                if position + 1 == stop or data[position + 1] & 0xC0 != 0x80:
                    length += 1
                    if length >= shortest:
                        runs[count] = state
                        count += 1
                    if length == longest:
                        break
        ends[word + 1] = count
    return words, runs[:count], ends


@kernel
def add_rows(table: Array, scales: Array, rows: Array, offsets: Array, out: Array) -> None:
    """Add to `out[i]` the scaled rows of `table` that `rows[offsets[i]:offsets[i + 1]]` names; skip -1."""
    for item in range(len(out)):
        total = out[item]
        for row in rows[offsets[item] : offsets[item + 1]]:
            if row >= 0:
                values, scale = table[row], scales[row]
                for column in range(len(total)):
                    total[column] += scale * np.float32(values[column])


@vectorized_kernel
def add_product(inputs: Array, weights: Array, out: Array) -> None:
    """`out += inputs @ weights`. BLAS would round a row differently in batches of different sizes."""
    depth = len(weights)
    for row in range(len(inputs)):
        x, total = inputs[row], out[row]
        for k in range(0, depth - 3, 4):
            x0, x1, x2, x3 = x[k], x[k + 1], x[k + 2], x[k + 3]
            w0, w1, w2, w3 = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
            for column in range(len(total)):
                total[column] += x0 * w0[column] + x1 * w1[column] + x2 * w2[column] + x3 * w3[column]
        for k in range(depth - depth % 4, depth):
            for column in range(len(total)):
                total[column] += x[k] * weights[k, column]


@inlined
def word_at(ids: Array, position: int, start: int, stop: int) -> int:
    """The word at a position, or -1 beyond the ends of its text: the last row of effects, which is zero."""
    return ids[position] if start <= position < stop else -1


@kernel
def pool_windows(ids: Array, offsets: Array, effects: Array, bias: Array, out: Array) -> None:
    """Slide the filters over each text, and keep the mean and the maximum of what is above zero.

    `effects[word, place]` is what a word adds to each filter from a place in the window. `out` comes zeroed.
    """
    for text in range(len(out)):
        start, stop = offsets[text], offsets[text + 1]
        mean, most = out[text, 0], out[text, 1]
        share = np.float32(1 / (stop - start + 1))
        for last in range(start, stop + 1):
            a = effects[word_at(ids, last - 3, start, stop), 0]
            b = effects[word_at(ids, last - 2, start, stop), 1]
            c = effects[word_at(ids, last - 1, start, stop), 2]
            d = effects[word_at(ids, last, start, stop), 3]
            for k in range(len(bias)):
                active = max(bias[k] + a[k] + b[k] + c[k] + d[k], np.float32(0))
                mean[k] += share * active
                most[k] = max(most[k], active)


@kernel
def hash_word_runs(hashes: Array, offsets: Array, longest: int, buckets: int) -> tuple[Array, Array]:
    """fastText's buckets for each text's runs of 2 to `longest` words, and each text's offset among them."""
    runs, ends, count = np.empty(len(hashes) * (longest - 1), np.int64), np.zeros(len(offsets), np.int64), 0
    for text in range(len(offsets) - 1):
        stop = offsets[text + 1]
        for first in range(offsets[text], stop):
            state = np.uint64(hashes[first])
            for position in range(first + 1, min(first + longest, stop)):
                state = state * np.uint64(116049371) + np.uint64(hashes[position])
                runs[count] = state % np.uint64(buckets)
                count += 1
        ends[text + 1] = count
    return runs[:count], ends


@kernel
def add_trees(features: Array, links: Array, numbers: Array, trees: Array, out: Array) -> None:
    """Add every tree's prediction to `out[block, output]`, for blocks of texts laid out feature by lane.

    Nodes are settled from the leaves up, for all lanes at once, so nothing branches on a text. A node has
    the `links` feature, left child and right child, and the `numbers` threshold, left leaf and right leaf.
    A leaf's link is -1, the row of zeros, and a child's leaf is 0. A tree is first node, end and output.
    """
    settled = np.zeros((links[:, 1:].max() + 3, LANES), np.float32)
    for block in range(len(features)):
        for tree in range(len(trees)):
            first = trees[tree, 0]
            for node in range(trees[tree, 1] - 1, first - 1, -1):
                x, here = features[block, links[node, 0]], settled[node - first]
                left, right = settled[links[node, 1]], settled[links[node, 2]]
                threshold, left_leaf, right_leaf = numbers[node, 0], numbers[node, 1], numbers[node, 2]
                for lane in range(LANES):
                    low, high = left[lane] + left_leaf, right[lane] + right_leaf
                    here[lane] = low if x[lane] <= threshold else high
            total = out[block, trees[tree, 2]]
            for lane in range(LANES):
                total[lane] += settled[0, lane]
