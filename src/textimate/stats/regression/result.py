"""A fitted regression: its tables, chart and paragraph, and the tests that follow from it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array, Frame
from textimate.core.results import Result, plain
from textimate.core.sections import Section, format_cell, format_p
from textimate.stats.equivalence import equivalence
from textimate.stats.formula import INTERCEPT
from textimate.stats.formula_syntax import Formula
from textimate.stats.regression.estimates import Estimates, WaldTest, stacked
from textimate.stats.regression.margins import marginal_effects
from textimate.stats.regression.model import Fit
from textimate.stats.regression.sample import left_out_sentence

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CORRECTED, CODED_ONLY, UNCORRECTED = "corrected", "coded only", "uncorrected"
_SCALES = {"linear": "", "logit": "log odds of ", "poisson": "log of "}
_MODELS = {"linear": "Linear regression", "logit": "Logistic regression", "poisson": "Poisson regression"}
_CHARTED_TERMS = 30


@dataclass(frozen=True)
class Correction:
    variables: tuple[str, ...]
    coded: int
    unequal_chances: bool
    same_scale: bool
    """Whether the scores are in the codes' units, so that the uncorrected estimates are comparable."""
    rivals: Mapping[str, Estimates] = field(repr=False)
    """The coded-only and the uncorrected estimates, where they exist."""
    rows_used: Mapping[str, int]
    """By each of the rivals."""
    notes: Sequence[str]


@dataclass(frozen=True)
class Regression(Result):
    """`table` holds the estimates: the corrected ones, where a measure was given."""

    formula: str
    family: str
    rows: int
    standard_errors: str
    r_squared: float | None
    left_out: Mapping[str, int]
    cautions: Sequence[str]
    correction: Correction | None
    estimates: Estimates = field(repr=False)
    fits: Mapping[str, Fit] = field(repr=False)
    """One, or one for each class of a categorical outcome."""
    measures: Mapping[str, Any] = field(default_factory=dict)
    """By variable, where its scores came from."""

    @classmethod
    def of(
        cls,
        formula: Formula,
        fits: Mapping[str, Fit],
        correction: Correction | None = None,
        cautions: Sequence[str] = (),
    ) -> Regression:
        first = next(iter(fits.values()))
        own = [f"{label}: {line}" if label else line for label, fit in fits.items() for line in fit.cautions]
        return cls(
            formula=formula.text,
            family=first.model.family,
            rows=len(first.sample),
            standard_errors=first.sample.dependence.describe(),
            r_squared=first.r_squared if len(fits) == 1 else None,
            left_out=first.sample.left_out,
            cautions=[*cautions, *own],
            correction=correction,
            estimates=stacked({label: fit.estimates for label, fit in fits.items()}),
            fits=fits,
        )

    def tidy(self) -> pl.DataFrame:
        return self.estimates.table()

    @property
    def outcome(self) -> str:
        outcome = self._first.model.outcome
        return outcome.name if len(self.fits) == 1 else outcome.expression.strip("`")

    @property
    def effects(self) -> list[str]:
        return [effect.name for effect in self._first.sample.effects]

    @property
    def methods(self) -> dict[str, Estimates]:
        """The corrected, coded-only and uncorrected estimates, by those names."""
        if self.correction is None:
            return {UNCORRECTED: self.estimates}
        return {CORRECTED: self.estimates, **self.correction.rivals}

    @property
    def comparison(self) -> Frame:
        """Every term by each method, and how many coded texts alone would match the corrected precision."""
        return self._as_given(self._comparison())

    @property
    def worth(self) -> int | None:
        """How many more coded texts the measure was worth, for the median term."""
        if self.correction is None:
            return None
        equivalents = self._coded_equivalents()[self._slopes()]
        equivalents = equivalents[np.isfinite(equivalents)]
        return (
            max(round(float(np.median(equivalents))) - self.correction.coded, 0) if len(equivalents) else None
        )

    @property
    def first_stage(self) -> Frame | None:
        """For each instrumented term, the F test of its instruments."""
        return None if self._first.first_stage is None else self._as_given(self._first.first_stage)

    def marginal_effects(self) -> Frame:
        """The average effect of each variable on the outcome's own scale, such as its probability."""
        return self._as_given(self.margins().table())

    def margins(self) -> Estimates:
        return stacked({label: marginal_effects(fit) for label, fit in self.fits.items()})

    def contrast(self, weights: Mapping[str, float], name: str | None = None) -> Frame:
        """A weighted sum of terms, such as {"arm[T.b]": 1, "arm[T.c]": -1}, as a table of one row."""
        name = name or " ".join(f"{weight:+g} {term}" for term, weight in weights.items())
        combined = self.estimates.combined([name], self.estimates.row(weights)[None])
        if np.isnan(combined.covariance).any():
            raise TextimateError("A contrast takes terms of one class of the outcome.")
        return self._as_given(combined.table())

    def wald(self, terms: str | Sequence[str | Mapping[str, float]]) -> WaldTest:
        """Test that terms, or contrasts, are all zero. A factor's name stands for all its levels."""
        rows = [
            self.estimates.row(one)
            for given in ([terms] if isinstance(terms, str) else terms)
            for one in self._expanded(given)
        ]
        return self.estimates.wald(np.array(rows).reshape(-1, len(self.estimates.terms)))

    def equivalence(self, bound: float | tuple[float, float]) -> Frame:
        """Two one-sided tests that each term is smaller than `bound`, the least effect that would matter."""
        return self._as_given(self.equivalence_table(bound))

    def equivalence_table(self, bound: float | tuple[float, float]) -> pl.DataFrame:
        estimates = self.estimates
        tests = equivalence(estimates.values, estimates.errors, bound, df=estimates.df)
        return tests.insert_column(0, pl.Series("term", estimates.terms)).filter(self._slopes())

    def describe(self) -> str:
        """A paragraph for the methods section of a paper."""
        method = "Two-stage least squares" if self._first.model.instruments else _MODELS[self.family]
        text = (
            f"{method} of {self.formula} on {self.rows:,} rows. Standard errors are {self.standard_errors}."
        )
        if self.correction is None or self.correction.coded >= self.rows:
            return text
        draw = "with known, unequal probabilities" if self.correction.unequal_chances else "at random"
        return (
            f"{text} People coded {' and '.join(self.correction.variables)} on {self.correction.coded:,} "
            f"rows, taken to be drawn {draw}. The estimates are corrected for the measure's error by "
            "design-based supervised learning (Egami et al. 2023), after the measure was recalibrated on "
            "the coded rows, leaving each one out in turn."
        )

    def sections(self) -> Sequence[Section]:
        tables = {"Estimates": self.tidy()}
        if self.correction:
            tables["By method"] = self._comparison()
        if self._first.first_stage is not None:
            tables["First stage"] = self._first.first_stage
        notes = [self.describe(), left_out_sentence(self.left_out), *self._reading_notes()]
        title = f"Regression of {self.outcome}"
        return [
            Section(title, self._finding(), [self._chart], tables, list(filter(None, notes)), self.cautions)
        ]

    def to_dict(self) -> dict[str, Any]:
        extras = {
            "comparison": self._comparison() if self.correction else None,
            "worth": self.worth,
            "first_stage": self._first.first_stage,
            "covariance": self.estimates.covariance,
            "df": self.estimates.df,
        }
        return super().to_dict() | plain(extras)

    @property
    def _first(self) -> Fit:
        return next(iter(self.fits.values()))

    def _slopes(self) -> Array:
        """The terms other than intercepts, or the intercepts where there is nothing else."""
        slopes = np.array([name != INTERCEPT for fit in self.fits.values() for name in fit.estimates.terms])
        return slopes if slopes.any() else ~slopes

    def _expanded(self, term: str | Mapping[str, float]) -> Sequence[str | Mapping[str, float]]:
        design = self._first.model.design
        levels = [
            name
            for name, parts, repeated in zip(design.names, design.columns, self._first.collinear, strict=True)
            if ":".join(part.strip("`") for part, _ in parts) == term and not repeated
        ]
        return levels or [term]

    def _coded_equivalents(self) -> Array:
        if self.correction is None or CODED_ONLY not in self.correction.rivals:
            return np.full(len(self.estimates.terms), np.nan)
        with np.errstate(divide="ignore", invalid="ignore"):
            gain = (self.correction.rivals[CODED_ONLY].errors / self.estimates.errors) ** 2
        return np.minimum(self.correction.coded * gain, self.rows)

    def _comparison(self) -> pl.DataFrame:
        equivalents = pl.Series(self._coded_equivalents().round(), nan_to_null=True).cast(pl.Int64)
        tables = [
            estimates.table()
            .insert_column(1, pl.lit(method).alias("method"))
            .with_columns(as_if_coded=equivalents if method == CORRECTED else pl.lit(None, pl.Int64))
            .with_row_index("place")
            for method, estimates in self.methods.items()
        ]
        return pl.concat(tables).sort("place", maintain_order=True).drop("place")

    def _finding(self) -> str:
        table = self.tidy().filter(self._slopes()).drop_nulls("low")
        if table.is_empty():
            return "No term has both an estimate and an interval."
        term, estimate, _, low, high, p_value = table.row(0)
        interval = f"{format_cell(estimate)} (95% interval {format_cell(low)} to {format_cell(high)}"
        scale = _SCALES[self.family]
        if term == INTERCEPT:
            sentences = [f"The {scale or 'mean of '}{self.outcome} is {interval})."]
        else:
            subject = f"the {scale}{self.outcome}" if scale else self.outcome
            sentences = [f"For {subject}, the estimate for {term} is {interval}; {format_p(p_value)})."]
        if table.height > 1:
            clear = table.filter((pl.col("low") > 0) | (pl.col("high") < 0)).height
            sentences.append(f"The interval excludes zero for {clear} of the {table.height} terms.")
        return " ".join([*sentences, *self._on_the_measure(term)])

    def _on_the_measure(self, term: str) -> list[str]:
        if self.correction is None or self.correction.coded >= self.rows:
            return []
        sentences = [f"This is corrected for the measure's error with {self.correction.coded:,} coded rows."]
        trusting = self.methods.get(UNCORRECTED) if self.correction.same_scale else None
        if trusting and np.isfinite(value := trusting.values[trusting.terms.index(term)]):
            sentences.append(f"Taking the measure at its word would give {format_cell(float(value))}.")
        if (worth := self.worth) is not None:
            useful = worth > 0.05 * self.correction.coded
            sentences.append(
                f"The measured rows were worth about {float(f'{worth:.2g}'):,.0f} more coded texts."
                if useful
                else "The measured rows added next to nothing to the coded texts."
            )
        return sentences

    def _reading_notes(self) -> list[str]:
        if self.correction is None:
            return [] if self.r_squared is None else [f"R-squared is {self.r_squared:.3f}."]
        notes = [
            "Report the corrected estimates. The coded-only ones are valid but use fewer rows. The "
            "uncorrected ones treat the measure as the truth. as_if_coded is how many coded texts alone "
            "would be as precise."
        ]
        if UNCORRECTED in self.methods and not self.correction.same_scale:
            notes.append("The uncorrected estimates are in the score's own units, so the chart omits them.")
        return [*notes, *self.correction.notes]

    def _chart(self) -> Figure:
        terms = [self.estimates.terms[index] for index in np.flatnonzero(self._slopes())[:_CHARTED_TERMS]]
        other_units = self.correction is not None and not self.correction.same_scale
        methods = {
            name: found for name, found in self.methods.items() if name != UNCORRECTED or not other_units
        }
        return coefficient_chart(methods, terms, f"Estimate for {_SCALES[self.family]}{self.outcome}")


def coefficient_chart(models: Mapping[str, Estimates], terms: Sequence[str], axis: str) -> Figure:
    """Thick bars are 90% intervals, and thin ones 95%."""
    from textimate.core.charts import interval_chart

    tables = []
    for name, estimates in models.items():
        narrow = estimates.table(0.90)
        table = estimates.table().with_columns(
            model=pl.lit(name), low_90=narrow["low"], high_90=narrow["high"]
        )
        tables.append(table.filter(pl.col("term").is_in(terms)))
    return interval_chart(pl.concat(tables), f"{axis} (thick bar 90%, thin bar 95%)", by="model")
