"""Blocks of features that are never copied for a fold.

A fold's TF-IDF matrix is the one matrix of counts with its rows and columns rescaled, so one sparse product
serves many folds. Arrays run (texts or features, models, labels).
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix

from textimate.core.frames import Array
from textimate.text.tokens import numbered, offsets_of, positions_in, ranges

_GRAM_SIZES = (2, 3, 4, 5)
_LONGEST_SPELLED = 40
_FLAT = 1e-6
_IMAGINED_TEXTS, _LEAST_EMPHASIS = 5, 0.3


class Block(Protocol):
    def weights(self, duals: Array, models: slice) -> Array:
        """The weights on the raw features that these multiples of the texts add up to."""

    def apply(self, weights: Array, models: slice) -> Array: ...


@dataclass(frozen=True)
class Tfidf:
    """(1 + ln tf) x IDF in rows of length 1. With `spelling`, of the words' character n-grams."""

    counts: csr_matrix
    spelling: csr_matrix | None
    idf: Array
    """(features, models): 0 for a feature that the model has not seen often enough."""
    row_scales: Array
    present: csr_matrix | None = None
    emphasis: Array | None = None

    @classmethod
    def learned(
        cls, counts: csr_matrix, spelling: csr_matrix | None, train: Array, fewest: Array | int = 1
    ) -> Self:
        counts = with_values(counts, 1 + np.log(counts.data))
        whole = counts if spelling is None else counts @ spelling
        present = with_values(whole, np.ones_like(whole.data))
        texts = present.T @ train.T.astype(np.float32)
        # Smoothed as in scikit-learn, so that a word that is in every text still counts.
        idf = (1 + np.log((1 + train.sum(axis=1, dtype=np.float32)) / (1 + texts))) * (texts >= fewest)
        return cls(counts, spelling, idf, _row_scales(whole, idf), present)

    @classmethod
    def frozen(cls, counts: csr_matrix, spelling: csr_matrix | None, idf: Array) -> Self:
        """For one model, in double precision, so that the order of a sum leaves no trace."""
        counts = with_values(counts, 1 + np.log(counts.data, dtype=np.float64))
        whole = counts if spelling is None else counts @ spelling
        return cls(counts, spelling, idf[:, None], _row_scales(whole, idf[:, None]))

    def emphasised(self, yes: Array, no: Array, models: slice) -> Self:
        """Penalise a feature less the more it favours one side of a label (after Wang and Manning 2012).

        `yes` and `no` mark each model's training texts with and without each label.
        """
        assert self.present is not None
        own, rest = ((self.present.T @ _flat(side)).reshape(-1, *side.shape[1:]) for side in (yes, no))
        share = (own.sum(axis=0) + 1) / (own.sum(axis=0) + rest.sum(axis=0) + 2)
        ratio = np.log((own / share + _IMAGINED_TEXTS) / (rest / (1 - share) + _IMAGINED_TEXTS))
        squares = self.idf[:, models, None] ** 2
        emphasis, texts = (_LEAST_EMPHASIS + ratio**2) * squares, own + rest
        # The features keep their total size, so that C means the same with any labels.
        emphasis *= (squares * texts).sum(axis=0) / np.maximum((emphasis * texts).sum(axis=0), _FLAT)
        return replace(self, emphasis=emphasis)

    @cached_property
    def _turned(self) -> tuple[Any, Any]:
        return self.counts.T, None if self.spelling is None else self.spelling.T

    def weights(self, duals: Array, models: slice) -> Array:
        sums = self._turned[0] @ _flat(duals * self.row_scales[:, models, None])
        sums = sums if self.spelling is None else self._turned[1] @ sums
        sums = sums.reshape(len(sums), *duals.shape[1:])
        sums *= self.idf[:, models, None] ** 2 if self.emphasis is None else self.emphasis
        return sums

    def apply(self, weights: Array, models: slice) -> Array:
        by_word = _flat(weights) if self.spelling is None else self.spelling @ _flat(weights)
        return (self.counts @ by_word).reshape(-1, *weights.shape[1:]) * self.row_scales[:, models, None]


@dataclass(frozen=True)
class Dense:
    """Numbers centred on each model's training texts. A missing one stands at that centre."""

    values: Array
    missing: Array | None
    centres: Array
    scales: Array

    @classmethod
    def learned(cls, values: Array, train: Array, size: float, *, standardize: bool) -> Self:
        known, rows = np.isfinite(values), train.T.astype(values.dtype)
        filled = np.where(known, values, 0)
        counts = np.maximum(rows.sum(axis=0) if known.all() else known.T @ rows, 1)
        centres = filled.T @ rows / counts
        scales = np.full_like(centres, size)
        if standardize:
            spread = np.sqrt(np.maximum((filled**2).T @ rows / counts - centres**2, 0))
            scales /= np.where(spread > _FLAT * abs(centres), spread, np.inf)
        return cls(filled, None if known.all() else ~known, centres, scales)

    @classmethod
    def frozen(cls, values: Array, centres: Array) -> Self:
        filled = np.where(np.isfinite(values), values, centres).astype(np.float64)
        return cls(filled, None, centres[:, None], np.ones(1))

    def weights(self, duals: Array, models: slice) -> Array:
        shape = (-1, *duals.shape[1:])
        sums = (self.values.T @ _flat(duals)).reshape(shape)
        gaps = 0 if self.missing is None else (self.missing.T @ _flat(duals)).reshape(shape)
        return (sums - self.centres[:, models, None] * (duals.sum(axis=0) - gaps)) * self.scales[
            :, models, None
        ] ** 2

    def apply(self, weights: Array, models: slice) -> Array:
        at_centre = weights * self.centres[:, models, None]
        sums = self.values @ _flat(weights)
        sums = sums if self.missing is None else sums + self.missing @ _flat(at_centre)
        return sums.reshape(-1, *weights.shape[1:]) - at_centre.sum(axis=0)


def spelling_of(words: pl.Series, grams: pl.Series | None = None) -> tuple[csr_matrix, pl.Series]:
    """How often each word, between two spaces, holds each run of 2 to 5 characters; and those runs."""
    padded = " " + words + " "
    lengths = padded.str.len_chars().to_numpy().astype(np.int64)
    lengths[lengths > _LONGEST_SPELLED + 2] = 0
    counts = np.maximum(lengths[:, None] - _GRAM_SIZES + 1, 0)
    pieces = pl.DataFrame(
        {
            "word": padded.gather(np.repeat(np.arange(len(words)), counts.sum(axis=1))),
            "start": ranges(np.zeros(counts.size, np.int64), counts.ravel()),
            "size": np.repeat(np.tile(_GRAM_SIZES, len(words)), counts.ravel()),
        }
    )
    found = pieces.select(pl.col("word").str.slice(pl.col("start"), pl.col("size"))).to_series()
    columns, grams = numbered(found) if grams is None else (positions_in(grams, found), grams)
    starts = offsets_of(columns >= 0)[offsets_of(counts.sum(axis=1))]
    parts = (np.ones(starts[-1], np.float32), columns[columns >= 0], starts)
    return csr_matrix(parts, shape=(len(words), len(grams))), grams


def with_values(matrix: csr_matrix, values: Array) -> csr_matrix:
    return csr_matrix((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def _row_scales(matrix: csr_matrix, idf: Array) -> Array:
    lengths = np.sqrt(with_values(matrix, matrix.data**2) @ idf**2)
    return 1 / np.where(lengths > 0, lengths, 1)


def _flat(array: Array) -> Array:
    return array.reshape(len(array), array.shape[1] * array.shape[2])
