"""What is taken out of a text before it is sent, with the way back to the source's offsets."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from textimate.core.errors import TextimateError

# Every repeat is bounded, so the search takes linear time on any text.
_PRIVATE = {
    "email": r"(?<![a-z0-9._%+-])[\w.%+'-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,6}",
    "kept": r"(?<![\d-])(?:(?:19|20)\d\d[-./][01]?\d[-./][0-3]?\d|[0-3]?\d[-./][0-3]?\d[-./](?:19|20)\d\d"
    r"|(?:19|20)\d\d ?[-–] ?(?:19|20)\d\d|(?<=[$€£])\d[\d,.]{0,15}|\d\.\d{6,30})(?![\d-]|\.\d)",
    "account": r"(?-i:\b[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b)"
    r"|(?<![\d+])\d(?:[ -]?\d){12,30}|(?<!\d)\d{3}-\d\d-\d{4}(?!\d)|\b[a-z]{1,4}-?\d{6,30}[a-z]{0,2}\b",
    "named": r"(?P<name>\b(?:account|acct|a/c|card|policy|ending)\b"
    r"(?:\W{1,3}(?:number|no|num|id|is|in)\b){0,3}\W{1,3})[a-z]{0,4}\d(?:[ -]?\d){3,30}",
    "phone": r"(?<!\d)(?<!\d[,.])\+?\(?\d(?:[\s()./‐-–-]{0,2}\d){6,30}",
}
_LETTER = r"[^\W\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff]"


def is_letter(character: str) -> bool:
    """Whether it is part of a word, in a script that puts spaces between words."""
    return bool(re.match(_LETTER, character))


@dataclass(frozen=True)
class Masked:
    text: str
    sent_spans: tuple[tuple[int, int], ...] = ()
    source_spans: tuple[tuple[int, int], ...] = ()

    def in_source(self, start: int, end: int) -> tuple[int, int]:
        """Where a span of the masked text lies in the source. A mask that it touches counts whole."""
        starts = [span[0] for span in self.sent_spans]
        first, last = bisect_right(starts, start) - 1, bisect_left(starts, end) - 1
        if first >= 0:
            past = start - self.sent_spans[first][1]
            start = self.source_spans[first][0] if past < 0 else self.source_spans[first][1] + past
        if last >= 0:
            end = self.source_spans[last][1] + max(0, end - self.sent_spans[last][1])
        return start, end


class Masker:
    """`private` masks emails, phone numbers and account numbers.

    `blind` lists words and phrases to remove, since a mark in their place would still reveal the arm, or
    maps each to what replaces it. A `*` at the end stands for the rest of a word.
    """

    def __init__(self, private: bool, blind: Collection[str] | Mapping[str, str] = ()) -> None:
        self.blind = blinded_words(blind)
        patterns = dict(_PRIVATE) if private else {}
        self._masks = {"email": "[email]", "account": "[account]", "named": "[account]", "phone": "[phone]"}
        for number, phrase in enumerate(sorted(self.blind, key=len, reverse=True)):
            words = r"\s+".join(map(re.escape, phrase.rstrip("*").split())).replace("'", "['’]")
            ending = f"{_LETTER}*" if phrase[-1] == "*" else f"(?!{_LETTER})" * is_letter(phrase[-1])
            pattern = f"(?<!{_LETTER})" * is_letter(phrase[0]) + words + ending
            patterns[f"blind{number}"] = pattern if self.blind[phrase] else pattern + "(?:['’]s)? ?"
            self._masks[f"blind{number}"] = self.blind[phrase]
        joined = "|".join(f"(?P<{name}>{pattern})" for name, pattern in patterns.items())
        self._pattern = re.compile(joined, re.IGNORECASE) if patterns else None

    def __call__(self, text: str) -> Masked:
        if self._pattern is None:
            return Masked(text)
        parts, sent, source, done, length = [], [], [], 0, 0
        for match in self._pattern.finditer(text):
            if (mask := self._masks.get(match.lastgroup or "")) is None:
                continue
            start = match.end("name") if match.lastgroup == "named" else match.start()
            parts += [text[done:start], mask]
            length += start - done + len(mask)
            sent.append((length - len(mask), length))
            source.append((start, done := match.end()))
        return Masked("".join([*parts, text[done:]]), tuple(sent), tuple(source))


def blinded_words(blind: Collection[str] | Mapping[str, str]) -> dict[str, str]:
    if not isinstance(blind, Collection):
        raise TextimateError("blind takes a list of words or phrases, or a dict of their replacements.")
    given = [blind] if isinstance(blind, str) else blind
    words = dict(given) if isinstance(given, Mapping) else dict.fromkeys(given, "")
    if not all(isinstance(word, str) and word.strip("* ") and isinstance(words[word], str) for word in words):
        raise TextimateError("blind takes words or phrases, none of them empty.")
    return {word.strip(): words[word] for word in sorted(words)}
