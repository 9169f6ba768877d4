"""A regression on variables that people coded on some rows and a measure scored on all.

With m a row's estimating equation, g its expectation given the scores, and d the row's weight if it is
coded and else zero, the estimate solves sum(g + d (m - g)) = 0. This is design-based supervised learning
(Egami et al. 2023), with g recalibrated.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.stats.expressions import variables_in
from textimate.stats.groups import Grouping
from textimate.stats.recalibration import Evidence, Guess, is_binary, recalibrate, with_group_effects
from textimate.stats.regression.absorb import Absorber
from textimate.stats.regression.coding import Coding
from textimate.stats.regression.imputation import expand, possibilities
from textimate.stats.regression.model import Cases, Fit, Model, check_finite
from textimate.stats.regression.ordinary import fit_problem
from textimate.stats.regression.sample import Sample
from textimate.stats.regression.small_samples import ENOUGH, with_small_sample_care
from textimate.stats.regression.solve import Problem, Solution, unidentified
from textimate.stats.regression.weighting import Balance
from textimate.stats.sandwich import Dependence

CODED_PER_LEVEL = 50
"""What a logit or Poisson model needs in each level of a fixed effect, on average."""


@dataclass(frozen=True)
class Measurement:
    variables: tuple[str, ...]
    scores: Sequence[Array]
    coding: Coding


def fit_corrected(model: Model, sample: Sample, measurement: Measurement) -> Fit:
    _check_levels(model, sample, measurement.coding)
    return _Correction(model, sample, measurement).fit()


class _Correction:
    def __init__(self, model: Model, sample: Sample, measurement: Measurement) -> None:
        self.model, self.sample, self.measurement = model, sample, measurement
        self.coded = measurement.coding.rows
        self.weights = np.ones(len(sample)) if sample.weights is None else sample.weights
        self.regressors = [
            name for name in measurement.variables if name in model.formula.regressor_variables
        ]
        self.absorb = Absorber(sample.effects, sample.weights) if sample.effects else None
        self.outcome = model.outcome.values(sample.frame)
        self.codes = self.outcome[self.coded]
        self.outcome_is_measured = bool(
            set(variables_in(model.outcome.expression)) & set(measurement.variables)
        )
        self._check_outcome()
        known = self._known_columns()
        within = [self.absorb(column) for column in known] if self.absorb else known
        self.balance = Balance(within, measurement.coding, self.weights)
        self.evidence = self._evidence(known, within)
        self.coding_variance: Array | None = None

    def fit(self) -> Fit:
        guess = self._guess(self.codes) if self.outcome_is_measured else None
        if self.regressors:
            fit, solution = self._fit_expanded(guess)
            human = slice(-len(self.coded), None)
        else:
            assert guess is not None
            fit, solution = self._fit_pseudo_outcome(guess)
            human = self.coded
        fit = self._withhold_uncoded(
            replace(fit, coding_variance=self.coding_variance), solution.within[human]
        )
        lever = solution.lever[human] * (self.balance.weights * self.weights[self.coded])[:, None]
        errors = None if guess is None else self.codes - guess.values[self.coded]
        return with_small_sample_care(fit, self.coded, lever, self.codes, errors)

    def _fit_pseudo_outcome(self, guess: Guess) -> tuple[Fit, Solution]:
        """The equations are linear in the outcome, so it becomes guess + d (code - guess)."""
        errors = self.codes - guess.values[self.coded]
        outcome = guess.values.copy()
        outcome[self.coded] += self.balance.weights * errors
        problem = self.model.problem(self.sample.frame, outcome)

        def influence_of(solution: Solution) -> Array:
            if self.coding_variance is not None:  # A first stage, in which nothing is measured.
                return solution.influence(self.sample.weights)
            residuals = solution.residuals.copy()
            residuals[self.coded] -= self.balance.weights * errors
            surprises = solution.lever[self.coded] * errors[:, None]
            return self._influence(solution.lever * residuals[:, None], surprises, guess.leverage)

        problem = replace(problem, weights=self.sample.weights, effects=self.sample.effects)
        return fit_problem(self.model, self.sample, problem, influence_of)

    def _fit_expanded(self, guess: Guess | None) -> tuple[Fit, Solution]:
        """Each row counts 1 - d times at its possible values, and d times at its human codes."""
        rows, coded = len(self.sample), self.coded
        labelled = {
            name
            for design in (self.model.design, self.model.instruments)
            if design
            for part in design.levels
            for name in variables_in(part)
        }
        measured = [
            possibilities(self.sample.frame[name], coded, self._guess, name in labelled)
            for name in self.regressors
        ]
        frame, chances = expand(self.sample.frame, measured, coded)
        leverage = np.min([variable.leverage for variable in measured], axis=0)
        owners = np.concatenate([*[np.arange(rows)] * len(chances), coded])
        remainder = np.ones(rows)
        remainder[coded] -= self.balance.weights
        shares = np.concatenate([(chances * remainder).ravel(), self.balance.weights])
        outcome = np.concatenate(
            [*[self.outcome if guess is None else guess.values] * len(chances), self.codes]
        )
        problem = self.model.problem(frame, outcome)
        problem = replace(
            problem, weights=shares if self.sample.weights is None else shares * self.weights[owners]
        )
        sample, cases = self.sample, Cases(frame, owners, shares)
        if self.absorb and self.model.family == "linear":
            problem, sample = _absorbed(problem, self.absorb, cases), _clustered_by_level(sample)
        else:
            effects = tuple(Grouping(effect.codes[owners], effect.count) for effect in sample.effects)
            problem = replace(problem, effects=effects)

        def influence_of(solution: Solution) -> Array:
            each = solution.influence(None).T
            guessed = np.einsum("jkn,kn->jn", each[:, : chances.size].reshape(-1, *chances.shape), chances).T
            return self._influence(guessed, each.T[chances.size :] - guessed[coded], leverage)

        fit, solution = fit_problem(self.model, sample, problem, influence_of)
        return replace(fit, cases=cases), solution

    def _influence(self, guessed: Array, surprises: Array, leverage: Array) -> Array:
        influence, variance = self.balance.influence(guessed, surprises, leverage)
        self.coding_variance = variance if self.coding_variance is None else self.coding_variance
        return influence

    def _guess(self, codes: Array) -> Guess:
        guess = recalibrate(codes, self.evidence, len(self.sample))
        for effect in self.sample.effects:
            # Guesses that lean on each other's codes would bias a measured regressor's products.
            if not self.regressors or len(codes) >= 4 * effect.count:
                guess = with_group_effects(guess, codes, self.evidence, effect)
        return guess

    def _known_columns(self) -> list[Array]:
        """The columns of the model that no measured variable enters, apart from a constant."""
        columns: dict[str, Array] = {}
        for design in filter(None, (self.model.design, self.model.instruments)):
            known = design.only(
                ~design.uses(self.measurement.variables) & [bool(parts) for parts in design.columns]
            )
            check_finite(matrix := known.matrix(self.sample.frame), known.names)
            columns |= zip(known.names, matrix.T, strict=True)
        return [*columns.values(), *([] if self.outcome_is_measured else [self.outcome])]

    def _evidence(self, known: list[Array], within: list[Array]) -> Evidence:
        scores, coding = self.measurement.scores, self.measurement.coding
        covariates = list(within)
        if self.absorb:
            # The level means of the columns and of the scores say what a level's few coded rows cannot.
            covariates += [column - rest for column, rest in zip(known, within, strict=True)]
            covariates += [score - self.absorb(score) for score in scores[:3]]
        if coding.chances is not None:
            covariates.append(np.log(coding.chances))
        return Evidence(scores, covariates, self.coded, coding.weights * self.weights[self.coded])

    def _check_outcome(self) -> None:
        values = self.codes if self.outcome_is_measured else self.outcome
        self.model.check_outcome(values)
        is_share = self.outcome_is_measured and self.model.family == "linear" and is_binary(values)
        if values.min() == values.max() and not is_share:
            raise TextimateError(
                f'The outcome "{self.model.outcome.name}" is constant: it is {values[0]:g} on all {len(values):,} '
                f"{'coded ' if self.outcome_is_measured else ''}rows, so there is nothing to explain."
            )

    def _withhold_uncoded(self, fit: Fit, coded_regressors: Array) -> Fit:
        """The measure alone would decide a term whose rows nobody coded."""
        unseen = np.zeros(len(fit.collinear), bool)
        unseen[~fit.collinear] = unidentified(coded_regressors[:, ~fit.collinear])
        unseen &= ~np.isnan(fit.estimates.values)
        if not unseen.any():
            return fit
        caution = (
            f"The coded rows say nothing about {self.model.named(unseen)}, so no estimate is given. Code at "
            f"least {ENOUGH} rows in each group that the model compares, or merge small groups."
        )
        return replace(fit, estimates=fit.estimates.without(unseen), cautions=[*fit.cautions, caution])


def _absorbed(problem: Problem, absorb: Absorber, cases: Cases) -> Problem:
    """Take out the fixed effects without squaring the noise in a row's corrected values.

    Products of two rows' corrected values are unbiased, but a row's product with itself is not, and needs
    its corrected second moment. Adding each case's distance from its row's value, times the root of
    1 - leverage, puts that moment in place (compare Kline, Saggio and Sølvsten 2020).
    """
    owners, shares = cases.owners, cases.shares
    assert owners is not None and shares is not None
    root = np.sqrt(1 - absorb.leverage())

    def within(values: Array) -> Array:
        if values.ndim == 2:
            return np.array([within(column) for column in values.T]).T
        corrected = np.bincount(owners, values * shares)
        rest = absorb(corrected)
        spread = values - corrected[owners]
        if spread @ spread <= 1e-24 * (values @ values):
            return rest[owners]
        return rest[owners] + root[owners] * spread

    instruments = None if problem.instruments is None else within(problem.instruments)
    outcome = within(problem.outcome - problem.offset)
    return Problem(outcome, within(problem.regressors), "linear", problem.weights, (), instruments)


def _clustered_by_level(sample: Sample) -> Sample:
    """In small levels, one row's coding noise enters its neighbours' equations too."""
    largest = max(sample.effects, key=lambda effect: effect.count)
    if sample.dependence.fewest or largest.count < 50:
        return sample
    return replace(sample, dependence=Dependence((largest,)))


def _check_levels(model: Model, sample: Sample, coding: Coding) -> None:
    planned = len(coding.rows) if coding.chances is None else round(coding.chances.sum())
    for effect in sample.effects:
        if model.family != "linear" and max(len(coding.rows), planned) < CODED_PER_LEVEL * effect.count:
            raise TextimateError(
                f"A corrected {model.family} model needs {CODED_PER_LEVEL} coded rows for each level of a fixed "
                f'effect, but "{effect.name}" has {effect.count:,} levels for {len(coding.rows):,}. Fit a linear '
                "model, which is valid at any number of levels, or merge levels."
            )
