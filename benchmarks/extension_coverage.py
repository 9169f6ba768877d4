"""How often the shares of `extend` cover the truth, and what methods score on shuffled labels."""

from __future__ import annotations

import warnings

import numpy as np
import polars as pl
from harness import arguments

import textimate as tx

TEXTS, CODED = 2_000, 300


def coverage(population: pl.DataFrame, runs: int, *, unequal: bool) -> None:
    truth = dict(population["label_name"].value_counts(normalize=True).rows())
    methods, tables = [tx.Classifier(name) for name in ("ridge", "naive_bayes", "keyness")], []
    for run in range(runs):
        data, random = population.sample(TEXTS, with_replacement=True, seed=run), np.random.default_rng(run)
        # The unequal design draws texts with the commonest insult a third as often as the others.
        sizes = np.where(data["text"].str.contains("(?i)bitch").to_numpy() & unequal, 1, 3)
        chances = CODED * sizes / sizes.sum()
        data = data.select("text", chance=chances, code="label_name")
        data = data.with_columns(data["code"].set(pl.Series(random.random(TEXTS) > chances), None))
        settings = {"methods": methods, "folds": 3, "next_wave": 0, "cache": False}
        tables.append(tx.extend(data, text="text", labels="code", probability="chance", **settings).table)
    true = pl.col("label").replace_strict(truth)
    summary = (
        pl.concat(tables)
        .group_by("label", maintain_order=True)
        .agg(
            truth=true.first(),
            coverage=true.is_between("low", "high").mean(),
            estimate=pl.col("estimate").mean(),
            counted=pl.col("counted").mean(),
        )
    )
    print(f"{runs} runs, {'unequal' if unequal else 'equal'} chances:\n{summary}", flush=True)


def shuffled(population: pl.DataFrame) -> None:
    """With balanced classes, any leak would lift accuracy above a third."""
    data = population.sample(1_500, seed=0).with_columns(code=np.random.default_rng(0).permutation(1_500) % 3)
    board = tx.compare(data, text="text", labels="code", cache=False).table
    print(board["method", "cross_validated", "estimate", "low", "high"], flush=True)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--no-shuffle", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore", tx.TextimateWarning)
    population = pl.read_parquet(options.data / "davidson_hate.parquet")
    if not options.no_shuffle:
        shuffled(population)
    for unequal in (False, True):
        coverage(population, options.runs, unequal=unequal)


if __name__ == "__main__":
    main()
