"""Which columns of a table hold a lexicon's words, categories and weights."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.notices import notice
from textimate.files.headers import VALUE, distinct_names
from textimate.files.numbers import as_numbers

SCHEMA = {"category": pl.String, "pattern": pl.String, "weight": pl.Float64}

_WORD = (
    "word words term terms pattern patterns token entry phrase keyword feature lemma dicterm wort mot palabra"
)
_CATEGORY = "category categories emotion sentiment polarity class label dimension affectdimension topic theme kategorie"
_WEIGHT = "weight weights score value intensity emotion-intensity-score association gewicht"
_LOUGHRAN_MCDONALD = "negative positive uncertainty litigious strong_modal weak_modal constraining superfluous interesting complexity"


def table_entries(first: Sequence[str], cells: pl.DataFrame, file: Path, format: str | None) -> pl.DataFrame:
    """The entries of a table whose `first` row may be a header or already an entry."""
    names = distinct_names(first)
    columns = [series.alias("cell").cast(pl.String).str.strip_chars().replace("", None) for series in cells]
    numeric = [at for at, series in enumerate(columns) if _is_numeric(series, first[at])]
    has_header = (
        not any(VALUE.fullmatch(first[at]) for at in numeric)
        if numeric
        else _named(names, _WORD) is not None or (_named(names, _CATEGORY) is not None and _repeats(columns))
    )
    if format == "wide" or (format is None and not (numeric or has_header) and _is_wide(columns, file)):
        return pl.concat(_entries(name, words, 1.0) for name, words in zip(names, columns, strict=True))
    if not has_header:
        columns = [
            pl.Series([cell or None], dtype=pl.String).append(s)
            for cell, s in zip(first, columns, strict=True)
        ]
        is_vad = numeric == [1, 2, 3] and len(columns) == 4
        names = ["word", "valence", "arousal", "dominance"] if is_vad else [""] * len(columns)
    return _from_long(names, columns, numeric, file)


def _from_long(names: list[str], columns: list[pl.Series], numeric: list[int], file: Path) -> pl.DataFrame:
    """One row a word, with a column for its category, or with a column of weights or ticks for each."""
    texts = [
        at for at, series in enumerate(columns) if at not in numeric and series.null_count() < len(series)
    ]
    word = _named(names, _WORD)
    if word is None:
        candidates = [at for at in texts if at != _named(names, _CATEGORY)]
        word = max(candidates, key=lambda at: columns[at].n_unique(), default=None)
    if word is None:
        raise _unclear(file)
    words, numeric = columns[word], [at for at in numeric if at != word]
    texts = [at for at in texts if at != word]

    def weights(at: int) -> pl.Series:
        ticked = columns[at].replace(["x", "X"], "1")
        return as_numbers(ticked.alias(names[at] or f"{at + 1} of {file.name}")).cast(pl.Float64)

    if {"negative", "positive", "litigious"} <= {names[at].lower() for at in numeric} and (
        weights(_named(names, "negative") or 0) > 1900
    ).any():
        # Loughran and McDonald give the year that a word joined a category, and minus the year that it left.
        listed = [at for at in numeric if names[at].lower().replace(" ", "_") in _LOUGHRAN_MCDONALD.split()]
        return pl.concat(_entries(names[at].lower(), words.filter(weights(at) > 0), 1.0) for at in listed)
    category, weight = _named(names, _CATEGORY), _named(names, _WEIGHT)
    if category in numeric and weight is None:
        category = None
    elif category is None and len(texts) == 1 and (len(numeric) < 2 or weight is not None):
        category = texts[0]
    if category is None and numeric and all(names[at] for at in numeric) and weight is None:
        return pl.concat(_entries(names[at], words, weights(at)) for at in numeric)
    if (weight is None and len(numeric) > 1) or (category is None and texts):
        raise _unclear(file)
    weight = (
        numeric[0]
        if weight is None and numeric and names[numeric[0]].lower() not in ("id", "column_1")
        else weight
    )
    for what, at in (("category", category), ("weight", weight)):
        if at is not None:
            values = weights(at) if what == "weight" else columns[at]
            for lacking in words.filter(values.is_null()).drop_nulls():
                raise TextimateError(
                    f'"{lacking}" has no {what} in {file.name}. Give it one, or delete its row.'
                )
    return _entries(
        file.stem if category is None else columns[category],
        words,
        1.0 if weight is None else weights(weight),
    )


def _entries(category: str | pl.Series, words: pl.Series, weight: float | pl.Series) -> pl.DataFrame:
    """Where every weight is 0 or 1, as in NRC EmoLex, 0 says that the word is not in the category."""
    entries = pl.DataFrame({"pattern": words}).with_columns(category=pl.lit(category), weight=pl.lit(weight))
    entries = entries.select(list(SCHEMA)).cast(pl.Schema(SCHEMA)).drop_nulls()
    return entries.filter(pl.col("weight") == 1) if entries["weight"].is_in([0.0, 1.0]).all() else entries


def _named(names: Sequence[str], choices: str) -> int | None:
    lowered = [name.lower() for name in names]
    return next((lowered.index(choice) for choice in choices.split() if choice in lowered), None)


def _is_numeric(cells: pl.Series, first: str) -> bool:
    """Mostly numbers or ticks. A stray word among them is an error later, not a reason to read them as words."""
    fits = (cells.drop_nulls() if cells.len() else pl.Series([first])).str.contains(
        r"^(?:[-+−]?[\d.,]*\d(?:[eE][-+]?\d+)?|[xX])$"
    )
    return fits.sum() > fits.len() / 2


def _repeats(columns: Sequence[pl.Series]) -> bool:
    return any(series.drop_nulls().is_duplicated().sum() > series.len() / 2 for series in columns)


def _is_wide(columns: Sequence[pl.Series], file: Path) -> bool:
    """With no telling names, two columns are words and their categories if one of them repeats."""
    if len(columns) == 1:
        return False
    if len(columns) > 2 or any(series.has_nulls() for series in columns):
        return True
    if not _repeats(columns):
        notice(
            f"{file.name} was read as two columns of words, each under its category's name. "
            'If each row is a word and its category, add the header word,category or pass format="long".'
        )
    return not _repeats(columns)


def _unclear(file: Path) -> TextimateError:
    return TextimateError(
        f"It is not clear which columns of {file.name} make the lexicon. "
        'Name them "word", "category" and "weight" in its first row.'
    )
