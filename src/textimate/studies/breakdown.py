"""How the rows of a study divide into groups, periods and clusters."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array, column
from textimate.core.labels import tidy_labels
from textimate.core.notices import count_of, notice
from textimate.studies.periods import Period, periods

MAX_GROUPS = 500


@dataclass(frozen=True)
class Breakdown:
    groups: pl.Series | None = None
    """An Enum, in the order in which tables show the groups."""
    periods: pl.Series | None = None
    clusters: pl.Series | None = None
    by: str = ""
    period_name: str = ""

    def frame(self) -> pl.DataFrame:
        """Those of the columns group, period and cluster that exist."""
        columns = {"group": self.groups, "period": self.periods, "cluster": self.clusters}
        return pl.DataFrame({name: series for name, series in columns.items() if series is not None})

    def take(self, rows: pl.Series) -> Breakdown:
        groups, starts, clusters = (
            None if series is None else series.filter(rows)
            for series in (self.groups, self.periods, self.clusters)
        )
        return Breakdown(groups, starts, clusters, self.by, self.period_name)

    def largest_groups(self, most: int, rows: Array | pl.Series) -> list[str]:
        """The groups with the most of these rows, in the usual order."""
        if self.groups is None:
            return []
        sizes = self.groups.alias("group").filter(rows).drop_nulls().value_counts()
        return sizes.sort("count", "group", descending=[True, False]).head(most)["group"].sort().to_list()


def breakdown(
    data: pl.DataFrame,
    *,
    by: str | None = None,
    time: str | None = None,
    period: Period = "auto",
    cluster: str | None = None,
) -> Breakdown:
    groups = None if by is None else _groups(column(data, by))
    starts, period_name = None, ""
    if time is not None:
        starts, period_name = periods(
            column(data, time), period, series=1 if groups is None else groups.n_unique()
        )
    clusters = None if cluster is None else tidy_labels(column(data, cluster))
    if clusters is not None and not clusters.count():
        raise TextimateError(f'The column "{cluster}" is empty, so it names no clusters.')
    for name, series, use in (
        (by, groups, "groups"),
        (time, starts, "periods"),
        (cluster, clusters, "any kind"),
    ):
        if series is not None and series.has_nulls():
            notice(f'Comparisons of {use} leave out {count_of(series.null_count(), "row")} with no "{name}".')
    return Breakdown(groups, starts, clusters, by or "", period_name)


def _groups(labels: pl.Series) -> pl.Series:
    if labels.dtype.is_nested() or labels.dtype in (pl.Object, pl.Binary, pl.Duration):
        raise TextimateError(f'"{labels.name}" holds {labels.dtype} values. Name groups by texts or numbers.')
    labels = tidy_labels(labels)
    if labels.dtype.is_float() and (labels % 1 == 0).all():
        labels = labels.cast(pl.Int64)
    levels = labels.drop_nulls().unique().sort()
    if not 0 < len(levels) <= MAX_GROUPS:
        raise TextimateError(
            f'"{labels.name}" has {count_of(len(levels), "value")}, and from 1 to {MAX_GROUPS} groups can be '
            "compared. Name a column of categories."
        )
    return labels.cast(pl.String).cast(pl.Enum(levels.cast(pl.String)))
