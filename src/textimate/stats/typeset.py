"""Any table as LaTeX or Markdown, in which users' text stays text."""

from __future__ import annotations

import re

import polars as pl

from textimate.core.sections import format_cell

_NAMED = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum", "<": "less", ">": "greater", "|": "bar"}
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"\\text{name}{{}}" for character, name in _NAMED.items()}
)


def latex(
    table: pl.DataFrame,
    *,
    caption: str = "",
    note: str = "",
    rule_before: int | None = None,
    figures: bool = False,
) -> str:
    """A booktabs table. `figures` centres every column but the first, for numbers already formatted."""
    alignment = "".join(_alignment(table, figures))
    header, *rows = (" & ".join(map(_latex_cell, row)) + r" \\" for row in _cells(table))
    if rule_before is not None:
        rows.insert(rule_before, r"\midrule")
    lines = [
        r"\begin{table}[htbp]",
        r"\centering",
        *([rf"\caption{{{_latex_cell(caption)}}}"] if caption else []),
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        header,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
        *([rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {_latex_cell(note)}}}"] if note else []),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def markdown(table: pl.DataFrame, *, note: str = "", figures: bool = False) -> str:
    header, *rows = ([_markdown_cell(cell) for cell in row] for row in _cells(table))
    rule = [{"l": ":--", "c": ":-:", "r": "--:"}[side] for side in _alignment(table, figures)]
    lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
    return "\n".join([*lines, *(["", _markdown_cell(note)] if note else [])]) + "\n"


def _cells(table: pl.DataFrame) -> list[list[str]]:
    rows = table.iter_rows(named=True)
    return [table.columns, *([format_cell(value, name) for name, value in row.items()] for row in rows)]


def _alignment(table: pl.DataFrame, figures: bool) -> list[str]:
    return [
        "c" if figures and index else "r" if dtype.is_numeric() else "l"
        for index, dtype in enumerate(table.dtypes)
    ]


def _latex_cell(text: str) -> str:
    escaped = " ".join(text.split()).translate(_LATEX)
    # After a line break, LaTeX would read a leading bracket or star as that break's option.
    return re.sub(r"^(?=[\[*])", "{}", re.sub(r"(?<![\w}-])-(?=\d)", "$-$", escaped))


def _markdown_cell(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", " ".join(text.split()))
