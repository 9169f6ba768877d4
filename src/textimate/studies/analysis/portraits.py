"""The measures that have sections of their own in a report: emotions and topics."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from textimate.core.contract import DEFAULT_SEED
from textimate.core.errors import TextimateError
from textimate.core.notices import collected_notices, notice
from textimate.core.results import Result
from textimate.core.sections import Section
from textimate.measures.emotions.measure import Emotions
from textimate.measures.emotions.theory import EMOTIONS
from textimate.measures.topics.lda import LDA
from textimate.measures.topics.model import TopicModel
from textimate.measures.topics.reading import summarize
from textimate.studies.analysis.corpus import Corpus
from textimate.studies.analysis.measuring import Scored, plain_comparison
from textimate.studies.comparison import UNCHECKED, ScoreComparison
from textimate.studies.emotions import EmotionProfile, emotion_profile
from textimate.text.forms import stop_words
from textimate.text.language import likely_stop_words
from textimate.text.tokenizer import Tokenizer

_FEWEST_FOR_TOPICS, _MOST_FOR_TOPICS, _MOST_TOKENS = 100, 50_000, 2_000_000


@dataclass(frozen=True)
class Portrait:
    """What a report says about one measure."""

    comparison: ScoreComparison
    summary: Result | None = None

    def sections(self) -> list[Section]:
        if self.summary is None:
            return self.comparison.sections()
        first, *rest = self.summary.sections()
        if not isinstance(self.summary, EmotionProfile):
            return [first, *rest, *(self.comparison.sections() if self.comparison.divides else [])]
        cautions, notes = [*self.comparison.cautions, *first.cautions], [UNCHECKED, *first.notes]
        details = [*first.details, *self.comparison.differences()]
        return [replace(first, cautions=cautions, notes=notes, details=details), *rest]


def portrait(name: str, scored: Scored, corpus: Corpus) -> Portrait:
    measure, scores, parts = scored.measure, scored.scores, corpus.breakdown
    if isinstance(measure, TopicModel):
        topics = summarize(measure, corpus.texts, scores[measure.names_].to_numpy())
        labelled = replace(scored, scores=scores.rename(topics.labels))
        return Portrait(plain_comparison(f"{name} compared", labelled, corpus), topics)
    comparison = plain_comparison(name, scored, corpus)
    if has_emotions(scored):
        wheel = emotion_profile(scores, group=parts.groups, period=parts.periods, cluster=parts.clusters)
        return Portrait(comparison, wheel)
    return Portrait(comparison)


def has_emotions(scored: Scored) -> bool:
    scores = scored.scores
    return isinstance(scored.measure, Emotions) and all(
        e in scores.columns and scores[e].count() for e in EMOTIONS
    )


def topic_model(corpus: Corpus, k: int | None) -> Mapping[str, LDA]:
    """LDA fitted to the texts, or to a sample of very many. Unasked, only where there are enough."""
    rows = np.flatnonzero(corpus.tokens.lengths)
    if k == 0 or (k is None and len(rows) < _FEWEST_FOR_TOPICS):
        return {}
    tokenizer = None
    if corpus.foreign.mean() > 0.05:
        stops = stop_words() | likely_stop_words(corpus.tokens.take(corpus.foreign))
        tokenizer = Tokenizer(stop_words=stops, numbers=False)
    size = min(_MOST_FOR_TOPICS, max(len(rows) * _MOST_TOKENS // len(corpus.tokens.ids), 2_000))
    if sampled := size < len(rows):
        rows = np.sort(np.random.default_rng(DEFAULT_SEED).choice(rows, size, replace=False))
    try:
        with collected_notices():  # Scoring repeats them, with counts for all the texts.
            model = LDA(k, tokenizer=tokenizer).fit(corpus.texts.gather(rows))
    except TextimateError as error:
        if k is not None:
            raise
        notice(f"The report has no topics. {error}")
        return {}
    if sampled:
        notice(f"The topics were learned from {size:,} texts drawn at random, and then scored on all.")
    return {"topics": model}
