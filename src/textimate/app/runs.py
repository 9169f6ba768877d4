"""Each run is a textimate command in a child process, so that the app stays quick and a cancel is sure."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path

import polars as pl

from textimate.app import tasks
from textimate.app.coding import Codings
from textimate.app.project import Project, Record
from textimate.app.uploads import Uploads
from textimate.core.errors import TextimateError, check_choice
from textimate.files.writing import write

_AT_ONCE = 2
_READY = {"sentiment": "Sentiment", "emotions": "Emotions", "statistics": "Length and style"}
_CHILD_SETTINGS = {"TEXTIMATE_PROGRESS": "lines", "PYTHONIOENCODING": "utf-8"}


@dataclass(frozen=True)
class Request:
    """A filled form, for an uploaded file or for the table of a coding."""

    task: str
    values: dict[str, list[str]]
    file: int | None = None
    coding: int | None = None


@dataclass
class _Job:
    process: subprocess.Popen[str] | None = None
    cancelled: bool = False
    progress: list[str] = field(default_factory=list)
    lock: threading.Lock = field(default_factory=threading.Lock)


class Runs:
    """A run is recorded as interrupted until it ends, which is then the truth if the app is killed."""

    def __init__(self, project: Project, uploads: Uploads, codings: Codings) -> None:
        self._project, self._uploads, self._codings = project, uploads, codings
        self._jobs: dict[int, _Job] = {}
        self._workers = ThreadPoolExecutor(_AT_ONCE)

    def listed(self) -> list[Record]:
        jobs = dict(self._jobs)
        runs = self._project.rows("SELECT id, task, source, status, started FROM runs ORDER BY id DESC")
        return [run | _state(jobs.get(run["id"])) for run in runs]

    def shown(self, id: int) -> Record:
        state = _state(self._jobs.get(id))
        run = self._project.one("SELECT * FROM runs WHERE id = ?", id) | state
        command = tasks.for_a_terminal(["textimate", *run["arguments"], f"--out=run_{id}_again"])
        return run | {"command": command, "tables": self.tables(run) if run["status"] == "done" else []}

    def measures(self) -> list[Record]:
        """What a form may choose: the ready measures, uploaded ones, and the models that runs have saved."""
        found = dict(_READY)
        for file in self._uploads.listed():
            if file["kind"] == "measure":
                found[str(self._uploads.path(self._uploads.shown(file["id"])))] = file["name"]
        for run in self.listed():
            if run["status"] == "done" and run["task"] in ("extend", "topics"):
                for path in sorted(self.folder(run["id"]).glob("*.tx")):
                    found[str(path)] = f"The {path.stem} of run {run['id']}"
        return [{"value": value, "label": label} for value, label in found.items()]

    def start(self, request: Request) -> Record:
        check_choice("The task", request.task, tasks.TASKS)
        source = (
            self._codings.record(request.coding) if request.coding else self._uploads.shown(request.file or 0)
        )
        name = source["source"] if request.coding else source["name"]
        query = "INSERT INTO runs (task, source, request) VALUES (?, ?, ?) RETURNING id"
        id = self._project.one(query, request.task, name, asdict(request))["id"]
        try:
            arguments = self._prepared(request, source, self.folder(id) / "inputs")
        except TextimateError:
            self.remove(id)
            raise
        self._project.rows("UPDATE runs SET arguments = ? WHERE id = ?", arguments, id)
        self._jobs[id] = _Job()
        self._workers.submit(self._work, id, arguments, request, source)
        return self.shown(id)

    def cancel(self, id: int) -> None:
        if job := self._jobs.get(id):
            with job.lock:
                job.cancelled = True
                self._project.rows(
                    "UPDATE runs SET status = 'cancelled' WHERE id = ? AND status != 'done'", id
                )
                if job.process:
                    job.process.kill()
                    job.process.wait()

    def remove(self, id: int) -> None:
        self.cancel(id)
        self._project.rows("DELETE FROM runs WHERE id = ?", id)
        shutil.rmtree(self.folder(id), ignore_errors=True)

    def close(self) -> None:
        for id in list(self._jobs):
            self.cancel(id)

    def folder(self, id: int) -> Path:
        return self._project.folder / "runs" / str(id)

    def tables(self, run: Record) -> list[str]:
        folder, main = self.folder(run["id"]), tasks.TASKS[run["task"]].table
        paths = [*sorted(folder.glob("*.csv")), *sorted(folder.glob("tables/*.csv"))]
        return sorted((path.relative_to(folder).as_posix() for path in paths), key=lambda name: name != main)

    def _prepared(self, request: Request, source: Record, inputs: Path) -> list[str]:
        """The command, with whatever it reads frozen in files, so that it can be repeated."""
        values = tasks.filled_in(tasks.TASKS[request.task], request.values)
        offered = [measure["value"] for measure in self.measures()]
        if not set(values.get("measure", ())) <= set(offered):
            raise TextimateError("That measure is not in this project. Choose another.")
        if "candidates" in values:
            lines = list(filter(None, map(str.strip, values["candidates"][0].split("\n"))))
            write(pl.DataFrame({"text": lines}), new := inputs / "new_texts.parquet")
            values["candidates"] = [str(new)]
        numeric = [column["name"] for column in source["preview"].get("columns", ()) if column["number"]]
        options = tasks.arguments(request.task, values, numeric)
        if request.coding:
            write(self._codings.merged(source).merged, table := inputs / "coded.parquet")
            return [request.task, str(table), *options]
        reading = [f"--read={key}={value}" for key, value in source["reading"].items()]
        return [request.task, str(self._uploads.path(source)), *options, *reading]

    def _work(self, id: int, arguments: list[str], request: Request, source: Record) -> None:
        job = self._jobs[id]
        try:
            problem = _carry_out(job, [*arguments, f"--out={self.folder(id)}"])
        except (OSError, ValueError) as error:
            problem = f"The run could not start: {error}."
        if problem:
            problem = problem if request.coding else self._uploads.reworded(problem, source)
            problem = tasks.with_labels(problem, tasks.TASKS[request.task])
        try:
            with job.lock:
                if not job.cancelled:
                    query = "UPDATE runs SET status = ?, problem = ? WHERE id = ?"
                    self._project.rows(query, "failed" if problem else "done", problem, id)
        finally:
            del self._jobs[id]


def _state(job: _Job | None) -> Record:
    if job is None or job.cancelled:
        return {}
    return {"status": "running" if job.process else "waiting", "progress": job.progress}


def _carry_out(job: _Job, arguments: list[str]) -> str | None:
    """Run the command to its end, and return what went wrong."""
    with job.lock:
        if job.cancelled:
            return None
        # -P keeps the working folder off the import path.
        process = job.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "textimate", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            env=os.environ | _CHILD_SETTINGS,
        )
    said = []
    with process:
        for line in process.stderr or ():
            if line.startswith("progress\t"):
                job.progress = line.rstrip("\n").split("\t")[1:]
            else:
                said.append(line)
    if process.returncode == 0:
        return None
    _, refused, reason = "".join(["\n", *said]).partition("\nError: ")
    if refused:
        return reason.strip()
    if process.returncode < 0:
        return "The system stopped the run, most likely for want of memory. Try a part of the file."
    return f"The run stopped on a fault in textimate. Please report it, with this:\n\n{''.join(said[-12:])}"
