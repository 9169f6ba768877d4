"""Distil the teachers into the bundled weights."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.linear_model import LinearRegression, RidgeCV

from textimate.core.threads import blocks
from textimate.measures.emotions.learning import Learner, Plan
from textimate.measures.emotions.network import EmojiNetwork, softmax
from textimate.measures.emotions.theory import EMOJIS, EMOTIONS
from textimate.measures.emotions.wording import wording_of

PASSES = 6
EMOJI_WEIGHT = 1.5
# The emotions, VAD, and both again by the second teacher alone, which is what the encoder lacks.
OUTPUT_WEIGHTS = np.repeat([1.0, 0.5, 0.3, 0.1], [8, 3, 8, 3])
FEWEST_USES = 40


@dataclass(frozen=True)
class Lessons:
    """The pool's texts with what the teachers say of them. Outputs are standardised."""

    texts: pl.Series
    emoji_shares: np.ndarray
    outputs: np.ndarray
    second_opinion: np.ndarray


def distil(lessons: Lessons, seed: int) -> tuple[EmojiNetwork, np.ndarray]:
    """Stage I, and the layer from its features to the teacher's outputs."""
    targets = np.hstack([lessons.outputs, lessons.second_opinion])

    def slopes(rows: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        emojis, emotions = np.split(outputs, [len(EMOJIS)], axis=1)
        stress = 1 + 0.3 * targets[rows].clip(0, 3)  # Strong emotions are rare, and are what users look for.
        misses = (emotions - targets[rows]) * OUTPUT_WEIGHTS * stress
        return np.hstack([EMOJI_WEIGHT * (softmax(emojis) - lessons.emoji_shares[rows]), misses])

    plan = Plan(words=55_000, buckets=100_000, extra_outputs=targets.shape[1])
    learner = Learner(wording_of(lessons.texts).words, plan, np.random.default_rng(seed))
    for done in learner.passes(np.arange(len(targets)), slopes, PASSES):
        print(f"Distilled pass {done} of {PASSES}", flush=True)
    return learner.network(), learner.layers["output"][:, len(EMOJIS) :][:, : lessons.outputs.shape[1]]


def accurate_layer(lessons: Lessons, vectors: np.ndarray, network: EmojiNetwork) -> np.ndarray:
    """A ridge regression of the teacher's outputs on the encoder's vector and Stage I's features."""
    products = 0
    for some in blocks(len(vectors), 50_000):
        features = network.features(wording_of(lessons.texts[some]).words)
        both = np.hstack([vectors[some], features, np.ones((len(features), 1)), lessons.outputs[some]])
        products = products + both.T @ both
    inputs = len(products) - lessons.outputs.shape[1]
    return np.linalg.solve(products[:inputs, :inputs] + 0.1 * np.eye(inputs), products[:inputs, inputs:])


def emoji_profiles(texts: pl.Series, intensities: np.ndarray, data: Path) -> tuple[list[str], np.ndarray]:
    """What each emoji says, on the eight emotions and VAD.

    A regression carries the emotions of the texts that hold an emoji onto EmoTag's ratings. A rated emoji
    gets the mean of the two, since writers often mean a crying face more lightly than raters read it.
    """
    rated = pl.read_parquet(data / "emotag1200.parquet")
    ratings = dict(
        zip(rated["emoji"].str.replace_all("\ufe0f", ""), rated.select(EMOTIONS).to_numpy(), strict=True)
    )
    wording = wording_of(texts)
    uses = wording.emojis.gather(wording.numbers).alias("emoji").value_counts()
    common = uses.filter(pl.col("count") >= FEWEST_USES)["emoji"]
    emojis = [*EMOJIS, *sorted({*ratings, *common} - set(EMOJIS))]

    rows, held = wording.own(tuple(emojis))
    emotions, dimensions = np.split(intensities, [len(EMOTIONS)], axis=1)
    company = np.tile(5 * emotions.mean(axis=0), (len(emojis), 1))  # Five average texts steady a rare emoji.
    np.add.at(company, held, emotions[rows])
    company /= 5 + np.bincount(held, minlength=len(emojis))[:, None]

    known, truth = [emojis.index(emoji) for emoji in ratings], np.array(list(ratings.values()))
    profiles = RidgeCV(np.logspace(-4, 0, 9)).fit(company[known], truth).predict(company).clip(0, 1)
    profiles[known] = (profiles[known] + truth) / 2
    vad = LinearRegression().fit(emotions, dimensions).predict(profiles).clip(0, 1)
    return emojis, np.hstack([profiles, vad]).astype(np.float32)
