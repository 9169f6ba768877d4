"""`regress`: a regression whose variables may come from a measure of text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from textimate.core.crossfit import in_sample_column
from textimate.core.errors import TextimateError
from textimate.core.frames import Frame, as_frame, column, is_pandas
from textimate.core.labels import tidy_labels
from textimate.core.notices import notice
from textimate.core.results import keeps_frame_kind
from textimate.files.numbers import as_numbers
from textimate.stats.expressions import variables_in
from textimate.stats.formula import level_name
from textimate.stats.formula_syntax import Formula, parse_formula
from textimate.stats.numerals import MOST_NUMBERED_LABELS, spells_numbers, stray_words
from textimate.stats.regression.fitting import fit_regression
from textimate.stats.regression.result import Regression
from textimate.stats.regression.sample import Options
from textimate.stats.regression.solve import Family
from textimate.validation.predictions import Source, predictions_of, score_names, sources_of
from textimate.validation.waves import PROBABILITY, coding_probability, drawn_in, wave_count


@keeps_frame_kind
def regress(
    formula: str,
    data: Frame,
    *,
    family: Family = "linear",
    cluster: str | Sequence[str] | None = None,
    weights: str | None = None,
    predicted: Mapping[str, Source] | None = None,
    probability: str | None = None,
    text: str | None = None,
    time: str | None = None,
    lags: int | None = None,
) -> Regression:
    """Fit "outcome ~ regressors | fixed effects | endogenous ~ instruments", with robust errors.

    `predicted` corrects for a measure's error. Each key is a column of human codes, null where not coded.
    Each value is the measure: its column, a list of its columns, or itself, with the texts in `text`.
    `probability` holds each row's chance of being drawn for coding. A table from `sample` needs none;
    otherwise, without it, the coded rows count as a simple random sample.

    `cluster` takes one or two columns. `time` gives Newey-West errors over that column, with `lags`.
    """
    parsed = parse_formula(formula)
    clusters = tuple(cluster) if isinstance(cluster, list | tuple) else (cluster,) * (cluster is not None)
    named = _names(*parsed.variables, *clusters, weights, probability, text, time)
    table = _with_numbers(_table_of(data, [*named, *score_names(predicted or {})]), parsed)
    predictions = predictions_of(predicted or {}, table, text)
    if predicted and wave_count(table) > 1 and probability not in (None, PROBABILITY):
        raise TextimateError(
            f'This table records several waves of coding, and "{probability}" may hold the chances of only '
            f'one. Leave probability out, so that "{PROBABILITY}" is used.'
        )
    if predicted and wave_count(table) and probability in (None, PROBABILITY):
        table, probability = _as_drawn(table, list(predicted)), PROBABILITY
    options = Options(family, weights, _names(*clusters), time, lags, probability)
    result = fit_regression(formula, table, options, predictions)
    unused = [] if probability or weights else _unused_chances(table, result)
    for caution in unused:
        notice(caution)
    return replace(result, cautions=[*result.cautions, *unused], measures=sources_of(predicted or {}))


def regress_each(
    formulas: Sequence[str], data: Frame, *, predicted: Mapping[str, Source], **options: Any
) -> list[Regression]:
    """Several formulas with the same options, each corrected for the measured variables that it uses."""
    variables = [parse_formula(formula).variables for formula in formulas]
    unused = [name for name in predicted if not any(name in names for names in variables)]
    results = []
    for formula, names in zip(formulas, variables, strict=True):
        own = {name: source for name, source in predicted.items() if name in (*names, *unused)}
        unmeasured: dict[str, Any] = {"probability": None, "text": None} if predicted and not own else {}
        results.append(regress(formula, data, predicted=own, **options | unmeasured))
    return results


def _names(*given: object) -> tuple[str, ...]:
    for name in given:
        if name is not None and not isinstance(name, str):
            raise TextimateError(
                "cluster, weights, probability, text and time take the name of a column of the data, not a "
                f"{type(name).__name__}."
            )
    return tuple(dict.fromkeys(name for name in given if isinstance(name, str)))


def _with_numbers(data: pl.DataFrame, formula: Formula) -> pl.DataFrame:
    """Amounts that came as text, such as "1,200". A regressor with a few numbered labels stays a factor."""
    for name in sorted(formula.amounts & set(data.columns)):
        if not spells_numbers(series := data[name]):
            continue
        is_clean_outcome = name in variables_in(formula.outcome) and stray_words(series).is_empty()
        if is_clean_outcome or series.drop_nulls().n_unique() > MOST_NUMBERED_LABELS:
            try:
                data = data.with_columns(as_numbers(series))
            except TextimateError as error:
                mend = " That option belongs to tx.read." * stray_words(series).is_empty()
                raise TextimateError(f"{error}{mend} If its values are labels, put it inside C().") from error
            notice(f'The text in "{name}" was read as numbers. If its values are labels, put it inside C().')
    return data


def _unused_chances(data: pl.DataFrame, result: Regression) -> list[str]:
    """A table may record unequal chances of being coded that the fit has not used."""
    if PROBABILITY not in data.columns or not data[PROBABILITY].dtype.is_numeric():
        return []
    rows = next(iter(result.fits.values())).sample.rows
    if column(data, PROBABILITY).gather(rows).drop_nulls().round_sig_figs(9).n_unique() < 2:
        return []
    unequal = f'The texts had unequal chances of being coded, in "{PROBABILITY}", so this may be biased.'
    if result.correction is not None and result.correction.coded < result.rows:
        return [f'{unequal} Give probability="{PROBABILITY}".']
    drawn = drawn_in(data) > 0
    if drawn[rows].all() and not drawn.all():
        return [f"{unequal} Give a measure as predicted, or a column of 1 / {PROBABILITY} as weights."]
    return []


def _table_of(data: Frame, named: Sequence[str]) -> pl.DataFrame:
    """Converting pandas' text is slow, so unnamed text columns stay behind. Its categories stay factors."""
    if not is_pandas(data) or data.ndim != 2 or not set(named) <= set(data.columns):
        return as_frame(data)
    kept = {*named, *map(in_sample_column, named)}
    data = data.loc[:, [name in kept or dtype.kind != "O" for name, dtype in data.dtypes.items()]]
    for name, dtype in data.dtypes.items():
        if dtype == "category":
            data = data.assign(**{name: data[name].cat.rename_categories(level_name)})
    return as_frame(data)


def _as_drawn(data: pl.DataFrame, measured: Sequence[str]) -> pl.DataFrame:
    """A table from `sample` records its draws, so nonresponse and handpicked codes can be allowed for."""
    coded = np.all([tidy_labels(column(data, name)).is_not_null().to_numpy() for name in measured], axis=0)
    chances, usable = coding_probability(data, PROBABILITY, coded)
    assert chances is not None
    places = pl.Series(np.arange(data.height)).set(pl.Series(coded & ~usable), None)
    codes = (data[name].gather(places) for name in measured)
    return data.with_columns(*codes, pl.Series(PROBABILITY, np.nan_to_num(chances)))
