"""Runs of words that occur together far more often than chance."""

from __future__ import annotations

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Frame, Texts
from textimate.core.results import keeps_frame_kind
from textimate.text import forms
from textimate.text.tokenizer import Tokenizer, tokens_of
from textimate.text.tokens import Gap, Tokens


@keeps_frame_kind
def collocations(
    texts: Texts | Tokens, *, longest: int = 2, min_count: int = 5, tokenizer: Tokenizer | None = None
) -> Frame:
    """Phrases of 2 to `longest` words, the strongest first: `phrase`, `count`, `log_likelihood`, `npmi`.

    None spans punctuation, or begins or ends with a stop word. A longer phrase is scored as its last word
    following the others. Pass those you want as `Tokenizer(phrases=...)`.
    """
    from scipy.special import xlogy

    from textimate.text.ngrams import ngrams

    if not 2 <= longest <= 10:
        raise TextimateError(f"A phrase has from 2 to 10 words, so longest cannot be {longest}.")
    tokens = tokens_of(texts, tokenizer)
    stops = list(forms.stop_words(tokenizer.language if tokenizer else "en"))
    words = tokens.words.str.to_lowercase()
    is_content = (~words.is_in(stops) & words.str.contains(r"^[\p{L}\p{N}]")).to_numpy()
    word_counts, total = np.bincount(tokens.ids, minlength=len(words)), len(tokens.ids)
    tables, shorter, shorter_counts = [], None, word_counts
    for grams in ngrams(tokens, longest, stop_at=Gap.WORD):
        places = np.flatnonzero(grams.ids >= 0)
        counts = np.bincount(grams.ids[places], minlength=len(grams.parts[0]))
        if shorter is not None:
            place_of = np.zeros(len(counts), np.int64)
            place_of[grams.ids[places]] = places
            kept = (counts >= min_count) & is_content[grams.parts[0]] & is_content[grams.parts[-1]]
            both = counts[kept].astype(float)
            first, last = shorter_counts[shorter.ids[place_of[kept]]], word_counts[grams.parts[-1][kept]]
            # Dunning's (1993) ratio for the 2 x 2 table, and Bouma's (2009) normalised mutual information.
            cells = np.maximum([both, first - both, last - both, total - first - last + both], 0)
            margins = np.array([first, total - first, last, total - last])
            ratio = (
                xlogy(cells, cells).sum(axis=0) - xlogy(margins, margins).sum(axis=0) + xlogy(total, total)
            )
            npmi = np.log(both * total / first / last) / -np.log(both / total)
            table = {"phrase": grams.names(tokens.words, kept), "count": counts[kept]}
            tables.append(pl.DataFrame(table | {"log_likelihood": 2 * ratio, "npmi": npmi}))
        shorter, shorter_counts = grams, counts
    found = pl.concat(tables).filter(pl.col("npmi") > 0)
    return found.sort("log_likelihood", descending=True, maintain_order=True)
