"""The one theme, and the chart forms that many results share."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333", "#999933")
MUTED = "#8A9099"

_THEME: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#C5CAD1",
    "axes.grid": True,
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "date.converter": "concise",
    "font.size": 9.5,
    "grid.color": "#ECEEF1",
    "legend.frameon": False,
    "svg.fonttype": "none",  # The browser draws the text, so every script shows.
    "svg.hashsalt": "textimate",
    "text.parse_math": False,  # A label with two dollar signs is text, not TeX.
    "xtick.major.size": 0,
    "ytick.major.size": 0,
}


class Chart(Figure):
    """A figure that keeps the theme whenever it is drawn, and shows in a notebook without pyplot."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with matplotlib.rc_context(_THEME):
            super().savefig(*args, **kwargs)

    def _repr_svg_(self) -> str:
        return svg(self)


@contextmanager
def chart(width: float = 7.5, height: float = 3.6) -> Iterator[Figure]:
    """A figure to draw on inside the block, in the shared theme. Sizes are in inches."""
    with matplotlib.rc_context(_THEME):
        yield Chart(figsize=(width, height), layout="constrained")


def svg(figure: Figure) -> str:
    text = io.StringIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()


def label_rows(axes: Axes, labels: Sequence[object], width: int = 42) -> None:
    """Name rows 0, 1, 2... from the top down."""
    texts = [" ".join(str(label).split()) for label in labels]
    axes.set_yticks(range(len(texts)), [t if len(t) <= width else t[: width - 1] + "…" for t in texts])
    axes.set_ylim(len(texts) - 0.4, -0.6)
    axes.grid(axis="y", visible=False)


def draw_intervals(axes: Axes, table: pl.DataFrame, *, label: str = "term", by: str | None = None) -> None:
    """Each row's `estimate` with a bar from `low` to `high`, and a thicker one for `low_90` and `high_90`."""
    labels = table[label].unique(maintain_order=True).to_list()
    row_of = {name: row for row, name in enumerate(labels)}
    parts = table.partition_by(by, maintain_order=True) if by else [table]
    for number, part in enumerate(parts):
        shift = (number - (len(parts) - 1) / 2) * 0.7 / len(parts)
        rows = np.array([row_of[name] for name in part[label]]) + shift
        color = COLORS[number % len(COLORS)]
        for low, high, thickness in (("low", "high", 1.3), ("low_90", "high_90", 3.0)):
            if low in part.columns:
                axes.hlines(rows, part[low].to_numpy(), part[high].to_numpy(), color=color, lw=thickness)
        axes.plot(
            part["estimate"].to_numpy(), rows, "o", color=color, ms=5, label=part[by][0] if by else None
        )
    label_rows(axes, labels)
    if len(parts) > 1:
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=min(len(parts), 4))


def interval_chart(
    table: pl.DataFrame, axis: str, *, label: str = "term", by: str | None = None, line: float | None = 0.0
) -> Figure:
    """Estimates with their intervals, one row for each label, and a reference line."""
    with chart(height=0.9 + 0.2 * table[label].n_unique() + 0.11 * table.height) as figure:
        axes = figure.subplots()
        if line is not None:
            axes.axvline(line, color=MUTED, lw=0.9)
        draw_intervals(axes, table, label=label, by=by)
        axes.set_xlabel(axis)
    return figure


def bar_chart(labels: Sequence[object], values: Sequence[float], axis: str) -> Figure:
    """Horizontal bars, in the order given."""
    with chart(height=0.8 + 0.22 * len(labels)) as figure:
        axes = figure.subplots()
        axes.barh(range(len(labels)), values, color=[COLORS[int(value < 0)] for value in values], height=0.7)
        label_rows(axes, labels)
        axes.set_xlabel(axis)
    return figure


def trend_chart(table: pl.DataFrame, axis: str, *, time: str = "period", by: str | None = None) -> Figure:
    """`estimate` over time with a band from `low` to `high`. A null breaks the line."""
    parts = table.partition_by(by, maintain_order=True) if by else [table]
    across = {1: 1, 2: 1, 3: 1, 4: 2}.get(len(parts), 3)
    down = -(-len(parts) // across) if across > 1 else 1
    with chart(height=3.4 if across == 1 else 0.6 + 1.7 * down) as figure:
        panels = figure.subplots(down, across, sharex=True, sharey=True, squeeze=False).ravel()
        for number, part in enumerate(parts):
            axes, color = panels[number if across > 1 else 0], COLORS[number % len(COLORS)]
            name, when = (str(part[by][0]) if by else ""), part[time].to_list()
            axes.plot(when, part["estimate"].to_numpy(), "o-", color=color, ms=3, lw=1.4, label=name)
            axes.fill_between(
                when, part["low"].to_numpy(), part["high"].to_numpy(), color=color, alpha=0.15, lw=0
            )
            if across > 1:
                axes.set_title(name[:30])
                axes.locator_params(axis="y", nbins=4)
                axes.tick_params(
                    axis="x", labelrotation=45, labelsize=8, labelbottom=number + across >= len(parts)
                )
        _fit_to_estimates(panels[0], table)
        for unused in panels[len(parts) :]:
            unused.set_visible(False)
        if across == 1 and len(parts) > 1:
            panels[0].legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
        figure.supylabel(axis, fontsize=9.5)
    return figure


def _fit_to_estimates(axes: Axes, table: pl.DataFrame) -> None:
    """One huge band, from a period with two texts, must not flatten all the lines."""
    estimate, low, high = table["estimate", "low", "high"].drop_nulls().drop_nans().to_numpy().T
    if len(estimate) and (room := np.quantile(high - low, 0.75)) > 0:
        bottom, top = axes.get_ylim()
        axes.set_ylim(max(bottom, estimate.min() - room), min(top, estimate.max() + room))
