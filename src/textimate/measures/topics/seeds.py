"""Seed words, which tie a named topic to the terms that the user expects in it."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_matrix

from textimate.core.errors import TextimateError
from textimate.core.notices import notice
from textimate.measures.topics.corpus import Corpus
from textimate.measures.topics.starts import term_uses
from textimate.text.tokenizer import Tokenizer

SeedWords: TypeAlias = Mapping[str, Collection[str]]

_STRENGTH = 10
"""A seed word's prior count in its topic, for each time that the corpus uses it."""


def checked_seeds(seed_words: SeedWords | None) -> dict[str, list[str]]:
    seeds = {} if seed_words is None else seed_words
    if not isinstance(seeds, Mapping) or not all(
        isinstance(words, Collection)
        and not isinstance(words, str)
        and all(isinstance(w, str) for w in words)
        for words in seeds.values()
    ):
        raise TextimateError('seed_words takes a list for each topic, such as {"price": ["cheap", "cost*"]}.')
    return {name: sorted(words) for name, words in seeds.items()}


def seed_phrases(seed_words: SeedWords | None) -> list[str]:
    words = (word for words in checked_seeds(seed_words).values() for word in words)
    return [word for word in words if len(word.split()) > 1 and "*" not in word]


def seed_counts(seeds: Mapping[str, list[str]], corpus: Corpus, k: int) -> csr_matrix | None:
    """Prior counts of terms by topics. The seeded topics come first."""
    if not seeds:
        return None
    if len(seeds) > k:
        raise TextimateError(f"seed_words names {len(seeds)} topics, so the model needs at least that many.")
    uses, prior, absent = term_uses(corpus.counts), np.zeros((len(corpus.vocabulary), k)), []
    for topic, (name, words) in enumerate(seeds.items()):
        for word in words:
            columns = [column for column in _columns_of(word, corpus) if uses[column]]
            prior[columns, topic] = _STRENGTH * uses[columns]
            absent += [] if columns else [f'"{word}"']
        if not prior[:, topic].any():
            raise TextimateError(
                f'No seed word of "{name}" is among the model\'s terms: each is missing from the texts, a '
                "stop word, or too rare. Choose commoner words, or end one with * to match its forms."
            )
    if absent:
        notice(f"These seed words are not among the model's terms, and had no effect: {', '.join(absent)}.")
    return csr_matrix(prior)


def _columns_of(word: str, corpus: Corpus) -> list[int]:
    """The terms that a seed word matches: itself, and the phrases that hold it."""
    pattern = word
    if corpus.terms is not None:
        tokenizer = corpus.terms.tokenizer or Tokenizer()
        if "*" in word:
            pattern = word.lower() if tokenizer.lower else word
        else:
            pattern = " ".join(replace(tokenizer, stop_words=False)([word]).to_list()[0] or ())
    pattern = pattern.replace("[", "[[]").replace("?", "[?]")
    return [
        column
        for column, term in enumerate(corpus.vocabulary)
        if fnmatchcase(term, pattern) or (" " in term and any(fnmatchcase(w, pattern) for w in term.split()))
    ]
