"""Cosine similarity between the rows of any representation, sparse or dense."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.core.threads import blocks, parallel_map
from textimate.represent.counting import unit_rows

MAX_CELLS = 400_000_000
_BLOCK_CELLS = 8_000_000


def cosine(matrix: Any, others: Any = None) -> Array:
    """Every row against every row of `others`, or of itself. A row without terms gives NaN."""
    rows, usable, columns, usable_columns = _unit_pair(matrix, others)
    if len(usable) * len(usable_columns) > MAX_CELLS:
        raise TextimateError(
            f"A matrix of {len(usable):,} x {len(usable_columns):,} similarities is over the limit of "
            f"{MAX_CELLS:,} cells. Use tx.neighbours, which works in blocks."
        )
    table = _product(rows, columns)
    table[~usable], table[:, ~usable_columns] = np.nan, np.nan
    return table


def neighbours(matrix: Any, others: Any = None, *, k: int = 5) -> pl.DataFrame:
    """Each row's `k` nearest rows of `others`, or of the same matrix: `row`, `rank`, `neighbour`, `cosine`.

    Rows count from 0. A row without terms has no neighbours and is nobody's neighbour.
    """
    if k < 1:
        raise TextimateError(f"k must be at least 1, not {k}.")
    rows, usable, columns, usable_columns = _unit_pair(matrix, others)
    k = min(k, len(usable_columns))

    def nearest(block: slice) -> pl.DataFrame:
        table = _product(rows[block], columns)
        table[~usable[block]], table[:, ~usable_columns] = -np.inf, -np.inf
        numbers = np.arange(block.start, block.stop)
        if others is None:
            table[numbers - block.start, numbers] = -np.inf
        best = np.argpartition(table, -k, axis=1)[:, -k:] if k else np.empty((len(table), 0), int)
        values = np.take_along_axis(table, best, axis=1)
        return pl.DataFrame({"row": numbers.repeat(k), "neighbour": best.ravel(), "cosine": values.ravel()})

    size = max(_BLOCK_CELLS // max(len(usable_columns), 1), 1)
    found = pl.concat(parallel_map(nearest, blocks(len(usable), size) or [slice(0, 0)]))
    found = found.filter(pl.col("cosine").is_finite())
    found = found.sort("row", "cosine", "neighbour", descending=[False, True, False])
    return found.select("row", pl.int_range(1, pl.len() + 1).over("row").alias("rank"), "neighbour", "cosine")


def _unit_pair(matrix: Any, others: Any) -> tuple[Any, Array, Any, Array]:
    rows, usable = _unit(matrix)
    columns, usable_columns = (rows, usable) if others is None else _unit(others)
    if rows.shape[1] != columns.shape[1]:
        raise TextimateError(
            f"One matrix has {rows.shape[1]:,} columns and the other {columns.shape[1]:,}. "
            "Make both with the same fitted representation."
        )
    return rows, usable, columns.T.tocsr() if sparse.issparse(columns) else columns.T, usable_columns


def _unit(matrix: Any) -> tuple[Any, Array]:
    if sparse.issparse(matrix):
        rows = unit_rows(sparse.csr_matrix(matrix, dtype=np.float64))
        return rows, np.asarray(abs(rows).sum(axis=1)).ravel() > 0
    matrix = np.atleast_2d(matrix)
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise TextimateError("Similarity needs a matrix of numbers. Make one with tx.Terms or tx.Encoder.")
    lengths = np.linalg.norm(matrix, axis=1, keepdims=True)
    return np.nan_to_num(matrix / np.where(lengths > 0, lengths, 1)), lengths.ravel() > 0


def _product(rows: Any, columns: Any) -> Array:
    table = rows @ columns
    return table.toarray() if sparse.issparse(table) else np.asarray(table)
