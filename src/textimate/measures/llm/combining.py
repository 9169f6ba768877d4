"""From the answers for a long text's chunks to one answer."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from statistics import fmean
from typing import Any

from textimate.measures.llm.schema import QUOTE_COLUMNS, Node

_RULES: dict[str, Callable[[list[Any]], Any]] = {
    "any": any,
    "all": all,
    "mean": fmean,
    "sum": sum,
    "min": min,
    "max": max,
    "majority": lambda values: Counter(values).most_common(1)[0][0],  # A tie goes to the earliest.
    "first": lambda values: values[0],
    "last": lambda values: values[-1],
}


def without_rule(node: Node) -> list[str]:
    """The fields whose chunks cannot be combined. Lists are joined; a single value needs a `combine` rule."""
    lacking = []
    for name, field in node["properties"].items():
        if "properties" in field:
            lacking += without_rule(field)
        elif not ("items" in field or field.get("quote") or field.get("combine")):
            lacking.append(name)
    return lacking


def combined(node: Node, answers: list[Any]) -> Any:
    values = [value for value in answers if value is not None]
    if not values:
        return None
    if "items" in node:
        items = [item for value in values for item in value]
        return list(dict.fromkeys(items)) if "enum" in node["items"] else items
    if "properties" not in node:
        return _RULES[node["combine"]](values)
    fields = node["properties"]
    quotes = [name for name in fields if fields[name].get("quote")]
    record = {
        name: combined(fields[name], [v[name] for v in values]) for name in fields if name not in quotes
    }
    for name in quotes:
        source = _best_quoted(name, fields[name]["quote"], values, record)
        record |= {key: source[key] for key in (name, *(f"{name}_{part}" for part in QUOTE_COLUMNS))}
    return record


def _best_quoted(name: str, supports: Any, chunks: list[Any], record: dict[str, Any]) -> Any:
    """The first chunk that agrees with the combined value, and has a quotation that was found."""
    return max(
        chunks,
        key=lambda chunk: (
            chunk.get(supports) == record.get(supports),
            bool(chunk[f"{name}_found"]),
            bool(chunk[name]),
        ),
    )
