"""What every result can do: print, render in a notebook, and give a table, a chart and a dict."""

from __future__ import annotations

import dataclasses
import datetime
import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import numpy as np
import polars as pl

from textimate.core.contract import Estimator, provenance
from textimate.core.errors import TextimateError
from textimate.core.frames import Frame, is_pandas, to_pandas
from textimate.core.sections import Section, section_html, section_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


class Result(ABC):
    """A subclass is a frozen dataclass that writes `tidy` and `sections`.

    Fields declared with `repr=False`, such as matrices and scores for every row, stay out of `to_dict`.
    """

    _from_pandas = False

    def __init_subclass__(cls) -> None:
        # A dataclass writes its own __repr__ unless the class itself already has one.
        cls.__repr__ = cls.__repr__  # type: ignore[method-assign]

    @abstractmethod
    def tidy(self) -> pl.DataFrame:
        """The main table, always in polars."""

    @abstractmethod
    def sections(self) -> Sequence[Section]:
        """What there is to say, most important first."""

    def files(self) -> Mapping[str, pl.DataFrame | Estimator | str]:
        """By file name, what a report's folder holds besides the page and its tables."""
        return {}

    @property
    def table(self) -> Frame:
        """The main table: pandas if the data came as pandas, otherwise polars."""
        return self._as_given(self.tidy())

    @property
    def tables(self) -> dict[str, Frame]:
        """Every table that the result shows, by caption."""
        return {
            caption: self._as_given(table)
            for section in self.sections()
            for part in (section, *section.details)
            for caption, table in part.tables.items()
        }

    def plot(self) -> Figure:
        """The main chart."""
        for section in self.sections():
            if section.charts:
                return section.charts[0]()
        raise TextimateError("This result holds nothing to chart. Read its table instead.")

    def to_dict(self) -> dict[str, Any]:
        """Every figure, in values that JSON can hold."""
        return {"table": plain(self.tidy())} | _shown_fields(self)

    def _as_given(self, table: pl.DataFrame) -> Frame:
        return to_pandas(table) if self._from_pandas else table

    def __repr__(self) -> str:
        return "\n\n".join(section_text(section) for section in self.sections())

    def _repr_html_(self) -> str:
        return "".join(section_html(section) for section in self.sections())


def keeps_frame_kind(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Give pandas tables back to a caller who passed pandas, or whose study or result was made from it."""

    @functools.wraps(function)
    def wrapper(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        answer = function(*args, **kwargs)
        given = (*args, *kwargs.values())
        if any(is_pandas(value) or getattr(value, "_from_pandas", None) is True for value in given):
            if isinstance(answer, pl.DataFrame):
                return to_pandas(answer)
            _mark_pandas(answer)
        return answer

    return wrapper


def plain(value: Any) -> Any:
    """A value in the types of strict JSON, where NaN and infinity become null."""
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, Result):
        return value.to_dict()
    if isinstance(value, Estimator):
        return provenance(value)
    if isinstance(value, pl.DataFrame):
        return plain(value.to_dicts())
    if isinstance(value, pl.Series):
        return plain(value.to_list())
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if dataclasses.is_dataclass(value):
        return _shown_fields(value)
    return value.isoformat() if isinstance(value, datetime.date) else str(value)


def _shown_fields(value: Any) -> dict[str, Any]:
    return {
        field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value) if field.repr
    }


def _mark_pandas(value: object) -> None:
    if isinstance(value, Result):
        object.__setattr__(value, "_from_pandas", True)
        for inner in vars(value).values():
            _mark_pandas(inner)
