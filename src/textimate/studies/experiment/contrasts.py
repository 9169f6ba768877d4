"""The same regressions for any measure of the units: for all, for each subgroup, and their difference."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.core.notices import collected_notices, notice
from textimate.stats.intervals import critical_value, estimate_table, wilson
from textimate.stats.multiple import benjamini_hochberg
from textimate.stats.permutation import crossed, of_groups
from textimate.studies.experiment.design import FEWEST_IN_A_CELL, Design

Row = dict[str, Any]

EVERYONE, DIFFERENCE = "all units", "difference: "
POINTS, OWN_SCALE, LOG_POINTS = "percentage points", "own scale", "log points"
_FEW_CASES = 10
_NUMBERS = ("estimate", "std_error", "low", "high", "p_value", "low_90", "high_90", "control_mean", "df")
_SCHEMA = dict.fromkeys(("measure", "sample", "term", "scale", "note"), pl.String) | {"units": pl.Int64}
_ORDER = ("measure", "sample", "term", *_NUMBERS[:5], "scale", "units", *_NUMBERS[5:], "note")


@dataclass(frozen=True)
class Outcome:
    """`table` holds the outcome as `y`, and has a row for each of `units`, which may repeat."""

    name: str
    units: Array
    table: pl.DataFrame
    scale: str
    control: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    """For `regress`."""

    def take(self, kept: Array) -> Outcome:
        return replace(self, units=self.units[kept], table=self.table.filter(kept))


def measured(name: str, values: Array, *, count: bool = False, control: Array | None = None) -> Outcome:
    """From a value for each unit, NaN where it has none. A count gets a Poisson regression."""
    units = np.flatnonzero(np.isfinite(values))
    table = pl.DataFrame({"y": values[units].astype(np.float64)})
    if control is not None:
        table = table.with_columns(control=control[units])
    scale = LOG_POINTS if count else POINTS if np.isin(values[units], (0, 1)).all() else OWN_SCALE
    options = {"family": "poisson"} if count else {}
    return Outcome(name, units, table, scale, None if control is None else "control", options)


def arm_contrasts(
    outcome: Outcome, design: Design, arms: list[int], *, by_subgroup: bool = True
) -> pl.DataFrame:
    """Each of `arms` against the first, within blocks, with robust errors that follow the clusters."""
    outcome = outcome.take(np.isin(design.arms[outcome.units], arms))
    rows = _fit(outcome, design, arms, EVERYONE)
    subgroups, names = design.subgroups[outcome.units], design.subgroup_names if by_subgroup else []
    for number, name in enumerate(names):
        rows += _fit(outcome.take(subgroups == number), design, arms, name)
    for number, name in enumerate(names[1:], 1):
        pair = outcome.take(np.isin(subgroups, [0, number]))
        rows += _fit(pair, design, arms, f"{DIFFERENCE}{name} - {names[0]}", number)
    table = pl.DataFrame(rows, schema=_SCHEMA | dict.fromkeys(_NUMBERS, pl.Float64))
    return table.select(_ORDER).fill_nan(None)


def shown(table: pl.DataFrame) -> pl.DataFrame:
    """For a page: one row for a constant, the unit beside the measure, and no column that only repeats."""
    constant = pl.col("note").eq_missing("constant") & (pl.col("sample") == EVERYONE)
    measure = [name for name in ("text", "measure") if name in table.columns]
    table = table.filter((pl.col("sample") == EVERYONE) | ~constant.any().over(measure))
    named = pl.when(scale=OWN_SCALE).then("measure").otherwise(pl.format("{} ({})", "measure", "scale"))
    table = table.with_columns(measure=named, sample=short_samples(table))
    repeating = [name for name in ("text", "term", "role") if name in table and table[name].n_unique() == 1]
    unused = ["note"] if table["note"].is_null().all() else []
    return table.drop("low_90", "high_90", "df", "scale", *repeating, *unused)


def short_samples(table: pl.DataFrame) -> pl.Series:
    """With two subgroups, their difference needs no longer name."""
    samples = table["sample"]
    single = samples.filter(samples.str.starts_with(DIFFERENCE)).n_unique() == 1
    return samples.str.replace(f"(?s)^{DIFFERENCE}.*", "difference") if single else samples


def reading(table: pl.DataFrame) -> str:
    """What `shown` leaves out of a table."""
    terms, samples = (table[name].unique(maintain_order=True) for name in ("term", "sample"))
    differences = [name.removeprefix(DIFFERENCE) for name in samples if name.startswith(DIFFERENCE)]
    sentences = [f"Estimates compare {terms[0]}."] if len(terms) == 1 else []
    sentences += [f"The difference in effects is {differences[0]}."] if len(differences) == 1 else []
    return " ".join([*sentences, "low to high is a 95% interval, and 0.10 log points is about 10% more."])


def q_values(*families: str | pl.Expr) -> pl.Expr:
    """Benjamini and Hochberg's adjustment of `p_value`, within each family of rows."""
    adjusted = pl.col("p_value").map_batches(
        lambda p_values: pl.Series(benjamini_hochberg(p_values), nan_to_null=True), pl.Float64
    )
    return (adjusted.over(*families) if families else adjusted).alias("q_value")


def amount(row: Mapping[str, Any]) -> str:
    """An estimate as it reads in a sentence."""
    if row["scale"] == LOG_POINTS:
        return f"{np.expm1(row['estimate']):+.0%}"
    return f"{row['estimate']:+.1f} {POINTS}" if row["scale"] == POINTS else f"{row['estimate']:+.3g}"


def _fit(outcome: Outcome, design: Design, arms: list[int], label: str, subgroup: int = 0) -> list[Row]:
    """With a `subgroup` above 0, the terms are that subgroup's interactions with the arms."""
    assigned = design.arms[outcome.units]
    second = (design.subgroups[outcome.units] == subgroup) & (subgroup > 0)
    factor = 100 if outcome.scale == POINTS else 1
    base = outcome.table.filter(assigned == arms[0]).drop_nulls("y")
    common = {
        "measure": outcome.name,
        "sample": label,
        "scale": outcome.scale,
        "units": len(np.unique(outcome.units)),
    }
    if len(base) and not subgroup and "predicted" not in outcome.options:
        weights = base[outcome.options["weights"]] if "weights" in outcome.options else None
        common["control_mean"] = factor * float(np.average(base["y"], weights=weights))
    rows = [common | {"term": design.contrast(arm, arms[0])} for arm in arms[1:]]

    cells = np.searchsorted(arms, assigned) + len(arms) * second
    sizes = design.cell_sizes(outcome.units, cells, len(arms) * (2 if subgroup else 1)).reshape(-1, len(arms))
    if sizes.min() < FEWEST_IN_A_CELL:
        return [row | {"note": "too few units"} for row in rows]
    if outcome.table["y"].drop_nulls().n_unique() == 1:
        return [row | {"note": "constant"} for row in rows]
    terms = {f"arm_{arm}": assigned == arm for arm in arms[1:]}
    if subgroup:
        terms |= {f"{term}_second": values & second for term, values in terms.items()}
    try:
        values, errors, df = _regress(outcome, design, terms, cells, len(arms))
    except TextimateError as error:
        if "predicted" in outcome.options and label == EVERYONE:
            raise
        return [row | {"note": str(error)} for row in rows]
    if outcome.scale == POINTS and "predicted" not in outcome.options:
        errors = np.sqrt(errors**2 + _unseen_variance(outcome.table["y"].to_numpy(), cells, len(arms)))
    names = [str(row["term"]) for row in rows]
    table, nested = (
        estimate_table(names, factor * values, factor * errors, df, level) for level in (0.95, 0.9)
    )
    failed = pl.when(pl.col("estimate").is_null()).then(pl.lit("cannot be estimated"))
    note = failed.when(pl.col("low").is_null()).then(pl.lit("too little data for an interval"))
    table = table.with_columns(low_90=nested["low"], high_90=nested["high"], df=df, note=note)
    return [row | numbers for row, numbers in zip(rows, table.iter_rows(named=True), strict=True)]


def _regress(
    outcome: Outcome, design: Design, terms: dict[str, Array], cells: Array, arms: int
) -> tuple[Array, Array, Array]:
    """The estimates, errors and degrees of freedom of the last terms, one for each treated arm."""
    from textimate.validation.regression import regress

    units, regressors, second = outcome.units, list(terms), cells >= arms
    strata = crossed(design.randomization.blocks[units], second.astype(np.int64))
    table = outcome.table.with_columns(
        **{term: values.astype(np.float64) for term, values in (terms | {"second": second}).items()},
        stratum=strata,
        assigned_with=design.randomization.clusters[units],
    )
    regressors += [outcome.control] if outcome.control else []
    regressors += ["second"] if second.any() and not design.columns.block else []
    formula = f"y ~ {' + '.join(regressors)}{' | stratum' if design.columns.block else ''}"
    clustered = table["assigned_with"].is_duplicated().any()
    with collected_notices() as heard:
        fit = regress(
            formula, table, cluster="assigned_with" if clustered else None, **outcome.options
        ).estimates
    for message in heard if "predicted" in outcome.options else []:
        notice(f'For "{outcome.name}": {message}')
    wanted = [fit.terms.index(term) for term in list(terms)[1 - arms :]]
    values, errors, df = fit.values[wanted], fit.errors[wanted], fit.df[wanted]
    if "predicted" in outcome.options and not clustered:  # A corrected fit takes its own care.
        return values, errors, df
    widening, few = _few_clusters(design.randomization.clusters[units], cells, arms, int(strata.max()) + 1)
    return values, errors * widening, np.minimum(df, few)


def _unseen_variance(said: Array, cells: Array, arms: int) -> Array:
    """What a robust variance misses of a rare yes or no, for each treated arm against the first.

    An arm that happens to hold no case shows no variance, and would seem to differ from any larger one. So
    a cell with few cases gets the variance of the two arms' common rate, as in a score test, as far as its
    own Wilson interval allows that rate.
    """
    pairs = [[0, arm] for arm in range(1, arms)]
    sizes, cases = (np.bincount(cells, weights).reshape(-1, arms)[:, pairs] for weights in (None, said))
    own, common = cases / sizes, cases.sum(axis=2, keepdims=True) / sizes.sum(axis=2, keepdims=True)
    rate = np.clip(common, *wilson(own, sizes, critical_value(np.inf)))
    missed = (rate * (1 - rate) - own * (1 - own)).clip(0) / sizes
    return np.sum(missed * (np.minimum(cases, sizes - cases) < _FEW_CASES), axis=(0, 2))


def _few_clusters(clusters: Array, cells: Array, arms: int, strata: int) -> tuple[Array, Array]:
    """By how much the usual robust or clustered error falls short, and its degrees of freedom.

    Every cell mean and block effect uses up a cluster, not a row: with matched pairs of clusters the usual
    variance is half the true one. And a large cluster, or a unit in a small cell, hides its own error in the
    cell's mean. These are Bell and McCaffrey's (2002) terms for equally noisy cluster means, the worst case.
    """
    parts = crossed(clusters, cells)
    cell_of = of_groups(cells, parts)
    shares = np.bincount(parts) / np.bincount(cells)[cell_of]
    variance, cubes, fourths, fifths = (np.bincount(cell_of, shares**power) for power in (2, 3, 4, 5))
    # The first two moments of a cell's sum of squared cluster residuals.
    seen = variance - 2 * cubes + variance**2
    second = fourths * (1 + 4 * variance) - 4 * fifths + 2 * cubes**2 - 4 * variance**2 * cubes + variance**4

    def compared(by_cell: Array) -> Array:
        by_arm = by_cell.reshape(-1, arms).sum(axis=0)
        return by_arm[0] + by_arm[1:]

    count, rows = len(np.unique(clusters)), len(clusters)
    parameters = strata + len(seen) - len(seen) // arms
    left = max(len(shares) - parameters, 1)
    usual = count / (count - 1) * (rows - 1) / max(rows - parameters, 1)
    needed = compared(variance) / compared(seen) * (len(shares) - len(seen)) / left
    df = compared(seen) ** 2 / compared(second)
    return np.sqrt(np.maximum(needed / usual, 1)), np.minimum(df, left)
