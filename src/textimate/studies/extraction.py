"""From texts to a language model's codes, to their check against human codes, to a corrected estimate."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from textimate.core.contract import DEFAULT_SEED, Estimator
from textimate.core.errors import TextimateError, suggest
from textimate.core.frames import Frame, as_frame, as_texts, column, like
from textimate.core.notices import count_of, notice
from textimate.core.results import Result, keeps_frame_kind
from textimate.core.sections import Section
from textimate.measures.llm.coder import LLMCoder
from textimate.measures.llm.coding import Coding
from textimate.measures.llm.flattening import Flat, flattened, is_measured
from textimate.measures.llm.schema import Node
from textimate.remote.client import RunStopped
from textimate.stats.regression.result import Regression
from textimate.studies.folder import file_stem
from textimate.validation import waves
from textimate.validation.codebook import as_codes, class_key
from textimate.validation.regression import regress
from textimate.validation.validate import validate
from textimate.validation.verdict import Validation

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEW_VALUES = 15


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
        estimates = [
            replace(estimate.sections()[0], title=f"Corrected estimate of {name}")
            for name, estimate in self.estimates.items()
        ]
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
            f'The commonest {row["field"]} is "{row["value"]}" ({row["estimate"]:.0%}).'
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
        if total := self.grounding["quotations"].sum():
            lost = total - self.grounding["found"].sum()
            finding = f"{total - lost:,} of {count_of(int(total), 'quotation')} stand in their texts."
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
    validations, estimates, design = {}, {}, {"probability": probability, "cluster": cluster}
    for name, codes in human.items():
        try:
            validations[codes] = validate(
                result.scored.filter(~shown), codes, names[name], text=text, by=by, **design
            )
            unseen = result.scored.with_columns(result.scored[names[name]].set(shown, None))
            estimates[codes] = _corrected(unseen, codes, names[name], by, design)
        except TextimateError as error:  # The codes are paid for, so the report is still written.
            cautions.append(
                f'No {"estimate" if codes in validations else "check"} was made for "{codes}". {error}'
            )
    return replace(result, validations=validations, estimates=estimates, cautions=cautions)


def with_examples(
    coder: LLMCoder, data: Frame, *, text: str, human: Mapping[str, str], shots: int, seed: int = DEFAULT_SEED
) -> LLMCoder:
    """A copy of the coder whose prompt shows `shots` of the coded texts, drawn evenly from the answers."""
    frame, fields = as_frame(data), coder.instrument().codebook.fields
    if lacking := [name for name in fields if name not in human or not is_measured(fields[name])]:
        raise TextimateError(
            f'Examples need a human code for every field, and "{lacking[0]}" has none that can be used. '
            "Name its column, or write the examples into the codebook."
        )
    texts = as_texts(column(frame, text)).to_list()
    answers = zip(*(_answers(column(frame, human[name]), fields[name]) for name in fields), strict=True)
    coded = {text: answer for text, answer in zip(texts, answers, strict=True) if text and None not in answer}
    if not 0 < shots <= len(coded) // 2:
        raise TextimateError(
            f"Cannot take {shots} examples from {count_of(len(coded), 'coded text')}: at least half must be left for the check."
        )
    random = np.random.default_rng(seed)
    shuffled = [list(coded)[row] for row in random.permutation(len(coded))[: 100 * shots]]
    turn = (
        pl.Series([repr(coded[text]) for text in shuffled])
        .to_frame("answer")
        .select(pl.int_range(pl.len()).over("answer"))
    )
    chosen = random.permutation(np.argsort(turn.to_series().to_numpy(), kind="stable")[:shots])
    examples = [(shuffled[row], dict(zip(fields, coded[shuffled[row]], strict=True))) for row in chosen]
    earlier = coder.examples.items() if isinstance(coder.examples, Mapping) else coder.examples or ()
    return coder.unfitted().set_params(examples=[*earlier, *examples])


def _answers(codes: pl.Series, node: Node) -> list[Any]:
    """Human codes in the codebook's own spelling."""
    values = as_codes(codes).to_list()
    spelling = {class_key(choice): choice for choice in node.get("enum", ())}
    return [None if value is None else spelling.get(class_key(value), value) for value in values]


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
        notice(
            f"The table already had columns of the same names, so the model's are called {', '.join(renamed)}."
        )
    tables = {"": flat.columns} | {f"{name}: ": table for name, table in flat.records.items()}
    found = [
        (prefix + s.name.removesuffix("_found"), s.count(), s.sum())
        for prefix, table in tables.items()
        for s in _found(table)
    ]
    grounding = pl.DataFrame(
        found, {"field": pl.String, "quotations": pl.Int64, "found": pl.Int64}, orient="row"
    )
    run = replace(coding, codes=coding.codes.clear()).to_dict()
    del run["table"]
    return Extraction(
        _summary(flat), grounding, run, {}, {}, (), coder, coding, frame, flat.records, data
    ), names


def _found(table: pl.DataFrame) -> list[pl.Series]:
    return [
        s
        for s in table
        if s.name.endswith("_found") and f"{s.name.removesuffix('found')}start" in table.columns
    ]


def _summary(flat: Flat) -> pl.DataFrame:
    inner = [
        series.alias(f"{name}: {series.name}")
        for name, table in flat.records.items()
        for series in table[:, 1:]
        if not series.dtype.is_nested() and not _is_about_a_quotation(series.name, table)
    ]
    rows: list[tuple[Any, ...]] = []
    for series in (*(flat.columns[name] for name in flat.measured), *inner):
        values = series.drop_nulls().alias("value")
        if values.dtype.is_numeric() and len(values):
            rows.append((series.name, "mean", None, len(values), values.mean()))
        if not values.dtype.is_numeric() or 2 < values.n_unique() <= _FEW_VALUES:
            counts = values.value_counts()
            counts = (
                counts.sort("value")
                if values.dtype.is_numeric()
                else counts.sort("count", "value", descending=[True, False])
            )
            rows += [
                (series.name, "share", str(value), n, n / len(values)) for value, n in counts.head(60).rows()
            ]
    types = {
        "field": pl.String,
        "statistic": pl.String,
        "value": pl.String,
        "count": pl.Int64,
        "estimate": pl.Float64,
    }
    return pl.DataFrame(rows, types, orient="row")


def _is_about_a_quotation(name: str, table: pl.DataFrame) -> bool:
    quotations = [series.name.removesuffix("_found") for series in _found(table)]
    return any(
        name in (f"{quote}_found", f"{quote}_start", f"{quote}_end") or name == quote == "quote"
        for quote in quotations
    )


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
    formula = f"`{plain[codes]}` ~ " + (f"0 + C(`{plain[by]}`)" if by else "1")
    return regress(formula, table, predicted={plain[codes]: score}, **design)


def _share_chart(shares: pl.DataFrame) -> Figure:
    from textimate.core.charts import bar_chart

    shown = shares.head(20)
    return bar_chart(
        shown["value"].to_list(), shown["estimate"].to_list(), f"{shares['field'][0]} (share, model-labelled)"
    )
