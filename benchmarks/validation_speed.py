"""Reliability against the krippendorff package, and metrics with intervals against scikit-learn and SciPy."""

from __future__ import annotations

from pathlib import Path

import krippendorff
import numpy as np
import polars as pl
from harness import arguments, race
from scipy import stats
from sklearn import metrics as sk

from textimate.stats.bootstrap import Bootstrap
from textimate.stats.metrics import auc, class_metrics, score_metrics
from textimate.stats.reliability import Ratings, krippendorff_alpha

DRAWS = 200


def race_alpha(name: str, codes: np.ndarray, level: str, draws: int) -> None:
    random = np.random.default_rng(0)

    def ours() -> float:
        alpha = krippendorff_alpha(Ratings.of(codes, draws=draws), level)
        return alpha.summary()["estimate"]

    def theirs() -> float:
        for _ in range(draws):
            krippendorff.alpha(
                codes[random.integers(len(codes), size=len(codes))].T, level_of_measurement=level
            )
        return krippendorff.alpha(codes.T, level_of_measurement=level)

    assert np.isclose(ours(), krippendorff.alpha(codes.T, level_of_measurement=level))
    race(
        f"{level} alpha, {name}, {draws} draws",
        {"textimate": ours, "krippendorff": theirs},
        1 if draws else 7,
    )


def race_metrics(rows: int) -> None:
    random = np.random.default_rng(0)
    truth, weights = random.random(rows) < 0.2, random.uniform(1, 5, rows)
    score = truth * 0.3 + random.random(rows) * 0.7

    def ours() -> None:
        bootstrap = Bootstrap(weights, draws=DRAWS)
        found = class_metrics(truth[:, None], score[:, None] > 0.5, bootstrap).each[0]
        found |= {"auc": auc(truth, score, bootstrap)} | score_metrics(truth * 1.0, score, bootstrap)
        [found[name].summary() for name in ("precision", "recall", "f1", "auc", "rmse")]

    def scores(at: np.ndarray) -> np.ndarray:
        y, s, given = truth[at], score[at], {"sample_weight": weights[at]}
        counted = sk.precision_recall_fscore_support(y, s > 0.5, average="binary", **given)[:3]
        return np.array(
            [*counted, sk.roc_auc_score(y, s, **given), sk.root_mean_squared_error(y, s, **given)]
        )

    def theirs() -> None:
        stats.bootstrap((np.arange(rows),), scores, n_resamples=DRAWS, method="percentile", vectorized=False)

    race(f"five metrics, {rows:,} texts, {DRAWS} draws", {"textimate": ours, "scikit-learn": theirs}, 2)


def main(data: Path) -> None:
    votes = np.array(pl.read_parquet(data / "md_agreement.parquet")["annotations"].to_list(), dtype=float)
    rated = pl.read_parquet(data / "semeval2007_ratings.parquet").pivot("rater", index="id", values="fear")
    ratings = rated.drop("id").cast(pl.Float64).to_numpy()
    for draws in (0, DRAWS):
        race_alpha("300 texts x 2 coders", votes[:300, :2], "nominal", draws)
        race_alpha(f"{len(votes):,} texts x 5 coders", votes, "nominal", draws)
    race_alpha("1,075,300 texts x 5 coders", np.tile(votes, (100, 1)), "nominal", 0)
    race_alpha(f"{len(ratings):,} texts x 6 raters, 0 to 100", ratings, "ordinal", 0)
    for rows in (500, 20_000):
        race_metrics(rows)


if __name__ == "__main__":
    main(arguments(__doc__).parse_args().data)
