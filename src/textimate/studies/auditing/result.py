"""What an audit found, in words, charts and tables."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from textimate.core.contract import Estimator, provenance
from textimate.core.errors import TextimateError
from textimate.core.results import Result
from textimate.core.sections import Section
from textimate.studies.auditing.cases import Cases, Folds
from textimate.studies.auditing.forecaster import METHODS, Forecaster
from textimate.studies.folder import file_stem

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LABELLED_FACTORS = 30


@dataclass(frozen=True)
class Margin:
    """The models that an audit of a theory sets against each other."""

    theory: str
    embedding: str
    both: str | None


@dataclass(frozen=True)
class Audit(Result):
    """`table` has each model's held-out R-squared with its interval, VEcv, correlation and RMSE."""

    cases: int
    left_out: Mapping[str, int]
    best: Mapping[str, str]
    """By outcome, the model with the least RMSE."""
    differences: pl.DataFrame
    margins: Sequence[Margin]
    features: pl.DataFrame
    correlations: pl.DataFrame
    method: str
    scores: pl.DataFrame = field(repr=False)
    forecasters: Mapping[str, Forecaster] = field(repr=False)
    predictions: pl.DataFrame = field(repr=False)

    @property
    def forecaster(self) -> Forecaster:
        """The best model, refitted to every case."""
        if len(self.forecasters) > 1:
            raise TextimateError(
                f'There are several outcomes. Pick one, as in forecasters["{next(iter(self.best))}"].'
            )
        return next(iter(self.forecasters.values()))

    def tidy(self) -> pl.DataFrame:
        return self.scores

    def files(self) -> Mapping[str, pl.DataFrame | Estimator]:
        files: dict[str, pl.DataFrame | Estimator] = {"predictions.csv": self.predictions}
        for number, (outcome, forecaster) in enumerate(self.forecasters.items(), 1):
            name = f"forecaster_{number}_{file_stem(outcome)}" if len(self.best) > 1 else "forecaster"
            # One that holds the user's own measure cannot be saved.
            files |= {f"{name}.tx": forecaster} if provenance(forecaster)["fingerprint"] else {}
        return files

    def sections(self) -> Sequence[Section]:
        sections = [self._overview(), *map(self._margin, self.margins)]
        if self.differences.height:
            sections.append(self._differences())
        if self.features.height:
            sections.append(self._leading())
        if len(self.best) > 1 and self.correlations.height:
            sections.append(self._factors())
        return [*sections, Section("Method", notes=[self.method])]

    def _overview(self) -> Section:
        sentences = []
        for outcome, model in self.best.items():
            row = self.scores.filter(outcome=outcome, model=model).row(0, named=True)
            sentences.append(
                f'On {outcome}, "{model}" predicts best, with a held-out R-squared of {row["r_squared"]:.3f} '
                f"(95% interval {row['low']:.3f} to {row['high']:.3f})."
                if row["vecv"] > 0 and row["low"] > 0
                else f"No model predicts {outcome} clearly better than its mean does."
            )
        notes = [
            f"All models were judged on the same folds of {self.cases:,} cases. R-squared is the squared "
            "correlation of predicted and observed values, or 0 if that correlation is negative; low and "
            "high are its interval. VEcv is the share of variance explained, which also punishes a wrong "
            "level or scale.",
            "The best model has the least RMSE. It was picked on these folds, so its score is slightly "
            "hopeful.",
        ]
        return Section(
            "Which features predict",
            " ".join(sentences),
            [self._chart],
            {"Held-out accuracy": self.scores},
            notes,
        )

    def _gap(self, outcome: str, model: str, against: str) -> tuple[float, float, float]:
        rows = self.differences.filter(outcome=outcome, term="r_squared")
        if (found := rows.filter(model=model, against=against)).height:
            return found["estimate", "low", "high"].row(0)
        estimate, low, high = rows.filter(model=against, against=model)["estimate", "low", "high"].row(0)
        return -estimate, -high, -low

    def _margin(self, margin: Margin) -> Section:
        sentences = []
        for outcome in self.best:
            gap = self._gap(outcome, margin.embedding, margin.theory)
            sentences.append(
                f'On {outcome}, the margin of "{margin.embedding}" over "{margin.theory}" is {_span(*gap)}.'
            )
            sentences.append(
                "That is an upper bound on what the theory misses, for this representation."
                if gap[0] > 0
                else "That speaks of what this representation covers. It does not show the theory complete."
            )
            if margin.both:
                gain = self._gap(outcome, margin.both, margin.theory)
                verdict = "they are not redundant" if gain[1] > 0 else "no gain is shown"
                sentences.append(
                    f'Together they differ from "{margin.theory}" alone by {_span(*gain)}, so {verdict}.'
                )
        note = (
            "A margin bounds what is missing and does not name it: an embedding cannot say what it knows. It "
            "holds only for this outcome and this representation. Another encoder, or other text such as the "
            "brand's name, can give another verdict."
        )
        return Section(f'What "{margin.theory}" misses', " ".join(sentences), notes=[note])

    def _differences(self) -> Section:
        main = self.differences.filter(term="r_squared").drop("term")
        clear = main.filter((pl.col("low") > 0) | (pl.col("high") < 0)).height
        note = (
            "Each estimate is the model less the one that it is set against, on the same folds. The "
            "intervals allow for the overlap of the training sets, which a plain paired t-test ignores."
        )
        return Section(
            "Paired differences",
            f"The interval excludes zero for {clear} of {main.height} differences in R-squared.",
            tables={"Differences in R-squared": main},
            notes=[note],
            details=[Section("Every metric", tables={"Differences in every metric": self.differences})],
        )

    def _leading(self) -> Section:
        tables, sentences = [], []
        for outcome in self.features["outcome"].unique(maintain_order=True):
            rows = self.features.filter(outcome=outcome)
            model = self.scores.join(rows, on=["outcome", "model"], how="semi").sort("rmse")["model"][0]
            tables.append(rows.filter(model=model))
            sentences.append(
                f"For {outcome}, the largest weights go to {', '.join(tables[-1]['feature'].head(3))}."
            )
        note = (
            "A weight is for one standard deviation of the feature, in log odds for a share, and same_sign "
            "is the share of folds that agree on its sign. Weights predict; they are not effects, and "
            "correlated features share theirs. An embedding's dimensions have no names, so they are not "
            "listed."
        )
        return Section(
            "Leading features",
            " ".join(sentences),
            tables={"Leading features": pl.concat(tables)},
            notes=[note],
            details=[Section("Every model", tables={"Leading features of every model": self.features})],
        )

    def _factors(self) -> Section:
        first, second = list(self.best)[:2]
        together = np.corrcoef(self.predictions[first], self.predictions[second])[0, 1]
        return Section(
            "Features against two outcomes",
            f"The correlation of {first} and {second} is {together:.2f}. A feature far from the diagonal "
            "goes with one outcome more than with the other.",
            [self.factor_chart],
            details=[Section("Correlations", tables={"Correlations with the outcomes": self.correlations})],
        )

    def _chart(self) -> Figure:
        from textimate.core.charts import interval_chart

        table = self.scores.rename({"r_squared": "estimate"})
        return interval_chart(table, "Held-out R-squared", label="model", by="outcome")

    def factor_chart(self) -> Figure:
        """Each named feature at its correlations with the first two outcomes."""
        from textimate.core.charts import MUTED, chart

        if len(self.best) < 2 or self.correlations.is_empty():
            raise TextimateError("The factor chart needs two outcomes and a block of named features.")
        first, second = (self.correlations.filter(outcome=outcome) for outcome in list(self.best)[:2])
        points = np.column_stack([first["correlation"], second["correlation"]])
        with chart(height=5.4) as figure:
            axes = figure.subplots()
            axes.scatter(points[:, 0], points[:, 1], s=18, zorder=3)
            axes.axhline(0, color=MUTED, lw=0.8)
            axes.axvline(0, color=MUTED, lw=0.8)
            axes.axline((0, 0), slope=1, color=MUTED, lw=0.8, ls=":")
            axes.margins(0.16, 0.08)
            axes.set_xlabel(f"Correlation with {first['outcome'][0]}")
            axes.set_ylabel(f"Correlation with {second['outcome'][0]}")
            figure.draw_without_rendering()
            taken: list[Any] = []
            # The outermost points are named first, each on a side where its name covers no other.
            for place in np.argsort(-np.hypot(*points.T))[:_LABELLED_FACTORS]:
                for shift, side in (
                    ((4, 0), "left"),
                    ((-4, 0), "right"),
                    ((0, 7), "center"),
                    ((0, -7), "center"),
                ):
                    label = axes.annotate(
                        first["feature"][int(place)][:30],
                        tuple(points[place]),
                        shift,
                        textcoords="offset points",
                        ha=side,
                        va="center",
                        fontsize=7.5,
                    )
                    box = label.get_window_extent()
                    if not box.count_overlaps(taken) and not box.count_contains(
                        axes.transData.transform(points)
                    ):
                        taken.append(box)
                        break
                    label.remove()
        return figure


def methods_paragraph(cases: Cases, penalties: Collection[str], folds: Folds) -> str:
    sizes = ", ".join(f"{name} ({len(names):,})" for name, names in cases.names.items())
    methods = " and by ".join(method for name, method in METHODS.items() if name in penalties)
    measures = (how for block in cases.sources.values() for _, how in block if hasattr(how, "transform"))
    return " ".join(
        [
            f"Blocks of features, {sizes}, were compared on {folds.describe()}. Models were fitted by "
            f"{methods}: linear for numbers and binomial for counts. Features were standardised, and "
            f"penalties tuned on {folds.inner} inner folds, within each training set. Intervals come from a "
            "jackknife over the folds, with the correction of Nadeau and Bengio (2003). VEcv follows Li "
            "(2016).",
            *dict.fromkeys(provenance(measure)["method"] for measure in measures),
        ]
    )


def _span(estimate: float, low: float, high: float) -> str:
    return f"{estimate:+.3f} in R-squared (95% interval {low:+.3f} to {high:+.3f})"
