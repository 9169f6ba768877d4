"""Unusual periods, and what was said in them."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from textimate.core.frames import Array
from textimate.represent.keyness import keyness_scores
from textimate.represent.terms import Terms
from textimate.stats.alerts import count_surprises, surprises
from textimate.studies.tracking.timeline import CELL, Timeline
from textimate.text.cleaning import clean
from textimate.text.language import likely_stop_words
from textimate.text.tokenizer import Tokenizer
from textimate.text.tokens import Tokens

VOLUME = "volume"
FEWEST_TEXTS = 5
_MOST_WORDED = 100_000


def tested_periods(line: Timeline, scores: list[pl.Series], panel: pl.DataFrame) -> pl.DataFrame:
    """`score`, `group`, `period`, `texts`, `value`, `expected` and `p_value` wherever a test is possible."""
    found, weekly = [], line.unit == "day"
    for number, values in enumerate(scores):
        rows, value, weight = (
            line.with_values(values).drop_nulls(["value", "weight"]),
            pl.col("value"),
            pl.col("weight"),
        )
        cells = rows.group_by(CELL).agg(size=weight.sum() ** 2 / (weight**2).sum())
        rows = rows.with_columns(deviation=value - value.mean().over(CELL))
        within = pl.col("deviation").pow(2).sum() / (pl.len() - pl.col("period").n_unique())
        groups = rows.group_by("group").agg(variance=within, skew=value.skew().fill_nan(0))
        table = (
            panel.filter(score=values.name)
            .join(cells, on=CELL, how="left")
            .join(groups, on="group", how="left")
        )
        for part in table.sort(CELL).partition_by("group"):
            mean, size, variance, skew, volume = (
                part["estimate", "size", "variance", "skew", VOLUME].to_numpy().T
            )
            tests = {
                values.name: (
                    mean,
                    *surprises(
                        np.where(size >= FEWEST_TEXTS, mean, np.nan),
                        variance / size,
                        skew / size**0.5,
                        weekly=weekly,
                    ),
                )
            }
            if number == 0 and values.name != VOLUME:
                tests[VOLUME] = volume, *_volume_surprises(volume, weekly)
            for name, numbers in tests.items():
                columns = dict(zip(("value", "expected", "p_value"), numbers, strict=True))
                found.append(
                    part.select(pl.lit(name).alias("score"), *CELL, texts=VOLUME).with_columns(**columns)
                )
    return pl.concat(found).drop_nans("p_value").sort("p_value", maintain_order=True)


def _volume_surprises(volume: Array, weekly: bool) -> tuple[Array, Array]:
    """The first and last periods may be partial: a fall there is no alert, and a deep one no baseline."""
    is_end = np.isin(np.arange(len(volume)), [0, len(volume) - 1])
    whole = np.where(is_end & (volume < np.median(volume) / 2), np.nan, volume)
    if weekly and len(volume) >= 21:
        # A weekday that never has a text, as when papers or offices close, would calm the other days.
        days = np.arange(len(volume)) % 7
        whole[np.bincount(days, volume)[days] == 0] = np.nan
    expected, p_values = count_surprises(whole, weekly=weekly)
    return expected, np.where(is_end & (volume < expected), np.nan, p_values)


def content_words(texts: pl.Series) -> Tokens:
    tokens = Tokenizer(numbers=False)(texts)
    dull = tokens.words.is_in(list(likely_stop_words(tokens))) | tokens.words.str.contains(r"^@|://|^.$")
    return tokens.renamed(tokens.words.set(dull, None))


def with_wording(alerts: pl.DataFrame, line: Timeline, scores: list[pl.Series]) -> pl.DataFrame:
    """Add the words that set each period apart from its group's others, and a text that uses them."""
    by_name = {values.name: values for values in scores}

    def wording(alert: dict[str, Any]) -> tuple[str | None, str | None]:
        rows = line.with_values(by_name.get(alert["score"], scores[0])).filter(group=alert["group"])
        inside = pl.col("period") == alert["period"]
        own, rest = (
            part.gather_every(part.height // 5_000 + 1)
            for part in (rows.filter(inside), rows.filter(~inside))
        )
        tokens, terms = content_words(pl.concat([own["text"], rest["text"]])), Terms(weighting="binary")
        if not (own.height and tokens.lengths[: own.height].any()):
            return None, None
        counts = terms.fit_transform(tokens)
        keyness = np.nan_to_num(
            keyness_scores(
                *(
                    np.asarray(part.sum(axis=0)).ravel()
                    for part in (counts[: own.height], counts[own.height :])
                )
            )["log_odds"]
        )
        top = np.argsort(-keyness, kind="stable")[:6]
        side = np.sign(alert["value"] - alert["expected"]) * (alert["score"] in by_name)
        fit = (
            np.asarray(counts[: own.height, top].sum(axis=1)).ravel()
            + 2 * side * own["value"].rank().fill_null(0).to_numpy() / own.height
        )
        return ", ".join(terms.terms_.gather(top)), clean(own["text"])[int(fit.argmax())][:280]

    said = [wording(alert) for alert in alerts.iter_rows(named=True)]
    return alerts.hstack(pl.DataFrame(said, {"words": pl.String, "example": pl.String}, orient="row"))


def movers(line: Timeline, values: pl.Series, most: int = 5) -> pl.DataFrame:
    """For each group, the word pairs whose texts pull its mean down and up the most."""
    rows = line.with_values(values).drop_nulls("value").unique(["group", "text"], maintain_order=True)
    rows = rows.gather_every(rows.height // _MOST_WORDED + 1)
    words = content_words(rows["text"])
    pairs = words.to_frame().with_columns(
        adjacent=words.gaps == 0, phrase=pl.col("token").shift() + " " + pl.col("token")
    )
    pairs = pairs.filter("adjacent", pl.col("position") > 0).unique(["row", "phrase"])
    gaps = rows.select("group", gap=pl.col("value") - pl.col("value").mean().over("group"))[pairs["row"]]
    table = (
        gaps.with_columns(pairs["phrase"])
        .group_by("group", "phrase")
        .agg(pl.len(), pl.col("gap").sum().round(9))
    )
    table = table.filter(pl.col("len") >= FEWEST_TEXTS).sort("group", "gap", "phrase")
    named, gap = pl.format("{} ({})", "phrase", "len"), pl.col("gap")
    return table.group_by("group", maintain_order=True).agg(
        pull_down=named.filter(gap < 0).head(most).str.join(", "),
        pull_up=named.filter(gap > 0).reverse().head(most).str.join(", "),
    )
