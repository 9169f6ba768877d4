"""A BERT model (Devlin et al. 2019) as an ONNX graph, built from its weights.

The graph has no attention mask: every text in a batch has the same length, so nothing is padded.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from textimate.core.frames import Array

_FUSED = "com.microsoft"
# x86 chips without VNNI add two byte products in 16 bits. Weights of 7 bits never overflow there.
_WEIGHT_LEVELS = 63


def bert_graph(
    weights: Mapping[str, Array], config: Mapping[str, Any], precision: Literal["float32", "int8"]
) -> bytes:
    """A model from `embedded` (texts x tokens x width) to the last hidden states, of the same shape."""
    graph = _Graph(weights, config["layer_norm_eps"])
    dense = graph.dense_int8 if precision == "int8" else graph.dense
    hidden = graph.normalized("embedded", "embeddings")
    for number in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{number}"
        parts = dense(hidden, *(f"{layer}.attention.self.{part}" for part in ("query", "key", "value")))
        mixed = graph.op("MultiHeadAttention", *parts, domain=_FUSED, num_heads=config["num_attention_heads"])
        attended = graph.op("Add", *dense(mixed, f"{layer}.attention.output.dense"), hidden)
        hidden = graph.normalized(attended, f"{layer}.attention.output")
        inner = graph.op("Gelu", *dense(hidden, f"{layer}.intermediate.dense"), domain=_FUSED)
        hidden = graph.normalized(
            graph.op("Add", *dense(inner, f"{layer}.output.dense"), hidden), f"{layer}.output"
        )
    return graph.serialized(hidden, config["hidden_size"])


class _Graph:
    def __init__(self, weights: Mapping[str, Array], epsilon: float) -> None:
        self.weights, self.epsilon = weights, epsilon
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def op(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        names = [name if isinstance(name, str) else self._constant(name) for name in inputs]
        output = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def normalized(self, hidden: str, module: str) -> str:
        gain, bias = (self.weights[f"{module}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return self.op("LayerNormalization", hidden, gain, bias, epsilon=self.epsilon)

    def dense(self, hidden: str, *modules: str) -> list[str]:
        """Each of these linear layers on the same input."""
        return [
            self.op(
                "Add", self.op("MatMul", hidden, self.weights[f"{m}.weight"].T), self.weights[f"{m}.bias"]
            )
            for m in modules
        ]

    def dense_int8(self, hidden: str, *modules: str) -> list[str]:
        """`dense` in integers. Each token has its own scale, so a vector does not depend on its batch."""
        one, zero_point = np.array(1, np.float32), np.array(128, np.uint8)
        largest = self.op("ReduceMax", self.op("Abs", hidden), axes=[-1])
        step = self.op("Add", self.op("Div", largest, one * 127), one * 1e-12)
        levels = self.op("QuantizeLinear", self.op("Div", hidden, step), one, zero_point)
        outputs = []
        for module in modules:
            weight = self.weights[f"{module}.weight"]
            scales = np.abs(weight).max(axis=1) / _WEIGHT_LEVELS + np.float32(1e-30)
            rounded = np.rint(weight / scales[:, None]).astype(np.int8).T
            product = self.op("MatMulIntegerToFloat", levels, rounded, one, scales, zero_point, domain=_FUSED)
            outputs.append(self.op("Add", self.op("Mul", product, step), self.weights[f"{module}.bias"]))
        return outputs

    def serialized(self, output: str, width: int) -> bytes:
        first, last = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, ["texts", "tokens", width])
            for name in ("embedded", output)
        )
        graph = helper.make_graph(self.nodes, "bert", [first], [last], self.constants)
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
        return helper.make_model(graph, opset_imports=operators, ir_version=9).SerializeToString()

    def _constant(self, value: Array) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"constant_{len(self.constants)}"))
        return self.constants[-1].name
