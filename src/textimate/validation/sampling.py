"""Draw texts for people to code, and record every text's chance of being drawn."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl

from textimate.core.contract import DEFAULT_SEED, Transformer
from textimate.core.crossfit import honest_scores, in_sample_column
from textimate.core.disk import PathLike
from textimate.core.errors import TextimateError, check_choice
from textimate.core.frames import Array, Frame, as_frame, as_texts, column, like
from textimate.core.labels import label_key
from textimate.core.notices import count_of, notice
from textimate.core.results import Result, keeps_frame_kind
from textimate.core.sections import Section
from textimate.stats.bootstrap import check_seed
from textimate.validation import waves
from textimate.validation.codebook import Code, Codes, as_codes, codebook_of
from textimate.validation.draws import assign_coders, draw_wave, unsure_sizes
from textimate.validation.groupings import Period, groupings, names_in
from textimate.validation.sheets import SETTLED, blank_sheet, refuse_existing, write_sheet

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Allocation = Literal["equal", "proportional"]
_ID_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"  # No vowels and no digits: an id is never a word, a number or a date.


@dataclass(frozen=True)
class Sample(Result):
    """One wave of texts to code. `data` is the whole table with its record of the draw: keep it."""

    wave: int
    method: str
    strata: pl.DataFrame
    codebook: Sequence[Code]
    sheets: Mapping[str, pl.DataFrame] = field(repr=False)
    """By coder, the blind and shuffled rows to code."""
    recorded: pl.DataFrame = field(repr=False)
    source: Frame = field(repr=False)

    @property
    def data(self) -> Frame:
        """Every row, with `p_coded`, and the `coding_wave` and `coding_id` of those drawn."""
        return like(self.recorded, self.source)

    def write_sheets(self, folder: PathLike) -> list[Path]:
        """Write a workbook for each coder. A sheet that is already there is never replaced."""
        paths = [Path(folder).expanduser() / f"{coder}_wave{self.wave}.xlsx" for coder in self.sheets]
        refuse_existing(paths)
        for sheet, path in zip(self.sheets.values(), paths, strict=True):
            write_sheet(sheet, self.codebook, path)
        return paths

    def tidy(self) -> pl.DataFrame:
        return self.strata

    def files(self) -> dict[str, pl.DataFrame]:
        return {"sample.csv": self.recorded}

    def sections(self) -> list[Section]:
        drawn, texts = self.strata["drawn"].sum(), self.strata["texts"].sum()
        loads = ", ".join(f"{coder} ({sheet.height:,})" for coder, sheet in self.sheets.items())
        finding = f"Wave {self.wave} drew {drawn:,} of {texts:,} texts. Texts to code: {loads}."
        alone = ["With one coder, the reliability of the codes cannot be measured."] * (len(self.sheets) == 1)
        return [Section("Sample", finding, [self._chart], {"The draw": self.strata}, [self.method, *alone])]

    def _chart(self) -> Figure:
        from textimate.core.charts import bar_chart

        shown = self.strata.head(40)
        return bar_chart(shown["stratum"].to_list(), shown["drawn"].to_list(), "Texts drawn")


@keeps_frame_kind
def sample(
    data: Frame,
    n: int,
    *,
    text: str,
    by: str | Sequence[str] | None = None,
    time: str | None = None,
    period: Period = "auto",
    allocation: Allocation = "equal",
    unsure: str | Sequence[str] | Transformer | None = None,
    codes: Codes = "code",
    coders: int | Sequence[str] = 1,
    overlap: float = 0.2,
    seed: int = DEFAULT_SEED,
) -> Sample:
    """Draw `n` texts at random for coding. On a table that an earlier draw returned, draw the next wave.

    `by` and `time` stratify the draw, with the same number from each stratum or in proportion to its size.
    `unsure` names columns of probabilities, or a measure that gives them, and favours texts near 0.5.
    `overlap` is the share of the texts, or their number, that all `coders` get.
    """
    check_choice("allocation", allocation, Allocation)
    check_seed(seed)
    frame = as_frame(data)
    texts, codebook, names = as_texts(column(frame, text)), codebook_of(codes), _coder_names(coders)
    wave, codable = waves.next_wave(frame), texts.is_not_null().to_numpy()
    undrawn = codable & (waves.drawn_in(frame) == 0)
    _check_size(n, codable, undrawn)

    labels = _strata(frame, groupings(frame, by, time, period))
    strata = np.where(codable, labels.to_physical().to_numpy().astype(np.int64) + 1, 0)
    sizes = 1 / np.bincount(strata)[strata] if allocation == "equal" else np.ones(frame.height)
    if unsure is not None:
        sizes = sizes * unsure_sizes(_probabilities(frame, texts, unsure), strata)
    random = np.random.default_rng([seed, wave])
    rows, chances = draw_wave(sizes, strata, undrawn, n, random)

    ids = _text_ids(texts, rows)
    recorded = waves.record_wave(frame, rows, ids, np.where(codable, chances, np.nan))
    assigned = assign_coders(n, len(names), _shared(n, overlap), random)
    sheets = {}
    for coder, theirs in zip(names, assigned.T, strict=True):
        order = random.permutation(np.flatnonzero(theirs))
        sheets[coder] = blank_sheet(ids.gather(order), texts.gather(rows[order]), codebook, coder)
    method = _method([*names_in(by), *names_in(time)], allocation, unsure is not None, seed)
    summary = _summary(recorded.filter(codable), labels.filter(codable), wave)
    return Sample(wave, method, summary, codebook, sheets, recorded, data)


def as_first_wave(data: Frame, *, text: str, coded: str, probability: str | None = None) -> Frame:
    """Record a random sample that was drawn elsewhere, so that `sample` can add a wave to it.

    The rows with a value in `coded` are the sample. Without `probability` it counts as a simple random one.
    """
    frame = as_frame(data)
    if waves.wave_count(frame):
        raise TextimateError("This table already records its waves. Draw the next one from it as it is.")
    texts = as_texts(column(frame, text))
    codable = texts.is_not_null().to_numpy()
    rows = np.flatnonzero(as_codes(column(frame, coded)).is_not_null().to_numpy() & codable)
    name = probability or (waves.PROBABILITY if waves.PROBABILITY in frame.columns else None)
    chances = (
        waves.chances_in(frame, name) if name else np.full(frame.height, len(rows) / max(1, codable.sum()))
    )
    if not len(rows) or np.isnan(chances[codable]).any():
        raise TextimateError(f'An earlier sample needs codes in "{coded}", and a probability for every text.')
    frame = frame.drop(waves.PROBABILITY, strict=False)
    waves.next_wave(frame)
    return like(
        waves.record_wave(frame, rows, _text_ids(texts, rows), np.where(codable, chances, np.nan)), data
    )


def _check_size(n: int, codable: Array, undrawn: Array) -> None:
    if not isinstance(n, int | np.integer) or not 0 < n <= undrawn.sum():
        raise TextimateError(
            f"Cannot draw {n} texts: the number must be a whole one from 1 to the {undrawn.sum():,} that are "
            "not blank and not yet drawn."
        )
    if blank := int((~codable).sum()):
        notice(
            f"{count_of(blank, 'row')} with no text cannot be drawn, so {waves.PROBABILITY} is empty there."
        )


def _strata(frame: pl.DataFrame, groups: Mapping[str, pl.Series]) -> pl.Series:
    if not groups:
        return pl.repeat("all texts", frame.height, dtype=pl.Enum(["all texts"]), eager=True)
    parts = pl.DataFrame({f"part_{number}": labels for number, labels in enumerate(groups.values())})
    joined = pl.concat_str(pl.all().cast(pl.String), separator=", ")
    order = parts.unique().sort(parts.columns).select(joined).to_series().unique(maintain_order=True)
    return parts.select(joined.cast(pl.Enum(order))).to_series()


def _probabilities(frame: pl.DataFrame, texts: pl.Series, unsure: str | Sequence[str] | Transformer) -> Array:
    if isinstance(unsure, str | Sequence):
        scores = pl.DataFrame([column(frame, name) for name in names_in(unsure)])
        for name in scores.columns:
            if (
                in_sample_column(name) in frame.columns
                and frame[in_sample_column(name)].cast(pl.Boolean).any()
            ):
                raise TextimateError(
                    f'"{name}" holds a model\'s scores of its own training texts, which would distort the '
                    "probabilities. Give the classifier itself instead of the column."
                )
    else:
        scores = honest_scores(unsure, texts).select(pl.selectors.numeric())
    values = scores.cast(pl.Float64, strict=False).to_numpy()
    if ((values < 0) | (values > 1)).any() or not ((values > 0) & (values < 1)).any():
        raise TextimateError(
            "To favour unsure texts, the measure must give probabilities between 0 and 1. To draw more of a "
            "rare label or of some range of scores, stratify by that column instead."
        )
    return values


def _coder_names(coders: int | Sequence[str]) -> list[str]:
    numbered = isinstance(coders, int)
    names = [f"coder{i + 1}" for i in range(coders)] if isinstance(coders, int) else names_in(coders)
    keys = {label_key(name) for name in names} - {SETTLED}
    if not names or len(keys) < len(names) or not all(re.fullmatch(r"\w[\w .'-]{0,59}", n) for n in names):
        raise TextimateError(
            "There must be at least one coder."
            if numbered
            else f'Coders need distinct names of letters, digits and spaces, other than "{SETTLED}".'
        )
    return names


def _shared(n: int, overlap: float) -> int:
    if not 0 <= overlap <= max(1, n) or (overlap > 1 and overlap % 1):
        raise TextimateError(
            f"overlap must be a share from 0 to 1 or a number of texts up to {n}, not {overlap}."
        )
    return math.ceil(round(overlap * n, 6)) if overlap <= 1 else int(overlap)


def _text_ids(texts: pl.Series, rows: Array) -> pl.Series:
    """A user's own ids may reveal the arm. These reveal nothing, and differ from study to study."""

    def text_id(row: int, text: str) -> str:
        digest = blake2b(f"{row} {text}".encode(), digest_size=10).digest()
        return "".join(_ID_LETTERS[byte % len(_ID_LETTERS)] for byte in digest)

    return pl.Series([text_id(row, text) for row, text in zip(rows, texts.gather(rows), strict=True)])


def _summary(recorded: pl.DataFrame, strata: pl.Series, wave: int) -> pl.DataFrame:
    drawn, chance = pl.col(waves.WAVE), pl.col(waves.PROBABILITY)
    return (
        recorded.select(drawn, chance, stratum=strata)
        .group_by("stratum")
        .agg(
            texts=pl.len(),
            drawn=(drawn == wave).sum(),
            drawn_in_all=drawn.count(),
            lowest_probability=chance.min(),
            highest_probability=chance.max(),
        )
        .sort("stratum")
        .cast({"stratum": pl.String})
    )


def _method(strata: Sequence[str], allocation: Allocation, unsure: bool, seed: int) -> str:
    how = "equal numbers from" if allocation == "equal" else "numbers in proportion to"
    steps = [f", with {how} the strata of {' and '.join(strata)}"] if strata else []
    steps += [", favouring texts on which the measure was unsure"] * unsure
    floor = " No text's chance was under a fifth of the mean." if steps else ""
    return (
        f"Texts were drawn at random without replacement (seed {seed}){''.join(steps)}.{floor} "
        "Coders see the texts alone, each in an order of their own."
    )
