"""Files and globs as one stream of batches."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from textimate.core.disk import PathLike
from textimate.core.errors import TextimateError
from textimate.core.frames import as_texts
from textimate.files.batches import read_batches
from textimate.files.reading import read
from textimate.scale.columns import free_name, texts_in

BATCH_ROWS = 125_000
_BATCH_BYTES = 16_000_000
_READ_WHOLE_BYTES = 50_000_000


def matching_files(files: PathLike | Sequence[PathLike]) -> list[Path]:
    """The files in the order given, and those of a glob in the order of their names."""
    found: list[Path] = []
    listed = [files] if isinstance(files, str | os.PathLike) else files
    for path in (Path(one).expanduser() for one in listed):
        if path.exists() or not glob.has_magic(str(path)):
            found.append(path)
        elif matches := sorted(glob.glob(str(path), recursive=True)):  # noqa: PTH207
            found += map(Path, matches)
        else:
            raise TextimateError(f"No file matches {path}.")
    if not found:
        raise TextimateError("Name at least one file.")
    return list({file.resolve(): file for file in found}.values())


def table_batches(
    files: Sequence[Path], text: str, rows: int, options: Mapping[str, Any]
) -> Iterator[pl.DataFrame]:
    """Batches of at most `rows` rows, and fewer where texts are long. Several files add a `file` column."""
    names: list[str] = []
    for file in files:
        for batch in _file_batches(file, rows, options, alone=len(files) == 1):
            sizes = texts_in(batch, text, file.name).str.len_bytes()
            names = names or batch.columns
            if odd := set(names) ^ set(batch.columns):
                raise TextimateError(f'{file.name} and {files[0].name} differ in the column "{min(odd)}".')
            batch = batch[names]
            if len(files) > 1:
                batch = batch.with_columns(pl.lit(str(file)).alias(free_name("file", names)))
            pieces = int(sizes.cast(pl.Int64).sum()) // _BATCH_BYTES + 1
            yield from batch.iter_slices(batch.height // pieces + 1) if batch.height else [batch]


def text_batches(
    files: PathLike | Sequence[PathLike], *, text: str, rows: int = BATCH_ROWS, **options: Any
) -> Iterator[pl.Series]:
    """The texts of files of any size, a batch at a time, as `Terms.fit_batches` takes them."""
    for batch in table_batches(matching_files(files), text, rows, options):
        yield as_texts(batch[text])


def _file_batches(file: Path, rows: int, options: Mapping[str, Any], alone: bool) -> Iterator[pl.DataFrame]:
    # Only a whole CSV file shows which of its columns hold numbers and dates.
    is_text = file.suffix.lower() not in (".parquet", ".pq", ".gz")
    if alone and is_text and file.is_file() and file.stat().st_size < _READ_WHOLE_BYTES:
        table = read(file, **options)
        return table.iter_slices(rows) if table.height else iter([table])
    return read_batches(file, rows, **options)
