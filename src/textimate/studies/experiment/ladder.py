"""The prediction table: what a classifier can tell from the text, one question after another."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.notices import notice
from textimate.core.results import Result
from textimate.core.sections import Section, format_p
from textimate.stats.accuracy import MOST_UNITS, Accuracy, Splits, held_out_accuracy
from textimate.stats.mean_tests import mean_difference_test
from textimate.stats.permutation import Randomization, crossed
from textimate.studies.experiment.contrasts import q_values
from textimate.studies.experiment.corpus import Corpus
from textimate.studies.experiment.design import LEVEL, in_words
from textimate.studies.experiment.detection import compare_arms, compare_effects

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Question = Literal["within treatment", "treatment against control", "arm x subgroup"]


@dataclass(frozen=True)
class Rung:
    text: str
    question: Question
    predicts: str
    accuracy: Accuracy
    p_value: float
    """Of the test of means that answers this question, never of the accuracy."""

    def row(self) -> dict[str, Any]:
        accuracy, (low, high) = self.accuracy, self.accuracy.interval
        return {
            "text": self.text,
            "question": self.question,
            "predicts": self.predicts,
            "units": accuracy.units,
            "classes": accuracy.classes,
            "no_information": accuracy.no_information,
            "accuracy": accuracy.mean,
            "low": low,
            "high": high,
            "p_value": self.p_value,
            "balanced_accuracy": accuracy.balanced,
            "shuffled_accuracy": float(accuracy.null.mean()) if len(accuracy.null) else None,
            "accuracy_p_value": accuracy.p_value,
        }


@dataclass(frozen=True)
class Ladder(Result):
    rungs: Sequence[Rung] = field(repr=False)
    settings: Splits

    def tidy(self) -> pl.DataFrame:
        numbers = dict.fromkeys(("shuffled_accuracy", "accuracy_p_value"), pl.Float64)
        table = pl.DataFrame([rung.row() for rung in self.rungs], schema_overrides=numbers)
        if table["text"].n_unique() == 1:
            return table
        return table.insert_column(table.columns.index("p_value") + 1, q_values("question"))

    def finding(self) -> str:
        table = self.tidy()
        sentences = [
            f'From "{row["text"]}" alone, a classifier names the arm of {row["accuracy"]:.0%} of new units, '
            f"where guessing gets {row['no_information']:.0%}."
            for row in table.filter(question="treatment against control").iter_rows(named=True)
        ]
        within = table.filter(question="within treatment")
        adjusted = "q_value" if "q_value" in table.columns else "p_value"
        differing = [
            f'"{row["text"]}" ({row["predicts"]}, {format_p(row[adjusted])})'
            for row in within.filter(pl.col(adjusted) <= LEVEL).iter_rows(named=True)
        ]
        if differing:
            sentences.append(
                f"Among the treated, the subgroups wrote different things in {in_words(differing)}. "
                "That describes the subgroups, and is not a treatment effect."
            )
        elif within.height:
            sentences.append("Among the treated, the subgroups show no detectable difference.")
        return " ".join(sentences)

    def sections(self) -> Sequence[Section]:
        table, extra = self.tidy(), ["balanced_accuracy", "shuffled_accuracy", "accuracy_p_value"]
        notes = [
            f"accuracy is the mean over {self.settings.splits} random splits, with a "
            f"{self.settings.learner} classifier trained and tuned on 60% of the units and tested on the "
            "rest. low to high holds 95% of the splits. no_information is the accuracy of guessing the "
            "commonest class (of a unit's block).",
            "p_value comes from the test of average content, which finds effects that accuracy is too "
            "coarse to show. It is the verdict even where the interval overlaps no_information.",
        ]
        if "arm x subgroup" in table["question"]:
            notes.append(
                "The arm x subgroup accuracy only describes: a plain treatment effect lifts it too. "
                "Its p_value is that of the interaction test."
            )
        if table["units"].to_numpy().max() > 0.95 * MOST_UNITS:
            notes.append(f"Accuracy uses at most about {MOST_UNITS:,} random units. The tests use them all.")
        shuffled = Section(
            "Accuracy with shuffled labels",
            tables={"Accuracy with shuffled labels": table.select("text", "predicts", "accuracy", *extra)},
            notes=[
                "Labels were shuffled as the design allows and the classifier was trained again. "
                "balanced_accuracy weighs every class alike, so chance is 1 / classes even with unequal arms."
            ],
        )
        tables = {"Prediction table": table.drop(extra)}
        return [
            Section(
                "What a classifier can tell", self.finding(), [self._chart], tables, notes, details=[shuffled]
            )
        ]

    def _chart(self) -> Figure:
        from textimate.core.charts import COLORS, chart, draw_intervals

        table = self.tidy()
        names = (
            pl.format("{}: {}", "text", "predicts") if table["text"].n_unique() > 1 else pl.col("predicts")
        )
        with chart(height=1.1 + 0.36 * table.height) as figure:
            axes = figure.subplots()
            draw_intervals(axes, table.with_columns(term=names, estimate="accuracy"))
            axes.plot(
                table["no_information"],
                range(table.height),
                "|",
                color=COLORS[1],
                ms=14,
                mew=2,
                label="guessing",
            )
            axes.xaxis.set_major_formatter("{x:.0%}")
            axes.set_xlabel("accuracy on new units, with the range of 95% of the splits")
            axes.legend(loc="lower right", bbox_to_anchor=(1, 1))
        return figure


def climb_ladder(corpora: Sequence[Corpus], settings: Splits, draws: int) -> Ladder:
    rungs, refusals = list[Rung](), []
    for step, corpus in product((_within_treatment, _between_arms, _arm_by_subgroup), corpora):
        try:
            rungs += step(corpus, settings, draws)
        except TextimateError as error:
            refusals.append(error)
    if refusals and not rungs:
        raise refusals[0]
    if not rungs:
        corpora[0].check_comparable()
    for refusal in refusals:
        notice(f"The prediction table lacks a row. {refusal}")
    return Ladder(rungs, settings)


def _within_treatment(corpus: Corpus, settings: Splits, draws: int) -> Iterator[Rung]:
    design = corpus.design
    for arm in (corpus.arms[1:] or corpus.arms) if design.subgroup_names else []:
        sample = corpus.unit_vectors
        sample = sample.take((sample.arms == arm) & (sample.subgroups >= 0))
        sizes = design.cell_sizes(sample.units, sample.subgroups, len(design.subgroup_names))
        where = f'The cell of "{corpus.name}" for the arm "{design.arm_names[arm]}" and the subgroup'
        names = [f'{where} "{name}"' for name in design.subgroup_names]
        design.check_cells(sizes, names, "Merge that subgroup with another, or leave its value blank.")
        # Subgroups were not assigned, so the blocks play no part in comparing them.
        unblocked = Randomization(sample.randomization.clusters, np.zeros(len(sample.units), np.int64))
        test = mean_difference_test(
            sample.vectors, sample.subgroups, unblocked, draws=draws, seed=design.seed
        )
        accuracy = held_out_accuracy(sample.vectors, sample.subgroups, unblocked, settings)
        predicts = f'{design.columns.subgroup} within "{design.arm_names[arm]}"'
        yield Rung(corpus.name, "within treatment", predicts, accuracy, test.p_value)


def _between_arms(corpus: Corpus, settings: Splits, draws: int) -> Iterator[Rung]:
    if len(corpus.arms) > 1:
        sample = corpus.unit_vectors
        p_value = compare_arms(corpus.name, sample, draws).test.p_value
        accuracy = held_out_accuracy(sample.vectors, sample.arms, sample.randomization, settings)
        yield Rung(corpus.name, "treatment against control", corpus.design.columns.arm, accuracy, p_value)


def _arm_by_subgroup(corpus: Corpus, settings: Splits, draws: int) -> Iterator[Rung]:
    if len(corpus.arms) > 1 and corpus.design.subgroup_names:
        sample, columns = corpus.unit_vectors, corpus.design.columns
        p_value = compare_effects(corpus.name, sample, draws).test.p_value
        sample = sample.take(sample.subgroups >= 0)
        cells = crossed(sample.arms, sample.subgroups)
        accuracy = held_out_accuracy(
            sample.vectors, cells, sample.randomization, replace(settings, shuffles=0)
        )
        yield Rung(corpus.name, "arm x subgroup", f"{columns.arm} x {columns.subgroup}", accuracy, p_value)
