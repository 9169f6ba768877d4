"""A model is a Stage I and a Stage II. This is how the two are joined, and how own emojis count."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
import polars as pl

from textimate.core.frames import Array
from textimate.measures.emotions import bundled
from textimate.measures.emotions.network import EmojiNetwork, dense
from textimate.measures.emotions.published import FastText, Published
from textimate.measures.emotions.theory import EMOJIS, EMOTIONS, VAD
from textimate.measures.emotions.wording import Wording, wording_of
from textimate.text.language import evidence_of_language

if TYPE_CHECKING:
    from textimate.measures.emotions.forest import Forest

WEIGHT_OF_WORDS = 2.0
"""A text's words weigh as much as this many emojis of full strength."""
_LANGUAGE_SAMPLE = 300

Part = TypeVar("Part")


class _once(Generic[Part]):
    """`cached_property` without the lock that Python 3.11 shares among instances, which stalls threads."""

    def __init__(self, compute: Callable[[Any], Part]) -> None:
        self.compute = compute

    def __get__(self, instance: object, owner: type) -> Part:
        part = vars(instance)[self.compute.__name__] = self.compute(instance)
        return part


@dataclass(frozen=True)
class Reading:
    """What Stage I makes of some texts. Each part is computed when a Stage II first asks for it."""

    stage_one: EmojiNetwork | FastText
    texts: pl.Series

    @_once
    def wording(self) -> Wording:
        return wording_of(self.texts)

    @_once
    def features(self) -> Array:
        if isinstance(self.stage_one, FastText):
            return self.stage_one.features(self.texts)
        return self.stage_one.features(self.wording.words)

    @_once
    def emoji_scores(self) -> Array:
        """Predicted from the words alone."""
        return self.stage_one.emoji_scores(self.features)

    def lean_from_english(self) -> float:
        """How many more texts are clearly in another language than show signs of English, by a sample."""
        step = len(self.texts) // _LANGUAGE_SAMPLE + 1
        if isinstance(self.stage_one, FastText):
            sample = wording_of(self.texts.gather_every(step).str.head(1_000)).words
        else:
            sample = self.wording.words.take(np.arange(0, len(self.texts), step))
            words, ids = np.unique(sample.ids, return_inverse=True)
            sample = replace(sample, ids=ids, words=sample.words.gather(words))
        english, other = evidence_of_language(sample)
        return float(other.sum() - english.sum()) * step

    def scores_with_own(self) -> Array:
        """The emoji scores with a part given to each text's own emojis, except in the published model."""
        if isinstance(self.stage_one, FastText):
            return self.emoji_scores
        return self.blended(self.emoji_scores, EMOJIS, np.eye(len(EMOJIS)), np.ones(len(EMOJIS)))

    def blended(self, values: Array, emojis: tuple[str, ...], profiles: Array, strengths: Array) -> Array:
        """The weighted mean of each text's `values` and the profiles of the distinct emojis that it holds."""
        rows, held = self.wording.own(emojis)
        if not len(rows):
            return values
        starts = np.flatnonzero(np.diff(rows, prepend=-1))
        rows, mixed = rows[starts], values.copy()
        words = WEIGHT_OF_WORDS * ~self.wording.wordless(rows)[:, None]
        signs = np.add.reduceat((strengths[:, None] * profiles)[held], starts)
        mixed[rows] = (words * values[rows] + signs) / (
            words + np.add.reduceat(strengths[held], starts)[:, None]
        )
        return mixed


@dataclass(frozen=True)
class Model:
    stage_one: EmojiNetwork | FastText
    stage_two: Callable[[Reading], Array]
    names: tuple[str, ...] = (*EMOTIONS, *VAD)
    threads_itself: bool = False
    """Whether Stage II spreads one batch over the cores, as the encoder does."""

    @property
    def reads_whole_texts(self) -> bool:
        return isinstance(self.stage_one, FastText)

    def read(self, texts: pl.Series) -> Reading:
        return Reading(self.stage_one, texts)


def fast() -> Model:
    weights = bundled.fast()
    return Model(weights.network, lambda reading: _by_head(reading, reading.features, weights.head))


def accurate() -> Model:
    def stage_two(reading: Reading) -> Array:
        weights = bundled.accurate()
        features = np.hstack([weights.encoder.vectors(reading.texts), reading.features])
        return _by_head(reading, features, weights.head)

    return Model(bundled.fast().network, stage_two, threads_itself=True)


def nade(weights: Published) -> Model:
    """Rounded to three places, as in the authors' package."""
    return Model(
        weights.stage_one, lambda reading: weights.stage_two.predict(reading.emoji_scores).round(3), EMOTIONS
    )


def by_profiles(stage_one: EmojiNetwork) -> Model:
    """A user's Stage I. What an emoji means is taken to be the same in every language."""
    profiles = bundled.fast().profiles[: len(EMOJIS)]
    layer = np.pad(profiles, ((0, 1), (0, 0)))
    return Model(stage_one, lambda reading: _with_own_emojis(reading, dense(reading.emoji_scores, layer)))


def by_forest(stage_one: EmojiNetwork | FastText, forest: Forest) -> Model:
    return Model(stage_one, lambda reading: forest.predict(reading.scores_with_own()), forest.names)


def _by_head(reading: Reading, features: Array, head: Array) -> Array:
    return _with_own_emojis(reading, 0.5 + 0.5 * np.tanh(dense(features, head).astype(np.float64) / 2))


def _with_own_emojis(reading: Reading, intensities: Array) -> Array:
    """An emoji weighs as much as its strongest emotion, so that an arrow does not dilute a rant."""
    weights = bundled.fast()
    strengths = weights.profiles[:, : len(EMOTIONS)].max(axis=1)
    return reading.blended(intensities, weights.emojis, weights.profiles, strengths)
