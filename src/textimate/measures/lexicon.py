"""A dictionary's entries, checked and made ready for matching."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array, as_frame, as_series, is_pandas
from textimate.core.notices import count_of, notice
from textimate.files.lexicon_tables import SCHEMA, is_kept
from textimate.text.matching import Matcher
from textimate.text.tokenizer import Tokenizer
from textimate.text.tokens import numbered

MAX_ENTRIES = 1_000_000


@dataclass(frozen=True)
class Lexicon:
    """Entry `i` is `patterns[i]`, in the category `names[categories[i]]`, with `weights[i]`."""

    names: list[str]
    patterns: pl.Series
    categories: Array
    weights: Array
    matcher: Matcher


def compile_lexicon(entries: Any, tokenizer: Tokenizer, wildcards: bool) -> Lexicon:
    table = entry_table(entries)
    categories, names = numbered(table["category"])
    matcher = Matcher(table["pattern"], tokenizer, wildcards=wildcards)
    if len(matcher.unusable):
        first = table["pattern"][int(matcher.unusable[0])]
        count = count_of(len(matcher.unusable), "dictionary entry", "dictionary entries")
        notice(f'{count} can match nothing, since no word is in them. The first is "{first}".')
    return Lexicon(names.to_list(), table["pattern"], categories, table["weight"].to_numpy(), matcher)


def entry_table(entries: Any) -> pl.DataFrame:
    """`category`, `pattern` and `weight`, from a mapping of categories or from a table like this one."""
    if isinstance(entries, Mapping):
        rows = list(_rows(entries, ()))
        table = pl.DataFrame(rows, SCHEMA, orient="row")
    elif isinstance(entries, pl.DataFrame) or is_pandas(entries):
        table = as_frame(entries)
        if not {"category", "pattern"} <= set(table.columns):
            raise TextimateError('A table of entries needs the columns "category" and "pattern".')
        table = table.filter(is_kept(table["keep"])) if "keep" in table.columns else table
        table = table if "weight" in table.columns else table.with_columns(weight=1.0)
        table = table.select(pl.col(name).cast(dtype, strict=False) for name, dtype in SCHEMA.items())
    else:
        raise TextimateError(
            'A dictionary maps each category to its entries, as in {"money": ["rate*", "loan"]}. '
            "To read a file, use Dictionary.from_file."
        )
    if not 0 < table.height <= MAX_ENTRIES:
        raise TextimateError(f"A dictionary needs from 1 to {MAX_ENTRIES:,} entries, not {table.height:,}.")
    faulty = table.filter(pl.any_horizontal(pl.all().is_null()) | ~pl.col("weight").is_finite())
    if faulty.height:
        raise TextimateError(f"Each entry needs a category, a pattern and a finite weight: {faulty.row(0)}.")
    return table


def _rows(entries: Any, path: tuple[str, ...]) -> Iterator[tuple[str, str, float]]:
    """A nested category is named by its path, as in "economy.prices"."""
    category = ".".join(path)
    if not isinstance(entries, Mapping):
        yield from ((category, pattern, 1.0) for pattern in _patterns(entries, category))
        return
    for key, value in entries.items():
        if isinstance(value, int | float | np.number):
            yield category or "score", str(key), float(value)
        elif path and isinstance(value, str) and re.fullmatch(r"[-+]?\d*[.,]?\d+", value):
            raise TextimateError(f'The weight of "{key}" is the text "{value}". Make it a number.')
        else:
            yield from _rows(value, (*path, str(key)))


def _patterns(entries: Any, category: str) -> list[str]:
    """A missing cell in a column of words is no entry."""
    listed = list(entries) if isinstance(entries, Iterable) and not isinstance(entries, str) else [entries]
    if any(not isinstance(entry, str) and isinstance(entry, Iterable) for entry in listed):
        raise TextimateError(f'"{category}" must hold a list of words, or a mapping from word to weight.')
    patterns = as_series(listed).cast(pl.String).drop_nulls()
    if not len(patterns):
        raise TextimateError(f'The category "{category}" has no entries.')
    return (patterns.sort() if isinstance(entries, Set) else patterns).to_list()
