"""The plan file and the `--vectors` option of `textimate experiment`, as arguments for the library."""

from __future__ import annotations

import zipfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from textimate.catalog import load, measure_named
from textimate.cli.running import pairs
from textimate.core.errors import TextimateError, suggest
from textimate.files.decoding import read_text
from textimate.studies.experiment.corpus import TextFilter
from textimate.studies.experiment.keywords import Entries, Keywords

Reader = Callable[[Any], Any]


def read_plan(
    file: Path | None, settings: Mapping[str, str], measures: Sequence[str] | None
) -> dict[str, Any]:
    entries = _mapping(_parsed(read_text(file), file.name) or "", file.name) if file else {}
    entries |= {
        key: _parsed(value, "--set") if value[:1] in "[{" else value for key, value in settings.items()
    }
    plan = _read(entries, _PLAN, "The plan")
    chosen = [*map(measure_named, measures or ()), *plan.pop("keywords", ())]
    return plan | ({"measures": chosen} if chosen else {})


def read_vectors(sources: Sequence[str] | None) -> tuple[Any, list[Path]]:
    """The `vectors` argument, and the files that it was read from."""
    if not sources or sources in (["tfidf"], ["encoder"]):
        return sources[0] if sources else None, []
    path = Path(sources[0]).expanduser()
    if len(sources) > 1 or ("=" in sources[0] and not path.exists()):
        files = {name: Path(file).expanduser() for name, file in pairs("--vectors", sources).items()}
        return {name: _matrix(file) for name, file in files.items()}, list(files.values())
    if path.is_file() and zipfile.is_zipfile(path) and path.suffix != ".npz":
        return load(path), [path]
    if path.is_file() or path.suffix == ".npy":
        return _matrix(path), [path]
    from textimate.represent.encoder import Encoder

    return Encoder(sources[0]), []


def _matrix(path: Path) -> Any:
    try:
        with path.open("rb") as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)
    except (OSError, ValueError) as error:
        raise TextimateError(
            f"Cannot read vectors from {path}: {error}. Save a matrix with numpy.save."
        ) from error


def _parsed(text: str, source: str) -> Any:
    try:
        return yaml.load(
            text, yaml.BaseLoader
        )  # Every value stays a string, so "no" is a word like any other.
    except yaml.YAMLError as error:
        raise TextimateError(f"{source} is not valid YAML: {' '.join(str(error).split())}") from error


def _mapping(value: Any, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise TextimateError(f'{what} must hold "name: value" entries, but holds {value!r:.60}.')
    return value


def _read(entries: Mapping[str, Any], readers: Mapping[str, Reader], what: str) -> dict[str, Any]:
    values = {}
    for key, value in entries.items():
        if key not in readers:
            raise TextimateError(f'{what} has no entry "{key}". {suggest(key, readers)}')
        try:
            values[key] = readers[key](value)
        except TextimateError:
            raise
        except (TypeError, ValueError) as error:
            raise TextimateError(
                f'"{key}" cannot be {value!r:.60}. docs/experiments.md shows its form.'
            ) from error
    return values


def _word(value: Any) -> str:
    return str.__str__(value)  # A TypeError for a list or a mapping.


def _entries(value: Any) -> Entries:
    """Entries with commas between them, a list of them, or a reason for each."""
    if isinstance(value, dict):
        return {entry: _word(reason) for entry, reason in value.items()}
    return [_word(entry).strip() for entry in (value.split(",") if isinstance(value, str) else value)]


def _keywords(default: str, value: Any) -> list[Keywords]:
    readers: dict[str, Reader] = {
        "include": _entries,
        "exclude": _entries,
        "regex": lambda patterns: _entries([patterns] if isinstance(patterns, str) else patterns),
    }
    return [
        Keywords(name, **_read(rules, readers, f'"{name}"'))
        if isinstance(rules, dict)
        else Keywords(name, _entries(rules))
        for name, rules in (value if isinstance(value, dict) else {default: value}).items()
    ]


def _bounds(value: Any) -> dict[str, Any]:
    def bound(size: Any) -> float | tuple[float, float]:
        if isinstance(size, str):
            return float(size)
        lower, upper = map(float, size)
        return lower, upper

    return {name: bound(size) for name, size in _mapping(value, "bounds").items()}


def _coded(value: Any) -> dict[str, Any]:
    """A prediction is a column, or else a saved measure's file."""
    predictions = value if isinstance(value, dict) else dict.fromkeys(_entries(value), "")
    return {name: load(by) if Path(by).is_file() else by or None for name, by in predictions.items()}


def _filter(value: Any) -> TextFilter:
    readers: dict[str, Reader] = {"min_words": int, "drop": _word, "column": _word, "at_least": float}
    readers["measure"] = lambda name: measure_named(_word(name))
    return TextFilter(**_read(_mapping(value, "filter"), readers, "The filter"))


_PLAN: dict[str, Reader] = {
    **{role: partial(_keywords, role) for role in ("keywords", "discovered", "placebo")},
    **dict.fromkeys(("probability", "input", "delivered", "undelivered", "learner"), _word),
    **dict.fromkeys(("splits", "shuffles", "pairs", "rare"), int),
    "treatment_words": _entries,
    "bounds": _bounds,
    "coded": _coded,
    "filter": _filter,
}
