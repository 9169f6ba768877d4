"""A fitted topic model, laid out for a reader who has to name the topics and judge them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix

from textimate.core.errors import TextimateError
from textimate.core.frames import Array, Texts, as_texts
from textimate.core.notices import count_of
from textimate.core.results import Result
from textimate.core.sections import Section
from textimate.measures.topics import quality
from textimate.measures.topics.corpus import Corpus, is_matrix, row_hashes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from textimate.measures.topics.model import TopicModel

_TYPICAL_TEXTS = 5
_SAME_TOPIC = 0.85
_CHARTED = 40
_FLAGS = {
    "tiny": "almost no text is about it",
    "background": "its words are those of the corpus as a whole",
    "incoherent": "its top words rarely occur together",
    "boilerplate": "most of it comes from copies of one text",
    "duplicate": "another topic has nearly the same words",
}


@dataclass(frozen=True)
class TopicSummary(Result):
    """`table` has a row for each topic. `typical` has each topic's texts, and `words` its top terms."""

    topics: pl.DataFrame = field(repr=False)
    words: pl.DataFrame
    typical: pl.DataFrame
    n_texts: int
    n_without_shares: int
    model: TopicModel

    def tidy(self) -> pl.DataFrame:
        return self.topics

    @property
    def labels(self) -> dict[str, str]:
        """For each topic, a short label for charts: the user's name for it, or its number and top terms."""
        return {
            name: f"{number + 1}: {', '.join(terms.split(', ')[:3])}"
            if name == f"topic_{number + 1}"
            else name
            for number, (name, terms) in enumerate(self.topics["topic", "top_terms"].iter_rows())
        }

    def sections(self) -> list[Section]:
        largest = self.topics.sort("share", descending=True, maintain_order=True).head(3)
        listed = "; ".join(
            f"{self.labels[name]} ({share:.0%})" for name, share in largest["topic", "share"].rows()
        )
        notes = [
            "A topic is a group of words that tend to occur together, and its share is its average part of a "
            "text. Read a topic's typical texts before you name it. Coherence runs from -1 to 1, and is "
            "above 0 when the top words occur together more than by chance. Exclusivity is near 1 when no "
            "other topic uses them."
        ]
        if self.n_without_shares:
            notes.append(
                f"{count_of(self.n_without_shares, 'text')} had no words to go by, and got no shares."
            )
        return [
            Section(
                "Topics",
                f"{count_of(self.n_texts, 'text')} were sorted into {self.topics.height} topics. "
                f"The largest are topic {listed}.",
                [self._chart],
                {"Topics": self.topics},
                notes=notes,
                cautions=self._cautions(),
                details=[self._page(row) for row in self.topics.iter_rows(named=True)],
            )
        ]

    def _cautions(self) -> list[str]:
        flagged = {
            reason: self.topics.filter(pl.col("flag").str.starts_with(flag))["topic"].to_list()
            for flag, reason in _FLAGS.items()
        }
        return [
            f"Check {', '.join(names)} before use: {reason}." for reason, names in flagged.items() if names
        ]

    def _chart(self) -> Figure:
        from textimate.core.charts import bar_chart

        shown = self.topics.sort("share", descending=True, maintain_order=True).head(_CHARTED)
        labels = self.labels
        return bar_chart(
            [labels[name] for name in shown["topic"]],
            (100 * shown["share"]).to_list(),
            "Average share of a text (%)",
        )

    def _page(self, row: dict[str, object]) -> Section:
        name = str(row["topic"])
        words, typical = (table.filter(topic=name).drop("topic") for table in (self.words, self.typical))
        lists = {
            "probability": "Most used",
            "frex": "Most distinctive (FREX)",
            "lift": "Most concentrated (lift)",
        }
        verbatim = {caption: ", ".join(words[by].drop_nulls()) for by, caption in lists.items()}
        flag = f", {row['flag']}" if row["flag"] else ""
        return Section(
            f"{self.labels[name]} ({row['share']:.0%}{flag})",
            tables={f"Typical texts of {name}": typical},
            verbatim=verbatim,
        )


def summarize(model: TopicModel, texts: Texts, shares: Array) -> TopicSummary:
    counts = model.counts(texts)
    strings = texts.texts if isinstance(texts, Corpus) else None if is_matrix(texts) else as_texts(texts)
    filled = np.flatnonzero(~np.isnan(shares[:, 0]))
    if not len(filled):
        raise TextimateError("None of these texts holds a term that the model knows.")
    some, their_shares = counts[filled], shares[filled]
    copies = np.unique(row_hashes(some), return_inverse=True)[1]
    coherence = quality.coherence(model.topic_terms_, some)
    leading = quality.leading_terms(model.topic_terms_, 7)
    topics = pl.DataFrame(
        {
            "topic": model.names_,
            "top_terms": [", ".join(model.vocabulary_[term] for term in terms) for terms in leading],
            "share": their_shares.mean(axis=0),
            "coherence": coherence,
            "exclusivity": quality.top_exclusivity(model.topic_terms_),
            "flag": pl.Series(_flags(model, coherence, their_shares, copies), dtype=pl.String),
        }
    )
    words = model.top_terms(15)["topic", "rank"].with_columns(
        model.top_terms(15, by)["term"].alias(by) for by in ("probability", "frex", "lift")
    )
    topic, place = _typical(some, their_shares, copies)
    typical = pl.DataFrame(
        {"topic": topics["topic"].gather(topic), "row": filled[place], "share": their_shares[place, topic]}
    )
    if strings is not None:
        typical = typical.with_columns(text=strings.gather(filled[place]))
    return TopicSummary(topics, words, typical, len(filled), len(shares) - len(filled), model)


def _typical(counts: csr_matrix, shares: Array, copies: Array) -> tuple[Array, Array]:
    """Topics, and the texts with most of each. One or two words are weak evidence, so short texts yield."""
    rows = np.unique(copies, return_index=True)[1]
    distinct = np.diff(counts.indptr)[rows]
    evidence = distinct / (distinct + min(np.median(distinct), 20) / 2)
    best = rows[quality.top_columns(shares[rows].T * evidence, _TYPICAL_TEXTS)]
    topics, best = np.repeat(np.arange(len(best)), best.shape[1]), best.ravel()
    above_average = shares[best, topics] >= shares.mean(axis=0)[topics]
    return topics[above_average], best[above_average]


def _flags(model: TopicModel, coherence: Array, shares: Array, copies: Array) -> list[str | None]:
    """The first reason, if any, to doubt each topic."""
    topics, k = model.topic_terms_, len(model.names_)
    similar = np.tril(quality.cosines(topics, topics), -1)
    # A topic that is most of the corpus resembles the whole of it, so each is compared with the rest.
    rest = (model.sizes_ * (1 - np.eye(k))) @ topics
    like_the_rest = np.diag(quality.cosines(topics, rest)) > 0.9
    repeated = np.bincount(copies) >= 5
    from_one_text = np.array(
        [(np.bincount(copies, share) * repeated).max() / share.sum() for share in shares.T]
    )
    flags: list[str | None] = []
    for topic in range(k):
        found = {
            "tiny": model.sizes_[topic] < 0.05 / k,
            f"duplicate of {model.names_[similar[topic].argmax()]}": similar[topic].max() > _SAME_TOPIC,
            "background": like_the_rest[topic],
            "boilerplate": from_one_text[topic] > 0.4 and len(repeated) > 10 * k,
            "incoherent": coherence[topic] < -0.2 and topics.shape[1] >= 10 * k,
        }
        flags.append(next((flag for flag, applies in found.items() if applies), None))
    return flags
