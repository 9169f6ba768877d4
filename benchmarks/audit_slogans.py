"""The audit of slogan memorability: its accuracy over seeds, or its speed against scikit-learn."""

from __future__ import annotations

import warnings

import numpy as np
import polars as pl
from harness import arguments, race
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression

import textimate as tx
from textimate.stats.cross_validation import random_splits
from textimate.stats.penalized.search import GRID, OVERSHOOT, deviance, standardized, standardizing

OUTCOMES = [
    tx.Outcome("hit_count", failures="miss_count", name="recognition"),
    tx.Outcome("sum_correct_recall", failures="sum_incorrect_recall", name="recall"),
]


def peer_fit(blocks: list, rate: np.ndarray, trials: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    """The same grid, scans and early stop, on L-BFGS with warm starts. Scales carry the penalties."""
    warnings.simplefilter("ignore")
    centre, scale = np.hstack([standardizing(block) for block in blocks])
    x, widths = standardized(np.hstack(blocks), centre, scale), [block.shape[1] for block in blocks]
    splits, mean = (
        random_splits(np.arange(len(x)), 5, np.random.default_rng(0)),
        np.average(rate, weights=trials),
    )

    def fitted(rows: np.ndarray, penalties: np.ndarray, start: np.ndarray) -> np.ndarray:
        roots, beta = np.sqrt(np.repeat(penalties, widths)), np.zeros(x.shape[1] + 1)
        used, shares = np.isfinite(roots), trials[rows] / trials[rows].sum()
        beta[-1] = np.log(mean / (1 - mean))
        if used.any():
            model, part = LogisticRegression(warm_start=True), x[rows][:, used] / roots[used]
            model.coef_, model.intercept_ = (start[:-1][used] * roots[used])[None], start[-1:]
            weights = np.concatenate([shares * rate[rows], shares * (1 - rate[rows])])
            model.fit(np.vstack([part, part]), np.repeat([1, 0], len(part)), weights)
            beta[:-1][used], beta[-1] = model.coef_[0] / roots[used], model.intercept_[0]
        return beta

    best, settled = (np.inf, np.full(len(blocks), np.inf), np.zeros((5, x.shape[1] + 1))), 0
    for block in list(range(len(blocks))) * 2:
        before, betas, best = best[1], best[2], (np.inf, *best[1:])
        for value in (np.inf, *GRID * mean * (1 - mean) * widths[block] / len(x)):
            penalties = np.where(np.arange(len(blocks)) == block, value, before)
            betas = [fitted(train, penalties, beta) for (train, _), beta in zip(splits, betas, strict=True)]
            held = zip((test for _, test in splits), betas, strict=True)
            loss = sum(trials[t] @ deviance(rate[t], x[t] @ beta[:-1] + beta[-1], True) for t, beta in held)
            best = (loss, penalties, betas) if loss < best[0] else best
            if loss > OVERSHOOT * best[0]:
                break
        settled = settled + 1 if np.array_equal(before, best[1]) else 1
        if settled == len(blocks):
            break
    beta = fitted(np.ones(len(x), bool), best[1], np.mean(best[2], axis=0))
    return 1 / (1 + np.exp(-standardized(unseen, centre, scale) @ beta[:-1] - beta[-1]))


def peer_audit(data: pl.DataFrame) -> None:
    factors, vectors = data.select("^z_.*$").to_numpy(), tx.Encoder().transform(data["text"])
    rate, trials = OUTCOMES[0].read(data)
    splits = random_splits(np.arange(len(rate)), 10, np.random.default_rng(0))
    observed = np.concatenate([rate[test] for _, test in splits])
    for blocks in ([factors], [vectors], [factors, vectors]):
        guesses = Parallel(-1)(
            delayed(peer_fit)([b[train] for b in blocks], rate[train], trials[train], np.hstack(blocks)[test])
            for train, test in splits
        )
        print(f"  scikit-learn's R-squared: {np.corrcoef(observed, np.concatenate(guesses))[0, 1] ** 2:.3f}")


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--speed", action="store_true", help="time the recognition audit instead")
    options = parser.parse_args()
    slogans = pl.read_parquet(options.data / "slogans.parquet")

    def audit(outcomes: list[tx.Outcome], seed: int = 0) -> pl.DataFrame:
        blocks = {"factors": "z_*", "embedding": tx.Encoder()}
        return tx.audit(slogans, blocks, text="text", outcome=outcomes, folds=tx.Folds(seed=seed)).table

    if options.speed:
        print(audit(OUTCOMES[:1]))
        race(
            "Audit",
            {"textimate": lambda: audit(OUTCOMES[:1]), "scikit-learn": lambda: peer_audit(slogans)},
            2,
        )
    else:
        runs = pl.concat(audit(OUTCOMES, seed) for seed in range(20)).group_by(
            "outcome", "model", maintain_order=True
        )
        print(runs.agg(pl.col("r_squared").mean(), sd=pl.col("r_squared").std()))
