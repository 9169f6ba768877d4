"""From texts, or a count matrix, to the terms that a topic model is fitted on."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from textimate.core.errors import TextimateError
from textimate.core.frames import Array, Texts, as_texts
from textimate.core.notices import count_of, notice
from textimate.represent.terms import Terms
from textimate.text import forms
from textimate.text.language import mostly_other_language
from textimate.text.phrases import collocations
from textimate.text.tokenizer import Tokenizer
from textimate.text.tokens import Tokens

MOST_COUNT = 10_000_000
_MOST_TERMS = 30_000
_RICH_VOCABULARY = 500
"""With fewer distinct words, no word is joined into a phrase or dropped for being common."""
_NO_SUBJECT = r"^(?:@|https?:|www\.|\p{Latin}$)"
_FILLERS = (
    """actually etc get gets getting go goes going got gotten like lot one really rt still thing things"""
)


@dataclass(frozen=True, eq=False)
class Corpus:
    """One row of counts for each text. A matrix from the user has no `texts` and no `terms`."""

    counts: sparse.csr_matrix
    vocabulary: list[str]
    terms: Terms | None = None
    texts: pl.Series | None = None

    @property
    def filled(self) -> Array:
        """Whether each text holds any term."""
        return np.diff(self.counts.indptr) > 0

    def take(self, rows: Array) -> Corpus:
        texts = None if self.texts is None else self.texts.gather(rows)
        return replace(self, counts=self.counts[rows], texts=texts)


def is_matrix(given: object) -> bool:
    return sparse.issparse(given) or (
        isinstance(given, np.ndarray) and given.ndim == 2 and given.dtype.kind in "biuf"
    )


def as_counts(matrix: Any) -> sparse.csr_matrix:
    """A checked copy of a matrix of texts by terms."""
    counts = sparse.csr_matrix(matrix, copy=True)
    try:
        counts.check_format(full_check=True)
    except ValueError as error:
        raise TextimateError(f"The sparse matrix is damaged: {error}.") from error
    counts.sum_duplicates()
    counts.eliminate_zeros()
    values = counts.data
    if wrong := np.flatnonzero(~((values > 0) & (values <= MOST_COUNT)) | (values != np.round(values))).size:
        raise TextimateError(
            f"A topic model needs whole counts from 0 to {MOST_COUNT:,}, but {count_of(wrong, 'cell')} of "
            'this matrix hold something else. Pass the texts, or a matrix from tx.Terms(weighting="count").'
        )
    counts.data = values.astype(np.int64, copy=False)
    return counts


def from_matrix(matrix: Any, vocabulary: Sequence[str] | None) -> Corpus:
    counts = as_counts(matrix)
    if vocabulary is None:
        return Corpus(counts, [f"term_{column + 1}" for column in range(counts.shape[1])])
    if len(vocabulary) != counts.shape[1]:
        raise TextimateError(
            f"The matrix has {counts.shape[1]:,} columns, but vocabulary names {len(vocabulary):,}."
        )
    return Corpus(counts, [str(term) for term in vocabulary])


def from_terms(texts: Texts, terms: Terms) -> Corpus:
    """With the user's own choice of terms."""
    if not isinstance(terms, Terms) or (terms.weighting, terms.tf, terms.normalize) not in (
        ("count", "raw", False),
        ("binary", "raw", False),
    ):
        raise TextimateError("A topic model needs counts, so terms must be a tx.Terms with no weighting.")
    strings, fresh = as_texts(texts), terms.unfitted()
    return Corpus(fresh.fit_transform(strings), fresh.vocabulary_, fresh, strings)


def topic_tokenizer(language: str = "en", *, stem: bool = False, drop: Collection[str] = ()) -> Tokenizer:
    """Without numbers, the language's stop words, English fillers such as "really", and those in `drop`."""
    fillers = _FILLERS.split() if forms.language_code(language) == "en" else ()
    stops = sorted({*forms.stop_words(language), *fillers, *drop})
    return Tokenizer(numbers=False, stop_words=stops, stem=stem, language=language)


def from_texts(texts: Texts, tokenizer: Tokenizer | None, phrases: Collection[str] = ()) -> Corpus:
    """With the corpus's phrases, unless the tokenizer has its own, and pruning to suit its size."""
    strings = as_texts(texts)
    plain = (tokenizer or Tokenizer(numbers=False)).unrefined()(strings)
    # What the fit does not see stays unknown to it, so new texts need no such step.
    plain = plain.renamed(plain.words.set(plain.words.str.contains(_NO_SUBJECT), None))
    tokenizer = tokenizer or topic_tokenizer(_language_of(plain) if mostly_other_language(strings) else "en")
    tokenizer = replace(tokenizer, phrases=(*phrases, *(tokenizer.phrases or _phrases_in(plain, tokenizer))))
    tokens = tokenizer.refine(plain)
    if not len(tokens.ids):
        raise TextimateError(
            f"No words are left in {count_of(len(strings), 'text')} once stop words, numbers and single "
            "letters are removed, so there are no topics to find. Check that this is the right column."
        )
    terms = _pruning_for(tokens, tokenizer)
    return Corpus(terms.fit_transform(tokens), terms.vocabulary_, terms, strings)


def row_hashes(counts: sparse.csr_matrix) -> Array:
    """A uint64 for each row, which rows with the same counts share."""
    marks = np.random.default_rng(0).integers(2**64, size=counts.shape[1], dtype=np.uint64)
    return counts.astype(np.uint64) @ marks


def sensible_k(counts: sparse.csr_matrix) -> int:
    """A number of topics to begin with: the root of the number of tokens over 20, from 2 to 20."""
    return int(np.clip(round(np.sqrt(counts.sum()) / 20), 2, 20))


def _language_of(tokens: Tokens) -> str:
    """The language whose stop list covers the most tokens."""
    import stopwordsiso

    uses = np.bincount(tokens.ids, minlength=len(tokens.words))
    covered = {
        code: uses[tokens.words.is_in(list(forms.stop_words(code))).to_numpy()].sum()
        for code in sorted(stopwordsiso.langs())
    }
    code = max(covered, key=lambda code: covered[code])
    if covered[code] < 0.15 * len(tokens.ids):
        notice("No stop list fits these texts' language, so function words may rule the topics.")
        return "en"
    notice(f'Most of these texts are not in English, so the stop words of "{code}" were removed.')
    return code


def _phrases_in(tokens: Tokens, tokenizer: Tokenizer) -> list[str]:
    if len(tokens.words) < _RICH_VOCABULARY:
        return []
    least = max(5, len(tokens.ids) // 50_000)
    found = collocations(tokens, min_count=least, tokenizer=tokenizer)
    stops = [] if isinstance(tokenizer.stop_words, bool | str) else list(tokenizer.stop_words)
    words = pl.col("phrase").str.split(" ")
    first, last = words.list.first(), words.list.last()
    found = found.filter(first != last, ~first.is_in(stops), ~last.is_in(stops))
    # In a sorted bag of words, neighbours owe their places to the alphabet.
    if found.height > 20 and found.select((first < last).mean()).item() > 0.95:
        return []
    return found.filter(pl.col("npmi") >= 0.55)["phrase"].head(len(tokens.words) // 20).to_list()


def _pruning_for(tokens: Tokens, tokenizer: Tokenizer) -> Terms:
    """Drop rare terms only as far as leaves most of the tokens, and a vocabulary to tell topics by."""
    whole = Terms().fit(tokens)
    wanted = 5 if whole.n_texts_ >= 5_000 else 3 if whole.n_texts_ >= 500 else 2
    for least in range(wanted, 0, -1):
        kept = whole.text_counts_ >= least
        if kept.sum() >= 100 and whole.counts_[kept].sum() >= 0.6 * len(tokens.ids):
            break
    rich = (
        whole.n_texts_ >= 100 and np.sum(kept & (whole.text_counts_ < whole.n_texts_ / 2)) >= _RICH_VOCABULARY
    )
    return Terms(min_texts=least, max_share=0.75 if rich else 1.0, max_terms=_MOST_TERMS, tokenizer=tokenizer)
