"""One score's means: overall, by group and by period, as it stands or corrected with human codes."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from textimate.core.notices import collected_notices
from textimate.stats.differences import equal_means, pairs_to_compare, welch, with_q_values
from textimate.stats.means import Measured, group_means
from textimate.studies.breakdown import Breakdown
from textimate.studies.periods import every_period


@dataclass(frozen=True)
class Means:
    score: str
    overall: pl.DataFrame
    by_group: pl.DataFrame | None = None
    differences: pl.DataFrame | None = None
    p_value: float | None = None
    """Of the test that all groups have the same mean."""
    over_time: pl.DataFrame | None = None
    cautions: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Correction:
    """Says that a score's values are human codes, null where not coded."""

    scores: pl.DataFrame
    chances: pl.Series | None


def estimate_means(values: pl.Series, parts: Breakdown, correction: Correction | None = None) -> Means:
    data = pl.DataFrame([values.cast(pl.Float64).alias("value"), *parts.frame()])
    measured = None
    if correction is not None:
        chances = [] if correction.chances is None else [correction.chances.alias("probability")]
        data, measured = (
            data.with_columns(chances),
            Measured(correction.scores, "probability" if chances else None),
        )

    def means(*keys: str) -> pl.DataFrame:
        cluster = None if parts.clusters is None else "cluster"
        return group_means(data, "value", keys, cluster=cluster, measured=measured).drop_nulls(keys or "n")

    found = Means(values.name, means())
    if parts.periods is not None:
        keys = ["period"] if parts.groups is None else ["group", "period"]
        found = replace(found, over_time=_with_empty_periods(means(*keys), parts))
    by_group = None if parts.groups is None else means("group")
    found = replace(found, by_group=by_group)
    usable = None if by_group is None else by_group.drop_nulls("std_error")
    if usable is None or usable.height < 2 or not _varies(usable):
        return found
    if parts.clusters is None and measured is None:
        p_value, differences = welch(
            usable["group"].to_list(), *usable["estimate", "std_error", "n"].to_numpy().T
        )
        return replace(found, p_value=p_value, differences=differences)
    return _by_regression(found, usable, data, measured)


def _varies(groups: pl.DataFrame) -> bool:
    """Whether any group's scores spread by more than rounding. Without that there is nothing to test by."""
    return bool((groups["std_error"] > 1e-12 * groups["estimate"].abs()).any())


def _by_regression(
    found: Means, usable: pl.DataFrame, data: pl.DataFrame, measured: Measured | None
) -> Means:
    """Groups that share clusters or a correction have means that covary, and a regression knows how."""
    from textimate.validation.regression import regress

    names = usable["group"].to_list()
    scores = [] if measured is None else [s.alias(f"score {s.name}") for s in measured.scores]
    rows = data.with_columns(scores).filter(pl.col("group").is_in(names))
    rows = rows.with_columns(pl.col("group").cast(pl.String).cast(pl.Enum(names)))
    with collected_notices():
        fit = regress(
            "value ~ 0 + group",
            rows,
            cluster="cluster" if "cluster" in data.columns else None,
            predicted={"value": [series.name for series in scores]} if scores else None,
            probability=None if measured is None else measured.probability,
        )
    sizes = usable["n"].to_numpy()
    pairs, identity = pairs_to_compare(sizes), np.eye(len(names))
    contrasts = np.array([identity[a] - identity[b] for a, b in pairs])
    differences = fit.estimates.combined([f"{names[a]} − {names[b]}" for a, b in pairs], contrasts).table()
    found = replace(found, differences=with_q_values(differences), cautions=list(fit.cautions))
    if measured is not None and found.by_group is not None:
        # The same estimates that the differences come from.
        estimates = fit.tidy()["estimate", "std_error", "low", "high"].with_columns(usable["group"])
        found = replace(found, by_group=found.by_group.update(estimates, on="group", include_nulls=True))
    if len(names) == 2:
        return replace(found, p_value=differences["p_value"][0])
    tested, known = fit.estimates, ~np.isnan(fit.estimates.errors)
    if known.sum() < 2:
        return found
    df, covariance = tested.df[known], tested.covariance[np.ix_(known, known)]
    if "cluster" in rows.columns:  # A cluster that several groups share counts once.
        df = df * min(1, (rows["cluster"].drop_nulls().n_unique() - 1) / df.sum())
    return replace(found, p_value=equal_means(tested.values[known], covariance, sizes[known], df))


def _with_empty_periods(table: pl.DataFrame, parts: Breakdown) -> pl.DataFrame:
    """A period without texts has a row with n = 0, so that a chart shows a gap."""
    if table.is_empty():
        return table
    grid = every_period(table["period"], parts.period_name).to_frame()
    if "group" in table.columns:
        grid = table.select(pl.col("group").unique(maintain_order=True)).join(grid, how="cross")
    return (
        grid.join(table, on=grid.columns, how="left")
        .with_columns(pl.col("n").fill_null(0))
        .sort(grid.columns)
    )
