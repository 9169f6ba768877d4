"""Topic shares by group and over time."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from textimate.core.results import Result
from textimate.core.sections import Section
from textimate.measures.topics.effects import TopicEffects
from textimate.measures.topics.stm import STM
from textimate.scale.columns import free_name
from textimate.stats.formula import Design
from textimate.studies.breakdown import Breakdown
from textimate.studies.comparison import ScoreComparison, compare_scores

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CHARTED_TOPICS, _CHARTED_GROUPS, _FEWEST_A_POINT = 24, 6, 5


@dataclass(frozen=True)
class MeanShares(Result):
    """Each topic's mean share at each value of the column `over`, which is "group" or "period"."""

    means: pl.DataFrame = field(repr=False)
    over: str
    name: str
    note: str

    def tidy(self) -> pl.DataFrame:
        return self.means

    def sections(self) -> list[Section]:
        title = f"Topic shares by {self.name}"
        steady = self.means.filter(pl.col("n") >= _FEWEST_A_POINT).drop_nulls("estimate")
        table = Section("The means", tables={title: self.means})
        if steady[self.over].n_unique() < 2:
            return [Section(title, "There are too few texts to compare.", details=[table])]
        widest = steady.sort(pl.col("estimate").max().over("topic") - pl.col("estimate").min().over("topic"))
        topic = widest["topic"][-1]
        low, high = steady.filter(topic=topic).sort("estimate")[[0, -1]].iter_rows(named=True)
        finding = (
            f"Topic {topic} varies most, from {low['estimate']:.0%} ({low[self.over]}) to "
            f"{high['estimate']:.0%} ({high[self.over]}). Where the intervals overlap widely, that may be "
            "chance."
        )
        limits = (
            f"The chart shows up to {_CHARTED_TOPICS} topics and {_CHARTED_GROUPS} groups, and nothing that "
            f"rests on fewer than {_FEWEST_A_POINT} texts."
        )
        return [
            Section(
                title, finding, [partial(self._chart, steady)], notes=[self.note, limits], details=[table]
            )
        ]

    def _chart(self, table: pl.DataFrame) -> Figure:
        from textimate.core.charts import interval_chart, trend_chart

        table = table.filter(
            pl.col("topic").is_in(table["topic"].unique(maintain_order=True).head(_CHARTED_TOPICS).implode())
        )
        if self.over == "period":
            return trend_chart(table, "Mean share", by="topic")
        largest = table.unique("group", maintain_order=True).sort("n", descending=True, maintain_order=True)[
            "group"
        ]
        table = table.filter(pl.col("group").is_in(largest.head(_CHARTED_GROUPS).implode()))
        return interval_chart(table, "Mean share", label="topic", by="group", line=None)


class _ShareComparison(ScoreComparison):
    def sections(self) -> list[Section]:
        return [
            replace(section, finding=section.finding.replace("The mean of", "The mean share of topic", 1))
            for section in super().sections()
        ]


def plain_comparisons(shares: pl.DataFrame, parts: Breakdown) -> dict[str, Result]:
    """For a model that knew nothing of the groups or dates."""
    found: dict[str, Result] = {}
    if parts.groups is not None:
        comparison = compare_scores(f"Topic shares by {parts.by}", shares, replace(parts, periods=None))
        found["by_group"] = _ShareComparison(**vars(comparison))
    if parts.periods is not None:
        trends = compare_scores("", shares, replace(parts, groups=None)).means
        means = pl.concat(
            one.over_time.select(pl.lit(one.score).alias("topic"), pl.all())
            for one in trends
            if one.over_time is not None
        )
        found["over_time"] = MeanShares(means, "period", parts.period_name, "Bands are 95% intervals.")
    return found


def with_breakdown(
    model: STM, data: pl.DataFrame, parts: Breakdown, time: str | None
) -> tuple[STM, pl.DataFrame]:
    """The model with the groups and a curve over the periods in its prevalence, and the data that it needs.

    A covariate that the model was not told of would have its effect understated.
    """
    known = Design.fit(model.prevalence, data).variables if model.prevalence else ()
    terms = [model.prevalence.strip().removeprefix("~").strip()] if model.prevalence else []
    if parts.groups is not None and parts.by not in known and parts.groups.drop_nulls().n_unique() > 1:
        name = free_name(parts.by.replace("`", "'"), data.columns) if "`" in parts.by else parts.by
        data = data.with_columns(data[parts.by].alias(name))
        terms.append(_quoted(name) if data[name].dtype in (pl.String, pl.Enum) else f"C({_quoted(name)})")
    if (
        time
        and parts.periods is not None
        and time not in known
        and (n := parts.periods.drop_nulls().n_unique()) > 1
    ):
        name = free_name(time.replace("`", "") + "_number", data.columns)
        numbers = parts.periods.dt.epoch("s") / 86_400 if parts.periods.dtype.is_temporal() else parts.periods
        data = data.with_columns(numbers.alias(name))
        # Knots lie at quantiles, and coincide where one period holds a large part of the texts.
        crowded = (numbers.unique_counts() > len(numbers) / 4).any()
        terms.append(f"C({_quoted(name)})" if n <= 6 else f"bs({_quoted(name)}, {3 if crowded else 5})")
    return model.unfitted().set_params(prevalence="~ " + " + ".join(terms) if terms else None), data


def structural_comparisons(
    effects: TopicEffects, data: pl.DataFrame, parts: Breakdown, labels: Mapping[str, str]
) -> dict[str, Result]:
    """The effects, and the shares that they imply for the texts of each group and period."""
    labelled = replace(effects, topics=[labels[name] for name in effects.topics])
    found: dict[str, Result] = {"effects": labelled}
    note = "These are the shares that the prevalence formula expects, with 95% intervals."
    for key, over, name, values in (
        ("by_group", "group", parts.by, parts.groups),
        ("over_time", "period", parts.period_name, parts.periods),
    ):
        if values is not None:
            found[key] = MeanShares(labelled.averages(data, values.alias(over)), over, name, note)
    return found


def _quoted(name: str) -> str:
    return name if name.isidentifier() and name.isascii() else f"`{name}`"
