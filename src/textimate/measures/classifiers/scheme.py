"""Human codes in any of their usual forms, as one matrix and back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError, check_choice
from textimate.core.frames import Array, as_frame, as_series
from textimate.core.labels import tidy_labels
from textimate.core.notices import count_of, notice

Kind = Literal["classes", "codes", "continuous"]
Form = Literal["column", "table", "lists"]

FEWEST_EXAMPLES = 5
MOST_LABELS = 500
_MOST_WHOLE_CLASSES = 20
_YES, _NO = ("1", "1.0", "true", "yes", "y"), ("0", "0.0", "false", "no", "n")


@dataclass(frozen=True)
class Scheme:
    """What was coded: one of some classes, any of some yes-or-no codes, or numbers."""

    kind: Kind
    form: Form
    name: str
    values: list[Any]
    """Each label as the user gave it."""

    @property
    def labels(self) -> list[str]:
        return [str(value).lower() if isinstance(value, bool) else str(value) for value in self.values]

    def as_given(self, calls: Array) -> pl.Series | pl.DataFrame:
        """A matrix like that of `read_labels`, in the form that the labels came in."""
        missing = pl.Series(np.isnan(calls).sum(axis=1) > 0)
        values = pl.Series(self.name, self.values)
        if self.kind == "classes":
            return values.gather(pl.Series(np.nan_to_num(calls).argmax(axis=1)).set(missing, None))
        if self.form == "lists":
            lists = [
                None if gone else values.filter(row == 1).to_list()
                for row, gone in zip(calls, missing, strict=True)
            ]
            return pl.Series(self.name, lists, dtype=pl.List(values.dtype))
        table = pl.DataFrame(dict(zip(self.labels, calls.T, strict=True))).fill_nan(None)
        table = table.cast(pl.Int8) if self.kind == "codes" else table
        return table.to_series() if self.form == "column" else table

    def too_rare(self, y: Array) -> dict[str, str]:
        """By label, what it has too few of to be learned or judged."""
        if self.kind == "continuous":
            return {}
        counts = zip(self.labels, (y == 1).sum(axis=0), (y == 0).sum(axis=0), strict=True)
        return {
            label: count_of(yes, "example") if yes < FEWEST_EXAMPLES else f"{count_of(no, 'text')} without it"
            for label, yes, no in counts
            if yes < FEWEST_EXAMPLES or (no < FEWEST_EXAMPLES and self.kind == "codes")
        }


def read_labels(labels: Any, kind: Kind | None = None) -> tuple[Scheme, Array]:
    """A column for each class, code or scale, and NaN wherever a text is not coded."""
    if kind is not None:
        check_choice("kind", kind, Kind)
    if labels is None:
        raise TextimateError("A classifier learns from human codes. Call fit(texts, labels).")
    given = _as_polars(labels)
    if isinstance(given, pl.DataFrame):
        scheme, y = _from_table(given, kind, "table")
    elif given.dtype.is_nested():
        scheme, y = _from_lists(given)
    else:
        scheme, y = _from_column(tidy_labels(given), kind)
    if kind not in (None, scheme.kind):
        raise TextimateError(f'These labels are {scheme.kind}, so kind cannot be "{kind}".')
    if not (np.nanmax(y, axis=0, initial=-np.inf) > np.nanmin(y, axis=0, initial=np.inf)).any():
        raise TextimateError(
            "The labels do not vary, so there is nothing to learn. A blank means that a text was not coded: "
            "write 0 or no where a code does not apply."
        )
    return scheme, y


def yes_or_no(codes: pl.Series) -> pl.Series | None:
    """1 and 0 if the column holds nothing but ways to say yes and no."""
    if codes.dtype.is_nested():
        return None
    words = codes.cast(pl.String).str.strip_chars().str.to_lowercase().replace("", None)
    return words.is_in(_YES).cast(pl.Float64) if words.drop_nulls().is_in(_YES + _NO).all() else None


def _as_polars(labels: Any) -> pl.Series | pl.DataFrame:
    labels = labels.toarray() if hasattr(labels, "toarray") else labels
    if isinstance(labels, dict) or hasattr(labels, "columns"):
        table = as_frame(labels)
        lone = table.width == 1 and yes_or_no(as_series(table.to_series())) is None
        return as_series(table.to_series()) if lone else table
    if getattr(labels, "ndim", 1) == 2 and labels.shape[1] > 1:
        return _numbered(np.asarray(labels))
    if (
        not isinstance(labels, pl.Series | str)
        and getattr(labels, "ndim", 1) == 1
        and hasattr(labels, "__iter__")
    ):
        rows = list(labels)
        if any(isinstance(row, list | tuple | set | frozenset | np.ndarray) for row in rows):
            labels = as_series([_as_list(row) for row in rows], str(getattr(labels, "name", None) or ""))
        elif not hasattr(labels, "__len__"):
            labels = rows
    series = as_series(labels)
    series = series.arr.to_list() if isinstance(series.dtype, pl.Array) else series
    if isinstance(series.dtype, pl.List) and series.dtype.inner != pl.String:
        sizes = series.list.len().drop_nulls()
        if sizes.n_unique() == 1 and sizes[0] > 1 and yes_or_no(series.explode()) is not None:
            return _numbered(series.cast(pl.List(pl.Float64)).list.to_array(sizes[0]).to_numpy())
    return series


def _as_list(row: Any) -> list[Any] | None:
    if isinstance(row, list | tuple | set | frozenset | np.ndarray):
        return row.tolist() if isinstance(row, np.ndarray) else list(row)
    return None if row is None or row != row or row == "" else [row]


def _numbered(matrix: Array) -> pl.DataFrame:
    return as_frame({f"label_{number + 1}": values for number, values in enumerate(matrix.T)})


def _from_table(table: pl.DataFrame, kind: Kind | None, form: Form) -> tuple[Scheme, Array]:
    _check_count(table.width)
    columns = [as_series(series) for series in table]
    flags = [yes_or_no(series) for series in columns]
    name = table.columns[0] if form == "column" else "labels"
    if kind != "continuous" and all(flag is not None for flag in flags):
        return Scheme("codes", form, name, table.columns), pl.DataFrame(flags).to_numpy(writable=True)
    for series, flag in zip(columns, flags, strict=True):
        if flag is None and (kind == "codes" or not series.dtype.is_numeric()):
            wanted = "numbers" if kind == "continuous" else "yes or no (1 or 0)"
            raise TextimateError(
                f'The labels in "{series.name}" are not all {wanted}. '
                "A column of classes needs a classifier of its own."
            )
    if kind is None and any(flag is not None for flag in flags):
        odd = next(series.name for series, flag in zip(columns, flags, strict=True) if flag is None)
        raise TextimateError(
            f'"{odd}" holds more than 0 and 1, unlike other columns of the labels. Mend it, '
            'or pass kind="continuous" if they are all scales.'
        )
    y = pl.DataFrame(columns).cast(pl.Float64).to_numpy(writable=True)
    if np.isinf(y).any():
        raise TextimateError("A label is infinite. Leave it blank instead.")
    return Scheme("continuous", form, name, table.columns), y


def _from_lists(lists: pl.Series) -> tuple[Scheme, Array]:
    """An empty list says that no label applies, and a null that the text is not coded."""
    if not isinstance(lists.dtype, pl.List) or lists.dtype.inner.is_nested():
        raise TextimateError(
            f"Labels cannot be {lists.dtype} values. Give each text a label or a list of them."
        )
    pairs = lists.alias("label").to_frame().with_row_index().explode("label")
    pairs = pairs.with_columns(label=tidy_labels(pairs["label"].alias(lists.name))).drop_nulls()
    values = pairs["label"].unique().sort()
    _check_count(len(values))
    y = np.zeros((len(lists), len(values)))
    y[pairs["index"].to_numpy(), pairs["label"].rank("dense").to_numpy() - 1] = 1
    y[lists.is_null().to_numpy()] = np.nan
    return Scheme("codes", "lists", lists.name or "labels", values.to_list()), y


def _from_column(labels: pl.Series, kind: Kind | None) -> tuple[Scheme, Array]:
    labels = labels.alias(labels.name or "label")
    if labels.dtype.is_float() and labels.is_finite().all() and (labels == labels.round()).all():
        labels = labels.cast(pl.Int64)  # pandas turns whole numbers into floats when one is blank.
    if (kind := kind or _kind_of(labels)) != "classes":
        return _from_table(labels.to_frame(), kind, "column")
    labels = labels.cast(pl.String) if labels.dtype.is_temporal() else labels
    values = labels.drop_nulls().unique().sort()
    _check_count(len(values))
    numbers = labels.rank("dense").cast(pl.Float64).to_numpy()[:, None]
    y = np.where(np.isnan(numbers), np.nan, numbers == np.arange(1, len(values) + 1))
    return Scheme("classes", "column", labels.name, values.to_list()), y


def _kind_of(labels: pl.Series) -> Kind:
    if not labels.dtype.is_integer():
        return "continuous" if labels.dtype.is_numeric() else "classes"
    values = labels.drop_nulls().unique().sort()
    if len(values) <= _MOST_WHOLE_CLASSES:
        return "classes"
    numbering = values[0] in (0, 1) and values[-1] - values[0] + 1 == len(values) <= MOST_LABELS
    kind, other = ("classes", "continuous") if numbering else ("continuous", "classes")
    notice(
        f'"{labels.name}" holds {len(values):,} different whole numbers, and was taken as {kind}. '
        f'If that is wrong, set kind to "{other}".'
    )
    return "classes" if numbering else "continuous"


def _check_count(count: int) -> None:
    if count > MOST_LABELS:
        raise TextimateError(
            f"There are {count:,} different labels, and the limit is {MOST_LABELS}. Check that this is the "
            "column of codes, or merge the rare ones."
        )
