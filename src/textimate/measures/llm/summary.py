"""A coder's answers summed up as they are, before any correction."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import polars as pl

from textimate.measures.llm.flattening import Flat
from textimate.measures.llm.schema import QUOTE_COLUMNS

_FEW_VALUES = 15
_MOST_VALUES = 60


def summary(flat: Flat) -> pl.DataFrame:
    """The mean of each number, and the shares of each category, rating and field of a record."""
    fields = [flat.columns[name] for name in flat.measured]
    for name, table in flat.records.items():
        about_quotes = {"quote"} | {f"{quote}_{part}" for quote in _quoted(table) for part in QUOTE_COLUMNS}
        own = (series for series in table[:, 1:] if series.name not in about_quotes)
        fields += [series.alias(f"{name}: {series.name}") for series in own if not series.dtype.is_nested()]
    rows = [(series.name, *row) for series in fields for row in _figures(series.drop_nulls().alias("value"))]
    names = dict.fromkeys(("field", "statistic", "value"), pl.String)
    return pl.DataFrame(rows, {**names, "count": pl.Int64, "estimate": pl.Float64}, orient="row")


def quotations(flat: Flat) -> pl.DataFrame:
    """For each field that holds quotations, how many were owed and how many stand in their texts."""
    tables = {"": flat.columns} | {f"{name}: ": table for name, table in flat.records.items()}
    rows = [
        (prefix + quote, table[f"{quote}_found"].count(), table[f"{quote}_found"].sum())
        for prefix, table in tables.items()
        for quote in _quoted(table)
    ]
    return pl.DataFrame(rows, {"field": pl.String, "quotations": pl.Int64, "found": pl.Int64}, orient="row")


def _quoted(table: pl.DataFrame) -> list[str]:
    return [
        name for name in table.columns if all(f"{name}_{part}" in table.columns for part in QUOTE_COLUMNS)
    ]


def _figures(values: pl.Series) -> Iterator[tuple[Any, ...]]:
    if not values.dtype.is_numeric():
        counts = values.value_counts().sort("count", "value", descending=[True, False])
    else:
        counts = values.value_counts().sort("value")
        if len(values):
            yield "mean", None, len(values), values.mean()
        if not 2 < counts.height <= _FEW_VALUES:
            return
    for value, count in counts.head(_MOST_VALUES).rows():
        yield (
            "share",
            ("no", "yes")[value] if isinstance(value, bool) else str(value),
            count,
            count / len(values),
        )
