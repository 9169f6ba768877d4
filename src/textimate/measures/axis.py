"""Where a text lies between two anchors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from textimate.core.contract import Estimator, Measure
from textimate.core.errors import TextimateError
from textimate.core.frames import Array, Texts, as_texts
from textimate.core.results import Result, keeps_frame_kind
from textimate.core.sections import Section
from textimate.represent.encoder import Encoder
from textimate.represent.encoder_chunks import unit_length

Anchor: TypeAlias = str | Sequence[str]

_REWORDINGS = ("In my view: {}", "{} That is how it was.", "Honestly, {}!")
_STABLE = 0.8


class SemanticAxis(Measure):
    """A text's projection on the line from `low` (-1) to `high` (1). Each anchor is one text or several.

    vectors: an `Encoder`, or fitted `WordVectors`.
    """

    learns = False

    def __init__(
        self, low: Anchor, high: Anchor, *, name: str = "axis", vectors: Estimator | None = None
    ) -> None:
        self.low = low
        self.high = high
        self.name = name
        self.vectors = vectors

    @keeps_frame_kind
    def check(self, texts: Texts, alternatives: Sequence[tuple[Anchor, Anchor]] = ()) -> AnchorCheck:
        """Score the texts again with other wordings: your (low, high) `alternatives`, and mechanical ones."""
        strings, (low, high) = as_texts(texts), self._anchors()
        wordings = [("yours", _listed(one), _listed(other)) for one, other in alternatives]
        if len(low) > 1 and len(high) > 1:
            halves = [(low[start::2], high[start::2]) for start in (0, 1)]
            wordings += [("half of the anchors", *half) for half in halves]
        wordings += [
            ("one left out", [*low[:k], *low[k + 1 :]], high) for k in range(len(low)) if len(low) > 1
        ]
        wordings += [
            ("one left out", low, [*high[:k], *high[k + 1 :]]) for k in range(len(high)) if len(high) > 1
        ]
        for frame in _REWORDINGS:
            wordings.append(("padded", *([frame.format(text) for text in side] for side in (low, high))))  # type: ignore[arg-type]
        points = self._points(strings)
        scores = pl.DataFrame({"text": strings, "score": self._project(points, low, high)}, nan_to_null=True)
        if scores["score"].drop_nulls().n_unique() < 3:
            raise TextimateError("The check needs at least three different texts.")
        rows = []
        for kind, one, other in wordings:
            both = scores.with_columns(again=self._project(points, one, other)).drop_nulls("score")
            agreement = both.select(
                pl.corr("score", "again", method="spearman"), shift=(pl.col("again") - pl.col("score")).mean()
            )
            rows.append((kind, " | ".join(one), " | ".join(other), *agreement.row(0)))
        table = pl.DataFrame(rows, ["wording", "low", "high", "rank_correlation", "mean_shift"], orient="row")
        return AnchorCheck(table, self, scores)

    def describe(self) -> str:
        low, high = ("; ".join(f'"{text}"' for text in side) for side in self._anchors())
        return (
            f"{self._vectors.describe()} Each vector was projected on the line from the mean of {low} (-1) "
            f"to the mean of {high} (1)."
        )

    @property
    def _vectors(self) -> Estimator:
        return self.vectors or Encoder()

    def _saved_settings(self) -> dict[str, Any]:
        return super()._saved_settings() | {"vectors": self._vectors}

    def _anchors(self) -> tuple[list[str], list[str]]:
        return _listed(self.low), _listed(self.high)

    def _points(self, texts: Texts) -> Array:
        return unit_length(self._vectors.transform(texts).astype(np.float64))

    def _project(self, points: Array, low: list[str], high: list[str]) -> Array:
        start, end = (self._points(side).mean(axis=0) for side in (low, high))
        if not (length := (end - start) @ (end - start)) > 1e-10:
            raise TextimateError(
                "The two anchors must differ, and each must hold a word that the vectors know."
            )
        return 2 * (points - start) @ (end - start) / length - 1

    def _score(self, texts: pl.Series) -> pl.DataFrame:
        return pl.DataFrame(
            {self.name: self._project(self._points(texts), *self._anchors())}, nan_to_null=True
        )


@dataclass(frozen=True)
class AnchorCheck(Result):
    wordings: pl.DataFrame = field(repr=False)
    axis: SemanticAxis
    scores: pl.DataFrame = field(repr=False)

    def tidy(self) -> pl.DataFrame:
        return self.wordings

    def files(self) -> dict[str, Any]:
        return {
            "axis.tx": self.axis,
            "scores.csv": self.scores.select("text", pl.col("score").alias(self.axis.name)),
        }

    def sections(self) -> list[Section]:
        from textimate.core.charts import bar_chart

        agreement = self.wordings["rank_correlation"].to_numpy()
        ranked = self.scores.drop_nulls().unique("text", maintain_order=True).sort("score")
        cautions = ["The ranking depends on the wording. Give each end several anchors."] * bool(
            agreement.min() < _STABLE
        )
        if (self.wordings["wording"] == "padded").all():
            cautions.append("Padding the anchors is a weak test. Give alternatives in other words.")
        return [
            Section(
                "How much the anchors' wording matters",
                f"Under {len(agreement)} other wordings, the ranking of the texts correlates with "
                "the original "
                f"at {agreement.min():.2f} to {agreement.max():.2f}.",
                [
                    lambda: bar_chart(
                        self.wordings["wording"].to_list(), agreement.tolist(), "Rank correlation"
                    )
                ],
                {"Other wordings": self.wordings},
                cautions=cautions,
                notes=[
                    "The level of the scores shifts with the wording, so 0 is no neutral point.",
                    self.axis.describe(),
                ],
            ),
            Section(
                "The texts at each end",
                tables={"Lowest": ranked.head(5), "Highest": ranked.reverse().head(5)},
            ),
        ]


def _listed(anchor: Anchor) -> list[str]:
    texts = as_texts([anchor] if isinstance(anchor, str) else anchor)
    if texts.has_nulls() or not len(texts):
        raise TextimateError("Each end of the axis needs an anchor text, and none may be blank.")
    return texts.to_list()
