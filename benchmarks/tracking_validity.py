"""Simulated series with no event: how often alerts are raised, and how often an event's interval covers 0."""

import argparse
import warnings

import numpy as np
import polars as pl
from scipy.signal import lfilter

import textimate as tx
from textimate.studies.tracking import events, timeline, unusual

# Days, texts a day, the spread and persistence of daily shocks, the kind of score, and the weekend's volume.
CASES = {
    "independent texts": (60, 50, 0, 0, "normal", 1),
    "daily shocks": (60, 200, 0.3, 0, "normal", 1),
    "shocks that persist (0.6)": (60, 200, 0.3, 0.6, "normal", 1),
    "9 days": (9, 200, 0.3, 0, "normal", 1),
    "a 5% class, 20 texts a day": (60, 20, 0, 0, "rare", 1),
    "skewed scores, 8 texts a day": (60, 8, 0, 0, "skewed", 1),
    "quiet weekends": (84, 100, 0.2, 0, "normal", 0.3),
}


def simulated(chance: np.random.Generator, groups: int, case: tuple) -> pl.DataFrame:
    days, each, spread, persistence, kind, weekend = case
    shocks, crowds = lfilter(
        [(1 - persistence**2) ** 0.5], [1, -persistence], chance.normal(0, spread, (2, groups, days + 20))
    )[..., 20:]
    sizes = chance.poisson(each * np.exp(crowds) * np.where(np.arange(days) % 7 > 4, weekend, 1))
    group, day = np.divmod(np.repeat(np.arange(groups * days), sizes.ravel()), days)
    noise = {
        "normal": chance.normal(size=len(day)),
        "rare": chance.random(len(day)) < 0.05,
        "skewed": chance.exponential(size=len(day)),
    }
    return pl.DataFrame(
        {
            "text": "x",
            "date": np.datetime64("2024-01-01") + day,
            "group": group,
            "y": shocks[group, day] + noise[kind],
        }
    )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--series", type=int, default=400)
count = parser.parse_args().series
warnings.simplefilter("ignore", tx.TextimateWarning)
for name, case in CASES.items():
    chance, tested, changes = np.random.default_rng(0), [], []
    for _ in range(count // 20):
        data = simulated(chance, 20, case)
        line = timeline.timeline(data, "text", "date", "group", "day", None)
        tested.append(unusual.tested_periods(line, [data["y"]], timeline.panel(line, data["y"])))
        rows = line.with_values(data["y"]).with_columns(
            events.lags(line, tx.Event(str(np.datetime64("2024-01-01") + case[0] // 2)))
        )
        changes.append(events.changes(rows, []))
    rates = dict(pl.concat(tested).group_by("score").agg((pl.col("p_value") < 0.01).mean()).rows())
    covered = (pl.concat(changes)["p_value"] > 0.05).mean()
    print(
        f"{name}: alerts at 1%: mean {rates['y']:.2%}, volume {rates['volume']:.2%}; coverage {covered:.1%}",
        flush=True,
    )
