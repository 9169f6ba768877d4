from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from textimate.cli import options


def command(
    file: options.File,
    formula: Annotated[
        str, typer.Argument(help='The model, such as "angry ~ arm", or "angry ~ 1" for a share.')
    ],
    width: Annotated[
        float, typer.Option(help="The width wanted, from one end of the 95% interval to the other.")
    ],
    predicted: Annotated[
        list[str] | None,
        typer.Option(metavar="CODES=SCORE", help="The human codes and their column of scores."),
    ] = None,
    measure: Annotated[
        list[str] | None,
        typer.Option(metavar="CODES=NAME_OR_FILE", help="The same with a measure of --text."),
    ] = None,
    text: Annotated[str | None, typer.Option(metavar="COL", help="The column that holds the texts.")] = None,
    term: Annotated[
        str | None, typer.Option(help="The coefficient that matters; by default the first.")
    ] = None,
    family: Annotated[str, typer.Option(help="linear, logit or poisson.")] = "linear",
    cluster: options.Cluster = None,
    weights: Annotated[str | None, typer.Option(metavar="COL", help="Survey weights.")] = None,
    probability: options.Probability = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a report instead of printing.")
    ] = None,
    read: options.Read = None,
) -> None:
    """Forecast how many more texts must be coded for an interval of a given width.

    \b
    Example:
      textimate plan coded/coded.csv "complaint ~ arm" --predicted complaint=score --width 0.12
    """
    from textimate.catalog import measure_named
    from textimate.cli.running import pairs, running
    from textimate.validation.planning import plan

    with running() as run:
        data = run.read(file, read, text, cluster, weights, probability)
        sources: dict[str, Any] = pairs("--predicted", predicted)
        sources |= {codes: measure_named(name) for codes, name in pairs("--measure", measure).items()}
        settings: dict[str, Any] = {"width": width, "predicted": sources, "term": term, "text": text}
        settings |= {"family": family, "cluster": cluster, "weights": weights, "probability": probability}
        forecast = plan(formula, data, **settings)
        if out is None:
            typer.echo(repr(forecast))
        else:
            run.report(forecast, out, "Coding plan", settings | {"formula": formula})
