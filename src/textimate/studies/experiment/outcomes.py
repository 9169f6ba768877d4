"""Measures of the texts, and human codes, as outcomes of the units."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from textimate.core.contract import Estimator, proper_scores, scores_of
from textimate.core.crossfit import in_sample_column
from textimate.core.errors import TextimateError
from textimate.core.frames import Array, column
from textimate.core.labels import tidy_labels
from textimate.core.notices import count_of, notice
from textimate.files.numbers import as_numbers
from textimate.stats.regression.measured import human_codes
from textimate.stats.regression.model import outcomes_of
from textimate.studies.experiment.contrasts import OWN_SCALE, POINTS, Outcome, measured
from textimate.studies.experiment.corpus import Corpus
from textimate.studies.experiment.selection import word_counts
from textimate.studies.experiment.vectors import fitted_on
from textimate.validation import waves

RARE_WORDS = "rare words"
_MOST_CATEGORIES = 12


def listed(measures: Any) -> list[Any]:
    """One measure, or several."""
    if measures is None or hasattr(measures, "transform") or isinstance(measures, str):
        measures = [] if measures is None else [measures]
    for measure in (measures := list(measures)):
        if not hasattr(measure, "transform"):
            raise TextimateError(
                f"{measure!r} is not a measure. Pass one such as tx.Sentiment() or tx.Keywords(...)."
            )
    return measures


def unit_scores(corpus: Corpus, measures: Iterable[Any], taken: Iterable[str] = ()) -> dict[str, Array]:
    """By name, each column of the measures for each unit. A name in `taken`, or used twice, gets a number."""
    scores: dict[str, Array] = {}
    for measure in measures:
        if isinstance(measure, Estimator) and getattr(measure, "english_only", False):
            from textimate.text.language import notice_if_not_english

            notice_if_not_english(corpus.texts, f"the words or weights of {type(measure).__name__}")
        table = scores_of(fitted_on(measure, corpus.texts), corpus.texts)
        for series in proper_scores(table):
            for part in _numeric(series):
                name, number = part.name, 1
                while name in scores or name in taken:
                    name = f"{part.name} ({(number := number + 1)})"
                scores[name] = corpus.unit_scores(part)
    return scores


def rare_words(corpus: Corpus, fewer_than: int) -> Array:
    """For each unit, how many of its words fewer than so many units use."""
    from textimate.represent.terms import Terms

    if not len(corpus.tokens.ids):
        return np.where(corpus.has_text, 0.0, np.nan)
    terms = Terms()
    counts = terms.fit_transform(corpus.tokens)
    return np.where(corpus.has_text, counts @ (terms.text_counts_ < fewer_than).astype(np.float64), np.nan)


def rare_word_outcome(corpus: Corpus, counts: Array) -> Outcome:
    """Longer texts hold more rare words, so length is held fixed."""
    return measured(RARE_WORDS, counts, count=True, control=np.log(word_counts(corpus).clip(1)))


def numeric_codes(data: pl.DataFrame, name: str) -> dict[str, pl.Series]:
    """A column of human codes as numbers: itself, or a 0/1 column for each of its labels."""
    table = human_codes(column(data, name)).alias("y").to_frame()
    if table["y"].null_count() == table.height:
        raise TextimateError(f'"{name}" holds no codes.')
    return {
        name if each.label is None else f"{name}: {each.label}": pl.Series(
            each.values(table), nan_to_null=True
        )
        for each in outcomes_of("y", table)
    }


def coded_outcome(
    corpus: Corpus, data: pl.DataFrame, codes: pl.Series, predictor: Any, probability: str | None
) -> Outcome:
    """Human codes of the messages, corrected with a prediction for every message where one is given."""
    name, units = codes.name, corpus.design.row_units[corpus.rows]
    added, options = {"y": codes, "unit_text": corpus.texts}, dict[str, Any]()
    if isinstance(predictor, str):
        added["predicted_y"], options = column(data, predictor), {"predicted": {"y": "predicted_y"}}
        if in_sample_column(predictor) in data.columns:
            added[in_sample_column("predicted_y")] = data[in_sample_column(predictor)]
    elif predictor is not None:
        options = {"predicted": {"y": predictor}, "text": "unit_text"}
    if waves.wave_count(data) and probability in (None, waves.PROBABILITY):
        probability = waves.PROBABILITY
        chances, drawn = waves.coding_probability(data, probability, codes.is_not_null().to_numpy())
        added["y"] = codes.set(pl.Series(~drawn), None)
        added["chance_of_coding"] = pl.Series(chances, nan_to_null=True)
    elif probability:
        added["chance_of_coding"] = as_numbers(column(data, probability))
    if probability and options:
        options["probability"] = "chance_of_coding"
    # A unit counts once, however much it wrote.
    table = data.with_columns(**added)[corpus.rows].with_columns(unit_share=1 / corpus.messages[units])
    if predictor is None and probability:
        table = table.with_columns(pl.col("unit_share") / pl.col("chance_of_coding"))
    if table["unit_share"].n_unique() > 1:
        options["weights"] = "unit_share"
    scale = POINTS if codes.drop_nulls().is_in([0.0, 1.0]).all() else OWN_SCALE
    outcome = Outcome(name, units, table, scale, None, options)
    if predictor is not None:
        return outcome
    if (uncoded := table["y"].null_count()) and not probability:
        notice(
            f'"{name}" is blank for {count_of(uncoded, "text")}, and has no prediction. Its effects describe '
            "the coded texts, and hold for all only if those were drawn at random."
        )
    return outcome.take(table["y"].is_not_null().to_numpy())


def _numeric(series: pl.Series) -> list[pl.Series]:
    """A column of categories becomes a yes or no for each."""
    if series.dtype.is_numeric() or series.dtype == pl.Boolean:
        return [series]
    if series.dtype.is_nested() or series.n_unique() > _MOST_CATEGORIES:
        notice(
            f'"{series.name}" holds neither numbers nor a few categories, so no effect on it is estimated.'
        )
        return []
    labels = tidy_labels(series.cast(pl.String))
    return [
        (labels == level).alias(f"{series.name}: {level}") for level in labels.drop_nulls().unique().sort()
    ]
