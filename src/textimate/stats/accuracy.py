"""How well labels can be predicted from vectors, over many splits, and with the labels shuffled."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from threadpoolctl import threadpool_limits

from textimate.core.errors import TextimateError, check_choice
from textimate.core.frames import Array
from textimate.core.progress import progress
from textimate.core.threads import parallel_map
from textimate.stats.permutation import Randomization, affordable_draws, renumbered, tail_share

Learner = Literal["ridge", "logistic", "forest", "boosting"]

MOST_UNITS = 20_000
_TRAINING_SHARE = 0.6
_PENALTIES = np.logspace(-2, 3, 16, dtype=np.float32)  # As multiples of the mean eigenvalue.


@dataclass(frozen=True, kw_only=True)
class Splits:
    """shuffles: for the permutation null. By default 999 with ridge, and none with the slower learners."""

    learner: Learner = "ridge"
    splits: int = 100
    shuffles: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("learner", self.learner, Learner)
        if not 1 <= self.splits <= 10_000 or not 0 <= (self.shuffles or 0) <= 10_000:
            raise TextimateError("splits must be from 1 to 10,000, and shuffles from 0 to 10,000.")


@dataclass(frozen=True)
class Accuracy:
    units: int
    classes: int
    no_information: float
    """The accuracy of guessing the commonest class of each unit's block."""
    balanced: float
    """The mean recall of the classes when each is given the same prior: 1 / classes by chance."""
    by_split: Array = field(repr=False)
    null: Array = field(repr=False)
    """The mean accuracy over the same splits, for each shuffle of the labels."""

    @property
    def mean(self) -> float:
        return float(self.by_split.mean())

    @property
    def interval(self) -> tuple[float, float]:
        low, high = np.quantile(self.by_split, [0.025, 0.975])
        return float(low), float(high)

    @property
    def p_value(self) -> float | None:
        return tail_share(self.mean, self.null) if len(self.null) else None


def held_out_accuracy(vectors: Array, labels: Array, design: Randomization, settings: Splits) -> Accuracy:
    """Train on 60% of the clusters, tuned within them, and test on the rest. Splits never see the labels.

    Above 20,000 units, a random part of about that size is used.
    """
    rng = np.random.default_rng(settings.seed)
    if len(labels) > MOST_UNITS and (used := design.split(MOST_UNITS / len(labels), rng)).any():
        vectors, labels, design = vectors[used], labels[used], design.take(used)
    labels = renumbered(labels).astype(np.int16)
    classes = int(labels.max()) + 1
    trainings = [design.split(_TRAINING_SHARE, rng) for _ in range(settings.splits)]
    shuffles = settings.shuffles
    if shuffles is None:
        shuffles = affordable_draws(999, 2 * len(labels)) if settings.learner == "ridge" else 0
    columns = np.ascontiguousarray(np.vstack([labels, design.shuffled(labels, shuffles, rng)]).T)
    centred = vectors - vectors.mean(axis=0)
    centred = (centred / (np.abs(centred).max() or 1)).astype(np.float32)
    learner = (
        _Ridge(centred, classes)
        if settings.learner == "ridge"
        else _Tuned(centred, classes, design, settings)
    )

    with progress("Predicting", settings.splits) as advance, threadpool_limits(1):

        def one_split(training: Array) -> tuple[Array, float]:
            known, truth = columns[training], columns[~training]
            scores = learner.scores(training, known)
            guesses = scores[1] > scores[0] if classes == 2 else scores.argmax(axis=0)
            advance(1)
            return (guesses == truth).mean(axis=0), _balanced(scores[:, :, 0], known[:, 0], truth[:, 0])

        accuracies, balanced = zip(*parallel_map(one_split, trainings), strict=True)
    table = np.array(accuracies)
    counts = np.zeros((design.blocks.max() + 1, classes))
    np.add.at(counts, (design.blocks, labels), 1)
    guessing = float(counts.max(axis=1).sum() / len(labels))
    return Accuracy(
        len(labels), classes, guessing, float(np.mean(balanced)), table[:, 0], table[:, 1:].mean(axis=0)
    )


class _Ridge:
    """One eigendecomposition a split serves every penalty and every shuffle of the labels.

    Each shuffle gets its own penalty, by generalized cross-validation (Golub, Heath and Wahba 1979).
    """

    def __init__(self, vectors: Array, classes: int) -> None:
        self.vectors, self.classes = vectors, classes
        wide = _TRAINING_SHARE * len(vectors) <= vectors.shape[1]
        self.gram = vectors @ vectors.T if wide else None

    def scores(self, training: Array, labels: Array) -> Array:
        """Classes x test units x label columns."""
        values, basis, carried = self._decompose(training)
        size = len(labels)
        priors, loadings = [], []
        for code in range(self.classes == 2, self.classes):
            target = (labels == code).astype(np.float32)
            priors.append(target.mean(axis=0))
            loadings.append(basis.T @ (target - priors[-1]))
        explained = np.sum(np.square(loadings), axis=0)
        total = size * np.sum([prior * (1 - prior) for prior in priors], axis=0)
        penalties = _PENALTIES * (values.sum() / size or np.float32(1))
        kept = values / (values + penalties[:, None])
        errors = (total - (kept * (2 - kept)) @ explained) / np.square(size - 1 - kept.sum(axis=1))[:, None]
        shrinkage = 1 / (values[:, None] + penalties[errors.argmin(axis=0)])
        scores = [prior + carried @ (load * shrinkage) for prior, load in zip(priors, loadings, strict=True)]
        return np.stack([1 - scores[0], scores[0]] if self.classes == 2 else scores)

    def _decompose(self, training: Array) -> tuple[Array, Array, Array]:
        """The centred training kernel's eigenvalues and vectors, and the test kernel times those vectors."""
        if self.gram is not None:
            kernel = self.gram[:, training]
            kernel -= kernel[training].mean(axis=0)
            kernel -= kernel.mean(axis=1, keepdims=True)
            values, basis = _eigen(kernel[training])
            return values, basis, kernel[~training] @ basis
        known = self.vectors[training]
        centre = known.mean(axis=0)
        known -= centre
        values, axes = _eigen(known.T @ known)
        roots = np.sqrt(values)
        return values, known @ (axes / roots), (self.vectors[~training] - centre) @ (axes * roots)


@dataclass(frozen=True)
class _Tuned:
    """scikit-learn's learners, each tuned on three folds of the training clusters."""

    vectors: Array
    classes: int
    design: Randomization
    settings: Splits

    def scores(self, training: Array, labels: Array) -> Array:
        scores = np.zeros((self.classes, np.count_nonzero(~training), labels.shape[1]))
        known, folds = self.vectors[training], renumbered(self.design.clusters[training]) % 3
        for number, column in enumerate(labels.T):
            errors = [self._error(model, known, column, folds) for model in self._candidates()]
            best = self._candidates()[int(np.argmin(errors))]
            scores[:, :, number] = self._chances(best, known, column, self.vectors[~training]).T
        return scores

    def _error(self, model: Any, vectors: Array, labels: Array, folds: Array) -> float:
        """The Brier score, which unlike accuracy can rank models when one class dominates."""
        error = 0.0
        for held in (folds == fold for fold in np.unique(folds) if folds.any()):
            chances = self._chances(model, vectors[~held], labels[~held], vectors[held])
            error += np.square(chances - np.eye(self.classes)[labels[held]]).sum()
        return error

    def _chances(self, model: Any, vectors: Array, labels: Array, unseen: Array) -> Array:
        chances, present = np.zeros((len(unseen), self.classes)), np.unique(labels)
        chances[:, present] = model.fit(vectors, labels).predict_proba(unseen) if len(present) > 1 else 1
        return chances

    def _candidates(self) -> list[Any]:
        from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
        from sklearn.linear_model import LogisticRegression

        seed = self.settings.seed
        if self.settings.learner == "logistic":
            spread = float(self.vectors.var(axis=0).sum()) or 1.0
            return [LogisticRegression(C=c / spread, max_iter=1000) for c in (0.1, 1, 10)]
        if self.settings.learner == "forest":
            return [RandomForestClassifier(200, max_features=n, random_state=seed) for n in ("log2", "sqrt")]
        return [
            HistGradientBoostingClassifier(
                max_iter=50,
                max_depth=depth,
                max_bins=32,
                min_samples_leaf=5,
                max_features=0.2,
                random_state=seed,
            )
            for depth in (1, 3)
        ]


def _eigen(square: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(square)
    real = values > 1e-5 * values[-1].clip(1e-20)
    return values[real], vectors[:, real]


def _balanced(scores: Array, known: Array, truth: Array) -> float:
    priors = np.bincount(known, minlength=len(scores)) / len(known)
    right = (
        np.where(priors[:, None] > 0, scores / priors.clip(1e-9)[:, None], -np.inf).argmax(axis=0) == truth
    )
    return float(np.mean([right[truth == code].mean() for code in np.unique(truth)]))
