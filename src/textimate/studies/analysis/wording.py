"""What the texts say: common words and phrases, distinctive words, and typical texts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix

from textimate.core.frames import Array
from textimate.core.notices import collected_notices
from textimate.core.sections import Section
from textimate.represent.keyness import Keyness, keyness
from textimate.represent.terms import Terms
from textimate.studies.analysis.corpus import Corpus
from textimate.text.forms import stop_words
from textimate.text.language import likely_stop_words
from textimate.text.phrases import collocations
from textimate.text.tokens import Tokens

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN_GROUPS, _SHOWN_WORDS, _TYPICAL = 30, 15, 3
_NOT_CONTENT = r"^[\p{N}.,-]+$|@|://|^www\."


@dataclass(frozen=True)
class Wording:
    common: pl.DataFrame
    common_by_group: pl.DataFrame | None
    phrases: pl.DataFrame
    distinctive: Keyness | None
    typical: pl.DataFrame

    def sections(self) -> list[Section]:
        top = ", ".join(f'"{word}"' for word in self.common["term"].head(5))
        by_group = {} if self.common_by_group is None else {"Common words by group": self.common_by_group}
        common = Section(
            "Common words",
            f"The words in the most texts are {top}.",
            charts=[self._chart],
            tables=by_group,
            notes=["Stop words, numbers, handles and addresses are left out."],
            details=[
                Section("As tables", tables={"Common words": self.common, "Common phrases": self.phrases})
            ],
        )
        typical = Section(
            "Typical texts",
            tables={"Typical texts": self.typical},
            notes=[
                "These are nearest to the average of their group's words (cosine of TF-IDF vectors). "
                "Rows count from 1, as in scores.csv below its header."
            ],
        )
        return [common, *(self.distinctive.sections() if self.distinctive else []), typical]

    def _chart(self) -> Figure:
        from textimate.core.charts import chart, label_rows

        panels = [(self.common, "term", "texts", "Texts with the word")]
        panels += [(self.phrases, "phrase", "count", "Uses of the phrase")] * bool(self.phrases.height)
        with chart(height=3.6) as figure:
            for number, (table, label, value, axis) in enumerate(panels, start=1):
                axes, shown = figure.add_subplot(1, len(panels), number), table.head(_SHOWN_WORDS)
                axes.barh(range(shown.height), shown[value], height=0.7)
                label_rows(axes, shown[label].to_list(), width=24)
                axes.set_xlabel(axis)
        return figure


def content_words(corpus: Corpus) -> Tokens:
    """Without numbers, addresses and the stop words of each text's language."""
    tokens = corpus.tokens
    noise = (tokens.words.is_in(list(stop_words())) | tokens.words.str.contains(_NOT_CONTENT)).to_numpy()
    dropped = noise[tokens.ids]
    if corpus.foreign.any():
        listed = tokens.words.is_in(list(likely_stop_words(tokens.take(corpus.foreign)))).to_numpy()
        dropped |= listed[tokens.ids] & np.repeat(corpus.foreign, tokens.lengths)
    return tokens if dropped.all() else tokens.keep(~dropped)


def describe_wording(corpus: Corpus, words: Tokens) -> Wording:
    terms = Terms(weighting="tfidf", tf="log", normalize=True)
    vectors = terms.fit_transform(words)
    common = terms.frequencies().sort("texts", descending=True, maintain_order=True).drop("idf")
    phrases = collocations(words, min_count=3).sort("count", descending=True, maintain_order=True)
    groups, by_group, distinctive = corpus.breakdown.groups, None, None
    members = {"all": np.flatnonzero(~words.missing)}
    if groups is not None:
        shown = corpus.breakdown.largest_groups(_SHOWN_GROUPS, ~words.missing)
        members = {
            name: np.flatnonzero((groups == name).fill_null(False).to_numpy() & ~words.missing)
            for name in shown
        }
        presence = Terms(weighting="binary").fit_transform(words)
        tops = [_most_used(presence[rows], terms.terms_) for rows in members.values()]
        by_group = pl.DataFrame({"group": list(members), "words": tops})
        if len(shown) > 1:
            with collected_notices():  # The comparison has already counted the rows without a group.
                distinctive = keyness(words, groups, terms=Terms(max_terms=5_000), only=shown)
    typical = pl.concat(_typical(name, rows, vectors, corpus.texts) for name, rows in members.items())
    typical = typical.drop("group") if groups is None else typical
    return Wording(common.head(50), by_group, phrases.head(50), distinctive, typical)


def _most_used(presence: csr_matrix, terms: pl.Series) -> str:
    texts = np.asarray(presence.sum(axis=0)).ravel()
    top = np.argsort(-texts, kind="stable")[:10]
    return ", ".join(terms.gather(top[texts[top] > 0]))


def _typical(group: str, rows: Array, vectors: csr_matrix, texts: pl.Series) -> pl.DataFrame:
    own = vectors[rows]
    closeness = own @ np.asarray(own.sum(axis=0)).ravel()
    nearest = rows[np.argsort(-closeness, kind="stable")[:500]]
    table = pl.DataFrame({"group": [group] * len(nearest), "row": nearest + 1, "text": texts.gather(nearest)})
    return table.filter(pl.col("text").str.to_lowercase().is_first_distinct()).head(_TYPICAL)
