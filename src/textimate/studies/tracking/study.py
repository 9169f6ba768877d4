"""`track`: any measure by period, with alerts, indices and the effect of an event."""

from __future__ import annotations

import datetime
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from textimate.core.contract import Estimator, Transformer, provenance, scores_of, without_status
from textimate.core.crossfit import CrossFitted
from textimate.core.errors import TextimateError
from textimate.core.frames import Frame, as_frame, as_texts, column
from textimate.core.labels import tidy_labels
from textimate.core.notices import count_of, notice
from textimate.core.results import keeps_frame_kind
from textimate.core.sections import format_cell
from textimate.files.numbers import as_numbers
from textimate.measures.dictionary import Dictionary
from textimate.measures.query import Query
from textimate.measures.sentiment import Sentiment
from textimate.scale.columns import named, texts_in
from textimate.stats.groups import crossed
from textimate.stats.means import group_means
from textimate.stats.numerals import spells_numbers
from textimate.stats.raking import Population, population_weights
from textimate.stats.regression.measured import human_codes
from textimate.stats.regression.sample import checked_weights
from textimate.studies.comparison import numeric_columns
from textimate.studies.periods import Period
from textimate.studies.tracking import events, unusual
from textimate.studies.tracking.events import Event
from textimate.studies.tracking.result import Effects, Tracking
from textimate.studies.tracking.timeline import (
    Timeline,
    fundamentals_by_cell,
    panel,
    timeline,
    with_index,
    with_residuals,
)
from textimate.text.language import notice_if_not_english
from textimate.validation.predictions import predictions_of
from textimate.validation.waves import coding_probability

MAX_SCORES = 50
_WORDED_ALERTS, _WORDED_OTHERWISE = 15, 3


@keeps_frame_kind
def track(
    data: Frame,
    *,
    text: str,
    time: str,
    by: str | None = None,
    period: Period = "auto",
    zone: str | None = None,
    measure: Transformer | str | Sequence[str] | None = None,
    event: Event | str | datetime.date | None = None,
    fundamentals: Sequence[str] | Frame | None = None,
    source: str | None = None,
    weights: str | Population | None = None,
    false_alarms: float = 0.01,
) -> Tracking:
    """Follow a measure (by default, sentiment) or columns of earlier scores. `table` is the panel.

    zone: the time zone whose days count. fundamentals: columns, or a table with `time`, to partial out.
    source: the column by which an index is normalised. weights: a column, or the population to match.
    false_alarms: the share of ordinary periods in which a line may raise an alert.
    """
    if not 0 < false_alarms < 0.5:
        raise TextimateError(f"false_alarms is a share between 0 and 0.5, not {false_alarms!r}.")
    table = as_frame(data)
    line = timeline(table, text, time, by, period, zone)
    line = _weighted(line, table, weights, line.rows["period"])
    measure, scores = _scored(table, text, Sentiment() if measure is None else measure)

    panels, slopes = [panel(line, values) for values in scores], None
    if source is not None or isinstance(measure, Query):
        sources = None if source is None else column(table, source)
        panels = [with_index(one, line, values, sources) for one, values in zip(panels, scores, strict=True)]
    if fundamentals is not None:
        cells = fundamentals_by_cell(fundamentals, table, line)
        fits = [with_residuals(one, cells) for one in panels]
        panels, slopes = [fit[0] for fit in fits], pl.concat(fit[1] for fit in fits)

    tested = unusual.tested_periods(line, scores, pl.concat(panels))
    alerts = tested.filter(pl.col("p_value") < false_alarms)
    worded = alerts.head(_WORDED_ALERTS) if alerts.height else tested.head(_WORDED_OTHERWISE)
    effects = None
    if event is not None:
        event = event if isinstance(event, Event) else Event(event)
        # Who writes may change at the event, in mid-period, so each side is weighted on its own.
        counted = _weighted(line, table, weights, events.lags(line, event))
        effects = _effects(table, text, counted, measure, scores, event)
    return Tracking(
        panel=pl.concat(panels),
        unit=line.unit,
        overall=group_means(line.with_values(scores[0]), "value", ["group"], weights="weight"),
        alerts=alerts,
        wording=unusual.with_wording(worded, line, scores),
        tested=tested.height,
        false_alarms=false_alarms,
        movers=unusual.movers(line, scores[0]),
        effects=effects,
        slopes=slopes,
        weighted=weights is not None,
        measure=_provenance(measure),
    )


def _weighted(
    line: Timeline, data: pl.DataFrame, weights: str | Population | None, periods: pl.Series
) -> Timeline:
    if weights is None:
        return line
    data = data.filter(line.kept)
    if isinstance(weights, str):
        values = pl.Series(checked_weights(column(data, weights)), nan_to_null=True)
        if not (values > 0).any():
            raise TextimateError(f'"{weights}" gives no text a weight above 0.')
        if values.has_nulls():
            notice(f'The means leave out {count_of(values.null_count(), "text")} with no "{weights}".')
    else:
        cells = pl.Series(" cell", crossed([line.rows["group"], periods]).codes)
        values = population_weights(data.with_columns(cells), weights, within=[cells.name])
    return replace(line, rows=line.rows.with_columns(weight=values))


def _scored(data: pl.DataFrame, text: str, measure: Any) -> tuple[Any, list[pl.Series]]:
    """One frozen measure scores the whole window."""
    if isinstance(measure, str | list | tuple):
        measure = [measure] if isinstance(measure, str) else list(measure)
        if not all(isinstance(name, str) for name in measure):
            raise TextimateError("Give one measure, or the names of columns that hold scores.")
        scores = pl.DataFrame([_one_instrument(data, name) for name in dict.fromkeys(measure)])
    else:
        [measure], texts = named([measure]).values(), texts_in(data, text)
        if (
            isinstance(measure, Estimator)
            and not isinstance(measure, CrossFitted)
            and not measure.__sklearn_is_fitted__()
        ):
            measure = measure.unfitted().fit(texts)
        if getattr(measure, "english_only", False):
            notice_if_not_english(texts, "this measure's words")
        scores = without_status(scores_of(measure, texts))
        scores = scores[:, :-1] if isinstance(measure, Dictionary) else scores
    columns = [one for series in scores for one in numeric_columns(series) if one.count()]
    if not 0 < len(columns) <= MAX_SCORES:
        raise TextimateError(f"From 1 to {MAX_SCORES} scores can be tracked, but there are {len(columns):,}.")
    return measure, columns


def _one_instrument(data: pl.DataFrame, name: str) -> pl.Series:
    """A measure that changed in mid-panel would pass for a change in the texts."""
    values = column(data, name)
    marks = [other for other in data.columns if re.search(r"(?i)fingerprint(_\d+)?$", other)]
    marks = [other for other in marks if other == f"{name}_fingerprint"] or marks
    for mark in marks:
        if (
            len(prints := as_texts(data[mark]).filter(values.is_not_null()).fill_null("none").unique().sort())
            > 1
        ):
            raise TextimateError(
                f'The scores in "{name}" come from different measures: "{mark}" holds '
                f"{', '.join(prints[:4])}. "
                "A change of measure would pass for a change in the texts. Score them all again with one."
            )
    if not marks:
        notice(f'"{name}" has no fingerprint beside it. Make sure that one measure scored every period.')
    if values.dtype in (pl.String, pl.Categorical, pl.Enum):
        values = tidy_labels(values)
        if values.n_unique() > 20 or spells_numbers(values.cast(pl.String)):
            return as_numbers(values)
    return values


def _provenance(measure: Any) -> dict[str, Any]:
    if isinstance(measure, list):
        return {
            "measure": ", ".join(measure),
            "fingerprint": None,
            "method": "The scores came with the data.",
        }
    return provenance(measure)


def _effects(
    data: pl.DataFrame, text: str, line: Timeline, measure: Any, scores: list[pl.Series], event: Event
) -> Effects:
    lags, control = events.lags(line, event), events.controls(line, event)
    rows = [line.with_values(values).with_columns(lags).drop_nulls("value") for values in scores]
    tables = {
        (values.name, False): events.changes(one, control) for values, one in zip(scores, rows, strict=True)
    }
    if event.human is not None:
        codes = human_codes(column(data, event.human))
        chances, usable = coding_probability(data, event.probability, codes.is_not_null().to_numpy())
        guesses = predictions_of({event.human: measure}, data, text).scores[event.human].filter(line.kept)
        guesses = guesses.rename(lambda name: f"score {name}")
        drawn = (
            [] if chances is None else [pl.Series("probability", chances, nan_to_null=True).filter(line.kept)]
        )
        outcomes = numeric_columns(codes.set(pl.Series(~usable), None))
        if not outcomes:
            raise TextimateError(
                f'"{event.human}" must hold numbers or a few labels, and be empty where nobody coded.'
            )
        for values in reversed(outcomes[len(outcomes) == 2 :]):
            coded = line.with_values(values).with_columns(lags, *guesses, *drawn)
            tables = {(values.name, True): events.changes(coded, control, guesses.columns)} | tables
    found = [
        table.select(pl.lit(name).alias("score"), pl.lit(corrected).alias("corrected"), pl.all())
        for (name, corrected), table in tables.items()
        if table.height
    ]
    if not found:
        raise TextimateError(
            "No group has texts on both sides of the event, in periods that it shares with the control."
        )
    return Effects(
        format_cell(event.date), control, pl.concat(found), events.leads_and_lags(rows[0], control)
    )
