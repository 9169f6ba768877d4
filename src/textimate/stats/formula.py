"""Design matrices from formulas, with a frozen specification that rebuilds them for new data."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError, suggest
from textimate.core.frames import Array
from textimate.core.labels import label_key, tidy_labels
from textimate.stats.expressions import Labels, evaluate, learned, variables_in
from textimate.stats.formula_syntax import Term, parse_terms

INTERCEPT = "Intercept"
MAX_COLUMNS = 2_000
MAX_CELLS = 500_000_000

Part: TypeAlias = tuple[str, int]
"""An expression and one of its columns: a level of a factor, or a function of a basis."""


@dataclass(frozen=True)
class Design:
    """All that a design matrix learned from its data. `to_dict` gives it in values that JSON can hold."""

    names: tuple[str, ...]
    columns: tuple[tuple[Part, ...], ...]
    """For each name, the parts whose product it is."""
    levels: Mapping[str, list[str]]
    """For each categorical expression, its levels with the reference first."""
    state: Mapping[str, Any]
    """Spline knots and other learned constants."""

    @classmethod
    def fit(cls, terms: str | tuple[Term, ...], data: pl.DataFrame, *, absorbed: bool = False) -> Design:
        """Learn from a right-hand side such as "~ party + bs(day, 5)". Missing values are passed over.

        With `absorbed`, fixed effects stand in for the intercept.
        """
        terms = parse_terms(terms) if isinstance(terms, str) else terms
        state: dict[str, Any] = {}
        values = {part: learned(part, data, state) for part in dict.fromkeys(itertools.chain(*terms))}
        levels = {part: levels_of(value) for part, value in values.items() if isinstance(value, Labels)}
        named: dict[tuple[Part, ...], str] = {}
        for block in _blocks(terms, levels, absorbed):
            choices = [_choices(part, values[part], levels.get(part), full) for part, full in block.items()]
            if len(named) + math.prod(map(len, choices)) > MAX_COLUMNS:
                raise TextimateError(
                    f"{':'.join(block)} takes the model past the limit of {MAX_COLUMNS:,} columns. Put a "
                    'factor with many levels after "|" as a fixed effect, and check that numbers are not '
                    "stored as text."
                )
            for reverse in itertools.product(*choices[::-1]):
                parts = reverse[::-1]
                named[tuple(part for part, _ in parts)] = ":".join(name for _, name in parts) or INTERCEPT
        return cls(tuple(named.values()), tuple(named), levels, state)

    @property
    def variables(self) -> tuple[str, ...]:
        """The columns of the data that `matrix` reads."""
        return tuple(dict.fromkeys(name for part in self.expressions for name in variables_in(part)))

    def uses(self, variables: Collection[str]) -> Array:
        """For each column of the matrix, whether it depends on any of `variables`."""
        touched = {part for part in self.expressions if set(variables_in(part)) & set(variables)}
        return np.array([any(part in touched for part, _ in parts) for parts in self.columns], bool)

    def only(self, kept: Array) -> Design:
        """The design of the columns where `kept` is true."""
        names = tuple(itertools.compress(self.names, kept))
        columns = tuple(itertools.compress(self.columns, kept))
        return replace(self, names=names, columns=columns)

    def matrix(self, data: pl.DataFrame) -> Array:
        """Rows by columns, with NaN wherever a missing value enters. An unknown level is refused."""
        if data.height * len(self.columns) > MAX_CELLS:
            raise TextimateError(
                f"{data.height:,} rows by {len(self.columns):,} columns is past the limit of {MAX_CELLS:,} "
                'cells. Put a factor with many levels after "|" as a fixed effect.'
            )
        values = {part: self._values(part, data) for part in self.expressions}
        matrix = np.empty((data.height, len(self.columns)), order="F")
        for target, parts in zip(matrix.T, self.columns, strict=True):
            with np.errstate(invalid="ignore"):
                factors = [self._column(part, values[part], index) for part, index in parts]
                target[:] = reduce(np.multiply, factors) if factors else 1
        return matrix

    def to_dict(self) -> dict[str, Any]:
        columns = [[list(part) for part in parts] for parts in self.columns]
        return asdict(self) | {"names": list(self.names), "columns": columns}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Design:
        columns = tuple(tuple((part, index) for part, index in parts) for parts in saved["columns"])
        return cls(tuple(saved["names"]), columns, saved["levels"], saved["state"])

    @property
    def expressions(self) -> list[str]:
        return list(dict.fromkeys(part for parts in self.columns for part, _ in parts))

    def _column(self, part: str, value: Array, index: int) -> Array:
        if part in self.levels:
            return np.where(value < 0, np.nan, value == index)
        return value[:, index] if value.ndim == 2 else value

    def _values(self, part: str, data: pl.DataFrame) -> Array:
        value = evaluate(part, data, dict(self.state))
        if part in self.levels:
            series = value.series if isinstance(value, Labels) else pl.Series(part, value, nan_to_null=True)
            return level_codes(series, self.levels[part])
        if isinstance(value, Labels):
            raise TextimateError(f"{part} held numbers when the model was fitted, but now holds labels.")
        return value


def levels_of(labels: Labels) -> list[str]:
    """The levels that occur: in an Enum's own order or else sorted, with the reference first."""
    series = tidy_labels(labels.series)
    series = series.cast(pl.String) if series.dtype == pl.Categorical else series
    levels = [level_name(level) for level in series.drop_nulls().unique().sort()]
    if series.dtype == pl.String:
        levels.sort(key=label_key)
    if labels.reference is not None:
        wanted = label_key(level_name(labels.reference))
        if wanted not in map(label_key, levels):
            raise TextimateError(
                f'"{series.name}" has no level "{labels.reference}". {suggest(wanted, levels)}'
            )
        levels.sort(key=lambda level: label_key(level) != wanted)
    return levels


def level_name(level: object) -> str:
    return str(int(level) if isinstance(level, float) and level.is_integer() else level)


def level_codes(series: pl.Series, levels: list[str]) -> Array:
    """Each row's place in `levels`, whatever its case and spacing, and -1 where it is missing."""
    places = {"": -1} | {label_key(level): place for place, level in enumerate(levels)}
    series = series.cast(pl.String) if series.dtype in (pl.Categorical, pl.Enum) else series
    seen = series.drop_nulls().unique()
    keys = [label_key(level_name(level)) for level in seen]
    if unknown := sorted(set(keys) - set(places)):
        raise TextimateError(
            f'"{series.name}" holds "{unknown[0]}", which the model has not seen. '
            f"{suggest(unknown[0], levels)}"
        )
    if not keys:
        return np.full(len(series), -1)
    return series.replace_strict(
        seen, [places[key] for key in keys], default=-1, return_dtype=pl.Int32
    ).to_numpy()


def _blocks(terms: tuple[Term, ...], factors: Collection[str], absorbed: bool) -> Iterator[dict[str, bool]]:
    """Each term as blocks of columns that earlier terms do not span, by the rule that patsy set out.

    A block maps its expressions to whether a factor keeps all its levels, or leaves out its reference.
    """
    spanned: set[frozenset[str]] = {frozenset()} if absorbed else set()
    for term in terms:
        labelled = [part for part in term if part in factors]
        numeric = {part: True for part in term if part not in factors}
        blocks: list[dict[str, bool]] = []
        for size in range(len(labelled) + 1):
            for subset in itertools.combinations(labelled, size):
                if (key := frozenset((*subset, *numeric))) not in spanned:
                    spanned.add(key)
                    blocks.append(numeric | dict.fromkeys(subset, False))
        while _merge_one(blocks):
            pass
        yield from ({part: block[part] for part in term if part in block} for block in blocks)


def _merge_one(blocks: list[dict[str, bool]]) -> bool:
    """A block, and the same block times a factor without its reference, are that factor in full."""
    for smaller, larger in itertools.combinations(blocks, 2):
        extra = larger.keys() - smaller.keys()
        if len(extra) == 1 and smaller.items() <= larger.items() and not larger[part := extra.pop()]:
            larger[part] = True
            blocks.remove(smaller)
            return True
    return False


def _choices(
    part: str, value: Array | Labels, levels: list[str] | None, full: bool
) -> list[tuple[Part, str]]:
    name = part.strip("`") if part[0] == "`" else part
    if levels is not None:
        if len(levels) < 2 and not full:
            raise TextimateError(f"{part} has only one level, so there is nothing to compare. Leave it out.")
        mark = "" if full else "T."
        return [
            ((part, index), f"{name}[{mark}{level}]") for index, level in enumerate(levels) if full or index
        ]
    if isinstance(value, np.ndarray) and value.ndim == 2:
        return [((part, index), f"{name}[{index + 1}]") for index in range(value.shape[1])]
    return [((part, 0), name)]
