"""Which words drove a score, found by taking each one out. That works the same way for every model."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.results import Result
from textimate.core.sections import Section
from textimate.measures.emotions.scoring import Scorer
from textimate.measures.emotions.wording import ADDRESS
from textimate.text.rules import EMOJI

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_BYTES = 200_000_000
_UNIT = rf"(?:{EMOJI}|(?:{ADDRESS})|<[a-z]+ ?/?>|&\w+;|[#@]?\w+(?:['’-]\w+)*|[.!?]+|\S)\s*"
_SHOWN = 8


@dataclass(frozen=True)
class Drivers(Result):
    """`table` has a row for each word, emoji and mark of each text, and its effect on each emotion."""

    texts: int
    strongest: str
    """The emotion with the highest mean score."""
    top_words: pl.DataFrame
    effects: pl.DataFrame = field(repr=False)

    def tidy(self) -> pl.DataFrame:
        return self.effects

    def sections(self) -> list[Section]:
        words = self.top_words.filter(emotion=self.strongest)["word"].head(3)
        quoted = ", ".join(f'"{word}"' for word in words)
        finding = f"The strongest emotion is {self.strongest}" + (
            f", driven most by {quoted}." if quoted else "."
        )
        return [
            Section(
                "Words behind the scores",
                finding,
                charts=[self._chart] if self.top_words.height else [],
                tables={"Words that raise each emotion": self.top_words},
                notes=[
                    "A word's effect is how far the text's score falls when that word is taken out"
                    + (
                        ", summed over its uses and divided by the number of texts."
                        if self.texts > 1
                        else "."
                    ),
                    "Effects do not add up to the score: one word can stand in for another.",
                ],
            )
        ]

    def _chart(self) -> Figure:
        from textimate.core import charts

        parts = self.top_words.partition_by("emotion", maintain_order=True)
        down = -(-len(parts) // 4)
        with charts.chart(height=0.4 + 2.0 * down) as figure:
            panels = figure.subplots(down, min(4, len(parts)), sharex=True, squeeze=False).ravel()
            for axes, part in zip(panels, parts, strict=False):
                axes.barh(range(part.height), part["effect"].to_numpy(), height=0.7)
                charts.label_rows(axes, [*part["word"], *[""] * (_SHOWN - part.height)], width=14)
                axes.set_title(part["emotion"][0])
                axes.locator_params(axis="x", nbins=2)
            for unused in panels[len(parts) :]:
                unused.set_visible(False)
            figure.supxlabel("Effect on the score", fontsize=9.5)
        return figure


def drivers(scorer: Scorer, texts: pl.Series) -> Drivers:
    present = texts.is_not_null().arg_true().cast(pl.Int64)
    if not len(present):
        raise TextimateError("There is no text to explain: all are missing or blank.")
    passages = scorer.passages(texts.drop_nulls())
    units = passages.texts.str.extract_all(_UNIT)
    lengths = units.list.len().to_numpy().astype(np.int64)
    if lengths @ passages.texts.str.len_bytes().to_numpy() > MOST_BYTES:
        raise TextimateError(
            f"Rescoring these texts once for each word would pass the limit of {MOST_BYTES // 10**6} MB. "
            "Explain a sample of them, or shorter ones."
        )
    owner = np.repeat(np.arange(len(lengths)), lengths)
    shortened = [
        "".join([*parts[:at], " ", *parts[at + 1 :]]) for parts in units.to_list() for at in range(len(parts))
    ]
    whole = scorer.each(passages.texts, scorer.intensities)
    falls = (whole[owner] - scorer.each(pl.Series(shortened), scorer.intensities)) / passages.counts[
        passages.rows[owner], None
    ]

    words = pl.DataFrame(
        {"row": present.gather(passages.rows[owner]), "word": units.explode().str.strip_chars()}
    )
    effects = pl.DataFrame(falls, schema=list(scorer.names), orient="row")
    strongest = scorer.names[passages.mean(whole)[:, :8].mean(axis=0).argmax()]
    top_words = _top_words(words["word"], effects, len(present))
    return Drivers(len(present), strongest, top_words, words.hstack(effects))


def _top_words(words: pl.Series, effects: pl.DataFrame, texts: int) -> pl.DataFrame:
    def top(emotion: pl.Series) -> pl.DataFrame:
        uses = pl.DataFrame({"word": words.str.to_lowercase(), "effect": emotion / texts})
        totals = uses.group_by("word").agg(pl.len().alias("uses"), pl.col("effect").sum())
        best = totals.filter(pl.col("effect") > 0).sort("effect", "word", descending=[True, False])
        return best.head(_SHOWN).select(pl.lit(emotion.name).alias("emotion"), pl.all())

    return pl.concat(top(emotion) for emotion in effects)
