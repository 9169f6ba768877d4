from __future__ import annotations

from pathlib import Path

import typer

from textimate.cli import options


def command(out: options.Out = Path("textimate-demo")) -> None:
    """Run analyze on a small synthetic survey.

    Example: textimate demo --out textimate-demo
    """
    from textimate.cli.running import running
    from textimate.files.writing import write
    from textimate.studies.analysis.study import analyze
    from textimate.studies.example import example

    with running() as run:
        write(example(), file := out / "synthetic_survey.csv")
        settings = {"text": "answer", "by": "branch", "time": "date"}
        result = analyze(run.read(file, None), text="answer", by="branch", time="date")
        typer.echo("These answers are synthetic: a program wrote them, and no real person did.\n")
        run.report(result, out, "A synthetic café survey", settings)
        typer.echo(
            f"The same by hand: textimate analyze {file} --text answer --by branch --time date --out {out}"
        )
