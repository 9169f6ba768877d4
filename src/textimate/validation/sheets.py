"""The workbooks that coders fill in: writing them, and reading them back."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from textimate.core.disk import PathLike, atomic
from textimate.core.errors import TextimateError, suggest
from textimate.core.labels import label_key
from textimate.files.reading import read
from textimate.validation.codebook import Code
from textimate.validation.waves import TEXT_ID

TEXT, NOTES, CODER, GIVEN = "text", "notes", "coder", "codes given"
SETTLED = "settled"
"""The coder's name on the sheet that settles disagreements."""
_CODEBOOK = "codebook"
_CELL_UNITS = 16_000  # Excel holds 32,767 UTF-16 units in a cell, and a character may take two.
_SUFFIXES = (".xlsx", ".xls", ".ods", ".csv", ".tsv")


@dataclass(frozen=True)
class FilledSheet:
    path: Path
    rows: pl.DataFrame
    codebook: list[Code]
    """Empty if the sheet was saved in a format without its second tab."""


def blank_sheet(ids: pl.Series, texts: pl.Series, codebook: Sequence[Code], coder: str) -> pl.DataFrame:
    """Ids and texts with empty columns to fill, and nothing else that could sway a coder."""
    taken = {label_key(name) for name in (TEXT_ID, TEXT, NOTES, CODER, GIVEN)}
    for code in codebook:
        if not code.name.strip() or label_key(code.name) in taken:
            raise TextimateError(
                f'A code cannot be named "{code.name}": the sheets need that name. Choose another.'
            )
        taken.add(label_key(code.name))
    empty = [pl.lit(None, pl.String).alias(name) for name in (*(code.name for code in codebook), NOTES)]
    return pl.DataFrame({TEXT_ID: ids, TEXT: texts}).with_columns(*empty, pl.lit(coder).alias(CODER))


def refuse_existing(paths: Sequence[Path]) -> None:
    for path in paths:
        if path.exists():
            raise TextimateError(f"{path} exists, and may hold someone's codes. Choose another folder.")


def write_sheet(sheet: pl.DataFrame, codebook: Sequence[Code], path: PathLike) -> None:
    """A workbook with wrapped texts, a drop-down list for each code, and the codebook on a second tab."""
    import xlsxwriter

    sheet = _continued(sheet)
    codes = {code.name: (number, code) for number, code in enumerate(codebook)}
    with atomic(path) as scratch, scratch.open("wb") as file, xlsxwriter.Workbook(file) as book:
        page, labels = book.add_worksheet("texts"), book.add_worksheet(_CODEBOOK)
        head = book.add_format({"bold": True, "bottom": 1, "text_wrap": True})
        wrapped = book.add_format({"text_wrap": True, "valign": "top"})
        quiet = book.add_format({"font_color": "#8A9099", "valign": "top"})
        # The text format keeps Excel from turning a label such as 1-2 into a date.
        entry = book.add_format({"valign": "top", "bg_color": "#FFF9E8", "border": 4, "num_format": "@"})
        number_entry = book.add_format({"valign": "top", "bg_color": "#FFF9E8", "border": 4})
        for place, series in enumerate(sheet):
            style, width = (quiet, 12) if series.name in (TEXT_ID, CODER) else (wrapped, 30)
            if series.name in codes:
                number, code = codes[series.name]
                style, width = (number_entry if code.scale else entry), 16
                if rule := _entry_rule(code, number):
                    page.data_validation(1, place, max(1, sheet.height), place, rule)
            page.set_column(place, place, 90 if series.name == TEXT else width)
            page.write_string(0, place, series.name, head)
            for row, value in enumerate(series.cast(pl.String), 1):
                if value is None:
                    page.write_blank(row, place, None, style)
                else:
                    page.write_string(row, place, value, style)
        page.freeze_panes(1, 0)
        page.autofilter(0, 0, sheet.height, sheet.width - 1)
        labels.set_column(0, len(codebook), 20)
        for place, code in enumerate(codebook):
            for row, value in enumerate((code.name, *code.answers)):
                labels.write_string(row, place, value, None if row else head)


def read_sheets(sheets: PathLike | Sequence[PathLike], id: str) -> list[FilledSheet]:
    """Every sheet among these files and folders."""
    paths = [
        Path(path).expanduser() for path in ([sheets] if isinstance(sheets, str | os.PathLike) else sheets)
    ]
    files = [file for path in paths for file in (_sheets_in(path) if path.is_dir() else [path])]
    if not files:
        raise TextimateError(f"There are no sheets in {', '.join(map(str, paths))}. Give xlsx or CSV files.")
    return [_read_sheet(file, id) for file in dict.fromkeys(files)]


def _sheets_in(folder: Path) -> list[Path]:
    # Names that start with ~$ or a dot are the lock files of open spreadsheets.
    files = sorted(folder.iterdir())
    return [
        file for file in files if file.suffix.lower() in _SUFFIXES and not file.name.startswith(("~$", "."))
    ]


def _read_sheet(path: Path, id: str) -> FilledSheet:
    codebook = _codebook_in(path)
    rows = respelled(read(path, sheet=1 if codebook else None), (id, TEXT, NOTES, CODER))
    if id not in rows.columns:
        raise TextimateError(
            f'{path.name} has no column "{id}" to match its rows to the texts. {suggest(id, rows.columns)}'
        )
    from_name = pl.lit(re.sub(r"(?i)[_ ]wave ?\d+.*", "", path.stem))
    coder = pl.col(CODER).cast(pl.String).fill_null(from_name) if CODER in rows.columns else from_name
    return FilledSheet(path, rows.with_columns(coder.alias(CODER)), codebook)


def respelled(rows: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """Put back the headings that a coder retyped in another case or with spaces."""

    def key(name: str) -> str:
        return label_key(name.replace("_", " "))

    spelling = {key(name): name for name in names if name not in rows.columns}
    found = {
        spelling[key(name)]: name for name in rows.columns if key(name) in spelling and name not in names
    }
    return rows.rename({typed: name for name, typed in found.items()})


def _codebook_in(path: Path) -> list[Code]:
    import fastexcel

    try:
        book = fastexcel.read_excel(path)
    except fastexcel.FastExcelError:  # No workbook: `read` takes other formats, and explains a broken file.
        return []
    if _CODEBOOK not in book.sheet_names:
        return []
    columns = pl.DataFrame(book.load_sheet(_CODEBOOK, dtypes="string"))
    answers = {series.name: series.drop_nulls().to_list() for series in columns}
    return [Code.parse(name, labels[0] if len(labels) == 1 else labels) for name, labels in answers.items()]


def _entry_rule(code: Code, place: int) -> dict[str, Any]:
    from xlsxwriter.utility import xl_range_abs

    if code.scale:
        return {
            "validate": "decimal",
            "criteria": "between",
            "minimum": code.scale[0],
            "maximum": code.scale[1],
        }
    if code.labels:
        source = f"={_CODEBOOK}!{xl_range_abs(1, place, len(code.labels), place)}"
        return {"validate": "list", "source": source, "error_type": "warning"}
    return {}


def _continued(sheet: pl.DataFrame) -> pl.DataFrame:
    """A text too long for one cell goes on in further columns."""
    longest = sheet.select(pl.col(TEXT).str.len_chars().max().fill_null(0)).item()
    pieces = [
        pl.col(TEXT).str.slice(start, _CELL_UNITS).alias(f"{TEXT}, part {number}" if start else TEXT)
        for number, start in enumerate(range(0, max(1, longest), _CELL_UNITS), 1)
    ]
    return sheet.select(TEXT_ID, *pieces, *(sheet[name] for name in sheet.columns[2:]))
