"""A measure's scores by group and over time, as a section of a report."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl

from textimate.core.notices import count_of, notice
from textimate.core.results import Result, plain
from textimate.core.sections import Section, format_cell, format_p
from textimate.stats.multiple import benjamini_hochberg
from textimate.studies.breakdown import Breakdown
from textimate.studies.estimation import Means, estimate_means

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_COLUMNS = 200
_MOST_CLASSES, _CHARTED_SCORES, _CHARTED_GROUPS, _CHARTED_LINES = 20, 12, 25, 9
_FEWEST_A_POINT = 5
UNCHECKED = (
    "This measure has not been checked against people here. The intervals cover sampling error, not the "
    "measure's own error, which can be larger and can differ between groups."
)


@dataclass(frozen=True)
class ScoreComparison(Result):
    title: str
    means: Sequence[Means]
    corrected: bool
    parts: Breakdown = field(repr=False)
    cautions: Sequence[str] = ()
    drivers: pl.DataFrame | None = None
    """The words that most often drove the scores."""

    def tidy(self) -> pl.DataFrame:
        return self._stacked("overall" if self.parts.groups is None else "by_group")

    def to_dict(self) -> dict[str, Any]:
        return {
            "corrected": self.corrected,
            "means": plain(self.means),
            "cautions": list(self.cautions),
            "drivers": plain(self.drivers),
        }

    def sections(self) -> list[Section]:
        if not self.means:
            return [Section(self.title, "Not applicable: no text has a score.", cautions=self.cautions)]
        lead, charts = self._lead(), []
        if self.parts.groups is not None or len(self.means) > 1:
            charts.append(self._means_chart)
        if lead.over_time is not None and lead.over_time.filter(~self._is_thin)["period"].n_unique() > 1:
            charts.append(partial(self._trend_chart, lead))
        main = {self._caption("by group" if self.parts.groups is not None else "overall"): self.tidy()}
        long = self.tidy().height > 24
        return [
            Section(
                self.title,
                self._finding(lead),
                charts,
                {} if long else main,
                notes=self._notes(),
                cautions=[
                    *self.cautions,
                    *dict.fromkeys(text for one in self.means for text in one.cautions),
                ],
                details=[*[Section("The means", tables=main)] * long, *self._details()],
            )
        ]

    @property
    def divides(self) -> bool:
        """Whether there are groups or periods to compare."""
        return self.parts.groups is not None or self.parts.periods is not None

    @property
    def _is_thin(self) -> pl.Expr:
        return pl.col("coded" if self.corrected else "n").fill_null(0) < _FEWEST_A_POINT

    def differences(self) -> list[Section]:
        note = "q_value allows for the number of pairs within each score (Benjamini and Hochberg 1995)."
        table = self._stacked("differences")
        section = Section(
            "Differences between groups", tables={self._caption("differences"): table}, notes=[note]
        )
        return [section] if table.height else []

    def _details(self) -> list[Section]:
        found = self.differences()
        if (trends := self._stacked("over_time")).height:
            caption = self._caption(f"by {self.parts.period_name}")
            found.append(Section(f"By {self.parts.period_name}", tables={caption: trends}))
        if self.drivers is not None and self.drivers.height:
            found.append(
                Section("The words behind the scores", tables={self._caption("words"): self.drivers})
            )
        return found

    def _caption(self, what: str) -> str:
        return f"{self.title}: {what}"

    def _stacked(self, part: str) -> pl.DataFrame:
        tables = [
            table.select(pl.lit(one.score).alias("score"), pl.all())
            for one in self.means
            if (table := getattr(one, part)) is not None
        ]
        return pl.concat(tables) if tables else pl.DataFrame()

    def _lead(self) -> Means:
        """The score on which the groups differ most clearly."""
        return min(self.means, key=lambda one: 2 if one.p_value is None else one.p_value)

    def _finding(self, lead: Means) -> str:
        average = "Corrected with human codes, the mean of" if self.corrected else "The mean of"
        name = f'"{lead.score}"' if " " in lead.score else lead.score
        sentences = [f"{average} {name} is {_with_interval(lead.overall.row(0, named=True))}."]
        ranked = pl.DataFrame() if lead.by_group is None else lead.by_group.drop_nulls("low").sort("estimate")
        if ranked.height > 1 and ranked["estimate"].round_sig_figs(10).n_unique() > 1:
            low, high = ranked.row(0, named=True), ranked.row(-1, named=True)
            sentences.append(
                f"It is highest for {high['group']} ({format_cell(high['estimate'])}) and lowest for "
                f"{low['group']} ({format_cell(low['estimate'])})."
            )
        if lead.p_value is not None:
            tested = [one.p_value for one in self.means if one.p_value is not None]
            adjusted = benjamini_hochberg(tested)
            p_value, clear = float(adjusted.min()), int((adjusted < 0.05).sum())
            verdict = (
                "The groups differ by more than chance" if clear else "Differences this large may be chance"
            )
            if len(tested) > 1:
                verdict += f" on {clear} of the {len(tested)} scores" * bool(clear)
            allowing = ", allowing for the number of scores" * (len(tested) > 1)
            sentences.append(f"{verdict} ({format_p(p_value)}{allowing}).")
        return " ".join(sentences)

    def _notes(self) -> list[str]:
        notes = [
            "Intervals are 95%"
            + (", and allow for the clusters." if self.parts.clusters is not None else ".")
        ]
        if self.parts.groups is not None:
            notes[0] += " A difference between groups is a cause only if the groups were assigned at random."
            if (count := self.parts.groups.drop_nulls().n_unique()) > _CHARTED_LINES:
                notes.append(f"A chart shows only the largest of the {count} groups if not all fit.")
            if (table := self._lead().by_group) is not None and (few := table["low"].null_count()):
                notes.append(f"Too few texts for an interval or a test: {count_of(few, 'group')}.")
        if self.parts.periods is not None:
            texts = "coded texts" if self.corrected else "texts"
            notes.append(f"The lines leave out periods with fewer than {_FEWEST_A_POINT} {texts}.")
        if len(self.means) > _CHARTED_SCORES:
            notes.append(f"The chart shows {_CHARTED_SCORES} of the {len(self.means)} scores.")
        return notes if self.corrected else [UNCHECKED, *notes]

    def _largest(self, table: pl.DataFrame, most: int) -> pl.DataFrame:
        sizes = table.group_by("group").agg(pl.col("n").sum()).sort("n", "group", descending=[True, False])
        return table.filter(
            pl.col("group").is_in(sizes.filter(pl.col("n") > 0).head(most)["group"].implode())
        )

    def _means_chart(self) -> Figure:
        from textimate.core.charts import chart, draw_intervals, interval_chart

        shown = sorted(self.means, key=lambda one: 2 if one.p_value is None else one.p_value)[
            :_CHARTED_SCORES
        ]
        table = self.tidy().filter(pl.col("score").is_in([one.score for one in shown]))
        if self.parts.groups is None:
            return interval_chart(table, "Mean", label="score", line=None)
        table = self._largest(table, _CHARTED_GROUPS)
        if len(shown) == 1:
            ranked = table.drop_nulls("estimate").sort("estimate", descending=True)
            return interval_chart(ranked, f"Mean of {shown[0].score}", label="group", line=None)
        across = min(len(shown), 3)
        down = -(-len(shown) // across)
        with chart(height=down * (0.8 + 0.2 * table["group"].n_unique())) as figure:
            for number, part in enumerate(table.partition_by("score", maintain_order=True)):
                axes = figure.add_subplot(down, across, number + 1)
                draw_intervals(axes, part, label="group")
                axes.set_title(part["score"][0][:26], fontsize=9)
                axes.locator_params(axis="x", nbins=3)
                axes.tick_params(labelleft=number % across == 0, labelsize=8)
        return figure

    def _trend_chart(self, lead: Means) -> Figure:
        from textimate.core.charts import trend_chart

        table, axis = (
            self._stacked("over_time").filter(score=lead.score),
            f"{lead.score} by {self.parts.period_name}",
        )
        table = table.with_columns(pl.when(~self._is_thin).then(pl.col("estimate", "low", "high")))
        if self.parts.groups is None:
            return trend_chart(table, axis)
        return trend_chart(self._largest(table, _CHARTED_LINES), axis, by="group")


def compare_scores(
    title: str, scores: pl.DataFrame, parts: Breakdown, cautions: Sequence[str] = ()
) -> ScoreComparison:
    """The means of every column of scores. A column of labels gives the share of each."""
    columns = [one for series in scores for one in numeric_columns(series) if one.count()]
    if len(columns) > MAX_COLUMNS:
        notice(
            f"{title} has {count_of(len(columns), 'score')}, and only the first {MAX_COLUMNS} were compared."
        )
    means = [estimate_means(series, parts) for series in columns[:MAX_COLUMNS]]
    return ScoreComparison(title, means, False, parts, cautions)


def numeric_columns(series: pl.Series) -> list[pl.Series]:
    """Numbers as they are, a few labels as a 0/1 column each, and nothing for free text or records."""
    if series.dtype.is_numeric() or series.dtype == pl.Boolean:
        return [series.cast(pl.Float64)]
    if series.dtype.is_nested() or series.drop_nulls().n_unique() > _MOST_CLASSES:
        return []
    labels = series.drop_nulls().unique().sort().to_list()
    return [(series == label).cast(pl.Float64).alias(f"{series.name} = {label}") for label in labels]


def _with_interval(row: dict[str, Any]) -> str:
    interval = f" (95% interval {format_cell(row['low'])} to {format_cell(row['high'])})"
    return format_cell(row["estimate"]) + ("" if row["low"] is None else interval)
