"""Latent Dirichlet allocation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np

from textimate.core.contract import DEFAULT_SEED
from textimate.core.errors import check_choice
from textimate.core.frames import Texts
from textimate.measures.topics.gibbs import fit_gibbs
from textimate.measures.topics.minibatch import fit_minibatch
from textimate.measures.topics.model import TopicModel, largest_first, topic_names
from textimate.measures.topics.priors import Dirichlet, smoothed
from textimate.measures.topics.seeds import SeedWords, checked_seeds, seed_counts, seed_phrases
from textimate.measures.topics.variational import Problem, fit_variational, fits_in_memory
from textimate.represent.terms import Terms
from textimate.text.tokenizer import Tokenizer

Method = Literal["variational", "gibbs", "minibatch"]

_METHODS = {
    "variational": (fit_variational, "collapsed variational Bayes (CVB0; Asuncion et al. 2009)"),
    "gibbs": (fit_gibbs, "collapsed Gibbs sampling (Griffiths and Steyvers 2004)"),
    "minibatch": (fit_minibatch, "collapsed variational Bayes in minibatches (Foulds et al. 2013)"),
}


class LDA(TopicModel):
    """Each text as a mixture of `k` topics. With no `k`, the size of the corpus suggests one.

    method: "variational" turns to "minibatch" by itself where its state would pass 2 GB.
    seed_words: words for some named topics, such as {"price": ["cheap", "cost*"]}. They count toward `k`.
    alpha, eta: fixed priors on a text's shares and a topic's terms, in place of learned ones.
    tokenizer: in place of the default, which removes stop words and numbers. Phrases are still joined.
    terms: a `Terms`, which then settles alone what is counted.
    iterations: the most sweeps over the corpus. The fit stops sooner once the topics settle.
    """

    def __init__(
        self,
        k: int | None = None,
        *,
        method: Method = "variational",
        seed_words: SeedWords | None = None,
        alpha: float | None = None,
        eta: float | None = None,
        tokenizer: Tokenizer | None = None,
        terms: Terms | None = None,
        iterations: int | None = None,
        seed: int = DEFAULT_SEED,
    ) -> None:
        self.k = k
        self.method = method
        self.seed_words = seed_words
        self.alpha = alpha
        self.eta = eta
        self.tokenizer = tokenizer
        self.terms = terms
        self.iterations = iterations
        self.seed = seed

    def fit(self, texts: Texts, y: Any = None, *, vocabulary: Sequence[str] | None = None) -> Self:
        """From texts, or from a count matrix as it is, whose columns `vocabulary` may name."""
        check_choice("method", self.method, Method)
        seeds = checked_seeds(self.seed_words)
        corpus = self.corpus(texts, vocabulary)
        k = self._topic_count(corpus, len(seeds))
        self._check_names(topic_names(k, list(seeds)))
        counts = corpus.counts if corpus.filled.all() else corpus.counts[corpus.filled]
        prior, seeded = Dirichlet.given(k, self.alpha, self.eta), seed_counts(seeds, corpus, k)
        method = (
            "minibatch" if self.method == "variational" and not fits_in_memory(counts, k) else self.method
        )
        estimate = _METHODS[method][0](Problem(counts, k, prior, self.seed, seeded, self.iterations))

        sizes = estimate.term_counts.sum(axis=0, dtype=np.float64)
        order = largest_first(sizes, len(seeds))
        self.method_, self.alpha_, self.eta_ = method, estimate.prior.alpha[order], estimate.prior.eta
        self._keep(corpus, smoothed(estimate.term_counts, self.eta_).T[order], sizes[order], list(seeds))
        self._ended(estimate.iterations, estimate.converged)
        return self

    def describe(self) -> str:
        method = _METHODS[getattr(self, "method_", self.method)][1]
        priors = [
            f"{name} was {'learned (Minka 2000)' if given is None else f'fixed at {given:g}'}"
            for name, given in (("text-topic prior", self.alpha), ("topic-term prior", self.eta))
        ]
        seeds = "; ".join(
            f"{name}: {', '.join(words)}" for name, words in checked_seeds(self.seed_words).items()
        )
        return self._described(
            f"Topics were found by latent Dirichlet allocation (Blei, Ng and Jordan 2003), estimated by "
            f"{method}. The {priors[0]}, and the {priors[1]}."
            + (f" Seed words anchored the named topics ({seeds})." if seeds else "")
        )

    def _phrases(self) -> Sequence[str]:
        return seed_phrases(self.seed_words)
