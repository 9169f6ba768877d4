"""Whole commands in a new process, as a user waits for them: the first run compiles."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import arguments, race

import textimate as tx


def main() -> None:
    tweets = tx.read(arguments(__doc__).parse_args().data / "airline_tweets.parquet")
    with tempfile.TemporaryDirectory() as folder:
        tx.write(tweets, Path(folder, "all.csv"))
        tx.write(tweets.head(100), Path(folder, "few.csv"))
        commands = {
            "--help": "--help",
            "score, 100 texts": "score few.csv --text text --out scored.csv",
            "analyze, 14,640 tweets": "analyze all.csv --text text --by airline --time created --out report",
        }
        for number, (job, command) in enumerate(commands.items()):
            settings = os.environ | {"NUMBA_CACHE_DIR": str(Path(folder, f"kernels{number}"))}
            words = [sys.executable, "-m", "textimate", *command.split()]
            run = partial(subprocess.run, words, cwd=folder, env=settings, capture_output=True, check=True)
            race(job, {"first run": run}, rounds=1)
            race(job, {"later": run})


if __name__ == "__main__":
    main()
