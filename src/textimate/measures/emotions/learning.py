"""Gradient descent for Stage I's network, in numpy and two kernels, so that training needs no PyTorch."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from textimate.core.compiled import vectorized_kernel
from textimate.core.frames import Array
from textimate.core.progress import progress
from textimate.core.threads import blocks
from textimate.measures.emotions import _kernels
from textimate.measures.emotions._kernels import WINDOW, word_at
from textimate.measures.emotions.network import EmojiNetwork, Subwords, quantized
from textimate.measures.emotions.theory import EMOJIS
from textimate.text.tokens import Tokens, offsets_of, positions_in, ranges

Slopes = Callable[[Array, Array], Array]
"""From some examples' positions and the network's outputs for them, to the loss's slope at each output."""


@dataclass(frozen=True)
class Plan:
    """The network's sizes and how it learns. Outputs beyond the 151 emojis are `extra_outputs`."""

    words: int = 40_000
    buckets: int = 100_000
    width: int = 64
    filters: int = 96
    hidden: int = 128
    extra_outputs: int = 0
    batch: int = 128
    rate: float = 0.003
    table_rate: float = 0.05


class Learner:
    """The layers learn by Adam (Kingma and Ba 2015), and each row of the table by its own AdaGrad rate."""

    def __init__(self, tokens: Tokens, plan: Plan, random: np.random.Generator) -> None:
        self.tokens, self.plan, self.random = tokens, plan, random
        self.vocabulary = _commonest(tokens, plan.words)
        rows = len(self.vocabulary) + plan.buckets
        known = positions_in(self.vocabulary, tokens.words)
        self.subwords = Subwords.of(tokens.words, known, len(self.vocabulary), rows)
        self.table = random.standard_normal((rows, plan.width), np.float32) * np.float32(0.02)
        self.layers = {
            "filters": self._layer(plan.width, WINDOW * plan.filters)[:-1],
            "filter_bias": np.zeros(plan.filters, np.float32),
            "hidden": self._layer(2 * plan.filters, plan.hidden),
            "output": self._layer(plan.hidden, len(EMOJIS) + plan.extra_outputs),
        }
        self._squares, self._ones = np.full(rows, 1e-3, np.float32), np.ones(rows, np.float32)
        self._moments = {name: np.zeros((2, *layer.shape), np.float32) for name, layer in self.layers.items()}
        self._steps = 0

    def passes(self, rows: Array, slopes: Slopes, count: int) -> Iterator[int]:
        """Learn `count` times at a falling rate, pausing after each. Example `i` is text `rows[i]`."""
        batches = blocks(len(rows), self.plan.batch)
        # One BLAS thread, so that the same seed gives the same weights on any number of cores.
        with threadpool_limits(1), progress("Training Stage I", count * len(batches)) as advance:
            for done in range(count):
                order = self.random.permutation(len(rows))
                for number, batch in enumerate(batches):
                    pace = 1 - (done + number / len(batches)) / count
                    self._step(rows[order[batch]], partial(slopes, order[batch]), pace)
                    advance(1)
                yield done + 1

    def network(self) -> EmojiNetwork:
        return EmojiNetwork(
            "\n".join(self.vocabulary),
            *quantized(self.table),
            self.layers["filters"].copy(),
            self.layers["filter_bias"].copy(),
            self.layers["hidden"].copy(),
            self.layers["output"][:, : len(EMOJIS)].copy(),
        )

    def gradients(
        self, rows: Array, slopes: Callable[[Array], Array]
    ) -> tuple[dict[str, Array], Subwords, Array]:
        """The loss's gradient for each layer; the texts' distinct words; and that for each word's rows."""
        tokens = self.tokens.take(rows)
        words, numbers = np.unique(tokens.ids, return_inverse=True)
        ids, subwords = numbers.astype(np.int32), self._subwords_of(words)
        filters, bias, hidden_layer, output_layer = self.layers.values()

        vectors = np.zeros((len(words) + 1, self.plan.width), np.float32)
        _kernels.add_rows(self.table, self._ones, subwords.rows, subwords.offsets, vectors[:-1])
        vectors[:-1] *= subwords.weights
        effects = (vectors @ filters).reshape(len(vectors), WINDOW, -1)
        pooled = np.zeros((len(rows), 2, len(bias)), np.float32)
        _kernels.pool_windows(ids, tokens.offsets, effects, bias, pooled)
        flat = pooled.reshape(len(rows), -1)
        hidden = np.maximum(flat @ hidden_layer[:-1] + hidden_layer[-1], 0)

        at_output = slopes(hidden @ output_layer[:-1] + output_layer[-1]).astype(np.float32)
        at_hidden = at_output @ output_layer[:-1].T * (hidden > 0)
        at_pooled = (at_hidden @ hidden_layer[:-1].T).reshape(pooled.shape)
        at_effects = _unpool(ids, tokens.offsets, effects, bias, pooled, at_pooled)
        at_words = at_effects.reshape(len(vectors), -1)
        layers = {
            "filters": vectors.T @ at_words,
            "filter_bias": at_effects[:, 0].sum(axis=0),
            "hidden": np.vstack([flat.T @ at_hidden, at_hidden.sum(axis=0)]),
            "output": np.vstack([hidden.T @ at_output, at_output.sum(axis=0)]),
        }
        return layers, subwords, at_words[:-1] @ filters.T * subwords.weights

    def _step(self, rows: Array, slopes: Callable[[Array], Array], pace: float) -> None:
        layers, subwords, at_rows = self.gradients(rows, slopes)
        rate = pace * self.plan.table_rate
        _descend_rows(self.table, self._squares, subwords.rows, subwords.offsets, at_rows, rate)
        self._steps += 1
        unbiased = (1 - 0.99**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        for name, gradient in layers.items():
            mean, square = self._moments[name]
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient + 1e-12 - square)
            self.layers[name] -= pace * self.plan.rate * unbiased * mean / np.sqrt(square)

    def _subwords_of(self, words: Array) -> Subwords:
        starts = self.subwords.offsets[words]
        lengths = self.subwords.offsets[words + 1] - starts
        return Subwords(self.subwords.rows[ranges(starts, lengths)], offsets_of(lengths))

    def _layer(self, inputs: int, outputs: int) -> Array:
        weights = self.random.standard_normal((inputs, outputs)) / np.sqrt(inputs)
        return np.vstack([weights, np.zeros(outputs)]).astype(np.float32)


def _commonest(tokens: Tokens, most: int) -> pl.Series:
    """Rarer words get no row of their own, so the n-grams learn to stand in for words never seen."""
    counts = np.bincount(tokens.ids, minlength=len(tokens.words))
    return tokens.words.gather(np.argsort(-counts, kind="stable")[: min(most, int((counts >= 3).sum()))])


@vectorized_kernel
def _unpool(ids: Array, offsets: Array, effects: Array, bias: Array, pooled: Array, slopes: Array) -> Array:
    """`pool_windows` backwards: from the slopes at what it pooled to those at the words' effects."""
    at_effects, here = np.zeros_like(effects), np.empty_like(bias)
    for text in range(len(pooled)):
        start, stop = offsets[text], offsets[text + 1]
        most, at_mean, at_most = pooled[text, 1], slopes[text, 0], slopes[text, 1]
        share = np.float32(1 / (stop - start + 1))
        for last in range(start, stop + 1):
            for k in range(len(bias)):
                here[k] = bias[k]
            for place in range(WINDOW):
                effect = effects[word_at(ids, last - WINDOW + 1 + place, start, stop), place]
                for k in range(len(bias)):
                    here[k] += effect[k]
            for k in range(len(bias)):
                slope = share * at_mean[k] + (at_most[k] if here[k] >= most[k] else np.float32(0))
                here[k] = slope if here[k] > 0 else np.float32(0)
            for place in range(WINDOW):
                total = at_effects[word_at(ids, last - WINDOW + 1 + place, start, stop), place]
                for k in range(len(bias)):
                    total[k] += here[k]
    return at_effects


@vectorized_kernel
def _descend_rows(
    table: Array, squares: Array, rows: Array, offsets: Array, slopes: Array, rate: float
) -> None:
    """AdaGrad (Duchi et al. 2011) on each word's rows, with one sum of squared slopes for a whole row."""
    for word in range(len(slopes)):
        slope, square = slopes[word], np.float32(0)
        for k in range(len(slope)):
            square += slope[k] * slope[k]
        for row in rows[offsets[word] : offsets[word + 1]]:
            if row >= 0:
                squares[row] += square / len(slope)
                step, values = np.float32(rate) / np.sqrt(squares[row]), table[row]
                for k in range(len(slope)):
                    values[k] -= step * slope[k]
