"""Means and shares with intervals for many groups at once: plain, weighted, clustered or corrected."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array, column
from textimate.stats.expressions import as_numbers
from textimate.stats.groups import Grouping, crossed, grouping
from textimate.stats.intervals import critical_value, share_sizes, unseen_variance, wilson
from textimate.stats.recalibration import Evidence, is_binary, recalibrate, score_columns
from textimate.stats.regression.coding import check_enough, coding_of, never_drawn
from textimate.stats.regression.sample import checked_weights

_LEAST_CODED_IN_GROUP = 3


@dataclass(frozen=True)
class Measured:
    """Says that the values are human codes, null where not coded."""

    scores: pl.DataFrame
    """The measure's columns, for every row."""
    probability: str | None = None


def group_means(
    data: pl.DataFrame,
    value: str,
    by: Sequence[str] = (),
    *,
    weights: str | None = None,
    cluster: str | None = None,
    measured: Measured | None = None,
) -> pl.DataFrame:
    """The columns `by`, n, estimate, std_error, low and high, sorted by group; and `coded` if measured.

    A 0/1 value gets Wilson's interval and any other gets Student's. Rows missing a value, weight or
    cluster are not counted in n. A null label forms a group. A group with too few rows gets nulls.
    """
    values = as_numbers(column(data, value))
    if np.isinf(values).any():
        raise TextimateError(f'"{value}" holds infinite values, which have no mean.')
    keys = [column(data, name) for name in by]
    groups = crossed(keys) if keys else Grouping(np.zeros(data.height, np.intp), 1)
    row_weights = (
        np.ones(data.height) if weights is None else np.nan_to_num(checked_weights(column(data, weights)))
    )
    clusters = None if cluster is None else grouping(column(data, cluster))
    if cluster is not None:
        row_weights = row_weights * column(data, cluster).is_not_null().to_numpy()
    with np.errstate(divide="ignore", invalid="ignore"):
        if measured is None:
            parts = _plain(values, groups, row_weights * ~np.isnan(values))
        else:
            parts = _corrected(values, groups, row_weights, data, measured)
        table = _intervals(parts, groups, clusters, is_binary(values[~np.isnan(values)]))
    if not keys:
        return table
    if clash := set(by) & set(table.columns):
        raise TextimateError(f'The column "{clash.pop()}" has the name of a column of the result. Rename it.')
    first = np.zeros(groups.count, np.intp)
    first[groups.codes] = np.arange(data.height)
    return (
        pl.DataFrame([key.gather(first) for key in keys])
        .hstack(table)
        .sort(pl.nth(range(len(keys))), nulls_last=True)
    )


@dataclass(frozen=True)
class _Parts:
    counts: dict[str, Array]
    means: Array
    influence: Array
    shares: Array
    """Each observed row's share of its group's weight, and zero for the other rows."""
    padding: Array | float = 0.0
    """The variance of errors that a share's coded rows may have missed."""


def _plain(values: Array, groups: Grouping, weights: Array) -> _Parts:
    values, shares = np.nan_to_num(values), _shares(weights, groups)
    counts = groups.sums((weights > 0).astype(float))
    means = np.where(counts > 0, groups.sums(shares * values), np.nan)
    return _Parts({"n": counts}, means, shares * np.nan_to_num(values - means[groups.codes]), shares)


def _corrected(
    codes: Array, groups: Grouping, weights: Array, data: pl.DataFrame, measured: Measured
) -> _Parts:
    """Each group's mean guess, plus the weighted mean error of its own coded rows."""
    is_coded = ~np.isnan(codes) & (weights > 0)
    chances = None if measured.probability is None else column(data, measured.probability)
    weights = weights if chances is None else weights * ~never_drawn(~np.isnan(codes), chances)
    coding = coding_of(is_coded, chances)
    check_enough(coding, "the measure")
    coded_weights = np.zeros(len(codes))
    coded_weights[coding.rows] = coding.weights * weights[coding.rows]
    evidence = Evidence(score_columns(measured.scores), [], coding.rows, coded_weights[coding.rows])
    guesses = recalibrate(codes[coding.rows], evidence, len(codes)).values
    everyone, coded = _plain(guesses, groups, weights), _plain(codes - guesses, groups, coded_weights)
    means = np.where(coded.counts["n"] >= _LEAST_CODED_IN_GROUP, everyone.means + coded.means, np.nan)
    errors = np.nan_to_num(codes - guesses)
    padding = unseen_variance(coded.shares, np.nan_to_num(codes), errors, groups.sums)
    counts = everyone.counts | {"coded": coded.counts["n"]}
    return _Parts(counts, means, everyone.influence + coded.influence, coded.shares, padding)


def _intervals(parts: _Parts, groups: Grouping, clusters: Grouping | None, is_share: bool) -> pl.DataFrame:
    rows = 1 / groups.sums(parts.shares**2)  # Kish's effective number.
    influence, shares, units = parts.influence, parts.shares, groups
    if clusters is not None:
        cells = groups.crossed(clusters)
        owners = np.zeros(cells.count, np.intp)
        owners[cells.codes] = groups.codes
        influence, shares, units = cells.sums(influence), cells.sums(shares), Grouping(owners, groups.count)
    independent = 1 / units.sums(shares**2)
    variances = units.sums(influence**2) * independent / (independent - 1)
    variances = np.where((independent > 1.5) & np.isfinite(independent + parts.means), variances, np.nan)
    critical = critical_value(independent - 1)
    means = parts.means
    if is_share:
        sizes = share_sizes(means, variances, parts.padding, rows)
        # Wilson's interval needs no allowance for an estimated variance, unless clusters are few.
        critical = np.where(
            np.isnan(variances), np.nan, critical_value(np.inf) if clusters is None else critical
        )
        means, (low, high) = means.clip(0, 1), wilson(means, sizes, critical)
    else:
        low, high = means - critical * np.sqrt(variances), means + critical * np.sqrt(variances)
    counts = {name: count.astype(np.int64) for name, count in parts.counts.items()}
    return pl.DataFrame(
        {**counts, "estimate": means, "std_error": np.sqrt(variances), "low": low, "high": high},
        nan_to_null=True,
    )


def _shares(weights: Array, groups: Grouping) -> Array:
    return np.nan_to_num(weights / groups.sums(weights)[groups.codes])
