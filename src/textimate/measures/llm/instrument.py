"""A codebook, a model and its settings together: from a text to messages, and from replies to a row."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

from textimate.measures.llm.codebook import Codebook, fenced
from textimate.measures.llm.combining import combined, without_rule
from textimate.measures.llm.grounding import Span, grounded, has_quotes, locate
from textimate.measures.llm.schema import wire_schema
from textimate.remote.chat import Chat, Generation, Reply
from textimate.remote.masking import Masked, Masker
from textimate.remote.tokens import estimated_tokens, pieces


class Prepared(NamedTuple):
    masked: Masked
    spans: list[Span]
    """Its chunks. There are none if it is too long to code."""
    messages: list[str]


class Outcome(NamedTuple):
    status: str
    values: dict[str, Any] | None = None
    detail: str | None = None


@dataclass(frozen=True)
class Instrument:
    codebook: Codebook
    model: str
    generation: Generation
    masker: Masker

    @cached_property
    def chat(self) -> Chat:
        turns = tuple(
            (fenced(self.masker(text).text), json.dumps(self._masked_answer(answer), ensure_ascii=False))
            for text, answer in self.codebook.examples
        )
        return Chat(
            self.model, self.generation, self.codebook.prompt, turns, wire_schema(self.codebook.schema)
        )

    def prepare(self, text: str) -> Prepared:
        masked, most = self.masker(text), self.generation.max_text_tokens
        refused = estimated_tokens(masked.text) > most and without_rule(self.codebook.schema)
        spans = [] if refused else pieces(masked.text, most)
        return Prepared(masked, spans, [fenced(masked.text[start:end]) for start, end in spans])

    def outcome(self, text: Prepared, replies: Mapping[str, Reply]) -> Outcome:
        """A text is coded only if all of its chunks are."""
        schema, answers = self.codebook.schema, []
        if not text.spans:
            return Outcome("too_long", detail=self._refusal)
        for span, message in zip(text.spans, text.messages, strict=True):
            reply = replies[message]
            if reply.status == "too_long":
                mend = "Give the server a larger context, or lower max_text_tokens."
                return Outcome("too_long", detail=f"{reply.text} {mend}")
            if reply.status != "ok":
                return Outcome(reply.status, detail=reply.text)
            answer = self.codebook.parse(reply.text)
            if isinstance(answer, str):
                return Outcome("invalid", detail=answer)
            answers.append(
                grounded(schema, answer, partial(_find, text.masked, span)) if self._quotes else answer
            )
        return Outcome("ok", answers[0] if len(answers) == 1 else combined(schema, answers))

    @cached_property
    def _quotes(self) -> bool:
        return has_quotes(self.codebook.schema)

    @cached_property
    def _refusal(self) -> str:
        names = ", ".join(f'"{name}"' for name in without_rule(self.codebook.schema))
        return (
            f"The text is over max_text_tokens ({self.generation.max_text_tokens:,}), and was not sent. "
            f"Raise that limit, or give {names} a combine rule so that it can be coded in chunks."
        )

    def _masked_answer(self, answer: Any) -> Any:
        """An example's quotations must hide what its text hides. Its choices stay as the schema has them."""

        def walk(node: dict[str, Any], value: Any) -> Any:
            if isinstance(value, dict):
                return {name: walk(node["properties"][name], item) for name, item in value.items()}
            if isinstance(value, list):
                return [walk(node["items"], item) for item in value]
            return self.masker(value).text if isinstance(value, str) and "enum" not in node else value

        return walk(self.codebook.schema, answer)


def _find(masked: Masked, chunk: Span, quotation: str) -> Span | None:
    span = locate(quotation, masked.text[chunk[0] : chunk[1]])
    return span and masked.in_source(chunk[0] + span[0], chunk[0] + span[1])
