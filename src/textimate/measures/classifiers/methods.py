"""The methods by name."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from textimate.core.errors import TextimateError, check_choice, suggest
from textimate.core.frames import Array
from textimate.measures.classifiers.corpus import Corpus
from textimate.measures.classifiers.forest import Forest, JointForest
from textimate.measures.classifiers.learner import Learner, State, Task
from textimate.measures.classifiers.linear import Blend, Ridge, Svm
from textimate.measures.classifiers.neural import Pretrained, Transformer, ZeroShot
from textimate.measures.classifiers.ready import Ready
from textimate.measures.classifiers.scheme import Scheme
from textimate.measures.classifiers.words import KeyWords, Lasso, NaiveBayes

Method = Literal[
    "blend",
    "ridge",
    "lasso",
    "svm",
    "naive_bayes",
    "forest",
    "multilabel_forest",
    "keyness",
    "dictionary",
    "measure",
    "transformer",
    "zero_shot",
    "pretrained",
    "per_label",
]


@dataclass(frozen=True, kw_only=True)
class PerLabel(Learner):
    """methods: {label: (method, settings)}, with every label."""

    kinds = ("codes", "continuous")
    methods: Mapping[str, Sequence[Any]] = dataclasses.field(default_factory=dict)

    @property
    def costly(self) -> bool:
        return any(learner.costly for learner in self._learners())

    def by_rule(self, labels: int) -> Array:
        return np.array([learner.by_rule(1)[0] for learner in self._learners()])

    def describe(self, state: State) -> str:
        learners = self._learners()
        return "one method for each label. " + ". ".join(
            f'For "{label}": {learners[first].describe(state["states"][first])}'
            for label, first in zip(self.methods, state["firsts"], strict=True)
        )

    def _learners(self) -> list[Learner]:
        return [learner_named(*choice) for choice in self.methods.values()]

    def _train(self, corpus: Corpus, task: Task) -> tuple[State, Array]:
        if task.scheme.kind == "classes" or list(self.methods) != task.scheme.labels:
            raise TextimateError(f"per_label needs a method for each of {task.scheme.labels}, in that order.")
        learners = self._learners()
        firsts = [learners.index(learner) for learner in learners]
        trained = {first: learners[first].train(corpus, task) for first in set(firsts)}
        scores = np.stack([trained[first][1][..., label] for label, first in enumerate(firsts)], axis=-1)
        return {"firsts": firsts, "states": {first: trained[first][0] for first in sorted(trained)}}, scores

    def _score(self, corpus: Corpus, scheme: Scheme, state: State, model: int) -> Array:
        learners, states = self._learners(), state["states"]
        scores = {first: learners[first].score(corpus, scheme, own, model) for first, own in states.items()}
        return np.column_stack([scores[first][:, label] for label, first in enumerate(state["firsts"])])


LEARNERS: dict[str, type[Learner]] = {
    "blend": Blend,
    "ridge": Ridge,
    "lasso": Lasso,
    "svm": Svm,
    "naive_bayes": NaiveBayes,
    "forest": Forest,
    "multilabel_forest": JointForest,
    "keyness": KeyWords,
    "dictionary": Ready,
    "measure": Ready,
    "transformer": Transformer,
    "zero_shot": ZeroShot,
    "pretrained": Pretrained,
    "per_label": PerLabel,
}


def learner_named(method: str, settings: Mapping[str, Any] | None = None) -> Learner:
    check_choice("method", method, Method)
    known = [field.name for field in dataclasses.fields(LEARNERS[method])]
    for name in settings or {}:
        if name not in known:
            raise TextimateError(f'The method "{method}" has no setting "{name}". {suggest(name, known)}')
    return LEARNERS[method](**(settings or {}))
