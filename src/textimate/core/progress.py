"""Progress of long work, shown in a terminal or a notebook once it has taken a second."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_PATIENCE_SECONDS = 1.0
_screen = threading.Lock()


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yield a function to call, from any thread, with each amount of work done."""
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


def _start_bar(label: str, total: int | None) -> Progress:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True)
    bar.add_task(escape(label), total=total)
    bar.start()
    return bar
