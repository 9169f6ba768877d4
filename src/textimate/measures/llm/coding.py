"""What a run of the coder gives, and what a dry run foresees."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import polars as pl

from textimate.core.notices import count_of
from textimate.core.results import Result
from textimate.core.sections import Section
from textimate.remote.limits import Usage

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STATUSES = {
    "ok": "Coded",
    "missing": "No text",
    "refused": "The model declined",
    "truncated": "The answer was cut off",
    "invalid": "The answer broke the codebook",
    "too_long": "The text did not fit",
    "failed": "No answer came",
}


@dataclass(frozen=True)
class Coding(Result):
    """`table` has the fields and `status`, one row a text. `details` says why a row is not ok."""

    codes: pl.DataFrame = field(repr=False)
    details: pl.Series = field(repr=False)
    statuses: pl.DataFrame
    usage: Usage
    """Of this run alone. The tokens in `statuses` include those of answers from the cache."""
    cost: float | None
    reused: int
    masked: int
    chunked: int
    reported_models: list[str]
    archive: dict[str, Any]
    """The instrument, word for word."""
    stopped: str | None = None

    def tidy(self) -> pl.DataFrame:
        return self.codes

    @property
    def problems(self) -> pl.DataFrame:
        """Each cause of a row that is not ok, with its first rows, counted from 1."""
        rows = pl.DataFrame({"status": self.codes["status"], "cause": self.details}).with_row_index("row", 1)
        causes = rows.drop_nulls("cause").group_by("status", "cause", maintain_order=True)
        counted = causes.agg(texts=pl.len(), first_rows=pl.col("row").head(8).cast(pl.String).str.join(", "))
        return counted.sort("texts", descending=True, maintain_order=True)

    @property
    def losses(self) -> str:
        """A sentence on the texts that got no codes, or nothing if all did."""
        lost = self.statuses.filter(~pl.col("status").is_in(["ok", "missing"]))
        if lost.is_empty():
            return ""
        kinds = ", ".join(f"{count:,} {status}" for status, count in lost.select("status", "texts").rows())
        commonest = self.problems.row(0, named=True)
        return (
            f"{count_of(int(lost['texts'].sum()), 'text')} got no codes ({kinds}). The commonest cause, "
            f"first in row {commonest['first_rows'].split(',')[0]}: {commonest['cause']}"
        )

    def sections(self) -> Sequence[Section]:
        return [self.run_section(), self.archive_section()]

    def run_section(self) -> Section:
        counts = dict(self.statuses.select("status", "texts").rows())
        present = self.codes.height - counts.get("missing", 0)
        cost = "" if self.cost is None else f", at a cost of {self.cost:,.4f}"
        notes = [
            f"This run used {self.usage}{cost}. {count_of(self.reused, 'answer')} came from the cache.",
            "A text without codes has empty cells, never a zero or an empty list.",
        ]
        if self.masked:
            notes.append(f"Masking or blinding changed {count_of(self.masked, 'text')} before sending.")
        if self.chunked:
            notes.append(f"Coded in chunks: {count_of(self.chunked, 'long text')}.")
        tables = {"Status of the texts": self.statuses, "Why texts got no codes": self.problems}
        return Section(
            "The run",
            f"{self.archive['model']} coded {counts.get('ok', 0):,} of {count_of(present, 'text')}. "
            "The codes are model-labelled.",
            tables={caption: table for caption, table in tables.items() if table.height},
            notes=notes,
            cautions=[
                text
                for text in (self.stopped and f"The run stopped early. {self.stopped}", self.losses)
                if text
            ],
        )

    def archive_section(self) -> Section:
        archive = dict(self.archive)
        method, verbatim = archive.pop("method"), {"System prompt": archive.pop("prompt")}
        for number, (text, answer) in enumerate(archive.pop("examples"), 1):
            verbatim[f"Example {number}"] = f"{text}\n{answer}"
        verbatim["Each text's message"] = archive.pop("message")
        verbatim["Schema"] = json.dumps(archive.pop("schema"), indent=1, ensure_ascii=False)
        verbatim["Settings"] = json.dumps(archive, indent=1, ensure_ascii=False)
        reported = ", ".join(self.reported_models) or "no model's name"
        return Section(
            "The instrument",
            notes=[method, f"The server reported {reported}."],
            details=[Section("The prompt and settings, word for word", verbatim=verbatim)],
        )

    def plot(self) -> Figure:
        from textimate.core.charts import bar_chart

        return bar_chart(self.statuses["status"].to_list(), self.statuses["texts"].to_list(), "Texts")


@dataclass(frozen=True)
class DryRun(Result):
    texts: int
    too_long: int
    cached: int
    requests: int
    input_tokens: int
    output_tokens_at_most: int
    input_cost: float | None
    cost_at_most: float | None

    def tidy(self) -> pl.DataFrame:
        return pl.DataFrame([{name: value for name, value in vars(self).items() if name[0] != "_"}])

    def sections(self) -> Sequence[Section]:
        finding = (
            f"Nothing was sent. A run on {count_of(self.texts, 'text')} would make "
            f"{count_of(self.requests, 'request')}, with about {self.input_tokens:,} input tokens and "
            f"at most {self.output_tokens_at_most:,} output tokens."
        )
        if self.cost_at_most is not None:
            finding += f" It would cost from about {self.input_cost:,.4f} to {self.cost_at_most:,.4f}."
        notes = [
            f"Already in the cache: {count_of(self.cached, 'answer')}. Duplicates are asked once.",
            "Tokens are estimated from the length of each prompt, since every model counts its own way.",
        ]
        cautions = [f"Too long to code: {count_of(self.too_long, 'text')}."] if self.too_long else []
        return [Section("Dry run", finding, notes=notes, cautions=cautions)]
