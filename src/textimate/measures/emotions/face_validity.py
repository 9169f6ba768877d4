"""The paper's check that needs no raters: do the words predict the emojis that the writers chose?"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.notices import count_of
from textimate.core.results import Result
from textimate.core.sections import Section
from textimate.measures.emotions.emoji_labels import has_words, own_emojis, ranks_of
from textimate.measures.emotions.scoring import Scorer
from textimate.measures.emotions.theory import EMOJIS
from textimate.measures.emotions.wording import without_emojis

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CHANCE = (len(EMOJIS) + 1) // 2
_FEW_TEXTS = 100


@dataclass(frozen=True)
class FaceValidity(Result):
    """`table` has a row for each emoji in each text, with its `rank` of 151 and the top prediction."""

    texts: int
    unchecked: int
    """Texts that are missing, or lack either words or one of the 151 emojis."""
    median_rank: float
    top_five: float
    median_rank_by_frequency: float
    """What ranking the emojis by their use in these very texts would reach, without reading a word."""
    by_emoji: pl.DataFrame
    ranks: pl.DataFrame = field(repr=False)

    def tidy(self) -> pl.DataFrame:
        return self.ranks

    def sections(self) -> list[Section]:
        cautions = {
            f"Only {count_of(self.texts, 'text')} could be checked, so these figures are rough.": (
                self.texts < _FEW_TEXTS
            ),
            "That is little better than chance, so the model may not suit these texts.": (
                self.median_rank > 0.75 * CHANCE
            ),
        }
        return [
            Section(
                "Face validity",
                f"The writers' own emojis had a median rank of {self.median_rank:g} "
                f"among the 151 predicted from their words, where chance gives {CHANCE}. "
                f"The top five held {self.top_five:.0%} of them.",
                charts=[self._chart],
                tables={"Rank of each emoji": self.by_emoji},
                cautions=[caution for caution, applies in cautions.items() if applies],
                notes=[
                    f"Checked: {count_of(self.texts, 'text')}. Without words or one of the 151 "
                    f"emojis: {self.unchecked:,}.",
                    f"Always guessing these texts' commonest emojis gives {self.median_rank_by_frequency:g}. "
                    "That guess can win where a few emojis dominate, which Stage I cannot know.",
                ],
            )
        ]

    def _chart(self) -> Figure:
        from textimate.core import charts

        places = np.arange(1, len(EMOJIS) + 1)
        found = np.searchsorted(np.sort(self.ranks["rank"].to_numpy()), places, "right") / self.ranks.height
        with charts.chart(height=3.2) as figure:
            axes = figure.subplots()
            axes.plot(places, 100 * found, label="Predicted from the words")
            axes.plot(places, 100 * places / len(EMOJIS), "--", color=charts.MUTED, label="Chance")
            axes.set(xlabel="Number of top predictions", ylabel="Writers' emojis among them (%)")
            axes.legend(loc="lower right")
        return figure


def face_validity(scorer: Scorer, texts: pl.Series) -> FaceValidity:
    holds = own_emojis(texts)
    checked = np.flatnonzero(holds.any(axis=1) & has_words(texts))
    if not len(checked):
        raise TextimateError(
            "No text has both words and one of the 151 emojis, so there is nothing to check."
        )
    passages = scorer.passages(without_emojis(texts.gather(checked)))
    scores = passages.mean(scorer.each(passages.texts, lambda reading: reading.emoji_scores))
    rows, emojis = np.nonzero(holds[checked])
    ranks = ranks_of(scores, rows, emojis)
    by_frequency = ranks_of(holds[checked].sum(axis=0, keepdims=True), np.zeros_like(rows), emojis)
    listed = pl.Series(EMOJIS)
    predicted = listed.gather(scores.argmax(axis=1)[rows])
    table = pl.DataFrame(
        {"row": checked[rows], "emoji": listed.gather(emojis), "rank": ranks, "predicted": predicted}
    )
    by_emoji = table.group_by("emoji").agg(texts=pl.len(), median_rank=pl.col("rank").median())
    return FaceValidity(
        texts=len(checked),
        unchecked=len(texts) - len(checked),
        median_rank=float(np.median(ranks)),
        top_five=float(np.mean(ranks <= 5)),
        median_rank_by_frequency=float(np.median(by_frequency)),
        by_emoji=by_emoji.sort("texts", "emoji", descending=[True, False]),
        ranks=table,
    )
