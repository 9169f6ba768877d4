from __future__ import annotations

import itertools
from pathlib import Path
from typing import Annotated

import typer

from textimate.cli import llm_options as llm
from textimate.cli import options


def command(
    file: options.File,
    text: options.Text,
    codebook: Annotated[
        list[str],
        typer.Option(metavar="NAME_OR_FILE", help=f"{llm.CODEBOOK_HELP} Repeat it to compare wordings."),
    ],
    model: Annotated[list[str], typer.Option(metavar="NAME", help="The model. Repeat it to compare models.")],
    base_url: llm.BaseUrl,
    out: options.Out,
    repeats: Annotated[
        int,
        typer.Option(
            help="Ratings of each text by each wording and model. Above 1, the temperature is 1 unless set."
        ),
    ] = 3,
    instructions: llm.Instructions = None,
    mask: llm.Mask = False,
    blind: llm.Blind = None,
    key_env: llm.KeyEnv = None,
    settings: llm.Set = None,
    cache: llm.Cache = None,
    dry_run: llm.DryRun = False,
    seed: options.Seed = 0,
    read: options.Read = None,
) -> None:
    """Rate each text several times with a language model, and measure how far the ratings agree.

    Example: textimate judge essays.csv --text essay --codebook a.yaml --model NAME --base-url URL --out rated
    """
    from textimate.cli.running import running
    from textimate.core.disk import refuse_overwrite
    from textimate.studies.judging import judge

    with running() as run:
        data = run.read(file, read, text)
        refuse_overwrite(out / "scores.csv", file)
        given = llm.coder_settings(base_url, key_env, settings, cache) | llm.hidden(mask, blind)
        if repeats > 1:
            given["generation"].setdefault("temperature", 1.0)
        short = len({Path(book).stem for book in codebook}) == len(codebook)
        coders = {
            f"{Path(book).stem if short else book} by {name}": llm.coder_from(
                book, name, given | {"instructions": instructions}
            )
            for book, name in itertools.product(codebook, model)
        }
        if dry_run:
            for name, coder in coders.items():
                typer.echo(f"{name}: {coder.dry_run(data[text], draws=repeats).sections()[0].finding}")
            return
        result = judge(data[text], coders, repeats=repeats, seed=seed)
        run.report(
            result,
            out,
            "A language model as a judge",
            {"text": text, "server": base_url, "repeats": repeats, "seed": seed},
        )
