"""How much of a score's variance lies between groups."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Frame, as_frame, column
from textimate.core.labels import tidy_labels
from textimate.core.results import keeps_frame_kind
from textimate.stats.expressions import as_numbers
from textimate.stats.groups import crossed


@keeps_frame_kind
def variance_explained(data: Frame, score: str, by: Sequence[str | Sequence[str]]) -> Frame:
    """The R-squared of each grouping's fixed effects. A list of columns in `by` is their crossing.

    Many small groups explain `by_chance` even of noise, and `adjusted` takes that out.
    """
    table, rows = as_frame(data), []
    values = as_numbers(column(table, score))
    for grouping in [by] if isinstance(by, str) else by:
        names = [grouping] if isinstance(grouping, str) else list(grouping)
        labels = [tidy_labels(column(table, name)) for name in names]
        used = np.isfinite(values) & np.all([one.is_not_null().to_numpy() for one in labels], axis=0)
        if used.sum() < 2 or np.ptp(values[used]) == 0:
            raise TextimateError(f'"{score}" does not vary on the rows with {" and ".join(names)}.')
        groups, centred = crossed([one.filter(used) for one in labels]), values[used] - values[used].mean()
        share = float((groups.sums(centred) ** 2 / groups.sizes).sum() / (centred @ centred))
        chance = (groups.count - 1) / (len(centred) - 1)
        adjusted = (share - chance) / (1 - chance) if chance < 1 else None
        rows.append((" × ".join(names), len(centred), groups.count, share, chance, adjusted))
    return pl.DataFrame(rows, ["grouping", "texts", "groups", "share", "by_chance", "adjusted"], orient="row")
