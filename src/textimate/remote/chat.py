"""One question to a chat model, and its reply, in OpenAI's protocol and in Anthropic's."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Literal

from textimate.core.errors import TextimateError, check_choice, import_extra
from textimate.core.store import key_of
from textimate.remote.client import Client
from textimate.remote.faults import Fault
from textimate.remote.limits import Usage
from textimate.remote.tokens import estimated_tokens, was_cut

ReplyStatus = Literal["ok", "refused", "truncated", "invalid", "too_long", "failed"]

_TOKENS_A_MESSAGE = 5
_OURS = {"model", "messages", "system", "stream", "n", "response_format", "temperature", "max_tokens"}
_OPENAI_ENDS: dict[str | None, ReplyStatus] = {
    "stop": "ok",
    "eos": "ok",
    "length": "truncated",
    "content_filter": "refused",
}
_ANTHROPIC_ENDS: dict[str | None, ReplyStatus] = {
    "end_turn": "ok",
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "refusal": "refused",
}


@dataclass(frozen=True, kw_only=True)
class Generation:
    """The settings that shape an answer.

    temperature: None leaves it to the server, for models that take none.
    max_tokens: the longest answer. A reasoning model's thinking counts toward it.
    max_text_tokens: a longer text is coded in chunks, or refused.
    options: more fields for the request, such as {"reasoning_effort": "low"}.
    """

    temperature: float | None = 0.0
    max_tokens: int = 2048
    max_text_tokens: int = 16_000
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.temperature is not None:
            object.__setattr__(self, "temperature", float(self.temperature))
            if not 0 <= self.temperature <= 2:
                raise TextimateError(f"temperature must be from 0 to 2, not {self.temperature}.")
        if self.max_tokens < 1 or self.max_text_tokens < 16:
            raise TextimateError("max_tokens must be at least 1, and max_text_tokens at least 16.")
        if clash := sorted(_OURS & set(self.options)):
            raise TextimateError(f'options cannot hold "{clash[0]}", which textimate sets itself.')
        try:
            json.dumps(dict(self.options))
        except TypeError as error:
            raise TextimateError(f"options must hold only what JSON can: {error}.") from error


def as_generation(given: Generation | Mapping[str, Any] | None) -> Generation:
    if isinstance(given, Generation):
        return given
    for name in given or ():
        check_choice("A setting of generation", name, [known.name for known in fields(Generation)])
    return Generation(**given or {})


@dataclass(frozen=True)
class Reply:
    status: ReplyStatus
    text: str = ""
    """The answer if the status is ok, and otherwise what went wrong."""
    model: str = ""
    """The model that the server says answered."""
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass(frozen=True)
class Chat:
    """Everything in a request but its last message."""

    model: str
    generation: Generation
    system: str = ""
    turns: tuple[tuple[str, str], ...] = ()
    """Examples: a user's message, and the answer to it."""
    schema: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.model, str) or not self.model.strip():
            raise TextimateError("Name the model (--model), as the server knows it.")

    @cached_property
    def identity(self) -> str:
        settings = asdict(self)
        del settings["generation"]["max_text_tokens"]  # It decides what is asked, and not the answer.
        return key_of(json.dumps(settings)).hex()

    @cached_property
    def preamble(self) -> str:
        return "\n".join([self.system, *(message for turn in self.turns for message in turn)])

    def at_most(self, message: str) -> Usage:
        framing = _TOKENS_A_MESSAGE * (2 * len(self.turns) + 2)
        tokens = estimated_tokens(self.preamble) + estimated_tokens(message) + framing
        return Usage(1, 0, tokens, self.generation.max_tokens)


class Conversation:
    """A chat on one client."""

    def __init__(self, chat: Chat, client: Client) -> None:
        self.chat, self.client = chat, client
        # OpenAI's newer models reject max_tokens, and Ollama reads nothing else.
        self._length_field = "max_completion_tokens" if client.endpoint.is_provider else "max_tokens"

    def ask(self, message: str, draw: int) -> Reply | None:
        """None if the run stopped before this was answered."""
        bound = self.chat.at_most(message)
        send = self._anthropic if self.client.endpoint.protocol == "anthropic" else self._openai
        reply = send(self._body(message, draw), bound.input_tokens + bound.output_tokens)
        if isinstance(reply, Fault):
            if reply.kind == "too_long" or reply.kind == "refused":
                return Reply(reply.kind, reply.message)
            return None if reply.kind in ("fatal", "unsent") else Reply("failed", reply.message)
        # A server that reports no usage must not make the budget endless.
        sent, received = reply.input_tokens or bound.input_tokens, reply.output_tokens
        self.client.count(Usage(0, 0, sent, received or estimated_tokens(reply.text)))
        prompt = f"{self.chat.preamble}\n{message}"
        if not self.client.endpoint.is_provider and was_cut(prompt, reply.input_tokens, smallest_window=1024):
            cause = f"The server read only {reply.input_tokens:,} tokens of the prompt, and cut the rest."
            return replace(reply, status="too_long", text=cause)
        return reply

    def _body(self, message: str, draw: int) -> dict[str, Any]:
        generation = self.chat.generation
        said = [*(text for turn in self.chat.turns for text in turn), message]
        messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(said)]
        body = {**generation.options, "model": self.chat.model, "messages": messages}
        if isinstance(body.get("seed"), int):
            body["seed"] += draw  # Repeated ratings under one seed would be copies.
        return body if generation.temperature is None else body | {"temperature": generation.temperature}

    def _openai(self, body: dict[str, Any], tokens: int) -> Reply | Fault:
        if self.chat.system:
            body["messages"].insert(0, {"role": "system", "content": self.chat.system})
        if self.chat.schema:
            strict = {"name": "codes", "strict": True, "schema": self.chat.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": strict}
        while True:
            length = {self._length_field: self.chat.generation.max_tokens}
            reply = self.client.post("/chat/completions", body | length, _read_openai, tokens)
            if not (isinstance(reply, Fault) and reply.kind == "renamed"):
                return reply
            if "max_tokens" not in length:
                return replace(reply, kind="failed")
            self._length_field = "max_completion_tokens"

    def _anthropic(self, body: dict[str, Any], tokens: int) -> Reply | Fault:
        body["max_tokens"] = self.chat.generation.max_tokens
        if self.chat.system:
            body["system"] = self.chat.system
        if self.chat.schema:
            form = {"type": "json_schema", "schema": self._anthropic_schema}
            body["output_config"] = {**body.get("output_config", {}), "format": form}
        return self.client.post("/v1/messages", body, _read_anthropic, tokens)

    @cached_property
    def _anthropic_schema(self) -> Any:
        """Without the bounds that Anthropic rejects. Answers are checked against them here."""
        return import_extra("anthropic", "llm").transform_schema(json.loads(json.dumps(self.chat.schema)))


def _read_openai(body: Any) -> Reply:
    choice, usage = body["choices"][0], body.get("usage") or {}
    message = choice["message"]
    end = "content_filter" if message.get("refusal") else choice.get("finish_reason")
    status = _OPENAI_ENDS.get(end, "invalid")
    text = message.get("refusal") or message.get("content") or ""
    counts = int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0)
    return Reply(status, _answer_or_cause(status, end, text), str(body.get("model") or ""), *counts)


def _read_anthropic(body: Any) -> Reply:
    end, usage = body["stop_reason"], body.get("usage") or {}
    status = _ANTHROPIC_ENDS.get(end, "invalid")
    text = "".join(block["text"] for block in body["content"] if block["type"] == "text")
    read = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    counts = sum(int(usage.get(kind) or 0) for kind in read), int(usage.get("output_tokens") or 0)
    return Reply(status, _answer_or_cause(status, end, text), str(body.get("model") or ""), *counts)


def _answer_or_cause(status: ReplyStatus, end: object, text: str) -> str:
    text = text.encode(errors="replace").decode()  # JSON can carry half of a surrogate pair.
    return {
        "ok": text,
        "refused": f"The model refused. {text[:300]}".strip(),
        "truncated": "The answer was cut off at the length limit. Raise max_tokens.",
    }.get(status, f"The answer ended for an unknown reason ({end!r}).")
