"""Which columns of a table hold a lexicon's words, categories and weights."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.notices import notice
from textimate.files.headers import VALUE, distinct_names
from textimate.files.numbers import as_numbers
from textimate.files.options import DecimalMark

SCHEMA = {"category": pl.String, "pattern": pl.String, "weight": pl.Float64}

_WORD = "word words term terms pattern token entry phrase keyword feature lemma dicterm wort mot palabra"
_CATEGORY = "category emotion sentiment polarity class label dimension affectdimension topic theme kategorie"
_WEIGHT = "weight weights score value intensity emotion-intensity-score association gewicht"
_LOUGHRAN_MCDONALD = (
    "negative positive uncertainty litigious strong_modal weak_modal constraining "
    "superfluous interesting complexity"
)


def table_entries(first: Sequence[str], cells: pl.DataFrame, file: Path, format: str | None) -> pl.DataFrame:
    """The entries of a table whose `first` row may be a header or already an entry."""
    names = distinct_names(first)
    if (keep := _named(names, "keep")) is not None and _named(names, _WORD) is not None:
        others = [at for at in range(len(names)) if at != keep]
        kept = cells.filter(is_kept(cells[:, keep]))[:, others]
        return table_entries([first[at] for at in others], kept, file, format)
    columns = [series.alias("cell").cast(pl.String).str.strip_chars().replace("", None) for series in cells]
    numeric = [at for at, series in enumerate(columns) if _is_numeric(series, first[at])]
    has_header = (
        not any(VALUE.fullmatch(first[at]) for at in numeric)
        if numeric
        else _named(names, _WORD) is not None or (_named(names, _CATEGORY) is not None and _repeats(columns))
    )
    if format == "wide" or (format is None and not (numeric or has_header) and _is_wide(columns, file)):
        return pl.concat(_entries(name, words, 1.0) for name, words in zip(names, columns, strict=True))
    if has_header and len(numeric) == 1 and _named(names, f"{_WORD} {_CATEGORY} {_WEIGHT}") is None:
        # This may as well be a first entry whose weight is mistyped.
        raise _unclear(file)
    if not has_header:
        columns = [
            pl.Series([cell or None], dtype=pl.String).append(s)
            for cell, s in zip(first, columns, strict=True)
        ]
        is_vad = numeric == [1, 2, 3] and len(columns) == 4
        names = ["word", "valence", "arousal", "dominance"] if is_vad else [""] * len(columns)
    entries = _from_long(_Table(names, columns, numeric, file))
    sizes = entries["category"].value_counts(name="size")
    if not (has_header or numeric) and sizes.filter(size=1)["category"].to_list() == [entries["category"][0]]:
        notice(
            f'{file.name}: the first row, "{", ".join(first)}", was read as an entry. '
            'If it is a header, call its columns "word" and "category".'
        )
    return entries


def is_kept(marks: pl.Series) -> pl.Series:
    """A column that says which candidates stay in a dictionary."""
    marks = marks.alias("keep").cast(pl.String).str.strip_chars().str.to_lowercase().fill_null("")
    yes, no = (marks.is_in(words.split()) for words in ("yes y true 1 1.0 keep", "no n false 0 0.0 drop"))
    if len(unclear := (~yes & ~no).arg_true()):
        raise TextimateError(
            f'"keep" must be yes or no, but row {unclear[0] + 1} holds "{marks[unclear[0]]}".'
        )
    return yes


@dataclass(frozen=True)
class _Table:
    names: list[str]
    columns: list[pl.Series]
    numeric: list[int]
    file: Path

    def weights(self, at: int) -> pl.Series:
        cells = self.columns[at].replace(["x", "X"], "1")
        mark: DecimalMark = "." if cells.str.contains(".", literal=True).any() else ","
        weights = as_numbers(cells.alias(self.names[at] or "weight"), mark).cast(pl.Float64)
        if weights.is_infinite().any():
            raise TextimateError(f"{self.file.name} holds an infinite weight.")
        return weights


def _from_long(table: _Table) -> pl.DataFrame:
    """One row a word, with a column for its category, or with a column of weights or ticks for each."""
    names, columns = table.names, table.columns
    word, category, weight = (_named(names, choices) for choices in (_WORD, _CATEGORY, _WEIGHT))
    texts = [at for at, cells in enumerate(columns) if at not in table.numeric and cells.count()]
    if word is None:
        word = max(
            (at for at in texts if at != category), key=lambda at: columns[at].n_unique(), default=None
        )
    if word is None:
        raise _unclear(table.file)
    texts = [at for at in texts if at != word]
    numeric = [at for at in table.numeric if at != word and names[at].lower() not in ("id", "column_1")]
    if {"negative", "positive", "litigious"} <= {names[at].lower() for at in numeric}:
        return _loughran_mcdonald(table, columns[word], numeric)
    if category in numeric and weight is None:
        category = None
    elif category is None and len(texts) == 1 and (len(numeric) < 2 or weight is not None):
        category = texts[0]
    if category is None and weight is None and numeric and all(names[at] for at in numeric):
        return pl.concat(_entries(names[at], columns[word], table.weights(at)) for at in numeric)
    if (weight is None and len(numeric) > 1) or (category is None and texts):
        raise _unclear(table.file)
    return _one_category_a_row(table, word, category, next(iter(numeric), None) if weight is None else weight)


def _loughran_mcdonald(table: _Table, words: pl.Series, numeric: list[int]) -> pl.DataFrame:
    """A cell holds the year that the word joined the category, or minus the year that it left."""
    names = {at: table.names[at].lower().replace(" ", "_") for at in numeric}
    listed = [at for at in numeric if names[at] in _LOUGHRAN_MCDONALD.split()]
    return pl.concat(_entries(names[at], words.filter(table.weights(at) > 0), 1.0) for at in listed)


def _one_category_a_row(table: _Table, word: int, category: int | None, weight: int | None) -> pl.DataFrame:
    words = table.columns[word]
    categories = table.file.stem if category is None else table.columns[category]
    weights = 1.0 if weight is None else table.weights(weight)
    for what, values in (("category", categories), ("weight", weights)):
        if isinstance(values, pl.Series) and (lacking := words.filter(values.is_null()).drop_nulls()).len():
            raise TextimateError(
                f'"{lacking[0]}" has no {what} in {table.file.name}. Give it one, or delete it.'
            )
    return _entries(categories, words, weights)


def _entries(category: str | pl.Series, words: pl.Series, weight: float | pl.Series) -> pl.DataFrame:
    """Where every weight is 0 or 1, as in NRC EmoLex, 0 says that the word is not in the category."""
    entries = pl.DataFrame({"pattern": words}).with_columns(category=pl.lit(category), weight=pl.lit(weight))
    entries = entries.select(list(SCHEMA)).cast(pl.Schema(SCHEMA)).drop_nulls()
    return entries.filter(pl.col("weight") == 1) if entries["weight"].is_in([0.0, 1.0]).all() else entries


def _named(names: Sequence[str], choices: str) -> int | None:
    lowered = [name.lower() for name in names]
    return next((lowered.index(choice) for choice in choices.split() if choice in lowered), None)


def _is_numeric(cells: pl.Series, first: str) -> bool:
    """Mostly numbers or ticks. A stray word among them is an error later."""
    fits = (cells.drop_nulls() if cells.len() else pl.Series([first])).str.contains(
        r"^(?:[-+−(]?[\d.,]*\d(?:[eE][-+]?\d+)?[-)]?|[xX])$"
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
