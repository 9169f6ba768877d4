"""The paper's published model, read from the files of the authors' `nade` package without importing it."""

from __future__ import annotations

import gzip
import hashlib
import importlib.util
import io
import json
import struct
import zlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from textimate.core.disk import PathLike
from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.measures.emotions import _kernels
from textimate.measures.emotions.forest import Forest
from textimate.measures.emotions.network import dense
from textimate.measures.emotions.theory import EMOJIS, EMOTIONS
from textimate.measures.emotions.wording import utf8
from textimate.text.chunks import number
from textimate.text.tokens import positions_in

_STAGE_ONE, _INDEX = "nade_250k_hp.ftz", "emoji_frequencies.jsonl"
_MAGIC, _ONE_VERSUS_ALL = 793712314, 4
_END_OF_TEXT = "</s>"
# fastText looks its sigmoid up in 512 steps from -8 to 8, is flat beyond them, and adds 0.00001.
_SIGMOID = (np.concatenate([[0], 1 / (1 + np.exp(-np.linspace(-8, 8, 513))), [1]]) + 1e-5).astype(np.float32)


@dataclass(frozen=True, eq=False)
class FastText:
    """A pruned, quantized fastText classifier (Joulin et al. 2017) with a sigmoid for each emoji."""

    words: pl.Series
    table: Array
    norms: Array
    row_of_bucket: Array
    output_layer: Array
    word_run: int
    character_runs: tuple[int, int]

    def features(self, texts: pl.Series) -> Array:
        """For each text, the mean vector of its words, their character n-grams and its word n-grams."""
        tokens = number(_preprocessed(texts) + f" {_END_OF_TEXT}")
        hashes, vectors, counts = self._word_sums(tokens.chunks())
        signed = hashes.astype(np.int32).astype(np.int64)
        buckets, offsets = _kernels.hash_word_runs(
            signed[tokens.ids], tokens.offsets, self.word_run, len(self.row_of_bucket)
        )
        rows = self.row_of_bucket.take(buckets).astype(np.int64)
        sums = np.zeros((len(texts), self.table.shape[1]), np.float32)
        ones = np.ones(len(vectors), np.float32)
        _kernels.add_rows(vectors, ones, tokens.ids.astype(np.int64), tokens.offsets, sums)
        _kernels.add_rows(self.table, self.norms, rows, offsets, sums)
        count = _totals(counts[tokens.ids], tokens.offsets) + _totals(rows >= 0, offsets)
        return sums * (1 / count[:, None]).astype(np.float32)

    def emoji_scores(self, features: Array) -> Array:
        logits = dense(features, self.output_layer)
        steps = np.clip(np.floor((logits + 8) * 32), -1, 512).astype(np.int16) + (logits > 8)
        return _SIGMOID.take(steps + 1)

    def _word_sums(self, words: pl.Series) -> tuple[Array, Array, Array]:
        """For each distinct word: its hash, the sum of its rows, and how many rows those are."""
        hashes, runs, offsets = _kernels.hash_subwords(*utf8(words), *self.character_runs)
        rows = self.row_of_bucket.take(runs % len(self.row_of_bucket)).astype(np.int64)
        rows[np.repeat((words == _END_OF_TEXT).to_numpy(), np.diff(offsets))] = -1
        rows = np.insert(rows, offsets[:-1], positions_in(self.words, words))
        offsets += np.arange(len(offsets))
        vectors = np.zeros((len(words), self.table.shape[1]), np.float32)
        _kernels.add_rows(self.table, self.norms, rows, offsets, vectors)
        return hashes, vectors, _totals(rows >= 0, offsets)


@dataclass(frozen=True)
class Published:
    stage_one: FastText
    stage_two: Forest
    revision: str


def published(folder: PathLike | None = None) -> Published:
    """The model in `folder` or under it, or else that of the installed package."""
    if folder is None:
        package = importlib.util.find_spec("nade")
        if package is None or package.origin is None:
            raise TextimateError(
                "model=\"nade\" reads the authors' package. In the folder that holds textimate's "
                'source, run: pip install ".[nade]". Or unzip their wheel, and pass that place as folder=.'
            )
        folder = Path(package.origin).parent
    root = Path(folder).expanduser()
    for within in ("", "socialmedia_en", "data/socialmedia_en", "nade/data/socialmedia_en"):
        if (root / within / _STAGE_ONE).is_file():
            return _read((root / within).resolve())
    raise TextimateError(f"No {_STAGE_ONE} in {root}. Name the folder that holds the nade package's files.")


@lru_cache(maxsize=1)
def _read(folder: Path) -> Published:
    try:
        index = [json.loads(line) for line in (folder / _INDEX).read_text(encoding="utf-8").splitlines()]
        position = {entry["hash"]: EMOJIS.index(entry["emoji"].replace("\ufe0f", "")) for entry in index}
        stage_one = (folder / _STAGE_ONE).read_bytes()
        trees = {name: gzip.decompress((folder / f"reg_{name}.txt.gz").read_bytes()) for name in EMOTIONS}
        # The authors' trees take the emoji scores in the order of their labels' numbers.
        order = np.array([position[label] for label in sorted(position)])
        return Published(
            _fast_text(io.BytesIO(stage_one), position),
            Forest.from_lightgbm({name: text.decode() for name, text in trees.items()}, order),
            hashlib.sha256(b"".join([stage_one, *trees.values()])).hexdigest()[:16],
        )
    except (OSError, EOFError, ValueError, LookupError, struct.error, zlib.error) as error:
        raise TextimateError(
            f"Cannot read the model of nade 0.3.1 in {folder} ({error}). Install or unzip the package again."
        ) from error


def _fast_text(file: io.BytesIO, position: dict[int, int]) -> FastText:
    """Parse fastText's binary format, version 12."""
    magic, _, width, _, _, _, _, word_run, loss, _, buckets, shortest, longest, _, _ = _take(file, "14id")
    if (magic, loss) != (_MAGIC, _ONE_VERSUS_ALL):
        raise ValueError("not a one-versus-all fastText model")
    size, word_count, _, _, kept = _take(file, "3i2q")
    entries = [_entry(file) for _ in range(size)]
    pruned = _array(file, "<i4", 2 * kept).reshape(-1, 2)
    row_of_bucket = np.full(buckets, -1, np.int32)
    row_of_bucket[pruned[:, 0]] = word_count + pruned[:, 1]

    _, _, rows, _, code_bytes = _take(file, "2?2qi")
    table = _decoded(_array(file, "u1", code_bytes).reshape(rows, -1), file)
    norms = _decoded(_array(file, "u1", rows).reshape(rows, 1), file).ravel()
    _, labels, _ = _take(file, "?2q")
    if table.shape[1] != width or max(word_count - 1, row_of_bucket.max()) >= rows:
        raise ValueError("its parts do not fit together")
    output_layer = np.zeros((width + 1, len(EMOJIS)), np.float32)
    columns = [position[int(label.removeprefix("__label__"))] for label in entries[word_count:]]
    output_layer[:-1, columns] = _array(file, "<f4", labels * width).reshape(labels, width).T
    words = pl.Series(entries[:word_count])
    return FastText(words, table, norms, row_of_bucket, output_layer, word_run, (shortest, longest))


def _decoded(codes: Array, file: io.BytesIO) -> Array:
    """Undo product quantization, with the 256 centroids for each part of a row that come next in `file`."""
    width, parts, part_width, _ = _take(file, "4i")
    centroids = _array(file, "<f4", 256 * width).reshape(parts * 256, part_width)
    return centroids.take(codes + 256 * np.arange(parts, dtype=np.int32), axis=0).reshape(len(codes), width)


def _entry(file: io.BytesIO) -> str:
    word = b"".join(iter(lambda: _take(file, "c")[0], b"\0"))
    _take(file, "qb")
    return word.decode()


def _take(file: io.BytesIO, layout: str) -> tuple[Any, ...]:
    return struct.unpack(f"<{layout}", file.read(struct.calcsize(f"<{layout}")))


def _array(file: io.BytesIO, dtype: str, count: int) -> Array:
    return np.frombuffer(file.read(count * np.dtype(dtype).itemsize), dtype, count)


def _preprocessed(texts: pl.Series) -> pl.Series:
    """The authors' steps. Their lower-casing maps letter by letter, so two capitals need a hand here."""
    spaced = texts.str.replace_all(r"\p{P}+", " ${0} ").str.replace_many({"İ": "i", "Σ": "σ"})
    return spaced.str.to_lowercase().str.strip_chars()


def _totals(values: Array, offsets: Array) -> Array:
    return np.diff(np.append(0, np.cumsum(values, dtype=np.int64))[offsets])
