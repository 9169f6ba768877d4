from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from textimate.cli import options


def command(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Tables, or globs such as 'data/*.csv'.")
    ],
    text: options.Text,
    out: options.OutFile,
    measure: options.Measures = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Score on the Dask cluster with this scheduler.")
    ] = None,
    batch_rows: Annotated[int, typer.Option(help="The most rows to score at a time.")] = 125_000,
    read: options.Read = None,
) -> None:
    """Add a measure's columns to a table of any size.

    The measure is sentiment unless you name others. Run a killed command again, and it resumes.

    Example: textimate score reviews.csv --text review --measure emotions --out scored.csv
    """
    from textimate.catalog import measures_named
    from textimate.cli.running import read_options, running
    from textimate.core.disk import refuse_overwrite
    from textimate.scale.scoring import score

    with running():
        refuse_overwrite(out, *(measure or ()))
        measures = measures_named(measure or ["sentiment"])
        run = score(
            files,
            text=text,
            measures=measures,
            out=out,
            scheduler=scheduler,
            batch_rows=batch_rows,
            **read_options(read),
        )
        typer.echo(run)
