"""Stage II as in the paper: boosted trees over the emoji scores, scored here without LightGBM."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.measures.emotions import _kernels
from textimate.measures.emotions._kernels import LANES
from textimate.measures.emotions.theory import EMOJIS

_FIELDS = ("num_leaves", "split_feature", "threshold", "left_child", "right_child", "leaf_value")


@dataclass(frozen=True, eq=False, repr=False)
class Forest:
    """The trees of all emotions, laid out as `_kernels.add_trees` reads them."""

    names: tuple[str, ...]
    links: Array
    numbers: Array
    trees: Array
    base: Array
    """For each name, the sum of its trees that have no split."""
    text_hashes: Array = field(default_factory=lambda: np.empty(0, np.uint64))
    held_out: Array = field(default_factory=lambda: np.empty((0, 0)))
    """For each rated text that the trees learned from, its scores when its fold was left out."""

    def __post_init__(self) -> None:
        first, end, output = self.trees.T
        if not (
            self.links.shape == self.numbers.shape == ((end - first).sum(), 3)
            and len(self.base) == len(self.names)
            and np.array_equal(first, np.append(0, end)[:-1])
            and np.all((end > first) & (end - first <= self.links[:, 1:].max(initial=0) + 1))
            and np.all((output >= 0) & (output < len(self.names)))
            and np.all((self.links >= (0, -1, -1)) & (self.links[:, :1] < len(EMOJIS)))
        ):
            raise TextimateError("The trees of this Stage II do not fit together. Its file is damaged.")

    def __repr__(self) -> str:
        return f"Forest({', '.join(self.names)})"

    @classmethod
    def from_lightgbm(cls, models: Mapping[str, str], emojis: Array | None = None) -> Forest:
        """From each name's regression model in LightGBM's text format.

        `emojis` gives the position in `EMOJIS` of each of the models' features, if their order differs.
        """
        links, numbers, sizes, base = zip(*map(_nodes, models.values()), strict=True)
        all_links, ends = np.concatenate(links), np.cumsum(np.concatenate(sizes))
        if emojis is not None:
            all_links[:, 0] = emojis[all_links[:, 0]]
        outputs = np.repeat(np.arange(len(models)), [len(each) for each in sizes])
        trees = np.column_stack([ends - np.concatenate(sizes), ends, outputs]).astype(np.int32)
        return cls(tuple(models), all_links, np.concatenate(numbers), trees, np.array(base))

    def predict(self, scores: Array) -> Array:
        """From a row of emoji scores for each text to a column for each name, cut to the range 0 to 1."""
        padded = np.pad(scores.astype(np.float32, copy=False), ((0, -len(scores) % LANES), (0, 0)))
        lanes = np.ascontiguousarray(padded.reshape(-1, LANES, len(EMOJIS)).transpose(0, 2, 1))
        totals = np.zeros((len(lanes), len(self.names), LANES))
        if len(self.trees):
            _kernels.add_trees(lanes, self.links, self.numbers, self.trees, totals)
        by_text = totals.transpose(0, 2, 1).reshape(-1, len(self.names))
        return np.clip(by_text[: len(scores)] + self.base, 0, 1)


def _nodes(model: str) -> tuple[Array, Array, Array, float]:
    """One model's links and numbers, the number of nodes in each tree, and the sum of its bare leaves."""
    leaves, features, thresholds, left, right, values = (
        np.array(" ".join(re.findall(rf"\n{key}=(.*)", model)).split(), float) for key in _FIELDS
    )
    sizes = leaves.astype(np.int64) - 1
    first_leaf = np.cumsum(sizes + 1) - sizes - 1
    children = np.column_stack([left, right]).astype(np.int32)
    # LightGBM writes leaf k as the child ~k.
    leaf_values = values[np.repeat(first_leaf, sizes)[:, None] + np.maximum(~children, 0)] * (children < 0)
    # Scores are float32, so the test stays the same when a threshold is rounded down to that.
    rounded = thresholds.astype(np.float32)
    rounded = np.where(rounded > thresholds, np.nextafter(rounded, np.float32(-np.inf)), rounded)
    links = np.column_stack([features, np.maximum(children, -1)]).astype(np.int32)
    numbers = np.column_stack([rounded, leaf_values]).astype(np.float32)
    return links, numbers, sizes[sizes > 0], float(values[first_leaf[sizes == 0]].sum())
