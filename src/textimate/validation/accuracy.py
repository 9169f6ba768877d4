"""The figures that set a measure against people, and those of a constant and of the coders themselves."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from textimate.core.frames import Array
from textimate.stats import metrics
from textimate.stats.bootstrap import Bootstrap, Estimate
from textimate.validation.pairing import Pair

CONSTANT, CODERS, ALL_CODES = "(a constant)", "(the coders)", "(all codes)"
Figures: TypeAlias = dict[tuple[str | None, str], Estimate]
"""By class (None for all together) and metric."""
_BINS = 10


@dataclass(frozen=True)
class Design:
    """How the coded rows were sampled. All figures share its random weights, so any two are paired."""

    weights: Mapping[str, Array]
    """By code. They differ where coders skipped a text for some codes only."""
    clusters: Array | None
    draws: int
    seed: int

    def over(self, code: str, rows: Array) -> Bootstrap:
        return Bootstrap(np.where(rows, self.weights[code], 0.0), self.clusters, self.draws, self.seed)


def figures(pair: Pair, bootstrap: Bootstrap, *, ranks: bool = False) -> Figures:
    """The metrics of one measure on one code. The rank correlation is the slow one, so it is on request."""
    truth, called = np.nan_to_num(pair.truth), np.nan_to_num(pair.called)
    if not pair.labels:
        found = metrics.score_metrics(truth, called, bootstrap)
        if ranks:
            found["rank_correlation"] = metrics.rank_correlation(truth, called, bootstrap)
        return {(None, term): value for term, value in found.items()}
    members = pair.one_hot(truth)
    counted = metrics.class_metrics(members, pair.one_hot(called), bootstrap)
    result: Figures = {}
    for k in (1, 0) if pair.is_binary else range(len(pair.labels)):
        result |= {(pair.labels[k], term): v for term, v in counted.each[k].items() if term != "accuracy"}
        if pair.scores is not None and (k == 1 or not pair.is_binary):
            score = np.nan_to_num(pair.scores[:, k])
            result[pair.labels[k], "auc"] = metrics.auc(members[:, k], score, bootstrap)
            if pair.gives_probabilities:
                (result[pair.labels[k], "brier"],) = metrics.means(
                    (score - members[:, k])[:, None] ** 2, bootstrap
                )
    # With one label a text, accuracy and micro F1 are the same number.
    overall = counted.overall
    result[None, "accuracy"] = result[None, "micro_f1"] = overall["subset_accuracy"]
    result[None, "macro_f1"] = overall["macro_f1"]
    return result


def joint_figures(pairs: Sequence[Pair], design: Design) -> tuple[Figures, int]:
    """Several yes-or-no codes taken together, on the texts that have them all."""
    rows = np.all([pair.judged for pair in pairs], axis=0)
    truth = np.column_stack([pair.truth == 1 for pair in pairs])
    called = np.column_stack([pair.called == 1 for pair in pairs])
    found = metrics.class_metrics(truth, called, design.over(pairs[0].code, rows)).overall
    return {(None, term): value for term, value in found.items()}, int(rows.sum())


def constant_pair(pairs: Sequence[Pair], design: Design) -> Pair:
    """The commonest class or the mean code, given to the texts that any of a code's measures scored."""
    pair, coded = pairs[0], np.any([pair.judged for pair in pairs], axis=0)
    truth, weights = pair.truth[coded], design.weights[pair.code][coded]
    best = (
        np.bincount(truth.astype(int), weights).argmax()
        if pair.labels
        else np.average(truth, weights=weights)
    )
    return Pair(CONSTANT, pair.code, pair.truth, np.where(coded, best, np.nan), pair.labels)


def constant_figures(constant: Pair, design: Design) -> Figures:
    bootstrap = design.over(constant.code, constant.judged)
    shown = ("f1", "accuracy", "micro_f1", "macro_f1", "rmse", "mae", "cosine")
    return {key: value for key, value in figures(constant, bootstrap).items() if key[1] in shown}


def coder_figures(pair: Pair, codes: Array, design: Design) -> tuple[Figures, int]:
    """One coder as the measure: against another for classes, and against the others' mean for scores."""
    given = np.isfinite(codes)
    shared = (given.sum(axis=1) > 1) & np.isfinite(pair.truth)
    rows, coders = np.nonzero(given & shared[:, None])
    if not len(rows):
        return {}, 0
    own, count = codes[rows, coders], given.sum(axis=1)[rows]
    if pair.labels:
        first, second = np.nonzero(given[rows] & (np.arange(codes.shape[1]) != coders[:, None]))
        rows, own, other, count = (
            rows[first],
            own[first],
            codes[rows[first], second],
            (count * (count - 1))[first],
        )
    else:
        other = (np.nansum(codes, axis=1)[rows] - own) / (count - 1)
    units = np.unique(rows if design.clusters is None else design.clusters[rows], return_inverse=True)[1]
    bootstrap = Bootstrap(design.weights[pair.code][rows] / count, units, design.draws, design.seed)
    found = figures(Pair(CODERS, pair.code, other, own, pair.labels), bootstrap)
    if not pair.labels:
        spread = metrics.score_metrics((own + other * (count - 1)) / count, own, bootstrap)
        found |= {(None, "rater_sd"): spread["rmse"], (None, "rater_mean_deviation"): spread["mae"]}
    # The two sides are the same people, so precision equals recall and there is no bias.
    hidden = ("precision", "recall", "share", "predicted_share", "bias")
    return {key: value for key, value in found.items() if key[1] not in hidden}, int(shared.sum())


def figure_rows(measure: str, code: str, found: Figures, texts: int) -> Iterator[dict[str, Any]]:
    for (label, term), value in found.items():
        yield {
            "measure": measure,
            "code": code,
            "label": label,
            "term": term,
            **value.summary(),
            "texts": texts,
        }


def confusion_rows(pair: Pair, design: Design) -> Iterator[dict[str, Any]]:
    """Texts in each cell, and the cell's share of the population."""
    classes, judged = len(pair.labels), pair.judged
    cells = (pair.truth * classes + pair.called)[judged].astype(int)
    weights = design.weights[pair.code][judged]
    counts, shares = (np.bincount(cells, w, classes**2) for w in (None, weights / weights.sum()))
    for cell, (human, predicted) in enumerate(itertools.product(pair.labels, repeat=2)):
        names = {"measure": pair.measure, "code": pair.code, "human": human, "predicted": predicted}
        yield {**names, "texts": int(counts[cell]), "share": shares[cell]}


def calibration_rows(pair: Pair, design: Design) -> Iterator[dict[str, Any]]:
    """In each tenth of the probability scale, the share of texts that people put in the class."""
    if pair.scores is None or not pair.gives_probabilities:
        return
    bootstrap = design.over(pair.code, pair.judged)
    for k in (1,) if pair.is_binary else range(len(pair.labels)):
        score = np.nan_to_num(pair.scores[:, k])
        bins = np.minimum((score * _BINS).astype(int), _BINS - 1)
        groups = (bins[:, None] == np.unique(bins[pair.judged])) & pair.judged[:, None]
        for inside, share in zip(
            groups.T, metrics.shares_within(pair.truth == k, groups, bootstrap), strict=True
        ):
            probability = np.average(score[inside], weights=bootstrap.weights[inside])
            names = {"measure": pair.measure, "code": pair.code, "label": pair.labels[k]}
            yield {**names, "probability": probability, **share.summary(), "texts": int(inside.sum())}


def headline(pair: Pair) -> tuple[str | None, str]:
    """The one figure by which measures of this code are ranked."""
    if not pair.labels:
        return None, "correlation"
    return (pair.labels[1], "f1") if pair.is_binary else (None, "macro_f1")


def difference_rows(pairs: Sequence[Pair], design: Design) -> Iterator[dict[str, Any]]:
    """Each two measures of a code, compared on the texts that both scored."""
    for first, second, rows in _measure_pairs(pairs):
        bootstrap = design.over(first.code, rows)
        one, other = (figures(replace(pair, scores=None), bootstrap) for pair in (first, second))
        for label, term in (headline(first), (None, "accuracy" if first.labels else "rmse")):
            if (label, term) in other:
                gap = (one[label, term] - other[label, term]).summary()
                names = {"code": first.code, "measure": first.measure, "less": second.measure, "term": term}
                yield {**names, **gap, "texts": int(rows.sum())}


def convergence_rows(pairs: Sequence[Pair], design: Design) -> Iterator[dict[str, Any]]:
    """How far the measures agree with each other, whoever is right."""
    for first, second, rows in _measure_pairs(pairs):
        bootstrap = design.over(first.code, rows)
        if first.labels:
            same = (first.named(first.called) == second.named(second.called)).fill_null(False).to_numpy()
            found = {"agreement": metrics.shares_within(same, rows[:, None], bootstrap)[0]}
        else:
            scored = metrics.score_metrics(
                np.nan_to_num(first.called), np.nan_to_num(second.called), bootstrap
            )
            found = {term: scored[term] for term in ("correlation", "cosine")}
        for term, value in found.items():
            names = {"code": first.code, "measure": first.measure, "with": second.measure, "term": term}
            yield {**names, **value.summary(), "texts": int(rows.sum())}


def worst_misses(pair: Pair, about: pl.DataFrame, most: int) -> pl.DataFrame:
    """The largest errors, taking too high and too low (or each kind of confusion) in turn."""
    rows = np.flatnonzero(pair.judged & (pair.truth != pair.called))
    truth, called = pair.truth[rows], pair.called[rows]
    size, kind, score = abs(called - truth), np.sign(called - truth), np.full(len(rows), np.nan)
    if pair.labels:
        size, kind = np.ones(len(rows)), truth * len(pair.labels) + called
    if pair.scores is not None:
        size = pair.scores[rows, called.astype(int)] - pair.scores[rows, truth.astype(int)]
        score = pair.scores[rows, 1 if pair.is_binary else called.astype(int)]
    shown = pl.DataFrame({"human": pair.named(truth), "predicted": pair.named(called)})
    shown = shown if pair.labels else shown.select(pl.all().round_sig_figs(3))
    misses = shown.cast(pl.String).with_columns(
        score=pl.Series(score, nan_to_null=True), size=size, kind=kind
    )
    return (
        misses.hstack(about[rows])
        .with_columns(turn=pl.col("size").rank("ordinal", descending=True).over("kind"))
        .sort("turn", "size", descending=[False, True], maintain_order=True)
        .head(most)
        .select(
            pl.lit(pair.measure).alias("measure"),
            pl.lit(pair.code).alias("code"),
            pl.exclude("size", "kind", "turn"),
        )
    )


def _measure_pairs(pairs: Sequence[Pair]) -> Iterator[tuple[Pair, Pair, Array]]:
    for first, second in itertools.combinations(pairs, 2):
        if first.code == second.code and (rows := first.judged & second.judged).any():
            yield first, second, rows
