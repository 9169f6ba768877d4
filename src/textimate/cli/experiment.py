"""`textimate experiment`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from textimate.cli import options


def _column(name: str, help: str) -> Any:
    return typer.Option(name, metavar="COL", help=help)


def command(
    file: options.File,
    text: Annotated[list[str], _column("--text", "The column that holds the texts. May be repeated.")],
    arm: Annotated[str, _column("--arm", "The column that holds the arm that each unit was assigned to.")],
    out: options.Out,
    unit: Annotated[str | None, _column("--unit", "The unit's id, where a unit has several rows.")] = None,
    subgroup: Annotated[str | None, _column("--subgroup", "Test whether the effect differs by this.")] = None,
    cluster: Annotated[
        str | None, _column("--cluster", "What was assigned as a whole, such as a school.")
    ] = None,
    block: Annotated[str | None, _column("--block", "The groups within which arms were assigned.")] = None,
    control: Annotated[str | None, typer.Option(metavar="ARM", help="The control arm.")] = None,
    vectors: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SOURCE",
            help=(
                "tfidf, an encoder's name or folder, a saved representation, or a .npy file with a row for "
                "each row of the table. For several text columns, repeat as COL=FILE.npy."
            ),
        ),
    ] = None,
    measure: options.Measures = None,
    plan: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help=(
                "A YAML file with any of: keywords, discovered, placebo, treatment_words, coded, "
                "probability, bounds, filter, input, delivered, undelivered, learner, splits, shuffles, "
                "pairs, rare."
            ),
        ),
    ] = None,
    set_: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help=(
                "One entry of the plan, such as learner=forest or treatment_words=ai,chatbot. May be "
                "repeated."
            ),
        ),
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write a replication package, without the texts.")
    ] = None,
    export_vectors: Annotated[
        bool, typer.Option("--export-vectors", help="Put the vectors in it too.")
    ] = False,
    seed: options.Seed = 0,
    read: options.Read = None,
) -> None:
    """Test and describe how a randomized treatment changed what people wrote.

    Example: textimate experiment survey.csv --text answer --arm arm --subgroup party --out results
    """
    from textimate.cli.experiment_plan import read_plan, read_vectors
    from textimate.cli.running import pairs, running
    from textimate.core.errors import TextimateError
    from textimate.studies.experiment.replication import check_empty, write_package
    from textimate.studies.experiment.report import TITLE
    from textimate.studies.experiment.study import Experiment

    with running() as run:
        if export:
            check_empty(export, beside=out)
        elif export_vectors:
            raise TextimateError(
                "--export-vectors adds to a replication package. Name its folder with --export."
            )
        steps = read_plan(plan, pairs("--set", set_), measure)
        data = run.read(file, read, *text, arm, unit, subgroup, cluster, block)
        source, vector_files = read_vectors(vectors)
        run.inputs += [*vector_files, *([plan] if plan else [])]
        design: dict[str, Any] = {"unit": unit, "subgroup": subgroup, "cluster": cluster, "block": block}
        keep = steps.pop("filter", None)
        findings = Experiment(
            data, text, arm, **design, control=control, vectors=source, keep=keep, seed=seed
        ).run(**steps)
        run.report(findings, out, TITLE, findings.settings)
        if export:
            folder = write_package(findings, export, vectors=export_vectors, inputs=run.inputs)
            typer.echo(f"Replication package: {folder}")
