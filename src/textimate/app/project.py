"""A project's folder, and the database of its files, runs and codes."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from textimate.core.errors import TextimateError

Record: TypeAlias = dict[str, Any]

SCHEMA_VERSION = 1
_SCHEMA = """
CREATE TABLE files (
    id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, name TEXT NOT NULL, ending TEXT NOT NULL,
    reading TEXT NOT NULL DEFAULT '{}', preview TEXT NOT NULL);
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, task TEXT NOT NULL, source TEXT NOT NULL, request TEXT NOT NULL,
    arguments TEXT NOT NULL DEFAULT '[]', status TEXT NOT NULL DEFAULT 'interrupted', problem TEXT,
    started TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP);
CREATE TABLE codings (
    id INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT NOT NULL, design TEXT NOT NULL, preview TEXT NOT NULL,
    waves INTEGER NOT NULL DEFAULT 0);
CREATE TABLE coders (
    id INTEGER PRIMARY KEY AUTOINCREMENT, coding INTEGER NOT NULL REFERENCES codings ON DELETE CASCADE,
    name TEXT NOT NULL, token TEXT UNIQUE, UNIQUE (coding, name));
CREATE TABLE texts (
    place INTEGER PRIMARY KEY, coder INTEGER NOT NULL REFERENCES coders ON DELETE CASCADE,
    text_id TEXT NOT NULL, text TEXT NOT NULL, UNIQUE (coder, text_id));
CREATE TABLE answers (
    id INTEGER PRIMARY KEY AUTOINCREMENT, coder INTEGER NOT NULL REFERENCES coders ON DELETE CASCADE,
    text_id TEXT NOT NULL, code TEXT NOT NULL, answer TEXT, note TEXT NOT NULL,
    given TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP, UNIQUE (coder, text_id, code));
"""
_JSON_COLUMNS = ("reading", "preview", "request", "arguments", "design")
_PATIENCE_SECONDS = 30


class Project:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.expanduser().resolve()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise TextimateError(f"Cannot keep a project in {folder}: {error.strerror}.") from error
        with self.transaction() as db:
            version = db.execute("PRAGMA user_version").fetchone()[0]
            if version == 0:
                db.executescript(f"BEGIN; {_SCHEMA} PRAGMA user_version = {SCHEMA_VERSION}; COMMIT;")
            elif version != SCHEMA_VERSION:
                raise TextimateError(f"A newer textimate made the project in {folder}. Upgrade to open it.")

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """What the block changes is on the disk when it ends, all of it or none."""
        path = self.folder / "project.sqlite"
        try:
            with closing(sqlite3.connect(path, timeout=_PATIENCE_SECONDS, isolation_level="IMMEDIATE")) as db:
                db.row_factory = sqlite3.Row
                db.execute("PRAGMA foreign_keys = ON")
                db.execute("PRAGMA synchronous = FULL")
                with db:
                    yield db
        except (sqlite3.Error, OverflowError) as error:
            raise TextimateError(f"Cannot use {path}: {error}.") from error

    def rows(self, query: str, *values: Any) -> list[Record]:
        """Run one statement in a transaction of its own. Lists and dicts are stored as JSON."""
        stored = [json.dumps(value) if isinstance(value, dict | list) else value for value in values]
        with self.transaction() as db:
            found = [dict(row) for row in db.execute(query, stored)]
        return [row | {key: json.loads(row[key]) for key in _JSON_COLUMNS if key in row} for row in found]

    def one(self, query: str, *values: Any) -> Record:
        if not (found := self.rows(query, *values)):
            raise TextimateError("That is not in this project. It may have been removed.")
        return found[0]
