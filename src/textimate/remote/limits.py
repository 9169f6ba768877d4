"""How fast a run may go and how much it may spend. None of this changes an answer."""

from __future__ import annotations

import threading
import time
from dataclasses import dataclass, field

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
        if not 1 <= self.concurrency <= 1000:
            raise TextimateError(f"concurrency must be from 1 to 1,000, not {self.concurrency}.")
        if self.retries < 0:
            raise TextimateError("retries cannot be negative.")
        for name in ("requests_per_minute", "tokens_per_minute", "timeout"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise TextimateError(f"{name} must be above 0, not {value}.")


class Pace:
    """Spaces requests evenly, across threads."""

    def __init__(self, limits: Limits, stopping: threading.Event) -> None:
        self._limits, self._stopping = limits, stopping
        self._free_at = self._held_until = 0.0
        self._lock = threading.Lock()

    def wait(self, tokens: int) -> bool:
        """Wait for a turn, and say whether the run still goes on."""
        by_request, by_token = self._limits.requests_per_minute, self._limits.tokens_per_minute
        gap = max(60 / by_request if by_request else 0, 60 * tokens / by_token if by_token else 0)
        while True:
            with self._lock:
                now = time.monotonic()
                delay = max(self._free_at, self._held_until) - now
                if delay <= 0:
                    self._free_at = now + gap
                    return not self._stopping.is_set()
            if self._stopping.wait(delay):
                return False

    def hold(self, seconds: float) -> None:
        """A server that asks one request to wait means all of them."""
        with self._lock:
            self._held_until = max(self._held_until, time.monotonic() + seconds)
