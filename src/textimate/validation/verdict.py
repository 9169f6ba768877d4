"""What a validation found, in sentences, tables and charts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError, suggest
from textimate.core.notices import count_of
from textimate.core.results import Result
from textimate.core.sections import Section, format_cell
from textimate.validation.accuracy import ALL_CODES, CODERS, CONSTANT, Design, headline
from textimate.validation.codebook import class_key
from textimate.validation.pairing import Pair

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEW_CASES = 10
_FEW_CLUSTERS = 20
_FEW_RATINGS = 100
_SPOKEN = {"f1": "F1", "macro_f1": "macro F1", "micro_f1": "micro F1", "rmse": "RMSE"}
_SIDE_BY_SIDE = (
    "correlation",
    "rmse",
    "rater_sd",
    "mae",
    "rater_mean_deviation",
    "cosine",
    "precision",
    "recall",
    "f1",
    "auc",
    "macro_f1",
    "accuracy",
)


@dataclass(frozen=True)
class Validation(Result):
    """`table` has a row for each measure, code, class and metric. The other tables are empty where idle."""

    metrics: pl.DataFrame = field(repr=False)
    confusion: pl.DataFrame
    calibration: pl.DataFrame
    group_errors: pl.DataFrame
    joint_tests: pl.DataFrame
    differences: pl.DataFrame
    convergence: pl.DataFrame
    unscored: pl.DataFrame
    method: Sequence[str]
    misses: pl.DataFrame = field(repr=False)
    pairs: Sequence[Pair] = field(repr=False)
    design: Design = field(repr=False)

    def value(
        self, term: str, label: object = None, *, code: str | None = None, measure: str | None = None
    ) -> float:
        """One estimate, such as value("f1"). Defaults: the first measure and code, and the class detected."""
        rows = self.metrics.filter(
            pl.col("measure") == (measure or self.pairs[0].measure), pl.col("term") == term
        )
        rows = (
            rows.filter(pl.col("code") == code)
            if code
            else rows.sort(pl.col("code") != ALL_CODES, maintain_order=True)
        )
        for row in rows.iter_rows(named=True):
            if label is None or class_key(row["label"]) == class_key(label):
                return np.nan if row["estimate"] is None else row["estimate"]
        hint = (
            "Check the label, code and measure."
            if term in self.metrics["term"]
            else suggest(term, self.metrics["term"])
        )
        raise TextimateError(f'There is no such "{term}" in this validation. {hint}')

    def tidy(self) -> pl.DataFrame:
        return self.metrics

    def sections(self) -> list[Section]:
        parts = (self._accuracy(), self._comparison(), self._groups(), self._calibration(), self._misses())
        return [section for section in parts if section]

    def _accuracy(self) -> Section:
        several = len(self.design.weights) > 1
        finding = " ".join(self._across_codes() if several else self._on_one_code())
        tables = {"Against the human codes": self._side_by_side() if several else self._with_intervals()}
        if (joint := self.metrics.filter(pl.col("code") == ALL_CODES)).height:
            tables["All codes together"] = joint.drop("code", "label", "std_error")
        more = {
            "Every figure with its interval": self.metrics,
            "Confusion matrix": self.confusion,
            "Texts without a score": self.unscored,
        }
        details = [Section(title, tables={title: table}) for title, table in more.items() if table.height]
        rules = list(dict.fromkeys(pair.rule for pair in self.pairs if pair.rule))
        notes = [*rules[:4], f"{CONSTANT} gives every text the commonest class, or the mean code."]
        if CODERS in self.metrics["measure"]:
            notes.append(
                f"{CODERS} sets one coder against another, or for scores against the mean of the others."
            )
        charts = [partial(_draw, "accuracy", self)]
        if len(self.pairs) == 1 or not all(pair.labels for pair in self.pairs):
            charts.append(
                partial(_draw, "confusion" if all(p.labels for p in self.pairs) else "distributions", self)
            )
        cautions = list(dict.fromkeys(self._cautions()))
        return Section("Accuracy", finding, charts, tables, [*notes, *self.method], cautions, details=details)

    def _on_one_code(self) -> Iterator[str]:
        for pair in self.pairs:
            label, term = headline(pair)
            others = ("precision", "recall") if label else ("accuracy",) if pair.labels else ("rmse",)
            rest = " and ".join(self._spoken(pair.measure, pair.code, label, other) for other in others)
            what = f'"{pair.code}"' + (f" = {label}" if label not in (None, "1") else "")
            yield (
                f"On {count_of(pair.judged.sum(), 'text')} coded for {what}, {pair.measure} has "
                f"{self._spoken(pair.measure, pair.code, label, term, interval=True)}, with {rest}."
            )
        first = self.pairs[0]
        if self._row(CODERS, first.code, *headline(first)):
            yield f"Among themselves the coders reach {self._spoken(CODERS, first.code, *headline(first))}."
        if not first.labels:
            yield f"A constant has {self._spoken(CONSTANT, first.code, None, 'rmse')}."

    def _across_codes(self) -> Iterator[str]:
        for measure in dict.fromkeys(pair.measure for pair in self.pairs):
            rows = [
                self._row(measure, pair.code, *headline(pair))
                for pair in self.pairs
                if pair.measure == measure
            ]
            if known := sorted((row for row in rows if row), key=lambda row: row["estimate"]):
                worst, best = (
                    self._spoken(measure, r["code"], r["label"], r["term"]) + f' on "{r["code"]}"'
                    for r in (known[0], known[-1])
                )
                yield (
                    f"{measure} ranges from {worst} to {best}."
                    if len(known) > 1
                    else f"{measure} has {best}."
                )
            if self._row(measure, ALL_CODES, None, "micro_f1"):
                overall = self._spoken(measure, ALL_CODES, None, "micro_f1", interval=True)
                yield f"Over all codes it has {overall}."

    def _cautions(self) -> Iterator[str]:
        for (measure,), lost in (
            self.unscored.group_by("measure", maintain_order=True) if self.unscored.height else ()
        ):
            counts = lost.group_by("reason", maintain_order=True).agg(pl.col("texts").max()).rows()
            reasons = ", ".join(f"{reason}: {texts:,}" for reason, texts in counts)
            yield f"{measure} gave nothing for some coded texts ({reasons}). Its figures describe the others."
        useless: dict[str, list[str]] = {}
        for pair in self.pairs:
            yield from _cautions_on(pair)
            auc = self._row(pair.measure, pair.code, pair.labels[1], "auc") if pair.is_binary else None
            if auc and (auc["high"] or 1) < 0.5:
                yield f'{pair.measure} runs the wrong way: high values go with less of "{pair.code}".'
            term, sign = ("accuracy", 1) if pair.labels else ("rmse", -1)
            ours, constant = (self._row(name, pair.code, None, term) for name in (pair.measure, CONSTANT))
            if ours and constant and sign * ours["estimate"] <= sign * constant["estimate"]:
                useless.setdefault(f"{_SPOKEN.get(term, term)} than {pair.measure}", []).append(
                    f'"{pair.code}"'
                )
        for beaten, codes in useless.items():
            yield f"A constant has no worse {beaten} on {', '.join(codes)}."
        if self.design.clusters is not None and (clusters := self.design.clusters.max() + 1) < _FEW_CLUSTERS:
            yield f"With {clusters} clusters, the intervals are rough."

    def _comparison(self) -> Section | None:
        if not self.differences.height:
            return None
        clear = self.differences.filter((pl.col("low") > 0) | (pl.col("high") < 0))
        finding = f"{clear.height} of the {self.differences.height} paired differences are clear of zero."
        if clear.height:
            row = clear.row(0, named=True)
            finding += (
                f' On "{row["code"]}", {_SPOKEN.get(row["term"], row["term"])} is {abs(row["estimate"]):.2f} '
                f"{'higher' if row['estimate'] > 0 else 'lower'} for {row['measure']} than for {row['less']}."
            )
        tables = {"Paired differences": self.differences, "Agreement between measures": self.convergence}
        notes = ["Each comparison uses the texts that both measures scored."]
        return Section("The measures side by side", finding, tables=tables, notes=notes)

    def _groups(self) -> Section | None:
        tests = self.group_errors
        if not tests.height:
            return None
        differing = tests.filter(pl.col("q_value") < 0.05).sort("q_value", maintain_order=True)
        finding = (
            f"The error does not clearly differ by {_listed(tests['by'])}. The intervals show how large a "
            "difference could have been missed."
        )
        joint = self.joint_tests
        together = joint.filter(pl.col("q_value") < 0.05) if joint.height else differing.clear()
        if differing.height:
            clearest = _difference(differing.row(0, named=True))
            finding = (
                f"The error differs by {_listed(pl.concat([differing['by'], together['by']]))}. {clearest}"
            )
        elif together.height:
            finding = f"The error differs by {_listed(together['by'])}, though no one group stands out."
        cautions = ["Comparing such groups on the raw measure is biased. Correct it with regress."]
        notes = [
            "The signed error is the measure less the human code. The estimate is its mean in the group less "
            "its mean in the other texts, and q-values allow for the number of tests (Benjamini-Hochberg)."
        ]
        shown = _without_constants(tests.sort("q_value", maintain_order=True).drop("std_error", "p_value"))
        tables = {"All groups at once": _without_constants(joint)} if joint.height else {}
        signed = "signed_error" in differing["term"] or "signed_error" in together["term"]
        charts = [partial(_draw, "group_errors", self)] * ("signed_error" in tests["term"])
        return Section(
            "Error by group", finding, charts, {"Error by group": shown} | tables, notes, cautions * signed
        )

    def _calibration(self) -> Section | None:
        bins = self.calibration
        if not bins.height:
            return None
        off = bins.filter(~pl.col("probability").is_between(pl.col("low"), pl.col("high"))).height
        finding = (
            f"In {off} of {bins.height} ranges, the measure's mean probability lies outside the interval "
            "for the share that people found. With calibrated probabilities, about 1 in 20 would."
        )
        details = [Section("Table", tables={"Calibration": bins})]
        return Section("Calibration", finding, [partial(_draw, "calibration", self)], details=details)

    def _misses(self) -> Section | None:
        if not self.misses.height:
            return None
        notes = ["Read these to learn what the measure gets wrong. `row` counts the table's rows from 1."]
        return Section("Worst misses", tables={"Worst misses": _without_constants(self.misses)}, notes=notes)

    def _with_intervals(self) -> pl.DataFrame:
        """One code: a row a metric, and a column a measure."""
        cells = [
            format_cell(estimate) + ("" if low is None else f" ({format_cell(low)} to {format_cell(high)})")
            for estimate, low, high in self.metrics["estimate", "low", "high"].rows()
        ]
        long = self.metrics.with_columns(cell=pl.Series(cells))
        return _without_constants(_widened(long, ["label", "term"], "measure", "cell"))

    def _side_by_side(self) -> pl.DataFrame:
        """Several codes: a row for each metric and measure, and a column a code."""
        shown = {(pair.code, label) for pair in self.pairs for label in (None, headline(pair)[0])}
        rows = self.metrics.filter([key in shown for key in self.metrics["code", "label"].rows()])
        rows = rows.filter(pl.col("term").is_in(_SIDE_BY_SIDE))
        rows = rows.sort(pl.col("term").cast(pl.Enum(_SIDE_BY_SIDE)), maintain_order=True)
        return _widened(rows, ["term", "measure"], "code", "estimate")

    def _row(self, measure: str, code: str, label: str | None, term: str) -> dict[str, Any] | None:
        rows = self.metrics.filter(pl.col("label").eq_missing(label), measure=measure, code=code, term=term)
        return next(rows.drop_nulls("estimate").iter_rows(named=True), None)

    def _spoken(
        self, measure: str, code: str, label: str | None, term: str, *, interval: bool = False
    ) -> str:
        name, row = _SPOKEN.get(term, term), self._row(measure, code, label, term)
        if row is None:
            return f"no defined {name}"
        span = (
            f" (95% interval {row['low']:.2f} to {row['high']:.2f})"
            if interval and row["low"] is not None
            else ""
        )
        return f"{name} {row['estimate']:.2f}{span}"


def _cautions_on(pair: Pair) -> Iterator[str]:
    truth, called = pair.truth[pair.judged], pair.called[pair.judged]
    if pair.labels:
        counts = zip(pair.labels, np.bincount(truth.astype(int), minlength=len(pair.labels)), strict=True)
        if rare := [f"{label} ({count})" for label, count in counts if count < _FEW_CASES]:
            yield f'Few coded texts have "{pair.code}" = {", ".join(rare[:8])}. Expect rough figures.'
        if (
            pair.is_binary
            and pair.scores is not None
            and not truth.sum() / 4 <= called.sum() <= truth.sum() * 4
        ):
            yield (
                f'{pair.measure} finds "{pair.code}" in {called.sum():,.0f} texts, and people in '
                f"{truth.sum():,.0f}. Go by the AUC, or set another threshold."
            )
        return
    if len(truth) < _FEW_RATINGS:
        yield f"With under {_FEW_RATINGS} coded texts, the intervals for scores tend to be too narrow."
    if np.ptp(called) and not 1 / 4 < np.ptp(truth) / np.ptp(called) < 4:
        yield f"{pair.measure} is on another scale than the codes. Go by the correlation, or rescale it."


def _difference(row: dict[str, Any]) -> str:
    place = f"where {row['by']} is {row['group']}"
    if row["term"] != "signed_error":
        size = f"{row['in_group']:.2f} {place}, against {row['elsewhere']:.2f} elsewhere"
        return f'The {row["term"].replace("_", " ")} of {row["measure"]} on "{row["code"]}" is {size}.'
    what = f'"{row["code"]}"' + (f" = {row['label']}" if row["label"] not in (None, "1") else "")
    return (
        f"Against the human codes, {row['measure']} puts {what} {abs(row['estimate']):.2f} "
        f"{'higher' if row['estimate'] > 0 else 'lower'} {place} than it does elsewhere."
    )


def _listed(names: pl.Series) -> str:
    return ", ".join(f'"{name}"' for name in names.unique(maintain_order=True))


def _widened(long: pl.DataFrame, index: list[str], on: str, values: str) -> pl.DataFrame:
    """A pivot whose new columns, named by users, cannot collide with the index."""
    heading = pl.when(pl.col(on).is_in(index)).then(pl.col(on) + " ").otherwise(pl.col(on)).alias("heading")
    return long.with_columns(heading).pivot(on="heading", index=index, values=values)


def _without_constants(table: pl.DataFrame) -> pl.DataFrame:
    """Drop the columns that say nothing: empty ones, and the name of the only measure or code."""
    sole = [name for name in ("measure", "code") if name in table.columns and table[name].n_unique() == 1]
    return table.drop(*sole, *(s.name for s in table if s.null_count() == len(s)))


def _draw(name: str, found: Validation) -> Figure:
    from textimate.validation import verdict_charts as charts

    return {
        "accuracy": lambda: charts.accuracy(found.metrics, found.pairs),
        "confusion": lambda: charts.confusion(found.confusion),
        "distributions": lambda: charts.distributions(found.pairs, found.design),
        "group_errors": lambda: charts.group_errors(found.group_errors),
        "calibration": lambda: charts.calibration(found.calibration),
    }[name]()
