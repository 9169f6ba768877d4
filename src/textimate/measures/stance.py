"""Whether a text is for or against a target. An angry text can be for it, so this is not sentiment."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import polars as pl

from textimate.core.contract import DEFAULT_SEED, Measure
from textimate.core.errors import TextimateError
from textimate.core.frames import Frame, Texts, as_frame, as_texts, like
from textimate.measures.classifiers.classifier import Classifier
from textimate.measures.classifiers.corpus import Corpus
from textimate.measures.classifiers.neural import ZeroShot
from textimate.measures.classifiers.scheme import read_labels
from textimate.represent.encoder import Encoder
from textimate.represent.joined import JoinedEncoders, opinion_encoder

STANCES = ("for", "against", "neither")
_SPELLINGS = {
    **dict.fromkeys(("favor", "favour", "pro", "support"), "for"),
    **dict.fromkeys(("anti", "con", "oppose"), "against"),
    **dict.fromkeys(("none", "neutral"), "neither"),
}
_HYPOTHESES = ("The author supports {}.", "The author opposes {}.", "The author says nothing about {}.")


class Stance(Measure):
    """The probabilities of `for`, `against` and `neither`.

    Untrained, it asks the entailment `model`, which needs the `torch` extra. `fit` with codes trains a
    `Classifier` instead.
    """

    learns = False
    english_only = True

    def __init__(
        self,
        target: str,
        *,
        model: str = ZeroShot.model,
        revision: str | None = None,
        seed: int = DEFAULT_SEED,
    ) -> None:
        self.target = target
        self.model = model
        self.revision = revision
        self.seed = seed

    def fit(self, texts: Texts, y: Any = None, **options: Any) -> Self:
        """`y` is for, against or neither, and blank where not coded. The options are the classifier's."""
        self.classifier_ = None
        if y is not None:
            labels = as_texts(y).str.strip_chars().str.to_lowercase().replace(_SPELLINGS)
            if len(odd := labels.filter(~labels.is_in(STANCES))):
                raise TextimateError(f'A stance must be for, against or neither, not "{odd[0]}".')
            vectors = JoinedEncoders([Encoder(precision="int8"), opinion_encoder()])
            classifier = Classifier("blend", {"vectors": vectors}, kind="classes", seed=self.seed)
            self.classifier_ = classifier.fit(texts, labels, **options)
        return self

    def predict(self, texts: Texts) -> Any:
        return self.decide(self.transform(texts))

    def decide(self, scores: Frame) -> Any:
        """The likeliest stance in each row of `transform` or `held_out`."""
        shares = as_frame(scores)[list(STANCES)].to_numpy()
        places = pl.Series(shares.argmax(axis=1)).set(pl.Series(np.isnan(shares[:, 0])), None)
        return like(pl.Series("stance", STANCES).gather(places).to_frame(), scores)["stance"]

    def held_out(self, texts: Texts, groups: Any = None) -> pl.DataFrame:
        """The columns of `transform`, each row from a model that never saw it."""
        return (
            _all_three(self._trained.held_out(texts, groups))
            if self._trained
            else self.transform(as_texts(texts))
        )

    def trained_on(self, texts: Texts) -> pl.Series:
        return (
            self._trained.trained_on(texts)
            if self._trained
            else pl.repeat(False, len(as_texts(texts)), eager=True)
        )

    def describe(self) -> str:
        opening = f'Stance toward "{self.target}" was coded as for, against or neither'
        return (
            f"{opening}. {self._trained.describe()}"
            if self._trained
            else f"{opening} by {self._asker.describe(self._questions)}."
        )

    @property
    def _trained(self) -> Classifier | None:
        return getattr(self, "classifier_", None)

    @property
    def _asker(self) -> ZeroShot:
        return ZeroShot(model=self.model, revision=self.revision)

    @property
    def _questions(self) -> dict[str, Any]:
        return {"hypotheses": [frame.format(self.target) for frame in _HYPOTHESES]}

    def _saved_settings(self) -> dict[str, Any]:
        return super()._saved_settings() | (
            {} if self._trained else {"revision": self._asker.files({}).revision}
        )

    def _score(self, texts: pl.Series) -> pl.DataFrame:
        from scipy.special import softmax

        if self._trained:
            return _all_three(self._trained.transform(texts))
        logits = self._asker.score(Corpus(texts), read_labels(STANCES, "classes")[0], self._questions, 0)
        return pl.DataFrame(softmax(logits, axis=1).astype(float), STANCES, orient="row")


def _all_three(scores: pl.DataFrame) -> pl.DataFrame:
    """A stance that no coded text had has a probability of 0."""
    return scores.select(
        pl.col(name) if name in scores.columns else (pl.nth(0) * 0).alias(name) for name in STANCES
    )
