"""Named lists of words on the command line: seeds, aspects and brands."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from textimate.cli.running import Run
from textimate.files.lexicons import LEXICON_SUFFIXES, read_lexicon


def word_lists(run: Run, items: Sequence[str] | None) -> dict[str, list[str]] | None:
    """Each item is NAME=WORD,WORD, a lone word, or a dictionary file."""
    lists: dict[str, list[str]] = {}
    for item in items or ():
        name, _, words = item.partition("=")
        if not words and (path := Path(item)).suffix.lower() in LEXICON_SUFFIXES:
            for category, pattern in read_lexicon(path)["category", "pattern"].rows():
                lists.setdefault(category, []).append(pattern)
            run.inputs.append(path)
        else:
            lists.setdefault(name.strip(), []).extend(
                filter(None, map(str.strip, (words or name).split(",")))
            )
    return lists or None


def each_alone(
    lists: dict[str, list[str]] | None, items: Sequence[str] | None
) -> dict[str, list[str]] | None:
    """A file that names no groups gives its own name to one. As aspects or brands, its words stand alone."""
    if lists is None or list(lists) != [Path(item).stem for item in items or () if Path(item).is_file()]:
        return lists
    return {word: [word] for words in lists.values() for word in words}
