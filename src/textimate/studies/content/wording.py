"""What the content model reads in a text unless it is told otherwise."""

from __future__ import annotations

import polars as pl

from textimate.core.contract import Measure, Transformer
from textimate.measures.statistics import Statistics
from textimate.represent.encoder import Encoder
from textimate.represent.terms import Terms
from textimate.text.tokenizer import Tokenizer

MARKS = {
    "question": r"[?？؟]",
    "number": r"\d",
    "exclamation": r"[!！]",
    "quotation": r"[\"“”«»]|(^|\s)['‘]",
    "capitals": r"\b\p{Lu}{2,}\b",
    "emoji": r"\p{Extended_Pictographic}",
}


class Style(Measure):
    """Whether a text holds a question, a number and other marks; and its length, as a logarithm."""

    learns = False

    def _score(self, texts: pl.Series) -> pl.DataFrame:
        marks = {name: texts.str.contains(pattern).cast(pl.Float64) for name, pattern in MARKS.items()}
        counts = Statistics().transform(texts).select(pl.col("characters", "words", "sentences").log1p())
        return pl.DataFrame(marks).hstack(counts.rename(lambda name: f"log_{name}"))

    def describe(self) -> str:
        return f"Style is the presence of these marks: {', '.join(MARKS)}; and ln(1 + length)."


def default_features(encoder: Transformer | None) -> list[Transformer]:
    """Sentence vectors keep the meaning, but the wording that moves people shows more in early layers."""
    terms = Terms(2, "binary", max_terms=600, tokenizer=Tokenizer(punctuation=True))
    return [*([Encoder(layers=0), Encoder(layers=3)] if encoder is None else []), terms, Style()]
