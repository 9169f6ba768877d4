"""What counts as a word and as the end of a sentence, as regular expressions in polars' dialect."""

from __future__ import annotations

import re

import polars as pl

from textimate.text.cleaning import where

_PICTURE = r"[\p{Extended_Pictographic}--[©®™]][\x{FE0E}\x{FE0F}\p{Emoji_Modifier}\x{E0020}-\x{E007F}]*"
EMOJI = rf"\p{{Regional_Indicator}}{{2}}|[#*0-9]\x{{FE0F}}?\x{{20E3}}|{_PICTURE}(?:\x{{200D}}{_PICTURE})*"

_URL = r"""(?i-u:https?://|www\.)[^\s<>"\p{Extended_Pictographic}，。“”]*[\p{L}\p{N}/=_#-]"""
_EMAIL = r"[a-zA-Z0-9][a-zA-Z0-9._+-]{0,63}@[a-zA-Z0-9-]+(?:\.[a-zA-Z0-9-]+)+"
_DOMAIN_END = r"(?i-u:\.(?:com|org|net|edu|gov|io|co\.uk)\b)"
_DOMAIN = rf"[a-zA-Z0-9][a-zA-Z0-9-]{{0,62}}{_DOMAIN_END}"
ADDRESS = f"{_URL}|{_EMAIL}|{_DOMAIN}"

SHORT_FORMS = r"(?i-u:mrs?|ms|dr|prof|st|mt|jr|sr|vs|cf|inc|ltd|corp|approx|fig|ph\.d)"
INITIALS = r"[a-zA-Z](?:\.[a-zA-Z])+"
_ABBREVIATION = rf"{SHORT_FORMS}\.|{INITIALS}(?-u:\b)\.?|[a-zA-Z]{{1,2}}&[a-zA-Z]{{1,2}}(?-u:\b)"

_SIGN = r"[\p{P}\p{S}\x{2029}]"


def _word_rule(letter: str, digit: str, sign: str) -> str:
    """The first alternative that matches wins."""
    run = rf"(?:{digit}+(?:[.,]{digit}+)+|{letter})+"
    return rf"[#@]_*{letter}(?:{letter}|_)*|{_ABBREVIATION}|{run}(?:(?:['-]|_+){run})*|{sign}"


_ANY_PIECE = f"{ADDRESS}|{EMOJI}|" + _word_rule(r"(?:[\p{L}\p{N}][\p{M}\x{200C}\x{200D}]*)", r"\d", _SIGN)
# The same rule for ASCII without an address, where it runs several times faster.
_PLAIN_PIECE = _word_rule("[a-zA-Z0-9]", "[0-9]", "[[:punct:]]")
_NOT_PLAIN = rf"[^\x00-\x7f]|[^ ]@|://|(?i-u:www\.)|{_DOMAIN_END}"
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
    hard = chunks.str.contains(_NOT_PLAIN)
    plain = chunks.set(hard, None).str.extract_all(_PLAIN_PIECE).list.join(" ")
    if hard.any():
        others = _with_spaces(chunks.filter(hard)).str.extract_all(_ANY_PIECE).list.join(" ")
        plain.scatter(hard.arg_true(), others)
    # An abbreviation took its last dot along, so that the dot ends no sentence. It can go now.
    return where(plain, r"[a-zA-Z]\.(?: |$)", lambda some: some.str.replace_all(r"(\S)\.( |$)", "$1$2"))


def _with_spaces(texts: pl.Series) -> pl.Series:
    """Put spaces between the words of scripts that are written without them, by ICU's dictionaries."""

    def spaced(some: pl.Series) -> pl.Series:
        from icu4py.breakers import WordBreaker

        def words(run: re.Match[str]) -> str:
            is_tag = run[1] and len(run[2]) <= _LONGEST_TAG
            return f" {run[0]} " if is_tag else f"{run[1]} {' '.join(WordBreaker(run[2], 'en'))} "

        return pl.Series([_UNSPACED_RUN.sub(words, text) for text in some.to_list()])

    return where(texts, f"[{UNSPACED}]", spaced)
