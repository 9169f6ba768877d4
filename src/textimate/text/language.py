"""Telling texts that are clearly not English, on which an English lexicon or model says nothing."""

from __future__ import annotations

import numpy as np
import polars as pl

from textimate.core.frames import Array, Texts, as_texts
from textimate.core.notices import notice
from textimate.text.forms import LANGUAGE_CODES, stop_words
from textimate.text.tokenizer import tokens_of
from textimate.text.tokens import Tokens

# Common function words that the other list's languages do not share.
_ENGLISH = """the and you that it this with have not are my but your they what just from about would there
were been has had will when which their if or she his how get can don't i'm it's very really because out up
more our some them than who like all one is to of for be we at thanks please why now good love great
ever never worst too only then should could does did didn't again much"""
_OTHER = """que qué los las una del por para pero muy más como está esta este estoy cuando porque todo todos
gracias tengo tiene nada también desde sobre fue mucho el la de en es un lo se su al mi le te les des une
est pas dans pour sur avec qui ce cette sont mais très été être nous vous je il elle ils du au aux et ne
c'est j'ai tout bien der das und ist nicht ein eine einen einem einer ich mit von zu auf für sich auch sehr
aber wird sind wir sie nach bei aus wurde oder wie habe noch nur dass zum zur dem che della delle degli sono
è più molto anche questo questa gli di nel alla perché não uma com mais muito são você foi dos ao seu sua eu
isso meu minha het een niet zijn voor ook maar dat ik heeft naar wel zeer och att det är som på inte jag og
ikke er jeg til af av är ett nie się jest że na jak tak bardzo ale czy bir ve bu için çok ile olarak daha
gibi değil și în cu pe din nu este sunt pentru mai fost yang dan tidak ini itu dengan untuk dari saya ada và
của là không có được các những trong một cho ei että oli mutta kuin az egy nem hogy és ang mga ng sa ako
hindi"""
_SAMPLE = 2_000


def other_language(texts: Texts | Tokens) -> Array:
    """Whether each text is clearly not English. A text too short to tell, such as "ok", is not."""
    return evidence_of_language(tokens_of(texts, None))[1]


def evidence_of_language(tokens: Tokens) -> tuple[Array, Array]:
    """For each text: whether it shows signs of English, and whether it is clearly in another language."""
    words = tokens.words.str.to_lowercase()
    is_word = words.str.contains(r"^\p{L}[^/@]*$").to_numpy()
    other_script = is_word & words.str.contains(r"^[\p{L}--\p{Latin}]").to_numpy()
    accented = is_word & words.str.contains(r"[\p{Latin}--[a-z]]").to_numpy()
    foreign = np.maximum(other_script | words.is_in(_OTHER.split()).to_numpy(), np.float32(0.5) * accented)
    english = tokens.sums(words.is_in(_ENGLISH.split()).to_numpy())
    others = tokens.sums(foreign)
    suspect = np.flatnonzero(others > 2 * english)
    some = tokens.take(suspect)
    length = some.sums(is_word)
    mostly_other_script = some.sums(other_script) > length / 2
    clear = np.zeros(len(tokens), bool)
    clear[suspect] = mostly_other_script | ((others[suspect] >= 2.5) & (others[suspect] >= 0.12 * length))
    return (english > 0) & (english >= others), clear


def mostly_other_language(texts: Texts) -> bool:
    """Whether more texts are clearly in another language than show signs of English, by an even sample."""
    present = as_texts(texts).drop_nulls()
    sample = present.gather_every(len(present) // _SAMPLE + 1).str.head(1_000)
    english, other = evidence_of_language(tokens_of(sample, None))
    return bool(other.sum() > english.sum())


def notice_if_not_english(texts: pl.Series, what: str) -> None:
    if mostly_other_language(texts):
        notice(
            f"Most of these texts are not in English, and {what} are for English. The scores do not apply."
        )


def likely_stop_words(tokens: Tokens) -> set[str]:
    """The stop lists of whichever languages account for a good part of these tokens."""
    uses = np.bincount(tokens.ids, minlength=len(tokens.words))
    lists = [stop_words(code) for code in LANGUAGE_CODES.values()]
    listed = np.array([tokens.words.is_in(list(words)).to_numpy() for words in lists])
    chosen: set[str] = set()
    while (covered := listed @ uses).max() > 0.01 * len(tokens.ids):
        chosen |= lists[covered.argmax()]
        uses = uses * ~listed[covered.argmax()]
    return chosen
