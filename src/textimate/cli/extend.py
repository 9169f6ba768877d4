from __future__ import annotations

from typing import Annotated, Any

import typer

from textimate.cli import options


def command(
    file: options.File,
    text: options.Text,
    labels: Annotated[
        list[str], typer.Option(metavar="COL...", help="The columns of human codes, blank where not coded.")
    ],
    out: options.Out,
    more_labels: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    methods: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME,...",
            help="default, classical, blend, ridge, lasso, svm, naive_bayes, keyness, forest, "
            "multilabel_forest, transformer[:MODEL], zero_shot[:MODEL], pretrained:MODEL, or none.",
        ),
    ] = None,
    measure: options.Measures = None,
    minutes: Annotated[float | None, typer.Option(help="Start no further variant after this long.")] = None,
    metric: Annotated[
        str | None,
        typer.Option(help="micro_f1, macro_f1 or subset_accuracy; correlation or rmse for scales."),
    ] = None,
    per_label: Annotated[bool, typer.Option("--per-label", help="Choose a method for each code.")] = False,
    threshold: Annotated[float | None, typer.Option(help="A fixed threshold, such as 0.5.")] = None,
    folds: Annotated[int, typer.Option(help="Folds of cross-validation.")] = 10,
    holdout: Annotated[float, typer.Option(help="The share of coded texts held out.")] = 0.2,
    group: Annotated[
        str | None,
        typer.Option(metavar="COL", help="Rows that share this stay together, and form a cluster."),
    ] = None,
    shift: Annotated[
        str | None,
        typer.Option(metavar="COL[=VALUE]", help="Hold out this source or period, or the latest dates."),
    ] = None,
    probability: options.Probability = None,
    coders: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL=COL,COL", help="Single coders' columns. May be repeated."),
    ] = None,
    kind: Annotated[str | None, typer.Option(help="Read numbers as 'classes' or as 'continuous'.")] = None,
    language: Annotated[str, typer.Option(help="For stop words and lemmas.")] = "en",
    by: options.By = None,
    next_wave: Annotated[
        int, typer.Option(metavar="N", help="How many more texts to draw for coding.")
    ] = 200,
    seed: options.Seed = 0,
    read: options.Read = None,
) -> None:
    """Compare methods on the rows that people coded, code the rest with the best, and correct the shares.

    DIR gets codes.csv, shares.csv, classifier.tx and next_wave/. A run that was stopped goes on where it was.

    Example: textimate extend survey.csv --text answer --labels complaint praise --out coded
    """
    from textimate.catalog import measures_named
    from textimate.cli.running import pairs, running
    from textimate.studies.extension import extend

    with running() as run:
        data = run.read(file, read, text, group, probability, by)
        given = [*labels, *(more_labels or ())]
        names = [name for item in given for name in ([item] if item in data.columns else item.split(","))]
        chosen = [
            name.strip() for item in methods or ["default"] for name in item.split(",") if name != "none"
        ]
        shifted, _, value = (
            (shift, "", "") if shift is None or shift in data.columns else shift.partition("=")
        )
        settings: dict[str, Any] = {"text": text, "labels": names, "by": by, "next_wave": next_wave}
        settings |= {
            "methods": [*chosen, measures_named(measure or ())],
            "minutes": minutes,
            "metric": metric,
            "kind": kind,
        }
        settings |= {"per_label": per_label, "threshold": "tuned" if threshold is None else threshold}
        settings |= {"folds": folds, "holdout": holdout, "group": group, "probability": probability}
        settings |= {"shift": shifted, "shift_to": value or None, "language": language, "seed": seed}
        settings["coders"] = {label: own.split(",") for label, own in pairs("--coders", coders).items()}
        extension = extend(data, **settings)
        run.report(extension, out, "Extending the human codes", settings)
        extension.write_next_wave(out / "next_wave")
