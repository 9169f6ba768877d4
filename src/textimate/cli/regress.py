from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from textimate.cli import options

Repeated = list[str] | None


def command(
    file: options.File,
    formulas: Annotated[
        list[str],
        typer.Argument(metavar="FORMULA...", help='One or more, such as "angry ~ treated + age | state".'),
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", metavar="DIR", help="The folder for the report and tables. Without it, they are printed."
        ),
    ] = None,
    family: Annotated[str, typer.Option("--family", help="linear, logit or poisson.")] = "linear",
    cluster: Annotated[
        Repeated,
        typer.Option(
            "--cluster",
            metavar="COL",
            help="Rows that share this column are not independent. May be given twice.",
        ),
    ] = None,
    weights: Annotated[str | None, typer.Option("--weights", metavar="COL", help="Survey weights.")] = None,
    predicted: Annotated[
        Repeated,
        typer.Option(
            "--predicted",
            metavar="CODES=SCORE",
            help="Correct the column of human codes CODES with this column of scores. May be repeated.",
        ),
    ] = None,
    measure: Annotated[
        Repeated,
        typer.Option(
            "--measure",
            metavar="CODES=NAME_OR_FILE",
            help="The same with a measure, which scores --text. May be repeated.",
        ),
    ] = None,
    text: Annotated[
        str | None, typer.Option("--text", metavar="COL", help="The column that holds the texts.")
    ] = None,
    probability: options.Probability = None,
    time: Annotated[
        str | None, typer.Option("--time", metavar="COL", help="Newey-West errors over this column of dates.")
    ] = None,
    lags: Annotated[
        int | None, typer.Option("--lags", help="How many periods errors stay correlated.")
    ] = None,
    margins: Annotated[bool, typer.Option("--margins", help="Add average marginal effects.")] = False,
    bound: Annotated[
        float | None,
        typer.Option("--equivalence", metavar="BOUND", help="Test that each term is smaller than this."),
    ] = None,
    read: options.Read = None,
) -> None:
    """Fit regressions with robust errors, corrected for a measure's error if some rows have human codes.

    \b
    Example:
      textimate regress survey.csv "angry ~ treated + age | state" --cluster school \\
        --predicted angry=angry_score --probability p_coded --out results
    """
    from textimate.catalog import measure_named
    from textimate.cli.running import pairs, running
    from textimate.stats.regression.tables import regression_table
    from textimate.validation.regression import regress_each

    with running() as run:
        data = run.read(file, read, weights, text, probability, time, *(cluster or ()))
        sources: dict[str, Any] = {}
        for item in predicted or ():
            for codes, score in pairs("--predicted", [item]).items():
                sources.setdefault(codes, []).append(score)
        sources |= {codes: measure_named(name) for codes, name in pairs("--measure", measure).items()}
        settings = {
            "family": family,
            "cluster": cluster,
            "weights": weights,
            "probability": probability,
            "text": text,
            "time": time,
            "lags": lags,
        }
        models = regress_each(formulas, data, predicted=sources, **settings)
        result = regression_table(models, margins=margins, bound=bound)
        # The result shows its own cautions.
        shown = {line for section in result.sections() for line in (*section.cautions, *section.notes)}
        run.notices[:] = [message for message in run.notices if message not in shown]
        if out is None:
            typer.echo(repr(result))
        else:
            run.report(
                result,
                out,
                "Regression",
                settings | {"formulas": formulas, "predicted": predicted, "measure": measure},
            )
