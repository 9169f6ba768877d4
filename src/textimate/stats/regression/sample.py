"""The rows that a model is fitted to, and an account of those left out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array, column
from textimate.core.labels import tidy_labels
from textimate.stats.expressions import as_numbers, is_labels
from textimate.stats.formula_syntax import Formula
from textimate.stats.groups import Grouping, crossed
from textimate.stats.regression.solve import Family
from textimate.stats.sandwich import Dependence, default_lags


@dataclass(frozen=True)
class Options:
    """A model's settings besides its formula. The strings name columns."""

    family: Family = "linear"
    weights: str | None = None
    clusters: tuple[str, ...] = ()
    time: str | None = None
    lags: int | None = None
    probability: str | None = None


@dataclass(frozen=True)
class Sample:
    frame: pl.DataFrame
    """The formula's variables."""
    rows: Array
    """Each row's place in the user's data."""
    weights: Array | None
    effects: tuple[Grouping, ...]
    dependence: Dependence
    left_out: Mapping[str, int] = field(default_factory=dict)
    """How many rows, by reason."""

    def __len__(self) -> int:
        return len(self.rows)

    def keeping(self, kept: Array, reason: str) -> Sample:
        if kept.all():
            return self
        return Sample(
            self.frame.filter(kept),
            self.rows[kept],
            None if self.weights is None else self.weights[kept],
            tuple(effect.take(kept) for effect in self.effects),
            self.dependence.take(kept),
            {**self.left_out, reason: self.left_out.get(reason, 0) + int((~kept).sum())},
        )

    def without_singletons(self) -> Sample:
        """A row alone in its level says nothing about the slopes, and would shrink the errors."""
        sample = self
        while lonely := [effect for effect in sample.effects if (effect.sizes == 1).any()]:
            effect = lonely[0]
            sample = sample.keeping(
                effect.sizes[effect.codes] > 1, f'alone in their level of "{effect.name}"'
            )
        return sample


def complete_rows(
    formula: Formula,
    data: pl.DataFrame,
    options: Options,
    measured: Mapping[str, pl.Series],
    excluded: Mapping[str, Array],
) -> Sample:
    """The rows that have every value, except that the `measured` variables' human codes may be missing."""
    settings = [name for name in (*options.clusters, options.time, options.weights) if name is not None]
    names = dict.fromkeys((*formula.variables, *settings))
    columns = {
        name: measured[name] if name in measured else tidy_labels(column(data, name)) for name in names
    }
    if clash := [
        name for name in (*settings, *(n for names in formula.effects for n in names)) if name in measured
    ]:
        raise TextimateError(
            f'"{clash[0]}" is known only on coded rows, so it cannot be a fixed effect, cluster or '
            "weight. Use it as a regressor."
        )
    for name, series in columns.items():
        if series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary):
            raise TextimateError(
                f'"{name}" holds {series.dtype} values. A model takes numbers, dates and labels.'
            )
    reasons = dict(excluded)
    for name, series in columns.items():
        if series.has_nulls() and name not in measured:
            reasons[f'missing "{name}"'] = series.is_null().to_numpy()
    weights = None if options.weights is None else checked_weights(columns[options.weights])
    if weights is not None:
        reasons["with a weight of zero"] = weights == 0
    kept, left_out = np.ones(data.height, bool), {}
    for reason, rows in reasons.items():
        if count := int((rows & kept).sum()):
            left_out[reason] = count
            kept &= ~rows
    frame = pl.DataFrame(columns).filter(kept) if left_out else pl.DataFrame(columns)
    if frame.height == 0:
        raise TextimateError(f"No row is left to fit. {left_out_sentence(left_out) or 'The table is empty.'}")
    groups = {
        names: crossed([frame[name] for name in names])
        for names in {*formula.effects, *((name,) for name in options.clusters)}
    }
    return Sample(
        pl.DataFrame([frame[name] for name in formula.variables]),
        np.flatnonzero(kept),
        None if weights is None else weights[kept] / weights[kept].mean(),
        tuple(groups[names] for names in dict.fromkeys(formula.effects)),
        _dependence(frame, options, tuple(groups[(name,)] for name in options.clusters)),
        left_out,
    ).without_singletons()


def checked_weights(series: pl.Series) -> Array:
    weights = as_numbers(series)
    if (weights < 0).any() or np.isinf(weights).any():
        raise TextimateError(f'The weights in "{series.name}" must be finite and not negative.')
    return weights


def left_out_sentence(left_out: Mapping[str, int]) -> str:
    reasons = "; ".join(f"{count:,} {reason}" for reason, count in left_out.items())
    return f"Rows left out: {reasons}." if reasons else ""


def _dependence(frame: pl.DataFrame, options: Options, clusters: tuple[Grouping, ...]) -> Dependence:
    if len(clusters) > 2:
        raise TextimateError("Errors can be clustered one or two ways, not more.")
    if options.time is None:
        if options.lags is not None:
            raise TextimateError("Newey-West errors need the order of the rows. Name their column as time.")
        return Dependence(clusters)
    if clusters:
        raise TextimateError("Choose clustered errors (cluster) or Newey-West errors (time), not both.")
    if is_labels(frame[options.time]) and frame[options.time].dtype != pl.Enum:
        raise TextimateError(f'"{options.time}" must hold dates or numbers, so that its order is known.')
    periods = crossed([frame[options.time]])
    lags = default_lags(periods.count) if options.lags is None else options.lags
    if not isinstance(lags, int | np.integer) or not 0 <= lags < periods.count:
        raise TextimateError(
            f'lags must be a whole number below the {periods.count:,} periods in "{options.time}".'
        )
    return Dependence(periods=periods, lags=int(lags))
