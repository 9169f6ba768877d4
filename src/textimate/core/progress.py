"""Progress of long work, shown in a terminal or a notebook once it has taken a second."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

Item = TypeVar("Item")

_PATIENCE_SECONDS = 1.0
_screen = threading.Lock()


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yield a function to call, from any thread, with each amount of work done."""
    if os.environ.get("TEXTIMATE_PROGRESS") == "lines":
        yield _line_printer(label, total)
        return
    started, done = time.monotonic(), 0
    bar: Progress | None = None
    counting = threading.Lock()
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())

    def advance(amount: int) -> None:
        nonlocal bar, done
        with counting:
            done += amount
            waited = time.monotonic() - started > _PATIENCE_SECONDS
            if bar is None and watched and waited and _screen.acquire(blocking=False):
                bar = _start_bar(label, total)
            if bar is not None:
                bar.update(bar.task_ids[0], completed=done)

    try:
        yield advance
    finally:
        if bar is not None:
            bar.stop()
            _screen.release()


def steps(label: str, items: Sequence[Item]) -> Iterator[Item]:
    """The items, with progress counted as each is finished."""
    with progress(label, len(items)) as advance:
        for item in items:
            yield item
            advance(1)


def _line_printer(label: str, total: int | None) -> Callable[[int], None]:
    """For a program that runs the command and reads its progress, as the app does."""
    done, printed, counting = 0, 0.0, threading.Lock()

    def advance(amount: int) -> None:
        nonlocal done, printed
        with counting:
            done += amount
            if time.monotonic() - printed > 0.2:
                printed = time.monotonic()
                sys.stderr.write(f"progress\t{' '.join(label.split())}\t{done}\t{total or ''}\n")

    advance(0)
    return advance


def _start_bar(label: str, total: int | None) -> Progress:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True)
    bar.add_task(escape(label), total=total)
    bar.start()
    return bar
