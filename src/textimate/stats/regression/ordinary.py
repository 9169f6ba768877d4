"""A regression on variables taken as they are, and the steps that the corrected one shares with it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.core.notices import count_of
from textimate.stats.regression.absorb import absorbed_parameters
from textimate.stats.regression.estimates import Estimates
from textimate.stats.regression.model import Cases, Fit, Model, Outcome
from textimate.stats.regression.sample import Sample
from textimate.stats.regression.small_samples import cluster_support, with_small_sample_care
from textimate.stats.regression.solve import Family, Problem, Solution, solve
from textimate.stats.sandwich import Dependence, sandwich

FEW_CLUSTERS = 30
WEAK_INSTRUMENTS = 10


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
    fit, solution = fit_problem(model, sample, problem, lambda solved: solved.influence(sample.weights))
    if careful:
        lever = solution.lever if sample.weights is None else solution.lever * sample.weights[:, None]
        return with_small_sample_care(fit, np.arange(len(sample)), lever, outcome, solution.residuals)
    cautions = [*fit.cautions, *_few_clusters(fit, solution), *_short_levels(model, sample)]
    linear = model.family == "linear" and not model.instruments and not model.formula.offsets
    return replace(fit, cautions=cautions, r_squared=_r_squared(problem, solution) if linear else None)


def fit_problem(
    model: Model, sample: Sample, problem: Problem, influence_of: Callable[[Solution], Array]
) -> tuple[Fit, Solution]:
    """Solve, and take the sandwich of what `influence_of` gives for each row of the sample."""
    solution = solve(problem)
    estimates, influence = _inference(model.design.names, solution, influence_of(solution), sample)
    if model.family != "linear":
        estimates = replace(estimates, df=np.full(len(estimates.df), np.inf))
    cautions = []
    if solution.collinear.any():
        others = "other terms or the fixed effects" if sample.effects else "other terms"
        cautions.append(f"Left out as collinear with {others}: {model.named(solution.collinear)}.")
    if solution.separated.any():
        cautions.append(
            f"Separation: the outcome is predicted perfectly on some rows, so there is no finite estimate for "
            f"{model.named(solution.separated)}. Merge rare levels, or fit a linear model."
        )
    elif solution.separated_rows:
        cautions.append(
            "Separation: some levels of the fixed effects predict the outcome perfectly, and count for nothing."
        )
    first_stage = _first_stage(model, sample, problem, influence_of) if model.instruments else None
    if first_stage is not None:
        cautions += [
            f'The instruments for "{term}" are weak (first-stage F = {f:.1f}, under {WEAK_INSTRUMENTS}), so its '
            "estimate and interval cannot be trusted."
            for term, f in first_stage.select("term", "f").iter_rows()
            if f < WEAK_INSTRUMENTS
        ]
    estimates = estimates.without(solution.collinear | solution.separated)
    return Fit(
        model, sample, estimates, influence, Cases(sample.frame), solution.collinear, cautions, first_stage
    ), solution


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
        f'"{groups.name}" has only {groups.count} {kind}. With fewer than {FEW_CLUSTERS}, intervals can be too narrow.'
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


def _first_stage(
    model: Model, sample: Sample, problem: Problem, influence_of: Callable[[Solution], Array]
) -> pl.DataFrame:
    """The F test of the excluded instruments for each endogenous term, with the model's kind of errors."""
    assert model.instruments is not None and problem.instruments is not None
    names, rows = model.instruments.names, []
    excluded = np.array([name not in model.design.names for name in names])
    for term, values in zip(model.design.names, problem.regressors.T, strict=True):
        if term not in names:
            solution = solve(Problem(values, problem.instruments, "linear", problem.weights, problem.effects))
            estimates, _ = _inference(names, solution, influence_of(solution), sample)
            test = estimates.wald(np.eye(len(names))[excluded & ~solution.collinear])
            rows.append(
                {"term": term, "f": test.statistic, "instruments": test.restrictions, "p_value": test.p_value}
            )
    if not rows:
        raise TextimateError(
            "A term cannot be its own instrument. Name an instrument that is not a regressor."
        )
    return pl.DataFrame(rows)


def _few_clusters(fit: Fit, solution: Solution) -> list[str]:
    """Many clusters do not help a term that a handful of them decide, such as a rare treatment."""
    dependence = fit.sample.dependence
    if not dependence.clusters or (cautions := few_groups(dependence)):
        return few_groups(dependence)
    groups = dependence.fewest
    assert groups is not None
    thin = (cluster_support(solution.lever, groups)[1] < 6) & ~np.isnan(fit.estimates.values)
    if thin.any():
        cautions.append(
            f'Only a few clusters of "{groups.name}" decide {fit.model.named(thin)}, so the interval can be far too narrow.'
        )
    return cautions


def _short_levels(model: Model, sample: Sample) -> list[str]:
    return [
        f'A logit with fixed effects overstates its slopes when levels have few rows, and "{effect.name}" has '
        f"{len(sample) / effect.count:.0f} on average. A linear model does not."
        for effect in sample.effects
        if model.family == "logit" and len(sample) < 20 * effect.count
    ]


def _r_squared(problem: Problem, solution: Solution) -> float:
    centred = problem.outcome - np.average(problem.outcome, weights=problem.weights)
    weights = 1.0 if problem.weights is None else problem.weights
    return float(1 - (solution.residuals * weights) @ solution.residuals / ((centred * weights) @ centred))
