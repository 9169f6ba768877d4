"""Emojis as labels: the paper's filters, split and class balancing, and the rank of a true emoji."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from textimate.core.frames import Array
from textimate.core.threads import blocks
from textimate.measures.emotions.theory import EMOJIS
from textimate.measures.emotions.wording import ADDRESS, HANDLE, without_emojis, wording_of
from textimate.text.segments import segments

TEST, VALIDATION = 0, 1
"""Two of the 20 parts that `twentieth` deals. The other 90% train."""


def twentieth(texts: pl.Series) -> Array:
    """Deal texts to 20 parts by their content, so that a text keeps its part as a corpus grows."""
    return np.array([zlib.crc32(text.encode()) % 20 for text in texts], np.int64)


def own_emojis(texts: pl.Series) -> Array:
    """Which of the 151 emojis each text holds."""
    holds = np.zeros((len(texts), len(EMOJIS)), bool)
    holds[wording_of(texts).own()] = True
    return holds


def has_words(texts: pl.Series) -> Array:
    return (_words(texts.fill_null("")) != "").to_numpy()


@dataclass(frozen=True)
class EmojiCorpus:
    texts: pl.Series
    holds: Array
    left_out: dict[str, int]
    """By reason, how many texts each filter removed from those that reached it."""

    @classmethod
    def filtered(cls, texts: pl.Series, *, single_sentence: bool = True) -> EmojiCorpus:
        """Keep the distinct texts that have no link, one sentence, some words and one of the 151 emojis."""
        filters: dict[str, Callable[[pl.Series], Any] | None] = {
            "missing or blank": lambda some: some.is_not_null().to_numpy(),
            "holds a link": lambda some: ~some.str.contains(ADDRESS).to_numpy(),
            "has none of the 151 emojis": lambda some: own_emojis(some).any(axis=1),
            "has no words": has_words,
            "has several sentences": _is_one_sentence if single_sentence else None,
            "repeats another text's words": lambda some: _words(some).is_first_distinct().to_numpy(),
        }
        left_out = {}
        for reason, passes in filters.items():
            if passes is not None and len(texts):
                kept = passes(texts)
                left_out[reason], texts = int((~kept).sum()), texts.filter(kept)
        return cls(texts, own_emojis(texts), left_out)


def balanced(holds: Array, each: int, random: np.random.Generator) -> tuple[Array, Array]:
    """Draw `each` texts for every emoji; give the rows, and the emoji that each was drawn for.

    A rarer emoji's texts repeat, but at most ten times, since a handful of texts would only be memorised.
    """
    drawn = [
        np.resize(random.permutation(np.flatnonzero(column)), min(each, 10 * int(column.sum())))
        for column in holds.T
    ]
    return np.concatenate(drawn), np.repeat(np.arange(len(EMOJIS)), [len(rows) for rows in drawn])


def ranks_of(scores: Array, rows: Array, emojis: Array) -> Array:
    """The place of each of `emojis` among the scores in its row: 1 for the best. Ties share their places."""
    ranks = np.empty(len(rows))
    for some in blocks(len(rows), 10_000):
        rivals, own = scores[rows[some]], scores[rows[some], emojis[some]][:, None]
        ranks[some] = (rivals > own).sum(axis=1) + ((rivals == own).sum(axis=1) + 1) / 2
    return ranks


def _words(texts: pl.Series) -> pl.Series:
    spoken = without_emojis(texts).str.replace_all(HANDLE, " ").str.to_lowercase()
    return spoken.str.replace_all(r"[^\p{L}\p{M}\p{N}]+", " ").str.strip_chars()


def _is_one_sentence(texts: pl.Series) -> Array:
    return np.bincount(segments(without_emojis(texts))["row"].to_numpy(), minlength=len(texts)) <= 1
