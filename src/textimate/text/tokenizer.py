"""Texts to tokens."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Set
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError, check_choice
from textimate.core.frames import Array, Texts, as_texts
from textimate.text import forms, rules
from textimate.text.cleaning import clean, where
from textimate.text.tokens import Gap, Tokens

Rule = Literal["words", "whitespace"]


@dataclass(frozen=True, kw_only=True)
class Tokenizer:
    """How texts become tokens. Phrases are joined first, then stop words go, then stems or lemmas apply.

    rule: "words" keeps numbers, tags, handles, addresses and emojis whole; "whitespace" only splits.
    stop_words: True for the list of `language`, a language's name, or your own words.
    lemmas: True for those of `language`, or a function from word to lemma, or a spaCy pipeline.
    phrases: runs of words, such as "customer service", that become one token.
    """

    rule: Rule = "words"
    lower: bool = True
    numbers: bool = True
    punctuation: bool = False
    stop_words: bool | str | Collection[str] = False
    stem: bool = False
    lemmas: Any = False
    phrases: Collection[str] = ()
    language: str = "en"

    def __post_init__(self) -> None:
        check_choice("rule", self.rule, Rule)
        if self.stem and self.lemmas:
            raise TextimateError("Choose stems or lemmas, not both.")
        if isinstance(self.phrases, str):
            raise TextimateError(f'phrases takes a list, such as ["{self.phrases}"].')
        for name in ("stop_words", "phrases"):
            # A column or a generator can be neither compared nor read twice.
            words = getattr(self, name)
            if isinstance(words, Iterable) and not isinstance(words, str | Set | list | tuple):
                object.__setattr__(self, name, tuple(as_texts(words).drop_nulls()))

    def __call__(self, texts: Texts) -> Tokens:
        from textimate.text.chunks import scan

        return self.refine(scan(as_texts(texts), self._separate, self._gap_left_by))

    def refine(self, tokens: Tokens) -> Tokens:
        """Apply the phrases, stop words and stems or lemmas to tokens that have had none of them."""
        if len(self.phrases):
            from textimate.text.matching import join_phrases

            tokens = join_phrases(tokens, list(self.phrases), self.unrefined())
        words = tokens.words
        if stops := self._stop_list():
            listed = clean(pl.Series(list(stops), dtype=pl.String)).str.to_lowercase()
            words = words.set(words.str.to_lowercase().is_in(listed.implode()), None)
        if self.stem:
            words = forms.stems(words, self.language)
        elif self.lemmas:
            words = forms.lemmas(words, self.language, None if self.lemmas is True else self.lemmas)
            words = words.str.to_lowercase() if self.lower else words
        return tokens if words is tokens.words else tokens.renamed(words)

    def unrefined(self) -> Tokenizer:
        """The same splitting, with no phrases, stop words, stems or lemmas."""
        return replace(self, phrases=(), stop_words=False, stem=False, lemmas=False)

    def describe(self) -> str:
        stops = "stop words were removed" if self._stop_list() else ""
        steps = [
            "split at whitespace" if self.rule == "whitespace" else "split into words",
            "lower-cased" if self.lower else "",
        ]
        more = [
            "" if self.punctuation or self.rule == "whitespace" else "punctuation was dropped",
            "" if self.numbers else "numbers were dropped",
            f"{len(self.phrases):,} phrases were joined" if len(self.phrases) else "",
            stops,
            "words were reduced to Snowball stems (Porter 2001)" if self.stem else "",
            "words were reduced to lemmas" if self.lemmas else "",
        ]
        return "; ".join(["Texts were " + " and ".join(filter(None, steps)), *filter(None, more)]) + "."

    def _stop_list(self) -> Collection[str]:
        if isinstance(self.stop_words, str):
            return forms.stop_words(self.stop_words)
        if self.stop_words is True:
            return forms.stop_words(self.language)
        return () if self.stop_words is False or self.stop_words is None else list(self.stop_words)

    def _separate(self, chunks: pl.Series) -> pl.Series:
        chunks = chunks.str.to_lowercase() if self.lower else chunks
        if self.rule == "whitespace":
            mark = rules.PARAGRAPH_MARK
            return chunks.str.replace_all(rf"[\s--{mark}]", " ").str.replace_all(mark, f" {mark} ")
        return where(chunks, r"[^a-zA-Z]", rules.separate_pieces)

    def _gap_left_by(self, pieces: pl.Series) -> Array:
        gaps = np.zeros(len(pieces), np.uint8)
        if not self.numbers:
            gaps[pieces.str.contains(rules.IS_NUMBER).to_numpy()] = Gap.WORD
        if self.rule == "words" and not self.punctuation:
            gaps[pieces.str.contains(rules.IS_PUNCTUATION).to_numpy()] = Gap.PUNCTUATION
            gaps[pieces.is_in([*rules.SENTENCE_MARKS, *rules.WIDE_SENTENCE_MARKS]).to_numpy()] = Gap.SENTENCE
        gaps[(pieces == rules.PARAGRAPH_MARK).to_numpy()] = Gap.SENTENCE
        return gaps


def tokenize(texts: Texts, **options: Any) -> Tokens:
    """Lower-cased words without punctuation. The options are those of `Tokenizer`."""
    return Tokenizer(**options)(texts)


def tokens_of(texts: Texts | Tokens, tokenizer: Tokenizer | None) -> Tokens:
    """Tokens made earlier are taken as they are, so that one scan can serve many steps."""
    return texts if isinstance(texts, Tokens) else (tokenizer or Tokenizer())(texts)
