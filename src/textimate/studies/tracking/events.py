"""What changed after an event: from the baseline, and against a control group.

Texts of one period share its news, and one period resembles the next, so errors that treat texts as
independent are far too small. Each side of the event is cut into a few blocks of consecutive periods, and
the error comes from how the blocks differ (after Ibragimov and Müller 2016).
"""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError, suggest
from textimate.core.labels import label_key
from textimate.core.notices import notice
from textimate.files.dates import as_dates
from textimate.stats.intervals import estimate_table
from textimate.stats.means import Measured, group_means
from textimate.studies.tracking.timeline import Timeline

_STEPS = {"hour": "h", "day": "d", "week": "w", "month": "mo", "quarter": "q", "year": "y"}
_BLOCKS, _CODED_A_BLOCK = 4, 8


@dataclass(frozen=True)
class Event:
    """date: the first moment that counts as after, in the study's time zone.

    control: the groups that the event did not touch. Every other group is set against them.
    human, probability: a column of human codes, null where not coded, and each row's chance of being coded.
    """

    date: str | datetime.date | float
    control: str | Sequence[str] = ()
    human: str | None = None
    probability: str | None = None


@dataclass(frozen=True)
class Level:
    """A mean over blocks of periods: of the treated texts, less that of any control texts."""

    mean: float
    variance: float
    df: float
    own: float
    """The treated texts' mean alone."""
    periods: int
    excess: float | None = None
    """The variance of one period beyond its sampling error. A lone block cannot show it."""

    def less(self, other: Level) -> tuple[float, float, float]:
        """The difference, its standard error, and Welch's degrees of freedom."""
        total = self.variance + other.variance
        for lone, many in ((self, other), (other, self)):
            if lone.excess is None and many.excess is not None:
                # A side too short to show its own ups and downs is given those of the other.
                total += many.excess / lone.periods
                return self.mean - other.mean, total**0.5 or np.nan, min(lone.df, many.df)
        slack = self.variance**2 / self.df + other.variance**2 / other.df
        return self.mean - other.mean, total**0.5 if total else np.nan, total**2 / slack if slack else np.inf


def lags(line: Timeline, event: Event) -> pl.Series:
    """Whole periods since the event, counted from the event itself, so that none holds both sides of it."""
    moments, reach = line.rows["moment"], line.grid["period"].n_unique() + 1
    if moments.dtype.is_numeric():
        date = pl.Series([event.date]).cast(pl.Float64, strict=False)
        if date.has_nulls():
            raise TextimateError(
                f'"{line.time}" holds numbers, so the event must be one, not "{event.date}".'
            )
        found = moments.rank("dense").cast(pl.Int64) - (moments.unique() < date[0]).sum() - 1
    else:
        zone = getattr(moments.dtype, "time_zone", None)
        date = _start(line, event, zone)
        offsets = pl.Series([f"{step}{_STEPS[line.unit]}" for step in range(-reach, reach + 1)])
        # Days and longer follow the wall clock, and hours the sun.
        clock = zone if line.unit == "hour" else None
        if not clock:
            date = date.dt.replace_time_zone(None)
            moments = moments.dt.replace_time_zone(None) if zone else moments.cast(pl.Datetime)
        elif getattr(date.dtype, "time_zone", None) is None:
            date = date.dt.replace_time_zone(clock, ambiguous="earliest", non_existent="null")
        if date.has_nulls():
            raise TextimateError(f'The clock never showed "{event.date}". Give the moment of the event.')
        bounds = date.new_from_index(0, len(offsets)).dt.offset_by(offsets).dt.epoch("us")
        found = bounds.search_sorted(moments.dt.epoch("us"), side="right").cast(pl.Int64) - reach - 1
    if (found < 0).all() or (found >= 0).all():
        raise TextimateError(
            f"The event at {event.date} needs texts before and after it, but they run from "
            f"{line.rows['moment'].min()!s:.16} to {line.rows['moment'].max()!s:.16}."
        )
    return found.alias("lag")


def _start(line: Timeline, event: Event, zone: str | None) -> pl.Series:
    """The event as one date-time: in `zone` if it names its own, and otherwise on the wall clock."""
    given = str(event.date) if isinstance(event.date, np.datetime64) else event.date
    date = as_dates(pl.Series("event", [given]))
    if date.has_nulls():
        raise TextimateError("The event needs a date, such as 2024-03-01.")
    if getattr(date.dtype, "time_zone", None):
        if zone is None:
            raise TextimateError(
                f'The event names a time zone, but "{line.time}" does not. Give it by that column\'s clock.'
            )
        return date.dt.convert_time_zone(zone)
    date, moments = date.cast(pl.Datetime), line.rows["moment"]
    for unit in ("year", "quarter", "month", "day"):
        step = f"1{_STEPS[unit]}"
        if not zone and (moments.dt.truncate(step) == moments).all():
            if (start := date.dt.truncate(step)[0]) != date[0]:
                notice(
                    f'"{line.time}" gives only the {unit}, so the whole {unit} of the event counts as before '
                    f"it. To count it as after, give the event as {start:%Y-%m-%d}."
                )
            break
    return date


def controls(line: Timeline, event: Event) -> list[str]:
    known = {label_key(name): name for name in line.grid["group"].unique().sort()}
    given = [
        label_key(str(name))
        for name in (event.control if isinstance(event.control, list | tuple) else [event.control])
        if name is not None
    ]
    if given and not line.by:
        raise TextimateError("A control group needs the column of groups: give by.")
    if unknown := [name for name in given if name not in known]:
        raise TextimateError(
            f'"{line.by}" has no group "{unknown[0]}". {suggest(unknown[0], known.values())}'
        )
    if set(given) == set(known):
        raise TextimateError("Every group is a control, so none is left to compare.")
    return [known[name] for name in dict.fromkeys(given)]


def changes(rows: pl.DataFrame, control: list[str], scores: Sequence[str] = ()) -> pl.DataFrame:
    """Each group's change in `value`. With the columns `scores`, that is a human code, and is corrected.

    `placebo_p_value` tests for the same change in the middle of the time before the event.
    """
    found = []
    for group, pair in _pairs(rows, control):
        sides = [
            _level(pair.filter(side), control, scores) for side in (pl.col("lag") < 0, pl.col("lag") >= 0)
        ]
        if sides[0] is None or sides[1] is None:
            lack = f"at least {_CODED_A_BLOCK} coded texts" if scores else "texts"
            notice(
                f'"{group}" has no estimate: it needs {lack} on each side of the '
                f"event{', and so does the control' * bool(control)}."
            )
            continue
        (before, after), earlier = (sides[0], sides[1]), pair.filter(pl.col("lag") < 0)
        middle = earlier["lag"].unique().median()
        first, second = (
            _level(earlier.filter(half), control, scores)
            for half in (pl.col("lag") <= middle, pl.col("lag") > middle)
        )
        tests = [after.less(before), second.less(first) if first and second else (np.nan,) * 3]
        table = estimate_table([group] * 2, *np.array(tests).T)
        if before.excess is None and after.excess is None:
            notice(
                f'"{group}" has one block of periods on each side of the event, so its interval ignores '
                "ordinary ups and downs."
            )
        found.append(
            table[0].with_columns(before=before.own, after=after.own, placebo_p_value=table["p_value"][1:])
        )
    return pl.concat(found) if found else pl.DataFrame()


def leads_and_lags(rows: pl.DataFrame, control: list[str]) -> pl.DataFrame:
    """Each period against the baseline. Intervals allow for how much the earlier periods varied."""
    found = []
    for group, pair in _pairs(rows, control):
        baseline = _level(pair.filter(pl.col("lag") < 0), control, ())
        if baseline is not None:
            means = group_means(
                _balanced(pair, "lag", control), "value", ["lag", "treated"], weights="weight"
            )
            gaps = _gaps(means, "lag", control)
            earlier = gaps.filter(pl.col("lag") < 0)
            extra = earlier.select(
                (pl.col("gap").var() - pl.col("variance").mean()).clip(0).fill_null(0)
            ).item()
            errors = np.sqrt(gaps["variance"].to_numpy() + extra + baseline.variance)
            table = estimate_table(
                [group] * gaps.height,
                gaps["gap"].to_numpy() - baseline.mean,
                errors,
                max(earlier.height - 1, 3),
            )
            found.append(table.insert_column(1, gaps["lag"]))
    return pl.concat(found) if found else pl.DataFrame()


def _pairs(rows: pl.DataFrame, control: list[str]) -> list[tuple[str, pl.DataFrame]]:
    """Each group's rows with those of the control, in the periods where both have texts."""
    group, rows = pl.col("group"), rows.drop("text", "moment").filter(pl.col("weight") > 0)
    sides = rows.group_by("group").agg(sides=(pl.col("lag") < 0).n_unique())
    lasting = [name for name in control if name in sides.filter(sides=2)["group"].to_list()]
    if lasting and (lost := [name for name in control if name not in lasting]):
        notice(f"These controls lack texts on one side of the event, and were left out: {', '.join(lost)}.")
    rows = rows.with_columns(usual=pl.col("weight").sum().over("group"))
    return [
        (
            name,
            rows.filter(group.is_in([name, *lasting]))
            .with_columns(treated=group == name)
            .filter(pl.col("treated").n_unique().over("lag") == 1 + bool(control)),
        )
        for name in rows["group"].unique().sort()
        if name not in control
    ]


def _balanced(rows: pl.DataFrame, key: str, control: list[str]) -> pl.DataFrame:
    """Each control keeps its usual share, or a shift in their volumes would pass for a change."""
    if len(control) < 2:
        return rows
    weight = pl.col("weight")
    return rows.with_columns(weight=weight * pl.col("usual") / weight.sum().over(key, "group"))


def _gaps(means: pl.DataFrame, key: str, control: list[str]) -> pl.DataFrame:
    sign, mean = pl.col("treated").cast(pl.Int8) * 2 - 1, pl.col("estimate")
    return (
        means.filter(pl.col("std_error").count().over(key) == 1 + bool(control))
        .group_by(key)
        .agg(
            gap=(sign * mean).sum(),
            variance=(pl.col("std_error") ** 2).sum(),
            size=1 / (1 / pl.col("n")).sum(),
            own=mean.filter("treated").first(),
        )
        .sort(key)
    )


def _level(rows: pl.DataFrame, control: list[str], scores: Sequence[str]) -> Level | None:
    """From as many blocks as the texts allow, each weighted by its size."""
    periods = rows["lag"].n_unique()
    for count in range(min(_BLOCKS, periods), 0, -1):
        rows = rows.with_columns(block=(pl.col("lag").rank("dense") - 1) * count // periods)
        fewest = rows.group_by("block", "treated").agg(pl.col("value").count())["value"]
        if (fewest >= (_CODED_A_BLOCK if scores else 2)).all():
            break
    else:
        return None
    chances = "probability" if "probability" in rows.columns else None
    measured = Measured(rows[list(scores)], chances) if scores else None
    gaps = _gaps(
        group_means(
            _balanced(rows, "block", control),
            "value",
            ["block", "treated"],
            weights="weight",
            measured=measured,
        ),
        "block",
        control,
    )
    if not gaps.height:
        return None
    gap, variance, size, own = gaps["gap", "variance", "size", "own"].to_numpy().T
    shares = size / size.sum()
    mean, sampling = shares @ gap, shares**2 @ variance
    if len(gap) == 1:
        return Level(mean, sampling, fewest.to_numpy().min() - 1, shares @ own, periods)
    between = (shares**2 / (1 - shares)) @ (gap - mean) ** 2
    df, excess = max(1 / (shares @ shares) - 1, 1), max(between - sampling, 0) * periods
    return Level(mean, max(between, sampling), df, shares @ own, periods, excess)
