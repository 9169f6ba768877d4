"""What people say about each aspect, and which one costs the most stars."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from textimate.core.contract import provenance
from textimate.core.errors import TextimateError
from textimate.core.frames import Frame, as_frame, as_texts, column
from textimate.core.notices import collected_notices, count_of
from textimate.core.results import Result, keeps_frame_kind
from textimate.core.sections import Section
from textimate.files.numbers import as_numbers
from textimate.measures.aspects.measure import Aspects
from textimate.measures.emotions.measure import Emotions
from textimate.measures.emotions.theory import EMOTIONS
from textimate.stats.means import group_means
from textimate.studies.breakdown import breakdown
from textimate.studies.comparison import UNCHECKED
from textimate.text.language import notice_if_not_english
from textimate.validation.regression import regress

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEWEST_COMPLAINTS, _QUOTES, _QUOTE_LENGTH = 5, 3, (20, 160)


@dataclass(frozen=True)
class Scorecard(Result):
    """`table` has each aspect's mentions and mean sentiment, and `costs` what its complaints cost."""

    card: pl.DataFrame = field(repr=False)
    costs: pl.DataFrame | None
    by_group: pl.DataFrame | None
    emotions: pl.DataFrame
    quotations: pl.DataFrame
    texts: int
    measure: Mapping[str, Any]
    aspects: Aspects = field(repr=False)
    mentions: pl.DataFrame = field(repr=False)

    def tidy(self) -> pl.DataFrame:
        return self.card

    def files(self) -> dict[str, Any]:
        terms = self.aspects.terms().rename({"aspect": "category"})
        return {"mentions.csv": self.mentions, "aspects.csv": terms, "aspects.tx": self.aspects}

    def sections(self) -> list[Section]:
        from textimate.core.charts import interval_chart

        ranked = self.card.filter(pl.col("texts") > 0).sort("estimate", descending=True)
        sure = ranked.filter(pl.col("texts") >= min(10, ranked["texts"].median()))  # type: ignore[type-var]
        most, best, worst = self.card.row(0, named=True), sure.row(0, named=True), sure.row(-1, named=True)
        finding = (
            f'"{most["aspect"]}" comes up most, in {most["share"]:.0%} of '
            f"{count_of(self.texts, 'text')}. People are "
            f'warmest about "{best["aspect"]}" and coldest about "{worst["aspect"]}", where '
            f"{worst['negative']:.0%} complain."
        )
        words = (
            self.aspects.terms().group_by("aspect", maintain_order=True).agg(pl.col("term").str.join(", "))
        )
        details = [
            Section("The words of each aspect", tables={"Aspect words": words}),
            Section("Emotions", tables={"Emotions by aspect": self.emotions}),
        ]
        if self.by_group is not None:
            details.append(Section("By group", tables={"Aspects by group": self.by_group}))
        cautions = [
            "The aspects were found in the texts. Edit aspects.csv to merge, add or drop some, and run again."
        ] * self.aspects.learns
        notes = [
            UNCHECKED,
            (
                "Copies of a text do not narrow the intervals. emotion is the one furthest above its level "
                "in all mentions."
            ),
        ]
        charts = [lambda: interval_chart(ranked, "Sentiment, from -1 to 1", label="aspect")]
        return [
            *self._cost_sections(),
            Section("Scorecard", finding, charts, {"Scorecard": self.card}, notes, cautions, details=details),
            Section("In their words", tables={"Quotations": self.quotations}),
            Section("Methods", verbatim={"For a paper": self.measure["method"]}),
        ]

    def _cost_sections(self) -> list[Section]:
        if self.costs is None:
            return []
        title = "What costs the most stars"
        if not self.costs.height or self.costs["estimate"][0] <= 0:
            return [
                Section(
                    title, f"No aspect with {_FEWEST_COMPLAINTS} complaints or more goes with lower ratings."
                )
            ]
        costs, top = self.costs, self.costs.row(0, named=True)
        finding = (
            f'"{top["aspect"]}" costs the most. The {top["complaints"]:,} texts that complain of it give '
            f"{top['stars_a_complaint']:.1f} stars less than texts that do not judge it, which takes "
            f"{top['estimate']:.3f} "
            f"off the mean rating (95% interval {top['low']:.3f} to {top['high']:.3f})."
        )
        for quotes in self.quotations.filter(pl.col("complaints") != "", aspect=top["aspect"])["complaints"]:
            finding += f" For example: {quotes.partition('” “')[0].rstrip('”')}”"
        if len(close := costs[1:].filter(pl.col("high") >= top["estimate"])["aspect"]):
            finding += f" As costly, within the margin of error: {', '.join(close)}."
        notes = [
            "Ratings were regressed on complaints and praise about every aspect at once. This is an "
            "association: "
            "unhappy people find more faults, so a mend may win back less.",
            f"Aspects with fewer than {_FEWEST_COMPLAINTS} distinct complaints are not shown.",
        ]
        return [Section(title, finding, [lambda: _cost_chart(costs)], {"Cost in stars": costs}, notes)]


@keeps_frame_kind
def scorecard(
    data: Frame,
    *,
    text: str,
    aspects: Aspects | Sequence[str] | Mapping[str, Sequence[str]] | None = None,
    stars: str | None = None,
    by: str | None = None,
) -> Scorecard:
    """Mentions, sentiment, emotions and quotations for each aspect: yours, or those found in the texts."""
    table = as_frame(data)
    texts, measure = (
        as_texts(column(table, text)),
        aspects if isinstance(aspects, Aspects) else Aspects(aspects),
    )
    rows = pl.DataFrame({"text": texts.rank("dense")}).with_row_index("row").cast({"row": pl.Int64})
    rows = rows.with_columns(*breakdown(table, by=by).frame())
    ratings = None if stars is None else as_numbers(column(table, stars))
    notice_if_not_english(texts, "aspect scores")
    measure = measure if measure.__sklearn_is_fitted__() else measure.unfitted().fit(texts)
    mentions = measure.mentions(texts, measure=Emotions())
    if not mentions.height:
        raise TextimateError("No text mentions any of the aspects. Add the words that people use for them.")

    sentiment, polarity = pl.col("sentiment"), pl.col("polarity")
    said = mentions.group_by("aspect", "row", maintain_order=True).agg(
        pl.col("sentiment", *EMOTIONS).mean(),
        mentions=pl.len(),
        negative=(polarity == "negative").any() & (sentiment.mean() < 0),
        positive=(polarity == "positive").any() & (sentiment.mean() > 0),
    )
    said = said.join(rows, on="row", maintain_order="left")
    emotions = said.group_by("aspect", maintain_order=True).agg(pl.col(EMOTIONS).mean())
    card = _card(said, emotions, measure.terms()["aspect"].unique(maintain_order=True), texts.count())
    return Scorecard(
        card=card,
        costs=None
        if ratings is None
        else _costs(said, rows.with_columns(stars=ratings).drop_nulls(["text", "stars"])),
        by_group=None if by is None else group_means(said, "sentiment", ["aspect", "group"], cluster="text"),
        emotions=emotions,
        quotations=card[["aspect"]].join(_quotations(mentions), on="aspect", maintain_order="left"),
        texts=texts.count(),
        measure=provenance(measure),
        aspects=measure,
        mentions=mentions,
    )


def _card(said: pl.DataFrame, emotions: pl.DataFrame, names: pl.Series, texts: int) -> pl.DataFrame:
    counts = said.group_by("aspect").agg(
        pl.col("mentions").sum(), pl.col("negative", "positive").mean(), texts=pl.len()
    )
    means = group_means(said, "sentiment", ["aspect"], cluster="text").with_columns(
        pl.col("low", "high").clip(-1, 1)
    )
    excess = np.nan_to_num(emotions[list(EMOTIONS)].to_numpy() - said[list(EMOTIONS)].mean().to_numpy())
    card = names.to_frame()
    for part in (
        counts,
        means,
        emotions.select("aspect", emotion=pl.Series(EMOTIONS).gather(excess.argmax(axis=1))),
    ):
        card = card.join(part, on="aspect", how="left", maintain_order="left")
    card = card.with_columns(pl.col("mentions", "texts").fill_null(0)).with_columns(
        share=pl.col("texts") / texts
    )
    shown = (
        "aspect",
        "mentions",
        "texts",
        "share",
        "estimate",
        "low",
        "high",
        "negative",
        "positive",
        "emotion",
    )
    return card[shown].sort("texts", descending=True, maintain_order=True)


def _costs(said: pl.DataFrame, rated: pl.DataFrame) -> pl.DataFrame:
    """The fall in the mean rating that goes with each aspect's complaints: their share times their slope."""
    marks, names = {}, {}
    for number, part in enumerate(said.partition_by("aspect")):
        for side in ("negative", "positive"):
            mark = rated["row"].is_in(part.filter(side)["row"].implode())
            if rated["text"].filter(mark).n_unique() >= _FEWEST_COMPLAINTS:
                marks[f"{side}{number}"] = mark
        names[f"negative{number}"] = part["aspect"][0]
    names = {term: name for term, name in names.items() if term in marks}
    if not names or rated["stars"].n_unique() < 2:
        return pl.DataFrame()
    with collected_notices():
        slopes = regress(f"stars ~ {' + '.join(marks)}", rated.with_columns(**marks), cluster="text").tidy()
    slopes = slopes.filter(pl.col("term").is_in(list(names))).drop_nulls("low")
    complaints = pl.col("term").replace_strict(
        {term: marks[term].sum() for term in names}, return_dtype=pl.Int64
    )
    share = complaints / rated.height
    return slopes.select(
        aspect=pl.col("term").replace(names),
        complaints=complaints,
        stars_a_complaint=-pl.col("estimate"),
        estimate=-pl.col("estimate") * share,
        low=-pl.col("high") * share,
        high=-pl.col("low") * share,
    ).sort("estimate", descending=True)


def _quotations(mentions: pl.DataFrame) -> pl.DataFrame:
    readable = mentions.filter(pl.col("clause").str.len_chars().is_between(*_QUOTE_LENGTH))
    ranked = readable.unique(["aspect", "clause"], maintain_order=True).sort(
        pl.col("sentiment").abs(), descending=True, maintain_order=True
    )
    quoted = pl.format("“{}”", "clause")
    return ranked.group_by("aspect").agg(
        complaints=quoted.filter(polarity="negative").head(_QUOTES).str.join(" "),
        praise=quoted.filter(polarity="positive").head(_QUOTES - 1).str.join(" "),
    )


def _cost_chart(costs: pl.DataFrame) -> Figure:
    from textimate.core.charts import interval_chart

    return interval_chart(costs, "Stars off the mean rating", label="aspect")
