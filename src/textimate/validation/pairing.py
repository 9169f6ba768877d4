"""Line up what a measure says with what people coded, whatever form either takes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from textimate.core.contract import Estimator, Transformer, proper_scores, provenance
from textimate.core.crossfit import CrossFitted, honest_scores, in_sample_column
from textimate.core.errors import TextimateError, suggest
from textimate.core.frames import Array, as_texts, column
from textimate.core.notices import count_of, notice
from textimate.measures.dictionary import Dictionary
from textimate.validation.codebook import as_codes, checked_codes, class_key
from textimate.validation.predictions import predictions_of

Kind = Literal["classes", "score"]
Source: TypeAlias = str | Mapping[Any, str] | Transformer
"""A column; a pattern such as "llm_{}"; columns by code or by class; or a measure."""
MOST_CLASSES = 200
_FEW_CLASSES = 12
_STATUSES = ("ok", "missing", "refused", "truncated", "invalid", "too_long", "failed")


@dataclass(frozen=True)
class Reading:
    """How to read codes and scores where their values leave it open."""

    kind: Kind | None = None
    threshold: float | None = None
    positive: object = None


@dataclass(frozen=True)
class Output:
    """What one measure says about the coded texts."""

    name: str
    scores: pl.DataFrame
    columns: Mapping[str, str]
    """By `class_key` of a code or a class, the column of `scores` that stands for it."""
    sole: str | None
    """The column to use when there is one code and no column bears its name."""
    measure: Transformer | None = None

    def for_code(self, code: str) -> str | None:
        return self.columns.get(class_key(code))

    def for_classes(self, labels: Sequence[str]) -> list[str]:
        names = [self.columns.get(class_key(label)) for label in labels]
        found = [name for name in names if name and self.scores[name].dtype.is_numeric()]
        return found if len(found) == len(labels) else []


@dataclass(frozen=True)
class Pair:
    """One measure against one code. With `labels`, `truth` and `called` are positions among them."""

    measure: str
    code: str
    truth: Array
    called: Array
    """The measure's class or score, with NaN where it gave none."""
    labels: Sequence[str] = ()
    """Of two labels, the second is the one that is being detected."""
    scores: Array | None = None
    """(rows, classes) strengths behind the classes called."""
    rule: str = ""
    gives_probabilities: bool = False

    @property
    def judged(self) -> Array:
        return np.isfinite(self.truth) & np.isfinite(self.called)

    @property
    def is_binary(self) -> bool:
        return len(self.labels) == 2

    def one_hot(self, positions: Array) -> Array:
        return positions[:, None] == np.arange(len(self.labels))

    def named(self, values: Array) -> pl.Series:
        series = pl.Series(values, nan_to_null=True)
        return pl.Series(self.labels).gather(series.cast(pl.Int64)) if self.labels else series


def named_sources(predicted: Any, codes: Sequence[str]) -> dict[str, Source]:
    """One source or several, each under the name that the tables will show."""
    if isinstance(predicted, Mapping):
        if not predicted or not set(predicted) <= set(codes):
            return dict(predicted)
        if all(isinstance(value, str) for value in predicted.values()):
            return {next(iter(predicted.values())) if len(predicted) == 1 else "measure": predicted}
        predicted = list({id(value): value for value in predicted.values()}.values())
    named: dict[str, Source] = {}
    for source in predicted if isinstance(predicted, list | tuple) else [predicted]:
        name = source if isinstance(source, str) else type(source).__name__
        name = "measure" if isinstance(source, Mapping) else name.replace("{}", "").strip("_ ") or name
        named[f"{name} {len(named) + 1}" if name in named else name] = source
    return named


def output_of(
    name: str, source: Source, data: pl.DataFrame, text: str | None, columns: Mapping[str, str]
) -> Output:
    """Look up or compute a measure's scores. `columns` holds each code's name among a measure's columns."""
    if isinstance(source, str) and source not in data.columns and "{}" in source:
        before, _, after = source.partition("{}")
        fitting = (c for c in data.columns if c.startswith(before) and c.endswith(after))
        source = {c.removeprefix(before).removesuffix(after): c for c in fitting}
    if isinstance(source, str):
        return Output(name, data, {}, column(data, source).name)
    if isinstance(source, Mapping):
        return Output(name, data, {class_key(key): column(data, c).name for key, c in source.items()}, None)
    if not hasattr(source, "transform") and not hasattr(source, "predict"):
        raise TextimateError(f"predicted takes column names and measures, not a {type(source).__name__}.")
    if text is None:
        raise TextimateError(f"To run {name}, name the column of texts with text=.")
    if len(columns) == 1:
        # As in a regression, a model that is not yet trained is cross-fitted to the codes.
        (scores,) = predictions_of(dict.fromkeys(columns, source), data, text).scores.values()
    else:
        scores = honest_scores(source, as_texts(column(data, text)))
    found = {class_key(c): c for c in scores.columns}
    found |= {class_key(code): c for code, c in columns.items() if c in scores.columns}
    candidates = proper_scores(scores).columns
    return Output(name, scores, found, candidates[0] if len(candidates) == 1 else None, source)


def pair_up(output: Output, human: pl.Series, reading: Reading, *, alone: bool) -> Pair | None:
    """None if the measure has nothing for this code. Only a code that is `alone` may match by its classes."""
    labels = _labels(human, reading.positive)
    name = output.for_code(human.name)
    if name is None and alone and reading.kind != "score" and (names := output.for_classes(labels)):
        return _from_class_scores(output, human, labels, names)
    if name is None and alone:
        name = (output.for_code(labels[1]) if len(labels) == 2 else None) or output.sole
    if name is None:
        return None
    said = checked_codes(_unseen(output, name, human))
    if (reading.kind or _kind(human, said, labels)) == "score":
        if not human.dtype.is_numeric() or not said.dtype.is_numeric():
            raise TextimateError(f'To compare them as scores, "{human.name}" and "{name}" must hold numbers.')
        return Pair(output.name, human.name, _numbers(human), _numbers(said))
    if len(labels) > MOST_CLASSES:
        raise TextimateError(f'"{human.name}" has over {MOST_CLASSES} classes. Is it the column of codes?')
    if said.dtype.is_numeric() and not {class_key(value) for value in said.drop_nulls().unique()} <= set(
        map(class_key, labels)
    ):
        if len(labels) == 2:
            return _from_score(output, human, labels, said, reading)
        if not _is_whole(said):
            raise TextimateError(
                f'"{human.name}" has {len(labels)} classes, but "{name}" is one score. Give a column of '
                'labels, or a column for each class, as in "p_{}".'
            )
    return _from_labels(output.name, human, labels, said)


def failures(output: Output, pair: Pair) -> dict[str, int]:
    """How many coded texts the measure gave nothing for, by an LLM coder's status where there is one."""
    failed = np.isfinite(pair.truth) & ~pair.judged
    status = output.scores.get_column("status", default=pl.Series([""])).cast(pl.String)
    if not status.drop_nulls().is_in(_STATUSES).all():
        return {"no score": int(failed.sum())} if failed.any() else {}
    reasons = status.filter(failed).replace("ok", None).fill_null("no score")
    return dict(sorted(reasons.value_counts().rows()))


def method_of(output: Output) -> str:
    if output.measure is None:
        return ""
    if isinstance(output.measure, Estimator) and not output.measure.__sklearn_is_fitted__():
        return (
            f"{output.measure!r} was fitted to the coded texts, and no text's own code went into its score."
        )
    held_out = " No text was scored by a model that had learned from it."
    return f"{output.name}: {provenance(output.measure)['method']}" + held_out * isinstance(
        output.measure, CrossFitted
    )


def class_positions(values: pl.Series, labels: Sequence[str]) -> Array:
    """Each value's place among the labels, or NaN."""
    places, strings = {class_key(label): place for place, label in enumerate(labels)}, values.cast(pl.String)
    known = {value: places.get(class_key(value)) for value in strings.drop_nulls().unique()}
    return strings.replace_strict(known, default=None, return_dtype=pl.Float64).to_numpy()


def _labels(human: pl.Series, positive: object) -> list[str]:
    present = human.drop_nulls()
    if human.dtype.is_numeric() and present.is_in([0, 1] if human.dtype.is_integer() else [0.0, 1.0]).all():
        labels = ["0", "1"]
    else:
        present = present.cast(pl.Int64) if _is_whole(present) else present
        labels = present.unique().sort().head(MOST_CLASSES + 1).cast(pl.String).to_list()
    if len(labels) != 2:
        return labels
    if positive is None:
        by_size = sorted(labels, key=lambda label: -(present.cast(pl.String) == label).sum())
        return labels if human.dtype.is_numeric() else by_size
    if class_key(positive) not in map(class_key, labels):
        raise TextimateError(f'"{human.name}" has no label "{positive}". {suggest(positive, labels)}')
    return sorted(labels, key=lambda label: class_key(label) == class_key(positive))


def _kind(human: pl.Series, said: pl.Series, labels: Sequence[str]) -> Kind:
    if not human.dtype.is_numeric() or not said.dtype.is_numeric() or len(labels) == 2:
        return "classes"
    few = max(len(labels), said.drop_nulls().n_unique()) <= _FEW_CLASSES
    return "classes" if few and _is_whole(human) and _is_whole(said) else "score"


def _from_labels(measure: str, human: pl.Series, labels: list[str], said: pl.Series) -> Pair:
    known = set(map(class_key, labels))
    given = said.drop_nulls().unique().sort().cast(pl.String).to_list()
    extra = [label for label in given if class_key(label) not in known]
    if extra and (len(extra) == len(given) or len(extra) > MOST_CLASSES):
        raise TextimateError(
            f'The labels in "{said.name}", such as "{extra[0]}", are not those of "{human.name}", such as '
            f'"{labels[0]}". Recode one of the two.'
        )
    if extra:
        notice(f'{measure} gives labels that no coder gave for "{human.name}": {", ".join(extra[:8])}.')
    labels = labels + extra
    return Pair(measure, human.name, class_positions(human, labels), class_positions(said, labels), labels)


def _from_score(
    output: Output, human: pl.Series, labels: list[str], said: pl.Series, reading: Reading
) -> Pair:
    if not human.dtype.is_numeric() and reading.positive is None:
        named = [label for label in labels if f"_{class_key(said.name)}".endswith(f"_{class_key(label)}")]
        if len(named) != 1:
            raise TextimateError(
                f'Does a high "{said.name}" mean "{labels[0]}" or "{labels[1]}"? Say which with positive= '
                "(on the command line, --positive)."
            )
        labels = sorted(labels, key=lambda label: label in named)
    score = _numbers(said)
    # A dictionary's share of words also lies between 0 and 1, but there any hit is a yes.
    counts_words = isinstance(output.measure, Dictionary) or ((score == 0).any() and not (score >= 0.5).any())
    bounded = _within_0_and_1(score) and not counts_words
    threshold = 0.5 if reading.threshold is None and bounded else reading.threshold
    flagged, rule = (
        (score > 0, "is above 0") if threshold is None else (score >= threshold, f"is {threshold:g} or more")
    )
    rule = f'{output.name} calls "{human.name}" {labels[1]} where "{said.name}" {rule}.'
    if reading.threshold is None and (decided := _decided(output, human.name, labels)) is not None:
        flagged, rule = decided == 1, f"{output.name} calls classes by its own thresholds."
    called, scores = np.where(np.isnan(score), np.nan, flagged), np.column_stack([1 - score, score])
    return Pair(
        output.name, human.name, class_positions(human, labels), called, labels, scores, rule, bounded
    )


def _from_class_scores(output: Output, human: pl.Series, labels: list[str], names: list[str]) -> Pair:
    scores = np.column_stack([_numbers(_unseen(output, name, human)) for name in names])
    called, rule = _decided(output, human.name, labels), f"{output.name} calls classes by its own thresholds."
    if called is None:
        called, rule = scores.argmax(axis=1), f"{output.name} calls the class with the highest score."
    called = np.where(np.isnan(scores).any(axis=1), np.nan, called)
    truth = class_positions(human, labels)
    return Pair(output.name, human.name, truth, called, labels, scores, rule, _within_0_and_1(scores))


def _decided(output: Output, code: str, labels: Sequence[str]) -> Array | None:
    """A classifier's own labels, which follow the thresholds that it tuned."""
    measure: Any = output.measure
    if not hasattr(measure, "decide") or not measure.__sklearn_is_fitted__():
        return None
    decided = measure.decide(output.scores)
    if isinstance(decided, pl.DataFrame):
        decided = decided[output.for_code(code) or decided.columns[0]]
    return class_positions(decided, labels)


def _unseen(output: Output, name: str, human: pl.Series) -> pl.Series:
    """A column of scores, refused if any of them comes from a model that was trained on that very text."""
    marks = output.scores.get_column(in_sample_column(name), default=None)
    if marks is not None and (seen := ((as_codes(marks) == 1) & human.is_not_null()).sum()):
        raise TextimateError(
            f'"{name}" comes from a model that was trained on {count_of(int(seen), "coded text")}, so it '
            "would look better than it is. Give the classifier itself (on the command line, --measure), and "
            "each text will be scored by a model that never saw it."
        )
    return column(output.scores, name)


def _numbers(values: pl.Series) -> Array:
    numbers = values.cast(pl.Float64).to_numpy()
    if np.isinf(numbers).any():
        raise TextimateError(f'"{values.name}" holds an infinite value. Leave such cells empty.')
    return numbers


def _within_0_and_1(scores: Array) -> bool:
    return not ((scores < 0) | (scores > 1)).any()


def _is_whole(values: pl.Series) -> bool:
    return values.dtype.is_numeric() and bool((values.drop_nulls() % 1 == 0).all())
