"""How soon the app answers a typed sentence, idle and at work, and how long 100,000 rows take to a report."""

import sys
import tempfile
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from harness import arguments

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from running_app import RunningApp

ROWS, SECONDS_BETWEEN_KEYS = 100_000, 0.05


def type_during(app: RunningApp, what: str, work: Future[Any], sentences: list[str]) -> Any:
    started, waits = time.perf_counter(), []
    while not work.done():
        asked = time.perf_counter()
        app.api("POST", "sentence", {"text": sentences[len(waits) % len(sentences)]})
        waits.append(1000 * (time.perf_counter() - asked))
        time.sleep(SECONDS_BETWEEN_KEYS)
    median, high, worst = np.percentile(waits, [50, 95, 100])
    print(
        f"{what} ({time.perf_counter() - started:.1f} s): {len(waits)} sentences, median {median:.1f} ms, "
        f"95th percentile {high:.1f} ms, slowest {worst:.1f} ms"
    )
    return work.result()


def main() -> None:
    tweets = pl.read_parquet(arguments(__doc__).parse_args().data / "airline_tweets.parquet")
    table = tweets["text", "airline", "created"].sample(ROWS, with_replacement=True, seed=0)
    # The number makes every text distinct, so that none is scored just once for its copies.
    content = table.with_columns(pl.format("{} {}", "text", pl.int_range(ROWS))).write_csv().encode()
    sentences = tweets["text"].to_list()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as user:
        app = RunningApp(folder)
        try:
            app.api("POST", "sentence", {"text": "The first one loads the models."})
            type_during(app, "Idle", user.submit(time.sleep, 4), sentences)
            file = type_during(app, "Upload", user.submit(app.upload, "tweets.csv", content), sentences)
            run = app.start("analyze", file=file["id"], text="text", by="airline", time="created")
            run = type_during(app, "Analysis", user.submit(app.finished, run), sentences)
            assert run["status"] == "done", run["problem"]
            path, query = f"/api/runs/{run['id']}/table", {"name": "scores.csv", "ending": "xlsx"}
            type_during(app, "xlsx", user.submit(app.ask, "GET", path, **query), sentences).raise_for_status()
        finally:
            app.stop()


if __name__ == "__main__":
    main()
