"""The charts of a validation."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from textimate.core.charts import COLORS, MUTED, chart, interval_chart, label_rows
from textimate.validation.accuracy import Design, headline
from textimate.validation.pairing import Pair

_MOST_ROWS = 30
_MOST_PANELS = 9


def accuracy(metrics: pl.DataFrame, pairs: Sequence[Pair]) -> Figure:
    """F1 or correlation for each code or class; for a single yes-or-no code or score, its main metrics."""
    first, term, label = pairs[0], pl.col("term"), pl.col("label")
    if len({pair.code for pair in pairs}) > 1:
        wanted = {(pair.code, *headline(pair)) for pair in pairs}
        rows = metrics.filter([key in wanted for key in metrics["code", "label", "term"].rows()])
        name, axis = "code", " or ".join(rows["term"].unique(maintain_order=True)).replace("f1", "F1")
    elif first.is_binary:
        rows = metrics.filter(label == first.labels[1], term.is_in(["precision", "recall", "f1", "auc"]))
        name, axis = "term", "Against the human codes"
    elif first.labels:
        rows, name, axis = metrics.filter(term == "f1"), "label", "F1 for each class"
    else:
        rows = metrics.filter(term.is_in(["correlation", "rank_correlation", "cosine"]))
        name, axis = "term", "Against the human codes"
    return interval_chart(rows, f"{axis}, with 95% intervals", label=name, by="measure", line=None)


def confusion(cells: pl.DataFrame) -> Figure:
    labels = cells["human"].unique(maintain_order=True).to_list()
    counts, shares = (cells[name].to_numpy().reshape(len(labels), -1) for name in ("texts", "share"))
    of_row = shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-12)
    side = min(9.0, 1.8 + 0.5 * len(labels))
    with chart(side + 1.2, side) as figure:
        axes = figure.subplots()
        axes.pcolormesh(range(len(labels)), range(len(labels)), of_row, cmap="Blues", vmin=0, vmax=1.2)
        for (row, place), count in np.ndenumerate(counts) if len(labels) <= 20 else ():
            color = "white" if of_row[row, place] > 0.65 else "black"
            axes.text(place, row, f"{count:,}", ha="center", va="center", color=color)
        label_rows(axes, labels, width=20)
        axes.set_xticks(range(len(labels)), [label[:20] for label in labels], rotation=45 * (len(labels) > 4))
        axes.set(xlabel="The measure", ylabel="People", title="Coded texts")
        axes.grid(visible=False)
    return figure


def distributions(pairs: Sequence[Pair], design: Design) -> Figure:
    """A row for each code: the human scores, then each measure's, over its own range."""
    scored = [pair for pair in pairs if not pair.labels]
    codes = list(dict.fromkeys(pair.code for pair in scored))[:_MOST_PANELS]
    measures = list(dict.fromkeys(pair.measure for pair in scored))
    with chart(height=0.7 + 1.1 * len(codes)) as figure:
        panels = figure.subplots(len(codes), len(measures) + 1, sharey="row", squeeze=False)
        for row, code in zip(panels, codes, strict=True):
            own = {pair.measure: pair for pair in scored if pair.code == code}
            columns = [
                next(iter(own.values())).truth,
                *(own[m].called if m in own else None for m in measures),
            ]
            for place, (axes, values) in enumerate(zip(row, columns, strict=True)):
                if values is None:
                    axes.set_axis_off()
                    continue
                known = np.isfinite(values) & (design.weights[code] > 0)
                weights = design.weights[code][known]
                color = COLORS[(place - 1) % len(COLORS)] if place else MUTED
                axes.hist(values[known], 15, weights=weights / weights.sum(), color=color)
            row[0].set_ylabel(code[:16])
        for axes, name in zip(panels[0], ["People", *measures], strict=True):
            axes.set_title(name[:22])
        figure.supxlabel("Share of texts at each score", fontsize=9.5)
    return figure


def calibration(bins: pl.DataFrame) -> Figure:
    parts = bins.partition_by("code", "label", maintain_order=True)[:_MOST_PANELS]
    measures = bins["measure"].unique(maintain_order=True).to_list()
    across, down = min(3, len(parts)), -(-len(parts) // 3)
    with chart(2.2 + 1.8 * across, 1.0 + 2.3 * down) as figure:
        panels = figure.subplots(down, across, sharex=True, sharey=True, squeeze=False).ravel()
        for axes, part in zip(panels, parts, strict=False):
            axes.plot([0, 1], [0, 1], color=MUTED, lw=0.9)
            for line in part.partition_by("measure", maintain_order=True):
                name, said = line["measure"][0], line["probability"].to_numpy()
                color = COLORS[measures.index(name) % len(COLORS)]
                axes.vlines(said, line["low"].to_numpy(), line["high"].to_numpy(), color=color, alpha=0.4)
                axes.plot(said, line["estimate"].to_numpy(), "o-", color=color, ms=4, lw=1, label=name)
            axes.set_title(f"{part['code'][0]} = {part['label'][0]}"[:30])
        for unused in panels[len(parts) :]:
            unused.set_visible(False)
        if len(measures) > 1:
            panels[0].legend(loc="upper left")
        figure.supxlabel("The measure's probability", fontsize=9.5)
        figure.supylabel("Share that people found", fontsize=9.5)
    return figure


def group_errors(tests: pl.DataFrame) -> Figure:
    signed = tests.filter(pl.col("term") == "signed_error")
    context = [name for name in ("code", "label") if signed[name].n_unique() > 1]
    name = pl.concat_str(*context, pl.format("{}: {}", "by", "group"), separator=", ", ignore_nulls=True)
    signed = signed.with_columns(name=name).filter(pl.col("p_value").rank("ordinal") <= _MOST_ROWS)
    axis = "Signed error in the group, less that in the other texts"
    return interval_chart(signed, axis, label="name", by="measure")
