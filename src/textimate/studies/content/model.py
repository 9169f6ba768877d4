"""`ContentModel`: how wording moved an outcome in the past, and what that says about new texts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np
import polars as pl

from textimate.core.contract import DEFAULT_SEED, Measure, Transformer, provenance
from textimate.core.errors import TextimateError, suggest
from textimate.core.frames import Array, Frame, Texts, as_texts
from textimate.core.notices import count_of
from textimate.core.results import keeps_frame_kind
from textimate.core.threads import blocks
from textimate.represent.encoder import Encoder
from textimate.scale.columns import Measures, named
from textimate.stats.evidence import Posterior
from textimate.stats.groups import grouping
from textimate.stats.intervals import critical_value
from textimate.stats.penalized.search import standardized, standardizing
from textimate.studies.content.confounding import residuals_of
from textimate.studies.content.generation import Generator, generated
from textimate.studies.content.history import Columns, History, history_of
from textimate.studies.content.screening import Screening, screening_of
from textimate.studies.content.support import nearest, threshold_of
from textimate.studies.content.surface import fit_surface, validation_of
from textimate.studies.content.wording import default_features
from textimate.studies.predictors import Outcome, as_given, check_width, measured, names_of, ready, table_with

_TEXTS_AT_ONCE = 10_000


class ContentModel(Measure):
    """Predict a text's lift over the average past text, and say whether the past can vouch for it.

    encoder: the vectors in which texts count as near each other. They are features too.
    features: more measures, each a block with its own penalty. By default: common words and pairs, marks
        of style and, with the default encoder, two of its early layers.
    neighbours: how many past texts the support is judged by.
    """

    def __init__(
        self,
        *,
        encoder: Transformer | None = None,
        features: Measures | None = None,
        neighbours: int = 10,
        seed: int = DEFAULT_SEED,
    ) -> None:
        self.encoder = encoder
        self.features = features
        self.neighbours = neighbours
        self.seed = seed

    def fit(
        self,
        texts: Any,
        y: Any = None,
        *,
        text: str = "text",
        outcome: str | Outcome = "y",
        trials: str | None = None,
        group: str | Sequence[str] | None = None,
        controls: str | Sequence[str] | None = None,
        time: str | None = None,
    ) -> Self:
        """Learn from a log with a row for each text or each recipient, or from texts and `y`.

        trials: the impressions, where `outcome` counts clicks.
        group: compare texts only within these columns.
        controls: confounders to remove. time: validate on later periods, rather than on random campaigns.
        """
        if self.neighbours < 1:
            raise TextimateError(f"neighbours must be at least 1, not {self.neighbours}.")
        outcome = Outcome(outcome) if isinstance(outcome, str) else outcome
        outcome = replace(outcome, trials=trials or outcome.trials)
        columns = Columns(text, outcome, names_of(group), names_of(controls), time)
        history = history_of(table_with(texts, y, text), columns)
        distinct = grouping(history.texts)
        first = np.unique(distinct.codes, return_index=True)[1]
        past = history.texts.gather(first)

        features = default_features(self.encoder) if self.features is None else named(self.features).values()
        measures = [ready(measure, past) for measure in (self.encoder or Encoder(), *features)]
        parts = [measured(measure, past, training=True).to_numpy().astype(np.float32) for measure in measures]
        widths, vectors = [part.shape[1] for part in parts], np.nan_to_num(parts[0])
        check_width(sum(widths))
        centre, scale = np.hstack([_scaling(*pair) for pair in zip(measures, parts, strict=True)])
        matrix = standardized(np.hstack(parts), centre.astype(np.float32), scale.astype(np.float32))

        residuals = residuals_of(history, matrix[distinct.codes], self.seed)
        surface = fit_surface(history, residuals, widths, self.seed)
        threshold = threshold_of(vectors, past, history.units[first], self.neighbours, self.seed)

        self.measures_, self.centre_, self.scale_ = measures, centre, scale
        self.posterior_ = asdict(
            replace(surface.posterior, learned=surface.posterior.learned.astype(np.float32))
        )
        self.own_variance_, self.lift_variance_, self.df_ = (
            surface.own_variance,
            surface.lift_variance,
            surface.df,
        )
        self.vectors_, self.threshold_ = vectors, threshold
        self.past_ = _past_texts(history, matrix @ surface.posterior.mean)
        self.validation_ = validation_of(history, residuals, surface.held_out)
        self.outcome_, self.mean_, self.binomial_ = outcome, history.mean, history.binomial
        self.row_variance_ = residuals.row_variance or surface.lift_variance
        self.design_ = {"group": names_of(group), "controls": names_of(controls), "time": names_of(time)}
        self.text_, self.rows_, self.left_out_ = text, len(history.y), dict(history.left_out)
        return self

    def predict(self, texts: Texts) -> Frame:
        """`prediction`, `low` and `high`: the lift in the outcome's units, with its 95% interval.

        Where `supported` is false they are an extrapolation: test that text rather than trust them.
        """
        return self.transform(self._column(texts))

    @keeps_frame_kind
    def screen(self, texts: Texts, *, shortlist: int = 5, detect: float | None = None) -> Screening:
        """For each text, a lift or "test this one", its nearest past texts and the size of its test.

        detect: the lift that a test should find. By default the larger of the text's own and a typical one.
        """
        self._check_fitted()
        return screening_of(self, as_texts(self._column(texts)), shortlist, detect)

    def generate(
        self,
        generator: Generator,
        *,
        rounds: int = 3,
        start: Texts = (),
        shortlist: int = 5,
        detect: float | None = None,
    ) -> Screening:
        """Propose, screen, score and keep. `generator(best, round)` gives texts like the best so far."""
        self._check_fitted()
        proposals = generated(self, generator, rounds, as_texts(start))
        screening = screening_of(self, proposals["text"], shortlist, detect)
        return replace(screening, candidates=screening.candidates.with_columns(proposals["round"]))

    def assess(self, texts: pl.Series) -> tuple[pl.DataFrame, Array, Array]:
        """For texts with no nulls: the predictions with `distance`, the vectors, and the nearest rows."""
        posterior, tables, vectors = Posterior(**self.posterior_), [], []
        limits = (-self.mean_, 1 - self.mean_) if self.binomial_ else (-np.inf, np.inf)
        for rows in blocks(len(texts), _TEXTS_AT_ONCE) or [slice(0, 0)]:
            parts = (
                [measured(measure, texts[rows]).to_numpy() for measure in self.measures_]
                if len(texts)
                else []
            )
            matrix = standardized(
                np.hstack(parts or [np.empty((0, len(self.scale_)))]), self.centre_, self.scale_
            )
            half = critical_value(self.df_) * np.sqrt(posterior.variance(matrix) + self.own_variance_)
            tables.append(((matrix @ posterior.mean)[:, None] + half[:, None] * [0, -1, 1]).clip(*limits))
            vectors.append(np.nan_to_num(parts[0]).astype(np.float32) if parts else self.vectors_[:0])
        places, distances = nearest(np.vstack(vectors), self.vectors_, self.neighbours)
        table = pl.DataFrame(dict(zip(("prediction", "low", "high"), np.vstack(tables).T, strict=True)))
        distance = distances.mean(axis=1)
        return (
            table.with_columns(supported=distance <= self.threshold_, distance=distance),
            np.vstack(vectors),
            places,
        )

    def describe(self) -> str:
        surface = "a Bayesian ridge regression with a prior variance for each block of features (MacKay 1992)"
        if not self.__sklearn_is_fitted__():
            return f"Lifts are predicted by {surface}."
        group, controls = (" and ".join(self.design_[key]) for key in ("group", "controls"))
        return " ".join(
            [
                f"Lifts in {self.outcome_.label} were predicted by {surface}, fitted to "
                f"{count_of(self.past_.height, 'distinct text')} in {count_of(self.rows_, 'row')}.",
                *[f"Texts were compared only within {group}."] * bool(group),
                *[f"Double machine learning (Chernozhukov et al. 2018) removed {controls}."] * bool(controls),
                "Intervals add the error on held-out texts that sampling noise does not explain. A text is "
                f"supported if its mean distance to the {self.neighbours} nearest past texts is at most "
                f"{self.threshold_:.3g}, the 95th percentile among past texts apart from their siblings "
                "(after Ellickson et al. 2026).",
                *(provenance(measure)["method"] for measure in self.measures_),
            ]
        )

    def _column(self, texts: Texts) -> Texts:
        """Candidates may come as a table with the history's text column."""
        self._check_fitted()
        names = list(texts) if isinstance(texts, Mapping) else list(getattr(texts, "columns", ()))
        if len(names) > 1 and self.text_ not in names:
            raise TextimateError(
                f'The candidates have no column "{self.text_}". {suggest(self.text_, names)}'
            )
        return texts[self.text_] if self.text_ in names else texts

    def _restored(self) -> None:
        given = [self.encoder, *named(self.features or ()).values()]
        self.measures_ = [as_given(measure, given) for measure in self.measures_]

    def _score(self, texts: pl.Series) -> pl.DataFrame:
        return self.assess(texts)[0].drop("distance")


def _scaling(measure: Transformer, part: Array) -> Array:
    """Vectors and terms keep their units, so that rare directions stay small. The rest are z-scores."""
    centre, scale = standardizing(part)
    shared = isinstance(measure, Encoder) or hasattr(measure, "get_feature_names_out")
    return np.array([centre, np.ones(len(scale)) if shared else scale])


def _past_texts(history: History, lifts: Array) -> pl.DataFrame:
    texts = grouping(history.texts)
    observed = texts.sums(history.observed * history.sizes) / texts.sums(history.sizes)
    return pl.DataFrame(
        {"text": history.texts.unique(maintain_order=True), "observed": observed, "lift": lifts}
    )
