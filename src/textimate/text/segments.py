"""Documents to sentences and paragraphs."""

from __future__ import annotations

from typing import Literal

import polars as pl

from textimate.core.errors import TextimateError, check_choice
from textimate.core.frames import Frame, as_frame, as_texts, column
from textimate.core.results import keeps_frame_kind
from textimate.text import rules
from textimate.text.cleaning import clean

Unit = Literal["sentence", "paragraph"]

_CUT, _HOLD = "\x1e", "\x1f"
_PARAGRAPH_END = r"\n[ \t\r]*\n|\x{2029}"
_NOT_AN_END = rf"(?-u:\b)(?:{rules.SHORT_FORMS}|{rules.INITIALS})\.|(?:^|\s)[A-HJ-Z]\.(?:[a-zA-Z]\.)*"
_CLOSERS = r"""["')\]”»」』）]*"""
_FACE = r"[:;=][-']?[)(DPp/|]+|<3"
# Emojis and emoticons after the full stop belong to the sentence before them.
_SENTENCE_END = (
    rf"[{rules.SENTENCE_MARKS}]+{_CLOSERS}(?: *(?:{rules.EMOJI}|{_FACE}))*(?:\s|$)"
    rf"|[{rules.WIDE_SENTENCE_MARKS}]+{_CLOSERS}|{_PARAGRAPH_END}"
)
# A line break ends a sentence too, unless the line was merely wrapped: then it goes on in lower case.
_NEW_LINE = r"\n([ \t]*[^\p{Ll}\s])"


def segments(texts: pl.Series, unit: Unit = "sentence") -> pl.DataFrame:
    """The cleaned sentences or paragraphs of each text, with its `row`. A missing text has none."""
    check_choice("unit", unit, Unit)
    marked = clean(texts).str.replace_all(f"[{_CUT}{_HOLD}]", " ")
    if unit == "paragraph":
        marked = marked.str.replace_all(_PARAGRAPH_END, _CUT)
    else:
        marked = marked.str.replace_all(_NOT_AN_END, f"${{0}}{_HOLD}").str.replace_all(
            _NEW_LINE, f"\n{_CUT}$1"
        )
        marked = marked.str.replace_all(_SENTENCE_END, f"${{0}}{_CUT}").str.replace_all(
            _HOLD, "", literal=True
        )
    parts = pl.DataFrame({"text": marked.str.split(_CUT)}).with_row_index("row").explode("text")
    parts = parts.select(pl.col("row").cast(pl.Int64), pl.col("text").str.strip_chars())
    return parts.filter(pl.col("text") != "")


@keeps_frame_kind
def split(data: Frame, *, text: str, unit: Unit = "sentence") -> Frame:
    """One row for each sentence or paragraph, with all the columns of its document.

    `document` is the position of that document in `data`, from 0, and a column named after `unit` numbers
    its parts from 1. A missing text keeps one row.
    """
    frame = as_frame(data)
    if taken := {"document", unit} & set(frame.columns):
        raise TextimateError(f'The data already has a column "{taken.pop()}", which split adds. Rename it.')
    parts = segments(as_texts(column(frame, text)), unit)
    parts = parts.with_columns(number=pl.int_range(1, pl.len() + 1).over("row"))
    parts = pl.DataFrame({"row": range(frame.height)}).join(
        parts, on="row", how="left", maintain_order="left_right"
    )
    added = [parts["text"].alias(text), parts["row"].alias("document"), parts["number"].alias(unit)]
    return frame[parts["row"]].with_columns(added)
