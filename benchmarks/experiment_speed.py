"""Given vectors, tx.Experiment against scikit-learn, the direct computation of pairs, and pyfixest."""

from __future__ import annotations

import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from harness import arguments, peak_megabytes, race

import textimate as tx
from textimate.stats.long_format import long_regression
from textimate.stats.pairs import aligned_pairs

RNG = np.random.default_rng(0)


def vectors_of(units: int, width: int) -> np.ndarray:
    """With a falling spectrum, as sentence vectors have."""
    vectors = RNG.standard_normal((units, width), dtype=np.float32)
    vectors *= np.arange(1, width + 1, dtype=np.float32) ** -0.4
    return vectors


def prediction(timed: int) -> None:
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import RidgeClassifierCV
    from sklearn.model_selection import ShuffleSplit, cross_val_score

    arms = np.arange(600) % 2
    vectors = vectors_of(600, 1_536) + 0.2 * vectors_of(1, 1_536) * arms[:, None].astype(np.float32)

    def ours() -> Any:
        study = tx.Experiment({"arm": arms, "text": ["x"] * 600}, text="text", arm="arm", vectors=vectors)
        return study.detect(splits=100, shuffles=999).accuracy

    own = race("verdict, 100 splits and 999 shuffles, 600 x 1,536", {"textimate": ours}, rounds=2)[
        "textimate"
    ]
    peers = {
        "forest, 100 trees": RandomForestClassifier(100, n_jobs=-1),
        "forest, 300 trees": RandomForestClassifier(300, n_jobs=-1),
        "RidgeClassifierCV": RidgeClassifierCV(np.logspace(-1, 4, 16)),
    }
    for name, model in peers.items():
        started = time.perf_counter()
        cross_val_score(model, vectors, arms, cv=ShuffleSplit(timed, train_size=0.6, random_state=0))
        seconds = (time.perf_counter() - started) * 100 / timed
        print(f"  {name}, no shuffles, {timed} splits scaled to 100: {seconds:.1f} s ({seconds / own:.1f}x)")


def direct_pair(treated: np.ndarray, control: np.ndarray, direction: np.ndarray) -> tuple[int, ...]:
    cosines = np.empty((len(treated), len(control)), np.float32)
    for row, vector in enumerate(treated):
        differences = vector - control
        cosines[row] = differences @ direction / np.sqrt(np.einsum("ij,ij->i", differences, differences))
    return np.unravel_index(cosines.argmax(), cosines.shape)


def pairs() -> None:
    for width in (384, 1_536):
        given = vectors_of(2_000, width), vectors_of(2_000, width), vectors_of(1, width)[0]
        runners = {
            "textimate": partial(aligned_pairs, *given, count=10),
            "direct": partial(direct_pair, *given),
        }
        race(f"pairs, 2,000 x 2,000 x {width:,}", runners, rounds=2)


def text_to_text() -> None:
    import pandas as pd
    import pyfixest

    for units, width in ((600, 384), (600, 1_536)):
        asked, sent, wrote = (vectors_of(units, width) for _ in range(3))
        unit, dimension = np.divmod(np.arange(units * width), width)
        long = pd.DataFrame(
            {"y": wrote.ravel(), "a": sent.ravel(), "q": asked.ravel(), "u": unit, "d": dimension}
        )
        runners = {
            "textimate": partial(long_regression, wrote, {"a": sent, "q": asked}, absorb="both"),
            "pyfixest": partial(pyfixest.feols, "y ~ a + q | u + d", long, vcov={"CRV1": "u + d"}),
        }
        race(f"text to text, {units} x {width:,}", runners, rounds=2)


def large(folder: Path) -> None:
    tweets = pl.read_parquet(folder / "emoji_tweets.parquet", columns=["text"], n_rows=100_000)
    data = tweets.with_columns(arm=RNG.integers(2, size=100_000), new=RNG.integers(2, size=100_000))
    study = tx.Experiment(data, text="text", arm="arm", subgroup="new", vectors=vectors_of(100_000, 384))
    with tempfile.TemporaryDirectory() as out:
        for name, step in {"verdict": study.detect, "whole report": partial(study.report, out)}.items():
            race(f"100,000 units x 384, {name}", {"textimate": step}, rounds=1)
            print(f"  peak memory {peak_megabytes():,.0f} MB")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--timed", type=int, default=10, help="how many of the peers' 100 splits to time")
    parser.add_argument("jobs", nargs="*", help="any of prediction, pairs, text and large; run large alone")
    options = parser.parse_args()
    jobs = {"prediction": partial(prediction, options.timed), "pairs": pairs, "text": text_to_text}
    for name in options.jobs or jobs:
        (jobs | {"large": partial(large, options.data)})[name]()


if __name__ == "__main__":
    main()
