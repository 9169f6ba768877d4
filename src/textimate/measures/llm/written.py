"""Codebooks that are written in YAML, or as the same nesting of dicts."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from textimate.core.errors import TextimateError, check_choice, suggest
from textimate.files.decoding import read_text
from textimate.measures.llm.schema import Node

READY = {path.stem: path for path in sorted(Path(__file__).with_name("ready").glob("*.yaml"))}

_COMMON = ("type", "description", "optional", "quote", "combine")
_SETTINGS = {
    "category": ("choices",),
    "labels": ("choices",),
    "rating": ("min", "max"),
    "number": ("min", "max"),
    "yes_no": (),
    "text": (),
    "date": (),
    "quote": (),
    "records": ("fields",),
}


class _TextLoader(yaml.BaseLoader):
    """Every value is text but an empty one and null, so that choices such as no and 007 stay as typed."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise TextimateError(
                "A codebook cannot use YAML aliases. Put a value that starts with * in quotes."
            )
        return super().compose_node(parent, index)

    def construct_scalar(self, node: Any) -> Any:
        return None if node.style is None and node.value in ("", "null") else node.value

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise TextimateError(f'Line {key.start_mark.line + 1} of the codebook repeats "{key.value}".')
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_codebook(name_or_path: str) -> Mapping[str, Any]:
    path = READY.get(name_or_path, Path(name_or_path).expanduser())
    if not path.is_file():
        hint = suggest(name_or_path, READY)
        raise TextimateError(f'"{name_or_path}" is neither a file nor a ready codebook. {hint}')
    try:
        return _mapping(yaml.load(read_text(path), _TextLoader), f"The codebook {path.name}")
    except (yaml.YAMLError, RecursionError) as error:
        line = f" near line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise TextimateError(
            f"{path.name} is not valid YAML{line}. Indent with plain spaces, and put text that holds "
            "a colon in quotes."
        ) from error


def check_keys(given: Mapping[str, Any], known: tuple[str, ...], where: str) -> None:
    for key in given:
        if key not in known:
            raise TextimateError(f'{where} has no setting "{key}". {suggest(key, known)}')


def record_schema(fields: Any) -> Node:
    properties: dict[str, Node] = {}
    for name, given in _mapping(fields, '"fields"').items():
        if not isinstance(name, str) or not name.strip():
            raise TextimateError("Every field of a codebook needs a name.")
        field = _mapping({"type": given} if isinstance(given, str) else given, f'The field "{name}"')
        node = _field_schema(name, field)
        if _flag(field, "quote", name):
            if f"{name}_quote" in fields:
                raise TextimateError(f'Rename the field "{name}_quote": that column holds the quotation.')
            # The quotation comes first, so that the model finds its evidence before it decides.
            may_be_absent = node.get("nullable") or node["type"] in ("boolean", "array")
            properties[f"{name}_quote"] = {
                "type": "string",
                "description": f"The shortest passage that supports {name}.",
                "quote": name,
            } | ({"nullable": True} if may_be_absent else {})
        properties[name] = node
    return {"type": "object", "properties": properties}


def _field_schema(name: str, field: Mapping[str, Any]) -> Node:
    kind = str(field.get("type")).lower()
    check_choice(f'The type of "{name}"', kind, _SETTINGS)
    check_keys(field, _COMMON + _SETTINGS[kind], f'The {kind} field "{name}"')
    description = str(field.get("description") or "").strip()
    node: Node
    if kind in ("category", "labels"):
        meanings = _choices(name, field.get("choices"))
        node = {"type": "string", "enum": list(meanings)}
        node = node if kind == "category" else {"type": "array", "items": node}
        defined = (f'"{choice}": {meaning}' for choice, meaning in meanings.items() if meaning)
        description = " ".join([description, *defined]).strip()
    elif kind in ("rating", "number"):
        node = _numeric(name, field, whole=kind == "rating")
    elif kind == "records":
        node = {"type": "array", "items": record_schema(field.get("fields"))}
    else:
        extras: dict[str, Node] = {"quote": {"quote": True}, "date": {"format": "date"}}
        node = {"type": "boolean" if kind == "yes_no" else "string"} | extras.get(kind, {})
    more = {
        "description": description,
        "nullable": _flag(field, "optional", name),
        "combine": field.get("combine"),
    }
    return node | {key: value for key, value in more.items() if value}


def _choices(name: str, given: Any) -> dict[str, str]:
    """From each choice to its definition."""
    items = given if isinstance(given, list | tuple) else [given] if isinstance(given, Mapping) else []
    pairs = [pair for item in items for pair in (item.items() if isinstance(item, Mapping) else [(item, "")])]
    if len(pairs) < 2 or not all(
        isinstance(choice, str | int) and str(choice).strip() for choice, _ in pairs
    ):
        raise TextimateError(f'The field "{name}" needs two or more choices, as in choices: [low, high].')
    meanings = {str(choice): str(meaning or "").strip() for choice, meaning in pairs}
    if len(meanings) < len(pairs):
        raise TextimateError(f'The field "{name}" lists a choice twice.')
    return meanings


def _numeric(name: str, field: Mapping[str, Any], *, whole: bool) -> Node:
    node: Node = {"type": "integer" if whole else "number"}
    for key, bound in (("min", "minimum"), ("max", "maximum")):
        value = str(field.get(key))
        if re.fullmatch(r"[-+]?\d{1,15}" if whole else r"[-+]?\d{1,15}(\.\d+)?", value):
            node[bound] = int(value) if whole else float(value)
        elif whole or field.get(key) is not None:
            raise TextimateError(f'The field "{name}" needs a {"whole " * whole}number for {key}.')
    if node.get("minimum", -1e300) >= node.get("maximum", 1e300):
        raise TextimateError(f'The field "{name}" needs a min below its max.')
    return node


def _flag(field: Mapping[str, Any], key: str, name: str) -> bool:
    value = str(field.get(key) or "false").lower()
    check_choice(f'{key} for "{name}"', value, ("true", "false", "yes", "no"))
    return value in ("true", "yes")


def _mapping(value: Any, what: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping) or not value:
        raise TextimateError(f'{what} must hold lines of the form "name: value".')
    return value
