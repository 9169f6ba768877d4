"""A regression on variables taken as they are, and the steps that the corrected one shares with it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.core.notices import count_of
from textimate.stats.recalibration import is_binary
from textimate.stats.regression.absorb import absorbed_parameters
from textimate.stats.regression.estimates import Estimates
from textimate.stats.regression.model import Fit, Model, Outcome
from textimate.stats.regression.sample import Sample
from textimate.stats.regression.small_samples import cluster_support, with_small_sample_care
from textimate.stats.regression.solve import Family, Problem, Solution, solve
from textimate.stats.sandwich import Dependence, sandwich

FEW_CLUSTERS = 30
WEAK_INSTRUMENTS = 10
_THIN_DF = 6
_THIN_ROWS = 4.5


def fit_ordinary(model: Model, sample: Sample, *, careful: bool = False) -> Fit:
    """Errors follow fixest. With `careful`, they get the small-sample care of a corrected fit."""
    check_rows(sample)
    outcome = model.outcome.values(sample.frame)
    model.check_outcome(outcome)
    if outcome.min() == outcome.max():
        raise TextimateError(
            f'The outcome "{model.outcome.name}" is constant: it is {outcome[0]:g} on all '
            f"{count_of(len(outcome), 'row')}, so there is nothing to explain."
        )
    problem = replace(model.problem(sample.frame, outcome), weights=sample.weights, effects=sample.effects)
    solution = solve(problem)
    fit = fit_of(model, sample, solution, solution.influence(sample.weights))
    if careful:
        lever = solution.lever if sample.weights is None else solution.lever * sample.weights[:, None]
        return with_small_sample_care(fit, np.arange(len(sample)), lever, outcome, solution.residuals)
    fit = with_first_stage(fit, problem, lambda stage: stage.influence(sample.weights))
    thin = _few_clusters(fit, solution) if sample.dependence.fewest else _few_rows(fit, solution, outcome)
    cautions = [*fit.cautions, *thin, *_short_levels(model, sample)]
    linear = model.family == "linear" and not model.instruments and not model.formula.offsets
    return replace(fit, cautions=cautions, r_squared=_r_squared(problem, solution) if linear else None)


def fit_of(model: Model, sample: Sample, solution: Solution, influence: Array) -> Fit:
    """The sandwich of each row's `influence`, with the terms that have no estimate named."""
    estimates, influence = _inference(model.design.names, solution, influence, sample)
    if model.family != "linear":
        estimates = replace(estimates, df=np.full(len(estimates.df), np.inf))
    cautions = []
    if solution.collinear.any():
        others = "other terms or the fixed effects" if sample.effects else "other terms"
        cautions.append(f"Left out as collinear with {others}: {model.named(solution.collinear)}.")
    if solution.separated.any():
        cautions.append(
            "Separation: the outcome is predicted perfectly on some rows, so there is no finite "
            f"estimate for {model.named(solution.separated)}. Merge rare levels, or fit a linear model."
        )
    elif solution.separated_rows:
        names = " or ".join(f'"{effect.name}"' for effect in sample.effects)
        cautions.append(f"Separation: some levels of {names} have too few cases, and count for nothing.")
    estimates = estimates.without(solution.collinear | solution.separated)
    return Fit(model, sample, estimates, influence, solution.collinear, cautions)


def with_first_stage(fit: Fit, problem: Problem, influence_of: Callable[[Solution], Array]) -> Fit:
    """Add the F test of the excluded instruments for each endogenous term, with the fit's kind of errors."""
    if fit.model.instruments is None or problem.instruments is None:
        return fit
    terms, names, tests = fit.model.design.names, fit.model.instruments.names, {}
    excluded = np.array([name not in terms for name in names])
    for term, values, repeated in zip(terms, problem.regressors.T, fit.collinear, strict=True):
        if term not in names and not repeated:
            stage = solve(Problem(values, problem.instruments, "linear", problem.weights, problem.effects))
            estimates, _ = _inference(names, stage, influence_of(stage), fit.sample)
            tests[term] = estimates.wald(np.eye(len(names))[excluded & ~stage.collinear])
    if not tests:
        raise TextimateError("No term is left to instrument. Each must differ from the exogenous terms.")
    cautions = [
        f'The instruments for "{term}" are weak (first-stage F = {test.statistic:.1f}, under '
        f"{WEAK_INSTRUMENTS}), so its estimate and interval cannot be trusted."
        for term, test in tests.items()
        if test.statistic < WEAK_INSTRUMENTS
    ]
    rows = [(term, test.statistic, test.restrictions, test.p_value) for term, test in tests.items()]
    table = pl.DataFrame(rows, ["term", "f", "instruments", "p_value"], orient="row")
    return replace(fit, first_stage=table, cautions=[*fit.cautions, *cautions])


def informative_rows(sample: Sample, outcome: Outcome, family: Family) -> Sample:
    """Leave out the levels whose fixed effect is infinite: all zeros, or all ones in a logit."""
    before = None
    while family != "linear" and sample.effects and 0 < len(sample) != before:
        before = len(sample)
        for index in range(len(sample.effects)):
            effect = sample.effects[index]
            sums = effect.sums(outcome.values(sample.frame))
            varies = (sums != 0) & ((sums != effect.sizes) | (family == "poisson"))
            reason = f'in levels of "{effect.name}" whose outcome never varies'
            sample = sample.keeping(varies[effect.codes], reason).without_singletons()
    return sample


def check_rows(sample: Sample) -> None:
    if len(sample) == 0:
        raise TextimateError(f"No row is left to fit: all are {' or '.join(sample.left_out)}.")
    if (groups := sample.dependence.fewest) and groups.count < 2:
        raise TextimateError(f'"{groups.name}" has one value only. Errors need many clusters or periods.')


def few_groups(dependence: Dependence) -> list[str]:
    groups = dependence.fewest
    if groups is None or groups.count >= FEW_CLUSTERS:
        return []
    kind = "periods" if dependence.periods else "clusters"
    return [
        f'"{groups.name}" has only {groups.count} {kind}. With fewer than {FEW_CLUSTERS}, intervals can '
        "be too narrow."
    ]


def _inference(
    names: tuple[str, ...], solution: Solution, influence: Array, sample: Sample
) -> tuple[Estimates, Array]:
    parameters = int((~solution.collinear).sum()) + absorbed_parameters(
        sample.effects, sample.dependence.clusters
    )
    if len(sample) <= parameters:
        raise TextimateError(
            f"{count_of(len(sample), 'row')} are too few for {parameters:,} parameters. Fit fewer terms."
        )
    factor, df = sample.dependence.small_sample(len(sample), parameters)
    influence *= np.sqrt(factor)
    covariance = sandwich(influence, sample.dependence)
    return Estimates(names, solution.coefficients, covariance, np.full(len(names), float(df))), influence


def _few_clusters(fit: Fit, solution: Solution) -> list[str]:
    """Many clusters do not help a term that a handful of them decide, such as a rare treatment."""
    dependence = fit.sample.dependence
    cautions, groups = few_groups(dependence), dependence.fewest
    if cautions or groups is None or not dependence.clusters:
        return cautions
    thin = (cluster_support(solution.lever, groups)[1] < _THIN_DF) & ~np.isnan(fit.estimates.values)
    caution = f'Only a few clusters of "{groups.name}" decide {fit.model.named(thin)}'
    return [f"{caution}, so the interval can be far too narrow."] if thin.any() else []


def _few_rows(fit: Fit, solution: Solution, outcome: Array) -> list[str]:
    """A robust error sees no noise in a row that decides a term, nor in a group that holds no case."""
    weights, totals, rows = fit.sample.weights, [], []
    for lever in solution.lever.T:
        squares = np.square(lever if weights is None else lever * weights)
        totals.append(squares.sum())
        rows.append(totals[-1] ** 2 / (squares @ squares + 1e-300))
    shown = ~np.isnan(fit.estimates.values)
    thin = {"rows": shown & (np.array(rows) < _THIN_ROWS)}
    if fit.model.family == "linear" and is_binary(outcome):
        few = np.array(rows) * min(outcome.mean(), 1 - outcome.mean()) < _THIN_ROWS
        hidden = fit.estimates.errors**2 < np.array(totals) * solution.residuals.var() / 2
        thin["cases of the outcome"] = shown & few & hidden & ~thin["rows"]
    return [
        f"Only a few {what} decide {fit.model.named(terms)}, so the interval can be far too narrow."
        for what, terms in thin.items()
        if terms.any()
    ]


def _short_levels(model: Model, sample: Sample) -> list[str]:
    return [
        f'A logit with fixed effects overstates its slopes when levels have few rows, and "{effect.name}" '
        f"has {len(sample) / effect.count:.0f} on average. A linear model does not."
        for effect in sample.effects
        if model.family == "logit" and len(sample) < 20 * effect.count
    ]


def _r_squared(problem: Problem, solution: Solution) -> float:
    centred = problem.outcome - np.average(problem.outcome, weights=problem.weights)
    weights = 1.0 if problem.weights is None else problem.weights
    return float(1 - (solution.residuals * weights) @ solution.residuals / ((centred * weights) @ centred))
