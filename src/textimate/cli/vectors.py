from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from textimate.cli import options


def command(
    file: options.File,
    text: options.Text,
    out: Annotated[
        Path,
        typer.Option(metavar="FILE", help="A .tx file to load again, or a .txt file in word2vec's format."),
    ],
    method: Annotated[str, typer.Option(help="glove, skipgram or cbow.")] = "glove",
    size: Annotated[int, typer.Option(help="Dimensions.")] = 100,
    min_count: Annotated[int, typer.Option(help="The fewest uses of a word.")] = 5,
    repeatable: Annotated[bool, typer.Option(help="word2vec repeats exactly only on one thread.")] = True,
    near: Annotated[
        list[str] | None, typer.Option(metavar="WORD", help="Show this word's neighbours. May be repeated.")
    ] = None,
    seed: options.Seed = 0,
    read: options.Read = None,
) -> None:
    """Learn a vector for each word and phrase of a corpus.

    Example: textimate vectors jobs.csv --text ad --near teamwork --out vectors.tx
    """
    from textimate.cli.running import running
    from textimate.core.disk import refuse_overwrite
    from textimate.represent.word_vectors import WordVectors

    with running() as run:
        refuse_overwrite(out, file)
        settings: dict[str, Any] = {
            "method": method,
            "size": size,
            "min_count": min_count,
            "repeatable": repeatable,
            "seed": seed,
        }
        vectors = WordVectors(**settings).fit(run.read(file, read, text)[text])
        (vectors.save if out.suffix == ".tx" else vectors.to_file)(out)
        typer.echo(f"Wrote {len(vectors.words_):,} vectors to {out}.")
        for word in near or ():
            typer.echo(f"{word}: {', '.join(vectors.neighbours(word)['word'])}")


def vectors_named(name_or_file: str, **settings: Any) -> Any:
    """What `--vectors` means."""
    from textimate.catalog import load
    from textimate.represent.encoder import Encoder
    from textimate.represent.word_vectors import WordVectors

    if name_or_file == "encoder":
        return Encoder()
    if name_or_file.endswith(".tx"):
        return load(name_or_file)
    if Path(name_or_file).suffix:
        return WordVectors.from_file(name_or_file)
    return WordVectors().set_params(method=name_or_file, **settings)
