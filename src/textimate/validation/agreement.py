"""How far coders agree, the code that they arrive at, and the texts that divide them."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from textimate.core.contract import DEFAULT_SEED
from textimate.core.errors import TextimateError, check_choice, suggest
from textimate.core.frames import Array, Frame, as_frame, column
from textimate.core.labels import tidy_labels
from textimate.core.notices import count_of, notice
from textimate.core.results import Result, keeps_frame_kind
from textimate.core.sections import Section
from textimate.stats import reliability as coefficients
from textimate.stats.bootstrap import DRAWS, Estimate
from textimate.stats.reliability import Level, Ratings
from textimate.validation.codebook import answer_key, as_codes, checked_codes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEW_LABELS = 12
_FEW_CODERS = 6
_FEW_TEXTS = 30


@dataclass(frozen=True)
class CoderTable:
    """Codes as an (items, coders) array with NaN for none. Labels are numbered by their place in `labels`."""

    codes: Array
    coders: list[str]
    labels: pl.Series | None
    level: Level

    @classmethod
    def of(cls, wide: pl.DataFrame, level: Level | None = None, order: Sequence[object] = ()) -> CoderTable:
        """From one column a coder. The columns are tidied together, so that their spellings merge."""
        stacked = as_codes(
            pl.concat([s.to_frame("code") for s in _alike(wide)], how="vertical_relaxed")["code"]
        )
        labels = None
        if len(order):
            labels = pl.Series([str(label) for label in order])
            stacked = _positions(wide, labels)
        elif not stacked.dtype.is_numeric():
            ranked = isinstance(stacked.dtype, pl.Enum)
            if level not in (None, "nominal") and not ranked:
                raise TextimateError(
                    f"The {level} level needs numbers, or the labels' order from low to high."
                )
            labels = (
                stacked.dtype.categories
                if isinstance(stacked.dtype, pl.Enum)
                else stacked.drop_nulls().unique().sort()
            )
            stacked = stacked.cast(pl.Enum(labels)).to_physical()
        codes = stacked.cast(pl.Float64).to_numpy().reshape(wide.width, wide.height).T
        if np.isinf(codes).any():
            raise TextimateError("A code is infinite. Leave its cell empty if the text was not coded.")
        if level is None:
            whole = stacked.dtype.is_integer() or (stacked.drop_nulls() % 1 == 0).all()
            is_scale = labels is None and (not whole or stacked.n_unique() > _FEW_LABELS)
            level = "ordinal" if len(order) else "interval" if is_scale else "nominal"
        check_choice("level", level, Level)
        return cls(codes, wide.columns, labels, level)

    def named(self, codes: Array) -> pl.Series:
        """Codes as the user wrote them."""
        values = pl.Series(codes, nan_to_null=True)
        if self.labels is not None:
            return self.labels.gather(values.cast(pl.Int64))
        return values.cast(pl.Int64) if (values.drop_nulls() % 1 == 0).all() else values

    def consensus(self, seed: int) -> pl.DataFrame:
        """For each item the majority's label or the mean rating, and how far its coders stood from that."""
        given = np.isfinite(self.codes)
        count = given.sum(axis=1)
        with np.errstate(invalid="ignore"):
            if self.level in ("interval", "ratio") and self.labels is None:
                code, tied = np.nansum(self.codes, axis=1) / count, np.zeros(len(count), dtype=bool)
                apart = np.fmax.reduce(self.codes, axis=1) - np.fmin.reduce(self.codes, axis=1)
            else:
                code, tied = coefficients.majority(self.codes, seed)
                apart = 1 - (self.codes == code[:, None]).sum(axis=1) / count
        columns = {"consensus": self.named(code), "coders": count, "disagreement": apart, "tied": tied}
        return pl.DataFrame(columns, nan_to_null=True)


@dataclass(frozen=True)
class Reliability(Result):
    name: str
    level: Level
    texts: int
    """How many texts had two codes or more."""
    coefficients: pl.DataFrame
    by_label: pl.DataFrame
    by_pair: pl.DataFrame
    items: pl.DataFrame = field(repr=False)
    """For each item: its id or row, consensus, coders, disagreement, tied, and the codes given."""

    @property
    def alpha(self) -> float:
        """Krippendorff's alpha at the level of the codes."""
        return self._headline["estimate"]

    @property
    def consensus(self) -> Frame:
        """A row for each item, in the order given. A tie goes to one of the tied labels, drawn at random."""
        return self._as_given(self.items)

    @property
    def disagreements(self) -> Frame:
        """The items on which coders differ, the most divided first."""
        return self._as_given(self._disputed)

    def tidy(self) -> pl.DataFrame:
        return self.coefficients

    def sections(self) -> list[Section]:
        alpha, tables = self._headline, {f"Agreement on {self.name}": self.coefficients}
        if alpha["estimate"] is None:
            finding = f"All {self.texts:,} shared texts got the same code, so reliability cannot be judged."
            return [Section(f"Reliability of {self.name}", finding, tables=tables)]
        span = "" if alpha["low"] is None else f" (95% interval {alpha['low']:.2f} to {alpha['high']:.2f})"
        finding = (
            f"Krippendorff's alpha ({self.level}) is {self.alpha:.2f}{span} on "
            f"{count_of(self.texts, 'text')} with two codes or more. "
            f"The coders differ on {self._disputed.height:,}."
        )
        cautions = [
            "Alpha is under 0.667, too low to rest conclusions on. Sharpen the codebook and code again."
        ]
        cautions = cautions * (self.alpha < 0.667)
        cautions += [f"Fewer than {_FEW_TEXTS} texts have two codes."] * (self.texts < _FEW_TEXTS)
        if self.level in ("interval", "ratio") and self.texts < 100:
            cautions.append("With under 100 texts, the intervals for ratings tend to be too narrow.")
        more = {
            f"Alpha for each label of {self.name}": self.by_label,
            f"Pairs of coders on {self.name}": self.by_pair,
            f"Disagreements on {self.name}": self._disputed,
        }
        details = [Section(title, tables={title: table}) for title, table in more.items() if table.height]
        notes = [
            "1 is perfect agreement and 0 is chance. By convention, an alpha of 0.8 is reliable and 0.667 "
            "allows tentative conclusions. Intervals come from a Bayesian bootstrap of the texts."
        ]
        title = f"Reliability of {self.name}"
        return [Section(title, finding, [self._chart], tables, notes, cautions, details=details)]

    @property
    def _headline(self) -> dict[str, float]:
        return self.coefficients.row(by_predicate=pl.col("term") == f"alpha_{self.level}", named=True)

    @property
    def _disputed(self) -> pl.DataFrame:
        divided = self.items.filter(pl.col("disagreement") > 0)
        return divided.sort("tied", "disagreement", descending=True, maintain_order=True)

    def _chart(self) -> Figure:
        from textimate.core.charts import interval_chart

        return interval_chart(self.coefficients, "Agreement, with its 95% interval", line=0.8)


@keeps_frame_kind
def reliability(
    data: Frame,
    coders: Sequence[str] | None = None,
    *,
    item: str | None = None,
    coder: str | None = None,
    code: str | None = None,
    text: str | None = None,
    level: Level | None = None,
    order: Sequence[object] = (),
    draws: int = DRAWS,
    seed: int = DEFAULT_SEED,
) -> Reliability:
    """Agreement, kappas, Krippendorff's alpha and intraclass correlations, each with a 95% interval.

    A wide table has a row for each item and a column for each of `coders` (by default, all but `item` and
    `text`). A long one has a row for each code given: name its columns as `item`, `coder` and `code`.
    `level` defaults to nominal for labels and a few whole numbers, ordinal with an `order`, else interval.
    """
    frame = pl.from_numpy(data, orient="row") if isinstance(data, np.ndarray) else as_frame(data)
    if coder is None and code is None:
        names = [name for name in frame.columns if name not in (item, text)] if coders is None else coders
        wide = pl.DataFrame([column(frame, name) for name in names])
        if coders is None:
            _refuse_ids(wide)
    elif item is None or coder is None or code is None:
        raise TextimateError("A long table needs all three of item, coder and code.")
    else:
        frame, wide = _widened(frame, item, coder, code)
    if wide.width < 2:
        raise TextimateError("Reliability needs the codes of at least two coders.")
    for series in () if len(order) else wide:
        checked_codes(series)
    about = pl.DataFrame({"item": column(frame, item) if item else np.arange(frame.height)})
    about = about.with_columns(text=column(frame, text)) if text else about
    return assess(CoderTable.of(wide, level, order), about, code or "the codes", draws, seed)


def assess(table: CoderTable, about: pl.DataFrame, name: str, draws: int, seed: int) -> Reliability:
    """The reliability of a table of codes. `about` holds the columns that identify each item."""
    ratings = Ratings.of(table.codes, draws=draws, seed=seed)
    found = _coefficients(ratings, table)
    rows = [{"term": term, **value.summary(), "texts": round(value.size)} for term, value in found.items()]
    items = about.hstack(table.consensus(seed)).with_columns(codes_given=codes_given(table))
    by_label, by_pair = _by_label(table, ratings.values, draws, seed), _by_pair(table, draws, seed)
    return Reliability(name, table.level, ratings.items, _table(rows), by_label, by_pair, items)


def codes_given(table: CoderTable) -> pl.Series:
    """Each item's codes as one line: "ann: 1; bo: 0"."""
    rows, coders = np.nonzero(np.isfinite(table.codes))
    entries = (
        pl.Series(table.coders).gather(coders) + ": " + table.named(table.codes[rows, coders]).cast(pl.String)
    )
    lines = (
        pl.DataFrame({"row": rows, "entry": entries})
        .group_by("row", maintain_order=True)
        .agg(pl.col("entry").str.join("; "))
    )
    return pl.repeat("", len(table.codes), eager=True).scatter(lines["row"], lines["entry"])


def _coefficients(ratings: Ratings, table: CoderTable) -> dict[str, Estimate]:
    values, pair = ratings.values, len(table.coders) == 2
    ranked = table.level != "nominal" or (table.labels is None and len(values) > 2)
    levels: list[Level] = [table.level, *(("ordinal", "interval") if ranked else ())]
    categorical = table.level in ("nominal", "ordinal") or len(values) <= _FEW_LABELS
    if categorical:
        levels.append("nominal")
    if ranked and table.labels is None and values[0] >= 0 and len(values) <= 101:
        levels.append("ratio")
    found = {f"alpha_{at}": coefficients.krippendorff_alpha(ratings, at) for at in dict.fromkeys(levels)}
    if categorical:
        found["agreement"] = coefficients.agreement(ratings)
        if not pair:
            found["unanimous"] = coefficients.agreement(ratings, unanimous=True)
        found["fleiss_kappa"] = coefficients.fleiss_kappa(ratings)
    if pair and categorical:
        found["cohen_kappa"] = coefficients.cohen_kappa(ratings)
    if pair and ranked:
        found["cohen_kappa_linear"] = coefficients.cohen_kappa(ratings, "linear")
        found["cohen_kappa_quadratic"] = coefficients.cohen_kappa(ratings, "quadratic")
    return found | (coefficients.icc(ratings) if ranked else {})


def _by_label(table: CoderTable, values: Array, draws: int, seed: int) -> pl.DataFrame:
    """One label against the rest: a good overall alpha can hide a rare label that nobody agrees on."""
    rows = []
    if table.level == "nominal" and 2 < len(values) <= 50:
        for value, label in zip(values, table.named(values), strict=True):
            chosen = np.where(np.isfinite(table.codes), table.codes == value, np.nan)
            alpha = coefficients.krippendorff_alpha(Ratings.of(chosen, draws=draws, seed=seed))
            rows.append({"label": label, "share": np.nanmean(chosen), **alpha.summary()})
    return _table(rows)


def _by_pair(table: CoderTable, draws: int, seed: int) -> pl.DataFrame:
    rows, coders = [], range(len(table.coders)) if 2 < len(table.coders) <= _FEW_CODERS else ()
    weights: coefficients.KappaWeights = "none" if table.level == "nominal" else "quadratic"
    term = "cohen_kappa" if weights == "none" else "cohen_kappa_quadratic"
    for first, second in itertools.combinations(coders, 2):
        codes = table.codes[:, [first, second]]
        if shared := int(np.isfinite(codes).all(axis=1).sum()):
            kappa = coefficients.cohen_kappa(Ratings.of(codes, draws=draws, seed=seed), weights)
            pair = f"{table.coders[first]} and {table.coders[second]}"
            rows.append({"coders": pair, "term": term, **kappa.summary(), "texts": shared})
    return _table(rows)


def _table(rows: list[dict[str, object]]) -> pl.DataFrame:
    return pl.DataFrame(rows).fill_nan(None)


def _refuse_ids(wide: pl.DataFrame) -> None:
    """Left among the coders, a column of ids or texts would disagree with them all."""
    for series in wide:
        distinct = series.n_unique() == len(series) >= _FEW_TEXTS and not series.dtype.is_float()
        if distinct and any(other.n_unique() <= len(series) / 4 for other in wide):
            raise TextimateError(
                f'"{series.name}" differs on every row, so it does not look like a coder. Name it as item or '
                "text, or list the coders' columns."
            )


def _alike(wide: pl.DataFrame) -> list[pl.Series]:
    if len(set(wide.dtypes)) == 1 or all(dtype.is_numeric() for dtype in wide.dtypes):
        return wide.get_columns()
    return [series.cast(pl.String) for series in wide]


def _positions(wide: pl.DataFrame, labels: pl.Series) -> pl.Series:
    typed = pl.concat([series.cast(pl.String).alias("code") for series in wide])
    places = {answer_key(label): place for place, label in enumerate(labels)}
    answers = [answer for answer in typed.drop_nulls().unique(maintain_order=True) if answer_key(answer)]
    for answer in answers:
        if answer_key(answer) not in places:
            raise TextimateError(f'The label "{answer}" is not in the order given. {suggest(answer, labels)}')
    known = {answer: places[answer_key(answer)] for answer in answers}
    return typed.replace_strict(known, default=None, return_dtype=pl.Int64)


def _widened(frame: pl.DataFrame, item: str, coder: str, code: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The first row of each item, and its codes with a column for each coder."""
    who = tidy_labels(column(frame, coder)).cast(pl.String)
    long = pl.DataFrame({"item": column(frame, item), "coder": who, "code": column(frame, code)})
    known = long["item"].is_not_null() & who.is_not_null()
    if unknown := (~known).sum():
        notice(f"{count_of(int(unknown), 'row')} with no {item} or no {coder} had to be left out.")
    items = frame.filter(known).unique(item, keep="first", maintain_order=True)
    long = long.filter(known).drop_nulls().unique(maintain_order=True)
    if (twice := long.filter(long.select("item", "coder").is_duplicated())).height:
        raise TextimateError(
            f'The coder "{twice["coder"][0]}" gave item {twice["item"][0]} two different codes. Keep one, or '
            "name the second coding as another coder."
        )
    rows = pl.DataFrame({"item": items[item]}).with_row_index("row")
    columns = [
        pl.repeat(None, rows.height, dtype=part["code"].dtype, eager=True)
        .alias(name)
        .scatter(part["row"], part["code"])
        for (name,), part in long.join(rows, on="item", maintain_order="left")
        .partition_by("coder", as_dict=True)
        .items()
    ]
    return items, pl.DataFrame(columns)
