"""What the models read in a text: its words, and apart from them its own emojis."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from textimate.core.frames import Array
from textimate.measures.emotions.theory import EMOJIS
from textimate.text import rules
from textimate.text.chunks import scan
from textimate.text.cleaning import where
from textimate.text.tokens import Tokens, positions_in

EMOJI_PARTS = r"[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}\x{FE0F}\x{200D}\x{20E3}]"
ADDRESS = r"(?i)\b(?:https?://|www\.)\S+"
HANDLE = r"\B@\w+"
_VARIANTS = r"[\x{FE0E}\x{FE0F}\p{Emoji_Modifier}]"
_LONGEST_WORD = 40

# The weights depend on this rule, so it is apart from the general tokenizer's. Letters are told by their
# Unicode blocks, which is several times faster than by category. In a script without spaces each character
# is a token, and the filters over neighbouring tokens find the words.
_NO_LETTER = r"\x00-/:-@\[-`{-\xbf\x{2000}-\x{2bff}\x{3000}-\x{303f}\x{fe00}-\x{ff20}\x{1f000}-\x{10ffff}"
_RUN = f"[^{_NO_LETTER}{rules.UNSPACED}]+"
_PIECE = rf"(?:https?://|www\.)[!-~]+|{rules.EMOJI}|@[a-z0-9_]+|{_RUN}(?:['-]{_RUN})*|[^#\x{{2029}}\s]"


@dataclass(frozen=True)
class Wording:
    """Texts as `words`, with the `emojis` that were among them, each in the text that `rows` names."""

    words: Tokens
    emojis: pl.Series
    numbers: Array
    """For each use of an emoji, its position in `emojis`."""
    rows: Array

    def own(self, known: tuple[str, ...] = EMOJIS) -> tuple[Array, Array]:
        """Pairs of a text and the position in `known` of an emoji that it holds, each pair once.

        A sequence that is not known, such as the heart on fire, counts as its first picture.
        """
        listed = pl.Series(known)
        whole, first = positions_in(listed, self.emojis), positions_in(listed, self.emojis.str.head(1))
        found = np.where(whole >= 0, whole, first)[self.numbers]
        pairs = np.sort((self.rows * len(known) + found)[found >= 0])
        return np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], len(known))

    def wordless(self, rows: Array) -> Array:
        """Whether each of these texts holds nothing but emojis, handles, addresses and punctuation."""
        is_word = self.words.words.str.contains(r"[\p{L}\p{N}]").to_numpy()
        return self.words.take(rows).sums(is_word) == 0


def wording_of(texts: pl.Series) -> Wording:
    """A tag counts as its word and all digits as 0. Handles and addresses say nothing, and are left out."""
    tokens = scan(texts, _separate, lambda pieces: np.zeros(len(pieces), np.uint8))
    is_emoji = tokens.words.str.contains(f"^(?:{rules.EMOJI})")
    silent = tokens.words.str.contains(r"^(?:@.|https?://|www\.)")
    forms = tokens.words.str.head(_LONGEST_WORD).str.replace_all("[1-9]", "0")
    numbers = np.where(is_emoji.to_numpy(), is_emoji.cum_sum().to_numpy().astype(np.int32) - 1, -1)
    uses = np.flatnonzero(is_emoji.to_numpy().take(tokens.ids))
    return Wording(
        words=tokens.renamed(forms.set(is_emoji | silent, None)),
        emojis=tokens.words.filter(is_emoji).str.replace_all(_VARIANTS, ""),
        numbers=numbers[tokens.ids[uses]],
        rows=tokens.rows_of(uses),
    )


def _separate(chunks: pl.Series) -> pl.Series:
    return where(
        chunks.str.to_lowercase(), "[^a-z]", lambda some: some.str.extract_all(_PIECE).list.join(" ")
    )


def without_emojis(texts: pl.Series) -> pl.Series:
    return texts.str.replace_all(f"{EMOJI_PARTS}+", " ")


def for_encoder(texts: pl.Series) -> pl.Series:
    """The texts as the sentence encoder was tuned on them. Its vocabulary has no emojis."""
    return (
        texts.str.replace_all(f"{ADDRESS}|{HANDLE}|{EMOJI_PARTS}", " ")
        .str.replace_all(r"(\p{Ll}{2})(\p{Lu})", "$1 $2")  # #SoAngryToday is about to lose its capitals.
        .str.replace_all(r"\s+", " ")
        .str.strip_chars()
    )


def utf8(words: pl.Series) -> tuple[Array, Array]:
    """The bytes of each word between "<" and ">", as one run, and each word's offset in it."""
    marked = "<" + words + ">"
    offsets = np.append(0, np.cumsum(marked.str.len_bytes().to_numpy(), dtype=np.int64))
    return np.frombuffer(marked.str.join("").cast(pl.Binary).item(), np.uint8), offsets
