"""From texts to a language model's codes, to their check against human codes, to a corrected estimate."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from keyword import iskeyword
from typing import TYPE_CHECKING, Any

import polars as pl

from textimate.core.contract import Estimator
from textimate.core.errors import TextimateError, suggest
from textimate.core.frames import Frame, as_frame, as_texts, column, like
from textimate.core.notices import count_of, notice
from textimate.core.results import Result, keeps_frame_kind
from textimate.core.sections import Section
from textimate.measures.llm.coder import LLMCoder
from textimate.measures.llm.coding import Coding
from textimate.measures.llm.flattening import Flat, flattened
from textimate.measures.llm.summary import quotations, summary
from textimate.remote.client import RunStopped
from textimate.stats.regression.result import Regression
from textimate.studies.folder import file_stem
from textimate.validation import waves
from textimate.validation.codebook import as_codes
from textimate.validation.regression import regress
from textimate.validation.validate import validate
from textimate.validation.verdict import Validation

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Extraction(Result):
    """`table` sums up the model's codes, `data` has every row with them, and `records` the listed items."""

    summary: pl.DataFrame = field(repr=False)
    grounding: pl.DataFrame
    run: dict[str, Any]
    validations: Mapping[str, Validation]
    """By column of human codes, as are `estimates`."""
    estimates: Mapping[str, Regression]
    cautions: Sequence[str]
    coder: LLMCoder = field(repr=False)
    coding: Coding = field(repr=False)
    scored: pl.DataFrame = field(repr=False)
    records: Mapping[str, pl.DataFrame] = field(repr=False)
    source: Frame = field(repr=False)

    @property
    def data(self) -> Frame:
        return like(self.scored, self.source)

    def tidy(self) -> pl.DataFrame:
        return self.summary

    def files(self) -> dict[str, pl.DataFrame | Estimator | str]:
        lists = {
            f"records_{n}_{file_stem(name)}.csv": table
            for n, (name, table) in enumerate(self.records.items(), 1)
        }
        savable = not self.coder.instrument().codebook.checked_by
        return {"scores.csv": self.scored, **lists, **({"coder.tx": self.coder} if savable else {})}

    def sections(self) -> list[Section]:
        checks = [section for check in self.validations.values() for section in check.sections()]
        estimates = [_estimate_section(name, estimate) for name, estimate in self.estimates.items()]
        return [
            self.coding.run_section(),
            *estimates,
            *self._codes(),
            *self._quotations(),
            *checks,
            self.coding.archive_section(),
        ]

    def _codes(self) -> Iterator[Section]:
        shares = self.summary.filter(statistic="share")
        groups = shares.partition_by("field", maintain_order=True)
        leading = [
            part.row(0, named=True) for part in groups if not part["value"].str.contains(r"^-?\d").all()
        ]
        finding = " ".join(
            f'For {row["field"]}, the commonest answer is "{row["value"]}" ({row["estimate"]:.0%}).'
            for row in leading[:4]
        )
        means = self.summary.filter(statistic="mean").head(4).select("field", "estimate").rows()
        yield Section(
            "What the model found",
            " ".join([finding, *(f"The mean of {name} is {mean:.3g}." for name, mean in means)]).strip(),
            [partial(_share_chart, part) for part in groups[:6]],
            {"Model-labelled codes": self.summary} if self.summary.height else {},
            ["These figures count the model's codes as they are, among the texts that it coded."],
            self.cautions,
        )

    def _quotations(self) -> Iterator[Section]:
        if total := int(self.grounding["quotations"].sum()):
            lost = total - int(self.grounding["found"].sum())
            finding = f"{total - lost:,} of {count_of(total, 'quotation')} stand in their texts."
            caution = (
                "The others are invented, altered or absent. Read the rows whose _found column is false."
            )
            yield Section(
                "Quotations",
                finding,
                tables={"Quotations found": self.grounding},
                cautions=[caution] * bool(lost),
            )


@keeps_frame_kind
def extract(
    data: Frame,
    coder: LLMCoder,
    *,
    text: str,
    human: Mapping[str, str] | None = None,
    by: str | None = None,
    probability: str | None = None,
    cluster: str | None = None,
) -> Extraction:
    """Code every text. With human codes, check the model against them and correct its shares and means.

    `human` maps a field to its column of human codes, which is null outside a random sample. `by` gives the
    corrected estimate for each group. `probability` and `cluster` are as in `regress`.
    """
    if not isinstance(coder, LLMCoder) or not isinstance(human, Mapping | None):
        raise TextimateError('extract takes a tx.LLMCoder, and human a dict such as {"field": "column"}.')
    frame, schema = as_frame(data), coder.instrument().codebook.schema
    texts, human = as_texts(column(frame, text)), dict(human or {})
    _check_columns(frame, flattened(coder.code([]).codes, schema), human, by, probability, cluster)
    try:
        coding = coder.code(texts)
    except RunStopped as stop:
        stop.partial = _extraction(data, frame, coder, stop.partial)[0]
        raise
    result, names = _extraction(data, frame, coder, coding)
    if not human:
        return replace(
            result, cautions=["No human codes check these yet. Code a random sample before relying on them."]
        )

    shown = coder.trained_on(texts)
    cautions = [
        f"The check leaves out {count_of(int(shown.sum()), 'text')} that the prompt shows as examples."
    ] * shown.any()
    design: dict[str, Any] = {"probability": probability, "cluster": cluster}
    validations, estimates = {}, {}
    for name, codes in human.items():
        try:
            validations[codes] = validate(
                result.scored.filter(~shown), codes, {"the model": names[name]}, text=text, by=by, **design
            )
            unseen = result.scored.with_columns(result.scored[names[name]].set(shown, None))
            estimates[codes] = _corrected(unseen, codes, names[name], by, design)
        except TextimateError as error:  # The codes are paid for, so the report is still written.
            cautions.append(
                f'No {"estimate" if codes in validations else "check"} was made for "{codes}". {error}'
            )
    return replace(result, validations=validations, estimates=estimates, cautions=cautions)


def _check_columns(frame: pl.DataFrame, flat: Flat, human: Mapping[str, str], *others: str | None) -> None:
    """Before anything is paid for."""
    for name in filter(None, (*human.values(), *others)):
        column(frame, name)
    for name in human:
        if name not in flat.measured:
            raise TextimateError(
                f'The codebook gives no category or number "{name}" to check. {suggest(name, flat.measured)}'
            )


def _extraction(
    data: Frame, frame: pl.DataFrame, coder: LLMCoder, coding: Coding
) -> tuple[Extraction, dict[str, str]]:
    """The unchecked result, and the name under which each of the model's columns joined the table."""
    flat = flattened(coding.codes, coder.instrument().codebook.schema)
    added = [*flat.columns, coding.codes["status"], coding.details.alias("status_detail")]
    names: dict[str, str] = {}
    for series in added:
        name = series.name
        while name in frame.columns or name in names.values():
            name += "_llm"
        names.setdefault(series.name, name)
        frame = frame.with_columns(series.alias(name))
    if renamed := [f'"{new}"' for old, new in names.items() if old != new]:
        notice(f"The table had columns of the same names, so the model's are called {', '.join(renamed)}.")
    run = replace(coding, codes=coding.codes.clear()).to_dict()
    del run["table"]
    return Extraction(
        summary(flat), quotations(flat), run, {}, {}, (), coder, coding, frame, flat.records, data
    ), names


def _corrected(
    table: pl.DataFrame, codes: str, score: str, by: str | None, design: Mapping[str, Any]
) -> Regression:
    """The share or mean of the human code over all texts, overall or in each group."""
    plain = {name: name.replace("`", "'") for name in (codes, by) if name}
    table = table.with_columns(as_codes(table[codes]).alias(codes)).rename(plain)
    if table[score].dtype == pl.Boolean:
        table = table.with_columns(table[score].cast(pl.Int64))
    if design["probability"] is None and waves.PROBABILITY in table.columns:
        design = {**design, "probability": waves.PROBABILITY}
    terms = {
        name: new if new.isidentifier() and not iskeyword(new) else f"`{new}`" for name, new in plain.items()
    }
    groups = "1" if by is None else f"0 + C({terms[by]})"
    formula = f"{terms[codes]} ~ {groups}"
    return regress(formula, table, predicted={plain[codes]: score}, **design)


def _estimate_section(name: str, estimate: Regression) -> Section:
    section = replace(estimate.sections()[0], title=f"Corrected estimate of {name}")
    rows = estimate.tidy().drop_nulls(["estimate", "low", "high"]).to_dicts()
    if len(rows) < 2:
        return section
    # Each term is a group's or a class's own level, so a test against zero would say nothing.
    levels = [
        f"{row['term'].removesuffix(': Intercept')} {row['estimate']:.3f} "
        f"({row['low']:.3f} to {row['high']:.3f})"
        for row in rows
    ]
    more = "; and more below" * (len(rows) > 6)
    return replace(
        section,
        finding=f"Corrected for the model's errors, with 95% intervals: {'; '.join(levels[:6])}{more}.",
    )


def _share_chart(shares: pl.DataFrame) -> Figure:
    from textimate.core.charts import bar_chart

    shown = shares.head(20)
    return bar_chart(
        shown["value"].to_list(), shown["estimate"].to_list(), f"{shares['field'][0]} (share, model-labelled)"
    )
