"""The texts of an analysis with their groups, periods and languages, and what they look like at a glance."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.core.notices import count_of
from textimate.core.sections import Section
from textimate.scale.columns import texts_in
from textimate.studies.breakdown import Breakdown
from textimate.text.language import evidence_of_language
from textimate.text.tokenizer import tokenize
from textimate.text.tokens import Tokens

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MANY_DUPLICATES = 0.1


@dataclass(frozen=True)
class Corpus:
    texts: pl.Series
    tokens: Tokens
    breakdown: Breakdown
    foreign: Array
    """Texts that are not English: clearly so, or too short to tell in a group that mostly is not."""


def read_corpus(data: pl.DataFrame, text: str, breakdown: Breakdown) -> Corpus:
    texts = texts_in(data, text)
    if breakdown.groups is not None and not breakdown.groups.filter(texts.is_not_null()).count():
        raise TextimateError(f'No row has both a text in "{text}" and a group in "{breakdown.by}".')
    tokens = tokenize(texts)
    if not tokens.words.str.contains(r"[^\p{N}.,-]").any():
        raise TextimateError(f'The column "{text}" holds no words. Name the column that holds the texts.')
    english, other = evidence_of_language(tokens)
    groups = breakdown.groups if breakdown.groups is not None else pl.lit(0)
    signs = pl.DataFrame({"english": english, "other": other}).with_columns(group=groups)
    mostly_other = (pl.col("other").sum() > pl.col("english").sum()).over("group")
    foreign = signs.select(pl.col("other") | (mostly_other & ~pl.col("english"))).to_series()
    return Corpus(texts, tokens, breakdown, foreign.to_numpy() & ~tokens.missing)


@dataclass(frozen=True)
class Glance:
    """Counts for the whole corpus and for each group."""

    counts: dict[str, Any]
    groups: pl.DataFrame | None
    repeated: pl.DataFrame
    lengths: pl.DataFrame
    clustered: bool

    def section(self) -> Section:
        counts = self.counts
        finding = (
            f"The table has {count_of(counts['texts'], 'text')} in {count_of(counts['rows'], 'row')}, "
            f"with a median length of {counts['median_words']:g} word{'s' * (counts['median_words'] != 1)}. "
            f"Missing: {counts['missing']:,}. Repeats of an earlier text: {counts['duplicates']:,}."
        )
        cautions = []
        if not self.clustered and counts["duplicates"] > _MANY_DUPLICATES * counts["texts"]:
            cautions.append(
                f"{counts['duplicates'] / counts['texts']:.0%} of the texts are repeats, and all were "
                "kept. If they are copies rather than different people saying the same, the intervals are "
                "too narrow: remove them, or name the text column as the cluster."
            )
        whole = pl.DataFrame([counts])
        tables = {"The corpus": whole} | ({} if self.groups is None else {"Texts by group": self.groups})
        repeats = Section("The most repeated texts", tables={"Repeated texts": self.repeated})
        return Section(
            "The texts",
            finding,
            charts=[self._chart],
            tables=tables,
            cautions=cautions,
            notes=["Rows without a text keep their place in scores.csv, with empty scores."]
            * bool(counts["missing"]),
            details=[repeats] if self.repeated.height else [],
        )

    def _chart(self) -> Figure:
        from textimate.core.charts import chart

        with chart(height=2.1) as figure:
            axes = figure.subplots()
            starts = self.lengths["from_words"].to_numpy()
            axes.bar(starts, self.lengths["texts"], 0.9 * np.diff(starts).max(initial=1), align="edge")
            axes.set(xlabel="Words in a text (the last bar holds all longer ones)", ylabel="Texts")
        return figure


def at_a_glance(corpus: Corpus) -> Glance:
    text, words = pl.col("text"), pl.col("words").filter(pl.col("text").is_not_null())
    rows = pl.DataFrame({"text": corpus.texts, "words": corpus.tokens.lengths, "foreign": corpus.foreign})
    rows = rows.with_columns(repeat=text.is_not_null() & ~text.str.strip_chars().is_first_distinct())
    summary = {
        "rows": pl.len(),
        "texts": text.count(),
        "missing": text.null_count(),
        "duplicates": pl.col("repeat").sum(),
        "not_english": pl.col("foreign").sum(),
        "median_words": words.median(),
        "total_words": words.sum(),
    }
    groups = corpus.breakdown.groups
    by_group = None
    if groups is not None:
        by_group = (
            rows.with_columns(group=groups).group_by("group").agg(**summary).sort("group", nulls_last=True)
        )
        by_group = by_group.with_columns(pl.col("group").cast(pl.String).fill_null("(no group)"))
    repeated = rows.drop_nulls("text").group_by(text.str.strip_chars(), maintain_order=True).len("times")
    repeated = repeated.filter(pl.col("times") > 1).sort("times", descending=True, maintain_order=True)
    lengths = corpus.tokens.lengths[~corpus.tokens.missing]
    longest = int(np.quantile(lengths, 0.99))
    width = longest // 40 + 1
    bars = np.bincount(lengths.clip(max=longest) // width)
    return Glance(
        rows.select(**summary).row(0, named=True) | {"distinct_words": len(corpus.tokens.words)},
        by_group,
        repeated.head(10),
        pl.DataFrame({"from_words": np.arange(len(bars)) * width, "texts": bars}),
        corpus.breakdown.clusters is not None,
    )
