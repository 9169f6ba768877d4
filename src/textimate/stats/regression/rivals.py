"""The two estimates that a corrected one is set beside: coded rows alone, and the measure at its word."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.stats.regression.absorb import Absorber
from textimate.stats.regression.coding import Coding
from textimate.stats.regression.estimates import Estimates, stacked
from textimate.stats.regression.measured import as_measured, on_same_scale
from textimate.stats.regression.model import Fit
from textimate.stats.regression.ordinary import fit_ordinary, informative_rows
from textimate.stats.regression.result import CODED_ONLY, UNCORRECTED, Correction
from textimate.stats.regression.sample import Sample
from textimate.stats.regression.solve import unidentified


def compare(
    fits: Mapping[str, Fit], sample: Sample, coding: Coding, scores: Mapping[str, pl.DataFrame]
) -> Correction:
    plugged = [as_measured(sample.frame[name], frame) for name, frame in scores.items()]
    found = [series for series in plugged if series is not None]
    trusted = _trusted_rows(sample, found) if len(found) == len(plugged) else None
    samples = {CODED_ONLY: coded_rows(sample, coding), UNCORRECTED: trusted}
    rivals, rows_used, notes = {}, {}, []
    for method, rows in samples.items():
        if rows is None:
            notes.append(f"There is no {method} estimate, because no one score stands for the human code.")
            continue
        rows = rows.without_singletons()
        parts = {label: _refit(fit, rows, method, notes) for label, fit in fits.items()}
        if not np.isnan((estimates := stacked(parts)).values).all():
            rivals[method], rows_used[method] = estimates, len(rows)
    same_scale = all(on_same_scale(sample.frame[one.name][coding.rows], one[coding.rows]) for one in found)
    unequal = bool(np.ptp(coding.weights) > 0)
    return Correction(tuple(scores), len(coding.rows), unequal, same_scale, rivals, rows_used, notes)


def coded_rows(sample: Sample, coding: Coding) -> Sample:
    """The coded rows, each weighted by how many it stands for."""
    is_coded = np.zeros(len(sample), bool)
    is_coded[coding.rows] = True
    coded = sample.keeping(is_coded, "uncoded")
    if np.ptp(coding.weights) == 0:
        return coded
    return replace(coded, weights=coding.weights * (1 if coded.weights is None else coded.weights))


def _trusted_rows(sample: Sample, found: list[pl.Series]) -> Sample:
    scored = np.all([series.is_not_null().to_numpy() for series in found], axis=0)
    return replace(sample, frame=sample.frame.with_columns(found)).keeping(scored, "unscored")


def _refit(fit: Fit, sample: Sample, method: str, notes: list[str]) -> Estimates:
    try:
        rows = informative_rows(sample, fit.model.outcome, fit.model.family)
        rival = fit_ordinary(fit.model, rows, careful=method == CODED_ONLY)
    except TextimateError as error:
        notes.append(f"There is no {method} estimate. {error}")
        return replace(fit.estimates, share_sizes=None).without(np.ones(len(fit.collinear), bool))
    if (rival.collinear == fit.collinear).all():
        return rival.estimates
    # With a level gone, the terms that remain would compare other things than their names say.
    matrix = fit.model.design.matrix(rows.frame) * ~fit.collinear
    return rival.estimates.without(
        unidentified(Absorber(rows.effects, None)(matrix) if rows.effects else matrix)
    )
