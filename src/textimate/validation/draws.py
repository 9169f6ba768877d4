"""Random draws of a fixed size in which every row's chance is known."""

from __future__ import annotations

import numpy as np

from textimate.core.frames import Array

LEAST_CHANCE = 0.2
"""No chance falls under this share of the mean chance, so that no one code can swing an estimate."""
_EVEN_SHARE = 0.25


def draw_wave(
    sizes: Array, strata: Array, undrawn: Array, n: int, random: np.random.Generator
) -> tuple[Array, Array]:
    """Draw `n` of the undrawn rows, with chances in proportion to `sizes` between a floor and 1.

    Returns the rows, and every row's chance given that it was still undrawn. A row drawn earlier gets the
    chance that it would have had: its total over the waves must not depend on how its own draw turned out.
    """
    chances = _bounded_chances(sizes, undrawn, n)
    rows = random.permutation(np.flatnonzero(undrawn))
    rows = rows[np.argsort(strata[rows], kind="stable")]
    # Systematic sampling (Madow 1949): each stratum gets its expected count, rounded up or down.
    ends = np.cumsum(chances[rows])
    steps = np.diff(np.floor(np.r_[0, ends[:-1], n] + random.random()))
    return rows[steps > 0], chances


def unsure_sizes(probabilities: Array, strata: Array) -> Array:
    """Sizes that follow the spread which the measure expects in each text's code, with a mean of 1 a stratum.

    Chances in proportion to that spread minimise the variance of a corrected share if the measure is
    calibrated. An even part is mixed in, in case it is not (Zrnic and Candès 2024).
    """
    known = np.nan_to_num(probabilities, nan=0.5)
    spread = np.sqrt((known * (1 - known)).sum(axis=1))
    typical = (np.bincount(strata, spread) / np.maximum(np.bincount(strata), 1))[strata]
    relative = np.divide(spread, typical, out=np.ones(len(spread)), where=typical > 0)
    return _EVEN_SHARE + (1 - _EVEN_SHARE) * relative


def assign_coders(n: int, coders: int, shared: int, random: np.random.Generator) -> Array:
    """(texts, coders): all coders get `shared` of the texts, and the others are dealt out evenly."""
    places = random.permutation(n)[:, None]
    return (places < shared) | (places % coders == np.arange(coders))


def _bounded_chances(sizes: Array, undrawn: Array, n: int) -> Array:
    open_sizes = sizes[undrawn]
    if n == len(open_sizes):
        return np.ones(len(sizes))
    floor, scale = LEAST_CHANCE * n / len(open_sizes), n / open_sizes.sum()
    if scale * open_sizes.min() < floor or scale * open_sizes.max() > 1:
        low, high = 0.0, 1 / open_sizes.min()
        for _ in range(70):
            scale = (low + high) / 2
            too_few = np.clip(scale * open_sizes, floor, 1).sum() < n
            low, high = (scale, high) if too_few else (low, scale)
    return np.clip(scale * sizes, floor, 1)
