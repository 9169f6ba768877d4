"""A filter for substantive texts: people define it by labelled examples, and a language model scales it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from textimate.core.contract import DEFAULT_SEED, Estimator
from textimate.core.errors import TextimateError
from textimate.core.frames import Frame, as_frame, as_texts, column
from textimate.core.results import Result, keeps_frame_kind
from textimate.core.sections import Section
from textimate.measures.llm.coder import LLMCoder
from textimate.studies.few_shot import with_examples
from textimate.validation.codebook import as_codes
from textimate.validation.validate import validate
from textimate.validation.verdict import Validation


@dataclass(frozen=True)
class SubstantiveFilter(Result):
    """`coder` gives the yes-or-no column `substantive`. `table` is its agreement with the held-out labels."""

    coder: LLMCoder
    validation: Validation = field(repr=False)
    archive: Section = field(repr=False)

    def tidy(self) -> pl.DataFrame:
        return self.validation.tidy()

    def sections(self) -> list[Section]:
        return [*self.validation.sections(), self.archive]

    def files(self) -> dict[str, Estimator]:
        return {"coder.tx": self.coder}


@keeps_frame_kind
def substantive_filter(
    data: Frame, *, text: str, label: str, shots: int = 12, seed: int = DEFAULT_SEED, **coder_settings: Any
) -> SubstantiveFilter:
    """Put `shots` labelled texts into the prompt, and check the filter on the other labelled ones.

    `label` is yes or 1 for a substantive text, and null where nobody looked. Only labelled texts are sent.
    `coder_settings` are those of `LLMCoder`: model, base_url, instructions and so on.
    """
    frame = as_frame(data)
    labels = as_codes(column(frame, label))
    if set(labels.drop_nulls()) != {0, 1}:
        raise TextimateError(f'"{label}" must hold both yes and no (or 1 and 0), and nothing else.')
    bare = LLMCoder("substantive", **coder_settings)
    coder = with_examples(bare, frame, text=text, human={"substantive": label}, shots=shots, seed=seed)
    texts = as_texts(column(frame, text))
    held_out = labels.is_not_null() & ~coder.trained_on(texts)
    coding = coder.code(texts.filter(held_out))
    checked = frame.filter(held_out).with_columns(coding.codes["substantive"].alias(score := f"{label}_llm"))
    return SubstantiveFilter(
        coder, validate(checked, label, {"the model": score}, text=text), coding.archive_section()
    )
