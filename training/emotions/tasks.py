"""What the two teachers learn from: how often each training set is seen, and how much it weighs."""

import numpy as np
import polars as pl
from corpora import Rated
from second_opinion import authors_shares
from tuning import Task

from textimate.measures.emotions.emoji_labels import own_emojis
from textimate.measures.emotions.wording import for_encoder

PASSES = {"goemotions": 1.0, "xed": 1.0, "brighter": 3.0, "emobank": 2.0, "vader": 0.8}
WEIGHTS = {"goemotions": 0.6, "xed": 0.7, "brighter": 0.6, "emobank": 0.4, "vader": 1.5}
TWEETS = 40_000


def rated_tasks(sets: dict[str, Rated], random: np.random.Generator) -> dict[str, Task]:
    tasks = {}
    for name, rated in sets.items():
        rows = np.flatnonzero(~rated.held_out)
        rows = np.resize(random.permutation(rows), int(len(rows) * PASSES[name]))
        targets = rated.targets[rows]
        if not rated.binary:
            targets = (targets - targets.mean(axis=0)) / targets.std(axis=0)
        loss = "labels" if rated.binary else "ratings"
        tasks[name] = Task(rated.texts.gather(rows), targets, loss, WEIGHTS[name])
    return tasks


def emoji_task(tweets: pl.Series, seed: int) -> Task:
    """Guessing emojis teaches the encoder slang. The authors' scores steady the noisy true emojis."""
    texts = tweets.filter(for_encoder(tweets).str.len_chars().is_between(15, 160)).sample(TWEETS, seed=seed)
    return Task(texts, emoji_shares(texts, trust_in_own=0.4), "shares", 1.0)


def emoji_shares(texts: pl.Series, trust_in_own: float) -> np.ndarray:
    """The authors' emoji scores, mixed with a text's own emojis where it has any."""
    own = own_emojis(texts).astype(np.float32)
    own *= trust_in_own / np.maximum(own.sum(axis=1, keepdims=True), 1)
    return own + (1 - own.sum(axis=1, keepdims=True)) * authors_shares(texts)
