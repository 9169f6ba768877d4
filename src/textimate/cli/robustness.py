from __future__ import annotations

from typing import Annotated, Any

import typer

from textimate.cli import options


def command(
    file: options.File,
    text: options.Text,
    by: Annotated[str, typer.Option(metavar="COL", help="The column of groups.")],
    out: options.Out,
    group: Annotated[
        list[str] | None,
        typer.Option(help="Twice, where there are more than two: the first less the second."),
    ] = None,
    measure: Annotated[
        str,
        typer.Option(
            metavar="NAME_OR_FILE", help="sentiment, emotions, a dictionary file or a saved measure."
        ),
    ] = "sentiment",
    score: Annotated[
        str | None, typer.Option(help="Which of the measure's columns. By default, the first.")
    ] = None,
    cluster: options.Cluster = None,
    read: options.Read = None,
) -> None:
    """Rerun a group difference over the usual preprocessing choices, and show its range.

    Example: textimate robustness survey.csv --text answer --by arm --out range
    """
    from textimate.catalog import measure_named
    from textimate.cli.running import running
    from textimate.studies.preprocessing import preprocessing_range

    with running() as run:
        data = run.read(file, read, text, by, cluster)
        settings: dict[str, Any] = {
            "text": text,
            "by": by,
            "groups": group,
            "score": score,
            "cluster": cluster,
        }
        result = preprocessing_range(data, measure=measure_named(measure), **settings)
        run.report(result, out, "Preprocessing range", settings | {"measure": measure})
