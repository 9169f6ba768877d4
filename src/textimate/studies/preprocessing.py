"""One group difference under every usual way of preparing the texts (after Denny and Spirling 2018)."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from textimate.core.contract import Estimator, Transformer, scores_of
from textimate.core.errors import TextimateError, suggest
from textimate.core.frames import Frame, as_frame, as_texts, column
from textimate.core.labels import label_key
from textimate.core.notices import collected_notices, count_of, notice
from textimate.core.progress import progress
from textimate.core.results import Result, keeps_frame_kind
from textimate.core.sections import Section
from textimate.measures.dictionary import Dictionary
from textimate.measures.sentiment import Sentiment
from textimate.represent.copies import duplicates
from textimate.studies.breakdown import Breakdown, breakdown
from textimate.studies.comparison import numeric_columns
from textimate.studies.estimation import estimate_means
from textimate.text import rules
from textimate.text.tokenizer import Tokenizer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHORT = 5
_ESTIMATES = ["texts", "difference", "estimate", "low", "high", "p_value"]


@dataclass(frozen=True)
class PreprocessingRange(Result):
    """One row a specification, the first as given. `estimate` is in standard deviations of the score."""

    specifications: pl.DataFrame = field(repr=False)
    score: str
    contrast: str

    def tidy(self) -> pl.DataFrame:
        return self.specifications

    def sections(self) -> list[Section]:
        table, estimate = self.specifications, pl.col("estimate")
        values = table["estimate"].to_numpy()
        agreeing = ((np.sign(values) == np.sign(values[0])) & (table["p_value"] < 0.05).to_numpy()).sum()
        finding = (
            f"As given, {self.contrast} on {self.score} is {values[0]:.2f} standard deviations. Over "
            f"{count_of(table.height, 'specification')} it runs from {values.min():.2f} to "
            f"{values.max():.2f}, and "
            f"{agreeing:,} of them show that sign with p < 0.05."
        )
        moves = [
            (name, table.select(estimate.filter(name).mean() - estimate.filter(~pl.col(name)).mean()).item())
            for name in self._choices
        ]
        effects = pl.DataFrame(
            moves, {"choice": pl.String, "moves_the_estimate_by": pl.Float64}, orient="row"
        )
        return [
            Section(
                "Preprocessing range",
                finding,
                [self._chart],
                {
                    "What each choice does": effects.sort(
                        pl.col("moves_the_estimate_by").abs(), descending=True
                    )
                },
                [
                    (
                        "A choice that changes no text is left out. Report the specification that you "
                        "chose beforehand, and this range beside it."
                    )
                ],
                ["The sign depends on the preprocessing."] * bool(values.min() < 0 < values.max()),
                details=[Section("Every specification", tables={"Specifications": table})],
            )
        ]

    @property
    def _choices(self) -> list[str]:
        return self.specifications.drop(_ESTIMATES).columns

    def _chart(self) -> Figure:
        from textimate.core.charts import COLORS, MUTED, chart, label_rows

        table = self.specifications.with_row_index().sort("estimate")
        colors = [COLORS[int(index == 0)] for index in table["index"]]
        with chart(height=3 + 0.25 * len(self._choices)) as figure:
            top, bottom = figure.subplots(
                2, sharex=True, height_ratios=[2.6, 0.1 + 0.25 * len(self._choices)]
            )
            top.axhline(0, color=MUTED, lw=0.9)
            top.vlines(range(table.height), table["low"], table["high"], colors, alpha=0.4)
            top.scatter(range(table.height), table["estimate"], 14, colors)
            top.set_ylabel("Difference, in SD")
            for row, name in enumerate(self._choices):
                bottom.plot(
                    table[name].arg_true(), [row] * int(table[name].sum()), "s", ms=3, color=COLORS[6]
                )
            label_rows(bottom, self._choices)
            bottom.set(xticks=[], xlabel="Specifications, with the one as given in orange")
        return figure


@keeps_frame_kind
def preprocessing_range(
    data: Frame,
    *,
    text: str,
    by: str,
    measure: Transformer | None = None,
    score: str | None = None,
    groups: Sequence[str] | None = None,
    cluster: str | None = None,
) -> PreprocessingRange:
    """The first of two `groups` less the second, on one `score` of a measure, under every mix of choices."""
    table = as_frame(data)
    texts, parts = (
        as_texts(column(table, text)),
        _two_groups(breakdown(table, by=by, cluster=cluster), groups),
    )
    measure, copies = measure or Sentiment(), duplicates(texts).tidy()
    if isinstance(measure, Estimator) and not measure.__sklearn_is_fitted__():
        measure = measure.unfitted().fit(texts)
    edits: dict[str, Callable[[pl.Series], pl.Series]] = {
        "remove boilerplate": lambda _: copies["own_text"].fill_null(texts),
        "remove links, handles and emojis": lambda some: some.str.replace_all(
            rf"https?://\S+|\B@\w+|{rules.EMOJI}", " "
        ),
        "lower-case, no punctuation": lambda some: some.str.to_lowercase().str.replace_all(
            r"[\p{P}--['’@#-]]", " "
        ),
    }
    edits = {name: edit for name, edit in edits.items() if (edit(texts) != texts).any()}
    filters = {
        "drop duplicates": copies["duplicate"].is_null(),
        f"drop texts under {_SHORT} words": pl.Series(Tokenizer()(texts).lengths >= _SHORT) | texts.is_null(),
    }
    filters = {name: kept for name, kept in filters.items() if not kept.all()}
    variants, rows, failed = list(_variants(measure)), list[dict[str, Any]](), 0
    with progress("Specifications", 2 ** len(edits) * len(variants)) as advance:
        for edited, (settings, variant) in product(_mixes(edits), variants):
            prepared = texts
            for name in filter(edited.get, edits):
                prepared = as_texts(edits[name](prepared))
            with collected_notices():
                variant = variant.fit(prepared) if isinstance(variant, Dictionary) else variant
                values = _chosen(scores_of(variant, prepared), score)
            for filtered in _mixes(filters):
                kept = pl.select(
                    pl.all_horizontal(
                        values.is_not_null(), *(filters[name] for name in filters if filtered[name])
                    )
                ).to_series()
                found = _difference(values.filter(kept), parts.take(kept))
                if not (found or rows):
                    raise TextimateError(
                        f'"{values.name}" needs to vary, and each group needs two texts with a score.'
                    )
                rows += [edited | settings | filtered | found] * bool(found)
                failed += not found
            advance(1)
    if failed:
        notice(f"{count_of(failed, 'specification')} left too few texts, or no variation, for an estimate.")
    assert parts.groups is not None
    return PreprocessingRange(
        pl.DataFrame(rows), values.name, " − ".join(parts.groups.drop_nulls().unique().sort(descending=True))
    )


def _two_groups(parts: Breakdown, wanted: Sequence[str] | None) -> Breakdown:
    assert parts.groups is not None
    known = {label_key(name): name for name in parts.groups.drop_nulls().unique().sort()}
    keys = list(known)[::-1] if not wanted else [label_key(str(name)) for name in wanted]
    if len(set(keys)) != 2 or len(keys) != 2 or not set(keys) <= set(known):
        raise TextimateError(f'Name two groups of "{parts.by}" to compare. {suggest("", known.values())}')
    levels = pl.Enum([known[key] for key in reversed(keys)])
    return replace(parts, groups=parts.groups.cast(pl.String).cast(levels, strict=False))


def _mixes(names: Iterable[str]) -> list[dict[str, bool]]:
    return [dict(zip(names, mix, strict=True)) for mix in product((False, True), repeat=len(list(names)))]


def _variants(measure: Transformer) -> Iterator[tuple[dict[str, bool], Transformer]]:
    """A dictionary can change its tokens too. Any other measure stays frozen."""
    if not isinstance(measure, Dictionary):
        yield {}, measure
        return
    given = measure.tokenizer or Tokenizer()
    names = {
        "stop_words": f"{'keep' if given.stop_words else 'remove'} stop words",
        "stem": "no stems" if given.stem else "stems",
    }
    for mix in _mixes(names):
        changes: dict[str, Any] = {key: not getattr(given, key) for key in names if mix[key]} | (
            {"lemmas": False} if mix["stem"] else {}
        )
        yield (
            {names[key]: mix[key] for key in names},
            measure.unfitted().set_params(tokenizer=replace(given, **changes)),
        )


def _chosen(scores: pl.DataFrame, score: str | None) -> pl.Series:
    columns = pl.DataFrame([one for series in scores for one in numeric_columns(series)])
    return column(columns, score or next(iter(columns.columns), "score"), "the measure's scores")


def _difference(values: pl.Series, parts: Breakdown) -> dict[str, float]:
    assert parts.groups is not None
    compared = values.filter(parts.groups.is_not_null())
    if compared.n_unique() < 2 or (differences := estimate_means(values, parts).differences) is None:
        return {}
    found, spread = differences.row(0, named=True), compared.to_numpy().std(ddof=1)
    standardised = {name: found[name] / spread for name in ("estimate", "low", "high")}
    return {
        "texts": len(compared),
        "difference": found["estimate"],
        **standardised,
        "p_value": found["p_value"],
    }
