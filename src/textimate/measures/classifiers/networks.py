"""Transformer models from the hub or a folder: loading, windows and batches. Needs the `torch` extra."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from textimate.core.errors import TextimateError, import_extra
from textimate.core.frames import Array
from textimate.core.progress import progress
from textimate.core.threads import cores
from textimate.represent.encoder_chunks import even_spans
from textimate.represent.encoder_files import ModelFiles, locate

SHORT_NAMES = {
    "bert": "google-bert/bert-base-uncased",
    "bertweet": "vinai/bertweet-base",
    "distilbert": "distilbert/distilbert-base-uncased",
    "distilroberta": "distilbert/distilroberta-base",
    "roberta": "FacebookAI/roberta-base",
}
_BATCH_TOKENS = 2048
_LONGEST_WINDOW = 512
_in_use = threading.Lock()


def model_files(model: str, revision: str | None) -> ModelFiles:
    name = model if Path(model).expanduser().is_dir() else SHORT_NAMES.get(model.lower(), model)
    if "/" not in name and not Path(name).expanduser().is_dir():
        raise TextimateError(
            f'There is no folder "{name}". Name a model on huggingface.co as owner/name, '
            f"or use one of {', '.join(SHORT_NAMES)}."
        )
    return locate(name, revision)


@dataclass(frozen=True)
class Windows:
    """Texts cut to fit a model. `owners` holds the text of each window, in ascending order."""

    ids: list[list[int]]
    types: list[list[int]] | None
    owners: Array

    @property
    def lengths(self) -> Array:
        return np.array([len(ids) for ids in self.ids])

    def mean_by_text(self, values: Array) -> Array:
        starts = np.flatnonzero(np.diff(self.owners, prepend=-1))
        return np.add.reduceat(values, starts) / np.bincount(self.owners)[:, None]


class Network:
    """A model with its tokenizer, on the GPU if there is one."""

    def __init__(self, files: ModelFiles, kind: str) -> None:
        self.torch = import_extra("torch", "torch")
        library = import_extra("transformers", "torch")
        source = {"revision": None if files.in_folder else files.revision, "trust_remote_code": False}
        try:
            with _quiet(library):
                self.tokenizer = library.AutoTokenizer.from_pretrained(files.name, **source)
                model, found = getattr(library, kind).from_pretrained(
                    files.name, dtype=self.torch.float32, output_loading_info=True, **source
                )
        except (OSError, ValueError) as error:
            raise TextimateError(f"transformers cannot load {files.name}: {error}") from error
        if kind != "AutoModel" and found["missing_keys"]:
            raise TextimateError(
                f"{files.name} holds no trained classifier, so its scores would be random. "
                'To train it on your codes, use the method "transformer".'
            )
        self.torch.set_num_threads(cores())
        self.device = self.torch.accelerator.current_accelerator(True) or self.torch.device("cpu")
        self.model = model.to(self.device).eval().requires_grad_(False)
        positions = getattr(model.config, "max_position_embeddings", _LONGEST_WINDOW + 2) - 2
        self.window = min(self.tokenizer.model_max_length, positions, _LONGEST_WINDOW)

    def windows(self, texts: Sequence[str], second: str | None = None) -> Windows:
        """Each text in the fewest equal windows that fit, each followed by `second` if there is one."""
        # Where a marker word lands shows what this tokenizer puts before and after a text.
        frame = self.tokenizer("a", second, return_special_tokens_mask=True)
        start = frame["special_tokens_mask"].index(0)
        stop = start + len(self.tokenizer("a", add_special_tokens=False)["input_ids"])
        before, after = frame["input_ids"][:start], frame["input_ids"][stop:]
        room = self.window - len(before) - len(after)
        if room < self.window // 2:
            raise TextimateError("A hypothesis fills over half of the model's window. Shorten it.")
        whole = texts and self.tokenizer(list(texts), add_special_tokens=False, verbose=False)["input_ids"]
        parts = [(row, ids[a:b]) for row, ids in enumerate(whole) for a, b in even_spans(len(ids), room)]
        types = frame.get("token_type_ids") if second else None
        return Windows(
            [before + ids + after for _, ids in parts],
            types and [types[:start] + [types[start]] * len(ids) + types[stop:] for _, ids in parts],
            np.array([row for row, _ in parts], np.int64),
        )

    def batch(self, windows: Windows, rows: Array) -> dict[str, Any]:
        lengths = np.array([len(windows.ids[row]) for row in rows])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.full(mask.shape, self.tokenizer.pad_token_id or 0)
        ids[mask] = np.concatenate([windows.ids[row] for row in rows])
        inputs = {"input_ids": ids, "attention_mask": mask.astype(np.int64)}
        if windows.types:
            inputs["token_type_ids"] = np.zeros_like(ids)
            inputs["token_type_ids"][mask] = np.concatenate([windows.types[row] for row in rows])
        return {name: self.torch.as_tensor(value, device=self.device) for name, value in inputs.items()}

    def outputs(self, windows: Windows, forward: Callable[[dict[str, Any]], Any]) -> Array:
        """`forward` for every window, in batches of like length."""
        lengths = windows.lengths
        order, found = np.argsort(-lengths, kind="stable"), []
        with self.torch.inference_mode(), progress("Classifying", len(order)) as advance:
            start = 0
            while start < len(order):
                rows = order[start : start + max(1, _BATCH_TOKENS // lengths[order[start]])]
                found.append(forward(self.batch(windows, rows)).float().cpu().numpy())
                start += len(rows)
                advance(len(rows))
        return np.concatenate(found)[np.argsort(order)]


@contextmanager
def frozen_network(files: ModelFiles, kind: str) -> Iterator[Network]:
    """A network that stays loaded between calls. One caller has it at a time, since adapters change it."""
    with _in_use:
        yield _loaded(files, kind)


_loaded = lru_cache(maxsize=2)(Network)


@contextmanager
def _quiet(library: Any) -> Iterator[None]:
    """The library reports every unused weight, and an encoder's checkpoint always has some."""
    log = library.utils.logging
    level, bars = log.get_verbosity(), log.is_progress_bar_enabled()
    log.set_verbosity_error()
    log.disable_progress_bar()
    try:
        yield
    finally:
        log.set_verbosity(level)
        if bars:
            log.enable_progress_bar()
