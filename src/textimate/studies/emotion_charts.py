"""The charts of emotions. Each loads matplotlib only when it is drawn."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from textimate.measures.emotions.theory import WHEEL

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_GROUPS, _FEWEST_A_POINT = 6, 5
THIN_PERIODS = f"The lines leave out periods with fewer than {_FEWEST_A_POINT} texts."
_PETALS = ("#E3B505", "#8DBF3F", "#1B8A5A", "#2AA7C9", "#3D6BC4", "#9B59B6", "#D6403A", "#EE8A2B")


def wheels(means: pl.DataFrame) -> Figure:
    """Plutchik's wheel for each group, all on one scale, with petals as long as the mean intensities."""
    from textimate.core import charts

    parts = _largest_groups(means)
    across = len(parts) if len(parts) <= 3 else 2 if len(parts) == 4 else 3
    down = -(-len(parts) // across)
    angles = np.arange(len(WHEEL)) * 2 * np.pi / len(WHEEL)
    reach = max(1.05 * max(part["estimate"].to_numpy().max() for part in parts), 0.01)
    with charts.chart(height=down * (3.6, 3.1, 2.4)[across - 1]) as figure:
        for number, part in enumerate(parts, start=1):
            lengths = [dict(part.select("emotion", "estimate").rows())[emotion] for emotion in WHEEL]
            axes = figure.add_subplot(down, across, number, projection="polar")
            axes.set(theta_offset=np.pi / 2, theta_direction=-1, ylim=(0, reach), yticklabels=[])
            axes.bar(angles, lengths, width=0.72, color=_PETALS)
            axes.set_xticks(
                angles, [f"{name}\n{length:.2f}" for name, length in zip(WHEEL, lengths, strict=True)]
            )
            axes.tick_params(axis="x", labelsize=7.5 if across == 3 else 9, pad=5 if across == 3 else 9)
            if "group" in part.columns:
                axes.set_title(_label(part), loc="center")
    return figure


def lines(means: pl.DataFrame) -> Figure:
    """A panel for each emotion, with a line for each group."""
    from textimate.core import charts

    parts = _largest_groups(_with_breaks(means))
    with charts.chart(height=7.0) as figure:
        panels = figure.subplots(4, 2, sharex=True, sharey=True)
        # Opposite emotions stand side by side.
        for axes, emotion in zip(panels.T.ravel(), WHEEL, strict=True):
            for part, color in zip(parts, charts.COLORS, strict=False):
                line = part.filter(emotion=emotion)
                when, (estimate, low, high) = (
                    line["period"].to_list(),
                    line["estimate", "low", "high"].to_numpy().T,
                )
                axes.plot(when, estimate, "o-", color=color, ms=2, lw=1.2, label=_label(part))
                axes.fill_between(when, low.clip(0), high.clip(0, 1), color=color, alpha=0.12, lw=0)
            axes.set_title(emotion)
        top = max(part["estimate"].fill_null(0).to_numpy().max() for part in parts)
        panels[0, 0].set_ylim(0, max(1.15 * top, 0.01))
        if len(parts) > 1:
            figure.legend(panels[0, 0].lines, map(_label, parts), loc="outside upper left", ncols=3)
        figure.supylabel("Mean intensity", fontsize=9.5)
    return figure


def segments(sizes: pl.DataFrame, over_time: pl.DataFrame | None) -> Figure:
    from textimate.core import charts

    if over_time is None:
        return charts.bar_chart(sizes["segment"].to_list(), sizes["authors"].to_list(), "Authors")
    bounded = _with_breaks(over_time).with_columns(pl.col("low", "high").clip(-1, 1))
    return charts.trend_chart(bounded, "Balance of warmth over hostility", by="segment")


def groups_not_drawn(means: pl.DataFrame) -> list[str]:
    count = means["group"].n_unique() if "group" in means.columns else 1
    return [f"The charts show the {_MOST_GROUPS} largest of {count:,} groups."] * (count > _MOST_GROUPS)


def _with_breaks(means: pl.DataFrame) -> pl.DataFrame:
    """Nulls, which break a line: for a period with few texts, and after one that a gap follows."""
    lines = [name for name in ("emotion", "group", "segment") if name in means.columns]
    when, figures = pl.col("period").to_physical(), pl.col("estimate", "low", "high")
    step = means.select(when.unique().sort().diff().min()).item()
    before_gap = means.filter((when.shift(-1) - when).over(lines) > 1.5 * step).with_columns(
        pl.col("texts") * 0
    )
    points = pl.concat([means, before_gap]).sort(*lines, "period", maintain_order=True)
    return points.with_columns(pl.when(pl.col("texts") >= _FEWEST_A_POINT).then(figures))


def _largest_groups(means: pl.DataFrame) -> list[pl.DataFrame]:
    if "group" not in means.columns:
        return [means]
    sizes = means.group_by("group", maintain_order=True).agg(pl.col("texts").sum())
    largest = sizes.sort("texts", descending=True, maintain_order=True).head(_MOST_GROUPS)
    drawn = means.join(largest, on="group", how="semi", maintain_order="left")
    return drawn.partition_by("group", maintain_order=True)


def _label(part: pl.DataFrame) -> str:
    return " ".join(str(part["group"][0]).split())[:28] if "group" in part.columns else ""
