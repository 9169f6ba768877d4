from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from textimate.cli import options


def command(
    file: options.File,
    text: options.Text,
    time: Annotated[str, typer.Option(metavar="COL", help="The column of dates or times.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the report and the panel.")] = Path(
        "tracking"
    ),
    by: options.By = None,
    period: options.Period = "auto",
    zone: Annotated[
        str | None, typer.Option(help="The time zone whose days count, such as America/New_York.")
    ] = None,
    measure: Annotated[
        str | None,
        typer.Option(
            metavar="NAME_OR_FILE",
            help="sentiment (the default), emotions, a dictionary file or a saved measure.",
        ),
    ] = None,
    score: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="Follow this column of earlier scores instead. May be repeated."),
    ] = None,
    query: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]QUERY",
            help='Build an index instead, as in "epu=economy AND policy NEAR uncertain*". May be repeated.',
        ),
    ] = None,
    source: Annotated[
        str | None,
        typer.Option(metavar="COL", help="Normalise the index by this column, such as the newspaper."),
    ] = None,
    event: Annotated[
        str | None, typer.Option(metavar="DATE", help="The first moment that counts as after.")
    ] = None,
    control: Annotated[
        list[str] | None,
        typer.Option(metavar="GROUP", help="A group that the event did not touch. May be repeated."),
    ] = None,
    human: Annotated[
        str | None,
        typer.Option(metavar="COL", help="Human codes from before and after, to correct the event's effect."),
    ] = None,
    probability: options.Probability = None,
    fundamental: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="A column to partial out. May be repeated.")
    ] = None,
    fundamentals: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A table of those, with the --time column and perhaps --by."),
    ] = None,
    weights: Annotated[str | None, typer.Option(metavar="COL", help="Each row's weight.")] = None,
    population: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Shares to weight to, in the columns variable, level and share."),
    ] = None,
    false_alarms: Annotated[
        float, typer.Option(help="The share of ordinary periods that may raise an alert.")
    ] = 0.01,
    read: options.Read = None,
) -> None:
    """Follow any measure over time, with alerts, indices and the effect of an event.

    Example: textimate track tweets.csv --text tweet --time date --by brand --event 2024-03-01 --out tracking
    """
    from textimate.catalog import measure_named
    from textimate.cli.running import running
    from textimate.core.errors import TextimateError
    from textimate.measures.query import Query
    from textimate.studies.tracking.events import Event
    from textimate.studies.tracking.study import track

    with running() as run:
        if (
            sum(map(bool, (measure, score, query))) > 1
            or (weights and population)
            or (fundamental and fundamentals)
        ):
            raise TextimateError(
                "Give only one of --measure, --score and --query; of --weights and --population; and "
                "of --fundamental and --fundamentals."
            )
        if event is None and (control or human or probability):
            raise TextimateError("--control, --human and --probability need --event.")
        data = run.read(
            file, read, text, time, by, source, human, probability, weights, *score or (), *fundamental or ()
        )
        queries = {name or one: one for name, _, one in (item.rpartition("=") for item in query or ())}
        settings: dict[str, Any] = {
            "text": text,
            "time": time,
            "by": by,
            "period": period,
            "zone": zone,
            "source": source,
            "false_alarms": false_alarms,
        }
        settings["event"] = event and Event(event, control or (), human, probability)
        settings["weights"] = run.read(population, None) if population else weights
        result = track(
            data,
            measure=score or (Query(queries) if queries else measure_named(measure or "sentiment")),
            fundamentals=run.read(fundamentals, None) if fundamentals else fundamental,
            **settings,
        )
        run.report(result, out, f'Tracking "{text}"' + f" by {by}" * bool(by), settings)
