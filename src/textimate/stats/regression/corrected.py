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
from textimate.stats.regression.cases import Cases, possibilities
from textimate.stats.regression.coding import Coding
from textimate.stats.regression.model import Fit, Model, check_finite
from textimate.stats.regression.ordinary import fit_of, with_first_stage
from textimate.stats.regression.sample import Sample
from textimate.stats.regression.small_samples import ENOUGH, with_small_sample_care
from textimate.stats.regression.solve import Problem, Solution, solve, unidentified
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

    def fit(self) -> Fit:
        guess = self._guess(self.codes) if self.outcome_is_measured else None
        if guess is None or self.regressors:
            fit, solution = self._fit_cases(guess)
            human: Array | slice = slice(-len(self.coded), None)
        else:
            fit, solution = self._fit_pseudo_outcome(guess)
            human = self.coded
        fit = self._withhold_uncoded(fit, solution.within[human])
        lever = solution.lever[human] * (self.balance.weights * self.weights[self.coded])[:, None]
        errors = None if guess is None else self.codes - guess.values[self.coded]
        return with_small_sample_care(fit, self.coded, lever, self.codes, errors)

    def _fit_pseudo_outcome(self, guess: Guess) -> tuple[Fit, Solution]:
        """The equations are linear in the outcome, so it becomes guess + d (code - guess)."""
        sample, errors = self.sample, self.codes - guess.values[self.coded]
        outcome = guess.values.copy()
        outcome[self.coded] += self.balance.weights * errors
        problem = self.model.problem(sample.frame, outcome)
        problem = replace(problem, weights=sample.weights, effects=sample.effects)
        solution = solve(problem)
        guessed = solution.influence(None)
        surprises = solution.lever[self.coded] * errors[:, None]
        guessed[self.coded] -= surprises * self.balance.weights[:, None]
        influence, variance = self.balance.influence(guessed, surprises, guess.leverage)
        fit = replace(fit_of(self.model, sample, solution, influence), coding_variance=variance)
        return with_first_stage(fit, problem, lambda stage: stage.influence(sample.weights)), solution

    def _fit_cases(self, guess: Guess | None) -> tuple[Fit, Solution]:
        """With measured regressors, it is a regression on each row's cases, under signed weights."""
        sample, labelled = self.sample, self.model.factor_variables
        measured = [
            possibilities(sample.frame[name], self.coded, self._guess, name in labelled)
            for name in self.regressors
        ]
        leverage = np.min([variable.leverage for variable in measured], axis=0)
        cases = Cases.of(sample.frame, measured, self.coded, self.balance.weights)
        problem = self._problem_of(cases, guess)
        if self.absorb and self.model.family == "linear":
            problem, sample = cases.absorbed(problem, self.absorb), _clustered_by_level(sample)
        else:
            effects = (Grouping(cases.repeated(effect.codes), effect.count) for effect in sample.effects)
            problem = replace(problem, effects=tuple(effects))

        def influence_of(solved: Solution) -> tuple[Array, Array]:
            each = solved.influence(None)
            guessed = np.array([cases.expected(column) for column in each.T]).T
            return self.balance.influence(guessed, cases.human(each) - guessed[self.coded], leverage)

        solution = solve(problem)
        influence, variance = influence_of(solution)
        fit = replace(fit_of(self.model, sample, solution, influence), cases=cases, coding_variance=variance)
        return with_first_stage(fit, problem, lambda stage: influence_of(stage)[0]), solution

    def _problem_of(self, cases: Cases, guess: Guess | None) -> Problem:
        outcome = cases.repeated(self.outcome if guess is None else guess.values)
        cases.human(outcome)[:] = self.codes
        weights = cases.shares if self.sample.weights is None else cases.shares * cases.repeated(self.weights)
        return replace(self.model.problem(cases.frame, outcome), weights=weights)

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
                f'The outcome "{self.model.outcome.name}" is constant: it is {values[0]:g} on all '
                f"{len(values):,} rows that have it, so there is nothing to explain."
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


def _clustered_by_level(sample: Sample) -> Sample:
    """In small levels, one row's coding noise enters its neighbours' equations too."""
    largest = max(sample.effects, key=lambda effect: effect.count)
    clusters = sample.dependence.clusters
    covered = sample.dependence.periods or len(clusters) == 2 or any(map(largest.lies_within, clusters))
    if covered or largest.count < 50:
        return sample
    return replace(sample, dependence=Dependence((*clusters, largest)))


def _check_levels(model: Model, sample: Sample, coding: Coding) -> None:
    planned = len(coding.rows) if coding.chances is None else round(coding.chances.sum())
    for effect in sample.effects:
        if model.family != "linear" and max(len(coding.rows), planned) < CODED_PER_LEVEL * effect.count:
            raise TextimateError(
                f"A corrected {model.family} model needs {CODED_PER_LEVEL} coded rows for each level of a "
                f'fixed effect, but "{effect.name}" has {effect.count:,} levels for {len(coding.rows):,}. '
                "Fit a linear model, which is valid at any number of levels, or merge levels."
            )
