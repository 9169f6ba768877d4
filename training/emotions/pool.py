"""The unlabelled texts that the teachers score for the student to learn from."""

from pathlib import Path

import numpy as np
import polars as pl
from corpora import Rated
from huggingface_hub import hf_hub_download

from textimate.measures.emotions.emoji_labels import VALIDATION, twentieth
from textimate.measures.emotions.wording import for_encoder, wording_of
from textimate.represent.encoder_files import DEFAULT_MODEL, DEFAULT_REVISION
from textimate.text.segments import segments

# Only the texts of these sets are read. They add politics, complaints, headlines and reviews.
UNLABELLED = {
    "airline_tweets": 5_000,
    "davidson_hate": 5_000,
    "md_agreement": 10_000,
    "tweeteval_stance": 4_000,
    "upworthy": 10_000,
}
REVIEW_SENTENCES = 12_000
FRAMES = """I feel {}|I am so {}|I'm {} today|that's {}|this is really {}!|what a {} day|it was {}.|so much {}
|the {} is real|he is a bit {}|they {} me|why do people {}?|full of {} right now|I am not {}
|it's not {} at all|I don't feel {}|no {} here|never {} again|a story about {}|city reports {}
|{} and {}|{}, {}, {}|#{} #{}"""


def training_tweets(data: Path) -> pl.Series:
    """All but the validation and test parts, and the tweets that repeat the words of one of theirs."""
    texts = pl.read_parquet(data / "emoji_tweets.parquet")["text"]
    part, words = twentieth(texts), for_encoder(texts).str.to_lowercase()
    held_out = part <= VALIDATION
    repeats = words.is_in(words.filter(held_out).implode()).to_numpy()
    return texts.filter(~held_out & ~repeats)


def running_text(data: Path, sets: dict[str, Rated], tweets: pl.Series, seed: int) -> pl.Series:
    rated = [each.texts.filter(~each.held_out) for each in sets.values()]
    others = [
        _texts(data, name).unique(maintain_order=True).shuffle(seed).head(count)
        for name, count in UNLABELLED.items()
    ]
    sentences = segments(_texts(data, "imdb").sample(REVIEW_SENTENCES // 4, seed=seed))["text"]
    reviews = sentences.filter(sentences.str.len_chars() < 140).shuffle(seed).head(REVIEW_SENTENCES)
    return pl.concat([tweets, *rated, *others, reviews, pl.Series(["", ".", "..."])])


def single_words(data: Path) -> pl.Series:
    """The encoder's whole words and those of the film reviews, most of which running text seldom shows."""
    listed = Path(hf_hub_download(DEFAULT_MODEL, "vocab.txt", revision=DEFAULT_REVISION))
    tokens = wording_of(_texts(data, "imdb")).words
    recurring = tokens.words.filter(np.bincount(tokens.ids) >= 4)
    words = pl.concat([pl.Series(listed.read_text(encoding="utf-8").split()), recurring])
    return words.filter(words.str.contains("^[a-z]{3,}$")).unique().sort()


def in_context(words: pl.Series, charged: pl.Series, tweets: pl.Series, seed: int) -> pl.Series:
    """Every word in one frame; the `charged` ones in several, and as a tag or a word in short tweets."""
    random = np.random.default_rng(seed)
    frames, others = FRAMES.replace("\n", "").split("|"), charged.to_list()
    short = for_encoder(tweets)
    short = short.filter(short.str.len_chars().is_between(15, 70)).to_list()

    def any_of(items: list[str]) -> str:
        return items[random.integers(len(items))]

    def inserted(word: str) -> str:
        parts = any_of(short).split()
        parts.insert(random.integers(len(parts) + 1), word)
        return " ".join(parts)

    framed = [any_of(frames).format(word, any_of(others), any_of(others)) for word in [*words, *others * 5]]
    tagged = [f"{any_of(short)} #{word}" for word in others * 2]
    return pl.Series([*framed, *tagged, *map(inserted, others * 2)])


def _texts(data: Path, name: str) -> pl.Series:
    return pl.read_parquet(data / f"{name}.parquet", columns=["text"])["text"].drop_nulls()
