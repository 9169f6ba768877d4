"""How a text that is longer than a model's window becomes one vector."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from textimate.core.frames import Array
from textimate.core.store import Store, key_of


@dataclass(frozen=True)
class Embedded:
    vectors: Array
    """float32, one row a text: the mean of its chunks' vectors, not rescaled. NaN for a missing text."""
    chunks: Array
    """How many chunks each text had: 1 within the model's window, 0 for a missing text."""


class Backend(Protocol):
    """What turns texts, none of them missing, into vectors."""

    width: int
    unit: bool
    """Whether the model scales its vectors to length 1."""

    def embed(self, texts: list[str]) -> Embedded: ...


def record_type(width: int) -> np.dtype[Any]:
    """A text's entry in the cache."""
    return np.dtype([("chunks", "<i4"), ("vector", "<f4", (width,))])


def keep_vectors(store: Store, texts: list[str], embedded: Embedded) -> None:
    records = np.zeros(len(texts), record_type(embedded.vectors.shape[1]))
    records["vector"], records["chunks"] = embedded.vectors, embedded.chunks
    store.put((key_of(text), record.tobytes()) for text, record in zip(texts, records, strict=True))


def even_spans(length: int, most: int) -> list[tuple[int, int]]:
    """The fewest spans of at most `most`, and of equal size, so that every token weighs the same."""
    count = max(1, -(-length // most))
    return list(pairwise(length * cut // count for cut in range(count + 1)))


def averaged(vectors: Array, chunks: list[int]) -> Embedded:
    """From a row for each chunk, in order, to a row for each text."""
    counts = np.array(chunks, np.int32)
    sums = np.add.reduceat(vectors, np.cumsum(counts) - counts, dtype=np.float64)
    return Embedded((sums / counts[:, None]).astype(np.float32), counts)


def unit_length(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.float32(1e-12))
