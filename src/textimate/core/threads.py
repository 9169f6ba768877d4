"""Work on all cores, with results in a fixed order."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from textimate.core.errors import TextimateError

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def cores() -> int:
    """How many threads to use: TEXTIMATE_THREADS, or else the cores that this process may run on."""
    if setting := os.environ.get("TEXTIMATE_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise TextimateError(f'TEXTIMATE_THREADS must be a whole number above 0, not "{setting}".')
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map(function: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    """`map` on threads, for work that releases the GIL. Notices and progress reach the caller."""
    work = list(items)
    workers = min(cores(), len(work))
    if workers < 2:
        return [function(item) for item in work]
    pool = ThreadPoolExecutor(workers)
    try:
        futures = [pool.submit(copy_context().run, function, item) for item in work]
        return [future.result() for future in futures]
    finally:
        pool.shutdown(cancel_futures=True)


def blocks(length: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size`. They do not depend on the thread count, so sums repeat."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
