"""The values that a measured regressor may take in each row, each with its chance.

A model's equations are averaged over these values rather than taken at one guess, so transforms and
interactions of a measured variable need no case of their own.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.stats.expressions import as_numbers, is_labels
from textimate.stats.recalibration import Guess

MAX_COMBINATIONS = 256
MAX_ROWS = 100_000_000


@dataclass(frozen=True)
class Possibilities:
    values: Sequence[pl.Series]
    chances: Sequence[Array]
    leverage: Array


def possibilities(
    human: pl.Series, coded: Array, guess: Callable[[Array], Guess], categorical: bool
) -> Possibilities:
    """Every class of a categorical variable, and two points around the guess for a numeric one."""
    if categorical or is_labels(human):
        return _classes(human, coded, guess)
    codes = as_numbers(human)[coded]
    guessed = guess(codes)
    low, high = np.full(len(human), codes.min()), np.full(len(human), codes.max())
    if ((codes > low[0]) & (codes < high[0])).any():
        # The points keep the guess's mean, and stay inside the coded range, where transforms are defined.
        spread = np.sqrt(np.mean((codes - guessed.values[coded]) ** 2))
        low, high = np.maximum(guessed.values - spread, low), np.minimum(guessed.values + spread, high)
    upper = (guessed.values - low) / np.maximum(high - low, 1e-300)
    return Possibilities(
        [pl.Series(human.name, low), pl.Series(human.name, high)], [1 - upper, upper], guessed.leverage
    )


def expand(
    frame: pl.DataFrame, measured: Sequence[Possibilities], coded: Array
) -> tuple[pl.DataFrame, Array]:
    """The frame once for each combination of values, then the coded rows; and the combinations' chances."""
    count = math.prod(len(variable.values) for variable in measured)
    if count > MAX_COMBINATIONS or count * frame.height > MAX_ROWS:
        raise TextimateError(
            f"The measured regressors have {count:,} combinations of classes for each of {frame.height:,} rows. The "
            f"limits are {MAX_COMBINATIONS} combinations and {MAX_ROWS:,} in all. Merge classes, or use fewer."
        )
    choices = list(itertools.product(*(zip(v.values, v.chances, strict=True) for v in measured)))
    copies = [frame.with_columns(values for values, _ in choice) for choice in choices]
    chances = np.array([math.prod(chance for _, chance in choice) for choice in choices])
    return pl.concat([*copies, frame[coded]], how="vertical_relaxed"), chances


def _classes(human: pl.Series, coded: Array, guess: Callable[[Array], Guess]) -> Possibilities:
    codes = human.gather(coded)
    classes = codes.unique().sort()
    if len(classes) > MAX_COMBINATIONS:
        raise TextimateError(
            f'"{human.name}" has {len(classes):,} classes, past the limit of {MAX_COMBINATIONS}.'
        )
    guesses = [guess(as_numbers(codes == label)) for label in classes[: 1 if len(classes) == 2 else None]]
    chances = np.array([guessed.values for guessed in guesses])
    chances = np.array([chances[0], 1 - chances[0]]) if len(classes) == 2 else chances + 1e-9
    values = [classes.new_from_index(index, len(human)) for index in range(len(classes))]
    return Possibilities(
        values, list(chances / chances.sum(axis=0)), np.min([g.leverage for g in guesses], axis=0)
    )
