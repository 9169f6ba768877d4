"""Many questions to one chat model. Each is asked once, and its reply is on disk as soon as it arrives."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import polars as pl

from textimate.core.contract import spread
from textimate.core.disk import PathLike, cache_folder
from textimate.core.frames import Frame, Texts, as_texts, like
from textimate.core.notices import count_of, notice
from textimate.core.progress import progress
from textimate.core.store import Store, key_of, opened, store_name
from textimate.remote.chat import Chat, Conversation, Generation, Reply, as_generation
from textimate.remote.client import Client, Job, RunStopped
from textimate.remote.endpoint import Endpoint, as_endpoint
from textimate.remote.limits import Limits, Usage, as_limits, turn

UNASKED = Reply("failed", "The run stopped before this text was answered.")

_FAILURES_IN_A_ROW = 20
_ASKED_AGAIN = ("failed", "too_long")  # These say something about the server, which may have been mended.


@dataclass(frozen=True)
class Connection:
    """Where questions go, how fast, and where replies are kept."""

    endpoint: Endpoint
    limits: Limits
    cache: bool | PathLike = True

    @property
    def cache_file(self) -> Path | None:
        if isinstance(self.cache, bool | None):
            return cache_folder() / "answers" / store_name(self.endpoint.base) if self.cache else None
        return Path(self.cache).expanduser()


@dataclass
class Asked:
    replies: dict[str, Reply]
    """By message."""
    reused: int = 0
    usage: Usage = field(default_factory=Usage)
    stopped: str | None = None
    """Why the run ended early, and what became of its answers."""


def ask(chat: Chat, messages: Sequence[str], connection: Connection, *, draw: int = 0) -> Asked:
    """A reply to each distinct message. Another `draw` asks the same questions afresh."""
    with turn(connection.endpoint.base, connection.limits), opened(connection.cache_file) as store:
        ledger = _Ledger(chat, draw, store, messages)
        asked = Asked(ledger.replies, reused=len(ledger.replies) - len(ledger.open))
        if not ledger.open:
            return asked
        with (
            Client(connection.endpoint, connection.limits) as client,
            progress(f"Asking {chat.model}", len(ledger.open)) as advance,
        ):
            conversation = Conversation(chat, client)

            def answer(message: str) -> tuple[str, Reply | None]:
                return message, conversation.ask(message, draw)

            def keep(answers: list[tuple[str, Reply | None]]) -> None:
                ledger.record(answers, client.stop)
                advance(len(answers))

            client.each(
                (Job(partial(answer, message), chat.at_most(message)) for message in ledger.open), keep
            )
    asked.usage = client.usage
    if client.stopped:
        done = sum(reply.status not in _ASKED_AGAIN for reply in asked.replies.values())
        fate = "are kept, so the same run resumes after them" if connection.cache_file else "were not cached"
        asked.stopped = f"{client.stopped} Answers so far ({done:,} of {len(asked.replies):,}) {fate}."
    return asked


def unanswered(chat: Chat, messages: Sequence[str], connection: Connection, *, draw: int = 0) -> list[str]:
    """The distinct messages that `ask` would send."""
    with opened(connection.cache_file) as store:
        return _Ledger(chat, draw, store, messages).open


def generate(
    prompts: Texts,
    *,
    model: str,
    base_url: str | Endpoint,
    instructions: str = "",
    generation: Generation | None = None,
    limits: Limits | None = None,
    cache: bool | PathLike = True,
    draw: int = 0,
) -> Frame:
    """The model's free `text` for each prompt, and a `status`. Another `draw` gives fresh texts."""
    strings = as_texts(prompts)
    messages = strings.drop_nulls().to_list()
    chat = Chat(model, as_generation(generation or {"temperature": None}), instructions)
    asked = ask(chat, messages, Connection(as_endpoint(base_url), as_limits(limits), cache), draw=draw)
    if asked.stopped:
        raise RunStopped(asked.stopped)
    replies = [asked.replies[message] for message in messages]
    if lost := [reply for reply in replies if reply.status != "ok"]:
        notice(f"{count_of(len(lost), 'prompt')} got no usable text. The first cause: {lost[0].text}")
    rows = [(reply.text if reply.status == "ok" else None, reply.status) for reply in replies]
    table = pl.DataFrame(rows, {"text": pl.String, "status": pl.String}, orient="row")
    return like(
        spread(table, strings.is_not_null()).with_columns(pl.col("status").fill_null("missing")), prompts
    )


class _Ledger:
    """The replies to one chat: those that the store already holds, and those that arrive."""

    def __init__(self, chat: Chat, draw: int, store: Store, messages: Sequence[str]) -> None:
        self._store, self._model_key = store, key_of(chat.identity)
        self._keys = {message: key_of(f"{chat.identity} {draw} {message}") for message in messages}
        kept = dict(zip(self._keys, store.get(list(self._keys.values())), strict=True))
        earlier = {message: Reply(*json.loads(value)) for message, value in kept.items() if value}
        self._failed_before = {message for message, reply in earlier.items() if reply.status in _ASKED_AGAIN}
        self.open = [message for message in kept if message not in earlier or message in self._failed_before]
        self.replies = earlier | dict.fromkeys(self.open, UNASKED)
        self._model = (store.get([self._model_key])[0] or b"").decode()
        self._failures = 0

    def record(self, answers: list[tuple[str, Reply | None]], stop: Callable[[str], None]) -> None:
        entries = []
        for message, reply in answers:
            if reply is None:
                continue
            if reply.model and not self._model:
                self._model = reply.model
                entries.append((self._model_key, reply.model.encode()))
            if reply.model not in ("", self._model):
                stop(
                    f'The model changed: the server now reports "{reply.model}", and earlier answers came '
                    f'from "{self._model}". Two models\' codes must not be mixed. Bring the earlier model '
                    "back, or start afresh with a new cache file (--cache)."
                )
                continue
            self.replies[message] = reply
            entries.append((self._keys[message], json.dumps(list(vars(reply).values())).encode()))
            # A text that failed in an earlier run may be the cause itself, and must not block the rest.
            self._failures = (
                self._failures + (message not in self._failed_before) if reply.status == "failed" else 0
            )
            if self._failures >= _FAILURES_IN_A_ROW:
                stop(f"{self._failures} texts in a row failed. {reply.text}")
        self._store.put(entries)
