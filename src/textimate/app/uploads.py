"""The tables, dictionaries and saved measures that the user drops in."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Literal

import polars as pl
from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from textimate.app.preview import preview
from textimate.app.project import Project, Record
from textimate.catalog import measure_named
from textimate.core.disk import atomic
from textimate.core.errors import TextimateError, check_choice
from textimate.core.notices import collected_notices
from textimate.files.lexicons import LEXICON_SUFFIXES
from textimate.files.reading import KINDS, questions, read
from textimate.files.writing import write
from textimate.studies.example import example

Kind = Literal["table", "measure"]
ENDINGS = {"table": tuple(KINDS), "measure": tuple(dict.fromkeys((".tx", *LEXICON_SUFFIXES)))}
_READING = ("sheet", "header", "separator", "decimal", "dates", "encoding", "labels")
_HOW_TO_SET = re.compile(r"pass ([^(]+) \(on the command line, --read [^)]*\)")


class Uploads:
    def __init__(self, project: Project) -> None:
        self._project = project

    def listed(self) -> list[Record]:
        files = self._project.rows("SELECT id, kind, name, preview FROM files ORDER BY id DESC")
        return [file | {"preview": {"rows": file["preview"].get("rows")}} for file in files]

    def shown(self, id: int) -> Record:
        return self._project.one("SELECT * FROM files WHERE id = ?", id)

    async def add(self, request: Request, name: str, kind: Kind = "table") -> Record:
        file = self._recorded(name, kind)
        with atomic(self.path(file)) as scratch, scratch.open("wb") as stream:
            async for block in request.stream():
                stream.write(block)
        return await run_in_threadpool(self._looked_at if kind == "table" else self._as_measure, file)

    def add_example(self) -> Record:
        file = self._recorded("Synthetic café survey.csv", "table")
        write(example().drop("complaint"), self.path(file))
        return self._looked_at(file)

    def read_again(self, id: int, reading: dict[str, str]) -> Record:
        """Settle what the file leaves open. A table that cannot be read is kept, so that this can mend it."""
        options: dict[str, Any] = {key: value for key, value in reading.items() if value}
        for key in options:
            check_choice("A setting", key, _READING)
        if options.get("header", "").isdecimal():
            options["header"] = int(options["header"])
        return self._looked_at(self.shown(id) | {"reading": options})

    def remove(self, id: int) -> None:
        file = self._project.one("DELETE FROM files WHERE id = ? RETURNING *", id)
        self.path(file).unlink(missing_ok=True)

    def path(self, file: Record) -> Path:
        """Made of the file's number and a known ending, and never of its name."""
        return self._project.folder / "files" / f"{file['kind']}_{file['id']}{file['ending']}"

    def table(self, file: Record) -> pl.DataFrame:
        return read(self.path(file), **file["reading"])

    def reworded(self, message: str, file: Record) -> str:
        """A message of the library's, with the file's name and the settings as the page shows them."""
        message = message.replace(str(self.path(file)), self.path(file).name)
        message = message.replace(self.path(file).name, file["name"])
        return _HOW_TO_SET.sub(r'set \1 under "How the file is read"', message)

    def _recorded(self, name: str, kind: Kind) -> Record:
        known = (ending + packed for ending in ENDINGS[kind] for packed in ("", ".gz"))
        if not (ending := next(filter(name.lower().endswith, known), None)):
            raise TextimateError(f"{name} is not a kind of file that fits here: {', '.join(ENDINGS[kind])}.")
        unfinished = {"problem": "The upload did not finish. Remove this file, and drop it in again."}
        query = "INSERT INTO files (kind, name, ending, preview) VALUES (?, ?, ?, ?) RETURNING *"
        return self._project.one(query, kind, name, ending, unfinished)

    def _looked_at(self, file: Record) -> Record:
        try:
            with collected_notices() as notices:
                seen = preview(self.table(file), questions(self.path(file), **file["reading"]))
            seen["notices"] = [self.reworded(message, file) for message in notices]
        except TextimateError as error:
            seen = {"problem": self.reworded(str(error), file)}
        query = "UPDATE files SET reading = ?, preview = ? WHERE id = ? RETURNING *"
        return self._project.one(query, file["reading"], seen, file["id"])

    def _as_measure(self, file: Record) -> Record:
        try:
            with collected_notices():
                measure_named(str(self.path(file)))
        except TextimateError as error:
            self.remove(file["id"])
            raise TextimateError(self.reworded(str(error), file)) from error
        return self._project.one("UPDATE files SET preview = '{}' WHERE id = ? RETURNING *", file["id"])
