"""A language model as a measure."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import asdict
from typing import Any, ClassVar

import polars as pl

from textimate.core.contract import Measure
from textimate.core.disk import PathLike
from textimate.core.errors import TextimateError
from textimate.core.frames import Frame, Texts, as_texts, like
from textimate.core.labels import label_key
from textimate.core.notices import count_of, notice
from textimate.core.results import keeps_frame_kind
from textimate.measures.llm.codebook import Codebook, as_codebook, fenced
from textimate.measures.llm.coding import STATUSES, Coding, DryRun
from textimate.measures.llm.instrument import Instrument, Outcome, Prepared
from textimate.measures.llm.schema import columns
from textimate.remote.asking import Asked, Connection, ask, unanswered
from textimate.remote.chat import Generation, as_generation
from textimate.remote.client import RunStopped
from textimate.remote.endpoint import Endpoint, as_endpoint
from textimate.remote.limits import Limits, Usage, as_limits
from textimate.remote.masking import Masker, blinded_words


class LLMCoder(Measure):
    """Texts to a codebook's fields and a `status`. A row that is not "ok" has nulls in every field.

    codebook: a Pydantic model, a YAML file, a dict laid out like one, or the name of a ready codebook.
    base_url: the server. There is no default, and it is not saved; nor are `limits` and `cache`.
    instructions, examples: added to the codebook's own. An example is a text and its right answer.
    mask: whether to mask emails, phone numbers and account numbers before sending.
    blind: words that would reveal the treatment, to remove; or a dict from each to its replacement.
    cache: True keeps answers in textimate's cache, and a path keeps them in that SQLite file.
    """

    learns: ClassVar[bool] = False

    def __init__(
        self,
        codebook: Any,
        *,
        model: str,
        base_url: str | Endpoint | None = None,
        instructions: str | None = None,
        examples: Any = None,
        generation: Generation | Mapping[str, Any] | None = None,
        mask: bool = False,
        blind: Collection[str] | Mapping[str, str] = (),
        limits: Limits | None = None,
        cache: bool | PathLike = True,
    ) -> None:
        self.codebook = codebook
        self.model = model
        self.base_url = base_url
        self.instructions = instructions
        self.examples = examples
        self.generation = generation
        self.mask = mask
        self.blind = blind
        self.limits = limits
        self.cache = cache

    def transform(self, texts: Texts) -> Frame:
        return like(self._score(as_texts(texts)), texts)

    @keeps_frame_kind
    def code(self, texts: Texts, *, draw: int = 0) -> Coding:
        """The codes with the record of the run. Another `draw` is an independent rating of the same texts."""
        strings, instrument, connection = as_texts(texts), self.instrument(), self._connection()
        prepared = _prepared(strings, instrument)
        asked = ask(instrument.chat, _messages(prepared), connection, draw=draw)
        rows = _rows(strings, prepared, instrument, asked)
        coding = Coding(
            codes=rows["codes"].struct.unnest(),
            details=rows["detail"],
            statuses=_statuses(rows),
            usage=asked.usage,
            cost=connection.limits.budget.cost(asked.usage),
            reused=asked.reused,
            masked=int(rows["masked"].sum()),
            chunked=int(rows["chunked"].sum()),
            reported_models=sorted({reply.model for reply in asked.replies.values()} - {""}),
            archive=self._archive(instrument),
            stopped=asked.stopped,
        )
        if asked.stopped:
            error = RunStopped(asked.stopped)
            error.partial = coding
            raise error
        return coding

    @keeps_frame_kind
    def dry_run(self, texts: Texts, *, draws: int = 1) -> DryRun:
        """Count the requests and tokens that `transform` would need, and send nothing."""
        strings, instrument = as_texts(texts), self.instrument()
        prepared, limits = _prepared(strings, instrument), as_limits(self.limits)
        messages = list(dict.fromkeys(_messages(prepared)))
        to_send = messages * draws
        if self.base_url:
            connection = self._connection()
            to_send = [
                m for n in range(draws) for m in unanswered(instrument.chat, messages, connection, draw=n)
            ]
        most = sum(map(instrument.chat.at_most, to_send), Usage())
        return DryRun(
            texts=strings.count(),
            too_long=sum(not prepared[text].spans for text in strings.drop_nulls()),
            cached=len(messages) * draws - len(to_send),
            requests=most.requests,
            input_tokens=most.input_tokens,
            output_tokens_at_most=most.output_tokens,
            input_cost=limits.budget.cost(Usage(input_tokens=most.input_tokens)),
            cost_at_most=limits.budget.cost(most),
        )

    def trained_on(self, texts: Texts) -> pl.Series:
        """Whether each text is one of the prompt's examples, whose answer the model has been shown."""
        shown = {label_key(text) for text, _ in self._codebook().examples}
        return pl.Series(
            [bool(shown and text and label_key(text) in shown) for text in as_texts(texts)], dtype=pl.Boolean
        )

    def held_out(self, texts: Texts, groups: Any = None) -> pl.DataFrame:
        """The codes, with the prompt's examples treated as missing texts."""
        strings = as_texts(texts)
        return self._score(strings.set(self.trained_on(strings), None))

    def instrument(self) -> Instrument:
        return Instrument(self._codebook(), self.model, self._generation(), Masker(self.mask, self.blind))

    def describe(self) -> str:
        book, temperature = self._codebook(), self._generation().temperature
        shown = count_of(len(book.examples), "worked example") if book.examples else "no examples"
        return (
            f"Each text was coded for {', '.join(book.fields)} by the language model {self.model}, at "
            + ("the server's own temperature" if temperature is None else f"temperature {temperature:g}")
            + f", from written instructions and {shown} (see Gilardi, Alizadeh and Kubli 2023). "
            + ("Emails, phone numbers and account numbers were masked first. " if self.mask else "")
            + ("Words that reveal the treatment were hidden from the model. " if len(self.blind) else "")
            + "Every answer was checked against the codebook, and one that broke it gave no codes. "
            + f"The codes are model-labelled. The instrument's fingerprint is {self.fingerprint}."
        )

    def save(self, path: PathLike) -> None:
        if self._codebook().checked_by:
            raise TextimateError(
                "Cannot save this coder: its Pydantic model has validators, or rules that only Pydantic can "
                "check (bounds on a date, a time, a URL), and a saved measure holds data, never code. State "
                "the rules with plain types and Field bounds."
            )
        super().save(path)

    def _score(self, texts: pl.Series) -> pl.DataFrame:
        coding = self.code(texts)
        if coding.losses:
            notice(coding.losses)
        return coding.codes

    def _codebook(self) -> Codebook:
        return as_codebook(self.codebook, self.instructions, self.examples)

    def _generation(self) -> Generation:
        return as_generation(self.generation)

    def _connection(self) -> Connection:
        return Connection(as_endpoint(self.base_url), as_limits(self.limits), self.cache)

    def _archive(self, instrument: Instrument) -> dict[str, Any]:
        return {
            "method": self.describe(),
            "prompt": instrument.chat.system,
            "examples": instrument.chat.turns,
            "message": fenced("(the text)"),
            "schema": instrument.chat.schema,
            "model": self.model,
            **asdict(instrument.generation),
            "mask": self.mask,
            "blind": instrument.masker.blind,
            "fingerprint": self.fingerprint,
        }

    def _saved_settings(self) -> dict[str, Any]:
        return {
            "codebook": self._codebook().plain(),
            "model": self.model,
            "generation": asdict(self._generation()),
            "mask": bool(self.mask),
            "blind": blinded_words(self.blind),
        }

    def _restored(self) -> None:
        """A file names no server and no path, whoever wrote it."""
        self.base_url, self.cache = None, True


def _prepared(texts: pl.Series, instrument: Instrument) -> dict[str, Prepared]:
    return {
        text: instrument.prepare(text) for text in texts.drop_nulls().unique(maintain_order=True).to_list()
    }


def _messages(prepared: Mapping[str, Prepared]) -> list[str]:
    return [message for text in prepared.values() for message in text.messages]


def _rows(
    texts: pl.Series, prepared: Mapping[str, Prepared], instrument: Instrument, asked: Asked
) -> pl.DataFrame:
    """For each text its codes and the facts of its run. Only the first of duplicates carries the tokens."""
    outcomes = [instrument.outcome(text, asked.replies) for text in prepared.values()] + [Outcome("missing")]
    values = [outcome.values or {} for outcome in outcomes]
    codes = pl.DataFrame(values, schema=columns(instrument.codebook.schema))
    unpaid = dict(asked.replies)
    replies = [[unpaid.pop(m) for m in text.messages if m in unpaid] for text in prepared.values()] + [[]]
    distinct = pl.DataFrame(
        {
            "codes": codes.with_columns(
                status=pl.Series([outcome.status for outcome in outcomes])
            ).to_struct(),
            "detail": pl.Series([outcome.detail for outcome in outcomes], dtype=pl.String),
            "masked": [bool(text.masked.sent_spans) for text in prepared.values()] + [False],
            "chunked": [len(text.spans) > 1 for text in prepared.values()] + [False],
            "input_tokens": [sum(reply.input_tokens for reply in own) for own in replies],
            "output_tokens": [sum(reply.output_tokens for reply in own) for own in replies],
        }
    )
    place = {text: row for row, text in enumerate([*prepared, None])}
    order = pl.Series([place[text] for text in texts.to_list()], dtype=pl.Int64)
    return distinct[order].with_columns(pl.col("input_tokens", "output_tokens") * order.is_first_distinct())


def _statuses(rows: pl.DataFrame) -> pl.DataFrame:
    totals = rows.group_by(pl.col("codes").struct.field("status")).agg(
        pl.len().cast(pl.Int64).alias("texts"), pl.col("input_tokens", "output_tokens").sum()
    )
    meanings = pl.DataFrame({"status": list(STATUSES), "meaning": list(STATUSES.values())})
    return meanings.join(totals, on="status", maintain_order="left")
