"""From a formula and a table to a result: the ordinary fit, or the corrected one beside its two rivals."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError, check_choice, suggest
from textimate.core.frames import Array, column
from textimate.core.notices import count_of, notice
from textimate.stats.expressions import functions_in, variables_in
from textimate.stats.formula_syntax import Formula, parse_formula
from textimate.stats.groups import Grouping
from textimate.stats.recalibration import score_columns
from textimate.stats.regression.coding import (
    LEAST_CODED,
    Coding,
    check_random,
    check_total,
    coding_of,
    never_drawn,
)
from textimate.stats.regression.corrected import Measurement, fit_corrected
from textimate.stats.regression.measured import human_codes
from textimate.stats.regression.model import Fit, Model, outcomes_of
from textimate.stats.regression.ordinary import check_rows, few_groups, fit_ordinary, informative_rows
from textimate.stats.regression.result import Correction, Regression
from textimate.stats.regression.rivals import coded_rows, compare
from textimate.stats.regression.sample import Options, Sample, complete_rows, left_out_sentence
from textimate.stats.regression.solve import Family


@dataclass(frozen=True)
class Predictions:
    """What measures say about the variables that people coded."""

    scores: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    """By variable, any columns with a row for each row of the data."""
    blank: Array | None = None
    """The rows that have no text."""


def fit_regression(text: str, data: pl.DataFrame, options: Options, predictions: Predictions) -> Regression:
    check_choice("family", options.family, Family)
    formula = parse_formula(text)
    if predictions.scores:
        fits, correction, cautions = _corrected(formula, data, options, predictions)
    else:
        if options.probability is not None:
            raise TextimateError(
                "probability describes a coded sample, so it needs predicted. For survey weights, use weights."
            )
        fits, correction, cautions = (
            _ordinary(formula, complete_rows(formula, data, options, {}, {}), options.family),
            None,
            [],
        )
    for label, fit in fits.items():
        cautions += [f"{label}: {caution}" if label else caution for caution in fit.cautions]
    result = Regression.of(text, fits, correction, cautions)
    for message in filter(None, (*cautions, left_out_sentence(result.left_out))):
        notice(message)
    return result


def _ordinary(formula: Formula, sample: Sample, family: Family) -> dict[str, Fit]:
    check_rows(sample)
    outcomes, fits = outcomes_of(formula.outcome, sample.frame), {}
    for outcome in outcomes:
        check_rows(rows := informative_rows(sample, outcome, family))
        label = outcome.label if outcome.label and len(outcomes) > 1 else ""
        fits[label] = fit_ordinary(Model.of(formula, family, outcome, rows.frame), rows)
    return fits


def _corrected(
    formula: Formula, data: pl.DataFrame, options: Options, predictions: Predictions
) -> tuple[dict[str, Fit], Correction, list[str]]:
    _check_measured(formula, tuple(predictions.scores))
    codes = {name: human_codes(column(data, name)) for name in predictions.scores}
    given = np.array([series.is_not_null().to_numpy() for series in codes.values()])
    coded = given.all(axis=0)
    chances = None if options.probability is None else column(data, options.probability)
    sample = complete_rows(formula, data, options, codes, _never_codable(coded, chances, predictions.blank))
    check_rows(sample)
    rows = slice(None) if len(sample) == data.height else sample.rows
    scores = {name: frame[rows] for name, frame in predictions.scores.items()}
    coding = coding_of(coded[rows], None if chances is None else chances[rows])
    if len(coding.rows) < LEAST_CODED:
        raise TextimateError(
            f"There are human codes for {' and '.join(codes)} on {count_of(len(coding.rows), 'usable row')}. "
            f"A correction needs at least {LEAST_CODED}, and works well from about 100. Code a random sample."
        )
    cautions = _check_coding(sample, coding, scores, options.probability)
    if partly := int((given.any(axis=0) & ~coded)[rows].sum()):
        cautions.append(f"{count_of(partly, 'row')} with some of the codes but not all counted as uncoded.")
        sample = replace(
            sample,
            frame=sample.frame.with_columns(
                sample.frame[name].set(pl.Series(~coded[rows]), None) for name in codes
            ),
        )
    if len(coding.rows) == len(sample):
        fits = _ordinary(formula, coded_rows(sample, coding), options.family)
    else:
        measurement = Measurement(
            tuple(codes), [c for frame in scores.values() for c in score_columns(frame)], coding
        )
        outcomes = outcomes_of(formula.outcome, sample.frame)
        fits = {
            outcome.label if outcome.label and len(outcomes) > 1 else "": fit_corrected(
                Model.of(formula, options.family, outcome, sample.frame), sample, measurement
            )
            for outcome in outcomes
        }
        cautions += few_groups(sample.dependence)
    return fits, compare(fits, sample, coding, scores), cautions


def _check_measured(formula: Formula, measured: tuple[str, ...]) -> None:
    for name in measured:
        if name not in formula.variables:
            raise TextimateError(
                f'predicted names "{name}", which is not in the formula. Its keys are the columns of human codes, '
                f"and its values the measure's scores. {suggest(name, formula.variables)}"
            )
    for part in (formula.outcome, *itertools.chain(*formula.terms, *formula.instruments)):
        if functions_in(part) & {"center", "scale"} and set(variables_in(part)) & set(measured):
            raise TextimateError(
                f"{part} would take its mean and spread from the coded rows alone, and their error would be "
                "missing from the intervals. Write the constants out, as in I((x - 3) / 1.2)."
            )


def _never_codable(coded: Array, chances: pl.Series | None, blank: Array | None) -> dict[str, Array]:
    reasons = {}
    if blank is not None and not (blank & coded).any():
        reasons["without a text"] = blank
    if chances is not None:
        reasons["with no chance of being coded"] = never_drawn(coded, chances)
    return reasons


def _check_coding(
    sample: Sample, coding: Coding, scores: Mapping[str, pl.DataFrame], probability: str | None
) -> list[str]:
    if probability is not None:
        return check_total(coding, len(sample), probability)
    groups = (*sample.effects, *sample.dependence.clusters, *filter(None, [sample.dependence.periods]))
    variables: dict[str, pl.Series | Grouping] = {
        series.name: series for series in sample.frame if series.name not in scores
    }
    variables |= {series.name: series for frame in scores.values() for series in frame.get_columns()[:10]}
    return check_random(coding, len(sample), variables | {group.name: group for group in groups})
