"""The words behind each label."""

from __future__ import annotations

import numpy as np
import polars as pl

from textimate.core.frames import Array
from textimate.measures.classifiers.corpus import Corpus
from textimate.measures.classifiers.scheme import Scheme
from textimate.represent.keyness import keyness_scores
from textimate.text.tokenizer import Tokenizer

_WORDS_KEPT = 100
_WITH_A_MARK = r"(?:^| )[[:punct:]\p{P}]+(?: |$)"


def words_behind(
    corpus: Corpus, scheme: Scheme, weighted: tuple[pl.Series, Array] | None, guesses: Array
) -> pl.DataFrame:
    """A model's own weights, or else the keyness of words in the texts that it gave each label."""
    terms, weights = weighted or _keyness(corpus, scheme, guesses)
    tables, worded = [], ~terms.str.contains(_WITH_A_MARK).to_numpy()
    for label, column in zip(scheme.labels, weights.T, strict=True):
        rows = np.flatnonzero(worded & (column > 0))
        rows = rows[np.argsort(-column[rows], kind="stable")[:_WORDS_KEPT]]
        table = pl.DataFrame({"term": terms.gather(rows), "weight": column[rows].astype(np.float64)})
        tables.append(table.insert_column(0, pl.repeat(label, len(rows), eager=True).alias("label")))
    return pl.concat(tables)


def _keyness(corpus: Corpus, scheme: Scheme, guesses: Array) -> tuple[pl.Series, Array]:
    counts, terms = corpus.counts(Tokenizer(punctuation=True))
    scored = np.isfinite(guesses)
    middle = (
        np.nansum(guesses, axis=0) / np.maximum(scored.sum(axis=0), 1) if scheme.kind == "continuous" else 0.5
    )
    own, rest = ((counts.T @ side.astype(np.float64)).T for side in (guesses > middle, guesses <= middle))
    with np.errstate(invalid="ignore"):
        scores = [keyness_scores(*pair)["log_odds"] for pair in zip(own, rest, strict=True)]
    return terms, np.nan_to_num(np.column_stack(scores)) * (own.T > 0)
