"""The holdout and the folds. Copies of a text, and the texts of a group, always stay together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from textimate.core.crossfit import stable_hashes
from textimate.core.errors import TextimateError, suggest
from textimate.core.frames import Array, as_texts
from textimate.core.notices import count_of, notice
from textimate.files.dates import as_dates
from textimate.validation.codebook import answer_key

_FEWEST_UNITS = 5
_FEWEST_ON_A_SIDE = 5


@dataclass(frozen=True)
class Split:
    holdout: Array
    folds: Array
    """Each training row's fold, and -1 for the others."""

    @property
    def training(self) -> Array:
        return self.folds >= 0

    @property
    def count(self) -> int:
        return int(self.folds.max()) + 1


def units_of(texts: pl.Series, groups: pl.Series | None) -> Array:
    """Rows that a chain of equal texts and equal groups links form one unit."""
    units = np.unique(stable_hashes(texts), return_inverse=True)[1]
    if groups is not None:
        rows = as_texts(groups).is_not_null().to_numpy()
        owners = np.unique(stable_hashes(groups)[rows], return_inverse=True)[1] + len(texts)
        links = coo_matrix((np.ones(rows.sum()), (units[rows], owners)), shape=(2 * len(texts),) * 2)
        units = np.unique(connected_components(links, directed=False)[1][units], return_inverse=True)[1]
    sizes = np.bincount(units)
    if len(sizes) < _FEWEST_UNITS or (groups is not None and sizes.max() > len(units) / 2):
        raise TextimateError(
            f"Equal texts and groups must stay together, which leaves {count_of(len(sizes), 'set')} of rows, "
            f"the largest with {sizes.max():,} of {len(units):,}. That cannot be split. Use a finer group, "
            'or drop the stock answers, such as "none", that tie groups together.'
        )
    return units


def split_rows(y: Array, units: Array, judged: Array, holdout: float | Array, folds: int, seed: int) -> Split:
    """`holdout` is a share to draw by strata, or the rows themselves. Only `judged` rows can be held out."""
    random = np.random.default_rng(seed)
    order = _by_strata(y, units, random)
    if isinstance(holdout, np.ndarray):
        held = holdout & judged
        training = ~np.isin(units, units[holdout])
        if linked := int((~training & ~holdout).sum()):
            notice(f"{count_of(linked, 'row')} shared a text or group with the holdout, and did not train.")
    else:
        drawable = order[np.isin(order, units[judged])]
        steps = np.diff(np.floor(random.random() + holdout * np.arange(len(drawable) + 1)))
        training = ~np.isin(units, drawable[steps > 0])
        held = ~training & judged
    order = order[np.isin(order, units[training])]
    if min(held.sum(), (training & judged).sum()) < _FEWEST_ON_A_SIDE or len(order) < 2:
        raise TextimateError(
            f"The split leaves {training.sum():,} coded texts to train on and {held.sum():,} to judge by. "
            "Code more texts, or hold out another part."
        )
    fold_of = np.full(units.max() + 1, -1)
    fold_of[order] = np.arange(len(order)) % folds
    return Split(held, fold_of[units])


def shifted_rows(values: pl.Series, chosen: Any, share: float) -> tuple[Array, str]:
    """The rows of some sources or periods, or else the latest `share`; and their description."""
    if chosen is None:
        moments = values if values.dtype.is_numeric() else _dates(values)
        ordered = moments.drop_nulls().sort()
        start = ordered[min(int(len(ordered) * (1 - share)), len(ordered) - 1)] if len(ordered) else None
        return (moments >= start).fill_null(False).to_numpy(), f'"{values.name}" from {start} on'
    wanted = [
        answer_key(one)
        for one in (chosen if isinstance(chosen, Sequence) and not isinstance(chosen, str) else [chosen])
    ]
    keys = pl.Series([None if value is None else answer_key(value) for value in values], dtype=pl.String)
    rows = np.zeros(len(values), bool)
    for key in wanted:
        # A year or a month is the start of a date.
        found = (keys.str.starts_with(key) if values.dtype.is_temporal() else keys == key).fill_null(False)
        if not found.any():
            hint = suggest(key, keys.drop_nulls().unique().sort())
            raise TextimateError(f'No coded row has "{key}" in "{values.name}". {hint}')
        rows |= found.to_numpy()
    return rows, f'"{values.name}" is {" or ".join(wanted)}'


def _dates(values: pl.Series) -> pl.Series:
    try:
        return as_dates(values)
    except TextimateError as error:
        raise TextimateError(
            f'Say which values of "{values.name}" to hold out, or give it dates. {error}'
        ) from error


def _by_strata(y: Array, units: Array, random: np.random.Generator) -> Array:
    """The units sorted by their labels, the rarest first, so that every nth makes a stratified sample."""
    sizes = np.bincount(units)
    means = np.array([np.bincount(units, codes) / sizes for codes in np.nan_to_num(y).T])
    rarity = np.minimum(np.count_nonzero(y == 1, axis=0), np.count_nonzero(y == 0, axis=0))
    return np.lexsort((random.random(len(sizes)), sizes, *means[np.argsort(-rarity, kind="stable")]))
