"""BERT-type sentence encoders on ONNX Runtime, with no PyTorch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.core.threads import blocks, parallel_map
from textimate.represent.encoder_chunks import Embedded, averaged, even_spans, unit_length
from textimate.represent.encoder_files import WEIGHTS, ModelFiles

Precision = Literal["float32", "int8"]

_TOKENS_A_BATCH = 384  # Small enough that a layer's activations stay in a core's own cache.
_LARGEST_GRAPH = 1_900_000_000  # ONNX is protobuf, which ends at 2 GB.


@dataclass(frozen=True)
class Layout:
    """What a model does around its transformer."""

    window: int
    pooling: Literal["mean", "cls"]
    unit: bool


def layout_of(files: ModelFiles) -> Layout | None:
    """None for a model that needs PyTorch: anything but plain BERT, one pooling step and scaling."""
    modules = files.settings("modules.json")
    steps = [module["type"].rpartition(".")[2] for module in modules]
    if (
        steps not in (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"])
        or modules[0]["path"]
    ):
        return None
    config, reading = files.settings("config.json"), files.settings("sentence_bert_config.json")
    pooling = files.settings(f"{modules[1]['path']}/config.json")
    modes = [
        value if key == "pooling_mode" else key for key, value in pooling.items() if "mode" in key and value
    ]
    plain = (
        (config.get("model_type"), config.get("hidden_act")) == ("bert", "gelu")
        and config.get("position_embedding_type", "absolute") == "absolute"
        and 48 * config["num_hidden_layers"] * config["hidden_size"] ** 2 < _LARGEST_GRAPH
        and modes in (["mean"], ["pooling_mode_mean_tokens"], ["cls"], ["pooling_mode_cls_token"])
        and pooling.get("include_prompt", True)
        and not reading.get("do_lower_case")
        and "auto_map" not in config
    )
    if not plain:
        return None
    window = reading.get("max_seq_length") or files.settings("tokenizer_config.json").get("model_max_length")
    longest = config["max_position_embeddings"]
    if not (files.path("tokenizer.json") and files.path(WEIGHTS)):
        return None
    return Layout(min(window or longest, longest), "mean" if "mean" in modes[0] else "cls", len(steps) == 3)


class OnnxModel:
    """`deltas` are added to the weights of the same names, which are those of model.safetensors."""

    def __init__(
        self,
        files: ModelFiles,
        layout: Layout,
        *,
        prefix: str = "",
        precision: Precision = "float32",
        deltas: Mapping[str, Array] | None = None,
        layers: int | None = None,
    ) -> None:
        from tokenizers import Tokenizer

        from textimate.represent.encoder_graph import bert_graph

        config, weights = files.settings("config.json"), _weights(files)
        if layers is not None:
            if layers not in range(config["num_hidden_layers"] + 1):
                raise TextimateError(f"layers must be from 0 to {config['num_hidden_layers']}, not {layers}.")
            config = config | {"num_hidden_layers": layers}
        for name, delta in (deltas or {}).items():
            weights[name] = weights[name] + delta.astype(np.float32)
        self.width, self.unit, self._layout = config["hidden_size"], layout.unit, layout
        self._words = weights["embeddings.word_embeddings.weight"]
        self._positions = (
            weights["embeddings.position_embeddings.weight"]
            + weights["embeddings.token_type_embeddings.weight"][0]
        )
        self._session = _single_threaded(bert_graph(weights, config, precision))
        self._tokenizer = Tokenizer.from_file(str(files.path("tokenizer.json")))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._prefix = prefix
        self._opening = self._tokenizer.encode(prefix.rstrip()).ids[:-1]
        if len(self._opening) > layout.window // 2:
            raise TextimateError("The prefix fills over half of the model's window. Shorten it.")

    def embed(self, texts: list[str]) -> Embedded:
        encodings = self._tokenizer.encode_batch_fast([(self._prefix + text).strip() for text in texts])
        by_text = [self._chunks(encoding.ids) for encoding in encodings]
        chunks = [chunk for text in by_text for chunk in text]
        vectors = np.empty((len(chunks), self.width), np.float32)

        def run(rows: list[int]) -> None:
            vectors[rows] = self._pooled(np.array([chunks[row] for row in rows]))

        parallel_map(run, _equal_length_batches([len(chunk) for chunk in chunks]))
        return averaged(unit_length(vectors) if self.unit else vectors, [len(text) for text in by_text])

    def _chunks(self, ids: list[int]) -> list[list[int]]:
        """Each with the start mark, the prefix and the end mark."""
        if len(ids) <= self._layout.window:
            return [ids]
        body = ids[len(self._opening) : -1]
        room = self._layout.window - len(self._opening) - 1
        return [self._opening + body[start:stop] + ids[-1:] for start, stop in even_spans(len(body), room)]

    def _pooled(self, ids: Array) -> Array:
        (hidden,) = self._session.run(None, {"embedded": self._words[ids] + self._positions[: ids.shape[1]]})
        return hidden.mean(axis=1) if self._layout.pooling == "mean" else hidden[:, 0]


def _equal_length_batches(lengths: list[int]) -> list[list[int]]:
    """Longest first, so that the threads finish together."""
    rows_of: defaultdict[int, list[int]] = defaultdict(list)
    for row, length in enumerate(lengths):
        rows_of[length].append(row)
    return [
        rows[block]
        for length, rows in sorted(rows_of.items(), reverse=True)
        for block in blocks(len(rows), max(1, _TOKENS_A_BATCH // length))
    ]


def _weights(files: ModelFiles) -> dict[str, Array]:
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    path = files.path(WEIGHTS)
    try:
        stored = load_file(str(path))
    except SafetensorError as error:
        raise TextimateError(f"{path} is damaged ({error}). Delete it and get the model again.") from error
    return {
        name.removeprefix("bert."): value.astype(np.float32, copy=False) for name, value in stored.items()
    }


def _single_threaded(graph: bytes) -> Any:
    """One batch on each core is faster than all cores on one batch, and its sums never change order."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False
    # The graph is fused by hand. The runtime's own SkipLayerNormalization is slower than the two steps.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
