"""The scan under every tokenizer.

Compiled code numbers the chunks between spaces. The rules for words then run once for each distinct
chunk, which is a small part of any corpus, and compiled code puts their pieces back in place.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from textimate.core.frames import Array
from textimate.core.threads import blocks, parallel_map
from textimate.text import _kernels
from textimate.text.cleaning import plain_characters, without_tags
from textimate.text.rules import PARAGRAPH_MARK
from textimate.text.tokens import Gap, Tokens, offsets_of

_BLOCK_BYTES = 2_000_000
_BLOCK_CHUNKS = 40_000  # The rules are compiled anew for each block, so blocks should not be smaller.


@dataclass(frozen=True)
class Numbered:
    ids: Array
    offsets: Array
    distinct: pl.Series
    """One string that holds the distinct chunks in order, with a space after each."""

    def chunks(self) -> pl.Series:
        return self.distinct.str.split(" ").explode().head(-1)


def scan(
    texts: pl.Series,
    separate: Callable[[pl.Series], pl.Series],
    gap_left_by: Callable[[pl.Series], Array],
) -> Tokens:
    """Tokenize by two rules.

    `separate` rewrites each cleaned chunk with spaces between its pieces. `gap_left_by` gives, for each
    distinct piece, the `Gap` that dropping it leaves, or `Gap.NONE` to keep it.
    """
    parts = parallel_map(_number_block, _blocks_of(texts.fill_null("")))
    merged = number(pl.concat([part.distinct for part in parts]))
    chunks = merged.chunks()
    shares = blocks(len(chunks), _BLOCK_CHUNKS)
    separated = parallel_map(lambda some: separate(plain_characters(chunks[some])), shares)
    pieces = number(pl.concat(separated) if separated else chunks)
    words = pieces.chunks()
    dropped = gap_left_by(words).astype(np.int32)
    codes = np.where(dropped == 0, np.cumsum(dropped == 0, dtype=np.int32) - 1, -dropped)[pieces.ids]
    kept_in_chunk = np.diff(offsets_of(codes >= 0)[pieces.offsets]).astype(np.int32)

    def renumber(block: int) -> int:
        part = parts[block]
        part.ids[:] = merged.ids[merged.offsets[block] :].take(part.ids)
        return int(kept_in_chunk.take(part.ids).sum())

    starts = offsets_of(np.array(parallel_map(renumber, range(len(parts)))))
    ids, gaps = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.uint8)

    waiting = dict(enumerate(parts))  # Each block's memory is let go as its tokens are written.
    parts.clear()

    def expand(block: int) -> Array:
        part, start = waiting.pop(block), starts[block]
        ends = np.zeros_like(part.offsets)
        _kernels.expand_chunks(part.ids, part.offsets, pieces.offsets, codes, ids[start:], gaps[start:], ends)
        return ends[1:] + start

    offsets = np.concatenate([[0], *parallel_map(expand, list(waiting))])
    gaps[offsets[offsets < len(gaps)]] = Gap.TEXT
    return Tokens(ids, gaps, offsets, words.filter(dropped == 0), texts.is_null().to_numpy())


def _blocks_of(texts: pl.Series) -> list[pl.Series]:
    ends = np.cumsum(texts.str.len_bytes().to_numpy(), dtype=np.int64)
    cuts = np.flatnonzero(np.diff(ends // _BLOCK_BYTES)) + 1
    return [texts[start:stop] for start, stop in pairwise([0, *cuts.tolist(), len(texts)])]


def _number_block(texts: pl.Series) -> Numbered:
    return number(without_tags(texts).str.replace_all(r"\n[ \t\r]*\n", f" {PARAGRAPH_MARK} "))


def number(texts: pl.Series) -> Numbered:
    """The chunks between ASCII spaces and controls, exactly as they stand."""
    ends = np.cumsum(texts.str.len_bytes().to_numpy(), dtype=np.int64)
    data = np.frombuffer(texts.str.join("").cast(pl.Binary).item(), np.uint8)
    # Room for the worst case. Pages that are never written take no memory.
    ids = np.empty(np.count_nonzero(data <= ord(" ")) + len(texts), np.int32)
    distinct = np.empty(len(data) + len(texts), np.uint8)
    offsets = np.zeros(len(texts) + 1, np.int64)
    used = _kernels.number_chunks(data, ends, ids, offsets, distinct)
    return Numbered(ids[: offsets[-1]], offsets, pl.Series([distinct[:used].tobytes()]).cast(pl.String))
