"""Tables of any size, some rows at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from textimate.core.disk import PathLike
from textimate.core.errors import TextimateError
from textimate.files.delimited import read_grids
from textimate.files.options import Options
from textimate.files.reading import locate, read, reading_parquet
from textimate.files.records import read_json_lines, stack


def read_batches(path: PathLike, rows: int, **options: Any) -> Iterator[pl.DataFrame]:
    """The rows that `read` gives, in frames of one schema. All but the last have exactly `rows` rows.

    CSV, JSON Lines and Parquet are read in bounded memory, and other formats whole. A column's type depends
    on all of its cells, so CSV cells and dates in JSON Lines stay text here.
    """
    if rows < 1:
        raise TextimateError(f"A batch needs at least one row, not {rows}.")
    return _regroup(_parts(path, rows, options), rows)


def _parts(path: PathLike, rows: int, options: dict[str, Any]) -> Iterator[pl.DataFrame]:
    settled = Options(**options)
    file, kind = locate(path, settled)
    if kind == "delimited":
        yield from (grid.cells for grid in read_grids(file, settled))
    elif kind == "json lines":
        # Any record may bring a new key, so a first pass collects them.
        template = stack(
            [pl.DataFrame(schema=part.schema) for part in read_json_lines(file, settled.encoding)]
        )
        if not template.width:
            raise TextimateError(f"{file.name} is empty.")
        yield from (stack([template, part]) for part in read_json_lines(file, settled.encoding))
    elif kind == "parquet":
        with reading_parquet(file) as scan:
            step = max(rows, 250_000)
            for start in range(0, scan.select(pl.len()).collect().item() or 1, step):
                yield scan.slice(start, step).collect()
    else:
        yield read(file, **options)


def _regroup(parts: Iterable[pl.DataFrame], rows: int) -> Iterator[pl.DataFrame]:
    """An empty table gives one empty batch, so that its columns are known."""
    waiting, started = None, False
    for part in parts:
        waiting = part if waiting is None else pl.concat([waiting, part])
        while waiting.height >= rows:
            yield waiting.head(rows)
            waiting, started = waiting.slice(rows), True
    if waiting is not None and (waiting.height or not started):
        yield waiting
