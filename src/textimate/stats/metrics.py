"""How well predictions match the truth, under sampling weights, with paired bootstrap draws."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from textimate.core.frames import Array
from textimate.stats.bootstrap import Bootstrap, Estimate, tied_runs, weighted_ranks

_JEFFREYS = 0.5


@dataclass(frozen=True)
class ClassMetrics:
    each: list[dict[str, Estimate]]
    """For each class: precision, recall, f1, accuracy, kappa, share and predicted_share."""
    overall: dict[str, Estimate]
    """micro_f1, macro_f1, and subset_accuracy: the share of rows with every class right."""


def class_metrics(truth: Array, called: Array, bootstrap: Bootstrap) -> ClassMetrics:
    """Scores from two boolean (rows, classes) arrays: one-hot for one label a row, or else multi-label.

    In the draws, each cell of a class's two-by-two table gains half a row. For equal weights that gives
    Jeffreys' interval for precision and recall, so 5 right of 5 does not pass for certainty.
    """
    classes = truth.shape[1]
    right = (truth == called).all(axis=1, keepdims=True)
    kinds = [truth & called, ~truth & called, truth & ~called, ~truth & ~called, right, ~right]
    terms = np.hstack(kinds).astype(np.float64)
    sums = bootstrap.replicate(lambda weights: weights @ terms)
    cells, exact = sums[:, :-2].reshape(-1, 4, classes), sums[:, -2:]

    # A design that favours some predictions gives their rows other weights, and the imagined rows follow.
    flagged, passed = (_typical_weight(bootstrap.weights, side) for side in (called, ~called))
    imagined = np.stack([flagged, flagged, passed, passed])
    own = cells + bootstrap.pseudo_counts(_JEFFREYS, 4, classes) * imagined
    # Over classes the noise averages out but the prior's pull does not, so the prior shrinks with the noise.
    averaged = cells + bootstrap.pseudo_counts(_JEFFREYS / classes**0.5, 4, classes) * imagined
    pooled = cells.sum(axis=2) + bootstrap.pseudo_counts(_JEFFREYS, 4) * imagined.mean(axis=1)
    exact = exact + bootstrap.pseudo_counts(_JEFFREYS, 2) * _typical_weight(bootstrap.weights, right | True)

    with np.errstate(divide="ignore", invalid="ignore"):
        each = _table_scores(own)
        seen = cells[0, :3].sum(axis=0) > 0
        overall = {
            "micro_f1": _table_scores(pooled)["f1"],
            "macro_f1": _table_scores(averaged)["f1"][:, seen].sum(axis=1) / seen.sum(),
            "subset_accuracy": exact[:, 0] / exact.sum(axis=1),
        }
    size = bootstrap.size
    return ClassMetrics(
        [{name: Estimate(values[:, k], size) for name, values in each.items()} for k in range(classes)],
        {name: Estimate(values, size) for name, values in overall.items()},
    )


def auc(truth: Array, score: Array, bootstrap: Bootstrap) -> Estimate:
    """The chance that a row in the class scores above a row outside it, with ties counting half."""
    order, starts, runs = tied_runs(score)
    members = np.flatnonzero(truth)

    def pairs(weights: Array) -> Array:
        outside, below = weighted_ranks(weights * ~truth, order, starts)
        inside = weights.take(members, axis=1)
        wins = np.einsum("ij,ij->i", inside, below.take(runs[members], axis=1))
        return np.column_stack([wins, inside.sum(axis=1), outside.sum(axis=1)])

    wins, inside, outside = bootstrap.replicate(pairs).T
    # One imagined row of the rarer side, at a random rank: a few lucky cases do not prove a perfect ranking.
    rarer = truth if inside[0] < outside[0] else ~truth
    weight = _typical_weight(bootstrap.weights, np.column_stack([rarer, ~rarer])).max()
    ahead, behind = bootstrap.pseudo_counts(_JEFFREYS, 2).T * weight
    others = np.maximum(inside, outside)
    with np.errstate(divide="ignore", invalid="ignore"):
        values = (wins + ahead * others) / (inside * outside + (ahead + behind) * others)
    return Estimate(values, bootstrap.size)


def score_metrics(truth: Array, score: Array, bootstrap: Bootstrap) -> dict[str, Estimate]:
    """Pearson's correlation, rmse, mae, cosine, and bias: the mean of the score less the truth."""
    error = score - truth
    x, y = (values - np.average(values, weights=bootstrap.weights) for values in (truth, score))
    terms = np.column_stack(
        [x, y, x * x, y * y, x * y, error, error**2, abs(error), truth**2, score**2, truth * score]
    )
    means = bootstrap.replicate(lambda weights: weights @ terms / weights.sum(axis=1, keepdims=True))
    mean_x, mean_y, xx, yy, xy, bias, squared, absolute, truth_norm, score_norm, product = means.T
    with np.errstate(divide="ignore", invalid="ignore"):
        correlation = (xy - mean_x * mean_y) / np.sqrt((xx - mean_x**2) * (yy - mean_y**2))
        values = {
            "correlation": np.where(_both_vary(truth, score, bootstrap), correlation, np.nan),
            "rmse": np.sqrt(squared),
            "mae": absolute,
            "cosine": product / np.sqrt(truth_norm * score_norm),
            "bias": bias,
        }
    size = bootstrap.size
    return {name: Estimate(draws, size) for name, draws in values.items()}


def rank_correlation(truth: Array, score: Array, bootstrap: Bootstrap) -> Estimate:
    """Spearman's correlation, with the ranks taken anew under each draw's weights."""
    layouts = [tied_runs(truth), tied_runs(score)]

    def correlation(weights: Array) -> Array:
        shares = weights / weights.sum(axis=1, keepdims=True)
        x, y = (weighted_ranks(shares, *runs)[1].take(rows, axis=1) - 0.5 for *runs, rows in layouts)
        xy, xx, yy = (np.einsum("ij,ij,ij->i", shares, *pair) for pair in ((x, y), (x, x), (y, y)))
        return xy / np.sqrt(xx * yy)

    values = bootstrap.replicate(correlation)
    return Estimate(np.where(_both_vary(truth, score, bootstrap), values, np.nan), bootstrap.size)


def means(values: Array, bootstrap: Bootstrap) -> list[Estimate]:
    """The weighted mean of each column."""
    draws = bootstrap.replicate(lambda weights: weights @ values / weights.sum(axis=1, keepdims=True))
    return [Estimate(column, bootstrap.size) for column in draws.T]


def shares_within(truth: Array, groups: Array, bootstrap: Bootstrap) -> list[Estimate]:
    """The share of rows in the class within each column of the boolean (rows, groups) array."""
    terms = np.hstack([groups & truth[:, None], groups & ~truth[:, None]]).astype(np.float64)
    sums = bootstrap.replicate(lambda weights: weights @ terms).reshape(-1, 2, groups.shape[1])
    sums += bootstrap.pseudo_counts(_JEFFREYS, *sums.shape[1:]) * _typical_weight(bootstrap.weights, groups)
    with np.errstate(invalid="ignore"):
        return [Estimate(column, bootstrap.size) for column in (sums[:, 0] / sums.sum(axis=1)).T]


def _table_scores(cells: Array) -> dict[str, Array]:
    hit, false_alarm, miss, rejection = np.moveaxis(cells, 1, 0)
    total, true, flagged = cells.sum(axis=1), hit + miss, hit + false_alarm
    by_chance = flagged * (total - true) + true * (total - flagged)
    return {
        "precision": hit / flagged,
        "recall": hit / true,
        "f1": 2 * hit / (true + flagged),
        "accuracy": (hit + rejection) / total,
        "kappa": 2 * (hit * rejection - false_alarm * miss) / by_chance,
        "share": true / total,
        "predicted_share": flagged / total,
    }


def _typical_weight(weights: Array, members: Array) -> Array:
    """For each column, the weight that a text of the population has on average, were it among the members."""
    total = weights @ members
    return np.divide(weights**2 @ members, total, out=np.full(len(total), weights.max()), where=total > 0)


def _both_vary(truth: Array, score: Array, bootstrap: Bootstrap) -> bool:
    used = bootstrap.weights > 0
    return bool(np.ptp(truth[used]) and np.ptp(score[used]))
