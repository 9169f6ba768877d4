"""The document-term matrix."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix

from textimate.core.contract import Estimator
from textimate.core.errors import TextimateError, check_choice
from textimate.core.frames import Array, Texts
from textimate.core.notices import count_of
from textimate.represent.counting import count_matrix, unit_rows
from textimate.text.ngrams import Grams, ngrams
from textimate.text.tokenizer import Tokenizer, tokens_of
from textimate.text.tokens import Tokens, offsets_of, positions_in

Weighting = Literal["count", "binary", "tfidf"]
TermFrequency = Literal["raw", "proportion", "log", "log1p"]

_LONGEST_NGRAM = 10
_TF_FORMULAS = {"raw": "tf", "proportion": "tf / length", "log": "(1 + ln tf)", "log1p": "ln(1 + tf)"}


class _Columns(NamedTuple):
    ids: list[Array]
    """For each length of n-gram, the column of the one that starts at each token, or -1."""
    offsets: Array
    terms: pl.DataFrame
    n_texts: int


class Terms(Estimator):
    """Texts to a sparse matrix with a column for each word or n-gram. It takes `Tokens` as well as texts.

    ngrams: the longest n-gram, or (shortest, longest). No n-gram spans the end of a sentence.
    weighting: "tfidf" multiplies by ln(N / df), where N counts the texts that are not missing.
    tf: the count as it is, over the text's length, as 1 + ln tf ("log") or as ln(1 + tf) ("log1p").
    normalize: scale each row to length 1.
    min_texts, max_share, min_count, max_terms: keep the terms that are in at least so many texts, in at
        most this share of them, used so many times, and among so many of the most used.
    """

    def __init__(
        self,
        ngrams: int | tuple[int, int] = 1,
        weighting: Weighting = "count",
        *,
        tf: TermFrequency = "raw",
        normalize: bool = False,
        min_texts: int = 1,
        max_share: float = 1.0,
        min_count: int = 1,
        max_terms: int | None = None,
        tokenizer: Tokenizer | None = None,
    ) -> None:
        self.ngrams = ngrams
        self.weighting = weighting
        self.tf = tf
        self.normalize = normalize
        self.min_texts = min_texts
        self.max_share = max_share
        self.min_count = min_count
        self.max_terms = max_terms
        self.tokenizer = tokenizer

    def fit(self, texts: Texts | Tokens, y: Any = None) -> Self:
        self._fit_counts(texts)
        return self

    def fit_transform(self, texts: Texts | Tokens, y: Any = None, **fit_options: Any) -> csr_matrix:
        return self._weighted(*self._fit_counts(texts))

    def transform(self, texts: Texts | Tokens) -> csr_matrix:
        """Terms that `fit` did not see, or pruned, count only toward a text's length."""
        self._check_fitted()
        tokens = tokens_of(texts, self.tokenizer)
        levels = list(self._grams(tokens))
        columns = [
            np.append(positions_in(self.terms_, grams.names(tokens.words)), np.int32(-1))[grams.ids]
            for grams in levels
        ]
        counts = count_matrix(columns, tokens.offsets, len(self.terms_))
        return self._weighted(counts, self._lengths(tokens, levels))

    def fit_batches(self, batches: Iterable[Texts]) -> Self:
        """Learn the same vocabulary and IDF as `fit`, from one batch of texts at a time."""
        tallies: list[pl.DataFrame] = []
        texts_seen = 0
        for batch in batches:
            _, totals, n_texts = self._count(batch)
            tallies.append(totals)
            texts_seen += n_texts
            if sum(map(len, tallies[1:])) > len(tallies[0]):
                tallies = [pl.concat(tallies).group_by("term", "size").sum()]
        if not tallies:
            raise TextimateError("There are no texts to learn terms from.")
        self._learn(pl.concat(tallies).group_by("term", "size").sum().sort("size", "term"), texts_seen)
        return self

    @property
    def vocabulary_(self) -> list[str]:
        """The terms in column order: words, then bigrams and so on, each alphabetically."""
        self._check_fitted()
        return self.terms_.to_list()

    @property
    def idf_(self) -> Array:
        self._check_fitted()
        return np.log(self.n_texts_ / self.text_counts_)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        return np.array(self.vocabulary_, dtype=object)

    def frequencies(self) -> pl.DataFrame:
        """Each term's `count`, the number of `texts` that hold it, and its `idf`, the most used first."""
        table = {"idf": self.idf_, "term": self.terms_, "count": self.counts_, "texts": self.text_counts_}
        return pl.DataFrame(table)["term", "count", "texts", "idf"].sort(
            "count", descending=True, maintain_order=True
        )

    def describe(self) -> str:
        shortest, longest = self._sizes()
        unit = "words" if longest == 1 else f"runs of {shortest} to {longest} words within a sentence"
        value = "presence" if self.weighting == "binary" else _TF_FORMULAS[self.tf]
        value += " x ln(N / df) (Spärck Jones 1972)" if self.weighting == "tfidf" else ""
        learned = ""
        if self.__sklearn_is_fitted__():
            learned = (
                f" {count_of(len(self.terms_), 'term')} were kept from {count_of(self.n_texts_, 'text')}, "
                f"and {self.n_pruned_:,} were pruned."
            )
        scaled = ", and each text's vector was scaled to length 1" if self.normalize else ""
        splitting = (self.tokenizer or Tokenizer()).describe()
        return f"{splitting} Terms were {unit}, weighted by {value}{scaled}.{learned}"

    def _sizes(self) -> tuple[int, int]:
        sizes = tuple(self.ngrams) if isinstance(self.ngrams, tuple | list) else (1, self.ngrams)
        whole = len(sizes) == 2 and all(isinstance(size, int | np.integer) for size in sizes)
        if not (whole and 1 <= sizes[0] <= sizes[1] <= _LONGEST_NGRAM):
            raise TextimateError(
                f"ngrams must be from 1 to {_LONGEST_NGRAM}, or (shortest, longest), not {self.ngrams!r}."
            )
        return sizes[0], sizes[1]

    def _grams(self, tokens: Tokens) -> Iterable[Grams]:
        shortest, longest = self._sizes()
        return (grams for grams in ngrams(tokens, longest) if len(grams.parts) >= shortest)

    def _columns(self, texts: Texts | Tokens) -> _Columns:
        """The tokens are let go when this returns, which matters for memory."""
        tokens = tokens_of(texts, self.tokenizer)
        levels = list(self._grams(tokens))
        starts = offsets_of(np.array([len(grams.parts[0]) for grams in levels]))
        for grams, start in zip(levels[1:], starts[1:].tolist(), strict=False):
            np.add(grams.ids, start, out=grams.ids, where=grams.ids >= 0)
        terms = pl.concat(
            grams.names(tokens.words).to_frame().with_columns(size=pl.lit(len(grams.parts), pl.UInt8))
            for grams in levels
        )
        return _Columns([grams.ids for grams in levels], tokens.offsets, terms, int((~tokens.missing).sum()))

    def _count(self, texts: Texts | Tokens) -> tuple[csr_matrix, pl.DataFrame, int]:
        """The counts of every term, a row of totals for each, and the number of texts."""
        columns, offsets, terms, n_texts = self._columns(texts)
        counts = count_matrix(columns, offsets, terms.height)
        del columns
        used, holding = np.zeros(terms.height, np.int64), np.zeros(terms.height, np.int64)
        np.add.at(used, counts.indices, counts.data)
        np.add.at(holding, counts.indices, 1)
        return counts, terms.with_columns(count=used, texts=holding), n_texts

    def _fit_counts(self, texts: Texts | Tokens) -> tuple[csr_matrix, Array]:
        counts, totals, n_texts = self._count(texts)
        kept = self._learn(totals, n_texts)
        lengths = np.asarray(counts.sum(axis=1)).ravel() if self.tf == "proportion" else np.empty(0)
        return (counts if kept.all() else counts[:, kept]), lengths

    def _learn(self, totals: pl.DataFrame, n_texts: int) -> Array:
        check_choice("weighting", self.weighting, Weighting)
        check_choice("tf", self.tf, TermFrequency)
        if not 0 < self.max_share <= 1 or 0 < self.min_texts < 1:
            raise TextimateError("min_texts is a number of texts, and max_share a share above 0 and up to 1.")
        used, texts = totals["count"].to_numpy(), totals["texts"].to_numpy()
        kept = (
            (texts >= max(self.min_texts, 1)) & (texts <= self.max_share * n_texts) & (used >= self.min_count)
        )
        if self.max_terms is not None:
            kept[np.argsort(-used * kept, kind="stable")[self.max_terms :]] = False
        if not kept.any():
            cause = "Pruning left no terms: loosen it." if used.any() else "They hold no words to count."
            raise TextimateError(f"Cannot learn terms from {count_of(n_texts, 'text')}. {cause}")
        totals = totals if kept.all() else totals.filter(kept)
        self.terms_ = totals["term"]
        self.counts_, self.text_counts_ = totals["count"].to_numpy(), totals["texts"].to_numpy()
        self.n_texts_, self.n_pruned_ = n_texts, int(np.count_nonzero(used) - kept.sum())
        return kept

    def _lengths(self, tokens: Tokens, levels: list[Grams]) -> Array:
        if self.tf != "proportion":
            return np.empty(0)
        return np.sum(
            [np.diff(np.searchsorted(np.flatnonzero(g.ids >= 0), tokens.offsets)) for g in levels], axis=0
        )

    def _weighted(self, matrix: csr_matrix, lengths: Array) -> csr_matrix:
        if self.weighting == "binary":
            matrix.data[:] = 1
        elif self.tf == "proportion":
            matrix.data = matrix.data / np.repeat(lengths, np.diff(matrix.indptr))
        elif self.tf != "raw":
            matrix.data = 1 + np.log(matrix.data) if self.tf == "log" else np.log1p(matrix.data)
        if self.weighting == "tfidf":
            matrix.data = matrix.data * self.idf_[matrix.indices]
            matrix.eliminate_zeros()
        return unit_rows(matrix) if self.normalize else matrix
