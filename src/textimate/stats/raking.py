"""Weights that match the writers to a known population (raking; Deming and Stephan 1940)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError, suggest
from textimate.core.frames import Array, Frame, as_frame, column, like
from textimate.core.labels import label_key
from textimate.core.notices import count_of, notice
from textimate.stats.formula import level_name
from textimate.stats.groups import Grouping, crossed

Population: TypeAlias = Mapping[str, Mapping[Any, float]] | Frame
"""{column: {level: share or count}}, or a table with the columns `variable`, `level` and `share`."""

_ROUNDS, _CLOSE = 200, 1e-8


def population_weights(data: Frame, population: Population, *, within: Sequence[str] = ()) -> Any:
    """A weight for each row, with a mean of 1, under which each column has its population's shares.

    `within` matches each cell of those columns, such as each month, where that cell's writers allow it.
    """
    table = as_frame(data)
    margins = [_margin(column(table, name), shares) for name, shares in _by_variable(population).items()]
    known = np.all([codes >= 0 for codes, _ in margins], axis=0)
    margins = [(codes[known], shares) for codes, shares in margins]
    weights, matched = _raked(np.ones(known.sum()), margins, Grouping(np.zeros(known.sum(), np.intp), 1))
    if not matched.all():
        raise TextimateError(
            "No weights give these shares: a level, or a mix of levels that they need, has no writer. "
            "Merge it with a neighbouring level."
        )
    if within:
        cells = crossed(
            [column(table, name).filter(known) for name in ([within] if isinstance(within, str) else within)]
        )
        own, matched = _raked(weights, margins, cells)
        weights = np.where(matched[cells.codes], own, weights)
        if not matched.all():
            notice(
                f"{(~matched).sum():,} of {count_of(cells.count, 'cell')} lack some kind of writer, and keep "
                "the weights of the whole table. A longer period would match more of them."
            )
    if not known.all():
        notice(f"{count_of((~known).sum(), 'row')} with a missing level got no weight.")
    every = np.full(table.height, np.nan)
    every[known] = weights
    return like(pl.DataFrame({"weight": every}, nan_to_null=True), data)["weight"]


def _by_variable(population: Population) -> dict[str, Mapping[Any, float]]:
    if isinstance(population, Mapping) and all(isinstance(shares, Mapping) for shares in population.values()):
        found = dict(population)
    else:
        found, table = {}, as_frame(population)
        for name, level, share in zip(
            *(column(table, name, "the population") for name in ("variable", "level", "share")), strict=True
        ):
            if level in found.get(name, {}):
                raise TextimateError(f'The population lists "{level}" of "{name}" twice. Add its shares up.')
            found[name] = {**found.get(name, {}), level: share}
    if not found:
        raise TextimateError('The population needs shares, as in {"age": {"young": 0.4, "old": 0.6}}.')
    return found


def _margin(labels: pl.Series, given: Mapping[Any, float]) -> tuple[Array, Array]:
    """Each row's level, or -1, and the levels' shares."""
    shares = pl.Series(list(given.values()), dtype=pl.Float64, strict=False).to_numpy()
    if not (len(shares) and (np.isfinite(shares) & (shares > 0)).all()):
        raise TextimateError(f'Each level of "{labels.name}" needs a share or count above 0.')
    numbers = {label_key(level_name(level)): number for number, level in enumerate(given)} | {"": -1}
    levels = labels.drop_nulls().unique().sort()
    keys = [label_key(level_name(level)) for level in levels]
    if unknown := [key for key in keys if key not in numbers]:
        raise TextimateError(
            f'The population has no share for "{unknown[0]}" in "{labels.name}". {suggest(unknown[0], given)}'
        )
    codes = labels.replace_strict(levels, [numbers[key] for key in keys], default=-1, return_dtype=pl.Int64)
    return codes.to_numpy(), shares / shares.sum()


def _raked(weights: Array, margins: list[tuple[Array, Array]], cells: Grouping) -> tuple[Array, Array]:
    """The weights, and whether each cell reached its shares."""
    pairs = [
        (cells.codes * len(shares) + codes, np.outer(cells.sizes, shares).ravel())
        for codes, shares in margins
    ]
    for _ in range(_ROUNDS):
        before, matched = weights, np.full(cells.count, len(weights) > 0)
        for places, wanted in pairs:
            totals = np.bincount(places, weights, len(wanted))
            matched &= np.isclose(totals, wanted, rtol=1e-4).reshape(cells.count, -1).all(axis=1)
            weights = weights * wanted[places] / totals[places].clip(1e-300)
        if matched.all() and np.allclose(before, weights, rtol=_CLOSE, atol=0):
            break
    return weights, matched
