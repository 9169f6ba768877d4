"""What a user can settle about how a file is read."""

from __future__ import annotations

import shlex
from dataclasses import dataclass
from typing import Literal, TypeAlias

from textimate.core.errors import TextimateError, check_choice

DecimalMark: TypeAlias = Literal[".", ","]
DateOrder: TypeAlias = Literal["dmy", "mdy", "ymd"]
Labels: TypeAlias = Literal["complete", "all", "none"]

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


@dataclass
class Options:
    """The options of `read`, checked. None leaves a matter to be worked out from the file."""

    sheet: str | int | None = None
    header: int | None = None
    separator: str | None = None
    decimal: DecimalMark | None = None
    dates: DateOrder | None = None
    encoding: str | None = None
    labels: Labels = "complete"

    def __post_init__(self) -> None:
        check_choice("labels", self.labels, Labels)
        if self.decimal is not None:
            check_choice("decimal", self.decimal, DecimalMark)
        if self.dates is not None:
            check_choice("dates", self.dates, DateOrder)
        if self.header is not None and (type(self.header) is not int or self.header < 0):
            raise TextimateError(
                f"header is the number of the line with the column names, or 0 for none, not {self.header!r}."
            )
        if self.separator is not None:
            self.separator = _SEPARATOR_NAMES.get(self.separator, self.separator)
            if len(str(self.separator).encode()) != 1 or self.separator in '"\r\n':
                raise TextimateError(
                    f'separator is one ASCII character, such as ";", or "tab", not {self.separator!r}.'
                )


def mend(option: str, *values: str | int) -> str:
    """How to set an option, in Python and on the command line."""
    in_python = " or ".join(f'{option}="{v}"' if isinstance(v, str) else f"{option}={v}" for v in values)
    in_shell = " or ".join(f"--read {option}={shlex.quote(str(value))}" for value in values)
    return f"pass {in_python} (on the command line, {in_shell})"
