"""What each topic of a supervised model says about the outcome."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from textimate.core.frames import Array
from textimate.core.notices import count_of
from textimate.core.results import Result
from textimate.core.sections import Section, format_cell
from textimate.stats.intervals import estimate_table, two_sided_p
from textimate.stats.sandwich import Dependence, sandwich

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class OutcomeWeights(Result):
    """A topic's weight is the expected outcome of a text all about it. `p_value` is against the mean."""

    topics: Sequence[str]
    outcome: str
    values: Array = field(repr=False)
    errors: Array = field(repr=False)
    mean: float
    n_texts: int
    r_squared: float
    """Of predictions for texts whose outcome the model had not seen."""

    def tidy(self) -> pl.DataFrame:
        df = self.n_texts - len(self.topics)
        p_values = two_sided_p(self.values - self.mean, self.errors, df)
        table = estimate_table(self.topics, self.values, self.errors, df)
        return table.with_columns(pl.Series("p_value", p_values, nan_to_null=True))

    def sections(self) -> list[Section]:
        low, high = (self.topics[int(place)] for place in (self.values.argmin(), self.values.argmax()))
        finding = f"The topics do not predict {self.outcome} for texts that the model had not seen."
        if self.r_squared >= 0.005:
            finding = (
                f"The topics explain {self.r_squared:.0%} of the variance of {self.outcome} in texts whose "
                f"outcome the model had not seen. It is highest with {high} and lowest with {low}."
            )
        note = (
            "A weight is the expected outcome of a text that is all about one topic, so it can lie beyond "
            f"the scale. The mean of {count_of(self.n_texts, 'text')} is {format_cell(self.mean)}, which "
            "p_value tests against. The 95% intervals take the topics as found, and show association, not "
            "cause."
        )
        return [
            Section("Topics and the outcome", finding, [self._chart], {"Topic weights": self.tidy()}, [note])
        ]

    def _chart(self) -> Figure:
        from textimate.core.charts import interval_chart

        return interval_chart(self.tidy().sort("estimate", descending=True), self.outcome, line=self.mean)


def ridge_weights(shares: Array, values: Array) -> Array:
    """Least squares, with a slight pull toward the mean that steadies a topic that few texts have."""
    mean = values.mean() if len(values) else 0.0
    return mean + np.linalg.solve(
        shares.T @ shares + 0.1 * np.eye(shares.shape[1]), shares.T @ (values - mean)
    )


def outcome_weights(shares: Array, values: Array, predictions: Array) -> dict[str, Any]:
    """The figures of `OutcomeWeights`, from shares and predictions that were made blind to each outcome."""
    weights = ridge_weights(shares, values)
    bread = np.linalg.inv(shares.T @ shares + 1e-9 * np.eye(len(weights)))
    factor = Dependence().small_sample(*shares.shape)[0]
    covariance = factor * sandwich(shares @ bread * (values - shares @ weights)[:, None], Dependence())
    return {
        "values": weights,
        "errors": np.sqrt(np.diag(covariance)),
        "mean": float(values.mean()),
        "n_texts": len(values),
        "r_squared": float(1 - np.mean((values - predictions) ** 2) / values.var()),
    }
