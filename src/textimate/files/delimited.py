"""CSV and its kin: the layout from the head of the file, then the rows, a block at a time."""

from __future__ import annotations

import csv
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.notices import count_of
from textimate.files.decoding import line_count, parsed_ahead, utf8_blocks
from textimate.files.headers import HEAD_ROWS, Grid, Header, header_position, read_header, report_skipped
from textimate.files.options import Options, mend

FORMULA_START = r"\s*[=+\-@]"
"""What makes a spreadsheet run a cell. `write` puts a tab before it, and reading takes the tab off."""

_SEPARATORS = (",", ";", "\t", "|")
_ONE_COLUMN = "\x1f"
_MAX_ROW_BYTES = 100_000_000
_QUOTE, _LINE_FEED, _RETURN = b'"\n\r'


@dataclass(frozen=True)
class Layout:
    """How a file is laid out. `top` counts the lines before its first row of data."""

    source: str
    separator: str
    spaced: bool
    header: Header
    top: int

    @property
    def schema(self) -> dict[str, type[pl.String]]:
        return {str(at): pl.String for at in range(len(self.header.cells))}


def read_grids(file: Path, options: Options) -> Iterator[Grid]:
    """The file's cells as text, in one or more parts."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * _MAX_ROW_BYTES))
    blocks = utf8_blocks(file, options.encoding)
    first = next(blocks, b"")
    lines = first.splitlines(keepends=True)
    layout = find_layout(lines, file.name, options)
    for cells in _parse(chain([first[sum(map(len, lines[: layout.top])) :]], blocks), layout):
        cell = pl.all()
        if cells.select(pl.any_horizontal(cell.str.starts_with("\t").any())).item():
            cell = cell.str.replace(rf"^\t({FORMULA_START})", "$1")
        cells = cells.select(pl.when(pl.all() != "").then(cell))
        cells.columns = layout.header.names
        yield Grid(cells, layout.header, layout.separator)


def find_layout(lines: Sequence[bytes], source: str, options: Options) -> Layout:
    """Work out the separator and the header from the first lines."""
    if not any(line.strip() for line in lines):
        raise TextimateError(f"{source} is empty.")
    separator, start = options.separator, 0
    if (hint := lines[0].rstrip(b"\r\n").strip(b'"')).lower().startswith(b"sep=") and len(hint) == 5:
        separator, start = separator or chr(hint[4]), 1
    start = options.header - 1 if options.header else start
    if start >= len(lines) or (options.header and not lines[start].strip()):
        raise TextimateError(f"Line {start + 1} of {source} holds no column names.")
    head = lines[start : start + 100 * HEAD_ROWS]
    separator, position = _choose(head, [separator] if separator else _SEPARATORS, options.header is None)
    rows, ends = _head_rows(head, separator)
    report_skipped(rows[:position], source)
    spaced = 2 * sum(cell.startswith(" ") for cell in rows[position]) >= len(rows[position]) > 1
    if spaced:
        rows, ends = _head_rows(head, separator, spaced=True)
    header = Header([""] * len(rows[position]), 0) if options.header == 0 else read_header(rows[position:])
    layout = Layout(source, separator, spaced, header, start + ends[position + header.height])
    # An open quote in the header would swallow rows, so the header passes the strict parser too.
    first = start + ends[position]
    _parse_carefully(b"".join(lines[first : layout.top]), replace(layout, top=first), final=True)
    return layout


def _choose(head: Sequence[bytes], separators: Sequence[str], find_header: bool) -> tuple[str, int]:
    """The separator and header under which most rows are as wide as the header."""
    choices = []
    text = b"".join(head[:HEAD_ROWS])
    for separator in [each for each in separators if each.encode() in text] or separators[:1]:
        rows, _ = _head_rows(head, separator)
        first = next((at for at, row in enumerate(rows) if "".join(row).strip()), 0)
        for position in (header_position(rows) if find_header else first, first):
            names, below = rows[position], [row for row in rows[position + 1 :] if "".join(row).strip()]
            agreement = sum(len(row) == len(names) for row in below) / len(below) if below else 0.0
            # Sentences in a single column have commas too, and a space after each.
            is_prose = len(rows[first]) == 1 and separator != "\t" and any(c[:1] == " " for c in names[1:])
            if len(names) > 1 and (position == first or (agreement > 0.6 and not is_prose)):
                # Under a wrong separator the true header is one cell, and would pass for a title.
                merit = (agreement > 0.6, len(rows[first]) > 1, agreement, len(names))
                choices.append((merit, separator, position))
    if not choices:
        return (_ONE_COLUMN if len(separators) > 1 else separator), first
    return max(choices, key=lambda choice: choice[0])[1:]


def _head_rows(
    lines: Sequence[bytes], separator: str, *, spaced: bool = False
) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the number of lines before each."""
    reader = csv.reader(map(bytes.decode, lines), delimiter=separator, skipinitialspace=spaced)
    rows, ends = [], [0]
    for row in islice(reader, HEAD_ROWS):
        rows.append(row)
        ends.append(reader.line_num)
    return rows, ends


def _parse(blocks: Iterator[bytes], layout: Layout) -> Iterator[pl.DataFrame]:
    rest = b""
    for block, parsed in parsed_ahead(blocks, partial(_parse_quickly, layout=layout)):
        data = rest + block
        if rest:  # The block began inside a quoted cell, so what was parsed ahead is void.
            parsed = _parse_quickly(data, layout)
        cells, rest = parsed or _parse_carefully(data, layout, final=False)
        yield cells
        layout = replace(layout, top=layout.top + line_count(data) - line_count(rest))
        if len(rest) > _MAX_ROW_BYTES:
            break
    if rest:
        yield _parse_carefully(rest, layout, final=True)[0]
        if len(rest) > _MAX_ROW_BYTES:
            raise _open_quote(layout, layout.top + 1)


def _parse_quickly(data: bytes, layout: Layout) -> tuple[pl.DataFrame, bytes] | None:
    """polars pads short rows and drops stray quotes in silence, so it gets only what is well formed."""
    end = 0 if layout.spaced else _well_formed_length(data, layout)
    if not end or data.startswith("\ufeff".encode()):
        return None
    with suppress(pl.exceptions.PolarsError):
        # The empty line keeps polars from taking the first bytes for a compressed file.
        cells = pl.read_csv(
            b"\n" + data[:end],
            skip_lines=1,
            has_header=False,
            schema=layout.schema,
            separator=layout.separator,
        )
        if not _has_blank_row(cells):
            return cells, data[end:]
    return None


def _has_blank_row(cells: pl.DataFrame) -> bool:
    for name in cells.columns:
        blank = cells[name].str.strip_chars().fill_null("") == ""
        if not blank.any():
            return False
        cells = cells.filter(blank)
    return True


def _well_formed_length(data: bytes, layout: Layout) -> int:
    """The length of the whole rows in `data`, or 0 unless they all follow RFC 4180 and match the header."""
    separator, width = ord(layout.separator), len(layout.header.cells)
    text = np.frombuffer(b"\n" + data + b"\0", np.uint8)
    found = np.flatnonzero((text == separator) | (text == _QUOTE) | (text == _LINE_FEED) | (text == _RETURN))[
        1:
    ]
    is_quote = text[found] == _QUOTE
    opening, closing = found[is_quote][::2], found[is_quote][1::2]
    outside = found[~(is_quote | np.logical_xor.accumulate(is_quote))]
    is_return = text[outside] == _RETURN
    cell_ends = outside[~is_return]
    row_ends = np.flatnonzero(text[cell_ends] == _LINE_FEED)
    well_formed = (
        len(row_ends) > 0
        and (np.diff(row_ends, prepend=-1) == width).all()
        and (text[outside[is_return] + 1] == _LINE_FEED).all()
        and np.isin(text[opening - 1], (separator, _QUOTE, _LINE_FEED)).all()
        and np.isin(text[closing + 1], (separator, _QUOTE, _LINE_FEED, _RETURN, 0)).all()
    )
    return int(cell_ends[row_ends[-1]]) if well_formed else 0


def _parse_carefully(data: bytes, layout: Layout, *, final: bool) -> tuple[pl.DataFrame, bytes]:
    """Row by row, with line numbers. A row whose quote is still open is left for the next block."""
    lines = data.splitlines(keepends=True)
    rows, done = [], 0
    while done < len(lines):
        start, remaining = done, (lines[at].decode() for at in range(done, len(lines)))
        reader = csv.reader(
            remaining, delimiter=layout.separator, skipinitialspace=layout.spaced, strict=True
        )
        try:
            for row in reader:
                if not _is_empty(row, lines[done]):
                    rows.append(_fitted(row, layout, layout.top + done + 1))
                done = start + reader.line_num
        except csv.Error as error:
            if "end of data" in str(error) and not final:
                break
            if layout.separator not in ("\t", _ONE_COLUMN):
                raise _open_quote(layout, layout.top + done + 1) from error
            # Tab-separated files are often written with no quoting, so there a stray quote is text.
            row = lines[done].decode().rstrip("\r\n").split(layout.separator)
            done += 1
            rows.append(_fitted(row, layout, layout.top + done))
    columns = dict(zip(layout.schema, zip(*rows, strict=True), strict=False))
    return pl.DataFrame(columns or None, schema=layout.schema), b"".join(lines[done:])


def _is_empty(row: Sequence[str], line: bytes) -> bool:
    """Bare separators are an empty row. One quoted cell among them marks a row of missing values."""
    if any(map(str.strip, row)):
        return False
    return _QUOTE not in line or (not any(row) and line.count(_QUOTE) == 2 * len(row) > 2)


def _fitted(row: list[str], layout: Layout, line: int) -> list[str]:
    """A row may differ from the header only by empty or unnamed cells at its end."""
    names = layout.header.cells
    if len(row) == len(names):
        return row
    if "".join(row[len(names) :]).strip() or any(names[len(row) :]) or not any(names):
        raise TextimateError(
            f"Line {line} of {layout.source} has {count_of(len(row), 'cell')}, but the header has "
            f"{len(names)}. Mend the line: a text that holds {layout.separator!r} or a line break must be in "
            f"double quotes. If the column names stand on that line, {mend('header', line)}."
        )
    return (row + [""] * len(names))[: len(names)]


def _open_quote(layout: Layout, line: int) -> TextimateError:
    return TextimateError(
        f"Line {line} of {layout.source} opens a quote that does not close at the end of its cell. "
        'Close it, and write a quote inside a text twice, as in "a ""good"" day".'
    )
