"""Sentiment toward each aspect that a text mentions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import polars as pl

from textimate.core.contract import Measure, Transformer, scores_of
from textimate.core.errors import TextimateError
from textimate.core.frames import Array, Frame, Texts, as_series, as_texts, like
from textimate.core.notices import count_of, notice
from textimate.core.results import keeps_frame_kind
from textimate.core.threads import blocks
from textimate.measures.aspects.clauses import Clauses
from textimate.measures.aspects.discovery import discover
from textimate.measures.aspects.opinion import POLARITIES, Evidence, chances, learn
from textimate.measures.lexicon import entry_table
from textimate.represent.encoder import Encoder
from textimate.represent.joined import opinion_encoder
from textimate.text.language import notice_if_not_english
from textimate.text.matching import Matches
from textimate.text.tokens import numbered

_TEXTS_AT_ONCE = 2_000
_SPELLINGS = {
    "neg": "negative",
    "-1": "negative",
    "neu": "neutral",
    "0": "neutral",
    "pos": "positive",
    "1": "positive",
}


class Aspects(Measure):
    """A column for each aspect, from -1 to 1: P(positive) - P(negative), and null if it is not mentioned.

    aspects: a list of words, or {aspect: [words, wildcards and phrases]}. Otherwise `fit` finds `most`.
    encoder: by default E5, which tells praise from blame far better than MiniLM does.
    """

    english_only = True

    def __init__(
        self,
        aspects: Sequence[str] | Mapping[str, Sequence[str]] | None = None,
        *,
        most: int = 12,
        encoder: Encoder | None = None,
    ) -> None:
        self.aspects = aspects
        self.most = most
        self.encoder = encoder

    @property
    def learns(self) -> bool:  # type: ignore[override]
        return self.aspects is None

    def fit(self, texts: Texts, y: Any = None, *, aspects: Any = None) -> Self:
        """Find the aspects, if none were listed, and learn from labels, if there are any.

        `y` is positive, neutral or negative for each pair of `texts` and `aspects`, and blank if not coded.
        """
        strings = as_texts(texts)
        if (y is None) != (aspects is None):
            raise TextimateError("Labels need their aspects: fit(texts, polarities, aspects=aspects).")
        self.learned_ = None if y is None else self._learn(strings, _pairs(strings, aspects), y)
        if self.aspects is None and y is None:
            self.found_ = discover(strings.drop_nulls(), self.most)
        elif self.aspects is None:
            counts = as_texts(aspects).drop_nulls().str.to_lowercase().alias("term").value_counts()
            commonest = counts.sort("count", "term", descending=[True, False])["term"][: self.most]
            self.found_ = {term: [term] for term in commonest}
        return self

    def polarity(self, texts: Texts, aspects: Any) -> Any:
        """ "positive", "neutral" or "negative" for each text and its aspect. It needs no `fit`.

        Where a text does not name its aspect, the clause closest in meaning is judged.
        """
        strings = as_texts(texts)
        wanted, totals = _pairs(strings, aspects), np.zeros((len(strings), 3))
        notice_if_not_english(strings, "aspect polarities")
        for part in blocks(len(strings), _TEXTS_AT_ONCE):
            rows, evidence = self.evidence(strings[part], wanted[part])
            np.add.at(totals[part], rows, chances(evidence, getattr(self, "learned_", None)))
        labels = pl.Series("polarity", POLARITIES).gather(totals.argmax(axis=1))
        return like(labels.set(pl.Series(totals.sum(axis=1) == 0), None).to_frame(), texts)["polarity"]

    @keeps_frame_kind
    def mentions(self, texts: Texts, *, measure: Transformer | None = None) -> Frame:
        """One row a mention: `row` (from 0), `aspect`, `term`, `clause`, `polarity` and `sentiment`.

        `measure`, such as `tx.Emotions()`, adds its scores of the clause.
        """
        strings = as_texts(texts)
        parts = blocks(len(strings), _TEXTS_AT_ONCE) or [slice(0, 0)]
        table = pl.concat(self._mentions(strings[part], part.start) for part in parts)
        if measure is None:
            return table
        scores = scores_of(measure, table["clause"])
        return table.hstack(scores.rename(lambda name: f"clause_{name}" if name in table.columns else name))

    def terms(self) -> pl.DataFrame:
        """The words of each aspect, listed or found: `aspect` and `term`."""
        self._check_fitted()
        listed: Any = self.found_ if self.aspects is None else self.aspects
        if isinstance(listed, str):
            raise TextimateError(f'aspects takes a list, such as ["{listed}"].')
        if not isinstance(listed, Mapping) and not hasattr(listed, "columns"):
            listed = {word: [word] for word in listed}
        return entry_table(listed).select(aspect="category", term="pattern")

    def describe(self) -> str:
        learned = getattr(self, "learned_", None)
        return (
            (
                "Aspects were found from the frames in which nouns are judged (after Hu and Liu 2004). "
                * self.learns
            )
            + "Sentences were cut into clauses. Each mention's polarity came from the words around "
            "it, by a fixed "
            "rule over VADER (Hutto and Gilbert 2014) and the position of their sentence vectors between "
            "anchor texts"
            + (
                f", adjusted by a multinomial regression on {count_of(learned['pairs'], 'coded pair')}"
                if learned
                else ""
            )
            + f". {self._encoder.describe()}"
        )

    @property
    def _encoder(self) -> Encoder:
        return self.encoder or opinion_encoder()

    def _saved_settings(self) -> dict[str, Any]:
        return super()._saved_settings() | {"encoder": self._encoder}

    def _score(self, texts: pl.Series) -> pl.DataFrame:
        names, found = self.terms()["aspect"].unique(maintain_order=True), self.mentions(texts)
        cells = numbered(pl.concat([names, found["aspect"]]))[0][len(names) :], found["row"].to_numpy()
        sums, counts = np.zeros((2, len(names), len(texts)))
        np.add.at(sums, cells, found["sentiment"].to_numpy())
        np.add.at(counts, cells, 1)
        means = sums / np.where(counts > 0, counts, np.nan)
        return pl.DataFrame(dict(zip(names, means, strict=True)), nan_to_null=True)

    def _mentions(self, texts: pl.Series, first_row: int) -> pl.DataFrame:
        terms, clauses = self.terms(), Clauses.of(texts)
        owners, names = numbered(terms["aspect"])
        found = clauses.find(terms["term"], owners, literal=False)
        evidence = Evidence.of(clauses, found, clauses.passages(found.starts, found.ends), self._encoder)
        shares = chances(evidence, getattr(self, "learned_", None))
        return pl.DataFrame(
            {
                "row": clauses.rows_of(found) + first_row,
                "aspect": names.gather(found.entries),
                "term": evidence.passages["term"],
                "clause": evidence.passages["clause"],
                "polarity": pl.Series(POLARITIES).gather(shares.argmax(axis=1)),
                "sentiment": shares[:, 2] - shares[:, 0],
            }
        )

    def evidence(self, texts: pl.Series, aspects: pl.Series) -> tuple[Array, Evidence]:
        """Every mention of each row's own aspect, with that row."""
        clauses, (wanted, names) = Clauses.of(texts), numbered(aspects)
        terms = pl.DataFrame({"aspect": names, "term": names})
        if self.aspects is not None:
            terms = pl.concat([terms, self.terms().filter(pl.col("aspect").is_in(names.implode()))])
        owners = numbered(terms["aspect"])[0]
        found = clauses.find(terms["term"], owners, literal=True)
        found = found[wanted[clauses.rows_of(found)] == found.entries]
        every = Matches(clauses.edges[:-1], clauses.edges[1:], clauses.edges[1:])
        rows = clauses.rows_of(every)
        unnamed = (wanted[rows] >= 0) & ~np.isin(rows, clauses.rows_of(found))
        every, rows = every[unnamed], rows[unnamed]
        said = Encoder().transform(clauses.passages(every.starts, every.ends))
        asked = Encoder().transform("What about the " + aspects.gather(rows) + "?")
        order = np.lexsort((-np.einsum("ij,ij->i", said, asked), rows))
        closest = every[order[np.unique(rows[order], return_index=True)[1]]]
        written = pl.concat(
            [clauses.passages(found.starts, found.ends), aspects.gather(clauses.rows_of(closest))]
        )
        starts, ends = np.append(found.starts, closest.starts), np.append(found.ends, closest.ends)
        found = Matches(starts, ends, starts)
        return clauses.rows_of(found), Evidence.of(clauses, found, written, self._encoder)

    def _learn(self, texts: pl.Series, aspects: pl.Series, y: Any) -> dict[str, Any]:
        labels = as_texts(y).str.strip_chars().str.to_lowercase().str.strip_suffix(".0").replace(_SPELLINGS)
        if len(labels) != len(texts):
            raise TextimateError(f"There are {count_of(len(texts), 'text')} but labels for {len(labels):,}.")
        known = labels.is_in(POLARITIES)
        if len(odd := labels.filter(~known & (labels != "conflict"))):
            raise TextimateError(f'A label must be positive, neutral or negative, not "{odd[0]}".')
        if conflicts := (~known).sum():
            notice(f'{count_of(int(conflicts), "pair")} labelled "conflict" could not be learned from.')
        rows, evidence = self.evidence(texts.filter(known), aspects.filter(known))
        if not len(rows):
            raise TextimateError("No row has a text, an aspect and a label.")
        classes = labels.filter(known).replace_strict(POLARITIES, range(3)).to_numpy()
        return learn(evidence, classes[rows], 1 / np.bincount(rows)[rows]) | {"pairs": len(np.unique(rows))}


def _pairs(texts: pl.Series, aspects: Any) -> pl.Series:
    wanted = as_texts(as_series([aspects] * len(texts) if isinstance(aspects, str) else aspects))
    if len(wanted) != len(texts):
        raise TextimateError(
            f"There are {count_of(len(texts), 'text')} but {len(wanted):,} aspects. Give one each."
        )
    return wanted.str.strip_chars()
