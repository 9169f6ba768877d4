"""Measures that exist already, such as a dictionary or an LLM coder. Only their thresholds are learned."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError, suggest
from textimate.core.frames import Array
from textimate.core.labels import label_key
from textimate.core.notices import count_of, notice
from textimate.measures.classifiers.corpus import Corpus
from textimate.measures.classifiers.learner import Learner, State, Task
from textimate.measures.classifiers.linear import Blend
from textimate.measures.classifiers.scheme import Scheme, yes_or_no
from textimate.measures.classifiers.words import count_phrase, count_scores
from textimate.measures.dictionary import Dictionary

_SURE = 0.98
"""The probability that stands for a plain yes, until calibration finds the real one."""


@dataclass(frozen=True, kw_only=True)
class Ready(Learner):
    """Each label takes the measure's column of its name, or the column that holds labels as values.

    columns: {label: column}, where the names differ. If no label has a column, a regression learns the
        labels from all the measure's numbers.
    count: for a dictionary, how many matches a text needs. By default that is left to the threshold.
    """

    measure: Any = None
    columns: Mapping[str, str] | None = None
    count: int | None = None

    def __post_init__(self) -> None:
        self._check_positive("count")
        if not hasattr(self.measure, "transform"):
            raise TextimateError('This method needs a measure: settings={"measure": tx.Dictionary(...)}.')

    def by_rule(self, labels: int) -> Array:
        return np.full(labels, self.count is not None)

    def describe(self, state: State) -> str:
        measure, name = self.measure, type(self.measure).__name__
        how = (
            f"the output of {name}{count_phrase(self.count)}"
            if "sources" in state
            else f"a regression on {name}"
        )
        return f"{how}. {measure.describe()[:-1]}" if hasattr(measure, "describe") else how

    def _table(self, corpus: Corpus, scheme: Scheme) -> pl.DataFrame:
        if not isinstance(self.measure, Dictionary) or scheme.kind == "continuous":
            return corpus.scores(self.measure)
        counter = corpus.once(("counter", id(self.measure)), lambda: (self.measure, self.measure.unfitted()))[
            1
        ]
        return corpus.scores(counter.set_params(score="count"))

    def _train(self, corpus: Corpus, task: Task) -> tuple[State, Array]:
        table = self._table(corpus, task.scheme)
        sources = match_columns(table, task.scheme, self.columns or {})
        if any(sources):
            return {"sources": sources}, same_for_all(self._read(table, task.scheme, sources), task)
        if self.count:
            raise TextimateError("No category is named like a label. Pair them in the setting columns.")
        return self._regression().train(corpus, task)

    def _score(self, corpus: Corpus, scheme: Scheme, state: State, model: int) -> Array:
        if "sources" not in state:
            return self._regression().score(corpus, scheme, state, model)
        return self._read(self._table(corpus, scheme), scheme, state["sources"])

    def _regression(self) -> Blend:
        return Blend(words=False, characters=False, vectors=False, features=[self.measure], c=10.0)

    def _read(self, table: pl.DataFrame, scheme: Scheme, sources: list[Any]) -> Array:
        values = read_columns(table, scheme, sources)
        if isinstance(self.measure, Dictionary) and scheme.kind != "continuous":
            return count_scores(np.nan_to_num(values), self.count, scheme)
        return as_scores(values, scheme, sources)


def match_columns(table: pl.DataFrame, scheme: Scheme, named: Mapping[str, str]) -> list[Any]:
    """For each label, None or [column, how it is read, what stands in for a missing value]."""
    for label, name in named.items():
        if label not in scheme.labels:
            raise TextimateError(f'There is no label "{label}". {suggest(label, scheme.labels)}')
        if name not in table.columns:
            raise TextimateError(f'The measure gives no column "{name}". {suggest(name, table.columns)}')
    by_key = {label_key(name): name for name in table.columns}
    holder = max(table, key=lambda series: sum(_mentions(series, label).any() for label in scheme.labels))
    sources: list[Any] = []
    for label in scheme.labels:
        own = table.get_column(named.get(label) or by_key.get(label_key(label), ""), default=None)
        if label in ("1", "true") and own is None and label_key(scheme.name) in by_key:
            own = table[by_key[label_key(scheme.name)]]
        numbers = None if own is None else _numbers(own)
        if own is not None and numbers is not None:
            is_share = bool(numbers.is_between(0, 1).all())
            sources.append([own.name, "share" if is_share else "number", numbers.mean() or 0.0])
        elif (
            scheme.kind != "continuous"
            and _mentions(named_one := holder if own is None else own, label).any()
        ):
            sources.append([named_one.name, "label", _mentions(named_one, label).mean()])
        else:
            sources.append(None)
    lacking = [label for label, source in zip(scheme.labels, sources, strict=True) if not source]
    if any(sources) and len(lacking) > (scheme.kind == "classes"):
        notice(f"A measure has no score for {count_of(len(lacking), 'label')}: {', '.join(lacking)}.")
    return sources


def read_columns(table: pl.DataFrame, scheme: Scheme, sources: list[Any]) -> Array:
    values, failed = np.zeros((table.height, len(sources))), np.zeros(table.height, bool)
    for number, (label, source) in enumerate(zip(scheme.labels, sources, strict=True)):
        if source:
            name, how, usual = source
            found = _mentions(table[name], label) if how == "label" else _numbers(table[name])
            values[:, number] = np.nan if found is None else found.cast(pl.Float64).to_numpy()
            failed |= (gaps := ~np.isfinite(values[:, number]))
            values[gaps, number] = usual
    if failed.any():
        notice(f"A measure gave no score for {count_of(int(failed.sum()), 'text')}. Its mean stood in.")
    return values


def as_scores(values: Array, scheme: Scheme, sources: list[Any]) -> Array:
    """Shares become logits, and other numbers are drawn in so that an outlier cannot set the curve."""
    if scheme.kind == "continuous":
        return values
    shares = np.where(values <= 0, 1 - _SURE, np.where(values >= 1, _SURE, values.clip(1e-6, 1 - 1e-6)))
    is_number = [not source or source[1] == "number" for source in sources]
    # A softmax gives back the shares of a full set of classes from their logs.
    rest = 1 if scheme.kind == "classes" and all(sources) else 1 - shares
    return np.where(is_number, np.arcsinh(values), np.log(shares / rest))


def same_for_all(scores: Array, task: Task) -> Array:
    return np.broadcast_to(scores, (len(task.train), *scores.shape))


def _numbers(series: pl.Series) -> pl.Series | None:
    return series.cast(pl.Float64) if series.dtype.is_numeric() else yes_or_no(series)


def _mentions(series: pl.Series, label: str) -> pl.Series:
    """Whether each value, or each list, holds the label. Numbers hold none."""
    lists = isinstance(series.dtype, pl.List)
    values = series.explode() if lists else series
    if values.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return pl.repeat(False, len(series), eager=True)
    same = [value for value in values.drop_nulls().unique() if label_key(value) == label_key(label)]
    if lists:
        return series.cast(pl.List(pl.String)).list.eval(pl.element().is_in(same)).list.any()
    return series.cast(pl.String).is_in(same)
