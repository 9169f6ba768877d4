from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from textimate.cli import llm_options as llm
from textimate.cli import options


def command(
    file: options.File,
    text: options.Text,
    model: Annotated[str, typer.Option(metavar="NAME", help="The model, as the server names it.")],
    base_url: llm.BaseUrl,
    out: options.Out,
    assign: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Assign the topics in this edited topics.yaml.")
    ] = None,
    size: Annotated[
        list[int] | None,
        typer.Option(help="A granularity to propose at. May be repeated. [default: 5, 10, 20]"),
    ] = None,
    topics: Annotated[int, typer.Option(help="About how many topics to merge the proposals into.")] = 12,
    review: Annotated[float, typer.Option(help="The share of the assigned texts to draw for review.")] = 0.1,
    instructions: llm.Instructions = None,
    mask: llm.Mask = False,
    blind: llm.Blind = None,
    key_env: llm.KeyEnv = None,
    settings: llm.Set = None,
    cache: llm.Cache = None,
    seed: options.Seed = 0,
    read: options.Read = None,
) -> None:
    """Have a language model propose topics, and after you have edited them, give each text one.

    The first run writes DIR/topics.yaml. Edit it, and run again with --assign, which also writes a sheet of
    texts for people to review.

    Example: textimate taxonomy survey.csv --text answer --model NAME --base-url URL --out proposed
    """
    from textimate.cli.running import running
    from textimate.core.disk import refuse_overwrite
    from textimate.studies.taxonomy import assign_topics, propose_topics, refuse_existing_topics

    with running() as run:
        data = run.read(file, read, text)
        given = llm.coder_settings(base_url, key_env, settings, cache) | llm.hidden(mask, blind)
        given |= {"model": model, "instructions": instructions, "seed": seed}
        recorded = {"text": text, "server": base_url, "seed": seed}
        if assign is None:
            refuse_existing_topics(out / "topics.yaml")
            taxonomy = propose_topics(data[text], sizes=size or (5, 10, 20), topics=topics, **given)
            taxonomy.write(out / "topics.yaml")
            run.report(taxonomy, out, "Proposed topics", recorded)
            typer.echo(f"Edit {out / 'topics.yaml'}, then run this again with --assign and a new --out.")
            return
        refuse_overwrite(out / "scores.csv", file)
        assigned = assign_topics(data, assign, text=text, review=review, **given)
        (sheet,) = assigned.review.write_sheets(out / "sheets")
        run.inputs.append(assign)
        run.report(assigned, out, "Topics from a language model", recorded | {"review": review})
        typer.echo(
            f"When {sheet} is filled: textimate codes {out / 'scores.csv'} {sheet} --text {text} --out DIR"
        )
