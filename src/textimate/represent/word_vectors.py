"""A vector for each word and phrase, learned from a corpus or read from a file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from textimate.core.contract import DEFAULT_SEED, Estimator
from textimate.core.disk import PathLike
from textimate.core.errors import TextimateError, check_choice, suggest
from textimate.core.frames import Array, Texts
from textimate.files.vectors import read_vectors, write_vectors
from textimate.represent.counting import count_matrix
from textimate.represent.encoder_chunks import unit_length
from textimate.represent.vector_training import Training, glove, word2vec
from textimate.text.phrases import collocations
from textimate.text.tokenizer import Tokenizer
from textimate.text.tokens import Tokens, positions_in

Method = Literal["glove", "skipgram", "cbow"]

_METHODS = {
    "glove": ("GloVe (Pennington et al. 2014), with a sample of unobserved pairs", 8),
    "skipgram": ("word2vec's skip-gram (Mikolov et al. 2013), through gensim", 5),
    "cbow": ("word2vec's CBOW (Mikolov et al. 2013), through gensim", 5),
}
"""Each one's name and usual number of epochs."""
_PHRASE_COUNT, _PHRASE_NPMI = 10, 0.5


class WordVectors(Estimator):
    """`transform` gives each text the mean vector of its known words, or NaN if it has none.

    method: "skipgram" and "cbow" need the `vectors` extra.
    epochs: by default 8 for GloVe, and 5 for word2vec.
    phrases: whether pairs of words that cling together, such as "machine learning", get their own vector.
    repeatable: word2vec repeats exactly only on one thread, and False lets it use all. GloVe does both.
    file: vectors to read instead of learning any.
    """

    def __init__(
        self,
        method: Method = "glove",
        size: int = 100,
        *,
        window: int = 5,
        epochs: int | None = None,
        min_count: int = 5,
        max_words: int | None = None,
        phrases: bool = True,
        tokenizer: Tokenizer | None = None,
        repeatable: bool = True,
        seed: int = DEFAULT_SEED,
        file: PathLike | None = None,
    ) -> None:
        self.method = method
        self.size = size
        self.window = window
        self.epochs = epochs
        self.min_count = min_count
        self.max_words = max_words
        self.phrases = phrases
        self.tokenizer = tokenizer
        self.repeatable = repeatable
        self.seed = seed
        self.file = file

    @classmethod
    def from_file(cls, path: PathLike, **settings: Any) -> Self:
        """From a word2vec or GloVe file. `max_words` reads only the first so many."""
        return cls(file=path, **settings).fit([])

    def fit(self, texts: Texts, y: Any = None) -> Self:
        plan, tokenizer = self._plan(), self.tokenizer or Tokenizer()
        if self.file is not None:
            (words, vectors), self.tokenizer_ = read_vectors(self.file, self.max_words), tokenizer
            first = words.is_first_distinct().to_numpy()
            self.words_, self.vectors_ = words.filter(first), vectors[first]
            return self
        tokens, tokenizer = phrased(texts, tokenizer) if self.phrases else (tokenizer(texts), tokenizer)
        tokens = frequent(tokens, self.min_count, self.max_words)
        if self.method == "glove":
            self.vectors_ = glove(tokens, plan)
        else:
            skipgram = self.method == "skipgram"
            self.vectors_ = word2vec(tokens, plan, skipgram=skipgram, repeatable=self.repeatable)
        self.words_, self.tokenizer_, self.n_tokens_ = tokens.words, tokenizer, len(tokens.ids)
        return self

    def transform(self, texts: Texts) -> Array:
        self._check_fitted()
        tokens = self.tokenizer_(texts)
        rows = self._rows(tokens.words)
        counts = count_matrix(
            [np.where(rows >= 0, np.arange(len(rows)), -1).astype(np.int32)[tokens.ids]],
            tokens.offsets,
            len(rows),
        )
        with np.errstate(invalid="ignore"):
            means = counts @ self.vectors_[rows].astype(np.float64) / np.asarray(counts.sum(axis=1))
        return means.astype(np.float32)

    def vectors(self, words: Sequence[str]) -> Array:
        """A row for each word or phrase, with NaN for one that is not known."""
        self._check_fitted()
        rows = self._rows(pl.Series(list(words), dtype=pl.String))
        return np.where(rows[:, None] >= 0, self.vectors_[rows], np.nan)

    def neighbours(
        self, words: str | Sequence[str], n: int = 10, *, minus: Sequence[str] = ()
    ) -> pl.DataFrame:
        """The `n` nearest to a word, or to the sum of several less those in `minus`: `word`, `cosine`."""
        self._check_fitted()
        plus, minus = ([given] if isinstance(given, str) else list(given) for given in (words, minus))
        rows = self._rows(pl.Series([*plus, *minus], dtype=pl.String))
        if (rows < 0).any():
            unknown = [*plus, *minus][rows.argmin()]
            raise TextimateError(f'"{unknown}" has no vector. {suggest(unknown, self.words_.head(50_000))}')
        unit = unit_length(self.vectors_[rows])
        cosines = self.vectors_ @ unit_length(unit[None, : len(plus)].sum(1) - unit[len(plus) :].sum(0))[0]
        cosines /= np.sqrt(np.einsum("ij,ij->i", self.vectors_, self.vectors_)).clip(1e-12)
        table = pl.DataFrame({"word": self.words_, "cosine": cosines})
        return (
            table.filter(~np.isin(np.arange(table.height), rows))
            .top_k(n, by="cosine")
            .sort("cosine", descending=True)
        )

    def analogy(self, a: str, b: str, c: str, n: int = 5) -> pl.DataFrame:
        """`a` is to `b` as `c` is to these."""
        return self.neighbours([b, c], n, minus=[a])

    def to_file(self, path: PathLike) -> None:
        """Write word2vec's text format, which other programs read."""
        self._check_fitted()
        write_vectors(self.words_, self.vectors_, path)

    def describe(self) -> str:
        mean = "A text's vector is the mean of its words'."
        if self.file is not None:
            return f"Word vectors were read from {Path(self.file).name}. {mean}"
        plan = self._plan()
        return (
            f"{getattr(self, 'tokenizer_', self.tokenizer or Tokenizer()).describe()} Vectors of {plan.size} "
            f"dimensions were learned for words used at least {self.min_count} times by "
            f"{_METHODS[self.method][0]}, with a window of {plan.window} and {plan.epochs} epochs. {mean}"
        )

    def _plan(self) -> Training:
        check_choice("method", self.method, Method)
        for name in ("size", "window", "epochs", "min_count", "max_words"):
            if (value := getattr(self, name)) is not None and not (isinstance(value, int) and value > 0):
                raise TextimateError(f"{name} must be a whole number above 0, not {value!r}.")
        return Training(self.size, self.window, self.epochs or _METHODS[self.method][1], self.seed)

    def _rows(self, words: pl.Series) -> Array:
        """A word as it is, or else the first that differs from it only in case or underscores."""
        rows = positions_in(self.words_, words)
        if (rows < 0).any():
            known, wanted = (
                some.str.to_lowercase().str.replace_all("_", " ") for some in (self.words_, words)
            )
            first = known.arg_unique().to_numpy().astype(np.int32)
            rows = np.where(rows < 0, np.append(first, -1)[positions_in(known.gather(first), wanted)], rows)
        return rows


def phrased(texts: Texts, tokenizer: Tokenizer) -> tuple[Tokens, Tokenizer]:
    """Tokens with the strongest pairs of words joined, and the tokenizer that does the same to new texts."""
    plain = tokenizer.unrefined()(texts)
    pairs = collocations(plain, min_count=_PHRASE_COUNT, tokenizer=tokenizer)
    strong = pairs.filter(pl.col("npmi") >= _PHRASE_NPMI, ~pl.col("phrase").str.contains(r"\b\d"))["phrase"]
    tokenizer = replace(tokenizer, phrases=(*tokenizer.phrases, *strong))
    return tokenizer.refine(plain), tokenizer


def frequent(tokens: Tokens, min_count: int, most: int | None = None) -> Tokens:
    """Only the words used often enough, numbered from the commonest."""
    counts = np.bincount(tokens.ids, minlength=len(tokens.words))
    table = pl.DataFrame({"word": tokens.words, "uses": counts}).filter(pl.col("uses") >= min_count)
    words = table.sort("uses", "word", descending=[True, False])["word"][:most]
    if len(words) < 2:
        raise TextimateError(
            f"Fewer than two words are used {min_count} times or more. Give more texts, or lower min_count."
        )
    ids = positions_in(words, tokens.words)[tokens.ids]
    return replace(tokens, ids=ids, words=words).keep(ids >= 0)
