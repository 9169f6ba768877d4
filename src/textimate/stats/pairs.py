"""The pairs of vectors, one from each of two sets, whose difference points most nearly along a direction."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from textimate.core.frames import Array
from textimate.core.threads import blocks

MOST_CANDIDATES = 4_000
_ROWS_IN_A_BLOCK = 500


@dataclass(frozen=True)
class Pair:
    first: int
    second: int
    cosine: float
    top_share: float
    """The share of the ranked pairs that are at least as well aligned."""


def aligned_pairs(
    first: Array, second: Array, direction: Array, *, count: int, top: float = 0.01
) -> list[Pair]:
    """Up to `count` pairs from the `top` share by cosine, the best first, that use no vector twice.

    Of a set of more than 4,000, the 4,000 that lie furthest toward its own end of the direction are ranked.
    """
    direction = direction / (np.linalg.norm(direction) or 1)
    rows, columns = _candidates(first, direction), _candidates(second, -direction)
    cosines = pair_cosines(first[rows], second[columns], direction)
    best, partners = cosines.max(axis=1), cosines.argmax(axis=1)
    free, chosen = np.zeros(len(columns), np.float32), list[tuple[int, int, float]]()
    while len(chosen) < count and best.max() > 0:
        row = int(best.argmax())
        if free[partners[row]] == 0:
            chosen.append((row, int(partners[row]), float(best[row])))
            best[row] = free[partners[row]] = -np.inf
        else:  # Its partner is taken, so it falls back on its next best.
            left = cosines[row] + free
            best[row], partners[row] = left.max(), left.argmax()
    leaders = cosines[cosines >= chosen[-1][2]] if chosen else np.empty(0)
    pairs = [
        Pair(int(rows[row]), int(columns[column]), cosine, np.count_nonzero(leaders >= cosine) / cosines.size)
        for row, column, cosine in chosen
    ]
    return pairs[:1] + [pair for pair in pairs[1:] if pair.top_share <= top]


def pair_cosines(first: Array, second: Array, direction: Array) -> Array:
    """cos(a - b, direction) for a direction of length 1, from inner products alone. -1 where a equals b."""
    centre = first.mean(axis=0)
    first, second = (np.subtract(side, centre, dtype=np.float32) for side in (first, second))
    along = [side @ direction.astype(np.float32) for side in (first, second)]
    squares = [np.einsum("ij,ij->i", side, side) for side in (first, second)]
    rounding = 1e-5 * (squares[0].mean() + squares[1].mean()) + np.float32(1e-30)
    cosines = (-2 * first) @ second.T
    for part in blocks(len(first), _ROWS_IN_A_BLOCK):
        block = cosines[part]
        block += squares[0][part, None]
        block += squares[1]
        equal = block < rounding
        np.sqrt(np.maximum(block, rounding, out=block), out=block)
        np.divide(along[0][part, None] - along[1], block, out=block)
        block[equal] = -1
    return cosines


def _candidates(vectors: Array, direction: Array) -> Array:
    if len(vectors) <= MOST_CANDIDATES:
        return np.arange(len(vectors))
    return np.argsort(vectors @ -direction.astype(vectors.dtype))[:MOST_CANDIDATES]
