"""One tuned model of an outcome, frozen so that it can forecast new texts or products."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any, Self

import numpy as np
import polars as pl

from textimate.core.contract import Measure, spread
from textimate.core.errors import TextimateError, check_choice
from textimate.core.frames import Array, Frame, as_frame, is_pandas, like, to_pandas
from textimate.core.notices import count_of, notice
from textimate.scale.columns import free_name
from textimate.stats.penalized.search import Block, Fit, Penalty, tuned_fit
from textimate.studies.auditing.blocks import Blocks, features_of, has_texts
from textimate.studies.auditing.cases import Cases, Folds, cases_of, identify
from textimate.studies.predictors import Outcome, as_given, table_with

METHODS = {
    "blocks": "ridge regression with a separate penalty for each block",
    "ridge": "ridge regression with one penalty",
    "lasso": "the lasso (Tibshirani 1996)",
}
_COLUMNS = ["prediction", "low", "high"]


class Forecaster(Measure):
    """A `prediction` in the outcome's own units, with the `low` to `high` that held 95% of held-out cases.

    `tx.audit` makes one from its best model, and its arguments mean the same here.
    """

    def __init__(
        self,
        blocks: Blocks,
        *,
        text: str | None = "text",
        unit: str | None = None,
        penalty: Penalty = "blocks",
        folds: Folds | None = None,
    ) -> None:
        self.blocks = blocks
        self.text = text
        self.unit = unit
        self.penalty = penalty
        self.folds = folds

    def fit(self, texts: Any, y: Any = None, *, outcome: str | Outcome = "y") -> Self:
        """Learn from a table and its `outcome`, or from texts and `y`."""
        outcome = Outcome(outcome) if isinstance(outcome, str) else outcome
        data = table_with(texts, y, self.text or "text")
        cases = cases_of(data, self.blocks, [outcome], self.text, self.unit, self.folds or Folds())
        return self.learn(cases, 0, outcome)

    def learn(self, cases: Cases, target: int, outcome: Outcome) -> Self:
        """`fit`, on cases whose features are already made."""
        check_choice("penalty", self.penalty, Penalty)
        folds, observed = self.folds or Folds(), cases.targets[target]
        blocks = [Block(cases.features[name]) for name in self.blocks]
        splits = cases.splits(folds.count, [folds.seed], np.ones(len(cases.ids), bool))
        fit, held_out = tuned_fit(blocks, observed, splits, self.penalty)
        errors = _steadied(observed.values, fit.binomial) - _steadied(held_out, fit.binomial)
        errors = errors[~np.isnan(errors)]
        # The conformal quantiles, which widen the range for few cases.
        self.errors_ = np.quantile(errors, [0.025, 0.975], method="weibull")
        self.sources_ = {name: cases.sources[name] for name in self.blocks}
        self.fit_, self.outcome_, self.cases_ = asdict(fit), outcome, len(cases.ids)
        return self

    def predict(self, data: Frame) -> Frame:
        """Forecasts from a table with the training columns: one for each row, or for each unit."""
        self._check_fitted()
        forecasts, ids = self._forecasts(as_frame(data), self.unit)
        if self.unit is None:
            return like(forecasts, data)
        forecasts = forecasts.insert_column(0, ids.alias(free_name(ids.name, forecasts.columns)))
        return to_pandas(forecasts) if is_pandas(data) else forecasts

    def describe(self) -> str:
        method = f"{METHODS[self.penalty]}, tuned by cross-validation, on {', '.join(self.blocks)}"
        if not self.__sklearn_is_fitted__():
            return f"Forecasts come from {method}."
        return (
            f"Forecasts of {self.outcome_.label} come from {method}, fitted to {self.cases_:,} cases. "
            "Each range holds the middle 95% of the errors on held-out cases."
        )

    def _restored(self) -> None:
        given = [item for block in self.blocks.values() for item in _flat(block)]
        self.sources_ = {
            name: [(source, as_given(how, given)) for source, how in block]
            for name, block in self.sources_.items()
        }

    def _score(self, texts: pl.Series) -> pl.DataFrame:
        needed = {name for block in self.sources_.values() for name, _ in block} - {self.text}
        if needed or self.unit:
            raise TextimateError(
                f'This forecaster also reads "{self.unit or min(needed)}". '
                "Give a table to its predict, or to textimate forecast."
            )
        return self._forecasts(texts.alias(self.text or "").to_frame(), None)[0]

    def _forecasts(self, data: pl.DataFrame, unit: str | None) -> tuple[pl.DataFrame, pl.Series]:
        cases, ids = identify(data, unit)
        if not cases.count:
            return pl.DataFrame(schema=dict.fromkeys(_COLUMNS, pl.Float64)), ids
        fit, options = Fit(**self.fit_), {"pooled": unit is not None, "training": False}
        matrix = np.hstack(
            [features_of(block, data, cases, **options)[0] for block in self.sources_.values()]
        )
        known = (
            has_texts(self.sources_, data, cases)
            & ~np.isnan(matrix).all(axis=1)
            & ids.is_not_null().to_numpy()
        )
        if gaps := int(np.isnan(matrix[known][:, fit.weights != 0]).any(axis=1).sum()):
            notice(f"{count_of(gaps, 'forecast')} lacked a feature, which took its training mean.")
        values = _steadied(fit.predict(matrix[known]), fit.binomial)[:, None] + [0, *self.errors_]
        if fit.binomial:
            values = np.sin(values.clip(0, np.pi / 2)) ** 2
        values = np.exp(values) if self.outcome_.log else values
        return spread(pl.DataFrame(values, _COLUMNS, orient="row"), pl.Series(known)), ids


def _flat(block: Any) -> list[Any]:
    return [item for part in block for item in _flat(part)] if isinstance(block, list | tuple) else [block]


def _steadied(values: Array, binomial: bool) -> Array:
    """On the arcsine scale, a share's errors are about as large at any level."""
    return np.arcsin(np.sqrt(values)) if binomial else values
