"""Whether a text mentions something, with the record of what counted and why."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import ClassVar

import polars as pl

from textimate.core.contract import Measure
from textimate.core.errors import TextimateError
from textimate.core.frames import Texts, as_texts
from textimate.text.cleaning import clean

Entries = Collection[str] | Mapping[str, str]

# A word boundary means nothing next to punctuation, or in a script that is written without spaces.
_BOUNDED = r"[\w*--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"


class Keywords(Measure):
    """One yes-or-no column, `name`. Give each list as {entry: reason} to put the reasons on record.

    include: words or phrases, in any case, in which `*` stands for any characters of a word.
    exclude: words or phrases that do not count, though they hold an included one.
    regex: regular expressions that count too.
    """

    learns: ClassVar[bool] = False

    def __init__(
        self, name: str, include: Entries = (), *, exclude: Entries = (), regex: Entries = ()
    ) -> None:
        self.name = name
        self.include = include
        self.exclude = exclude
        self.regex = regex

    def record(self, texts: Texts) -> pl.DataFrame:
        """Each decision with its reason, and the number of texts that hold its entry."""
        cleaned, rows = clean(as_texts(texts)), []
        for decision, entries in (
            ("include", self.include),
            ("regex", self.regex),
            ("exclude", self.exclude),
        ):
            for entry, reason in _reasons(entries).items():
                pattern = checked_pattern(entry) if decision == "regex" else _phrase_pattern(entry)
                rows.append(
                    (self.name, decision, entry, reason, cleaned.str.contains(f"(?i){pattern}").sum())
                )
        return pl.DataFrame(rows, schema=["measure", "decision", "entry", "reason", "texts"], orient="row")

    def strip(self, texts: Texts) -> pl.Series:
        """The texts without their matches. A text with none stays as it was, and one left empty is null."""
        strings = as_texts(texts)
        stripped = clean(strings).str.replace_all(rf"[ \t]*{self._pattern()}", "")
        return as_texts(stripped.zip_with(self._score(strings)[self.name].fill_null(False), strings))

    def describe(self) -> str:
        def listed(entries: Entries) -> str:
            return ", ".join(f'"{e}"' + (f" ({why})" if why else "") for e, why in _reasons(entries).items())

        parts = [f"any of {listed(self.include)}"] if self.include else []
        parts += [f"a match of {listed(self.regex)}"] if self.regex else []
        rest = f", other than in {listed(self.exclude)}" if self.exclude else ""
        return f'"{self.name}" marks a text that holds {" or ".join(parts)}{rest}.'

    def _score(self, texts: pl.Series) -> pl.DataFrame:
        texts = clean(texts)
        if excluded := sorted(_reasons(self.exclude), key=len, reverse=True):
            texts = texts.str.replace_all("(?i)" + "|".join(map(_phrase_pattern, excluded)), " \x00 ")
        return texts.str.contains(self._pattern()).alias(self.name).to_frame()

    def _pattern(self) -> str:
        phrases = sorted(_reasons(self.include), key=len, reverse=True)
        patterns = [*map(_phrase_pattern, phrases), *map(checked_pattern, _reasons(self.regex))]
        if not patterns:
            raise TextimateError(f'The keywords "{self.name}" have no entries. Give include or regex.')
        return checked_pattern("(?i:" + "|".join(f"(?:{pattern})" for pattern in patterns) + ")")


def checked_pattern(pattern: str) -> str:
    try:
        pl.Series([""]).str.contains(pattern)
    except pl.exceptions.ComputeError as error:
        cause = next((line for line in str(error).splitlines() if line.startswith("error:")), str(error))
        raise TextimateError(
            f"/{pattern[:80]}/ is not a regular expression that can be used: {cause.removeprefix('error: ')}."
        ) from error
    return pattern


def _reasons(entries: Entries) -> dict[str, str]:
    if isinstance(entries, Mapping):
        return {str(entry): str(reason or "") for entry, reason in entries.items()}
    return dict.fromkeys([entries] if isinstance(entries, str) else map(str, entries), "")


def _phrase_pattern(entry: str) -> str:
    phrase = clean(pl.Series([entry])).str.strip_chars()
    if not re.sub(r"[\s*]", "", phrase[0]):
        raise TextimateError(f'The keyword "{entry}" is empty, so it would match every text.')
    start, end = (r"\b" * phrase.str.contains(edge)[0] for edge in (f"^{_BOUNDED}", f"{_BOUNDED}$"))
    words = (r"\w*".join(map(pl.escape_regex, word.split("*"))) for word in phrase[0].split())
    return start + r"\s+".join(words) + end
