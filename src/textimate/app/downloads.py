"""What the browser takes away: a report, a table as CSV or xlsx, or all of a run."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path
from typing import Literal

import polars as pl
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from textimate.app.coding import Codings
from textimate.app.runs import Runs
from textimate.core.errors import TextimateError, check_choice
from textimate.core.notices import collected_notices
from textimate.files.reading import read
from textimate.files.writing import write

Ending = Literal["csv", "xlsx"]
_REPORT_POLICY = (
    "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'"
)


class Downloads:
    def __init__(self, runs: Runs, codings: Codings) -> None:
        self._runs, self._codings = runs, codings

    def report(self, id: int) -> FileResponse:
        headers = {"Content-Security-Policy": _REPORT_POLICY}
        return FileResponse(self._finished(id) / "report.html", headers=headers)

    def table(self, id: int, name: str, ending: Ending) -> FileResponse:
        check_choice("The table", name, self._runs.shown(id)["tables"])
        path = self._finished(id) / name
        if ending == "csv":
            return FileResponse(path, filename=path.name)
        with collected_notices():
            return _written(read(path, header=1, separator=",", decimal="."), f"{path.stem}.xlsx")

    def everything(self, id: int) -> FileResponse:
        source, folder = self._finished(id), Path(tempfile.mkdtemp())
        return _once(Path(shutil.make_archive(str(folder / f"run_{id}"), "zip", source)))

    def codes(self, id: int, ending: Ending) -> FileResponse:
        return _written(self._codings.merged(self._codings.record(id)).merged, f"coded.{ending}")

    def _finished(self, id: int) -> Path:
        folder = self._runs.folder(id)
        if self._runs.shown(id)["status"] != "done" or not (folder / "report.html").exists():
            raise TextimateError(f"Run {id} has no report.")
        return folder


def _written(table: pl.DataFrame, name: str) -> FileResponse:
    path = Path(tempfile.mkdtemp()) / name
    try:
        write(table, path)
    except TextimateError:
        shutil.rmtree(path.parent)
        raise
    return _once(path)


def _once(path: Path) -> FileResponse:
    """Send a file from a scratch folder, and then delete that folder."""
    return FileResponse(path, filename=path.name, background=BackgroundTask(shutil.rmtree, path.parent))
