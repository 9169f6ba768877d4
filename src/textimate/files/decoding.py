"""Bytes on disk to UTF-8, a block of whole lines at a time."""

from __future__ import annotations

import codecs
import gzip
import zlib
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np

from textimate.core.disk import PathLike
from textimate.core.errors import TextimateError
from textimate.core.notices import notice
from textimate.core.threads import cores, parallel_map
from textimate.files.options import mend

Parsed = TypeVar("Parsed")

BLOCK_BYTES = 4_000_000

# What office software writes. Rarer encodings would only compete with these for short files.
_USUAL = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "mac-roman", "koi8-r"),
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1259))),
    *("gb18030", "big5", "euc-jp"),
)


def read_text(path: PathLike, encoding: str | None = None) -> str:
    """The whole of a text file, in any usual encoding, with every line end as a line feed."""
    text = b"".join(utf8_blocks(Path(path).expanduser(), encoding)).decode()
    return text.replace("\r\n", "\n").replace("\r", "\n")


def encoding_of(raw: bytes, source: str) -> str:
    """The encoding of some bytes. Outside Unicode it is an inference, so the user is told."""
    import chardet

    found = chardet.detect(raw, max_bytes=max(len(raw), 1), include_encodings=_USUAL)["encoding"] or "utf-8"
    if not found.lower().startswith(("ascii", "utf")):
        notice(f"{source} was read as {found}. If its letters look wrong, {mend('encoding', 'NAME')}.")
    return found


def utf8_blocks(file: Path, encoding: str | None = None) -> Iterator[bytes]:
    """The file's text as UTF-8 with no byte-order mark. Each block ends where a line does."""
    rest = b""
    for number, text in enumerate(_as_utf8(file, encoding)):
        block = rest + (text if number else text.removeprefix(codecs.BOM_UTF8))
        end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
        # A short file comes in one piece, so that its layout is judged on all of it.
        end = end if len(block) >= BLOCK_BYTES // 4 else 0
        rest = block[end:]
        if end:
            yield block[:end]
    if rest:
        yield rest


def parsed_ahead(blocks: Iterator[bytes], parse: Callable[[bytes], Parsed]) -> Iterator[tuple[bytes, Parsed]]:
    """Each block with its parse, in order. A few at a time are parsed side by side."""
    while group := list(islice(blocks, min(cores(), 4))):
        yield from zip(group, parallel_map(parse, group), strict=True)


def line_count(block: bytes) -> int:
    feeds = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
    return feeds + (block.count(b"\r") - block.count(b"\r\n") if b"\r" in block else 0)


def _as_utf8(file: Path, encoding: str | None) -> Iterator[bytes]:
    decoder, name, line = None, encoding or "ascii", 1
    for raw in _raw_blocks(file):
        try:
            # Plain ASCII at the start of a file says nothing about the rest.
            if decoder is None or (name == "ascii" and not raw.isascii()):
                name = encoding or encoding_of(raw, file.name)
                "a".encode(name)  # Refuses codecs that are not for text, such as "hex".
                decoder = codecs.getincrementaldecoder(name)()
            text = decoder.decode(raw, final=not raw)
            yield raw if name in ("ascii", "utf-8") else text.encode(errors="replace")
        except LookupError as error:
            raise TextimateError(f'There is no encoding "{name}". Try "utf-8" or "cp1252".') from error
        except UnicodeError as error:
            line += raw.count(b"\n", 0, getattr(error, "start", 0))
            raise TextimateError(
                f"Line {line} of {file.name} is not valid {name}. "
                f"Mend the line, or {mend('encoding', 'NAME')}."
            ) from error
        line += line_count(raw)


def _raw_blocks(file: Path) -> Iterator[bytes]:
    """The file's bytes in blocks, and then an empty one."""
    try:
        with gzip.open(file) if file.suffix.lower() == ".gz" else file.open("rb") as stream:
            while raw := stream.read(BLOCK_BYTES):
                yield raw + stream.readline(BLOCK_BYTES)
    except (OSError, EOFError, zlib.error) as error:
        raise TextimateError(f"Cannot read {file}: {getattr(error, 'strerror', None) or error}.") from error
    yield b""
