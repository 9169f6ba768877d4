"""Vectors from an OpenAI-compatible embeddings API."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.core.store import Store
from textimate.remote.client import Client, Job, RunStopped
from textimate.remote.faults import Fault
from textimate.remote.limits import Usage
from textimate.remote.tokens import estimated_tokens, fewest_tokens, pieces, was_cut
from textimate.represent.encoder_chunks import Embedded, averaged, keep_vectors

_INPUTS_A_REQUEST = 256  # OpenAI allows 2,048. Smaller requests run side by side.
_BYTES_A_REQUEST = 300_000  # OpenAI allows that many tokens, and a token is at least a byte.
_TOKENS_AN_INPUT = 8_192
_SMALLEST_WINDOW = 128
_FACTS = b"model"


class ApiModel:
    """`sample` is a text to learn the width from, if the store does not know it yet."""

    def __init__(self, client: Client, model: str, prefix: str, store: Store | None, sample: str) -> None:
        if client.endpoint.protocol != "openai":
            raise TextimateError("Anthropic's API has no embeddings. Name an OpenAI-compatible server.")
        self._client, self._model, self._prefix, self._store = client, model, prefix, store
        self._known: dict[str, Array] = {}
        self._reported: str | None = None
        self.width = 0
        if store and (facts := store.get([_FACTS])[0]):
            self._reported, self.width, self.unit = json.loads(facts)
        else:
            self._fetch_all([sample])
            self.unit = bool(abs(np.linalg.norm(self._known[sample][0]) - 1) < 0.01)
            if store:
                store.put([(_FACTS, json.dumps([self._reported, self.width, self.unit]).encode())])

    def embed(self, texts: list[str]) -> Embedded:
        self._fetch_all([text for text in texts if text not in self._known])
        return _means([self._known.pop(text) for text in texts])

    def _fetch_all(self, texts: list[str]) -> None:
        def keep(batches: list[dict[str, Array]]) -> None:
            for batch in batches:
                self._known |= batch
                if self._store:  # They are paid for, whatever becomes of the run.
                    keep_vectors(self._store, list(batch), _means(list(batch.values())))

        def fetch(batch: list[str]) -> dict[str, Array]:
            return dict(zip(batch, self._fetch(batch), strict=True))

        jobs = (
            Job(partial(fetch, batch), Usage(1, 0, sum(map(estimated_tokens, batch))))
            for batch in self._batches(texts)
        )
        self._client.each(jobs, keep)
        if self._client.stopped:
            raise RunStopped(self._client.stopped)

    def _batches(self, texts: list[str]) -> Iterator[list[str]]:
        batch: list[str] = []
        size = 0
        for text in texts:
            # Usage is reported for a whole request, so a cut shows only in a text that goes alone.
            may_be_cut = not self._client.endpoint.is_provider and fewest_tokens(text) > _SMALLEST_WINDOW
            if may_be_cut or estimated_tokens(text) > _TOKENS_AN_INPUT:
                yield [text]
                continue
            length = len((self._prefix + text).encode())
            if len(batch) == _INPUTS_A_REQUEST or size + length > _BYTES_A_REQUEST:
                yield batch
                batch, size = [], 0
            batch.append(text)
            size += length
        if batch:
            yield batch

    def _fetch(self, texts: list[str]) -> list[Array]:
        """The vectors of each text's chunks. What proves too long for the server is halved."""
        tokens = sum(map(estimated_tokens, texts))
        if len(texts) == 1 and tokens > _TOKENS_AN_INPUT:
            return [self._in_chunks(texts[0], _TOKENS_AN_INPUT)]
        body = {
            "model": self._model,
            "input": [self._prefix + text for text in texts],
            "encoding_format": "base64",
        }
        reply = self._client.post("/embeddings", body, partial(_read, len(texts)), tokens)
        if not isinstance(reply, Fault):
            vectors, model, reported = reply
            self._client.count(Usage(0, 0, reported or tokens))
            self._check_unchanged(model, vectors.shape[1])
            alone = len(texts) == 1 and not self._client.endpoint.is_provider
            if not (alone and was_cut(texts[0], reported, smallest_window=_SMALLEST_WINDOW)):
                return list(vectors[:, None])
        elif reply.kind != "too_long" or tokens < 16:
            raise RunStopped(self._client.stopped or reply.message)
        if len(texts) == 1:
            return [self._in_chunks(texts[0], tokens * 3 // 5)]
        return self._fetch(texts[: len(texts) // 2]) + self._fetch(texts[len(texts) // 2 :])

    def _in_chunks(self, text: str, most_tokens: int) -> Array:
        chunks = [text[start:stop] for start, stop in pieces(text, most_tokens)]
        return np.concatenate([self._fetch([chunk])[0] for chunk in chunks if chunk.strip()])

    def _check_unchanged(self, model: str, width: int) -> None:
        if self._reported is None:
            self._reported, self.width = model, width
        if (model, width) != (self._reported, self.width):
            raise RunStopped(
                f'The model changed: the server now reports "{model}" ({width} dimensions), and earlier '
                f'vectors came from "{self._reported}" ({self.width}). They must not be mixed. Bring the '
                'earlier model back, or start afresh under a name of your choice, as in revision="second".'
            )


def _means(chunks: list[Array]) -> Embedded:
    return averaged(np.concatenate(chunks), [len(vectors) for vectors in chunks])


def _read(count: int, body: Any) -> tuple[Array, str, int]:
    by_index = {item["index"]: item["embedding"] for item in body["data"]}
    rows = (by_index[index] for index in range(count))
    vectors = np.array(
        [np.frombuffer(base64.b64decode(row), "<f4") if isinstance(row, str) else row for row in rows],
        np.float32,
    )
    if vectors.ndim != 2 or not vectors.size or not np.isfinite(vectors).all():
        raise ValueError("not a matrix of numbers")
    return vectors, str(body.get("model") or ""), int((body.get("usage") or {}).get("prompt_tokens") or 0)
