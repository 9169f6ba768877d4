"""How fast a run may go and how much it may spend. None of this changes an answer."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from textimate.core.errors import TextimateError
from textimate.core.notices import count_of


@dataclass
class Usage:
    """What was sent and received, whether or not the answers could be used."""

    requests: int = 0
    failed_requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    def __add__(self, other: Usage) -> Usage:
        return Usage(**{name: count + vars(other)[name] for name, count in vars(self).items()})

    def __str__(self) -> str:
        return (
            f"{count_of(self.requests, 'request')} ({self.failed_requests:,} failed), "
            f"{self.input_tokens:,} input tokens and {self.output_tokens:,} output tokens"
        )


@dataclass(kw_only=True)
class Budget:
    """A purse that every run which is given it draws on. A request that might overdraw it is not sent.

    prices: for a million input tokens and a million output tokens, in the currency of `money`.
    """

    tokens: int | None = None
    money: float | None = None
    prices: tuple[float, float] | None = None
    spent: Usage = field(default_factory=Usage, repr=False)

    def __post_init__(self) -> None:
        if self.money is not None and self.prices is None:
            raise TextimateError("A budget in money needs prices for input and output tokens.")
        if self.prices is not None and len(self.prices) != 2:
            raise TextimateError("prices takes two numbers: for a million input and a million output tokens.")
        if not all(amount >= 0 for amount in (self.tokens or 0, self.money or 0, *(self.prices or ()))):
            raise TextimateError("A budget and its prices cannot be negative.")

    @property
    def is_limited(self) -> bool:
        return self.tokens is not None or self.money is not None

    def cost(self, usage: Usage) -> float | None:
        if self.prices is None:
            return None
        return (usage.input_tokens * self.prices[0] + usage.output_tokens * self.prices[1]) / 1e6

    def covers(self, more: Usage) -> bool:
        total = self.spent + more
        return (self.tokens is None or total.input_tokens + total.output_tokens <= self.tokens) and (
            self.money is None or (self.cost(total) or 0) <= self.money
        )


@dataclass(frozen=True, kw_only=True)
class Limits:
    """timeout is in seconds, for one request. retries is how often a passing fault is tried again."""

    concurrency: int = 8
    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None
    timeout: float = 120.0
    retries: int = 4
    budget: Budget = field(default_factory=Budget)

    def __post_init__(self) -> None:
        if not isinstance(self.budget, Budget):
            raise TextimateError("budget takes a tx.Budget, such as tx.Budget(tokens=1_000_000).")
        if not 1 <= self.concurrency <= 1000:
            raise TextimateError(f"concurrency must be from 1 to 1,000, not {self.concurrency}.")
        if self.retries < 0:
            raise TextimateError("retries cannot be negative.")
        for name in ("requests_per_minute", "tokens_per_minute", "timeout"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise TextimateError(f"{name} must be above 0, not {value}.")


def as_limits(limits: Limits | None) -> Limits:
    if not isinstance(limits, Limits | None):
        raise TextimateError("limits takes a tx.Limits, such as tx.Limits(concurrency=16).")
    return limits or Limits()


@dataclass
class _Line:
    """What all of this process's runs on one server share."""

    turn: Any = field(default_factory=threading.RLock)
    last_time: float = float("-inf")
    last_tokens: int = 0


_lines: dict[str, _Line] = {}
_spending = threading.RLock()


@contextmanager
def turn(server: str, limits: Limits) -> Iterator[None]:
    """Runs on one server, or with a budget, take turns.

    Side by side, each would use the whole concurrency and budget, and ask what another is already asking.
    """
    with _lines.setdefault(server, _Line()).turn, _spending if limits.budget.is_limited else nullcontext():
        yield


class Pace:
    """Spaces a server's requests evenly, across threads and from one run to the next."""

    def __init__(self, server: str, limits: Limits, stopping: threading.Event) -> None:
        self._line, self._limits, self._stopping = _lines.setdefault(server, _Line()), limits, stopping
        self._held_until = 0.0
        self._lock = threading.Lock()

    def wait(self, tokens: int) -> bool:
        """Wait for a turn, and say whether the run still goes on."""
        by_request, by_token = self._limits.requests_per_minute, self._limits.tokens_per_minute
        line = self._line
        while True:
            with self._lock:
                now = time.monotonic()
                minutes = max(
                    1 / by_request if by_request else 0, line.last_tokens / by_token if by_token else 0
                )
                delay = max(line.last_time + 60 * minutes, self._held_until) - now
                if delay <= 0:
                    line.last_time, line.last_tokens = now, tokens
                    return not self._stopping.is_set()
            if self._stopping.wait(delay):
                return False

    def hold(self, seconds: float) -> None:
        """A server that asks one request to wait means all of them."""
        with self._lock:
            self._held_until = max(self._held_until, time.monotonic() + seconds)
