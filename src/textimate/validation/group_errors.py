"""Whether a measure errs differently in some groups of texts, which would bias a comparison of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from textimate.core.frames import Array
from textimate.core.notices import collected_notices, count_of, notice
from textimate.stats.bootstrap import Bootstrap
from textimate.stats.groups import grouping
from textimate.stats.intervals import estimate_table
from textimate.stats.multiple import benjamini_hochberg
from textimate.stats.regression.estimates import Estimates, WaldTest
from textimate.stats.sandwich import Dependence, sandwich
from textimate.validation.accuracy import Design
from textimate.validation.pairing import Pair
from textimate.validation.regression import regress

FEWEST_TEXTS = 10


def errors_by_group(
    pairs: Sequence[Pair], groups: Mapping[str, pl.Series], asked: Sequence[str], design: Design
) -> pl.DataFrame:
    """Each group's mean error less that of the other texts, with q-values over the whole table."""
    rows = []
    for name, labels in groups.items():
        small = labels.alias("group").value_counts().filter(pl.col("count") < FEWEST_TEXTS).height
        if small and name in asked:
            notice(
                f'Errors were not tested in {count_of(small, "group")} of "{name}" with under '
                f"{FEWEST_TEXTS} coded texts."
            )
        for pair in pairs:
            bootstrap = design.over(pair.code, pair.judged)
            for group, inside in _testable(labels, pair.judged):
                for label, term, errors in _errors(pair):
                    names = {
                        "measure": pair.measure,
                        "code": pair.code,
                        "by": name,
                        "group": group,
                        "label": label,
                    }
                    rows += [names | row for row in _contrast(term, errors, inside, bootstrap)]
    table = pl.DataFrame(rows, infer_schema_length=None)
    return table.with_columns(q_value=benjamini_hochberg(table["p_value"])).fill_nan(None) if rows else table


def joint_tests(pairs: Sequence[Pair], groups: Mapping[str, pl.Series], design: Design) -> pl.DataFrame:
    """Where there are three groups or more, one F test that they all have the same mean error."""
    rows = []
    for (name, labels), pair in product(groups.items(), pairs):
        members = [inside for _, inside in _testable(labels, pair.judged)]
        bootstrap = design.over(pair.code, pair.judged)
        for label, term, errors in _errors(pair) if len(members) > 2 else ():
            if test := _all_alike(errors, np.array(members).T, bootstrap):
                names = {"measure": pair.measure, "code": pair.code, "by": name, "label": label, "term": term}
                rows.append(names | {"groups": len(members), "f": test.statistic, "p_value": test.p_value})
    table = pl.DataFrame(rows, infer_schema_length=None)
    return table.with_columns(q_value=benjamini_hochberg(table["p_value"])) if rows else table


def _all_alike(errors: Array, members: Array, bootstrap: Bootstrap) -> WaldTest | None:
    used = members.any(axis=1) & (bootstrap.weights > 0)
    errors, members, weights = errors[used], members[used], bootstrap.weights[used]
    units = grouping(np.arange(len(errors)) if bootstrap.clusters is None else bootstrap.clusters[used])
    sizes, groups = (units.sums(members.astype(float)) > 0).sum(axis=0), members.shape[1]
    if not np.ptp(errors) or sizes.min() < 2 or units.count <= groups:
        return None
    shares = members * weights[:, None] / (weights @ members)
    means = errors @ shares
    influence = shares * (errors[:, None] - means) * np.sqrt(sizes / (sizes - 1))
    covariance = sandwich(influence, Dependence((units,)))
    # The same floor as in `_contrast`.
    pooled = np.cov(errors, aweights=weights) * (shares**2).sum(axis=0)
    covariance += np.diag((pooled - np.diag(covariance)).clip(0))
    # Hotelling's scaling allows for a covariance that few units have estimated.
    df = min(units.count - groups + 1, float(np.sum(sizes - 1)))
    covariance *= (df + groups - 2) / df
    estimates = Estimates(("",) * groups, means, covariance, np.full(groups, float(df)))
    return estimates.wald(np.diff(np.eye(groups), axis=0))


def _testable(labels: pl.Series, judged: Array) -> Iterator[tuple[str, Array]]:
    levels = labels.filter(judged).unique().sort().cast(pl.String).to_list()
    for level in levels[1:] if len(levels) == 2 else levels:
        inside = (labels == level).to_numpy() & judged
        if FEWEST_TEXTS <= inside.sum() <= judged.sum() - FEWEST_TEXTS:
            yield level, inside


def _errors(pair: Pair) -> Iterator[tuple[str | None, str, Array]]:
    """The measure less the human code, then its size. A probability counts as it would enter a regression."""
    if not pair.labels:
        yield None, "signed_error", pair.called - pair.truth
        yield None, "absolute_error", abs(pair.called - pair.truth)
        return
    said = pair.scores if pair.scores is not None and pair.gives_probabilities else pair.one_hot(pair.called)
    for k in (1,) if pair.is_binary else range(len(pair.labels)):
        yield pair.labels[k], "signed_error", said[:, k] - (pair.truth == k).astype(float)
    yield None, "error_rate", (pair.called != pair.truth).astype(float)


def _contrast(term: str, errors: Array, inside: Array, bootstrap: Bootstrap) -> list[dict[str, Any]]:
    used = bootstrap.weights > 0
    errors, inside, weights = errors[used], inside[used], bootstrap.weights[used]
    clusters = np.arange(len(errors)) if bootstrap.clusters is None else bootstrap.clusters[used]
    units = min(len(np.unique(clusters[side])) for side in (inside, ~inside))
    if not np.ptp(errors) or units < 2:
        return []
    data = pl.DataFrame(
        {"error": errors, "inside": inside.astype(float), "weight": weights, "unit": clusters}
    )
    with collected_notices():  # They would speak of this helper table's columns, which the user never sees.
        fit = regress(
            "error ~ inside", data, weights="weight", cluster=None if bootstrap.clusters is None else "unit"
        )
    difference, robust = fit.tidy().filter(pl.col("term") == "inside").select("estimate", "std_error").row(0)
    # A small group that happens to hold no error has no variance of its own, and would always seem to differ.
    # So the standard error is at least what it would be if errors were spread alike in both.
    shares = [weights[side] / weights[side].sum() for side in (inside, ~inside)]
    pooled = np.sqrt(np.cov(errors, aweights=weights) * sum((share**2).sum() for share in shares))
    test = estimate_table([term], np.array([difference]), np.array([max(robust or 0, pooled)]), units - 1)
    means = {"in_group": shares[0] @ errors[inside], "elsewhere": shares[1] @ errors[~inside]}
    return [{"term": term, "texts": int(inside.sum()), **means, **test.row(0, named=True)}]
