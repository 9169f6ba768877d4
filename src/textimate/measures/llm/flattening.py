"""A coder's lists and records as plain columns, which a spreadsheet or a regression can take."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from textimate.core.errors import TextimateError
from textimate.measures.llm.schema import QUOTE_COLUMNS, Node


@dataclass(frozen=True)
class Flat:
    columns: pl.DataFrame
    """One row a text. Several labels give a 0/1 column each, and any other list gives its count."""
    measured: list[str]
    """The columns that hold categories or numbers, and so can be summed up and compared."""
    records: dict[str, pl.DataFrame]
    """By field, one row for each item of its list, with the text's `row`, counted from 1."""


def flattened(codes: pl.DataFrame, schema: Node) -> Flat:
    records: dict[str, pl.DataFrame] = {}
    parts = list(_columns(codes, schema, "", records))
    names = [series.name for series, _ in parts]
    if twice := [name for name in names if names.count(name) > 1]:
        raise TextimateError(
            f'Two fields of the codebook would both make the column "{twice[0]}". Rename one.'
        )
    columns = pl.DataFrame([series for series, _ in parts])
    return Flat(columns, [series.name for series, measured in parts if measured], records)


def is_measured(node: Node) -> bool:
    return "enum" in node or node["type"] in ("integer", "number", "boolean")


def _columns(
    frame: pl.DataFrame, node: Node, prefix: str, records: dict[str, pl.DataFrame]
) -> Iterator[tuple[pl.Series, bool]]:
    for key, field in node["properties"].items():
        name, values = prefix + key, frame[key]
        if "properties" in field:
            yield from _columns(values.struct.unnest(), field, f"{name}_", records)
        elif "enum" in field.get("items", ()):
            for label in field["items"]["enum"]:
                yield values.list.contains(label).cast(pl.Int64).alias(f"{name}_{label}"), True
        elif "items" in field:
            yield values.list.len().cast(pl.Int64).alias(f"{name}_count"), True
            records[name] = _one_a_row(values)
        else:
            yield values.alias(name), is_measured(field)
            for part in QUOTE_COLUMNS if field.get("quote") else ():
                yield frame[f"{key}_{part}"].alias(f"{name}_{part}"), False


def _one_a_row(lists: pl.Series) -> pl.DataFrame:
    long = lists.alias("item").to_frame().with_row_index("row", 1).filter(pl.col("item").list.len() > 0)
    long = long.explode("item").cast({"row": pl.Int64})
    items = long["item"].struct.unnest() if long["item"].dtype == pl.Struct else long.select("item")
    return items.insert_column(0, long["row"].alias("text_row" if "row" in items.columns else "row"))
