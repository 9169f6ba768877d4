"""Blocks of features, from columns and from measures, for each row or averaged to a product."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array, as_texts, column
from textimate.core.labels import label_key
from textimate.core.notices import count_of, notice
from textimate.core.threads import blocks as slices
from textimate.measures.emotions.measure import Emotions
from textimate.measures.emotions.theory import EMOTIONS
from textimate.represent.encoder import Encoder
from textimate.stats.groups import Grouping, grouping
from textimate.studies.predictors import check_width, measured, members, numbers, numbers_or_labels, ready

Blocks: TypeAlias = Mapping[str, Any]
"""By name: a column, a pattern such as "z_*", a measure, (measure, column), or a list of any of those."""
Source: TypeAlias = tuple[str, Any]
"""A column, and how it is read: None for numbers, a list of its labels, or a measure of its texts."""

_ROWS_AT_ONCE = 50_000


def sources_of(blocks: Blocks, data: pl.DataFrame, text: str | None) -> dict[str, list[Source]]:
    """Settle what each block reads, so that new data is read the same way."""
    if not isinstance(blocks, Mapping) or not blocks or not all(isinstance(name, str) for name in blocks):
        raise TextimateError('blocks takes a dict, such as {"factors": "z_*", "embedding": tx.Encoder()}.')
    found = {}
    for name, given in blocks.items():
        several = (
            isinstance(given, list | tuple) or getattr(given, "ndim", 0) == 1 or isinstance(given, pl.Series)
        ) and not _is_pair(given)
        found[name] = [
            source for item in (given if several else [given]) for source in _sources(item, data, text)
        ]
        if not found[name]:
            raise TextimateError(f'The block "{name}" is empty. Give it columns or a measure.')
    return found


def is_embedding(name: str, sources: Sequence[Source]) -> bool:
    return "embedding" in name.lower() or all(isinstance(how, Encoder) for _, how in sources)


def text_columns(sources: Mapping[str, Sequence[Source]]) -> list[str]:
    return sorted({name for block in sources.values() for name, how in block if hasattr(how, "transform")})


def has_texts(sources: Mapping[str, Sequence[Source]], data: pl.DataFrame, cases: Grouping) -> Array:
    """Whether each case has something for every measure to read."""
    texts = (as_texts(column(data, name)) for name in text_columns(sources))
    present = [cases.sums(series.is_not_null().to_numpy()) > 0 for series in texts]
    return np.all([np.ones(cases.count, bool), *present], axis=0)


def features_of(
    sources: Sequence[Source], data: pl.DataFrame, cases: Grouping, *, pooled: bool, training: bool
) -> tuple[Array, list[str]]:
    """A row for each case, and the columns' names. Pooled numbers give their standard deviation too."""
    parts, names = [], []
    several_texts = len({name for name, how in sources if hasattr(how, "transform")}) > 1
    for name, how in sources:
        series = column(data, name)
        if how is None:
            is_text = series.dtype in (pl.String, pl.Categorical, pl.Enum)
            values = numbers(series.cast(pl.String)) if is_text else numbers_or_labels(series).to_numpy()
            means = case_means(values, cases)
            spread = np.sqrt(case_means(np.square(values - means[cases.codes]), cases))
            parts += [means, np.where(spread < 1e-9 * np.abs(means), 0, spread)][: 1 + pooled]
            names += [name, f"{name} (sd)"][: 1 + pooled]
        elif isinstance(how, list):
            parts.append(case_means(_indicators(series, how), cases))
            names += [f"{name}: {label}" for label in how]
        else:
            means, scored = _mean_scores(how, as_texts(series), cases, training)
            parts.append(means)
            names += [f"{name}: {score}" if several_texts else score for score in scored]
    return np.column_stack(parts), names


def case_means(values: Array, cases: Grouping) -> Array:
    """Means of what is not missing."""
    with np.errstate(invalid="ignore"):
        return cases.sums(np.nan_to_num(values)) / cases.sums(~np.isnan(values))


def _is_pair(item: Any) -> bool:
    return (
        isinstance(item, tuple)
        and len(item) == 2
        and isinstance(item[1], str)
        and hasattr(item[0], "transform")
    )


def _sources(item: Any, data: pl.DataFrame, text: str | None) -> list[Source]:
    if not isinstance(item, str):
        if hasattr(item, "shape") or isinstance(item, int | float):
            raise TextimateError(
                "A block takes the names of columns, and not their values. Put the values into the data, "
                'and name them, as in {"embedding": "dim_*"}.'
            )
        measure, name = item if _is_pair(item) else (item, text)
        if name is None:
            raise TextimateError("A block holds a measure, so name the column of texts that it reads.")
        return [(name, ready(measure, as_texts(column(data, name))))]
    matches = [] if item in data.columns else [name for name in data.columns if fnmatchcase(name, item)]
    columns = (numbers_or_labels(column(data, name)) for name in matches or [item])
    return [(series.name, _labels(series) if series.dtype == pl.String else None) for series in columns]


def _labels(series: pl.Series) -> list[str]:
    labels = series.drop_nulls().unique().sort()
    check_width(len(labels), len(series))
    return labels.to_list()


def _indicators(series: pl.Series, labels: list[str]) -> Array:
    """A label that training never saw counts as missing."""
    places = {label_key(label): place for place, label in enumerate(labels)}
    strings = as_texts(series)
    codes = np.array([places.get(label_key(label or ""), -1) for label in strings], int)
    if unseen := int((codes < 0).sum()) - strings.null_count():
        notice(f'{count_of(unseen, "row")} had a new label in "{series.name}", which counted as missing.')
    return np.where(codes[:, None] < 0, np.nan, codes[:, None] == np.arange(len(labels)))


def _mean_scores(measure: Any, texts: pl.Series, cases: Grouping, training: bool) -> tuple[Array, list[str]]:
    """In slices, so that memory grows with the products and not with their reviews."""
    totals = np.empty(0)
    for rows in slices(len(texts), _ROWS_AT_ONCE) or [slice(0, 0)]:
        scores = measured(measure, texts[rows], training=training)
        if isinstance(measure, Emotions) and measure.emojis == "all" and not measure.dyads:
            scores = scores.drop(EMOTIONS)  # So that emojis and emotions can be set against each other.
        if not rows.start:
            check_width(scores.width, cases.count)
            totals = np.zeros((2, cases.count, scores.width))
        values, touched = scores.to_numpy(), np.unique(cases.codes[rows])
        summing = members(grouping(cases.codes[rows]), np.ones(len(values)))
        totals[:, touched] += [summing @ np.nan_to_num(values), summing @ np.isfinite(values)]
    with np.errstate(invalid="ignore"):
        return totals[0] / totals[1], scores.columns
