from __future__ import annotations

from typing import Annotated, Any

import typer

from textimate.cli import options
from textimate.cli.sample import Period


def command(
    file: options.File,
    human: Annotated[
        list[str],
        typer.Option(
            metavar="COL[=ITS]",
            help="Human codes, and the column of --measure for them if named otherwise. May be repeated.",
        ),
    ],
    out: options.Out,
    predicted: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COL", help="Scores or labels: COL, CODES=COL, or a pattern like 'llm_{}'. Repeatable."
        ),
    ] = None,
    measure: options.Measures = None,
    text: Annotated[
        str | None, typer.Option(metavar="COL", help="The texts, for --measure and to show misses.")
    ] = None,
    probability: options.Probability = None,
    cluster: options.Cluster = None,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="Test whether the error differs by this. May be repeated."),
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="COL", help="Test whether the error differs by period.")
    ] = None,
    period: Period = "auto",
    coder: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="One coder's own codes. May be repeated.")
    ] = None,
    kind: Annotated[str | None, typer.Option(help="Read numeric codes as 'classes' or as a 'score'.")] = None,
    threshold: Annotated[
        float | None, typer.Option(help="The score from which a text counts as a yes.")
    ] = None,
    positive: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The label that a high score stands for.")
    ] = None,
    seed: options.Seed = 0,
    read: options.Read = None,
) -> None:
    """Check measures against human codes: accuracy, calibration, error by group, and the worst misses.

    \b
    Example:
      textimate validate coded.csv --human complaint --predicted score --text answer --by arm --out check
    """
    from pathlib import Path

    from textimate.catalog import measure_named
    from textimate.cli.running import pairs, running
    from textimate.core.errors import TextimateError
    from textimate.validation.pairing import named_sources
    from textimate.validation.validate import validate

    if not predicted and not measure:
        raise TextimateError("Name what to check: a column with --predicted, or a measure with --measure.")
    with running() as run:
        data = run.read(file, read, text, probability, cluster, time, *(by or ()))
        named = (item.partition("=") if item not in data.columns else (item, "", "") for item in human)
        codes = {code: its or code for code, _, its in named}
        mapped = [item for item in predicted or () if "=" in item and item not in data.columns]
        sources = named_sources([item for item in predicted or () if item not in mapped], [])
        sources |= named_sources(pairs("--predicted", mapped), list(codes))
        for name in measure or ():
            sources[name if Path(name).stem in {*sources, *codes} else Path(name).stem] = measure_named(name)
        settings: dict[str, Any] = {"text": text, "probability": probability, "cluster": cluster, "by": by}
        settings |= {"time": time, "period": period, "coders": coder, "kind": kind, "seed": seed}
        settings |= {"threshold": threshold, "positive": positive}
        found = validate(data, codes, sources, **settings)
        run.report(found, out, "Validation", settings | {"human": codes, "predicted": sources})
