"""The charts of a comparison."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def leaderboard_chart(table: pl.DataFrame, metric: str) -> Figure:
    from textimate.core.charts import COLORS, chart, draw_intervals

    with chart(height=1.2 + 0.28 * table.height) as figure:
        axes = figure.subplots()
        draw_intervals(axes, table, label="method")
        axes.lines[0].set_label("holdout, with its 95% interval")
        axes.plot(
            table["cross_validated"],
            range(table.height),
            "|",
            color=COLORS[1],
            ms=11,
            mew=2,
            label="cross-validation",
        )
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
        axes.set_xlabel(metric)
    return figure


def positives_chart(table: pl.DataFrame) -> Figure:
    from textimate.core.charts import COLORS, MUTED, chart, label_rows

    with chart(height=1.2 + 0.32 * table.height) as figure:
        axes, rows = figure.subplots(), np.arange(table.height)
        for shift, name, color in (
            (-0.19, "true_positives", COLORS[0]),
            (0.19, "false_positives", COLORS[1]),
        ):
            axes.barh(rows + shift, table[name], height=0.36, color=color, label=name.replace("_", " "))
        axes.axvline(
            table["true_positives"][0] + table["missed"][0],
            color=MUTED,
            ls="--",
            lw=1,
            label="given by the coders",
        )
        label_rows(axes, table["method"].to_list())
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
        axes.set_xlabel("Labels in the holdout")
    return figure


def curve_chart(table: pl.DataFrame, metric: str) -> Figure:
    from textimate.core.charts import COLORS, chart

    with chart(height=2.9) as figure:
        axes, texts = figure.subplots(), table["texts"].to_numpy().clip(1)
        axes.plot(texts, table["estimate"].to_numpy(), "o-", color=COLORS[0])
        axes.fill_between(
            texts, table["low"].to_numpy(), table["high"].to_numpy(), color=COLORS[0], alpha=0.15, lw=0
        )
        axes.set_xscale("log")
        axes.set_xticks(texts, [f"{count:,}" for count in texts])
        axes.minorticks_off()
        axes.set(xlabel="Coded texts learned from", ylabel=metric)
    return figure


def labels_chart(table: pl.DataFrame, score: str) -> Figure:
    from textimate.core.charts import interval_chart

    return interval_chart(table, f"{score} on the holdout", label="label", line=None)


def steps_chart(table: pl.DataFrame, metric: str) -> Figure:
    from textimate.core.charts import interval_chart

    return interval_chart(table, f"Change in cross-validated {metric}", label="method", by="step")
