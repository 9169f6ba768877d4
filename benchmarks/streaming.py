"""`score` on millions of short texts: memory, speed beside the same measures in memory, and Dask."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
from harness import arguments, peak_megabytes, race

import textimate as tx
from textimate.files.writing import write_batches


def measures(data: Path) -> list[tx.Measure]:
    return [tx.Sentiment(), tx.Dictionary.from_file(data / "lexicons" / "mfd2.0.dic"), tx.Emotions()]


def write_tweets(data: Path, rows: int, path: Path) -> None:
    """Real tweets, over and over, each with its row number so that no two are the same."""
    tweets = pl.read_parquet(data / "emoji_tweets.parquet", columns=["text"]).sample(250_000, seed=0)
    numbered = (tweets.with_row_index("id", start) for start in range(0, rows, tweets.height))
    write_batches((part.with_columns(text=pl.format("{} {}", "text", "id")) for part in numbered), path)


def stream(data: Path, source: Path, scheduler: str | None = None) -> int:
    out = source.with_stem("scored")
    return tx.score(source, text="text", measures=measures(data), out=out, scheduler=scheduler).rows


def beside_memory(data: Path, source: Path) -> None:
    texts, ready = tx.read(source)["text"], measures(data)
    for measure in ready:
        measure.transform(texts[:100])
    runners = {
        "score": lambda: stream(data, source),
        "in memory": lambda: [m.transform(texts) for m in ready],
    }
    race(f"{len(texts):,} texts", runners, rounds=1)


def on_dask(data: Path, source: Path) -> None:
    from distributed import LocalCluster

    write_tweets(data, 250_000, warm_up := source.with_stem("first"))
    os.environ |= {"TEXTIMATE_THREADS": "1", "POLARS_MAX_THREADS": "1"}
    for workers in (1, 2):
        with LocalCluster(
            n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster:
            stream(data, warm_up, cluster.scheduler_address)
            started, own = time.perf_counter(), time.process_time()
            rows = stream(data, source, cluster.scheduler_address)
            seconds, own = time.perf_counter() - started, time.process_time() - own
        print(f"{workers} workers: {rows / seconds:,.0f} texts/s; this process used {own:.1f} CPU s")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("job", choices=["memory", "speed", "dask", "one"])
    parser.add_argument("--millions", type=int, default=1)
    parser.add_argument("--source", type=Path, help="the file that the job 'one' scores")
    given = parser.parse_args()
    if given.job == "one":
        started = time.perf_counter()
        rows = stream(given.data, given.source)
        print(f"{rows:,} texts: {time.perf_counter() - started:.0f} s, peak {peak_megabytes():.0f} MB")
        return
    with tempfile.TemporaryDirectory() as folder:
        write_tweets(given.data, given.millions * 1_000_000, source := Path(folder, "tweets.parquet"))
        if given.job == "memory":
            subprocess.run([sys.executable, __file__, given.data, "one", "--source", source], check=True)
        else:
            (beside_memory if given.job == "speed" else on_dask)(given.data, source)


if __name__ == "__main__":
    main()
