"""The cases that models are judged on (rows, or products), and their folds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from textimate.core.contract import DEFAULT_SEED
from textimate.core.errors import TextimateError
from textimate.core.frames import Array, as_texts, column
from textimate.core.labels import tidy_labels
from textimate.core.notices import count_of, notice
from textimate.stats.cross_validation import Split, random_splits, rolling_splits
from textimate.stats.groups import Grouping, grouping
from textimate.stats.penalized.search import Target
from textimate.studies.auditing.blocks import (
    Blocks,
    Source,
    case_means,
    features_of,
    has_texts,
    sources_of,
    text_columns,
)
from textimate.studies.predictors import Outcome, check_width, moments, usable_rows
from textimate.validation.comparison.splits import units_of

_FEWEST_CASES = 20
_FINE_FEATURES = 10


@dataclass(frozen=True, kw_only=True)
class Folds:
    """count: the outer folds, which judge. inner: the folds within each, which tune.

    repeats: fresh draws of the outer folds. group: a column whose rows stay together.
    time: a column of dates or numbers; the folds then roll forward, each predicted from the rows before it.
    """

    count: int = 10
    inner: int = 5
    repeats: int = 1
    group: str | None = None
    time: str | None = None
    seed: int = DEFAULT_SEED

    def __post_init__(self) -> None:
        if not (3 <= self.count <= 100 and 2 <= self.inner <= 100 and 1 <= self.repeats <= 100):
            raise TextimateError("Folds go from 3 to 100, inner folds from 2 and repeats from 1.")
        if self.time and self.repeats > 1:
            raise TextimateError("Folds that roll forward in time come out the same each time. Drop repeats.")

    def describe(self) -> str:
        if self.time:
            return f'folds that roll forward in "{self.time}", each predicted from the cases before it'
        whole = f', with each "{self.group}" kept whole' if self.group else ""
        return f"{self.count} random folds{f', drawn {self.repeats} times' * (self.repeats > 1)}{whole}"


@dataclass(frozen=True)
class Cases:
    ids: pl.Series
    sources: Mapping[str, list[Source]]
    features: Mapping[str, Array]
    names: Mapping[str, list[str]]
    targets: Sequence[Target]
    units: Array
    """Cases with the same number stay on one side of every split."""
    times: Array | None
    left_out: Mapping[str, int]

    def splits(self, count: int, seed: Sequence[int], rows: Array | slice = slice(None)) -> list[Split]:
        """Rolling ones where there are times. Tuning falls back on random ones if a past is too short."""
        rolling = [] if self.times is None else rolling_splits(self.times[rows], self.units[rows], count)
        if self.times is not None and isinstance(rows, slice) and len(rolling) < 3:
            raise TextimateError(
                "Rolling forward needs at least three periods that each have an earlier one to learn from, "
                "outside their own groups. Use a finer time, or drop the time or the group."
            )
        return rolling or random_splits(self.units[rows], count, np.random.default_rng(seed))


def identify(data: pl.DataFrame, unit: str | None) -> tuple[Grouping, pl.Series]:
    """Each row's case, in order of appearance, and the cases' ids."""
    if unit is None:
        return Grouping(np.arange(data.height), data.height), pl.int_range(
            1, data.height + 1, eager=True
        ).alias("row")
    labels = tidy_labels(column(data, unit))
    return grouping(labels.cast(pl.String).fill_null("")), labels.unique(maintain_order=True)


def cases_of(
    data: pl.DataFrame,
    blocks: Blocks,
    outcomes: Sequence[Outcome],
    text: str | None,
    unit: str | None,
    folds: Folds,
) -> Cases:
    sources = sources_of(blocks, data, text)
    _refuse_leaks(sources, outcomes)
    cases, ids = identify(data, unit)
    first = np.unique(cases.codes, return_index=True)[1]
    targets = [_target(outcome, data, cases) for outcome in outcomes]
    needs = {f'no "{unit}"': ids.is_not_null().to_numpy(), "no text": has_texts(sources, data, cases)}
    needs |= {
        f'no "{o.label}"': ~np.isnan(target.values) for o, target in zip(outcomes, targets, strict=True)
    }
    times = None
    if folds.time:
        times = np.full(cases.count, np.nan)
        np.fmin.at(times, cases.codes, moments(column(data, folds.time)))
        needs[f'no "{folds.time}"'] = ~np.isnan(times)
    kept_rows, left_out = usable_rows({reason: has[cases.codes] for reason, has in needs.items()})
    kept = kept_rows[first]
    targets = [target.take(kept) for target in targets]
    _refuse_thin(outcomes, targets)
    features, names = {}, {}
    for name, block in sources.items():
        matrix, names[name] = features_of(block, data, cases, pooled=unit is not None, training=True)
        features[name] = matrix[kept]
        if (gaps := np.isnan(features[name])).any():
            notice(
                f'In "{name}", {count_of(int(gaps.any(axis=1).sum()), "case")} lacked a feature, which '
                f'took its training mean. Most often that was "{names[name][gaps.sum(axis=0).argmax()]}".'
            )
    check_width(sum(map(len, names.values())), int(kept.sum()))
    keys = ids.filter(kept).cast(pl.String)
    if not (unit or folds.time):
        keys = _copies(data.filter(kept), text, sources, features, keys)
    groups = column(data, folds.group).gather(first[kept]) if folds.group else None
    units = units_of(keys, groups)
    return Cases(
        ids.filter(kept),
        sources,
        features,
        names,
        targets,
        units,
        None if times is None else times[kept],
        left_out,
    )


def _copies(
    data: pl.DataFrame,
    text: str | None,
    sources: Mapping[str, list[Source]],
    features: Mapping[str, Array],
    ids: pl.Series,
) -> pl.Series:
    """A key that copies of a text share. On both sides of a split, they would reward a model's memory."""
    if names := [text] if text else text_columns(sources):
        texts = [as_texts(column(data, name)) for name in names]
        keys = as_texts(pl.select(pl.concat_str(texts, separator=" ", ignore_nulls=True)).to_series())
        return keys.fill_null("\0" + ids)
    # Vectors may come as columns, without their texts. Rows do not agree in many fine numbers by chance.
    for matrix in features.values():
        table = pl.DataFrame(matrix, orient="row", nan_to_null=True)
        fine = table[[series.name for series in table if series.n_unique() >= _FEWEST_CASES]]
        if fine.width >= _FINE_FEATURES:
            keys = fine.to_struct().rank("dense").cast(pl.String)
            return keys.set(fine.select(pl.all_horizontal(pl.all().is_null())).to_series(), None).fill_null(
                "\0" + ids
            )
    return ids


def _target(outcome: Outcome, data: pl.DataFrame, cases: Grouping) -> Target:
    """A product's outcome is written on each of its rows, or on one. Numbers that differ are averaged."""
    values, trials = outcome.read(data)
    means = case_means(values, cases)
    differ = np.abs(values - means[cases.codes]) > 1e-9 * np.abs(values)
    if differ.any() and (outcome.trials or outcome.failures):
        raise TextimateError(
            f'"{outcome.column}" differs between the rows of one unit (see row {differ.argmax() + 1}). '
            "Give each row its unit's total counts."
        )
    if differ.any():
        notice(f'"{outcome.label}" differs between the rows of a unit, so its mean was used.')
    return Target(
        means, None if trials is None else case_means(np.where(np.isnan(values), np.nan, trials), cases)
    )


def _refuse_leaks(sources: Mapping[str, list[Source]], outcomes: Sequence[Outcome]) -> None:
    answers = {name for outcome in outcomes for name in (outcome.column, outcome.failures)}
    for block, used in sources.items():
        for name in answers & {name for name, _ in used}:
            raise TextimateError(f'The block "{block}" holds the outcome "{name}". Take it out.')


def _refuse_thin(outcomes: Sequence[Outcome], targets: Sequence[Target]) -> None:
    for outcome, target in zip(outcomes, targets, strict=True):
        if len(target.values) < _FEWEST_CASES:
            raise TextimateError(
                f"Cross-validation needs at least {_FEWEST_CASES} usable cases, not {len(target.values)}."
            )
        if np.ptp(target.values) == 0:
            raise TextimateError(
                f'"{outcome.label}" is the same for every case, so there is nothing to predict.'
            )
