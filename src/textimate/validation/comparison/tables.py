"""The tables of a comparison. Only `holdout_tables` reads the holdout's codes against a method's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError, suggest
from textimate.core.frames import Array, column
from textimate.measures.classifiers.scheme import Scheme
from textimate.stats.bootstrap import DRAWS, Estimate
from textimate.stats.intervals import critical_value
from textimate.stats.reliability import Level, Ratings, krippendorff_alpha
from textimate.validation.codebook import as_codes
from textimate.validation.codes import coder_columns
from textimate.validation.comparison.judging import Coded
from textimate.validation.comparison.splits import Split
from textimate.validation.comparison.trials import Trial, Trials
from textimate.validation.comparison.variants import PREPROCESSING, Variant
from textimate.validation.pairing import class_positions

CONSTANT = "ignore the text"
_CURVE_SHARES = (0.125, 0.25, 0.5, 1.0)
_SIDE_DRAWS = 500
_STEPS = {(True, False): "drop stop words", (False, True): "lemmas", (True, True): "both"}


def holdout_tables(
    coded: Coded, split: Split, finalists: Sequence[Trial], calls: Sequence[Array]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The leaderboard in the order of cross-validation, and each method on each label."""
    constant = coded.best_constant(split.training)
    entrants = [
        (t.variant.family, t.variant.name, t.marks, called)
        for t, called in zip(finalists, calls, strict=True)
    ]
    entrants.append((CONSTANT, "", coded.marks(constant, split.training), constant))
    leaders, labels, first = [], [], None
    for family, variant, validated, called in entrants:
        marks = coded.marks(called, split.holdout, DRAWS)
        own, counts = marks.overall[coded.metric], _counts(coded, split, called)
        first = first or own
        others = {name: value.estimate for name, value in marks.overall.items() if name != coded.metric}
        leaders.append(
            {
                "method": family,
                "variant": variant,
                "cross_validated": validated.overall[coded.metric].estimate,
            }
            | own.summary()
            | _difference(own - first)
            | others
            | {name: int(values.sum()) for name, values in counts.items()}
        )
        main, *more = ("f1", "precision", "recall") if counts else ("correlation", "rmse")
        for number, (label, each) in enumerate(marks.each.items()):
            low, high = each[main].interval
            labels.append(
                {"method": family, "label": label, main: each[main].estimate, "low": low, "high": high}
                | {name: each[name].estimate for name in more}
                | {name: int(values[number]) for name, values in counts.items()}
            )
    return _frame(leaders), _frame(labels)


def label_table(
    coded: Coded, by_label: pl.DataFrame, winner: str, alphas: Mapping[str, float]
) -> pl.DataFrame:
    """Every label, with its prevalence, its coders' agreement and the winner's holdout scores."""
    scale, labels = coded.scheme.kind == "continuous", coded.scheme.labels
    table = {
        "label": labels,
        "examples": (np.isfinite(coded.y) if scale else coded.y == 1).sum(axis=0),
        "mean" if scale else "prevalence": coded.means(coded.y, coded.weights > 0),
    } | ({"coder_alpha": [alphas.get(label, np.nan) for label in labels]} if alphas else {})
    own = by_label.filter(method=winner).drop(
        "method", "true_positives", "false_positives", "missed", strict=False
    )
    return pl.DataFrame(table).fill_nan(None).join(own, on="label", how="left", maintain_order="left")


def agreement(
    data: pl.DataFrame, names: Sequence[str], scheme: Scheme, coders: Mapping[str, Sequence[str]]
) -> dict[str, float]:
    """Krippendorff's alpha for each label whose single coders' columns are known."""
    if unknown := [name for name in coders if name not in names]:
        hint = suggest(unknown[0], names)
        raise TextimateError(f'There are coders for "{unknown[0]}", which is not among the labels. {hint}')
    alphas: dict[str, float] = {}
    level: Level = "interval" if scheme.kind == "continuous" else "nominal"
    for name in names:
        own = [column(data, each) for each in coders.get(name) or coder_columns(data, name).values()]
        if len(own) < 2 or scheme.form == "lists":
            continue
        labels = scheme.labels if scheme.kind == "classes" else ["0", "1"]
        codes = np.column_stack(
            [
                as_codes(one).cast(pl.Float64, strict=False)
                if level == "interval"
                else class_positions(one, labels)
                for one in own
            ]
        )
        each = {name: codes}
        if scheme.kind == "classes":
            each = {label: np.where(np.isnan(codes), np.nan, codes == n) for n, label in enumerate(labels)}
        if (np.isfinite(codes).sum(axis=1) > 1).any():
            alphas |= {
                label: krippendorff_alpha(Ratings.of(table, draws=0), level).estimate
                for label, table in each.items()
            }
    return alphas


def variant_table(coded: Coded, finished: Sequence[Trial], unfinished: Mapping[Variant, str]) -> pl.DataFrame:
    ranked = sorted(finished, key=lambda trial: -coded.merit(trial.marks.overall[coded.metric]))
    rows = [(t.variant.family, t.variant.name, t.marks.overall[coded.metric].estimate, None) for t in ranked]
    schema = {"method": pl.String, "variant": pl.String, "cross_validated": pl.Float64, "not_run": pl.String}
    left = [(variant.family, variant.name, None, why) for variant, why in unfinished.items()]
    return pl.DataFrame([*rows, *left], schema, orient="row").fill_nan(None)


def preprocessing(
    coded: Coded, split: Split, finished: Sequence[Trial], finalists: Sequence[Trial]
) -> pl.DataFrame:
    """For each family's best settings, the paired change in cross-validation that each step makes."""

    def rest(variant: Variant) -> tuple[object, ...]:
        return (
            variant.family,
            variant.method,
            {k: v for k, v in variant.settings.items() if k not in PREPROCESSING},
        )

    rows = []
    for best in finalists:
        same = [
            t for t in finished if "lemmas" in t.variant.settings and rest(t.variant) == rest(best.variant)
        ]
        scores = {
            tuple(bool(t.variant.settings.get(step)) for step in PREPROCESSING): _validated(coded, split, t)
            for t in same
        }
        if plain := scores.get((False, False)):
            rows += [
                {"method": best.variant.family, "step": name} | (scores[steps] - plain).summary()
                for steps, name in _STEPS.items()
                if steps in scores
            ]
    return _frame(rows)


def learning_curve(trials: Trials, finished: Sequence[Trial]) -> pl.DataFrame:
    """The best quick method, cross-validated again on nested shares of the training rows."""
    coded, split = trials.coded, trials.split
    best = max(
        finished, key=lambda t: (not t.variant.learner.costly, coded.merit(t.marks.overall[coded.metric]))
    )
    turns = np.random.default_rng([coded.seed, 1]).permutation(coded.units.max() + 1)[coded.units]
    rows, last = [], None
    for share in _CURVE_SHARES:
        usable = turns <= np.quantile(turns[split.training], share)
        trial = best if share == 1 else trials.unhurried().cross_validated(best.variant, usable)
        own = _validated(coded, split, trial)
        texts = round((usable & split.training).sum() * (1 - 1 / trials.fold_count(best.variant)))
        rows.append(
            {"method": best.variant.family, "texts": texts}
            | own.summary()
            | (_difference(own - last) if last else {})
        )
        last = own
    return _frame(rows)


def interval_widths(coded: Coded, split: Split, finalists: Sequence[Trial], population: int) -> pl.DataFrame:
    """How wide a share's 95% interval would be under simple random sampling, by cross-validated errors.

    With n of N texts coded, its variance is var / N + (1 / n - 1 / N) x the method's mean squared error.
    """
    training = split.training
    sizes = np.maximum((np.isfinite(coded.y) & (coded.weights > 0)[:, None]).sum(axis=0), 1)
    variance = np.maximum(coded.means((coded.y - coded.means(coded.y, training)) ** 2, training), 1e-300)
    span, tables = 2 * critical_value(np.inf), []
    for trial in finalists:
        # The correction drops a measure that is worse than none.
        error = coded.means((coded.y - trial.probabilities) ** 2, training).clip(1e-6 * variance, variance)
        corrected = variance / population + (1 / sizes - 1 / population) * error
        table = {
            "label": coded.scheme.labels,
            "method": trial.variant.family,
            "width_codes_alone": span * np.sqrt(variance / sizes),
            "width_corrected": span * np.sqrt(corrected),
            "ratio": np.sqrt(corrected * sizes / variance),
            "ratio_in_a_vast_corpus": np.sqrt(error / variance),
        }
        tables.append(pl.DataFrame(table).filter(coded.scored))
    return pl.concat(tables)


def assignment(rows: Array, split: Split) -> pl.DataFrame:
    """For each coded row of the data, its part and fold."""
    parts = np.where(split.holdout, "holdout", np.where(split.training, "training", "unused"))
    return pl.DataFrame(
        {"row": np.flatnonzero(rows), "part": parts, "fold": pl.Series(split.folds).replace(-1, None)}
    )


def _validated(coded: Coded, split: Split, trial: Trial) -> Estimate:
    return coded.marks(trial.calls, split.training, _SIDE_DRAWS).overall[coded.metric]


def _counts(coded: Coded, split: Split, calls: Array) -> dict[str, Array]:
    if coded.scheme.kind == "continuous":
        return {}
    y, called = coded.y[split.holdout][:, coded.scored], calls[split.holdout][:, coded.scored] == 1
    cells = {
        "true_positives": (y == 1) & called,
        "false_positives": (y == 0) & called,
        "missed": (y == 1) & ~called,
    }
    return {name: cell.sum(axis=0) for name, cell in cells.items()}


def _difference(change: Estimate) -> dict[str, float]:
    low, high = change.interval
    return {"difference": change.estimate, "difference_low": low, "difference_high": high}


def _frame(rows: list[dict[str, Any]]) -> pl.DataFrame:
    return pl.DataFrame(rows, infer_schema_length=None).fill_nan(None)
