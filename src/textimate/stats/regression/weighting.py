"""The coded rows' weights, adjusted so that they reproduce what is known about all the rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from textimate.core.frames import Array
from textimate.stats.regression.coding import Coding
from textimate.stats.regression.solve import orthonormal_basis, times


class Balance:
    """Regression weights for a sample, and their variance (Särndal, Swensson and Wretman 1989).

    A group that happens to get few coded rows then counts them for more and gets a wider interval, where
    plain inverse chances would give it a narrower one.
    """

    def __init__(self, known: Sequence[Array], coding: Coding, weights: Array) -> None:
        self.coded, self.known, self.row_weights = coding.rows, known, weights
        self.fitting = coding.weights * weights[self.coded]
        sampled = np.array([np.ones(len(self.coded)), *(column[self.coded] for column in known)]).T
        self.basis = orthonormal_basis(sampled, self.fitting)[0]
        self.columns = times(sampled, self.basis)
        totals = np.array([weights.sum(), *(weights @ column for column in known)]) @ self.basis
        self.weights = coding.weights * (1 + self.columns @ (totals - self.fitting @ self.columns))
        self.leverage = np.minimum(self.fitting * np.sum(self.columns**2, axis=1), 0.99)

    def influence(self, guessed: Array, surprises: Array, guess_leverage: Array) -> tuple[Array, Array]:
        """Each row's influence, and the variance that comes from coding only some rows.

        `guessed` is every row's influence at its guess, and `surprises` is what each coded row's code
        changes in it. The part of the surprises that the known columns explain is no noise: the weights
        take it out. What is left is scaled as in HC2, unless leaving the row out of its guess already has.
        """
        explained = self.columns.T @ (surprises * self.fitting[:, None])
        scale = (1 - np.minimum(guess_leverage, self.leverage)) / np.sqrt(1 - self.leverage)
        noise = (surprises - self.columns @ explained) * scale[:, None]
        slopes = self.basis @ explained
        influence = guessed + slopes[0]
        if self.known:
            influence += times(np.array(self.known).T, slopes[1:])
        influence[self.coded] += noise * self.weights[:, None]
        influence *= self.row_weights[:, None]
        spread = self.weights * (self.weights - 1) * self.row_weights[self.coded] ** 2
        return influence, spread.clip(0) @ noise**2
