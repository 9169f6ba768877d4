"""Counting the words of a dictionary."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from textimate.core.contract import Measure
from textimate.core.disk import PathLike
from textimate.core.errors import TextimateError, check_choice
from textimate.core.frames import Array, Frame, Texts, as_texts
from textimate.core.notices import count_of
from textimate.core.results import keeps_frame_kind
from textimate.measures.lexicon import Lexicon, compile_lexicon
from textimate.text import rules
from textimate.text.matching import Matches
from textimate.text.tokenizer import Tokenizer
from textimate.text.tokens import Gap, Tokens, ranges

Score = Literal["count", "sum", "share", "mean", "balance", "tfidf", "tfidf_mean"]
Negation = Literal["ignore", "drop", "flip"]

NEGATORS = (
    "not",
    "no",
    "never",
    "none",
    "nobody",
    "nothing",
    "neither",
    "nor",
    "without",
    "hardly",
    "cannot",
)
_CONTRACTED_NOT = r"n't$|^(?:ai|are|ca|could|did|does|do|had|has|have|is|should|was|were|wo|would)nt$"
_NEGATION_REACH = 3
_POLES = ({"positive", "pos", "posemo", "positive-words"}, {"negative", "neg", "negemo", "negative-words"})
_FORMULAS = {
    "count": "the number of matches",
    "sum": "the sum of the matches' weights",
    "share": "the number of matches over the number of tokens",
    "mean": "the sum of the matches' weights over the number of tokens",
    "balance": "positive / (positive + negative)",
    "tfidf": "the sum of weight x (count / tokens) x ln(N / df) over the matched entries",
    "tfidf_mean": "the mean of weight x (count / tokens) x ln(N / df) over the matched entries",
}


@dataclass(frozen=True)
class _Hits:
    tokens: Tokens
    matches: Matches
    rows: Array
    signs: Array
    """-1 for a match that a negation turned round, otherwise 1."""


class Dictionary(Measure):
    """A column for each category, and `coverage`: the share of a text's tokens that matched any entry.

    entries: {category: [entries]} or {category: {entry: weight}}. An entry is a word or a phrase, in which
        `*` stands for any characters of a word and `?` for one, unless `wildcards` is off.
    score: see docs/dictionaries.md. "mean" is the share of tokens where there are no weights. The two
        TF-IDF scores need `fit`.
    negation: what becomes of a match within three words after one of `negators`, in the same clause.
    nested: whether "good" also counts where the longer "not good" matched in another category.
    """

    def __init__(
        self,
        entries: Any,
        *,
        score: Score = "mean",
        negation: Negation = "ignore",
        negators: Collection[str] = NEGATORS,
        nested: bool = False,
        wildcards: bool = True,
        tokenizer: Tokenizer | None = None,
    ) -> None:
        self.entries = entries
        self.score = score
        self.negation = negation
        self.negators = negators
        self.nested = nested
        self.wildcards = wildcards
        self.tokenizer = tokenizer

    @classmethod
    def from_file(
        cls, path: PathLike, *, format: Any = None, encoding: str | None = None, **settings: Any
    ) -> Self:
        """From LIWC .dic, a table, YAML, a word list, or the AFINN, Bing, NRC or Loughran-McDonald files."""
        from textimate.files.lexicons import read_lexicon

        entries = read_lexicon(path, format=format, encoding=encoding)
        # A list that holds "f**k" censors with asterisks, and its "sh*t" must not match "shirt".
        patterns = entries["pattern"]
        if patterns.str.contains(r"\w\*\*+\w").any() and not patterns.str.contains(r"\w\*$").any():
            settings.setdefault("wildcards", False)
        return cls(entries, **settings)

    @property
    def learns(self) -> bool:  # type: ignore[override]
        return self.score in ("tfidf", "tfidf_mean")

    @property
    def english_only(self) -> bool:  # type: ignore[override]
        """Whether nearly all of an even sample of the entries are English words."""
        import simplemma

        words = self._lexicon.patterns.str.to_lowercase().str.extract_all(r"\p{L}+\*?").explode().drop_nulls()
        whole = words.filter(~words.str.ends_with("*"))
        whole = whole if len(whole) else words.str.strip_suffix("*")
        sample = whole.gather_every(len(whole) // 200 + 1)
        known = sum(word.isascii() and simplemma.is_known(word, lang="en") for word in sample)
        return known > 0.75 * len(sample)

    def fit(self, texts: Texts, y: Any = None) -> Self:
        """Learn each entry's IDF, where the score needs it. An entry that no text holds counts as in one."""
        entries = len(self._lexicon.patterns)
        if self.learns:
            present = as_texts(texts).drop_nulls()
            if not len(present):
                raise TextimateError("There are no texts to learn the IDF from.")
            hits = self._hits(present)
            pairs = np.unique(hits.rows * entries + hits.matches.entries)
            self.idf_ = np.log(len(present) / np.bincount(pairs % entries, minlength=entries).clip(1))
        return self

    @keeps_frame_kind
    def explain(self, texts: Texts) -> Frame:
        """The matches behind the scores: `row` (from 0), `category`, `match`, `entry` and `weight`."""
        lexicon, hits = self._lexicon, self._hits(as_texts(texts))
        entries = hits.matches.entries
        return pl.DataFrame(
            {
                "row": hits.rows,
                "category": pl.Series(lexicon.names).gather(lexicon.categories[entries]),
                "match": hits.tokens.passages(hits.matches.starts, hits.matches.ends),
                "entry": lexicon.patterns.gather(entries),
                "weight": lexicon.weights[entries] * hits.signs,
            }
        )

    def describe(self) -> str:
        lexicon = self._lexicon
        negation = {
            "ignore": "Negation was ignored.",
            "drop": "A match within three words after a negation was not counted.",
            "flip": "A match within three words after a negation counted with the opposite sign.",
        }[self.negation]
        dropped = 0 if isinstance(self.entries, Mapping) else len(self.entries) - len(lexicon.patterns)
        pruning = f" Pruning dropped {count_of(dropped, 'other candidate')}." * bool(dropped)
        return (
            f"{(self.tokenizer or Tokenizer()).describe()} They were matched against a dictionary of "
            f"{count_of(len(lexicon.patterns), 'entry', 'entries')} in "
            f"{count_of(len(lexicon.names), 'category', 'categories')}, the longest phrase first and never "
            f"across punctuation. The score is {_FORMULAS[self.score]}. {negation}{pruning}"
        )

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("entries", "tokenizer", "wildcards"):
            vars(self).pop("_compiled", None)
            vars(self).pop("idf_", None)
        super().__setattr__(name, value)

    @property
    def _lexicon(self) -> Lexicon:
        check_choice("score", self.score, Score)
        check_choice("negation", self.negation, Negation)
        if "_compiled" not in vars(self):
            self._compiled = compile_lexicon(self.entries, self.tokenizer or Tokenizer(), self.wildcards)
        return self._compiled

    def _hits(self, texts: pl.Series) -> _Hits:
        lexicon = self._lexicon
        tokens = lexicon.matcher.tokenizer(texts)
        matches = lexicon.matcher.find(tokens, lexicon.categories, nested=self.nested)
        signs = np.ones(len(matches.starts))
        if self.negation != "ignore":
            negated = _negated(tokens, matches.starts, self._negator_words())
            signs[negated] = -1
            if self.negation == "drop":
                matches, signs = matches[~negated], signs[~negated]
        return _Hits(tokens, matches, tokens.rows_of(matches.starts), signs)

    def _negator_words(self) -> pl.Series:
        listed = [self.negators] if isinstance(self.negators, str) else list(self.negators)
        words = self._lexicon.matcher.tokenizer(listed)
        if (words.lengths > 1).any():
            raise TextimateError(
                f'A negator is one word, so it cannot be "{listed[words.lengths.argmax()]}".'
            )
        return words.words

    def _score(self, texts: pl.Series) -> pl.DataFrame:
        hits, tokenizer = self._hits(texts), self.tokenizer or Tokenizer()
        # Phrases are matched before stop words go, but a text's length is counted after.
        same = replace(self._lexicon.matcher.tokenizer, punctuation=tokenizer.punctuation) == tokenizer
        tokens, covered = hits.tokens, _covered(hits.matches)
        words = tokens.lengths
        if self._lexicon.matcher.tokenizer.punctuation and not tokenizer.punctuation:
            is_word = ~tokens.words.str.contains(rules.IS_PUNCTUATION).to_numpy()
            words, covered = tokens.sums(is_word), covered[is_word[tokens.ids[covered]]]
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = self._categories(hits, words if same else tokenizer(texts).lengths)
            coverage = np.diff(np.searchsorted(covered, tokens.offsets)) / words
        scores["dictionary_coverage" if "coverage" in scores else "coverage"] = coverage
        return pl.DataFrame(scores, nan_to_null=True)

    def _categories(self, hits: _Hits, lengths: Array) -> dict[str, Array]:
        lexicon, entries, size = self._lexicon, hits.matches.entries, len(lengths)
        cells = lexicon.categories[entries].astype(np.int64) * size + hits.rows

        def totals(values: Array) -> Array:
            return np.bincount(cells, values, len(lexicon.names) * size).reshape(len(lexicon.names), size)

        values = hits.signs if self.score in ("count", "share") else hits.signs * lexicon.weights[entries]
        if self.score == "balance":
            return _balance(lexicon, totals(values.clip(0)), totals((-values).clip(0)))
        table = totals(values * self.idf_[entries] if self.learns else values)
        if self.score == "count":
            table = table.astype(np.int64)
        elif self.score != "sum":
            table = table / np.where(lengths > 0, lengths, np.nan)
        if self.score == "tfidf_mean":
            first_use = np.zeros(len(entries))
            first_use[np.unique(hits.rows * len(lexicon.patterns) + entries, return_index=True)[1]] = 1
            table /= totals(first_use)
        return dict(zip(lexicon.names, table, strict=True))


def _balance(lexicon: Lexicon, gains: Array, losses: Array) -> dict[str, Array]:
    """Between a positive and a negative category if there are such, or else within each signed category."""
    good, bad = ([n for n, name in enumerate(lexicon.names) if name.lower() in pole] for pole in _POLES)
    if good and bad:
        already_signed = (lexicon.weights[lexicon.categories == bad[0]] < 0).any()
        helps, hurts = (gains, losses) if already_signed else (losses, gains)
        positive, negative = gains[good[0]] + helps[bad[0]], losses[good[0]] + hurts[bad[0]]
        return {"balance": positive / (positive + negative)}
    if (lexicon.weights >= 0).all():
        raise TextimateError(
            'score="balance" needs categories named "positive" and "negative", or weights of both signs.'
        )
    return dict(zip(lexicon.names, gains / (gains + losses), strict=True))


def _negated(tokens: Tokens, starts: Array, negators: pl.Series) -> Array:
    negates = (tokens.words.is_in(negators.implode()) | tokens.words.str.contains(_CONTRACTED_NOT)).to_numpy()
    ends_clause = (tokens.words.str.contains(rules.IS_PUNCTUATION) | (tokens.words == "but")).to_numpy()
    negated, open_clause = np.zeros(len(starts), bool), np.ones(len(starts), bool)
    for distance in range(_NEGATION_REACH):
        before = tokens.ids.take(starts - distance - 1, mode="clip")
        open_clause &= (tokens.gaps.take(starts - distance, mode="clip") < Gap.PUNCTUATION) & ~ends_clause[
            before
        ]
        negated |= open_clause & negates[before]
    return negated


def _covered(matches: Matches) -> Array:
    """The ascending positions of the tokens that lie in any match."""
    starts = np.maximum(matches.starts, np.maximum.accumulate(np.append(0, matches.ends))[:-1])
    return ranges(starts, (matches.ends - starts).clip(0))
