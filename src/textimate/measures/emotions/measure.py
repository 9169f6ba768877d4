"""Emotion intensities by way of emojis."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import polars as pl

from textimate.core.contract import Measure
from textimate.core.disk import PathLike
from textimate.core.errors import TextimateError, check_choice, suggest
from textimate.core.frames import Texts, as_frame, as_series, as_texts
from textimate.core.notices import count_of, notice
from textimate.core.results import keeps_frame_kind
from textimate.measures.emotions import bundled, models
from textimate.measures.emotions.drivers import Drivers, drivers
from textimate.measures.emotions.face_validity import FaceValidity, face_validity
from textimate.measures.emotions.passages import LONGEST_WHOLE
from textimate.measures.emotions.published import published
from textimate.measures.emotions.ratings import Scale, calibration, unit_ratings
from textimate.measures.emotions.scoring import Scorer, with_dyads
from textimate.measures.emotions.theory import CITATION, EMOJIS, EMOTIONS

if TYPE_CHECKING:
    from textimate.measures.emotions.forest import Forest
    from textimate.measures.emotions.network import EmojiNetwork

ModelName = Literal["fast", "accurate", "nade"]


class Emotions(Measure):
    """The intensity of Plutchik's eight emotions in each text, from 0 to 1.

    model: "fast" is bundled; "accurate" adds a sentence encoder; "nade" is the authors' published model.
    dyads: add the 24 products of two emotions, such as anxiety, which is anticipation times fear.
    vad: add valence, arousal and dominance, from 0 to 1 with 0.5 as neutral.
    spread: add each emotion's maximum and variance over the text's sentences.
    emojis: add that many best-fitting emojis with their scores, or "all" for the scores of all 151.
    folder: where the files of "nade" are, if its package is not installed.
    stage_one, stage_two: stages of your own, from `tx.train_emojis` and `tx.train_emotions`.
    """

    learns: ClassVar[bool] = False
    calibration_: pl.DataFrame

    def __init__(
        self,
        model: ModelName = "fast",
        *,
        dyads: bool = False,
        vad: bool = False,
        spread: bool = False,
        emojis: int | Literal["all"] = 0,
        folder: PathLike | None = None,
        stage_one: EmojiNetwork | None = None,
        stage_two: Forest | None = None,
    ) -> None:
        self.model = model
        self.dyads = dyads
        self.vad = vad
        self.spread = spread
        self.emojis = emojis
        self.folder = folder
        self.stage_one = stage_one
        self.stage_two = stage_two

    @property
    def english_only(self) -> bool:  # type: ignore[override]
        return self.stage_one is None

    def fit(self, texts: Texts, y: Any = None, *, scale: Scale | None = None) -> Self:
        """Calibrate to a domain: `y` is a table of ratings, with a column named after each rated emotion.

        `scale` gives the lowest and highest possible rating. A `y` that is one column under no emotion's
        name is a pipeline's outcome, and changes nothing.
        """
        scorer = self.scorer(calibrated=False)
        ratings = _ratings_in(y, scorer.names)
        if ratings is None:
            return self
        strings = as_texts(texts)
        if len(strings) != ratings.height:
            raise TextimateError(f"There are {len(strings):,} texts, but {ratings.height:,} rows of ratings.")
        if strings.has_nulls():
            notice(f"Calibration left out {count_of(strings.null_count(), 'row')} without a text.")
        ratings = unit_ratings(ratings.filter(strings.is_not_null()), scale)
        self.calibration_ = calibration(scorer.table(strings.drop_nulls()), ratings)
        return self

    @keeps_frame_kind
    def explain(self, texts: Texts) -> Drivers:
        """Which words drove the scores: how far each score falls when a word or emoji is taken out."""
        return drivers(self.scorer(), as_texts(texts))

    @keeps_frame_kind
    def face_validity(self, texts: Texts) -> FaceValidity:
        """Hide each text's own emojis, and see how high they rank among the 151 predicted from its words."""
        return face_validity(self.scorer(), as_texts(texts))

    def describe(self) -> str:
        names = self.scorer().names
        sentences = [
            f"The intensities of {', '.join(names)} were scored "
            f"from 0 to 1 by way of the 151 emojis that a text would carry (NADE; {CITATION}).",
            self._stage_one_method(),
            self._stage_two_method(),
        ]
        if self.model != "nade":
            sentences.append(
                "A text's own emojis counted toward its scores, and a text of over "
                f"{LONGEST_WHOLE} characters got the mean of its sentences' scores."
            )
        if self.dyads:
            sentences.append("Each dyad is the product of two emotions (Plutchik 1980).")
        if hasattr(self, "calibration_"):
            sentences.append(
                f"The scores of {', '.join(self.calibration_['emotion'])} were rescaled by least squares to "
                f"the ratings of {self.calibration_['texts'].to_numpy().max():,} texts."
            )
        return " ".join(sentences)

    def scorer(self, *, calibrated: bool = True) -> Scorer:
        """The chosen stages, ready to run on plain columns of texts."""
        self._check_settings()
        model = self._model()
        names = model.names if self.vad or self.stage_two else EMOTIONS
        intercepts, slopes = np.zeros(len(names)), np.ones(len(names))
        if calibrated and hasattr(self, "calibration_"):
            for name, intercept, slope in self.calibration_.select("emotion", "intercept", "slope").rows():
                if name in names:
                    intercepts[names.index(name)], slopes[names.index(name)] = intercept, slope
        return Scorer(model, names, intercepts, slopes, self.english_only)

    def _score(self, texts: pl.Series) -> pl.DataFrame:
        scores = self.scorer().table(texts, spread=self.spread, emojis=self.emojis)
        return with_dyads(scores) if self.dyads else scores

    def _model(self) -> models.Model:
        if self.model == "nade":
            model = models.nade(published(self.folder))
        elif self.stage_one:
            model = models.by_profiles(self.stage_one)
        else:
            model = models.accurate() if self.model == "accurate" else models.fast()
        return models.by_forest(model.stage_one, self.stage_two) if self.stage_two else model

    def _check_settings(self) -> None:
        check_choice("model", self.model, ModelName)
        if self.emojis != "all" and (
            isinstance(self.emojis, bool) or self.emojis not in range(len(EMOJIS) + 1)
        ):
            raise TextimateError(f'emojis takes a count from 0 to 151, or "all", but got {self.emojis!r}.')
        own_names = set(self.stage_two.names if self.stage_two else EMOTIONS)
        conflicts = {
            'folder is for model="nade".': self.folder is not None and self.model != "nade",
            'A Stage I of your own goes with model="fast".': self.stage_one and self.model != "fast",
            'A Stage II of your own goes with model="fast" or "nade".': (
                self.stage_two and self.model == "accurate"
            ),
            'The published model has no VAD. Use model="fast" or "accurate".': self.vad
            and self.model == "nade",
            "A Stage II of your own gives only what it was trained on. Leave out vad.": self.vad
            and self.stage_two,
            "Dyads need all of Plutchik's eight emotions, which this Stage II lacks.": (
                self.dyads and not own_names >= set(EMOTIONS)
            ),
        }
        for message, found in conflicts.items():
            if found:
                raise TextimateError(message)
        saved = getattr(self, "revisions_", {}).get(self.model)
        if saved and saved != self._revision():
            raise TextimateError(
                f'This measure was saved with other weights for "{self.model}", so its scores would change. '
                "Use the version of textimate or nade that saved it, or make the measure anew."
            )

    def _revision(self) -> str:
        return published(self.folder).revision if self.model == "nade" else bundled.revision(self.model)

    def _saved_state(self) -> dict[str, Any]:
        self._check_settings()
        return super()._saved_state() | {"revisions_": {self.model: self._revision()}}

    def _stage_one_method(self) -> str:
        if self.model == "nade":
            return (
                "Stage I was the authors' published fastText model, on whole texts with their preprocessing."
            )
        source = "trained on a corpus of the user's" if self.stage_one else "bundled with textimate"
        return f"Stage I was a convolutional network on subword vectors, {source}."

    def _stage_two_method(self) -> str:
        if self.stage_two:
            return "Stage II was gradient boosting on the emoji scores, trained on the user's ratings."
        if self.model == "nade":
            return "Stage II was their gradient boosting, trained on the NRC Emotion Intensity Lexicon."
        if self.stage_one:
            return "Stage II averaged the emotions of the emojis (Shoeb and de Melo 2020) by their scores."
        encoder = " and on a tuned all-MiniLM-L6-v2 (Reimers and Gurevych 2019)" * (self.model == "accurate")
        return (
            f"Stage II was a layer on its hidden features{encoder}, distilled from models trained on "
            "GoEmotions (Demszky et al. 2020), XED (Öhman et al. 2020), BRIGHTER (Muhammad et al. 2025), "
            "EmoBank (Buechel and Hahn 2017) and VADER's ratings (Hutto and Gilbert 2014). "
            f"The weights were those of revision {self._revision()}."
        )


def _ratings_in(y: Any, names: tuple[str, ...]) -> pl.DataFrame | None:
    """The columns of `y` that rate an emotion, under that emotion's name."""
    if y is None:
        return None
    is_table = hasattr(y, "columns") or isinstance(y, Mapping)
    if not is_table and np.ndim(y) > 1:
        raise TextimateError('The ratings need names. Pass a table or a dict, such as {"anger": [...]}.')
    table = as_frame(y) if is_table else as_series(y).to_frame()
    lowered = {name.lower(): name for name in names}
    rated = {lowered[key]: series for series in table if (key := series.name.strip().lower()) in lowered}
    if is_table and not rated:
        raise TextimateError(f"No column of the ratings is named after an emotion. {suggest('', names)}")
    if others := [name for name in table.columns if rated and name.strip().lower() not in lowered]:
        notice(f"These columns are not emotions of this measure, and were not used: {', '.join(others)}.")
    return pl.DataFrame(rated) if rated else None
