"""Columns of text that mostly spell numbers, which must not pass for labels unnoticed."""

from __future__ import annotations

import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.notices import notice

MOST_NUMBERED_LABELS = 12
_NUMERAL = r"^[\s(\p{Sc}+−-]*[.,]?\d[\d.,'’\s]*(?:[eE][-+]?\d+)?[\s%\p{Sc})]*$"
_LEADING_ZERO = r"^\s*0\d"


def spells_numbers(series: pl.Series) -> bool:
    """Whether most cells of a text column are numerals. Postcodes and the like show by a leading zero."""
    if series.dtype != pl.String:
        return False
    distinct = series.unique().drop_nulls()
    numerals = distinct.filter(distinct.str.contains(_NUMERAL))
    if numerals.is_empty() or numerals.str.contains(_LEADING_ZERO).any():
        return False
    return series.is_in(numerals.implode()).sum() > series.count() / 2


def stray_words(series: pl.Series) -> pl.Series:
    """The cells that are no numerals."""
    return series.filter(~series.str.contains(_NUMERAL))


def check_labels(series: pl.Series, mend: str) -> None:
    """Refuse many numerals as labels, and say so of a few. Two labels are the same model either way."""
    if not spells_numbers(series) or (count := series.drop_nulls().n_unique()) <= 2:
        return
    strays = stray_words(series)
    found = f'"{series.name}" holds numbers as text, such as "{series.drop_nulls()[0][:40]}"'
    if len(strays):
        found = f'"{series.name}" holds mostly numbers, but also "{strays[0][:40]}"'
    if count > MOST_NUMBERED_LABELS:
        raise TextimateError(f"{found}. Make every value a plain number, or leave it empty. {mend}".strip())
    notice(f"{found}. Its {count} values were taken as labels, not as amounts. {mend}".strip())
