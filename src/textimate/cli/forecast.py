from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from textimate.cli import options


def command(
    model: Annotated[Path, typer.Argument(help="A forecaster.tx that audit saved.")],
    file: options.File,
    out: options.OutFile,
    read: options.Read = None,
) -> None:
    """Forecast new texts or products with the best model of an audit.

    Example: textimate forecast audit/forecaster.tx new_reviews.csv --out forecasts.csv
    """
    from textimate.catalog import load
    from textimate.cli.running import running
    from textimate.core.disk import refuse_overwrite
    from textimate.core.errors import TextimateError
    from textimate.files.writing import write
    from textimate.scale.columns import renamed_apart
    from textimate.studies.auditing.forecaster import Forecaster

    with running() as run:
        refuse_overwrite(out, file, model)
        if not isinstance(forecaster := load(model), Forecaster):
            raise TextimateError(
                f"{model} holds a {type(forecaster).__name__}, and not an audit's forecaster."
            )
        data = run.read(file, read)
        forecasts = forecaster.predict(data)
        write(
            forecasts if forecaster.unit else data.hstack(renamed_apart(forecasts, "forecast", data.columns)),
            out,
        )
        typer.echo(
            f"Wrote {forecasts['prediction'].count():,} forecasts of {forecaster.outcome_.column} to {out}"
        )
