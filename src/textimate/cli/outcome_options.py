"""The options of the commands that model an outcome."""

from __future__ import annotations

from typing import Annotated

import typer

Trials = Annotated[
    str | None,
    typer.Option(
        "--trials", metavar="COL", help="The impressions or attempts, if the outcome counts successes."
    ),
]
Log = Annotated[bool, typer.Option("--log", help="Model the logarithm of the outcome.")]
Controls = Annotated[
    list[str] | None,
    typer.Option("--control", metavar="COL", help="A confounder to remove. May be repeated."),
]
