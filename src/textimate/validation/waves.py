"""The record that a table keeps of its random draws, and the chance of being coded that follows from it."""

from __future__ import annotations

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array, column
from textimate.core.notices import count_of, notice

PROBABILITY = "p_coded"
WAVE = "coding_wave"
TEXT_ID = "coding_id"


def wave_column(wave: int) -> str:
    """The column with each row's chance of being drawn in this wave, and not in an earlier one."""
    return f"p_wave_{wave}"


def wave_count(data: pl.DataFrame) -> int:
    """How many waves `sample` has drawn from this table."""
    waves = 0
    while WAVE in data.columns and wave_column(waves + 1) in data.columns:
        waves += 1
    return waves


def wave_chances(data: pl.DataFrame) -> Array:
    """(rows, waves) chances, which add up along a row to its chance of having been drawn. NaN: no text."""
    chances = [chances_in(data, wave_column(wave + 1)) for wave in range(wave_count(data))]
    return np.column_stack(chances) if chances else np.empty((data.height, 0))


def drawn_in(data: pl.DataFrame) -> Array:
    """The wave that drew each row, or 0."""
    if not wave_count(data):
        return np.zeros(data.height, dtype=np.int64)
    return column(data, WAVE).cast(pl.Int64).fill_null(0).to_numpy()


def next_wave(data: pl.DataFrame) -> int:
    """The number of the next wave, once it is clear that recording it overwrites nothing."""
    wave = wave_count(data) + 1
    new = [wave_column(wave), *((PROBABILITY, WAVE, TEXT_ID) if wave == 1 else ())]
    if taken := [name for name in new if name in data.columns]:
        raise TextimateError(
            f'The table has a column "{taken[0]}", but no full record of an earlier draw. Rename the column, '
            "or declare the earlier sample with tx.as_first_wave (on the command line, --earlier)."
        )
    return wave


def record_wave(data: pl.DataFrame, rows: Array, ids: pl.Series, chances: Array) -> pl.DataFrame:
    """Add a wave that drew `rows`. `chances` are those of a row that no earlier wave had drawn."""
    wave, drawn = wave_count(data) + 1, drawn_in(data).copy()
    drawn[rows] = wave
    before = np.nansum(wave_chances(data), axis=1)
    now = np.maximum(1 - before, 0) * chances
    # An earlier `p_coded` already allows for the nonresponse in its waves.
    answered = np.nan_to_num(chances_in(data, PROBABILITY)) if wave > 1 else before
    known = column(data, TEXT_ID) if wave > 1 else pl.repeat(None, data.height, eager=True)
    return data.with_columns(
        known.cast(pl.String).clone().scatter(rows, ids).alias(TEXT_ID),
        pl.Series(WAVE, drawn).replace(0, None),
        pl.Series(PROBABILITY, np.minimum(answered + now, 1), nan_to_null=True),
        pl.Series(wave_column(wave), now, nan_to_null=True),
    )


def response(data: pl.DataFrame, coded: Array) -> pl.DataFrame:
    """For each wave, how many texts were drawn and how many of those were coded."""
    waves, drawn = wave_count(data), drawn_in(data)
    asked, done = (np.bincount(rows, minlength=waves + 1)[1 : waves + 1] for rows in (drawn, drawn[coded]))
    rate = done / np.maximum(asked, 1)
    return pl.DataFrame({"wave": np.arange(1, waves + 1), "drawn": asked, "coded": done, "response": rate})


def answered_chances(data: pl.DataFrame, coded: Array) -> Array:
    """Each row's chance of being drawn and then coded: every wave's chance times its response rate."""
    chances = wave_chances(data)
    total = np.nan_to_num(chances) @ response(data, coded)["response"].to_numpy()
    return np.where(total > 0, np.minimum(total, 1), np.nan)


def coding_probability(
    data: pl.DataFrame, probability: str | None, coded: Array
) -> tuple[Array | None, Array]:
    """Each row's chance of being coded (None if nothing records it), and the codes that came by that chance.

    In a table from `sample`, the chance allows for drawn texts left uncoded, and handpicked codes are set
    aside. Otherwise it is the `probability` column as it stands.
    """
    if not wave_count(data) or probability not in (None, PROBABILITY):
        return (None if probability is None else chances_in(data, probability)), coded
    drawn = drawn_in(data) > 0
    if handpicked := int((coded & ~drawn).sum()):
        notice(
            f"The codes of {count_of(handpicked, 'text')} were set aside, because no random draw chose those "
            "texts. Such codes may train a measure, but cannot check or correct one."
        )
    if unanswered := int((drawn & ~coded).sum()):
        notice(
            f"Nonresponse: {unanswered:,} of the {drawn.sum():,} texts drawn for coding have no code. Each "
            "wave's probabilities were scaled by its response rate, as if texts were skipped at random."
        )
    return answered_chances(data, coded), coded & drawn


def chances_in(data: pl.DataFrame, name: str) -> Array:
    """A column of probabilities, with NaN for a missing one."""
    values = column(data, name)
    if not values.dtype.is_numeric() or not values.drop_nulls().is_between(0, 1).all():
        raise TextimateError(
            f'"{name}" must hold probabilities from 0 to 1. If it holds sampling weights, give 1 / weight.'
        )
    return values.cast(pl.Float64).to_numpy()
