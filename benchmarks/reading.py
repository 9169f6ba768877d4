"""Time tx.read and tx.write against pandas, and count how often each library finds a file's encoding."""

from __future__ import annotations

import random
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
import polars as pl
from harness import arguments, race

import textimate as tx
from textimate.files.decoding import encoding_of

ENCODINGS = {
    **dict.fromkeys(("de", "es"), ("cp1252", "mac_roman")),
    "ru": ("cp1251", "koi8_r"),
    "el": ("cp1253",),
    "tr": ("cp1254",),
    "ro": ("cp1250",),
    "zh": ("gb18030",),
    "ar": ("cp1256",),
    "th": ("cp874",),
    "en": ("cp1252",),
}


def time_formats(name: str, data: pl.DataFrame, folder: Path, endings: list[str]) -> None:
    """pandas and polars read with their defaults, but are asked for dates, which tx.read finds."""
    frame = data.to_pandas()
    dates = [series.name for series in data if series.dtype.is_temporal()]
    for ending in endings:
        ours, theirs = folder / f"ours.{ending}", folder / f"theirs.{ending}"
        writers: dict[str, dict[str, Callable[[], object]]] = {
            "csv": {
                "pandas": partial(frame.to_csv, theirs, index=False),
                "polars": partial(data.write_csv, theirs),
            },
            "xlsx": {
                "pandas xlsxwriter": partial(frame.to_excel, theirs, index=False, engine="xlsxwriter"),
            },
            "jsonl": {
                "pandas": partial(frame.to_json, theirs, orient="records", lines=True, date_format="iso")
            },
        }
        rounds = 2 if ending == "xlsx" else 3
        race(f"write {name}.{ending}", {"ours": partial(tx.write, data, ours), **writers[ending]}, rounds)
        readers: dict[str, dict[str, Callable[[], object]]] = {
            "csv": {
                "pandas": partial(pd.read_csv, theirs, parse_dates=dates),
                "polars": partial(pl.read_csv, theirs, try_parse_dates=True),
            },
            "xlsx": {
                "pandas openpyxl": partial(pd.read_excel, theirs),
                "polars": partial(pl.read_excel, theirs),
            },
            "jsonl": {
                "pandas": partial(pd.read_json, theirs, lines=True),
                "polars": partial(pl.read_ndjson, theirs),
            },
        }
        race(f"read {name}.{ending}", {"ours": partial(tx.read, theirs), **readers[ending]}, rounds)


def count_right_encodings(paragraphs: pl.DataFrame) -> None:
    """Files of 2 to 60 short rows, in each language's older encodings and in Unicode."""
    import charset_normalizer

    generator = random.Random(1)
    files = []
    for language, older in ENCODINGS.items():
        texts = paragraphs.filter(pl.col("lang") == language)["text"].to_list()
        for encoding in (*older, "utf-8", "utf-16"):
            for size in (2, 5, 20, 60) * 3:
                rows = "".join(
                    f'{n},"{text[:100]}"\n' for n, text in enumerate(generator.sample(texts, size))
                )
                if not (raw := f"id,text\n{rows}".encode(encoding, "ignore")).isascii():
                    files.append((raw, raw.decode(encoding)))
    ours = sum(raw.decode(encoding_of(raw, ""), "replace") == text for raw, text in files)
    other = sum(str(charset_normalizer.from_bytes(raw).best()) == text for raw, text in files)
    print(f"decoded right, of {len(files)}: ours (chardet) {ours}; charset-normalizer {other}")


def main() -> None:
    folder = arguments(__doc__).parse_args().data
    warnings.simplefilter("ignore")
    tweets = pl.read_parquet(folder / "airline_tweets.parquet")
    with tempfile.TemporaryDirectory() as scratch:
        time_formats("100 tweets", tweets.head(100), Path(scratch), ["csv", "xlsx"])
        time_formats("airline_tweets", tweets, Path(scratch), ["csv", "xlsx"])
        time_formats("30 x airline_tweets", pl.concat([tweets] * 30), Path(scratch), ["csv", "jsonl"])
        time_formats("imdb", pl.read_parquet(folder / "imdb.parquet"), Path(scratch), ["csv"])
    count_right_encodings(pl.read_parquet(folder / "multilingual_xquad.parquet"))


if __name__ == "__main__":
    main()
