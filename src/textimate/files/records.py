"""JSON and JSON Lines as tables."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.notices import notice
from textimate.files.decoding import line_count, parsed_ahead, read_text, utf8_blocks
from textimate.files.headers import distinct_names
from textimate.files.numbers import EXACT_IN_A_FLOAT

_PAIR_OR_HALF = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)
_LONE_HALF = re.compile(rb"\\u[dD](?:[89abAB]..(?!\\u[dD][c-fC-F])|(?<![dD][89abAB]..\\u.)[c-fC-F])")


def read_json(file: Path, encoding: str | None) -> pl.DataFrame:
    """A list of records or of texts, an object of columns, or an object that wraps one list of records."""
    text = _whole_characters(read_text(file, encoding), file.name)
    if re.match(r"\s*\{.*\}\s*\n\s*\{", text):
        return stack(list(read_json_lines(file, encoding)))
    content = parse_json(text, file.name)
    if isinstance(content, list):
        return _from_records(content)
    if isinstance(content, dict) and content:
        if content.keys() - {"index"} == {"columns", "data"}:  # pandas' "split" layout
            with suppress(TypeError, ValueError):
                names = distinct_names(map(str, content["columns"]))
                return _from_records([dict(zip(names, row, strict=True)) for row in content["data"]])
        values = list(content.values())
        tables = [v for v in values if isinstance(v, list) and v and all(isinstance(r, dict) for r in v)]
        if all(isinstance(v, list) and len(v) == len(values[0]) for v in values) and tables != values[:1]:
            return pl.DataFrame([_column(name, column) for name, column in content.items()])
        if len(tables) == 1:
            return _from_records(tables[0])
        # pandas writes {column: {row number: value}}.
        if all(isinstance(v, dict) and v.keys() == values[0].keys() for v in values):
            if all(map(str.isdecimal, values[0])):
                return _from_records([{name: v[row] for name, v in content.items()} for row in values[0]])
            return _from_records([{"key": key} | record for key, record in content.items()])
    raise TextimateError(
        f'{file.name} holds no table. Write it as a list of records: [{{"text": "..."}}, ...].'
    )


def read_json_lines(file: Path, encoding: str | None) -> Iterator[pl.DataFrame]:
    """The records in parts. Each part has the keys and the types that its own records show."""
    top = 0
    for block, part in parsed_ahead(utf8_blocks(file, encoding), _parse_quickly):
        if not top and block.lstrip().startswith(b"["):
            yield read_json(file, encoding)
            return
        if part is None:
            lines = enumerate(re.split("\r\n?|\n", _whole_characters(block.decode(), file.name)), top)
            part = _from_records([parse_json(line, file.name, at) for at, line in lines if line.strip()])
        yield part
        top += line_count(block)


def stack(parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Parts under one another, with every key, and with types that hold all their values."""
    try:
        return pl.concat(parts, how="diagonal_relaxed") if parts else pl.DataFrame()
    except pl.exceptions.PolarsError as error:
        raise TextimateError(
            f"The records hold values of different kinds under one key: {str(error).splitlines()[0]}"
        ) from error


def parse_json(text: str, source: str, top: int = 0, **hooks: Any) -> Any:
    """`json.loads`, with errors that name the line. `top` counts the file's lines before the text."""
    try:
        return json.loads(text, **hooks)
    except (ValueError, RecursionError) as error:
        line, cause = top + getattr(error, "lineno", 1), getattr(error, "msg", "too long or too deep")
        problem = (
            f"Line {line} of {source} is not valid JSON: {cause}." if text.strip() else f"{source} is empty."
        )
        raise TextimateError(problem) from error


def _parse_quickly(block: bytes) -> pl.DataFrame | None:
    """polars names no line, garbles half a character, and rounds long identifiers among decimals."""
    if _LONE_HALF.search(block):
        return None
    with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException, ValueError):
        part = pl.read_ndjson(block, infer_schema_length=None)
        floats = (series.alias("number") for series in part if series.dtype.is_float())
        if not any((series.abs() >= EXACT_IN_A_FLOAT).any() for series in floats):
            # Past 32 keys, polars loses their order.
            first = json.loads(block.lstrip().partition(b"\n")[0])
            columns = {name: part[name] for name in [*first, *part.columns]}
            return pl.DataFrame(
                {n: s.cast(pl.String) if s.dtype == pl.Int128 else s for n, s in columns.items()}
            )
    return None


def _from_records(items: list[Any]) -> pl.DataFrame:
    records = [item if isinstance(item, dict) else {"text": item} for item in items]
    names = dict.fromkeys(name for record in records for name in record)
    return pl.DataFrame({name: _column(name, [record.get(name) for record in records]) for name in names})


def _column(name: str, values: list[Any]) -> pl.Series:
    """Values of one kind keep it. Mixed kinds, and integers too long to hold, become text."""
    kinds = set(map(type, values)) - {type(None)}
    with suppress(TypeError, OverflowError, pl.exceptions.PolarsError):
        if kinds <= {int, float} and float in kinds:
            if all(abs(value) < EXACT_IN_A_FLOAT for value in values if type(value) is int):
                return pl.Series(name, values, pl.Float64).fill_nan(None)
        elif kinds in ({list}, {dict}):
            lines = "\n".join(json.dumps({"value": value}) for value in values)
            return pl.read_ndjson(lines.encode(), infer_schema_length=None).to_series().alias(name)
        elif len(kinds) < 2:
            return pl.Series(name, values, pl.Int64 if kinds == {int} else None)
    # pandas writes NaN for a missing text.
    kept = (None if value != value else value for value in values)
    texts = [v if v is None or isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in kept]
    return pl.Series(name, texts, pl.String)


def _whole_characters(text: str, source: str) -> str:
    """A text cut short in the middle of an emoji leaves half of a surrogate pair, which is no character."""
    mended = _PAIR_OR_HALF.sub(lambda match: "\ufffd" if match[1] else match[0], text)
    if len(mended) < len(text):
        notice(
            f"{source} holds halves of characters, as when a text is cut inside an emoji. Each became \ufffd."
        )
    return mended
