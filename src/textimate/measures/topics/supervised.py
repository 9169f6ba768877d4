"""Supervised latent Dirichlet allocation."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix

from textimate.core.contract import DEFAULT_SEED
from textimate.core.crossfit import stable_hashes
from textimate.core.errors import TextimateError
from textimate.core.frames import Array, Texts, as_series, as_texts
from textimate.core.labels import tidy_labels
from textimate.core.notices import count_of, notice
from textimate.core.progress import progress
from textimate.files.numbers import as_numbers
from textimate.measures.topics.corpus import is_matrix, row_hashes
from textimate.measures.topics.inference import text_shares
from textimate.measures.topics.model import TopicModel, largest_first, without_empty
from textimate.measures.topics.outcomes import Supervised
from textimate.measures.topics.priors import Dirichlet, smoothed
from textimate.measures.topics.variational import Problem, best_state, fits_in_memory
from textimate.measures.topics.weights import OutcomeWeights, outcome_weights, ridge_weights
from textimate.represent.terms import Terms
from textimate.text.tokenizer import Tokenizer

PREDICTION = "prediction"
_FOLDS = 5


class SupervisedLDA(TopicModel):
    """Topics fitted together with a rating or other outcome, which they then predict for new texts.

    `transform` gives the shares and a `prediction`, from the words alone. Five more models, each blind to
    a fifth of the outcomes, give `weights` and `held_out`.

    emphasis: how much the outcome counts against the words. 1 is the model as published.
    tokenizer, terms, iterations: as for `LDA`.
    """

    trained_: Array
    fold_term_topics_: Array
    range_: tuple[float, float]

    def __init__(
        self,
        k: int | None = None,
        *,
        emphasis: float = 1.0,
        tokenizer: Tokenizer | None = None,
        terms: Terms | None = None,
        iterations: int | None = None,
        seed: int = DEFAULT_SEED,
    ) -> None:
        self.k = k
        self.emphasis = emphasis
        self.tokenizer = tokenizer
        self.terms = terms
        self.iterations = iterations
        self.seed = seed

    def fit(self, texts: Texts, y: Any = None, *, vocabulary: Sequence[str] | None = None) -> Self:
        """`y` holds numbers or two labels. Where it is missing, the text's words still count."""
        if not (isinstance(self.emphasis, Real) and 0 < self.emphasis <= 100):
            raise TextimateError(f"emphasis must be above 0 and at most 100, not {self.emphasis!r}.")
        corpus = self.corpus(texts, vocabulary)
        k, used = self._topic_count(corpus), corpus.filled
        counts, hashes = corpus.counts[used], _hashes(corpus.texts, corpus.counts)[used]
        name, values = _outcome(y, used, k)
        if not fits_in_memory(counts, 2 * k):
            raise TextimateError(
                f"Supervised LDA with {k} topics would need over 2 GB here. Fit it on a sample."
            )
        problem = Problem(counts, k, Dirichlet.given(k), self.seed, iterations=self.iterations)
        state, sweeps, _ = best_state(problem, Supervised)
        standard, folds = (values - np.nanmean(values)) / np.nanstd(values), hashes % _FOLDS
        estimates = []
        with progress("Fitting topics to the outcome", _FOLDS + 1) as advance:
            for fold in range(_FOLDS + 1):  # No text is in the last fold, so that model sees every outcome.
                estimates.append(
                    state.supervise(np.where(folds == fold, np.nan, standard), self.emphasis, self.iterations)
                )
                advance(1)

        sizes = estimates[-1].term_counts.sum(axis=0, dtype=np.float64)
        order = largest_first(sizes)
        topics = [smoothed(estimate.term_counts, state.prior.eta)[:, order] for estimate in estimates]
        self.alpha_, self.fold_term_topics_ = state.prior.alpha[order], np.array(topics[:-1], np.float32)
        self._keep(corpus, topics[-1].T, sizes[order])
        self._ended(sweeps + estimates[-1].iterations, estimates[-1].converged)
        self._learn_weights(name, self._blind_shares(counts, folds), values, folds)
        self.trained_ = np.unique(hashes[~np.isnan(values)])
        return self

    def predict(self, texts: Texts) -> Any:
        """The expected outcome of each text. For two labels, it is the chance of the one in `outcome_`."""
        return self.transform(texts)[PREDICTION]

    def weights(self) -> OutcomeWeights:
        """The outcome that each topic stands for, and how well the topics predict unseen outcomes."""
        self._check_fitted()
        return OutcomeWeights(self.names_, self.outcome_, **self.regression_)

    def held_out(self, texts: Texts, groups: Any = None) -> pl.DataFrame:
        """The columns of `transform`, each row from the model that was blind to its fold's outcomes.

        Folds go by the text, whatever `groups` are given.
        """
        counts = self.counts(texts)
        folds = _hashes(None if is_matrix(texts) else as_texts(texts), counts) % _FOLDS
        shares = without_empty(self._blind_shares(counts, folds), counts)
        return self._with_prediction(shares, (shares * self.fold_weights_[folds]).sum(axis=1))

    def trained_on(self, texts: Texts) -> pl.Series:
        """Whether each text's outcome was used in the fit."""
        self._check_fitted()
        return pl.Series("trained_on", np.isin(stable_hashes(as_texts(texts)), self.trained_))

    def describe(self) -> str:
        outcome = getattr(self, "outcome_", "an outcome")
        return self._described(
            f"Topics were fitted together with {outcome} by supervised latent Dirichlet allocation (Blei and "
            "McAuliffe 2007), estimated by collapsed variational Bayes"
            + (f", with the outcome weighted {self.emphasis:g} times" if self.emphasis != 1 else "")
            + f". The topics' weights were estimated by {_FOLDS}-fold cross-fitting."
        )

    def _score(self, texts: Texts) -> pl.DataFrame:
        shares = self.shares(texts)
        return self._with_prediction(shares, (shares * self.weights_).sum(axis=1))

    def _with_prediction(self, shares: Array, predictions: Array) -> pl.DataFrame:
        within_range = pl.Series(PREDICTION, np.clip(predictions, *self.range_), nan_to_null=True)
        return self._frame(shares).with_columns(within_range)

    def _blind_shares(self, counts: csr_matrix, folds: Array) -> Array:
        shares = np.empty((len(folds), len(self.alpha_)))
        for fold, term_topics in enumerate(self.fold_term_topics_):
            shares[folds == fold] = text_shares(counts[folds == fold], term_topics, self.alpha_)
        return shares

    def _learn_weights(self, name: str, shares: Array, values: Array, folds: Array) -> None:
        known = ~np.isnan(values)
        shares, values, folds = shares[known], values[known], folds[known]
        self.outcome_, self.range_ = name, (float(values.min()), float(values.max()))
        self.weights_ = ridge_weights(shares, values)
        self.fold_weights_ = np.array(
            [ridge_weights(shares[folds != f], values[folds != f]) for f in range(_FOLDS)]
        )
        predictions = np.clip((shares * self.fold_weights_[folds]).sum(axis=1), *self.range_)
        self.regression_ = outcome_weights(shares, values, predictions)

    def _check_names(self, names: Sequence[str], taken: Sequence[str] = ()) -> None:
        super()._check_names(names, [PREDICTION])


def _hashes(texts: pl.Series | None, counts: csr_matrix) -> Array:
    """Copies of a text share a hash, and so a fold."""
    return row_hashes(counts) >> 16 if texts is None else stable_hashes(texts)


def _outcome(y: Any, used: Array, k: int) -> tuple[str, Array]:
    """The outcome's name, and its values for the texts in `used`."""
    if y is None:
        raise TextimateError("Supervised LDA needs an outcome: call fit(texts, ratings).")
    series = tidy_labels(as_series(y))
    name = series.name or "the outcome"
    if len(series) != len(used):
        raise TextimateError(
            f"There are {count_of(len(used), 'text')}, but {count_of(len(series), 'outcome')}."
        )
    levels = series.drop_nulls().unique().sort()
    is_number = series.dtype.is_numeric() or levels.cast(pl.String).str.contains(r"^[-+.,\d]+$").all()
    if len(levels) == 2 and not is_number:
        name, series = f"{name} = {levels[1]}", series == levels[1]
    values = as_numbers(series.alias(name)).cast(pl.Float64).to_numpy()[used]
    known = values[~np.isnan(values)]
    if len(known) <= k + 1 or np.isinf(known).any() or known.min() == known.max():
        raise TextimateError(
            f"{k} topics need more than {k + 1} texts with a finite outcome that varies, but {name} has "
            f"{count_of(len(np.unique(known)), 'distinct value')} in {count_of(len(known), 'text')}."
        )
    if missing := len(values) - len(known):
        notice(f"{count_of(missing, 'text')} with no outcome shaped the topics through their words alone.")
    return name, values
