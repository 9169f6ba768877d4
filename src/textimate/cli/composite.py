from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from textimate.cli import options


def command(
    file: options.File,
    text: options.Text,
    dictionary: Annotated[
        Path,
        typer.Option(
            metavar="FILE", help="A pruned sheet from expand, a dictionary file or a saved dictionary."
        ),
    ],
    out: options.Out,
    within: Annotated[
        str | None, typer.Option(metavar="COL", help="Standardise within these groups, such as occupations.")
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="Give this grouping's share of the variance. May be repeated."),
    ] = None,
    top: Annotated[float, typer.Option(help="The top share that counts as high.")] = 0.3,
    read: options.Read = None,
) -> None:
    """Score a dictionary's categories by TF-IDF, standardise them, and combine them.

    Example: textimate composite jobs.csv --text ad --dictionary pruned.xlsx --by firm --out culture
    """
    from textimate.catalog import measure_named
    from textimate.cli.running import running
    from textimate.studies.composite_scores import composite_scores
    from textimate.studies.expansion import is_pruning_sheet, pruned_dictionary

    with running() as run:
        data = run.read(file, read, text, within, *by or ())
        words: Any = (
            pruned_dictionary(dictionary) if is_pruning_sheet(dictionary) else measure_named(str(dictionary))
        )
        if dictionary.suffix != ".tx":
            words.set_params(score="tfidf")
        run.inputs.append(dictionary)
        settings: dict[str, Any] = {"text": text, "within": within, "by": by or (), "top": top}
        run.report(composite_scores(data, dictionary=words, **settings), out, "Composite scores", settings)
