"""Scores that may be set against human codes: from columns, or from a measure kept from its own codes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from textimate.core.contract import Estimator, Transformer, provenance
from textimate.core.crossfit import CrossFitted, honest_scores, in_sample_column, stable_hashes
from textimate.core.errors import TextimateError
from textimate.core.frames import as_texts, column
from textimate.core.labels import tidy_labels
from textimate.core.notices import count_of
from textimate.stats.expressions import is_labels
from textimate.stats.formula import level_name
from textimate.stats.regression.fitting import Predictions
from textimate.stats.regression.measured import human_codes

Source: TypeAlias = str | Sequence[str] | Transformer | Any
"""A column, several columns, a measure, or a scikit-learn pipeline from texts to predictions."""

_FOLDS = 5


def predictions_of(predicted: Mapping[str, Source], data: pl.DataFrame, text: str | None) -> Predictions:
    texts = None if text is None else as_texts(column(data, text))
    scores = {}
    for name, source in predicted.items():
        codes = column(data, name)
        if (columns := _column_names(source)) is not None:
            scores[name] = _score_columns(columns, codes, data)
        elif not (hasattr(source, "transform") or hasattr(source, "predict")) or hasattr(source, "dtype"):
            raise TextimateError(
                f'The scores for "{name}" must be a column\'s name, a list of names, or a measure.'
            )
        elif texts is None:
            raise TextimateError(f'A measure needs the texts to score "{name}". Name their column as text.')
        else:
            scores[name] = _measure_scores(source, texts, human_codes(codes))
    return Predictions(scores, None if texts is None else texts.is_null().to_numpy())


def score_names(predicted: Mapping[str, Source]) -> list[str]:
    """The columns of codes and scores that `predicted` names."""
    if not isinstance(predicted, Mapping):
        raise TextimateError('predicted maps human codes to scores, as in {"angry": "angry_score"}.')
    return [*predicted, *(name for source in predicted.values() for name in _column_names(source) or ())]


def sources_of(predicted: Mapping[str, Any]) -> dict[str, Any]:
    """What a report records about where each variable's scores came from."""
    return {name: _column_names(source) or provenance(source) for name, source in predicted.items()}


def _column_names(source: Any) -> list[str] | None:
    if isinstance(source, str):
        return [source]
    is_names = isinstance(source, list | tuple) and source and all(isinstance(name, str) for name in source)
    return list(dict.fromkeys(source)) if is_names else None


def _score_columns(names: Sequence[str], codes: pl.Series, data: pl.DataFrame) -> pl.DataFrame:
    coded = tidy_labels(codes).is_not_null()
    for name in names:
        if name == codes.name:
            raise TextimateError(f'"{name}" holds the human codes, so it cannot be their own score.')
        if (mark := in_sample_column(name)) in data.columns and (
            seen := (_is_true(data[mark]) & coded).sum()
        ):
            raise TextimateError(
                f'The measure behind "{name}" was trained on {count_of(int(seen), "coded row")}, so it '
                "looks better there than it is, and the intervals would be wrong. Pass the measure "
                f'itself, as predicted={{"{codes.name}": measure}}, text="...", or with --measure, so '
                "that each row is scored by a model that never saw it."
            )
    scores = pl.DataFrame([_readable(column(data, name)) for name in names])
    for series in scores:
        if series.null_count() == len(series):
            raise TextimateError(f'The score column "{series.name}" is empty.')
    return scores


def _readable(scores: pl.Series) -> pl.Series:
    """Numbers that a file gave as text are numbers."""
    if not is_labels(scores):
        return scores
    scores = tidy_labels(scores)
    numbers = scores.cast(pl.String).cast(pl.Float64, strict=False)
    return numbers.fill_nan(None) if numbers.count() > scores.count() / 2 else scores


def _is_true(marks: pl.Series) -> pl.Series:
    return marks.cast(pl.String).str.to_lowercase().is_in(["true", "1", "1.0", "yes"])


def _measure_scores(measure: Any, texts: pl.Series, codes: pl.Series) -> pl.DataFrame:
    if (
        not isinstance(measure, Estimator | CrossFitted)
        and hasattr(measure, "get_params")
        and hasattr(measure, "predict")
    ):
        return _cross_fitted(measure, texts, codes)
    if isinstance(measure, Estimator) and not measure.__sklearn_is_fitted__():
        training = codes.is_not_null() & texts.is_not_null()
        if isinstance(measure, CrossFitted):
            measure = measure.unfitted().fit(texts.filter(training), _as_given(codes).filter(training))
        else:
            measure = measure.unfitted().fit(texts)
    return honest_scores(measure, texts)


def _as_given(codes: pl.Series) -> pl.Series:
    """Whole numbers go to a classifier as such, so that its columns are named "1" rather than "1.0"."""
    return codes.cast(pl.Int64) if codes.dtype.is_float() and (codes == codes.round()).all() else codes


def _cross_fitted(learner: Any, texts: pl.Series, codes: pl.Series) -> pl.DataFrame:
    """Each fold of texts, coded or not, scored by a copy of a scikit-learn model trained on the others."""
    from sklearn.base import clone

    folds = stable_hashes(texts) % _FOLDS
    present, coded = texts.is_not_null().to_numpy(), codes.is_not_null().to_numpy()
    parts = []
    for fold in np.unique(folds[present]):
        training, scored = present & coded & (folds != fold), np.flatnonzero(present & (folds == fold))
        try:
            model = clone(learner).fit(
                texts.filter(training).to_list(), _as_given(codes).filter(training).to_numpy()
            )
        except ValueError as error:
            raise TextimateError(
                f'The model could not be trained on the codes in "{codes.name}": {error}'
            ) from error
        held_out = texts.gather(scored).to_list()
        if hasattr(model, "predict_proba"):
            scores = dict(zip(map(level_name, model.classes_), model.predict_proba(held_out).T, strict=True))
        else:
            scores = {codes.name: np.asarray(model.predict(held_out)).tolist()}
        parts.append((scored, pl.DataFrame(scores)))
    places = np.full(len(texts), np.nan)
    places[np.concatenate([scored for scored, _ in parts])] = np.arange(present.sum())
    stacked = pl.concat([scores for _, scores in parts], how="diagonal").fill_null(0)
    return stacked.select(pl.all().gather(pl.Series(places, nan_to_null=True).cast(pl.UInt32)))
