"""The response surface: its fit, and its errors on texts that it has not seen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.core.progress import progress
from textimate.stats.cross_validation import Split, random_splits, rolling_splits
from textimate.stats.evidence import Evidence, Posterior
from textimate.stats.groups import Grouping, grouping
from textimate.stats.intervals import estimate_table
from textimate.studies.content.confounding import Residuals
from textimate.studies.content.history import History, within

_FOLDS = 5
_FEWEST_DEGREES = 8
_RETUNED_CELLS = 2_000  # Beyond this, a handful of variances cannot overfit, and the folds share them.
_MOST_PAIRED = 200


@dataclass(frozen=True)
class Surface:
    posterior: Posterior
    own_variance: float
    """Of the part of a text's lift that no feature carries."""
    lift_variance: float
    """Of the true lifts of past texts."""
    df: float
    held_out: Array


def fit_surface(history: History, residuals: Residuals, widths: Sequence[int], seed: int) -> Surface:
    """A cell's error is its sampling noise plus its text's own part, which more recipients do not shrink."""
    groups, totals = history.groups, history.cells.sums(history.weights)
    noise = residuals.row_variance / totals
    texts = grouping(history.texts)
    copies = texts.sizes[texts.codes]
    free = (1 - 1 / groups.sizes[groups.codes] - residuals.leverage).clip(0)
    df = float(np.sum(free / copies))
    if df < _FEWEST_DEGREES or not residuals.y.any():
        raise TextimateError(
            "The groups and controls leave too little variation between texts to learn from. "
            "Drop a control that is fixed by the text, or add more texts."
        )
    overall = np.average(np.square(residuals.y), weights=totals) / np.average(free, weights=totals)
    lift_variance = max(overall - np.average(noise, weights=totals), 0.05 * overall)
    # A text that ran in many groups is still one text, so its cells share one text's weight.
    weights = 1 / (noise + lift_variance * copies / 2)
    y = within(residuals.y, groups, weights) * np.sqrt(weights)
    features = within(residuals.features, groups, weights)
    features *= np.sqrt(weights)[:, None]
    least_noise = float(np.mean(weights * (noise + lift_variance * (copies - 1) / 2)))
    splits = _splits(history, seed)
    held_out, excess = np.full(len(y), np.nan), np.full(len(y), np.nan)
    with progress("Fitting", len(splits) + 1) as advance:
        evidence = Evidence(features, y, widths, free.sum())
        variances = evidence.tune(least_noise)
        for train, test in splits:
            advance(1)
            part = Evidence(features[train], y[train], widths, free[train].sum())
            posterior = part.posterior(part.tune(least_noise) if len(y) < _RETUNED_CELLS else variances)
            held_out[test] = features[test] @ posterior.mean
            excess[test] = np.square(y[test] - held_out[test]) - posterior.variance(features[test])
    own = _own_variance(excess - free * weights * noise, free * weights, history.units)
    return Surface(evidence.posterior(variances), own, float(lift_variance), df, held_out / np.sqrt(weights))


def validation_of(history: History, residuals: Residuals, held_out: Array) -> pl.DataFrame:
    """How well held-out predictions rank the texts of a group, with errors clustered by what was held out."""
    order = np.random.default_rng(0).permutation(len(held_out))
    cells = pl.DataFrame(
        {"group": history.groups.codes, "unit": history.units, "y": residuals.y, "guess": held_out},
        nan_to_null=True,
    )
    cells = cells[order].drop_nulls()
    # Texts of a large group meet in random lots, so that the pairs grow in line with the texts.
    cells = cells.with_columns(lot=pl.int_range(pl.len()).over("group") // _MOST_PAIRED)
    pairs = cells.join(cells, on=["group", "lot"], maintain_order="left_right")
    pairs = pairs.filter(pl.col("y") != pl.col("y_right"))
    right = (((pairs["y"] - pairs["y_right"]) * (pairs["guess"] - pairs["guess_right"])).sign() + 1) / 2
    # A pair counts for both of its texts, so where those are held out apart its error is twice a mean's.
    apart = float(np.mean((pairs["unit"] != pairs["unit_right"]).to_numpy())) if pairs.height else 0.0
    rows = [_mean("pairwise accuracy", right, pairs["unit"], 1 + apart)]
    if cells["group"].n_unique() >= _FOLDS:
        picks = cells.group_by("group", maintain_order=True).agg(
            pl.col("unit").first(), lift=pl.col("y").get(pl.col("guess").arg_max()) - pl.col("y").mean()
        )
        rows.append(_mean("lift of the top pick", picks["lift"], picks["unit"], 1))
    return pl.concat(rows).drop("p_value")


def _splits(history: History, seed: int) -> list[Split]:
    if history.times is None:
        return random_splits(history.units, _FOLDS, np.random.default_rng(seed))
    # A campaign is held out whole, in the period in which it ended.
    ends = np.full(history.units.max() + 1, -np.inf)
    np.maximum.at(ends, history.units, history.times)
    if not (splits := rolling_splits(ends[history.units], history.units, _FOLDS)):
        raise TextimateError(
            "The time has too few distinct values to predict later texts from earlier. Drop it."
        )
    return splits


def _own_variance(excess: Array, weights: Array, units: Array) -> float:
    """Held-out squared error that noise and the posterior leave over, raised by its own standard error."""
    tested = ~np.isnan(excess)
    estimate, error, _ = _ratio(excess[tested], weights[tested], grouping(units[tested]))
    return max(estimate, 0) + error


def _mean(term: str, values: pl.Series, units: pl.Series, inflation: float) -> pl.DataFrame:
    estimate, error, df = _ratio(values.to_numpy(), np.ones(len(values)), grouping(units))
    return estimate_table([term], np.array([estimate]), np.array([error * inflation]), df)


def _ratio(values: Array, weights: Array, clusters: Grouping) -> tuple[float, float, int]:
    """A ratio of sums, its clustered standard error, and the degrees of freedom."""
    df, total = max(clusters.count - 1, 1), weights.sum() or np.nan
    estimate = values.sum() / total
    influence = clusters.sums(values - estimate * weights) / total
    return float(estimate), float(np.sqrt(influence @ influence * (df + 1) / df)), df
