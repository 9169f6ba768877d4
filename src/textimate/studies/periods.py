"""Dates to days, weeks, months, quarters or years."""

from __future__ import annotations

from typing import Literal

import polars as pl

from textimate.core.errors import TextimateError, check_choice
from textimate.files.dates import as_dates

Period = Literal["auto", "hour", "day", "week", "month", "quarter", "year"]

MAX_PERIODS = 5_000
_STEPS = {"hour": "1h", "day": "1d", "week": "1w", "month": "1mo", "quarter": "1q", "year": "1y"}
_DAYS = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30.4, "quarter": 91.3, "year": 365.25}
_MOST_POINTS, _FEWEST_POINTS, _TEXTS_A_POINT = 60, 6, 30


def periods(times: pl.Series, period: Period = "auto", *, series: int = 1) -> tuple[pl.Series, str]:
    """The start of each row's period, in the column's own time zone, and the period's name.

    Weeks start on Monday. Small numbers, such as survey waves, are periods as they stand. "auto" takes the
    shortest period that gives each of `series` lines enough texts a point.
    """
    check_choice("period", period, Period)
    if not times.count():
        raise TextimateError(f'The column "{times.name}" holds no dates.')
    if times.dtype.is_numeric() and (times.abs() < 1_000).all():
        if times.n_unique() > MAX_PERIODS:
            raise TextimateError(
                f'"{times.name}" must hold dates, or at most {MAX_PERIODS:,} numbered waves.'
            )
        return times.alias("period"), times.name
    moments = as_dates(times)
    if moments.null_count() == len(moments):
        raise TextimateError(f'The column "{times.name}" holds no dates.')
    moments = moments.cast(pl.Datetime) if moments.dtype == pl.Date else moments.dt.replace_time_zone(None)
    days = (moments.dt.epoch("s") / 86_400).drop_nulls().to_numpy()
    span = float(days.max() - days.min())
    name = _automatic(moments.drop_nulls(), span, series) if period == "auto" else period
    if span / _DAYS[name] > MAX_PERIODS:
        raise TextimateError(
            f'"{times.name}" runs from {moments.min()!s:.10} to {moments.max()!s:.10}, which is over the '
            f"limit of {MAX_PERIODS:,} {name}s. Choose a longer period, or mend the stray dates."
        )
    starts = moments.dt.truncate(_STEPS[name]).alias("period")
    return (starts if name == "hour" else starts.dt.date()), name


def every_period(starts: pl.Series, name: str) -> pl.Series:
    """All periods from the first to the last, those without a text included."""
    if not starts.dtype.is_temporal():
        return starts.drop_nulls().unique().sort()
    first, last = (pl.lit(end).cast(pl.Datetime) for end in (starts.min(), starts.max()))
    return pl.datetime_range(first, last, _STEPS[name], eager=True).cast(starts.dtype).alias("period")


def _automatic(moments: pl.Series, span: float, series: int) -> str:
    points = min(_MOST_POINTS, max(_FEWEST_POINTS, len(moments) / series / _TEXTS_A_POINT))
    names = list(_STEPS)[1 if span > 2 else 0 :]
    # Dates that all fall on the first of a month are monthly, however many texts there are.
    coarsest = [name for name in names if (moments.dt.truncate(_STEPS[name]) == moments).all()][-1:]
    names = names[names.index(coarsest[0]) :] if coarsest else names
    return next((name for name in names if span / _DAYS[name] <= 1.5 * points), "year")
