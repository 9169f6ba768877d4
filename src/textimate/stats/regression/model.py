"""A formula bound to its data: how any rows become the arrays of a problem, and what a fit holds."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.core.labels import label_key
from textimate.core.notices import count_of
from textimate.stats.expressions import Labels, evaluate, learned, variables_in
from textimate.stats.formula import Design, level_codes, levels_of
from textimate.stats.formula_syntax import Formula
from textimate.stats.regression.cases import Cases
from textimate.stats.regression.estimates import Estimates
from textimate.stats.regression.sample import Sample
from textimate.stats.regression.solve import Family, Problem

MAX_CLASSES = 50
_YES_NO = {
    "yes": 1,
    "no": 0,
    "y": 1,
    "n": 0,
    "true": 1,
    "false": 0,
    "1": 1,
    "0": 0,
    "present": 1,
    "absent": 0,
}


@dataclass(frozen=True)
class Outcome:
    """The left side as numbers: itself, or whether it is the class `label`."""

    expression: str
    label: str | None = None

    @property
    def name(self) -> str:
        name = self.expression.strip("`")
        return name if self.label is None else f"{name} = {self.label}"

    def values(self, frame: pl.DataFrame) -> Array:
        value = evaluate(self.expression, frame, {})
        if isinstance(value, np.ndarray):
            if value.ndim > 1:
                raise TextimateError(f"The outcome must be one column, but {self.expression} gives several.")
            return value
        levels = levels_of(value)
        codes = level_codes(value.series, levels)
        wanted = [label_key(level) == label_key(self.label or "") for level in levels]
        return np.append(wanted, np.nan)[codes]


def outcomes_of(expression: str, frame: pl.DataFrame) -> list[Outcome]:
    """One outcome for numbers or two labels, and one for each class of more labels."""
    value = learned(expression, frame, {})
    if not isinstance(value, Labels):
        return [Outcome(expression)]
    levels = levels_of(value)
    if len(levels) > MAX_CLASSES:
        raise TextimateError(
            f"The outcome {expression} holds {len(levels):,} different labels, past the limit of "
            f"{MAX_CLASSES}. If it should hold numbers, mend the values that are not."
        )
    if len(levels) > 2:
        return [Outcome(expression, level) for level in levels]
    if value.reference is None and all(yes_or_no(level) is not None for level in levels):
        return [Outcome(expression, next(filter(yes_or_no, levels), "yes"))]
    if value.reference is None:
        levels = sorted(levels, key=partial(_affirms, labels=levels, variable=value.series.name))
    return [Outcome(expression, levels[-1])]


def _affirms(label: str, labels: Sequence[str], variable: str) -> bool:
    """Whether this is "angry" beside "not angry", or in a column named "angry"."""
    key = re.sub(r"[\W_]", "", label_key(label))
    others = {re.sub(r"[\W_]", "", label_key(other)) for other in labels}
    negated = {f"{prefix}{key}" for prefix in ("not", "non", "no", "un")}
    return label_key(label) == label_key(variable) or bool(negated & others)


def yes_or_no(label: str) -> int | None:
    return _YES_NO.get(label_key(label))


@dataclass(frozen=True)
class Model:
    formula: Formula
    family: Family
    outcome: Outcome
    design: Design
    instruments: Design | None

    @classmethod
    def of(cls, formula: Formula, family: Family, outcome: Outcome, frame: pl.DataFrame) -> Model:
        if formula.instruments and family != "linear":
            raise TextimateError(f"Instruments need a linear model, not a {family} one.")
        absorbed = bool(formula.effects)
        design = Design.fit(formula.terms, frame, absorbed=absorbed)
        if not design.names:
            raise TextimateError("The formula leaves nothing to estimate. Add a regressor.")
        instruments = (
            Design.fit(formula.instruments, frame, absorbed=absorbed) if formula.instruments else None
        )
        return cls(formula, family, outcome, design, instruments)

    @property
    def factor_variables(self) -> set[str]:
        designs = filter(None, (self.design, self.instruments))
        return {name for design in designs for part in design.levels for name in variables_in(part)}

    def problem(self, frame: pl.DataFrame, outcome: Array) -> Problem:
        """The arrays for these rows, before weights and fixed effects."""
        regressors, instruments = self.design.matrix(frame), None
        check_finite(regressors, self.design.names)
        if self.instruments:
            check_finite(instruments := self.instruments.matrix(frame), self.instruments.names)
        return Problem(outcome, regressors, self.family, instruments=instruments, offset=self.offset(frame))

    def offset(self, frame: pl.DataFrame) -> Array | float:
        if not self.formula.offsets:
            return 0.0
        offsets = Design.fit(tuple((offset,) for offset in self.formula.offsets), frame).matrix(frame)
        check_finite(offsets, self.formula.offsets)
        return offsets.sum(axis=1)

    def check_outcome(self, values: Array) -> None:
        check_finite(values[:, None], [self.outcome.name])
        if self.family == "logit" and (values.min() < 0 or values.max() > 1):
            raise TextimateError(
                f'A logit needs an outcome from 0 to 1, but "{self.outcome.name}" runs from '
                f"{values.min():g} to {values.max():g}. Write a comparison, such as "
                f"I({self.outcome.expression} > {values.min():g})."
            )
        if self.family == "poisson" and values.min() < 0:
            raise TextimateError(
                f'A Poisson model needs an outcome of 0 or more, but "{self.outcome.name}" has less.'
            )

    def named(self, columns: Array) -> str:
        """The terms where `columns` is true, as they read in a sentence."""
        names = [f'"{self.design.names[index]}"' for index in np.flatnonzero(columns)]
        return ", ".join(names[:8]) + (f" and {len(names) - 8:,} more" if len(names) > 8 else "")


@dataclass(frozen=True)
class Fit:
    model: Model
    sample: Sample
    estimates: Estimates
    influence: Array
    """Rows by terms, scaled so that its sandwich is the covariance, apart from any padding."""
    collinear: Array
    cautions: Sequence[str]
    first_stage: pl.DataFrame | None = None
    r_squared: float | None = None
    cases: Cases | None = None
    """Given where regressors are measured."""
    coding_variance: Array | None = None
    """For each term, the variance that comes from coding only some of the rows."""


def check_finite(matrix: Array, names: Sequence[str]) -> None:
    for name, values in zip(names, matrix.T, strict=True):
        if not np.isfinite(values.sum()) and (bad := int((~np.isfinite(values)).sum())):
            raise TextimateError(
                f"{name} is infinite or undefined on {count_of(bad, 'row')}. Leave those out, or use a "
                "transform that is defined for them, such as log1p for counts with zeros."
            )
