"""The rows of a tracking study, and their group-by-period panel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Frame, as_frame, as_texts, column
from textimate.core.labels import label_key, tidy_labels
from textimate.core.notices import collected_notices, count_of, notice
from textimate.files.dates import as_dates
from textimate.files.numbers import as_numbers
from textimate.stats.means import group_means
from textimate.studies.breakdown import breakdown
from textimate.studies.periods import Period, every_period, periods

EVERYONE = "all"
CELL = ["group", "period"]


@dataclass(frozen=True)
class Timeline:
    rows: pl.DataFrame
    """`group`, `period`, `moment`, `text` and `weight` of the rows that have the first four."""
    kept: pl.Series
    """Which rows of the data those are."""
    grid: pl.DataFrame
    """Every group in every period."""
    unit: str
    time: str
    by: str | None

    def with_values(self, values: pl.Series) -> pl.DataFrame:
        return self.rows.with_columns(value=values.filter(self.kept))


def timeline(
    data: pl.DataFrame, text: str, time: str, by: str | None, period: Period, zone: str | None
) -> Timeline:
    moments, texts = _moments(column(data, time), zone), as_texts(column(data, text))
    parts = breakdown(data.with_columns(moments), by=by, time=time, period=period)
    assert parts.periods is not None
    starts, every = parts.periods, every_period(parts.periods, parts.period_name)
    if parts.period_name == "hour" and getattr(moments.dtype, "time_zone", None):
        # When the clocks change, an hour of the wall clock comes twice or never.
        starts = moments.dt.truncate("1h")
        every = pl.select(
            period=pl.datetime_range(pl.lit(starts).min(), pl.lit(starts).max(), "1h")
        ).to_series()
    groups = (
        pl.repeat(EVERYONE, data.height, dtype=pl.Enum([EVERYONE]), eager=True)
        if parts.groups is None
        else parts.groups
    )
    rows = pl.DataFrame({"group": groups, "period": starts, "moment": moments, "text": texts})
    kept = rows.select(pl.all_horizontal(pl.all().is_not_null())).to_series()
    if not kept.any():
        raise TextimateError(f'No row has both a text and a "{time}".')
    if texts.has_nulls():
        notice(f"Tracking leaves out {count_of(texts.null_count(), 'row')} without a text.")
    rows = rows.filter(kept).with_columns(weight=1.0)
    grid = rows.select(pl.col("group").unique().sort()).join(every.to_frame(), how="cross").sort(CELL)
    return Timeline(rows, kept, grid, parts.period_name, time, by)


def panel(line: Timeline, values: pl.Series) -> pl.DataFrame:
    """An empty period has a volume and a sum of 0, and no mean."""
    rows = line.with_values(values)
    means = group_means(rows, "value", CELL, weights="weight")
    table = line.grid.join(rows.group_by(CELL).len("volume"), on=CELL, how="left").join(
        means, on=CELL, how="left"
    )
    volume, mean = pl.col("volume"), pl.col("estimate")
    table = table.sort(CELL).with_columns(pl.col("volume", "n").fill_null(0).cast(pl.Int64))
    table = table.with_columns(
        sum=pl.when(volume == 0).then(0.0).otherwise(mean * pl.col("n")),
        attention=(volume / (volume.sum().over("period") if line.by else volume.mean())).fill_nan(None),
    )
    table = table.with_columns(
        tone_x_attention=pl.when(volume > 0).then(mean).otherwise(0) * pl.col("attention")
    )
    return table.select(pl.lit(values.name).alias("score"), pl.all())


def with_index(
    table: pl.DataFrame, line: Timeline, values: pl.Series, sources: pl.Series | None
) -> pl.DataFrame:
    """Each source's share of texts over its own spread, averaged over sources, with a mean of 100.

    This is the recipe of Baker, Bloom and Davis (2016).
    """
    if (values < 0).any():
        raise TextimateError(f'An index needs a share or a count, but "{values.name}" has negative values.')
    rows = line.with_values(values).with_columns(
        source=0 if sources is None else tidy_labels(sources).filter(line.kept)
    )
    if unknown := rows["source"].null_count():
        notice(f"The index leaves out {count_of(unknown, 'text')} without a source.")
    shares = group_means(rows.drop_nulls("source"), "value", ["source", *CELL], weights="weight")
    share = pl.col("estimate")
    shares = shares.with_columns(spread=share.std().over("source", "group").fill_null(0))
    if flat := shares.filter(spread=0).n_unique(["source", "group"]):
        notice(
            f'The index of "{values.name}" leaves out {count_of(flat, "series", "series")} whose share '
            "never varies."
        )
    shares = shares.filter(pl.col("spread") > 0)
    is_short = pl.len().over("source", "group") < pl.col("period").n_unique().over("group")
    if short := shares.filter(is_short)["source"].n_unique():
        notice(
            f"The index averages the sources present, and some periods lack {count_of(short, 'source')}. "
            "It can jump where one enters or leaves."
        )
    index = shares.group_by(CELL).agg(index=(share / pl.col("spread")).mean())
    index = index.with_columns(index=100 * pl.col("index") / pl.col("index").mean().over("group"))
    return table.join(index, on=CELL, how="left", maintain_order="left")


def fundamentals_by_cell(given: Sequence[str] | Frame, data: pl.DataFrame, line: Timeline) -> pl.DataFrame:
    """The mean of each in each cell of the grid: from columns of the data, or from a table of their own."""
    if isinstance(given, str | list | tuple):
        keys, source = line.rows[CELL], data.filter(line.kept)
        names = [given] if isinstance(given, str) else list(given)
    else:
        source = as_frame(given)
        moments, zone = (
            column(source, line.time, "the fundamentals"),
            getattr(line.rows["moment"].dtype, "time_zone", None),
        )
        if line.rows["period"].dtype.is_temporal():
            moments = periods(_moments(moments, zone, naive=zone), line.unit)[0]  # type: ignore[arg-type]
            moments = (
                moments.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
                if line.unit == "hour"
                else moments
            )
        keys = moments.cast(line.grid["period"].dtype).alias("period").to_frame()
        if line.by in source.columns:
            known = {label_key(name): name for name in line.grid["group"].unique()}
            labels = [known.get(label_key(label or "")) for label in source[line.by or ""].cast(pl.String)]
            keys = keys.with_columns(group=pl.Series(labels, dtype=line.grid["group"].dtype))
        names = [name for name in source.columns if name not in (line.time, line.by)]
    if not names or (set(names) & {*CELL, "estimate"}):
        raise TextimateError("Give at least one fundamental, and call none group, period or estimate.")
    values = keys.with_columns(as_numbers(column(source, name)).cast(pl.Float64) for name in names)
    return line.grid.join(
        values.group_by(keys.columns).mean(), on=keys.columns, how="left", maintain_order="left"
    )


def with_residuals(table: pl.DataFrame, fundamentals: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The panel with `unexplained`, and the slopes on the fundamentals, which allow each group its level."""
    from textimate.validation.regression import regress

    names = fundamentals.columns[2:]
    plain = {name: f"x{number}" for number, name in enumerate(names)}
    cells = fundamentals.rename(plain).with_columns(table["estimate"], step=pl.col("period").rank("dense"))
    if not (usable := cells.drop_nulls().height):
        raise TextimateError("No period with texts has all the fundamentals. Check their dates and groups.")
    if usable < table["estimate"].count():
        notice(
            f"Only {usable:,} of {table['estimate'].count():,} periods with texts have all the fundamentals."
        )
    with collected_notices():
        fit = regress(f"estimate ~ {' + '.join(plain.values())} | group", cells, time="step")
    for caution in fit.cautions:
        notice(f"Fundamentals: {caution}".replace('"step"', "The series"))
    explained = cells[list(plain.values())].to_numpy() @ np.nan_to_num(fit.estimates.values)
    table = table.with_columns(unexplained=(table["estimate"] - pl.Series(explained)).fill_nan(None))
    rest = pl.col("unexplained")
    slopes = (
        fit.tidy()
        .with_columns(term=pl.Series(names))
        .select(pl.lit(table["score"][0]).alias("score"), pl.all())
    )
    return table.with_columns(unexplained=rest - rest.mean().over("group")), slopes


def _moments(times: pl.Series, zone: str | None, naive: str | None = "UTC") -> pl.Series:
    """In `zone`, with times that name no zone taken as `naive`. Small numbers, such as waves, stay."""
    if times.dtype in (pl.String, pl.Enum, pl.Categorical):
        waves = (cells := as_texts(times)).str.strip_chars().cast(pl.Int64, strict=False)
        times = waves if cells.count() == waves.count() and (waves.abs() < 1_000).all() else times
    if times.dtype.is_numeric() and (times.abs() < 1_000).all():
        return times
    moments = as_dates(times).alias(times.name)
    if zone is None:
        return moments
    try:
        pl.Series(dtype=pl.Datetime).dt.replace_time_zone(zone)
        if getattr(moments.dtype, "time_zone", None) is None:
            # pandas and spreadsheets keep a date as its midnight, which must not slip to the day before.
            if (moments.dt.truncate("1d") == moments).all():
                return moments.dt.date()
            moments = moments.dt.replace_time_zone(naive, ambiguous="earliest", non_existent="null")
            if naive != zone:
                notice(
                    f'The times in "{times.name}" name no zone, so they were taken as UTC and '
                    f"moved to {zone}."
                )
        return moments.dt.convert_time_zone(zone)
    except pl.exceptions.PolarsError as error:
        raise TextimateError(f'"{zone}" is no time zone. Give a name such as America/New_York.') from error
