from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from textimate.cli import llm_options as llm
from textimate.cli import options, outcome_options


def command(
    history: Annotated[
        Path, typer.Argument(help="Past texts with their outcomes, or a saved content_model.tx.")
    ],
    text: options.Text,
    out: options.Out,
    candidates: Annotated[
        Path | None,
        typer.Argument(help="New texts: a table with the same text column or only one, or a text file."),
    ] = None,
    outcome: Annotated[
        str | None, typer.Option(metavar="COL", help="A number, or a count of successes.")
    ] = None,
    trials: outcome_options.Trials = None,
    log: outcome_options.Log = False,
    group: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="Compare texts only within this test. May be repeated."),
    ] = None,
    control: outcome_options.Controls = None,
    time: Annotated[
        str | None, typer.Option(metavar="COL", help="Validate on the later periods of this column.")
    ] = None,
    shortlist: Annotated[int, typer.Option(help="How many texts to pick.")] = 5,
    detect: Annotated[
        float | None, typer.Option(metavar="LIFT", help="The lift that a test should find.")
    ] = None,
    brief: Annotated[
        str | None, typer.Option(help="Have a language model write candidates for this brief.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="That model, as its server names it.")
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Its server, which is sent the best texts.")
    ] = None,
    rounds: Annotated[int, typer.Option(help="Rounds of proposing and screening.")] = 3,
    key_env: llm.KeyEnv = None,
    settings: llm.Set = None,
    seed: options.Seed = 0,
    read: options.Read = None,
) -> None:
    """Learn from past campaigns, and give each new text a predicted lift or the answer "test this one".

    \b
    Example:
      textimate screen past.csv new.csv --text headline --outcome clicks --trials impressions \\
        --group test_id --out screened
    """
    from textimate.catalog import load
    from textimate.cli.running import running
    from textimate.core.errors import TextimateError
    from textimate.core.frames import column
    from textimate.remote.chat import Generation
    from textimate.studies.content.generation import LLMWriter
    from textimate.studies.content.model import ContentModel
    from textimate.studies.predictors import Outcome

    if not (brief and model and base_url) and (brief or model or base_url or candidates is None):
        raise TextimateError(
            "Give a file of candidates; or --brief, --model and --base-url to have some written."
        )
    with running() as run:
        texts = []
        if candidates:
            new = run.read(candidates, read if history.suffix in (".tx", candidates.suffix) else None)
            texts = (new[:, 0] if new.width == 1 else column(new, text, candidates.name)).to_list()
        design = {"text": text, "group": group, "controls": control, "time": time}
        if history.suffix == ".tx":
            if not isinstance(fitted := load(history), ContentModel):
                raise TextimateError(f"{history} holds a {type(fitted).__name__}, and not a content model.")
            if outcome or trials or log or group or control or time:
                raise TextimateError(
                    "A saved model has learned already. Drop the options that describe its history."
                )
            run.inputs.append(history)
        elif outcome is None:
            raise TextimateError("Name the column to learn from, with --outcome.")
        else:
            data = run.read(history, read, text, outcome, trials, time, *(group or ()), *(control or ()))
            fitted = ContentModel(seed=seed).fit(data, outcome=Outcome(outcome, trials, log=log), **design)  # type: ignore[arg-type]
        if brief and model and base_url:
            given = llm.coder_settings(base_url, key_env, settings, None)
            given["generation"] = Generation(**{"temperature": None} | given["generation"])
            writer = LLMWriter(brief=brief, model=model, **given)
            result = fitted.generate(writer, rounds=rounds, start=texts, shortlist=shortlist, detect=detect)
        else:
            result = fitted.screen(texts, shortlist=shortlist, detect=detect)
        recorded = {
            "outcome": fitted.outcome_,
            "detect": detect,
            "brief": brief,
            "model": model,
            "seed": seed,
        }
        run.report(result, out, "Screening new texts", design | recorded)
