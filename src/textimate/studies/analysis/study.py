"""`analyze`: from a table to measures, group differences and a report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from textimate.core.contract import provenance
from textimate.core.disk import PathLike
from textimate.core.frames import Frame, as_frame, column, to_pandas
from textimate.core.results import Result, keeps_frame_kind
from textimate.core.sections import Section
from textimate.measures.emotions.measure import Emotions
from textimate.measures.emotions.theory import EMOTIONS
from textimate.measures.sentiment import Sentiment
from textimate.scale.columns import Measures, named, renamed_apart, training_marks
from textimate.studies.analysis.corpus import Corpus, Glance, at_a_glance, read_corpus
from textimate.studies.analysis.measuring import (
    Scored,
    corrected_comparison,
    plain_comparison,
    predictors,
    score_corpus,
    sources_for,
)
from textimate.studies.analysis.wording import Wording, content_words, describe_wording
from textimate.studies.breakdown import Breakdown, breakdown
from textimate.studies.comparison import UNCHECKED, ScoreComparison
from textimate.studies.emotion_segments import author_segments
from textimate.studies.emotions import emotion_profile
from textimate.studies.periods import Period


@dataclass(frozen=True)
class Analysis(Result):
    """`table` holds the means of every score, and `scores` the data with each text's scores."""

    corpus: Glance
    comparisons: Mapping[str, ScoreComparison]
    wording: Wording
    measures: Mapping[str, Mapping[str, Any]]
    extras: Mapping[str, Result]
    scored: pl.DataFrame = field(repr=False)
    index: object = field(default=None, repr=False)
    """The pandas index of the data, if it had one."""

    @property
    def scores(self) -> Frame:
        return self.scored if self.index is None else to_pandas(self.scored).set_axis(self.index)

    def tidy(self) -> pl.DataFrame:
        tables = [
            one.tidy().with_columns(corrected=one.corrected) for one in self.comparisons.values() if one.means
        ]
        return pl.concat(tables, how="diagonal") if tables else pl.DataFrame()

    def files(self) -> dict[str, Any]:
        return {name: file for extra in self.extras.values() for name, file in extra.files().items()} | {
            "scores.csv": self.scored
        }

    def sections(self) -> list[Section]:
        measured: list[Section] = []
        for name, comparison in self.comparisons.items():
            if name in self.extras:
                first, *rest = self.extras[name].sections()
                more = {
                    "notes": [UNCHECKED, *first.notes],
                    "details": [*first.details, *comparison.details()[:1]],
                }
                measured += [replace(first, cautions=[*comparison.cautions, *first.cautions], **more), *rest]
            else:
                measured += comparison.sections()
        others = [
            s for name, extra in self.extras.items() if name not in self.comparisons for s in extra.sections()
        ]
        return [
            *measured[:1],
            self.corpus.section(),
            *measured[1:],
            *others,
            *self.wording.sections(),
            self._methods(),
        ]

    def report(self, out: PathLike) -> Path:
        """Write report.html, results.json, scores.csv and the tables into a folder."""
        from textimate.studies.folder import write_report

        return write_report(self, out, title="Text analysis")

    def describe(self) -> str:
        """The methods paragraph."""
        corrected = any(one.corrected for one in self.comparisons.values())
        steps = [
            f"We analysed {self.corpus.counts['texts']:,} texts with textimate.",
            *(one["method"] for one in self.measures.values()),
            "Means have 95% intervals (Wilson's for shares). Groups were compared by Welch's (1951) test, "
            "or by a Wald test with robust errors where there are clusters or human codes.",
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
) -> Analysis:
    """Measure every text's sentiment and emotions, and whatever `measures` add; compare groups and periods.

    `human` names columns of human codes, null where not coded, or maps each to the measure or score that
    it checks. Their comparisons are corrected for that measure's error. `author` adds segments of authors
    by their emotions, and is the `cluster` unless you name another.
    """
    table = as_frame(data)
    parts = breakdown(table, by=by, time=time, period=period, cluster=cluster or author)
    corpus = read_corpus(table, text, parts)
    chosen = named(measures)
    scored = {name: score_corpus(measure, corpus) for name, measure in _with_defaults(chosen).items()}

    sources = sources_for(human, scored, default=next(reversed(chosen), "sentiment"))
    comparisons = {
        f"human {code}": corrected_comparison(
            table, corpus, code, predictors(source, scored, corpus), probability
        )
        for code, source in sources.items()
    }
    comparisons |= {name: plain_comparison(name, one, corpus) for name, one in scored.items()}
    return Analysis(
        corpus=at_a_glance(corpus),
        comparisons=comparisons,
        wording=describe_wording(corpus, content_words(corpus)),
        measures={name: provenance(one.measure) for name, one in scored.items()},
        extras=_emotion_results(scored, parts, None if author is None else column(table, author)),
        scored=_with_scores(table, corpus, scored),
        index=getattr(data, "index", None),
    )


def _with_defaults(chosen: Mapping[str, Any]) -> dict[str, Any]:
    """Sentiment leads, then the user's measures, then emotions, unless the user's own replace them."""
    kinds = {type(measure) for measure in chosen.values()}
    first = {} if Sentiment in kinds or "sentiment" in chosen else {"sentiment": Sentiment()}
    last = {} if Emotions in kinds or "emotions" in chosen else {"emotions": Emotions()}
    return {**first, **chosen, **last}


def _emotion_results(
    scored: Mapping[str, Scored], parts: Breakdown, authors: pl.Series | None
) -> dict[str, Result]:
    """The wheel and the authors' segments, which stand in for the usual charts of such a measure."""
    results: dict[str, Result] = {}
    for name, one in scored.items():
        scores = one.scores
        if isinstance(one.measure, Emotions) and all(
            e in scores.columns and scores[e].count() for e in EMOTIONS
        ):
            results[name] = emotion_profile(
                scores, group=parts.groups, period=parts.periods, cluster=parts.clusters
            )
            if authors is not None:
                results["authors"] = author_segments(scores, authors, period=parts.periods)
    return results


def _with_scores(table: pl.DataFrame, corpus: Corpus, scored: Mapping[str, Scored]) -> pl.DataFrame:
    for name, one in scored.items():
        scores = renamed_apart(one.scores, name, table.columns)
        table = table.with_columns(*scores, *training_marks(one.measure, corpus.texts, scores))
    return table
