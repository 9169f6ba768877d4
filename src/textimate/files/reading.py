"""Tables in, whatever their format."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypeAlias

import polars as pl

from textimate.core.disk import PathLike
from textimate.core.errors import TextimateError, suggest
from textimate.core.notices import collected_notices, count_of, notice
from textimate.files.decoding import read_text, utf8_blocks
from textimate.files.delimited import read_grids
from textimate.files.documents import ENDINGS, document_texts
from textimate.files.headers import HEAD_ROWS, VALUE, Grid
from textimate.files.options import DateOrder, DecimalMark, Labels, Options, mend
from textimate.files.records import read_json, read_json_lines, stack
from textimate.files.values import dated, typed

Kind: TypeAlias = Literal[
    "delimited", "workbook", "parquet", "json", "json lines", "labelled", "lines", "folder"
]

KINDS: dict[str, Kind] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv", ".dat"), "delimited"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "workbook"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".jsonl", ".ndjson"), "json lines"),
    **dict.fromkeys((".dta", ".sav", ".zsav"), "labelled"),
    ".json": "json",
    ".txt": "lines",
}


def read(
    path: PathLike,
    *,
    sheet: str | int | None = None,
    header: int | None = None,
    separator: str | None = None,
    decimal: DecimalMark | None = None,
    dates: DateOrder | None = None,
    encoding: str | None = None,
    labels: Labels = "complete",
) -> pl.DataFrame:
    """Read a table: CSV or TSV, a workbook, Parquet, JSON or JSON Lines, Stata, SPSS, or plain text.

    A .txt file gives one text a line, and a folder one text a .txt, PDF, Word or HTML file. The layout is
    worked out from the file, and the options overrule that: `sheet` is a name or a number from 1; `header`
    is the line of the column names, or 0 for none; `dates` is the order of day, month and year. `labels` says
    which Stata and SPSS columns get their value labels: those with a label for every value, "all" or "none".

    A malformed row is an error with its line number. A column of ambiguous dates or numbers stays text,
    and a notice names the option that settles it.
    """
    return _read(path, Options(sheet, header, separator, decimal, dates, encoding, labels))


def questions(path: PathLike, **options: Any) -> dict[str, str]:
    """Each column's question in a Qualtrics or SurveyMonkey export, or its label in a Stata or SPSS file.

    The options are those of `read`.
    """
    settled = Options(**options)
    file, kind = locate(path, settled)
    with collected_notices():  # They are about the cells, and `read` gives them.
        if kind == "delimited":
            return next(read_grids(file, settled)).header.questions
        if kind == "workbook":
            return read_grid(file, kind, settled).header.questions
        return _read_as_stored(file, kind, settled)[1] if kind == "labelled" else {}


def locate(path: PathLike, options: Options) -> tuple[Path, Kind]:
    """The file and its kind, which its ending tells. Text formats may be compressed, as in .csv.gz."""
    file = Path(path).expanduser()
    if file.is_dir():
        return file, "folder"
    if not file.exists():
        siblings = [other.name for other in file.parent.glob(f"*{file.suffix}")]
        hint = suggest(file.name, siblings)
        raise TextimateError(f"There is no file {file}. {hint if hint.endswith('?') else ''}".strip())
    kind = KINDS.get(Path(file.name.lower().removesuffix(".gz")).suffix)
    if (kind in (None, "lines") and options.separator) or (kind == "lines" and _holds_tabs(file, options)):
        return file, "delimited"
    if kind is None:
        raise TextimateError(
            f"The ending of {file.name} names no format that can be read. These can: {', '.join(KINDS)}. "
            f"If it is a table in plain text, {mend('separator', ',')}."
        )
    return file, kind


def read_grid(file: Path, kind: Kind, options: Options) -> Grid:
    """All the cells of a workbook's sheet or a delimited file, less the columns with no name and no value."""
    if kind == "workbook":
        from textimate.files.workbooks import read_sheet

        grid = read_sheet(file, options)
    else:
        parts = list(read_grids(file, options))
        grid = replace(parts[0], cells=pl.concat(part.cells for part in parts))
    pairs = zip(grid.header.cells, grid.cells, strict=True)
    used = [series for name, series in pairs if name or series.null_count() < len(series)]
    if not used:
        raise TextimateError(f"{file.name} is empty.")
    return replace(grid, cells=pl.DataFrame(used))


@contextmanager
def reading_parquet(file: Path) -> Iterator[pl.LazyFrame]:
    try:
        yield pl.scan_parquet(file, glob=False, hive_partitioning=False)
    except (pl.exceptions.PolarsError, OSError) as error:
        raise TextimateError(
            f"{file.name} cannot be read as Parquet: {str(error).splitlines()[0]}"
        ) from error


def _read(path: PathLike, options: Options) -> pl.DataFrame:
    file, kind = locate(path, options)
    if kind in ("delimited", "workbook"):
        return _typed_grid(read_grid(file, kind, options), file.name, options)
    data = _read_as_stored(file, kind, options)[0]
    if not data.width:
        raise TextimateError(f"{file.name} is empty.")
    # These formats store their types, so their texts stay texts unless an option says how to read them.
    if options.decimal:
        data = typed(data, options)
    elif options.dates or kind in ("json", "json lines"):
        data = pl.DataFrame({series.name: dated(series, options.dates) for series in data})
    return data


def _read_as_stored(file: Path, kind: Kind, options: Options) -> tuple[pl.DataFrame, dict[str, str]]:
    if kind == "labelled":
        from textimate.files.labelled import read_labelled

        return read_labelled(file, options)
    if kind == "parquet":
        with reading_parquet(file) as scan:
            return scan.collect(), {}
    if kind == "json":
        return read_json(file, options.encoding), {}
    if kind == "json lines":
        return stack(list(read_json_lines(file, options.encoding))), {}
    if kind == "folder":
        return _read_folder(file, options.encoding), {}
    texts = list(filter(None, map(str.strip, read_text(file, options.encoding).split("\n"))))
    return pl.DataFrame({"text": texts} if texts else {}), {}


def _typed_grid(grid: Grid, source: str, options: Options) -> pl.DataFrame:
    data = typed(grid.cells, options, grid.separator, is_survey=grid.header.height > 1)
    numeric = [series.name for series in data if series.dtype != pl.String]
    if options.header is None and numeric and all(map(VALUE.fullmatch, numeric)):
        notice(
            f'{source}: the first row was taken as the column names, though it holds "{numeric[0]}". '
            f"If it is data, {mend('header', 0)}."
        )
    last = data.row(-1) if data.height > 1 else ()
    if None in last and re.fullmatch(r"(?i)(grand )?(totals?|sum|summe|gesamt|mean|average):?", str(last[0])):
        notice(f'The last row of {source} starts with "{last[0]}". It was kept: delete it if it is not data.')
    return data


def _holds_tabs(file: Path, options: Options) -> bool:
    """Spreadsheets save tab-separated tables as .txt."""
    lines = next(utf8_blocks(file, options.encoding), b"").splitlines()[:HEAD_ROWS]
    tabbed = [b"\t" in line.lstrip() for line in lines if line.strip()]
    return len(tabbed) > 1 and tabbed[0] and sum(tabbed) > len(tabbed) / 2


def _read_folder(folder: Path, encoding: str | None) -> pl.DataFrame:
    """One row a file. The subfolder, which often names a group, gets a column of its own."""
    found = (file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
    visible = sorted(file for file in found if not any(part.startswith((".", "~$")) for part in file.parts))
    files = [file for file in visible if file.suffix.lower() in ENDINGS]
    if not files:
        raise TextimateError(f"The folder {folder} holds no {', '.join(ENDINGS)} files.")
    if others := len(visible) - len(files):
        notice(
            f"{folder.name}: left out {count_of(others, 'file')} with an ending other than "
            f"{', '.join(ENDINGS)}."
        )
    columns: dict[str, list[str | None]] = {"file": [file.as_posix() for file in files]}
    if any(file.parent.name for file in files):
        columns["folder"] = [file.parent.as_posix() if file.parent.name else None for file in files]
    columns["text"] = document_texts([folder / file for file in files], encoding)
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
