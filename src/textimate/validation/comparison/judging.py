"""The coded texts of a comparison, and how a method's calls are scored against their codes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from textimate.core.frames import Array
from textimate.measures.classifiers.corpus import Corpus
from textimate.measures.classifiers.scheme import Scheme
from textimate.stats.bootstrap import Bootstrap, Estimate
from textimate.stats.metrics import class_metrics, score_metrics

Metric = Literal["micro_f1", "macro_f1", "subset_accuracy", "correlation", "rmse"]

METRIC_WORDS = {
    "micro_f1": "micro F1",
    "macro_f1": "macro F1",
    "subset_accuracy": "subset accuracy",
    "correlation": "correlation",
    "rmse": "RMSE",
}
SCALE_METRICS = ("correlation", "rmse")
_OF_ONE_LABEL = {"micro_f1": "f1", "macro_f1": "f1", "subset_accuracy": "accuracy"}


@dataclass(frozen=True)
class Marks:
    overall: dict[str, Estimate]
    each: dict[str, dict[str, Estimate]]


@dataclass(frozen=True)
class Coded:
    corpus: Corpus
    scheme: Scheme
    y: Array
    weights: Array
    """How many texts each stands for. A handpicked one has 0: it trains, and judges nothing."""
    units: Array
    metric: Metric
    seed: int

    @cached_property
    def scored(self) -> Array:
        """The labels with enough examples to be judged."""
        rare = self.scheme.too_rare(self.y)
        return np.array([label not in rare for label in self.scheme.labels])

    @property
    def labels(self) -> list[str]:
        return [label for label, kept in zip(self.scheme.labels, self.scored, strict=True) if kept]

    @property
    def label_metric(self) -> str:
        return _OF_ONE_LABEL.get(self.metric, self.metric)

    def merit(self, estimate: Estimate) -> float:
        """More is better."""
        value = estimate.estimate * (-1 if self.metric == "rmse" else 1)
        return value if np.isfinite(value) else -np.inf

    def marks(self, calls: Array, rows: Array, draws: int = 0) -> Marks:
        """The same rows get the same draws, so any two marks are paired. A blank code counts for nothing."""
        y, calls = self.y[rows][:, self.scored], calls[rows][:, self.scored]
        known, units = np.isfinite(y), np.unique(self.units[rows], return_inverse=True)[1]
        if self.scheme.kind != "continuous":
            found = class_metrics(
                y == 1, (calls == 1) & known, Bootstrap(self.weights[rows], units, draws, self.seed)
            )
            return Marks(found.overall, dict(zip(self.labels, found.each, strict=True)))
        each = [
            score_metrics(truth, score, Bootstrap(self.weights[rows] * given, units, draws, self.seed))
            if self.weights[rows] @ given
            else dict.fromkeys(SCALE_METRICS, Estimate(np.full(draws + 1, np.nan), 0))
            for truth, score, given in zip(np.nan_to_num(y).T, calls.T, known.T, strict=True)
        ]
        # A constant has no correlation, and for a ranking that is as good as none.
        overall = {
            name: Estimate(
                np.mean([np.nan_to_num(own[name].values) for own in each], axis=0), each[0][name].size
            )
            for name in SCALE_METRICS
        }
        return Marks(overall, dict(zip(self.labels, each, strict=True)))

    def means(self, values: Array, rows: Array) -> Array:
        """Each label's weighted mean over the rows where it is coded."""
        cells = np.isfinite(self.y[rows]) * self.weights[rows, None]
        return (cells * np.nan_to_num(values[rows])).sum(axis=0) / np.maximum(cells.sum(axis=0), 1e-300)

    def best_constant(self, rows: Array) -> Array:
        """The calls that score best on `rows` without reading any text."""
        means = self.means(self.y, rows)
        ranks = np.argsort(np.argsort(-means, kind="stable"))
        choices = [means] if self.scheme.kind == "continuous" else [1.0 * (ranks == 0)]
        if self.scheme.kind == "codes":
            choices = [1.0 * (ranks < count) for count in range(len(means) + 1)]
        constants = [np.broadcast_to(choice, self.y.shape) for choice in choices]
        return max(constants, key=lambda calls: self.merit(self.marks(calls, rows).overall[self.metric]))
