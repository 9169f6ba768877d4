"""The default blend of words, characters and sentence vectors; ridge logistic regression; the linear SVM."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np
import polars as pl
from threadpoolctl import ThreadpoolController

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.core.threads import blocks, parallel_map
from textimate.measures.classifiers.corpus import Corpus
from textimate.measures.classifiers.features import Block, Dense, Tfidf, spelling_of
from textimate.measures.classifiers.learner import Learner, State, Task, WordLearner
from textimate.measures.classifiers.scheme import Scheme
from textimate.measures.classifiers.solver import Loss, fit_linear
from textimate.represent.encoder import Encoder
from textimate.represent.encoder_chunks import unit_length
from textimate.text.tokenizer import Tokenizer

_COLUMNS_TOGETHER = 32
_VECTOR_SIZE = 1.0
_SCORE_SIZE = 0.3
_BALANCE = 0.5
_WITH_PUNCTUATION = Tokenizer(punctuation=True)
_ONLY = slice(0, 1)
_thread_pools = cache(ThreadpoolController)


@dataclass(frozen=True, kw_only=True)
class Blend(Learner):
    """One logistic or ridge regression over every kind of feature."""

    one_against_rest: ClassVar[bool] = True
    c: float = 0.7
    words: bool = True
    characters: bool = True
    vectors: Any = True
    """False, True, or an `Encoder` of the user's choice."""
    features: Sequence[Any] = ()

    def __post_init__(self) -> None:
        self._check_positive("c")
        if not (self.words or self.characters or self.vectors or self.features):
            raise TextimateError("With no words, characters, vectors or features, nothing can be learned.")

    def describe(self, state: State) -> str:
        parts = [
            "TF-IDF weights of words and word pairs" * bool(self.words),
            "TF-IDF weights of runs of 2 to 5 characters" * bool(self.characters),
            "sentence vectors" * bool(self.vectors),
            *(f"the standardised scores of {type(measure).__name__}" for measure in self.features),
        ]
        regression = f"a ridge-penalised regression (C = {self.c:g}) on {'; '.join(filter(None, parts))}"
        regression += (
            ", with terms scaled by their log-count ratios for classes (Wang and Manning 2012)"
            * bool(self.words or self.characters)
        )
        return f"{regression}. {state['encoder'].describe()[:-1]}" if self.vectors else regression

    def _train(self, corpus: Corpus, task: Task) -> tuple[State, Array]:
        state: State = {}
        parts: dict[str, Block] = {}
        if self.words:
            counts, terms = corpus.counts(_WITH_PUNCTUATION, 2)
            # A pair that only one text holds is noise, and such pairs are most of the terms.
            fewest = 1 + terms.str.contains(" ", literal=True).to_numpy()
            used = counts.getnnz(axis=0) >= fewest
            state["terms"] = terms.filter(used)
            parts["word"] = Tfidf.learned(counts[:, used], None, task.train, fewest[used, None])
        if self.characters:
            counts, words = corpus.counts(_WITH_PUNCTUATION)
            spelling, state["grams"] = corpus.once("spelling", lambda: spelling_of(words))
            parts["gram"] = Tfidf.learned(counts, spelling, task.train)
        if self.vectors:
            state["encoder"] = Encoder(precision="int8") if self.vectors is True else self.vectors
            vectors = corpus.vectors(state["encoder"])
            parts["vector"] = Dense.learned(unit_length(vectors), task.train, _VECTOR_SIZE, standardize=False)
        if self.features:
            state["score_columns"] = [_numeric_columns(corpus, measure) for measure in self.features]
            parts["score"] = Dense.learned(
                self._numbers(corpus, state), task.train, _SCORE_SIZE, standardize=True
            )
        learned, scores = fit_blocks(parts, task, self.c, "logistic", favour_rare=True)
        return state | learned, scores

    def _score(self, corpus: Corpus, scheme: Scheme, state: State, model: int) -> Array:
        parts: dict[str, Block] = {}
        if self.words:
            counts = corpus.counts(_WITH_PUNCTUATION, 2, state["terms"])[0]
            parts["word"] = Tfidf.frozen(counts, None, state["word_idf"][model])
        if self.characters:
            words = corpus.tokens(_WITH_PUNCTUATION).words
            counts, spelling = (
                corpus.counts(_WITH_PUNCTUATION, 1, words)[0],
                spelling_of(words, state["grams"])[0],
            )
            parts["gram"] = Tfidf.frozen(counts, spelling, state["gram_idf"][model])
        if self.vectors:
            parts["vector"] = Dense.frozen(
                unit_length(corpus.vectors(state["encoder"])), state["vector_centres"][model]
            )
        if self.features:
            parts["score"] = Dense.frozen(self._numbers(corpus, state), state["score_centres"][model])
        return score_blocks(parts, state, model)

    def _numbers(self, corpus: Corpus, state: State) -> Array:
        tables = zip(map(corpus.scores, self.features), state["score_columns"], strict=True)
        return np.hstack([table[names].cast(pl.Float64).to_numpy() for table, names in tables])


def _numeric_columns(corpus: Corpus, measure: Any) -> list[str]:
    names = corpus.scores(measure).select(pl.selectors.numeric() | pl.selectors.boolean()).columns
    if not names:
        raise TextimateError(f"{type(measure).__name__} gives no numbers, so it cannot be a feature.")
    return names


@dataclass(frozen=True, kw_only=True)
class Ridge(WordLearner):
    one_against_rest: ClassVar[bool] = True
    loss: ClassVar[Loss] = "logistic"
    c: float = 10.0

    def __post_init__(self) -> None:
        self._check_positive("c")

    def describe(self, state: State) -> str:
        return f"a ridge-penalised regression (C = {self.c:g}) on TF-IDF weights of {self._terms_phrase()}"

    def _train(self, corpus: Corpus, task: Task) -> tuple[State, Array]:
        counts, terms = corpus.counts(self.tokenizer, self.ngrams)
        state, scores = fit_blocks({"word": Tfidf.learned(counts, None, task.train)}, task, self.c, self.loss)
        return state | {"terms": terms}, scores

    def _score(self, corpus: Corpus, scheme: Scheme, state: State, model: int) -> Array:
        counts = corpus.counts(self.tokenizer, self.ngrams, state["terms"])[0]
        return score_blocks({"word": Tfidf.frozen(counts, None, state["word_idf"][model])}, state, model)


@dataclass(frozen=True, kw_only=True)
class Svm(Ridge):
    kinds = ("classes", "codes")
    loss: ClassVar[Loss] = "hinge"
    c: float = 0.5

    def describe(self, state: State) -> str:
        return (
            f"a linear support vector machine (Cortes and Vapnik 1995; squared hinge, C = {self.c:g}) "
            f"on TF-IDF weights of {self._terms_phrase()}"
        )


def fit_blocks(
    parts: dict[str, Block], task: Task, c: float, loss: Loss, *, favour_rare: bool = False
) -> tuple[State, Array]:
    """`favour_rare` weights a label's rarer side up, and lets telling terms take larger weights."""
    loss = "squared" if task.scheme.kind == "continuous" else loss
    y = np.nan_to_num(task.y)[:, None]

    def fit(models: slice) -> tuple[Array, State]:
        cells = task.cell_weights(models, balance=_BALANCE * favour_rare)
        cells, own = np.ascontiguousarray(cells.swapaxes(0, 1), np.float32), dict(parts)
        for name, part in parts.items():
            if favour_rare and loss != "squared" and isinstance(part, Tfidf):
                yes, no = (((cells > 0) & (y == side)).astype(np.float32) for side in (1, 0))
                own[name] = part.emphasised(yes, no, models)

        def gram(duals: Array) -> Array:
            total = sum(part.apply(part.weights(duals, models), models) for part in own.values())
            return np.asarray(total, np.float32)

        duals, bias, fitted = fit_linear(gram, y, cells, c, loss)
        kept = {"bias": bias}
        for name, part in own.items() if models.start < task.keep else ():
            kept[f"{name}_weights"] = part.weights(duals, models).swapaxes(0, 1)
        return fitted.swapaxes(0, 1), kept

    together = min(max(1, _COLUMNS_TOGETHER // y.shape[2]), -(-len(task.train) // 2))
    with _thread_pools().limit(limits=1, user_api="blas"):
        scores, kept = zip(*parallel_map(fit, blocks(len(task.train), together)), strict=True)
    state = {key: np.concatenate([some[key] for some in kept if key in some])[: task.keep] for key in kept[0]}
    for name, part in parts.items():
        if isinstance(part, Tfidf):
            state[f"{name}_idf"] = part.idf.T[: task.keep].copy()
        elif isinstance(part, Dense):
            state[f"{name}_centres"] = part.centres.T[: task.keep].copy()
    return state, np.concatenate(scores)


def score_blocks(parts: dict[str, Block], state: State, model: int) -> Array:
    terms = (
        part.apply(state[f"{name}_weights"][model][:, None], _ONLY)[:, 0] for name, part in parts.items()
    )
    return sum(terms) + state["bias"][model]
