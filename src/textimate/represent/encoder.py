"""Sentence vectors."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from typing import Any, ClassVar, Literal

import numpy as np
import polars as pl

from textimate.core.contract import Estimator
from textimate.core.disk import PathLike, cache_folder
from textimate.core.errors import TextimateError, check_choice
from textimate.core.frames import Array, Texts, as_texts
from textimate.core.progress import progress
from textimate.core.store import Store, key_of, opened, store_name
from textimate.core.threads import cores
from textimate.remote.client import Client
from textimate.remote.endpoint import Endpoint, as_endpoint
from textimate.remote.limits import Limits, as_limits, turn
from textimate.remote.masking import Masker
from textimate.represent.encoder_api import ApiModel
from textimate.represent.encoder_chunks import Backend, Embedded, keep_vectors, record_type, unit_length
from textimate.represent.encoder_files import DEFAULT_MODEL, ModelFiles, locate
from textimate.represent.encoder_onnx import Layout, OnnxModel, Precision, layout_of

Engine = Literal["auto", "torch", "api"]

_METHOD = 1  # Raise it when the vectors change, so that older cached ones are not mixed in.
_BYTES_A_CORE = 100_000  # A few seconds of work, which is all that an interruption loses.
_loading = threading.Lock()


class Encoder(Estimator):
    """Texts to a float32 matrix of sentence vectors, with a row of NaN for a missing text.

    model: a sentence-transformers model on huggingface.co, a folder that holds one, or a server's model.
    revision: a commit of that model. A saved encoder records the one that it used.
    precision: "int8" is faster, and close to the exact vectors.
    layers: stop after this many layers. Early ones keep more of the wording, and late ones the meaning.
    prefix: what goes before each text, or the name of one of the model's prompts. By default, its own.
    backend: "auto" needs PyTorch only for models that are not plain BERT. "torch" uses a GPU if there is one.
    cache: whether to keep vectors on disk, so that no text is encoded twice.
    base_url: an OpenAI-compatible server to send the texts to, within `limits`. Neither is saved.
    mask: whether to mask emails, phone numbers and account numbers first.
    """

    learns: ClassVar[bool] = False

    def __init__(
        self,
        model: PathLike = DEFAULT_MODEL,
        *,
        revision: str | None = None,
        precision: Precision = "float32",
        layers: int | None = None,
        prefix: str | None = None,
        backend: Engine = "auto",
        cache: bool = True,
        base_url: str | Endpoint | None = None,
        limits: Limits | None = None,
        mask: bool = False,
    ) -> None:
        self.model = model
        self.revision = revision
        self.precision = precision
        self.layers = layers
        self.prefix = prefix
        self.backend = backend
        self.cache = cache
        self.base_url = base_url
        self.limits = limits
        self.mask = mask

    def transform(self, texts: Texts) -> Array:
        """A long text's vector is the mean of its chunks', at length 1 if the model's vectors have that."""
        embedded, unit = self._embed(texts)
        if unit:
            long = embedded.chunks > 1
            embedded.vectors[long] = unit_length(embedded.vectors[long])
        return embedded.vectors

    def embed(self, texts: Texts) -> Embedded:
        """Chunk means that are not rescaled, and chunk counts: what an average over texts is made from."""
        return self._embed(texts)[0]

    def describe(self) -> str:
        if self._is_remote:
            model = f"the model {self.model}, through an embeddings API"
        else:
            revision = self._files().revision[:12]
            model = f"the sentence encoder {self.model} (revision {revision}; Reimers and Gurevych 2019)"
        return (
            f"Texts were encoded with {model}"
            + (", with weights and activations rounded to integers" if self.precision == "int8" else "")
            + ("" if self.layers is None else f", through its first {self.layers} layers")
            + (f', after the prefix "{self._prefix()}"' if self._prefix() else "")
            + (". Emails, phone numbers and account numbers were masked first" if self.mask else "")
            + ". A text longer than the model's window was cut into chunks, whose vectors were averaged."
        )

    @property
    def _is_remote(self) -> bool:
        return self.backend == "api" or self.base_url is not None

    def _embed(self, texts: Texts) -> tuple[Embedded, bool]:
        check_choice("precision", self.precision, Precision)
        check_choice("backend", self.backend, Engine)
        check_choice("cache", self.cache, (True, False))
        strings = as_texts(texts)
        if self.mask:
            masker = Masker(private=True)
            strings = pl.Series([text and masker(text).text for text in strings], dtype=pl.String)
        with self._served(strings) if self._is_remote else self._local() as (backend, store):
            return embed_column(strings, backend, store if self.cache else None), backend.unit

    @contextmanager
    def _local(self) -> Iterator[tuple[Backend, Store]]:
        files, prefix = self._files(), self._prefix()
        with _loading:
            backend = _local_model(files, prefix, self.precision, self.backend, self.layers)
        depth = () if self.layers is None else (self.layers,)
        with self._store(type(backend).__name__, files.revision, self.precision, prefix, *depth) as store:
            yield backend, store

    @contextmanager
    def _served(self, texts: pl.Series) -> Iterator[tuple[Backend, Store]]:
        if self.precision != "float32" or self.backend == "torch" or self.layers is not None:
            raise TextimateError('An encoder with a base_url takes neither "int8" nor "torch" nor layers.')
        endpoint, model, prefix = as_endpoint(self.base_url), os.fspath(self.model), self._prefix()
        sample, limits = next(iter(texts.drop_nulls().head(1)), "text"), as_limits(self.limits)
        with (
            turn(endpoint.base, limits),
            self._store(endpoint.base, model, self.revision, prefix) as store,
            Client(endpoint, limits) as client,
        ):
            yield ApiModel(client, model, prefix, store if self.cache else None, sample), store

    def _store(self, *identity: object) -> AbstractContextManager[Store]:
        return opened(cache_folder() / "vectors" / store_name(_METHOD, *identity) if self.cache else None)

    def _files(self) -> ModelFiles:
        return locate(os.fspath(self.model), self.revision)

    def _prefix(self) -> str:
        if self._is_remote or (self.model == DEFAULT_MODEL and self.prefix is None):
            return self.prefix or ""
        return self._files().prefix(self.prefix)

    def _saved_settings(self) -> dict[str, Any]:
        pinned = {"backend": "api"} if self._is_remote else {"revision": self._files().revision}
        return self.get_params(deep=False) | pinned | {"base_url": None, "limits": None}

    def _restored(self) -> None:
        """A file names no server, whoever wrote it, and a model in a folder must be the recorded one."""
        self.base_url = None
        if not self._is_remote:
            self._files()


def adapted_model(deltas: Mapping[str, Array], *, precision: Precision = "float32") -> Backend:
    """The default model with `deltas` added to its weights. It gives mean-pooled vectors, not scaled."""
    files = locate(DEFAULT_MODEL)
    window = files.settings("sentence_bert_config.json")["max_seq_length"]
    return OnnxModel(files, Layout(window, "mean", unit=False), precision=precision, deltas=deltas)


def embed_column(texts: pl.Series, backend: Backend, store: Store | None = None) -> Embedded:
    """Encode each distinct text once, and only if the store lacks it."""
    distinct = texts.drop_nulls().unique().sort()
    distinct = distinct.gather(distinct.str.len_bytes().arg_sort())  # Like lengths make full batches.
    records = np.zeros(len(distinct) + 1, record_type(backend.width))
    records["vector"][-1] = np.nan
    with progress("Encoding", int(distinct.str.len_bytes().sum())) as advance:
        for block in _rounds(distinct):
            _fill(records[block], distinct[block].to_list(), backend, store)
            advance(int(distinct[block].str.len_bytes().sum()))
    rows = texts.replace_strict(
        distinct, pl.int_range(len(distinct), eager=True), default=-1, return_dtype=pl.Int64
    )
    return Embedded(records["vector"][rows.to_numpy()], records["chunks"][rows.to_numpy()])


def _rounds(texts: pl.Series) -> Iterator[slice]:
    rounds = texts.str.len_bytes().cast(pl.Int64).cum_sum() // (_BYTES_A_CORE * cores())
    start = 0
    for count in rounds.rle().struct.field("len"):
        yield slice(start, start + count)
        start += count


def _fill(records: Array, texts: list[str], backend: Backend, store: Store | None) -> None:
    kept = store.get([key_of(text) for text in texts]) if store else [None] * len(texts)
    known = np.array([value is not None for value in kept])
    records[known] = np.frombuffer(b"".join(filter(None, kept)), records.dtype)
    if len(new := np.flatnonzero(~known)):
        embedded = backend.embed(fresh := [texts[row] for row in new])
        records["vector"][new], records["chunks"][new] = embedded.vectors, embedded.chunks
        if store and not isinstance(backend, ApiModel):  # That one keeps each vector as it arrives.
            keep_vectors(store, fresh, embedded)


@lru_cache(maxsize=4)
def _local_model(
    files: ModelFiles, prefix: str, precision: Precision, engine: Engine, layers: int | None
) -> Backend:
    if engine == "auto" and (layout := layout_of(files)):
        return OnnxModel(files, layout, prefix=prefix, precision=precision, layers=layers)
    if layers is not None:
        raise TextimateError(f'layers needs a plain BERT model and backend="auto". Drop it for {files.name}.')
    if precision == "int8":
        raise TextimateError(
            f'"int8" needs a plain BERT model and backend="auto". Use "float32" for {files.name}.'
        )
    from textimate.represent.encoder_torch import TorchModel

    return TorchModel(files, prefix)
