"""How a structural topic model's shares vary with the covariates."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array, Frame, as_frame
from textimate.core.notices import count_of
from textimate.core.results import Result, keeps_frame_kind
from textimate.core.sections import Section, section_text
from textimate.core.threads import blocks
from textimate.measures.topics.covariates import complete_matrix
from textimate.measures.topics.starts import one_blas_thread
from textimate.measures.topics.structural import PRIOR_TEXTS, shares_of
from textimate.stats.formula import INTERCEPT, Design
from textimate.stats.intervals import estimate_table
from textimate.stats.multiple import benjamini_hochberg
from textimate.stats.sandwich import Dependence, sandwich

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEW_CLUSTERS = 20
_CHARTED_TERMS = 4
_LONGEST_TABLE = 30
_SHARE_COLUMNS = (pl.col("estimate").clip(0, 1), "std_error", pl.col("low", "high").clip(0, 1))


@dataclass(frozen=True)
class TopicEffects(Result):
    """A linear regression of each topic's share on the prevalence formula."""

    topics: Sequence[str]
    coefficients: Array = field(repr=False)
    """Topics by the design's columns."""
    covariances: Array = field(repr=False)
    design: Design = field(repr=False)
    df: float
    n_texts: int
    errors: str

    def tidy(self) -> pl.DataFrame:
        table = self._combinations(np.eye(len(self.design.names)), self.design.names)
        p_values = np.where(table["term"] == INTERCEPT, np.nan, table["p_value"].to_numpy())
        return table.with_columns(pl.Series("q_value", benjamini_hochberg(p_values), nan_to_null=True))

    @keeps_frame_kind
    def expected(self, at: Frame) -> Frame:
        """Each topic's expected share at each `row` of a table of covariates, such as a run of days."""
        rows = complete_matrix(self.design, as_frame(at))
        table = self._combinations(rows, [""] * len(rows))
        numbers = np.tile(np.arange(len(rows)), len(self.topics))
        return table.select("topic", pl.Series("row", numbers), *_SHARE_COLUMNS)

    @keeps_frame_kind
    def difference(self, first: Frame, second: Frame) -> Frame:
        """Each topic's mean expected share over the rows of `first`, less that over the rows of `second`."""
        means = [complete_matrix(self.design, as_frame(at)).mean(axis=0) for at in (first, second)]
        return self._combinations((means[0] - means[1])[None], ["difference"])

    def averages(self, data: pl.DataFrame, labels: pl.Series) -> pl.DataFrame:
        """Each topic's mean expected share over the `n` rows of `data` that have each label."""
        levels = labels.drop_nulls().value_counts(name="n").sort(labels.name)
        matrix = complete_matrix(self.design, data)
        rows = np.array(
            [matrix[labels.eq_missing(level).to_numpy()].mean(axis=0) for level in levels[labels.name]]
        )
        table = self._combinations(rows, [""] * len(rows))
        return table.select("topic", *pl.concat([levels] * len(self.topics)), *_SHARE_COLUMNS)

    def __repr__(self) -> str:
        """In a terminal, which cannot unfold the table."""
        return section_text(replace(self.sections()[0], tables={"": self.tidy()}))

    def sections(self) -> list[Section]:
        table = self.tidy()
        is_curve = pl.col("term").str.contains(r"\b(?:bs|poly)\(")
        plain = table.filter(pl.col("term") != INTERCEPT, ~is_curve)
        shown = plain["term"].unique(maintain_order=True).head(_CHARTED_TERMS).to_list() or [
            self.design.names[0]
        ]
        notes = [
            f"Estimates are differences in a topic's share, so 0.05 is 5 points. The 95% intervals are "
            f"{self.errors}, and carry the uncertainty of each text's shares. They take the topics as found. "
            "q_value allows for the number of tests. An effect is a cause only if it was assigned at random."
        ]
        tables, is_long = {"Effects on topic shares": table}, table.height > _LONGEST_TABLE
        few = "clustered" in self.errors and self.df < _FEW_CLUSTERS
        return [
            Section(
                "Effects on topic shares",
                self._finding(table.filter(pl.col("term") != INTERCEPT), plain),
                [partial(self._chart, table.filter(pl.col("term").is_in(shown)))],
                {} if is_long else tables,
                notes=notes,
                details=[Section("Every coefficient", tables=tables)] * is_long,
                cautions=[f"With only {self.df + 1:.0f} clusters, the intervals may be too narrow."] * few,
            )
        ]

    def _finding(self, tested: pl.DataFrame, plain: pl.DataFrame) -> str:
        if not tested.height:
            return f"With no covariates, these are the average shares in {count_of(self.n_texts, 'text')}."
        clear = tested.filter(pl.col("q_value") < 0.05)["topic"].n_unique()
        if not clear:
            return "No topic's share varies with the covariates by more than chance."
        finding = (
            f"In {clear} of {len(self.topics)} topics, the share varies with the covariates beyond chance."
        )
        for row in plain.filter(pl.col("q_value") < 0.05).sort("p_value").head(1).iter_rows(named=True):
            finding += (
                f" The clearest: {row['term']} goes with {100 * row['estimate']:+.3g} points of "
                f"{row['topic']} (95% interval {100 * row['low']:+.3g} to {100 * row['high']:+.3g})."
            )
        if any(":" in name for name in self.design.names):
            finding += " A term that is also in an interaction has that effect where its partner is 0."
        return finding

    def _chart(self, table: pl.DataFrame) -> Figure:
        from textimate.core.charts import interval_chart

        terms = table["term"].unique().to_list()
        axis = f"Share: {terms[0]}" if len(terms) == 1 else "Difference in share"
        return interval_chart(table, axis, label="topic", by="term")

    def _combinations(self, rows: Array, terms: Sequence[str]) -> pl.DataFrame:
        values = self.coefficients @ rows.T
        variances = np.einsum("rp,kpq,rq->kr", rows, self.covariances, rows, optimize=True)
        errors = np.sqrt(np.maximum(variances, 0))
        table = estimate_table(list(terms) * len(self.topics), values.ravel(), errors.ravel(), self.df)
        return table.select(pl.Series("topic", np.repeat(self.topics, len(rows)), dtype=pl.String), pl.all())


def regress_shares(
    basis: Array,
    means: Array,
    precision: Array,
    posterior_of: Callable[[slice], tuple[Array, Array]],
    dependence: Dependence,
) -> tuple[Array, Array, float]:
    """Each topic's coefficients on an orthonormal `basis`, their covariance, and the degrees of freedom.

    The outcome is each text's share at its posterior mode, whose averages match those of its expected
    counts. (Draws from Laplace's approximation overstate rare topics, and so shrink effects.)

    A short text's share leans on the prior, whose coefficients were estimated from the same texts. So a text
    has two influences on the regression: through its own residual, and through those coefficients. The
    second comes from the stacked estimating equations, with the observed information of Louis (1982).
    """
    (n_texts, width), free = basis.shape, len(precision)
    if n_texts <= width:
        raise TextimateError(f"{count_of(n_texts, 'text')} are too few to estimate {width} effects.")
    shares, scores = np.empty((n_texts, free + 1)), np.empty((n_texts, free))
    spread, response = np.zeros((width**2, free**2)), np.zeros((width**2, (free + 1) * free))
    with one_blas_thread():
        for texts in blocks(n_texts, max(1, 2_000_000 // max(free, width) ** 2)):
            odds, covariances = posterior_of(texts)
            shares[texts] = own = shares_of(odds)
            # How the shares follow the prior mean: the softmax's Jacobian times the posterior covariance.
            moves = own[:, :, None] * (
                np.pad(covariances, ((0, 0), (0, 1), (0, 0))) - own[:, None, :-1] @ covariances
            )
            scores[texts] = (odds - means[texts]) @ precision
            pairs = (basis[texts, :, None] * basis[texts, None, :]).reshape(len(odds), -1).T
            spread += pairs @ covariances.reshape(len(odds), -1)
            response += pairs @ moves.reshape(len(odds), -1)
        missing = _blocked(precision @ spread.reshape(width, width, free, free) @ precision)
        complete = np.kron(np.eye(width), precision) * (n_texts + PRIOR_TEXTS)
        slopes = _blocked(response.reshape(width, width, free + 1, free) @ precision) / n_texts
        feedback = (slopes @ _observed_inverse(complete, missing)).reshape(width, free + 1, width, free)

        coefficients = shares.T @ basis / n_texts
        factor, df = dependence.small_sample(n_texts, width)
        covariance = np.empty((free + 1, width, width))
        for topic in range(free + 1):
            influence = basis * (shares[:, topic] - basis @ coefficients[topic])[:, None] / n_texts
            for column in range(width):
                influence += basis[:, column, None] * (scores @ feedback[:, topic, column].T)
            covariance[topic] = factor * sandwich(influence, dependence)
    return coefficients, covariance, df


def _observed_inverse(complete: Array, missing: Array) -> Array:
    """The inverse of their difference. At least 2% of the information counts as observed in any direction."""
    whitener = np.linalg.inv(np.linalg.cholesky(complete))
    fractions, directions = np.linalg.eigh(whitener @ missing @ whitener.T)
    directions = whitener.T @ directions
    return directions / np.maximum(1 - fractions, 0.02) @ directions.T


def _blocked(parts: Array) -> Array:
    """One matrix from a grid of blocks."""
    return parts.transpose(0, 2, 1, 3).reshape(parts.shape[0] * parts.shape[2], -1)
