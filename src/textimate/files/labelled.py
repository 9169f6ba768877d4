"""Stata and SPSS files, with their variable labels and value labels."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import pyreadstat

from textimate.core.errors import TextimateError
from textimate.core.notices import count_of, notice
from textimate.files.decoding import encoding_of
from textimate.files.headers import distinct_names
from textimate.files.numbers import whole_if_possible
from textimate.files.options import Labels, Options, mend

_FAILURES = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError)
_SPSS_TEXT_BYTES = 32_767
_RESERVED = frozenset(
    [
        "all",
        "and",
        "by",
        "eq",
        "ge",
        "gt",
        "le",
        "lt",
        "ne",
        "not",
        "or",
        "to",
        "with",
        "byte",
        "double",
        "float",
        "if",
        "in",
        "int",
        "long",
        "strl",
        "using",
    ]
)


def read_labelled(file: Path, options: Options) -> tuple[pl.DataFrame, dict[str, str]]:
    """The table and its variable labels. Codes that the file declares missing are null."""
    is_stata = file.suffix.lower() == ".dta"
    try:
        columns, about, decode = _load(file, is_stata, options.encoding)
    except (*_FAILURES, UnicodeError, LookupError, OverflowError) as error:
        raise TextimateError(
            f"{file.name} cannot be read as {'a Stata' if is_stata else 'an SPSS'} file ({error}). "
            f"If its encoding is the cause, {mend('encoding', 'cp1252')}."
        ) from error
    table, declared, partly = {}, 0, []
    for name, values in columns.items():
        codes = _column(values, about, name, decode)
        is_missing = partial(_is_declared_missing, ranges=about.missing_ranges.get(name, ()))
        if name in about.missing_ranges:
            missing = [code for code in codes.drop_nulls().unique() if is_missing(code)]
            declared += int(codes.is_in(missing).sum())
            codes = codes.replace(missing, None)
        labels = {
            decode(code) if isinstance(code, str) else code: decode(label)
            for code, label in about.variable_value_labels.get(name, {}).items()
            if isinstance(code, str) == (codes.dtype == pl.String) and not is_missing(code)
        }
        table[decode(name)] = series = _with_labels(codes, labels, options.labels)
        if labels and options.labels == "complete" and series.dtype != pl.Enum:
            partly.append(
                f'"{decode(name)}" ({", ".join(f"{_shown(c)} = {labels[c]}" for c in list(labels)[:4])})'
            )
    if declared:
        notice(
            f"{file.name}: {count_of(declared, 'value')} that the file declares missing counted as missing."
        )
    if partly:
        notice(
            f"{count_of(len(partly), 'column')} kept the codes, because only some values have labels: "
            f"{', '.join(partly[:3])}. To use the labels there too, {mend('labels', 'all')}."
        )
    wording = about.column_names_to_labels
    return pl.DataFrame(table), {decode(name): decode(label) for name, label in wording.items() if label}


def write_labelled(data: pl.DataFrame, file: Path) -> None:
    """Write categories as codes with value labels. A name that the format forbids moves to the label."""
    is_stata = file.suffix.lower() == ".dta"
    names = _legal_names(data.columns)
    renamed = {new: old for new, old in zip(names, data.columns, strict=True) if new != old}
    if renamed:
        examples = ", ".join(f'"{old}" as "{new}"' for new, old in list(renamed.items())[:3])
        notice(f"{count_of(len(renamed), 'column')} got a name that Stata and SPSS allow: {examples}.")
    columns = {}
    labels: dict[str, Any] = {}
    for name, series in zip(names, data, strict=True):
        columns[name] = _storable(series, is_stata)
        if isinstance(series.dtype, pl.Enum):
            labels[name] = dict(enumerate(series.dtype.categories, 1))
    write = pyreadstat.write_dta if is_stata else pyreadstat.write_sav
    wording: dict[str, str | None] = {
        name: old.encode()[:80].decode(errors="ignore") for name, old in renamed.items()
    }
    try:
        write(pl.DataFrame(columns), file, column_labels=wording or None, variable_value_labels=labels)
    except _FAILURES as error:
        raise TextimateError(
            f"This table cannot be written as {file.suffix}: {error}. Write Parquet."
        ) from error


def _load(file: Path, is_stata: bool, encoding: str | None) -> tuple[Any, Any, Callable[[str], str]]:
    if not is_stata:
        return *pyreadstat.read_sav(file, encoding=encoding, user_missing=True, output_format="dict"), str
    # Stata passes on whatever bytes it was given, even where it promises UTF-8. Latin-1 keeps them.
    columns, about = pyreadstat.read_dta(file, encoding="ISO-8859-1", output_format="dict")
    texts: list[Any] = [
        values for name, values in columns.items() if about.readstat_variable_types[name] == "string"
    ]
    texts += [columns, about.column_labels, *(labels.values() for labels in about.value_labels.values())]
    raw = "\n".join(text for group in texts for text in group if text and not text.isascii()).encode(
        "latin-1"
    )
    actual = encoding or encoding_of(raw, file.name)
    return columns, about, lambda text: text.encode("latin-1").decode(actual, errors="replace")


def _column(values: Any, about: Any, name: str, decode: Callable[[str], str]) -> pl.Series:
    stored = about.readstat_variable_types[name]
    if stored == "string":
        return pl.Series([decode(value) if value else None for value in values], dtype=pl.String)
    series = pl.Series(list(values), strict=False)
    series = series.cast(pl.Float64) if series.dtype == pl.Null else series
    return whole_if_possible(series.fill_nan(None)) if series.dtype.is_float() else series


def _is_declared_missing(code: Any, ranges: Any) -> bool:
    return any(span["lo"] <= code <= span["hi"] for span in ranges)


def _with_labels(codes: pl.Series, labels: dict[Any, str], which: Labels) -> pl.Series:
    """A scale with labels at its ends only is a number, so by default it keeps its codes."""
    if not labels or which == "none" or codes.dtype.is_temporal():
        return codes
    seen = codes.drop_nulls().unique().to_list()
    if which == "complete" and not labels.keys() >= set(seen):
        return codes
    levels = {code: labels.get(code) or _shown(code) for code in sorted({*labels, *seen})}
    uses = Counter(levels.values())
    levels = {
        code: f"{level} ({_shown(code)})" if uses[level] > 1 else level for code, level in levels.items()
    }
    names = codes.replace_strict(seen, [levels[code] for code in seen], default=None, return_dtype=pl.String)
    return names.cast(pl.Enum(levels.values()))


def _shown(code: Any) -> str:
    return str(code).removesuffix(".0")


def _legal_names(names: list[str]) -> list[str]:
    plain = [re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_") for name in names]
    legal = [name if name[:1].isalpha() and name.lower() not in _RESERVED else f"v_{name}" for name in plain]
    short = [name[: 32 if len(name) <= 32 else 27].rstrip("_") for name in legal]
    # SPSS ignores case in names.
    folded = distinct_names(name.lower() for name in short)
    return [name + distinct[len(name) :] for name, distinct in zip(short, folded, strict=True)]


def _storable(series: pl.Series, is_stata: bool) -> pl.Series:
    if series.dtype == pl.Enum:
        return series.to_physical().cast(pl.Int32) + 1
    if series.dtype == pl.Boolean:
        return series.cast(pl.Int32)
    if series.dtype.is_numeric():
        return series.cast(pl.Float64)
    if isinstance(series.dtype, pl.Datetime) and series.dtype.time_zone:
        return series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if series.dtype != pl.String:
        return series
    texts = series.alias("text").fill_null("")
    unfit = texts.str.contains("\0", literal=True)
    if not is_stata:
        unfit |= texts.str.len_bytes() > _SPSS_TEXT_BYTES
    if unfit.any():
        raise TextimateError(
            f'Row {unfit.arg_true()[0] + 1} of "{series.name}" would be cut short: Stata and SPSS hold no '
            f"NUL character, and SPSS at most {_SPSS_TEXT_BYTES:,} bytes a text. Write CSV or Parquet."
        )
    return texts
