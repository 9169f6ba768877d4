"""GloVe's two hot loops."""

from __future__ import annotations

import numpy as np

from textimate.core.compiled import kernel, vectorized_kernel
from textimate.core.frames import Array


@kernel
def count_neighbours(
    ids: Array, places: Array, window: int, tally: Array, rows: Array, columns: Array, counts: Array
) -> int:
    """Fill in each pair's sum of 1 / distance, and return the number of pairs.

    `places` lists positions word by word. An id of -1 stands before, between and after the texts.
    """
    first = used = 0
    for number in range(len(places)):
        place = places[number]
        for side in range(-1, 2, 2):
            for distance in range(1, window + 1):
                other = ids[place + side * distance]
                if other < 0:
                    break
                if tally[other] == 0:
                    columns[used] = other
                    used += 1
                tally[other] += 1 / distance
        if number + 1 == len(places) or ids[places[number + 1]] != ids[place]:
            for pair in range(first, used):
                rows[pair], counts[pair] = ids[place], tally[columns[pair]]
                tally[columns[pair]] = 0
            first = used
    return used


@vectorized_kernel
def descend(
    rows: Array, columns: Array, targets: Array, weights: Array, vectors: Array, state: Array
) -> None:
    """One AdaGrad step a pair, on weight x (word . context + two biases - target)^2.

    `state` has a row for each vector: its bias, and the sums of squared gradients of that and of the vector.
    """
    size, rate = vectors.shape[1], np.float32(0.1)
    for pair in range(len(rows)):
        i, j = rows[pair], columns[pair]
        product = own = other = np.float32(0)
        for k in range(size):
            product += vectors[i, k] * vectors[j, k]
            own += vectors[i, k] * vectors[i, k]
            other += vectors[j, k] * vectors[j, k]
        error = weights[pair] * (product + state[i, 0] + state[j, 0] - targets[pair])
        square = error * error
        state[i, 1] += square
        state[j, 1] += square
        state[i, 2] += square * other / np.float32(size)
        state[j, 2] += square * own / np.float32(size)
        state[i, 0] -= rate * error / np.sqrt(state[i, 1])
        state[j, 0] -= rate * error / np.sqrt(state[j, 1])
        step, other_step = rate * error / np.sqrt(state[i, 2]), rate * error / np.sqrt(state[j, 2])
        for k in range(size):
            word, context = vectors[i, k], vectors[j, k]
            vectors[i, k], vectors[j, k] = word - step * context, context - other_step * word
