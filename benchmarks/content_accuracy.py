"""Ranking Upworthy's later headlines from its earlier tests, and the time to screen 2,000 candidates."""

from __future__ import annotations

import time

import numpy as np
import polars as pl
from harness import arguments
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge

import textimate as tx

GROUP = ["test_id", "eyecatcher_id"]
FIRST_TEST_WEEK = 201443

parser = arguments(__doc__)
parser.add_argument("--speed", action="store_true", help="also time the screen, with no cached vectors")
options = parser.parse_args()
log = pl.read_parquet(options.data / "upworthy.parquet").drop_nulls(GROUP)
log = log.with_columns(later=pl.col("test_week") >= FIRST_TEST_WEEK)
cells = log.group_by("later", *GROUP, "text", maintain_order=True).agg(pl.col("clicks", "impressions").sum())
cells = cells.filter(pl.len().over("later", *GROUP) > 1).with_columns(
    rate=pl.col("clicks") / pl.col("impressions")
)
train, test = cells.filter(~pl.col("later")), cells.filter("later")


def judge(name: str, scores: np.ndarray) -> None:
    """Intervals come from resampling the groups."""
    scored = test.with_columns(score=scores).with_row_index()
    pairs = scored.join(scored, on=GROUP).filter(pl.col("rate") > pl.col("rate_right"))
    right = ((pl.col("score") - pl.col("score_right")).sign() + 1) / 2
    tallies = pairs.group_by(GROUP).agg(right.sum(), pl.len()).sort(GROUP).drop(GROUP).to_numpy()
    top = pl.col("rate").get(pl.col("score").arg_max())
    picks = scored.group_by(GROUP).agg(top=top, mean=pl.col("rate").mean()).sort(GROUP).drop(GROUP).to_numpy()
    for label, table, base in (("pairwise accuracy", tallies, 0), ("top pick over average", picks, 1)):
        draws = table[np.random.default_rng(0).integers(len(table), size=(1000, len(table)))].sum(axis=1)
        low, high = np.quantile(draws[:, 0] / draws[:, 1] - base, [0.025, 0.975])
        print(
            f"{name}, {label}: {table[:, 0].sum() / table[:, 1].sum() - base:.4f} ({low:.3f} to {high:.3f})"
        )


def within_ridge() -> np.ndarray:
    """The usual approach, with its penalty chosen on the last fifth of the training groups."""
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=2).fit(train["text"])
    known, unseen = (
        sparse.hstack([words.transform(part["text"]), tx.Encoder().transform(part["text"])], format="csr")
        for part in (train, test)
    )
    groups = train.select(pl.struct(GROUP).rank("dense") - 1).to_series().to_numpy()
    members = sparse.csr_matrix((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    centring = sparse.eye(len(groups)) - members.T @ sparse.diags(1 / np.bincount(groups)) @ members
    x, y = centring @ known, centring @ np.log((train["clicks"] + 0.5) / train["impressions"]).to_numpy()
    early = groups < 0.8 * groups.max()
    alpha = max((1, 2, 4, 8), key=lambda a: Ridge(a).fit(x[early], y[early]).score(x[~early], y[~early]))
    return Ridge(alpha).fit(x, y).predict(unseen)


print(f"{train.height:,} headlines train, and {test.height:,} test")
started = time.perf_counter()
model = tx.ContentModel().fit(train, text="text", outcome="clicks", trials="impressions", group=GROUP)
print(f"Fit in {time.perf_counter() - started:.1f} s")
answers = model.predict(test["text"])
print(f"Supported: {answers['supported'].mean():.1%}")
judge("ContentModel", answers["prediction"].to_numpy())
judge("Within-test ridge on TF-IDF and MiniLM", within_ridge())
if options.speed:
    for measure in model.measures_:
        if isinstance(measure, tx.Encoder):
            measure.set_params(cache=False)
    started = time.perf_counter()
    model.screen(test["text"].unique(maintain_order=True).head(2000))
    print(f"Screened 2,000 candidates in {time.perf_counter() - started:.1f} s")
