"""Any measure through a conversation: by speaker and turn, and where it turns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from textimate.core.contract import (
    DEFAULT_SEED,
    Estimator,
    Transformer,
    provenance,
    scores_of,
    without_status,
)
from textimate.core.errors import TextimateError, suggest
from textimate.core.frames import Array, Frame, as_frame, as_texts, column
from textimate.core.labels import label_key, tidy_labels
from textimate.core.notices import count_of, notice
from textimate.core.results import Result, keeps_frame_kind
from textimate.core.sections import Section, format_cell
from textimate.files.dates import as_dates
from textimate.files.numbers import as_numbers
from textimate.measures.sentiment import Sentiment
from textimate.scale.columns import renamed_apart
from textimate.stats.means import group_means
from textimate.stats.numerals import spells_numbers
from textimate.studies.comparison import UNCHECKED, numeric_columns
from textimate.text.cleaning import clean
from textimate.text.tokenizer import Tokenizer

_STAMP = r"[\[(]?\d{1,2}:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[AaPp][Mm])?[\])]?"
_NAME = r"\p{L}[\p{L}\p{M}\p{N}_.'-]*(?: [\p{L}\p{N}][\p{L}\p{M}\p{N}_.'-]*){0,2}"
_ASIDE = rf"\s*(?:{_STAMP}|\([^()]{{1,30}}\))?\s*"
_LINE = rf"^\s*(?:{_STAMP}[\s-]*)?(?<speaker>{_NAME}){_ASIDE}(?::(?:\s+|$)|：)(?<said>.*)$"
_STAGES, _MOST_ROLES, _FEWEST_A_SIDE = 5, 6, 2
_SHUFFLES, _SHUFFLED_BELOW, _MOST_SHUFFLED = 999, 0.2, 5_000


@dataclass(frozen=True)
class Conversations(Result):
    """`table` has one row a conversation, and `turns` one a turn."""

    summary: pl.DataFrame = field(repr=False)
    turns: pl.DataFrame = field(repr=False)
    score: str
    speakers: pl.DataFrame
    trajectory: pl.DataFrame
    measure: Mapping[str, Any]

    def tidy(self) -> pl.DataFrame:
        return self.summary

    def files(self) -> dict[str, pl.DataFrame]:
        return {"conversations.csv": self.summary, "turns.csv": self.turns}

    def sections(self) -> list[Section]:
        from textimate.core.charts import trend_chart

        first, last = (format_cell(self.summary[end].mean()) for end in ("first", "last"))
        turning = self.summary.drop_nulls("shift").sort("p_value", maintain_order=True)
        clear = turning.filter(pl.col("p_value") < 0.05)
        finding = (
            f"Over {count_of(self.summary.height, 'conversation')}, {self.score} opens at {first} and "
            f"closes at {last} on average."
        )
        notes = [
            UNCHECKED,
            (
                "Intervals allow for turns that share a conversation. With one conversation, turns count "
                "as independent."
            ),
        ]
        method = (
            "The turning point is the split that best divides a conversation into two levels, once "
            "each speaker's "
            "own level is taken out. Its p-value allows for every split that was tried, and a small "
            "one is checked by shuffling each speaker's turns."
        )
        return [
            Section(
                "Conversations",
                finding,
                [
                    lambda: trend_chart(
                        self.trajectory,
                        f"{self.score}, by fifth of the conversation",
                        time="stage",
                        by="speaker",
                    )
                ],
                {"By speaker": self.speakers},
                notes,
                details=[Section("Trajectory", tables={"Trajectory": self.trajectory})],
            ),
            Section(
                "Turning points",
                (
                    f"A clear turn shows in {count_of(clear.height, 'conversation')}: "
                    f"{(clear['shift'] > 0).sum():,} upward and {(clear['shift'] < 0).sum():,} downward."
                ),
                tables={
                    "The clearest turning points": turning[
                        "conversation", "turns", "turning_turn", "shift", "p_value", "turning_text"
                    ].head(10)
                },
                notes=[method, self.measure["method"]],
            ),
        ]


@keeps_frame_kind
def conversations(
    data: Frame,
    *,
    text: str,
    id: str | None = None,
    speaker: str | None = None,
    order: str | None = None,
    measure: Transformer | None = None,
    follow: str | None = None,
) -> Conversations:
    """A row is a "Speaker: text" transcript or, with `speaker`, one turn. Rows with one `id` belong together.

    order: a column to sort rows by. follow: the speaker whose turns make the trajectory and turning point.
    """
    turns, measure = _turns(as_frame(data), text, id, speaker, order), measure or Sentiment()
    if isinstance(measure, Estimator) and not measure.__sklearn_is_fitted__():
        measure = measure.unfitted().fit(turns["text"])
    scores = [
        one for series in without_status(scores_of(measure, turns["text"])) for one in numeric_columns(series)
    ]
    if not scores:
        raise TextimateError("The measure gives no numbers or labels to follow.")
    added = renamed_apart(pl.DataFrame(scores), "measure", turns.columns)
    turns, names = turns.hstack(added), added.columns
    stage = (_STAGES * (pl.col("turn") - 0.5) / pl.col("turn").max().over("conversation")).floor().cast(
        pl.Int64
    ) + 1
    roles = (
        turns.group_by("speaker")
        .len()
        .drop_nulls()
        .sort("len", "speaker", descending=[True, False])["speaker"]
    )
    lead = turns.select("conversation", "turn", "speaker", "text", stage=stage, value=names[0]).drop_nulls(
        "value"
    )
    if follow is not None:
        if not (named := [role for role in roles if label_key(role) == label_key(follow)]):
            raise TextimateError(f'No speaker is called "{follow}". {suggest(follow, roles)}')
        lead = lead.filter(speaker=named[0])
    cluster = "conversation" if turns["conversation"].n_unique() > 1 else None
    speakers = (
        group_means(turns, name, ["speaker"], cluster=cluster).select(pl.lit(name).alias("score"), pl.all())
        for name in names
    )
    few = len(roles) <= _MOST_ROLES
    staged = lead.with_columns(speaker=pl.col("speaker").fill_null("unnamed") if few else pl.lit("all"))
    summary = _summary(turns, names, roles if few else roles[:0]).join(
        _course(lead), on="conversation", how="left", maintain_order="left"
    )
    return Conversations(
        summary,
        turns,
        names[0],
        pl.concat(speakers),
        group_means(staged, "value", ["speaker", "stage"], cluster=cluster),
        provenance(measure),
    )


def _turns(
    data: pl.DataFrame, text: str, id: str | None, speaker: str | None, order: str | None
) -> pl.DataFrame:
    """`conversation`, `turn` (from 1), `speaker`, `text` and `words`."""
    ids = (
        pl.int_range(data.height, eager=True) * (speaker is None)
        if id is None
        else tidy_labels(column(data, id))
    )
    if ids.has_nulls():
        raise TextimateError(
            f'Row {ids.is_null().arg_true()[0] + 1} has no "{id}". Give each row its conversation.'
        )
    rows = pl.DataFrame({"conversation": ids, "text": as_texts(column(data, text))})
    rows = rows if speaker is None else rows.with_columns(speaker=as_texts(column(data, speaker)))
    if order is not None:
        rows = rows.with_columns(key=_order(column(data, order))).sort(
            "conversation", "key", maintain_order=True
        )
    rows = _parsed(rows) if speaker is None else rows
    texts = as_texts(rows["text"])
    number = pl.int_range(1, pl.len() + 1).over("conversation")
    words = pl.Series(Tokenizer()(texts).lengths)
    return rows.select(
        "conversation", turn=number, speaker=tidy_labels(rows["speaker"]), text=texts, words=words
    )


def _order(keys: pl.Series) -> pl.Series:
    """Numbers, times on a clock or dates, even where they come as text."""
    if keys.dtype == pl.String:
        cells = as_texts(keys).str.strip_chars()
        if cells.str.contains(r"^\d+(?::\d\d){1,2}(?:\.\d+)?$").all():
            parts = cells.str.split(":").cast(pl.List(pl.Float64)).list.reverse()
            keys = parts.list.eval((pl.element() * 60 ** pl.int_range(pl.len())).sum()).list.first()
        elif spells_numbers(cells.str.replace(r"^0+(\d)", "$1")) and not cells.str.contains(r"\..*\.").any():
            keys = as_numbers(cells)
        else:
            keys = as_dates(cells)
    if keys.has_nulls():
        raise TextimateError(
            f'Row {keys.is_null().arg_true()[0] + 1} has no "{keys.name}", so it has no place. Fill it in.'
        )
    return keys


def _parsed(rows: pl.DataFrame) -> pl.DataFrame:
    """A line without a speaker goes on with the turn before it."""
    lines = rows.select(
        "conversation", line=clean(rows["text"]).str.replace_all(r"\r\n?", "\n").str.split("\n")
    ).explode("line")
    spaced = pl.col("line").str.replace(r"^([^:]{1,40}):(\p{L})", "$1: $2")
    lines = lines.with_columns(spaced.str.extract_groups(_LINE).struct.unnest())
    # "The problem is: ..." starts no turn. A name of several words has capitals, or comes again.
    name = pl.col("speaker")
    lines = lines.with_columns(
        pl.when(~name.str.contains(r" \p{Ll}") | (pl.len().over("speaker") > 2)).then(name)
    )
    if not lines["speaker"].count():
        raise TextimateError(
            'No line starts with "Speaker:". If each row is one turn, name the column of speakers.'
        )
    lines = lines.with_columns(
        part=name.is_not_null().cum_sum().over("conversation"),
        said=pl.when(name.is_null()).then("line").otherwise("said"),
    )
    turns = lines.group_by("conversation", "part", maintain_order=True).agg(
        name.first(), text=pl.col("said").str.join("\n").str.strip_chars()
    )
    turns = turns.filter(name.is_not_null() | (pl.col("text") != "") | (pl.len().over("conversation") == 1))
    if unnamed := turns.filter(name.is_null(), pl.col("text") != "").height:
        notice(
            f"{count_of(unnamed, 'transcript')} open with text that has no speaker. It counts as a "
            "turn of its own."
        )
    return turns


def _summary(turns: pl.DataFrame, names: list[str], roles: pl.Series) -> pl.DataFrame:
    words, figures = pl.col("words"), {}
    for role in roles:
        figures[f"{role}_word_share"] = (words.filter(speaker=role).sum() / words.sum()).fill_nan(None)
        figures[f"{role}_{names[0]}"] = pl.col(names[0]).filter(speaker=role).mean()
    means = {f"mean_{name}": pl.nth(turns.columns.index(name)).mean() for name in names}
    counts = {
        "turns": pl.col("text").count(),
        "speakers": pl.col("speaker").drop_nulls().n_unique(),
        "words": words.sum(),
    }
    return turns.group_by("conversation", maintain_order=True).agg(**counts | means | figures)


def _course(lead: pl.DataFrame) -> pl.DataFrame:
    """Each conversation's first and last score, slope a turn, and best split into two levels."""
    value, each = pl.col("value"), "conversation"
    ends = lead.group_by(each).agg(
        first=value.first(),
        last=value.last(),
        slope=(pl.cov("turn", "value") / pl.col("turn").var()).fill_nan(None),
    )
    centred, before, size = pl.col("centred"), pl.col("before"), pl.col("size")
    splits = lead.with_columns(
        centred=value - value.mean().over(each, "speaker"),
        before=pl.int_range(pl.len()).over(each),
        size=pl.len().over(each).cast(pl.Int64),
    ).with_columns(
        shift=-(centred.cum_sum().over(each) - centred) * size / (before * (size - before)),
        total=(centred**2).sum().over(each),
        df=size - 1 - pl.col("speaker").n_unique().over(each),
    )
    splits = splits.filter(
        before.is_between(_FEWEST_A_SIDE, size - _FEWEST_A_SIDE), pl.col("total") > 1e-12, pl.col("df") > 0
    )
    splits = splits.with_columns(
        explained=pl.col("shift") ** 2 * before * (size - before) / size / pl.col("total")
    )
    best = splits.sort("explained", descending=True, maintain_order=True).unique(each, keep="first")
    explained, df, count = best["explained", "df", "size"].to_numpy().T
    p_values = special.betainc(df / 2, 0.5, (1 - explained).clip(0)) * (count - 2 * _FEWEST_A_SIDE + 1)
    # Few or tied scores are far from normal, and two high ones at the end would pass for a sure turn.
    doubtful = np.flatnonzero((p_values < _SHUFFLED_BELOW) & (count <= _MOST_SHUFFLED))
    turns = lead.group_by(each).agg("value", pl.col("speaker").rank("dense").fill_null(0))
    turns = best[doubtful].select(each).join(turns, on=each, maintain_order="left")
    shuffled = [_shuffled_p(np.array(values), np.array(speakers)) for _, values, speakers in turns.rows()]
    p_values[doubtful] = np.maximum(p_values[doubtful], shuffled)
    best = best.select(
        each, "shift", turning_turn="turn", p_value=pl.Series(p_values.clip(max=1)), turning_text="text"
    )
    return ends.join(best, on=each, how="left")


def _shuffled_p(values: Array, speakers: Array) -> float:
    """How often each speaker's scores, in a random order, split as well as they do in their own."""
    chance, size = np.random.default_rng(DEFAULT_SEED), len(values)
    orders = np.zeros((_SHUFFLES + 1, size))
    for own in (speakers == speaker for speaker in np.unique(speakers)):
        orders[:, own] = values[own] - values[own].mean()
        orders[1:, own] = chance.permuted(orders[1:, own], axis=1)
    before = np.arange(_FEWEST_A_SIDE, size - _FEWEST_A_SIDE + 1)
    fits = (orders.cumsum(axis=1)[:, before - 1] ** 2 / (before * (size - before))).max(axis=1)
    return float((fits >= fits[0] * (1 - 1e-9)).mean())
