"""Sentences cut into clauses, and the places where they mention an aspect."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from textimate.core.frames import Array
from textimate.measures import vader
from textimate.text import rules
from textimate.text.matching import Matcher, Matches
from textimate.text.segments import segments
from textimate.text.tokenizer import Tokenizer
from textimate.text.tokens import Tokens

CONTRASTS = "but however although though whereas while yet except despite ;"
COPULAS = (
    "is are was were isn't aren't wasn't weren't seems seemed looks looked feels felt sounds tastes tasted"
)
_VERBS = f"{COPULAS} has have had does doesn't did didn't will won't would can can't could couldn't it's"
_SUBJECTS = "the their my our your his her its this these i we you they he she it it's there"
_JOINTS = ", and - -- – — ( ) :"
_LONGEST_CLAUSE = 60


@dataclass(frozen=True)
class Clauses:
    tokens: Tokens
    """One sentence a row, as written, with its punctuation."""
    rows: Array
    """The text that each sentence came from."""

    @classmethod
    def of(cls, texts: pl.Series) -> Clauses:
        sentences = segments(texts)
        return cls(Tokenizer(lower=False, punctuation=True)(sentences["text"]), sentences["row"].to_numpy())

    @cached_property
    def lower(self) -> Tokens:
        return self.tokens.renamed(self.tokens.words.str.to_lowercase())

    @cached_property
    def is_mark(self) -> Array:
        return self.lower.words.str.contains(rules.IS_PUNCTUATION).to_numpy()[self.lower.ids]

    @cached_property
    def is_opinion(self) -> Array:
        found = np.zeros(len(self.lower.ids), bool)
        found[vader.word_valences(self.lower)[0]] = True
        return found

    @cached_property
    def turns(self) -> Array:
        """Where each sentence or contrast starts, and the last one ends."""
        return np.union1d(np.flatnonzero(self.among(CONTRASTS)), self.lower.offsets)

    @cached_property
    def edges(self) -> Array:
        """Where each clause starts, and the last one ends.

        A contrast always starts one. A comma or "and" does only between two statements, so that a list of
        things, or of adjectives, stays whole.
        """
        size = len(self.lower.ids)
        hard, joint = np.zeros(size, bool), self.among(_JOINTS)
        hard[self.turns[:-1]] = True
        starts = np.flatnonzero(hard | (joint & ~np.roll(joint, 1)))
        if not size:
            return np.zeros(1, np.int64)

        def each(marked: Array) -> Array:
            return np.add.reduceat(marked, starts, dtype=np.int64)

        words = ~(joint | self.is_mark)
        first_word = np.append(np.flatnonzero(words), size - 1)
        has_subject = self.among(_SUBJECTS)[first_word[np.searchsorted(first_word, starts)]]
        verbs, opinions = each(self.among(_VERBS)) > 0, each(self.is_opinion) > 0
        # As in "great food, rude staff".
        labelled = each(self.is_opinion & np.roll(words & ~self.is_opinion, -1)) > 0
        opens = (has_subject & (verbs | opinions)) | (verbs & opinions) | (labelled & (each(words) <= 4))
        kept, said = [], False
        for start, must, may, says in zip(
            *(values.tolist() for values in (starts, hard[starts], opens, verbs | opinions)), strict=True
        ):
            if must or (may and said):
                kept.append(start)
                said = False
            said = said or says
        return np.array([*kept, size])

    def among(self, words: str) -> Array:
        return self.lower.words.is_in(words.split()).to_numpy()[self.lower.ids]

    def find(self, terms: pl.Series, owners: Array, *, literal: bool) -> Matches:
        """Each use of a term or its plural. A literal term has no wildcards, and may lie in a longer one."""
        forms = pl.concat([terms, terms + "s", terms + "'s", terms.str.replace("y$", "i") + "es"])
        owners = np.tile(owners, 4)
        found = Matcher(forms, Tokenizer(), wildcards=not literal).find(self.lower, owners, nested=literal)
        return replace(found, entries=owners[found.entries])

    def rows_of(self, found: Matches) -> Array:
        return self.rows[np.searchsorted(self.tokens.offsets, found.starts, side="right") - 1]

    def around(self, found: Matches, edges: Array, reach: int = _LONGEST_CLAUSE) -> tuple[Array, Array]:
        """Each match with up to `reach` tokens on each side, as far as the nearest of `edges`."""
        first = edges[np.searchsorted(edges, found.starts, side="right") - 1]
        last = edges[np.searchsorted(edges, found.ends)]
        return np.maximum(first, found.starts - reach), np.minimum(last, found.ends + reach)

    def passages(self, starts: Array, ends: Array) -> pl.Series:
        """As written, less the joint at either end."""
        written = self.tokens.passages(starts, ends).str.replace_all(r" ([,.;:!?%)])|([($]) ", "$1$2")
        bare = written.str.replace(r"(?i)^(?:[,;:)–—-] ?|(?:and|but|however|yet)[ ,])+", "")
        bare = bare.str.strip_chars(" ,")
        return bare.zip_with(bare != "", written)
