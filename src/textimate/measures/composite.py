"""A dictionary's categories, standardised and combined into one index."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import polars as pl

from textimate.core.contract import Measure
from textimate.core.errors import TextimateError
from textimate.core.frames import Array, Frame, Texts, as_series, as_texts, like
from textimate.core.labels import label_key, tidy_labels
from textimate.core.notices import count_of, notice
from textimate.measures.dictionary import Dictionary
from textimate.text.tokens import numbered, positions_in

SUMMARIES = ("composite", "count_high", "all_high")


class Composite(Measure):
    """Each category as a z-score; `composite`, their sum standardised again; `count_high` and `all_high`.

    dictionary: a `Dictionary`, or its entries, which are then scored by TF-IDF over length.
    top: a text is high on a category if it scores above 0 and within this top share of the texts.
    """

    def __init__(self, dictionary: Any, *, top: float = 0.3) -> None:
        self.dictionary = dictionary
        self.top = top

    def fit(self, texts: Texts, y: Any = None, *, within: Any = None) -> Self:
        """Freeze the IDF, means, spreads and cuts: of all texts, and of each group in `within`."""
        if not 0 < self.top < 1:
            raise TextimateError(f"top is a share between 0 and 1, not {self.top!r}.")
        strings = as_texts(texts)
        self.dictionary_ = self._unfitted_dictionary().fit(strings)
        raw = self._raw(strings)
        scored = np.isfinite(values := raw.to_numpy()).all(axis=1)
        if scored.sum() < 2:
            raise TextimateError("Standardising needs at least two texts with words.")
        if clash := set(raw.columns) & set(SUMMARIES):
            raise TextimateError(f'A category cannot be named "{clash.pop()}". Rename it.')
        if flat := [series.name for series in raw if series.drop_nulls().n_unique() == 1]:
            notice(f"Every text scores the same on {', '.join(flat)}, which adds nothing to the composite.")
        codes, self.groups_ = numbered(_keys(within, len(strings)))
        members = [scored, *(scored & (codes == code) for code in range(len(self.groups_)))]
        self.norms_ = np.array([self._norms(values[rows]) for rows in members])
        sums = (self._z(values, np.zeros_like(codes)), self._z(values, codes + 1)[codes >= 0])
        self.spreads_ = [pl.Series(z.sum(axis=1)).drop_nans().std() or 1.0 for z in sums]
        return self

    def transform(self, texts: Texts, *, within: Any = None) -> Frame:
        """Against the texts of the same group where `within` is given, and otherwise against all."""
        self._check_fitted()
        return like(self._score(as_texts(texts), within), texts)

    def fit_transform(self, texts: Texts, y: Any = None, **fit_options: Any) -> Frame:
        texts = texts if hasattr(texts, "__len__") else list(texts)
        return self.fit(texts, y, **fit_options).transform(texts, **fit_options)

    def describe(self) -> str:
        groups = len(getattr(self, "groups_", ()))
        return (
            f"{self._unfitted_dictionary().describe()} Each "
            f"category was standardised{f' within {groups:,} groups' * bool(groups)}, and the composite is "
            f"their sum, standardised again. A text is high on a category if it is in its top {self.top:.0%} "
            "and above zero."
        )

    def _score(self, texts: pl.Series, within: Any = None) -> pl.DataFrame:
        raw, groups = self._raw(texts), np.zeros(len(texts), int)
        values = raw.to_numpy()
        if within is not None:
            groups = positions_in(self.groups_, _keys(within, len(texts))) + 1
            alone = ((groups == 0) | np.isnan(self.norms_[groups, 0, 0])) & np.isfinite(values).all(axis=1)
            if alone.any():
                notice(f"{count_of(alone.sum(), 'text')} had no group with two texts or more, and no score.")
            values = np.where(alone[:, None], np.nan, values)
        z, spread = self._z(values, groups), self.spreads_[within is not None]
        high = ((values > 0) & (values >= self.norms_[groups, 2])).sum(axis=1) + 0 * z.sum(axis=1)
        summaries = (z.sum(axis=1) / spread, high, high // raw.width)
        table = pl.DataFrame(dict(zip([*raw.columns, *SUMMARIES], [*z.T, *summaries], strict=True)))
        return table.fill_nan(None).with_columns(pl.col(SUMMARIES[1:]).cast(pl.Int64))

    def _unfitted_dictionary(self) -> Dictionary:
        given = self.dictionary
        return given.unfitted() if isinstance(given, Dictionary) else Dictionary(given, score="tfidf")

    def _raw(self, texts: pl.Series) -> pl.DataFrame:
        return self.dictionary_.transform(texts)[:, :-1].cast(pl.Float64)

    def _norms(self, values: Array) -> Array:
        """The mean, spread and cut of each category. Where all are equal, all get a z-score of 0."""
        if len(values) < 2:
            return np.full((3, values.shape[1]), np.nan)
        spread = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0, ddof=1), np.inf)
        return np.array([values.mean(axis=0), spread, np.quantile(values, 1 - self.top, axis=0)])

    def _z(self, values: Array, groups: Array) -> Array:
        return (values - self.norms_[groups, 0]) / self.norms_[groups, 1]


def _keys(within: Any, rows: int) -> pl.Series:
    labels = as_texts([None] * rows if within is None else tidy_labels(as_series(within)))
    if len(labels) != rows:
        raise TextimateError(f"There are {count_of(rows, 'text')} but groups for {len(labels):,}.")
    return labels.replace({label: label_key(label) for label in labels.drop_nulls().unique()})
