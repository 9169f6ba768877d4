"""Dates and times in their many spellings. The order of day and month is never guessed."""

from __future__ import annotations

import re
from datetime import date
from typing import Any

import polars as pl

from textimate.core.errors import TextimateError, check_choice
from textimate.core.frames import as_series
from textimate.core.notices import notice
from textimate.files.numbers import present
from textimate.files.options import DateOrder, mend

# English, German, French, Spanish, Portuguese, Italian and Dutch.
_MONTH_NAMES = (
    "january januar jänner janvier enero janeiro gennaio januari",
    "february februar février febrero fevereiro febbraio februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maio maggio mei",
    "june juni juin junio junho giugno",
    "july juli juillet julio julho luglio",
    "august août agosto augustus",
    "september septembre septiembre setembro settembre",
    "october oktober octobre octubre outubro ottobre",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dezembro dicembre",
)
_MONTHS = {
    spelling: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for spelling in (name, name[:3], name[:4])
    if spelling != "jui"
}
_ZONE_HOURS = {
    "est": -5,
    "edt": -4,
    "cst": -6,
    "cdt": -5,
    "mst": -7,
    "mdt": -6,
    "pst": -8,
    "pdt": -7,
    "cet": 1,
    "cest": 2,
}

_CLOCK = (
    r"(?:\bat |t|\s)(?<hour>[01]?[0-9]|2[0-3]):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-5][0-9](?:[.,][0-9]+)?))?"
    r"(?:\s*(?<half>[ap])\.?m\b\.?)?"
    rf"(?:\s*(?<zone>z|utc|gmt|{'|'.join(_ZONE_HOURS)}))?"
    r"(?:\s*(?<sign>[-+])(?<hours>[01]?[0-9]):?(?<minutes>[0-5][0-9])?\b)?"
)
_ISO = r"^\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d:[0-5]\d(?:\.\d+)?)?$"
_FILLERS = re.compile(
    r"\b(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?|of|de)\b|(?<=\d)(?:st|nd|rd|th|er)\b|日$"
)
_IN_FIGURES = re.compile(
    r"\d{1,4}([-/])\d\d?\1\d{1,4}|\d\d\.\d\d\.\d\d|\d\d?\. ?\d\d?\. ?\d{4}|\d{4}[.年] ?\d\d?[.月] ?\d\d?\.?"
)


def as_dates(values: Any, order: DateOrder | None = None) -> pl.Series:
    """A column that must hold dates, as dates or date-times, or an error that names a value and the mend.

    A year, quarter or month stands for its first day. Times with a zone are given in UTC.
    """
    series = as_series(values)
    if series.dtype in (pl.Date, pl.Datetime):
        return series
    if order is not None:
        check_choice("dates", order, DateOrder)
    if series.dtype.is_numeric():
        return _from_numbers(series).alias(series.name)
    if series.dtype not in (pl.String, pl.Categorical, pl.Enum, pl.Null):
        raise TextimateError(f'Column "{series.name}" must hold dates, but it holds {series.dtype} values.')
    cells = present(series.cast(pl.String))
    if (numbers := cells.cast(pl.Float64, strict=False)).null_count() == cells.null_count():
        return _from_numbers(numbers.alias(series.name)).alias(series.name)
    readings = date_readings(cells, order, periods=True)
    complete = complete_readings(cells, readings)
    if len(complete) > 1:
        raise TextimateError(ambiguous_dates(series, complete))
    if not complete:
        raise TextimateError(unreadable_date(series, cells, readings))
    return next(iter(complete.values())).alias(series.name)


def date_readings(
    cells: pl.Series, order: DateOrder | None, *, periods: bool = False
) -> dict[str, pl.Series]:
    """The column under each order of day, month and year. Null where a cell is no date in that order."""
    if cells.str.contains(_ISO).all() and (iso := _from_iso(cells)).null_count() == cells.null_count():
        return {"ymd": iso}
    lowered = cells.str.to_lowercase()
    days = lowered.str.replace(_CLOCK, " ")
    clock = lowered.str.extract_groups(_CLOCK).struct.unnest()
    spellings = days.drop_nulls().unique().to_list()
    readings: dict[str, pl.Series] = {}
    for candidate in (order,) if order else _possible_orders(spellings):
        meanings = [_day(spelling, candidate, periods) for spelling in spellings]
        readings[candidate] = _with_clock(
            days.replace_strict(spellings, meanings, return_dtype=pl.Date), clock
        )
    return readings


def complete_readings(cells: pl.Series, readings: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """The readings that fit every cell and differ from each other."""
    kept: dict[str, pl.Series] = {}
    for order, dates in readings.items():
        if dates.null_count() == cells.null_count() and not any(map(dates.equals, kept.values())):
            kept[order] = dates
    return kept


def ambiguous_dates(series: pl.Series, readings: dict[str, pl.Series]) -> str:
    one, other, *_ = readings.values()
    row = (one != other).arg_true()[0]
    return (
        f'Column "{series.name}" is ambiguous: "{series[row]}" in row {row + 1} may be {one[row]:%d %B %Y} '
        f"or {other[row]:%d %B %Y}. To give the order of day and month, {mend('dates', *readings)}."
    )


def unreadable_date(series: pl.Series, cells: pl.Series, readings: dict[str, pl.Series]) -> str:
    best = min(readings.values(), key=pl.Series.null_count)
    row = (best.is_null() & cells.is_not_null()).arg_true()[0]
    return (
        f'Column "{series.name}" cannot be read as dates: row {row + 1} holds "{series[row][:60]}". '
        "Write all its dates in one way, such as 2024-01-31 or 2024-01-31 14:05."
    )


def _from_iso(cells: pl.Series) -> pl.Series:
    if (cells.str.len_bytes() == 10).all():
        return cells.str.to_date("%Y-%m-%d", strict=False)
    layout = "%Y-%m-%dT%H:%M:%S%.f" if cells.str.contains("T", literal=True).any() else "%Y-%m-%d %H:%M:%S%.f"
    return cells.str.to_datetime(layout, time_unit="us", strict=False)


def _possible_orders(spellings: list[str]) -> tuple[DateOrder, ...]:
    """A short year comes first only between hyphens, as in 24-01-31."""
    year_may_lead = any(re.fullmatch(r"\d\d-\d\d-\d\d\s*", spelling) for spelling in spellings)
    return ("dmy", "mdy", "ymd") if year_may_lead else ("dmy", "mdy")


def _day(spelling: str, order: str, periods: bool) -> date | None:
    text = _FILLERS.sub(" ", spelling).strip(" ,")
    figures, words = re.findall(r"\d+", text[:60]), re.findall(r"[^\W\d年月]+", text)
    if periods and (period := _period(figures, words)):
        year, month, day = period
    elif len(figures) == 3 and _IN_FIGURES.fullmatch(text):
        parts = dict(zip("ymd" if len(figures[0]) == 4 else order, figures, strict=True))
        year, month, day = parts["y"], int(parts["m"]), int(parts["d"])
    elif len(figures) == 2 and len(words) == 1 and words[0] in _MONTHS:
        year, other = figures if len(figures[0]) == 4 else figures[::-1]
        month, day = _MONTHS[words[0]], int(other)
    else:
        return None
    # Two digits stand for 1969 to 2068, as in POSIX.
    century = {2: 1900 if int(year) > 68 else 2000, 4: 0}.get(len(year))
    try:
        return None if century is None else date(century + int(year), month, day)
    except (ValueError, OverflowError):
        return None


def _period(figures: list[str], words: list[str]) -> tuple[str, int, int] | None:
    """The first day of 2024-03, March 2024 or 2024Q1."""
    year, *others = sorted(figures, key=len, reverse=True) or [""]
    if len(year) != 4 or len(others) > 1 or len(words) > 1:
        return None
    if not others:
        return (year, _MONTHS[words[0]], 1) if words and words[0] in _MONTHS else None
    if words == ["q"]:
        return year, 3 * int(others[0]) - 2, 1
    return (year, int(others[0]), 1) if words in ([], ["m"]) else None


def _with_clock(days: pl.Series, clock: pl.DataFrame) -> pl.Series:
    if clock["hour"].is_null().all():
        return days

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)

    half, sign, zone = pl.col("half"), pl.col("sign"), pl.col("zone")
    hour = pl.when(half.is_null()).then(number("hour")).otherwise(number("hour") % 12 + 12 * (half == "p"))
    ahead = (number("hours") + number("minutes") / 60) * pl.when(sign == "-").then(-1).otherwise(1)
    ahead += zone.replace_strict(_ZONE_HOURS, default=0)
    seconds = (hour - ahead) * 3600 + number("minute") * 60 + number("second")
    moments = days.cast(pl.Datetime("us")) + clock.select(_duration(seconds)).to_series()
    zoned = clock["zone"].is_not_null() | clock["sign"].is_not_null()
    # A time with no zone cannot be placed among times that have one.
    return moments.set(~zoned, None).dt.replace_time_zone("UTC") if zoned.any() else moments


def _duration(seconds: pl.Expr) -> pl.Expr:
    return (seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))


def _from_numbers(series: pl.Series) -> pl.Series:
    """Each way to count time has its own range, so the range tells which it is."""
    numbers = series.alias("number").cast(pl.Float64)
    whole = (numbers == numbers.round()).all()
    if whole and numbers.is_between(1000, 2200).all():
        return numbers.to_frame().select(pl.date(pl.col("number").cast(pl.Int32), 1, 1)).to_series()
    if whole and numbers.is_between(10_000_101, 22_001_231).all():
        days = numbers.cast(pl.Int64).cast(pl.String).str.to_date("%Y%m%d", strict=False)
        if days.null_count() == numbers.null_count():
            return days
    for low, high, seconds, name in (
        (30_000, 60_000, (pl.col("number") - 25_569) * 86_400, "a spreadsheet's day numbers"),
        (1e8, 5e9, pl.col("number"), "seconds since 1970"),
        (1e11, 5e12, pl.col("number") / 1000, "milliseconds since 1970"),
    ):
        if numbers.is_between(low, high).all():
            moments = numbers.to_frame().select(_duration(seconds.round(3)).cast(pl.Int64)).to_series()
            moments = moments.cast(pl.Datetime("us"))
            notice(f'Column "{series.name}" was read as {name}, starting on {moments.dt.date().min()!s}.')
            return moments.dt.date() if whole and high < 1e5 else moments
    raise TextimateError(
        f'Column "{series.name}" must hold dates, but it holds numbers from {series.min()!s} '
        f"to {series.max()!s}. Write them as dates, such as 2024-01-31, or as years."
    )
