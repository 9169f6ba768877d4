"""Which rows people coded, how many rows each stands for, and whether that story fits the data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import special

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.core.notices import count_of
from textimate.stats.expressions import as_numbers, is_labels
from textimate.stats.groups import Grouping, grouping

LEAST_CODED = 10
_FALSE_ALARMS = 1e-4
_CHECKED_ROWS = 100_000


@dataclass(frozen=True)
class Coding:
    rows: Array
    """The numbers of the coded rows."""
    weights: Array
    """One over each one's chance of being coded."""
    chances: Array | None = None
    """Every row's chance, where these are all known and differ."""


def coding_of(coded: Array, chances: pl.Series | None) -> Coding:
    """Without `chances`, the rows where `coded` is true count as a simple random sample."""
    rows = np.flatnonzero(coded)
    if chances is None:
        return Coding(rows, np.full(len(rows), len(coded) / max(len(rows), 1)))
    values = as_numbers(chances)
    if ((values < 0) | (values > 1 + 1e-9)).any():
        raise TextimateError(
            f'"{chances.name}" must hold chances from 0 to 1, but it runs from {np.nanmin(values):g} to '
            f"{np.nanmax(values):g}. If it holds weights or percentages, turn them into chances."
        )
    if unknown := int((~(values[rows] > 0)).sum()):
        raise TextimateError(
            f'"{chances.name}" is missing or zero on {count_of(unknown, "coded row")}. '
            "Every coded row needs its chance of being drawn."
        )
    informative = (values > 0).all() and np.ptp(values) > 0
    return Coding(rows, 1 / values[rows], values if informative else None)


def never_drawn(coded: Array, chances: pl.Series) -> Array:
    """Rows with no chance of being coded. Zeros on all the uncoded rows only mean "not drawn"."""
    values = as_numbers(chances)
    return (values == 0) & ~coded & (values[~coded] > 0).any()


def check_enough(coding: Coding, variable: str, reasons: Sequence[str] = ()) -> None:
    if len(coding.rows) < LEAST_CODED:
        raise TextimateError(
            f"There are human codes for {variable} on {count_of(len(coding.rows), 'usable row')}. A "
            f"correction needs at least {LEAST_CODED}, and works well from about 100. Code a random sample."
            + "".join(f" {reason}" for reason in reasons)
        )


def check_total(coding: Coding, rows: int, name: str) -> list[str]:
    """The weights of a random draw add up to about the number of rows."""
    total, variance = coding.weights.sum(), np.sum(coding.weights * (coding.weights - 1))
    if abs(total - rows) <= 4 * np.sqrt(variance * max(rows / total, 1)) + 1e-6 * rows:
        return []
    cause = "rows were drawn but left uncoded" if total < rows else "rows were coded that were not drawn"
    return [
        f'By "{name}", the coded rows stand for {total:,.0f} rows, but there are {rows:,}. Either the '
        f"chances are wrong or {cause}. The weights were rescaled, which is right only if that happened "
        "at random."
    ]


def check_random(coding: Coding, rows: int, variables: Mapping[str, pl.Series | Grouping]) -> list[str]:
    """Say so when a simple random sample would almost never be as lopsided as the coded rows are."""
    if len(coding.rows) == rows:
        return []
    coded = np.zeros(rows)
    coded[coding.rows] = 1
    part = slice(None, None, -(-rows // _CHECKED_ROWS))
    lopsided = [
        f'"{name}"'
        for name, values in variables.items()
        if _least_likely(coded[part], _bins(values, part)) < _FALSE_ALARMS / len(variables)
    ]
    if lopsided:
        return [
            "The coded rows cannot be a simple random sample: they differ from the rest in "
            f"{', '.join(lopsided)} far more than chance allows. The estimates may be biased. "
            "Give each row's chance of being coded as probability, or code a random sample."
        ]
    if coding.rows[-1] - coding.rows[0] < len(coding.rows):
        return [
            "The coded rows are one unbroken run of the table. They are a random sample only if the table "
            "was shuffled first."
        ]
    return []


def _bins(values: pl.Series | Grouping, part: slice) -> list[Grouping]:
    """Groups as they are; numbers in halves, in fifths, and by their tails."""
    if isinstance(values, Grouping):
        return [Grouping(values.codes[part], values.count)]
    values = values.gather_every(part.step)
    if is_labels(values):
        return [grouping(values)]
    numbers = np.nan_to_num(as_numbers(values), nan=-np.inf)
    ordered = np.sort(numbers)
    cuts = ((0.5,), (0.2, 0.4, 0.6, 0.8), (0, 0.05, 0.95))
    edges = [ordered[(np.array(at) * len(ordered)).astype(int)] for at in cuts]
    return [Grouping(np.sum(numbers > edge[:, None], axis=0), len(edge) + 1) for edge in edges]


def _least_likely(coded: Array, binnings: list[Grouping]) -> float:
    """The smallest binomial tail of any bin's coded count, with Bonferroni's correction."""
    sizes = np.concatenate([bins.sizes for bins in binnings])
    counts = np.concatenate([bins.sums(coded) for bins in binnings]).astype(np.int64)
    tests = np.count_nonzero(sizes)
    pairs = np.unique(sizes * (len(coded) + 1) + counts)
    sizes, counts = np.divmod(pairs, len(coded) + 1)
    share = coded.mean()
    tails = np.minimum(special.bdtr(counts, sizes, share), special.bdtr(sizes - counts, sizes, 1 - share))
    return float(2 * tails.min() * tests)
