"""Before any model: which text exists in which arms, and whether writing at all depends on the arm."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from textimate.core.frames import Array
from textimate.core.results import Result
from textimate.core.sections import Section, format_p
from textimate.stats.multiple import benjamini_hochberg
from textimate.studies.experiment.contrasts import (
    DIFFERENCE,
    EVERYONE,
    amount,
    arm_contrasts,
    measured,
    reading,
    shown,
)
from textimate.studies.experiment.corpus import Corpus, TextFilter
from textimate.studies.experiment.design import LEVEL

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_HAS_TEXT, _WORDS = "has text", "words"
_CHUNKED = "chunked_percent counts messages longer than the encoder's window. They were read in full."


@dataclass(frozen=True)
class Selection(Result):
    design: str
    inventory: pl.DataFrame
    lengths: pl.DataFrame
    regressions: pl.DataFrame = field(repr=False)
    rule: str | None

    @property
    def selected(self) -> list[str]:
        """The text columns in which writing at all depends on the arm."""
        return [name for name in self._names if self._moved(name, _HAS_TEXT).height]

    def tidy(self) -> pl.DataFrame:
        return self.regressions

    def warnings(self) -> list[str]:
        """What a reader must know before any comparison of content."""
        warnings = []
        for name in self.selected:
            evidence = _evidence(self._moved(name, _HAS_TEXT))
            warnings.append(
                f'Whether a unit wrote "{name}" at all depends on its arm ({evidence}). The arms\' writers '
                "are therefore different people, and a difference in content may come from who wrote. Rely "
                "on the Lee bounds."
            )
        return warnings

    def finding(self) -> str:
        return " ".join(self._finding(name) for name in self._names)

    def sections(self) -> Sequence[Section]:
        tables, by_subgroup = {}, {}
        for (name,), rows in self.regressions.partition_by("text", as_dict=True).items():
            suffix = f": {name}" if len(self._names) > 1 else ""
            main = (pl.col("sample") == EVERYONE) | pl.col("sample").str.starts_with(DIFFERENCE.rstrip(": "))
            tables[f"Selection table{suffix}"] = (table := shown(rows)).filter(main)
            if (rest := table.filter(~main)).height:
                by_subgroup[f"Selection in each subgroup{suffix}"] = rest
        tables["Texts by arm"] = self.inventory
        notes = [
            self.design,
            *([reading(self.regressions)] if self.regressions.height else []),
            '"has text" is a linear model for all units. "words" is a Poisson model for the units with '
            "text, with counts capped at their 99th percentile. Errors are robust.",
            *([self.rule] if self.rule else []),
        ]
        chunking = [_CHUNKED] if "chunked_percent" in self.lengths.columns else []
        details = [Section("Lengths by arm", tables={"Lengths by arm": self.lengths}, notes=chunking)]
        details += [Section("By subgroup", tables=by_subgroup)] if by_subgroup else []
        return [Section("Who wrote", self.finding(), tables=tables, notes=notes, details=details)]

    def plot(self) -> Figure:
        from textimate.core.charts import bar_chart

        rows = self.inventory.select(
            pl.format("{}: {}", "text", "arm"), 100 * pl.col("with_text") / pl.col("units")
        )
        return bar_chart(rows[:, 0].to_list(), rows[:, 1].to_list(), "percent of units with text")

    @property
    def _names(self) -> list[str]:
        return self.inventory["text"].unique(maintain_order=True).to_list()

    def _moved(self, name: str, measure: str) -> pl.DataFrame:
        """The contrasts that are significant, among all units or as an interaction."""
        rows = self.regressions.filter(text=name, measure=measure)
        families = rows.filter(sample=EVERYONE), rows.filter(pl.col("sample").str.starts_with(DIFFERENCE))
        return pl.concat(part.filter(benjamini_hochberg(part["p_value"]) <= LEVEL) for part in families)

    def _finding(self, name: str) -> str:
        arms = self.inventory.filter(text=name)
        writing = arms.filter(pl.col("with_text") > 0)
        if writing.height == 1:
            return (
                f'"{name}" exists only in the arm "{writing["arm"][0]}", so it allows contrasts within that '
                "arm and never a treatment effect."
            )
        if (writing["with_text"] == writing["units"]).all():
            who = f'Every unit wrote "{name}"'
        else:
            share = sum(writing["with_text"]) / sum(writing["units"])
            depends = (
                "depends on the arm" if name in self.selected else "does not detectably depend on the arm"
            )
            who = f'{share:.1%} of the units wrote "{name}", and this {depends}'
        if writing.height < arms.height:
            who += f" (among the {writing.height} arms in which it exists)"
        longer = self._moved(name, _WORDS)
        if not longer.height:
            return f"{who}. Its length shows no clear difference between the arms."
        return f"{who}. Its length depends on the arm ({_evidence(longer)})."


def _evidence(moved: pl.DataFrame) -> str:
    row = moved.row(0, named=True)
    size = (
        f"{row['term']}: {amount(row)}" if row["sample"] == EVERYONE else "in a way that differs by subgroup"
    )
    return f"{size}, {format_p(row['p_value'])}"


def check_selection(corpora: Sequence[Corpus], keep: TextFilter | None) -> Selection:
    inventory = pl.concat(_inventory(corpus, filtered=keep is not None) for corpus in corpora)
    regressions = pl.concat(map(_regressions, corpora))
    lengths = pl.concat(map(_lengths, corpora))
    return Selection(
        corpora[0].design.sentence(), inventory, lengths, regressions, keep.describe() if keep else None
    )


def word_counts(corpus: Corpus) -> Array:
    """For each unit, NaN without text."""
    return np.where(corpus.has_text, corpus.tokens.lengths, np.nan)


def _regressions(corpus: Corpus) -> pl.DataFrame:
    words = word_counts(corpus)
    capped = np.minimum(words, np.nanquantile(words, 0.99))
    outcomes = measured(_HAS_TEXT, corpus.has_text.astype(np.float64)), measured(_WORDS, capped, count=True)
    table = pl.concat(arm_contrasts(outcome, corpus.design, corpus.arms) for outcome in outcomes)
    return table.select(pl.lit(corpus.name).alias("text"), pl.all())


def _inventory(corpus: Corpus, *, filtered: bool) -> pl.DataFrame:
    design = corpus.design

    def by_arm(units: Array) -> Array:
        return np.bincount(design.arms[units], minlength=len(design.arm_names))

    counts = {"units": np.bincount(design.arms)}
    if filtered:
        writers = design.row_units[corpus.written.is_not_null().to_numpy()]
        counts |= {
            "with_text_before_filter": by_arm(np.unique(writers)),
            "messages_before_filter": by_arm(writers),
        }
    counts |= {"with_text": by_arm(corpus.has_text), "messages": by_arm(design.row_units[corpus.rows])}
    return pl.DataFrame({"text": corpus.name, "arm": design.arm_names, **counts})


def _lengths(corpus: Corpus) -> pl.DataFrame:
    design, words, rows = corpus.design, word_counts(corpus), []
    for arm in corpus.arms:
        writers = corpus.has_text & (design.arms == arm)
        row = {
            "text": corpus.name,
            "arm": design.arm_names[arm],
            "mean_messages": corpus.messages[writers].mean(),
            "mean_words": words[writers].mean(),
            "median_words": np.median(words[writers]),
            "most_words": int(words[writers].max()),
        }
        if hasattr(corpus.source.representation, "embed"):
            chunks = corpus.message_vectors.chunks[corpus.rows[writers[design.row_units[corpus.rows]]]]
            row["chunked_percent"] = 100 * (chunks > 1).mean()
        rows.append(row)
    return pl.DataFrame(rows)
