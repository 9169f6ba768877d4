"""Errors that a user can mend. Each message names the cause and the mend."""

from __future__ import annotations

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType
from typing import Any, get_args


class TextimateError(ValueError):
    """Something is wrong with the input or the settings, and the message says what to change."""


class NotFittedError(TextimateError, AttributeError):
    """A measure that learns from data was used before `fit`."""


def suggest(name: object, known: Iterable[object], *, most: int = 12) -> str:
    """The sentence that follows "no such name": the closest spelling, or else the choices."""
    choices = {str(choice).casefold(): str(choice) for choice in known}
    if close := difflib.get_close_matches(str(name).casefold(), choices, n=1):
        return f'Did you mean "{choices[close[0]]}"?'
    shown = ", ".join(f'"{choice}"' for choice in list(choices.values())[:most])
    return f"The choices are {shown}{', ...' if len(choices) > most else '.'}" if choices else ""


def check_choice(option: str, value: object, choices: Any) -> None:
    """Refuse a value outside `choices`, which is a `Literal` type or a collection."""
    allowed = get_args(choices) or tuple(choices)
    if value not in allowed:
        raise TextimateError(f"{option} cannot be {value!r}. {suggest(value, allowed)}")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that one of the optional extras installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise TextimateError(
            f'This needs the "{extra}" extra ({error}). '
            f'In the folder that holds textimate\'s source, run: pip install ".[{extra}]"'
        ) from error
