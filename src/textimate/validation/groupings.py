"""Columns as labelled groups, for strata and for comparing errors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import polars as pl

from textimate.core.errors import check_choice
from textimate.core.frames import column
from textimate.core.labels import tidy_labels
from textimate.core.sections import format_cell
from textimate.files.dates import as_dates
from textimate.text.cleaning import clean

Period = Literal["auto", "day", "week", "month", "quarter", "year"]
MISSING = "(missing)"
_MOST_GROUPS = 12
_PERIODS = {"day": "1d", "week": "1w", "month": "1mo", "quarter": "1q", "year": "1y"}
_NEGATION = r"(?i)\b(?:not|no|never|none|nobody|nothing|neither|nor|nowhere|cannot|without|\w+n['’]t)\b"
_EMOJI = r"[\p{Emoji_Presentation}\x{FE0F}\x{2639}\x{263A}\x{2764}]"


def names_in(names: str | Sequence[str] | None) -> list[str]:
    """An option that takes one column or several."""
    return [names] if isinstance(names, str) else list(dict.fromkeys(names or ()))


def groupings(
    data: pl.DataFrame, by: str | Sequence[str] | None, time: str | None, period: Period
) -> dict[str, pl.Series]:
    """By column name, each row's group as an Enum in the natural order of the groups."""
    check_choice("period", period, Period)
    groups = {name: as_groups(column(data, name)) for name in names_in(by)}
    if time is not None:
        groups[time] = _ordered(_periods(as_dates(column(data, time)), period))
    return groups


def as_groups(values: pl.Series) -> pl.Series:
    """Labels as they are, dates as periods, and many fractional numbers as quartiles."""
    if values.dtype in (pl.Date, pl.Datetime):
        return _ordered(_periods(values, "auto"))
    if values.dtype.is_float() and values.n_unique() > _MOST_GROUPS and (values % 1 != 0).any():
        quartile = ((values.rank("min") - 1) * 4 // values.count() + 1).cast(pl.String)
        return _ordered(("quartile " + quartile).alias(values.name))
    return _ordered(tidy_labels(values))


def text_flags(texts: pl.Series) -> dict[str, pl.Series]:
    """Kinds of text that measures often get wrong. The negation words are English."""
    texts = clean(texts)
    lengths = texts.str.len_chars()
    flags = {
        "negation": (texts.str.contains(_NEGATION), ["absent", "present"]),
        "an emoji": (texts.str.contains(_EMOJI), ["absent", "present"]),
        "text length": (lengths > lengths.median(), ["up to the median", "above the median"]),
    }
    return {
        name: pl.Series(labels, dtype=pl.Enum(labels)).gather(flag.fill_null(False).cast(pl.UInt32))
        for name, (flag, labels) in flags.items()
    }


def _periods(dates: pl.Series, period: Period) -> pl.Series:
    days = dates.dt.date()
    if period != "auto":
        return days.dt.truncate(_PERIODS[period])
    choices = [days.dt.truncate(length) for length in _PERIODS.values()]
    return next((starts for starts in choices if starts.n_unique() <= _MOST_GROUPS), choices[-1])


def _ordered(values: pl.Series) -> pl.Series:
    levels = values.drop_nulls().unique().sort()
    names = [format_cell(level) if values.dtype == pl.Boolean else str(level) for level in levels]
    labels = pl.Series([*names, MISSING] if values.has_nulls() else names, dtype=pl.String)
    positions = (
        (values.to_physical().rank("dense") - 1) if values.dtype == pl.Enum else values.rank("dense") - 1
    )
    return labels.gather(positions.fill_null(len(names))).cast(pl.Enum(labels.unique(maintain_order=True)))
