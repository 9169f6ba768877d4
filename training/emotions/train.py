"""Rebuild the bundled emotion weights: python training/emotions/train.py DATA

Needs the torch and nade extras, and about half an hour of one core. The two slow stages are kept in --work,
so a stopped run goes on from there. Delete that folder after changing them.
"""

import argparse
import json
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path

import numpy as np
import polars as pl
import pool
from corpora import Rated, rated_sets
from safetensors.numpy import save_file
from scipy.special import expit
from second_opinion import SecondOpinion
from student import Lessons, accurate_layer, distil, emoji_profiles
from tasks import emoji_shares, emoji_task, rated_tasks
from teacher import SECOND_OPINION, Heads, Scale, blend
from tuning import tune

from textimate.core.disk import atomic, cache_folder
from textimate.core.threads import blocks
from textimate.measures.emotions.bundled import WEIGHTS
from textimate.measures.emotions.network import EmojiNetwork
from textimate.measures.emotions.tuned_encoder import TunedEncoder

CHARGED_WORDS = 7_000
Arrays = dict[str, np.ndarray]


def train(data: Path, work: Path, out: Path, seed: int) -> None:
    sets, tweets = rated_sets(data), pool.training_tweets(data)
    tasks = rated_tasks(sets, np.random.default_rng(seed))

    tuned = _kept(work / "tuned.npz", lambda: tune(tasks | {"emojis": emoji_task(tweets, seed)}, seed))
    change = {
        name: values.astype(np.float16) for name, values in tuned.items() if not name.startswith("head.")
    }
    encoder, second = TunedEncoder(change), SecondOpinion(tasks, seed)

    def first(vectors: np.ndarray) -> Heads:
        return {name: vectors @ tuned[f"head.{name}.weight"].T + tuned[f"head.{name}.bias"] for name in sets}

    encoded = _kept(work / "pool.npz", lambda: _encoded_pool(data, sets, tweets, encoder, first, seed))
    texts, vectors = pl.Series(json.loads(encoded["texts"].tobytes())), encoded["vectors"]
    sample = slice(None, None, 10)
    by_first, by_second = blend(first(vectors[sample]), sets), blend(second.outputs(texts[sample]), sets)

    def teach(some: pl.Series, their_vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        opinion = by_second(second.outputs(some))
        return (1 - SECOND_OPINION) * by_first(first(their_vectors)) + SECOND_OPINION * opinion, opinion

    parts = [
        (emoji_shares(texts[some], trust_in_own=0.35), *teach(texts[some], vectors[some]))
        for some in blocks(len(texts), 50_000)
    ]
    lessons = Lessons(texts, *map(np.concatenate, zip(*parts, strict=True)))
    scale = Scale.anchored(lambda some: teach(some, encoder.vectors(some))[0], sets)

    network, layer = distil(lessons, seed)
    emojis, profiles = emoji_profiles(texts, expit(scale.logits(lessons.outputs)), data)
    fast = {field.name: getattr(network, field.name) for field in fields(EmojiNetwork)} | {
        "vocabulary": _bytes(network.vocabulary),
        "head": scale.of_layer(layer),
        "emojis": _bytes(" ".join(emojis)),
        "profiles": profiles,
    }
    accurate = change | {"head": scale.of_layer(accurate_layer(lessons, vectors, network))}
    for name, weights in (("fast", fast), ("accurate", accurate)):
        with atomic(out / f"{name}.safetensors") as scratch:
            save_file({key: np.ascontiguousarray(values) for key, values in weights.items()}, scratch)
            scratch.chmod(0o644)


def _encoded_pool(
    data: Path,
    sets: dict[str, Rated],
    tweets: pl.Series,
    encoder: TunedEncoder,
    heads: Callable[[np.ndarray], Heads],
    seed: int,
) -> Arrays:
    words = pool.single_words(data)
    word_vectors = encoder.vectors(words)
    neutral = heads(word_vectors)["goemotions"][:, sets["goemotions"].names.index("fine_neutral")]
    charged = words.gather(np.argsort(neutral, kind="stable")[:CHARGED_WORDS])
    rest = pl.concat(
        [pool.running_text(data, sets, tweets, seed), pool.in_context(words, charged, tweets, seed)]
    )
    vectors = [word_vectors, *(encoder.vectors(rest[some]) for some in blocks(len(rest), 50_000))]
    return {"texts": _bytes(json.dumps([*words, *rest])), "vectors": np.vstack(vectors, dtype=np.float16)}


def _kept(path: Path, make: Callable[[], Arrays]) -> Arrays:
    if not path.exists():
        arrays = make()
        with atomic(path) as scratch:
            np.savez(scratch, **arrays)
    return dict(np.load(path))


def _bytes(text: str) -> np.ndarray:
    return np.frombuffer(text.encode(), np.uint8)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--work", type=Path, default=cache_folder() / "emotion-training")
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    train(given.data, given.work / f"seed-{given.seed}", given.out, given.seed)
