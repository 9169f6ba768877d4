"""`topics`: from a table to its topics, their shares by group and over time, and a report."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from textimate.core.disk import PathLike
from textimate.core.errors import TextimateError
from textimate.core.frames import Frame, as_frame, as_texts, column, to_pandas
from textimate.core.results import Result, keeps_frame_kind
from textimate.core.sections import Section
from textimate.measures.topics.corpus import Corpus
from textimate.measures.topics.covariates import refuse_missing
from textimate.measures.topics.lda import LDA
from textimate.measures.topics.model import TopicModel
from textimate.measures.topics.reading import TopicSummary, summarize
from textimate.measures.topics.stm import STM
from textimate.measures.topics.supervised import SupervisedLDA
from textimate.scale.columns import renamed_apart, training_marks
from textimate.studies.breakdown import Breakdown, breakdown
from textimate.studies.periods import Period
from textimate.studies.topic_search import TopicSearch, can_search, search_topics
from textimate.studies.topic_shares import plain_comparisons, structural_comparisons, with_breakdown

_TERMS_SAVED = 200


@dataclass(frozen=True)
class TopicStudy(Result):
    """`table` has a row for each topic, `shares` is the data with each text's shares, and `model` the fit."""

    summary: TopicSummary
    findings: Mapping[str, Result]
    """Those of "effects", "weights", "by_group", "over_time" and "intrusion" that apply."""
    search: TopicSearch | None
    scored: pl.DataFrame = field(repr=False)
    index: object = field(default=None, repr=False)

    @property
    def model(self) -> TopicModel:
        return self.summary.model

    @property
    def shares(self) -> Frame:
        return self.scored if self.index is None else to_pandas(self.scored).set_axis(self.index)

    def tidy(self) -> pl.DataFrame:
        return self.summary.tidy()

    def sections(self) -> list[Section]:
        parts = [self.summary, *self.findings.values(), *filter(None, [self.search])]
        methods = Section("Methods", verbatim={"For a paper": self.model.describe()})
        return [*(section for part in parts for section in part.sections()), *self._wording(), methods]

    def files(self) -> dict[str, Any]:
        files = {
            "shares.csv": self.scored,
            "topic_terms.csv": self.model.top_terms(_TERMS_SAVED),
            "model.tx": self.model,
        }
        # A sheet that has been filled in may lie where a fresh one would go.
        if len(self.model.vocabulary_) >= 10 and "intrusion" not in self.findings:
            files |= self.model.intrusion().files()
        return files

    def report(self, out: PathLike) -> Path:
        """Write report.html, results.json, the shares, the model and the tables into a folder."""
        from textimate.studies.folder import write_report

        return write_report(self, out, title="Topics")

    def checked_by(self, *sheets: Frame) -> TopicStudy:
        """With the scores of readers who filled in this model's word-intrusion sheet."""
        return replace(self, findings={**self.findings, "intrusion": self.model.intrusion().score(*sheets)})

    def _wording(self) -> list[Section]:
        if not (isinstance(self.model, STM) and self.model.groups_):
            return []
        terms = (
            self.model.group_terms()
            .group_by("topic", "group", maintain_order=True)
            .agg(pl.col("term").str.join(", "))
        )
        table = terms.select(pl.col("topic").replace(self.summary.labels), "group", terms="term")
        finding = (
            "These terms are used more by one group than by the others when they write on the same topic."
        )
        title = f"Wording by {self.model.content}"
        return [
            Section(
                title,
                finding if table.height else "The groups word every topic alike.",
                tables={title: table},
            )
        ]


@keeps_frame_kind
def topics(
    data: Frame,
    *,
    text: str,
    k: int | Iterable[int] | None = None,
    model: TopicModel | None = None,
    by: str | None = None,
    time: str | None = None,
    period: Period = "auto",
    cluster: str | None = None,
    outcome: str | None = None,
    names: Mapping[str, str] | Mapping[int, str] | None = None,
) -> TopicStudy:
    """Find the topics of a column of texts, and compare their shares between groups and over time.

    k: the number of topics, or several to choose among. With none, here or in `model`, a search chooses.
    model: by default `LDA`, or `SupervisedLDA` given an `outcome`. One that is fitted is used as it is.
    An `STM` gains `by` and `time` in its prevalence formula.
    names: new names for some topics.
    """
    table = as_frame(data)
    texts = as_texts(column(table, text))
    parts = breakdown(table, by=by, time=time, period=period, cluster=cluster)
    model = model or (SupervisedLDA() if outcome else LDA())
    given, search = _fit_options(model, table, outcome), None
    if model.__sklearn_is_fitted__():
        if k is not None or outcome is not None:
            raise TextimateError(
                "This model is already fitted, so it takes no number of topics and no outcome."
            )
        corpus = Corpus(model.counts(texts), model.vocabulary_, model.terms_, texts)
    else:
        corpus = model.corpus(texts)
        if isinstance(model, STM):
            refuse_missing(table, [name for name in (by, time) if name], corpus.filled)
            model, table = with_breakdown(model, table, parts, time)
            given = {"data": table}
        k = model.k if k is None else k
        if isinstance(k, Iterable) or (k is None and can_search(corpus)):
            search = search_topics(corpus, k, model=model, **given)
            k = search.k
        model = model.unfitted().set_params(k=k).fit(corpus, **given)
    model = model.renamed(names or {})

    scores = (
        model.transform(corpus, table)
        if isinstance(model, STM) and "data" in given
        else model.transform(corpus)
    )
    summary = summarize(model, corpus, scores[model.names_].to_numpy())
    findings = _findings(summary, scores, table, parts, fitted_here="data" in given)
    scores = renamed_apart(scores, "topics", table.columns)
    scored = table.with_columns(*scores, *training_marks(model, texts, scores))
    return TopicStudy(summary, findings, search, scored, getattr(data, "index", None))


def _fit_options(model: TopicModel, table: pl.DataFrame, outcome: str | None) -> dict[str, Any]:
    if not isinstance(model, TopicModel):
        raise TextimateError(f"A {type(model).__name__} is not a topic model.")
    if isinstance(model, SupervisedLDA) and outcome is None and not model.__sklearn_is_fitted__():
        raise TextimateError("Supervised LDA needs the column of an outcome, such as a rating.")
    if outcome is not None and not isinstance(model, SupervisedLDA):
        raise TextimateError(
            f"Only supervised LDA takes an outcome, and this model is {type(model).__name__}."
        )
    return {} if outcome is None else {"y": column(table, outcome)}


def _findings(
    summary: TopicSummary, scores: pl.DataFrame, table: pl.DataFrame, parts: Breakdown, *, fitted_here: bool
) -> dict[str, Result]:
    """A structural model that was fitted elsewhere scored these texts blind to their covariates."""
    model, labels = summary.model, summary.labels
    if isinstance(model, STM) and model.prevalence and fitted_here:
        used = scores[model.names_[0]].is_not_null()
        return structural_comparisons(
            model.effects(cluster=parts.clusters), table.filter(used), parts.take(used), labels
        )
    findings = plain_comparisons(scores[model.names_].rename(labels), parts)
    if isinstance(model, SupervisedLDA):
        return {"weights": replace(model.weights(), topics=list(labels.values())), **findings}
    return findings
