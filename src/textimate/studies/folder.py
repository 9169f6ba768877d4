"""The folder that a workflow leaves: the page, every figure as JSON, and the tables."""

from __future__ import annotations

import json
import platform
import re
from collections.abc import Iterator, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import polars as pl

from textimate.core.contract import Estimator
from textimate.core.disk import PathLike, atomic, file_hash, refuse_overwrite
from textimate.core.results import Result, plain
from textimate.core.sections import Section
from textimate.core.version import __version__
from textimate.files.writing import write
from textimate.report.page import render_page

_RECORDED_PACKAGES = ("numba", "numpy", "onnxruntime", "polars", "scikit-learn", "scipy", "vaderSentiment")


def write_report(
    result: Result,
    out: PathLike,
    *,
    title: str | None = None,
    inputs: Sequence[PathLike] = (),
    settings: Mapping[str, Any] | None = None,
    notices: Sequence[str] = (),
) -> Path:
    """Write report.html, results.json and the tables of any result into `out`, and return the page's path.

    `inputs` are the files that the result came from: their hashes are recorded, and none is overwritten.
    """
    folder = Path(out).expanduser()
    sections = list(result.sections())
    if notices:
        sections.insert(1, Section("Notices", cautions=list(notices)))
    record: dict[str, Any] = {
        "versions": _versions(),
        "inputs": [{"file": Path(path).name, "sha256": file_hash(path)} for path in inputs],
        "settings": plain(settings or {}),
        "notices": list(notices),
        "results": result.to_dict(),
    }
    tables = _table_files(sections)
    record["tables"] = list(tables)
    source = ", ".join(Path(path).name for path in inputs)
    contents: dict[str, pl.DataFrame | Estimator | str] = {
        **tables,
        **result.files(),
        "results.json": json.dumps(record, indent=1, ensure_ascii=False, allow_nan=False),
        "report.html": render_page(
            title or sections[0].title, sections, subtitle=source and f"From {source}"
        ),
    }
    for name in contents:
        refuse_overwrite(folder / name, *inputs)
    for old in _earlier_tables(folder):
        if not any(old.samefile(Path(path).expanduser()) for path in inputs):
            old.unlink()
    for name, content in contents.items():
        if isinstance(content, pl.DataFrame):
            write(content, folder / name)
        elif isinstance(content, Estimator):
            content.save(folder / name)
        else:
            with atomic(folder / name) as scratch:
                scratch.write_text(content, encoding="utf-8")
    return folder / "report.html"


def file_stem(caption: str) -> str:
    """A caption, which may hold users' column names, as a safe file name."""
    return "_".join(re.findall(r"[^\W_]+", caption.lower()))[:60] or "table"


def _earlier_tables(folder: Path) -> list[Path]:
    """The tables of an earlier report here, which would otherwise pass for this one's."""
    try:
        listed = json.loads((folder / "results.json").read_bytes())["tables"]
        return [file for file in folder.glob("tables/*.csv") if f"tables/{file.name}" in listed]
    except (OSError, ValueError, KeyError, TypeError):
        return []


def _table_files(sections: Sequence[Section]) -> dict[str, pl.DataFrame]:
    files: dict[str, pl.DataFrame] = {}
    for caption, table in _tables(sections):
        name = f"tables/{file_stem(caption)}.csv"
        files[name.replace(".csv", f"_{len(files) + 1}.csv") if name in files else name] = table
    return files


def _tables(sections: Sequence[Section]) -> Iterator[tuple[str, pl.DataFrame]]:
    for section in sections:
        yield from section.tables.items()
        yield from _tables(section.details)


def _versions() -> dict[str, str]:
    packages = {package: metadata.version(package) for package in _RECORDED_PACKAGES}
    return {"textimate": __version__, "python": platform.python_version(), **packages}
