from __future__ import annotations

from typing import Annotated

import typer

from textimate.cli import options


def command(
    file: options.File,
    text: options.Text,
    seeds: Annotated[
        list[str],
        typer.Option(
            metavar="NAME=WORD,WORD",
            help="A category's seed words, or a dictionary file of them. May be repeated.",
        ),
    ],
    out: options.Out,
    n: Annotated[int, typer.Option(help="Candidates for each category.")] = 100,
    vectors: Annotated[
        str | None,
        typer.Option(
            metavar="NAME_OR_FILE",
            help=(
                "encoder, glove, skipgram, cbow, or a file of word vectors. By default, the encoder for a "
                "small corpus and GloVe for a large one."
            ),
        ),
    ] = None,
    min_count: Annotated[int, typer.Option(help="The fewest uses of a candidate.")] = 5,
    seed: options.Seed = 0,
    read: options.Read = None,
) -> None:
    """Grow seed words into candidates for a dictionary.

    Prune DIR/candidates.xlsx, and then score with: textimate composite --dictionary DIR/candidates.xlsx

    Example: textimate expand jobs.csv --text ad --seeds respect=respect,diversity --out candidates
    """
    from textimate.cli.running import running
    from textimate.cli.vectors import vectors_named
    from textimate.cli.word_lists import word_lists
    from textimate.core.errors import TextimateError
    from textimate.studies.expansion import SHEET, expand

    with running() as run:
        if (out / SHEET).exists():
            raise TextimateError(f"{out / SHEET} exists, and may hold your pruning. Choose another folder.")
        data, lists = run.read(file, read, text), word_lists(run, seeds)
        chosen = vectors_named(vectors, min_count=min_count, seed=seed) if vectors else None
        result = expand(data[text], lists, n=n, vectors=chosen, min_count=min_count)
        run.report(
            result,
            out,
            "Dictionary candidates",
            {"text": text, "seeds": lists, "n": n, "min_count": min_count},
        )
