"""The options that commands share, so that each is spelled one way. Nothing heavy is imported here."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

File = Annotated[Path, typer.Argument(help="A table: CSV, xlsx, Parquet, JSON, Stata, SPSS or text.")]
Text = Annotated[str, typer.Option("--text", metavar="COL", help="The column that holds the texts.")]
Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder for the report and tables.")]
OutFile = Annotated[Path, typer.Option("--out", metavar="FILE", help="The table to write.")]
By = Annotated[str | None, typer.Option("--by", metavar="COL", help="Compare the groups in this column.")]
Time = Annotated[str | None, typer.Option("--time", metavar="COL", help="Follow over this column of dates.")]
Period = Annotated[str, typer.Option("--period", help="auto, hour, day, week, month, quarter or year.")]
Cluster = Annotated[
    str | None,
    typer.Option("--cluster", metavar="COL", help="Rows that share this column are not independent."),
]
Probability = Annotated[
    str | None,
    typer.Option("--probability", metavar="COL", help="Each row's chance of being drawn for coding."),
]
Measures = Annotated[
    list[str] | None,
    typer.Option(
        "--measure",
        metavar="NAME_OR_FILE",
        help="sentiment, emotions, statistics, a dictionary file or a saved measure. May be repeated.",
    ),
]
Seed = Annotated[int, typer.Option("--seed", help="The same seed gives the same result.")]
Read = Annotated[
    list[str] | None,
    typer.Option(
        "--read",
        metavar="KEY=VALUE",
        help="Settle how the file is read: dates=dmy or mdy, decimal=',', separator=';', encoding=cp1252, "
        "sheet=NAME, header=LINE (0 for none), labels=none (SPSS and Stata codes). May be repeated.",
    ),
]
