"""Cross-fitting: which texts each model learns from, and which scores calibrate it.

A text's fold comes from a hash of the text or its group, so it does not depend on whether the text was coded.
Nothing about a fold's model, its calibration included, may depend on that fold's labels.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from textimate.core.frames import Array

MOST_FOLDS = 20
_SLICES = 8
_STOCK_COPIES = 5


@dataclass(frozen=True)
class Design:
    """Model 0 is the one for new texts, model k + 1 leaves out fold k, and any others only calibrate."""

    train: Array
    judges: Array
    """(kept models, texts): the model whose score for that text helps to calibrate this one, or -1."""

    @property
    def wanted(self) -> Array:
        return np.array([(self.judges == model).any(axis=0) for model in range(len(self.train))])


def homes(text_hashes: Array, folds: Array) -> tuple[Array, Array]:
    """The distinct texts, and for each a bit for every fold that holds a copy of it."""
    distinct, rows = np.unique(text_hashes, return_inverse=True)
    bits = np.zeros(len(distinct), np.int64)
    np.bitwise_or.at(bits, rows, 1 << folds)
    return distinct, bits


def fold_numbers(hashes: Array, folds: int) -> Array:
    return (hashes % np.uint64(folds)).astype(np.int64)


def cross_fitting(text_hashes: Array, keys: Array, folds: int, *, costly: bool) -> Design:
    """`keys` are the hashes that set the folds. Copies of a left-out text are left out with it."""
    everything = np.ones((1, len(keys)), bool)
    if folds == 1 and not costly:
        inner = cross_fitting(text_hashes, keys, 5, costly=False)
        return Design(inner.train[:6], inner.judges[:1])
    fold = fold_numbers(keys, folds)
    outside = _without(text_hashes, fold, folds)
    first = np.where(_stock_answers(text_hashes), 0, fold + 1)
    if costly:
        # Each model sets a slice of its texts aside for its calibration, which costs no further training.
        piece = fold_numbers(keys // np.uint64(folds), _SLICES)
        rest, aside = _without(text_hashes, piece, _SLICES)[0], piece == 0
        if folds == 1:
            return Design(rest[None], np.where(aside, 0, -1)[None])
        own = np.where(outside & aside, np.arange(1, folds + 1)[:, None], -1)
        return Design(np.vstack([everything, outside & rest]), np.vstack([first, own]))
    pairs = list(combinations(range(folds), 2))
    without_both = np.full((folds, folds), -1)
    for number, (one, other) in enumerate(pairs):
        without_both[one, other] = without_both[other, one] = 1 + folds + number
    train = np.vstack([everything, outside, *(outside[one] & outside[other] for one, other in pairs)])
    return Design(train, np.vstack([first, np.where(outside, without_both[:, fold], -1)]))


def _stock_answers(text_hashes: Array) -> Array:
    """Texts such as "nothing", with far more copies than is usual.

    Model 0 will meet them again, so it is calibrated on its own scores of them. A model that saw no copy
    would say that their label cannot be predicted. No estimate rests on model 0.
    """
    _, rows, copies = np.unique(text_hashes, return_inverse=True, return_counts=True)
    return copies[rows] >= _STOCK_COPIES * np.median(copies)


def _without(text_hashes: Array, fold: Array, folds: int) -> Array:
    distinct, bits = homes(text_hashes, fold)
    return (bits[np.searchsorted(distinct, text_hashes)] >> np.arange(folds)[:, None]) & 1 == 0
