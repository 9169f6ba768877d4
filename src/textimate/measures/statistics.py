"""Length, lexical diversity and readability."""

from __future__ import annotations

import numpy as np
import polars as pl

from textimate.core.contract import Measure
from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.text.language import other_language
from textimate.text.tokenizer import Tokenizer
from textimate.text.tokens import Gap, Tokens


class Statistics(Measure):
    """Counts, type-token ratios, and three readability formulas, which are null for texts not in English.

    window: the length of the moving window of `mattr`, which is null for a shorter text.
    """

    learns = False

    def __init__(self, *, window: int = 50) -> None:
        self.window = window

    def _score(self, texts: pl.Series) -> pl.DataFrame:
        if self.window < 1:
            raise TextimateError(f"window must be at least 1, not {self.window}.")
        tokens = Tokenizer()(texts)
        tokens = tokens.keep(tokens.words.str.contains(r"[\p{L}\p{N}]").to_numpy()[tokens.ids])
        words, syllables = tokens.lengths, _syllables(tokens.words)
        sentences = np.diff(np.searchsorted(np.flatnonzero(tokens.gaps >= Gap.SENTENCE), tokens.offsets))
        distinct, mattr = _diversity(tokens, self.window)
        with np.errstate(divide="ignore", invalid="ignore"):
            per_sentence = np.where(other_language(tokens), np.nan, words / sentences)
            per_word = tokens.sums(syllables) / words
            columns = {
                "characters": texts.str.len_chars().cast(pl.Int64),
                "words": words,
                "sentences": sentences,
                "distinct_words": distinct,
                "word_length": tokens.sums(tokens.words.str.len_chars().to_numpy()) / words,
                "type_token_ratio": distinct / words,
                "mattr": mattr,
                "flesch": 206.835 - 1.015 * per_sentence - 84.6 * per_word,
                "flesch_kincaid": 0.39 * per_sentence + 11.8 * per_word - 15.59,
                "fog": 0.4 * (per_sentence + 100 * tokens.sums(syllables >= 3) / words),
            }
        return pl.DataFrame(columns).fill_nan(None)

    def describe(self) -> str:
        return (
            "Lexical diversity is the type-token ratio and its moving average over windows of "
            f"{self.window} words (Covington and McFall 2010). Readability is Flesch's (1948) reading ease, "
            "the grade level of Kincaid et al. (1975) and Gunning's (1952) fog index, with syllables "
            "estimated from spelling."
        )


def _syllables(words: pl.Series) -> Array:
    """Groups of vowels, less silent endings ("make", "walked", "times"), plus split pairs ("media")."""
    stem = words.str.replace(r"(?:'s|ly|ful|less|ments?|ness)$", " a")
    groups = stem.str.count_matches("[aeiouyé]+").cast(pl.Int64) - words.str.ends_with("'s")
    silent = stem.str.contains(r"[aeiouy].*(?:[^aeiouy]e|[^aeiouytd]ed|[^aeiouyscxzgh]es|[gq]ue)(?: |$)")
    sounded = stem.str.contains(r"[^aeiouylrw]le[sd]?(?: |$)")
    split = stem.str.count_matches(r"[^cstgl]i[aou]|[aeiouy]ing$|[^qg]u[ao]|[aeiou]y[aiou]|ism$|[sd]n't$")
    return (groups - (silent & ~sounded) + split).clip(1).to_numpy()


def _diversity(tokens: Tokens, window: int) -> tuple[Array, Array]:
    """Distinct words, and the mean share of distinct words over all windows."""
    lengths = tokens.lengths
    rows = np.repeat(np.arange(len(tokens)), lengths)
    # Sorted by word and then by position, each use of a word follows its previous use.
    keys = np.sort((tokens.ids.astype(np.int64) << 32) | np.arange(len(rows)))
    places = keys & 0xFFFFFFFF
    previous = np.full(len(rows), -1)
    previous[places[1:]] = np.where(np.diff(keys >> 32) == 0, places[:-1], -1)
    starts = tokens.offsets[rows]
    position, previous = np.arange(len(rows)) - starts, np.maximum(previous - starts, -1)
    distinct = np.bincount(rows[previous < 0], minlength=len(tokens))
    # A token is new in each window that holds it and starts after its previous use.
    windows = np.minimum(position, lengths[rows] - window) - np.maximum(previous, position - window)
    new = np.bincount(rows, windows.clip(0), minlength=len(tokens))
    return distinct, new / np.where(lengths >= window, (lengths - window + 1) * window, np.nan)
