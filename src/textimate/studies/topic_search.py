"""Choosing the number of topics."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array, Frame, Texts, as_series
from textimate.core.notices import collected_notices, count_of
from textimate.core.progress import progress
from textimate.core.results import Result, keeps_frame_kind
from textimate.core.sections import Section
from textimate.measures.topics import quality
from textimate.measures.topics.corpus import Corpus, row_hashes, sensible_k
from textimate.measures.topics.covariates import one_row_each
from textimate.measures.topics.lda import LDA
from textimate.measures.topics.lineage import lineage, lineage_chart
from textimate.measures.topics.model import TopicModel, check_count

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FEWEST_TEXTS = 30
_FOLDS = 5
_MOST_TOKENS = 1_000_000
_LADDER = (2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40)
_MOST_TRIED = 7
_CRITERIA = {
    "perplexity": "Perplexity (lower is better)",
    "coherence": "Coherence",
    "exclusivity": "Exclusivity",
    "stability": "Stability",
}


@dataclass(frozen=True)
class TopicSearch(Result):
    """`table` has a row for each number of topics, and `k` is the suggested one."""

    criteria: pl.DataFrame = field(repr=False)
    k: int
    lineage: pl.DataFrame
    runs: int
    n_texts: int
    models: Mapping[int, TopicModel] = field(repr=False)
    """For each number, the model of the first run, which saw four fifths of the texts."""

    def tidy(self) -> pl.DataFrame:
        return self.criteria

    def sections(self) -> list[Section]:
        tried = self.criteria["k"].to_list()
        stability = self.criteria.filter(k=self.k)["stability"][0]
        notes = [
            f"Each number was fitted {self.runs} times to {count_of(self.n_texts, 'text')}, with another "
            "seed and another fifth of them held out. Perplexity is the surprise at held-out words. "
            "Stability is the mean cosine between the matched topics of two runs, where 1 is identical.",
            "No statistic gives the one right number. Read the topics of the neighbouring numbers too, and "
            "report whether your conclusions hold there.",
        ]
        cautions = [f"The topics change much from run to run (stability {stability:.2f})."] * (
            stability < 0.7
        )
        changes = Section(
            "Which topics split or merge",
            charts=[lambda: lineage_chart(self.lineage)],
            tables={"Topic lineage": self.lineage},
        )
        return [
            Section(
                "Number of topics",
                f"Of {', '.join(map(str, tried))}, the suggestion is {self.k}: the fewest topics that "
                "predict unseen texts about as well as any other number whose topics are stable and coherent."
                + " It is the most that were tried, so more may do better."
                * (self.k == tried[-1]),
                [self._chart],
                {"Number of topics": self.criteria},
                notes=notes,
                cautions=cautions,
                details=[changes],
            )
        ]

    def _chart(self) -> Figure:
        from textimate.core.charts import COLORS, chart

        with chart(height=2.3) as figure:
            for axes, (name, title) in zip(figure.subplots(1, 4), _CRITERIA.items(), strict=True):
                axes.axvline(self.k, color=COLORS[1], lw=0.9)
                axes.plot(self.criteria["k"].to_numpy(), self.criteria[name].to_numpy(), "o-", ms=3)
                axes.set_title(title, fontsize=8.5)
                axes.locator_params(axis="x", integer=True, nbins=4)
            figure.supxlabel("Number of topics", fontsize=9.5)
        return figure


@keeps_frame_kind
def search_topics(
    texts: Texts,
    ks: Iterable[int] | None = None,
    *,
    model: TopicModel | None = None,
    runs: int = 3,
    y: Any = None,
    data: Frame = None,
) -> TopicSearch:
    """Compare numbers of topics by held-out perplexity, coherence, exclusivity and stability.

    `model` gives the kind and the settings, by default `LDA()`; `y` and `data` go to its `fit`. With no
    `ks`, the size of the corpus suggests them. A corpus of over a million tokens is sampled down to that.
    """
    check_count("runs", runs, least=2, most=_FOLDS)
    template = model or LDA()
    corpus = template.corpus(texts)
    folds = _folds(corpus, template.seed)
    rows = np.flatnonzero(folds >= 0)
    tried = candidates(corpus, template) if ks is None else _checked(ks)
    n_texts = len(folds)
    given: dict[str, Any] = {} if data is None else {"data": one_row_each(data, n_texts)}
    given |= {} if y is None else {"y": one_row_each(as_series(y).to_frame(), n_texts).to_series()}

    criteria, models = [], {}
    with progress("Comparing numbers of topics", len(tried) * runs) as advance, collected_notices():
        for k in tried:
            fits, perplexities = [], []
            for run in range(runs):
                seen, unseen = rows[folds[rows] != run], rows[folds[rows] == run]
                fit: Any = template.unfitted().set_params(k=k, seed=template.seed + run)
                fits.append(
                    fit.fit(corpus.take(seen), **{name: value[seen] for name, value in given.items()})
                )
                perplexities.append(_perplexity(fit, corpus, seen, unseen))
                advance(1)
            criteria.append(
                {
                    "k": k,
                    "perplexity": np.exp(np.log(perplexities).mean()),
                    **_judged(fits, corpus.take(rows)),
                }
            )
            models[k] = fits[0]
    table = pl.DataFrame(criteria)
    return TopicSearch(
        table, _suggested(table), lineage(list(models.values()), corpus.take(rows)), runs, len(rows), models
    )


def candidates(corpus: Corpus, model: TopicModel) -> list[int]:
    """Some numbers around the one that the corpus's size suggests."""
    named = len(getattr(model, "seed_words", None) or ())
    middle = max(sensible_k(corpus.counts), named + 1)
    most = min(
        max(2 * middle, 8), len(np.unique(row_hashes(corpus.counts))) // 5, len(corpus.vocabulary) // 3
    )
    found = [k for k in _LADDER if max(middle // 4, named + 1) <= k <= most] or [middle]
    places = np.linspace(0, len(found) - 1, min(len(found), _MOST_TRIED)).round().astype(int)
    return [found[place] for place in places]


def can_search(corpus: Corpus) -> bool:
    return len(np.unique(row_hashes(corpus.counts[corpus.filled]))) >= FEWEST_TEXTS


def _checked(ks: Iterable[int]) -> list[int]:
    numbers = list(ks) if isinstance(ks, Iterable) else []
    if not numbers:
        raise TextimateError("Give the numbers of topics to compare as a list, such as [5, 10, 20].")
    for k in numbers:
        check_count("The number of topics", k, least=2)
    return sorted({int(k) for k in numbers})


def _folds(corpus: Corpus, seed: int) -> Array:
    """Each text's fold, or -1 if it is left out. Copies share a fold, lest they flatter the fit."""
    if not can_search(corpus):
        raise TextimateError(
            f"Comparing numbers of topics needs at least {FEWEST_TEXTS} different texts with words. Choose "
            "one number."
        )
    distinct, copies = np.unique(row_hashes(corpus.counts), return_inverse=True)
    places = np.random.default_rng(seed).permutation(len(distinct))[copies]
    sampled = places < max(len(distinct) * _MOST_TOKENS / corpus.counts.sum(), 1_000)
    return np.where(corpus.filled & sampled, places % _FOLDS, -1)


def _perplexity(model: TopicModel, corpus: Corpus, seen: Array, unseen: Array) -> float:
    """A term that the fit never met says nothing about its topics."""
    known = corpus.counts[seen].getnnz(axis=0) > 0
    return model.perplexity(corpus.counts[unseen].multiply(known).tocsr())


def _judged(fits: Sequence[TopicModel], corpus: Corpus) -> dict[str, float]:
    topics = [fit.topic_terms_ for fit in fits]
    return {
        "coherence": float(np.mean([quality.coherence(one, corpus.counts) for one in topics])),
        "exclusivity": float(np.mean([quality.top_exclusivity(one) for one in topics])),
        "stability": float(np.mean([quality.matched(*pair)[1] for pair in combinations(topics, 2)])),
    }


def _suggested(criteria: pl.DataFrame) -> int:
    """Perplexity goes on falling as topics are added, so it only chooses among the numbers that read well."""
    stability, coherence, perplexity = pl.col("stability"), pl.col("coherence"), pl.col("perplexity")
    stable = criteria.filter(stability >= pl.min_horizontal(0.75, stability.max() - 0.05))
    sound = stable.filter(coherence >= pl.min_horizontal(0.05, coherence.max() - 0.05))
    return int(sound.filter(perplexity <= 1.01 * perplexity.min())["k"][0])
