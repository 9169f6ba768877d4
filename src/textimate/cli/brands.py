from __future__ import annotations

from typing import Annotated, Any

import typer

from textimate.cli import options


def command(
    file: options.File,
    text: options.Text,
    out: options.Out,
    brand: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=ALIAS,ALIAS",
            help="A brand and its aliases, or a dictionary file of them. May be repeated.",
        ),
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="COL", help="The column that says which brand a text is about.")
    ] = None,
    read: options.Read = None,
) -> None:
    """Map brands by how often they are named together, and by how alike they are described.

    Example: textimate brands posts.csv --text post --brand Volkswagen=vw --brand Audi --brand Kia --out map
    """
    from textimate.cli.running import running
    from textimate.cli.word_lists import each_alone, word_lists
    from textimate.studies.brands import brand_map

    with running() as run:
        data = run.read(file, read, text, by)
        settings: dict[str, Any] = {
            "text": text,
            "brands": each_alone(word_lists(run, brand), brand),
            "by": by,
        }
        run.report(brand_map(data, **settings), out, "Brand map", settings)
