"""Sixteen float32 values as one value in compiled code.

A loop over 20 topics is too short for the compiler's own vectoriser, which spends its time on set-up and
remainders. Kernels therefore pad the topics to a multiple of `LANES` and step through them with this type,
which LLVM maps onto whatever vector registers the processor has. Positions count from an array's first
element, whatever its shape, and the array must be C-contiguous.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from textimate.core.frames import Array

LANES = 16
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_LINE_BYTES = 64


def padded(k: int) -> int:
    return -(-k // LANES) * LANES


def aligned_zeros(rows: int, width: int, dtype: Any = np.float32) -> Array:
    """A matrix that starts on a cache line, so that no load straddles two."""
    size = rows * width * np.dtype(dtype).itemsize
    raw = np.zeros(size + _LINE_BYTES, np.uint8)
    start = -raw.ctypes.data % _LINE_BYTES
    return raw[start : start + size].view(dtype).reshape(rows, width)


def in_lanes(matrix: Array) -> Array:
    """A float32 copy whose rows are padded with zeros."""
    copy = aligned_zeros(len(matrix), padded(matrix.shape[1]))
    copy[:, : matrix.shape[1]] = matrix
    return copy


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_lanes = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    element = context.get_data_type(signature.args[0].dtype)
    first = builder.gep(array.data, [arguments[1]])
    return builder.bitcast(first, ir.VectorType(element, LANES).as_pointer())


@intrinsic
def load(_: Any, array: Any, position: Any) -> Any:
    """From a float32 or uint16 array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = builder.load(_address(context, builder, signature, arguments), align=2)
        return values if array.dtype == types.float32 else builder.uitofp(values, _FLOATS)

    return _lanes(array, types.int64), emit


@intrinsic
def store(_: Any, array: Any, position: Any, values: Any) -> Any:
    """Into a float32 or uint16 array. Returns what was stored, which uint16 cuts to whole numbers."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        if array.dtype == types.float32:
            builder.store(arguments[2], address, align=2)
            return arguments[2]
        whole = builder.fptosi(arguments[2], _INTEGERS)
        builder.store(builder.trunc(whole, ir.VectorType(ir.IntType(16), LANES)), address, align=2)
        return builder.sitofp(whole, _FLOATS)

    return _lanes(array, types.int64, _lanes), emit


def _shuffled(builder: Any, values: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(values, values, ir.Constant(_INTEGERS, order))


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """One number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(ir.Constant(_FLOATS, None), arguments[0], cgutils.int32_t(0))
        return _shuffled(builder, first, [0] * LANES)

    return _lanes(types.float32), emit


@intrinsic
def total(_: Any, values: Any) -> Any:
    """The sum of the lanes, in a fixed order."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        for step in (8, 4, 2, 1):
            sums = builder.fadd(sums, _shuffled(builder, sums, [lane ^ step for lane in range(LANES)]))
        return builder.extract_element(sums, cgutils.int32_t(0))

    return types.float32(_lanes), emit


def _binary(operation: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return _lanes(_lanes, _lanes), lambda context, builder, signature, both: operation(builder, *both)

    return apply


def _define(symbol: Any, instruction: str) -> None:
    apply = _binary(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",)))

    @overload(symbol)
    def choose(left: Any, right: Any) -> Any:
        def run(left: Any, right: Any) -> Any:
            return apply(left, right)

        return run if left == right == _lanes else None


larger = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
