"""From a model and a user's options to the columns of scores."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from textimate.core.frames import Array
from textimate.core.notices import notice
from textimate.measures.emotions.models import Model, Reading
from textimate.measures.emotions.passages import LONGEST_WHOLE, Passages, in_batches
from textimate.measures.emotions.theory import DYADS, EMOJIS


@dataclass(frozen=True)
class Scorer:
    model: Model
    names: tuple[str, ...]
    """The model's outputs that are wanted, which are its first ones."""
    intercepts: Array
    slopes: Array
    english_only: bool

    def passages(self, texts: pl.Series) -> Passages:
        return Passages.of(texts, longest_whole=np.inf if self.model.reads_whole_texts else LONGEST_WHOLE)

    def intensities(self, reading: Reading) -> Array:
        """On the calibrated scale, and not yet cut to the range 0 to 1."""
        return self.intercepts + self.slopes * self.model.stage_two(reading)[:, : len(self.names)]

    def each(self, passages: pl.Series, read_off: Callable[[Reading], Array]) -> Array:
        """A row for each passage, of whatever `read_off` takes from Stage I's reading."""
        parallel = not self.model.threads_itself
        return np.concatenate(
            in_batches(lambda batch: read_off(self.model.read(batch)), passages, parallel=parallel)
        )

    def table(
        self, texts: pl.Series, *, spread: bool = False, emojis: int | Literal["all"] = 0
    ) -> pl.DataFrame:
        if not len(texts):
            return self.table(pl.Series(["."]), spread=spread, emojis=emojis).clear()
        parallel = not self.model.threads_itself
        parts = in_batches(lambda batch: self._batch(batch, spread, emojis), texts, parallel=parallel)
        if sum(lean for _, lean in parts) > 0:
            notice(
                "Most of these texts are not in English, and the ready-made emotion models are for English. "
                "The scores do not apply. To add a language, train Stage I on texts with emojis."
            )
        return pl.concat(table for table, _ in parts)

    def _batch(
        self, texts: pl.Series, spread: bool, emojis: int | Literal["all"]
    ) -> tuple[pl.DataFrame, float]:
        passages = self.passages(texts)
        reading = self.model.read(passages.texts)
        values = self.intensities(reading)
        columns = self._named(passages.mean(values).clip(0, 1))
        if spread:
            sentences = Passages.of(texts, longest_whole=0)
            values = self.intensities(self.model.read(sentences.texts)).clip(0, 1)
            columns |= self._named(sentences.maximum(values), "_max")
            columns |= self._named(sentences.variance(values), "_variance")
        if emojis:
            columns |= _emoji_columns(passages.mean(reading.emoji_scores).astype(np.float64), emojis)
        return pl.DataFrame(columns), reading.lean_from_english() if self.english_only else 0

    def _named(self, values: Array, suffix: str = "") -> dict[str, Array | pl.Series]:
        return {name + suffix: values[:, at] for at, name in enumerate(self.names)}


def with_dyads(scores: pl.DataFrame) -> pl.DataFrame:
    return scores.with_columns((pl.col(a) * pl.col(b)).alias(name) for name, (a, b) in DYADS.items())


def _emoji_columns(scores: Array, wanted: int | Literal["all"]) -> dict[str, Array | pl.Series]:
    if wanted == "all":
        return {f"emoji_{emoji}": scores[:, at] for at, emoji in enumerate(EMOJIS)}
    columns: dict[str, Array | pl.Series] = {}
    for place, best in enumerate(np.argsort(-scores, axis=1, kind="stable").T[:wanted], start=1):
        columns[f"emoji_{place}"] = pl.Series(EMOJIS).gather(best)
        columns[f"emoji_{place}_score"] = scores[np.arange(len(scores)), best]
    return columns
