"""Sentence-level latent Dirichlet allocation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix

from textimate.core.contract import DEFAULT_SEED, spread
from textimate.core.frames import Array, Frame, Texts, as_texts
from textimate.core.progress import progress
from textimate.core.results import keeps_frame_kind
from textimate.core.threads import parallel_map
from textimate.measures.topics import _chains
from textimate.measures.topics.corpus import Corpus, is_matrix
from textimate.measures.topics.inference import text_blocks
from textimate.measures.topics.model import TopicModel, largest_first
from textimate.measures.topics.priors import Dirichlet, smoothed, tables_of
from textimate.measures.topics.shards import rows_of
from textimate.measures.topics.variational import Estimate, Problem, drift, fit_variational
from textimate.represent.terms import Terms
from textimate.text.segments import segments
from textimate.text.tokenizer import Tokenizer
from textimate.text.tokens import offsets_of

_MOST_SWEEPS = 300
_SWEEPS_A_CHECK = 5
_SETTLED = 3e-4
_MOST_ROUNDS = 100


@dataclass(frozen=True)
class _Sentences:
    """The sentences that hold a term. Text `i` has those from `offsets[i]` to `offsets[i + 1]`."""

    counts: csr_matrix
    offsets: Array

    def by_text(self, values: Array) -> Array:
        n = self.counts.shape[0]
        return csr_matrix((np.ones(n), np.arange(n), self.offsets), shape=(len(self.offsets) - 1, n)) @ values

    def blank(self, k: int) -> tuple[Array, Array]:
        return np.zeros((self.counts.shape[0], k)), np.zeros((self.counts.shape[0], k))

    def update(
        self, term_counts: Array, prior: Dirichlet, stickiness: float, rounds: int, found: tuple[Array, Array]
    ) -> None:
        """Renew each sentence's chances in `found`. Those that it held before are part of `term_counts`."""
        by_term, by_topic = np.ascontiguousarray(term_counts), term_counts.sum(axis=0)

        def visit(texts: slice) -> None:
            offsets = self.offsets[texts.start : texts.stop + 1]
            some = slice(offsets[0], offsets[-1])
            own = found[0][some], found[1][some]
            likely = np.empty_like(own[0])
            _chains.emissions(rows_of(self.counts[some]), by_term, by_topic, prior.eta, own[0], likely)
            _chains.chains(offsets - offsets[0], likely, prior.alpha, stickiness, rounds, own)

        parallel_map(visit, text_blocks(self.offsets, 200_000 // len(by_topic)))


class SentenceLDA(TopicModel):
    """One topic for each sentence. A text's shares are the parts of its sentences in each topic.

    A short text is one sentence, and so is each row of a count matrix: the shares are then the chances of
    its one topic.

    sticky: let a sentence carry on the topic of the one before, with a chance that is learned.
    tokenizer, terms, iterations: as for `LDA`.
    """

    def __init__(
        self,
        k: int | None = None,
        *,
        sticky: bool = False,
        tokenizer: Tokenizer | None = None,
        terms: Terms | None = None,
        iterations: int | None = None,
        seed: int = DEFAULT_SEED,
    ) -> None:
        self.k = k
        self.sticky = sticky
        self.tokenizer = tokenizer
        self.terms = terms
        self.iterations = iterations
        self.seed = seed

    def fit(self, texts: Texts, y: Any = None, *, vocabulary: Sequence[str] | None = None) -> Self:
        corpus = self.corpus(texts, vocabulary)
        k = self._topic_count(corpus)
        sentences = _sentences_of(corpus)[0]
        estimate, self.stickiness_ = self._estimate(sentences, k)
        sizes = estimate.term_counts.sum(axis=0)
        order = largest_first(sizes)
        self.alpha_, self.eta_ = estimate.prior.alpha[order], estimate.prior.eta
        self.term_counts_ = estimate.term_counts[:, order]
        self._keep(corpus, smoothed(self.term_counts_, self.eta_).T, sizes[order])
        self._ended(estimate.iterations, estimate.converged)
        return self

    def shares(self, texts: Texts) -> Array:
        sentences = _sentences_of(self._as_corpus(texts))[0]
        sums, sizes = sentences.by_text(self._chances(sentences)), np.diff(sentences.offsets)
        return sums / np.where(sizes > 0, sizes, np.nan)[:, None]

    @keeps_frame_kind
    def sentences(self, texts: Texts) -> Frame:
        """Each sentence's `row` and `text`, and its likeliest `topic` with that `probability`."""
        sentences, table, filled = _sentences_of(self._as_corpus(texts))
        chances = self._chances(sentences)
        found = {
            "topic": pl.Series(self.names_).gather(chances.argmax(axis=1)),
            "probability": chances.max(axis=1),
        }
        return table.hstack(spread(pl.DataFrame(found), pl.Series(filled)))

    def describe(self) -> str:
        stickiness = f" (estimated at {self.stickiness_:.2f})" if self.__sklearn_is_fitted__() else ""
        return self._described(
            "Topics were found by latent Dirichlet allocation with one topic for each sentence (Büschken and "
            "Allenby 2016), estimated by collapsed variational Bayes."
            + (
                f" A sentence could carry on the last one's topic, with a learned chance{stickiness}."
                * self.sticky
            )
        )

    def _as_corpus(self, texts: Texts) -> Corpus:
        self._check_fitted()
        if isinstance(texts, Corpus):
            return texts
        if is_matrix(texts) or self.terms_ is None:
            return Corpus(self.counts(texts), self.vocabulary_)
        return Corpus(csr_matrix((0, 0)), self.vocabulary_, self.terms_, as_texts(texts))

    def _chances(self, sentences: _Sentences) -> Array:
        found = sentences.blank(len(self.alpha_))
        sentences.update(
            self.term_counts_, Dirichlet(self.alpha_, self.eta_), self.stickiness_, _MOST_ROUNDS, found
        )
        return found[0]

    def _estimate(self, sentences: _Sentences, k: int) -> tuple[Estimate, float]:
        """Whole sentences seldom change topic once placed, so plain LDA over the sentences places them."""
        counts, chance = sentences.counts, np.random.default_rng(self.seed)
        first = fit_variational(Problem(counts, k, Dirichlet.given(k, alpha=min(0.1, 1 / k)), self.seed))
        term_counts, prior = first.term_counts.astype(np.float64), Dirichlet(np.full(k, 0.5), first.prior.eta)
        found, n_texts = sentences.blank(k), np.count_nonzero(np.diff(sentences.offsets))
        links = counts.shape[0] - n_texts
        stickiness = 0.3 if self.sticky and links else 0.0
        done, settled, before = 0, False, term_counts
        with progress("Fitting topics to sentences") as advance:
            while done < (self.iterations or _MOST_SWEEPS) and not settled:
                sentences.update(term_counts, prior, stickiness, 3, found)
                term_counts, done = counts.T @ found[0], done + 1
                if done > 2:
                    prior = _next_prior(prior, sentences, found, term_counts, chance)
                if done > 2 and stickiness:
                    stickiness = float(np.clip(1 - (found[1].sum() - n_texts) / links, 1e-3, 0.99))
                if done % _SWEEPS_A_CHECK == 0:
                    settled = done >= 4 * _SWEEPS_A_CHECK and drift(before, term_counts) < _SETTLED
                    before = term_counts
                advance(1)
        return Estimate(term_counts, prior, done, settled), stickiness


def _next_prior(
    prior: Dirichlet,
    sentences: _Sentences,
    found: tuple[Array, Array],
    term_counts: Array,
    chance: np.random.Generator,
) -> Dirichlet:
    """Minka's step needs whole counts, so each sentence's fresh draw is sampled."""
    fresh = np.cumsum(found[1], axis=1)
    drawn = sentences.by_text(np.diff(fresh > chance.random((len(fresh), 1)), axis=1, prepend=False))
    prior = prior.with_alpha_from(tables_of(drawn, prior.alpha), drawn.sum(axis=1))
    tables = tables_of(np.round(term_counts), prior.eta).sum()
    return prior.with_eta_from(tables, term_counts.sum(axis=0), len(term_counts))


def _sentences_of(corpus: Corpus) -> tuple[_Sentences, pl.DataFrame, Array]:
    """Also every sentence's row and text, and whether it holds a term."""
    if corpus.texts is None or corpus.terms is None:
        counts, n_texts = corpus.counts, corpus.counts.shape[0]
        table = pl.DataFrame({"row": np.arange(n_texts)})
    else:
        table, n_texts = segments(corpus.texts), len(corpus.texts)
        counts = corpus.terms.transform(table["text"])
    filled = np.diff(counts.indptr) > 0
    sizes = np.bincount(table["row"].to_numpy()[filled], minlength=n_texts)
    return _Sentences(counts[filled], offsets_of(sizes)), table, filled
