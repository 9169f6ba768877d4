"""`analyze`: from a table to measures, group differences and a report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from textimate.core.contract import provenance
from textimate.core.disk import PathLike
from textimate.core.frames import Frame, as_frame, column, is_pandas, to_pandas
from textimate.core.progress import steps
from textimate.core.results import Result, keeps_frame_kind
from textimate.core.sections import Section
from textimate.measures.emotions.measure import Emotions
from textimate.measures.sentiment import Sentiment
from textimate.measures.topics.model import TopicModel
from textimate.scale.columns import Measures, named, renamed_apart, training_marks
from textimate.studies.analysis.corpus import Corpus, Glance, at_a_glance, read_corpus
from textimate.studies.analysis.measuring import (
    Scored,
    corrected_comparison,
    predictors,
    score_corpus,
    sources_for,
)
from textimate.studies.analysis.portraits import Portrait, has_emotions, portrait, topic_model
from textimate.studies.analysis.wording import Wording, content_words, describe_wording
from textimate.studies.breakdown import breakdown
from textimate.studies.emotion_segments import AuthorSegments, author_segments
from textimate.studies.periods import Period


@dataclass(frozen=True)
class Analysis(Result):
    """`table` holds the means of every score, and `scores` the data with each text's scores."""

    corpus: Glance
    portraits: Mapping[str, Portrait]
    """By measure, and before those by column of human codes."""
    authors: AuthorSegments | None
    wording: Wording
    measures: Mapping[str, Mapping[str, Any]]
    scored: pl.DataFrame = field(repr=False)
    given: Frame = field(default=None, repr=False)
    """The data if it came as pandas, so that its index, column names and types come back untouched."""

    @property
    def scores(self) -> Frame:
        if self.given is None:
            return self.scored
        import pandas as pd

        added = to_pandas(self.scored[:, self.given.shape[1] :])
        return pd.concat([self.given.reset_index(drop=True), added], axis=1).set_axis(self.given.index)

    def tidy(self) -> pl.DataFrame:
        tables = [
            one.tidy().select(pl.lit(name).alias("measure"), pl.all(), corrected=one.corrected)
            for name, shown in self.portraits.items()
            if (one := shown.comparison).means
        ]
        return pl.concat(tables, how="diagonal") if tables else pl.DataFrame()

    def files(self) -> dict[str, Any]:
        return {"scores.csv": self.scored, **(self.authors.files() if self.authors else {})}

    def sections(self) -> list[Section]:
        lead, *measured = (section for one in self.portraits.values() for section in one.sections())
        authors = self.authors.sections() if self.authors else []
        return [lead, self.corpus.section(), *measured, *authors, *self.wording.sections(), self._methods()]

    def report(self, out: PathLike) -> Path:
        """Write report.html, results.json, scores.csv and the tables into a folder."""
        from textimate.studies.folder import write_report

        return write_report(self, out, title="Text analysis")

    def describe(self) -> str:
        """The methods paragraph."""
        corrected = any(one.comparison.corrected for one in self.portraits.values())
        grouped = self.corpus.groups is not None
        steps = [
            f"We analysed {self.corpus.counts['texts']:,} texts with textimate.",
            *(one["method"] for one in self.measures.values()),
            "Means have 95% intervals (Wilson's for shares).",
            "Groups were compared by Brown and Forsythe's (1974) test with Mehrotra's (1997) correction."
            * grouped,
            "Pairs were compared by Welch's t test, and a group of under 100 texts and under half the "
            "largest was given at least the pooled variance." * (grouped and not self.corpus.clustered),
            "Standard errors allow for clusters." * self.corpus.clustered,
            "Means of human codes were estimated from the coded texts and a measure together, by "
            "design-based supervised learning (Egami et al. 2023)." * corrected,
        ]
        return " ".join(filter(None, steps))

    def _methods(self) -> Section:
        prints = [
            {"name": name, "measure": one["measure"], "fingerprint": one["fingerprint"]}
            for name, one in self.measures.items()
        ]
        return Section(
            "Methods", verbatim={"For a paper": self.describe()}, tables={"Measures": pl.DataFrame(prints)}
        )


@keeps_frame_kind
def analyze(
    data: Frame,
    *,
    text: str,
    by: str | None = None,
    time: str | None = None,
    period: Period = "auto",
    cluster: str | None = None,
    measures: Measures = (),
    human: str | Sequence[str] | Mapping[str, str] = (),
    probability: str | None = None,
    author: str | None = None,
    topics: int | None = None,
) -> Analysis:
    """Measure every text's sentiment, emotions, topics and any `measures`; compare groups and periods.

    `human` names columns of human codes, null where not coded, or maps each to the measure or score that
    it checks. Their comparisons are corrected for that measure's error. `author` adds segments of authors
    by their emotions, and is the `cluster` unless you name another. `topics` is their number, or 0 for none.
    """
    table = as_frame(data)
    parts = breakdown(table, by=by, time=time, period=period, cluster=cluster or author)
    corpus = read_corpus(table, text, parts)
    chosen = named(measures)
    measured = _with_defaults(chosen, corpus, topics)
    scored = {name: score_corpus(measured[name], corpus) for name in steps("Measuring", list(measured))}
    corrected = {
        f"human {code}": Portrait(
            corrected_comparison(table, corpus, code, predictors(source, scored, corpus), probability)
        )
        for code, source in sources_for(human, scored, default=next(reversed(chosen), "sentiment")).items()
    }
    emotions = next((one.scores for one in scored.values() if has_emotions(one)), None)
    segments = None
    if author is not None and emotions is not None:
        segments = author_segments(emotions, column(table, author), period=parts.periods)
    return Analysis(
        corpus=at_a_glance(corpus),
        portraits=corrected | {name: portrait(name, one, corpus) for name, one in scored.items()},
        authors=segments,
        wording=describe_wording(corpus, content_words(corpus)),
        measures={name: provenance(one.measure) for name, one in scored.items()},
        scored=_with_scores(table, corpus, scored),
        given=data.copy() if is_pandas(data) else None,
    )


def _with_defaults(chosen: Mapping[str, Any], corpus: Corpus, topics: int | None) -> dict[str, Any]:
    """Sentiment, the user's measures, emotions and topics. A user's own of one of these kinds replaces it."""

    def lacks(name: str, kind: type) -> bool:
        return name not in chosen and not any(isinstance(measure, kind) for measure in chosen.values())

    return {
        **({"sentiment": Sentiment()} if lacks("sentiment", Sentiment) else {}),
        **chosen,
        **({"emotions": Emotions()} if lacks("emotions", Emotions) else {}),
        **(topic_model(corpus, topics) if lacks("topics", TopicModel) else {}),
    }


def _with_scores(table: pl.DataFrame, corpus: Corpus, scored: Mapping[str, Scored]) -> pl.DataFrame:
    for name, one in scored.items():
        scores = renamed_apart(one.scores, name, table.columns)
        table = table.with_columns(*scores, *training_marks(one.measure, corpus.texts, scores))
    return table
