"""Terms, sentiment and dictionaries from raw strings, beside scikit-learn and vaderSentiment."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import polars as pl
from harness import arguments, peak_megabytes, race

import textimate as tx


def counter(name: str, longest: int) -> Callable[[list[str]], object]:
    if name == "textimate":
        return tx.Terms(longest).fit_transform
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(ngram_range=(1, longest)).fit_transform


def corpus(data: Path, name: str) -> list[str]:
    return pl.read_parquet(data / f"{name}.parquet", columns=["text"])["text"].to_list()


def time_terms(data: Path, name: str) -> None:
    texts, names = corpus(data, name), ("textimate", "CountVectorizer")
    for longest in (1, 2):
        runners = {who: partial(counter(who, longest), texts) for who in names}
        runners["textimate"]()
        race(f"Terms up to {longest}-grams", runners, rounds=3 if longest == 1 else 1)
        for who in names:
            alone = [sys.executable, __file__, data, "--corpus", name, "--memory", who, str(longest)]
            subprocess.run(alone, check=True)


def time_sentiment(texts: list[str]) -> None:
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    peer = SentimentIntensityAnalyzer()
    runners = {
        "textimate": lambda: tx.Sentiment().transform(texts),
        "vaderSentiment": lambda: [peer.polarity_scores(text) for text in texts],
    }
    runners["textimate"]()
    race(f"Sentiment of {len(texts):,} texts", runners, rounds=1)


def time_dictionary(data: Path, texts: list[str]) -> None:
    """5,000 sentiment words, of which every second is cut to a stem with a wildcard, and 100 phrases."""
    lists = [
        tx.Dictionary.from_file(data / "lexicons" / f"{side}-words.txt") for side in ("positive", "negative")
    ]
    words = pl.concat(one.entries["pattern"] for one in lists)
    words = words.filter(words.str.contains("^[a-z]{4,}$")).sample(4_900, seed=0).to_list()
    entries = [f"{word[: max(len(word) - 2, 4)]}*" if n % 2 else word for n, word in enumerate(words)]
    entries += [f"very {word}*" for word in words[:100]]
    categories = {f"category {n}": entries[n::10] for n in range(10)}
    runners = {
        "tokenize": lambda: tx.tokenize(texts),
        "Dictionary": lambda: tx.Dictionary(categories).transform(texts),
    }
    race("A dictionary of 5,000 entries", runners, rounds=4)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--corpus", default="imdb")
    parser.add_argument("--only", choices=["terms", "sentiment", "dictionary"])
    parser.add_argument("--memory", nargs=2, help="run one counter alone, and print the process's peak")
    given = parser.parse_args()
    texts = corpus(given.data, given.corpus)
    if given.memory:
        count = counter(given.memory[0], int(given.memory[1]))
        count(texts[:10])
        before = peak_megabytes()
        count(texts)
        print(
            f"  {given.memory[0]}: peak {peak_megabytes():.0f} MB, from {before:.0f} MB with the texts loaded"
        )
        return
    if given.only in (None, "terms"):
        time_terms(given.data, given.corpus)
    if given.only in (None, "sentiment"):
        time_sentiment(corpus(given.data, "airline_tweets"))
        time_sentiment(texts[:1_000])
    if given.only in (None, "dictionary"):
        time_dictionary(given.data, texts)


if __name__ == "__main__":
    main()
