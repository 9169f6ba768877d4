from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from textimate.cli import options, outcome_options

if TYPE_CHECKING:
    from textimate.studies.predictors import Outcome

Repeated = list[str] | None


def command(
    file: options.File,
    outcome: Annotated[
        list[str],
        typer.Option(
            metavar="[NAME=]COL",
            help="A number; or HITS/TRIALS; or HITS:MISSES. May be repeated.",
        ),
    ],
    block: Annotated[
        list[str],
        typer.Option(
            metavar="NAME=ITEM,...",
            help="Each item is a column, a pattern such as z_*, or a measure of --text: vectors, emotions, "
            "dyads, emojis, sentiment, statistics or a file. MEASURE@COL reads another column. "
            "May be repeated.",
        ),
    ],
    out: options.Out,
    text: Annotated[str | None, typer.Option(metavar="COL", help="The column that holds the texts.")] = None,
    trials: outcome_options.Trials = None,
    log: outcome_options.Log = False,
    unit: Annotated[
        str | None, typer.Option(metavar="COL", help="Average the rows to this, such as a product.")
    ] = None,
    baseline: Annotated[
        Repeated, typer.Option(metavar="NAME", help="A block that every model holds. May be repeated.")
    ] = None,
    sets: Annotated[
        Repeated,
        typer.Option(
            "--compare",
            metavar="NAME+NAME",
            help="A set of blocks. By default each alone, then all. May be repeated.",
        ),
    ] = None,
    penalty: Annotated[
        Repeated, typer.Option(help="blocks (the default), ridge or lasso. May be repeated.")
    ] = None,
    folds: Annotated[int, typer.Option(help="How many folds judge the models.")] = 10,
    repeats: Annotated[int, typer.Option(help="How many times to draw them.")] = 1,
    group: Annotated[
        str | None, typer.Option(metavar="COL", help="Rows that share this stay in one fold.")
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="COL", help="Roll the folds forward over this column.")
    ] = None,
    seed: options.Seed = 0,
    read: options.Read = None,
) -> None:
    """Compare how well blocks of features predict an outcome, and save the best model for `forecast`.

    \b
    Example:
      textimate audit slogans.csv --text slogan --outcome recognition=hits:misses \\
        --block "factors=z_*" --block embedding=vectors --out audit
    """
    from textimate.cli.running import running
    from textimate.studies.auditing.cases import Folds
    from textimate.studies.auditing.study import audit

    with running() as run:
        data = run.read(file, read, text, trials, unit, group, time)
        blocks: dict[str, list[Any]] = {}
        for given in block:
            name, _, items = given.partition("=")
            listed = [items] if items in data.columns else (items or name).split(",")
            blocks.setdefault(name, []).extend(_item(item, data.columns) for item in listed)
        settings: dict[str, Any] = {
            "outcome": [_outcome(given, data.columns, log) for given in outcome],
            "trials": trials,
            "text": text,
            "unit": unit,
            "baseline": baseline,
            "sets": [[name.strip() for name in names.split("+")] for names in sets] if sets else None,
            "penalty": penalty or "blocks",
            "folds": Folds(count=folds, repeats=repeats, group=group, time=time, seed=seed),
        }
        run.report(audit(data, blocks, **settings), out, "Audit of features", settings | {"blocks": block})


def _outcome(given: str, columns: list[str], log: bool) -> Outcome:
    from textimate.studies.predictors import Outcome

    name, _, spec = ("", "", given) if given in columns else given.rpartition("=")
    if spec in columns:
        return Outcome(spec, log=log, name=name or None)
    successes, _, trials = spec.partition("/")
    successes, _, failures = successes.partition(":")
    return Outcome(successes, trials or None, failures or None, log, name or None)


def _item(item: str, columns: list[str]) -> Any:
    """A column wins over a measure of the same name."""
    from pathlib import Path

    from textimate.catalog import READY_MEASURES, class_named, measure_named

    item = item if item in columns else item.strip()
    name, _, source = item.partition("@")
    emotions: dict[str, dict[str, Any]] = {"dyads": {"dyads": True}, "emojis": {"emojis": "all"}}
    if item in columns or not (name in READY_MEASURES or name in emotions or Path(name).is_file()):
        return item
    measure = class_named("Emotions")(**emotions[name]) if name in emotions else measure_named(name)
    return (measure, source) if source else measure
