"""Which topics split or merge from one model to the next."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from textimate.core.frames import Array
from textimate.measures.topics.corpus import Corpus
from textimate.measures.topics.model import TopicModel
from textimate.measures.topics.quality import top_columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ENTRIES = 100_000
_PARENT_SHARE = 0.25


def lineage(models: Sequence[TopicModel], corpus: Corpus) -> pl.DataFrame:
    """For each topic, the topics of the model before it that gave it a quarter of its tokens, or else most.

    `change` is "merge" for a topic with several such parents, "split" for one of several that a parent leads
    to, "same" for a parent's only heir, and "new" for one that gathers a little from many.
    """
    some = corpus.take(np.flatnonzero(corpus.filled)[:: corpus.counts.nnz // _MOST_ENTRIES + 1])
    chances = [_token_chances(model, some) for model in models]
    rows: list[tuple[object, ...]] = [
        (len(models[0].names_), name, label, None, None, None) for name, label in _labels(models[0])
    ]
    for (before, after), (earlier, later) in zip(pairwise(models), pairwise(chances), strict=True):
        flow = (earlier.T * some.counts.data) @ later
        flow /= flow.sum(axis=0)
        linked = flow >= _PARENT_SHARE
        for topic, (name, label) in enumerate(_labels(after)):
            parents = [parent for parent in np.argsort(-flow[:, topic]) if linked[parent, topic]]
            change = "merge" if len(parents) > 1 else "new" if not parents else "same"
            change = "split" if change == "same" and linked[parents[0]].sum() > 1 else change
            rows += [
                (len(after.names_), name, label, before.names_[parent], flow[parent, topic], change)
                for parent in parents or [flow[:, topic].argmax()]
            ]
    schema = {"k": pl.Int64, "topic": pl.String, "top_terms": pl.String, "parent": pl.String}
    return pl.DataFrame(rows, schema | {"from_parent": pl.Float64, "change": pl.String}, orient="row")


def lineage_chart(table: pl.DataFrame) -> Figure:
    """One column for each number of topics, with each topic placed near its parents."""
    from textimate.core.charts import COLORS, MUTED, chart

    colors = {"same": MUTED, "split": COLORS[0], "merge": COLORS[1], "new": COLORS[2]}
    levels = table.partition_by("k", maintain_order=True)
    with chart(width=max(7.5, 1.45 * len(levels)), height=1.2 + 0.2 * levels[-1]["k"][0]) as figure:
        axes = figure.subplots()
        before: dict[str, float] = {}
        for column, level in enumerate(levels):
            near = level.with_columns(near=pl.Series([before.get(parent, 0.0) for parent in level["parent"]]))
            topics = near.group_by("topic", maintain_order=True).agg(pl.col("near", "top_terms").first())
            topics = topics.sort("near", maintain_order=True)
            heights = {name: (place + 0.5) / topics.height for place, name in enumerate(topics["topic"])}
            for name, terms in topics["topic", "top_terms"].iter_rows():
                label = terms if len(terms) <= 19 else terms[:18] + "…"
                axes.text(column, heights[name], label, ha="center", va="center", fontsize=7)
            for row in level.drop_nulls("parent").iter_rows(named=True):
                ends = before[row["parent"]], heights[row["topic"]]
                axes.plot(
                    (column - 0.65, column - 0.35),
                    ends,
                    color=colors[row["change"]],
                    lw=2 * row["from_parent"],
                )
            before = heights
        for change, color in colors.items():
            axes.plot([], [], color=color, label=change)
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4)
        axes.set(xlim=(-0.5, len(levels) - 0.5), ylim=(1, 0), yticks=[], xlabel="Number of topics")
        axes.set_xticks(range(len(levels)), [level["k"][0] for level in levels])
        axes.grid(visible=False)
    return figure


def _labels(model: TopicModel) -> list[tuple[str, str]]:
    tops = top_columns(model.topic_terms_, 3)
    return [
        (name, ", ".join(model.vocabulary_[term] for term in top))
        for name, top in zip(model.names_, tops, strict=True)
    ]


def _token_chances(model: TopicModel, corpus: Corpus) -> Array:
    """For each entry of the count matrix, the chance of each topic."""
    entries = corpus.counts.tocoo()
    weights = model.shares(corpus)[entries.row] * model.topic_terms_.T[entries.col]
    return weights / weights.sum(axis=1, keepdims=True)
