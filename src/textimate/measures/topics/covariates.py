"""The covariates of a structural topic model, checked and in the forms that its estimator needs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array, Frame, as_frame, column
from textimate.core.labels import tidy_labels
from textimate.core.notices import count_of
from textimate.stats.formula import Design, level_codes, level_name
from textimate.stats.regression.solve import orthonormal_basis, unidentified

MOST_CONTENT_GROUPS = 20
MOST_COEFFICIENTS = 6_000


def one_row_each(data: Frame, n_texts: int) -> pl.DataFrame:
    table = as_frame(data)
    if table.height != n_texts:
        raise TextimateError(
            f"There are {count_of(n_texts, 'text')}, but data has {count_of(table.height, 'row')}. "
            "It needs one row for each text, in the same order."
        )
    return table


def refuse_missing(table: pl.DataFrame, names: Sequence[str], used: Array) -> None:
    """Only the rows in `used` count: a text with no words needs no covariates."""
    for name in names:
        series = column(table, name)
        blank = series.cast(pl.String).str.strip_chars().fill_null("") == ""
        if len(rows := np.flatnonzero(blank.to_numpy() & used)):
            raise TextimateError(
                f'"{name}" is missing in {count_of(len(rows), "row")}, the first being row {rows[0] + 1:,}. '
                "A structural topic model needs it for every text: fill it in, give those rows a level such "
                'as "unknown", or leave them out.'
            )


def complete_matrix(design: Design, table: pl.DataFrame, used: Array | None = None) -> Array:
    """The design matrix of the rows in `used`."""
    used = np.ones(table.height, bool) if used is None else used
    refuse_missing(table, design.variables, used)
    matrix = design.matrix(table.filter(used))
    if not (finite := np.isfinite(matrix).all(axis=0)).all():
        raise TextimateError(
            f"{design.names[finite.argmin()]} is not a finite number in every row. Mend those rows or the "
            "formula."
        )
    return matrix


def prevalence_design(formula: str, table: pl.DataFrame, used: Array, k: int) -> tuple[Design, Array]:
    if not isinstance(formula, str):
        raise TextimateError(f'prevalence takes a formula, such as "~ party + bs(day, 5)", not {formula!r}.')
    design = Design.fit(formula, table.filter(used))
    if len(design.names) * (k - 1) > MOST_COEFFICIENTS:
        raise TextimateError(
            f"{len(design.names):,} columns of prevalence for {k} topics are over the limit of "
            f"{MOST_COEFFICIENTS:,} coefficients. Use fewer terms, and check that numbers are not text."
        )
    return design, complete_matrix(design, table, used)


def to_basis(matrix: Array, names: Sequence[str]) -> Array:
    """The square matrix by which the design's columns become orthogonal, with mean square 1."""
    if len(matrix) < len(names) or not names:
        raise TextimateError(
            f"The prevalence formula has {count_of(len(names), 'column')}, which "
            f"{count_of(len(matrix), 'text')} cannot support. Use fewer terms, and check that numbers are "
            "not stored as text."
        )
    if (lost := unidentified(matrix)).any():
        tied = ", ".join(name for name, is_lost in zip(names, lost, strict=True) if is_lost)
        raise TextimateError(
            f"These terms of the prevalence formula are constant or follow from the others: {tied}. Drop one."
        )
    return orthonormal_basis(matrix)[0] * np.sqrt(len(matrix))


def content_levels(table: pl.DataFrame, name: str, used: Array) -> list[str]:
    refuse_missing(table, [name], used)
    levels = tidy_labels(column(table, name).filter(used)).unique().sort()
    if not 2 <= len(levels) <= MOST_CONTENT_GROUPS:
        raise TextimateError(
            f'content takes a column with 2 to {MOST_CONTENT_GROUPS} groups, but "{name}" has '
            f"{len(levels):,}."
        )
    return [level_name(level) for level in levels]


def content_groups(table: pl.DataFrame, name: str, levels: list[str], used: Array) -> Array:
    refuse_missing(table, [name], used)
    return level_codes(column(table, name).filter(used), levels).astype(np.int64)
