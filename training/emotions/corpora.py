"""The training sets, each with a part that is held out for choosing settings."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from textimate.measures.emotions.emoji_labels import twentieth
from textimate.measures.emotions.theory import EMOTIONS, VAD

BRIGHTER = ("anger", "fear", "joy", "sadness", "surprise")
# GoEmotions' labels under Plutchik's eight, by the wheel's milder and stronger forms of each emotion.
GOEMOTIONS = {
    "anger": ("anger", "annoyance"),
    "anticipation": ("optimism", "desire", "excitement"),
    "disgust": ("disgust", "disapproval"),
    "fear": ("fear", "nervousness"),
    "joy": ("joy", "amusement", "excitement", "love", "pride", "relief"),
    "sadness": ("sadness", "grief", "disappointment", "remorse"),
    "surprise": ("surprise", "realization"),
    "trust": ("admiration", "approval", "caring", "gratitude"),
}


@dataclass(frozen=True)
class Rated:
    """Texts with one column of `targets` for each name; `binary` targets are labels, others are ratings."""

    texts: pl.Series
    targets: np.ndarray
    names: tuple[str, ...]
    held_out: np.ndarray
    binary: bool


def rated_sets(data: Path) -> dict[str, Rated]:
    """Read every set that has human labels. EmoBank's test split is left out: it is reported on."""
    return {
        "goemotions": _goemotions(pl.read_parquet(data / "goemotions.parquet")),
        "xed": _xed(pl.read_parquet(data / "xed.parquet")),
        "brighter": _brighter(pl.read_parquet(data / "brighter.parquet")),
        "emobank": _emobank(pl.read_parquet(data / "emobank.parquet").filter(pl.col("split") != "test")),
        "vader": _vader(pl.read_parquet(data / "vader_ground_truth.parquet")),
    }


def _numbers(table: pl.DataFrame) -> np.ndarray:
    return table.to_numpy().astype(np.float32)


def _goemotions(table: pl.DataFrame) -> Rated:
    fine = table.columns[table.columns.index("admiration") : table.columns.index("neutral") + 1]
    grouped = [pl.max_horizontal(labels).alias(name) for name, labels in GOEMOTIONS.items()]
    targets = table.select(*grouped, *(pl.col(label).alias(f"fine_{label}") for label in fine))
    held_out = (table["split"] == "dev").to_numpy()
    return Rated(table["text"], _numbers(targets), tuple(targets.columns), held_out, binary=True)


def _xed(table: pl.DataFrame) -> Rated:
    texts = table["text"].str.replace_all(r" ([.,!?])", "$1")  # only the emotional lines space these out
    return Rated(texts, _numbers(table.select(EMOTIONS)), EMOTIONS, twentieth(texts) < 2, binary=True)


def _brighter(table: pl.DataFrame) -> Rated:
    targets = _numbers(table.select(BRIGHTER)) / 3
    return Rated(table["text"], targets, BRIGHTER, twentieth(table["text"]) < 3, binary=False)


def _emobank(table: pl.DataFrame) -> Rated:
    targets = (_numbers(table.select(VAD)) - 1) / 4
    return Rated(table["text"], targets, VAD, (table["split"] == "dev").to_numpy(), binary=False)


def _vader(table: pl.DataFrame) -> Rated:
    targets = (_numbers(table.select("valence")) + 4) / 8
    return Rated(table["text"], targets, ("valence",), twentieth(table["text"]) < 2, binary=False)
