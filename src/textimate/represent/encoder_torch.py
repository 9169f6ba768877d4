"""Any sentence-transformers model, through the `torch` extra."""

from __future__ import annotations

import numpy as np

from textimate.core.errors import TextimateError, import_extra
from textimate.represent.encoder_chunks import Embedded, averaged, even_spans
from textimate.represent.encoder_files import ModelFiles


class TorchModel:
    def __init__(self, files: ModelFiles, prefix: str) -> None:
        library = import_extra("sentence_transformers", "torch")
        revision = None if files.in_folder else files.revision
        try:
            try:
                self._model = library.SentenceTransformer(
                    files.name, revision=revision, local_files_only=True
                )
            except OSError:
                self._model = library.SentenceTransformer(files.name, revision=revision)
        except (OSError, ValueError) as error:
            raise TextimateError(f"sentence-transformers cannot load {files.name}: {error}") from error
        self._prefix = prefix
        self._window = self._model.max_seq_length or float("inf")
        self.width = len(self._model.encode("width"))
        self.unit = type(self._model[-1]).__name__ == "Normalize"
        if self._window < float("inf") and self._lengths([""])[0] > self._window // 2:
            raise TextimateError("The prefix fills over half of the model's window. Shorten it.")

    def embed(self, texts: list[str]) -> Embedded:
        by_text = [self._chunks(text) for text in texts]
        chunks = [chunk for text in by_text for chunk in text]
        vectors = self._model.encode(chunks, prompt=self._prefix, show_progress_bar=False)
        return averaged(np.asarray(vectors, np.float32), [len(text) for text in by_text])

    def _chunks(self, text: str) -> list[str]:
        if self._window == float("inf") or self._lengths([text])[0] <= self._window:
            return [text]
        tokens = self._model.tokenizer(
            text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )
        starts = [start for start, _ in tokens["offset_mapping"]] + [len(text)]
        room = int(self._window) - self._lengths([""])[0]
        while True:
            chunks = [text[starts[first] : starts[last]] for first, last in even_spans(len(starts) - 1, room)]
            # A chunk that starts inside a word can take more tokens on its own than it did in the text.
            excess = max(self._lengths(chunks)) - int(self._window)
            if excess <= 0 or room == 1:
                return chunks
            room = max(1, room - excess)

    def _lengths(self, texts: list[str]) -> list[int]:
        tokens = self._model.tokenizer([self._prefix + text for text in texts], verbose=False)
        return [len(ids) for ids in tokens["input_ids"]]
