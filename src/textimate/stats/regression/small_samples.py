"""Intervals that still cover when few coded rows, cases or clusters decide a term."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from textimate.core.frames import Array
from textimate.stats.groups import Grouping
from textimate.stats.intervals import share_sizes, unseen_variance
from textimate.stats.recalibration import is_binary
from textimate.stats.regression.model import Fit
from textimate.stats.regression.solve import orthonormal_basis, times

ENOUGH = 10
"""Coded rows, or coded cases of a class, below which a term is named in a caution."""
_MANY_CLUSTERS = 2_000
_LEAST_DF = 1.5


def with_small_sample_care(fit: Fit, coded: Array, lever: Array, codes: Array, errors: Array | None) -> Fit:
    """Set each term's degrees of freedom and variance by the coded rows that decide it.

    `lever` is how far a unit of error in each coded row moves each term. `codes` are the outcomes of those
    rows, and `errors` their distance from the guesses, or None where the outcome is not measured.
    """
    estimates, dependence = fit.estimates, fit.sample.dependence
    squares = lever**2
    total = squares.sum(axis=0) + 1e-300
    # Satterthwaite's degrees of freedom, as Bell and McCaffrey (2002) apply them to a sandwich.
    rows = 1 / (np.sum((squares / total) ** 2, axis=0) + 1e-300)
    df, scale = rows - 1, np.ones(len(rows))
    if groups := dependence.fewest:
        df = np.minimum(df, groups.count - 1)
        if dependence.clusters:
            seen, cluster_df = cluster_support(lever, groups.take(coded))
            scale = np.sqrt(np.maximum((1 - 1 / groups.count) / seen, 1))
            df = np.minimum(df, cluster_df)
    covariance = estimates.covariance * np.outer(scale, scale)
    df = np.where(df < _LEAST_DF, np.nan, df)
    estimated, sizes = ~np.isnan(estimates.values), None
    cautions = [
        *fit.cautions,
        *_few_rows(fit, estimated & np.isnan(df), estimated & (rows < ENOUGH) & ~np.isnan(df)),
    ]
    if errors is not None and is_binary(codes):
        padding = unseen_variance(lever, codes[:, None], errors[:, None], lambda terms: terms.sum(axis=0))
        if fit.model.family == "linear" and not fit.sample.effects:
            found = share_sizes(estimates.values, np.diag(covariance), padding, 1 / total)
            sizes = np.where(_is_share(lever), found, np.nan)
        spread = np.sqrt(padding / total)
        covariance = covariance + (lever.T @ lever) * np.outer(spread, spread)
        cautions += _few_cases(fit, squares / total, codes, estimated & ~np.isnan(df))
    estimates = replace(estimates, covariance=covariance, df=df, share_sizes=sizes)
    return replace(fit, estimates=estimates, influence=fit.influence * scale, cautions=cautions)


def cluster_support(lever: Array, groups: Grouping) -> tuple[Array, Array]:
    """For each term, the part of its variance that sums of residuals by cluster show, and its df.

    Both are Bell and McCaffrey's (2002), under independent errors of equal variance.
    """
    terms = lever.shape[1]
    seen, df = np.ones(terms), np.full(terms, groups.count - 1.0)
    if groups.count > _MANY_CLUSTERS or terms**2 * len(lever) > 5e7:
        sums = groups.sums(lever * lever)
        return seen, np.minimum(df, sums.sum(axis=0) ** 2 / (np.sum(sums**2, axis=0) + 1e-300))
    columns = times(lever, orthonormal_basis(lever)[0])
    for term in np.flatnonzero(lever.any(axis=0)):
        unit = lever[:, term] / np.linalg.norm(lever[:, term])
        own, fitted = groups.sums(unit**2), groups.sums(columns * unit[:, None])
        lost = np.sum(fitted**2, axis=1)
        seen[term] = max(1 - lost.sum(), 1e-6)
        second = own @ own - 2 * own @ lost + np.sum((fitted.T @ fitted) ** 2)
        shown = seen[term] ** 2 / max(second, 1e-12)
        # A term that one cluster decides hides its error there, however many other clusters it touches.
        df[term] = min(shown, 2 / (own @ own)) if own.max() < 0.8 else 1
    return seen, df


def _is_share(lever: Array) -> Array:
    return (lever.min(axis=0) > -1e-9) & (np.abs(lever.sum(axis=0) - 1) < 1e-6)


def _few_rows(fit: Fit, withheld: Array, thin: Array) -> list[str]:
    cautions = []
    if withheld.any():
        units = "coded rows or clusters" if fit.sample.dependence.clusters else "coded rows"
        cautions.append(
            f"One or two {units} decide {fit.model.named(withheld)}, too few for an interval. "
            f"Code at least {ENOUGH} more of the rows that the term compares, or merge small groups."
        )
    if thin.any():
        cautions.append(
            f"Fewer than {ENOUGH} coded rows decide {fit.model.named(thin)}. The interval is widened to "
            "allow for that."
        )
    return cautions


def _few_cases(fit: Fit, parts: Array, codes: Array, shown: Array) -> list[str]:
    """Count the rarer class among the rows that carry a term's variance."""
    carrying = parts > 0.02 * np.sum(parts**2, axis=0)
    rows, ones = carrying.sum(axis=0), codes @ carrying
    cases = np.minimum(ones, rows - ones)
    rare = shown & (cases < ENOUGH)
    if not rare.any():
        return []
    more = np.max((rows * (ENOUGH / np.maximum(cases, 1) - 1))[rare])
    return [
        f"Fewer than {ENOUGH} coded cases of the rarer class lie behind {fit.model.named(rare)}. The "
        f"interval is widened to allow for that. About {np.ceil(more / 10) * 10:,.0f} more coded rows "
        f"there would give {ENOUGH}."
    ]
