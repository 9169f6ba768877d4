"""`extend`: compare methods on the coded rows, code the rest, and correct the shares."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array, Frame, as_frame, as_texts, column
from textimate.core.labels import tidy_labels
from textimate.core.notices import count_of, notice
from textimate.core.results import keeps_frame_kind
from textimate.measures.classifiers.classifier import Classifier
from textimate.measures.classifiers.scheme import read_labels, yes_or_no
from textimate.scale.columns import free_name
from textimate.stats.groups import grouping
from textimate.stats.means import Measured, group_means
from textimate.stats.regression.coding import LEAST_CODED, check_random, check_total, coding_of, never_drawn
from textimate.studies.extension_result import Extended, Extension
from textimate.validation import waves
from textimate.validation.comparison.protocol import (
    Protocol,
    chances_of,
    label_columns,
    run_comparison,
    weights_of,
)
from textimate.validation.groupings import as_groups, names_in
from textimate.validation.sampling import Sample, as_first_wave, sample

_SUSPECT_Z = 4.0


@keeps_frame_kind
def extend(
    data: Frame,
    *,
    text: str,
    labels: str | Sequence[str],
    by: str | None = None,
    next_wave: int = 200,
    **settings: Any,
) -> Extension:
    """Code every row with the method that best reproduces the human codes in `labels`.

    The yes-or-no columns are learned together, and every other column by itself. `by` adds each group's
    shares, and `next_wave` is how many texts to draw for further coding. `settings` are those of `compare`.
    """
    frame, plan, names = as_frame(data), Protocol.of(settings), names_in(labels)
    texts = as_texts(column(frame, text))
    groups = None if by is None else as_groups(column(frame, by)).alias(by)
    if next_wave < 0:
        raise TextimateError(f"next_wave is a number of texts, so it cannot be {next_wave}.")
    if blank := texts.null_count():
        notice(f"{count_of(blank, 'row')} with no text got no model's code, and no share counts them.")

    parts = _each_question(frame, text, names, plan)
    shares = pl.concat([_shares(frame, texts, part, plan, groups) for part in parts])
    added = [series for part in parts for series in _columns(part)]
    return Extension(
        questions=parts,
        shares=shares,
        by=by,
        cautions=_sampling_cautions(frame, parts, plan) + _design_cautions(frame, texts, parts, plan, groups),
        coded=frame.hstack(_under_free_names(added, frame)),
        next_wave=_next_wave(frame, text, parts, plan, next_wave),
        source=data,
    )


def _each_question(data: pl.DataFrame, text: str, names: Sequence[str], plan: Protocol) -> list[Extended]:
    """A question that cannot be learned is named, and the others still run."""
    label_columns(data, names)
    flags = [name for name in names if plan.kind != "classes" and _is_code(column(data, name))]
    questions = [flags] * bool(flags) + [[name] for name in names if name not in flags]
    parts, started = [], time.monotonic()
    for number, own in enumerate(questions):
        coders = {
            name: each for name, each in (plan.coders or {}).items() if name in own or name not in names
        }
        settings = replace(plan, coders=coders, kind=None if own is flags else plan.kind)
        if plan.minutes is not None:
            left = max(plan.minutes - (time.monotonic() - started) / 60, 0)
            settings = replace(settings, minutes=left / (len(questions) - number))
        try:
            parts.append(_extended(data, text, own, settings))
        except TextimateError as error:
            if number == len(questions) - 1 and not parts:
                raise
            notice(f"{', '.join(own)} could not be extended. {error}")
    return parts


def _is_code(values: pl.Series) -> bool:
    """A column of nothing but ticks and blanks would be learned as applying to every text."""
    flags = yes_or_no(values)
    return flags is not None and bool((flags == 0).any())


def _extended(data: pl.DataFrame, text: str, names: Sequence[str], plan: Protocol) -> Extended:
    comparison = run_comparison(data, text, names, plan)
    texts, labels = as_texts(data[text]), label_columns(data, names, plan.kind)
    scheme, y = read_labels(labels, comparison.kind)
    groups = None if plan.group is None else data[plan.group]
    weights = weights_of(data, plan.probability, np.isfinite(y).any(axis=1) & texts.is_not_null().to_numpy())
    classifier = comparison.best.unfitted().fit(texts, labels, groups=groups, weights=weights)
    probabilities = classifier.transform(texts.set(pl.Series(np.isnan(y).sum(axis=1) == 0), None))
    dictionary = None
    if "keyness" in comparison.leaderboard["method"]:
        dictionary = Classifier("keyness", kind=scheme.kind, folds=1).fit(texts, labels).dictionary().entries
    guesses = classifier.calls(probabilities)
    held_out = classifier.held_out(texts, groups)
    return Extended(comparison, classifier, scheme, y, guesses, probabilities, held_out, dictionary)


def _columns(part: Extended) -> list[pl.Series]:
    scheme, human = part.scheme, np.isfinite(part.human)
    codes = scheme.as_given(part.final)
    named = codes.get_columns() if isinstance(codes, pl.DataFrame) else [codes]
    columns = []
    for number, series in enumerate(named):
        source = pl.Series(np.where(human[:, number], "human", "model")).set(series.is_null(), None)
        columns += [series.alias(f"{series.name}_code"), source.alias(f"{series.name}_source")]
    for number, label in enumerate(scheme.labels):
        stem = label if scheme.form == "table" or scheme.kind == "continuous" else f"{scheme.name}_{label}"
        if scheme.kind != "continuous":
            columns.append(
                part.probabilities[label].set(pl.Series(human[:, number]), None).alias(f"{stem}_probability")
            )
        columns.append(part.held_out[label].alias(f"{stem}_held_out"))
    return columns


def _under_free_names(added: Sequence[pl.Series], data: pl.DataFrame) -> list[pl.Series]:
    taken, columns = list(data.columns), []
    for series in added:
        name = free_name(series.name, taken)
        taken.append(name)
        columns.append(series.alias(name))
    if moved := [new.name for old, new in zip(added, columns, strict=True) if old.name != new.name]:
        notice(f"The table already had such columns, so the new ones are named {', '.join(moved)}.")
    return columns


def _shares(
    data: pl.DataFrame, texts: pl.Series, part: Extended, plan: Protocol, groups: pl.Series | None
) -> pl.DataFrame:
    """The mean held-out score of all texts, corrected by its errors on the randomly drawn coded ones."""
    present, tables = texts.is_not_null().to_numpy(), []
    base = pl.DataFrame({"all": pl.repeat(None, data.height, dtype=pl.String, eager=True)})
    base = base if groups is None else base.with_columns(by=groups)
    if plan.group is not None:
        ids = tidy_labels(column(data, plan.group))
        base = base.with_columns(
            cluster=np.where(ids.is_null().to_numpy(), -1 - np.arange(len(ids)), grouping(ids).codes)
        )
    for number, label in enumerate(part.scheme.labels):
        chances, drawn = chances_of(data, plan.probability, np.isfinite(part.human[:, number]) & present)
        if drawn.sum() < LEAST_CODED:
            notice(f'"{label}" has under {LEAST_CODED} randomly drawn codes, too few to correct its share.')
            continue
        codes = pl.Series(np.where(drawn, part.human[:, number], np.nan), nan_to_null=True)
        table = base.with_columns(code=codes, counted=part.final[:, number])
        table = (table if chances is None else table.with_columns(chance=chances)).filter(present)
        # Given the same scores, the shares of two classes add up to 1.
        pair = part.scheme.kind == "classes" and part.held_out.width == 2
        scores = part.held_out if pair else part.held_out[[label]]
        measured = Measured(scores.filter(present), None if chances is None else "chance")
        question = label if part.scheme.form == "table" else part.scheme.name
        for key in ["all"] + ["by"] * (groups is not None):
            means = group_means(
                table, "code", [key], cluster="cluster" if plan.group else None, measured=measured
            )
            counted = table.group_by(key).agg(pl.col("counted").mean())
            means = means.join(counted, on=key, nulls_equal=True, maintain_order="left")
            named = {"code": pl.lit(question), "label": pl.lit(label), "group": pl.col(key).cast(pl.String)}
            tables.append(means.select(**named).hstack(means.drop(key).rename({"n": "texts"})))
    if not tables:
        raise TextimateError(
            f"No share can be corrected: {part.comparison.name} needs {LEAST_CODED} randomly drawn codes."
        )
    return pl.concat(tables)


def _sampling_cautions(data: pl.DataFrame, parts: Sequence[Extended], plan: Protocol) -> list[str]:
    """Without known chances the shares rest on a simple random sample, which held-out scores can refute."""
    if plan.probability or waves.PROBABILITY in data.columns or not any(part.modelled for part in parts):
        return []
    cautions = [
        "The shares assume that the coded rows are a simple random sample of the table. If they were drawn "
        "with unequal chances, name the column of probabilities."
    ]
    apart = [
        label
        for part in parts
        for label, scores, codes in zip(
            part.scheme.labels, part.held_out.to_numpy().T, part.human.T, strict=True
        )
        if _differ(scores[np.isfinite(scores)], np.isfinite(codes)[np.isfinite(scores)])
    ]
    if apart:
        cautions.append(
            "The coded rows do not look like a random sample: they score unlike the others on "
            f"{', '.join(apart)}. If they were handpicked, these shares are biased. Draw texts with "
            "`textimate sample`."
        )
    return cautions


def _design_cautions(
    data: pl.DataFrame, texts: pl.Series, parts: Sequence[Extended], plan: Protocol, groups: pl.Series | None
) -> list[str]:
    """Whether the coded rows fit the chances that the shares assume, as `regress` checks it."""
    if waves.wave_count(data):
        return []
    present, cautions = texts.is_not_null().to_numpy(), []
    variables = {} if groups is None else {groups.name: groups.filter(present)}
    for part in parts:
        coded = np.isfinite(part.human).any(axis=1) & present
        chances, _ = chances_of(data, plan.probability, coded)
        if chances is None:
            cautions += check_random(coding_of(coded[present], None), int(present.sum()), variables)
        else:
            drawable = present & ~never_drawn(coded, chances)
            cautions += check_total(coding_of(coded, chances), int(drawable.sum()), chances.name)
    return list(dict.fromkeys(cautions))


def _differ(scores: Array, coded: Array) -> bool:
    if coded.all() or not coded.any():
        return False
    error = scores.std() * np.sqrt(1 / coded.sum() + 1 / (~coded).sum())
    return bool(abs(scores[coded].mean() - scores[~coded].mean()) > _SUSPECT_Z * error + 1e-9)


def _next_wave(
    data: pl.DataFrame, text: str, parts: Sequence[Extended], plan: Protocol, size: int
) -> Sample | None:
    """A random draw that favours the texts on which the held-out scores are unsure."""
    coded = np.any([np.isfinite(part.human).any(axis=1) for part in parts], axis=0)
    undrawn = ~coded & as_texts(data[text]).is_not_null().to_numpy() & (waves.drawn_in(data) == 0)
    if not (size := min(size, int(undrawn.sum()))):
        return None
    chances = [series for part in parts if part.scheme.kind != "continuous" for series in part.held_out]
    extra = [
        series.alias(free_name(f"unsure {n}", data.columns))
        for n, series in enumerate([pl.Series(coded).replace(False, None), *chances])
    ]
    table, names = data.hstack(extra), [series.name for series in extra]
    codebook = {name: allowed for part in parts for name, allowed in part.codebook.items()}
    try:
        if not waves.wave_count(data):
            table = as_first_wave(table, text=text, coded=names[0], probability=plan.probability)
        drawn = sample(table, size, text=text, unsure=names[1:] or None, codes=codebook, seed=plan.seed)
    except TextimateError as error:
        notice(f"No next wave was drawn. {error}")
        return None
    return replace(drawn, recorded=drawn.recorded.drop(names), source=data)
