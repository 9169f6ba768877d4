"""What a tracking study says."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl

from textimate.core.notices import count_of
from textimate.core.results import Result
from textimate.core.sections import Section, format_cell, format_p
from textimate.stats.alerts import FEWEST_OTHERS, WINDOW
from textimate.stats.differences import with_q_values
from textimate.studies.comparison import UNCHECKED
from textimate.studies.tracking.timeline import EVERYONE
from textimate.studies.tracking.unusual import FEWEST_TEXTS, VOLUME

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CHARTED_GROUPS, _CHARTED_SCORES = 9, 12


@dataclass(frozen=True)
class Effects(Result):
    """Each group's change after the event, less that of the `control` groups if there are any."""

    date: str
    control: list[str]
    changes: pl.DataFrame = field(repr=False)
    leads_and_lags: pl.DataFrame

    def tidy(self) -> pl.DataFrame:
        return with_q_values(self.changes)

    def sections(self) -> list[Section]:
        table = self.tidy()
        ranked = table.filter(corrected=table["corrected"].any()).sort("q_value", "p_value", nulls_last=True)
        top = ranked.row(0, named=True)
        against = f"relative to {', '.join(self.control)}" if self.control else "from its baseline"
        finding = (
            f"After {self.date}, {_subject(top['score'], top['term'])} changed by "
            f"{format_cell(top['estimate'])} {against}"
        )
        finding += ", corrected with human codes" * top["corrected"]
        if top["p_value"] is not None:
            verdict = "more than" if top["q_value"] < 0.05 else "within"
            finding += (
                f" (95% interval {format_cell(top['low'])} to {format_cell(top['high'])}, "
                f"{format_p(top['p_value'])}). "
                f"That is {verdict} the ordinary ups and downs"
                + f", allowing for the {table.height} comparisons"
                * (table.height > 1)
            )
        cautions = ["Without a control group, a change may be due to anything else that happened then."] * (
            not self.control
        )
        if len(
            drifting := table.filter(pl.col("placebo_p_value") < 0.05)["term"].unique(maintain_order=True)
        ):
            cautions.append(
                f"Already moving before the event, so the change may be a trend: {', '.join(drifting)}."
            )
        notes = [
            "Periods are counted from the event. Intervals come from the differences between blocks of "
            "consecutive periods, so they allow for news that a period's texts share, and for slow drift.",
            "placebo_p_value tests for a change in the middle of the time before the event.",
            "Human codes from both sides would show whether the measure's own error changed."
            * (not top["corrected"]),
        ]
        charts = [self._chart] * bool(self.leads_and_lags.height)
        details = [Section("Leads and lags", tables={"Leads and lags": self.leads_and_lags})]
        return [
            Section(
                "The event",
                f"{finding}.",
                charts,
                {"Change after the event": table},
                [*filter(None, notes)],
                cautions,
                details=details,
            )
        ]

    def _chart(self) -> Figure:
        from textimate.core.charts import MUTED, trend_chart

        shown = self.leads_and_lags.filter(pl.col("term").rank("dense") <= _CHARTED_GROUPS)
        figure = trend_chart(shown, "Change from the baseline", time="lag", by="term")
        for axes in figure.axes:
            axes.axhline(0, color=MUTED, lw=0.9)
            axes.axvline(-0.5, color=MUTED, lw=0.9, ls="--")
        figure.supxlabel("Periods since the event", fontsize=9.5)
        return figure


@dataclass(frozen=True)
class Tracking(Result):
    """`table` is the panel: one row for each score, group and period, empty periods included."""

    panel: pl.DataFrame = field(repr=False)
    unit: str
    overall: pl.DataFrame
    alerts: pl.DataFrame
    wording: pl.DataFrame
    tested: int
    false_alarms: float
    movers: pl.DataFrame
    effects: Effects | None
    slopes: pl.DataFrame | None
    weighted: bool
    measure: Mapping[str, Any]

    def tidy(self) -> pl.DataFrame:
        return self.panel

    def files(self) -> dict[str, pl.DataFrame]:
        return {"panel.csv": self.panel, "alerts.csv": self.alerts}

    def sections(self) -> list[Section]:
        sections = [*(self.effects.sections() if self.effects else ()), self._trend(), self._alerts()]
        if self.movers.height:
            note = (
                "Word pairs, with their number of texts, ranked by how far those texts move the group's mean."
            )
            sections.append(
                Section(f"What moves {self._lead}", tables={"What moves the mean": self.movers}, notes=[note])
            )
        sections.append(self._attention())
        if self.slopes is not None:
            lead = self.panel.filter(score=self._lead).drop_nulls("unexplained")
            centred = pl.col("estimate") - pl.col("estimate").mean().over("group")
            share = lead.select(1 - pl.col("unexplained").var() / centred.var()).item()
            finding = (
                f"The fundamentals account for {share:.0%} of the movement of {self._lead}. The chart "
                "shows the rest."
            )
            chart = partial(self._chart, self._lead, "unexplained")
            notes = ["Each group has its own level. Errors are Newey and West's (1987)."]
            sections.append(
                Section("Beyond the fundamentals", finding, [chart], {"Fundamentals": self.slopes}, notes)
            )
        return [*sections, Section("Methods", verbatim={"For a paper": self.describe()})]

    def describe(self) -> str:
        frozen = f" (fingerprint {self.measure['fingerprint']})" * bool(self.measure["fingerprint"])
        return (
            f"{self.measure['method']} Scores{frozen} were averaged by "
            f"{self.unit}{', with weights' * self.weighted}."
        ) + (
            " The index divides each source's share by its standard deviation, averages the sources, "
            "and has a mean of 100 (Baker, Bloom and Davis 2016)."
        ) * ("index" in self.panel.columns)

    @property
    def _lead(self) -> str:
        return self.panel["score"][0]

    def _trend(self) -> Section:
        ranked = self.overall.drop_nulls("low").sort("estimate", descending=True)
        lead, first, last = self.panel.filter(score=self._lead), *self.panel["period"][[0, -1]]
        finding = (
            f"{count_of(int(lead[VOLUME].sum()), 'text')} run from {format_cell(first)} to "
            f"{format_cell(last)}."
        )
        if ranked.height > 1:
            (best, high), (worst, low) = ranked["group", "estimate"][[0, -1]].rows()
            finding += (
                f" The mean of {self._lead} is highest for {best} ({format_cell(high)}) and lowest for "
                f"{worst} ({format_cell(low)})."
            )
        elif ranked.height:
            finding += f" The mean of {self._lead} is {format_cell(ranked['estimate'][0])}."
        latest = (
            lead.filter(pl.col("n") >= FEWEST_TEXTS).group_by("group").agg(latest=pl.col("estimate").last())
        )
        summary = self.overall.join(latest, on="group", how="left").sort(
            "estimate", descending=True, nulls_last=True
        )
        spans = lead.group_by("group", maintain_order=True).agg(
            pl.len(), empty=(pl.col(VOLUME) < FEWEST_TEXTS).sum()
        )
        thin = spans.filter(2 * pl.col("empty") > pl.col("len"))["group"].cast(pl.String)
        cautions = [
            (
                f"Most periods have under {FEWEST_TEXTS} texts for: {', '.join(thin[:12])}. Check how they "
                "were collected, or choose a longer period."
            )
        ] * bool(len(thin))
        shown = ["index", "estimate"] if "index" in self.panel.columns else ["estimate"]
        others = [
            Section(name, charts=[partial(self._chart, name, shown[0])])
            for name in self.panel["score"].unique(maintain_order=True)[1:_CHARTED_SCORES]
        ]
        notes = [
            UNCHECKED,
            f"The lines leave out periods with fewer than {FEWEST_TEXTS} texts, and a ring marks an alert.",
        ]
        notes += ["These are the people who chose to write, who may differ from those who did not."] * (
            not self.weighted
        )
        charts = [partial(self._chart, self._lead, value) for value in shown]
        return Section(
            f"{self._lead[0].upper()}{self._lead[1:]} by {self.unit}",
            finding,
            charts,
            {"The whole window": summary},
            notes,
            cautions,
            details=others,
        )

    def _alerts(self) -> Section:
        if not self.tested:
            return Section("Alerts", f"Alerts need more than {FEWEST_OTHERS} periods with texts.")
        top = self.wording.row(0, named=True)
        finding = (
            f"{count_of(self.alerts.height, 'alert')} came from {count_of(self.tested, 'check')}, where "
            "chance alone would give up to "
            f"{self.tested * self.false_alarms:.1f}. The most unusual {self.unit} was "
            f"{format_cell(top['period'])}: "
            f"{_subject(top['score'], top['group'])} was {format_cell(top['value'])}, against a usual "
            f"{format_cell(top['expected'])}."
        )
        note = (
            f"Each period is set against up to {WINDOW} around it. A line raises an alert in at most about "
            f"{100 * self.false_alarms:g}% of ordinary periods. A change that lasts is no alert: name it "
            "as the event."
        )
        caption = "The strongest alerts" if self.alerts.height else "The most unusual periods, none an alert"
        return Section("Alerts", finding, tables={caption: self.wording}, notes=[note])

    def _attention(self) -> Section:
        grouped = self.panel["group"].n_unique() > 1
        meaning = (
            "the group's share of the period's texts"
            if grouped
            else "the period's texts over the average period's"
        )
        charts = [partial(self._chart, self._lead, value) for value in (VOLUME, "tone_x_attention")]
        return Section(
            "Volume and attention",
            "",
            charts,
            notes=[f"Attention is {meaning}. A harsh tone weighs more when more is said."],
        )

    def _chart(self, score: str, value: str) -> Figure:
        from textimate.core.charts import trend_chart

        largest = self.overall.top_k(_CHARTED_GROUPS, by=["n", "group"])["group"]
        table = self.panel.filter(pl.col("group").is_in(largest.implode()), score=score)
        if value == "estimate":
            table = table.with_columns(
                pl.when(pl.col("n") >= FEWEST_TEXTS).then(pl.col("estimate", "low", "high"))
            )
        else:
            is_thin = pl.col("n").is_between(1, FEWEST_TEXTS - 1) & (value != VOLUME)
            shown = pl.when(~is_thin).then(value)
            table = table.with_columns(estimate=shown, low=shown, high=shown)
        label = {"estimate": score, VOLUME: "Texts", "tone_x_attention": f"{score} × attention"}.get(
            value, f"{score}: {value}"
        )
        figure = trend_chart(table, label, by="group")
        flagged = self.alerts.filter(score=score if value == "estimate" else value)
        for number, group in enumerate(table["group"].unique(maintain_order=True)):
            own = flagged.filter(group=group)
            axes = figure.axes[number if len(figure.axes) > 1 else 0]
            axes.plot(own["period"].to_list(), own["value"].to_list(), "o", ms=10, mfc="none", mec="black")
        return figure


def _subject(score: str, group: str) -> str:
    return score if group == EVERYONE else f"{score} for {group}"
