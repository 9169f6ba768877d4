"""Texts with everything that methods derive from them, each thing made once."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix

from textimate.core.contract import Transformer, scores_of
from textimate.core.frames import Array
from textimate.represent.terms import Terms
from textimate.text.tokenizer import Tokenizer
from textimate.text.tokens import Tokens

Made = TypeVar("Made")


class Corpus:
    """No text is missing. Nothing here is learned from labels or pooled over texts, so folds share it."""

    def __init__(self, texts: pl.Series) -> None:
        self.texts = texts
        self._made: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self.texts)

    def once(self, key: Hashable, make: Callable[[], Made]) -> Made:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def tokens(self, tokenizer: Tokenizer) -> Tokens:
        plain = tokenizer.unrefined()
        split = self.once(plain, lambda: plain(self.texts))
        return self.once(tokenizer, lambda: tokenizer.refine(split))

    def counts(
        self, tokenizer: Tokenizer, ngrams: int = 1, terms: pl.Series | None = None
    ) -> tuple[csr_matrix, pl.Series]:
        """How often each text uses each of `terms`, or else each term of the corpus; and those terms."""

        def count() -> tuple[csr_matrix, pl.Series]:
            tokens, counter = self.tokens(tokenizer), Terms(ngrams)
            if terms is not None:
                counter.terms_ = terms
                return counter.transform(tokens).astype(np.float32), terms
            return counter.fit_transform(tokens).astype(np.float32), counter.terms_

        return self.once((tokenizer, ngrams), count) if terms is None else count()

    def vectors(self, encoder: Transformer) -> Array:
        return self.once(("vectors", repr(encoder)), lambda: encoder.transform(self.texts))

    def scores(self, measure: Transformer) -> pl.DataFrame:
        # The measure is kept with its scores, so that no other object can take its id.
        return self.once(id(measure), lambda: (measure, scores_of(measure, self.texts)))[1]
