"""Copies, near-copies, retweets and boilerplate. Rows are flagged, never dropped."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from textimate.core.contract import DEFAULT_SEED
from textimate.core.errors import TextimateError
from textimate.core.frames import Array, Frame, Texts, as_texts, like
from textimate.core.notices import count_of
from textimate.core.results import Result, keeps_frame_kind
from textimate.core.sections import Section
from textimate.core.threads import blocks, parallel_map
from textimate.represent.terms import Terms
from textimate.text.segments import segments
from textimate.text.tokenizer import Tokenizer
from textimate.text.tokens import Gap

_RETWEET = r"^\s*(?:[\"“]?[RM]T\s*@\w+\s*:?\s*)+"
_BANDS, _BOILERPLATE_WORDS = 16, 8


@dataclass(frozen=True)
class Duplicates(Result):
    """`table` has a row for each text: `original` is the first row (from 0) of its family."""

    flags: pl.DataFrame = field(repr=False)
    families: pl.DataFrame
    boilerplate: pl.DataFrame
    source: object = field(repr=False)

    @property
    def table(self) -> Frame:
        return like(self.flags, self.source)

    def tidy(self) -> pl.DataFrame:
        return self.flags

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in super().to_dict().items() if name != "table"} | self._counts()

    def sections(self) -> list[Section]:
        from textimate.core.charts import bar_chart

        counts = self._counts()
        finding = (
            f"Of {count_of(self.flags['original'].count(), 'text')}, {counts['exact']:,} repeat an "
            "earlier one, "
            f"{counts['near']:,} nearly do, and {counts['retweets']:,} are marked as retweets. "
            f"{counts['with_boilerplate']:,} hold boilerplate. No row was dropped."
        )
        note = (
            'Copies are not independent: cluster on "original", or keep the rows whose "duplicate" is empty.'
        )
        tables = {"The largest families": self.families, "The commonest boilerplate": self.boilerplate}
        return [
            Section(
                "Duplicates",
                finding,
                [lambda: bar_chart(list(counts), list(counts.values()), "Texts")],
                tables,
                [note],
            )
        ]

    def _counts(self) -> dict[str, int]:
        kinds = {kind: (pl.col("duplicate") == kind).sum() for kind in ("exact", "near")}
        return self.flags.select(
            **kinds,
            retweets=pl.col("retweet").sum(),
            with_boilerplate=(pl.col("boilerplate_share") > 0).sum(),
        ).row(0, named=True)


@keeps_frame_kind
def duplicates(texts: Texts, *, similarity: float = 0.8, repeats: int = 5) -> Duplicates:
    """Flag texts that share this `similarity` (Jaccard) of their word pairs, apart from links and "RT @name".

    Boilerplate is a sentence of eight words or more that `repeats` unrelated texts hold.
    """
    if not 0.3 <= similarity <= 1 or repeats < 2:
        raise TextimateError("similarity must be from 0.3 to 1, and repeats at least 2.")
    strings = as_texts(texts).alias("text")
    bare = strings.str.replace(_RETWEET, "").str.replace_all(r"https?://\S+", "")
    rows = pl.DataFrame({"text": strings, "bare": as_texts(bare).fill_null(strings)}).with_row_index("row")
    rows = rows.with_columns(pl.col("row").cast(pl.Int64), key=_plain(pl.col("bare")))
    distinct = rows.drop_nulls("key").unique("key", keep="first", maintain_order=True)
    distinct = distinct.select(
        "key", original=pl.col("row").min().over(pl.Series(_families(distinct["bare"], similarity)))
    )
    rows = rows.join(distinct, on="key", how="left", maintain_order="left")
    kind = (
        pl.when(~_plain(pl.col("text")).is_first_distinct()).then(pl.lit("exact")).otherwise(pl.lit("near"))
    )
    shares, boilerplate = _boilerplate(rows, repeats)
    rows = rows.join(shares, on="row", how="left", maintain_order="left").with_columns(
        duplicate=pl.when(pl.col("original") != pl.col("row")).then(kind),
        copies=pl.when(pl.col("original").is_not_null()).then(pl.len().over("original").cast(pl.Int64)),
        retweet=pl.col("text").str.contains(_RETWEET),
    )
    families = rows.filter(pl.col("copies") > 1, original=pl.col("row")).sort(
        "copies", descending=True, maintain_order=True
    )
    flags = rows["original", "duplicate", "copies", "retweet", "boilerplate_share", "own_text"]
    return Duplicates(
        flags, families.select("row", "copies", pl.col("text").str.head(200)).head(10), boilerplate, texts
    )


def _plain(text: pl.Expr) -> pl.Expr:
    return text.str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars()


def _families(texts: pl.Series, similarity: float) -> Array:
    """MinHash (Broder 1997) proposes pairs, their exact Jaccard decides, and pairs chain into families."""
    from scipy.sparse import coo_matrix, csgraph

    tokens = Tokenizer()(texts)
    tokens.gaps[tokens.gaps < Gap.TEXT] = Gap.NONE
    rows = np.flatnonzero(tokens.lengths > 1)
    if len(rows) < 2:
        return np.arange(len(texts))
    shingles = Terms((2, 2), "binary").fit_transform(tokens.take(rows))
    # A pair at the threshold shares a band with a chance of at least 0.3, and one of 16 with over 0.99.
    depth, sizes = int(np.log(0.3) / np.log(min(similarity, 0.85))), shingles.getnnz(axis=1)

    def proposed(band: int) -> Array:
        chance, key = np.random.default_rng([DEFAULT_SEED, band]), np.zeros(len(rows), np.uint64)
        mixed = shingles.indices.astype(np.uint32) * np.uint32(2654435761)
        mixed ^= mixed >> 15
        for factor, mask in chance.integers(2**32, size=(depth, 2), dtype=np.uint32):
            key = key * np.uint64(0x9E3779B97F4A7C15) + np.minimum.reduceat(
                (mixed ^ mask) * (factor | 1), shingles.indptr[:-1]
            )
        order = np.argsort(key, kind="stable")
        same = np.flatnonzero(key[order[1:]] == key[order[:-1]])
        heads = order[np.searchsorted(key[order], key[order[same]])]
        return np.append(order[same], heads) * len(rows) + np.tile(order[same + 1], 2)

    one, other = np.divmod(np.unique(np.concatenate(parallel_map(proposed, range(_BANDS)))), len(rows))
    shared = np.zeros(len(one))
    for part in blocks(len(one), max(4_000_000 // int(sizes.mean() + 1), 1)):
        shared[part] = shingles[one[part]].multiply(shingles[other[part]]).getnnz(axis=1)
    alike = shared >= similarity * (sizes[one] + sizes[other] - shared) - 1e-9
    links = coo_matrix((shared[alike], (rows[one[alike]], rows[other[alike]])), (len(texts),) * 2)
    return csgraph.connected_components(links, directed=False)[1]


def _boilerplate(rows: pl.DataFrame, repeats: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each row's share of boilerplate and its text without it; and the commonest such sentences."""
    sentences, text, size = segments(rows["text"]), pl.col("text"), pl.col("text").str.len_chars()
    sentences = sentences.with_columns(
        family=rows["original"].gather(sentences["row"]), key=_plain(text).str.replace_all(r"\d+", "0").hash()
    )
    is_long = text.str.count_matches(r"[\p{Han}\p{Hiragana}\p{Katakana}]{2}|\s+") + 1 >= _BOILERPLATE_WORDS
    sentences = sentences.with_columns(stock=is_long & (pl.col("family").n_unique().over("key") >= repeats))
    shares = sentences.group_by("row").agg(
        boilerplate_share=size.filter("stock").sum() / size.sum(),
        own_text=text.filter(~pl.col("stock")).str.join("\n"),
    )
    shares = shares.with_columns(
        own_text=pl.when(boilerplate_share=0).then(rows["text"].gather(shares["row"])).otherwise("own_text")
    )
    common = (
        sentences.filter("stock").group_by("key").agg(texts=pl.col("row").n_unique(), sentence=text.first())
    )
    return shares, common.sort("texts", "sentence", descending=[True, False]).drop("key").head(20)
