"""The shape of an answer: a plain tree that gives the wire schema, the check and the columns' types.

A node is JSON Schema with no references, plus `nullable`, `quote` (true, or the name of the field that
the quotation supports) and `combine` (how the answers for a long text's chunks become one).
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import polars as pl

from textimate.core.errors import TextimateError, check_choice, import_extra

Node: TypeAlias = dict[str, Any]
Rule = Literal["any", "all", "mean", "sum", "min", "max", "majority", "first", "last"]

QUOTE_COLUMNS: dict[str, Any] = {"found": pl.Boolean, "start": pl.Int64, "end": pl.Int64}
_SCALARS: dict[str, Any] = {
    "string": pl.String,
    "integer": pl.Int64,
    "number": pl.Float64,
    "boolean": pl.Boolean,
}
_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}
_NUMBERS = {"integer", "number"}
_RULE_TYPES = {"any": {"boolean"}, "all": {"boolean"}} | dict.fromkeys(
    ("mean", "sum", "min", "max"), frozenset(_NUMBERS)
)
_BOUNDS = {
    "minimum": "ge",
    "maximum": "le",
    "exclusiveMinimum": "gt",
    "exclusiveMaximum": "lt",
    "multipleOf": "multiple_of",
    "minLength": "min_length",
    "maxLength": "max_length",
    "minItems": "min_length",
    "maxItems": "max_length",
    "pattern": "pattern",
}
_OWN = ("nullable", "quote", "combine")
_DEEPEST = 8


def normalized(schema: Mapping[str, Any]) -> Node:
    """Any JSON Schema whose answers fit in columns, as a tree of nodes."""
    try:
        root = _node(schema, schema.get("$defs", {}), "the codebook", 0)
    except (AttributeError, LookupError, TypeError) as error:
        raise TextimateError(
            f"The codebook's schema is not JSON Schema that can be read ({error})."
        ) from error
    if root["type"] != "object" or root.get("nullable"):
        raise TextimateError("A codebook must be a set of named fields.")
    if "status" in root["properties"]:
        raise TextimateError('A codebook cannot have a field "status": that column says how each row went.')
    root.pop("description", None)
    return root


def _node(given: Mapping[str, Any], definitions: Mapping[str, Any], name: str, depth: int) -> Node:
    if depth > _DEEPEST:
        raise TextimateError(f'The field "{name}" is nested too deeply, or refers to itself.')
    schema = _without_union(given, definitions, name)
    kinds = {_JSON_TYPES.get(type(choice)) for choice in schema.get("enum", ())} or {str(schema.get("type"))}
    kinds = {"number"} if kinds == _NUMBERS else kinds
    node: Node = {"type": kinds.pop()} | {
        key: schema[key] for key in ("description", "enum", *_BOUNDS, *_OWN) if key in schema
    }
    if schema.get("format") == "date":
        node["format"] = "date"
    if node["type"] == "object" and schema.get("properties"):
        fields = schema["properties"].items()
        node["properties"] = {key: _node(field, definitions, key, depth + 1) for key, field in fields}
        _check_names(node)
    elif node["type"] == "array" and "items" in schema:
        node["items"] = _node(schema["items"], definitions, name, depth + 1)
        if node["items"].get("quote"):
            raise TextimateError(
                f'"{name}" is a list of bare quotations. Make each a record with a quote field.'
            )
    elif kinds or node["type"] not in _SCALARS:
        raise TextimateError(
            f'The field "{name}" has no single type. Use text, a number, yes or no, a date, '
            "a choice, a record, or a list of one of those."
        )
    if rule := node.get("combine"):
        check_choice(f'combine for "{name}"', rule, Rule)
        if node["type"] not in _RULE_TYPES.get(rule, _SCALARS):
            raise TextimateError(
                f'combine cannot be "{rule}" for "{name}", which holds {node["type"]} values.'
            )
    return node


def _without_union(given: Mapping[str, Any], definitions: Mapping[str, Any], name: str) -> Node:
    """Follow a reference, and turn "this or null" into `nullable`."""
    schema = dict(given)
    if options := schema.pop("anyOf", None):
        real = [option for option in options if option.get("type") != "null"]
        if real in ([{"type": "integer"}, {"type": "number"}], [{"type": "number"}, {"type": "integer"}]):
            options, real = (
                [option for option in options if option["type"] != "integer"],
                [{"type": "number"}],
            )
        if len(real) != 1:
            raise TextimateError(f'The field "{name}" allows several types. Give it one, or one or None.')
        schema = real[0] | schema | ({"nullable": True} if len(options) > 1 else {})
    if reference := schema.pop("$ref", None):
        schema = definitions[reference.rpartition("/")[2]] | schema
    if "const" in schema:
        schema["enum"] = [schema["const"]]
    if None in schema.get("enum", ()):
        schema |= {"nullable": True, "enum": [choice for choice in schema["enum"] if choice is not None]}
    return schema


def _check_names(node: Node) -> None:
    fields = node["properties"]
    for name in fields:
        if name == "*" or (name.startswith("^") and name.endswith("$")):
            raise TextimateError(f'Rename the field "{name}": tables take that name for a pattern.')
    for added in (f"{name}_{part}" for name in fields if fields[name].get("quote") for part in QUOTE_COLUMNS):
        if added in fields:
            raise TextimateError(f'Rename the field "{added}": that column says where a quotation lies.')


def wire_schema(node: Node) -> Node:
    """JSON Schema in OpenAI's strict form: every field required, and no others allowed."""
    wire = {key: value for key, value in node.items() if key not in _OWN}
    if node.get("quote"):
        wire["description"] = f"{node.get('description', '')} Copy it word for word from the text.".strip()
    if "items" in node:
        wire["items"] = wire_schema(node["items"])
    if "properties" in node:
        wire["properties"] = {name: wire_schema(field) for name, field in node["properties"].items()}
        wire |= {"required": list(node["properties"]), "additionalProperties": False}
    return {"anyOf": [wire, {"type": "null"}]} if node.get("nullable") else wire


def column_type(node: Node) -> Any:
    if "items" in node:
        return pl.List(column_type(node["items"]))
    if "properties" in node:
        return pl.Struct(columns(node))
    if node.get("combine") == "mean":
        return pl.Float64
    return pl.Date if node.get("format") == "date" else _SCALARS[node["type"]]


def columns(node: Node) -> dict[str, Any]:
    """A record's fields, and after each quotation whether and where it was found."""
    types = {}
    for name, field in node["properties"].items():
        types[name] = column_type(field)
        if field.get("quote"):
            types |= {f"{name}_{part}": dtype for part, dtype in QUOTE_COLUMNS.items()}
    return types


def validator(node: Node) -> Any:
    """Servers skip the keywords that they lack, so every answer is checked here."""
    core = import_extra("pydantic_core", "llm")
    try:
        return core.SchemaValidator(_core_schema(node))
    except core.SchemaError as error:
        raise TextimateError(f"The codebook has a bound or a pattern that cannot be used: {error}") from error


def complaint(error: Any) -> str:
    """The first fault in one of Pydantic's validation errors."""
    first = error.errors()[0]
    where = ".".join(str(part) for part in first["loc"] if not isinstance(part, int))
    return f"{where}: {first['msg']}." if where else f"{first['msg'].split(' at line')[0]}."


def _core_schema(node: Node) -> Node:
    bounds = {_BOUNDS[key]: value for key, value in node.items() if key in _BOUNDS}
    if "enum" in node:
        core = {"type": "literal", "expected": node["enum"]}
    elif "properties" in node:
        fields = {
            name: {"type": "typed-dict-field", "schema": _core_schema(field)}
            for name, field in node["properties"].items()
        }
        core = {"type": "typed-dict", "fields": fields}
    elif "items" in node:
        core = {"type": "list", "items_schema": _core_schema(node["items"])} | bounds
    else:
        plain: dict[str, Node] = {
            "string": {"type": "date" if node.get("format") == "date" else "str"},
            "integer": {"type": "int", "gt": -(2**53), "lt": 2**53},
            "number": {"type": "float", "allow_inf_nan": False},
            "boolean": {"type": "bool"},
        }
        core = plain[node["type"]] | bounds
    if node["type"] in _NUMBERS and ("enum" in node or node["type"] == "integer"):
        # In JSON Schema, 3.0 is a whole number, and true is not 1.
        whole = {"type": "function-plain", "function": {"type": "no-info", "function": _whole_if_so}}
        core = {"type": "chain", "steps": [{"type": "float", "allow_inf_nan": False}, whole, core]}
    return {"type": "nullable", "schema": core} if node.get("nullable") else core


def _whole_if_so(number: float) -> float:
    return int(number) if number.is_integer() else number
