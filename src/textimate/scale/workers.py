"""Where batches are scored: on this machine's threads, or on a Dask cluster."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl

from textimate.core.contract import Transformer
from textimate.core.errors import TextimateError, import_extra
from textimate.core.notices import collected_notices
from textimate.core.threads import cores
from textimate.scale.columns import free_name, measure_columns

Scored = tuple[pl.DataFrame, list[str]]
"""A batch's new columns, and the notices that scoring it gave."""

_MOST_LOCAL_BATCHES = 8
_CONNECT_SECONDS = 15


@dataclass(frozen=True)
class Task:
    measures: Mapping[str, Transformer]
    taken: Sequence[str]
    fingerprints: Mapping[str, str | None]
    """By measure. They go into the table, so that scores from different runs are never mixed unawares."""

    @property
    def is_remote(self) -> bool:
        settings = (one.get_params() for one in self.measures.values() if hasattr(one, "get_params"))
        return any(name.endswith("base_url") and value for one in settings for name, value in one.items())

    def __call__(self, texts: pl.Series) -> Scored:
        with collected_notices() as notices:
            scores = measure_columns(self.measures, texts, self.taken)
        for name, fingerprint in self.fingerprints.items():
            if fingerprint is not None:
                column = free_name(f"{name}_fingerprint", [*self.taken, *scores.columns])
                scores = scores.with_columns(pl.lit(fingerprint).alias(column))
        return scores, notices


@dataclass(frozen=True)
class Workers:
    submit: Callable[[pl.Series], Future[Scored]]
    room: Callable[[], int]
    """How many batches to keep under way."""


@contextmanager
def local_workers(task: Task) -> Iterator[Workers]:
    """A measure spreads its own work over the cores; batches side by side fill the gaps in between."""
    if task.is_remote:  # On this thread, so that an interruption stops the sending at once.

        def now(texts: pl.Series) -> Future[Scored]:
            future: Future[Scored] = Future()
            future.set_result(task(texts))
            return future

        yield Workers(now, lambda: 1)
        return
    threads = min(cores(), _MOST_LOCAL_BATCHES)
    pool = ThreadPoolExecutor(threads)
    try:
        yield Workers(lambda texts: pool.submit(task, texts), lambda: threads + 1)
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def dask_workers(task: Task, scheduler: str) -> Iterator[Workers]:
    """Workers get the measures once and then only texts, so they need no access to the files."""
    if task.is_remote:
        raise TextimateError(
            "A measure that calls a server gains nothing from a cluster, where each worker would spend the "
            "whole budget. Drop the scheduler, and raise the concurrency in tx.Limits."
        )
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TextimateError(
            f"No Dask scheduler answers at {scheduler} ({error}). Start one with: dask scheduler"
        ) from error
    with client:
        # The result of a task, unlike scattered data, is made again if its worker dies.
        shared = client.submit(operator.getitem, [task], 0, pure=False)
        try:
            yield Workers(
                lambda texts: client.submit(operator.call, shared, texts, pure=False),
                lambda: 2 * sum(client.nthreads().values()) + 1,
            )
        except distributed.KilledWorker as error:
            raise TextimateError(
                "A batch ended every worker that tried it, most likely for want of memory. "
                "Use smaller batches or give the workers more."
            ) from error
