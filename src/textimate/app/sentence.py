"""What the bundled measures make of one typed sentence."""

from __future__ import annotations

from dataclasses import dataclass

from textimate.app.project import Record
from textimate.core.errors import TextimateError
from textimate.core.notices import collected_notices
from textimate.measures.emotions.measure import Emotions
from textimate.measures.emotions.theory import VAD, WHEEL
from textimate.measures.sentiment import Sentiment

_LONGEST, _EMOJIS = 2_000, 8


@dataclass(frozen=True)
class Sentence:
    text: str


def scored(sentence: Sentence) -> Record:
    if len(sentence.text) > _LONGEST:
        raise TextimateError(f"This box takes {_LONGEST:,} characters. For longer texts, drop in a file.")
    with collected_notices() as notices:
        scores = Emotions(vad=True, emojis=_EMOJIS).transform([sentence.text]).row(0, named=True)
        sentiment = Sentiment().transform([sentence.text]).item()
    ranks = [f"emoji_{rank + 1}" for rank in range(_EMOJIS)]
    return {
        "emojis": {scores[rank]: scores[f"{rank}_score"] for rank in ranks if scores[rank]},
        "emotions": {name: scores[name] for name in WHEEL},
        "scales": {name: scores[name] for name in VAD} | {"sentiment": sentiment},
        "notices": notices,
    }
