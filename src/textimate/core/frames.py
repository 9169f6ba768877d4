"""Frames and columns in and out. Inside the package, every table is a polars frame."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from textimate.core.errors import TextimateError, suggest

Array: TypeAlias = NDArray[Any]
Texts: TypeAlias = Any
"""A list, array, pandas or polars column of strings, in which None or NaN marks a missing text."""
Frame: TypeAlias = Any
"""A pandas or polars frame, or a dict of columns."""

MAX_TEXT_BYTES = 10_000_000
_VISIBLE = r"[^\s\p{Cc}\p{Cf}]"


def is_pandas(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.DataFrame | pandas.Series | pandas.Index)


def as_series(values: Any, name: str = "") -> pl.Series:
    """Any one column as a polars series, with NaN as null."""
    if isinstance(values, pl.Series):
        series = values
    elif is_pandas(values) and values.ndim == 1:
        series = _from_pandas(values)
    elif isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype != object:
        series = pl.Series(values)
    elif len(getattr(values, "shape", ())) == 2:
        if (width := values.shape[1]) != 1:
            raise TextimateError(
                f'Expected one column, but got a table of {width}. Pass one, such as data["answer"].'
            )
        return as_series(values[:, 0] if isinstance(values, np.ndarray) else as_frame(values)[:, 0], name)
    elif isinstance(values, Iterable) and not isinstance(values, str | bytes | Mapping | set):
        series = pl.Series(values) if hasattr(values, "__arrow_c_stream__") else _from_objects(list(values))
    else:
        raise TextimateError(
            f"Expected a column of values, but got a {type(values).__name__}. Put a single value in a list."
        )
    series = series.fill_nan(None) if series.dtype.is_float() else series
    return series.alias(name) if name else series


def as_texts(texts: Texts) -> pl.Series:
    """A string series in which every missing or blank text is null."""
    series = as_series(texts)
    if series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary):
        raise TextimateError(f"Each text must be a string, but this column holds {series.dtype} values.")
    series = series.cast(pl.String)
    sizes = series.str.len_bytes()
    if (sizes > MAX_TEXT_BYTES).any():
        raise TextimateError(
            f"Text {(sizes.arg_max() or 0) + 1} is over the limit of 10 MB for one text. "
            "Split it into sections, one a row."
        )
    blank = ~series.str.contains(_VISIBLE)
    return series.set(blank.fill_null(False), None) if blank.any() else series


def as_frame(data: Frame) -> pl.DataFrame:
    """Any table as a polars frame. A pandas index is left behind; `like` puts it back."""
    if isinstance(data, pl.DataFrame):
        return data
    if isinstance(data, pl.LazyFrame):
        return data.collect()
    if hasattr(data, "__arrow_c_stream__") and not is_pandas(data):
        return pl.DataFrame(data)
    if not isinstance(data, Mapping) and not (is_pandas(data) and data.ndim == 2):
        raise TextimateError(
            f"Expected a table, but got a {type(data).__name__}. "
            "Pass a pandas or polars frame, or read a file with tx.read."
        )
    columns = [as_series(values).alias(str(name)) for name, values in data.items()]
    try:
        return pl.DataFrame(columns)
    except (pl.exceptions.DuplicateError, pl.exceptions.ShapeError) as error:
        raise TextimateError(f"The columns need distinct names and equal lengths: {error}") from error


def column(data: pl.DataFrame, name: str, source: str = "the data") -> pl.Series:
    """One column, with NaN as null, or an error that suggests the nearest name."""
    if name not in data.columns:
        raise TextimateError(f'No column "{name}" in {source}. {suggest(name, data.columns)}')
    if name.startswith("^") and name.endswith("$"):  # polars would take it for a pattern.
        raise TextimateError(f'A column name cannot start with "^" and end with "$". Rename "{name}".')
    return as_series(data[name])


def like(frame: pl.DataFrame, source: object) -> Frame:
    """Rows that match `source` one to one, in its kind of frame and under its index."""
    if not is_pandas(source):
        return frame
    result = to_pandas(frame)
    result.index = getattr(source, "index", result.index)
    return result


def to_pandas(frame: pl.DataFrame) -> Frame:
    """polars' own converter needs pyarrow, which pandas users may not have."""
    import pandas as pd

    def convert(series: pl.Series) -> Any:
        if isinstance(series.dtype, pl.Enum):
            return pd.Categorical(series.to_list(), categories=series.dtype.categories.to_list())
        if series.dtype.is_nested():
            return pd.Series(series.to_list(), dtype=object)
        if series.dtype == pl.Boolean and series.has_nulls():
            return pd.array(series.to_list(), dtype="boolean")
        if isinstance(series.dtype, pl.Datetime) and series.dtype.time_zone:
            return pd.DatetimeIndex(series.to_numpy(), tz="UTC").tz_convert(series.dtype.time_zone)
        return series.to_numpy()

    return pd.DataFrame({series.name: convert(series) for series in frame}, index=range(frame.height))


def _from_pandas(values: Any) -> pl.Series:
    name = "" if values.name is None else str(values.name)
    pandas = sys.modules["pandas"]
    if isinstance(values.dtype, pandas.PeriodDtype):
        values = pandas.Series(values).dt.to_timestamp()
    elif isinstance(getattr(values.dtype, "categories", values).dtype, pandas.IntervalDtype):
        values = pandas.Series(values).astype("category").cat.rename_categories(str)
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
        return pl.Series(name, values.to_numpy())
    if values.dtype.kind == "M":
        zone = getattr(values.dtype, "tz", None)
        moments = pl.Series(name, values.to_numpy(dtype="datetime64[us]"))
        return moments.dt.replace_time_zone("UTC").dt.convert_time_zone(str(zone)) if zone else moments
    series = _from_objects(values.astype(object).to_numpy(na_value=None).tolist()).alias(name)
    if values.dtype == "category" and series.dtype == pl.String:
        return series.cast(pl.Enum([str(level) for level in values.dtype.categories]))
    return series


def _from_objects(values: list[Any]) -> pl.Series:
    try:
        return pl.Series(values)
    except (TypeError, OverflowError):
        # Mixed types, most often strings with NaN for the missing ones.
        return pl.Series([None if _is_missing(value) else value for value in values], strict=False)
    except UnicodeEncodeError as error:
        raise TextimateError(
            "A text holds half of a surrogate pair, which is not valid Unicode. "
            'Mend it with text.encode("utf-8", "replace").decode().'
        ) from error


def _is_missing(value: object) -> bool:
    return (isinstance(value, float) and value != value) or type(value).__name__ in ("NAType", "NaTType")
