"""False alarms and power of tx.Experiment's tests, and of the shortcuts that they replace.

Simulated units write real tweets, as MiniLM encodes them. Every test runs with its defaults.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from harness import arguments
from scipy import stats
from threadpoolctl import threadpool_limits

import textimate as tx

Trial = Callable[[np.random.Generator], Any]


@dataclass(frozen=True)
class World:
    pool: np.ndarray
    units: int = 200
    shares: tuple[float, ...] = (0.5,)
    """The treated share in each block, in turn."""
    arms: int = 2
    clusters: int = 0
    blocks: int = 0
    messages: tuple[int, int] = (1, 1)
    """For a control unit, and for the first treated arm."""
    effect: float = 0.0
    crossover: float = 0.0
    cluster_subgroups: bool = False

    def tweets(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return self.pool[rng.integers(len(self.pool), size=count)]

    def study(self, rng: np.random.Generator, **changed: Any) -> tx.Experiment:
        count, blocks = self.clusters or self.units, self.blocks or 1
        block, rank = np.arange(count) % blocks, np.arange(count) // blocks
        treated = rank < np.round(count / blocks * np.array(self.shares)[block % len(self.shares)])
        cluster = np.arange(self.units) % count
        arm = (rank % self.arms if self.arms > 2 else treated.astype(int))[cluster]
        subgroup = rank[cluster] % 2 if self.cluster_subgroups else rng.integers(2, size=self.units)
        unit = np.repeat(np.arange(self.units), np.where(arm == 1, *self.messages[::-1]))
        vectors = self.tweets(rng, len(unit))
        if self.clusters:
            vectors += 0.5 * self.tweets(rng, count)[cluster[unit]]
        if self.blocks:
            vectors += 0.5 * self.tweets(rng, blocks)[block[cluster[unit]]]
        direction = np.subtract(*self.tweets(rng, 2))
        size = (arm == 1) * (self.effect + self.crossover * (2 * subgroup - 1))
        vectors += np.outer(size[unit], direction / (np.linalg.norm(direction) or 1)).astype(np.float32)
        columns = {
            "id": np.arange(self.units),
            "arm": arm,
            "sub": subgroup,
            "cl": cluster,
            "bl": block[cluster],
        }
        data = pl.DataFrame(columns)[unit].with_columns(text=pl.lit("tweet"))
        design = {"cluster": "cl" if self.clusters else None, "block": "bl" if self.blocks else None}
        options = {"unit": "id", "subgroup": "sub", "vectors": vectors} | design | changed
        return tx.Experiment(data, text="text", arm="arm", **options)


def verdict(world: World, rng: np.random.Generator, **changed: Any) -> bool:
    return world.study(rng, **changed).detect().p_value <= 0.05


def interaction(world: World, rng: np.random.Generator) -> bool:
    return world.study(rng).interaction().p_value <= 0.05


def discovery(world: World, rng: np.random.Generator) -> bool:
    return world.study(rng, subgroup=None).describe(pairs=0).p_value <= 0.05


def text_to_text(world: World, rng: np.random.Generator, *, undelivered: str | None) -> bool:
    """The outcome and both responses share an intent, of which the input's vector holds only part."""
    intent = world.tweets(rng, 100)
    asked, sent, unsent, wrote = (intent + world.tweets(rng, 100) for _ in range(4))
    vectors = {"asked": asked, "sent": sent, "unsent": unsent, "wrote": wrote + world.effect * sent}
    data = {"arm": np.arange(100) % 2} | dict.fromkeys(vectors, ["tweet"] * 100)
    study = tx.Experiment(data, text="wrote", arm="arm", vectors=vectors)
    return study.text_to_text(input="asked", delivered="sent", undelivered=undelivered).p_value <= 0.05


def verdict_and_interval_rule(world: World, rng: np.random.Generator) -> tuple[bool, bool]:
    detection = world.study(rng, subgroup=None).detect(shuffles=0)
    row = detection.accuracy.row(0, named=True)
    return detection.p_value <= 0.05, row["low"] > row["no_information"]


def four_class_rule(world: World, rng: np.random.Generator) -> bool:
    row = world.study(rng).ladder(shuffles=0).table.row(-1, named=True)
    return row["low"] > row["no_information"]


def plain_permutation(world: World, rng: np.random.Generator) -> bool:
    return world.study(rng).detect(draws=99).any_effect["text"] <= 0.05


def same_units(world: World, rng: np.random.Generator) -> bool:
    vectors = world.tweets(rng, world.units)
    position = vectors @ (vectors[::2].mean(axis=0) - vectors[1::2].mean(axis=0))
    return stats.ttest_ind(position[::2], position[1::2]).pvalue <= 0.05


def rescaled_means(world: World, rng: np.random.Generator) -> bool:
    counts = np.repeat(world.messages, world.units // 2)
    means = np.array([world.tweets(rng, count).mean(axis=0) for count in counts])
    data, vectors = (
        {"arm": counts, "text": ["tweet"] * len(counts)},
        means / np.linalg.norm(means, axis=1)[:, None],
    )
    return tx.Experiment(data, text="text", arm="arm", vectors=vectors).detect().p_value <= 0.05


def trials(plain: World) -> dict[str, dict[str, Trial]]:
    uneven, clustered = replace(plain, shares=(0.2,)), replace(plain, clusters=40)
    blocked, fewer = replace(plain, blocks=4, shares=(0.2, 0.7)), replace(uneven, messages=(6, 2))
    mixed = replace(fewer, clusters=40, blocks=2, shares=(0.2, 0.4))
    three = replace(plain, units=180, arms=3, clusters=36, blocks=2, messages=(1, 3))
    designs = {
        "balanced": plain,
        "80/20": uneven,
        "40 clusters": clustered,
        "10 clusters": replace(plain, clusters=10),
        "4 blocks of unequal assignment": blocked,
        "matched pairs": replace(plain, blocks=100),
        "80/20, the small arm writes less": fewer,
        "80/20, the small arm writes more": replace(uneven, messages=(2, 6)),
        "clusters, blocks, unequal arms and messages": mixed,
        "3 arms, clusters, blocks, unequal messages": three,
    }
    main_effect = {
        "balanced": plain,
        "80/20, the small arm writes less": fewer,
        "clusters, blocks, unequal arms and messages": mixed,
        "subgroups of whole clusters": replace(clustered, cluster_subgroups=True),
        "3 arms, clusters, blocks, unequal messages": three,
    }
    return {
        "size": {
            **{f"detection, {name}": partial(verdict, world) for name, world in designs.items()},
            **{
                f"interaction, {name}": partial(interaction, replace(w, effect=0.5))
                for name, w in main_effect.items()
            },
            "discover then test, balanced": partial(discovery, plain),
            "discover then test, clusters, blocks, unequal arms and messages": partial(discovery, mixed),
            "text-to-text effect": partial(text_to_text, plain, undelivered="unsent"),
        },
        "power": {
            "clear effect: verdict, interval rule": partial(
                verdict_and_interval_rule, replace(plain, effect=0.1)
            ),
            "crossover: interaction": partial(interaction, replace(plain, crossover=0.15)),
            "planted text-to-text effect": partial(
                text_to_text, replace(plain, effect=0.05), undelivered="unsent"
            ),
            "weak effect: verdict, interval rule": partial(
                verdict_and_interval_rule, replace(plain, effect=0.06)
            ),
        },
        "shortcuts": {
            "plain permutation, unequal messages": partial(plain_permutation, fewer),
            "clusters ignored": partial(verdict, clustered, cluster=None),
            "blocks ignored": partial(verdict, blocked, block=None),
            "unit means rescaled, 6 against 12 messages": partial(
                rescaled_means, replace(plain, messages=(6, 12))
            ),
            "four classes, main effect alone": partial(four_class_rule, replace(plain, effect=0.5)),
            "direction tested on the units that gave it": partial(same_units, plain),
            "text-to-text association": partial(text_to_text, plain, undelivered=None),
        },
    }


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", default="", help="run the lines that hold these words")
    options = parser.parse_args()
    tweets = pl.read_parquet(options.data / "airline_tweets.parquet")["text"].unique().sort()
    world = World(tx.Encoder().transform(tweets.sample(5_000, seed=0)))
    for kind, runs in trials(world).items():
        repeats = {"size": 1_000, "power": 200, "shortcuts": 50}[kind]
        for number, (name, trial) in enumerate(runs.items()):
            if options.only in (line := f"{kind}, {name}"):
                rng = np.random.default_rng(number)
                with threadpool_limits(1):
                    rate = np.mean([trial(rng) for _ in range(repeats)], axis=0)
                print(f"{line}: {np.round(rate, 3)} of {repeats:,}", flush=True)


if __name__ == "__main__":
    main()
