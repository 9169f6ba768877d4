"""Stage I of our own: subword vectors, filters over neighbouring words, and scores for the 151 emojis."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.measures.emotions import _kernels
from textimate.measures.emotions._kernels import WINDOW
from textimate.measures.emotions.theory import EMOJIS
from textimate.measures.emotions.wording import utf8
from textimate.text.tokens import Tokens, positions_in

SHORTEST, LONGEST = 3, 5


@dataclass(frozen=True)
class Subwords:
    """Word `i` is made of the table's `rows[offsets[i]:offsets[i + 1]]`, where -1 is an unknown word."""

    rows: Array
    offsets: Array

    @classmethod
    def of(cls, words: pl.Series, known: Array, first_bucket: int, table_rows: int) -> Subwords:
        """The row of the word itself, which `known` gives, then the hashed rows of its character n-grams."""
        _, runs, offsets = _kernels.hash_subwords(*utf8(words), SHORTEST, LONGEST)
        rows = np.insert(first_bucket + runs % (table_rows - first_bucket), offsets[:-1], known)
        return cls(rows, offsets + np.arange(len(offsets)))

    @property
    def weights(self) -> Array:
        """What each word's sum of rows is multiplied by, so that long words are no louder than short ones."""
        return (1 / np.sqrt(np.diff(self.offsets))).astype(np.float32)[:, None]


@dataclass(frozen=True, eq=False, repr=False)
class EmojiNetwork:
    """A trained Stage I: subword vectors (Bojanowski et al. 2017) under pooled filters (Kim 2014).

    A layer's last row is its bias.
    """

    vocabulary: str
    """The words that have a row of their own in `table`, one a line. Hashed n-grams share the other rows."""
    table: Array
    scales: Array
    filters: Array
    filter_bias: Array
    hidden_layer: Array
    emoji_layer: Array

    def __post_init__(self) -> None:
        count = len(self.filter_bias)
        if not (
            len(self.scales) == len(self.table) > len(self._words)
            and self.filters.shape == (self.table.shape[1], WINDOW * count)
            and len(self.hidden_layer) == 2 * count + 1
            and self.emoji_layer.shape == (self.hidden_layer.shape[1] + 1, len(EMOJIS))
        ):
            raise TextimateError("The layers of this Stage I do not fit together. Its file is damaged.")

    def __repr__(self) -> str:
        return f"EmojiNetwork({len(self._words):,} words)"

    def features(self, tokens: Tokens) -> Array:
        """The last hidden layer for each text. A word's effects are computed once, however common it is."""
        known = positions_in(self._words, tokens.words)
        subwords = Subwords.of(tokens.words, known, len(self._words), len(self.table))
        vectors = np.zeros((len(known), self.table.shape[1]), np.float32)
        _kernels.add_rows(self.table, self.scales, subwords.rows, subwords.offsets, vectors)
        vectors *= subwords.weights
        effects = np.zeros((len(known) + 1, WINDOW, len(self.filter_bias)), np.float32)
        _kernels.add_product(vectors, self.filters, effects.reshape(len(effects), -1))
        pooled = np.zeros((len(tokens), 2, len(self.filter_bias)), np.float32)
        _kernels.pool_windows(tokens.ids, tokens.offsets, effects, self.filter_bias, pooled)
        return np.maximum(dense(pooled.reshape(len(pooled), -1), self.hidden_layer), 0)

    def emoji_scores(self, features: Array) -> Array:
        """Each emoji's share of the emojis that such a text would carry. A row sums to 1."""
        return softmax(dense(features, self.emoji_layer))

    @cached_property
    def _words(self) -> pl.Series:
        return pl.Series(self.vocabulary.split(), dtype=pl.String)


def dense(inputs: Array, layer: Array) -> Array:
    """`inputs` through a linear layer whose last row is its bias."""
    out = np.repeat(layer[-1:], len(inputs), axis=0)
    _kernels.add_product(np.ascontiguousarray(inputs, np.float32), layer[:-1], out)
    return out


def softmax(logits: Array) -> Array:
    raised = np.exp(logits - logits.max(axis=1, keepdims=True))
    return raised / raised.sum(axis=1, keepdims=True)


def quantized(table: Array) -> tuple[Array, Array]:
    """Each row as 8-bit integers, and the scale that restores it."""
    scales = np.maximum(np.abs(table).max(axis=1), 1e-12).astype(np.float32) / 127
    return np.rint(table / scales[:, None]).astype(np.int8), scales
