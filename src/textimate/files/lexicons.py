"""Lexicon files of every usual format, as one table of category, pattern and weight."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, Literal, TypeAlias

import polars as pl

from textimate.core.disk import PathLike
from textimate.core.errors import TextimateError, check_choice
from textimate.core.notices import count_of, notice
from textimate.files.decoding import read_text
from textimate.files.lexicon_tables import SCHEMA, table_entries
from textimate.files.options import Options
from textimate.files.reading import KINDS, read_grid
from textimate.files.records import parse_json

Format: TypeAlias = Literal["liwc", "words", "long", "wide", "yaml", "json"]
Entry: TypeAlias = tuple[str, str, float]

MAX_ENTRIES = 1_000_000
_TABLES = {ending: kind for ending, kind in KINDS.items() if kind in ("delimited", "workbook")}
_BY_ENDING: dict[str, Format] = {".dic": "liwc", ".yaml": "yaml", ".yml": "yaml", ".json": "json"}
LEXICON_SUFFIXES = (*_BY_ENDING, ".txt", ".dicx", *_TABLES)

# A hashtag and a winking face are entries.
_COMMENT = re.compile(r"#+(?:$|[^\t]* )|;(?![-']?[()DPp]+(?:\t|$))")
_BING = re.compile(r"(positive|negative)[-_]words", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


class _Pairs(list[tuple[str, Any]]):
    """A mapping as it was written, so that a repeated key loses nothing."""


def read_lexicon(
    path: PathLike, *, format: Format | None = None, encoding: str | None = None
) -> pl.DataFrame:
    """A lexicon's entries in the file's order, with patterns as written. A folder gives those of its files.

    The format is worked out from the file. A table is "long" with one row a word, or "wide" with one column
    of words a category. A file that names no category gives its own name to one.
    """
    file = Path(path).expanduser()
    if format is not None:
        check_choice("format", format, Format)
    if not file.exists():
        raise TextimateError(f"There is no file {file}.")
    inside = (f for f in file.glob("[!.]*") if f.suffix.lower() in LEXICON_SUFFIXES)
    parts = [_entries(part, format, encoding) for part in (sorted(inside) if file.is_dir() else [file])]
    entries = pl.concat([pl.DataFrame(schema=SCHEMA), *parts])
    if entries.height > MAX_ENTRIES:
        raise TextimateError(f"{file.name} is over the limit of {MAX_ENTRIES:,} entries for a dictionary.")
    entries = entries.with_columns(pl.col("category", "pattern").str.strip_chars())
    entries = entries.filter(pl.col("pattern") != "").unique(maintain_order=True)
    if (tabbed := entries["pattern"].filter(entries["pattern"].str.contains(r"\S\t+[-+]?\d"))).len():
        raise TextimateError(
            f"Only some lines of {file.name} have a weight, such as {tabbed[0]!r}. Give all one."
        )
    if not entries.height:
        raise TextimateError(f"{file.name} holds no entries.")
    kept = entries.unique(["category", "pattern"], keep="last", maintain_order=True)
    if kept.height < entries.height:
        example = entries.filter(pl.struct("category", "pattern").is_duplicated())["pattern"][0]
        notice(
            f"{file.name}: {count_of(entries.height - kept.height, 'entry', 'entries')} came again with "
            f'another weight, such as "{example}". The last weight counts.'
        )
    return kept


def _entries(file: Path, format: Format | None, encoding: str | None) -> pl.DataFrame:
    ending = file.suffix.lower()
    format = format or _BY_ENDING.get(ending)
    if format in ("long", "wide") or (format is None and ending in (*_TABLES, ".dicx")):
        return _table(file, format, encoding)
    text = read_text(file, encoding)
    if format in ("yaml", "json"):
        tree = _yaml_tree(text, file.name) if format == "yaml" else _json_tree(text, file.name)
        return _from_tree(tree, file)
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    lines = [(number, line) for number, line in lines if not _COMMENT.match(line)]
    if format == "liwc" or (format is None and lines and lines[0][1] == "%"):
        return _from_liwc(lines, file.name)
    words = [line for _, line in lines]
    if format is None and any(sum(mark in word for word in words) > len(words) / 2 for mark in "\t,;"):
        return _table(file, None, encoding)
    # Hu and Liu's two lists are positive-words.txt and negative-words.txt.
    bing = _BING.fullmatch(file.stem)
    return _frame((bing[1].lower() if bing else file.stem, word, 1.0) for word in words)


def _table(file: Path, format: Format | None, encoding: str | None) -> pl.DataFrame:
    grid = read_grid(file, _TABLES.get(file.suffix.lower(), "delimited"), Options(encoding=encoding))
    names = dict(zip(grid.header.names, grid.header.cells, strict=True))
    return table_entries([names[name] for name in grid.cells.columns], grid.cells, file, format)


def _frame(entries: Iterable[Entry]) -> pl.DataFrame:
    return pl.DataFrame(list(islice(entries, MAX_ENTRIES + 1)), schema=SCHEMA, orient="row")


def _from_liwc(lines: list[tuple[int, str]], source: str) -> pl.DataFrame:
    """Numbered categories between two lines of "%", and then each term with its categories' numbers."""
    bounds = [at for at, (_, line) in enumerate(lines) if line == "%"]
    if len(bounds) < 2:
        raise TextimateError(
            f'{source} is not a LIWC dictionary, which lists its categories between two lines of "%". '
            'For a plain list, pass format="words".'
        )
    categories: dict[str, str] = {}
    for number, line in lines[bounds[0] + 1 : bounds[1]]:
        match = re.fullmatch(r"0*(\d+)\s+([^\t]+?)(?: \(.*\))?(?:\t.*)?", line)
        if not match or categories.setdefault(match[1], match[2]) != match[2]:
            raise TextimateError(f"Line {number} of {source} should give a new number and a category's name.")
    entries = _frame(
        (category, term, 1.0)
        for number, line in lines[bounds[1] + 1 :]
        for term, category in _liwc_entries(line, categories, f"Line {number} of {source}")
    )
    if unused := set(categories.values()) - set(entries["category"].unique()):
        notice(f"{source}: left out the categories that have no entries: {', '.join(sorted(unused))}.")
    order = pl.Enum(list(dict.fromkeys(categories.values())))
    return entries.sort(pl.col("category").cast(order), maintain_order=True)


def _liwc_entries(line: str, categories: dict[str, str], where: str) -> Iterator[tuple[str, str]]:
    if re.search(r"\s(?:<[^>]+>|\([\d ]+\))\d|\s\d+/\d|^\([\w' ]+\) \w", line):
        raise TextimateError(
            f'{where} is a conditional entry ("{" ".join(line.split())[:60]}"), which is not supported. '
            "Write the phrase that it stands for, or delete the line."
        )
    # A tab ends the term. With spaces only, the numbers at the end of the line are the categories.
    term, tab, rest = line.partition("\t")
    codes = rest.replace(",", " ").split()
    if not tab:
        words = line.split()
        while len(words) > 1 and words[-1].rstrip(",").isdecimal():
            codes.append(words.pop().rstrip(","))
        term = " ".join(words)
    for code in codes or [""]:
        category = categories.get(code.lstrip("0") or code[:1])
        if category is None:
            problem = f'"{code}", which is not the number of a category' if code else "no category"
            raise TextimateError(f'{where} gives "{term[:60]}" {problem}.')
        yield term, category


def _json_tree(text: str, source: str) -> Any:
    return parse_json(
        text, source, object_pairs_hook=_Pairs, parse_int=str, parse_float=str, parse_constant=str
    )


def _yaml_tree(text: str, source: str) -> Any:
    """Built from the parser's events, so that "no" and "1.10" stay as written and no tag is run."""
    import yaml

    stack: list[list[Any]] = [[]]
    try:
        for event in yaml.parse(text, Loader=yaml.CBaseLoader):
            if isinstance(event, yaml.AliasEvent) or getattr(event, "tag", None):
                mark: Any = event.start_mark
                raise yaml.MarkedYAMLError(problem="a * or ! starts a word", problem_mark=mark)
            if isinstance(event, yaml.ScalarEvent):
                stack[-1].append(event.value)
            elif isinstance(event, yaml.CollectionStartEvent):
                stack.append([])
            elif isinstance(event, yaml.CollectionEndEvent):
                items = stack.pop()
                is_mapping = isinstance(event, yaml.MappingEndEvent)
                stack[-1].append(_Pairs(zip(items[::2], items[1::2], strict=True)) if is_mapping else items)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise TextimateError(
            f"{f'Line {mark.line + 1} of ' if mark else ''}{source} is not valid YAML "
            f"({getattr(error, 'problem', 'a control character')}). "
            'Indent with spaces, and put quotes around a word that starts with a sign, as in "*ing".'
        ) from error
    return stack[0][0] if len(stack[0]) == 1 else stack[0]


def _from_tree(tree: Any, file: Path) -> pl.DataFrame:
    def is_record(item: Any) -> bool:
        return (
            isinstance(item, _Pairs)
            and len(item) > 1
            and all(isinstance(k, str) and isinstance(v, str) for k, v in item)
        )

    if type(tree) is list and tree and all(map(is_record, tree)):
        cells = pl.DataFrame([dict(record) for record in tree], infer_schema_length=None)
        return table_entries(cells.columns, cells, file, "long")
    return _frame(_walk(tree, (), file))


def _is_weight(value: Any) -> bool:
    return isinstance(value, str) and bool(_NUMBER.fullmatch(value))


def _walk(node: Any, path: tuple[str, ...], file: Path) -> Iterator[Entry]:
    """Nested categories are joined with dots, as in quanteda. A number after a word is its weight."""
    category = ".".join(path) or file.stem
    if len(path) > 20 or isinstance(node, bool):
        raise TextimateError(f'"{category[:60]}" in {file.name} must hold words, or categories of words.')
    if isinstance(node, str):
        yield category, node, 1.0
    elif isinstance(node, _Pairs):
        is_weighted = any(_is_weight(value) for _, value in node)
        for key, value in node:
            if _is_weight(value):
                yield category, str(key), float(value)
            elif is_weighted and not isinstance(value, list):
                raise TextimateError(
                    f'"{key}" in {file.name} needs a number as its weight, like its neighbours.'
                )
            else:
                yield from _walk(value, (*path, str(key)), file)
    else:
        for item in node or ():
            if type(item) is list:
                raise TextimateError(
                    f'"{category}" in {file.name} holds a list inside a list. Write one list.'
                )
            yield from _walk(item, path, file)
