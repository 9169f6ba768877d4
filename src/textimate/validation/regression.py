"""`regress`: a regression whose variables may come from a measure of text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from textimate.core.frames import Frame, as_frame
from textimate.core.results import keeps_frame_kind
from textimate.stats.formula_syntax import parse_formula
from textimate.stats.regression.fitting import fit_regression
from textimate.stats.regression.result import Regression
from textimate.stats.regression.sample import Options
from textimate.stats.regression.solve import Family
from textimate.validation.predictions import Source, predictions_of, sources_of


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
    `probability` holds each row's chance of being drawn for coding. Without it, the coded rows count as a
    simple random sample.

    `cluster` takes one or two columns. `time` gives Newey-West errors over that column, with `lags`.
    """
    table = as_frame(data)
    clusters = (cluster,) if isinstance(cluster, str) else tuple(dict.fromkeys(cluster or ()))
    options = Options(family, weights, clusters, time, lags, probability)
    result = fit_regression(formula, table, options, predictions_of(predicted or {}, table, text))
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
        unmeasured = {"probability": None, "text": None} if predicted and not own else {}
        results.append(regress(formula, data, predicted=own, **options | unmeasured))
    return results
