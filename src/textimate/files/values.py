"""Columns of text as the numbers, dates and truth values that they spell.

A column changes type only if every cell fits. What is ambiguous stays text, with a notice, and becomes an
error only when a job needs that column: see `as_numbers` and `as_dates`.
"""

from __future__ import annotations

from functools import partial
from typing import get_args

import polars as pl

from textimate.core.notices import count_of, notice
from textimate.files.dates import ambiguous_dates, complete_readings, date_readings, unreadable_date
from textimate.files.numbers import (
    EXACT_IN_A_FLOAT,
    ambiguous_numbers,
    number_readings,
    parse_numbers,
    present,
    without_units,
)
from textimate.files.options import DateOrder, DecimalMark, Options, mend

_SAMPLE = 50
_MOSTLY = 0.75
# A leading zero, or a telephone number.
_CODE = r"^[-+]?0\d|^\+\d{7}|^\+\d+ "


def typed(
    cells: pl.DataFrame, options: Options, separator: str = "", *, is_survey: bool = False
) -> pl.DataFrame:
    """Give each column of text the type that all its cells share."""
    # Qualtrics writes two ticked boxes as 1,3.
    decimal = options.decimal or ("." if is_survey and separator != ";" else None)
    marks = (decimal,) if decimal else get_args(DecimalMark)
    texts = [series for series in cells if series.dtype == pl.String and series.null_count() < len(series)]
    readings_of = partial(_numbers, marks=marks, with_units=bool(options.decimal))
    numeric = {series.name: readings for series in texts if (readings := readings_of(series))}
    shown = {mark for readings in numeric.values() if len(readings) == 1 for mark in readings} - {""}
    if "," in shown and separator != ";" and not options.decimal:
        name = next(name for name, readings in numeric.items() if list(readings) == [","])
        notice(f'Commas in "{name}" were read as decimal marks. If they are not, {mend("decimal", ".")}.')
    columns = {series.name: series for series in cells}
    for series in texts:
        if series.name in numeric:
            columns[series.name] = _settle(series, numeric[series.name], shown, separator)
        else:
            columns[series.name] = dated(_truth_values(series), options.dates)
    if marked := sum(columns[series.name].null_count() - series.null_count() for series in texts):
        notice(f'{count_of(marked, "cell")} such as "NA" among numbers or dates counted as missing.')
    return pl.DataFrame(columns)


def dated(series: pl.Series, order: DateOrder | None) -> pl.Series:
    """A column of text as dates, if that is what it holds."""
    if series.dtype != pl.String:
        return series
    sample = _sample(series)
    if not _mostly(sample.str.contains(r"^.{0,25}\d.{0,30}\d.{0,25}$")):
        return series
    trials = [dates for trial in {order, None} for dates in date_readings(sample, trial).values()]
    if not any(_mostly(dates.is_not_null()) for dates in trials):
        return series
    cells = present(series)
    readings = date_readings(cells, order)
    complete = complete_readings(cells, readings)
    if len(complete) == 1:
        return complete.popitem()[1].alias(series.name)
    problem = ambiguous_dates(series, complete) if complete else unreadable_date(series, cells, readings)
    notice(f"{problem} Until then it is text.")
    return series


def _numbers(series: pl.Series, marks: tuple[DecimalMark, ...], with_units: bool) -> dict[str, pl.Series]:
    """The readings of a column as numbers. Identifiers have none, because a number would change them."""
    sample = without_units(_sample(series)) if with_units else _sample(series)
    if not _mostly(sample.str.contains(r"^[-+−]?(?:[\d.,'’\s]+(?:[eE][-+]?\d+)?|(?i:inf))$")):
        return {}
    cells = without_units(present(series)) if with_units else present(series)
    if cells.str.contains(_CODE).any() or _are_spaced_codes(cells, sample):
        return {}
    readings = number_readings(cells, marks)
    if not readings:
        parsed = min((parse_numbers(cells, mark) for mark in marks), key=pl.Series.null_count)
        if _mostly(parsed.filter(cells.is_not_null()).is_not_null()):
            row = (parsed.is_null() & cells.is_not_null()).arg_true()[0]
            notice(f'Column "{series.name}" is text, not numbers: row {row + 1} holds "{cells[row][:60]}".')
    for numbers in readings.values():
        too_long = numbers.dtype.is_float() and (numbers.abs() >= EXACT_IN_A_FLOAT).any()
        if too_long and cells.str.contains(r"^[-+]?\d{16,}$").any():
            return {}
    return readings


def _are_spaced_codes(cells: pl.Series, sample: pl.Series) -> bool:
    pattern = r"^\d{3}(?: \d{3}){2,}$|^\d{1,3}(?:\.\d{3}){3}$"
    return sample.str.contains(pattern).all() and cells.str.contains(pattern).all()


def _settle(series: pl.Series, readings: dict[str, pl.Series], shown: set[str], separator: str) -> pl.Series:
    """A column like 1.234 or 1,234 fits both marks. The rest of the file may show which one it uses."""
    if len(readings) == 1:
        return next(iter(readings.values()))
    is_plain = not series.alias("cell").str.contains(",", literal=True).any()
    if is_plain and (separator == "," or (separator != ";" and "," not in shown)):
        return readings["."]
    if len(shown) == 1:
        return readings[next(iter(shown))]
    notice(f"{ambiguous_numbers(series, readings)} Until then it is text.")
    return series


def _truth_values(series: pl.Series) -> pl.Series:
    def fit(cells: pl.Series) -> bool:
        return cells.is_in(("true", "True", "TRUE", "false", "False", "FALSE")).all()

    if (sample := _sample(series)).len() and fit(sample) and fit(cells := present(series)):
        return (cells.str.len_bytes() == len("true")).alias(series.name)
    return series


def _sample(series: pl.Series) -> pl.Series:
    """Some cells from all along the column, to rule out a type at little cost."""
    cells = series.alias("cell").drop_nulls()
    sample = present(cells.gather_every(len(cells) // _SAMPLE + 1)).drop_nulls()
    return sample if sample.len() else present(cells).drop_nulls().head(_SAMPLE)


def _mostly(fits: pl.Series) -> bool:
    return fits.len() > 0 and fits.sum() >= _MOSTLY * fits.len()
