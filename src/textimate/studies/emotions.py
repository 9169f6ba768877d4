"""Emotions in a report: the wheel, and lines over time by group."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.labels import tidy_labels
from textimate.core.results import Result
from textimate.core.sections import Section
from textimate.measures.emotions.theory import EMOTIONS
from textimate.stats.means import group_means
from textimate.studies import emotion_charts


@dataclass(frozen=True)
class EmotionProfile(Result):
    """Each emotion's mean, with its interval: of all texts, by group, and by period and group."""

    overall: pl.DataFrame
    by_group: pl.DataFrame | None
    over_time: pl.DataFrame | None

    def tidy(self) -> pl.DataFrame:
        return self.overall if self.by_group is None else self.by_group

    def sections(self) -> list[Section]:
        first, second = self.overall.sort("estimate", descending=True).head(2).iter_rows(named=True)
        wheel = Section(
            "Emotions",
            f"From 0 to 1, the strongest emotions are {first['emotion']} ({first['estimate']:.2f}) and "
            f"{second['emotion']} ({second['estimate']:.2f}).{self._widest_gap()}",
            charts=[partial(emotion_charts.wheels, self.tidy())],
            tables={"Mean intensity of each emotion": _wide(self.tidy())},
            notes=[
                "A neutral text still scores a little above 0. One emotion compares more surely between "
                "groups or periods than two emotions do with each other.",
                *emotion_charts.groups_not_drawn(self.tidy()),
            ],
            details=[Section("With 95% intervals", tables={"Emotions with intervals": self.tidy()})],
        )
        return [wheel] if self.over_time is None else [wheel, self._lines(self.over_time)]

    def _widest_gap(self) -> str:
        if self.by_group is None:
            return ""
        known = self.by_group.drop_nulls("low").sort("estimate")
        ends = [(part.row(0, named=True), part.row(-1, named=True)) for part in known.partition_by("emotion")]
        apart = [(low, high) for low, high in ends if high["low"] > low["high"]]
        if not apart:
            return ""
        low, high = max(apart, key=lambda pair: pair[1]["estimate"] - pair[0]["estimate"])
        return (
            f" The groups differ most in {low['emotion']}, from {low['estimate']:.2f} for {low['group']} "
            f"to {high['estimate']:.2f} for {high['group']}."
        )

    def _lines(self, table: pl.DataFrame) -> Section:
        pooled = table.group_by("emotion", "period", maintain_order=True).agg(
            (pl.col("estimate") * pl.col("texts")).sum() / pl.col("texts").sum(), pl.col("texts").sum()
        )
        peak = pooled.filter(pl.col("texts") >= pl.col("texts").median() / 2).with_columns(
            above=pl.col("estimate") - pl.col("estimate").median().over("emotion")
        )
        emotion, period, estimate, _, above = peak.sort("above").row(-1)
        return Section(
            "Emotions over time",
            f"The highest peak is of {emotion}: {estimate:.2f} in the period from {_when(period)}, "
            f"against {estimate - above:.2f} in a typical one.",
            charts=[partial(emotion_charts.lines, table)],
            notes=[
                "Bands are 95% intervals. Some period is always the highest, so judge a peak by its band.",
                emotion_charts.THIN_PERIODS,
            ],
            details=[Section("By period", tables={"Emotions over time": table})],
        )


def emotion_profile(
    scores: pl.DataFrame,
    *,
    group: pl.Series | None = None,
    period: pl.Series | None = None,
    cluster: pl.Series | None = None,
) -> EmotionProfile:
    """From the eight columns of `Emotions`. A row with no group or period is left out of that table only."""
    if not scores[EMOTIONS[0]].count():
        raise TextimateError("No text has emotion scores: all are missing or blank.")
    values = scores.select(EMOTIONS)
    groups = {} if group is None else {"group": tidy_labels(group)}
    by_group = cell_means(values, groups, cluster) if groups else None
    over_time = cell_means(values, groups | {"period": period}, cluster) if period is not None else None
    return EmotionProfile(
        cell_means(values, {}, cluster),
        by_group if by_group is not None and by_group.height else None,
        over_time if over_time is not None and over_time["period"].n_unique() > 1 else None,
    )


def cell_means(values: pl.DataFrame, keys: dict[str, pl.Series], cluster: pl.Series | None) -> pl.DataFrame:
    """Each column's mean in each cell of `keys`, with a 95% interval that allows for the clusters."""
    data = values.with_columns(**keys, cluster=cluster)
    data = data.drop_nulls(list(keys)) if keys else data
    tables = (
        group_means(data, name, list(keys), cluster=None if cluster is None else "cluster")
        .filter(pl.col("n") > 0)
        .select(pl.lit(name).alias("emotion"), *keys, pl.col("n").alias("texts"), "estimate", "low", "high")
        for name in values.columns
    )
    return pl.concat(tables)


def _wide(means: pl.DataFrame) -> pl.DataFrame:
    index = [name for name in ("group", "texts") if name in means.columns]
    return means.pivot("emotion", index=index, values="estimate")


def _when(period: object) -> str:
    return str(period).removesuffix(" 00:00:00")
