"""Transformers: fine-tuned on the codes, zero-shot by entailment, or trained by others."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit, softmax

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.measures.classifiers.corpus import Corpus
from textimate.measures.classifiers.learner import Learner, State, Task
from textimate.measures.classifiers.networks import Network, frozen_network, model_files
from textimate.measures.classifiers.ready import as_scores, match_columns, read_columns, same_for_all
from textimate.measures.classifiers.scheme import Scheme
from textimate.measures.classifiers.tuning import Schedule, fine_tune, tuned_scores
from textimate.represent.encoder_files import ModelFiles

_CLASSIFIER = "AutoModelForSequenceClassification"
_FEWEST_STEPS, _FEWEST_EPOCHS, _MOST_EPOCHS = 150, 2, 10


@dataclass(frozen=True, kw_only=True)
class HubLearner(Learner):
    model: str = ""
    revision: str | None = None

    def __post_init__(self) -> None:
        if not self.model:
            raise TextimateError('Name a model on huggingface.co or in a folder: settings={"model": ...}.')

    def files(self, state: State) -> ModelFiles:
        return model_files(str(self.model), state.get("revision", self.revision))

    def _name(self, state: State) -> str:
        return f"{self.files(state).name} (revision {self.files(state).revision[:12]})"


@dataclass(frozen=True, kw_only=True)
class Transformer(HubLearner):
    """epochs: by default 2, and up to 10 where so few texts would make too few steps."""

    model: str = "distilroberta"
    epochs: int | None = None
    batch: int = 32
    rate: float = 1e-3
    rank: int = 16

    def __post_init__(self) -> None:
        self._check_positive("epochs", "batch", "rate", "rank")

    @property
    def costly(self) -> bool:
        return True

    def describe(self, state: State) -> str:
        epochs = f"{self.epochs} epochs" if self.epochs else f"{_FEWEST_EPOCHS} to {_MOST_EPOCHS} epochs"
        return (
            f"{self._name(state)}, fine-tuned by low-rank adaptation (Hu et al. 2022; rank {self.rank}, "
            f"{state.get('epochs', epochs)}, batches of {self.batch}, learning rate {self.rate:g})"
        )

    def _train(self, corpus: Corpus, task: Task) -> tuple[State, Array]:
        files = self.files({})
        network = Network(files, "AutoModel")
        scores, kept = np.zeros((*task.train.shape, task.y.shape[1])), []
        for model, (rows, wanted) in enumerate(zip(task.train, task.wanted, strict=True)):
            weights = self._tuned(network, corpus.texts.filter(rows), task.y[rows], task)
            if wanted.any():
                scores[model, wanted] = tuned_scores(network, corpus.texts.filter(wanted).to_list(), weights)
            if model < task.keep:
                kept.append(weights)
        epochs = f"{self._epochs(int(task.train[0].sum()))} epochs"
        return {"revision": files.revision, "weights": kept, "epochs": epochs}, scores

    def _score(self, corpus: Corpus, scheme: Scheme, state: State, model: int) -> Array:
        with frozen_network(self.files(state), "AutoModel") as network:
            return tuned_scores(network, corpus.texts.to_list(), state["weights"][model])

    def _epochs(self, texts: int) -> int:
        needed = math.ceil(_FEWEST_STEPS * self.batch / max(texts, 1))
        return self.epochs or min(max(needed, _FEWEST_EPOCHS), _MOST_EPOCHS)

    def _tuned(self, network: Network, texts: pl.Series, y: Array, task: Task) -> dict[str, Array]:
        centre, spread = np.zeros(y.shape[1]), np.ones(y.shape[1])
        if task.scheme.kind == "continuous" and len(y):
            known = np.ma.masked_invalid(y)
            centre, spread = known.mean(axis=0).filled(0), known.std(axis=0).filled(0).clip(1e-12)
        plan = Schedule(self._epochs(len(y)), self.batch, self.rate, self.rank, task.seed)
        weights = fine_tune(network, texts.to_list(), (y - centre) / spread, task.scheme.kind, plan)
        head, bias = weights["head"] * spread, weights["bias"] * spread + centre
        return weights | {"head": head.astype(np.float32), "bias": bias.astype(np.float32)}


@dataclass(frozen=True, kw_only=True)
class ZeroShot(HubLearner):
    """hypotheses: {label: a sentence that is true of a text with that label}. Others follow `template`."""

    kinds = ("classes", "codes")
    model: str = "facebook/bart-large-mnli"
    template: str = "This text is about {}."
    hypotheses: Mapping[str, str] | None = None

    def describe(self, state: State) -> str:
        sentences = ", ".join(f'"{sentence}"' for sentence in state["hypotheses"])
        return f"asking {self._name(state)} whether they entail {sentences} (Yin et al. 2019)"

    def _train(self, corpus: Corpus, task: Task) -> tuple[State, Array]:
        given, labels = self.hypotheses or {}, task.scheme.labels
        if unknown := [label for label in given if label not in labels]:
            raise TextimateError(f'There is a hypothesis for "{unknown[0]}", which is not a label.')
        if "{}" not in self.template:
            raise TextimateError("The template needs {} where the label goes.")
        if vague := [label for label in labels if label not in given and not any(map(str.isalpha, label))]:
            raise TextimateError(f'"{vague[0]}" means nothing to the model. Give each label a hypothesis.')
        sentences = [
            given.get(label) or self.template.replace("{}", label.replace("_", " ")) for label in labels
        ]
        state = {"revision": self.files({}).revision, "hypotheses": sentences}
        return state, same_for_all(self._score(corpus, task.scheme, state, 0), task)

    def _score(self, corpus: Corpus, scheme: Scheme, state: State, model: int) -> Array:
        columns = []
        for sentence in state["hypotheses"]:
            logits, names = _logits(corpus, self.files(state), sentence)
            yes = [name.lower().startswith("entail") for name in names]
            no = [name.lower().startswith(("contra", "not_entail")) for name in names]
            if sum(yes) != 1 or sum(no) != 1:
                raise TextimateError(f"{self.model} is no entailment model: it gives {', '.join(names)}.")
            columns.append(logits[:, yes] - (logits[:, no] if scheme.kind == "codes" else 0))
        return np.hstack(columns)


@dataclass(frozen=True, kw_only=True)
class Pretrained(HubLearner):
    """columns: {label: the model's own label}, where the names differ."""

    columns: Mapping[str, str] | None = None

    def describe(self, state: State) -> str:
        return f"the pretrained classifier {self._name(state)}"

    def _train(self, corpus: Corpus, task: Task) -> tuple[State, Array]:
        state: State = {"revision": self.files({}).revision}
        table = self._table(corpus, state)
        state["sources"] = match_columns(table, task.scheme, self.columns or {})
        if not any(state["sources"]):
            raise TextimateError(
                f"{self.model} gives {', '.join(table.columns)}, and no label has such a name. "
                'Pair them in the setting columns: {"your label": "its label"}.'
            )
        return state, same_for_all(self._score(corpus, task.scheme, state, 0), task)

    def _score(self, corpus: Corpus, scheme: Scheme, state: State, model: int) -> Array:
        values = read_columns(self._table(corpus, state), scheme, state["sources"])
        return as_scores(values, scheme, state["sources"])

    def _table(self, corpus: Corpus, state: State) -> pl.DataFrame:
        files = self.files(state)
        logits, names = _logits(corpus, files, None)
        problem = files.settings("config.json").get("problem_type")
        if problem == "multi_label_classification":
            logits = expit(logits)
        elif problem != "regression" and len(names) > 1:
            logits = softmax(logits, axis=1)
        return pl.DataFrame(dict(zip(names, logits.T, strict=True)))


def _logits(corpus: Corpus, files: ModelFiles, second: str | None) -> tuple[Array, list[str]]:
    def run() -> tuple[Array, list[str]]:
        with frozen_network(files, _CLASSIFIER) as network:
            windows, names = network.windows(corpus.texts.to_list(), second), network.model.config.id2label
            logits = network.outputs(windows, lambda batch: network.model(**batch).logits)
        return windows.mean_by_text(logits), [names[number] for number in range(len(names))]

    return corpus.once((files, second), run)
