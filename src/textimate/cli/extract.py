from __future__ import annotations

from typing import Annotated, Any

import typer

from textimate.cli import llm_options as llm
from textimate.cli import options


def command(
    file: options.File,
    text: options.Text,
    codebook: Annotated[str, typer.Option(metavar="NAME_OR_FILE", help=llm.CODEBOOK_HELP)],
    base_url: llm.BaseUrl,
    out: options.Out,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The model, as the server names it.")
    ] = None,
    instructions: llm.Instructions = None,
    human: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD=COL",
            help="Human codes of a random sample, to check and correct a field. May be repeated.",
        ),
    ] = None,
    shots: Annotated[int, typer.Option(help="Show this many of the human-coded texts in the prompt.")] = 0,
    by: options.By = None,
    probability: options.Probability = None,
    cluster: options.Cluster = None,
    mask: llm.Mask = False,
    blind: llm.Blind = None,
    key_env: llm.KeyEnv = None,
    settings: llm.Set = None,
    cache: llm.Cache = None,
    dry_run: llm.DryRun = False,
    seed: options.Seed = 0,
    read: options.Read = None,
) -> None:
    """Have a language model code each text by a codebook, and check it against human codes.

    DIR gets scores.csv, with a status for every row. A run that was stopped resumes when it is run again.

    Example: textimate extract calls.csv --text call --codebook intent --model NAME --base-url URL --out coded
    """
    from textimate.cli.running import pairs, running
    from textimate.core.disk import refuse_overwrite
    from textimate.remote.client import RunStopped
    from textimate.studies.extraction import extract
    from textimate.studies.few_shot import with_examples

    with running() as run:
        codes = pairs("--human", human)
        data = run.read(file, read, text, by, probability, cluster, *codes.values())
        refuse_overwrite(out / "scores.csv", file)
        given = llm.coder_settings(base_url, key_env, settings, cache) | llm.hidden(mask, blind)
        coder = llm.coder_from(codebook, model, given | {"instructions": instructions})
        if shots:
            coder = with_examples(coder, data, text=text, human=codes, shots=shots, seed=seed)
        if dry_run:
            typer.echo(coder.dry_run(data[text]))
            return
        design: dict[str, Any] = {
            "text": text,
            "human": codes,
            "by": by,
            "probability": probability,
            "cluster": cluster,
        }
        recorded = design | {"server": base_url, "shots": shots, "seed": seed}
        try:
            run.report(extract(data, coder, **design), out, "Codes from a language model", recorded)
        except RunStopped as stop:
            # A finished run's folder is not replaced by an unfinished one's.
            if stop.partial.coding.reported_models and not (out / "scores.csv").exists():
                run.report(stop.partial, out, "Codes from a language model (unfinished)", recorded)
            raise
