"""What can be shared of an experiment: the figures and derived values, without anything that a unit wrote."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from textimate.core.disk import PathLike, atomic
from textimate.core.errors import TextimateError
from textimate.core.notices import notice
from textimate.files.writing import write
from textimate.studies.experiment.report import Findings
from textimate.studies.experiment.selection import word_counts


def check_empty(out: PathLike, *, beside: PathLike | None = None) -> None:
    """`beside` is a folder that is about to receive the full report."""
    folder = Path(out).expanduser()
    if beside is not None and Path(beside).expanduser().resolve().is_relative_to(folder.resolve()):
        raise TextimateError(
            f"The full report, which quotes texts, would land inside {out}. Choose two folders."
        )
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise TextimateError(
            f"{out} is not an empty folder. A replication package needs one, so that no earlier file with "
            "texts in it is shared by mistake."
        )


def write_package(
    findings: Findings, out: PathLike, *, vectors: bool, inputs: Sequence[PathLike] = ()
) -> Path:
    """The report without example texts or words, units.csv, and if asked a matrix for each text column."""
    check_empty(out)
    folder, study = Path(out).expanduser(), findings.study
    descriptions = [
        replace(each, pairs=None, ends=None, words=each.words.clear()) for each in findings.descriptions
    ]
    replace(findings, descriptions=descriptions).write(folder, inputs)
    write(_units(findings), folder / "units.csv")
    if vectors:
        notice(
            "The package holds vectors, from which much of a text can be recovered. Share it as you would "
            "the texts."
        )
        for number, corpus in enumerate(study.corpora.values(), 1):
            sample = corpus.unit_vectors
            matrix = np.full((len(study.design), sample.vectors.shape[1]), np.nan, np.float32)
            matrix[sample.units] = sample.vectors
            with atomic(folder / f"vectors_{number}.npy") as scratch:
                np.save(scratch, matrix)
    return folder


def _units(findings: Findings) -> pl.DataFrame:
    """Units, clusters and blocks are numbered, since their ids may identify people."""
    study, design = findings.study, findings.study.design
    subgroups = pl.Series([*design.subgroup_names, None], dtype=pl.String).gather(design.subgroups)
    table = {
        "unit": np.arange(1, len(design) + 1),
        "arm": pl.Series(design.arm_names).gather(design.arms),
        **({"subgroup": subgroups} if design.columns.subgroup else {}),
        **({"cluster": design.randomization.clusters + 1} if design.columns.cluster else {}),
        **({"block": design.randomization.blocks + 1} if design.columns.block else {}),
        "discovery_half": design.discovery,
    }
    for name, corpus in study.corpora.items():
        table |= {f"{name}: messages": corpus.messages, f"{name}: words": word_counts(corpus)}
    for effects in findings.effects:
        table |= {
            f"{effects.text}: {name}": values
            for name, values in effects.scores.items()
            if f"{effects.text}: {name}" not in table
        }
    return pl.DataFrame(table, nan_to_null=True)
