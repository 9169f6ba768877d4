"""A sheet of an Excel or OpenDocument workbook, as a grid of cells."""

from __future__ import annotations

from pathlib import Path

import fastexcel
import polars as pl

from textimate.core.errors import TextimateError, suggest
from textimate.core.notices import notice
from textimate.files.headers import HEAD_ROWS, Grid, Header, header_position, read_header, report_skipped
from textimate.files.numbers import present, whole_if_possible
from textimate.files.options import Options, mend


def read_sheet(file: Path, options: Options) -> Grid:
    """One sheet's cells: numbers where the workbook stores a column of them, and text elsewhere."""
    try:
        return _read_sheet(fastexcel.read_excel(file), file.name, options)
    except fastexcel.FastExcelError as error:
        raise TextimateError(
            f"{file.name} is not a workbook that can be read ({str(error).splitlines()[0]}). "
            "It may be damaged, have a password, or be a CSV file under the wrong ending."
        ) from error


def _read_sheet(book: fastexcel.ExcelReader, source: str, options: Options) -> Grid:
    sheet = _choose_sheet(book, source, options.sheet)
    cells = sheet.to_polars()
    start = options.header - 1 if options.header else 0
    rows = [[cell or "" for cell in row] for row in cells.slice(start, HEAD_ROWS).rows()]
    if not any(map(any, rows[:1] if options.header else rows)):
        where = f"Row {options.header} of sheet" if options.header else "Sheet"
        raise TextimateError(f'{where} "{sheet.name}" in {source} is empty.')
    position = header_position(rows) if options.header is None else 0
    report_skipped(rows[:position], source)
    header = Header([""] * cells.width, 0) if options.header == 0 else read_header(rows[position:])
    top = start + position + header.height
    body = cells.slice(top)
    columns = {series.name: _without_padding(series) for series in body} | _stored_numbers(
        book, sheet, body, top
    )
    # A cell that holds an empty string marks a row of missing values. A row with no cell at all is empty.
    filled = body.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    named = pl.DataFrame(dict(zip(header.names, columns.values(), strict=True)))
    return Grid(named.filter(filled), header)


def _choose_sheet(book: fastexcel.ExcelReader, source: str, wanted: str | int | None) -> fastexcel.ExcelSheet:
    """The named sheet, or else the first visible one that is more than a page of notes."""

    def load(name: str) -> fastexcel.ExcelSheet:
        # As text, because fastexcel would take the answers "NA" and "None" for missing numbers.
        return book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")

    names = book.sheet_names
    if wanted is not None:
        known = {str(number): name for number, name in enumerate(names, 1)} | {name: name for name in names}
        if str(wanted) not in known:
            raise TextimateError(f'No sheet "{wanted}" in {source}. {suggest(wanted, names)}')
        return load(known[str(wanted)])
    chosen = load(names[0])
    for name in names[1:]:
        if chosen.visible == "visible" and chosen.width > 1:
            break
        other = load(name)
        if other.visible == "visible" and (chosen.visible != "visible" or other.height > chosen.height):
            chosen = other
    if others := [name for name in names if name != chosen.name]:
        notice(
            f'{source} has {len(names)} sheets, and "{chosen.name}" was read. '
            f"For another, {mend('sheet', others[0])}."
        )
    return chosen


def _stored_numbers(
    book: fastexcel.ExcelReader, sheet: fastexcel.ExcelSheet, body: pl.DataFrame, top: int
) -> dict[str, pl.Series]:
    """Read again the columns that may be numbers: as text they were rounded to nine decimals."""
    places = {
        info.absolute_index: info.name
        for info in sheet.selected_columns
        if (cells := present(body[info.name]).drop_nulls()).len()
        and not cells.cast(pl.Float64, strict=False).has_nulls()
        and cells.str.contains(r"\.|^-?0$|\d{16}").any()
    }
    if not places:
        return {}
    stored = book.load_sheet(
        sheet.name, header_row=None, skip_rows=top, use_columns=list(places), schema_sample_rows=None
    ).to_polars()
    return {
        name: whole_if_possible(numbers.fill_nan(None))
        for name, numbers in zip(places.values(), stored, strict=True)
        if numbers.dtype.is_numeric()
    }


def _without_padding(cells: pl.Series) -> pl.Series:
    """A workbook gives every date a time, and every time a date."""
    cells = cells.replace("", None)
    if cells.str.contains(r"^\d{4}-\d\d-\d\d 00:00:00$").all():
        return cells.str.head(10)
    return cells.str.strip_prefix("1899-12-31 ") if cells.str.starts_with("1899-12-31 ").all() else cells
