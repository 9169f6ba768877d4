"""From a formula and a table to a result: the ordinary fit, or the corrected one beside its two rivals."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError, check_choice, suggest
from textimate.core.frames import Array, column
from textimate.core.notices import count_of, notice
from textimate.stats.expressions import as_numbers, functions_in, variables_in
from textimate.stats.formula_syntax import Formula, parse_formula
from textimate.stats.groups import Grouping
from textimate.stats.recalibration import score_columns
from textimate.stats.regression.coding import (
    Coding,
    check_enough,
    check_random,
    check_total,
    coding_of,
    never_drawn,
)
from textimate.stats.regression.corrected import Measurement, fit_corrected
from textimate.stats.regression.measured import human_codes
from textimate.stats.regression.model import Fit, Model, outcomes_of
from textimate.stats.regression.ordinary import check_rows, few_groups, fit_ordinary, informative_rows
from textimate.stats.regression.result import Regression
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
        result = _corrected(formula, data, options, predictions)
    elif options.probability is not None:
        raise TextimateError("probability needs predicted. For survey weights, use weights.")
    else:
        sample = complete_rows(formula, data, options, {}, {})
        result = Regression.of(formula, _fit_classes(formula, sample, options.family, None))
    for message in filter(None, (*result.cautions, left_out_sentence(result.left_out))):
        notice(message)
    return result


def _corrected(
    formula: Formula, data: pl.DataFrame, options: Options, predictions: Predictions
) -> Regression:
    _check_measured(formula, tuple(predictions.scores))
    chances = None if options.probability is None else column(data, options.probability)
    codes, coded, cautions = _usable_codes([column(data, name) for name in predictions.scores], chances)
    sample = complete_rows(formula, data, options, codes, _never_codable(coded, chances, predictions.blank))
    check_rows(sample)
    rows = slice(None) if len(sample) == data.height else sample.rows
    scores = {name: frame[rows] for name, frame in predictions.scores.items()}
    coding = coding_of(coded[rows], None if chances is None else chances[rows])
    check_enough(coding, " and ".join(codes), cautions)
    cautions += _check_coding(sample, coding, scores, options.probability)
    if len(coding.rows) == len(sample):
        fits = _fit_classes(formula, coded_rows(sample, coding), options.family, None)
    else:
        columns = [values for frame in scores.values() for values in score_columns(frame)]
        fits = _fit_classes(formula, sample, options.family, Measurement(tuple(codes), columns, coding))
        cautions += few_groups(sample.dependence)
    return Regression.of(formula, fits, compare(fits, sample, coding, scores), cautions)


def _fit_classes(
    formula: Formula, sample: Sample, family: Family, measurement: Measurement | None
) -> dict[str, Fit]:
    """One fit under the name "", or one for each class of a categorical outcome."""
    check_rows(sample)
    outcomes, fits = outcomes_of(formula.outcome, sample.frame), {}
    for outcome in outcomes:
        rows = sample if measurement else informative_rows(sample, outcome, family)
        check_rows(rows)
        model = Model.of(formula, family, outcome, rows.frame)
        label = outcome.label if outcome.label and len(outcomes) > 1 else ""
        fits[label] = fit_corrected(model, rows, measurement) if measurement else fit_ordinary(model, rows)
    return fits


def _usable_codes(
    columns: list[pl.Series], chances: pl.Series | None
) -> tuple[dict[str, pl.Series], Array, list[str]]:
    """The codes of rows that have them all and were drawn at random, which rows those are, and cautions."""
    codes = {series.name: human_codes(series) for series in columns}
    given = np.array([series.is_not_null().to_numpy() for series in codes.values()])
    coded, cautions = np.asarray(given.all(axis=0)), []
    if partly := int((given.any(axis=0) & ~coded).sum()):
        cautions.append(f"{count_of(partly, 'row')} with some of the codes but not all counted as uncoded.")
    if chances is not None and (handpicked := coded & ~(as_numbers(chances) > 0)).any():
        coded = coded & ~handpicked
        cautions.append(
            f"The codes of {count_of(int(handpicked.sum()), 'row')} were set aside, because they have no "
            f'chance of being drawn in "{chances.name}". Handpicked codes may train a measure, but cannot '
            "correct one."
        )
    if cautions:
        places = pl.Series(np.arange(len(coded))).set(pl.Series(~coded), None)
        codes = {name: series.gather(places) for name, series in codes.items()}
    return codes, coded, cautions


def _check_measured(formula: Formula, measured: tuple[str, ...]) -> None:
    for name in measured:
        if name not in formula.variables:
            raise TextimateError(
                f'predicted names "{name}", which is not in the formula. Its keys are the columns of '
                f"human codes, and its values the measure's scores. {suggest(name, formula.variables)}"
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
