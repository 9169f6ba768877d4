"""What training gives: the measure, and the evidence on how well it does."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import polars as pl

from textimate.core.results import Result
from textimate.core.sections import Section
from textimate.measures.emotions.face_validity import FaceValidity
from textimate.measures.emotions.measure import Emotions

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MEASURE_FILE = "emotions.tx"
_WEAK_R = 0.3
_SCALE_NOTE = (
    "Errors are on the scale from 0 to 1. rmse_constant is that of giving every text the mean rating."
)


@dataclass(frozen=True)
class _Trained(Result):
    measure: Emotions

    def files(self) -> dict[str, Emotions]:
        return {MEASURE_FILE: self.measure}


@dataclass(frozen=True)
class EmojiStage(_Trained):
    """A trained Stage I. `table` gives each emoji's texts, and how many were drawn to balance the classes."""

    counts: dict[str, int]
    left_out: dict[str, int]
    history: pl.DataFrame
    emojis: pl.DataFrame
    test: FaceValidity

    def tidy(self) -> pl.DataFrame:
        return self.emojis

    def sections(self) -> list[Section]:
        parts = {f"left out: {reason}": count for reason, count in self.left_out.items()} | self.counts
        unseen = (self.emojis["drawn"] == 0).sum()
        training = Section(
            "Stage I",
            f"Stage I learned from {self.counts['training']:,} texts. On {self.counts['test']:,} others, the "
            f"writers' emojis had a median rank of {self.test.median_rank:g} of 151.",
            tables={
                "Texts": pl.DataFrame({"part": parts.keys(), "texts": parts.values()}),
                "Passes": self.history,
            },
            cautions=[f"{unseen} of the 151 emojis are in no training text, so they are never predicted."]
            * (unseen > 0),
            notes=[
                "Until a Stage II is trained on it, each emoji is taken to mean what it does in English. "
                "Its scores are then low, and good for comparing texts only."
            ],
            details=[Section("Class balancing", tables={"Texts for each emoji": self.emojis})],
        )
        return [training, replace(self.test.sections()[0], title="On the test texts")]


@dataclass(frozen=True)
class EmotionStage(_Trained):
    """A trained Stage II. `table` gives each emotion's cross-validated accuracy and chosen settings."""

    learned_from: str
    accuracy: pl.DataFrame
    importances: pl.DataFrame

    def tidy(self) -> pl.DataFrame:
        return self.accuracy

    def sections(self) -> list[Section]:
        leading = self.importances.group_by("emotion", maintain_order=True).agg(
            emojis=pl.col("emoji").str.join(" ")
        )
        return [
            Section(
                "Stage II",
                f"Stage II learned from {self.learned_from}. Its cross-validated scores correlate "
                f"{self.accuracy['r'].to_numpy().mean():.2f} with the ratings on average.",
                charts=[lambda: _correlations(self.accuracy)],
                tables={"Cross-validated accuracy": self.accuracy, "Most important emojis": leading},
                cautions=_weak(self.accuracy),
                notes=[
                    _SCALE_NOTE,
                    "The same five folds chose the settings, so the figures are a bit high. Accuracy on a "
                    "lexicon's words says little about whole texts: validate on some of yours.",
                    "An emoji's importance is how often the trees split on it, whichever way it points.",
                ],
                details=[Section("Splits on each emoji", tables={"Emoji importances": self.importances})],
            )
        ]


@dataclass(frozen=True)
class Calibrated(_Trained):
    """A measure after `fit`. `table` gives each emotion's line, and its error before and after."""

    def tidy(self) -> pl.DataFrame:
        return self.measure.calibration_

    def sections(self) -> list[Section]:
        before, after, constant = self.tidy()["rmse_before", "rmse_after", "rmse_constant"].mean().row(0)
        return [
            Section(
                "Calibration",
                f"Calibration took the typical error from {before:.3f} to {after:.3f}, where a constant has "
                f"{constant:.3f}.",
                charts=[lambda: _correlations(self.tidy())],
                tables={"Calibration": self.tidy()},
                cautions=_weak(self.tidy()),
                notes=[
                    _SCALE_NOTE,
                    "Calibration moves and stretches each scale. It leaves the correlation as it was.",
                ],
            )
        ]


def _weak(accuracy: pl.DataFrame) -> list[str]:
    weak = accuracy.filter(pl.col("r") < _WEAK_R)["emotion"].to_list()
    return [f"The scores say little about {', '.join(weak)}: the correlation is under {_WEAK_R}."] * bool(
        weak
    )


def _correlations(accuracy: pl.DataFrame) -> Figure:
    from textimate.core.charts import bar_chart

    return bar_chart(accuracy["emotion"].to_list(), accuracy["r"].to_list(), "Correlation with the ratings")
