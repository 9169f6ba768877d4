"""`compare`: every method on the user's own codes."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from textimate.core.contract import DEFAULT_SEED
from textimate.core.disk import cache_folder
from textimate.core.errors import TextimateError, check_choice, suggest
from textimate.core.frames import Array, Frame, as_frame, as_texts, column
from textimate.core.notices import notice
from textimate.core.progress import progress
from textimate.core.results import keeps_frame_kind
from textimate.core.store import opened, store_name
from textimate.core.version import __version__
from textimate.measures.classifiers.calibration import Calibrator, Threshold
from textimate.measures.classifiers.classifier import Classifier, coded_rows, refuse_trained_inputs
from textimate.measures.classifiers.corpus import Corpus
from textimate.measures.classifiers.scheme import Kind, read_labels, yes_or_no
from textimate.stats.regression.coding import coding_of
from textimate.validation import waves
from textimate.validation.codebook import as_codes
from textimate.validation.comparison import tables
from textimate.validation.comparison.judging import METRIC_WORDS, SCALE_METRICS, Coded, Metric
from textimate.validation.comparison.result import Comparison
from textimate.validation.comparison.splits import shifted_rows, split_rows, units_of
from textimate.validation.comparison.trials import COSTLY_FOLDS, OutOfTime, Trial, Trials, data_identity
from textimate.validation.comparison.variants import Methods, Variant, variants_of
from textimate.validation.groupings import names_in

FEWEST_CODED = 30


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """The settings of `compare` and `extend`. docs/comparing.md explains each."""

    methods: Methods = "default"
    metric: Metric | None = None
    per_label: bool = False
    threshold: Threshold = "tuned"
    folds: int = 10
    holdout: float = 0.2
    group: str | None = None
    shift: str | None = None
    shift_to: Any = None
    probability: str | None = None
    coders: Mapping[str, Sequence[str]] | None = None
    kind: Kind | None = None
    language: str = "en"
    minutes: float | None = None
    cache: bool = True
    seed: int = DEFAULT_SEED

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Protocol:
        known = [field.name for field in dataclasses.fields(cls)]
        for name in settings:
            if name not in known:
                raise TextimateError(f'There is no setting "{name}". {suggest(name, known)}')
        return cls(**settings)

    def __post_init__(self) -> None:
        if self.metric is not None:
            check_choice("metric", self.metric, Metric)
        if not isinstance(self.folds, int) or not 2 <= self.folds <= 50:
            raise TextimateError(f"folds must be a whole number from 2 to 50, not {self.folds!r}.")
        if not 0 < self.holdout < 1:
            raise TextimateError(f"holdout is a share between 0 and 1, not {self.holdout!r}.")
        if self.minutes is not None and not self.minutes >= 0:
            raise TextimateError(f"minutes cannot be {self.minutes!r}.")
        if self.shift_to is not None and self.shift is None:
            raise TextimateError("shift_to needs shift, the column that holds those values.")


@keeps_frame_kind
def compare(data: Frame, *, text: str, labels: str | Sequence[str], **settings: Any) -> Comparison:
    """Find the method that best reproduces the codes in `labels`, and measure it on a holdout.

    `labels` is one column of classes, numbers or lists, or any number of yes-or-no columns. Rows with blank
    labels are not coded. `settings` are the fields of `Protocol`.
    """
    return run_comparison(as_frame(data), text, names_in(labels), Protocol.of(settings))


def run_comparison(data: pl.DataFrame, text: str, labels: Sequence[str], plan: Protocol) -> Comparison:
    deadline = time.monotonic() + (np.inf if plan.minutes is None else 60 * plan.minutes)
    coded, rows = _coded(data, text, labels, plan)
    holdout, shift = (
        (plan.holdout, "")
        if plan.shift is None
        else shifted_rows(column(data, plan.shift).filter(rows), plan.shift_to, plan.holdout)
    )
    split = split_rows(coded.y, coded.units, coded.weights > 0, holdout, plan.folds, plan.seed)
    agreement = tables.agreement(data, labels, coded.scheme, plan.coders or {})
    variants = variants_of(
        plan.methods, coded.scheme, by_count=plan.threshold != "tuned", language=plan.language
    )
    kept = cache_folder() / "comparisons" / store_name(__version__, data_identity(coded))

    with opened(kept if plan.cache else None) as store:
        trials = Trials(coded, split, plan.threshold, store, deadline)
        finished, unfinished = _cross_validate(trials, variants)
        finalists = _best_of_each_family(coded, finished)
        calls = [trials.holdout_calls(trial, trials.holdout_scores(trial.variant)) for trial in finalists]
        if plan.per_label and coded.scheme.kind != "classes" and len(coded.labels) > 1:
            mixed, mixed_calls = _best_for_each_label(trials, finished)
            finalists, calls = [mixed, *finalists], [mixed_calls, *calls]
        elif plan.per_label:
            notice("Only separate codes can each have a method of their own, so one was chosen overall.")
        curve = tables.learning_curve(trials, finished)

    winner = finalists[0].variant
    population = int(as_texts(data[text]).count())
    leaderboard, by_label = tables.holdout_tables(coded, split, finalists, calls)
    return Comparison(
        name=", ".join(labels),
        kind=coded.scheme.kind,
        metric=coded.metric,
        best=_classifier(winner, coded.scheme.kind, plan),
        counts={
            "training": int(split.training.sum()),
            "holdout": int(split.holdout.sum()),
            "folds": split.count,
        },
        shift=shift,
        too_rare=coded.scheme.too_rare(coded.y),
        leaderboard=leaderboard,
        labels=tables.label_table(coded, by_label, winner.family, agreement),
        by_label=by_label,
        variants=tables.variant_table(coded, finished, unfinished),
        preprocessing=tables.preprocessing(coded, split, finished, finalists),
        learning_curve=curve,
        intervals=tables.interval_widths(coded, split, finalists, population),
        assignment=tables.assignment(rows, split),
    )


def label_columns(
    data: pl.DataFrame, labels: Sequence[str], kind: Kind | None = None
) -> pl.Series | pl.DataFrame:
    """A yes-or-no column counts as a code, so that its F1 is that of the yeses."""
    if not labels:
        raise TextimateError("Name at least one column of human codes as labels.")
    columns = [
        series if series.dtype.is_nested() else as_codes(series)
        for series in (column(data, name) for name in labels)
    ]
    lone = len(columns) == 1 and (kind == "classes" or yes_or_no(columns[0]) is None)
    return columns[0] if lone else pl.DataFrame(columns)


def chances_of(data: pl.DataFrame, probability: str | None, coded: Array) -> tuple[pl.Series | None, Array]:
    """Each row's chance of being coded, if it is recorded, and the codes that a random draw chose."""
    name = probability or (waves.PROBABILITY if waves.PROBABILITY in data.columns else None)
    if name and waves.wave_count(data) > 1:
        # The column that a first wave was recorded from knows nothing of the later ones.
        given, first = waves.chances_in(data, name), waves.wave_chances(data)[:, 0]
        known = np.isfinite(first)
        name = waves.PROBABILITY if np.allclose(given[known], first[known]) else name
    chances, drawn = waves.coding_probability(data, name, coded)
    return None if chances is None else pl.Series(name, chances, nan_to_null=True), drawn


def weights_of(data: pl.DataFrame, probability: str | None, coded: Array) -> Array:
    """How many texts each coded row stands for, and 0 for a handpicked one."""
    chances, drawn = chances_of(data, probability, coded)
    coding, weights = coding_of(drawn, chances), np.zeros(len(coded))
    weights[coding.rows] = coding.weights
    return weights


def _coded(data: pl.DataFrame, text: str, labels: Sequence[str], plan: Protocol) -> tuple[Coded, Array]:
    if text in labels:
        raise TextimateError(f'"{text}" holds the texts, so it cannot be a column of labels too.')
    texts = as_texts(column(data, text))
    scheme, y = read_labels(label_columns(data, labels, plan.kind), plan.kind)
    rows = coded_rows(texts, scheme, y)
    if rows.sum() < FEWEST_CODED:
        raise TextimateError(f"A comparison needs {FEWEST_CODED} coded texts, and there are {rows.sum()}.")
    Calibrator(scheme.kind, plan.threshold, np.zeros(y.shape[1], bool))  # It checks the threshold.
    metric = plan.metric or ("correlation" if scheme.kind == "continuous" else "micro_f1")
    if (metric in SCALE_METRICS) != (scheme.kind == "continuous"):
        raise TextimateError(f"These labels are {scheme.kind}, which {METRIC_WORDS[metric]} cannot judge.")
    weights = weights_of(data, plan.probability, rows)
    units = units_of(
        texts.filter(rows), None if plan.group is None else column(data, plan.group).filter(rows)
    )
    coded = Coded(Corpus(texts.filter(rows)), scheme, y[rows], weights[rows], units, metric, plan.seed)
    if coded.scored.sum() < 1 + (scheme.kind == "classes"):
        raise TextimateError(
            f"The labels in {', '.join(labels)} have too few examples to compare methods on. Code more texts."
        )
    return coded, rows


def _cross_validate(trials: Trials, variants: Sequence[Variant]) -> tuple[list[Trial], dict[Variant, str]]:
    """A variant that fails, or that the time does not reach, is set down with the reason."""
    for variant in variants:
        refuse_trained_inputs(variant.learner, trials.coded.corpus.texts)
    finished: list[Trial] = []
    unfinished: dict[Variant, str] = {}
    with progress("Comparing methods", len(variants)) as advance:
        for variant in variants:
            try:
                finished.append((trials if finished else trials.unhurried()).cross_validated(variant))
            except OutOfTime:
                unfinished[variant] = "The time ran out. Run it again to go on from here."
            except TextimateError as error:
                unfinished[variant] = str(error)
            advance(1)
    if not finished:
        raise TextimateError(f"No method could run. {unfinished[variants[0]]}")
    return finished, unfinished


def _best_of_each_family(coded: Coded, finished: Sequence[Trial]) -> list[Trial]:
    """The best first, by cross-validation alone."""
    best: dict[str, Trial] = {}
    for trial in sorted(finished, key=lambda trial: -coded.merit(trial.marks.overall[coded.metric])):
        best.setdefault(trial.variant.family, trial)
    return list(best.values())


def _best_for_each_label(trials: Trials, finished: Sequence[Trial]) -> tuple[Trial, Array]:
    """A label too rare to judge goes to the best method overall."""
    coded = trials.coded
    overall = _best_of_each_family(coded, finished)[0]
    chosen = [
        max([overall, *finished], key=lambda trial: coded.merit(trial.marks.each[label][coded.label_metric]))
        if label in coded.labels
        else overall
        for label in coded.scheme.labels
    ]
    methods = {
        label: (trial.variant.method, dict(trial.variant.settings))
        for label, trial in zip(coded.scheme.labels, chosen, strict=True)
    }
    scores = np.column_stack([trial.scores[:, number] for number, trial in enumerate(chosen)])
    mixed = trials.calibrated(Variant("best for each label", "per_label", {"methods": methods}), scores)
    held = np.column_stack(
        [trials.holdout_scores(trial.variant)[:, number] for number, trial in enumerate(chosen)]
    )
    return mixed, trials.holdout_calls(mixed, held)


def _classifier(variant: Variant, kind: Kind, plan: Protocol) -> Classifier:
    classifier = Classifier(kind=kind, threshold=plan.threshold, seed=plan.seed)
    classifier.set_params(method=variant.method, settings=dict(variant.settings))
    return classifier.set_params(folds=COSTLY_FOLDS) if variant.learner.costly else classifier
