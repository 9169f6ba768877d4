"""How far a language model's ratings hold up when they are repeated, reworded, or made by another model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from textimate.core.contract import DEFAULT_SEED
from textimate.core.errors import TextimateError
from textimate.core.frames import Frame, Texts, as_texts, like
from textimate.core.notices import count_of
from textimate.core.results import Result, keeps_frame_kind
from textimate.core.sections import Section
from textimate.measures.llm.coder import LLMCoder
from textimate.measures.llm.coding import Coding
from textimate.measures.llm.flattening import flattened
from textimate.remote.limits import Usage
from textimate.stats.bootstrap import DRAWS
from textimate.stats.reliability import Ratings, agreement, krippendorff_alpha
from textimate.validation.agreement import CoderTable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ACROSS = "across judges"
_TENTATIVE = 0.667
_FEW_VALUES = 25
_AGREEMENT_TYPES: dict[str, Any] = {
    "field": pl.String,
    "term": pl.String,
    "level": pl.String,
    "texts": pl.Int64,
} | dict.fromkeys(("estimate", "std_error", "low", "high", "same_answer"), pl.Float64)


@dataclass(frozen=True)
class Judgement(Result):
    """`table` holds Krippendorff's alpha among each judge's repeats, and among the judges' single ratings."""

    agreement: pl.DataFrame = field(repr=False)
    distribution: pl.DataFrame
    means: pl.DataFrame
    statuses: pl.DataFrame
    usage: Usage
    instruments: Mapping[str, Mapping[str, Any]]
    cautions: Sequence[str]
    codings: Mapping[str, Sequence[Coding]] = field(repr=False)
    ratings: pl.DataFrame = field(repr=False)
    """One row for each text, judge and repeat."""
    consensus: pl.DataFrame = field(repr=False)
    source: Texts = field(repr=False)

    @property
    def scores(self) -> Frame:
        """For each text and field, the mean or commonest rating, how many there were, and how far apart."""
        return like(self.consensus, self.source)

    def tidy(self) -> pl.DataFrame:
        return self.agreement

    def files(self) -> dict[str, pl.DataFrame]:
        return {"scores.csv": self.consensus.with_row_index("text_row", 1), "ratings.csv": self.ratings}

    def sections(self) -> list[Section]:
        known = self.agreement.drop_nulls("estimate")
        said = [
            f"{row['estimate']:.2f} for {row['field']} ({row['term']})" for row in known.head(6).to_dicts()
        ]
        finding = (
            f"Krippendorff's alpha is {'; '.join(said)}."
            if said
            else "The ratings do not vary enough for their reliability to be judged."
        )
        notes = [
            "1 is perfect agreement and 0 is chance. Each distinct text counts once. Agreement is not "
            "accuracy: only human codes show that. The ratings are model-labelled.",
            f"This run used {self.usage}.",
        ]
        tables = {"Agreement of the ratings": self.agreement, "Status of the ratings": self.statuses}
        spread = {"Mean rating": self.means, "Distribution of the ratings": self.distribution}
        fields = self.distribution.partition_by("field", maintain_order=True)
        return [
            Section(
                "Reliability",
                finding,
                [partial(_alpha_chart, known)] * bool(said),
                tables,
                notes,
                self.cautions,
            ),
            Section(
                "Distribution",
                charts=[partial(_distribution_chart, part) for part in fields[:6]],
                tables={caption: table for caption, table in spread.items() if table.height},
                notes=["Models favour a few points of a scale, which a mean hides."],
            ),
            *(
                replace(runs[0].archive_section(), title=f"The instrument: {name}")
                for name, runs in self.codings.items()
            ),
        ]


@keeps_frame_kind
def judge(
    texts: Texts, coders: LLMCoder | Mapping[str, LLMCoder], *, repeats: int = 3, seed: int = DEFAULT_SEED
) -> Judgement:
    """Rate each text `repeats` times with each coder. Coders may differ in wording or in model."""
    judges = {coders.model: coders} if isinstance(coders, LLMCoder) else coders
    if not isinstance(judges, Mapping) or not all(isinstance(one, LLMCoder) for one in judges.values()):
        raise TextimateError('judge takes a tx.LLMCoder, or several by name, as in {"plain": coder, ...}.')
    fields = _shared_fields(judges, repeats)
    strings = as_texts(texts)
    codings = {
        name: [coder.code(strings, draw=draw) for draw in range(repeats)] for name, coder in judges.items()
    }
    flats = [
        flattened(coding.codes, judges[name].instrument().codebook.schema).columns
        for name in judges
        for coding in codings[name]
    ]
    who = np.repeat(list(judges), repeats)
    # Duplicates share their answers, and an example's answer is in the prompt: neither is a fresh rating.
    fresh = strings.is_first_distinct().to_numpy() & ~np.any(
        [c.trained_on(strings) for c in judges.values()], axis=0
    )
    tables = {name: _coder_table([flat[name] for flat in flats]) for name in fields}
    agreed = pl.DataFrame(
        [row for name in fields for row in _agreement(name, tables[name], who, fresh, seed)], _AGREEMENT_TYPES
    )
    agreed = agreed.fill_nan(None)
    return Judgement(
        agreement=agreed,
        distribution=pl.concat(_distribution(name, tables[name], who) for name in fields),
        means=_means(tables, who),
        statuses=_statuses(codings),
        usage=sum((coding.usage for runs in codings.values() for coding in runs), Usage()),
        instruments={name: runs[0].archive for name, runs in codings.items()},
        cautions=list(_cautions(codings, agreed)),
        codings=codings,
        ratings=_ratings(flats, codings),
        consensus=pl.DataFrame(
            [series for name in fields for series in _consensus(name, tables[name], seed)]
        ),
        source=texts,
    )


def _shared_fields(judges: Mapping[str, LLMCoder], repeats: int) -> list[str]:
    if repeats < 1 or len(judges) * repeats < 2:
        raise TextimateError("Agreement needs two ratings of each text: repeat them, or give two coders.")
    flats = [flattened(coder.code([]).codes, coder.instrument().codebook.schema) for coder in judges.values()]
    kinds = [{name: flat.columns[name].dtype for name in flat.measured} for flat in flats]
    if not kinds[0] or any(other != kinds[0] for other in kinds):
        raise TextimateError(
            "Every coder must have the same fields, with at least one category or number among them."
        )
    return list(kinds[0])


def _coder_table(ratings: Sequence[pl.Series]) -> CoderTable:
    wide = pl.DataFrame([series.alias(str(number)) for number, series in enumerate(ratings)])
    if wide.dtypes[0].is_numeric():
        return CoderTable(wide.cast(pl.Float64).to_numpy(), wide.columns, None, "interval")
    labels = pl.concat(wide.get_columns()).drop_nulls().unique().sort()
    places = wide.select(
        pl.all().replace_strict(labels, range(len(labels)), default=None, return_dtype=pl.Float64)
    )
    return CoderTable(places.to_numpy(), wide.columns, labels, "nominal")


def _agreement(name: str, table: CoderTable, who: Any, fresh: Any, seed: int) -> Iterator[dict[str, Any]]:
    """Judges are compared on their first ratings, since averaging repeats would flatter a single run."""
    judges, first = np.unique(who, return_index=True)
    comparisons = {f"repeats of {judge}": np.flatnonzero(who == judge) for judge in judges[np.argsort(first)]}
    for term, columns in (comparisons | {ACROSS: first}).items():
        codes = table.codes[fresh][:, columns]
        if (np.isfinite(codes).sum(axis=1) > 1).any():
            ratings = Ratings.of(codes, draws=DRAWS, seed=seed)
            about = {"field": name, "term": term, "level": table.level, "texts": ratings.items}
            yield (
                about
                | krippendorff_alpha(ratings, table.level).summary()
                | {"same_answer": agreement(ratings).estimate}
            )


def _distribution(name: str, table: CoderTable, who: Any) -> pl.DataFrame:
    codes, given = table.codes, np.isfinite(table.codes)
    if table.labels is None and len(np.unique(codes[given])) > _FEW_VALUES:
        low, step = codes[given].min(), np.ptp(codes[given]) / 10
        codes = np.round(low + step * np.round((codes - low) / step), 6)
    long = pl.DataFrame({"judge": np.tile(who, len(codes)), "value": table.named(codes.ravel())}).drop_nulls()
    counts = long.group_by("value", "judge").len("ratings").sort("value", "judge")
    share = pl.col("ratings") / pl.col("ratings").sum().over("judge")
    return counts.select(
        pl.lit(name).alias("field"), "judge", pl.col("value").cast(pl.String), "ratings", share=share
    )


def _means(tables: Mapping[str, CoderTable], who: Any) -> pl.DataFrame:
    rows = []
    for name, table in tables.items():
        for judge in dict.fromkeys(who.tolist()) if table.labels is None else ():
            values = pl.Series(table.codes[:, who == judge].ravel()).drop_nans()
            rows.append({"field": name, "judge": judge, "mean": values.mean(), "sd": values.std()})
    return pl.DataFrame(rows)


def _consensus(name: str, table: CoderTable, seed: int) -> list[pl.Series]:
    agreed = table.consensus(seed)
    names = {"consensus": name, "coders": f"{name}_ratings", "disagreement": f"{name}_disagreement"}
    return [agreed[old].alias(new) for old, new in names.items()]


def _ratings(flats: Sequence[pl.DataFrame], codings: Mapping[str, Sequence[Coding]]) -> pl.DataFrame:
    runs = [(name, repeat, coding) for name, own in codings.items() for repeat, coding in enumerate(own, 1)]
    parts = [
        flat.with_columns(
            coding.codes["status"],
            text_row=pl.int_range(1, pl.len() + 1),
            rating_judge=pl.lit(name),
            rating_repeat=repeat,
        )
        for flat, (name, repeat, coding) in zip(flats, runs, strict=True)
    ]
    return pl.concat(parts, how="diagonal_relaxed")


def _statuses(codings: Mapping[str, Sequence[Coding]]) -> pl.DataFrame:
    parts = (coding.statuses.with_columns(judge=pl.lit(name)) for name in codings for coding in codings[name])
    return (
        pl.concat(parts).group_by("judge", "status", maintain_order=True).agg(ratings=pl.col("texts").sum())
    )


def _cautions(codings: Mapping[str, Sequence[Coding]], agreed: pl.DataFrame) -> Iterator[str]:
    for name, runs in codings.items():
        if len(runs) > 1 and runs[0].archive["temperature"] == 0:
            yield f"{name} ran at temperature 0, where repeats are bound to agree. Raise it."
        if lost := sum(int(run.details.count()) for run in runs):
            yield f"{name} gave nothing for {count_of(lost, 'rating')}. The figures describe the others."
    if low := agreed.filter(pl.col("estimate") < _TENTATIVE)["field"].unique(maintain_order=True).to_list():
        yield f"Alpha is under {_TENTATIVE} for {', '.join(low)}, too low to rest conclusions on one rating."


def _alpha_chart(table: pl.DataFrame) -> Figure:
    from textimate.core.charts import interval_chart

    return interval_chart(
        table, "Krippendorff's alpha, with its 95% interval", label="field", by="term", line=0.8
    )


def _distribution_chart(table: pl.DataFrame) -> Figure:
    from textimate.core.charts import chart, label_rows

    values, judges = (
        table["value"].unique(maintain_order=True).to_list(),
        table.partition_by("judge", maintain_order=True),
    )
    with chart(height=1.1 + 0.16 * len(values) * (len(judges) + 0.5)) as figure:
        axes = figure.subplots()
        for number, part in enumerate(judges):
            rows = (
                np.array([values.index(value) for value in part["value"]])
                + (number + 0.5) * 0.8 / len(judges)
                - 0.4
            )
            axes.barh(rows, part["share"].to_numpy(), height=0.8 / len(judges), label=part["judge"][0])
        label_rows(axes, values)
        axes.set_xlabel(f"{table['field'][0]} (share of the ratings)")
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
    return figure
