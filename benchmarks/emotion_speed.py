"""Emotion scores from raw strings, beside the authors' nade package, and whether "nade" equals it."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import arguments, race
from nade import Nade

import textimate as tx

_PEER_SCRIPT = """import sys, polars as pl, nade
data = pl.read_csv(sys.argv[1])
data.hstack(pl.DataFrame(nade.Nade().predict(data["text"].to_list()))).write_csv(sys.argv[2])"""


def library(tweets: list[str], peer: Nade) -> None:
    fast, ported, answers = tx.Emotions(), tx.Emotions("nade"), {}
    for texts, rounds in ((tweets[:1], 20), (tweets, 2)):
        job = f"{len(texts):,} tweets"
        (theirs,) = race(
            job, {"package": lambda texts=texts: answers.update(peer.predict(texts))}, rounds
        ).values()
        ours = {"fast": partial(fast.transform, texts), "nade": partial(ported.transform, texts)}
        # Ours run after the package's rounds: a run straight after one of those is slower.
        for name, seconds in race(job, ours, 3 * rounds).items():
            print(f"  {name}: {len(texts) / seconds:,.0f} a second, {theirs / seconds:.1f}x the package")
    gaps = np.abs(pl.DataFrame(answers).to_numpy() - ported.transform(tweets).to_numpy()).max(axis=1)
    print(f"  equal on {np.mean(gaps < 1e-9):.3%}, within 0.001 on {np.mean(gaps < 0.0010001):.3%}")

    accurate = tx.Emotions("accurate")
    for texts, rounds in ((tweets[:1], 5), (tweets[:3_000], 1)):
        best = race(
            f"{len(texts):,} tweets", {"accurate": lambda texts=texts: accurate.transform(texts)}, rounds
        )
    print(f"  accurate {len(texts) / best['accurate']:,.0f} a second")


def command_line(tweets: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, "tweets.csv"), Path(folder, "scored.csv")
        pl.DataFrame({"text": tweets}).write_csv(source)

        def run(*words: object) -> None:
            out.unlink(missing_ok=True)
            subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True)

        def ours(measure: str) -> None:
            run("-m", "textimate", "score", source, "--text", "text", "--measure", measure, "--out", out)

        runners = {
            "fast": lambda: ours("emotions"),
            "nade": lambda: ours("emotions-nade"),
            "nade package": lambda: run("-c", _PEER_SCRIPT, source, out),
        }
        race(f"{len(tweets):,} tweets, file to file in a new process", runners, rounds=1)


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--tweets", type=int, default=20_000)
    given = parser.parse_args()
    sample = (
        pl.read_parquet(given.data / "emoji_tweets.parquet")["text"].sample(given.tweets, seed=1).to_list()
    )
    library(sample, Nade())
    command_line(sample)
