"""Columns of text as the numbers, dates and truth values that they spell.

A column changes type only if every cell fits. What is ambiguous stays text, with a notice, and becomes an
error only when a job needs that column: see `as_numbers` and `as_dates`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import partial
from typing import get_args

import polars as pl

from textimate.core.notices import count_of, notice
from textimate.files.dates import ambiguous_dates, complete_readings, date_readings, unreadable_date
from textimate.files.numbers import (
    EXACT_IN_A_FLOAT,
    MISSING_MARKS,
    ambiguous_numbers,
    number_readings,
    parse_numbers,
    present,
    without_units,
)
from textimate.files.options import DateOrder, DecimalMark, Options, mend

_SAMPLE = 40
_LIKE_A_NUMBER = re.compile(r"[-+−]?(?:[\d.,'’\s]+(?:[eE][-+]?\d+)?|(?i:inf))")
_LIKE_A_DATE = re.compile(r"\D{0,25}\d+[^\d:]{1,20}\d.{0,40}")
_TRUTH_VALUES = ("true", "True", "TRUE", "false", "False", "FALSE")
# A leading zero, or a telephone number.
_CODE = r"^(?:[-+]?0\d|\+\d{7}|\+\d+ )"
_SPACED_CODE = r"^(?:\d{3}(?: \d{3}){2,}|\d{1,3}(?:\.\d{3}){3})$"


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
    if not _mostly(map(_LIKE_A_DATE.fullmatch, sample)):
        return series
    trials = (dates for trial in {order, None} for dates in date_readings(pl.Series(sample), trial).values())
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
    sample = _sample(series)
    if with_units and sample:
        sample = without_units(pl.Series(sample)).to_list()
    if not _mostly(map(_LIKE_A_NUMBER.fullmatch, sample)):
        return {}
    cells = without_units(present(series)) if with_units else present(series)
    if cells.str.contains(_CODE).any():
        return {}
    if re.match(_SPACED_CODE, sample[0]) and cells.str.contains(_SPACED_CODE).all():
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
    if _mostly(cell in _TRUTH_VALUES for cell in _sample(series)):
        cells = present(series)
        if cells.is_in(_TRUTH_VALUES).all():
            return (cells.str.len_bytes() == len("true")).alias(series.name)
    return series


def _sample(series: pl.Series) -> list[str]:
    """Some cells from all along the column, to rule out a type at little cost."""
    cells = series.drop_nulls() if series.has_nulls() else series
    some = (cells[at].strip() for at in range(0, len(cells), len(cells) // _SAMPLE + 1))
    sample = [cell for cell in some if cell not in MISSING_MARKS]
    return sample or present(cells).drop_nulls().head(_SAMPLE).to_list()


def _mostly(fits: Iterable[object]) -> bool:
    verdicts = list(map(bool, fits))
    return sum(verdicts) >= 0.75 * len(verdicts) > 0
