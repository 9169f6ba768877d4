from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from textimate.cli import options


def command(
    file: options.File,
    text: options.Text,
    out: options.Out,
    aspect: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=WORD,WORD",
            help=(
                "An aspect and its words, a dictionary file, or saved aspects (.tx). May be repeated. By "
                "default they are found in the texts."
            ),
        ),
    ] = None,
    stars: Annotated[
        str | None, typer.Option(metavar="COL", help="Ratings, to see which aspect costs the most.")
    ] = None,
    by: options.By = None,
    train: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Coded pairs to learn from, in the columns text, aspect and polarity."
        ),
    ] = None,
    read: options.Read = None,
) -> None:
    """A scorecard: what people say about each aspect, and which costs the most stars.

    Example: textimate aspects reviews.csv --text review --stars rating --out scorecard
    """
    from textimate.catalog import load
    from textimate.cli.running import running
    from textimate.cli.word_lists import each_alone, word_lists
    from textimate.measures.aspects.measure import Aspects
    from textimate.studies.scorecard import scorecard

    with running() as run:
        data = run.read(file, read, text, stars, by)
        saved = aspect and aspect[0].endswith(".tx")
        measure = (
            load(aspect[0]) if aspect and saved else Aspects(each_alone(word_lists(run, aspect), aspect))
        )
        if train is not None:
            coded = run.read(train, None, "text", "aspect", "polarity")
            measure.fit(coded["text"], coded["polarity"], aspects=coded["aspect"])
        settings: dict[str, Any] = {"text": text, "stars": stars, "by": by}
        run.report(scorecard(data, aspects=measure, **settings), out, "Aspect scorecard", settings)
