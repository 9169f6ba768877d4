"""A corpus as integer ids: the form that terms, dictionaries, topics and the rest all share."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from textimate.core.frames import Array
from textimate.core.threads import blocks


class Gap(IntEnum):
    """The strongest thing that was dropped between a token and the one before it."""

    NONE = 0
    WORD = 1
    PUNCTUATION = 2
    SENTENCE = 3
    TEXT = 4


@dataclass(frozen=True, repr=False, eq=False)
class Tokens:
    """Text `i` has the tokens `ids[offsets[i]:offsets[i + 1]]`, and each id is a position in `words`."""

    ids: Array
    gaps: Array
    offsets: Array
    words: pl.Series
    missing: Array

    def __len__(self) -> int:
        return len(self.missing)

    def __repr__(self) -> str:
        return f"Tokens({len(self):,} texts, {len(self.ids):,} tokens, {len(self.words):,} distinct)"

    @cached_property
    def vocabulary(self) -> list[str]:
        return self.words.to_list()

    @property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    def to_list(self) -> list[list[str] | None]:
        """Each text's tokens, or None for a missing text."""
        flat = np.array(self.vocabulary, dtype=object)[self.ids].tolist()
        spans = pairwise(self.offsets.tolist())
        return [None if gone else flat[a:b] for gone, (a, b) in zip(self.missing, spans, strict=True)]

    def to_frame(self) -> pl.DataFrame:
        """One token a row, with the `row` of its text and its `position` there, both from 0."""
        rows = np.repeat(np.arange(len(self)), self.lengths)
        positions = np.arange(len(rows)) - self.offsets[rows]
        return pl.DataFrame({"row": rows, "position": positions, "token": self.words.gather(self.ids)})

    def rows_of(self, positions: Array) -> Array:
        """The text in which each of some ascending token positions lies."""
        return np.repeat(np.arange(len(self)), np.diff(np.searchsorted(positions, self.offsets)))

    def passages(self, starts: Array, ends: Array) -> pl.Series:
        """The tokens of each span of positions, with spaces between them."""
        owners = np.repeat(np.arange(len(starts)), ends - starts)
        words = pl.DataFrame(
            {"owner": owners, "word": self.words.gather(self.ids[ranges(starts, ends - starts)])}
        )
        joined = words.group_by("owner").agg(pl.col("word").str.join(" "))
        return pl.repeat("", len(starts), eager=True).scatter(joined["owner"], joined["word"])

    def sums(self, values: Array) -> Array:
        """For each text, the sum over its tokens of a value given for each word."""
        totals = np.zeros(len(self))
        filled = np.flatnonzero(self.lengths)
        for part in blocks(len(filled), 4096):
            rows = filled[part]
            start, stop = self.offsets[rows[0]], self.offsets[rows[-1] + 1]
            each = values.take(self.ids[start:stop])
            totals[rows] = np.add.reduceat(each, self.offsets[rows] - start, dtype=np.float64)
        return totals

    def take(self, rows: Array) -> Tokens:
        """Some of the texts, by position or mask, with the same `words`."""
        lengths = self.lengths[rows]
        positions = ranges(self.offsets[:-1][rows], lengths)
        return Tokens(
            self.ids[positions], self.gaps[positions], offsets_of(lengths), self.words, self.missing[rows]
        )

    def keep(self, kept: Array, gap: Gap = Gap.WORD) -> Tokens:
        """Only the tokens where `kept` is true. The others leave `gap`, and hand on their own."""
        positions = np.flatnonzero(kept)
        gaps = np.maximum(self.gaps, np.uint8(gap) * ~kept)
        if len(positions):
            gaps = np.maximum.reduceat(gaps[: positions[-1] + 1], np.append(0, positions[:-1] + 1))
        offsets = np.searchsorted(positions, self.offsets)
        return replace(self, ids=self.ids[positions], gaps=gaps[: len(positions)], offsets=offsets)

    def renamed(self, words: pl.Series) -> Tokens:
        """Give each word a new form, such as its stem. Equal forms merge, and a null drops the word."""
        numbers, distinct = numbered(words)
        tokens = replace(self, ids=numbers[self.ids], words=distinct)
        return tokens.keep(tokens.ids >= 0) if words.has_nulls() else tokens


def numbered(words: pl.Series) -> tuple[Array, pl.Series]:
    """Each word's position among the distinct words, or -1 for a null; and those words."""
    distinct = words.drop_nulls().unique(maintain_order=True)
    return positions_in(distinct, words), distinct


def positions_in(known: pl.Series, words: pl.Series) -> Array:
    """Where each of `words` stands in `known`, which holds no word twice, or -1."""
    index = known.alias("word").to_frame().with_row_index()
    found = words.alias("word").to_frame().join(index, on="word", how="left", maintain_order="left")
    return found["index"].cast(pl.Int32).fill_null(-1).to_numpy(writable=True)


def offsets_of(lengths: Array) -> Array:
    return np.concatenate(([0], np.cumsum(lengths, dtype=np.int64)))


def ranges(starts: Array, lengths: Array) -> Array:
    """The concatenation of `arange(start, start + length)` for each pair."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])
