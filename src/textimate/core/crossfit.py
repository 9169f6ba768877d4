"""How a measure trained on human codes keeps its training rows from flattering it."""

from __future__ import annotations

from hashlib import blake2b
from typing import Any, Protocol, runtime_checkable

import numpy as np
import polars as pl

from textimate.core.contract import Transformer, scores_of
from textimate.core.frames import Array, Texts
from textimate.core.labels import label_key


@runtime_checkable
class CrossFitted(Protocol):
    """A measure that keeps one model for each fold of its training texts."""

    def held_out(self, texts: Texts, groups: Any = None) -> pl.DataFrame:
        """The columns of `transform`, each row from the model that left that row's fold out."""

    def trained_on(self, texts: Texts) -> pl.Series:
        """Whether each text was among the training texts."""


def stable_hashes(keys: pl.Series) -> Array:
    """A uint64 for each text or group, the same on any machine, and blind to case and spacing."""
    digests = (
        blake2b(label_key(key or "").encode(), digest_size=8).digest()
        for key in keys.cast(pl.String).to_list()
    )
    return np.frombuffer(b"".join(digests), dtype="<u8")


def honest_scores(measure: Transformer, texts: pl.Series, groups: Any = None) -> pl.DataFrame:
    """Scores that may be set against human codes: held-out ones, where the measure learned from codes."""
    return measure.held_out(texts, groups) if isinstance(measure, CrossFitted) else scores_of(measure, texts)


def in_sample_column(score: str) -> str:
    """The name of the column in which `score` marks rows that the measure was trained on."""
    return f"{score}_in_sample"
