"""Tables out, whole or not at all."""

from __future__ import annotations

from textimate.core.disk import PathLike, atomic
from textimate.core.frames import Frame, as_frame


def write(data: Frame, path: PathLike) -> None:
    """Write a table in the format that the path's ending names."""
    frame = as_frame(data)
    with atomic(path) as scratch:
        writers = {".parquet": frame.write_parquet, ".xlsx": frame.write_excel}
        writers.get(scratch.suffix, frame.write_csv)(scratch)  # type: ignore[operator]
