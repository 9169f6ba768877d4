"""The word-intrusion check (Chang et al. 2009): can a reader spot the term that is not from the topic?"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from scipy.special import bdtrc, betaincinv

from textimate.core.errors import TextimateError, suggest
from textimate.core.frames import Array, Frame, as_frame, column
from textimate.core.labels import label_key
from textimate.core.notices import count_of, notice
from textimate.core.results import Result, keeps_frame_kind
from textimate.core.sections import Section
from textimate.measures.topics.quality import top_columns

_OWN_TERMS = 5
_CHANCE = 1 / (_OWN_TERMS + 1)


@dataclass(frozen=True)
class IntrusionScores(Result):
    """For each topic, the share of answers that found the intruder, with an exact interval."""

    scores: pl.DataFrame = field(repr=False)
    found: float
    answers: int

    def tidy(self) -> pl.DataFrame:
        return self.scores

    def sections(self) -> list[Section]:
        from textimate.core.charts import interval_chart

        clear = int((self.scores["p_value"] < 0.05).sum())
        return [
            Section(
                "Word intrusion",
                f"Readers found the intruder in {self.found:.0%} of {count_of(self.answers, 'answer')}, "
                f"where guessing finds {_CHANCE:.0%}. {clear} of {self.scores.height} topics did better than "
                "chance.",
                [lambda: interval_chart(self.scores, "Share that found it", label="topic", line=_CHANCE)],
                {"Intruders found": self.scores},
            )
        ]


@dataclass(frozen=True)
class Intrusion(Result):
    """Hand out `sheet`, and keep `key`. A reader writes the odd word of each row in the column `answer`."""

    sheet: pl.DataFrame = field(repr=False)
    key: pl.DataFrame

    def tidy(self) -> pl.DataFrame:
        return self.sheet

    def sections(self) -> list[Section]:
        finding = "In each row, one word does not belong with the others. Write it under answer."
        return [Section("Word intrusion", finding, tables={"Questions": self.sheet})]

    def files(self) -> dict[str, pl.DataFrame]:
        return {"intrusion_sheet.csv": self.sheet, "intrusion_key.csv": self.key}

    @keeps_frame_kind
    def score(self, *sheets: Frame) -> IntrusionScores:
        """From the filled sheets, one for each reader."""
        marks = [mark for sheet in sheets for mark in self._marks(as_frame(sheet))]
        if blank := sum(right is None for _, right in marks):
            notice(f"{count_of(blank, 'question')} had no answer, and did not count.")
        if blank == len(marks):
            raise TextimateError(
                'No question has an answer yet. Readers write theirs in the column "answer".'
            )
        table = pl.DataFrame(marks, ["topic", "right"], orient="row").drop_nulls()
        table = table.group_by("topic").agg(answers=pl.len(), found=pl.col("right").sum())
        table = self.key.select(pl.col("topic").unique(maintain_order=True)).join(
            table, "topic", maintain_order="left"
        )
        n, found = table["answers"].to_numpy().astype(int), table["found"].to_numpy().astype(int)
        scores = table.with_columns(
            estimate=found / n,
            low=np.where(found > 0, betaincinv(found, n - found + 1, 0.025), 0),
            high=np.where(found < n, betaincinv(found + 1, n - found, 0.975), 1),
            p_value=bdtrc(found - 1, n, _CHANCE),
        )
        return IntrusionScores(scores, float(found.sum() / n.sum()), int(n.sum()))

    def _marks(self, sheet: pl.DataFrame) -> list[tuple[str, bool | None]]:
        key = {
            str(question): rest for question, *rest in self.key["question", "topic", "intruder"].iter_rows()
        }
        shown = {str(row[0]): [label_key(word) for word in row[1:-1]] for row in self.sheet.iter_rows()}
        questions, answers = (
            column(sheet, name, "the sheet").cast(pl.String) for name in ("question", "answer")
        )
        marks = []
        for question, answer in zip(questions, answers, strict=True):
            question = (question or "").strip().removesuffix(".0")  # A spreadsheet may hold 3 as 3.0.
            if question not in key:
                raise TextimateError(f"The key has no question {question}. Use the sheet that came with it.")
            word = label_key(answer or "")
            if word and word not in shown[question]:
                raise TextimateError(
                    f'"{answer}" is not one of the words of question {question}. '
                    f"{suggest(word, shown[question])}"
                )
            marks.append((key[question][0], word == label_key(key[question][1]) if word else None))
        return marks


def intrusion_sheet(
    topics: Array, names: Sequence[str], vocabulary: Sequence[str], sets: int, seed: int
) -> Intrusion:
    """A question has five of a topic's ten top terms, and another topic's that is rare in this one."""
    if topics.shape[1] < 2 * _OWN_TERMS:
        raise TextimateError(f"Word intrusion needs at least 10 terms, but the model has {topics.shape[1]}.")
    chance = np.random.default_rng(seed)
    tops = top_columns(topics, min(10, topics.shape[1] // 2))
    questions = []
    for topic in np.repeat(np.arange(len(topics)), sets).tolist():
        others = np.setdiff1d(
            tops if np.setdiff1d(tops, tops[topic]).size else range(topics.shape[1]), tops[topic]
        )
        rarest = others[np.argsort(topics[topic, others], kind="stable")][: len(others) // 3 + 1]
        intruder = int(chance.choice(rarest))
        terms = chance.permutation([*chance.choice(tops[topic], _OWN_TERMS, replace=False), intruder])
        questions.append((names[topic], vocabulary[intruder], *(vocabulary[term] for term in terms.tolist())))
    words = [f"word_{place + 1}" for place in range(_OWN_TERMS + 1)]
    table = pl.DataFrame(questions, ["topic", "intruder", *words], orient="row")
    table = table.with_columns(question=chance.permutation(len(questions)) + 1)
    sheet = table.sort("question").select("question", *words, answer=pl.lit(None, pl.String))
    return Intrusion(sheet, table["question", "topic", "intruder"])
