"""Authors segmented by the emotions in their texts, and the trend of each segment."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.labels import tidy_labels
from textimate.core.notices import count_of
from textimate.core.results import Result
from textimate.core.sections import Section
from textimate.measures.emotions.theory import EMOTIONS
from textimate.stats.intervals import estimate_table
from textimate.studies import emotion_charts
from textimate.studies.emotions import cell_means

SEGMENTS = ("advocates", "undecided", "at risk")
MARGIN = 0.15
"""How far an author's warmth must lie above or below their hostility to leave the undecided."""
_FEW_AUTHORS = 10


@dataclass(frozen=True)
class AuthorSegments(Result):
    """`table` has a row for each segment, and `authors` one for each author."""

    segments: pl.DataFrame
    trends: pl.DataFrame | None
    """For each segment, the change in the same authors' balance from the first period to the last."""
    over_time: pl.DataFrame | None
    left_out: int
    authors: pl.DataFrame = field(repr=False)

    def tidy(self) -> pl.DataFrame:
        return self.segments

    def files(self) -> dict[str, pl.DataFrame]:
        return {"authors.csv": self.authors}

    def sections(self) -> list[Section]:
        share = dict.fromkeys(SEGMENTS, 0.0) | dict(self.segments.select("segment", "share").rows())
        once = (self.authors["texts"] == 1).sum() / self.authors.height
        section = Section(
            "Authors by their emotions",
            f"Of {count_of(self.authors.height, 'author')}, {share['advocates']:.0%} are advocates and "
            f"{share['at risk']:.0%} are at risk.{self._movement()}",
            charts=[partial(emotion_charts.segments, self.segments, self.over_time)],
            tables={"Author segments": self.segments}
            | ({} if self.trends is None else {"Change within the same authors": self.trends}),
            cautions=[f"{once:.0%} of the authors wrote one text, which says little about a person."]
            * (once > 0.5),
            notes=[
                "A text's balance is the mean of joy and trust less the mean of anger and disgust. Advocates "
                f"average {MARGIN} or more, and those at risk -{MARGIN} or less.",
                "The segments rest on these same texts, so they differ by construction.",
                "The lines also move when other people write. The change within the same authors does not.",
                emotion_charts.THIN_PERIODS,
                f"Left out for want of an author or a text: {count_of(self.left_out, 'row')}.",
            ],
        )
        return [section]

    def _movement(self) -> str:
        if self.trends is None:
            return ""
        moved = self.trends.filter(pl.col("p_value") < 0.05 / self.trends.height)
        changes = [
            f"{'rose' if change > 0 else 'fell'} by {abs(change):.2f} among {_named(segment)}"
            for segment, change in moved.select("term", "estimate").rows()
        ]
        if not changes:
            return " No segment's authors clearly changed over time."
        return f" Over time, the same authors' balance {' and '.join(changes)}."


def author_segments(
    scores: pl.DataFrame, author: pl.Series, *, period: pl.Series | None = None
) -> AuthorSegments:
    """Sort authors by the mean balance of their texts, and follow each segment over the periods."""
    balance = (pl.col("joy") + pl.col("trust") - pl.col("anger") - pl.col("disgust")) / 2
    texts = scores.select(*EMOTIONS, balance=balance, author=tidy_labels(author), period=period)
    texts = texts.drop_nulls(["author", "balance"])
    if not texts.height:
        raise TextimateError(f'No row has both a text and an author in "{author.name}".')
    usual = pl.col("balance").mean().over("author")
    place = 1 + (usual <= -MARGIN).cast(pl.Int8) - (usual >= MARGIN).cast(pl.Int8)
    texts = texts.with_columns(segment=pl.lit(pl.Series(SEGMENTS, dtype=pl.Enum(SEGMENTS))).gather(place))

    means = pl.col("balance", *EMOTIONS).mean()
    authors = texts.group_by("author", "segment", maintain_order=True).agg(pl.len().alias("texts"), means)
    segments = authors.group_by("segment").agg(
        pl.len().alias("authors"), (pl.len() / authors.height).alias("share"), pl.col("texts").sum(), means
    )
    dated = texts.drop_nulls("period")
    over_time = trends = None
    if dated["period"].n_unique() > 1:
        keys = {name: dated[name] for name in ("segment", "period")}
        over_time = cell_means(dated.select("balance"), keys, dated["author"]).drop("emotion")
        trends = _within_authors(dated)
    return AuthorSegments(
        segments.sort("segment"),
        trends,
        over_time,
        scores.height - texts.height,
        authors.sort("balance", maintain_order=True),
    )


def _within_authors(texts: pl.DataFrame) -> pl.DataFrame | None:
    """Each segment's slope on time with a fixed effect for each author, and errors clustered by author."""
    when = pl.col("period").to_physical().cast(pl.Float64)
    texts = texts.with_columns(time=(when - when.min()) / (when.max() - when.min()))
    x, y = (pl.col(name) - pl.col(name).mean() for name in ("time", "balance"))
    sums = texts.group_by("segment", "author", maintain_order=True).agg(xx=(x * x).sum(), xy=(x * y).sum())
    tables = []
    for part in (
        sums.filter(pl.col("xx") > 1e-12).sort("segment", maintain_order=True).partition_by("segment")
    ):
        if part.height >= _FEW_AUTHORS:
            xx, xy = part["xx"].to_numpy(), part["xy"].to_numpy()
            slope = xy.sum() / xx.sum()
            # The jackknife over authors, which holds up when a few of them wrote most of the texts.
            error = np.sqrt((((xy.sum() - xy) / (xx.sum() - xx) - slope) ** 2).sum() * (1 - 1 / len(xx)))
            table = estimate_table([part["segment"][0]], np.array([slope]), np.array([error]), len(xx) - 1)
            tables.append(table.with_columns(authors=len(xx)))
    return pl.concat(tables) if tables else None


def _named(segment: str) -> str:
    return {"undecided": "the undecided", "at risk": "those at risk"}.get(segment, segment)
