"""Tokens to a sparse matrix of counts."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_matrix

from textimate.core.frames import Array
from textimate.core.threads import blocks, cores, parallel_map
from textimate.text.tokens import offsets_of

_BLOCK_TOKENS = 50_000


def count_matrix(columns: Sequence[Array], offsets: Array, width: int) -> csr_matrix:
    """Count, for each text, the columns that its tokens point to. Each array has one a token, or -1."""

    def count(rows: tuple[int, int]) -> tuple[Array, Array, Array]:
        bounds = offsets[rows[0] : rows[1] + 1]
        row_keys = np.arange(len(bounds), dtype=np.int64) << 32
        base = np.repeat(row_keys[:-1], np.diff(bounds))
        # A column of -1 sets every bit, so its key sorts first and falls before the first row.
        keys = np.concatenate([base | part[bounds[0] : bounds[-1]] for part in columns])
        keys.sort()
        keys = keys[np.searchsorted(keys, 0) :]
        edges = np.flatnonzero(np.concatenate(([True], keys[1:] != keys[:-1], [True])))[: len(keys) + 1]
        cells = keys[edges[:-1]]
        return (
            cells.astype(np.int32),
            np.diff(edges).astype(np.int32),
            np.diff(np.searchsorted(cells, row_keys)),
        )

    cuts = np.flatnonzero(np.diff(offsets[1:] // _BLOCK_TOKENS)) + 1
    spans = list(pairwise([0, *cuts.tolist(), len(offsets) - 1]))
    # Room for the worst case, filled a few blocks at a time. Pages that are never written take no memory.
    indices, counts = (np.empty(offsets[-1] * len(columns), dtype) for dtype in (np.int32, np.int64))
    sizes, filled = [], 0
    for wave in blocks(len(spans), 4 * cores()):
        for cells, repeats, row_sizes in parallel_map(count, spans[wave]):
            indices[filled : filled + len(cells)], counts[filled : filled + len(cells)] = cells, repeats
            filled += len(cells)
            sizes.append(row_sizes)
    for array in (indices, counts):
        array.resize(filled, refcheck=False)
    matrix = csr_matrix((counts, indices, offsets_of(np.concatenate(sizes))), shape=(len(offsets) - 1, width))
    matrix.has_canonical_format = True
    return matrix


def unit_rows(matrix: csr_matrix) -> csr_matrix:
    """Each row scaled to length 1. An empty row stays empty."""
    lengths = np.sqrt(np.asarray(matrix.multiply(matrix).sum(axis=1)).ravel())
    data = matrix.data / np.repeat(np.where(lengths > 0, lengths, 1), np.diff(matrix.indptr))
    return csr_matrix((data, matrix.indices, matrix.indptr), shape=matrix.shape)
