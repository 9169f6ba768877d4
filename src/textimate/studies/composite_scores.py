"""A composite's scores for a table, and the groupings that account for them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from textimate.core.frames import Frame, as_frame, as_texts, column
from textimate.core.notices import count_of
from textimate.core.results import Result, keeps_frame_kind
from textimate.core.sections import Section
from textimate.measures.composite import Composite
from textimate.scale.columns import renamed_apart
from textimate.stats.variance import variance_explained
from textimate.studies.comparison import UNCHECKED


@dataclass(frozen=True)
class CompositeScores(Result):
    """`table` is the data with each text's scores."""

    scored: pl.DataFrame = field(repr=False)
    measure: Composite
    within: str | None
    drivers: pl.DataFrame
    explained: pl.DataFrame | None
    highs: pl.DataFrame

    def tidy(self) -> pl.DataFrame:
        return self.scored

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in super().to_dict().items() if name != "table"}

    def files(self) -> dict[str, Any]:
        return {
            "scores.csv": self.scored,
            "composite.tx": self.measure,
            "dictionary.tx": self.measure.dictionary_,
        }

    def sections(self) -> list[Section]:
        from textimate.core.charts import bar_chart

        total, every = int(self.highs["texts"].sum()), self.highs.filter(count_high=self.drivers.height)
        against = f'others of the same "{self.within}"' if self.within else "all the others"
        sections = [
            Section(
                "Composite",
                f"Each of {count_of(total, 'text')} was set against {against}; {every['texts'].sum():,} are "
                f"high on all {self.drivers.height} categories.",
                [
                    lambda: bar_chart(
                        [f"High on {n}" for n in self.highs["count_high"]],
                        self.highs["texts"].to_list(),
                        "Texts",
                    )
                ],
                {"The terms that carry each category": self.drivers},
                cautions=[]
                if self.within
                else [
                    (
                        "A score also reflects a text's subject. Compare texts of one kind, or "
                        "standardise within one."
                    )
                ],
                notes=[UNCHECKED, self.measure.describe()],
            )
        ]
        if (explained := self.explained) is not None:
            shares = [
                f"{name}: {share:.0%} ({chance:.0%} by chance)"
                for name, share, chance in explained["grouping", "share", "by_chance"].rows()
            ]
            sections.append(
                Section(
                    "What explains the composite",
                    f"The share of its variance that lies between groups is, for {'; for '.join(shares)}.",
                    tables={"Variance explained": explained},
                    notes=["A text that is repeated within its groups counts once."],
                )
            )
        entries = self.measure.dictionary_.entries
        if isinstance(entries, pl.DataFrame) and "keep" in entries.columns:
            kept = int(entries["keep"].sum())
            finding = f"Pruning kept {count_of(kept, 'term')} and dropped {entries.height - kept:,}."
            sections.append(
                Section(
                    "Pruning", finding, tables={"Dropped terms": entries.filter(~pl.col("keep")).drop("keep")}
                )
            )
        return sections


@keeps_frame_kind
def composite_scores(
    data: Frame,
    *,
    text: str,
    dictionary: Any,
    within: str | None = None,
    by: str | Sequence[str] = (),
    top: float = 0.3,
) -> CompositeScores:
    """Fit a `Composite` and score the table. Each column in `by` gets its share of the variance."""
    table, measure = as_frame(data), Composite(dictionary, top=top)
    texts, names = as_texts(column(table, text)), [by] if isinstance(by, str) else list(dict.fromkeys(by))
    scores = measure.fit_transform(texts, within=None if within is None else column(table, within))
    added = renamed_apart(scores, "composite", table.columns)
    scored, explained = table.hstack(added), None
    if names:
        distinct = scored.unique([text, *names], maintain_order=True)
        explained = variance_explained(distinct, added.columns[-3], [*names, *[names] * (len(names) > 1)])
    uses = measure.dictionary_.explain(texts).group_by("category", "entry").len()
    uses = uses.sort("category", "len", "entry", descending=[False, True, False])
    listed = pl.format(
        "{} ({}%)", "entry", (100 * pl.col("len") / pl.col("len").sum()).round().cast(pl.Int32)
    )
    drivers = uses.group_by("category").agg(
        matches=pl.col("len").sum(), commonest=listed.head(8).str.join(", ")
    )
    drivers = pl.DataFrame({"category": scores.columns[:-3]}).join(
        drivers, on="category", how="left", maintain_order="left"
    )
    highs = scores["count_high"].drop_nulls().value_counts(name="texts").sort("count_high")
    return CompositeScores(scored, measure, within, drivers, explained, highs)
