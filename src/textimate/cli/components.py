from __future__ import annotations

from typing import Annotated

import typer

from textimate.cli import options, outcome_options

Repeated = list[str] | None


def command(
    file: options.File,
    text: options.Text,
    outcome: Annotated[str, typer.Option(metavar="COL", help="A number, or a count of successes.")],
    out: options.Out,
    trials: outcome_options.Trials = None,
    log: outcome_options.Log = False,
    component: Annotated[
        Repeated,
        typer.Option(
            metavar="NAME",
            help="A column, or a mark: question, number, exclamation, quotation, capitals or emoji. May be "
            "repeated. Without this or --measure: the emotions, question and number.",
        ),
    ] = None,
    measure: options.Measures = None,
    control: outcome_options.Controls = None,
    fixed: Annotated[
        Repeated, typer.Option(metavar="COL[^COL]", help="Fixed effects; ^ crosses columns. May be repeated.")
    ] = None,
    cluster: Annotated[
        Repeated,
        typer.Option(metavar="COL", help="By default the first fixed effect, and the text if texts repeat."),
    ] = None,
    randomized: Annotated[bool, typer.Option("--randomized", help="Texts were assigned at random.")] = False,
    randomized_within: Annotated[
        Repeated,
        typer.Option(metavar="COL", help="They were assigned at random within this. May be repeated."),
    ] = None,
    read: options.Read = None,
) -> None:
    """Estimate how emotions, dictionary categories and marks such as a question go with an outcome.

    \b
    Example:
      textimate components videos.csv --text title --outcome views --log --control age \\
        --fixed "channel^month" --out components
    """
    from typing import Any

    from textimate.catalog import measures_named
    from textimate.cli.running import running
    from textimate.studies.content.components import component_effects
    from textimate.studies.predictors import Outcome

    with running() as run:
        data = run.read(file, read, text, outcome, trials)
        settings: dict[str, Any] = {
            "text": text,
            "outcome": Outcome(outcome, trials, log=log),
            "controls": control or [],
            "fixed": [name if name in data.columns else name.split("^") for name in fixed or ()],
            "cluster": cluster,
            "randomized": randomized_within or randomized,
        }
        components = [*measures_named(measure or ()).values(), *(component or ())]
        result = component_effects(data, components or None, **settings)
        run.report(result, out, "Components of the text", settings | {"components": components})
