"""Writing files whole or not at all, and where caches live."""

from __future__ import annotations

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from textimate.core.errors import TextimateError

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block ends well."""
    target = Path(path).expanduser()
    scratch = target.with_name(f".{uuid.uuid4().hex[:12]}.part{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise TextimateError(f"Cannot write {target}: {error.strerror or error}.") from error


def refuse_overwrite(output: PathLike, *inputs: PathLike) -> None:
    """Stop before an output would replace a file that the work reads."""
    target = Path(output).expanduser()
    for source in (Path(path).expanduser() for path in inputs):
        if target.exists() and source.exists() and target.samefile(source):
            raise TextimateError(f"Writing {output} would overwrite the input. Choose another place for it.")


def file_hash(path: PathLike) -> str:
    """SHA-256 of a file, or of a folder's files and their names."""
    root = Path(path).expanduser()
    if root.is_dir():
        files = sorted(file for file in root.rglob("*") if file.is_file())
        listing = "".join(f"{file_hash(file)} {file.relative_to(root).as_posix()}\n" for file in files)
        return hashlib.sha256(listing.encode()).hexdigest()
    with root.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def cache_folder() -> Path:
    """TEXTIMATE_CACHE, or else .cache/textimate in the home folder."""
    return Path(os.environ.get("TEXTIMATE_CACHE") or "~/.cache/textimate").expanduser()
