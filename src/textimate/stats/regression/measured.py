"""Human codes as people type them, and the measure's own version of each coded variable."""

from __future__ import annotations

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array, as_series
from textimate.core.labels import label_key, tidy_labels
from textimate.stats.expressions import as_numbers, is_labels
from textimate.stats.formula import level_name
from textimate.stats.regression.model import yes_or_no


def human_codes(series: pl.Series) -> pl.Series:
    """Labels with their spellings merged, or numbers, even where a sheet gave them as text."""
    codes = tidy_labels(as_series(series))
    if not is_labels(codes):
        return pl.Series(codes.name, as_numbers(codes), nan_to_null=True)
    numbers = codes.cast(pl.String).cast(pl.Float64, strict=False)
    if numbers.null_count() == codes.null_count():
        return numbers.fill_nan(None)
    if numbers.count() > codes.count() / 2:
        stray = codes.filter(numbers.is_null() & codes.is_not_null())[0]
        raise TextimateError(
            f'The codes in "{codes.name}" are mostly numbers, but one is "{stray}". Mend it, or leave it '
            "empty."
        )
    answers = {label: yes_or_no(label) for label in codes.drop_nulls().unique().cast(pl.String)}
    if None not in answers.values() and len(answers) > len(set(answers.values())):
        return codes.cast(pl.String).replace(
            {label: "yes" if yes else "no" for label, yes in answers.items()}
        )
    return codes


def as_measured(codes: pl.Series, scores: pl.DataFrame) -> pl.Series | None:
    """What an analyst who trusted the measure would put in place of `codes`, if that is clear."""
    classes = codes.drop_nulls().unique().sort()
    keys = [_key(level_name(level)) for level in classes.head(300)]
    by_key = {_key(series.name): series for series in scores if not is_labels(series)}
    if len(classes) > 1 and all(key in by_key for key in keys):
        chances = np.array([as_numbers(by_key[key]) for key in keys])
        return _picked(classes, np.where(np.isnan(chances).any(axis=0), np.nan, chances.argmax(axis=0)))
    named = [series for series in scores if label_key(series.name) == label_key(codes.name)]
    if not named and scores.width != 1:
        return None
    score = (named or scores.get_columns())[0].alias(codes.name)
    if is_labels(score):
        score = score.cast(pl.String)
        labels = score.drop_nulls().unique()
        places = [keys.index(_key(label)) if _key(label) in keys else None for label in labels]
        return classes.gather(score.replace_strict(labels, places, default=None, return_dtype=pl.UInt32))
    numbers = as_numbers(score)
    if not is_labels(codes):
        return pl.Series(codes.name, numbers, nan_to_null=True)
    if len(classes) != 2 or ((numbers < 0) | (numbers > 1)).any():
        return None
    # Nothing says which label a high score stands for, except the codes themselves.
    means = [pl.Series(numbers, nan_to_null=True).filter(codes == label).mean() or 0 for label in classes]
    classes = classes.gather(np.argsort(np.array(means), kind="stable"))
    return _picked(classes, np.where(np.isnan(numbers), np.nan, numbers >= 0.5))


def on_same_scale(codes: pl.Series, scores: pl.Series) -> bool:
    """Whether the scores rise with the codes and stay about inside their range."""
    if is_labels(codes):
        return True
    pairs = np.array([as_numbers(codes), as_numbers(scores)])
    human, machine = pairs[:, np.isfinite(pairs).all(axis=0)]
    if not len(human):
        return False
    inside = np.abs(machine - (human.min() + human.max()) / 2) <= 0.75 * np.ptp(human)
    return bool(inside.mean() > 0.95 and (human - human.mean()) @ machine >= 0)


def _key(label: str) -> str:
    answer = yes_or_no(label)
    return label_key(label).removesuffix(".0") if answer is None else str(answer)


def _picked(classes: pl.Series, places: Array) -> pl.Series:
    return classes.gather(pl.Series(places, nan_to_null=True).cast(pl.UInt32))
