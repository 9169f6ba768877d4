"""Things that the user must hear about, but that do not stop the work."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_heard: ContextVar[list[str] | None] = ContextVar("notices", default=None)


class TextimateWarning(UserWarning):
    """The work went on, but the user should know what happened to some of the data."""


def notice(message: str) -> None:
    """Tell the user once, with a count rather than once a row. A workflow puts it in its report."""
    heard = _heard.get()
    if heard is None:
        warnings.warn(message, TextimateWarning, stacklevel=_levels_to_user())
    elif message not in heard:
        heard.append(message)


@contextmanager
def collected_notices() -> Iterator[list[str]]:
    """Gather the notices of a block into a list instead of warning."""
    heard: list[str] = []
    token = _heard.set(heard)
    try:
        yield heard
    finally:
        _heard.reset(token)


def count_of(count: int, noun: str, plural: str | None = None) -> str:
    """A count as it reads in a sentence: "1 text", "2,400 texts"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def _levels_to_user() -> int:
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("textimate."):
        frame, level = frame.f_back, level + 1
    return level
