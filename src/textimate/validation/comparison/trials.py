"""One variant through cross-validation, and later through the holdout. Finished work is kept on disk."""

from __future__ import annotations

import time
from dataclasses import asdict, dataclass, replace

import numpy as np

from textimate.core import saving
from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.core.store import Store, key_of
from textimate.measures.classifiers.calibration import Calibrator, Threshold
from textimate.measures.classifiers.learner import Task
from textimate.measures.classifiers.neural import HubLearner
from textimate.measures.classifiers.ready import Ready
from textimate.validation.comparison.judging import Coded, Marks
from textimate.validation.comparison.splits import Split
from textimate.validation.comparison.variants import Variant

COSTLY_FOLDS = 3


class OutOfTime(Exception):
    """The time budget ended before a variant did."""


@dataclass(frozen=True)
class Trial:
    """Arrays have a row for every coded text, and mean something on the training rows."""

    variant: Variant
    scores: Array
    probabilities: Array
    calls: Array
    marks: Marks


@dataclass(frozen=True)
class Trials:
    coded: Coded
    split: Split
    threshold: Threshold
    store: Store
    deadline: float = np.inf

    def cross_validated(self, variant: Variant, usable: Array | bool = True) -> Trial:
        """Each fold is scored by a model that learned from the `usable` rows of the others."""
        tests = self._tests(variant)
        return self.calibrated(variant, self._scores(variant, self.split.training & usable & ~tests, tests))

    def calibrated(self, variant: Variant, scores: Array) -> Trial:
        """Each fold is called by thresholds that were tuned on the other folds."""
        coded, training, calibrator = self.coded, self.split.training, self._calibrator(variant)
        probabilities, calls, calibration = np.zeros_like(coded.y), np.zeros_like(coded.y), None
        for test in self._tests(variant):
            calibration = calibrator.fit(scores, coded.y, coded.weights * (training & ~test), calibration)
            probabilities[test] = calibration.probabilities(scores[test])
            calls[test] = calibration.calls(probabilities[test])
        return Trial(variant, scores, probabilities, calls, coded.marks(calls, training))

    def holdout_scores(self, variant: Variant) -> Array:
        """From one model of all the training rows."""
        return self.unhurried()._scores(variant, self.split.training[None], self.split.holdout[None])

    def holdout_calls(self, trial: Trial, scores: Array) -> Array:
        weights = self.coded.weights * self.split.training
        calibration = self._calibrator(trial.variant).fit(trial.scores, self.coded.y, weights)
        return calibration.calls(calibration.probabilities(scores))

    def unhurried(self) -> Trials:
        return replace(self, deadline=np.inf)

    def fold_count(self, variant: Variant) -> int:
        return min(self.split.count, COSTLY_FOLDS) if variant.learner.costly else self.split.count

    def _tests(self, variant: Variant) -> Array:
        count = self.fold_count(variant)
        return self.split.training & (self.split.folds % count == np.arange(count)[:, None])

    def _calibrator(self, variant: Variant) -> Calibrator:
        return Calibrator(
            self.coded.scheme.kind, self.threshold, variant.learner.by_rule(self.coded.y.shape[1])
        )

    def _scores(self, variant: Variant, train: Array, tests: Array) -> Array:
        """For each row of a test, the score of that test's model."""
        coded, learner = self.coded, variant.learner
        if learner.costly and len(train) > 1:  # One fold at a time, so that an interruption loses only one.
            return np.sum([self._scores(variant, train[[k]], tests[[k]]) for k in range(len(train))], axis=0)
        key = _key(variant, train, tests)
        if key and (kept := self.store.get([key])[0]):
            return np.frombuffer(kept).reshape(coded.y.shape)
        if time.monotonic() > self.deadline:
            raise OutOfTime
        hidden = np.where(self.split.training[:, None], coded.y, np.nan)
        every = learner.train(coded.corpus, Task(coded.scheme, hidden, train, tests, seed=coded.seed))[1]
        scores = np.where(
            tests.sum(axis=0)[:, None] > 0, every[tests.argmax(axis=0), np.arange(len(hidden))], 0
        )
        scores = scores.astype(np.float64)
        if key:
            self.store.put([(key, scores.tobytes())])
        return scores


def data_identity(coded: Coded) -> str:
    return saving.fingerprint([coded.corpus.texts, asdict(coded.scheme), coded.y, coded.seed])


def _key(variant: Variant, train: Array, tests: Array) -> bytes | None:
    learner = variant.learner
    if isinstance(learner, Ready):  # A slow measure has a cache of its own, and retries what failed.
        return None
    revision = learner.files({}).revision if isinstance(learner, HubLearner) else None
    try:
        return key_of(saving.fingerprint([learner, revision, train, tests]))
    except TextimateError:  # It holds the user's own code, which may have changed since the last run.
        return None
