"""The values that measured regressors may take in each row, each with its chance.

A model's equations are averaged over these values rather than taken at one guess, so transforms and
interactions of a measured variable need no rule of their own.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.stats.expressions import as_numbers, is_labels
from textimate.stats.recalibration import Guess
from textimate.stats.regression.absorb import Absorber
from textimate.stats.regression.solve import Problem

MAX_COMBINATIONS = 256
MAX_CASES = 100_000_000


@dataclass(frozen=True)
class Possibilities:
    values: Sequence[pl.Series]
    chances: Sequence[Array]
    leverage: Array


def possibilities(
    human: pl.Series, coded: Array, guess: Callable[[Array], Guess], categorical: bool
) -> Possibilities:
    """Every class of a categorical variable, and two points around the guess for a numeric one."""
    if categorical or is_labels(human) or human.gather(coded).n_unique() <= 2:
        return _classes(human, coded, guess)
    codes = as_numbers(human.gather(coded))
    guessed = guess(codes)
    # The points keep the guess's mean, and stay inside the coded range, where transforms are defined.
    spread = np.sqrt(np.mean((codes - guessed.values[coded]) ** 2))
    low = np.maximum(guessed.values - spread, codes.min())
    high = np.minimum(guessed.values + spread, codes.max())
    upper = (guessed.values - low) / np.maximum(high - low, 1e-300)
    points = [pl.Series(human.name, low), pl.Series(human.name, high)]
    return Possibilities(points, [1 - upper, upper], guessed.leverage)


@dataclass(frozen=True)
class Cases:
    """All the rows once for each combination of possible values, and then the coded rows as coded."""

    frame: pl.DataFrame
    chances: Array
    """Combinations by rows."""
    coded: Array
    coded_weights: Array

    @classmethod
    def of(
        cls, frame: pl.DataFrame, measured: Sequence[Possibilities], coded: Array, weights: Array
    ) -> Cases:
        count = math.prod(len(variable.values) for variable in measured)
        if count > MAX_COMBINATIONS or count * frame.height > MAX_CASES:
            raise TextimateError(
                f"The measured regressors have {count:,} combinations of classes for each of "
                f"{frame.height:,} rows. The limits are {MAX_COMBINATIONS} combinations and "
                f"{MAX_CASES:,} in all. Merge classes, or use fewer measured regressors."
            )
        choices = list(itertools.product(*(zip(v.values, v.chances, strict=True) for v in measured)))
        copies = [frame.with_columns(values for values, _ in choice) for choice in choices]
        chances = np.array([math.prod(chance for _, chance in choice) for choice in choices])
        return cls(pl.concat([*copies, frame[coded]]), chances, coded, weights)

    @cached_property
    def shares(self) -> Array:
        """A row with the weight d counts 1 - d times at its possible values, and d times at its codes."""
        shares = np.append(self.chances, self.coded_weights)
        self.possible(shares)[:, self.coded] *= 1 - self.coded_weights
        return shares

    def possible(self, values: Array) -> Array:
        """A view, as combinations by rows, of the cases that are not human codes."""
        return values[: self.chances.size].reshape(self.chances.shape)

    def human(self, values: Array) -> Array:
        return values[self.chances.size :]

    def repeated(self, values: Array) -> Array:
        """A value for each row, given to each of its cases."""
        return np.concatenate([*[values] * len(self.chances), values[self.coded]])

    def expected(self, values: Array) -> Array:
        """For each row, the mean over its possible values."""
        return np.einsum("kn,kn->n", self.possible(values), self.chances)

    def corrected(self, values: Array) -> Array:
        """For each row, an unbiased estimate of the value at its true codes."""
        means = self.expected(values)
        means[self.coded] += self.coded_weights * (self.human(values) - means[self.coded])
        return means

    def absorbed(self, problem: Problem, absorb: Absorber) -> Problem:
        """Take fixed effects out of a linear problem without squaring the noise of the correction.

        Products of two rows' corrected values are unbiased, but a row's product with itself needs its
        corrected second moment. Adding each case's distance from its row's corrected value, times the root
        of 1 - leverage, puts that moment in place (compare Kline, Saggio and Sølvsten 2020).
        """
        root = np.sqrt(1 - absorb.leverage())

        def within(matrix: Array) -> Array:
            found = np.empty(matrix.shape, order="F")
            for values, target in zip(matrix.T, found.T, strict=True):
                corrected = self.corrected(values)
                rest, possible = absorb(corrected), self.possible(target)
                np.subtract(self.possible(values), corrected, out=possible)
                self.human(target)[:] = self.human(values) - corrected[self.coded]
                # A column that no measure enters leaves only rounding, which must not hide collinearity.
                scale = root * (target @ target > 1e-24 * (values @ values))
                possible *= scale
                possible += rest
                self.human(target)[:] = self.human(target) * scale[self.coded] + rest[self.coded]
            return found

        outcome = within((problem.outcome - problem.offset)[:, None])[:, 0]
        instruments = None if problem.instruments is None else within(problem.instruments)
        return Problem(outcome, within(problem.regressors), weights=problem.weights, instruments=instruments)


def _classes(human: pl.Series, coded: Array, guess: Callable[[Array], Guess]) -> Possibilities:
    codes = human.gather(coded)
    classes = codes.unique().sort()
    if len(classes) > MAX_COMBINATIONS:
        raise TextimateError(
            f'"{human.name}" has {len(classes):,} classes, past the limit of {MAX_COMBINATIONS}. Merge some.'
        )
    values = [classes.new_from_index(index, len(human)) for index in range(len(classes))]
    if len(classes) == 2:
        second = guess(as_numbers(codes == classes[1]))
        return Possibilities(values, [1 - second.values, second.values], second.leverage)
    guesses = [guess(as_numbers(codes == label)) for label in classes]
    chances = np.array([guessed.values for guessed in guesses]) + 1e-9
    leverage = np.min([guessed.leverage for guessed in guesses], axis=0)
    return Possibilities(values, list(chances / chances.sum(axis=0)), leverage)
