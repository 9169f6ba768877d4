"""Finished batches on disk, so that a run that was killed goes on where it stopped."""

from __future__ import annotations

import hashlib
import json
import shutil
import uuid
from pathlib import Path

import polars as pl

from textimate.core.disk import atomic
from textimate.core.version import __version__
from textimate.scale.workers import Scored, Task


class Shards:
    """A hidden folder beside the output. A shard is used again only by the very same job and texts."""

    def __init__(self, out: Path, task: Task) -> None:
        self.folder = out.with_name(f".{out.name}.unfinished")
        # Nothing shows whether a user's own measure has changed, so its shards are never used again.
        prints = {name: known or uuid.uuid4().hex for name, known in task.fingerprints.items()}
        self._job = json.dumps([__version__, prints, list(task.taken)]).encode()

    def name(self, position: int, texts: pl.Series) -> str:
        digest = hashlib.sha256(self._job + f" {position} ".encode())
        digest.update(texts.str.len_bytes().fill_null(0).to_numpy().tobytes())
        digest.update(texts.str.join("").cast(pl.Binary).item())
        return digest.hexdigest()[:32]

    def load(self, name: str) -> Scored | None:
        try:
            notices = json.loads((self.folder / f"{name}.json").read_bytes())
            return pl.read_ipc((self.folder / f"{name}.arrow").read_bytes()), notices
        except (OSError, ValueError, pl.exceptions.PolarsError):
            return None

    def store(self, name: str, scored: Scored) -> None:
        contents = {"arrow": scored[0].write_ipc(None).getvalue(), "json": json.dumps(scored[1]).encode()}
        for ending, content in contents.items():
            with atomic(self.folder / f"{name}.{ending}") as scratch:
                scratch.write_bytes(content)

    def fresh_output(self, out: Path) -> Path:
        """Where the output grows until it is whole. What a killed run left there goes first."""
        shutil.rmtree(self.folder / "output", ignore_errors=True)
        return self.folder / "output" / out.name

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def remove_if_empty(self) -> None:
        if not any(self.folder.glob("*.arrow")):
            self.remove()
