"""The stretches of text that a model scores at once, and how their scores become a text's."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np
import polars as pl

from textimate.core.frames import Array
from textimate.core.progress import progress
from textimate.core.threads import cores, parallel_map
from textimate.text.segments import segments
from textimate.text.tokens import offsets_of

LONGEST_WHOLE = 280
"""Characters. The models learned from texts up to a tweet's length, so longer ones go by sentence."""
_BATCH_BYTES, _SMALLEST_BATCH = 5_000_000, 200_000

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Passages:
    """Text `i` is `texts[offsets[i]:offsets[i + 1]]`, which is never empty."""

    texts: pl.Series
    offsets: Array

    @classmethod
    def of(cls, texts: pl.Series, *, longest_whole: float) -> Passages:
        long = (texts.str.len_chars() > longest_whole).arg_true()
        if not len(long):
            return cls(texts, np.arange(len(texts) + 1))
        sentences = segments(texts.gather(long))
        sentences = sentences.with_columns(row=long.gather(sentences["row"]))
        whole = texts.alias("text").to_frame().with_row_index("row").join(sentences, on="row", how="anti")
        parts = pl.concat([whole, sentences]).sort("row", maintain_order=True)
        return cls(parts["text"], offsets_of(np.bincount(parts["row"].to_numpy())))

    @property
    def counts(self) -> Array:
        return np.diff(self.offsets)

    @property
    def rows(self) -> Array:
        """The text that each passage belongs to."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def mean(self, values: Array) -> Array:
        if len(values) == len(self.counts):
            return values
        return np.add.reduceat(values, self.offsets[:-1], dtype=np.float64) / self.counts[:, None]

    def maximum(self, values: Array) -> Array:
        return np.maximum.reduceat(values, self.offsets[:-1])

    def variance(self, values: Array) -> Array:
        return self.mean((values - self.mean(values)[self.rows]) ** 2)


def in_batches(
    work: Callable[[pl.Series], Answer], texts: pl.Series, *, parallel: bool = True
) -> list[Answer]:
    """`work` on consecutive batches of a few megabytes, which keeps memory flat, one batch to a core."""
    sizes = texts.str.len_bytes().to_numpy().astype(np.int64) + 50  # Even a short text's features take room.
    total, workers = int(sizes.sum()), cores() if parallel else 1
    count = min(workers * math.ceil(total / (workers * _BATCH_BYTES)), math.ceil(total / _SMALLEST_BATCH))
    cuts = np.flatnonzero(np.diff((np.cumsum(sizes) - 1) * count // total)) + 1
    batches = [texts[start:stop] for start, stop in pairwise([0, *cuts.tolist(), len(texts)])]
    with progress("Scoring emotions", len(texts)) as advance:

        def run(batch: pl.Series) -> Answer:
            answer = work(batch)
            advance(len(batch))
            return answer

        return parallel_map(run, batches) if parallel else [run(batch) for batch in batches]
