"""A table as an Excel workbook (ECMA-376). polars builds the XML, a column at a time."""

from __future__ import annotations

import zipfile
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from textimate.core.errors import TextimateError

MAX_ROWS, MAX_COLUMNS, MAX_CELL_CHARACTERS = 1_048_576, 16_384, 32_767

_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_RELATION = f"{_SCHEMAS}/officeDocument/2006/relationships"
_CONTENT = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_FIXED_PARTS = {
    "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
    '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
    '<Default Extension="xml" ContentType="application/xml"/>'
    f'<Override PartName="/xl/workbook.xml" ContentType="{_CONTENT}.sheet.main+xml"/>'
    f'<Override PartName="/xl/worksheets/sheet1.xml" ContentType="{_CONTENT}.worksheet+xml"/>'
    f'<Override PartName="/xl/styles.xml" ContentType="{_CONTENT}.styles+xml"/></Types>',
    "_rels/.rels": f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">'
    f'<Relationship Id="rId1" Type="{_RELATION}/officeDocument" Target="xl/workbook.xml"/></Relationships>',
    "xl/_rels/workbook.xml.rels": f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">'
    f'<Relationship Id="rId1" Type="{_RELATION}/worksheet" Target="worksheets/sheet1.xml"/>'
    f'<Relationship Id="rId2" Type="{_RELATION}/styles" Target="styles.xml"/></Relationships>',
    "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_RELATION}"><bookViews><workbookView/></bookViews>'
    '<sheets><sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets></workbook>',
    "xl/styles.xml": f'<styleSheet {_MAIN}><numFmts count="2">'
    '<numFmt numFmtId="164" formatCode="yyyy-mm-dd"/>'
    '<numFmt numFmtId="165" formatCode="yyyy-mm-dd hh:mm:ss"/></numFmts><fonts count="2">'
    '<font><sz val="11"/><name val="Calibri"/></font><font><b/><sz val="11"/><name val="Calibri"/></font>'
    '</fonts><fills count="2"><fill><patternFill patternType="none"/></fill>'
    '<fill><patternFill patternType="gray125"/></fill></fills><borders count="1"><border/></borders>'
    '<cellStyleXfs count="1"><xf/></cellStyleXfs><cellXfs count="5"><xf xfId="0"/>'
    '<xf xfId="0" fontId="1" applyFont="1"/><xf xfId="0" numFmtId="164" applyNumberFormat="1"/>'
    '<xf xfId="0" numFmtId="165" applyNumberFormat="1"/><xf xfId="0" numFmtId="1" applyNumberFormat="1"/>'
    '</cellXfs><cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>'
    "</styleSheet>",
}
_BOLD, _DATE, _MOMENT, _WHOLE = 1, 2, 3, 4
_FROZEN_HEADER = (
    '<sheetViews><sheetView workbookViewId="0">'
    '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>'
)
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"} | {
    chr(code): f"_x{code:04X}_" for code in (*range(32), 0xFFFE, 0xFFFF) if chr(code) not in "\t\n\r"
}
_ROWS_AT_ONCE = 20_000
_MAX_SHEET_BYTES = 2_000_000_000


def write_xlsx(frames: Iterable[pl.DataFrame], file: Path) -> None:
    """Write one sheet. Texts are string cells, never formulas or links, and nothing is cut to fit."""
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        for name, xml in _FIXED_PARTS.items():
            with book.open(name, "w") as part:
                part.write((_DECLARATION + xml).encode())
        with book.open("xl/worksheets/sheet1.xml", "w") as sheet:
            written = size = 0
            for frame in frames:
                _check_limits(frame, written)
                if not written:
                    sheet.write(_top(frame).encode())
                    written = 1
                for rows in frame.iter_slices(_ROWS_AT_ONCE):
                    content = _rows(rows, written + 1).encode()
                    written, size = written + rows.height, size + len(content)
                    if size > _MAX_SHEET_BYTES:
                        raise TextimateError("A sheet holds at most 2 GB. Write CSV or Parquet.")
                    sheet.write(content)
            sheet.write(b"</sheetData></worksheet>")


def _check_limits(frame: pl.DataFrame, written: int) -> None:
    if max(written, 1) + frame.height > MAX_ROWS or frame.width > MAX_COLUMNS:
        raise TextimateError(
            f"A sheet holds at most {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns, and this table is larger. "
            "Write CSV or Parquet."
        )
    for series in frame:
        texts = series.alias("text")
        if texts.dtype == pl.String and (texts.str.len_bytes() > MAX_CELL_CHARACTERS).any():
            # Excel counts in UTF-16, where an emoji takes two.
            lengths = texts.str.len_chars() + texts.str.count_matches("[\U00010000-\U0010ffff]")
            for row in (lengths > MAX_CELL_CHARACTERS).arg_true():
                raise TextimateError(
                    f'Row {max(written, 1) + row} of "{series.name}" has {lengths[row]:,} characters, and a '
                    f"cell holds at most {MAX_CELL_CHARACTERS:,}. Write CSV or Parquet, or omit it."
                )


def _top(frame: pl.DataFrame) -> str:
    """The sheet up to its first row of data, with columns as wide as their first values need."""
    shown = ([series.name, *series.head(100).cast(pl.String).drop_nulls()] for series in frame)
    widths = (min(max(map(len, values)) + 2, 60) for values in shown)
    columns = "".join(
        f'<col min="{n}" max="{n}" width="{w}" customWidth="1"/>' for n, w in enumerate(widths, 1)
    )
    names = pl.DataFrame({str(at): [name] for at, name in enumerate(frame.columns)})
    header = _rows(names, 1).replace(' t="inlineStr"', f' s="{_BOLD}" t="inlineStr"')
    return f"{_DECLARATION}<worksheet {_MAIN}>{_FROZEN_HEADER}<cols>{columns}</cols><sheetData>{header}"


def _rows(frame: pl.DataFrame, first: int) -> str:
    data = pl.DataFrame({str(at): series for at, series in enumerate(frame)})
    number = pl.int_range(first, first + pl.len()).cast(pl.String)
    contents = data.select(_content(pl.col(name), dtype).alias(name) for name, dtype in data.schema.items())
    # An empty string keeps a row of missing values from reading back as no row.
    marker = pl.when(pl.all_horizontal(pl.all().is_null())).then(_text(pl.lit("")))
    contents = contents.with_columns(pl.coalesce("0", marker))
    cells = (pl.format(f'<c r="{_letters(at)}{{}}"{{}}</c>', number, pl.nth(at)) for at in range(data.width))
    row = pl.concat_str(pl.format('<row r="{}">', number), *cells, pl.lit("</row>"), ignore_nulls=True)
    return contents.select(row.str.join("")).item()


def _content(value: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """A cell after its address. What Excel would round or cannot hold goes in as text."""
    as_text = _text(value.cast(pl.String))
    if dtype == pl.Boolean:
        return pl.format(' t="b"><v>{}</v>', value.cast(pl.Int8))
    if dtype.is_numeric():
        fits = value.cast(pl.Float64).abs() < (1e15 if dtype.is_integer() else float("inf"))
        cell = pl.format(f' s="{_WHOLE if dtype.is_integer() else 0}"><v>{{}}</v>', value)
    elif dtype == pl.Date or (isinstance(dtype, pl.Datetime) and not dtype.time_zone):
        days = value.dt.epoch("ms") / 86_400_000 + 25_569
        # Excel's calendar is wrong before March 1900, and ends with the year 9999.
        fits = days.is_between(61, 2_958_466, closed="left")
        cell = pl.format(f' s="{_DATE if dtype == pl.Date else _MOMENT}"><v>{{}}</v>', days)
    else:
        return as_text
    return pl.when(fits).then(cell).otherwise(as_text)


def _text(value: pl.Expr) -> pl.Expr:
    literal = value.str.replace_all(r"_(x[0-9A-Fa-f]{4})", "_x005F_$1")
    return pl.format(
        ' t="inlineStr"><is><t xml:space="preserve">{}</t></is>', literal.str.replace_many(_ESCAPES)
    )


def _letters(at: int) -> str:
    return (_letters(at // 26 - 1) if at >= 26 else "") + chr(ord("A") + at % 26)
