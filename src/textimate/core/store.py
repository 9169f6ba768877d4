"""Results that are costly to make again, kept in SQLite so that they survive a kill and can be shared."""

from __future__ import annotations

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from textimate.core.errors import TextimateError
from textimate.core.threads import blocks

_KEYS_A_QUERY = 900
_PATIENCE_SECONDS = 120


class Store:
    """Bytes by key. Each `put` is one transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def get(self, keys: Sequence[bytes]) -> list[bytes | None]:
        found: dict[bytes, bytes] = {}
        ordered = sorted(keys)
        for block in blocks(len(ordered), _KEYS_A_QUERY):
            marks = ",".join("?" * len(ordered[block]))
            query = f"SELECT key, value FROM entries WHERE key IN ({marks})"
            found.update(self._connection.execute(query, ordered[block]))
        return [found.get(key) for key in keys]

    def put(self, entries: Iterable[tuple[bytes, bytes]]) -> None:
        with self._connection:
            self._connection.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?)", entries)


@contextmanager
def opened(path: Path | None) -> Iterator[Store]:
    """The store in this file, or one that is thrown away afterwards if there is no path."""
    try:
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise _unusable(path, error) from error
    try:
        with closing(
            sqlite3.connect(path or ":memory:", timeout=_PATIENCE_SECONDS, isolation_level="IMMEDIATE")
        ) as db:
            # Not WAL, which corrupts a file that machines share, as they do home folders on a cluster.
            db.execute("PRAGMA journal_mode = PERSIST")
            db.execute("PRAGMA synchronous = NORMAL")
            db.execute("CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB NOT NULL)")
            yield Store(db)
    except sqlite3.Error as error:
        raise _unusable(path, error) from error


def key_of(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


def store_name(*identity: object) -> str:
    """A file name for everything that decides what is stored."""
    return f"{key_of(json.dumps(identity)).hex()}.sqlite"


def _unusable(path: Path | None, error: Exception) -> TextimateError:
    return TextimateError(
        f"Cannot use the cache {path}: {error}. Choose a place that you can write to (TEXTIMATE_CACHE), "
        "or delete that file if it is a damaged cache."
    )
