"""What a comparison found, in words, charts and tables."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import polars as pl

from textimate.core.notices import count_of
from textimate.core.results import Result
from textimate.core.sections import Section
from textimate.measures.classifiers.classifier import Classifier
from textimate.measures.classifiers.scheme import Kind
from textimate.validation.comparison import charts
from textimate.validation.comparison.judging import METRIC_WORDS, Metric
from textimate.validation.comparison.trials import COSTLY_FOLDS

_DIFFERENCES = ("difference", "difference_low", "difference_high")
_WEAK_F1 = 0.5
_MOST_CHARTED = 40


@dataclass(frozen=True)
class Comparison(Result):
    """The main table is the leaderboard: `estimate` is the metric on the holdout, and row 0 the winner."""

    name: str
    kind: Kind
    metric: Metric
    best: Classifier
    """The winner's settings, not yet fitted."""
    counts: Mapping[str, int]
    shift: str
    too_rare: Mapping[str, str]
    leaderboard: pl.DataFrame = field(repr=False)
    labels: pl.DataFrame
    by_label: pl.DataFrame
    variants: pl.DataFrame
    preprocessing: pl.DataFrame
    learning_curve: pl.DataFrame
    intervals: pl.DataFrame
    assignment: pl.DataFrame = field(repr=False)

    @property
    def winner(self) -> str:
        return self.leaderboard["method"][0]

    def tidy(self) -> pl.DataFrame:
        return self.leaderboard

    def files(self) -> dict[str, pl.DataFrame]:
        return {"tables/split.csv": self.assignment}

    def sections(self) -> list[Section]:
        parts = [
            self._leaders(),
            self._labels(),
            self._positives(),
            self._curve(),
            self._widths(),
            self._steps(),
        ]
        return [part for part in parts if part]

    def describe(self) -> str:
        ran = self.variants.filter(pl.col("not_run").is_null())
        held = f"those where {self.shift}" if self.shift else "drawn by strata of the labels"
        slow = f" ({COSTLY_FOLDS} folds for fine-tuning)" * ("transformer" in ran["method"])
        return (
            f"{count_of(self.counts['holdout'], 'coded text')}, {held}, were held out. On another "
            f"{self.counts['training']:,}, {self.counts['folds']}-fold cross-validation{slow} of "
            f"{count_of(ran.height, 'variant')} chose each family's best, and the winner, by {self._metric}. "
            "Copies of a text and the texts of a group stayed together, and vocabularies and weights were "
            "learned inside each fold. The holdout was scored once, and chose nothing. Intervals come from a "
            "paired Bayesian bootstrap (Rubin 1981)."
        )

    @property
    def _metric(self) -> str:
        return METRIC_WORDS[self.metric]

    def _leaders(self) -> Section:
        top, constant = self.leaderboard.row(0, named=True), self.leaderboard.row(-1, named=True)
        rivals = self.leaderboard[1:-1]
        close = [row["method"] for row in rivals.iter_rows(named=True) if not self._behind(row)]
        finding = (
            f'Cross-validation chose "{self.winner}". On {count_of(self.counts["holdout"], "held-out text")} '
            f"its {self._metric} is {_spanned(top)}, against {_number(constant['estimate'])} "
            "for ignoring the text."
        )
        if close:
            finding += f" The holdout does not show it to be better than {', '.join(close)}."
        elif rivals.height:
            finding += " It is clearly ahead of every other method."
        cautions = ["The winner is not clearly better than ignoring the text."] * (not self._behind(constant))
        for why, left in self.variants.drop_nulls("not_run").group_by("not_run", maintain_order=True):
            families = ", ".join(left["method"].unique(maintain_order=True))
            cautions.append(f"{count_of(left.height, 'variant')} did not run ({families}). {why[0]}")
        shown = self.leaderboard.drop(
            "std_error", "true_positives", "false_positives", "missed", strict=False
        )
        shown = shown.drop(_DIFFERENCES)
        paired = self.leaderboard[1:].select("method", *_DIFFERENCES)
        notes = [
            f"estimate is the {self._metric} on the holdout."
            + " Subset accuracy is the share of texts with every label right." * (self.kind != "continuous"),
            self.describe(),
        ]
        every = Section("Every variant", tables={"Every variant": self.variants})
        drawn = partial(charts.leaderboard_chart, self.leaderboard, self._metric)
        return Section(
            "Methods",
            finding,
            [drawn],
            {"Leaderboard": shown, "Paired differences from the winner": paired},
            notes,
            cautions,
            details=[every],
        )

    def _behind(self, row: Mapping[str, Any]) -> bool:
        low, high = row["difference_low"], row["difference_high"]
        return low is not None and (low > 0 if self.metric == "rmse" else high < 0)

    def _labels(self) -> Section:
        score, word = ("correlation", "correlation") if self.kind == "continuous" else ("f1", "F1")
        judged = self.labels.drop_nulls(score).sort(score)
        finding = "The holdout has too few examples to judge any label."
        if judged.height:
            worst, best = (f'{row[score]:.2f} for "{row["label"]}"' for row in judged[[0, -1]].to_dicts())
            finding = f"The winner's {word} " + (
                f"runs from {worst} to {best}." if judged.height > 1 else f"is {best}."
            )
        cautions = [f'"{label}" is too rare to judge ({lack}).' for label, lack in self.too_rare.items()]
        if weak := judged.filter(pl.col(score) < _WEAK_F1)["label"].to_list():
            cautions.append(
                f"Do not trust single texts' codes for: {', '.join(weak)} ({word} under {_WEAK_F1})."
            )
        note = (
            "coder_alpha is Krippendorff's alpha between the coders. A method cannot learn what they dispute."
        )
        if "coder_alpha" not in self.labels.columns:
            note = (
                "The coders' agreement is unknown, because the table has no columns of single coders' codes."
            )
        plotted = judged.reverse().head(_MOST_CHARTED).rename({score: "estimate"})
        drawn = [partial(charts.labels_chart, plotted, word)]
        every = Section("Every method", tables={"Every method on each label": self.by_label})
        return Section(
            "Each label",
            finding,
            drawn * (judged.height > 1),
            {"Each label": self.labels},
            [note],
            cautions,
            details=[every],
        )

    def _positives(self) -> Section | None:
        if self.kind == "continuous":
            return None
        table = self.leaderboard[:-1]["method", "true_positives", "false_positives", "missed"]
        _, hits, alarms, missed = table.row(0)
        finding = (
            f"Of the {hits + missed:,} labels that coders gave in the holdout, the winner found {hits:,}, "
            f"and it added {alarms:,} that they did not give."
        )
        folded = Section("As a table", tables={"True and false positives": table})
        return Section(
            "True and false positives", finding, [partial(charts.positives_chart, table)], details=[folded]
        )

    def _curve(self) -> Section:
        half, whole = self.learning_curve.tail(2).to_dicts()
        low, high = whole["difference_low"], whole["difference_high"]
        helped = low is not None and (high < 0 if self.metric == "rmse" else low > 0)
        verdict = (
            "More coding is likely to improve the classifier."
            if helped
            else "There is no clear sign that more coding would improve the classifier."
        )
        change = _spanned({"estimate": whole["difference"], "low": low, "high": high}, "+.3f")
        finding = (
            f"{verdict} From {half['texts']:,} to {whole['texts']:,} coded texts, the {self._metric} of "
            f'"{whole["method"]}" changed by {change}.'
        )
        notes = [
            "By cross-validation on one random ordering of the texts. "
            "More codes always narrow the corrected intervals."
        ]
        folded = Section("As a table", tables={"Learning curve": self.learning_curve})
        drawn = partial(charts.curve_chart, self.learning_curve, self._metric)
        return Section("Would more coding help?", finding, [drawn], notes=notes, details=[folded])

    def _widths(self) -> Section:
        means = self.intervals.drop("label").group_by("method", maintain_order=True).mean()
        ratio, vast = means["ratio"][0], means["ratio_in_a_vast_corpus"][0]
        finding = (
            f"With the winner, a corrected interval is about {ratio:.0%} as wide as one from the codes alone."
        )
        if ratio > 0.995 > vast:
            finding = (
                "Nearly every text is coded. In a far larger corpus, a corrected interval would be about "
                f"{vast:.0%} as wide as one from the codes alone."
            )
        notes = [
            "Means over the labels, for a simple random sample. A weak method costs width, not validity."
        ]
        folded = Section("Each label", tables={"Interval widths for each label": self.intervals})
        return Section(
            "Narrower intervals", finding, tables={"Interval widths": means}, notes=notes, details=[folded]
        )

    def _steps(self) -> Section | None:
        if not self.preprocessing.height:
            return None
        table = self.preprocessing.sort(pl.col("estimate").abs(), descending=True, nulls_last=True)
        most = table.row(0, named=True)
        change = _spanned(most, "+.3f")
        finding = f'The largest effect on {self._metric} is {change}: "{most["step"]}" with {most["method"]}.'
        drawn = partial(charts.steps_chart, self.preprocessing, self._metric)
        folded = Section("As a table", tables={"Preprocessing": self.preprocessing})
        return Section("Stop words and lemmas", finding, [drawn], details=[folded])


def _number(value: float | None, form: str = ".2f") -> str:
    return "unknown" if value is None else format(value, form)


def _spanned(row: Mapping[str, Any], form: str = ".2f") -> str:
    span = "" if row["low"] is None else f" (95% interval {row['low']:{form}} to {row['high']:{form}})"
    return _number(row["estimate"], form) + span
