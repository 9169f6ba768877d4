"""The weights that come with the package. training/emotions rebuilds them."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from textimate.core.disk import file_hash
from textimate.core.frames import Array
from textimate.measures.emotions.network import EmojiNetwork

if TYPE_CHECKING:
    from textimate.measures.emotions.tuned_encoder import TunedEncoder

WEIGHTS = Path(__file__).with_name("weights")


@dataclass(frozen=True)
class Fast:
    network: EmojiNetwork
    head: Array
    """From the network's features to the logits of the eight emotions and of VAD."""
    emojis: tuple[str, ...]
    """The 151, then others whose meaning is known."""
    profiles: Array
    """For each of `emojis`, its eight intensities and its VAD."""


@dataclass(frozen=True)
class Accurate:
    encoder: TunedEncoder
    head: Array
    """The same from the encoder's vector, followed by the network's features."""


@cache
def fast() -> Fast:
    stored = _stored("fast")
    layers = [stored[field.name] for field in fields(EmojiNetwork)[1:]]
    network = EmojiNetwork(stored["vocabulary"].tobytes().decode(), *layers)
    return Fast(
        network, stored["head"], tuple(stored["emojis"].tobytes().decode().split()), stored["profiles"]
    )


@cache
def accurate() -> Accurate:
    from textimate.measures.emotions.tuned_encoder import TunedEncoder

    stored = _stored("accurate")
    return Accurate(TunedEncoder(stored), stored["head"])


@cache
def revision(name: Literal["fast", "accurate"]) -> str:
    return file_hash(WEIGHTS if name == "accurate" else WEIGHTS / "fast.safetensors")[:16]


def _stored(name: str) -> dict[str, Array]:
    from safetensors.numpy import load_file

    return load_file(str(WEIGHTS / f"{name}.safetensors"))
