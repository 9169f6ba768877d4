"""The `textimate` command. Each subcommand is the function `command` in the module of its name."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from textimate.core.errors import TextimateError
from textimate.core.version import __version__

COMMANDS = (
    "demo",
    "app",
    "analyze",
    "score",
    "experiment",
    "sample",
    "codes",
    "validate",
    "plan",
    "regress",
    "extend",
    "topics",
    "extract",
    "judge",
    "taxonomy",
    "track",
    "aspects",
    "stance",
    "brands",
    "conversations",
    "expand",
    "composite",
    "vectors",
    "axis",
    "screen",
    "components",
    "audit",
    "forecast",
    "duplicates",
    "robustness",
    "train",
)


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    app = typer.Typer(
        add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    app.callback()(_root)
    for name in [name for name in COMMANDS if [name] == arguments[:1]] or COMMANDS:
        command = importlib.import_module(f"textimate.cli.{name}").command
        summary = " ".join(command.__doc__.split("\n\n")[0].split())
        app.command(name, short_help=summary, no_args_is_help=name not in ("demo", "app"))(command)
    try:
        app(arguments, prog_name="textimate")
    except TextimateError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"textimate {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """From text to an estimate you can defend. Start with: textimate demo"""
