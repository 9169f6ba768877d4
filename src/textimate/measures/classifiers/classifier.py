"""A measure that learns from human codes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, Self

import numpy as np
import polars as pl

from textimate.core.contract import DEFAULT_SEED, Measure, Transformer, spread
from textimate.core.crossfit import CrossFitted, stable_hashes
from textimate.core.errors import TextimateError
from textimate.core.frames import Array, Frame, Texts, as_frame, as_series, as_texts, column, like
from textimate.core.notices import count_of, notice
from textimate.core.threads import blocks
from textimate.measures.classifiers.calibration import FEWEST_TO_CALIBRATE, Calibration, Calibrator, Threshold
from textimate.measures.classifiers.corpus import Corpus
from textimate.measures.classifiers.explanation import words_behind
from textimate.measures.classifiers.folds import MOST_FOLDS, cross_fitting, fold_numbers, homes
from textimate.measures.classifiers.learner import Learner, Task
from textimate.measures.classifiers.methods import Method, learner_named
from textimate.measures.classifiers.scheme import Kind, Scheme, read_labels
from textimate.measures.classifiers.words import KeyWords
from textimate.measures.dictionary import Dictionary

_TEXTS_AT_ONCE = 20_000


class Classifier(Measure):
    """Learns classes, yes-or-no codes or a scale. `transform` gives probabilities, and `predict` codes.

    method, settings: see docs/classifiers.md. The default blends words, characters and sentence vectors.
    features: other measures, whose scores join the blend's features.
    kind: "classes", "codes" or "continuous", where the labels alone would be misread.
    threshold: "tuned" by cross-validation, or a probability.
    folds: how many models are kept for `held_out`. With 1 there are none, which is quicker.
    """

    def __init__(
        self,
        method: Method = "blend",
        settings: Mapping[str, Any] | None = None,
        *,
        features: Sequence[Transformer] = (),
        kind: Kind | None = None,
        threshold: Threshold = "tuned",
        folds: int = 5,
        seed: int = DEFAULT_SEED,
    ) -> None:
        self.method = method
        self.settings = settings
        self.features = features
        self.kind = kind
        self.threshold = threshold
        self.folds = folds
        self.seed = seed

    def fit(self, texts: Texts, y: Any = None, *, groups: Any = None, weights: Any = None) -> Self:
        """Rows with blank labels are not coded, and are passed over.

        groups: rows that share one, such as an author's texts, share a fold.
        weights: sampling weights, so that the probabilities hold in the population.
        """
        if not isinstance(self.folds, int) or not 1 <= self.folds <= MOST_FOLDS:
            raise TextimateError(f"folds must be a whole number from 1 to {MOST_FOLDS}, not {self.folds!r}.")
        learner, strings = self._learner(), as_texts(texts)
        scheme, codes = read_labels(y, self.kind)
        rows = coded_rows(strings, scheme, codes)
        corpus, codes, weights = Corpus(strings.filter(rows)), codes[rows], _weights(weights, rows)
        refuse_trained_inputs(learner, corpus.texts)
        calibrator = Calibrator(scheme.kind, self.threshold, learner.by_rule(codes.shape[1]))

        hashes = stable_hashes(corpus.texts)
        group_keys = None if groups is None else _keys(strings, groups)
        keys = hashes if group_keys is None else group_keys[rows]
        design = cross_fitting(hashes, keys, self.folds, costly=learner.costly)
        task = Task(scheme, codes, design.train, design.wanted, len(design.judges), self.seed)
        state, scores = learner.train(corpus, task)
        held_out = [scores[judges, np.arange(len(codes))] for judges in design.judges]
        evidence = [_if_varied(weights * (judges >= 0), hashes) for judges in design.judges]
        calibrations = [
            calibrator.fit(judged, codes, own) for judged, own in zip(held_out, evidence, strict=True)
        ]

        guesses = calibrations[0].calls(calibrations[0].probabilities(held_out[0]))
        guesses[design.judges[0] < 0] = np.nan
        self.words_ = words_behind(corpus, scheme, learner.term_weights(scheme, state), guesses)
        self.scheme_, self.state_, self.calibrations_ = (
            asdict(scheme),
            state,
            [asdict(c) for c in calibrations],
        )
        self.texts_, self.text_folds_ = homes(hashes, fold_numbers(keys, self.folds))
        if group_keys is not None:
            others = ~rows & strings.is_not_null().to_numpy()
            self._remember_uncoded(strings.filter(others), group_keys[others])
        self.n_texts_, self.grouped_ = len(codes), groups is not None
        self.calibrated_ = bool(evidence[0].any())
        return self

    def predict(self, texts: Texts) -> Any:
        """Each text's codes in the form that `fit` was given: a column, a table of 0 and 1, or lists."""
        return self.decide(self.transform(texts))

    def decide(self, scores: Frame) -> Any:
        """The codes that the output of `transform` or `held_out` stands for."""
        codes = self._scheme.as_given(self.calls(scores))
        return (
            like(codes, scores)
            if isinstance(codes, pl.DataFrame)
            else like(codes.to_frame(), scores)[codes.name]
        )

    def calls(self, scores: Frame) -> Array:
        """As `decide`, but always a matrix with a column for each label, and NaN for a missing text."""
        table = as_frame(scores)
        probabilities = np.column_stack([column(table, label).cast(pl.Float64) for label in self.labels_])
        return Calibration(**self.calibrations_[0]).calls(probabilities)

    def held_out(self, texts: Texts, groups: Any = None) -> pl.DataFrame:
        """The columns of `transform`, each row from the model that left that row's fold out."""
        strings, folds = as_texts(texts), len(self._fitted().calibrations_) - 1
        present = strings.is_not_null()
        if not folds:
            if seen := self.trained_on(strings).sum():
                raise TextimateError(
                    f"This classifier learned from {seen:,} of these texts and kept no fold models, so it "
                    "cannot score them fairly. Fit it again with folds=5."
                )
            return self.transform(strings)
        hashes = stable_hashes(strings)
        by_group = self.grouped_ and groups is not None
        fold = fold_numbers(_keys(strings, groups) if by_group else hashes, folds)
        # Whatever groups are given now, a training text goes to a model that never saw it.
        safe = self._folds_holding(hashes)
        if self.grouped_ and not by_group and (safe > 0).any() and (lost := present.filter(safe == 0).sum()):
            notice(
                f"The classifier's folds follow groups, but it does not know the group of "
                f"{count_of(int(lost), 'text')}, which can bias an estimate. Fit it on the whole table, "
                "with blank labels for the uncoded rows."
            )
        safe = safe.clip(0) if by_group else abs(safe)
        fold = np.where((safe == 0) | (safe >> fold & 1 == 1), fold, np.frexp(safe)[1] - 1)[
            present.to_numpy()
        ]
        scores, kept = np.zeros((len(fold), len(self.labels_))), strings.drop_nulls()
        for number in range(folds):
            scores[fold == number] = self._probabilities(kept.filter(fold == number), number + 1)
        return spread(self._named(scores), present)

    def trained_on(self, texts: Texts) -> pl.Series:
        """Whether each text was among the training texts."""
        return pl.Series("trained_on", self._folds_holding(stable_hashes(as_texts(texts))) > 0)

    def words(self, n: int = 10) -> pl.DataFrame:
        """The `n` terms (at most 100) that most speak for each label: `label`, `term` and `weight`."""
        return self._fitted().words_.group_by("label", maintain_order=True).head(n)

    def dictionary(self) -> Dictionary:
        """What the method "keyness" chose, as a dictionary whose `entries` can be edited."""
        learner = self._fitted()._learner()
        if not isinstance(learner, KeyWords):
            raise TextimateError('Only Classifier("keyness") makes a dictionary. For others, call words().')
        terms, weights = self.state_["terms"], self.state_["word_weights"][0].T
        entries = {
            label: terms.gather(np.argsort(-keyness, kind="stable")[: np.count_nonzero(keyness)]).to_list()
            for label, keyness in zip(self.labels_, weights, strict=True)
        }
        entries = {label: words for label, words in entries.items() if words}
        return Dictionary(entries, score="count", nested=True, wildcards=False, tokenizer=learner.tokenizer)

    @property
    def labels_(self) -> list[str]:
        """The names of the columns of `transform`."""
        return self._scheme.labels

    @property
    def thresholds_(self) -> dict[str, float]:
        return dict(zip(self.labels_, self.calibrations_[0]["thresholds"].tolist(), strict=True))

    def method_settings(self) -> dict[str, Any]:
        features = [self.features] if hasattr(self.features, "transform") else list(self.features)
        return dict(self.settings or {}) | ({"features": features} if features else {})

    def describe(self) -> str:
        if not self.__sklearn_is_fitted__():
            return f'Texts were classified by the method "{self.method}", which has not been trained yet.'
        scheme, folds = self._scheme, len(self.calibrations_) - 1
        sentences = [
            f"From {count_of(self.n_texts_, 'coded text')}, a model learned {', '.join(scheme.labels)}.",
            f"Texts were scored by {self._learner().describe(self.state_)}.",
        ]
        if self.calibrated_ and scheme.kind != "continuous":
            rule = "tuned on them" if self.threshold == "tuned" else f"fixed at {self.threshold}"
            sentences.append(
                f"Probabilities were calibrated on held-out scores (Platt 1999). Thresholds were {rule}."
            )
        if folds:
            sentences.append(
                f"For estimates, each text fell in one of {folds} folds by a hash of its "
                f"{'group' if self.grouped_ else 'text'}, and was scored by the model without that fold."
            )
        return " ".join(sentences)

    @property
    def _scheme(self) -> Scheme:
        return Scheme(**self._fitted().scheme_)

    def _learner(self) -> Learner:
        return learner_named(self.method, self.method_settings())

    def _fitted(self) -> Self:
        self._check_fitted()
        return self

    def _score(self, texts: pl.Series) -> pl.DataFrame:
        return self._named(self._probabilities(texts, 0))

    def _probabilities(self, texts: pl.Series, model: int) -> Array:
        learner, scores = self._learner(), np.zeros((len(texts), len(self.labels_)))
        for part in blocks(len(texts), _TEXTS_AT_ONCE):
            scores[part] = learner.score(Corpus(texts[part]), self._scheme, self.state_, model)
        return Calibration(**self.calibrations_[model]).probabilities(scores)

    def _named(self, probabilities: Array) -> pl.DataFrame:
        return pl.DataFrame(dict(zip(self.labels_, probabilities.T, strict=True)))

    def _remember_uncoded(self, texts: pl.Series, keys: Array) -> None:
        """So that they follow their groups, as the coded texts do, when `held_out` is given none."""
        hashes, bits = homes(stable_hashes(texts), fold_numbers(keys, self.folds))
        self.texts_, firsts = np.unique(np.append(self.texts_, hashes), return_index=True)
        self.text_folds_ = np.append(self.text_folds_, -bits)[firsts]

    def _folds_holding(self, hashes: Array) -> Array:
        """A bit for each fold that holds the text, negated for an uncoded text, and 0 for an unknown one."""
        places = np.searchsorted(self._fitted().texts_, hashes).clip(max=len(self.texts_) - 1)
        return np.where(self.texts_[places] == hashes, self.text_folds_[places], 0)


def coded_rows(texts: pl.Series, scheme: Scheme, y: Array) -> Array:
    """The rows with both a text and a label. What is left out, or too rare to learn, is reported."""
    if len(y) != len(texts):
        raise TextimateError(f"There are {count_of(len(texts), 'text')} but labels for {len(y):,}.")
    coded, present = np.isfinite(y).any(axis=1), texts.is_not_null().to_numpy()
    if (coded & present).sum() < 2:
        raise TextimateError("Fewer than two rows have both a text and a label.")
    if empty := int((coded & ~present).sum()):
        notice(f"{count_of(empty, 'coded row')} had no text, and could not be learned from.")
    if rare := scheme.too_rare(y[coded & present]):
        named = "; ".join(f'"{label}" ({lack})' for label, lack in rare.items())
        notice(f"Too few examples to learn or judge reliably: {named}. Code more texts, or merge labels.")
    return coded & present


def refuse_trained_inputs(learner: Learner, texts: pl.Series) -> None:
    """A measure that learned these very codes would carry every fold's labels into every model."""
    for measure in (*getattr(learner, "features", ()), getattr(learner, "measure", None)):
        if isinstance(measure, CrossFitted) and (seen := measure.trained_on(texts).sum()):
            raise TextimateError(
                f"The {type(measure).__name__} given was trained on {seen:,} of these texts, so its scores "
                "would leak their codes. Use one that was trained on other texts."
            )


def _if_varied(weights: Array, hashes: Array) -> Array:
    """Copies of a few texts say no more about a calibration than those few do."""
    return weights * (len(np.unique(hashes[weights > 0])) >= FEWEST_TO_CALIBRATE)


def _keys(texts: pl.Series, groups: Any) -> Array:
    """A row without a group stands alone."""
    groups = as_series(groups)
    if len(groups) != len(texts):
        raise TextimateError(f"There are {count_of(len(texts), 'text')} but groups for {len(groups):,}.")
    if groups.dtype.is_float() and groups.is_finite().all() and (groups == groups.round()).all():
        groups = groups.cast(pl.Int64)
    return stable_hashes(as_texts(groups).fill_null(texts))


def _weights(weights: Any, rows: Array) -> Array:
    if weights is None:
        return np.ones(rows.sum())
    values = as_series(weights).cast(pl.Float64, strict=False).to_numpy()
    if len(values) != len(rows) or not (np.isfinite(values[rows]) & (values[rows] >= 0)).all():
        raise TextimateError("weights needs one value a text, and a number of 0 or more for each coded one.")
    return values[rows]
