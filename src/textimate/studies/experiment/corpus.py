"""One column of texts, filtered, and brought to one row for each unit."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix

from textimate.core.contract import provenance, scores_of
from textimate.core.errors import TextimateError
from textimate.core.frames import Array, as_texts, column
from textimate.core.notices import count_of, notice
from textimate.stats.permutation import Randomization
from textimate.studies.experiment.design import Design
from textimate.studies.experiment.keywords import checked_pattern
from textimate.studies.experiment.vectors import MessageVectors, Source, fitted_on

if TYPE_CHECKING:
    from textimate.text.tokens import Tokens


@dataclass(frozen=True, kw_only=True)
class TextFilter:
    """Which messages are substantive. One that fails any rule is set aside, and counted by arm.

    drop: a regular expression; a message that it matches as a whole, in any case, is set aside.
    measure: any measure. A message stays if its `column` (by default the first) is at least `at_least`.
    column: without a measure, a column of the data, such as a coder's 0/1 judgement.
    """

    min_words: int = 0
    drop: str | None = None
    measure: Any = None
    column: str | None = None
    at_least: float = 0.5

    def passes(self, texts: pl.Series, data: pl.DataFrame) -> Array:
        kept = texts.is_not_null().to_numpy()
        if self.min_words:
            from textimate.text.tokenizer import tokenize

            kept = kept & (tokenize(texts).lengths >= self.min_words)
        if self.drop:
            whole = rf"(?is)^\s*(?:{checked_pattern(self.drop)})\s*$"
            kept = kept & ~texts.str.contains(whole).fill_null(False).to_numpy()
        if self.measure is not None or self.column:
            from textimate.files.numbers import as_numbers

            table = data if self.measure is None else scores_of(fitted_on(self.measure, texts), texts)
            source = "the data" if self.measure is None else "the filter's measure"
            scores = as_numbers(column(table, self.column or table.columns[0], source))
            if unjudged := np.count_nonzero(kept & scores.is_null().to_numpy()):
                messages = count_of(int(unjudged), "message")
                notice(f'The filter has no score for {messages} in "{texts.name}". Those were kept.')
            kept = kept & (scores >= self.at_least).fill_null(True).to_numpy()
        return kept

    def describe(self) -> str:
        rules = [f"had at least {self.min_words} words"] if self.min_words else []
        rules += [f"did not match /{self.drop}/"] if self.drop else []
        if self.measure is not None or self.column:
            measure = "" if self.measure is None else f" of {provenance(self.measure)['measure']}"
            rules.append(f"had at least {self.at_least:g} in {self.column or 'the first column'}{measure}")
        return f"A message was kept if it {' and '.join(rules) or 'was not blank'}."


@dataclass(frozen=True)
class UnitVectors:
    """The units that have a vector, in order, and their vectors."""

    design: Design
    units: Array
    vectors: Array

    def take(self, kept: Array) -> UnitVectors:
        return self if kept.all() else UnitVectors(self.design, self.units[kept], self.vectors[kept])

    @property
    def arms(self) -> Array:
        return self.design.arms[self.units]

    @property
    def subgroups(self) -> Array:
        return self.design.subgroups[self.units]

    @cached_property
    def randomization(self) -> Randomization:
        return self.design.randomization.take(self.units)


class Corpus:
    """`texts` has a row for each row of the data, null where there is no message, no arm, or a filter hit."""

    def __init__(
        self, texts: pl.Series, design: Design, source: Source, written: pl.Series | None = None
    ) -> None:
        self.name, self.texts, self.design, self.source = texts.name, texts, design, source
        self.written = texts if written is None else written

    @cached_property
    def rows(self) -> Array:
        return self.texts.is_not_null().arg_true().to_numpy()

    @cached_property
    def messages(self) -> Array:
        return np.bincount(self.design.row_units[self.rows], minlength=len(self.design))

    @cached_property
    def has_text(self) -> Array:
        return self.messages > 0

    @cached_property
    def arms(self) -> list[int]:
        """The arms in which this text exists. The first is the one that the others are set against."""
        return np.unique(self.design.arms[self.has_text]).tolist()

    @cached_property
    def joined(self) -> pl.Series:
        """Each unit's messages as one text, for reading and for counting words."""
        table = pl.DataFrame({"unit": self.design.row_units[self.rows], "text": self.texts.drop_nulls()})
        if self.messages.max() > 1:
            table = table.group_by("unit").agg(pl.col("text").str.join("\n\n"))
        empty = pl.repeat(None, len(self.design), dtype=pl.String, eager=True)
        table = table.sort("unit")
        return empty.scatter(table["unit"], table["text"]).alias(self.name)

    @cached_property
    def tokens(self) -> Tokens:
        from textimate.text.tokenizer import tokenize

        return tokenize(self.joined)

    @cached_property
    def message_vectors(self) -> MessageVectors:
        return self.source.embed([self.texts])[0]

    @cached_property
    def unit_vectors(self) -> UnitVectors:
        return unit_means(self.message_vectors, self.design)

    def unit_scores(self, scores: pl.Series) -> Array:
        """From a score for each row: the unit's mean, or for yes or no, whether any message has it."""
        rows = (scores.is_not_null() & self.texts.is_not_null()).arg_true().to_numpy()
        units, size = self.design.row_units[rows], len(self.design)
        with np.errstate(invalid="ignore"):
            means = np.bincount(units, scores.gather(rows).cast(pl.Float64), size) / np.bincount(
                units, None, size
            )
        return np.ceil(means) if scores.dtype == pl.Boolean else means

    def through(self, representation: Any, texts: pl.Series | None = None) -> Corpus:
        """The same units under another representation, or with changed texts."""
        texts = self.texts if texts is None else texts.alias(self.name)
        return Corpus(texts, self.design, Source(representation, [self.name], len(texts)))

    def check_comparable(self) -> None:
        if len(self.arms) < 2:
            raise TextimateError(
                f'"{self.name}" has text only in the arm "{self.design.arm_names[self.arms[0]]}", so it '
                "cannot show a treatment effect. Subgroups can still be compared within that arm: name a "
                "subgroup, and read the ladder."
            )


def read_corpus(
    data: pl.DataFrame, name: str, design: Design, source: Source, keep: TextFilter | None
) -> Corpus:
    written = _only(as_texts(column(data, name)), design.row_units >= 0)
    texts = _only(written, keep.passes(written, data)) if keep else written
    if texts.null_count() == len(texts):
        cause = (
            "is blank in every row" if written.null_count() == len(texts) else "has none that pass the filter"
        )
        raise TextimateError(f'There are no texts to analyze: "{name}" {cause}.')
    return Corpus(texts, design, source, written)


def unit_means(messages: MessageVectors, design: Design) -> UnitVectors:
    """The mean over a unit's chunks, not rescaled: its length would reveal how many there were."""
    rows = np.flatnonzero(messages.chunks)
    if not len(rows):
        raise TextimateError("No text has a vector to analyze. Check that vectors holds finite numbers.")
    units, positions = np.unique(design.row_units[rows], return_inverse=True)
    if np.array_equal(positions, np.arange(len(messages.chunks))):
        return UnitVectors(design, units, messages.vectors)
    chunks = messages.chunks[rows]
    shares = (chunks / np.bincount(positions, chunks)[positions]).astype(messages.vectors.dtype)
    averaging = csr_matrix((shares, (positions, rows)), shape=(len(units), len(messages.chunks)))
    return UnitVectors(design, units, averaging @ messages.vectors)


def _only(texts: pl.Series, kept: Array) -> pl.Series:
    return texts if kept.all() else texts.set(pl.Series(~kept), None)
