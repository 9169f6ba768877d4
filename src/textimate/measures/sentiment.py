"""How positive or negative a text is."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl

from textimate.core.contract import Measure
from textimate.core.errors import check_choice
from textimate.core.frames import Frame, Texts, as_texts
from textimate.core.notices import count_of, notice
from textimate.core.results import keeps_frame_kind
from textimate.text.language import other_language

OtherLanguages = Literal["null", "score"]


class Sentiment(Measure):
    """VADER's compound score, from -1 to 1, in the column `sentiment`.

    other_languages: a text that is clearly not English gets a null, since VADER would call it neutral.
        "score" scores it all the same.
    """

    learns = False

    def __init__(self, *, other_languages: OtherLanguages = "null") -> None:
        self.other_languages = other_languages

    @property
    def english_only(self) -> bool:  # type: ignore[override]
        return self.other_languages == "null"

    def _score(self, texts: pl.Series) -> pl.DataFrame:
        from textimate.measures import vader

        check_choice("other_languages", self.other_languages, OtherLanguages)
        tokens = vader.marked_tokens(texts)
        scores = vader.compound(vader.unmarked(tokens))
        if self.other_languages == "null":
            foreign = other_language(replace(tokens, words=tokens.words.str.strip_chars("\"'()¿¡,.:;!?")))
            scores[foreign] = np.nan
            if foreign.any():
                notice(f"Sentiment does not apply to {count_of(foreign.sum(), 'text')} not in English.")
        return pl.DataFrame({"sentiment": scores}).fill_nan(None)

    @keeps_frame_kind
    def explain(self, texts: Texts) -> Frame:
        """The words behind each score: `row` (from 0), `word`, and its `valence` in that context."""
        from textimate.measures import vader

        tokens = vader.vader_tokens(as_texts(texts))
        places, valences = vader.word_valences(tokens)
        words = vader.bare_words(tokens).gather(tokens.ids[places])
        return pl.DataFrame({"row": tokens.rows_of(places), "word": words, "valence": valences})

    def describe(self) -> str:
        skipped = " Texts clearly not in English were not scored." if self.other_languages == "null" else ""
        return (
            "Sentiment is the compound score of VADER 3.3.2 (Hutto and Gilbert 2014), a lexicon with rules "
            "for negation, emphasis and emojis, from -1 (negative) to 1 (positive). HTML was removed and "
            f"apostrophes were straightened first.{skipped}"
        )
