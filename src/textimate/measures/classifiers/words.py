"""Methods that give each word a weight: naive Bayes, the lasso, and a dictionary chosen by keyness."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from scipy import sparse

from textimate.core.errors import check_choice
from textimate.core.frames import Array
from textimate.core.threads import parallel_map
from textimate.measures.classifiers.corpus import Corpus
from textimate.measures.classifiers.features import Tfidf, with_values
from textimate.measures.classifiers.learner import State, Task, WordLearner
from textimate.measures.classifiers.linear import Ridge
from textimate.measures.classifiers.scheme import Scheme
from textimate.represent.keyness import keyness_scores

Statistic = Literal["log_likelihood", "percent_diff"]


@dataclass(frozen=True, kw_only=True)
class NaiveBayes(WordLearner):
    kinds = ("classes", "codes")
    alpha: float = 1.0

    def __post_init__(self) -> None:
        self._check_positive("alpha")

    def describe(self, state: State) -> str:
        return f"multinomial naive Bayes (smoothing {self.alpha:g}) on counts of {self._terms_phrase()}"

    def _train(self, corpus: Corpus, task: Task) -> tuple[State, Array]:
        counts, terms = corpus.counts(self.tokenizer, self.ngrams)
        weights, biases, scores = [], [], []
        for model in range(len(task.train)):
            inside, outside = _sides(task, model)
            own, rest = counts.T @ inside, counts.T @ outside
            seen = own + rest > 0
            weight, bias = self._log_rates(own, seen), np.log(inside.sum(axis=0) + 1e-3)
            if task.scheme.kind == "codes":
                weight, bias = weight - self._log_rates(rest, seen), bias - np.log(outside.sum(axis=0) + 1e-3)
            else:
                weight, bias = weight - weight.mean(axis=1, keepdims=True), bias - bias.mean()
            scores.append(counts @ weight + bias)
            if model < task.keep:
                weights.append(weight.astype(np.float32))
                biases.append(bias)
        return {"terms": terms, "word_weights": weights, "bias": biases}, np.stack(scores)

    def _score(self, corpus: Corpus, scheme: Scheme, state: State, model: int) -> Array:
        counts = corpus.counts(self.tokenizer, self.ngrams, state["terms"])[0]
        return counts @ state["word_weights"][model].astype(np.float64) + state["bias"][model]

    def term_weights(self, scheme: Scheme, state: State) -> None:
        """Its largest weights go to words that were used once or twice, which explain nothing."""

    def _log_rates(self, counts: Array, seen: Array) -> Array:
        total = counts.sum(axis=0) + self.alpha * np.maximum(seen.sum(axis=0), 1)
        return seen * np.log((counts + self.alpha) / total)


@dataclass(frozen=True, kw_only=True)
class Lasso(Ridge):
    def describe(self, state: State) -> str:
        terms = self._terms_phrase()
        return f"a lasso regression (Tibshirani 1996; C = {self.c:g}) on TF-IDF weights of {terms}"

    def _train(self, corpus: Corpus, task: Task) -> tuple[State, Array]:
        counts, terms = corpus.counts(self.tokenizer, self.ngrams)
        tfidf = Tfidf.learned(counts, None, task.train)
        text_of = np.repeat(np.arange(len(corpus)), np.diff(counts.indptr))

        def fit(model: int) -> tuple[Array, Array | None]:
            scales = tfidf.idf[counts.indices, model] * tfidf.row_scales[text_of, model]
            matrix = with_values(counts, (tfidf.counts.data * scales).astype(np.float64))
            matrix = sparse.hstack([matrix, sparse.csr_matrix(np.ones((len(corpus), 1)))], format="csr")
            weights = self._weights(matrix[task.train[model]], task.y[task.train[model]], task.scheme)
            return matrix @ weights, weights if model < task.keep else None

        scores, kept = zip(*parallel_map(fit, range(len(task.train))), strict=True)
        idf, kept = tfidf.idf.T[: task.keep].copy(), kept[: task.keep]
        weights = [(each[:-1] * idf[model][:, None]).astype(np.float32) for model, each in enumerate(kept)]
        state = {
            "terms": terms,
            "word_idf": idf,
            "word_weights": weights,
            "bias": [each[-1] for each in kept],
        }
        return state, np.stack(scores)

    def _weights(self, matrix: sparse.csr_matrix, y: Array, scheme: Scheme) -> Array:
        from textimate.measures.classifiers._kernels import lasso

        weights, whole = np.zeros((y.shape[1], matrix.shape[1])), matrix.tocsc()
        for codes, found in zip(y.T, weights, strict=True):
            if not (known := np.isfinite(codes)).any():
                continue
            columns, logistic = whole if known.all() else whole[known], scheme.kind != "continuous"
            # Scaled so that the same C suits a code on any scale.
            penalty = (1.0 if logistic else 2 * codes[known].std() or 1.0) / self.c
            starts, rows = columns.indptr.astype(np.int32), columns.indices.astype(np.int32)
            mean = 0.0 if logistic else codes[known].mean()
            lasso(starts, rows, columns.data, codes[known] - mean, float(penalty), logistic, found)
            found[-1] += mean
        return weights.T


@dataclass(frozen=True, kw_only=True)
class KeyWords(WordLearner):
    """The words that coded texts of a label overuse make its dictionary.

    count: how many of them a text needs. By default that is left to the threshold.
    """

    kinds: ClassVar = ("classes", "codes")
    statistic: Statistic = "log_likelihood"
    p: float = 0.01
    top: float = 0.2
    count: int | None = None

    def __post_init__(self) -> None:
        check_choice("statistic", self.statistic, Statistic)
        self._check_positive("p", "top", "count")

    def by_rule(self, labels: int) -> Array:
        return np.full(labels, self.count is not None)

    def describe(self, state: State) -> str:
        chosen = {
            "log_likelihood": f"with a log-likelihood ratio at p < {self.p:g} (Dunning 1993)",
            "percent_diff": f"in the top {self.top:.0%} by %DIFF (Gabrielatos and Marchi 2012)",
        }[self.statistic]
        return (
            f"counting each label's overused {self._terms_phrase()}: those {chosen}{count_phrase(self.count)}"
        )

    def _train(self, corpus: Corpus, task: Task) -> tuple[State, Array]:
        counts, terms = corpus.counts(self.tokenizer, self.ngrams)
        weights, scores = [], []
        for model in range(len(task.train)):
            own, rest = ((counts.T @ side).T for side in _sides(task, model))
            keyness = np.column_stack([self._keyness(*pair) for pair in zip(own, rest, strict=True)])
            scores.append(count_scores(counts @ (keyness > 0), self.count, task.scheme))
            if model < task.keep:
                weights.append(keyness.astype(np.float32))
        return {"terms": terms, "word_weights": weights}, np.stack(scores)

    def _score(self, corpus: Corpus, scheme: Scheme, state: State, model: int) -> Array:
        counts = corpus.counts(self.tokenizer, self.ngrams, state["terms"])[0]
        return count_scores(counts @ (state["word_weights"][model] > 0), self.count, scheme)

    def _keyness(self, own: Array, rest: Array) -> Array:
        """The log-likelihood ratio of each chosen term, and 0 for the others."""
        weights, used = np.zeros(len(own)), np.flatnonzero(own)
        if not (len(used) and rest.any()):
            return weights
        # Terms that the label never uses matter only through their total, so they are pooled in one.
        scores = keyness_scores(np.append(own[used], 0), np.append(rest[used], rest.sum() - rest[used].sum()))
        likelihood, difference = scores["log_likelihood"][:-1], scores["percent_diff"][:-1]
        chosen = scores["p_value"][:-1] < self.p
        if self.statistic == "percent_diff":
            # Terms that the other texts lack all tie at infinity, and the most used of them come first.
            ranks = np.lexsort((-own[used], -difference)).argsort()
            chosen = ranks < np.ceil(self.top * len(used))
        weights[used] = np.where(chosen & (likelihood > 0), likelihood, 0)
        return weights


def count_scores(hits: Array, needed: int | None, scheme: Scheme) -> Array:
    """Above 0 where a text has enough matches."""
    hits = hits.clip(0) * (hits >= (needed or 0) if scheme.kind == "classes" else 1)
    return 2 * np.log((hits.astype(np.float64) + 1) / ((needed or 1) + 0.5))


def count_phrase(count: int | None) -> str:
    return f", of which a text needed {count}" if count else ""


def _sides(task: Task, model: int) -> tuple[Array, Array]:
    """For each label, the model's training texts that have it, and those that lack it."""
    rows = task.train[model][:, None]
    return (rows & (task.y == 1)).astype(np.float64), (rows & (task.y == 0)).astype(np.float64)
