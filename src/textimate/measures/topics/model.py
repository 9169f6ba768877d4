"""What all topic models share: their input, their shares and the ways to read them."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix

from textimate.core.contract import DEFAULT_SEED, Measure
from textimate.core.errors import TextimateError, check_choice, suggest
from textimate.core.frames import Array, Frame, Texts, as_texts, like
from textimate.core.notices import count_of, notice
from textimate.core.results import keeps_frame_kind
from textimate.measures.topics import corpus as corpora
from textimate.measures.topics import quality
from textimate.measures.topics.corpus import Corpus
from textimate.measures.topics.inference import text_shares
from textimate.measures.topics.intrusion import Intrusion, intrusion_sheet
from textimate.measures.topics.starts import term_uses

if TYPE_CHECKING:
    from textimate.measures.topics.reading import TopicSummary
    from textimate.represent.terms import Terms
    from textimate.text.tokenizer import Tokenizer

Ranking = Literal["probability", "frex", "lift"]

MOST_TOPICS = 1_000
_MOST_CELLS = 200_000_000


class TopicModel(Measure):
    """Texts to one share for each topic. A text with no term that the model knows gets nulls.

    After `fit`: `topic_terms_` holds probabilities, topics by the terms of `vocabulary_`; `names_` the
    topics' names; `sizes_` their parts of all tokens; `iterations_` and `converged_` how the fit ended.
    """

    k: int | None
    tokenizer: Tokenizer | None
    terms: Terms | None
    iterations: int | None
    seed: int
    alpha_: Array

    def transform(self, texts: Texts) -> Frame:
        """The shares of each text, or of each row of a count matrix with the columns of `vocabulary_`."""
        self._check_fitted()
        return like(self._score(texts), texts)

    def corpus(self, texts: Texts, vocabulary: Sequence[str] | None = None) -> Corpus:
        """The counts that `fit` would work on. `fit` takes them too, which saves making them again."""
        if isinstance(texts, Corpus):
            return texts
        if corpora.is_matrix(texts):
            return corpora.from_matrix(texts, vocabulary)
        if vocabulary is not None:
            raise TextimateError("vocabulary names the columns of a count matrix. With texts, leave it out.")
        if self.terms is None:
            return corpora.from_texts(texts, self.tokenizer, self._phrases())
        if self.tokenizer is not None:
            raise TextimateError("Give the tokenizer inside terms, as in tx.Terms(tokenizer=...).")
        return corpora.from_terms(texts, self.terms)

    def counts(self, texts: Texts) -> csr_matrix:
        """Texts as the model sees them: counts of the terms in `vocabulary_`."""
        self._check_fitted()
        if isinstance(texts, Corpus) or corpora.is_matrix(texts):
            counts = texts.counts if isinstance(texts, Corpus) else corpora.as_counts(texts)
            if counts.shape[1] != len(self.vocabulary_):
                raise TextimateError(
                    f"The model has {len(self.vocabulary_):,} terms, but this matrix has "
                    f"{counts.shape[1]:,} columns. Count the new texts with the same terms."
                )
            return counts
        if self.terms_ is None:
            raise TextimateError(
                "This model was fitted on a count matrix, so it cannot know how texts became terms. "
                "Pass a matrix with the same columns, or fit it on texts with terms=tx.Terms(...)."
            )
        return self.terms_.transform(as_texts(texts))

    def top_terms(self, n: int = 10, by: Ranking = "probability") -> pl.DataFrame:
        """Each topic's first `n` terms. FREX and lift favour the terms that set it apart from the others."""
        self._check_fitted()
        check_choice("by", by, Ranking)
        check_count("n", n)
        topics = self.topic_terms_
        if by == "probability":
            scores = topics
        else:
            scores = quality.frex(topics) if by == "frex" else topics / (self.sizes_ @ topics)
            # Otherwise both would list the terms that the topic holds once, by chance.
            expected = topics * (self.sizes_ * self.n_tokens_)[:, None]
            least = np.minimum(np.sort(expected, axis=1)[:, -min(3 * n, topics.shape[1])], 5)
            scores = np.where(expected >= least[:, None], scores, 0)
        best = quality.top_columns(scores, n)
        rows, ranks = np.indices(best.shape).reshape(2, -1)
        terms = pl.Series(self.vocabulary_).gather(best.ravel())
        names = pl.Series(self.names_).gather(rows)
        return pl.DataFrame(
            {"topic": names, "rank": ranks + 1, "term": terms, by: scores[rows, best.ravel()]}
        )

    def term_table(self) -> pl.DataFrame:
        """`topic_terms_` with one row for each `topic` and `term`."""
        self._check_fitted()
        rows, columns = np.indices(self.topic_terms_.shape).reshape(2, -1)
        names, terms = pl.Series(self.names_).gather(rows), pl.Series(self.vocabulary_).gather(columns)
        return pl.DataFrame({"topic": names, "term": terms, "probability": self.topic_terms_.ravel()})

    @keeps_frame_kind
    def share_table(self, texts: Texts, **options: Any) -> Frame:
        """The shares with one row for each `topic` and each text's `row`, counted from 0."""
        shares = self.shares(texts, **options)
        rows, topics = np.indices(shares.shape).reshape(2, -1)
        values = pl.Series(shares.ravel(), nan_to_null=True)
        return pl.DataFrame({"row": rows, "topic": pl.Series(self.names_).gather(topics), "share": values})

    def shares(self, texts: Texts) -> Array:
        """The shares as a matrix, with NaN for a text that has none."""
        counts = self.counts(texts)
        return without_empty(text_shares(counts, self.topic_terms_.T, self.alpha_), counts)

    @keeps_frame_kind
    def summary(self, texts: Texts, **options: Any) -> TopicSummary:
        """Each topic's top terms, size, coherence, typical texts and flags, judged on these texts."""
        from textimate.measures.topics.reading import summarize

        return summarize(self, texts, self.shares(texts, **options))

    def coherence(self, texts: Texts, n: int = quality.TOP_TERMS) -> Array:
        """Each topic's NPMI, from -1 to 1: whether its top `n` terms occur together in these texts."""
        check_count("n", n, least=2)
        counts = self.counts(texts)
        return quality.coherence(self.topic_terms_, counts, n)

    def perplexity(self, texts: Texts, *, seed: int = DEFAULT_SEED) -> float:
        """How well half of each text's tokens predict the other half. Pass texts that `fit` has not seen."""
        seen, unseen = quality.halves(self.counts(texts), np.random.default_rng(seed))
        if not unseen.nnz:
            raise TextimateError("These texts hold too few of the model's terms to measure its perplexity.")
        likelihood = quality.log_likelihood(unseen, self._mixtures(seen), self.topic_terms_)
        return float(np.exp(-likelihood / unseen.sum()))

    def intrusion(self, sets: int = 3, *, seed: int = DEFAULT_SEED) -> Intrusion:
        """A word-intrusion task for human readers, with `sets` questions for each topic."""
        self._check_fitted()
        check_count("sets", sets)
        return intrusion_sheet(self.topic_terms_, self.names_, self.vocabulary_, sets, seed)

    def renamed(self, names: Mapping[str, str] | Mapping[int, str]) -> Self:
        """A copy in which some topics, given by name or by number from 1, have new names."""
        self._check_fitted()
        renamed = copy.copy(self)
        renamed.names_ = list(self.names_)
        numbers: dict[object, int] = {key: i for i, name in enumerate(self.names_) for key in (i + 1, name)}
        for old, new in names.items():
            if old not in numbers:
                raise TextimateError(f'There is no topic "{old}". {suggest(old, self.names_)}')
            renamed.names_[numbers[old]] = new
        renamed._check_names(renamed.names_)
        return renamed

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        return np.array(self.transform(csr_matrix((0, len(self.vocabulary_)))).columns, dtype=object)

    def _score(self, texts: Texts) -> pl.DataFrame:
        return self._frame(self.shares(texts))

    def _frame(self, shares: Array) -> pl.DataFrame:
        return pl.DataFrame(
            [pl.Series(name, shares[:, topic], nan_to_null=True) for topic, name in enumerate(self.names_)]
        )

    def _mixtures(self, counts: csr_matrix) -> Array:
        """The shares by which a text's further words are predicted, for an empty text too."""
        return text_shares(counts, self.topic_terms_.T, self.alpha_)

    def _phrases(self) -> Sequence[str]:
        """Phrases that must become terms."""
        return ()

    def _check_names(self, names: Sequence[str], taken: Sequence[str] = ()) -> None:
        for name in names:
            if not isinstance(name, str) or not name.strip() or names.count(name) > 1 or name in taken:
                raise TextimateError(f"Each topic needs a name of its own, which {name!r} is not.")

    def _topic_count(self, corpus: Corpus, named: int = 0) -> int:
        """The number of topics, once it is clear that the corpus can bear them."""
        k = max(corpora.sensible_k(corpus.counts), named + 1) if self.k is None else self.k
        check_count("The number of topics", k, least=2, most=MOST_TOPICS)
        check_count("seed", self.seed, least=0)
        if self.iterations is not None:
            check_count("iterations", self.iterations)
        n_texts, n_terms = int(corpus.filled.sum()), int(np.count_nonzero(term_uses(corpus.counts)))
        if min(n_texts, n_terms) < k:
            mend = "Ask for fewer topics, or add texts." if min(n_texts, n_terms) > 1 else "Add more texts."
            raise TextimateError(
                f"Too few {'texts' if n_texts < k else 'terms'} for {k} topics: there are "
                f"{count_of(n_texts, 'text')} with words to go by, and {count_of(n_terms, 'term')}. "
                f"{mend}"
            )
        if k * corpus.counts.shape[1] > _MOST_CELLS:
            raise TextimateError(
                f"{k} topics of {corpus.counts.shape[1]:,} terms are over the limit of {_MOST_CELLS:,} "
                "cells. Prune the rare terms."
            )
        return int(k)

    def _keep(self, corpus: Corpus, topic_terms: Array, sizes: Array, named: Sequence[str] = ()) -> None:
        """Store what every fit learns, with the topics in their final order."""
        self.topic_terms_, self.sizes_ = np.ascontiguousarray(topic_terms), sizes / sizes.sum()
        self.names_ = topic_names(len(sizes), named)
        self.terms_, self.vocabulary_ = corpus.terms, corpus.vocabulary
        self.n_texts_, self.n_tokens_ = int(corpus.filled.sum()), int(corpus.counts.sum())
        self.n_empty_ = corpus.counts.shape[0] - self.n_texts_
        if np.triu(quality.cosines(self.topic_terms_, self.topic_terms_), 1).max() > 0.995:
            notice(
                "Some topics came out the same: these texts cannot tell so many apart. Ask for fewer, or add "
                "texts."
            )
        if wordless := self.n_empty_ - (0 if corpus.texts is None else corpus.texts.null_count()):
            notice(
                f"No topic shares for {count_of(wordless, 'text')} with no terms left, such as those with "
                "only stop words, numbers or rare words. Their rows are kept, with nulls."
            )

    def _ended(self, iterations: int, converged: bool) -> None:
        self.iterations_, self.converged_ = iterations, converged
        if not converged and self.iterations is None:
            notice(
                f"The topics were still changing after {iterations:,} iterations. "
                "Try fewer topics, or set iterations higher."
            )

    def _described(self, model: str) -> str:
        """The methods paragraph, around the sentences on the model itself."""
        if not self.__sklearn_is_fitted__():
            return model
        before = f"{self.terms_.describe()} " if self.terms_ else ""
        if self.terms_ and not self.terms:
            before += "Handles, web addresses and single letters were left out. "
        ending = "converged" if self.converged_ else "was stopped before it converged,"
        empty = f" {count_of(self.n_empty_, 'text')} had no terms and got no shares." if self.n_empty_ else ""
        return (
            f"{before}{model} The fit of {len(self.names_)} topics to {count_of(self.n_texts_, 'text')} "
            f"{ending} after {count_of(self.iterations_, 'iteration')} (seed {self.seed}).{empty}"
        )


def topic_names(k: int, named: Sequence[str] = ()) -> list[str]:
    return [*named, *(f"topic_{topic + 1}" for topic in range(len(named), k))]


def largest_first(sizes: Array, named: int = 0) -> Array:
    """The order of the topics: the named ones as they are, then the rest by size."""
    return np.append(np.arange(named), named + np.argsort(-sizes[named:], kind="stable"))


def without_empty(shares: Array, counts: csr_matrix) -> Array:
    shares[np.diff(counts.indptr) == 0] = np.nan
    return shares


def check_count(name: str, value: object, *, least: int = 1, most: int | None = None) -> None:
    if not isinstance(value, Integral) or not least <= int(value) <= (most or int(value)):
        span = f"from {least} to {most:,}" if most else f"of at least {least}"
        raise TextimateError(f"{name} must be a whole number {span}, not {value!r}.")
