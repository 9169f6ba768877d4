"""What `extend` gives: codes for every row, corrected shares, the classifiers and the comparisons."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from textimate.core.contract import Estimator, provenance
from textimate.core.disk import PathLike
from textimate.core.errors import TextimateError
from textimate.core.frames import Array, Frame, like
from textimate.core.notices import count_of, notice
from textimate.core.results import Result
from textimate.core.sections import Section
from textimate.files.writing import write
from textimate.measures.classifiers.classifier import Classifier
from textimate.measures.classifiers.scheme import Scheme
from textimate.studies.folder import file_stem
from textimate.validation.comparison.result import Comparison
from textimate.validation.sampling import Sample

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_CHARTED = 40
_NAMED_IN_FINDING = 3


@dataclass(frozen=True)
class Extended:
    """One question: a column of labels, or all the yes-or-no columns. Arrays are (rows, labels)."""

    comparison: Comparison
    classifier: Classifier
    scheme: Scheme
    human: Array = field(repr=False)
    guesses: Array = field(repr=False)
    probabilities: pl.DataFrame = field(repr=False)
    held_out: pl.DataFrame = field(repr=False)
    dictionary: Mapping[str, Sequence[str]] | None = field(repr=False)

    @property
    def final(self) -> Array:
        return np.where(np.isfinite(self.human), self.human, self.guesses)

    @property
    def modelled(self) -> int:
        """How many rows got a code from the classifier."""
        return int((np.isnan(self.human) & np.isfinite(self.guesses)).any(axis=1).sum())

    @property
    def codebook(self) -> dict[str, Any]:
        if self.scheme.kind == "codes" and self.scheme.form != "lists":
            return dict.fromkeys(self.scheme.labels, "yes,no")
        return {self.scheme.name: self.scheme.labels if self.scheme.kind == "classes" else ""}


@dataclass(frozen=True)
class Extension(Result):
    """The main table holds the corrected shares, or the means of continuous codes."""

    questions: Sequence[Extended]
    shares: pl.DataFrame = field(repr=False)
    by: str | None
    cautions: Sequence[str]
    coded: pl.DataFrame = field(repr=False)
    next_wave: Sample | None = field(repr=False)
    source: Frame = field(repr=False)

    @property
    def data(self) -> Frame:
        """Every row, with each label's `_code`, `_source`, `_probability` and `_held_out` score."""
        return like(self.coded, self.source)

    @property
    def classifier(self) -> Classifier:
        """The winner, trained on all the coded rows."""
        return self._only().classifier

    @property
    def comparison(self) -> Comparison:
        comparison = self._only().comparison
        object.__setattr__(comparison, "_from_pandas", self._from_pandas)
        return comparison

    def write_next_wave(self, folder: PathLike) -> None:
        """Write the coding sheet and the record of its draw, unless the folder holds an earlier draw."""
        record = Path(folder).expanduser() / "sample.csv"
        if self.next_wave and record.exists():
            notice(f"{record.parent} already holds a draw, which coders may be working on. It was kept.")
        elif self.next_wave:
            self.next_wave.write_sheets(record.parent / "sheets")
            write(self.next_wave.recorded, record)

    def tidy(self) -> pl.DataFrame:
        return self.shares if self.by else self.shares.drop("group")

    def files(self) -> dict[str, pl.DataFrame | Estimator | str]:
        files: dict[str, pl.DataFrame | Estimator | str] = {
            "codes.csv": self.coded,
            "shares.csv": self.tidy(),
        }
        for part, suffix in zip(self.questions, self._suffixes(), strict=True):
            files[f"tables/split{suffix}.csv"] = part.comparison.assignment
            if provenance(part.classifier)["fingerprint"]:
                files[f"classifier{suffix}.tx"] = part.classifier
            if part.dictionary:
                entries = [(label, word) for label, words in part.dictionary.items() for word in words]
                files[f"dictionary{suffix}.csv"] = pl.DataFrame(entries, ["category", "word"], orient="row")
        return files

    def sections(self) -> list[Section]:
        sections = [self._shares()]
        for part, suffix in zip(self.questions, self._suffixes(), strict=True):
            own = [*part.comparison.sections(), _classifier_section(part, f"classifier{suffix}.tx")]
            sections += [_about(section, part.comparison.name) for section in own] if suffix else own
        if self.next_wave:
            finding = (
                f"{count_of(int(self.next_wave.strata['drawn'].sum()), 'more text')} were drawn for coding, "
                "each with a known chance, so their codes can join the estimate."
            )
            sections.append(Section("Next wave", finding, notes=[self.next_wave.method]))
        return sections

    def _only(self) -> Extended:
        if len(self.questions) > 1:
            raise TextimateError(
                "Each question has a comparison and a classifier of its own. See .questions."
            )
        return self.questions[0]

    def _suffixes(self) -> list[str]:
        if len(self.questions) == 1:
            return [""]
        return [f"_{n + 1}_{file_stem(part.comparison.name)[:30]}" for n, part in enumerate(self.questions)]

    def _scales(self) -> list[str]:
        return [
            label
            for part in self.questions
            if part.scheme.kind == "continuous"
            for label in part.scheme.labels
        ]

    def _named(self) -> pl.DataFrame:
        code, label = pl.col("code"), pl.col("label")
        return self.shares.with_columns(
            term=pl.when(code == label).then(label).otherwise(code + ": " + label)
        )

    def _shares(self) -> Section:
        overall = self._named().filter(pl.col("group").is_null()).drop_nulls(["estimate", "low"])
        told = []
        for row in overall.sort("estimate", descending=True).head(_NAMED_IN_FINDING).iter_rows(named=True):
            form = ".3g" if row["code"] in self._scales() else ".1%"
            told.append(
                f"{row['term']} {row['estimate']:{form}} ({row['low']:{form}} to {row['high']:{form}})"
            )
        human = max(part.classifier.n_texts_ for part in self.questions)
        modelled = max(part.modelled for part in self.questions)
        finding = (
            f"People coded {count_of(human, 'text')}, and a classifier {modelled:,}. Corrected estimates, "
            f"with 95% intervals{', the largest first' * (overall.height > 1)}: {'; '.join(told)}."
        )
        notes = [
            "estimate corrects the classifier's held-out scores by their errors on the coded texts, so it is "
            "valid however weak the classifier (Egami et al. 2023; Angelopoulos et al. 2023). counted is the "
            "plain mean of the codes in codes.csv. It is biased: do not report it."
        ]
        if any(part.scheme.kind == "classes" and len(part.scheme.values) > 2 for part in self.questions):
            notes.append("Each class is corrected by itself, so the shares may not add up to exactly 100%.")
        return Section(
            "Shares", finding, [self._chart], {"Corrected shares": self.tidy()}, notes, self.cautions
        )

    def _chart(self) -> Figure:
        from textimate.core.charts import interval_chart

        table = self._named().with_columns(pl.col("group").fill_null("all texts"))
        shares = table.filter(~pl.col("code").is_in(self._scales()))
        axis = "Corrected share, with its 95% interval" if shares.height else "Corrected mean"
        shown = (shares if shares.height else table).head(_MOST_CHARTED)
        return interval_chart(shown, axis, by="group" if self.by else None, line=None)


def _classifier_section(part: Extended, file: str) -> Section:
    words = (
        part.classifier.words()
        .group_by("label", maintain_order=True)
        .agg(words=pl.col("term").str.join(", "))
    )
    record = provenance(part.classifier)
    finding = f'The method "{part.comparison.winner}" was trained again on all the coded texts.'
    note = (
        f"It is saved as {file}."
        if record["fingerprint"]
        else "It holds your own code, so it cannot be saved."
    )
    return Section(
        "The classifier", finding, tables={"Words behind each label": words}, notes=[record["method"], note]
    )


def _about(section: Section, name: str) -> Section:
    tables = {f"{caption}: {name}": table for caption, table in section.tables.items()}
    details = [_about(part, name) for part in section.details]
    return replace(section, title=f"{section.title}: {name}", tables=tables, details=details)
