"""Finding words, wildcards and phrases among tokens."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from textimate.core.frames import Array
from textimate.core.threads import blocks, parallel_map
from textimate.text import _kernels, rules
from textimate.text.cleaning import where
from textimate.text.tokens import Gap, Tokens, numbered, offsets_of, ranges

if TYPE_CHECKING:
    from textimate.text.tokenizer import Tokenizer

# While an entry is tokenized, its wildcards pass as letters that no living script uses.
_ANY, _ONE, _OPEN_END = "ᛝ", "ᛜ", "ᛞ"
_UNSPACED_ENTRY = f"^[{rules.UNSPACED} ]+{_ANY}?$"
_BLOCK_TOKENS = 500_000
_LONGEST_RECUT = 30


@dataclass(frozen=True)
class Matches:
    """Entry `entries[i]` covers the token positions from `starts[i]` up to `ends[i]`. Starts ascend."""

    starts: Array
    ends: Array
    entries: Array

    def __getitem__(self, chosen: Array) -> Matches:
        return Matches(self.starts[chosen], self.ends[chosen], self.entries[chosen])


class Matcher:
    """Entries cut by the same tokenizer as the texts, and kept as a trie of word patterns.

    `*` stands for any characters of one word and `?` for one character. An entry's punctuation must be in
    the text too, so that "a+" never matches "a".
    """

    def __init__(self, entries: pl.Series, tokenizer: Tokenizer, *, wildcards: bool = True) -> None:
        tokenizer = replace(tokenizer, stop_words=False, phrases=(), numbers=True, punctuation=True)
        spelled = _spellings(_marked(entries) if wildcards else entries, tokenizer)
        steps = spelled["spelling"].str.split(" ")
        lengths = steps.list.len().to_numpy().astype(np.int64)
        step_ids, self._patterns = numbered(steps.explode().drop_nulls())
        self.unusable = np.setdiff1d(np.arange(len(entries)), spelled["entry"].to_numpy())
        """Entries with nothing in them that could be a token."""
        has_punctuation = self._patterns.str.contains(rules.IS_PUNCTUATION).any()
        self.tokenizer = replace(tokenizer, punctuation=bool(has_punctuation))
        """What `find` needs its tokens to come from."""

        # Node 0 is the root. The edge with the key node * patterns + pattern leads to its position plus one.
        nodes, starts, edges = np.zeros(len(lengths), np.int64), offsets_of(lengths), [np.empty(0, np.int64)]
        for depth in range(lengths.max(initial=0)):
            going = np.flatnonzero(lengths > depth)
            keys = nodes[going] * len(self._patterns) + step_ids[starts[going] + depth]
            level, positions = np.unique(keys, return_inverse=True)
            nodes[going] = sum(map(len, edges)) + positions + 1
            edges.append(level)
        self._edges = np.concatenate(edges)
        self._has_children = np.zeros(len(self._edges) + 1, bool)
        self._has_children[self._edges // max(len(self._patterns), 1)] = True
        self._endings = _Lists(nodes, spelled["entry"].to_numpy(), len(self._edges) + 1)

        # An exact entry outranks a wildcard, and a longer stem a shorter one.
        is_open = entries.str.contains(r"[*?]").to_numpy()
        self._rank = np.argsort(np.lexsort((-entries.str.len_chars().to_numpy().astype(int), is_open)))

    def find(self, tokens: Tokens, categories: Array | None = None, *, nested: bool = False) -> Matches:
        """The matches that count. No phrase spans punctuation, and no token counts twice in one category.

        Unless `nested`, a match that lies inside a longer one does not count in any category.
        """
        fitting = _Lists(*_fitting_patterns(self._patterns, tokens.words), len(tokens.words))
        firsts = fitting.mapped(lambda patterns: self._children(np.zeros_like(patterns), patterns))
        can_start = firsts.lengths > 0
        found = parallel_map(
            lambda block: self._walk(tokens, block, can_start, firsts, fitting),
            blocks(len(tokens.ids), _BLOCK_TOKENS) or [slice(0, 0)],
        )
        matches = Matches(*(np.concatenate(parts) for parts in zip(*found, strict=True)))
        if not len(matches.starts):
            return matches
        groups = np.zeros_like(matches.entries) if categories is None else categories[matches.entries]
        return matches[
            _kernels.resolve_overlaps(matches.starts, matches.ends, groups.astype(np.int64), nested)
        ]

    def _walk(
        self, tokens: Tokens, block: slice, can_start: Array, firsts: _Lists, fitting: _Lists
    ) -> tuple[Array, Array, Array]:
        """Every match that starts in the block: all walks down the trie advance one token at a time."""
        starts = np.flatnonzero(can_start.take(tokens.ids[block])) + block.start
        which, nodes = firsts.of(tokens.ids[starts])
        starts, length, found = starts[which], 1, []
        while True:
            which, entries = self._endings.of(nodes)
            found.append((starts[which], starts[which] + length, entries))
            going = self._has_children[nodes] & (starts + length < len(tokens.ids))
            going[going] = tokens.gaps[starts[going] + length] == Gap.NONE
            if not going.any():
                break
            which, patterns = fitting.of(tokens.ids[starts[going] + length])
            nodes = self._children(nodes[going][which], patterns)
            starts, nodes, length = starts[going][which][nodes >= 0], nodes[nodes >= 0], length + 1
        starts, ends, entries = (np.concatenate(parts) for parts in zip(*found, strict=True))
        within = (starts - block.start) * (length + 1) + (length - (ends - starts))
        order = np.argsort(within * len(self._rank) + self._rank[entries], kind="stable")
        return starts[order], ends[order], entries[order]

    def _children(self, nodes: Array, patterns: Array) -> Array:
        keys = nodes * len(self._patterns) + patterns
        positions = np.searchsorted(self._edges, keys).clip(max=len(self._edges) - 1)
        return np.where(self._edges[positions] == keys, positions + 1, -1)


def join_phrases(tokens: Tokens, phrases: list[str], tokenizer: Tokenizer) -> Tokens:
    """Make one token of each phrase, the leftmost and longest first."""
    entries = pl.Series(phrases, dtype=pl.String)
    matches = Matcher(entries, tokenizer, wildcards=False).find(tokens)
    names = pl.Series([" ".join(words or ()) for words in tokenizer(entries).to_list()], dtype=pl.String)
    ids, kept = tokens.ids.copy(), np.ones(len(tokens.ids), bool)
    ids[matches.starts] = len(tokens.words) + matches.entries
    kept[ranges(matches.starts + 1, matches.ends - matches.starts - 1)] = False
    return replace(tokens, ids=ids).keep(kept, Gap.NONE).renamed(pl.concat([tokens.words, names]))


class _Lists:
    """A list of integers for each of `size` owners."""

    def __init__(self, owners: Array, values: Array, size: int) -> None:
        order = np.argsort(owners, kind="stable")
        self.owners, self.values = owners[order], values[order].astype(np.int64)
        self.lengths = np.bincount(owners, minlength=size)
        self.offsets = offsets_of(self.lengths)

    def of(self, owners: Array) -> tuple[Array, Array]:
        """Every value of these owners, and the position in `owners` that each belongs to."""
        lengths = self.lengths[owners]
        return np.repeat(np.arange(len(owners)), lengths), self.values[ranges(self.offsets[owners], lengths)]

    def mapped(self, change: Callable[[Array], Array]) -> _Lists:
        """With each value changed, and left out where it becomes negative."""
        values = change(self.values)
        return _Lists(self.owners[values >= 0], values[values >= 0], len(self.lengths))


def _marked(entries: pl.Series) -> pl.Series:
    """Wildcards as letters. In an emoticon such as ":*" or a censored "f**k", they are plain punctuation."""

    def mark(some: pl.Series) -> pl.Series:
        marked = some.str.replace_all(r"([\p{L}\p{M}\p{N}])\*(\s|$)", f"$1 {_OPEN_END}$2")
        marked = marked.str.replace_many({"*": _ANY, "?": _ONE})
        return some.zip_with(some.str.contains("**", literal=True), marked)

    return where(entries, r"[\p{L}\p{N}].*[*?]|[*?].*[\p{L}\p{N}]|^[#@]?\*$", mark)


def _spellings(entries: pl.Series, tokenizer: Tokenizer) -> pl.DataFrame:
    """Each entry's word patterns with spaces between them. An entry may have several spellings."""
    pieces = tokenizer(entries).to_frame()
    spelled = pieces.group_by(entry="row", maintain_order=True).agg(spelling=pl.col("token").str.join(" "))
    spelled = spelled.with_columns(
        pl.col("spelling").str.replace_all(f" {_OPEN_END}", _ANY, literal=True).str.replace_all("\ufe0f", "")
    )
    # ICU cuts a word differently in different contexts: whole, in two, or into characters.
    others = [
        (entry, spelling + (_ANY if text[-1] == _ANY else ""))
        for entry, text in spelled.filter(pl.col("spelling").str.contains(_UNSPACED_ENTRY)).iter_rows()
        for word in [text.replace(" ", "").removesuffix(_ANY)]
        if len(word) <= _LONGEST_RECUT
        for spelling in (word, " ".join(word), *(f"{word[:cut]} {word[cut:]}" for cut in range(1, len(word))))
    ]
    return pl.concat([spelled, pl.DataFrame(others, spelled.schema, orient="row")]).unique(
        maintain_order=True
    )


def _fitting_patterns(patterns: pl.Series, words: pl.Series) -> tuple[Array, Array]:
    """Every pair of a word and a pattern that fits it, without trying every pair."""
    # An emoji is the same with and without its variation selector.
    words = where(words, "\ufe0f", lambda some: some.str.replace_all("\ufe0f", ""))
    table = words.alias("text").to_frame().with_row_index("word")
    wanted = patterns.alias("text").to_frame().with_row_index("pattern")
    is_open = pl.col("text").str.contains(f"[{_ANY}{_ONE}]")
    pairs = [wanted.filter(~is_open).join(table, on="text").select("word", "pattern").to_numpy()]
    wanted = wanted.filter(is_open).with_columns(
        head=pl.col("text").str.extract(f"^([^{_ANY}{_ONE}]*)"),
        tail=pl.col("text").str.extract(f"([^{_ANY}{_ONE}]*)$").str.reverse(),
    )
    if wanted.height:
        table = table.filter(~pl.col("text").str.contains(rules.IS_PUNCTUATION))
        by_head = pl.col("head").str.len_bytes() >= pl.col("tail").str.len_bytes()
        pairs += _open_pairs(wanted.filter(by_head), "head", table, pl.col("text"))
        pairs += _open_pairs(wanted.filter(~by_head), "tail", table, pl.col("text").str.reverse())
    word_ids, pattern_ids = np.concatenate(pairs).astype(np.int64).T
    return word_ids, pattern_ids


def _open_pairs(wanted: pl.DataFrame, anchor: str, table: pl.DataFrame, key: pl.Expr) -> list[Array]:
    """Sorted by `key`, the words that share a pattern's fixed head or tail stand together."""
    if not wanted.height:
        return []
    table = table.with_columns(key=key).sort("key")
    lows = table["key"].search_sorted(wanted[anchor]).to_numpy().astype(np.int64)
    sizes = table["key"].search_sorted(wanted[anchor] + "\U0010ffff").to_numpy() - lows
    word_ids, pattern_ids = table["word"].to_numpy(), wanted["pattern"].to_numpy()
    simple = wanted["text"].str.contains(f"^{_ANY}[^{_ANY}{_ONE}]*$|^[^{_ANY}{_ONE}]*{_ANY}$").to_numpy()
    rows = ranges(lows[simple], sizes[simple])
    pairs = [np.column_stack([word_ids[rows], np.repeat(pattern_ids[simple], sizes[simple])])]
    for row in np.flatnonzero(~simple & (sizes > 0)).tolist():
        expression = pl.escape_regex(wanted["text"][row]).replace(_ANY, ".*").replace(_ONE, ".")
        fits = (
            table["text"].slice(lows[row], sizes[row]).str.contains(f"^{expression}$").arg_true().to_numpy()
        )
        pairs.append(np.column_stack([word_ids[lows[row] + fits], np.full(len(fits), pattern_ids[row])]))
    return pairs
