"""Transforms that learn constants from the data: splines, polynomials, centring and scaling."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from textimate.core.errors import TextimateError
from textimate.core.frames import Array

MAX_COLUMNS = 100


@dataclass(frozen=True)
class Basis:
    learn: Callable[..., dict[str, Any]]
    """From the finite values and the call's settings, constants that JSON can hold."""
    apply: Callable[[Array, dict[str, Any]], Array]


def _learn_spline(values: Array, df: int | None = None, degree: int = 3) -> dict[str, Any]:
    """Inner knots at quantiles and no intercept column, as in R's splines::bs."""
    df = degree if df is None else df
    _check_size("bs", values, df, least=max(degree, 1))
    edges = np.quantile(values, np.linspace(0, 1, df - degree + 2)).tolist()
    return {"knots": edges[:1] * degree + edges + edges[-1:] * degree, "degree": degree}


def _spline(values: Array, learned: dict[str, Any]) -> Array:
    """Cox and de Boor's recursion. A value beyond the outer knots counts as the nearest one."""
    knots = np.array(learned["knots"])
    points = np.clip(values, knots[0], np.nextafter(knots[-1], -np.inf))[:, None]
    columns = ((knots[:-1] <= points) & (points < knots[1:])).astype(float)
    for degree in range(1, learned["degree"] + 1):
        spans = knots[degree:] - knots[:-degree]
        rise = (points - knots[:-degree]) / np.where(spans > 0, spans, np.inf)
        columns = (rise * columns)[:, :-1] + ((1 - rise) * columns)[:, 1:]
    return columns[:, 1:]


def _learn_polynomials(values: Array, degree: int = 1) -> dict[str, Any]:
    """The three-term recurrence of orthonormal polynomials, which R's poly gives too."""
    _check_size("poly", values, degree, least=1)
    before, current = np.zeros(len(values)), np.full(len(values), len(values) ** -0.5)
    centres, norms = [], [len(values) ** 0.5]
    for _ in range(degree):
        centres.append(float(values @ current**2))
        following = (values - centres[-1]) * current - norms[-1] * before
        norms.append(float(np.linalg.norm(following)))
        before, current = current, following / norms[-1]
    return {"centres": centres, "norms": norms}


def _polynomials(values: Array, learned: dict[str, Any]) -> Array:
    norms = learned["norms"]
    columns = [np.zeros(len(values)), np.full(len(values), 1 / norms[0])]
    for step, centre in enumerate(learned["centres"]):
        columns.append(((values - centre) * columns[-1] - norms[step] * columns[-2]) / norms[step + 1])
    return np.column_stack(columns[2:])


def _learn_scale(values: Array) -> dict[str, Any]:
    _check_size("scale", values, 1, least=1)
    return {"mean": float(values.mean()), "sd": float(values.std(ddof=1))}


def _standardize(values: Array, learned: dict[str, Any]) -> Array:
    return (values - learned["mean"]) / learned["sd"]


def _check_size(function: str, values: Array, columns: int, least: int) -> None:
    if not isinstance(columns, int) or not least <= columns <= MAX_COLUMNS:
        raise TextimateError(
            f"{function}() takes a whole number from {least} to {MAX_COLUMNS}, not {columns}."
        )
    if len(np.unique(values)) <= columns:
        raise TextimateError(f"{function}() needs more than {columns} distinct values in its column.")


BASES = {
    "bs": Basis(_learn_spline, _spline),
    "poly": Basis(_learn_polynomials, _polynomials),
    "center": Basis(lambda values: {"mean": float(values.mean()), "sd": 1.0}, _standardize),
    "scale": Basis(_learn_scale, _standardize),
}
