"""A log of past campaigns, reduced to one cell for each text in each group."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array, as_texts, column
from textimate.core.notices import notice
from textimate.stats.groups import Grouping, grouping
from textimate.studies.predictors import Outcome, groups_of, members, moments, numbers_or_labels, usable_rows
from textimate.validation.comparison.splits import units_of

FEWEST_TEXTS = 15
MAX_CELLS = 100_000


@dataclass(frozen=True)
class Columns:
    text: str
    outcome: Outcome
    group: Sequence[str]
    controls: Sequence[str]
    time: str | None


@dataclass(frozen=True)
class History:
    """`y`, `weights`, `cells` and `controls` have an entry for each row, and the rest for each cell."""

    y: Array
    weights: Array
    cells: Grouping
    controls: Sequence[pl.Series]
    texts: pl.Series
    groups: Grouping
    observed: Array
    """The mean outcome, and `sizes` the trials or rows behind it."""
    sizes: Array
    units: Array
    """Cells that are held out together, and that are siblings."""
    times: Array | None
    mean: float
    binomial: bool
    left_out: Mapping[str, int]


def history_of(data: pl.DataFrame, columns: Columns) -> History:
    texts = as_texts(column(data, columns.text))
    values, trials = columns.outcome.read(data)
    groups, grouped = groups_of(data, columns.group)
    if taken := {columns.text, columns.outcome.column} & {*columns.controls, *columns.group}:
        raise TextimateError(
            f'"{taken.pop()}" is the text or the outcome, so it cannot be a control or a group.'
        )
    controls = [numbers_or_labels(column(data, name)) for name in columns.controls]
    times = moments(column(data, columns.time)) if columns.time else np.zeros(data.height)
    needs = {"no text": texts.is_not_null().to_numpy(), "no outcome": ~np.isnan(values), "no group": grouped}
    needs |= {f'no "{series.name}"': series.is_not_null().to_numpy() for series in controls}
    needs["no time"] = ~np.isnan(times)
    cells = groups.crossed(grouping(texts.str.replace_all(r"\s+", " ").str.strip_chars()))
    complete = np.all(list(needs.values()), axis=0)
    first = np.flatnonzero(complete)[np.unique(cells.codes[complete], return_index=True)[1]]
    if columns.group:
        rivals = np.bincount(groups.codes[first], minlength=groups.count)
        needs["no other text in the group to compare with"] = rivals[groups.codes] > 1
    kept, left_out = usable_rows(needs)
    first = first[kept[first]]
    _check_size(texts.gather(first))
    values, cells, groups = values[kept], cells.take(kept), groups.take(first)
    if np.ptp(values) == 0:
        raise TextimateError(
            f'"{columns.outcome.column}" is the same in every row, so there is nothing to learn.'
        )
    sizes = np.ones(len(values)) if trials is None else trials[kept]
    mean = float(np.average(values, weights=sizes))
    y, weights = _on_one_scale(values, sizes, groups.codes[cells.codes], mean, trials is not None)
    return History(
        y=y,
        weights=weights,
        cells=cells,
        controls=[series.filter(kept) for series in controls],
        texts=texts.gather(first).str.replace_all(r"\s+", " ").str.strip_chars(),
        groups=groups,
        observed=cells.sums(values * sizes) / cells.sums(sizes),
        sizes=cells.sums(sizes),
        units=_units(texts.gather(first), groups if columns.group else None),
        times=cells.sums(times[kept]) / cells.sizes if columns.time else None,
        mean=mean,
        binomial=trials is not None,
        left_out=left_out,
    )


def within(values: Array, groups: Grouping, weights: Array) -> Array:
    """Each row less its group's weighted mean."""
    shares = (weights / groups.sums(weights)[groups.codes]).astype(values.dtype)
    return values - (members(groups, shares) @ values)[groups.codes]


def _on_one_scale(
    values: Array, sizes: Array, groups: Array, mean: float, binomial: bool
) -> tuple[Array, Array]:
    """Differences from the group's mean, and their weights.

    Wording moves a rate in proportion to p(1 - p), as in a logit, so each group's differences are rescaled
    to what they would be at the overall rate. One success's worth of that rate steadies a group's own.
    """
    variance = mean * (1 - mean)
    padding = 1 / variance if binomial else 0
    means = ((np.bincount(groups, values * sizes) + padding * mean) / (np.bincount(groups, sizes) + padding))[
        groups
    ]
    scale = means * (1 - means) / variance if binomial else 1
    return (values - means) / scale, sizes * scale


def _units(texts: pl.Series, groups: Grouping | None) -> Array:
    if groups is not None:
        try:
            return units_of(texts, pl.Series(groups.codes))
        except TextimateError:
            notice("The groups are too few, or share too many texts, to hold out whole. Texts were held out.")
    return units_of(texts, None)


def _check_size(texts: pl.Series) -> None:
    if texts.n_unique() < FEWEST_TEXTS:
        raise TextimateError(
            f"Learning from wording needs at least {FEWEST_TEXTS} distinct texts that can be compared, but "
            f"there are {texts.n_unique()}. More recipients do not make up for that. If each group holds one "
            "text, drop the group."
        )
    if len(texts) > MAX_CELLS:
        raise TextimateError(
            f"{len(texts):,} texts is past the limit of {MAX_CELLS:,}. Keep the latest ones."
        )
