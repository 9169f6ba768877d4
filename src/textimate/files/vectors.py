"""Files of word vectors: word2vec's text and binary formats, and GloVe's."""

from __future__ import annotations

import gzip
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from textimate.core.disk import PathLike, atomic
from textimate.core.errors import TextimateError
from textimate.core.frames import Array


def read_vectors(path: PathLike, limit: int | None = None) -> tuple[pl.Series, Array]:
    """The first `limit` words, and their vectors. A binary file ends in .bin, and any may end in .gz."""
    file, found = Path(path).expanduser(), list[tuple[bytes, Array]]()
    try:
        with gzip.open(file) if file.suffix == ".gz" else file.open("rb") as stream:
            first = stream.readline().removeprefix(b"\xef\xbb\xbf")
            header = re.fullmatch(rb"(\d+) (\d+)\s*", first)
            size = int(header[2]) if header else len(first.split()) - 1
            lines = stream if header else chain([first], stream)
            records = _binary(stream, size) if ".bin" in file.suffixes[-2:] else _lines(lines, size)  # type: ignore[arg-type]
            found.extend(islice(records, limit))
        if size < 1 or not found or (header and len(found) < min(int(header[1]), limit or np.inf)):
            raise EOFError
    except OSError as error:
        raise TextimateError(f"Cannot read {file}: {error.strerror or error}.") from error
    except (ValueError, EOFError) as error:
        raise TextimateError(
            f"{file.name} breaks off or is malformed at word {len(found) + 1:,}. A line must hold a word and "
            "its numbers with spaces between them, and a binary word2vec file must end in .bin."
        ) from error
    words, vectors = zip(*found, strict=True)
    return pl.Series([word.decode("utf-8", "replace") for word in words]), np.array(vectors)


def write_vectors(words: pl.Series, vectors: Array, path: PathLike) -> None:
    """word2vec's text format, with underscores in phrases."""
    table = pl.DataFrame(vectors, orient="row").insert_column(
        0, words.str.replace_all(r"\s", "_").alias("word")
    )
    with atomic(path) as scratch, scratch.open("wb") as file:
        file.write(f"{len(words)} {vectors.shape[1]}\n".encode())
        table.write_csv(file, separator=" ", include_header=False, quote_style="never")


def _lines(lines: Iterator[bytes], size: int) -> Iterator[tuple[bytes, Array]]:
    # A few of GloVe's published words hold spaces, so a line is split from the right.
    for word, *numbers in (line.rstrip().rsplit(None, size) for line in lines if line.strip()):
        yield word, np.array(numbers, np.float32).reshape(size)


def _binary(stream: IO[bytes], size: int) -> Iterator[tuple[bytes, Array]]:
    while word := b"".join(iter(lambda: stream.read(1) or b" ", b" ")).lstrip(b"\n"):
        yield word, np.frombuffer(stream.read(4 * size), "<f4").reshape(size)
