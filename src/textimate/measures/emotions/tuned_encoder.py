"""The sentence encoder with our low-rank change to its weights."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import polars as pl

from textimate.core.frames import Array
from textimate.measures.emotions.wording import for_encoder
from textimate.represent.encoder import adapted_model, embed_column
from textimate.represent.encoder_chunks import unit_length
from textimate.text.cleaning import clean


class TunedEncoder:
    """`weights` holds a matrix "LAYER.up" and a matrix "LAYER.down" for each layer that was changed."""

    def __init__(self, weights: Mapping[str, Array]) -> None:
        layers = [name.removesuffix(".up") for name in weights if name.endswith(".up")]
        deltas = {
            f"{layer}.weight": weights[f"{layer}.up"].astype(np.float32) @ weights[f"{layer}.down"]
            for layer in layers
        }
        self._model = adapted_model(deltas, precision="int8")

    def vectors(self, texts: pl.Series) -> Array:
        return unit_length(embed_column(for_encoder(clean(texts)), self._model).vectors)
