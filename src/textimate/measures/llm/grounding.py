"""Finding a model's quotations in the source."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable
from typing import Any

from textimate.measures.llm.schema import Node
from textimate.remote.masking import is_letter

Span = tuple[int, int]

_PLAIN_MARKS = str.maketrans("‘’‚ʼ“”„‐‑–—", "''''\"\"\"----")
_UNIT = re.compile(r"\s+|.[\u0300-\u036f]*", re.DOTALL)


def locate(quotation: str, text: str) -> Span | None:
    """Where it first stands, as whole words. Case, spacing and curly marks may differ, but no word may."""
    quotation = quotation.strip()
    if span := _whole_words(quotation, text):
        return span
    units = list(_UNIT.finditer(text))
    folded = [_folded(unit[0]) for unit in units]
    owners = [unit for unit, form in zip(units, folded, strict=True) for _ in form]
    wanted = "".join(_folded(unit) for unit in _UNIT.findall(quotation))
    # Models often wrap a quotation in marks, or close it with a full stop of their own.
    span = _whole_words(wanted.strip("\"'.… "), "".join(folded))
    return span and (owners[span[0]].start(), owners[span[1] - 1].end())


def grounded(node: Node, value: Any, find: Callable[[str], Span | None]) -> Any:
    """The value with `_found`, `_start` and `_end` beside each quotation in it."""
    if value is None:
        return None
    if "items" in node:
        return [grounded(node["items"], item, find) for item in value]
    if "properties" not in node:
        return value
    record = {}
    for name, field in node["properties"].items():
        record[name] = grounded(field, value[name], find)
        if field.get("quote"):
            span = find(value[name]) if value[name] else None
            # No quotation is needed for a "no", an empty list or a field left empty.
            supported = value.get(field["quote"])
            owed = supported is not None and supported is not False and supported != []
            record[f"{name}_found"] = (
                span is not None if value[name] or owed or not field.get("nullable") else None
            )
            record[f"{name}_start"], record[f"{name}_end"] = span or (None, None)
    return record


def has_quotes(node: Node) -> bool:
    inner = [node["items"]] if "items" in node else node.get("properties", {}).values()
    return bool(node.get("quote")) or any(map(has_quotes, inner))


def _folded(unit: str) -> str:
    return " " if unit.isspace() else unicodedata.normalize("NFKC", unit).casefold().translate(_PLAIN_MARKS)


def _whole_words(quotation: str, text: str) -> Span | None:
    start = text.find(quotation) if quotation.strip(" .\"'") else -1
    while start >= 0:
        end = start + len(quotation)
        edges = (text[max(start - 1, 0) : start], quotation[0]), (quotation[-1], text[end : end + 1])
        if not any(is_letter(left) and is_letter(right) for left, right in edges):
            return start, end
        start = text.find(quotation, start + 1)
    return None
