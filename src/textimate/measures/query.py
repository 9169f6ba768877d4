"""Boolean and proximity queries, as in the indices of Baker, Bloom and Davis (2016)."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
import polars as pl

from textimate.core.contract import Measure
from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.text import rules
from textimate.text.matching import Matcher
from textimate.text.tokenizer import Tokenizer

NEAR_WORDS = 10
_PIECE = re.compile(r'"[^"]*"|[()"]|[^\s()"]+')
_FOREIGN = re.compile(r"(?i)&+|\|+|[-+!']\w.*|.*[,;|].*(?<!\d)|(?:w|pre)/\d+|(?:adj|o?near)/?\d+")
"""Other search tools' operators, which would pass for a phrase that no text holds."""
_OPERATOR = re.compile(r"AND|OR|NOT|NEAR(?:/\d+)?|[()]")


class Query(Measure):
    """1 for a text that fits a query such as "economy AND policy NEAR uncertain*", and otherwise 0.

    queries: one, for the column `match`, or {column: query}. From the tightest bond: NEAR or NEAR/5 (at most
        so many words apart in either order, by default 10), NOT, AND, OR. Words side by side are a phrase.
    """

    learns = False

    def __init__(self, queries: str | Mapping[str, str], *, tokenizer: Tokenizer | None = None) -> None:
        self.queries = queries
        self.tokenizer = tokenizer

    def describe(self) -> str:
        listed = "; ".join(f"{name} = {query}" for name, query in self._named().items())
        return (
            f"A text counted if it fitted a query, where NEAR alone means within {NEAR_WORDS} "
            f"words: {listed}."
        )

    def _named(self) -> Mapping[str, str]:
        named = {"match": self.queries} if isinstance(self.queries, str) else self.queries
        if not (isinstance(named, Mapping) and named and all(isinstance(one, str) for one in named.values())):
            raise TextimateError(
                'Give one query as a text, or several by name, as in {"tax": "tax* OR levy"}.'
            )
        return named

    def _score(self, texts: pl.Series) -> pl.DataFrame:
        terms: list[str] = []
        trees = {name: _Parser(query, terms).whole() for name, query in self._named().items()}
        matcher = Matcher(pl.Series(terms, dtype=pl.String), self.tokenizer or Tokenizer())
        if len(matcher.unusable):
            raise TextimateError(f'"{terms[matcher.unusable[0]]}" in the query holds no word.')
        tokens = matcher.tokenizer(texts)
        found = matcher.find(tokens, np.arange(len(terms)), nested=True)
        words = np.cumsum(~tokens.words.str.contains(rules.IS_PUNCTUATION).to_numpy()[tokens.ids])
        rows = tokens.rows_of(found.starts)
        firsts, lasts = (words[places] + (rows << 32) for places in (found.starts, found.ends - 1))
        hits = _Hits(found.entries, rows, firsts, lasts, len(texts))
        return pl.DataFrame({name: hits.texts(tree).astype(np.int64) for name, tree in trees.items()})


@dataclass
class _Parser:
    """A tree is a term's number in `terms`, or an operator followed by its trees."""

    query: str
    terms: list[str]
    pieces: list[str] = field(default_factory=list)

    def whole(self) -> Any:
        self.pieces = _PIECE.findall(self.query.replace("“", '"').replace("”", '"'))
        try:
            tree = self.joined("OR")
        except RecursionError:
            self.refuse("it is nested too deeply")
        return self.refuse(f'"{self.pieces[0]}" needs AND, OR or NEAR before it') if self.pieces else tree

    def joined(self, operator: str) -> Any:
        parts: list[Any] = []
        while not parts or self.took(operator) or (operator == "AND" and self.pieces[:1] == ["NOT"]):
            parts.append(self.joined("AND") if operator == "OR" else self.negated())
        return (operator, *parts) if len(parts) > 1 else parts[0]

    def negated(self) -> Any:
        if self.took("NOT"):
            return "NOT", self.negated()
        tree = self.single()
        while near := self.took(r"NEAR(?:/\d+)?"):
            tree = (int(near[5:] or NEAR_WORDS), self.placed(tree), self.placed(self.single()))
        return tree

    def single(self) -> Any:
        if self.took(r"\("):
            tree = self.joined("OR")
            return tree if self.took(r"\)") else self.refuse("a bracket is not closed")
        quoted = self.took('".*"')
        words = [quoted[1:-1]] if quoted else []
        while not quoted and self.pieces and not _OPERATOR.fullmatch(self.pieces[0]):
            words.append(word := self.pieces.pop(0))
            if re.fullmatch(r'(?i)and|or|not|near(/.*)?|".*', word):
                self.refuse(f"operators go in capitals, and a phrase with {word} goes between two quotes")
            if _FOREIGN.fullmatch(word):
                self.refuse(f"write AND, OR, NOT or NEAR/5, or put a phrase with {word} between two quotes")
        self.terms.append(" ".join(words) or self.refuse("a word is missing"))
        return len(self.terms) - 1

    def placed(self, tree: Any) -> Any:
        if isinstance(tree, int):
            return tree
        if tree[0] in ("AND", "NOT"):
            self.refuse("NEAR takes words, phrases, or lists of them with OR")
        return tree[0], *map(self.placed, tree[1:])

    def took(self, pattern: str) -> str:
        return self.pieces.pop(0) if self.pieces and re.fullmatch(pattern, self.pieces[0]) else ""

    def refuse(self, cause: str) -> NoReturn:
        raise TextimateError(f"Cannot read the query {self.query[:200]!r}: {cause}.")


@dataclass(frozen=True)
class _Hits:
    """Every match of every term in order, with its text and the numbers of its first and last words.

    The numbers jump between texts, so that no word is near one of another text.
    """

    terms: Array
    rows: Array
    firsts: Array
    lasts: Array
    size: int

    def texts(self, tree: Any) -> Array:
        if isinstance(tree, int) or isinstance(tree[0], int):
            return np.bincount(self.rows[self.places(tree)], minlength=self.size) > 0
        parts = np.array([self.texts(part) for part in tree[1:]])
        return {"AND": parts.all(axis=0), "OR": parts.any(axis=0), "NOT": ~parts[0]}[tree[0]]

    def places(self, tree: Any) -> Array:
        if isinstance(tree, int):
            return self.terms == tree
        parts = [self.places(part) for part in tree[1:]]
        if tree[0] == "OR":
            return np.any(parts, axis=0)
        near = np.zeros(len(self.terms), bool)
        for earlier, later in (map(np.flatnonzero, pair) for pair in (parts, parts[::-1])):
            reach = self.lasts[earlier] + [[0], [min(tree[0], 1 << 31)]]
            lows, highs = np.searchsorted(self.firsts[later], reach, side="right")
            near[earlier[highs > lows]] = True
            opened, closed = (np.bincount(ends, minlength=len(later) + 1) for ends in (lows, highs))
            near[later] |= np.cumsum(opened - closed)[:-1] > 0
        return near
