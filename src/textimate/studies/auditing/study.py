"""`audit`: blocks of features compared on the same held-out cases."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from textimate.core.errors import TextimateError, check_choice
from textimate.core.frames import Array, Frame, as_frame
from textimate.core.progress import progress
from textimate.core.results import keeps_frame_kind
from textimate.core.threads import parallel_map
from textimate.scale.columns import free_name
from textimate.stats.cross_validation import METRICS, Split, jackknifed, overlap_error
from textimate.stats.intervals import estimate_table
from textimate.stats.penalized.search import Block, Fit, Penalty, standardized, standardizing, tuned_fit
from textimate.studies.auditing.blocks import Blocks, is_embedding
from textimate.studies.auditing.cases import Cases, Folds, cases_of
from textimate.studies.auditing.forecaster import Forecaster
from textimate.studies.auditing.result import Audit, Margin, methods_paragraph
from textimate.studies.predictors import Outcome, names_of

_LEADING = 10


@dataclass(frozen=True)
class Model:
    name: str
    blocks: tuple[str, ...]
    penalty: Penalty


@keeps_frame_kind
def audit(
    data: Frame,
    blocks: Blocks,
    *,
    outcome: str | Outcome | Sequence[str | Outcome],
    trials: str | None = None,
    text: str | None = None,
    unit: str | None = None,
    baseline: str | Sequence[str] | None = None,
    sets: Sequence[str | Sequence[str]] | None = None,
    penalty: Penalty | Sequence[Penalty] = "blocks",
    folds: int | Folds = 10,
) -> Audit:
    """Compare how well blocks of features predict an outcome, by nested cross-validation on the same folds.

    blocks: by name, a column, a pattern such as "z_*", a measure of `text`, (measure, column), or a list.
    unit: average the rows to this column, such as a product, first.
    baseline: blocks, such as controls, that every model holds.
    sets: the combinations of blocks to compare. By default each alone, then all together.
    penalty: "blocks" (ridge with a penalty for each block), "ridge" or "lasso"; or several, to compare them.
    """
    folds = folds if isinstance(folds, Folds) else Folds(count=folds)
    outcomes = _outcomes(outcome, trials)
    models = _models(list(blocks), names_of(baseline), sets, names_of(penalty))
    cases = cases_of(as_frame(data), blocks, outcomes, text, unit, folds)
    draws = [cases.splits(folds.count, [folds.seed, repeat]) for repeat in range(folds.repeats)]
    fits, predictions = _cross_validate(cases, models, draws, folds)
    scores, differences = _compare(cases, outcomes, models, draws, predictions)
    forecasters, best = {}, {}
    for number, one in enumerate(outcomes):
        model = models[scores.filter(outcome=one.label)["rmse"].arg_min() or 0]
        chosen = {name: blocks[name] for name in model.blocks}
        forecaster = Forecaster(chosen, text=text, unit=unit, penalty=model.penalty, folds=folds)
        forecasters[one.label], best[one.label] = forecaster.learn(cases, number, one), model.name
    named = [name for name, sources in cases.sources.items() if not is_embedding(name, sources)]
    return Audit(
        cases=len(cases.ids),
        left_out=cases.left_out,
        best=best,
        scores=scores,
        differences=differences,
        margins=_margins(list(blocks), named, names_of(baseline), models),
        features=_leading_features(cases, outcomes, models, fits, named),
        correlations=_correlations(cases, outcomes, named),
        method=methods_paragraph(cases, {model.penalty for model in models}, folds),
        forecasters=forecasters,
        predictions=_predictions(cases, outcomes, models, predictions),
    )


def _outcomes(given: str | Outcome | Sequence[str | Outcome], trials: str | None) -> list[Outcome]:
    listed = [given] if isinstance(given, str | Outcome) else given
    outcomes = [Outcome(one) if isinstance(one, str) else one for one in listed]
    if not outcomes or len({one.label for one in outcomes}) < len(outcomes):
        raise TextimateError("Give at least one outcome, and each only once.")
    return [replace(one, trials=one.trials or trials) for one in outcomes]


def _models(
    blocks: list[str], baseline: list[str], sets: Sequence[str | Sequence[str]] | None, penalties: list[str]
) -> list[Model]:
    others = [name for name in blocks if name not in baseline]
    wanted = [[], *([name] for name in others), others] if sets is None else [[], *map(names_of, sets)]
    for name in (*baseline, *(name for names in wanted for name in names)):
        check_choice("A block", name, blocks)
    found: dict[tuple[frozenset[str], str], Model] = {}
    for names in filter(None, (tuple(dict.fromkeys([*baseline, *names])) for names in wanted)):
        for penalty in penalties:
            check_choice("penalty", penalty, Penalty)
            # With one block, the two kinds of ridge are the same model.
            kind = "ridge" if penalty == "blocks" and len(names) == 1 else penalty
            name = " + ".join(map(str, names)) + f" ({kind})" * (len(penalties) > 1)
            found.setdefault((frozenset(names), kind), Model(name, names, penalty))  # type: ignore[arg-type]
    if not found:
        raise TextimateError("There is no model to fit. Give at least one block, set and penalty.")
    return list(found.values())


def _cross_validate(
    cases: Cases, models: Sequence[Model], draws: Sequence[Sequence[Split]], folds: Folds
) -> tuple[list[list[list[Fit]]], Array]:
    """Fits by fold, outcome and model; and held-out predictions by draw, outcome, model and case."""
    predictions = np.full((len(draws), len(cases.targets), len(models), len(cases.ids)), np.nan)
    jobs = [(draw, fold) for draw, splits in enumerate(draws) for fold in range(len(splits))]

    def one_fold(job: tuple[int, int]) -> list[list[Fit]]:
        train, test = draws[job[0]][job[1]]
        inner = cases.splits(folds.inner, [folds.seed, *job, 1], train)
        blocks = {name: Block(matrix[train]) for name, matrix in cases.features.items()}
        fits: list[list[Fit]] = [[] for _ in cases.targets]
        for place, model in enumerate(models):
            unseen = np.hstack([cases.features[name][test] for name in model.blocks])
            for number, target in enumerate(cases.targets):
                fit, _ = tuned_fit(
                    [blocks[name] for name in model.blocks], target.take(train), inner, model.penalty
                )
                predictions[job[0], number, place, test] = fit.predict(unseen)
                fits[number].append(fit)
            advance(1)
        return fits

    with progress("Cross-validating", len(jobs) * len(models)) as advance, threadpool_limits(1):
        return parallel_map(one_fold, jobs), predictions


def _compare(
    cases: Cases,
    outcomes: Sequence[Outcome],
    models: Sequence[Model],
    draws: Sequence[Sequence[Split]],
    predictions: Array,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each model's metrics, and each pair's differences. Repeats add no degrees of freedom."""
    splits, df = [split for splits in draws for split in splits], len(draws[0]) - 1
    scores, differences = [], []
    for number, (outcome, target) in enumerate(zip(outcomes, cases.targets, strict=True)):
        wholes, by_fold = [], []
        for place, model in enumerate(models):
            runs = [
                jackknifed(target.values, predictions[d, number, place], draw) for d, draw in enumerate(draws)
            ]
            wholes.append(np.mean([whole for whole, _ in runs], axis=0))
            by_fold.append(np.vstack([pseudo for _, pseudo in runs]))
            table = estimate_table(METRICS, wholes[-1], overlap_error(by_fold[-1], splits), df)
            interval = {"low": max(table["low"][0], 0.0), "high": min(table["high"][0], 1.0)}
            r_squared, *others = zip(METRICS, wholes[-1], strict=True)
            scores.append(
                {"outcome": outcome.label, "model": model.name} | dict([r_squared]) | interval | dict(others)
            )
        for first, second in combinations(range(len(models)), 2):
            error = overlap_error(by_fold[second] - by_fold[first], splits)
            table = estimate_table(METRICS, wholes[second] - wholes[first], error, df)
            labels = {"outcome": outcome.label, "model": models[second].name, "against": models[first].name}
            differences += [labels | row for row in table.to_dicts()]
    return pl.DataFrame(scores), pl.DataFrame(differences, infer_schema_length=None)


def _margins(
    blocks: list[str], named: list[str], baseline: list[str], models: Sequence[Model]
) -> list[Margin]:
    """Each embedding against the first named block outside the baseline, under the first penalty."""
    names: Mapping[frozenset[str], str] = {frozenset(model.blocks): model.name for model in models[::-1]}
    margins = []
    for theory in [name for name in named if name not in baseline][:1]:
        for embedding in (name for name in blocks if name not in (*named, *baseline)):
            sets = ([theory], [embedding], [theory, embedding])
            alone, rival, both = (names.get(frozenset([*baseline, *extra])) for extra in sets)
            margins += [Margin(alone, rival, both)] if alone and rival else []
    return margins


def _leading_features(
    cases: Cases,
    outcomes: Sequence[Outcome],
    models: Sequence[Model],
    fits: list[list[list[Fit]]],
    named: list[str],
) -> pl.DataFrame:
    """The largest mean weights over the folds. An embedding's dimensions have no names, so they stay out."""
    tables = []
    for number, outcome in enumerate(outcomes):
        for place, model in enumerate(models):
            weights = np.array([fold[number][place].weights for fold in fits])
            labels = [
                (outcome.label, model.name, block, name)
                for block in model.blocks
                for name in cases.names[block]
            ]
            table = pl.DataFrame(labels, ["outcome", "model", "block", "feature"], orient="row").with_columns(
                weight=weights.mean(axis=0),
                same_sign=(np.sign(weights) == np.sign(weights.mean(axis=0))).mean(axis=0),
            )
            table = table.filter(pl.col("block").is_in(named), pl.col("weight") != 0)
            tables.append(
                table.sort(pl.col("weight").abs(), descending=True, maintain_order=True).head(_LEADING)
            )
    return pl.concat(tables)


def _correlations(cases: Cases, outcomes: Sequence[Outcome], named: list[str]) -> pl.DataFrame:
    """Each named feature's correlation with each outcome, over the cases that have it."""
    rows = []
    for block in named:
        centre, scale = standardizing(cases.features[block])
        scores = standardized(cases.features[block], centre, scale)
        for place in np.flatnonzero(scale):
            has = ~np.isnan(cases.features[block][:, place])
            for outcome, target in zip(outcomes, cases.targets, strict=True):
                value = np.mean(scores[has, place] * target.values[has]) / (
                    target.values[has].std() or np.inf
                )
                rows.append((block, cases.names[block][place], outcome.label, value))
    schema = dict.fromkeys(("block", "feature", "outcome"), pl.String) | {"correlation": pl.Float64}
    return pl.DataFrame(rows, schema, orient="row")


def _predictions(
    cases: Cases, outcomes: Sequence[Outcome], models: Sequence[Model], predictions: Array
) -> pl.DataFrame:
    columns = {}
    for outcome, target, by_model in zip(outcomes, cases.targets, predictions.mean(axis=0), strict=True):
        columns[outcome.label] = target.values
        columns |= {
            f"{outcome.label} from {m.name}": values for m, values in zip(models, by_model, strict=True)
        }
    ids = cases.ids.alias(free_name(cases.ids.name, list(columns)))
    return pl.DataFrame(columns, nan_to_null=True).insert_column(0, ids)
