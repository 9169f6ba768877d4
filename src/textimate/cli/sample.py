from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from textimate.cli import options
from textimate.cli.codes import Codes, code_options

Period = Annotated[
    str, typer.Option(help="day, week, month, quarter or year; auto gives at most 12 periods.")
]


def command(
    file: options.File,
    text: options.Text,
    n: Annotated[int, typer.Option("--n", help="How many texts to draw.")],
    out: options.Out,
    code: Codes = None,
    coder: Annotated[list[str] | None, typer.Option(metavar="NAME", help="A coder. May be repeated.")] = None,
    overlap: Annotated[
        float, typer.Option(help="The share of the texts, or the number, that all coders get.")
    ] = 0.2,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="Stratify by this. May be repeated.")
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="COL", help="Stratify by the period of these dates.")
    ] = None,
    period: Period = "auto",
    proportional: Annotated[
        bool, typer.Option("--proportional", help="Draw in proportion to each stratum's size, not equally.")
    ] = False,
    unsure: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COL_OR_FILE", help="Favour texts where this probability, or saved classifier, is unsure."
        ),
    ] = None,
    earlier: Annotated[
        str | None,
        typer.Option(metavar="COL", help="The codes of a random sample drawn elsewhere, to add a wave to."),
    ] = None,
    seed: options.Seed = 0,
    read: options.Read = None,
) -> None:
    """Draw texts for people to code, and write a blind sheet for each coder.

    DIR gets the sheets and sample.csv, the table with each text's chance of being drawn. For a further wave,
    run this on the coded.csv that `textimate codes` wrote.

    \b
    Example:
      textimate sample survey.csv --text answer --n 300 --code complaint --coder ann --coder bo --out wave1
    """
    from textimate.catalog import measure_named
    from textimate.cli.running import running
    from textimate.core.errors import TextimateError
    from textimate.validation.sampling import as_first_wave, sample

    if (out / "sample.csv").exists():
        raise TextimateError(f"{out} already holds the record of a draw. Choose another folder.")
    with running() as run:
        data = run.read(file, read, text, time, earlier, *(by or ()))
        data = as_first_wave(data, text=text, coded=earlier) if earlier else data
        settings: dict[str, Any] = {"text": text, "by": by, "time": time, "period": period, "seed": seed}
        settings |= {"allocation": "proportional" if proportional else "equal", "overlap": overlap}
        settings |= {"codes": code_options(code) or "code", "coders": coder or 1, "unsure": unsure}
        if unsure and unsure[0] not in data.columns and Path(unsure[0]).is_file():
            settings["unsure"] = measure_named(unsure[0])
        drawn = sample(data, n, **settings)
        sheets = drawn.write_sheets(out / "sheets")
        run.report(drawn, out, "Texts to code", settings | {"n": n})
        typer.echo(f"Sheets: {', '.join(map(str, sheets))}")
        typer.echo(
            f"Once filled: textimate codes {out / 'sample.csv'} {out / 'sheets'} --text {text} --out DIR"
        )
