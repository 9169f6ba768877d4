"""A coding: its codebook, the texts drawn for each coder, and how far the coders agree."""

from __future__ import annotations

import json
import secrets
import shutil
import tempfile
import threading
from dataclasses import asdict, dataclass, field
from pathlib import Path

import polars as pl

from textimate.app.answers import Answer, Entry, choices_of, codebook_in, record_answer
from textimate.app.project import Project, Record
from textimate.app.uploads import Uploads
from textimate.core.errors import TextimateError
from textimate.core.labels import label_key
from textimate.core.notices import collected_notices
from textimate.files.writing import write
from textimate.validation.codebook import Code
from textimate.validation.codes import Coded, read_codes
from textimate.validation.sampling import sample
from textimate.validation.sheets import CODER, NOTES, SETTLED, TEXT
from textimate.validation.waves import PROBABILITY, TEXT_ID, WAVE

_MOST_TEXTS, _MOST_CODERS = 20_000, 50


@dataclass(frozen=True)
class Wave:
    n: int
    coders: list[str]
    overlap: float = 0.2


@dataclass(frozen=True)
class Design:
    file: int
    text: str
    codebook: list[Entry]
    wave: Wave
    by: list[str] = field(default_factory=list)


class Codings:
    def __init__(self, project: Project, uploads: Uploads) -> None:
        self._project, self._uploads = project, uploads
        self._drawing = threading.Lock()

    def record(self, id: int) -> Record:
        return self._project.one("SELECT * FROM codings WHERE id = ? AND waves > 0", id)

    def listed(self) -> list[Record]:
        codings = self._project.rows(
            "SELECT id, source, design FROM codings WHERE waves > 0 ORDER BY id DESC"
        )
        return [coding | {"coders": self._coders(coding)} for coding in codings]

    def shown(self, id: int) -> Record:
        coding = self.record(id)
        codebook = [
            entry | {"choices": choices_of(code)}
            for entry, code in zip(coding["design"]["codebook"], codebook_in(coding), strict=True)
        ]
        return coding | {"coders": self._coders(coding), "codebook": codebook}

    def create(self, design: Design) -> Record:
        file = self._uploads.shown(design.file)
        with collected_notices():
            data = self._uploads.table(file)
        _check_codebook(design.codebook, data.columns)
        query = "INSERT INTO codings (source, design, preview) VALUES (?, ?, ?) RETURNING *"
        coding = self._project.one(query, file["name"], asdict(design), file["preview"] | {"draws": []})
        try:
            return self._draw(coding, data, design.wave)
        except TextimateError:
            self.remove(coding["id"])
            raise

    def draw_more(self, id: int, wave: Wave) -> Record:
        with self._drawing:
            coding = self.record(id)
            return self._draw(coding, pl.read_parquet(self._sample_path(coding), glob=False), wave)

    def renew_link(self, id: int, coder: int) -> Record:
        query = "UPDATE coders SET token = ? WHERE id = ? AND coding = ? AND token IS NOT NULL"
        self._project.rows(query, secrets.token_urlsafe(), coder, id)
        return self.shown(id)

    def remove(self, id: int) -> None:
        self._project.rows("DELETE FROM codings WHERE id = ?", id)
        shutil.rmtree(self._project.folder / "codings" / str(id), ignore_errors=True)

    def merged(self, coding: Record) -> Coded:
        """The table with its codes as they stand, by way of the sheet that the library would be handed."""
        names = [code.name for code in codebook_in(coding)]
        answers = self._answers(coding["id"])
        for name in names:
            if not any(row["code"] == name and row["answer"] for row in answers):
                raise TextimateError(f'Nobody has coded "{name}" yet.')
        rows = [
            {TEXT_ID: row["text_id"], CODER: row["name"], NOTES: row["note"], row["code"]: row["answer"]}
            for row in answers
        ]
        sheet = pl.DataFrame(rows, dict.fromkeys([TEXT_ID, CODER, NOTES, *names], pl.String))
        data = pl.read_parquet(self._sample_path(coding), glob=False)
        # Its notices are of texts not yet coded, which the page shows and each report tells of again.
        with tempfile.TemporaryDirectory() as folder, collected_notices():
            sheet.write_parquet(path := Path(folder) / "answers.parquet")
            return read_codes(data, path, text=coding["design"]["text"], codes=_codes(coding))

    def agreement(self, id: int) -> Record:
        coded, given = self.merged(self.record(id)), dict[tuple[str, str], dict[str, str]]()
        for row in self._answers(id):
            given.setdefault((row["text_id"], row["code"]), {})[row["name"]] = row["answer"]
        disputes = [
            {"text_id": item, "code": code, "text": text, "tied": tied}
            | {"settled": given[item, code].pop(SETTLED, None), "given": given[item, code]}
            for code, found in coded.reliability.items()
            for item, text, tied in found.disagreements["item", "text", "tied"].rows()
        ]
        overview, *parts = coded.sections()
        return {
            "codes": coded.summary.fill_nan(None).to_dicts(),
            "findings": [{"title": p.title, "finding": p.finding, "cautions": p.cautions} for p in parts],
            "cautions": overview.cautions,
            "remarks": coded.remarks.select(TEXT, CODER, NOTES).rows(),
            "disputes": disputes,
        }

    def settle(self, id: int, answer: Answer) -> None:
        """Overrule the coders on one text. No answer withdraws the ruling."""
        judge = self._project.one("SELECT id FROM coders WHERE coding = ? AND name = ?", id, SETTLED)["id"]
        drawn = "SELECT 1 FROM texts JOIN coders ON coder = id WHERE coding = ? AND text_id = ?"
        self._project.one(drawn, id, answer.text_id)
        record_answer(self._project, self.record(id), judge, answer)

    def _draw(self, coding: Record, data: pl.DataFrame, wave: Wave) -> Record:
        if wave.n > _MOST_TEXTS or len(wave.coders) > _MOST_CODERS:
            raise TextimateError(f"One draw takes at most {_MOST_TEXTS:,} texts and {_MOST_CODERS} coders.")
        known = {label_key(coder["name"]): coder["name"] for coder in self._coders(coding)}
        coders = [known.get(label_key(name), " ".join(name.split())) for name in wave.coders]
        design, id = coding["design"], coding["id"]
        settings = {"text": design["text"], "by": design["by"], "codes": _codes(coding)}
        with collected_notices() as notices:
            drawn = sample(data, wave.n, coders=coders, overlap=wave.overlap, **settings)
        coding["preview"]["draws"].append(" ".join([drawn.sections()[0].finding, drawn.method, *notices]))
        # The table comes first: until the transaction counts its wave, nothing refers to it.
        write(drawn.recorded, self._sample_path(coding | {"waves": coding["waves"] + 1}))
        with self._project.transaction() as db:
            db.execute(
                "UPDATE codings SET waves = waves + 1, preview = ? WHERE id = ?",
                [json.dumps(coding["preview"]), id],
            )
            enrol = "INSERT OR IGNORE INTO coders (coding, name, token) VALUES (?, ?, ?)"
            db.executemany(enrol, [(id, SETTLED, None), *((id, c, secrets.token_urlsafe()) for c in coders)])
            for name, sheet in drawn.sheets.items():
                db.executemany(
                    "INSERT INTO texts (text_id, text, coder) "
                    "SELECT ?, ?, id FROM coders WHERE coding = ? AND name = ?",
                    [(*row, id, name) for row in sheet[TEXT_ID, TEXT].rows()],
                )
        return self.shown(id)

    def _coders(self, coding: Record) -> list[Record]:
        query = """SELECT id, name, token,
            (SELECT count(*) FROM texts WHERE coder = coders.id) AS texts,
            (SELECT count(*) FROM answers WHERE coder = coders.id) / ? AS done
            FROM coders WHERE coding = ? AND token IS NOT NULL ORDER BY id"""
        return self._project.rows(query, len(coding["design"]["codebook"]), coding["id"])

    def _answers(self, id: int) -> list[Record]:
        query = """SELECT name, text_id, code, answer, note FROM answers JOIN coders ON coder = coders.id
            WHERE coding = ? ORDER BY coder, answers.id"""
        return self._project.rows(query, id)

    def _sample_path(self, coding: Record) -> Path:
        return self._project.folder / "codings" / str(coding["id"]) / f"wave_{coding['waves']}.parquet"


def _codes(coding: Record) -> dict[str, str]:
    return {entry["name"]: entry["labels"] for entry in coding["design"]["codebook"]}


def _check_codebook(codebook: list[Entry], columns: list[str]) -> None:
    if not codebook:
        raise TextimateError("Write at least one code.")
    taken = set(map(label_key, [*columns, PROBABILITY, WAVE]))
    for entry in codebook:
        if label_key(entry.name) in taken:
            raise TextimateError(
                f'A column or another code is already named "{entry.name}". Choose another name.'
            )
        if set(entry.name) & set("=`"):
            raise TextimateError(f'The name of the code "{entry.name}" cannot hold = or `.')
        if not Code.parse(entry.name, entry.labels).answers:
            raise TextimateError(f'The code "{entry.name}" needs labels, such as calm, angry.')
        taken.add(label_key(entry.name))
