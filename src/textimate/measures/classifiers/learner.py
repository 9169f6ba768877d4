"""What every family of methods does: train many models on one corpus, and score with one of them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeAlias

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.measures.classifiers.corpus import Corpus
from textimate.measures.classifiers.scheme import Kind, Scheme
from textimate.text.tokenizer import Tokenizer

State: TypeAlias = dict[str, Any]
"""What a learner keeps: arrays and plain data only."""


@dataclass(frozen=True)
class Task:
    """Some models to train on the same coded texts."""

    scheme: Scheme
    y: Array
    """(texts, labels), with NaN where a code is blank."""
    train: Array
    """(models, texts): the texts that each model may learn anything from, its vocabulary included."""
    wanted: Array
    """(models, texts): the texts that each model must score. Its other scores mean nothing."""
    keep: int = 0
    """How many of the first models the state must hold."""
    seed: int = 0

    def cell_weights(self, models: slice | int, *, balance: float = 0.0) -> Array:
        """(models, texts, labels): 0 where a model may not look. A `balance` of 1 evens out yes and no."""
        seen = (self.train[models][..., None] & np.isfinite(self.y)).astype(np.float32)
        if not balance or self.scheme.kind == "continuous":
            return seen
        yes = self.y == 1
        share = ((seen * yes).sum(axis=-2, keepdims=True) + 0.5) / (seen.sum(axis=-2, keepdims=True) + 1)
        return seen * np.where(yes, (2 * share) ** -balance, (2 - 2 * share) ** -balance)


@dataclass(frozen=True, kw_only=True)
class Learner(ABC):
    """A method and its settings. Scores are on a scale like that of logits, or else that of the code."""

    kinds: ClassVar[tuple[Kind, ...]] = ("classes", "codes", "continuous")
    one_against_rest: ClassVar[bool] = False
    """Whether each label's model ignores the other labels, so that two classes need only one."""

    @property
    def costly(self) -> bool:
        """Whether a model takes so long that as few as possible should be trained."""
        return False

    def by_rule(self, labels: int) -> Array:
        """Which codes apply wherever the score is above 0, in place of a threshold on the probability."""
        return np.zeros(labels, bool)

    def train(self, corpus: Corpus, task: Task) -> tuple[State, Array]:
        """The state, and the scores as (models, texts, labels)."""
        if task.scheme.kind not in self.kinds:
            raise TextimateError("This method needs classes or yes-or-no codes, and these are continuous.")
        if not self._halved(task.scheme):
            return self._train(corpus, task)
        state, scores = self._train(corpus, replace(task, y=task.y[:, 1:]))
        return state, _both_sides(scores)

    def score(self, corpus: Corpus, scheme: Scheme, state: State, model: int) -> Array:
        scores = self._score(corpus, scheme, state, model)
        return _both_sides(scores) if self._halved(scheme) else scores

    def term_weights(self, scheme: Scheme, state: State) -> tuple[pl.Series, Array] | None:
        """The first model's terms with a weight for each label, if it has such weights."""
        if "word_weights" not in state:
            return None
        weights = state["word_weights"][0]
        if "word_idf" in state:  # The stored weights apply to counts, and the coefficients to TF-IDF.
            weights = weights / np.maximum(state["word_idf"][0], 1)[:, None]
        return state["terms"], _both_sides(weights) if self._halved(scheme) else weights

    @abstractmethod
    def describe(self, state: State) -> str:
        """What the texts were scored by, to follow those words in a sentence."""

    @abstractmethod
    def _train(self, corpus: Corpus, task: Task) -> tuple[State, Array]: ...

    @abstractmethod
    def _score(self, corpus: Corpus, scheme: Scheme, state: State, model: int) -> Array: ...

    def _halved(self, scheme: Scheme) -> bool:
        return self.one_against_rest and scheme.kind == "classes" and len(scheme.values) == 2

    def _check_positive(self, *names: str) -> None:
        for name in names:
            value = getattr(self, name)
            whole = "int" in str(self.__dataclass_fields__[name].type)
            if value is not None and not (
                isinstance(value, int if whole else int | float) and 0 < value < np.inf
            ):
                raise TextimateError(f"{name} must be a {'whole ' * whole}number above 0, not {value!r}.")


@dataclass(frozen=True, kw_only=True)
class WordLearner(Learner):
    """A method that reads a text as a bag of words."""

    stop_words: bool = False
    lemmas: bool = False
    language: str = "en"
    ngrams: int = 1

    @property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(stop_words=bool(self.stop_words), lemmas=bool(self.lemmas), language=self.language)

    def _terms_phrase(self) -> str:
        unit = "lemmas" if self.lemmas else "words"
        runs = f" and runs of up to {self.ngrams}" if self.ngrams > 1 else ""
        return f"{unit}{runs}{' without stop words' if self.stop_words else ''}"


def _both_sides(scores: Array) -> Array:
    return np.concatenate([-scores, scores], axis=-1) / 2
