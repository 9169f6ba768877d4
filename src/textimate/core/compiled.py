"""How kernels are compiled: cached on disk, and free of the GIL so that `parallel_map` spreads them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    return numba.njit(cache=True, nogil=True, error_model="numpy")(function)


def inlined(function: Function) -> Function:
    """A small step of a kernel's inner loop, where a call would cost more than the step itself."""
    return numba.njit(inline="always", nogil=True, error_model="numpy")(function)


def vectorized_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered for SIMD. It repeats exactly on one machine, and keeps NaN."""
    relaxed = {"reassoc", "contract", "arcp", "nsz"}
    return numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=relaxed)(function)
