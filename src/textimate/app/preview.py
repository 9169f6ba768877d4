"""A first look at a table: its head, its columns, and a guess at the part that each plays."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

import polars as pl

from textimate.app.project import Record
from textimate.core.sections import format_cell

_SHOWN_ROWS, _SHOWN_CHARACTERS, _SAMPLED_ROWS, _FEW_LEVELS = 6, 200, 2_000, 12
_ARM = r"(?i)^(arms?|cond(ition)?s?|treat(ed|ments?)?|variant|assign(ed|ment))$|[_ ](arm|condition)$"
_TEXT = r"(?i)^(text|answer|review|comment|message|tweet|headline)s?$"
_OUTCOME = r"(?i)^(n[_ ])?(click|conversion|like|share|open|sale|rating|star)s?$"
_TRIALS = r"(?i)impression|views|sent$|trials"
_TEST = r"(?i)^(test|experiment|campaign)([_ ]?id)?$"
# What survey tools record about the response, rather than what the respondent said.
_PAPERWORK = r"(?i)^(status|finished|progress|distribution ?channel|user ?language|ip ?address)|agent|browser"


def preview(data: pl.DataFrame, questions: Mapping[str, str]) -> Record:
    sample = data.sample(min(data.height, _SAMPLED_ROWS), seed=0)
    columns = [
        {"name": series.name, "question": questions.get(series.name), "number": series.dtype.is_numeric()}
        | {"levels": _levels(series)}
        for series in sample
    ]
    head = [
        [format_cell(value, name)[:_SHOWN_CHARACTERS] for name, value in row.items()]
        for row in data.head(_SHOWN_ROWS).iter_rows(named=True)
    ]
    return {"rows": data.height, "columns": columns, "head": head, "guesses": _guesses(sample)}


def _guesses(sample: pl.DataFrame) -> dict[str, str | None]:
    """An arm and an outcome are guessed by name only: a wrong guess there would still give a report."""
    usable = [series for series in sample if not re.search(_PAPERWORK, series.name)]
    strings = [series for series in usable if series.dtype == pl.String]
    named = [series for series in strings if re.search(_TEXT, series.name) and _wordiness(series)]
    wordiest = max(named or strings, key=_wordiness, default=None)
    others = [series for series in usable if series is not wordiest]
    groups = [series for series in others if len(_levels(series)) > 1]
    full = [series for series in groups if series.count() > len(series) / 2]
    numbers = [series for series in others if series.dtype.is_numeric()]
    return {
        "text": None if wordiest is None else wordiest.name,
        "arm": _first(groups, _ARM),
        "by": _first(full, _ARM) or _first(series for series in full if not series.dtype.is_numeric()),
        "time": _first(series for series in others if series.dtype in (pl.Date, pl.Datetime)),
        "outcome": _first(numbers, _OUTCOME),
        "trials": _first(numbers, _TRIALS),
        "test": _first(others, _TEST),
    }


def _first(columns: Iterable[pl.Series], pattern: str = "") -> str | None:
    return next((series.name for series in columns if re.search(pattern, series.name)), None)


def _levels(series: pl.Series) -> list[str]:
    """The values of a column that holds only a few."""
    if not (series.dtype.is_numeric() or series.dtype in (pl.String, pl.Boolean, pl.Enum, pl.Categorical)):
        return []
    values = series.drop_nulls().unique()
    return values.sort().cast(pl.String).to_list() if len(values) <= _FEW_LEVELS else []


def _wordiness(series: pl.Series) -> int:
    """The words in distinct values. The cap keeps one huge cell from outweighing a column of answers."""
    starts = series.drop_nulls().str.head(_SHOWN_CHARACTERS).unique()
    words = starts.str.count_matches(r"\p{L} \p{L}|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{2}")
    return int(words.sum())
