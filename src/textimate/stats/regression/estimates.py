"""Coefficients with their covariance, and what follows from those: tables, contrasts and joint tests."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import special

from textimate.core.errors import TextimateError, suggest
from textimate.core.frames import Array
from textimate.stats.intervals import estimate_table


@dataclass(frozen=True)
class WaldTest:
    """A test that several coefficients, or combinations of them, are all zero."""

    statistic: float
    """F: the Wald statistic over the number of restrictions."""
    restrictions: int
    df: float
    p_value: float


@dataclass(frozen=True)
class Estimates:
    """A value is NaN where a term cannot be estimated, and its `df` where it has no valid interval."""

    terms: tuple[str, ...]
    values: Array
    covariance: Array
    df: Array
    share_sizes: Array | None = None
    """The effective sample size of each term that is a share, and NaN for the others."""

    @property
    def errors(self) -> Array:
        known = ~np.isnan(self.values + self.df)
        return np.where(known, np.sqrt(np.diag(self.covariance).clip(0)), np.nan)

    def table(self, level: float = 0.95) -> pl.DataFrame:
        return estimate_table(self.terms, self.values, self.errors, self.df, level, self.share_sizes)

    def without(self, withheld: Array) -> Estimates:
        return replace(self, values=np.where(withheld, np.nan, self.values))

    def combined(self, names: Sequence[str], matrix: Array) -> Estimates:
        """The combinations in the rows of `matrix`. One that needs a withheld term is withheld too."""
        needs = matrix != 0
        values = np.where(needs, self.values, 0) * matrix
        covariance = matrix @ np.nan_to_num(self.covariance) @ matrix.T
        unknown = needs.astype(float) @ np.isnan(self.covariance) @ needs.T > 0
        df = np.where(needs, self.df, np.inf).min(axis=1)
        return Estimates(tuple(names), values.sum(axis=1), np.where(unknown, np.nan, covariance), df)

    def row(self, weights: str | Mapping[str, float]) -> Array:
        """A term, or weights by term, as a row for `combined`."""
        row = np.zeros(len(self.terms))
        for term, weight in ({weights: 1.0} if isinstance(weights, str) else weights).items():
            if term not in self.terms:
                raise TextimateError(f'The model has no term "{term}". {suggest(term, self.terms)}')
            row[self.terms.index(term)] = weight
        return row

    def wald(self, matrix: Array) -> WaldTest:
        """Test that every combination in the rows of `matrix` is zero. A repeated row counts once."""
        tested = self.combined([""] * len(matrix), matrix)
        errors = tested.errors
        if not len(matrix) or not (errors > 0).all() or np.isnan(tested.covariance).any():
            raise TextimateError("The test needs terms that have a standard error, all from one outcome.")
        values, vectors = np.linalg.eigh(tested.covariance / np.outer(errors, errors))
        kept = values > 1e-12 * values[-1]
        restrictions, df = int(kept.sum()), float(tested.df.min())
        if restrictions < np.linalg.matrix_rank(matrix):
            raise TextimateError(
                "There are too few clusters or rows to test so many terms at once. Test fewer."
            )
        total = float(np.sum((tested.values / errors @ vectors[:, kept]) ** 2 / values[kept]))
        p_value = (
            special.chdtrc(restrictions, total)
            if np.isinf(df)
            else special.fdtrc(restrictions, df, total / restrictions)
        )
        return WaldTest(total / restrictions, restrictions, df, float(p_value))


def stacked(parts: Mapping[str, Estimates]) -> Estimates:
    """The estimates of one model for each class of an outcome. Covariances across classes are unknown."""
    if list(parts) == [""]:
        return parts[""]
    terms = tuple(f"{label}: {term}" for label, part in parts.items() for term in part.terms)
    covariance, start = np.full((len(terms), len(terms)), np.nan), 0
    for part in parts.values():
        block = slice(start, start := start + len(part.terms))
        covariance[block, block] = part.covariance
    sizes = [
        np.full(len(p.terms), np.nan) if p.share_sizes is None else p.share_sizes for p in parts.values()
    ]
    values, df = (
        np.concatenate([getattr(part, name) for part in parts.values()]) for name in ("values", "df")
    )
    return Estimates(terms, values, covariance, df, np.concatenate(sizes))
