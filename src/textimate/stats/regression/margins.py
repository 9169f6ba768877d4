"""Average marginal effects: what a unit of each variable does to the outcome, on the outcome's own scale."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.core.notices import notice
from textimate.stats.expressions import QUOTED, Labels, as_numbers, is_labels, variables_in
from textimate.stats.formula import level_codes, levels_of
from textimate.stats.recalibration import is_binary
from textimate.stats.regression.estimates import Estimates
from textimate.stats.regression.model import MAX_CLASSES, Fit
from textimate.stats.regression.solve import mean_of
from textimate.stats.sandwich import sandwich


def marginal_effects(fit: Fit) -> Estimates:
    """Slopes for numbers, and changes from the reference for factors and 0/1 variables.

    The variance counts the sampling of the rows averaged over, as Stata's vce(unconditional) does.
    """
    if fit.sample.effects and fit.model.family != "linear":
        raise TextimateError(
            f"Marginal effects of a {fit.model.family} model depend on the fixed effects, which are "
            'absorbed and not estimated. Move them before the "|" as factors, such as '
            f"C({fit.sample.effects[0].name})."
        )
    if (missing := np.isnan(fit.estimates.values) & ~fit.collinear).any():
        raise TextimateError(
            f"Marginal effects need every term, but there is no estimate for {fit.model.named(missing)}."
        )
    changes = [change for variable in fit.model.design.variables for change in _changes(fit, variable)]
    if not changes:
        raise TextimateError("The model has no variable whose effect could be given.")
    values, gradients, spreads = (
        np.array(parts) for parts in zip(*(_effect(fit, change) for change in changes), strict=True)
    )
    through_terms, dependence = fit.influence @ gradients.T, fit.sample.dependence
    covariance = gradients @ fit.estimates.covariance @ gradients.T
    covariance += sandwich(through_terms + spreads.T, dependence) - sandwich(through_terms, dependence)
    needs = np.abs(gradients) > 0
    needs &= np.array([fit.model.design.uses([change.before.name]) for change in changes])
    df = np.where(needs, fit.estimates.df, np.inf).min(axis=1)
    estimates = Estimates(tuple(change.name for change in changes), values, covariance, df)
    return estimates.without((needs & fit.collinear).any(axis=1))


@dataclass(frozen=True)
class _Change:
    name: str
    before: pl.Series
    after: pl.Series
    distance: Array | float = 1.0


def _changes(fit: Fit, variable: str) -> list[_Change]:
    series, design = _frame(fit)[variable], fit.model.design
    parts = [part for part in design.expressions if variable in variables_in(part)]
    if is_labels(series) or any(part in design.levels for part in parts):
        levels = levels_of(Labels(series))
        # The model's own order puts a chosen reference first.
        levels = next(
            (design.levels[part] for part in parts if set(design.levels.get(part, ())) == set(levels)), levels
        )
        if len(levels) > MAX_CLASSES:
            return []
        codes = level_codes(series, levels)
        held = [
            series.new_from_index(int(np.argmax(codes == place)), len(series)) for place in range(len(levels))
        ]
        return [
            _Change(f"{variable}[T.{level}]", held[0], after)
            for level, after in zip(levels[1:], held[1:], strict=True)
        ]
    values = as_numbers(series)
    if is_binary(values):
        return [
            _Change(
                variable,
                pl.Series(variable, np.zeros(len(values))),
                pl.Series(variable, np.ones(len(values))),
            )
        ]
    if any(re.search("[<>=%]|floor", re.sub(rf"{QUOTED}|\w+\s*=(?!=)", "", part)) for part in parts):
        notice(
            f'"{variable}" enters the model through a step, which has no slope, so it has no marginal effect.'
        )
        return []
    # Steps stay inside the range seen, where every transform is defined.
    step = 1e-5 * values.std()
    before, after = np.maximum(values - step, values.min()), np.minimum(values + step, values.max())
    return (
        [_Change(variable, pl.Series(variable, before), pl.Series(variable, after), after - before)]
        if step
        else []
    )


def _effect(fit: Fit, change: _Change) -> tuple[float, Array, Array]:
    """The average effect, its gradient in the coefficients, and each row's part in its sampling error."""
    weights = np.ones(len(fit.sample)) if fit.sample.weights is None else fit.sample.weights
    weights = weights / weights.sum()
    shares = weights if fit.cases is None else fit.cases.repeated(weights) * fit.cases.shares
    (low, low_gradient), (high, high_gradient) = _predict(fit, change.before), _predict(fit, change.after)
    effects = (high - low) / change.distance
    effects = effects if fit.cases is None else fit.cases.corrected(effects)
    average = weights @ effects
    return average, (shares / change.distance) @ (high_gradient - low_gradient), weights * (effects - average)


def _frame(fit: Fit) -> pl.DataFrame:
    return (fit.cases or fit.sample).frame


def _predict(fit: Fit, moved: pl.Series) -> tuple[Array, Array]:
    frame, family = _frame(fit).with_columns(moved), fit.model.family
    matrix = fit.model.design.matrix(frame)
    mean = mean_of(matrix @ np.nan_to_num(fit.estimates.values) + fit.model.offset(frame), family)
    return mean, matrix if family == "linear" else matrix * (
        mean * (1 - mean) if family == "logit" else mean
    )[:, None]
