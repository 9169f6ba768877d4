"""Latent semantic analysis: a few dense dimensions from the term matrix."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix

from textimate.core.contract import DEFAULT_SEED, Estimator
from textimate.core.errors import TextimateError
from textimate.core.frames import Array, Texts
from textimate.represent.terms import Terms
from textimate.text.tokenizer import tokens_of


class LSA(Estimator):
    """A truncated singular value decomposition of `terms`, by default TF-IDF rows of length 1."""

    def __init__(
        self, dimensions: int = 100, *, terms: Terms | None = None, seed: int = DEFAULT_SEED
    ) -> None:
        self.dimensions = dimensions
        self.terms = terms
        self.seed = seed

    def fit(self, texts: Texts, y: Any = None) -> Self:
        from scipy.sparse.linalg import svds

        terms = self.terms.unfitted() if self.terms else Terms(weighting="tfidf", tf="log", normalize=True)
        matrix: csr_matrix = terms.fit_transform(texts).astype(np.float64)
        most = min(terms.n_texts_, matrix.shape[1]) - 1
        if not 1 <= self.dimensions <= most:
            raise TextimateError(
                f"{terms.n_texts_:,} texts with {matrix.shape[1]:,} terms allow at most {most:,} dimensions, "
                f"not {self.dimensions}. Ask for fewer."
            )
        if not matrix.nnz:
            raise TextimateError("Every text has the same terms, so no dimension can tell them apart.")
        start = np.random.default_rng(self.seed).normal(size=min(matrix.shape))
        _, values, vectors = svds(matrix, self.dimensions, v0=start, tol=1e-8, return_singular_vectors="vh")
        order = np.argsort(-values)
        vectors = vectors[order]
        # A singular vector's sign is arbitrary; point each toward its heaviest term.
        signs = np.sign(vectors[np.arange(len(vectors)), np.abs(vectors).argmax(axis=1)])
        self.terms_, self.singular_values_ = terms, values[order]
        self.loadings_ = np.ascontiguousarray(vectors.T * signs, dtype=np.float32)
        self.explained_ = self.singular_values_**2 / np.square(matrix.data).sum()
        return self

    def transform(self, texts: Texts) -> Array:
        """A float32 row for each text, or NaN for a missing one."""
        self._check_fitted()
        tokens = tokens_of(texts, self.terms_.tokenizer)
        vectors = self.terms_.transform(tokens).astype(np.float32) @ self.loadings_
        vectors[tokens.missing] = np.nan
        return vectors

    def top_terms(self, n: int = 10) -> pl.DataFrame:
        """The terms that weigh most on each dimension, in either direction."""
        self._check_fitted()
        rows = np.argsort(-np.abs(self.loadings_), axis=0)[:n].T
        dimensions = np.repeat(np.arange(len(rows)), rows.shape[1])
        terms, loadings = self.terms_.terms_.gather(rows.ravel()), self.loadings_[rows.ravel(), dimensions]
        return pl.DataFrame({"dimension": dimensions + 1, "term": terms, "loading": loadings})

    def describe(self) -> str:
        before = f"{self.terms_.describe()} " if self.__sklearn_is_fitted__() else ""
        return (
            f"{before}The term matrix was reduced to {self.dimensions} dimensions by latent semantic "
            "analysis (Deerwester et al. 1990)."
        )
