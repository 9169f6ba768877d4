"""Token counts without the server's tokenizer, and pieces of a text that fit a count."""

from __future__ import annotations

import re

_BYTES_A_TOKEN = 3.5  # A little under what common tokenizers reach on English, so that estimates run high.
_AT_LEAST_ONE_TOKEN = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]{1,3}|\w{1,14}")
_BREAKS = tuple(map(re.compile, (r"\n\s*", r"[.!?]\s+|[。！？]", r"\s+")))


def estimated_tokens(text: str) -> int:
    return int(len(text.encode()) / _BYTES_A_TOKEN) + 1


def fewest_tokens(text: str) -> int:
    """A count that a tokenizer which read all of the text would exceed."""
    return int(0.9 * len(_AT_LEAST_ONE_TOKEN.findall(text)))


def was_cut(prompt: str, reported: int, *, smallest_window: int) -> bool:
    """Whether a server read less than it was sent, as Ollama does without an error."""
    if not reported or len(prompt.encode()) < smallest_window:
        return False
    # A cut that loses only a little shows as a count of exactly the window, which is a power of two.
    at_window = reported >= smallest_window - 1 and 1 in (reported.bit_count(), (reported + 1).bit_count())
    if at_window and estimated_tokens(prompt) > 1.25 * reported:
        return True
    return fewest_tokens(prompt) > max(reported, smallest_window)


def pieces(text: str, most_tokens: int) -> list[tuple[int, int]]:
    """Spans of about equal size that cover the text, and end at a line, sentence or word where they can."""
    count = -(-estimated_tokens(text) // most_tokens)
    if count == 1 or len(text) == 1:
        return [(0, len(text))]
    cut = _break_near(text, len(text) * (count // 2) // count, reach=len(text) // count // 5)
    rest = [(cut + start, cut + stop) for start, stop in pieces(text[cut:], most_tokens)]
    return pieces(text[:cut], most_tokens) + rest


def _break_near(text: str, place: int, reach: int) -> int:
    for pattern in _BREAKS:
        if ends := [match.end() for match in pattern.finditer(text, place - reach, place + reach)]:
            return min(ends, key=lambda end: abs(end - place))
    return max(place, 1)
