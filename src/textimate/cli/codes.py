from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from textimate.cli import options

Codes = Annotated[
    list[str] | None,
    typer.Option(
        "--code",
        metavar="NAME[=LABELS]",
        help="A yes-or-no code, or labels (tone=calm,angry), or a scale (anger=1..5). May be repeated.",
    ),
]


def code_options(items: list[str] | None) -> dict[str, str]:
    parts = (item.partition("=") for item in items or ())
    return {name: labels if equals else "yes,no" for name, equals, labels in parts}


def command(
    file: Annotated[Path, typer.Argument(help="The sample.csv of the latest draw, or a later coded.csv.")],
    sheets: Annotated[list[Path], typer.Argument(help="The filled sheets, or folders of them.")],
    text: options.Text,
    out: options.Out,
    code: Codes = None,
    id: Annotated[
        str, typer.Option(metavar="COL", help="The column that the sheets share with FILE.")
    ] = "coding_id",
    seed: options.Seed = 0,
    read: options.Read = None,
) -> None:
    """Read filled coding sheets back, merge them, and measure the coders' agreement.

    DIR gets coded.csv and, if coders are tied on some texts, to_settle.xlsx. Fill that in and give it along
    with the other sheets, and its codes overrule theirs.

    \b
    Example:
      textimate codes wave1/sample.csv wave1/sheets --text answer --out coded
    """
    from textimate.cli.running import running
    from textimate.validation.codes import read_codes

    with running() as run:
        data = run.read(file, read, text, id)
        coded = read_codes(data, sheets, text=text, codes=code_options(code), id=id, seed=seed)
        run.inputs += coded.sheets
        run.report(coded, out, "Human codes", {"text": text, "id": id, "seed": seed})
        typer.echo(f"Table: {out / 'coded.csv'}")
        if coded.unsettled.height:
            if not (ties := out / "to_settle.xlsx").exists():
                coded.write_disagreements(ties)
                typer.echo(f"Ties to settle: {ties}")
            else:
                typer.echo(f"{ties} was left as it is. For a fresh sheet of the ties, choose another folder.")
