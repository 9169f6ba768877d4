"""What counts as a word and as the end of a sentence, as regular expressions in polars' dialect."""

from __future__ import annotations

import re

import numpy as np
import polars as pl

from textimate.text.cleaning import where

_PICTURE = r"[\p{Extended_Pictographic}--[©®™]][\x{FE0E}\x{FE0F}\p{Emoji_Modifier}\x{E0020}-\x{E007F}]*"
EMOJI = rf"\p{{Regional_Indicator}}{{2}}|[#*0-9]\x{{FE0F}}?\x{{20E3}}|{_PICTURE}(?:\x{{200D}}{_PICTURE})*"

_EMAIL = r"[a-zA-Z0-9][a-zA-Z0-9._+-]{0,63}@[a-zA-Z0-9-]+(?:\.[a-zA-Z0-9-]+)+"
_DOMAIN_END = r"(?i-u:\.(?:com|org|net|edu|gov|io|co\.uk)\b)"
_DOMAIN = rf"[a-zA-Z0-9][a-zA-Z0-9-]{{0,62}}{_DOMAIN_END}"
_HOLDS_ADDRESS = rf"[^ ]@|://|(?i-u:www\.)|{_DOMAIN_END}"

SHORT_FORMS = r"(?i-u:mrs?|ms|dr|prof|st|mt|jr|sr|vs|cf|inc|ltd|corp|approx|fig|ph\.d)"
INITIALS = r"[a-zA-Z](?:\.[a-zA-Z])+"
_ABBREVIATION = rf"{SHORT_FORMS}\.|{INITIALS}(?-u:\b)\.?|[a-zA-Z]{{1,2}}&[a-zA-Z]{{1,2}}(?-u:\b)"

_SIGN = r"[\p{P}\p{S}\x{2029}]"
IS_PUNCTUATION = rf"^[{_SIGN}--[\p{{Extended_Pictographic}}--[©®™]]]$"
IS_NUMBER = r"^\p{N}[\p{N}.,-]*$"
PARAGRAPH_MARK = "\u2029"
SENTENCE_MARKS = ".!?…؟।॥۔"
WIDE_SENTENCE_MARKS = "。！？"

# Thai, Lao, Myanmar, Khmer, kana and Han: scripts written without spaces.
UNSPACED = (
    "\u0e01-\u0eff\u1000-\u1049\u1050-\u109f\u1780-\u17d3\u3005\u3041-\u30fa\u30fc-\u30ff"
    "\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
)
_UNSPACED_RUN = re.compile(f"([#@]?)([{UNSPACED}]+)")
_LONGEST_TAG = 12


def separate_pieces(chunks: pl.Series) -> pl.Series:
    """Each chunk with a space between its words, emojis and marks of punctuation."""
    chunks = _with_spaces(chunks)
    has_address, is_wide = chunks.str.contains(_HOLDS_ADDRESS), chunks.str.contains(r"[^\x00-\x7f]")
    pieces = chunks.clone()
    # Most chunks are plain, and a rule that need not look for more runs several times faster.
    for chosen, addresses in (
        (has_address, True),
        (~has_address & is_wide, False),
        (~has_address & ~is_wide, False),
    ):
        if len(some := chunks.filter(chosen)):
            pieces.scatter(
                chosen.arg_true(), some.str.extract_all(_piece_rule(some, addresses)).list.join(" ")
            )
    # An abbreviation took its last dot along, so that the dot ends no sentence. It can go now.
    return where(pieces, r"[a-zA-Z]\.(?: |$)", lambda some: some.str.replace_all(r"(\S)\.( |$)", "$1$2"))


def _piece_rule(chunks: pl.Series, addresses: bool) -> str:
    """The rule for a token or a mark of punctuation. The first alternative that matches wins."""
    points = np.flatnonzero(
        np.bincount(np.frombuffer(chunks.str.join("").item().encode("utf-32-le"), np.uint32))
    )
    characters = pl.Series(list(map(chr, points)), dtype=pl.String)

    def narrowed(unicode_class: str) -> str:
        """A class that agrees on these characters, in a few ranges where Unicode's has hundreds."""
        edges = np.flatnonzero(
            np.diff(characters.str.contains(unicode_class).to_numpy(), prepend=False, append=False)
        )
        spans = "".join(f"\\x{{{points[a]:X}}}-\\x{{{points[b - 1]:X}}}" for a, b in edges.reshape(-1, 2))
        return f"[{spans or 'a&&b'}]"

    base, digit = narrowed(r"[\p{L}\p{N}]"), narrowed(r"\d")
    letter = "(?:" + base + narrowed(r"[\p{M}\x{200C}\x{200D}]") + "*)"
    run = rf"(?:{digit}+(?:[.,]{digit}+)+|{letter})+"
    in_url = narrowed(r"""[^\s<>"\p{Extended_Pictographic}，。“”]""")
    alternatives = [rf"(?i-u:https?://|www\.){in_url}*(?:{base}|[/=_#-])", _EMAIL, _DOMAIN] * addresses
    alternatives += [EMOJI] * (points.max(initial=0) > 127).item()
    alternatives += [rf"[#@]_*{letter}(?:{letter}|_)*", _ABBREVIATION, rf"{run}(?:(?:['-]|_+){run})*"]
    return "|".join([*alternatives, narrowed(_SIGN)])


def _with_spaces(texts: pl.Series) -> pl.Series:
    """Put spaces between the words of scripts that are written without them, by ICU's dictionaries."""

    def spaced(some: pl.Series) -> pl.Series:
        from icu4py.breakers import WordBreaker

        def words(run: re.Match[str]) -> str:
            is_tag = run[1] and len(run[2]) <= _LONGEST_TAG
            return f" {run[0]} " if is_tag else f"{run[1]} {' '.join(WordBreaker(run[2], 'en'))} "

        return pl.Series([_UNSPACED_RUN.sub(words, text) for text in some.to_list()])

    return where(texts, f"[{UNSPACED}]", spaced)
