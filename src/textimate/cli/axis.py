from __future__ import annotations

from typing import Annotated

import typer

from textimate.cli import options


def command(
    file: options.File,
    text: options.Text,
    low: Annotated[list[str], typer.Option(metavar="TEXT", help="An anchor text for -1. May be repeated.")],
    high: Annotated[list[str], typer.Option(metavar="TEXT", help="An anchor text for 1. May be repeated.")],
    out: options.Out,
    name: Annotated[str, typer.Option(help="The score's column.")] = "axis",
    alternative: Annotated[
        list[str] | None,
        typer.Option(metavar="LOW=HIGH", help="Another wording of the two ends. May be repeated."),
    ] = None,
    read: options.Read = None,
) -> None:
    """Place texts between two anchors, and check how much the anchors' wording matters.

    DIR/axis.tx is a measure for score, analyze and track.

    Example: textimate axis ads.csv --text ad --low "It is cheap" --high "It is luxurious" --out axis
    """
    from textimate.cli.running import pairs, running
    from textimate.measures.axis import SemanticAxis

    with running() as run:
        others = list(pairs("--alternative", alternative).items())
        result = SemanticAxis(low, high, name=name).check(run.read(file, read, text)[text], others)
        run.report(result, out, f'The axis "{name}"', {"text": text, "low": low, "high": high})
