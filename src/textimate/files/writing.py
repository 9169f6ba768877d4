"""Tables out, whole or not at all."""

from __future__ import annotations

import gzip
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path, PureWindowsPath
from typing import IO, cast

import polars as pl

from textimate.core.disk import PathLike, atomic
from textimate.core.errors import TextimateError
from textimate.core.frames import Frame, as_frame, as_series
from textimate.files.delimited import FORMULA_START
from textimate.files.numbers import EXACT_IN_A_FLOAT
from textimate.files.xlsx import write_xlsx

_TEXT_ENDINGS = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".txt")
ENDINGS = (*_TEXT_ENDINGS, ".xlsx", ".parquet", ".dta", ".sav")


def write(data: Frame, path: PathLike, *, verbatim: bool = False) -> None:
    """Write a pandas or polars table in the format that the path's ending names.

    In CSV and TSV, a text that a spreadsheet would run as a formula gets a tab before it, which `read` takes
    off again; `verbatim` leaves it out. In flat formats, lists and records become JSON text. A path with no
    ending becomes a folder of .txt files, from the columns "file" and "text".
    """
    write_batches([as_frame(data)], path, verbatim=verbatim)


def write_batches(frames: Iterable[pl.DataFrame], path: PathLike, *, verbatim: bool = False) -> None:
    """Write frames that have the same columns as one table. Only Stata and SPSS need it all in memory."""
    target = Path(path).expanduser()
    compressed = target.suffix.lower() == ".gz"
    ending = Path(target.name.lower().removesuffix(".gz")).suffix
    if ending not in (_TEXT_ENDINGS if compressed else (*ENDINGS, "")):
        raise _no_format(target)
    parts = _matching(frames, ending)
    if not ending:
        _write_folder(pl.concat(parts), target)
        return
    with atomic(target) as scratch:
        if ending == ".parquet":
            _write_parquet(parts, scratch)
        elif ending == ".xlsx":
            write_xlsx(map(_flat, parts), scratch)
        elif ending in (".dta", ".sav"):
            from textimate.files.labelled import write_labelled

            write_labelled(_flat(pl.concat(parts, how="vertical_relaxed"), keep_enums=True), scratch)
        else:
            with gzip.open(scratch, "wb", compresslevel=3) if compressed else scratch.open("wb") as stream:
                _write_text(parts, cast(IO[bytes], stream), ending, verbatim)


def _matching(frames: Iterable[pl.DataFrame], ending: str) -> Iterator[pl.DataFrame]:
    """The frames, with NaN as null, as long as they have the first one's columns."""
    names: list[str] = []
    for frame in frames:
        names = names or frame.columns
        if not names or frame.columns != names:
            raise TextimateError("A table needs at least one column, and the same ones in every batch.")
        for series in frame:
            if series.dtype == pl.Object or (ending != ".parquet" and series.dtype == pl.Binary):
                raise TextimateError(f'Column "{series.name}" holds bytes or Python objects. Make them text.')
        yield pl.DataFrame({series.name: as_series(series.alias("value")) for series in frame})
    if not names:
        raise TextimateError("There is no table to write.")


def _flat(frame: pl.DataFrame, *, keep_enums: bool = False) -> pl.DataFrame:
    """Only texts, numbers that a float holds exactly, truth values and dates."""

    def flatten(series: pl.Series) -> pl.Series:
        dtype = series.dtype
        if dtype.is_nested():
            encoded = series.to_frame().select(pl.struct(pl.all()).struct.json_encode()).to_series()
            return encoded.str.strip_prefix('{"value":').str.strip_suffix("}").replace("null", None)
        if dtype == pl.Duration:
            return series.dt.to_string("iso")
        is_long = dtype.is_integer() and (series.cast(pl.Float64).abs() >= EXACT_IN_A_FLOAT).any()
        if is_long or dtype in (pl.Categorical, pl.Null, pl.Time) or (dtype == pl.Enum and not keep_enums):
            return series.cast(pl.String)
        return series

    return pl.DataFrame({series.name: flatten(series.alias("value")) for series in frame})


def _write_text(frames: Iterable[pl.DataFrame], stream: IO[bytes], ending: str, verbatim: bool) -> None:
    if ending in (".csv", ".tsv"):
        for number, frame in enumerate(frames):
            names = pl.DataFrame({str(at): [name] for at, name in enumerate(frame.columns)})
            for rows in chain([] if number else [names], _flat(frame).iter_slices(100_000)):
                _write_rows(rows, stream, "," if ending == ".csv" else "\t", verbatim)
    elif ending == ".json":
        stream.write(b"[")
        for number, frame in enumerate(frame for frame in frames if frame.height):
            stream.write(("," if number else "").encode() + frame.write_json().encode()[1:-1])
        stream.write(b"]\n")
    else:
        for frame in frames:
            stream.write(_lines(frame) if ending == ".txt" else frame.write_ndjson().encode())


def _write_rows(frame: pl.DataFrame, stream: IO[bytes], separator: str, verbatim: bool) -> None:
    """polars would leave a guarding tab outside quotes, so the quoting is done here."""
    data = pl.DataFrame({str(at): series for at, series in enumerate(frame)})
    texts = [name for name, dtype in data.schema.items() if dtype == pl.String]
    data = data.with_columns(_quoted(pl.col(name), verbatim).alias(name) for name in texts)
    empty = data.select(pl.all_horizontal(pl.all().is_null())).to_series()
    if empty.any():
        # A pair of quotes keeps a row of missing values from reading back as no row.
        data = data.with_columns(data["0"].cast(pl.String).set(empty, '""'))
    data.write_csv(stream, include_header=False, separator=separator, quote_style="never")


def _quoted(text: pl.Expr, verbatim: bool) -> pl.Expr:
    if not verbatim:
        # A negative number that passes through as text is still a number.
        is_number = text.str.contains(r"^-(?:[0-9.,]*[0-9](?:[eE][-+]?[0-9]+)?|inf)$")
        text = pl.when(text.str.contains(f"^{FORMULA_START}") & ~is_number).then("\t" + text).otherwise(text)
    needs_quotes = text.str.contains(r'[,;|"\x00-\x1f]') | text.str.contains(r"^[\s\x{feff}]")
    inner = text.str.replace_all('"', '""', literal=True)
    return pl.when(needs_quotes).then(pl.format('"{}"', inner)).when(text != "").then(text)


def _lines(frame: pl.DataFrame) -> bytes:
    texts = _flat(frame).to_series().alias("text").cast(pl.String).fill_null("")
    if frame.width > 1 or texts.str.contains(r"[\t\r\n]|^\s*$").any():
        raise TextimateError(
            "A .txt file holds one column of texts, none of them missing or with a tab or a line break. "
            "Write CSV."
        )
    return "".join(f"{text}\n" for text in texts).encode()


def _write_parquet(frames: Iterator[pl.DataFrame], file: Path) -> None:
    """polars cannot append to a Parquet file, so several batches wait on disk."""
    first, second = next(frames), next(frames, None)
    try:
        if second is None:
            first.write_parquet(file)
            return
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=".") as waiting:
            scans = []
            for number, frame in enumerate(chain([first, second], frames)):
                frame.write_parquet(part := Path(waiting, f"{number}.parquet"), compression="lz4")
                scans.append(pl.scan_parquet(part, glob=False))
            pl.concat(scans, how="vertical_relaxed", parallel=False).sink_parquet(file)
    except pl.exceptions.PolarsError as error:
        raise TextimateError(f"Cannot write Parquet: {str(error).splitlines()[0]}") from error


def _write_folder(frame: pl.DataFrame, folder: Path) -> None:
    if not {"file", "text"} <= set(frame.columns) <= {"file", "folder", "text"}:
        raise _no_format(folder)
    names = [f"{name.removesuffix('.txt')}.txt" for name in frame["file"].cast(pl.String).fill_null("")]
    paths = [PureWindowsPath(name) for name in names]
    if len(set(paths)) < len(paths) or any(p.anchor or any(s[0] == "." for s in p.parts) for p in paths):
        raise TextimateError(
            'The names in "file" must be distinct, inside the folder, and not start with a dot.'
        )
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as waiting:
            (scratch := Path(waiting, "texts")).mkdir()
            for name, text in zip(names, frame["text"].cast(pl.String).fill_null(""), strict=True):
                (scratch / name).parent.mkdir(parents=True, exist_ok=True)
                (scratch / name).write_bytes(text.encode())
            scratch.rename(folder)
    except (OSError, ValueError) as error:
        raise TextimateError(f"Cannot write {folder}, which must be a new folder: {error}.") from error


def _no_format(target: Path) -> TextimateError:
    return TextimateError(
        f"The ending of {target.name} names no format that can be written. These can: {', '.join(ENDINGS)}."
    )
