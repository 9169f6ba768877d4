"""What coders may enter, and how the labels that they type become codes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.labels import label_key, tidy_labels
from textimate.stats.numerals import check_labels

Codes: TypeAlias = str | Sequence[str] | Mapping[str, str | Iterable[Any]]
"""Names of yes-or-no codes, or each name with its labels: a list, "calm,angry", a range, or "1..5"."""

_YES_OR_NO = {"yes": 1, "y": 1, "true": 1, "1": 1, "no": 0, "n": 0, "false": 0, "0": 0}
_SCALE = re.compile(r"\s*(-?\d+(?:\.\d+)?)\s*\.\.\s*(-?\d+(?:\.\d+)?)\s*")


@dataclass(frozen=True)
class Code:
    """One column of a coding sheet. With neither labels nor a scale, it takes anything."""

    name: str
    labels: tuple[str, ...] = ()
    scale: tuple[float, float] | None = None

    @classmethod
    def parse(cls, name: str, allowed: str | Iterable[Any]) -> Code:
        if isinstance(allowed, range) and allowed:
            return cls(name, scale=(min(allowed), max(allowed)))
        if isinstance(allowed, str) and (ends := _SCALE.fullmatch(allowed)):
            low, high = sorted(map(float, ends.groups()))
            return cls(name, scale=(low, high))
        typed = allowed.split(",") if isinstance(allowed, str) else allowed
        labels = {answer_key(label): str(label).strip() for label in typed if str(label).strip()}
        if len(labels) == 1:
            raise TextimateError(
                f'The code "{name}" needs two labels or more, such as yes,no, or a scale: 1..5.'
            )
        return cls(name, tuple(labels.values()))

    @property
    def answers(self) -> tuple[str, ...]:
        """The cells of this code's row in a codebook, which `parse` reads back."""
        return ("{:g}..{:g}".format(*self.scale),) if self.scale else self.labels

    @property
    def is_yes_or_no(self) -> bool:
        return len(self.labels) == 2 and {_YES_OR_NO.get(answer_key(label)) for label in self.labels} == {
            0,
            1,
        }

    def read(self, typed: pl.Series) -> tuple[pl.Series, pl.Series]:
        """Typed answers as codes, and which ones the codebook does not allow. Yes and no become 1 and 0."""
        if not self.labels and not self.scale:
            return as_codes(typed), pl.repeat(False, len(typed), eager=True)
        keys = _keys(typed)
        if self.scale:
            numbers = keys.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
            codes = numbers.set(~numbers.is_between(*self.scale).fill_null(True), None)
        elif self.is_yes_or_no:
            codes = keys.replace_strict(_YES_OR_NO, default=None, return_dtype=pl.Int64)
        else:
            spelling = {answer_key(label): label for label in self.labels}
            codes = keys.replace_strict(spelling, default=None, return_dtype=pl.String)
            if all(re.fullmatch(r"-?(?:0|[1-9]\d{0,8})", label) for label in self.labels):
                codes = codes.cast(pl.Int64)
        return codes, codes.is_null() & keys.is_not_null()


def codebook_of(codes: Codes) -> list[Code]:
    if isinstance(codes, Mapping):
        return [Code.parse(name, allowed) for name, allowed in codes.items()]
    return [Code.parse(name, "yes,no") for name in ([codes] if isinstance(codes, str) else codes)]


def answer_key(answer: object) -> str:
    """What "Yes " and "yes", or 2, 2.0 and "2", have in common."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", label_key(str(answer)))


def class_key(label: object) -> str:
    """As `answer_key`, and also what yes, True and 1 have in common."""
    key = answer_key(label)
    return str(_YES_OR_NO.get(key, key))


def as_codes(values: pl.Series) -> pl.Series:
    """Codes as people store them, tidied: yes and no become 1 and 0, and numerals become numbers."""
    if values.dtype.is_nested():
        raise TextimateError(f'"{values.name}" holds lists. Give each code a column of its own, with 0 or 1.')
    if values.dtype == pl.Boolean:
        return values.cast(pl.Int64)
    if values.dtype.is_numeric():
        return values
    keys = _keys(values)
    if keys.drop_nulls().is_in(list(_YES_OR_NO)).all():
        return keys.replace_strict(_YES_OR_NO, default=None, return_dtype=pl.Int64)
    for dtype in (pl.Int64, pl.Float64):
        if (numbers := keys.cast(dtype, strict=False)).null_count() == keys.null_count():
            return numbers.fill_nan(None) if dtype is pl.Float64 else numbers
    return tidy_labels(values if values.dtype == pl.Enum else values.cast(pl.String))


def checked_codes(values: pl.Series) -> pl.Series:
    """`as_codes` for codes that no codebook has checked, where a stray word turns ratings into labels."""
    codes = as_codes(values)
    check_labels(codes, "")
    return codes


def _keys(values: pl.Series) -> pl.Series:
    strings = values.cast(pl.String)
    keys = {answer: answer_key(answer) or None for answer in strings.drop_nulls().unique()}
    return strings.replace(keys) if keys else strings
