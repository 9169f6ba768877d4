"""Arms, groups and codes as people type them."""

from __future__ import annotations

import unicodedata

import polars as pl

from textimate.core.notices import notice


def label_key(label: str) -> str:
    """What two spellings of one label have in common."""
    return " ".join(unicodedata.normalize("NFKC", label).split()).lower()


def tidy_labels(labels: pl.Series) -> pl.Series:
    """Merge labels that differ only in case or spaces into their commonest spelling, and report it.

    A blank label becomes null. Numbers pass through, and an Enum keeps its order.
    """
    if labels.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return labels
    strings = labels.cast(pl.String)
    if _already_tidy(labels):
        return labels if isinstance(labels.dtype, pl.Enum) else strings
    spellings = strings.drop_nulls().alias("label").value_counts()
    spellings = spellings.with_columns(spaced=pl.col("label").str.replace_all(r"\s+", " ").str.strip_chars())
    spellings = spellings.with_columns(key=_key(pl.col("spaced")))
    spellings = spellings.sort("count", "label", descending=[True, False])
    spellings = spellings.with_columns(kept=pl.col("spaced").first().over("key").replace("", None))
    _notice_merges(spellings.drop_nulls("kept"), labels.name)
    kept = dict(spellings["label", "kept"].iter_rows())
    tidy = strings.replace_strict(kept, return_dtype=pl.String)
    if isinstance(labels.dtype, pl.Enum):
        order = dict.fromkeys(kept.get(level) for level in labels.dtype.categories)
        return tidy.cast(pl.Enum([level for level in order if level is not None]))
    return tidy


def _key(spaced: pl.Expr) -> pl.Expr:
    return spaced.str.normalize("NFKC").str.to_lowercase()


def _already_tidy(labels: pl.Series) -> bool:
    """Quick even on a column of ids, most of which are distinct."""
    distinct = labels.unique().drop_nulls().cast(pl.String).alias("label")
    if distinct.str.contains(r"^$|^ | $|  |[^\S ]").any():
        return False
    is_ascii = not distinct.str.contains(r"[^\x00-\x7f]").any()
    keys = distinct.str.to_lowercase() if is_ascii else pl.select(_key(pl.lit(distinct))).to_series()
    return keys.is_unique().all()


def _notice_merges(spellings: pl.DataFrame, name: str) -> None:
    merges = (
        spellings.group_by("kept", maintain_order=True).agg("label").filter(pl.col("label").list.len() > 1)
    )
    shown = [", ".join(f'"{one}"' for one in same) + f' as "{kept}"' for kept, same in merges.head(5).rows()]
    shown += [f"and {merges.height - 5:,} more"] * (merges.height > 5)
    if shown:
        where = f' in "{name}"' if name else ""
        notice(f"Labels{where} that differ only in case or spaces were merged: {'; '.join(shown)}.")
