"""Where the messages' vectors come from: an encoder, TF-IDF, any other representation, or the user."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from textimate.core.contract import Estimator, provenance, scores_of
from textimate.core.errors import TextimateError, check_choice
from textimate.core.frames import Array, as_frame
from textimate.core.notices import notice

_MOST_CELLS = 100_000_000
_PROJECTED_WIDTH = 768


@dataclass(frozen=True)
class MessageVectors:
    """A row for each row of the data. `chunks` is 0 where there is no vector, and that row is not read."""

    vectors: Array
    chunks: Array


def word_weights(ngrams: int = 1) -> Any:
    """TF-IDF of words, or of word pairs."""
    from textimate.represent.terms import Terms

    return Terms((ngrams, ngrams), "tfidf", tf="log", normalize=True, min_texts=2, max_terms=5_000)


class Source:
    """What the `vectors` argument means. A representation that learns sees the texts and never the arms."""

    def __init__(self, vectors: Any, names: Sequence[str], rows: int) -> None:
        self.given: dict[str, Any] = {}
        self.representation: Any = None
        if vectors is None or isinstance(vectors, str):
            from textimate.represent.encoder import Encoder

            check_choice("vectors", vectors or "encoder", ("encoder", "tfidf"))
            self.representation = word_weights() if vectors == "tfidf" else Encoder()
        elif isinstance(vectors, Mapping):
            self.given = {name: _checked(matrix, rows) for name, matrix in vectors.items()}
        elif hasattr(vectors, "transform") and not hasattr(vectors, "shape"):
            self.representation = vectors
        else:
            self.given = {names[0]: _checked(vectors, rows)}
        self._check_given(names)

    @property
    def counts_words(self) -> bool:
        return type(self.representation).__name__ == "Terms"

    def record(self) -> dict[str, Any]:
        if self.representation is None:
            return {
                "measure": "own vectors",
                "fingerprint": None,
                "method": "The vectors were the user's own.",
            }
        return provenance(self.representation)

    def embed(self, columns: Sequence[pl.Series]) -> list[MessageVectors]:
        """Vectors for each column of texts, all in the same space."""
        self._check_given([texts.name for texts in columns])
        if self.representation is None:
            return [_usable(self.given[texts.name], texts) for texts in columns]
        if hasattr(self.representation, "embed"):
            embedded = (self.representation.embed(texts) for texts in columns)
            return [MessageVectors(each.vectors, each.chunks) for each in embedded]
        fitted = fitted_on(self.representation, pl.concat([texts.alias("") for texts in columns]))
        return [_usable(_transformed(fitted, texts), texts) for texts in columns]

    def _check_given(self, names: Sequence[str]) -> None:
        lacking = [name for name in names if name not in self.given]
        if self.representation is None and lacking:
            raise TextimateError(
                f'There are no vectors for "{lacking[0]}". With several text columns, '
                "pass vectors as a dict with a matrix for each."
            )


def fitted_on(measure: Any, texts: pl.Series) -> Any:
    """The measure itself if it is ready, or else a copy that has learned from these texts."""
    if isinstance(measure, Estimator) and not measure.__sklearn_is_fitted__():
        return measure.unfitted().fit(texts)
    return measure


def _transformed(representation: Any, texts: pl.Series) -> Any:
    if not isinstance(representation, Estimator):
        return _checked(scores_of(representation, texts), len(texts))
    return _checked(representation.transform(texts), len(texts))


def _checked(vectors: Any, rows: int) -> Any:
    if not sparse.issparse(vectors):
        try:
            vectors = np.asarray(as_frame(vectors).to_numpy() if hasattr(vectors, "columns") else vectors)
            vectors = np.stack(list(vectors)) if vectors.dtype == object and vectors.ndim == 1 else vectors
            vectors = vectors.astype(np.float64 if vectors.dtype == np.float64 else np.float32, copy=False)
        except (TypeError, ValueError) as error:
            raise TextimateError(f"vectors must be a matrix of numbers: {error}.") from error
        vectors = vectors[:, None] if vectors.ndim == 1 else vectors
    if vectors.ndim != 2 or vectors.shape[0] != rows or not vectors.shape[1]:
        raise TextimateError(
            f"vectors needs one row for each of the {rows:,} rows of the data, but has the shape "
            f"{vectors.shape}."
        )
    return vectors


def _usable(vectors: Any, texts: pl.Series) -> MessageVectors:
    vectors = _dense(vectors) if sparse.issparse(vectors) else vectors
    present, finite = texts.is_not_null().to_numpy(), np.isfinite(vectors.sum(axis=1))
    if lost := np.count_nonzero(present & ~finite):
        notice(f'Texts in "{texts.name}" without a finite vector are left out of the vector tests: {lost:,}.')
    return MessageVectors(vectors, (present & finite).astype(np.int32))


def _dense(matrix: Any) -> Array:
    rows, width = matrix.shape
    matrix = sparse.csr_matrix(matrix, dtype=np.float32)
    if rows * width <= _MOST_CELLS or width <= _PROJECTED_WIDTH:
        return matrix.toarray()
    notice(
        f"To fit in memory, {width:,} sparse columns were hashed into {_PROJECTED_WIDTH}, "
        "which keeps distances nearly as they were (Weinberger et al. 2009)."
    )
    rng = np.random.default_rng(0)
    signs, buckets = (
        rng.choice(np.array([-1, 1], np.float32), width),
        rng.permutation(width) % _PROJECTED_WIDTH,
    )
    return (matrix @ sparse.csr_matrix((signs, (np.arange(width), buckets)))).toarray()
