"""Random forests (Breiman 2001) over the presence of words, kept as arrays."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_matrix, spmatrix

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.core.threads import parallel_map
from textimate.measures.classifiers.corpus import Corpus
from textimate.measures.classifiers.learner import State, Task, WordLearner
from textimate.measures.classifiers.scheme import Scheme
from textimate.text.tokens import offsets_of

_SMOOTHING = 0.01


@dataclass(frozen=True, kw_only=True)
class Forest(WordLearner):
    """A forest for each code. Classes always share one."""

    joint: ClassVar[bool] = False
    trees: int = 100

    def __post_init__(self) -> None:
        self._check_positive("trees")

    def describe(self, state: State) -> str:
        kind = "one random forest for all labels" if self.joint else "a random forest"
        return f"{kind} (Breiman 2001) of {self.trees} trees, on the presence of {self._terms_phrase()}"

    def _train(self, corpus: Corpus, task: Task) -> tuple[State, Array]:
        counts, terms = corpus.counts(self.tokenizer, self.ngrams)
        labels = np.arange(task.y.shape[1])
        sets = [labels] if self.joint or task.scheme.kind == "classes" else list(labels[:, None])
        scores = np.zeros((*task.train.shape, len(labels)))

        def fit(model: int, columns: Array) -> State | None:
            rows = task.train[model] & np.isfinite(task.y[:, columns]).any(axis=1)
            forest = grow(counts[rows], task.y[rows][:, columns], self.trees, task.seed)
            wanted = np.flatnonzero(task.wanted[model])
            scores[model][np.ix_(wanted, columns)] = votes(forest, counts[wanted])
            return forest if model < task.keep else None

        jobs = [(model, columns) for model in range(len(task.train)) for columns in sets]
        grown = parallel_map(lambda job: fit(*job), jobs)
        forests = [grown[model * len(sets) : (model + 1) * len(sets)] for model in range(task.keep)]
        return {"terms": terms, "forests": forests}, _as_scores(scores, task.scheme)

    def _score(self, corpus: Corpus, scheme: Scheme, state: State, model: int) -> Array:
        counts = corpus.counts(self.tokenizer, self.ngrams, state["terms"])[0]
        for forest in state["forests"][model]:
            _check(forest, counts.shape[1])
        found = parallel_map(lambda forest: votes(forest, counts), state["forests"][model])
        return _as_scores(np.hstack(found), scheme)


@dataclass(frozen=True, kw_only=True)
class JointForest(Forest):
    joint: ClassVar[bool] = True


def grow(counts: csr_matrix, y: Array, trees: int, seed: int) -> State:
    """`links` holds each node's term and first child, or -1 and its row of `leaves`."""
    from textimate.measures.classifiers._kernels import grow_tree

    if not len(y):
        counts, y = csr_matrix((1, counts.shape[1])), np.zeros((1, y.shape[1]))
    used = np.flatnonzero(counts.getnnz(axis=0))
    counts, known = counts[:, used].sorted_indices(), np.isfinite(y)
    centre = np.nansum(y, axis=0) / np.maximum(known.sum(axis=0), 1)
    scale = np.abs(y - centre).max(initial=1e-300, where=known)
    # A blank among other codes stands at the code's mean, where it sways no split.
    y = np.where(known, (y - centre) / scale, 0)
    y = np.ascontiguousarray(np.column_stack([y, (y**2).sum(axis=1), np.ones(len(y))]))
    by_text, by_term, random = _pattern(counts), _pattern(counts.tocsc()), np.random.default_rng(seed)
    links, totals = [], []
    for _ in range(trees):
        draws = np.bincount(random.integers(len(y), size=len(y)), minlength=len(y))
        nodes, sums = np.zeros((2 * len(y), 5), np.int32), np.zeros((2 * len(y), y.shape[1]))
        size = grow_tree(by_text, by_term, y, draws, int(random.integers(2**63)), nodes, sums)
        links.append(nodes[:size, :2].copy())
        totals.append(sums[:size][links[-1][:, 0] < 0])
    joined, sums = np.concatenate(links), np.concatenate(totals)
    leaf = joined[:, 0] < 0
    joined[leaf, 1], joined[~leaf, 0] = np.arange(leaf.sum()), used[joined[~leaf, 0]]
    leaves = (centre + scale * sums[:, :-2] / sums[:, -1:]).astype(np.float32)
    return {"links": joined, "leaves": leaves, "starts": offsets_of(np.array([len(tree) for tree in links]))}


def votes(forest: State, counts: csr_matrix) -> Array:
    from textimate.measures.classifiers._kernels import add_tree

    by_term, totals = _pattern(counts.tocsc()), np.zeros((counts.shape[0], forest["leaves"].shape[1]))
    for start, stop in pairwise(forest["starts"].tolist()):
        add_tree(by_term, forest["links"][start:stop], forest["leaves"], totals)
    return totals / (len(forest["starts"]) - 1)


def _pattern(matrix: spmatrix) -> tuple[Array, Array]:
    return matrix.indptr.astype(np.int32, copy=False), matrix.indices.astype(np.int32, copy=False)


def _as_scores(shares: Array, scheme: Scheme) -> Array:
    if scheme.kind == "continuous":
        return shares
    rest = np.log(1 - shares + _SMOOTHING) if scheme.kind == "codes" else 0
    return np.log(shares + _SMOOTHING) - rest


def _check(forest: State, terms: int) -> None:
    """The kernel trusts these numbers, and they may come from a file."""
    (term, child), sizes = forest["links"].T, np.diff(forest["starts"])
    whole = forest["starts"][0] == 0 and (sizes > 0).all() and sizes.sum() == len(term)
    limits = np.where(term < 0, len(forest["leaves"]), np.repeat(sizes, sizes) - 1) if whole else 0
    if not (whole and (term < terms).all() and ((child >= 0) & (child < limits)).all()):
        raise TextimateError("The trees of this classifier do not fit together. Its file is damaged.")
