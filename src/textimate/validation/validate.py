"""Check any measure against human codes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from textimate.core.contract import DEFAULT_SEED
from textimate.core.errors import TextimateError, check_choice, suggest
from textimate.core.frames import Array, Frame, as_frame, as_texts, column
from textimate.core.notices import count_of, notice
from textimate.core.results import keeps_frame_kind
from textimate.stats.bootstrap import DRAWS
from textimate.stats.expressions import is_labels
from textimate.stats.groups import grouping
from textimate.stats.regression.coding import Coding, check_random
from textimate.validation import accuracy, waves
from textimate.validation.accuracy import ALL_CODES, CODERS, CONSTANT, Design
from textimate.validation.codebook import as_codes, checked_codes
from textimate.validation.codes import coder_columns
from textimate.validation.group_errors import errors_by_group, joint_tests
from textimate.validation.groupings import Period, groupings, names_in, text_flags
from textimate.validation.pairing import (
    Kind,
    Output,
    Pair,
    Reading,
    class_positions,
    failures,
    method_of,
    named_sources,
    output_of,
    pair_up,
)
from textimate.validation.verdict import Validation

_MISSES = 30


@keeps_frame_kind
def validate(
    data: Frame,
    human: str | Sequence[str] | Mapping[str, str],
    predicted: Any,
    *,
    text: str | None = None,
    probability: str | None = None,
    cluster: str | None = None,
    by: str | Sequence[str] | None = None,
    time: str | None = None,
    period: Period = "auto",
    coders: Sequence[str] | None = None,
    kind: Kind | None = None,
    threshold: float | None = None,
    positive: object = None,
    draws: int = DRAWS,
    seed: int = DEFAULT_SEED,
) -> Validation:
    """Score measures against the `human` columns, which are null where a text was not coded.

    `predicted` is a column, a pattern such as "llm_{}" for a column a code or class, or a measure to run on
    `text`; or a list of these, or a dict of them by name. If a measure's column is named unlike its code,
    give `human` as {code: that column}. Rows are weighted by 1 / `probability`, which a table from `sample`
    supplies itself. `by` and `time` name the groups whose errors are compared, and `coders` the columns (or
    patterns) of single coders. `kind`, `threshold` and `positive` settle how to read scores and classes.
    """
    if kind is not None:
        check_choice("kind", kind, Kind)
    frame = as_frame(data)
    names = list(human) if isinstance(human, Mapping) else names_in(human)
    codes, weights, rows = _coded_rows(frame, names, probability)
    coded = frame[rows].with_columns(codes)
    design = Design(weights, _clusters(coded, cluster), draws, seed)
    texts = None if text is None else as_texts(column(coded, text))

    renamed = human if isinstance(human, Mapping) else {name: name for name in names}
    sources = named_sources(predicted, names)
    outputs = [output_of(name, source, coded, text, renamed) for name, source in sources.items()]
    pairs = _pairs(outputs, codes, Reading(kind, threshold, positive))

    asked = groupings(coded, by, time, period)
    if probability is None and waves.PROBABILITY not in frame.columns:
        _check_random(frame, rows, [*names_in(by), *sources.values()])
    groups = ({} if texts is None else text_flags(texts)) | asked
    about = pl.DataFrame({"row": rows + 1} | ({} if texts is None else {"text": texts}))
    misses = pl.concat([accuracy.worst_misses(pair, about, _MISSES) for pair in pairs])
    return Validation(
        metrics=_table(_metric_rows(pairs, coded, coders, design)),
        confusion=_table(row for p in pairs if p.labels for row in accuracy.confusion_rows(p, design)),
        calibration=_table(row for pair in pairs for row in accuracy.calibration_rows(pair, design)),
        group_errors=errors_by_group(pairs, groups, list(asked), design),
        joint_tests=joint_tests(pairs, asked, design),
        differences=_table(accuracy.difference_rows(pairs, design)),
        convergence=_table(accuracy.convergence_rows(pairs, design)),
        unscored=_table(_unscored_rows(outputs, pairs)),
        misses=misses,
        method=[_design_note(design, frame.height, cluster), *filter(None, map(method_of, outputs))],
        pairs=pairs,
        design=design,
    )


def _coded_rows(
    frame: pl.DataFrame, names: Sequence[str], probability: str | None
) -> tuple[list[pl.Series], dict[str, Array], Array]:
    """The rows with any usable code: their codes, their weights by code, and their places in the table."""
    if not names:
        raise TextimateError("Name at least one column of human codes.")
    if probability is None and waves.PROBABILITY in frame.columns:
        probability = waves.PROBABILITY
    codes, weights = [], {}
    for name in names:
        values = checked_codes(column(frame, name))
        chances, usable = waves.coding_probability(frame, probability, values.is_not_null().to_numpy())
        if usable.sum() < 2:
            raise TextimateError(
                f'"{name}" holds {count_of(usable.sum(), "usable code")}. Code a sample first.'
            )
        chances = np.ones(frame.height) if chances is None else chances
        if unknown := int((usable & ~(chances > 0)).sum()):
            raise TextimateError(
                f'"{probability}" is 0 or empty for {count_of(unknown, "coded text")}. Fill it in, or blank '
                "those codes if the texts were handpicked."
            )
        weights[name] = np.divide(1, chances, out=np.zeros(frame.height), where=usable)
        codes.append(pl.select(pl.when(pl.Series(usable)).then(values).alias(name)).to_series())
    rows = np.flatnonzero(np.any(list(weights.values()), axis=0))
    return [values.gather(rows) for values in codes], {name: w[rows] for name, w in weights.items()}, rows


def _check_random(frame: pl.DataFrame, rows: Array, names: Sequence[object]) -> None:
    """Texts that were coded because the measure flagged them flatter its recall."""
    known = (column(frame, name) for name in names if isinstance(name, str) and name in frame.columns)
    # A measure that was run on the coded texts alone says nothing about the others.
    filled = [s for s in known if s.count() > 0.9 * frame.height and s.count() > len(rows)]
    variables = {s.name: s for s in filled if is_labels(s) or s.dtype.is_numeric() or s.dtype == pl.Boolean}
    for caution in check_random(Coding(rows, np.ones(len(rows))), frame.height, variables):
        notice(caution)


def _clusters(coded: pl.DataFrame, cluster: str | None) -> Array | None:
    if cluster is None:
        return None
    values = column(coded, cluster)
    if values.has_nulls() or values.n_unique() < 2:
        raise TextimateError(f'Every coded text needs a "{cluster}", and there must be at least two of them.')
    return grouping(values).codes


def _pairs(outputs: Sequence[Output], codes: Sequence[pl.Series], reading: Reading) -> list[Pair]:
    """Every measure with every code that it has a column for, code by code."""
    pairs: list[Pair] = []
    for human in codes:
        found = [pair_up(output, human, reading, alone=len(codes) == 1) for output in outputs]
        if len({bool(pair.labels) for pair in found if pair}) > 1:
            scored = replace(reading, kind="score")
            found = [pair_up(output, human, scored, alone=len(codes) == 1) for output in outputs]
        pairs += [pair for pair in found if pair]
    for output in outputs:
        if not any(pair.measure == output.name for pair in pairs):
            raise TextimateError(_no_match(output, codes[0].name))
    for human in codes:
        if not any(pair.code == human.name for pair in pairs):
            raise TextimateError(_no_match(outputs[0], human.name))
    for pair in pairs:
        if pair.judged.sum() < 2:
            raise TextimateError(
                f'{pair.measure} has no score for the texts that are coded for "{pair.code}".'
            )
    return pairs


def _no_match(output: Output, code: str) -> str:
    if output.measure is None:
        return (
            f'"{output.name}" gives no column for the code "{code}". Name a column for each code or class, '
            'or a pattern such as "llm_{}".'
        )
    return (
        f'{output.name} has no column named like the code "{code}". Say which to use, as '
        f'human={{"{code}": COLUMN}} or --human {code}=COLUMN. {suggest(code, output.scores.columns)}'
    )


def _metric_rows(
    pairs: Sequence[Pair], coded: pl.DataFrame, coders: Sequence[str] | None, design: Design
) -> Iterator[dict[str, Any]]:
    constants = []
    for code in design.weights:
        of_code = [pair for pair in pairs if pair.code == code]
        for pair in of_code:
            found = accuracy.figures(pair, design.over(code, pair.judged), ranks=True)
            yield from accuracy.figure_rows(pair.measure, code, found, int(pair.judged.sum()))
        constants.append(constant := accuracy.constant_pair(of_code, design))
        found = accuracy.constant_figures(constant, design)
        yield from accuracy.figure_rows(CONSTANT, code, found, int(constant.judged.sum()))
        if (codes := _single_codes(constant, coded, coders, len(design.weights))) is not None:
            yield from accuracy.figure_rows(CODERS, code, *accuracy.coder_figures(constant, codes, design))
    for measure in dict.fromkeys(pair.measure for pair in [*pairs, *constants]):
        binary = [pair for pair in [*pairs, *constants] if pair.measure == measure and pair.is_binary]
        if len(binary) > 1:
            yield from accuracy.figure_rows(measure, ALL_CODES, *accuracy.joint_figures(binary, design))


def _single_codes(pair: Pair, coded: pl.DataFrame, coders: Sequence[str] | None, codes: int) -> Array | None:
    """(texts, coders) codes on the pair's scale, if the table holds them."""
    if coders and codes > 1 and not all("{}" in name for name in coders):
        raise TextimateError('With several codes, give each coder as a pattern, such as "ann_{}".')
    names = [name.replace("{}", pair.code) for name in names_in(coders)] or coder_columns(
        coded, pair.code
    ).values()
    given = [as_codes(column(coded, name)) for name in names]
    if len(given) < 2:
        return None
    if not pair.labels:
        return pl.DataFrame(given).cast(pl.Float64, strict=False).to_numpy()
    return np.column_stack([class_positions(values, pair.labels) for values in given])


def _unscored_rows(outputs: Sequence[Output], pairs: Sequence[Pair]) -> Iterator[dict[str, Any]]:
    by_name = {output.name: output for output in outputs}
    for pair in pairs:
        for reason, texts in failures(by_name[pair.measure], pair).items():
            yield {"measure": pair.measure, "code": pair.code, "reason": reason, "texts": texts}


def _design_note(design: Design, rows: int, cluster: str | None) -> str:
    weights = next(iter(design.weights.values()))
    how = "Texts are weighted by the inverse of their chance of being coded."
    if np.isin(weights, (0, 1)).all():
        how = (
            "Every text is coded."
            if len(weights) == rows
            else "The coded texts count as a simple random sample."
        )
    units = f'clusters ("{cluster}")' if cluster else "texts"
    return f"{how} 95% intervals come from {design.draws:,} draws of a Bayesian bootstrap of the {units}."


def _table(rows: Iterable[dict[str, Any]]) -> pl.DataFrame:
    return pl.DataFrame(list(rows), infer_schema_length=None).fill_nan(None).cast({pl.Null: pl.String})
