from __future__ import annotations

from typing import Annotated, Any

import typer

from textimate.cli import options


def command(
    file: options.File,
    text: options.Text,
    out: options.Out,
    by: options.By = None,
    time: options.Time = None,
    period: options.Period = "auto",
    cluster: options.Cluster = None,
    measure: options.Measures = None,
    human: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COL[=SCORE]",
            help="A column of human codes, empty where not coded: its comparisons are corrected for the "
            "error of the score of that name, or else of the last --measure, or else of sentiment.",
        ),
    ] = None,
    probability: options.Probability = None,
    author: Annotated[
        str | None, typer.Option(metavar="COL", help="Segment these authors by their emotions.")
    ] = None,
    topics: Annotated[
        int | None,
        typer.Option(metavar="K", help="How many topics; 0 for none. By default it suits the texts."),
    ] = None,
    read: options.Read = None,
) -> None:
    """Measure every text, compare groups, and report.

    Example: textimate analyze survey.csv --text answer --by branch --time date --out report
    """
    from textimate.catalog import measures_named
    from textimate.cli.running import read_options, running
    from textimate.files.reading import questions
    from textimate.studies.analysis.study import analyze

    with running() as run:
        data = run.read(file, read, text, by, time, cluster, probability, author)
        # A survey's column may have "=" in its name, as in "Rating (1 = bad)".
        codes = dict(
            (item, "") if item in data.columns or "=" not in item else item.rpartition("=")[::2]
            for item in human or ()
        )
        settings: dict[str, Any] = {
            "text": text,
            "by": by,
            "time": time,
            "period": period,
            "cluster": cluster,
        }
        settings |= {"human": codes, "probability": probability, "author": author, "topics": topics}
        result = analyze(data, measures=measures_named(measure or ()), **settings)
        asked = questions(file, **read_options(read)).get(text)
        title = f'Analysis of "{text}"' + f" by {by}" * bool(by)
        if asked:
            title = asked if asked.startswith(text) else f"{text}: {asked}"
        run.report(result, out, title, settings | {"measure": measure, "read": read})
