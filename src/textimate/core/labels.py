"""Arms, groups and codes as people type them."""

from __future__ import annotations

from collections import defaultdict

import polars as pl

from textimate.core.notices import notice


def label_key(label: str) -> str:
    """What two spellings of one label have in common."""
    return " ".join(label.split()).casefold()


def tidy_labels(labels: pl.Series) -> pl.Series:
    """Merge labels that differ only in case or spaces into their commonest spelling, and report it.

    A blank label becomes null. Numbers pass through, and an Enum keeps its order.
    """
    if labels.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return labels
    strings = labels.cast(pl.String)
    counts = strings.drop_nulls().alias("label").value_counts()
    spellings: defaultdict[str, list[str]] = defaultdict(list)
    for label in counts.sort("count", "label", descending=[True, False])["label"]:
        spellings[label_key(label)].append(label)
    kept = {label: " ".join(same[0].split()) or None for same in spellings.values() for label in same}
    merges = [
        ", ".join(f'"{label}"' for label in same) + f' as "{kept[same[0]]}"'
        for key, same in spellings.items()
        if key and len(same) > 1
    ]
    if merges:
        where = f' in "{labels.name}"' if labels.name else ""
        more = f"; and {len(merges) - 5:,} more" if len(merges) > 5 else ""
        notice(
            f"Labels{where} that differ only in case or spaces were merged: {'; '.join(merges[:5])}{more}."
        )
    tidy = strings.replace(kept) if kept else strings
    if isinstance(labels.dtype, pl.Enum):
        order = dict.fromkeys(kept.get(level) for level in labels.dtype.categories)
        return tidy.cast(pl.Enum([level for level in order if level is not None]))
    return tidy
