from __future__ import annotations

from typing import Annotated

import typer

from textimate.cli import options


def command(
    file: options.File,
    text: options.Text,
    out: options.OutFile,
    similarity: Annotated[
        float, typer.Option(help="The share of word pairs that near-copies have in common.")
    ] = 0.8,
    repeats: Annotated[int, typer.Option(help="How many unrelated texts make a sentence boilerplate.")] = 5,
    read: options.Read = None,
) -> None:
    """Add columns that flag copies, near-copies, retweets and boilerplate. No row is dropped.

    Example: textimate duplicates tweets.csv --text tweet --out flagged.csv
    """
    from textimate.cli.running import running
    from textimate.core.disk import refuse_overwrite
    from textimate.files.writing import write
    from textimate.represent.copies import duplicates
    from textimate.scale.columns import renamed_apart

    with running() as run:
        refuse_overwrite(out, file)
        data = run.read(file, read, text)
        result = duplicates(data[text], similarity=similarity, repeats=repeats)
        write(data.hstack(renamed_apart(result.tidy(), "duplicates", data.columns)), out)
        typer.echo(f"{result}\n\nWrote {data.height:,} rows to {out}.")
