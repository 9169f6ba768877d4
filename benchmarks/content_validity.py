"""The content model in simulations whose truth is known: the support screen, confounding and coverage."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
import simulated_copy as simulated

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seeds", type=int, default=30)
seeds = range(parser.parse_args().seeds)

accepted, ratios = np.array([simulated.support_screen(seed) for seed in seeds]).T
for name, values in (("Share accepted", accepted), ("Error, rejected over accepted", ratios)):
    print(f"{name}: 5th, 50th and 95th percentile", np.quantile(values, [0.05, 0.5, 0.95]).round(3))

for texts, recipients, binary in ((400, 1, False), (200, 50, False), (34, 1_000, False), (200, 200, True)):
    for controls in (None, ["loyalty", "season"]):
        runs = np.array([simulated.confounded(seed, texts, recipients, binary, controls) for seed in seeds])
        (slope, covered, width), errors = runs.mean(axis=0), runs.std(axis=0) / np.sqrt(len(runs))
        print(
            f"{texts} texts x {recipients} {'clicks' if binary else 'numbers'}, "
            f"{'ours' if controls else 'naive'}: estimate over truth {slope:.3f} (+/- {errors[0]:.3f}), "
            f"coverage {covered:.3f}, width {width:.3f}",
            flush=True,
        )
