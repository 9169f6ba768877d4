"""What the benchmarks share: the data folder, and timing side by side."""

from __future__ import annotations

import argparse
import os
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path


def arguments(description: str | None) -> argparse.ArgumentParser:
    """A parser that takes the folder of public data sets. docs/figures.md lists them."""
    if "OPENBLAS_CORETYPE" in os.environ:
        sys.exit("Unset OPENBLAS_CORETYPE and OPENBLAS_L2_SIZE first: they slow numpy down.")
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    return parser


def race(job: str, runners: Mapping[str, Callable[[], object]], rounds: int = 3) -> dict[str, float]:
    """Run each in turn for some rounds, and print each one's best time as a multiple of the first one's."""
    best = dict.fromkeys(runners, float("inf"))
    for _ in range(rounds):
        for name, run in runners.items():
            started = time.perf_counter()
            run()
            best[name] = min(best[name], time.perf_counter() - started)
    first = next(iter(best.values()))
    times = "; ".join(f"{name} {seconds:.3f} s ({seconds / first:.2f}x)" for name, seconds in best.items())
    print(f"{job}: {times}", flush=True)
    return best


def peak_megabytes() -> float:
    """The most memory that this process has held. Run the job alone in a new process to measure it."""
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1000
