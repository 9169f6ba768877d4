"""The loops that touch every byte or every token."""

from __future__ import annotations

import numpy as np

from textimate.core.compiled import kernel
from textimate.core.frames import Array

_FNV_START, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_SPACE = 32


@kernel
def number_chunks(data: Array, ends: Array, ids: Array, offsets: Array, distinct: Array) -> int:
    """Number the runs of UTF-8 bytes between ASCII spaces and controls, in order of first appearance.

    Fills `ids` and each text's `offsets` into them. Copies each new chunk and a space into `distinct`,
    and returns the bytes used there.
    """
    starts, hashes = np.empty(len(ids) + 1, np.int64), np.empty(len(ids), np.int64)
    # The hash table is the first mask + 1 slots. Each holds a chunk's number plus one, or zero if free.
    slots, mask = np.empty(6 * len(ids) + 1024, np.int32), 1023
    slots[: mask + 1] = 0
    starts[0] = count = known = position = 0
    for row in range(len(ends)):
        end = ends[row]
        while position < end:
            if data[position] <= _SPACE:
                position += 1
                continue
            first, state = position, _FNV_START
            while position < end and data[np.uint64(position)] > _SPACE:
                state = (state ^ np.uint64(data[np.uint64(position)])) * _FNV_PRIME
                position += 1
            code, size = np.int64((state * _GOLDEN) >> np.uint64(32)), position - first
            slot = code & mask
            while slots[slot]:
                number = slots[slot] - 1
                if hashes[number] == code and starts[number + 1] - starts[number] == size + 1:
                    stored, differences = starts[number], 0
                    for step in range(size):
                        differences |= distinct[np.uint64(stored + step)] ^ data[np.uint64(first + step)]
                    if differences == 0:
                        break
                slot = (slot + 1) & mask
            if not slots[slot]:
                stored = starts[known]
                for step in range(size):
                    distinct[stored + step] = data[first + step]
                distinct[stored + size] = _SPACE
                starts[known + 1], hashes[known], slots[slot] = stored + size + 1, code, known + 1
                known += 1
            ids[count] = slots[slot] - 1
            count += 1
            if known * 3 > mask:
                mask = mask * 2 + 1
                slots[: mask + 1] = 0
                for old in range(known):
                    slot = hashes[old] & mask
                    while slots[slot]:
                        slot = (slot + 1) & mask
                    slots[slot] = old + 1
        offsets[row + 1] = count
    return starts[known]


@kernel
def expand_chunks(
    chunks: Array, chunk_offsets: Array, starts: Array, codes: Array, ids: Array, gaps: Array, offsets: Array
) -> None:
    """Replace each chunk by its pieces, `codes[starts[chunk]:starts[chunk + 1]]`.

    A code is a token's id, or minus the gap that a dropped piece leaves before the next token.
    """
    count = 0
    for row in range(len(chunk_offsets) - 1):
        gap = 0
        for position in range(chunk_offsets[row], chunk_offsets[row + 1]):
            chunk = chunks[position]
            for piece in range(starts[chunk], starts[chunk + 1]):
                code = codes[piece]
                if code < 0:
                    gap = max(gap, -code)
                else:
                    ids[count], gaps[count], gap = code, gap, 0
                    count += 1
        offsets[row + 1] = count


@kernel
def number_pairs(left: Array, right: Array, keys: Array, slots: Array, numbers: Array, position: int) -> int:
    """Number the distinct pairs from `position` on, skipping those with a negative member.

    `keys[0]` counts the pairs known so far, which follow it. Returns where it stopped: at the end, or
    where `keys` filled up. `slots` comes empty, with a power of two as its length.
    """
    mask = np.uint64(len(slots) - 1)
    for number in range(1, keys[0] + 1):
        slot = ((np.uint64(keys[number]) * _GOLDEN) >> np.uint64(32)) & mask
        while slots[slot]:
            slot = (slot + np.uint64(1)) & mask
        slots[slot] = number
    while position < len(left) and keys[0] < len(keys) - 1:
        numbers[position] = -1
        if left[position] >= 0 and right[position] >= 0:
            key = (np.int64(left[position]) << 32) | right[position]
            slot = ((np.uint64(key) * _GOLDEN) >> np.uint64(32)) & mask
            while slots[slot] and keys[slots[slot]] != key:
                slot = (slot + np.uint64(1)) & mask
            if not slots[slot]:
                keys[0] += 1
                keys[keys[0]], slots[slot] = key, keys[0]
            numbers[position] = slots[slot] - 1
        position += 1
    return position


@kernel
def resolve_overlaps(starts: Array, ends: Array, categories: Array, nested: bool) -> Array:
    """Which matches count. They come by start, the longest first, and then the most specific first."""
    counts = np.zeros(len(starts), np.bool_)
    free_from = np.zeros(categories.max() + 1, np.int64)
    widest_start = widest_end = -1
    for match in range(len(starts)):
        start, end = starts[match], ends[match]
        inside = end < widest_end or (end == widest_end and start > widest_start)
        if start >= free_from[categories[match]] and (nested or not inside):
            counts[match], free_from[categories[match]] = True, end
            if end > widest_end:
                widest_start, widest_end = start, end
    return counts
