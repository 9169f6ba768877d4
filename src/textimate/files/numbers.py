"""Numbers as people and spreadsheets in any country write them."""

from __future__ import annotations

import re
from typing import Any, get_args

import polars as pl

from textimate.core.errors import TextimateError, check_choice
from textimate.core.frames import as_series
from textimate.files.options import DecimalMark, mend

MISSING_MARKS = (
    *("", ".", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "NaT"),
    *("#N/A", "#DIV/0!", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#NAME?"),
)
"""What programs write for a missing number or date. Among texts, these are texts."""

EXACT_IN_A_FLOAT = 2**53


def as_numbers(values: Any, decimal: DecimalMark | None = None) -> pl.Series:
    """A column that must be numeric, or an error that names the first value that is not.

    Currency and percent signs are dropped, so "12%" is 12. "(5)" and "5-" are negative, as in accounts.
    """
    series = as_series(values)
    if series.dtype.is_numeric():
        return series
    if series.dtype in (pl.Boolean, pl.Null):
        return series.cast(pl.Int64)
    if series.dtype not in (pl.String, pl.Categorical, pl.Enum):
        raise TextimateError(f'Column "{series.name}" must hold numbers, but it holds {series.dtype} values.')
    if decimal is not None:
        check_choice("decimal", decimal, DecimalMark)
    cells = without_units(present(series.cast(pl.String)))
    marks = (decimal,) if decimal else get_args(DecimalMark)
    readings = number_readings(cells, marks)
    if len(readings) > 1:
        raise TextimateError(ambiguous_numbers(series, readings))
    if not readings:
        parsed = min((parse_numbers(cells, mark) for mark in marks), key=pl.Series.null_count)
        row = (parsed.is_null() & cells.is_not_null()).arg_true()[0]
        raise TextimateError(
            f'Column "{series.name}" must hold numbers, but row {row + 1} holds "{series[row][:60]}". '
            "Mend that value, or leave it empty."
        )
    return next(iter(readings.values())).alias(series.name)


def present(cells: pl.Series) -> pl.Series:
    """The cells with no spaces around them, and with the marks for a missing value as null."""
    cell = pl.first().str.strip_chars()
    return cells.to_frame("cell").select(pl.when(~cell.is_in(MISSING_MARKS)).then(cell)).to_series()


def without_units(cells: pl.Series) -> pl.Series:
    bare = cells.str.normalize("NFKC").str.replace_all(r"\s*[\p{Sc}%]\s*", "")
    return bare.str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")


def number_readings(cells: pl.Series, marks: tuple[DecimalMark, ...]) -> dict[str, pl.Series]:
    """The column under each decimal mark that fits all of it. Under "" if the mark does not matter."""
    if (whole := cells.cast(pl.Int64, strict=False)).null_count() == cells.null_count():
        return {"": whole}
    readings: dict[str, pl.Series] = {}
    head = cells.head(200).drop_nulls()
    for mark in marks:
        if parse_numbers(head, mark).has_nulls():
            continue
        numbers = parse_numbers(cells, mark)
        if numbers.null_count() == cells.null_count():
            readings[mark] = numbers
    if len(readings) > 1 and readings["."].equals(readings[","]):
        return {"": readings["."]}
    return readings


def parse_numbers(cells: pl.Series, mark: DecimalMark) -> pl.Series:
    """Null where a cell is not a number under this mark."""
    plain = cells.cast(pl.Float64, strict=False)
    if mark == "." and plain.null_count() == cells.null_count():
        return plain.fill_nan(None)
    between = f"[{',' if mark == '.' else '.'}'’ \u00a0\u202f\u2009]"
    # Thousands come in threes, or in twos and a last three as in India.
    grouped = rf"[1-9]\d{{0,2}}(?:{between}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
    fits = cells.str.contains(
        rf"^[-+−]?(?:(?:{grouped}|\d*)(?:{re.escape(mark)}\d+)?(?:[eE][-+]?\d+)?|(?i:inf(?:inity)?))$"
    )
    cleaned = cells.set(~fits.fill_null(True), None).str.replace_all(between, "")
    cleaned = cleaned.str.replace_many([",", "−"], [".", "-"])
    whole = cleaned.cast(pl.Int64, strict=False)
    return whole if whole.null_count() == cleaned.null_count() else cleaned.cast(pl.Float64, strict=False)


def whole_if_possible(numbers: pl.Series) -> pl.Series:
    """Integers, for the formats that store every number as a float."""
    is_whole = ((numbers == numbers.round()) & (numbers.abs() < EXACT_IN_A_FLOAT)).all()
    return numbers.cast(pl.Int64) if is_whole else numbers


def ambiguous_numbers(series: pl.Series, readings: dict[str, pl.Series]) -> str:
    row = (readings["."] != readings[","]).arg_true()[0]
    return (
        f'Column "{series.name}" is ambiguous: "{series[row]}" in row {row + 1} may be {readings["."][row]} '
        f"or {readings[','][row]}. To name the decimal mark, {mend('decimal', '.', ',')}."
    )
