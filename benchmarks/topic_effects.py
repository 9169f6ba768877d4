"""How often the intervals of STM's effects cover the truth, in corpora drawn from the model."""

from __future__ import annotations

import argparse
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix
from scipy.special import softmax

import textimate as tx
from textimate.core.frames import Array
from textimate.measures.topics.quality import matched


@dataclass(frozen=True)
class Setting:
    name: str
    texts: int = 400
    words: int = 40
    k: int = 3
    effect: float = 0.8
    clusters: int | None = None
    overlap: float = 0.05
    """The Dirichlet parameter of each topic's terms: the higher, the more the topics share."""


SETTINGS = (
    Setting("400 texts of 40 words"),
    Setting("no effect", effect=0),
    Setting("12 words", words=12),
    Setting("12 words, no effect", words=12, effect=0),
    Setting("150 words", words=150),
    Setting("overlapping topics", overlap=0.3),
    Setting("8 topics, 800 texts", k=8, texts=800),
    Setting("2,000 texts", texts=2000),
    Setting("40 clusters", clusters=40),
)


def shares_for(setting: Setting, treated: Array, shifts: Array, chance: np.random.Generator) -> Array:
    logs = chance.normal(size=(len(treated), setting.k)) + shifts * bool(setting.clusters)
    logs[:, 0] += setting.effect * treated
    return softmax(logs, axis=1)


def true_effects(setting: Setting) -> Array:
    size, means = 400_000, []
    for treated in (0, 1):
        chance = np.random.default_rng(0)
        shifts = chance.normal(0, 0.5, (size, setting.k))
        means.append(shares_for(setting, np.full(size, treated), shifts, chance).mean(axis=0))
    return means[1] - means[0]


def one_study(setting: Setting, seed: int) -> pl.DataFrame:
    """The estimated effect of treatment on each planted topic, in the planted order."""
    chance = np.random.default_rng(seed)
    topics = chance.dirichlet(np.full(200, setting.overlap), setting.k)
    cluster = np.arange(setting.texts) % (setting.clusters or setting.texts)
    shifts = chance.normal(0, 0.5, (setting.texts, setting.k))[cluster]
    shares = shares_for(setting, cluster % 2, shifts, chance)
    counts = csr_matrix(
        chance.multinomial(1 + chance.poisson(setting.words - 1, setting.texts), shares @ topics)
    )
    data = pl.DataFrame({"treated": cluster % 2, "cluster": cluster})
    model = tx.STM(setting.k, prevalence="~ treated").fit(counts, data=data)
    effects = model.effects(cluster="cluster" if setting.clusters else None).tidy().filter(term="treated")
    return effects[matched(topics, model.topic_terms_)[0]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    studies = parser.parse_args().studies
    for setting in SETTINGS:
        truth = true_effects(setting)
        found = np.array(
            [one_study(setting, seed)["estimate", "std_error", "low", "high"] for seed in range(studies)]
        )
        covered = (found[:, :, 2] <= truth) & (truth <= found[:, :, 3])
        print(
            f"{setting.name}: coverage {covered.mean():.3f}; for the treated topic "
            f"{covered[:, 0].mean():.3f}, truth {truth[0]:.3f}, mean {found[:, 0, 0].mean():.3f}, sd "
            f"{found[:, 0, 0].std():.4f}, standard error {found[:, 0, 1].mean():.4f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
