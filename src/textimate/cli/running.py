"""What every command does around its one library call. Commands import this inside their function."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import typer

from textimate.core.errors import TextimateError, suggest
from textimate.core.frames import column
from textimate.core.notices import collected_notices
from textimate.core.results import Result
from textimate.files.reading import read


@dataclass
class Run:
    """One command's inputs and notices, which its report records."""

    notices: list[str]
    inputs: list[Path]

    def read(self, file: Path, options: Sequence[str] | None, *columns: str | None) -> pl.DataFrame:
        """Read a table with the `--read` options, and check that it has the named columns."""
        data = read(file, **read_options(options))
        for name in columns:
            if name is not None:
                column(data, name, file.name)
        self.inputs.append(file)
        return data

    def report(self, result: Result, out: Path, title: str, settings: Mapping[str, Any]) -> None:
        """Write the result's folder, and print its findings."""
        from textimate.studies.folder import write_report

        page = write_report(
            result, out, title=title, inputs=self.inputs, settings=settings, notices=self.notices
        )
        for section in result.sections():
            if section.finding:
                typer.echo(f"{section.title}: {section.finding}")
            for caution in section.cautions:
                typer.echo(f"  Caution: {caution}")
        typer.echo(f"\nReport: {page}")


@contextmanager
def running() -> Iterator[Run]:
    """Gather a command's notices, and print them when it ends."""
    with collected_notices() as notices:
        try:
            yield Run(notices, [])
        finally:
            for message in notices:
                typer.echo(f"Notice: {message}", err=True)


def pairs(option: str, items: Sequence[str] | None) -> dict[str, str]:
    """The values of a repeated KEY=VALUE option."""
    for item in items or ():
        if "=" not in item:
            raise TextimateError(f'{option} takes KEY=VALUE, but got "{item}".')
    return dict(item.split("=", 1) for item in items or ())


def read_options(items: Sequence[str] | None) -> dict[str, Any]:
    known = list(inspect.signature(read).parameters)[1:]
    options: dict[str, Any] = pairs("--read", items)
    for key, value in options.items():
        if key not in known:
            raise TextimateError(f'--read has no setting "{key}". {suggest(key, known)}')
        if key == "header" and value.isdecimal():
            options[key] = int(value)
    return options
