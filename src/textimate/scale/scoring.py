"""Frozen measures over files of any size."""

from __future__ import annotations

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from textimate.core.contract import Transformer, provenance
from textimate.core.disk import PathLike, atomic, refuse_overwrite
from textimate.core.errors import TextimateError
from textimate.core.frames import as_texts
from textimate.core.notices import count_of, notice
from textimate.core.progress import progress
from textimate.files.writing import write_batches
from textimate.scale.columns import Measures, named
from textimate.scale.shards import Shards
from textimate.scale.sources import BATCH_ROWS, matching_files, table_batches
from textimate.scale.workers import Scored, Task, Workers, dask_workers, local_workers
from textimate.text.language import mostly_other_language

_COUNT_OF_TEXTS = re.compile(r"(\d[\d,]*) texts?\b")


@dataclass
class Scoring:
    """What a run of `score` did."""

    out: Path
    rows: int = 0
    missing: int = 0
    resumed: int = 0
    """Rows that an earlier, unfinished run had scored."""
    columns: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        shown = ", ".join(self.columns[:10]) + (", ..." if len(self.columns) > 10 else "")
        parts = [f"Wrote {count_of(self.rows, 'row')} to {self.out}, with the new columns {shown}."]
        parts += [f"Null scores mark {count_of(self.missing, 'missing text')}."] * bool(self.missing)
        parts += [f"An earlier run had already scored {self.resumed:,}."] * bool(self.resumed)
        return " ".join(parts)


def score(
    files: PathLike | Sequence[PathLike],
    *,
    text: str,
    measures: Measures,
    out: PathLike,
    scheduler: str | None = None,
    batch_rows: int = BATCH_ROWS,
    **read_options: Any,
) -> Scoring:
    """Write the rows of some files or globs to `out`, in order, with the measures' columns added.

    Memory stays bounded, the output appears whole or not at all, and calling again resumes a run that was
    killed. `scheduler` is the address of a Dask cluster to score on. Other options are those of `read`.
    """
    sources, target, by_name = matching_files(files), Path(out).expanduser(), named(measures)
    refuse_overwrite(target, *sources)
    if target.is_dir() or not target.suffix:
        raise TextimateError(f"The output is one table, so it needs a name such as {target / 'scored.csv'}.")
    if not by_name or batch_rows < 1:
        raise TextimateError("Scoring needs at least one measure, and batches of at least one row.")
    batches = table_batches(sources, text, batch_rows, read_options)
    first = next(batches)
    task = Task(
        by_name, first.columns, {name: provenance(one)["fingerprint"] for name, one in by_name.items()}
    )
    _notice_other_language(by_name, first[text])
    shards, run = Shards(target, task), Scoring(target)
    try:
        with dask_workers(task, scheduler) if scheduler else local_workers(task) as workers:
            whole = shards.fresh_output(target)
            write_batches(_with_scores(chain([first], batches), text, workers, shards, run), whole)
        with atomic(target) as scratch:
            whole.replace(scratch)
    except BaseException:
        shards.remove_if_empty()
        raise
    shards.remove()
    return run


def _notice_other_language(measures: Mapping[str, Transformer], texts: pl.Series) -> None:
    """A dictionary gives zeros in another language, and so does sentiment for a text too short to tell."""
    if mostly_other_language(texts):
        english = [f'"{name}"' for name, one in measures.items() if getattr(one, "english_only", False)]
        if english:
            notice(f"Most of the first texts are not in English. These do not apply: {', '.join(english)}.")


def _with_scores(
    batches: Iterable[pl.DataFrame], text: str, workers: Workers, shards: Shards, run: Scoring
) -> Iterator[pl.DataFrame]:
    """Keep a few batches under way, and hand each on in its turn."""
    waiting: deque[tuple[pl.DataFrame, str, Scored | Future[Scored]]] = deque()
    heard: list[str] = []

    def oldest() -> pl.DataFrame:
        batch, name, scored = waiting.popleft()
        if not isinstance(scored, tuple):
            shards.store(name, scored := scored.result())
        heard.extend(scored[1])
        run.rows, run.columns = run.rows + batch.height, scored[0].columns
        advance(batch.height)
        return batch.hstack(scored[0])

    with progress("Scoring") as advance:
        for position, batch in enumerate(batches):
            texts = as_texts(batch[text]).rechunk()
            earlier = shards.load(name := shards.name(position, texts))
            waiting.append((batch, name, earlier or workers.submit(texts)))
            run.missing += texts.null_count()
            run.resumed += batch.height if earlier else 0
            while len(waiting) >= workers.room():
                yield oldest()
        while waiting:
            yield oldest()
    _notice_totals(heard)


def _notice_totals(messages: Iterable[str]) -> None:
    """Notices that differ only in a count of texts become one, with the sum."""
    totals: Counter[tuple[str, ...]] = Counter()
    for message in messages:
        parts = _COUNT_OF_TEXTS.split(message, maxsplit=1)
        totals[tuple(parts[::2])] += int(parts[1].replace(",", "")) if len(parts) > 1 else 0
    for around, total in totals.items():
        notice(count_of(total, "text").join(around))
