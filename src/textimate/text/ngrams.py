"""Runs of tokens, numbered as pairs of ids so that no string is made until one is needed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from textimate.core.frames import Array
from textimate.core.threads import blocks, parallel_map
from textimate.text import _kernels
from textimate.text.tokens import Gap, Tokens


@dataclass(frozen=True)
class Grams:
    """The n-grams of one length, numbered in alphabetical order."""

    ids: Array
    """For each token, the n-gram that starts there, or -1."""
    parts: list[Array]
    """The word ids of each n-gram: one array for its first word, one for its second, and so on."""

    def names(self, words: pl.Series, chosen: Array | slice = slice(None)) -> pl.Series:
        parts = [part[chosen] for part in self.parts]

        def joined(block: slice) -> pl.Series:
            columns = [words.gather(part[block]) for part in parts]
            return pl.select(pl.concat_str(columns, separator=" ").alias("term")).to_series()

        return pl.concat(parallel_map(joined, blocks(len(parts[0]), 100_000) or [slice(0, 0)]))


def ngrams(tokens: Tokens, longest: int, stop_at: Gap = Gap.SENTENCE) -> Iterator[Grams]:
    """Unigrams, then bigrams and so on. None spans a gap as strong as `stop_at`."""
    order = tokens.words.arg_sort().to_numpy().astype(np.int32)
    grams = unigrams = Grams(_ranks(order)[tokens.ids], [order])
    yield grams
    following = np.where(tokens.gaps < stop_at, unigrams.ids, np.int32(-1)) if longest > 1 else order
    for step in range(1, longest):
        numbers, keys = _number_pairs(grams.ids, following[step:])
        sorting = np.argsort(keys)
        keys = keys[sorting]
        parts = [*(part[keys >> 32] for part in grams.parts), order[keys & 0xFFFFFFFF]]
        yield (grams := Grams(_ranks(sorting)[numbers], parts))


def _ranks(order: Array) -> Array:
    """The inverse of a permutation, in which -1 stays -1."""
    ranks = np.full(len(order) + 1, -1, np.int32)
    ranks[order] = np.arange(len(order), dtype=np.int32)
    return ranks


def _number_pairs(left: Array, right: Array) -> tuple[Array, Array]:
    numbers, keys, position = np.full(len(left), -1, np.int32), np.zeros(1, np.int64), 0
    size = 1 << max(len(right) // 4, 8).bit_length()
    while position < len(right):
        keys = np.concatenate([keys, np.empty(size - len(keys), np.int64)])
        slots = np.zeros(2 * size, np.int32)
        position = _kernels.number_pairs(left[: len(right)], right, keys, slots, numbers, position)
        size *= 2
    return numbers, keys[1 : keys[0] + 1]
