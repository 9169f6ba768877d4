"""Tables in, whatever their format."""

from __future__ import annotations

from pathlib import Path

import polars as pl

from textimate.core.disk import PathLike
from textimate.core.errors import TextimateError


def read(path: PathLike) -> pl.DataFrame:
    """Read a table."""
    file = Path(path).expanduser()
    if not file.exists():
        raise TextimateError(f"There is no file {file}.")
    if file.suffix == ".parquet":
        return pl.read_parquet(file)
    if file.suffix == ".xlsx":
        return pl.read_excel(file)
    return pl.read_csv(file, infer_schema_length=None, try_parse_dates=True)
