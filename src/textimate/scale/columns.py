"""Several measures' columns beside a table's own, under names that overwrite nothing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import polars as pl

from textimate.core.contract import Transformer, scores_of
from textimate.core.crossfit import CrossFitted, in_sample_column
from textimate.core.errors import TextimateError
from textimate.core.frames import as_texts, column
from textimate.core.notices import notice

Measures: TypeAlias = Transformer | Sequence[Transformer] | Mapping[str, Transformer]
"""One measure, several, or several by name."""


def named(measures: Measures) -> dict[str, Transformer]:
    """Measures without a name take their class's, numbered where two share it."""
    if isinstance(measures, Mapping):
        found = dict(measures)
    else:
        found = {}
        listed: Any = measures if isinstance(measures, list | tuple) else [measures]
        for measure in listed:
            found[free_name(type(measure).__name__.lower(), list(found))] = measure
    for measure in found.values():
        if not hasattr(measure, "transform") or isinstance(measure, type):
            raise TextimateError(f"{measure!r} is not a measure. Pass an object such as tx.Sentiment().")
    return found


def texts_in(table: pl.DataFrame, text: str, source: str = "the data") -> pl.Series:
    """The column of texts. Numbers or dates there mean a wrong name, and would score as neutral."""
    values = column(table, text, source)
    kind = values.dtype
    if values.count() and (kind.is_numeric() or kind.is_temporal() or kind == pl.Boolean):
        raise TextimateError(f'The column "{text}" holds no words. Name the column that holds the texts.')
    return as_texts(values)


def free_name(name: str, taken: Sequence[str]) -> str:
    """`name`, or else `name_2` and so on. Spreadsheets and Stata ignore case, so this does too."""
    used, number, candidate = {other.casefold() for other in taken}, 1, name
    while candidate.casefold() in used:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def renamed_apart(scores: pl.DataFrame, measure: str, taken: Sequence[str]) -> pl.DataFrame:
    """A column whose name is taken gets its measure's name before it, or else "_score" after it."""
    used = {name.casefold() for name in taken}
    names: dict[str, str] = {}
    for name in scores.columns:
        if name.casefold() in used:
            wanted = f"{name}_score" if name == measure else f"{measure}_{name}"
            names[name] = free_name(wanted, [*taken, *scores.columns, *names.values()])
    if names:
        changes = ", ".join(f'"{old}" is "{new}"' for old, new in list(names.items())[:4])
        notice(f"Some column names were taken, so among the scores {changes}{', ...' * (len(names) > 4)}.")
    return scores.rename(names)


def training_marks(measure: Transformer, texts: pl.Series, scores: pl.DataFrame) -> list[pl.Series]:
    """For each score of a measure trained on human codes, the rows that it was trained on."""
    if not isinstance(measure, CrossFitted):
        return []
    trained = measure.trained_on(texts)
    return [trained.alias(in_sample_column(name)) for name in scores.columns]


def measure_columns(
    measures: Mapping[str, Transformer], texts: pl.Series, taken: Sequence[str]
) -> pl.DataFrame:
    """What the measures add to a table that has the columns `taken`."""
    columns: list[pl.Series] = []
    for name, measure in measures.items():
        scores = renamed_apart(
            scores_of(measure, texts), name, [*taken, *(series.name for series in columns)]
        )
        columns += [*scores, *training_marks(measure, texts, scores)]
    return pl.DataFrame(columns)
