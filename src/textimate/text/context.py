"""Keywords in context."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array, Frame, Texts
from textimate.core.results import keeps_frame_kind
from textimate.text.tokenizer import Tokenizer


@keeps_frame_kind
def kwic(texts: Texts, patterns: str | Sequence[str], *, window: int = 5) -> Frame:
    """Every use of some words, wildcards or phrases, as written: `row` (from 0), `before`, `match`, `after`.

    `window` counts words and marks of punctuation on each side.
    """
    from textimate.text.matching import Matcher

    if window < 0:
        raise TextimateError(f"window counts words, so it cannot be {window}.")
    entries = pl.Series([patterns] if isinstance(patterns, str) else list(patterns), dtype=pl.String)
    written = Tokenizer(lower=False, punctuation=True)(texts)
    matches = Matcher(entries, Tokenizer()).find(written.renamed(written.words.str.to_lowercase()))
    rows = written.rows_of(matches.starts)

    def passage(starts: Array, ends: Array) -> pl.Series:
        return written.passages(starts, ends).str.replace_all(r" ([,.;:!?%)])", "$1")

    return pl.DataFrame(
        {
            "row": rows,
            "before": passage(np.maximum(matches.starts - window, written.offsets[rows]), matches.starts),
            "match": passage(matches.starts, matches.ends),
            "after": passage(matches.ends, np.minimum(matches.ends + window, written.offsets[rows + 1])),
        }
    )
