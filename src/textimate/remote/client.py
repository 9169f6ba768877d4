"""Requests to one server through its maker's SDK: paced, tried again, counted, and many at a time.

It uses threads and no event loop, so it also runs inside a notebook's.
"""

from __future__ import annotations

import json
import queue
import random
import re
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

from textimate.core.errors import TextimateError, import_extra
from textimate.remote.endpoint import Endpoint
from textimate.remote.faults import Fault, fault_of
from textimate.remote.limits import Limits, Pace, Usage

Answer = TypeVar("Answer")

_PLAIN_HEADERS = {
    "accept",
    "accept-encoding",
    "anthropic-version",
    "connection",
    "content-length",
    "content-type",
    "host",
    "user-agent",
}


class RunStopped(TextimateError):
    """A run could not go on. `partial` holds the result so far, where there is one."""

    partial: Any = None


@dataclass(frozen=True)
class Job(Generic[Answer]):
    run: Callable[[], Answer]
    at_most: Usage
    """What the budget must cover before the job starts."""


class Client:
    def __init__(self, endpoint: Endpoint, limits: Limits) -> None:
        self.endpoint, self.limits = endpoint, limits
        self.usage = Usage()
        self.stopped: str | None = None
        self._key = endpoint.key()
        self._reached = False
        self._stopping, self._counting = threading.Event(), threading.Lock()
        self._pace = Pace(endpoint.base, limits, self._stopping)
        self._library = import_extra(endpoint.protocol, "llm")
        self._sdk = self._connect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._sdk.close()

    def stop(self, reason: str) -> None:
        """Send nothing more. Requests in flight still finish, since they are paid for."""
        self.stopped = self.stopped or reason
        self._stopping.set()

    def each(self, jobs: Iterable[Job[Answer]], keep: Callable[[list[Answer]], None]) -> None:
        """Run the jobs. `keep` gets each answer, on this thread, before another request takes its place."""
        flying: dict[Future[Answer], Usage] = {}
        landed: queue.SimpleQueue[Future[Answer]] = queue.SimpleQueue()

        def land() -> None:
            done = [landed.get(), *(landed.get() for _ in range(landed.qsize()))]
            keep([future.result() for future in done])
            for future in done:  # Only now, so that an error in one job or an interruption loses no other.
                del flying[future]

        def affordable(job: Job[Answer]) -> bool:
            budget = self.limits.budget
            return not budget.is_limited or budget.covers(sum(flying.values(), job.at_most))

        with ThreadPoolExecutor(self.limits.concurrency) as pool:
            try:
                for job in jobs:
                    while flying and (len(flying) >= self.limits.concurrency or not affordable(job)):
                        land()
                    if not affordable(job):
                        self.stop("The budget does not cover another request. Raise it to go on.")
                    if self.stopped:
                        break
                    future = pool.submit(job.run)
                    flying[future] = job.at_most
                    future.add_done_callback(landed.put)
                while flying:
                    land()
            except BaseException:
                self.stop("The run was interrupted.")
                keep([future.result() for future in flying if not future.exception()])
                raise

    def post(
        self, path: str, body: dict[str, Any], read: Callable[[Any], Answer], tokens: int
    ) -> Answer | Fault:
        """Send one request, and again after a passing fault. `read` takes the reply's JSON."""
        for attempt in range(self.limits.retries + 1):
            if not self._pace.wait(tokens):
                return Fault("unsent", "The run stopped first.")
            outcome = self._attempt(path, body, read)
            self.count(Usage(requests=1, failed_requests=int(isinstance(outcome, Fault))))
            if not isinstance(outcome, Fault) or outcome.kind not in ("passing", "unreachable"):
                break
            if outcome.wait is not None:
                self._pace.hold(outcome.wait)
            elif attempt < self.limits.retries:
                self._stopping.wait(min(0.5 * 2**attempt, 30) * random.uniform(0.5, 1))
        if isinstance(outcome, Fault) and (
            outcome.kind == "fatal" or (outcome.kind == "unreachable" and not self._reached)
        ):
            self.stop(outcome.message)
        return outcome

    def count(self, usage: Usage) -> None:
        with self._counting:
            self.usage += usage
            self.limits.budget.spent += usage

    def _attempt(self, path: str, body: dict[str, Any], read: Callable[[Any], Answer]) -> Answer | Fault:
        try:
            content = self._sdk.post(path, body=body, cast_to=bytes)
        except self._library.APIStatusError as error:
            self._reached = True
            response = error.response
            return fault_of(response.status_code, response.text, self._said(error), response.headers)
        except self._library.APIConnectionError as error:
            if type(error.__cause__).__name__ in ("ConnectError", "ConnectTimeout", "ProxyError"):
                cause = f"Cannot reach {self.endpoint.url} ({error.__cause__})."
                return Fault("unreachable", f"{cause} Check the address, and that the server is running.")
            if isinstance(error, self._library.APITimeoutError):
                return Fault("passing", f"No answer came within the timeout of {self.limits.timeout:g} s.")
            return Fault("passing", "The connection broke before the answer came.")
        self._reached = True
        try:
            return read(json.loads(content))
        except (ValueError, LookupError, TypeError, AttributeError):
            return Fault("passing", f"The server's reply is not that of the {self.endpoint.protocol} API.")

    def _said(self, error: Any) -> str:
        """The server's own words, which may repeat the key."""
        said = error.body or error.response.reason_phrase
        while isinstance(said, dict) and (inner := said.get("error") or said.get("message")):
            said = inner
        said = str(said).replace(self._key, "[key]") if self._key else str(said)
        said = " ".join(re.sub(r"\bsk-[\w*.-]+", "[key]", said).split())
        return "".join(filter(str.isprintable, said[:300]))

    def _connect(self) -> Any:
        http = self._library.DefaultHttpxClient(
            follow_redirects=False,
            trust_env=not self.endpoint.is_local,  # A proxy must not see text meant for this machine.
            event_hooks={"request": [self._set_headers]},
        )
        maker = self._library.OpenAI if self.endpoint.protocol == "openai" else self._library.Anthropic
        return maker(
            base_url=self.endpoint.base,
            api_key="unset",
            max_retries=0,
            timeout=self.limits.timeout,
            http_client=http,
        )

    def _set_headers(self, request: Any) -> None:
        """The SDKs take keys, account names and headers from the environment. Those are not for any host."""
        for name in list(request.headers):
            own = self.endpoint.is_provider and name not in ("authorization", "x-api-key")
            if not own and name not in _PLAIN_HEADERS:
                del request.headers[name]
        if self._key and self.endpoint.protocol == "anthropic":
            request.headers["x-api-key"] = self._key
        elif self._key:
            request.headers["authorization"] = f"Bearer {self._key}"
