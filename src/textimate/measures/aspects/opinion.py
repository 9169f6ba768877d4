"""How negative, neutral or positive a mention is: by a fixed rule, and by what `fit` adds to that rule."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse, special

from textimate.core.frames import Array
from textimate.measures import vader
from textimate.measures.aspects.clauses import Clauses
from textimate.represent.encoder import Encoder
from textimate.represent.terms import Terms
from textimate.text.matching import Matches
from textimate.text.tokenizer import Tokenizer

POLARITIES = ("negative", "neutral", "positive")

_OPPOSITES = """great/terrible, excellent/awful, very good/not good, wonderful/disappointing,
perfect/mediocre, fast and easy/slow and difficult, worth it/overpriced, friendly/rude, reliable/broken,
fresh/stale, nice/bad, comfortable/annoying, the best/the worst, impressive/bland,
quiet and clean/loud and dirty, generous/too small"""
_FRAMES = ("It was {}.", "The product is {}", "The service was {}")
_PRAISE = ("I love it", "I recommend it", "no problems at all")
_BLAME = ("I hate it", "I would avoid it", "too many problems")
_FACTS = """We ordered it, I went there on Tuesday, I bought the product last week, We asked for it,
I had it with a friend, It comes with the service, I use it for work, We sat down at noon,
After that we got another one, It is next to the door"""
_SETTING = r"\b(?:for|at|on|in|with|to|of|after|during)(?: (?:the|a|an|our|my|their))?$"
_NEAR = 4
RULE = {
    "constant": (-0.8, 1.0),
    "setting": (0.1, 0.7),
    "term valence": (0.0, 0.7),
    "near valence": (0.8, -0.4),
    "clause valence": (0.5, 0.6),
    "turn valence": (0.7, -0.4),
    "sentence valence": (0.2, -0.3),
    "term opinion": (1.2, 0.7),
    "near opinion": (0.4, -1.5),
    "clause opinion": (0.5, 0.7),
    "turn opinion": (-0.9, 0.7),
    "sentence opinion": (0.2, -2.2),
    "near vader": (0.2, 0.4),
    "clause vader": (0.3, -0.4),
    "turn vader": (-0.2, 0.2),
    "near strength": (0.5, -1.2),
}
"""Each sign's weight on positive against negative, and on neutral. training/aspect_rule.py sets them."""
_PENALTY = 1.0


@dataclass(frozen=True)
class Evidence:
    """What is known of each mention."""

    passages: pl.DataFrame
    vectors: Array
    signs: dict[str, Array]

    @classmethod
    def of(cls, clauses: Clauses, found: Matches, terms: pl.Series, encoder: Encoder) -> Evidence:
        near, wide = (
            clauses.around(found, clauses.edges, _NEAR),
            clauses.around(found, clauses.lower.offsets, 3),
        )
        spans = {
            "near": near,
            "clause": clauses.around(found, clauses.edges),
            "turn": clauses.around(found, clauses.turns),
            "sentence": clauses.around(found, clauses.lower.offsets),
        }
        passages = {"term": terms} | {name: clauses.passages(*span) for name, span in spans.items()}
        anchors = _anchors(encoder)
        praise, blame, facts = (side.mean(axis=0) for side in anchors)
        middle, unit = (praise + blame) / 2, np.linalg.norm(np.vstack(anchors).std(axis=0))
        stacked = encoder.transform(pl.concat(passages.values())) - middle
        vectors = dict(zip(passages, np.split(stacked, len(passages)), strict=True))
        before, after = (
            clauses.lower.passages(wide[0], found.starts),
            clauses.lower.passages(found.ends, wide[1]),
        )
        signs = {"constant": np.ones(len(before)), "setting": before.str.contains(_SETTING).to_numpy()}
        # Valence runs from blame (-1) to praise (1), and opinion from a plain fact (0) to either (1).
        for name, step, offset in (("valence", praise - middle, 0), ("opinion", middle - facts, 1)):
            signs |= {f"{view} {name}": vectors[view] @ step / (step @ step) + offset for view in vectors}
        for view in ("near", "clause", "turn"):
            signs[f"{view} vader"] = vader.compound(vader.vader_tokens(passages[view]))
        signs["near strength"] = np.abs(signs["near vader"])
        frames = {"frame": before + " aspectword " + after}
        return cls(pl.DataFrame(passages | frames), np.hstack([*vectors.values()]) / unit, signs)

    def by_rule(self) -> Array:
        valence, neutral = (
            np.column_stack([self.signs[name] for name in RULE]) @ np.array([*RULE.values()])
        ).T
        return np.column_stack([-valence, neutral, valence])

    def features(self, terms: dict[str, Terms]) -> tuple[Any, Array]:
        words = [terms[view].transform(self.passages[view]) for view in terms]
        return sparse.hstack(words).tocsr(), np.column_stack([self.vectors, *self.signs.values()])


def chances(evidence: Evidence, learned: dict[str, Any] | None) -> Array:
    """For each mention, the probability of each of `POLARITIES`."""
    logits = evidence.by_rule()
    if learned:
        logits += _added(*evidence.features(learned["terms"]), learned["weights"])
    return special.softmax(logits, axis=1)


def learn(evidence: Evidence, classes: Array, weights: Array) -> dict[str, Any]:
    """A multinomial regression that is shrunk toward the rule, so that a few labels do no harm."""
    from scipy.optimize import minimize

    terms = {
        view: Terms(2, "tfidf", tf="log", normalize=True, tokenizer=Tokenizer(punctuation=True)).fit(
            evidence.passages[view]
        )
        for view in ("frame", "near", "clause", "turn")
    }
    (words, numbers), rule, truth = evidence.features(terms), evidence.by_rule(), np.eye(3)[classes]

    def loss(flat: Array) -> tuple[float, Array]:
        logs = special.log_softmax(rule + _added(words, numbers, flat.reshape(-1, 3)), axis=1)
        errors = (np.exp(logs) - truth) * weights[:, None]
        slope = np.vstack([words.T @ errors, numbers.T @ errors]).ravel() + _PENALTY * flat
        return _PENALTY * flat @ flat / 2 - weights @ (logs * truth).sum(axis=1), slope

    start = np.zeros(3 * (words.shape[1] + numbers.shape[1]))
    best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 150})
    return {"terms": terms, "weights": best.x.reshape(-1, 3)}


def _added(words: Any, numbers: Array, weights: Array) -> Array:
    return words @ weights[: words.shape[1]] + numbers @ weights[words.shape[1] :]


def _anchors(encoder: Encoder) -> list[Array]:
    """The vectors of praise, blame and plain facts."""
    good, bad = zip(*(pair.strip().split("/") for pair in _OPPOSITES.split(",")), strict=True)
    return [
        encoder.transform(texts).astype(np.float64)
        for texts in (
            [frame.format(word) for word in good for frame in _FRAMES] + [*_PRAISE],
            [frame.format(word) for word in bad for frame in _FRAMES] + [*_BLAME],
            [fact.strip() for fact in _FACTS.split(",")],
        )
    ]
