from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from textimate.cli import options


def command(
    file: options.File,
    text: options.Text,
    target: Annotated[str, typer.Option(help="What the texts are for or against.")],
    out: options.OutFile,
    human: Annotated[
        str | None,
        typer.Option(
            metavar="COL",
            help="Codes to learn from: for, against or neither. Without them, an entailment model is asked.",
        ),
    ] = None,
    model: Annotated[str | None, typer.Option(help="That entailment model.")] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the measure, for validate, regress and track.")
    ] = None,
    read: options.Read = None,
) -> None:
    """Add the probabilities that each text is for a target, against it, or neither.

    Example: textimate stance tweets.csv --text tweet --target "the rent cap" --human code --out stance.csv
    """
    from textimate.cli.running import running
    from textimate.core.disk import refuse_overwrite
    from textimate.files.writing import write
    from textimate.measures.stance import Stance
    from textimate.scale.columns import measure_columns

    with running() as run:
        for path in filter(None, (out, save)):
            refuse_overwrite(path, file)
        data, measure = (
            run.read(file, read, text, human),
            Stance(target, model=model) if model else Stance(target),
        )
        measure.fit(data[text], None if human is None else data[human])
        write(data.hstack(measure_columns({"stance": measure}, data[text], data.columns)), out)
        if save is not None:
            measure.save(save)
        typer.echo(f"Wrote {data.height:,} rows to {out}.")
