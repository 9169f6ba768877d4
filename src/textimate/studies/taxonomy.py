"""Topics that a language model proposes, a researcher edits, the model assigns, and people review."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import yaml

from textimate.core.contract import DEFAULT_SEED, Estimator
from textimate.core.disk import PathLike, atomic
from textimate.core.errors import TextimateError
from textimate.core.frames import Frame, Texts, as_frame, as_texts, column, like
from textimate.core.labels import label_key
from textimate.core.notices import count_of, notice
from textimate.core.results import Result, keeps_frame_kind
from textimate.core.sections import Section
from textimate.measures.llm.coder import LLMCoder
from textimate.measures.llm.coding import Coding
from textimate.remote.limits import Usage
from textimate.remote.tokens import estimated_tokens, pieces
from textimate.studies.extraction import Extraction, extract
from textimate.validation.sampling import Sample, sample

OTHER = "other"
_SAMPLE_TOKENS = 40_000
_BATCH_TOKENS = 4_000
_MERGE_ROUNDS = 4
_TOPICS = {
    "topics": {
        "type": "records",
        "fields": {
            "name": {"type": "text", "description": "Two to four words."},
            "definition": {"type": "text", "description": "One sentence that says which texts belong."},
        },
    }
}
_PROPOSE = (
    "The text holds many people's texts, one a line. Propose about {size} topics that together cover them. "
    "A topic is a subject that several texts share, and no two topics overlap."
)
_MERGE = (
    "The text lists candidate topics, one a line, broad and narrow. Merge those that mean the same, "
    "drop vague ones, and return about {size} topics that do not overlap."
)
_ASSIGN = f'Give the text the one topic that fits it best. Choose "{OTHER}" only if none fits.'
_HEADER = "# Model-labelled topics. Rename, merge, remove and add as you see fit, then assign them.\n"


@dataclass(frozen=True)
class Taxonomy(Result):
    """`table` holds the merged topics. `write` gives the codebook to edit and then to assign."""

    topics: pl.DataFrame = field(repr=False)
    candidates: pl.DataFrame
    texts: int
    sampled: int
    usage: Usage
    instruments: Mapping[str, Mapping[str, Any]]
    steps: Mapping[str, Coding] = field(repr=False)

    @property
    def codebook(self) -> dict[str, Any]:
        choices = dict(self.topics.rows()) | {OTHER: "None of the topics fits."}
        return {
            "instructions": _ASSIGN,
            "fields": {"topic": {"type": "category", "combine": "majority", "choices": choices}},
        }

    def write(self, path: PathLike) -> None:
        """Write the codebook as YAML. A file that is already there may hold edits, and is never replaced."""
        refuse_existing_topics(path)
        with atomic(path) as scratch:
            scratch.write_text(
                _HEADER + yaml.safe_dump(self.codebook, sort_keys=False, allow_unicode=True), "utf-8"
            )

    def tidy(self) -> pl.DataFrame:
        return self.topics

    def sections(self) -> list[Section]:
        finding = (
            f"From {self.sampled:,} of {count_of(self.texts, 'distinct text')}, the model proposed "
            f"{count_of(self.candidates.height, 'topic')} and merged them into {self.topics.height:,}."
        )
        notes = [
            "The topics are model-labelled. Edit them before you assign them.",
            f"This run used {self.usage}.",
        ]
        details = [Section("Candidates at each granularity", tables={"Candidate topics": self.candidates})]
        archives = [replace(coding.archive_section(), title=step) for step, coding in self.steps.items()]
        return [
            Section("Topics", finding, tables={"Proposed topics": self.topics}, notes=notes, details=details),
            *archives,
        ]


@dataclass(frozen=True)
class Assignment(Result):
    """`data` has each text's model-labelled `topic`, and `review` the random draw that people should code."""

    extraction: Extraction
    review: Sample
    source: Frame = field(repr=False)

    @property
    def data(self) -> Frame:
        return like(self.review.recorded, self.source)

    def tidy(self) -> pl.DataFrame:
        return self.extraction.tidy()

    def sections(self) -> list[Section]:
        *found, archive = self.extraction.sections()
        return [*found, replace(self.review.sections()[0], title="For review", charts=()), archive]

    def files(self) -> dict[str, pl.DataFrame | Estimator | str]:
        return self.extraction.files() | {"scores.csv": self.review.recorded}


@keeps_frame_kind
def propose_topics(
    texts: Texts,
    *,
    sizes: Sequence[int] = (5, 10, 20),
    topics: int = 12,
    seed: int = DEFAULT_SEED,
    **coder_settings: Any,
) -> Taxonomy:
    """Propose topics at each of the `sizes` from a sample of the texts, and merge them to about `topics`.

    `coder_settings` are those of `LLMCoder`: model, base_url, instructions on the study's subject, and so on.
    """
    if not sizes or min(*sizes, topics) < 2:
        raise TextimateError("Each size, and the number of topics, must be at least 2.")
    distinct = as_texts(texts).drop_nulls().unique(maintain_order=True)
    if distinct.is_empty():
        raise TextimateError("There are no texts to find topics in.")
    lines = _sampled(distinct, seed)
    steps = {
        f"Proposing about {size} topics": _ask(_PROPOSE.format(size=size), lines, coder_settings)
        for size in sizes
    }
    found = [
        _topics_in(coding).with_columns(granularity=size)
        for size, coding in zip(dict.fromkeys(sizes), steps.values(), strict=True)
    ]
    merged = candidates = pl.concat(found)
    for number in range(1, _MERGE_ROUNDS + 1):
        listed = [f"{name}: {definition}" for name, definition in merged.select("name", "definition").rows()]
        steps[f"Merging, round {number}"] = coding = _ask(_MERGE.format(size=topics), listed, coder_settings)
        merged = _topics_in(coding)
        if coding.codes.height == 1:  # The model saw all the candidates at once.
            break
    usage = sum((coding.usage for coding in steps.values()), Usage())
    return Taxonomy(
        merged,
        candidates,
        len(distinct),
        len(lines),
        usage,
        {step: c.archive for step, c in steps.items()},
        steps,
    )


@keeps_frame_kind
def assign_topics(
    data: Frame,
    topics: PathLike | Mapping[str, Any],
    *,
    text: str,
    review: float = 0.1,
    seed: int = DEFAULT_SEED,
    **coder_settings: Any,
) -> Assignment:
    """Give each text one topic from the edited file, and draw the share `review` for people to code blind."""
    coder, frame = LLMCoder(topics, **coder_settings), as_frame(data)
    choices = coder.instrument().codebook.fields.get("topic", {}).get("enum")
    if not choices:
        raise TextimateError('The topics file needs a field "topic" of the type category.')
    if not 0 < review <= 1:
        raise TextimateError(
            f"review is a share of the texts, above 0 and at most 1, and cannot be {review}."
        )
    size = math.ceil(round(review * as_texts(column(frame, text)).count(), 6))
    drawn = sample(frame, size, text=text, codes={"topic_reviewed": choices}, seed=seed)
    extraction = extract(drawn.recorded, coder, text=text)
    return Assignment(extraction, replace(drawn, recorded=extraction.scored), data)


def refuse_existing_topics(path: PathLike) -> None:
    if Path(path).expanduser().exists():
        raise TextimateError(f"{path} is already there, and may hold your edits. Choose another place.")


def _sampled(texts: pl.Series, seed: int) -> list[str]:
    lines: list[str] = []
    tokens = 0
    for row in np.random.default_rng(seed).permutation(len(texts)):
        lines.append(" ".join(texts[int(row)].split()))
        if (tokens := tokens + estimated_tokens(lines[-1])) >= _SAMPLE_TOKENS and len(lines) >= 20:
            break
    return lines


def _ask(instructions: str, lines: Sequence[str], settings: Mapping[str, Any]) -> Coding:
    """Send the lines in as few batches as fit. They are masked first, so that no cut can split a number."""
    coder = LLMCoder({"instructions": instructions, "fields": _TOPICS}, **settings)
    instrument = coder.instrument()
    document = "\n".join(instrument.masker(line).text for line in lines)
    most = min(_BATCH_TOKENS, instrument.generation.max_text_tokens)
    coding = coder.code([document[start:end] for start, end in pieces(document, most)])
    if lost := coding.details.drop_nulls().to_list():
        notice(
            f"{len(lost):,} of {count_of(coding.codes.height, 'batch', 'batches')} gave no topics. {lost[0]}"
        )
    return coding


def _topics_in(coding: Coding) -> pl.DataFrame:
    topics: dict[str, tuple[str, str]] = {}
    for listed in coding.codes["topics"].drop_nulls().to_list():
        for topic in listed:
            name, definition = (" ".join(topic[part].split()) for part in ("name", "definition"))
            if label_key(name) not in ("", OTHER):
                topics.setdefault(label_key(name), (name, definition))
    if not topics:
        cause = next(iter(coding.details.drop_nulls()), "Its lists were empty.")
        raise TextimateError(f"The model proposed no topics. {cause}")
    return pl.DataFrame(list(topics.values()), ["name", "definition"], orient="row")
