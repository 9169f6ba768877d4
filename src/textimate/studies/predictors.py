"""What models of an outcome read: the outcome, the time, and features from columns or measures."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from textimate.core.contract import Estimator, Transformer, scores_of
from textimate.core.crossfit import honest_scores
from textimate.core.errors import TextimateError
from textimate.core.frames import Array, Frame, as_frame, as_series, as_texts, column
from textimate.core.labels import tidy_labels
from textimate.core.notices import count_of, notice
from textimate.files.dates import as_dates
from textimate.files.numbers import as_numbers
from textimate.stats import expressions
from textimate.stats.groups import Grouping, crossed

MAX_FEATURES = 5_000
MAX_NUMBERS = 200_000_000
_NUMBER_LIKE = r"^[-−+(\p{Sc}\s]*(0|[1-9][\d.,'\s]*|0?[.,]\d+)([eE][-+]?\d+)?[-−%)\p{Sc}\s]*$"


@dataclass(frozen=True)
class Outcome:
    """A column of numbers; or of successes, with their `trials` or their `failures`.

    log: model the natural logarithm. name: what reports call it.
    """

    column: str
    trials: str | None = None
    failures: str | None = None
    log: bool = False
    name: str | None = None

    def __post_init__(self) -> None:
        if bool(self.trials) + bool(self.failures) + self.log > 1:
            raise TextimateError(f'For "{self.column}", choose one of trials, failures and log.')

    @property
    def label(self) -> str:
        return self.name or (f"log {self.column}" if self.log else self.column)

    def read(self, data: pl.DataFrame) -> tuple[Array, Array | None]:
        """The values and the trials, with NaN where missing. A column of 0 and 1 has one trial a row."""
        values = numbers(column(data, self.column))
        if self.log:
            _refuse(values <= 0, self.column, "has no logarithm. Model the column as it is, or add 1 to it")
            return np.log(values), None
        if not (self.trials or self.failures):
            return values, np.ones(len(values)) if np.isin(values[values == values], (0, 1)).all() else None
        other = numbers(column(data, self.trials or self.failures or ""))
        trials = other if self.trials else values + other
        _refuse((values < 0) | (values > trials), self.column, "is not a count from 0 to its trials")
        if ((values > 0) & (values < 1)).any() and not (values > 1).any():
            raise TextimateError(f'"{self.column}" holds rates. With trials, give the count of successes.')
        if (values[values > 0] % 1 > 1e-6).sum() > (values > 0).sum() / 2:
            notice(
                f'Most of "{self.column}" are not whole numbers, yet they were read as counts of successes. '
                "If they are percentages, give the counts instead."
            )
        return values / np.where(trials > 0, trials, np.nan), trials


def numbers(series: pl.Series) -> Array:
    values = as_numbers(series).cast(pl.Float64).to_numpy()
    _refuse(np.isinf(values), series.name, "is infinite. Mend it, or leave it empty")
    return values


def moments(series: pl.Series) -> Array:
    """Numbers that sort as the times do."""
    return expressions.as_numbers(series if series.dtype.is_numeric() else as_dates(series))


def numbers_or_labels(series: pl.Series) -> pl.Series:
    """Strings that are nearly all numbers must be numbers, so that a typing error makes no categories."""
    if series.dtype == pl.String:
        numeric = as_texts(series).str.contains(_NUMBER_LIKE)
        if numeric.sum() > 0.9 * numeric.count():
            return pl.Series(series.name, numbers(series), nan_to_null=True)
    if expressions.is_labels(series):
        return tidy_labels(series).cast(pl.String)
    values = expressions.as_numbers(series)
    return pl.Series(series.name, numbers(pl.Series(series.name, values)), nan_to_null=True)


def names_of(given: str | Sequence[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(dict.fromkeys(given or ()))


def groups_of(data: pl.DataFrame, names: Sequence[str]) -> tuple[Grouping, Array]:
    """A group for each combination of these columns, and whether a row has all of them."""
    columns = [tidy_labels(column(data, name)) for name in names] or [pl.zeros(data.height, eager=True)]
    return crossed(columns), np.all([series.is_not_null().to_numpy() for series in columns], axis=0)


def members(groups: Grouping, weights: Array) -> sparse.csr_array:
    """The matrix that gives weighted sums by group."""
    return sparse.csr_array((weights, (groups.codes, np.arange(len(weights)))), (groups.count, len(weights)))


def usable_rows(needs: Mapping[str, Array]) -> tuple[Array, dict[str, int]]:
    """The rows that have all that is needed, and how many lack each thing. Those are reported."""
    kept, left_out = np.ones(len(next(iter(needs.values()))), bool), Counter[str]()
    for reason, has in needs.items():
        left_out[reason] = int((kept & ~has).sum())
        kept &= has
    if +left_out:
        counts = "; ".join(f"{count_of(count, 'row')} with {reason}" for reason, count in (+left_out).items())
        notice(f"Left out: {counts}.")
    return kept, dict(+left_out)


def table_with(data: Frame, y: Any, text: str) -> pl.DataFrame:
    """A table as it is, or texts and their outcomes as a table, in which the outcome is "y"."""
    if y is None:
        return as_frame(data)
    texts, values = as_texts(data).alias(text), as_series(y, "y")
    if len(texts) != len(values):
        raise TextimateError(f"There are {len(texts):,} texts but {len(values):,} outcomes.")
    return pl.DataFrame([texts, values])


def ready(measure: Transformer, texts: pl.Series) -> Transformer:
    """The measure, or if it has yet to learn, a copy that has learned from the texts alone."""
    if not hasattr(measure, "transform") or isinstance(measure, type):
        raise TextimateError(f"{measure!r} is not a measure. Pass an object such as tx.Sentiment().")
    if isinstance(measure, Estimator) and not measure.__sklearn_is_fitted__():
        return measure.unfitted().fit(texts)
    return measure


def as_given(measure: Any, given: Sequence[Any]) -> Any:
    """After loading, the setting that a measure is a copy of, so that naming its server reaches both."""
    if not hasattr(measure, "base_url"):
        return measure
    same = (one for one in given if type(one) is type(measure) and one.fingerprint == measure.fingerprint)
    return next(same, measure)


def measured(measure: Transformer, texts: pl.Series, *, training: bool = False) -> pl.DataFrame:
    """A measure's numeric columns. While `training`, a measure that saw a text does not score it."""
    terms = getattr(measure, "vocabulary_", None) if hasattr(measure, "get_feature_names_out") else None
    check_width(0 if terms is None else len(terms))
    scores = (honest_scores if training else scores_of)(measure, texts)
    scores = scores.select(pl.selectors.numeric() | pl.selectors.boolean()).cast(pl.Float64)
    if not scores.width:
        raise TextimateError(f"{type(measure).__name__} gives no numbers, so it cannot serve as features.")
    if terms is not None and len(terms) == scores.width:
        scores.columns = list(map(str, measure.get_feature_names_out()))  # type: ignore[attr-defined]
    return scores


def check_width(features: int, rows: int = 1) -> None:
    if features <= MAX_FEATURES and features * rows > MAX_NUMBERS:
        raise TextimateError(
            f"{rows:,} rows by {features:,} features is past the limit of {MAX_NUMBERS:,} numbers. "
            "Use a sample of the rows, or fewer features."
        )
    if features > MAX_FEATURES:
        raise TextimateError(
            f"{features:,} features is past the limit of {MAX_FEATURES:,}. Prune terms with max_terms, "
            "and leave out columns of ids."
        )


def _refuse(wrong: Array, name: str, fault: str) -> None:
    if wrong.any():
        raise TextimateError(f'In row {wrong.argmax() + 1}, "{name}" {fault}.')
