"""`regress`: a regression whose variables may come from a measure of text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from textimate.core.crossfit import in_sample_column
from textimate.core.frames import Frame, as_frame, column, is_pandas
from textimate.core.results import keeps_frame_kind
from textimate.stats.formula import level_name
from textimate.stats.formula_syntax import parse_formula
from textimate.stats.groups import tidy_ids
from textimate.stats.regression.fitting import fit_regression
from textimate.stats.regression.result import Regression
from textimate.stats.regression.sample import Options
from textimate.stats.regression.solve import Family
from textimate.validation.predictions import Source, predictions_of, score_names, sources_of
from textimate.validation.waves import PROBABILITY, coding_probability, wave_count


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
    clusters = (cluster,) if isinstance(cluster, str) else tuple(dict.fromkeys(cluster or ()))
    named = (*parse_formula(formula).variables, *clusters, weights, probability, text, time)
    table = _table_of(data, [*filter(None, named), *score_names(predicted or {})])
    predictions = predictions_of(predicted or {}, table, text)
    if predicted and wave_count(table) and probability in (None, PROBABILITY):
        table, probability = _as_drawn(table, list(predicted)), PROBABILITY
    options = Options(family, weights, clusters, time, lags, probability)
    result = fit_regression(formula, table, options, predictions)
    return replace(result, measures=sources_of(predicted or {}))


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
    coded = np.all([tidy_ids(column(data, name)).is_not_null().to_numpy() for name in measured], axis=0)
    chances, usable = coding_probability(data, PROBABILITY, coded)
    assert chances is not None
    places = pl.Series(np.arange(data.height)).set(pl.Series(coded & ~usable), None)
    codes = (data[name].gather(places) for name in measured)
    return data.with_columns(*codes, pl.Series(PROBABILITY, np.nan_to_num(chances)))
