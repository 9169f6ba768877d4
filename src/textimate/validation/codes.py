"""Read filled coding sheets back into the table that they were drawn from."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from textimate.core.contract import DEFAULT_SEED
from textimate.core.disk import PathLike
from textimate.core.errors import TextimateError, suggest
from textimate.core.frames import Frame, as_frame, as_texts, column, like
from textimate.core.labels import tidy_labels
from textimate.core.notices import count_of, notice
from textimate.core.results import Result, keeps_frame_kind
from textimate.core.sections import Section
from textimate.stats.bootstrap import DRAWS
from textimate.validation import waves
from textimate.validation.agreement import CoderTable, Reliability, assess, codes_given
from textimate.validation.codebook import Code, Codes, as_codes, codebook_of
from textimate.validation.sheets import (
    CODER,
    GIVEN,
    NOTES,
    SETTLED,
    TEXT,
    FilledSheet,
    blank_sheet,
    read_sheets,
    refuse_existing,
    respelled,
    write_sheet,
)


@dataclass(frozen=True)
class Coded(Result):
    """The table with its human codes, and how the coding went."""

    summary: pl.DataFrame
    response: pl.DataFrame
    reliability: Mapping[str, Reliability]
    """By code, for those that two coders gave to some text."""
    codebook: Sequence[Code]
    remarks: pl.DataFrame = field(repr=False)
    unsettled: pl.DataFrame = field(repr=False)
    """A coding sheet of the texts on which the coders are tied."""
    sheets: Sequence[Path] = field(repr=False)
    merged: pl.DataFrame = field(repr=False)
    source: Frame = field(repr=False)

    @property
    def data(self) -> Frame:
        """Every row, with a column for each code and for each coder's answers, null where not coded."""
        return like(self.merged, self.source)

    def write_disagreements(self, path: PathLike) -> None:
        """Write the tied texts as a sheet. Filled and read with the others, its codes overrule theirs."""
        refuse_existing([Path(path).expanduser()])
        write_sheet(self.unsettled, self.codebook, path)

    def tidy(self) -> pl.DataFrame:
        return self.summary

    def files(self) -> dict[str, pl.DataFrame]:
        return {"coded.csv": self.merged}

    def sections(self) -> list[Section]:
        counts = ", ".join(f"{coded:,} for {code}" for code, coded in self.summary["code", "coded"].rows())
        finding = f"Read {count_of(len(self.sheets), 'sheet')}. Texts coded: {counts}."
        tables = {"Codes": self.summary, "Response by wave": self.response, "Coders' notes": self.remarks}
        cautions = [
            f"No text has two codes for {code.name}, so its reliability is unknown."
            for code in self.codebook
            if code.name not in self.reliability
        ]
        notes = ["A text's code is the settled one, or else the majority's label or the mean rating."]
        if self.unsettled.height:
            notes.append(
                f"The coders are tied on {count_of(self.unsettled.height, 'text')}. Until a tie is "
                "settled, the text has one of the tied labels, drawn at random: leaving it out would drop "
                "the hardest texts."
            )
        shown = {caption: table for caption, table in tables.items() if table.height}
        parts = [section for found in self.reliability.values() for section in found.sections()]
        return [Section("Human codes", finding, tables=shown, notes=notes, cautions=cautions), *parts]


@keeps_frame_kind
def read_codes(
    data: Frame,
    sheets: PathLike | Sequence[PathLike],
    *,
    text: str,
    codes: Codes | None = None,
    id: str = waves.TEXT_ID,
    seed: int = DEFAULT_SEED,
) -> Coded:
    """Merge filled sheets, given as files or folders, into the table that `sample` returned.

    Rows are matched by `id`, so sheets may be sorted. Labels are checked against the sheets' codebook, or
    against `codes`. Codes from earlier waves are kept, and `p_coded` is brought up to date.
    """
    frame, filled = as_frame(data), read_sheets(sheets, id)
    texts, ids = as_texts(column(frame, text)), column(frame, id).cast(pl.String)
    codebook = codebook_of(codes) if codes else _codebook(filled, id)
    rows = pl.concat([_matched(sheet, codebook, id, ids, texts) for sheet in filled])
    rows = rows.with_columns(tidy_labels(rows[CODER]))

    about, summary, found, ties = pl.DataFrame({"item": ids, "text": texts}), [], {}, []
    for number, code in enumerate(codebook):
        frame = _with_coder_columns(frame, code, _answers(rows, f"answer_{number}", code), ids)
        frame, table, tied = _with_consensus(frame, code, seed)
        coders = np.isfinite(table.codes).sum(axis=1)
        if (coders > 1).any():
            coded = dataclasses.replace(table, codes=table.codes[coders > 0])
            found[code.name] = assess(coded, about.filter(coders > 0), code.name, DRAWS, seed)
        alpha = found[code.name].alpha if code.name in found else None
        counts = {"coded": frame[code.name].count(), "coded_twice": (coders > 1).sum(), "tied": tied.sum()}
        summary.append({"code": code.name, **counts, "alpha": alpha})
        ties.append(pl.when(tied).then(f"{code.name} (" + codes_given(table) + ")"))

    frame, response = _with_probability(frame, codebook)
    disputes = about.with_columns(pl.concat_str(ties, separator="\n", ignore_nulls=True).alias(GIVEN))
    disputes = disputes.filter(pl.col(GIVEN) != "").sort("item")
    unsettled = blank_sheet(disputes["item"], disputes["text"], codebook, SETTLED).insert_column(
        2, disputes[GIVEN]
    )
    remarks = rows.filter(pl.col(NOTES).str.strip_chars() != "")
    remarks = about[remarks["row"]].hstack(remarks[CODER, NOTES])
    paths = [sheet.path for sheet in filled]
    return Coded(pl.DataFrame(summary), response, found, codebook, remarks, unsettled, paths, frame, data)


def coder_columns(data: pl.DataFrame, code: str) -> dict[str, str]:
    """By coder, the columns in which `read_codes` keeps each one's own answers."""
    prefix = _coder_column(code, "")
    return {name.removeprefix(prefix): name for name in data.columns if name.startswith(prefix)}


def _coder_column(code: str, coder: str) -> str:
    return f"{code}_{SETTLED}" if coder == SETTLED else f"{code}_coder_{coder}"


def _codebook(sheets: Sequence[FilledSheet], id: str) -> list[Code]:
    known: dict[str, Code] = {}
    for code in (code for sheet in sheets for code in sheet.codebook):
        first = known.setdefault(code.name, code)
        known[code.name] = dataclasses.replace(first, labels=tuple(dict.fromkeys(first.labels + code.labels)))
    if known:
        return list(known.values())
    names = dict.fromkeys(name for sheet in sheets for name in sheet.rows.columns)
    fixed = (id, TEXT, NOTES, CODER, GIVEN)
    if codes := [Code(name) for name in names if name not in fixed and not name.startswith(f"{TEXT}, part")]:
        return codes
    raise TextimateError(f"The sheets hold no column of codes besides {', '.join(names)}.")


def _matched(
    sheet: FilledSheet, codebook: Sequence[Code], id: str, ids: pl.Series, texts: pl.Series
) -> pl.DataFrame:
    """The rows of a sheet that hold an answer or a note, each with its row in the data."""
    given = respelled(sheet.rows, [code.name for code in codebook])
    if not any(code.name in given.columns for code in codebook):
        raise TextimateError(f'{sheet.path.name} has no column "{codebook[0].name}". Put its heading back.')
    names = {f"answer_{number}": code.name for number, code in enumerate(codebook)} | {NOTES: NOTES}
    wanted = names | {"id": id, TEXT: TEXT, CODER: CODER}
    nothing = pl.repeat(None, given.height, eager=True)
    rows = pl.DataFrame(
        {new: given.get_column(old, default=nothing).cast(pl.String) for new, old in wanted.items()}
    )
    rows = rows.filter(pl.any_horizontal(pl.col(*names).str.strip_chars() != ""))
    key = pl.col("id").str.strip_chars()
    key = key.str.to_uppercase() if id == waves.TEXT_ID else key
    known = (
        pl.DataFrame({"id": ids, "original": texts}).with_row_index("row").drop_nulls("id").with_columns(key)
    )
    if known["id"].is_duplicated().any():
        raise TextimateError(f'"{id}" does not tell the rows of the data apart: some of its values repeat.')
    rows = rows.with_columns(key).join(known, on="id", how="left", maintain_order="left")
    if (strangers := rows.filter(pl.col("row").is_null())).height:
        raise TextimateError(
            f"{sheet.path.name} has {count_of(strangers.height, 'coded row')} whose {id} is not in the data, "
            f'such as "{strangers["id"][0] or ""}". Restore the ids, and use the table of the latest draw.'
        )
    _check_alignment(rows, known, sheet.path)
    return rows.drop(TEXT, "original").with_columns(file=pl.lit(sheet.path.name))


def _check_alignment(rows: pl.DataFrame, known: pl.DataFrame, path: Path) -> None:
    """Sorting one column without the others leaves ids beside other ids' texts."""

    def letters(texts: pl.Series) -> pl.Series:
        return texts.str.head(300).str.replace_all(r"[^\p{L}\p{N}]", "").str.to_lowercase().str.head(100)

    shown = letters(rows[TEXT])
    moved = (
        (shown != letters(rows["original"]))
        & (shown != "")
        & shown.is_in(letters(known["original"]).implode())
    )
    if moved.any():
        raise TextimateError(
            f"In {path.name}, {count_of(int(moved.sum()), 'text')} stand beside another text's id, such as "
            f'"{rows.filter(moved)["id"][0]}". A column was sorted without the others: undo that sort.'
        )


def _answers(rows: pl.DataFrame, name: str, code: Code) -> pl.DataFrame:
    values, refused = code.read(rows[name].alias(code.name))
    if refused.any():
        bad = rows.filter(refused).row(0, named=True)
        hint = f"The scale is {code.answers[0]}." if code.scale else suggest(bad[name], code.labels)
        more = f" {count_of(int(refused.sum()), 'answer')} in all need mending." if refused.sum() > 1 else ""
        raise TextimateError(
            f'In {bad["file"]}, the text {bad["id"]} has "{bad[name]}" for {code.name}, which the codebook '
            f"does not allow. {hint}{more}"
        )
    answers = rows.select("row", CODER, "file", value=values).drop_nulls("value")
    return answers.unique(["row", CODER, "value"], keep="first", maintain_order=True)


def _with_coder_columns(
    frame: pl.DataFrame, code: Code, answers: pl.DataFrame, ids: pl.Series
) -> pl.DataFrame:
    if (twice := answers.filter(answers["row", CODER].is_duplicated()).sort("row", CODER)).height:
        raise TextimateError(
            f"{twice[CODER][0]} gave the text {ids[twice['row'][0]]} two different codes for {code.name}, in "
            f"{' and '.join(twice['file'][:2].unique(maintain_order=True))}. Keep one, or if two people "
            f'coded it, put their own names in the "{CODER}" column.'
        )
    for (coder,), part in answers.partition_by(CODER, as_dict=True).items():
        name = _coder_column(code.name, coder)
        empty = pl.repeat(None, frame.height, dtype=part["value"].dtype, eager=True)
        frame = _overlaid(frame, empty.scatter(part["row"], part["value"]).alias(name), code)
    return frame


def _with_consensus(frame: pl.DataFrame, code: Code, seed: int) -> tuple[pl.DataFrame, CoderTable, pl.Series]:
    """The table with the code's own column, the coders' answers, and the ties that nobody has settled."""
    columns = coder_columns(frame, code.name)
    if not columns:
        raise TextimateError(f'No sheet holds an answer for "{code.name}". Were they saved after coding?')
    wide = pl.DataFrame({coder: frame[name] for coder, name in columns.items()})
    table = CoderTable.of(wide, "interval" if code.scale else "nominal" if code.labels else None)
    agreed = table.consensus(seed)
    value, tied = agreed["consensus"], agreed["tied"]
    if (name := _coder_column(code.name, SETTLED)) in frame.columns:
        settled = code.read(frame[name])[0]
        value, tied = pl.select(pl.coalesce(settled, value)).to_series(), tied & settled.is_null()
    if code.name in frame.columns and (kept := as_codes(frame[code.name]).filter(value.is_null()).count()):
        notice(f'"{code.name}" already held {count_of(kept, "code")} for other texts, which were kept.')
    return _overlaid(frame, value.alias(code.name), code), table, tied


def _overlaid(frame: pl.DataFrame, values: pl.Series, code: Code) -> pl.DataFrame:
    """New values over those that the column already holds."""
    if values.name not in frame.columns:
        return frame.with_columns(values)
    earlier, refused = code.read(column(frame, values.name))
    if refused.any():
        raise TextimateError(
            f'The data has its own column "{values.name}", with values outside the codebook. Rename it.'
        )
    return frame.with_columns(pl.coalesce(values, earlier).alias(values.name))


def _with_probability(frame: pl.DataFrame, codebook: Sequence[Code]) -> tuple[pl.DataFrame, pl.DataFrame]:
    coded = np.any([frame[code.name].is_not_null().to_numpy() for code in codebook], axis=0)
    if waves.wave_count(frame):
        chances, _ = waves.coding_probability(frame, None, coded)
        frame = frame.with_columns(pl.Series(waves.PROBABILITY, chances, nan_to_null=True))
    return frame, waves.response(frame, coded)
