"""Agreement between coders. Every coefficient is a function of weights on the items, for the bootstrap."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl

from textimate.core.contract import DEFAULT_SEED
from textimate.core.errors import TextimateError, check_choice
from textimate.core.frames import Array
from textimate.core.threads import blocks
from textimate.stats.bootstrap import DRAWS, Bootstrap, Estimate

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Level = Literal["nominal", "ordinal", "interval", "ratio"]
KappaWeights = Literal["none", "linear", "quadratic"]
ICC_FORMS = ("icc_oneway", "icc_consistency", "icc_agreement")
MOST_RATIO_VALUES = 5_000
_FEW_VALUES = 12
_CROWD = 20


@dataclass(frozen=True)
class Ratings:
    """The distinct patterns of codes that items received, and how many items received each."""

    values: Array
    """The distinct codes, in rising order."""
    patterns: Array
    """(patterns, coders) positions in `values`, with -1 for no code."""
    bootstrap: Bootstrap

    @classmethod
    def of(cls, codes: Array, *, draws: int = DRAWS, seed: int = DEFAULT_SEED) -> Ratings:
        """From an (items, coders) array of numbers, with NaN where a coder gave no code."""
        codes = np.asarray(codes, dtype=np.float64)
        if codes.shape[1] > _CROWD and (most := np.isfinite(codes).sum(axis=1).max(initial=0)) > 1:
            # In a crowd no coefficient asks who gave a code. An empty column keeps the table incomplete.
            codes = codes if most == codes.shape[1] else np.sort(codes, axis=1)[:, : most + 1]
        frame = pl.from_numpy(codes, orient="row")
        distinct = frame.group_by(frame.columns, maintain_order=True).len().to_numpy()
        given, counts = distinct[:, :-1], distinct[:, -1]
        pairable = np.isfinite(given).sum(axis=1) > 1
        given, counts = given[pairable], counts[pairable]
        if not len(given):
            raise TextimateError("No text was coded by two coders, so their agreement cannot be measured.")
        values = np.unique(given[np.isfinite(given)])
        patterns = np.where(np.isfinite(given), np.searchsorted(values, given), -1)
        imagined = _imagined_patterns(len(values), patterns[np.argmax((patterns >= 0).sum(axis=1))] >= 0)
        prior = np.r_[np.zeros(len(counts)), np.full(len(imagined), 1 / len(values))]
        counts = np.r_[counts, np.zeros(len(imagined))]
        bootstrap = Bootstrap(np.ones(len(counts)), draws=draws, seed=seed, counts=counts, prior=prior)
        return cls(values, np.vstack([patterns, imagined]), bootstrap)

    @property
    def items(self) -> int:
        """How many items have two codes or more."""
        return round(self.bootstrap.size)

    @cached_property
    def sizes(self) -> Array:
        return (self.patterns >= 0).sum(axis=1)

    @cached_property
    def tallies(self) -> csr_array:
        """(patterns, values): how many coders gave each value."""
        from scipy.sparse import csr_array

        rows, coders = np.nonzero(self.patterns >= 0)
        shape = (len(self.patterns), len(self.values))
        return csr_array((np.ones(len(rows)), (rows, self.patterns[rows, coders])), shape=shape)

    @cached_property
    def agreeing(self) -> Array:
        """The share of each pattern's pairs of coders who agree."""
        return (self.tallies.power(2).sum(axis=1) - self.sizes) / (self.sizes * (self.sizes - 1))

    def estimate(self, statistic: Callable[[Array], Array]) -> Estimate:
        return Estimate(self.bootstrap.replicate(statistic), self.items)


def agreement(ratings: Ratings, *, unanimous: bool = False) -> Estimate:
    """The share of pairs of coders who agree on an item, or else the share of items on which all do."""
    agreed = ratings.agreeing == 1 if unanimous else ratings.agreeing
    return ratings.estimate(lambda weights: weights @ agreed / weights.sum(axis=1))


def cohen_kappa(ratings: Ratings, weights: KappaWeights = "none") -> Estimate:
    """Cohen's kappa for two coders. Weights count a disagreement by its distance on the scale."""
    check_choice("weights", weights, KappaWeights)
    if ratings.patterns.shape[1] != 2:
        raise TextimateError("Cohen's kappa is for two coders. Use Krippendorff's alpha for more.")
    first, second = ratings.values[ratings.patterns.T]
    apart = {"none": first != second, "linear": abs(first - second), "quadratic": (first - second) ** 2}
    margins = [_one_hot(codes, len(ratings.values)) for codes in ratings.patterns.T]
    scale = ratings.values - ratings.values.mean()

    def kappa(item_weights: Array) -> Array:
        shares = item_weights / item_weights.sum(axis=1, keepdims=True)
        p, q = shares @ margins[0], shares @ margins[1]
        if weights == "none":
            by_chance = 1 - (p * q).sum(axis=1)
        elif weights == "quadratic":
            by_chance = (p + q) @ scale**2 - 2 * (p @ scale) * (q @ scale)
        else:
            # Two independent codes lie on either side of a step of the scale with this chance.
            p, q = p.cumsum(axis=1)[:, :-1], q.cumsum(axis=1)[:, :-1]
            by_chance = (p + q - 2 * p * q) @ np.diff(scale)
        return 1 - shares @ apart[weights] / by_chance

    return ratings.estimate(kappa)


def fleiss_kappa(ratings: Ratings) -> Estimate:
    """Fleiss' (1971) kappa. Items may have different numbers of codes, and each counts once."""
    votes, agreeing = ratings.tallies / ratings.sizes[:, None], ratings.agreeing

    def kappa(weights: Array) -> Array:
        shares = weights / weights.sum(axis=1, keepdims=True)
        return 1 - (1 - shares @ agreeing) / (1 - ((shares @ votes) ** 2).sum(axis=1))

    return ratings.estimate(kappa)


def krippendorff_alpha(ratings: Ratings, level: Level = "nominal") -> Estimate:
    """Krippendorff's (2011) alpha, which uses every item that has two codes or more."""
    check_choice("level", level, Level)
    tallies, values = ratings.tallies, ratings.values
    disagreement = {"nominal": _nominal, "ratio": _ratio}.get(level, _interval)(ratings)

    def alpha(weights: Array) -> Array:
        totals = weights @ tallies
        # The ordinal distance between two values is the interval distance between their mid-ranks.
        scale = totals.cumsum(axis=1) - totals / 2 if level == "ordinal" else values[None]
        observed, expected = disagreement(weights, totals, scale - scale.mean(axis=1, keepdims=True))
        return 1 - (totals.sum(axis=1) - 1) * observed / expected

    return ratings.estimate(alpha)


def icc(ratings: Ratings) -> dict[str, Estimate]:
    """Intraclass correlations (McGraw and Wong 1996) of one coder and, as `_average`, of the coders' mean.

    Where some codes are missing, only the one-way forms are given, for unequal numbers of codes an item.
    """
    given, sizes = ratings.patterns >= 0, ratings.sizes
    scores = np.where(given, (ratings.values - ratings.values.mean())[ratings.patterns], 0.0)
    sums, squares = scores.sum(axis=1), (scores**2).sum(axis=1)
    terms = np.column_stack([np.ones(len(sums)), sizes, sizes**2, sums, sums**2 / sizes, squares])
    complete = bool(given.all())

    def forms(weights: Array) -> Array:
        items, codes, size_squares, total, item_squares, all_squares = (weights @ terms).T
        between = (item_squares - total**2 / codes) / (items - 1)
        within = (all_squares - item_squares) / (codes - items)
        k = (codes - size_squares / codes) / (items - 1)
        single = [(between - within) / (between + (k - 1) * within)]
        if complete:
            coder_squares = ((weights @ scores) ** 2).sum(axis=1) / items - total**2 / codes
            residual = (all_squares - item_squares - coder_squares) / ((items - 1) * (k - 1))
            spread, leniency = between + (k - 1) * residual, k * (coder_squares / (k - 1) - residual) / items
            single += [(between - residual) / spread, (between - residual) / (spread + leniency)]
        return np.column_stack(single + [k * r / (1 + (k - 1) * r) for r in single])

    names = ICC_FORMS if complete else ICC_FORMS[:1]
    columns = ratings.bootstrap.replicate(forms).T
    labels = [*names, *(f"{name}_average" for name in names)]
    return {label: Estimate(column, ratings.items) for label, column in zip(labels, columns, strict=True)}


def majority(codes: Array, seed: int = DEFAULT_SEED) -> tuple[Array, Array]:
    """Each item's commonest code (NaN if it has none), and whether a draw had to break a tie for it.

    Leaving ties out would drop the hardest texts. A draw gives them one coder's code, as most texts have.
    """
    ordered = np.sort(codes, axis=1)[:, : max(1, np.isfinite(codes).sum(axis=1).max(initial=0))]
    votes = np.column_stack([(ordered == code[:, None]).sum(axis=1) for code in ordered.T])
    most = votes.max(axis=1, keepdims=True)
    leading = (votes == most) & (most > 0)
    pick = np.random.default_rng(seed).random(len(codes)) * leading.sum(axis=1)
    chosen = (leading.cumsum(axis=1) > pick[:, None]).argmax(axis=1)
    return ordered[np.arange(len(codes)), chosen], leading.sum(axis=1) > most[:, 0]


Disagreement = Callable[[Array, Array, Array], tuple[Array, Array]]
"""From item weights, totals of each value and the scale, to the observed and expected sums of distances."""


def _nominal(ratings: Ratings) -> Disagreement:
    within = ratings.sizes * (1 - ratings.agreeing)
    return lambda weights, totals, _: (weights @ within, totals.sum(axis=1) ** 2 - (totals**2).sum(axis=1))


def _interval(ratings: Ratings) -> Disagreement:
    sizes, tallies = ratings.sizes, ratings.tallies.T

    def sums(weights: Array, totals: Array, scale: Array) -> tuple[Array, Array]:
        # Squared distances over all ordered pairs of m values add up to 2 (m sum(x^2) - sum(x)^2).
        within = (sizes * (scale**2 @ tallies) - (scale @ tallies) ** 2) / (sizes - 1)
        overall = totals.sum(axis=1) * (totals * scale**2).sum(axis=1) - (totals * scale).sum(axis=1) ** 2
        return (weights * within).sum(axis=1), overall

    return sums


def _ratio(ratings: Ratings) -> Disagreement:
    values, tallies = ratings.values, ratings.tallies
    if values[0] < 0 or len(values) > MOST_RATIO_VALUES:
        raise TextimateError(
            f"Alpha at the ratio level needs codes of 0 or more, and at most {MOST_RATIO_VALUES:,} distinct "
            "ones. Round the codes, or use the interval level."
        )
    both = values[:, None] + values
    distance = ((values[:, None] - values) / np.where(both > 0, both, 1)) ** 2
    parts = (tallies[rows] for rows in blocks(tallies.shape[0], 1 + 2_000_000 // len(values)))
    within = np.concatenate([(part * (part @ distance)).sum(axis=1) for part in parts]) / (ratings.sizes - 1)
    return lambda weights, totals, _: (weights @ within, (totals @ distance * totals).sum(axis=1))


def _imagined_patterns(values: int, coders: Array) -> Array:
    """For each value, one item on which all agree and one on which a coder gives the next value.

    They enter the draws with a total weight of two items, which for two coders and two values is Jeffreys'
    prior. Without them, a sample that happened to hold no disagreement would have an interval of width zero.
    """
    if not 1 < values <= _FEW_VALUES:
        return np.empty((0, len(coders)), dtype=np.int64)
    unanimous = np.where(coders, np.arange(values)[:, None], -1)
    dissenting = unanimous.copy()
    dissenting[:, coders.argmax()] = np.r_[np.arange(1, values), values - 2]
    return np.vstack([unanimous, dissenting])


def _one_hot(positions: Array, width: int) -> csr_array:
    from scipy.sparse import csr_array

    return csr_array(
        (np.ones(len(positions)), (np.arange(len(positions)), positions)), (len(positions), width)
    )
