"""Topic models against tomotopy, topica and R's stm: time, held-out perplexity, coherence and memory.

Needs tomotopy and topica. One job a run, such as: topic_models.py DATA lda --corpus imdb --k 100
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import polars as pl
from harness import arguments, peak_megabytes, race
from scipy.sparse import csr_matrix

import textimate as tx
from textimate.core.frames import Array
from textimate.core.threads import cores
from textimate.measures.topics import quality


@dataclass(frozen=True)
class Split:
    train: csr_matrix
    test: csr_matrix
    data: pl.DataFrame

    def documents(self) -> list[list[str]]:
        return [list(map(str, np.repeat(row.indices, row.data))) for row in self.train]

    def judge(self, name: str, topics: Array) -> None:
        """Every model's topics go through the same plain EM, so that only the topics are compared."""
        topics = topics + 1e-12
        seen, unseen = quality.halves(self.test, np.random.default_rng(0))
        entries, shares = seen.tocoo(), np.full((seen.shape[0], len(topics)), 1 / len(topics))
        terms = topics.T[entries.col]
        for _ in range(50):
            ratios = entries.data / np.einsum("ij,ij->i", shares[entries.row], terms)
            shares = shares * (csr_matrix((ratios, seen.indices, seen.indptr), seen.shape) @ topics.T) + 0.1
            shares /= shares.sum(axis=1, keepdims=True)
        likelihood = quality.log_likelihood(unseen, shares, topics) / unseen.sum()
        npmi = quality.coherence(topics, self.train).mean()
        print(
            f"  {name}: perplexity {np.exp(-likelihood):.0f} (log likelihood {likelihood:.4f}), NPMI "
            f"{npmi:.3f}"
        )


def split(folder: Path, corpus: str) -> Split:
    """A tenth of the texts, and at most 1,500, are held out."""
    data = pl.read_parquet(folder / f"{corpus}.parquet")
    tokenizer = tx.Tokenizer(stop_words=True, numbers=False)
    counts = tx.Terms(
        min_texts=10 if corpus == "imdb" else 5, max_share=0.5, tokenizer=tokenizer
    ).fit_transform(data["text"])
    rows = np.random.default_rng(7).permutation(np.flatnonzero(counts.getnnz(axis=1)))
    test, train = np.split(rows, [min(1_500, len(rows) // 10)])
    counts = counts[:, counts[train].getnnz(axis=0) > 0]
    return Split(counts[train], counts[test], data[train])


def in_columns(topics: Any, words: Any, width: int) -> Array:
    placed = np.zeros((len(topics), width))
    placed[:, [int(word) for word in words]] = topics
    return placed


def keeping(fits: dict[str, Any], name: str, fit: Callable[[], Any]) -> Callable[[], None]:
    return lambda: fits.update({name: fit()})


def lda(folder: Path, corpus: str, k: int, workers: int) -> None:
    import tomotopy

    texts, fits = split(folder, corpus), {}
    peer = tomotopy.LDAModel(k=k, seed=1)
    for document in texts.documents():
        peer.add_doc(document)
    tx.LDA(2).fit(texts.train[:200])
    ours = keeping(fits, "ours", lambda: tx.LDA(k, seed=1).fit(texts.train))
    race(
        f"LDA, {corpus}, K = {k}",
        {"ours": ours, "tomotopy": lambda: peer.train(500, workers=workers)},
        rounds=1,
    )
    texts.judge(f"ours, {fits['ours'].iterations_} sweeps", fits["ours"].topic_terms_)
    topics = [peer.get_topic_word_dist(topic) for topic in range(k)]
    texts.judge(
        f"tomotopy {tomotopy.__version__}", in_columns(topics, peer.used_vocabs, texts.train.shape[1])
    )


def stm(folder: Path, corpus: str, k: int) -> None:
    import topica

    from textimate.stats.formula import Design

    texts, fits, formula = split(folder, corpus), {}, "~ rating + bs(day, 5)"
    documents, design = texts.documents(), Design.fit(formula, texts.data).matrix(texts.data)[:, 1:]
    tx.STM(2).fit(texts.train[:200])
    runners = {
        "ours": lambda: tx.STM(k, prevalence=formula, seed=1).fit(texts.train, data=texts.data),
        "topica": lambda: topica.STM(k, seed=1).fit(documents, prevalence=np.ascontiguousarray(design)),
    }
    race(
        f"STM, {corpus}, K = {k}", {name: keeping(fits, name, fit) for name, fit in runners.items()}, rounds=2
    )
    texts.judge(f"ours, {fits['ours'].iterations_} iterations", fits["ours"].topic_terms_)
    peer = fits["topica"]
    texts.judge(
        f"topica {topica.__version__}", in_columns(peer.topic_word, peer.vocabulary, texts.train.shape[1])
    )


def gadarian(folder: Path, *_: object) -> None:
    """Against R's fit, on its vocabulary. R deletes punctuation inside words before it stems them."""
    theirs = json.loads((folder / "gadarian_stm_fit.json").read_text())
    data, topics = pl.read_parquet(folder / "gadarian.parquet"), np.exp(theirs["beta"]["logbeta"][0])
    terms = tx.Terms(tokenizer=tx.Tokenizer(stem=True))
    counts = terms.fit_transform(data["text"].str.replace_all(r"[^\w\s]", ""))
    counts = counts[:, [terms.vocabulary_.index(stem) for stem in theirs["vocab"]]]
    treated = data["treatment"].to_numpy() == 1
    for name, options in {
        "R's topics": {"start": topics},
        **{f"seed {s}": {"seed": s} for s in range(3)},
    }.items():
        model = tx.STM(3, prevalence="~ treatment * pid_rep", **options).fit(counts, data=data)
        order, cosines = quality.matched(topics, model.topic_terms_)
        shares = model.shares(counts, data)[:, order]
        gaps = np.nanmean(shares[treated], axis=0) - np.nanmean(shares[~treated], axis=0)
        print(
            f"From {name}: bound {model.bounds_[-1]:.1f}, cosines {cosines.round(3)}, treated - control "
            f"{gaps.round(3)}"
        )


def million(folder: Path, _: str, k: int) -> None:
    """A million distinct short texts: each is a tweet with three words of another."""
    tweets, chance = pl.read_parquet(folder / "emoji_tweets.parquet")["text"], np.random.default_rng(0)
    first, second = (tweets.gather(chance.integers(len(tweets), size=1_000_000)) for _ in range(2))
    texts = first + " " + second.str.split(" ").list.tail(3).list.join(" ")
    started = perf_counter()
    model = tx.LDA(k).fit(texts)
    fitted = perf_counter()
    model.transform(texts)
    print(
        f"{model.n_texts_:,} texts, {model.n_tokens_:,} tokens, K = {k}, {model.method_}: fit "
        f"{fitted - started:.1f} s ({model.iterations_} iterations), transform {perf_counter() - fitted:.1f} "
        f"s, peak {peak_megabytes():,.0f} MB"
    )


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (lda, stm, gadarian, million)}
    parser = arguments(__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--corpus", default="poliblog5k")
    parser.add_argument("--k", type=int, default=20)
    parser.add_argument("--workers", type=int, default=cores(), help="for tomotopy")
    given = parser.parse_args()
    jobs[given.job](given.data, given.corpus, given.k, *[given.workers] * (given.job == "lda"))
