"""Least squares with a row for each unit and dimension, computed on the units x dimensions matrices."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.core.threads import blocks
from textimate.stats.intervals import estimate_table
from textimate.stats.sandwich import repaired

Absorbed = Literal["nothing", "units", "dimensions", "both"]
Standardization = Literal["dimension", "global"]

_CELLS_IN_A_BLOCK = 32_768


def varying_dimensions(*matrices: Array) -> Array:
    """Those that vary in every matrix. A dead one holds only rounding, which a z-score would blow up."""
    spreads = [np.ptp(matrix, axis=0) for matrix in matrices]
    return np.all([spread > 1e-4 * spread.mean() for spread in spreads], axis=0)


def standardized(matrix: Array, how: Standardization) -> Array:
    axis = 0 if how == "dimension" else None
    centred = matrix - matrix.mean(axis=axis, dtype=np.float64).astype(matrix.dtype)
    return centred / centred.std(axis=axis, ddof=1, dtype=np.float64).astype(matrix.dtype)


def long_regression(
    outcome: Array, regressors: Mapping[str, Array], *, absorb: Absorbed, clusters: Array | None = None
) -> pl.DataFrame:
    """Slopes with errors clustered by dimension and by unit (or the units' `clusters`), as in fixest."""
    terms = ["Intercept"] * (absorb == "nothing") + list(regressors)
    matrices = [np.broadcast_to(1.0, outcome.shape)] * (absorb == "nothing") + [*regressors.values(), outcome]
    units, dimensions = outcome.shape
    means = np.zeros((len(matrices), 1, dimensions))
    if absorb in ("dimensions", "both"):
        means[:, 0] = [matrix.mean(axis=0, dtype=np.float64) for matrix in matrices]

    def demeaned(rows: slice | Array) -> Array:
        block = np.stack([matrix[rows] for matrix in matrices], dtype=np.float64)
        if absorb in ("dimensions", "both"):
            block -= means
        if absorb in ("units", "both"):
            block -= block.mean(axis=2, keepdims=True)
        return block

    parts = _parts(units, dimensions, clusters)
    flat = (demeaned(rows).reshape(len(matrices), -1) for rows, _ in parts)
    moments = np.sum([block @ block.T for block in flat], axis=0)
    bread = _inverse(moments[:-1, :-1], terms)
    slopes = bread @ moments[:-1, -1]

    by_dimension, meat = np.zeros((len(terms), dimensions)), np.zeros_like(bread)
    for rows, starts in parts:
        block = demeaned(rows)
        scores = block[:-1] * (block[-1] - np.tensordot(slopes, block[:-1], 1))
        scores = scores if starts is None else np.add.reduceat(scores, starts, axis=1)
        by_cluster, by_cell = scores.sum(axis=2), scores.reshape(len(terms), -1)
        meat += by_cluster @ by_cluster.T - by_cell @ by_cell.T
        by_dimension += scores.sum(axis=1)
    meat += by_dimension @ by_dimension.T  # Cameron, Gelbach and Miller (2011).

    fewest = min(dimensions, units if clusters is None else len(np.unique(clusters)))
    parameters = len(terms) + (absorb != "nothing")  # Effects nested in the clusters count as one.
    factor = (outcome.size - 1) / (outcome.size - parameters) * fewest / (fewest - 1)
    errors = np.sqrt(factor * np.diag(repaired(bread @ meat @ bread)))
    return estimate_table(terms, slopes, errors, fewest - 1)


def _parts(units: int, dimensions: int, clusters: Array | None) -> list[tuple[slice | Array, Array | None]]:
    """Runs of whole clusters that fit in the processor's cache, and where each cluster starts in its run."""
    size = max(1, _CELLS_IN_A_BLOCK // dimensions)
    if clusters is None:
        return [(rows, None) for rows in blocks(units, size)]
    order = np.argsort(clusters, kind="stable")
    starts = np.unique(clusters[order], return_index=True)[1]
    runs = np.split(starts, np.flatnonzero(np.diff(starts // size)) + 1)
    ends = [*(run[0] for run in runs[1:]), units]
    return [(order[run[0] : end], run - run[0]) for run, end in zip(runs, ends, strict=True)]


def _inverse(moments: Array, terms: list[str]) -> Array:
    scale = np.sqrt(np.diag(moments))
    if not scale.all() or np.linalg.eigvalsh(moments / np.outer(scale, scale))[0] < 1e-9:
        raise TextimateError(
            f"The slopes on {', '.join(terms)} cannot be told apart: one of these is the same for all units, "
            "or repeats another. Check that each names a column of its own."
        )
    return np.linalg.inv(moments)
