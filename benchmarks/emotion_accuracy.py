"""How well each emotion model agrees with human ratings, and how high it ranks a tweet's true emoji."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import polars as pl
from harness import arguments

import textimate as tx
from textimate.measures.emotions.emoji_labels import TEST, has_words, own_emojis, ranks_of, twentieth
from textimate.measures.emotions.theory import EMOJIS, EMOTIONS, VAD
from textimate.measures.emotions.wording import ADDRESS, HANDLE, without_emojis


def rated_sets(data: Path) -> dict[str, pl.DataFrame]:
    """The first three were never trained on. The last three are held-out parts of training sets."""
    sets = {
        name: pl.read_parquet(data / f"{name}.parquet")
        for name in ("semeval2007_headlines", "covid_worry", "emobank", "brighter", "xed", "goemotions")
    }
    groups = {
        "anticipation": ("optimism", "desire", "excitement"),
        "trust": ("admiration", "approval", "caring", "gratitude"),
    }
    return {
        "headlines, test": sets["semeval2007_headlines"].filter(split="test").drop("valence"),
        "covid_worry": sets["covid_worry"].rename({"happiness": "joy"}),
        "emobank, test": sets["emobank"].filter(split="test"),
        "brighter, held out": sets["brighter"].filter(twentieth(sets["brighter"]["text"]) < 3),
        "xed, held out": _xed(sets["xed"]),
        "goemotions, dev": sets["goemotions"]
        .filter(split="dev")
        .select("text", **{name: pl.max_horizontal(labels) for name, labels in groups.items()}),
    }


def _xed(table: pl.DataFrame) -> pl.DataFrame:
    table = table.with_columns(pl.col("text").str.replace_all(r" ([.,!?])", "$1"))
    return table.filter(twentieth(table["text"]) < 2)


def agreement(data: Path, models: list[str]) -> None:
    for name, rated in rated_sets(data).items():
        for model in models:
            scores = tx.Emotions(model, vad=model != "nade").transform(rated["text"])
            both = [
                column for column in (*EMOTIONS, *VAD) if column in rated.columns and column in scores.columns
            ]
            each = {column: np.corrcoef(scores[column], rated[column])[0, 1] for column in both}
            if each:
                listed = ", ".join(f"{column} {r:.3f}" for column, r in each.items())
                print(f"{name}, {model}: mean r {np.mean(list(each.values())):.3f} ({listed})", flush=True)


def emoji_ranks(data: Path) -> None:
    from nade import Nade

    tweets = pl.read_parquet(data / "emoji_tweets.parquet")["text"]
    tweets = tweets.filter(twentieth(tweets) == TEST)
    tweets = tweets.filter(own_emojis(tweets).any(axis=1) & has_words(tweets))
    for model in ("fast", "nade"):
        check = tx.Emotions(model).face_validity(tweets)
        by_emoji = check.by_emoji["median_rank"].median()
        print(
            f"{check.texts:,} tweets, {model}: median rank {check.median_rank:g} (typical emoji {by_emoji:g})"
        )

    # The authors' Stage I at its best: with handles, tags and apostrophes as they were in its training.
    peer = Nade()
    words = without_emojis(tweets).str.replace_all(ADDRESS, " ").str.replace_all(HANDLE, " zqm ")
    prepared = pl.Series(Nade.preprocess(words.str.replace_all("['’]", r"\'").to_list()))
    prepared = prepared.str.replace_all("zqm", "M").str.replace_all(" # ", " HT ")
    scores = np.zeros((len(tweets), len(EMOJIS)))
    position = {
        f"__label__{label}": EMOJIS.index(emoji.replace("\ufe0f", "")) for emoji, label in peer.emojis.items()
    }
    for row, (labels, values) in enumerate(
        zip(*peer.tm.predict(prepared.to_list(), k=len(EMOJIS)), strict=True)
    ):
        scores[row, [position[label] for label in labels]] = values
    median = np.median(ranks_of(scores, *np.nonzero(own_emojis(tweets))))
    print(f"the authors' Stage I on text prepared as in its training: median rank {median:g}")


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--models", nargs="+", default=["nade", "fast", "accurate"])
    given = parser.parse_args()
    agreement(given.data, given.models)
    emoji_ranks(given.data)
