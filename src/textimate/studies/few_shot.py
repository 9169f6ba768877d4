"""Examples for a language model's prompt, drawn from the texts that people coded."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from textimate.core.contract import DEFAULT_SEED
from textimate.core.errors import TextimateError
from textimate.core.frames import Frame, as_frame, as_texts, column
from textimate.core.notices import count_of
from textimate.measures.llm.codebook import listed_examples
from textimate.measures.llm.coder import LLMCoder
from textimate.measures.llm.flattening import is_measured
from textimate.measures.llm.schema import Node
from textimate.validation.codebook import as_codes, class_key


def with_examples(
    coder: LLMCoder, data: Frame, *, text: str, human: Mapping[str, str], shots: int, seed: int = DEFAULT_SEED
) -> LLMCoder:
    """A copy of the coder whose prompt shows `shots` of the coded texts, drawn evenly from the answers."""
    frame, fields = as_frame(data), coder.instrument().codebook.fields
    if lacking := [name for name in fields if name not in human or not is_measured(fields[name])]:
        raise TextimateError(
            f'Examples need a human code for every field, and "{lacking[0]}" has none that can be used. '
            "Name its column, or write the examples into the codebook."
        )
    texts = as_texts(column(frame, text)).to_list()
    answers = zip(*(_answers(column(frame, human[name]), fields[name]) for name in fields), strict=True)
    coded = {text: answer for text, answer in zip(texts, answers, strict=True) if text and None not in answer}
    if not 0 < shots <= len(coded) // 2:
        raise TextimateError(
            f"Cannot take {shots} examples from {count_of(len(coded), 'coded text')}: "
            "at least half must be left for the check."
        )
    random = np.random.default_rng(seed)
    candidates = list(coded)
    shuffled = [candidates[row] for row in random.permutation(len(coded))]
    turn = (
        pl.Series([repr(coded[text]) for text in shuffled])
        .to_frame("answer")
        .select(pl.int_range(pl.len()).over("answer"))
    )
    chosen = random.permutation(np.argsort(turn.to_series().to_numpy(), kind="stable")[:shots])
    examples = [(shuffled[row], dict(zip(fields, coded[shuffled[row]], strict=True))) for row in chosen]
    return coder.unfitted().set_params(examples=[*listed_examples(coder.examples), *examples])


def _answers(codes: pl.Series, node: Node) -> list[Any]:
    """Human codes in the codebook's own spelling."""
    values = as_codes(codes).to_list()
    spelling = {class_key(choice): choice for choice in node.get("enum", ())}
    return [None if value is None else spelling.get(class_key(value), value) for value in values]
