"""One intensity for each emotion, from the heads of two teachers on five training sets.

Each head sees an emotion through one set's texts and labels. Their standardised mean travels better than any.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from corpora import Rated
from scipy.special import logit

from textimate.measures.emotions.theory import EMOTIONS, VAD

Heads = dict[str, np.ndarray]
"""By training set, a teacher's outputs for some texts."""

SECOND_OPINION = 0.35
NEUTRAL, LABELLED = 0.08, 0.35
"""The intensities of a typical text that raters found neutral, and of one that they gave the emotion.

The second has the least error on BRIGHTER's held-out ratings. Higher, mild and strong texts both near 1.
"""
_SET_WEIGHTS = {"goemotions": 1.0, "xed": 1.0, "brighter": 1.5}
_VALENCE = {"anger": -1, "disgust": -1, "fear": -1, "sadness": -1, "joy": 1, "trust": 1}


def _recipe(name: str, sets: dict[str, Rated]) -> dict[tuple[str, str], float]:
    """The weight of each set's head in one output."""
    if name in VAD:
        return {("emobank", name): 0.65} | ({("vader", name): 0.35} if name == "valence" else {})
    weights = {
        (source, name): weight for source, weight in _SET_WEIGHTS.items() if name in sets[source].names
    }
    if name == "disgust":
        weights["goemotions", "fine_disgust"] = 1.0
    return weights | {(source, "valence"): 0.375 * _VALENCE.get(name, 0) for source in ("emobank", "vader")}


def blend(heads: Heads, sets: dict[str, Rated]) -> Callable[[Heads], np.ndarray]:
    """From one teacher's heads to the eleven outputs, standardised as they are on the texts of `heads`."""
    centres = {name: outputs.mean(axis=0) for name, outputs in heads.items()}
    spreads = {name: outputs.std(axis=0) for name, outputs in heads.items()}

    def mixed(some: Heads) -> np.ndarray:
        def standard(source: str, label: str) -> np.ndarray:
            at = sets[source].names.index(label)
            return (some[source][:, at] - centres[source][at]) / spreads[source][at]

        recipes = [_recipe(name, sets) for name in (*EMOTIONS, *VAD)]
        return np.column_stack([sum(w * standard(*head) for head, w in each.items()) for each in recipes])

    spread = mixed(heads).std(axis=0)
    return lambda some: mixed(some) / spread


@dataclass(frozen=True)
class Scale:
    """Lines from the standardised outputs to logits of intensity."""

    intercepts: np.ndarray
    slopes: np.ndarray

    @classmethod
    def anchored(cls, outputs_of: Callable[[pl.Series], np.ndarray], sets: dict[str, Rated]) -> "Scale":
        """By held-out texts: the emotions share two anchors, and VAD follows EmoBank's scale."""
        outputs, labels = (
            {name: read(sets[name]) for name in ("goemotions", "xed", "emobank")}
            for read in (
                lambda rated: outputs_of(rated.texts.filter(rated.held_out)),
                lambda rated: rated.targets[rated.held_out],
            )
        )
        is_neutral = labels["goemotions"][:, sets["goemotions"].names.index("fine_neutral")] == 1
        lines = []
        for at in range(len(EMOTIONS)):
            low = np.median(outputs["goemotions"][is_neutral, at])
            high = np.mean([np.median(outputs[n][labels[n][:, at] == 1, at]) for n in ("goemotions", "xed")])
            lines.append(np.polyfit([low, high], logit([NEUTRAL, LABELLED]), 1))
        for at, ratings in enumerate(labels["emobank"].T, start=len(EMOTIONS)):
            lines.append(np.polyfit(outputs["emobank"][:, at], logit(ratings.clip(0.05, 0.95)), 1))
        slopes, intercepts = np.array(lines, np.float32).T
        return cls(intercepts, slopes)

    def logits(self, outputs: np.ndarray) -> np.ndarray:
        return self.intercepts + self.slopes * outputs

    def of_layer(self, layer: np.ndarray) -> np.ndarray:
        """A layer that gives standardised outputs, with its bias last, as one that gives logits."""
        return np.vstack([layer[:-1] * self.slopes, self.logits(layer[-1])]).astype(np.float32)
