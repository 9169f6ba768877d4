"""All that a coder's link can do: see the next text, answer, and undo."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from textimate.app.project import Project, Record
from textimate.core.errors import TextimateError
from textimate.validation.codebook import Code


@dataclass(frozen=True)
class Entry:
    """One code of a codebook. `labels` reads "yes,no", "calm,angry" or "1..5"."""

    name: str
    labels: str
    definition: str = ""


@dataclass(frozen=True)
class Answer:
    """With no `answer`, the coder could not code the text."""

    text_id: str
    code: str
    answer: str | None = None
    note: str = ""


class Desk:
    """A coder sees texts and the codebook: never another column, a score or another coder's answer."""

    def __init__(self, project: Project) -> None:
        self._project = project

    def admits(self, token: str) -> bool:
        return bool(self._project.rows("SELECT 1 FROM coders WHERE token = ?", token))

    def shown(self, token: str) -> Record:
        coder = self._coder(token)
        entries = zip(coder["design"]["codebook"], codebook_in(coder), strict=True)
        codebook = [entry | {"choices": choices_of(code), "scale": code.scale} for entry, code in entries]
        waiting = self._project.rows(
            """SELECT text_id FROM texts LEFT JOIN answers USING (coder, text_id) WHERE coder = ?
            GROUP BY place HAVING count(code) < ? ORDER BY place""",
            coder["id"],
            len(codebook),
        )
        texts = self._project.one("SELECT count(*) AS n FROM texts WHERE coder = ?", coder["id"])["n"]
        latest = "SELECT text_id, code, answer FROM answers WHERE coder = ? ORDER BY id DESC LIMIT 1"
        return {
            "coder": coder["name"],
            "codebook": codebook,
            "done": texts - len(waiting),
            "texts": texts,
            "next": self._text(coder, waiting[0]["text_id"]) if waiting else None,
            "last": next(iter(self._project.rows(latest, coder["id"])), None),
        }

    def answer(self, token: str, answer: Answer) -> Record:
        coder = self._coder(token)
        self._text(coder, answer.text_id)
        record_answer(self._project, coder, coder["id"], answer)
        return self.shown(token)

    def undo(self, token: str, answer: Answer) -> Record:
        """The request names the answer, so that sending it twice takes back no second one."""
        query = "DELETE FROM answers WHERE coder = ? AND text_id = ? AND code = ? RETURNING note"
        undone = self._project.rows(query, self._coder(token)["id"], answer.text_id, answer.code)
        return self.shown(token) | {"note": undone[0]["note"] if undone else ""}

    def _coder(self, token: str) -> Record:
        query = (
            "SELECT coders.id, name, design FROM coders JOIN codings ON coding = codings.id WHERE token = ?"
        )
        return self._project.one(query, token)

    def _text(self, coder: Record, text_id: str) -> Record:
        where = "WHERE coder = ? AND text_id = ?"
        text = self._project.one(f"SELECT text_id, text FROM texts {where}", coder["id"], text_id)
        answers = self._project.rows(f"SELECT code, answer FROM answers {where}", coder["id"], text_id)
        return text | {"answers": answers}


def codebook_in(coding: Record) -> list[Code]:
    return [Code.parse(entry["name"], entry["labels"]) for entry in coding["design"]["codebook"]]


def choices_of(code: Code) -> list[str]:
    """The answers that get a key each. A scale beyond single digits has none, and is typed in."""
    if code.scale is None:
        return list(code.labels)
    low, high = code.scale
    return [str(point) for point in range(int(low), int(high) + 1)] if {low, high} <= set(range(10)) else []


def record_answer(project: Project, coding: Record, coder: int, answer: Answer) -> None:
    code = next((code for code in codebook_in(coding) if code.name == answer.code), None)
    if code is None:
        raise TextimateError(f'The codebook has no code "{answer.code}".')
    if answer.answer is not None and code.read(pl.Series([answer.answer]))[0].has_nulls():
        raise TextimateError(f'"{answer.answer}" is no answer to {code.name}: {", ".join(code.answers)}.')
    query = "INSERT OR REPLACE INTO answers (coder, text_id, code, answer, note) VALUES (?, ?, ?, ?, ?)"
    project.rows(query, coder, answer.text_id, answer.code, answer.answer, answer.note)
