"""VADER's rules (Hutto and Gilbert 2014) on token ids. The word lists come from its makers' package."""

from __future__ import annotations

import string
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl
from vaderSentiment import vaderSentiment as published

from textimate.core.frames import Array
from textimate.core.threads import blocks, parallel_map
from textimate.measures._kernels import weigh_around_but
from textimate.text.chunks import scan
from textimate.text.cleaning import where
from textimate.text.tokens import Tokens, positions_in

_BLOCK_TOKENS = 400_000
_NAME_MARK = "\ufdd0"  # Unicode keeps it for a program's own use.
_PHRASE_BOOSTERS = {phrase: boost for phrase, boost in published.BOOSTER_DICT.items() if " " in phrase}
_IDIOMS = {phrase: valence for phrase, valence in published.SPECIAL_CASES.items() if " " in phrase}
# The words that a rule names. Every other word has the role 0.
_NAMED = "no or nor kind of least at very never so this without doubt but"
_ROLES = dict.fromkeys(" ".join([_NAMED, *_PHRASE_BOOSTERS, *_IDIOMS]).split())
_ROLE = {word: role for role, word in enumerate(_ROLES, start=1)}


@dataclass(frozen=True)
class _Words:
    """What the rules need to know of each distinct word. One more entry stands for "no word here"."""

    valence: Array
    in_lexicon: Array
    boost: Array
    shouted: Array
    negates: Array
    role: Array


def vader_tokens(texts: pl.Series) -> Tokens:
    """VADER's own splitting: at whitespace, with each emoji replaced by its name."""
    return unmarked(marked_tokens(texts))


def marked_tokens(texts: pl.Series) -> Tokens:
    """With a mark before each word of an emoji's name, which says nothing of the writer's language."""

    def separate(chunks: pl.Series) -> pl.Series:
        return where(chunks, r"[^\x00-\x7f]", lambda some: some.str.replace_many(_emoji_names()))

    return scan(texts, separate, lambda pieces: np.zeros(len(pieces), np.uint8))


def unmarked(tokens: Tokens) -> Tokens:
    return replace(tokens, words=tokens.words.str.strip_prefix(_NAME_MARK))


def bare_words(tokens: Tokens) -> pl.Series:
    """Without the punctuation around them, unless so little is left that they may be emoticons."""
    bare = tokens.words.str.strip_chars(string.punctuation)
    return bare.zip_with(bare.str.len_chars() > 2, tokens.words)


def word_valences(tokens: Tokens) -> tuple[Array, Array]:
    """The positions of the words that carry sentiment, and the valence of each in its context."""
    words = _describe(bare_words(tokens))
    shouts = tokens.sums(words.shouted)
    some_shouted = (shouts > 0) & (shouts < tokens.lengths)
    carries = words.in_lexicon & (words.boost == 0)

    def in_block(block: slice) -> tuple[Array, Array]:
        places = np.flatnonzero(carries.take(tokens.ids[block])) + block.start
        return places, _in_context(tokens, places, words, some_shouted)

    parts = parallel_map(in_block, blocks(len(tokens.ids), _BLOCK_TOKENS) or [slice(0, 0)])
    places, valences = (np.concatenate(part) for part in zip(*parts, strict=True))
    places, valences = places[valences != 0], valences[valences != 0]

    buts = np.flatnonzero((words.role == _ROLE["but"]).take(tokens.ids))
    first_but = np.append(buts, len(tokens.ids))[np.searchsorted(buts, tokens.offsets[:-1])]
    rows = tokens.rows_of(places)
    factors = np.where(
        (first_but < tokens.offsets[1:])[rows], np.where(places < first_but[rows], 0.5, 1.5), 1.0
    )
    weigh_around_but(valences, factors, np.searchsorted(places, tokens.offsets))
    return places, valences


def compound(tokens: Tokens) -> Array:
    """The sum of a text's valences, stressed by its punctuation and squashed to between -1 and 1."""
    places, valences = word_valences(tokens)
    total: Array = np.bincount(tokens.rows_of(places), valences, minlength=len(tokens))
    exclamations, questions = (
        tokens.sums(tokens.words.str.count_matches(mark, literal=True).to_numpy()) for mark in "!?"
    )
    stress = np.minimum(exclamations, 4) * 0.292 + np.where(
        questions > 3, 0.96, (questions > 1) * questions * 0.18
    )
    total = total + np.sign(total) * stress
    return np.round(total / np.sqrt(total * total + 15), 4)


def _in_context(tokens: Tokens, places: Array, words: _Words, some_shouted: Array) -> Array:
    rows = tokens.rows_of(places)
    before, after = places - tokens.offsets[rows], tokens.offsets[rows + 1] - places - 1
    near = {
        step: np.where((before >= -step) & (after >= step), tokens.ids.take(places + step, mode="clip"), -1)
        for step in range(-3, 3)
    }
    role = {step: words.role[ids] for step, ids in near.items()}
    emphatic = some_shouted[rows]

    def said(step: int, *options: str) -> Array:
        return np.logical_or.reduce([role[step] == _ROLE[option] for option in options])

    base = words.valence[near[0]]
    valence = np.where(said(0, "no") & words.in_lexicon[near[1]], 0.0, base)
    after_no = said(-1, "no") | said(-2, "no") | (said(-3, "no") & said(-1, "or", "nor"))
    valence = np.where(after_no, base * published.N_SCALAR, valence)
    valence += np.where(valence > 0, published.C_INCR, -published.C_INCR) * (
        words.shouted[near[0]] & emphatic
    )

    nowhere = np.zeros(len(places), bool)
    stressed = {
        1: nowhere,
        2: said(-2, "never") & said(-1, "so", "this"),
        3: (said(-3, "never") & said(-2, "so", "this")) | said(-1, "so", "this"),
    }
    undoubted = {
        1: nowhere,
        2: said(-2, "without") & said(-1, "doubt"),
        3: said(-3, "without") & (said(-2, "doubt") | said(-1, "doubt")),
    }
    for distance, damping in ((1, 1.0), (2, 0.95), (3, 0.9)):
        word = near[-distance]
        boost = np.where(valence < 0, -words.boost[word], words.boost[word])
        shouted = (boost != 0) & words.shouted[word] & emphatic
        boost += np.where(valence > 0, published.C_INCR, -published.C_INCR) * shouted
        negated = words.negates[word] & ~undoubted[distance]
        factor = np.where(stressed[distance], 1.25, np.where(negated, published.N_SCALAR, 1.0))
        changed = (valence + boost * damping) * factor
        if distance == 3:
            changed = _with_idioms(changed, role)
        valence = np.where((word >= 0) & ~words.in_lexicon[word], changed, valence)
    valence[said(-1, "least") & ~said(-2, "at", "very")] *= published.N_SCALAR
    valence[said(0, "kind") & said(1, "of")] = 0.0
    return valence


def _with_idioms(valence: Array, role: dict[int, Array]) -> Array:
    def look_up(table: Array, steps: tuple[int, ...]) -> Array:
        roles = [role[step] for step in steps]
        return table[roles[0], roles[1], roles[2] if len(roles) > 2 else -1]

    idioms, boosters = _phrase_tables()
    # Later spans take precedence.
    for steps in ((-3, -2), (-3, -2, -1), (-2, -1), (-2, -1, 0), (-1, 0), (0, 1), (0, 1, 2)):
        found = look_up(idioms, steps)
        valence = np.where(np.isnan(found), valence, found)
    return valence + look_up(boosters, (-3, -2)) + look_up(boosters, (-2, -1))


def _describe(words: pl.Series) -> _Words:
    lower = words.str.to_lowercase().extend_constant("", 1)

    def values(table: dict[str, float] | dict[str, int]) -> Array:
        return np.array([*table.values(), 0])[positions_in(pl.Series(list(table)), lower)]

    valence = values(_analyzer().lexicon)
    shouted = words.str.contains(r"\p{Uppercase}") & ~words.str.contains(r"[\p{Lowercase}\p{Lt}]")
    return _Words(
        valence=valence,
        in_lexicon=valence != 0,
        boost=values(published.BOOSTER_DICT),
        shouted=np.append(shouted.to_numpy(), False),
        negates=(lower.is_in(published.NEGATE) | lower.str.contains("n't", literal=True)).to_numpy(),
        role=values(_ROLE).astype(np.int8),
    )


@cache
def _phrase_tables() -> tuple[Array, Array]:
    """By the roles of three words, or of two and then -1."""
    shape = (len(_ROLE) + 2,) * 3
    tables = np.full(shape, np.nan), np.zeros(shape)
    for table, phrases in zip(tables, (_IDIOMS, _PHRASE_BOOSTERS), strict=True):
        for phrase, value in phrases.items():
            table[(*(_ROLE[word] for word in phrase.split()), -1)[:3]] = value
    return tables


@cache
def _analyzer() -> published.SentimentIntensityAnalyzer:
    return published.SentimentIntensityAnalyzer()


@cache
def _emoji_names() -> dict[str, str]:
    """Also every wide space, which the scan would otherwise leave inside a word."""
    spaces = {space: " " for space in map(chr, range(0x80, 0x3001)) if space.isspace()}
    names = {
        emoji: "".join(f" {_NAME_MARK}{word}" for word in name.split())
        for emoji, name in _analyzer().emojis.items()
        if len(emoji) == 1
    }
    return spaces | names
