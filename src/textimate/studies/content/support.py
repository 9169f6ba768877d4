"""Whether a new text is as near to the past as past texts are to each other (Ellickson et al. 2026)."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.core.threads import blocks
from textimate.represent.terms import Terms
from textimate.text.tokenizer import Tokenizer

_QUANTILE = 0.95
_SAME_WORDING = 0.7  # The cosine of two texts' sets of words, from which one is a variant of the other.
_SAMPLE = 2_000
_BLOCK_CELLS = 4_000_000


def nearest(
    vectors: Array, past: Array, k: int, barred: Callable[[slice], Array] | None = None
) -> tuple[Array, Array]:
    """The rows of each vector's `k` nearest past vectors, nearest first, and their Euclidean distances."""
    k, past = min(k, len(past)), past.astype(np.float64)
    lengths = np.square(past).sum(axis=1)
    places, distances = np.empty((len(vectors), k), int), np.empty((len(vectors), k))
    for rows in blocks(len(vectors), max(_BLOCK_CELLS // len(past), 1)):
        part = vectors[rows].astype(np.float64)
        squares = lengths - 2 * part @ past.T + np.square(part).sum(axis=1, keepdims=True)
        if barred:
            squares[barred(rows)] = np.inf
        best = np.argpartition(squares, k - 1, axis=1)[:, :k]
        places[rows] = np.take_along_axis(best, np.take_along_axis(squares, best, 1).argsort(axis=1), 1)
        distances[rows] = np.sqrt(np.take_along_axis(squares, places[rows], 1).clip(0))
    return places, distances


def threshold_of(vectors: Array, texts: pl.Series, units: Array, k: int, seed: int) -> float:
    """The 95th percentile of distinct past texts' mean distance to their `k` nearest.

    A new text has no siblings in the past, so here a text's own campaign and its variants do not count.
    """
    sample = np.random.default_rng(seed).permutation(len(texts))[:_SAMPLE]
    words = Terms(1, "binary", normalize=True, tokenizer=Tokenizer(punctuation=True)).fit_transform(texts)
    columns = words.T.tocsr()
    for alike in (_SAME_WORDING, np.inf):  # If all texts are variants of one, only the campaigns part them.

        def siblings(rows: slice, alike: float = alike) -> Array:
            chosen = sample[rows]
            return (units[chosen, None] == units) | ((words[chosen] @ columns).toarray() >= alike)

        distances = np.ma.masked_invalid(nearest(vectors[sample], vectors, k, siblings)[1]).mean(axis=1)
        if distances.count() > len(sample) / 2:
            return float(np.quantile(distances.compressed(), _QUANTILE))
    raise TextimateError("The past texts are all siblings of each other, so they mark out no support.")


def diverse(vectors: Array, merit: Array, count: int, radius: float) -> list[int]:
    """The best rows one by one, each marked down if it is within `radius` of an earlier pick."""
    picks: list[int] = []
    if len(merit):
        worth = (merit - merit.min()) / (np.ptp(merit) or 1) + 0.05
        gaps = np.full(len(merit), radius)
        while len(picks) < count and gaps.max() > 1e-5 * radius:
            picks.append(int(np.argmax(worth * gaps**2)))
            gaps = np.minimum(gaps, np.linalg.norm(vectors - vectors[picks[-1]], axis=1))
    return picks
