"""The structural topic model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix

from textimate.core.contract import DEFAULT_SEED
from textimate.core.errors import TextimateError
from textimate.core.frames import Array, Frame, Texts, as_series, column, is_pandas, like
from textimate.core.labels import tidy_labels
from textimate.core.results import keeps_frame_kind
from textimate.measures.topics import covariates, quality, structural
from textimate.measures.topics.corpus import Corpus
from textimate.measures.topics.effects import TopicEffects, regress_shares
from textimate.measures.topics.model import TopicModel, check_count, largest_first
from textimate.measures.topics.structural import Prior, Sample
from textimate.represent.terms import Terms
from textimate.stats.formula import Design
from textimate.stats.groups import grouping
from textimate.stats.sandwich import Dependence
from textimate.text.tokenizer import Tokenizer


class STM(TopicModel):
    """Correlated topics, whose shares and words may depend on what is known about each text.

    prevalence: a formula for the shares, such as "~ party + bs(day, 5)".
    content: a column of groups, which may word each topic in their own way.
    start: topics by terms to begin from, in place of the spectral start. Their order is kept.
    tokenizer, terms, iterations: as for `LDA`.
    """

    _fitted_on: tuple[csr_matrix, pl.DataFrame] | None = None
    """The counts and the data, which a saved model leaves out. It keeps the unclustered effects instead."""
    _from_pandas = False
    effects_: dict[str, Any] | None

    def __init__(
        self,
        k: int | None = None,
        *,
        prevalence: str | None = None,
        content: str | None = None,
        start: Array | None = None,
        tokenizer: Tokenizer | None = None,
        terms: Terms | None = None,
        iterations: int | None = None,
        seed: int = DEFAULT_SEED,
    ) -> None:
        self.k = k
        self.prevalence = prevalence
        self.content = content
        self.start = start
        self.tokenizer = tokenizer
        self.terms = terms
        self.iterations = iterations
        self.seed = seed

    def fit(
        self, texts: Texts, y: Any = None, *, data: Frame = None, vocabulary: Sequence[str] | None = None
    ) -> Self:
        """From texts or a count matrix. `data` has the covariates, with one row for each text."""
        if data is None and (self.prevalence or self.content):
            raise TextimateError("The covariates must come from a table: call fit(texts, data=...).")
        corpus = self.corpus(texts, vocabulary)
        k, used = self._topic_count(corpus), corpus.filled
        table = _table(data, len(used))
        design, matrix = covariates.prevalence_design(self.prevalence or "~ 1", table, used, k)
        to_basis = covariates.to_basis(matrix, design.names)
        levels = covariates.content_levels(table, self.content, used) if self.content else []
        sample = Sample(
            corpus.counts[used], matrix @ to_basis, self._groups(table, levels, used), len(levels) or 1
        )
        fit = structural.fit_structural(sample, k, self.seed, self.iterations, self._given_start(corpus, k))
        fit = structural.reordered(fit, largest_first(fit.sizes, 0 if self.start is None else k))

        self.design_, self.coefficients_ = design.to_dict(), to_basis @ fit.coefficients
        self.groups_, self._fitted_on, self.effects_ = levels, (corpus.counts, table), None
        self._from_pandas = is_pandas(data)
        self._keep_fit(corpus, sample, fit)
        return self

    def fit_transform(self, texts: Texts, y: Any = None, **fit_options: Any) -> Frame:
        """The shares of the texts that were fitted, in the light of their covariates."""
        corpus = self.corpus(texts, fit_options.pop("vocabulary", None))
        return like(
            self._frame(self.fit(corpus, **fit_options).shares(corpus, fit_options.get("data"))), texts
        )

    def transform(self, texts: Texts, data: Frame = None) -> Frame:
        """Each text's shares at their posterior mode. Without `data`, every text has the average prior."""
        return like(self._frame(self.shares(texts, data)), texts)

    def shares(self, texts: Texts, data: Frame = None) -> Array:
        counts = self.counts(texts)
        used = np.diff(counts.indptr) > 0
        shares = np.full((len(used), len(self.names_)), np.nan)
        if data is None:
            shares[used] = self._mixtures(counts[used])
        else:
            grouped, term_topics, matrix = self._given(counts, _table(data, len(used)), used)
            prior = Prior(matrix @ self.coefficients_, self.covariance_)
            shares[used] = structural.shares_of(
                structural.posterior(grouped, term_topics, prior, spread=False)[0]
            )
        return shares

    @keeps_frame_kind
    def effects(self, *, cluster: Any = None, texts: Texts = None, data: Frame = None) -> TopicEffects:
        """Each term of the prevalence formula's effect on each topic's share.

        `cluster` is a column of the data, or its values. A loaded model needs the `texts` and `data` that
        it was fitted on for that.
        """
        self._check_fitted()
        if texts is not None:
            counts = self.counts(texts)
            self._check_same_texts(counts)
            found = self._regress(counts, _table(data, counts.shape[0]), cluster)
        elif data is not None:
            raise TextimateError("Pass the texts together with the data, or neither.")
        elif cluster is None and self.effects_ is not None:
            found = self.effects_
        elif self._fitted_on is None:
            raise TextimateError(
                "A saved model holds no texts. To cluster, pass the texts= and data= of its fit."
            )
        else:
            found = self._regress(*self._fitted_on, cluster)
        return TopicEffects(
            self.names_, design=Design.from_dict(self.design_), n_texts=self.n_texts_, **found
        )

    def group_terms(self, n: int = 8) -> pl.DataFrame:
        """The terms by which each content group's wording of each topic stands out, and their rate ratio."""
        self._check_fitted()
        check_count("n", n)
        if not self.groups_:
            raise TextimateError(
                'The groups word every topic alike unless the model is given content="column".'
            )
        rows = []
        for number, (group, topics) in enumerate(zip(self.groups_, self.group_topic_terms_, strict=True)):
            ratios = topics / np.delete(self.group_topic_terms_, number, axis=0).mean(axis=0)
            for topic, best in enumerate(quality.top_columns(topics * np.log(ratios), n)):
                named = [(self.vocabulary_[term], topics[topic, term], ratios[topic, term]) for term in best]
                rows += [(topic, self.names_[topic], group, *term) for term in named if term[2] > 1.2]
        schema = {"topic": pl.String, "group": pl.String, "term": pl.String, "probability": pl.Float64}
        ordered = [row[1:] for row in sorted(rows, key=lambda row: row[0])]
        return pl.DataFrame(ordered, schema | {"ratio": pl.Float64}, orient="row")

    def correlations(self) -> Array:
        """Topics by topics: the correlation of their centred log shares, given the covariates."""
        self._check_fitted()
        centring = (np.eye(len(self.names_)) - 1 / len(self.names_))[:, :-1]
        covariance = centring @ self.covariance_ @ centring.T
        return covariance / np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))

    def describe(self) -> str:
        start = "a spectral start (Arora et al. 2013)" if self.start is None else "given topics"
        parts = [
            "Topics were found by a structural topic model (Roberts, Stewart and Airoldi 2016), estimated by "
            f"variational EM from {start}.",
            self.prevalence and f"Their prevalence followed {self.prevalence}.",
            self.content and f"Their wording varied with {self.content}, under an L1 penalty.",
        ]
        return self._described(" ".join(filter(None, parts)))

    def _keep_fit(self, corpus: Corpus, sample: Sample, fit: structural.Fit) -> None:
        self.covariance_, self.bounds_, k = fit.covariance, fit.bounds, len(fit.sizes)
        means = sample.basis @ fit.coefficients
        self.average_mean_ = means.mean(axis=0)
        self.average_covariance_ = fit.covariance + np.atleast_2d(np.cov(means.T, bias=True))
        by_group = fit.wording.term_topics().reshape(sample.n_groups, -1, k).transpose(0, 2, 1)
        self.group_topic_terms_ = np.ascontiguousarray(by_group if self.groups_ else by_group[:0])
        weights = fit.group_sizes[:, :, None] + 1e-9
        self._keep(corpus, (by_group * weights).sum(axis=0) / weights.sum(axis=0), fit.sizes)
        self._ended(len(fit.bounds), fit.converged)

    def _mixtures(self, counts: csr_matrix) -> Array:
        means = np.broadcast_to(self.average_mean_, (counts.shape[0], len(self.average_mean_)))
        prior = Prior(means, self.average_covariance_)
        return structural.shares_of(structural.posterior(counts, self.topic_terms_.T, prior, spread=False)[0])

    def _groups(self, table: pl.DataFrame, levels: list[str], used: Array) -> Array:
        if not (self.content and levels):
            return np.zeros(used.sum(), np.int64)
        return covariates.content_groups(table, self.content, levels, used)

    def _given(self, counts: csr_matrix, table: pl.DataFrame, used: Array) -> tuple[csr_matrix, Array, Array]:
        """The counts and the topics, with a run of terms for each content group, and the design matrix."""
        topics = np.hstack(list(self.group_topic_terms_)) if self.groups_ else self.topic_terms_
        grouped = structural.by_group(
            counts[used], self._groups(table, self.groups_, used), len(self.groups_) or 1
        )
        return grouped, topics.T, covariates.complete_matrix(Design.from_dict(self.design_), table, used)

    def _given_start(self, corpus: Corpus, k: int) -> Array | None:
        if self.start is None:
            return None
        start = np.asarray(self.start, dtype=float)
        if start.shape != (k, len(corpus.vocabulary)) or not (np.isfinite(start) & (start >= 0)).all():
            raise TextimateError(
                f"start must hold probabilities for {k} topics by {len(corpus.vocabulary):,} terms."
            )
        return start.T / np.maximum(start.sum(axis=1), 1e-300) * corpus.counts.sum() / k

    def _check_same_texts(self, counts: csr_matrix) -> None:
        if (int(np.count_nonzero(np.diff(counts.indptr))), counts.sum()) != (self.n_texts_, self.n_tokens_):
            raise TextimateError(
                "effects needs the texts that the model was fitted on. For others, regress the shares that "
                "transform gives, or fit a new model with start=model.topic_terms_."
            )

    def _regress(self, counts: csr_matrix, table: pl.DataFrame, cluster: Any) -> dict[str, Any]:
        used = np.diff(counts.indptr) > 0
        dependence = _dependence(cluster, table, used)
        grouped, term_topics, matrix = self._given(counts, table, used)
        to_basis, means = covariates.to_basis(matrix, self.design_["names"]), matrix @ self.coefficients_

        def posterior_of(texts: slice) -> tuple[Array, Array]:
            return structural.posterior(
                grouped[texts], term_topics, Prior(means[texts], self.covariance_), spread=True
            )

        precision = np.linalg.inv(self.covariance_)
        values, covariances, df = regress_shares(
            matrix @ to_basis, means, precision, posterior_of, dependence
        )
        return {
            "coefficients": values @ to_basis.T,
            "covariances": to_basis @ covariances @ to_basis.T,
            "df": df,
            "errors": dependence.describe(),
        }

    def _saved_state(self) -> dict[str, Any]:
        if self._fitted_on is not None and self.effects_ is None and self.n_texts_ > len(self.coefficients_):
            self.effects_ = self._regress(*self._fitted_on, None)
        return super()._saved_state()


def _table(data: Frame, n_texts: int) -> pl.DataFrame:
    return pl.DataFrame({"": np.zeros(n_texts)}) if data is None else covariates.one_row_each(data, n_texts)


def _dependence(cluster: Any, table: pl.DataFrame, used: Array) -> Dependence:
    if cluster is None:
        return Dependence()
    labels = column(table, cluster) if isinstance(cluster, str) else as_series(cluster, "cluster")
    covariates.refuse_missing(covariates.one_row_each(labels.to_frame(), len(used)), [labels.name], used)
    clusters = grouping(tidy_labels(labels.filter(used)))
    if clusters.count < 2:
        raise TextimateError(f'"{labels.name}" has one value, and clustering needs at least two.')
    return Dependence((clusters,))
