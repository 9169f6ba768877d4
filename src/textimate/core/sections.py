"""What a result says, in a form that a terminal, a notebook and a report page can all show."""

from __future__ import annotations

import datetime
import html
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import polars as pl

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NOT_AMOUNTS = ("id", "row", "year", "period", "seed", "group")


@dataclass(frozen=True)
class Section:
    """A finding in a plain sentence, then the charts, then the tables. All strings are plain text."""

    title: str
    finding: str = ""
    charts: Sequence[Callable[[], Figure]] = ()
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    """By caption. A report also writes each to a CSV file named after the caption."""
    notes: Sequence[str] = ()
    """Small print: how to read it, and what was left out."""
    cautions: Sequence[str] = ()
    """What the reader must not miss."""
    verbatim: Mapping[str, str] = field(default_factory=dict)
    """By caption, blocks to show word for word, such as a prompt."""
    details: Sequence[Section] = ()
    """Parts that a page folds away until the reader opens them."""


def format_cell(value: Any, column: str = "") -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        if column.endswith(("p_value", "q_value")):
            return "<0.001" if value < 0.001 else f"{value:.3f}"
        if abs(value) >= 1000 or (abs(value) >= 10 and value.is_integer()):
            return f"{value:,.0f}"
        if 0 < abs(value) < 0.01:
            return (
                f"{value:.1e}" if abs(value) < 1e-5 else f"{value:.{1 - math.floor(math.log10(abs(value)))}f}"
            )
        return f"{value:.3f}"
    if isinstance(value, int):
        return str(value) if column.lower().endswith(_NOT_AMOUNTS) else f"{value:,}"
    if isinstance(value, datetime.datetime):
        return value.strftime("%Y-%m-%d %H:%M").removesuffix(" 00:00")
    if isinstance(value, list):
        return ", ".join(format_cell(item) for item in value)
    return str(value)


def format_p(p_value: float) -> str:
    """A p-value as it reads in a sentence."""
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def table_text(table: pl.DataFrame, rows: int = 30, width: int = 60) -> str:
    columns = []
    for series in table.head(rows):
        cells = [series.name, *(" ".join(format_cell(v, series.name).split()) for v in series.to_list())]
        cells = [_printable(cell if len(cell) <= width else cell[: width - 3] + "...") for cell in cells]
        pad, widest = (str.rjust if series.dtype.is_numeric() else str.ljust), max(map(len, cells))
        columns.append([pad(cell, widest) for cell in cells])
    lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    return "\n".join(lines + ([f"... and {table.height - rows:,} more rows"] if table.height > rows else []))


def table_html(table: pl.DataFrame, rows: int = 60, width: int = 600) -> str:
    def cell(tag: str, text: str, name: str) -> str:
        style = ' class="number"' if table[name].dtype.is_numeric() else ' dir="auto"'
        return f"<{tag}{style}>{html.escape(text if len(text) <= width else text[:width] + ' …')}</{tag}>"

    head = "".join(cell("th", name, name) for name in table.columns)
    body = "".join(
        "<tr>" + "".join(cell("td", format_cell(value, name), name) for name, value in row.items()) + "</tr>"
        for row in table.head(rows).iter_rows(named=True)
    )
    more = f'<p class="note">The first {rows} of {table.height:,} rows.</p>' if table.height > rows else ""
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{more}"


def section_text(section: Section) -> str:
    parts = [f"{section.title}\n{'-' * len(section.title)}\n{section.finding}".rstrip()]
    parts += [f"Caution: {caution}" for caution in section.cautions]
    for caption, table in section.tables.items():
        parts.append(table_text(table) if len(section.tables) == 1 else f"{caption}\n{table_text(table)}")
    return "\n\n".join([*parts, *(["\n".join(section.notes)] if section.notes else [])])


def section_html(section: Section) -> str:
    parts = [f"<h4>{html.escape(section.title)}</h4><p>{html.escape(section.finding)}</p>"]
    parts += [f"<p><strong>{html.escape(caution)}</strong></p>" for caution in section.cautions]
    for caption, table in section.tables.items():
        parts.append(f"<p><em>{html.escape(caption)}</em></p>{table_html(table)}")
    return "".join(parts + [f"<p><small>{html.escape(note)}</small></p>" for note in section.notes])


def _printable(text: str) -> str:
    """Users' text must not send control codes to a terminal."""
    return "".join(" " if ord(char) < 32 or 127 <= ord(char) < 160 else char for char in text)
