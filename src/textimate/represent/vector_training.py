"""Word vectors from token ids: GloVe here, and word2vec through gensim."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from textimate.core.errors import import_extra
from textimate.core.frames import Array
from textimate.core.progress import progress
from textimate.core.threads import blocks, cores, parallel_map
from textimate.text.tokens import Tokens

_STRATA = 8
_X_MAX, _ALPHA = 10.0, 0.75
_UNMET_COUNT, _UNMET_WEIGHT = 0.05, 0.1
_COMMON = 2e-4


@dataclass(frozen=True)
class Training:
    size: int
    window: int
    epochs: int
    seed: int


def glove(tokens: Tokens, plan: Training) -> Array:
    """Word plus context vectors (Pennington et al. 2014), less what all of them share.

    Blocks of pairs that share no row or column run side by side (Gemulla et al. 2011), so the result does
    not depend on the number of threads.
    """
    from textimate.represent._kernels import descend

    words, chance = len(tokens.words), np.random.default_rng(plan.seed)
    ids = _thinned(tokens, chance)
    grid = parallel_map(lambda stratum: _pair_blocks(ids, words, stratum, plan), range(_STRATA))
    vectors = (chance.random((2 * words, plan.size), np.float32) - 0.5) / plan.size**0.5
    state = np.tile(np.array([0, 1, 1], np.float32), (2 * words, 1))
    with progress("Learning word vectors", plan.epochs) as advance:
        for _ in range(plan.epochs):
            for shift in chance.permutation(_STRATA):
                disjoint = [grid[stratum][(stratum + shift) % _STRATA] for stratum in range(_STRATA)]
                parallel_map(
                    lambda block: descend(block[0], block[1], block[2], block[3], vectors, state), disjoint
                )
            advance(1)
    slots = _slots(words)
    summed = vectors[slots] + vectors[words + slots]
    centred = (summed - summed.mean(axis=0)).astype(np.float64)
    # In a real vocabulary, the first few components mostly tell frequency (Mu and Viswanath 2018).
    common = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, : min(plan.size // 33, words // 1000)]
    return (centred - centred @ common @ common.T).astype(np.float32)


def _thinned(tokens: Tokens, chance: np.random.Generator) -> Array:
    """The ids with -1 around each text. The commonest words are thinned (Mikolov et al. 2013)."""
    counts = np.bincount(tokens.ids, minlength=len(tokens.words))
    most = _common_count(tokens)
    kept = chance.random(len(tokens.ids), np.float32) < np.sqrt(most / counts).astype(np.float32)[tokens.ids]
    return np.insert(tokens.ids[kept], np.searchsorted(np.flatnonzero(kept), tokens.offsets), -1)


def _common_count(tokens: Tokens) -> float:
    """Words used more often than this are thinned."""
    return max(_COMMON * len(tokens.ids), 100)


def _slots(words: int) -> Array:
    """Each word's row among the vectors. A stratum's rows lie together, so threads share no cache line."""
    return np.argsort(np.argsort(np.arange(words) % _STRATA, kind="stable")).astype(np.int32)


def _pair_blocks(ids: Array, words: int, stratum: int, plan: Training) -> list[list[Array]]:
    """The shuffled pairs of one stratum of words, by the stratum of their context."""
    from textimate.represent._kernels import count_neighbours

    places = np.flatnonzero((ids % _STRATA == stratum) & (ids >= 0))
    places = places[pl.Series(ids[places]).arg_sort().to_numpy()]
    room = np.minimum(np.bincount(ids[places]) * 2 * plan.window, words).sum()
    rows, columns, counts = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.float32)
    used = count_neighbours(ids, places, plan.window, np.zeros(words), rows, columns, counts)
    chance, slots = np.random.default_rng([plan.seed, stratum]), _slots(words)
    strata = columns[:used] % _STRATA
    return [
        _block(slots[rows[pairs]], words + slots[columns[pairs]], counts[pairs], chance)
        for pairs in (np.flatnonzero(strata == other) for other in range(_STRATA))
    ]


def _block(rows: Array, columns: Array, counts: Array, chance: np.random.Generator) -> list[Array]:
    """Rows, columns, targets and weights, with a sample of the pairs that never met.

    In a corpus of a few million words, those say much about the rarer words (Shazeer et al. 2016).
    """
    keys, others = rows.astype(np.int64) << 32, chance.permutation(columns)
    unmet = ~pl.Series(keys + others).is_in(pl.Series(keys + columns).implode()).to_numpy()
    ones, order = np.ones(unmet.sum(), np.float32), chance.permutation(len(rows) + unmet.sum())
    met = rows, columns, np.log(counts), np.minimum(counts / _X_MAX, 1) ** _ALPHA
    never = rows[unmet], others[unmet], np.log(ones * _UNMET_COUNT), ones * _UNMET_WEIGHT
    return [np.concatenate(both)[order] for both in zip(met, never, strict=True)]


def word2vec(tokens: Tokens, plan: Training, *, skipgram: bool, repeatable: bool) -> Array:
    """gensim reads a file without Python's lock, so the ids go through one."""
    models = import_extra("gensim.models", "vectors")
    model = models.Word2Vec(
        vector_size=plan.size,
        window=plan.window,
        min_count=1,
        sample=_common_count(tokens),
        sg=int(skipgram),
        seed=plan.seed,
        workers=1 if repeatable else cores(),
    )
    names = pl.int_range(len(tokens.words), eager=True).cast(pl.String)
    model.build_vocab_from_freq(dict(zip(names, np.bincount(tokens.ids).tolist(), strict=True)))
    endings, ends = pl.concat([names + " ", names + "\n"]), np.zeros(len(tokens.ids), bool)
    ends[tokens.offsets[1:][tokens.lengths > 0] - 1] = True
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder) / "ids.txt"
        with corpus.open("w", encoding="ascii", newline="") as file:
            for block in blocks(len(ends), 1_000_000):
                file.write(endings.gather(tokens.ids[block] + len(names) * ends[block]).str.join("").item())
        model.train(corpus_file=str(corpus), total_words=len(tokens.ids), epochs=plan.epochs)
    return model.wv[names.to_list()]
