"""Encoders that see different things: MiniLM a text's subject, and E5 its opinion too."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from textimate.core.contract import Estimator
from textimate.core.frames import Array, Texts, as_texts
from textimate.represent.encoder import Encoder
from textimate.represent.encoder_chunks import unit_length

_ORDINARY = (
    "I think that is right.",
    "What a terrible idea!",
    "We met them in town on Tuesday.",
    "People should read the news",
    "Thanks to everyone who came",
    "Why would anyone say this?",
)


def opinion_encoder() -> Encoder:
    revision = "ffb93f3bd4047442299a41ebb6fa998a38507c52"
    return Encoder("intfloat/e5-small-v2", revision=revision, precision="int8", prefix="query: ")


class JoinedEncoders(Estimator):
    """Their vectors side by side. Some models put all texts close together, so each is centred first."""

    learns = False

    def __init__(self, encoders: Sequence[Encoder]) -> None:
        self.encoders = encoders

    def transform(self, texts: Texts) -> Array:
        strings = as_texts(texts)
        return np.hstack(
            [
                unit_length(one.transform(strings) - one.transform(_ORDINARY).mean(axis=0))
                for one in self.encoders
            ]
        )

    def describe(self) -> str:
        return " ".join(one.describe() for one in self.encoders)
