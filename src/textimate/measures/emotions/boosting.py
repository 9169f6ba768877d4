"""Training Stage II as in the paper: gradient boosting for each emotion, with cross-validated settings."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from textimate.core.errors import import_extra
from textimate.core.frames import Array

FOLDS = 5
_GRID = [{"num_leaves": leaves, "lambda_l2": penalty} for leaves, penalty in product((4, 12, 31), (1, 30))]
_MOST_TREES, _PATIENCE = 1_500, 25
_FIXED = {
    "objective": "regression",
    "learning_rate": 0.06,
    "feature_fraction": 0.3,
    "min_data_in_leaf": 10,
    "max_bin": 63,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}


@dataclass(frozen=True)
class Examples:
    """Rows of emoji scores, each with a weight and a fold."""

    scores: Array
    weights: Array
    folds: Array


@dataclass(frozen=True)
class Boosted:
    model: str
    """In LightGBM's text format."""
    settings: dict[str, int]
    held_out: Array
    """Each row's prediction by the trees that left its fold out."""
    splits: Array
    """How often the trees split on each emoji: the paper's measure of importance."""


def boosted(examples: Examples, ratings: Array, seed: int) -> Boosted:
    """Choose the settings and the number of trees on the folds, then train on all. NaN marks no rating."""
    lightgbm = import_extra("lightgbm", "train")
    rated = ~np.isnan(ratings)
    fixed, folds = _FIXED | {"seed": seed}, examples.folds[rated]
    data = lightgbm.Dataset(
        examples.scores[rated], ratings[rated], weight=examples.weights[rated], params=fixed
    )
    splits = [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]

    def trial(settings: dict[str, int]) -> tuple[float, dict[str, int], Any]:
        stopping = lightgbm.early_stopping(_PATIENCE, verbose=False, min_delta=1e-6)
        run = lightgbm.cv(
            fixed | settings, data, _MOST_TREES, splits, callbacks=[stopping], return_cvbooster=True
        )
        errors = run["valid l2-mean"]
        return min(errors), settings | {"num_iterations": int(np.argmin(errors)) + 1}, run["cvbooster"]

    _, settings, by_fold = min(map(trial, _GRID), key=lambda outcome: outcome[0])
    final = lightgbm.train(fixed | settings, data)
    held_out = final.predict(examples.scores, num_threads=1)  # Stands for a fold that has no such rating.
    for fold, booster in zip(np.unique(folds), by_fold.boosters, strict=True):
        rows = examples.folds == fold
        held_out[rows] = booster.predict(
            examples.scores[rows], num_iteration=settings["num_iterations"], num_threads=1
        )
    return Boosted(final.model_to_string(), settings, held_out.clip(0, 1), final.feature_importance("split"))
