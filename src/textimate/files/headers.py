"""Where a table starts and what its columns are called, from the first rows of a file or a sheet."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, islice, zip_longest
from typing import TypeAlias

import polars as pl

from textimate.core.notices import count_of, notice
from textimate.files.options import mend

Row: TypeAlias = Sequence[str]

HEAD_ROWS = 100
VALUE = re.compile(r"\s*[-+−]?[\d.,]*\d[\d.,:/ T-]*(?:[eE][-+]?\d+)?\s*")
"""A cell that holds a number or a date in figures, which column names rarely do."""

_MOST_TITLES = 10
_QUALTRICS_STAMPS = {"StartDate", "EndDate", "RecordedDate"}
_SURVEYMONKEY_FILLERS = {"", "Response", "Open-Ended Response"}


@dataclass(frozen=True)
class Header:
    """The column names as written (`cells`), and how many rows they take."""

    cells: list[str]
    height: int = 1
    wording: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return distinct_names(self.cells)

    @property
    def questions(self) -> dict[str, str]:
        pairs = zip(self.names, self.wording, strict=False)
        return {name: wording.strip() for name, wording in pairs if wording.strip()}


@dataclass(frozen=True)
class Grid:
    """The cells under a header. They are text, except where the file itself stores numbers."""

    cells: pl.DataFrame
    header: Header
    separator: str = ""


def header_position(rows: Sequence[Row]) -> int:
    """The first row that is not empty, unless rows of titles or notes stand above a much fuller one."""
    counts = [sum(bool(cell.strip()) for cell in row) for row in rows]
    first = next((at for at, count in enumerate(counts) if count), 0)
    filled = sorted(count for count in counts if count)
    if not filled:
        return first
    for at in range(first, min(len(rows), first + _MOST_TITLES)):
        if counts[at] > 1 and read_header(rows[at:]).height > 1:
            return at
        if counts[at] > 2:
            break
    # pandas and R leave the name of their row numbers empty.
    if len(rows[first]) == max(map(len, rows)) == 2 and rows[first][1].strip():
        return first
    usual, above = filled[len(filled) * 3 // 4], counts[first]
    for at in range(first + 1, len(rows)):
        stands_out = counts[at] >= 2 * above or (counts[at] > above and not counts[at - 1])
        is_named = not any(map(VALUE.fullmatch, rows[at])) or rows[first][0].startswith("# ")
        if stands_out and counts[at] >= usual and is_named:
            return at
        above = max(above, counts[at])
    return first


def read_header(rows: Sequence[Row]) -> Header:
    """The header that starts at the first of these rows. Survey tools write two or three rows."""
    below = (at for at, row in enumerate(rows) if at and "".join(row).strip())
    places = [0, *islice(below, 2)]
    names, second, third = [*([cell.strip() for cell in rows[at]] for at in places), [], []][:3]
    if _holds_import_ids(second):
        return Header(names, places[1] + 1)
    if not second:
        return Header(names)
    pairs = list(zip_longest(names, second, fillvalue=""))[: len(names)]
    height = places[2 if _holds_import_ids(third) else 1] + 1
    if ("V1", "ResponseID") in pairs:
        return Header([real if re.fullmatch(r"V\d+", name) else name for name, real in pairs], height, second)
    stamps = [wording for name, wording in pairs if name in _QUALTRICS_STAMPS]
    if _holds_import_ids(third) or (len(stamps) > 1 and all(re.fullmatch(r"\D{3,}", s) for s in stamps)):
        return Header(names, height, second)
    has_no_id = any(name.replace(" ", "").lower() == "respondentid" and not cell for name, cell in pairs)
    if has_no_id or (
        not second[0] and ("Open-Ended Response" in second or ("Response" in second and "" in names))
    ):
        return _surveymonkey(pairs, height)
    return Header(names)


def report_skipped(rows: Sequence[Row], source: str) -> None:
    """Tell the user of the rows above the header, unless they are empty."""
    skipped = [text for row in rows if (text := " ".join(row).strip())]
    if skipped:
        notice(
            f"{source}: skipped {count_of(len(skipped), 'row')} above the column names, "
            f'from "{skipped[0][:60]}". '
            f"To name the header's line yourself, {mend('header', 1)}."
        )


def distinct_names(cells: Iterable[str]) -> list[str]:
    """An empty name becomes column_3, by its place. A repeated one gets _2, _3 and so on."""
    wanted = [unicodedata.normalize("NFC", cell) or f"column_{at}" for at, cell in enumerate(cells, 1)]
    taken, copies, names = set(wanted), dict.fromkeys(wanted, 0), []
    for name in wanted:
        copies[name] += 1
        while copies[name] > 1 and f"{name}_{copies[name]}" in taken:
            copies[name] += 1
        names.append(name if copies[name] == 1 else f"{name}_{copies[name]}")
        taken.add(names[-1])
    return names


def _holds_import_ids(row: Row) -> bool:
    return any(cell.startswith(('{"ImportId"', "{'ImportId'")) for cell in row)


def _surveymonkey(pairs: Sequence[tuple[str, str]], height: int) -> Header:
    """A question stands once, over its first column. Its choices stand in the second row."""
    questions: Iterable[str] = accumulate([name for name, _ in pairs], lambda last, name: name or last)
    names = [
        f"{question} - {choice}"
        if choice not in _SURVEYMONKEY_FILLERS
        else question
        if name or choice
        else ""
        for question, (name, choice) in zip(questions, pairs, strict=True)
    ]
    return Header(
        names, height, [name if choice else "" for name, (_, choice) in zip(names, pairs, strict=True)]
    )
