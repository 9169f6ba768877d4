"""What a test that found nothing can and cannot rule out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError, suggest
from textimate.core.frames import Array
from textimate.core.results import Result
from textimate.core.sections import Section, format_p
from textimate.stats.equivalence import checked_bounds, equivalence
from textimate.stats.permutation import affordable_draws, group_means, ks_test
from textimate.studies.experiment.contrasts import OWN_SCALE, arm_contrasts, measured, reading, shown
from textimate.studies.experiment.corpus import Corpus
from textimate.studies.experiment.design import LEVEL
from textimate.studies.experiment.detection import Verdict, against_control, compare_arms, null_chart
from textimate.studies.experiment.selection import word_counts
from textimate.studies.experiment.vectors import word_weights

Bounds = Mapping[str, float | tuple[float, float]]

_SPREAD = "spread"


@dataclass(frozen=True)
class NullDefence(Result):
    text: str
    detectable: float
    """The smallest distance that the study would have found four times in five."""
    representations: pl.DataFrame
    quantities: pl.DataFrame = field(repr=False)
    equivalence: pl.DataFrame | None
    verdict: Verdict = field(repr=False)

    def tidy(self) -> pl.DataFrame:
        return self.quantities

    def finding(self) -> str:
        sentences = []
        if np.isfinite(self.detectable):
            sentences.append(
                f'Four times in five, this study would have found a shift in "{self.text}" as large as '
                f"{self.detectable:.0%} of the distance between a typical text and the average. It says "
                "little about smaller ones."
            )
        for name, _, p_value in self.representations.rows()[1:]:
            finds = "finds a difference" if p_value <= LEVEL else "finds no difference"
            sentences.append(f"A second representation ({name}) {finds} ({format_p(p_value)}).")
        for row in [] if self.equivalence is None else self.equivalence.iter_rows(named=True):
            within = "lies" if row["equivalent"] else "cannot be shown to lie"
            sentences.append(
                f"The effect on {row['measure']} ({row['term']}) {within} between {row['lower']:g} and "
                f"{row['upper']:g}."
            )
        return " ".join(sentences) or f'All units have the same vector for "{self.text}".'

    def sections(self) -> Sequence[Section]:
        tables = {
            f"Two representations of {self.text}": self.representations,
            f"Counts and lengths of {self.text}": shown(self.quantities).drop("sample", "std_error", "units"),
        }
        notes = [
            reading(self.quantities),
            "ks_p_value compares whole distributions (Kolmogorov-Smirnov, by shuffling the arms). spread is "
            "a unit's squared distance from its arm's average: a test of spread, not of content, which also "
            "reacts to how many messages a unit wrote.",
        ]
        if self.equivalence is None:
            notes.append(
                "To show that an effect is too small to matter, give bounds, taken from earlier studies."
            )
        else:
            tables[f"Equivalence tests for {self.text}"] = self.equivalence
            notes.append(
                "Equivalence is by two one-sided tests (Schuirmann 1987) against the bounds that you gave."
            )
        return [
            Section(
                "What could have been missed",
                self.finding(),
                [partial(null_chart, [self.verdict])],
                tables,
                notes,
            )
        ]


def defend_null(
    corpus: Corpus, scores: dict[str, Array], bounds: Bounds, second: Any, draws: int
) -> NullDefence:
    """`scores` are further measures of the units, on which `bounds` may be set too."""
    corpus.check_comparable()
    verdict = compare_arms(corpus.name, corpus.unit_vectors, draws)
    rows = [
        ("the study's own", verdict.test.distance, verdict.test.p_value),
        *_second_opinion(corpus, second, draws),
    ]
    representations = pl.DataFrame(rows, schema=["representation", "distance", "p_value"], orient="row")
    quantities = {
        "messages": np.where(corpus.has_text, corpus.messages, np.nan),
        "words": word_counts(corpus),
    }
    quantities |= {_SPREAD: _spread(corpus)} | scores
    for name in bounds:
        if name not in quantities:
            raise TextimateError(
                f'There is no measure "{name}" to set bounds on. {suggest(name, quantities)}'
            )
    table = pl.concat(_compare(corpus, name, values) for name, values in quantities.items())
    tests = pl.DataFrame(
        [
            _equivalence(row, bounds[row["measure"]])
            for row in table.iter_rows(named=True)
            if row["measure"] in bounds
        ]
    )
    # With several arms, what counts is the comparison with the control that is hardest to make.
    pairs = against_control(corpus, draws) if len(corpus.arms) > 2 else [verdict]
    detectable = float(np.max([pair.test.detectable() for pair in pairs]))
    return NullDefence(corpus.name, detectable, representations, table, tests if bounds else None, verdict)


def _second_opinion(corpus: Corpus, second: Any, draws: int) -> list[tuple[str, float, float]]:
    name = (
        type(second).__name__
        if second is not None
        else "word pairs"
        if corpus.source.counts_words
        else "TF-IDF"
    )
    other = corpus.through(word_weights(1 + corpus.source.counts_words) if second is None else second)
    try:
        test = compare_arms(corpus.name, other.unit_vectors, draws).test
    except TextimateError:
        if second is not None:
            raise
        return []  # No term is shared by two texts.
    return [(name, test.distance, test.p_value)]


def _spread(corpus: Corpus) -> Array:
    sample, spread = corpus.unit_vectors, np.full(len(corpus.design), np.nan)
    arms = np.unique(sample.arms, return_inverse=True)[1]
    residuals, sizes = group_means(sample.vectors, arms)[arms], np.bincount(arms)[arms]
    residuals -= sample.vectors
    spread[sample.units] = np.einsum("ij,ij->i", residuals, residuals) * sizes / (sizes - 1)
    return spread


def _compare(corpus: Corpus, name: str, values: Array) -> pl.DataFrame:
    design, (base, *others), tests = corpus.design, corpus.arms, []
    for arm in others:
        units = np.isin(design.arms, [base, arm]) & np.isfinite(values)
        treated, draws = design.arms[units] == arm, affordable_draws(999, len(design))
        testable = 0 < treated.sum() < len(treated) and np.ptp(values[units]) > 0
        tests.append(
            ks_test(values[units], treated, design.randomization.take(units), draws, design.seed)
            if testable
            else (None, None)
        )
    schema = dict.fromkeys(("ks_distance", "ks_p_value"), pl.Float64)
    outcome = measured(name, values)
    outcome = replace(outcome, scale=OWN_SCALE) if name in ("messages", "words") else outcome
    table = arm_contrasts(outcome, design, corpus.arms, by_subgroup=False)
    return table.hstack(pl.DataFrame(tests, schema=schema, orient="row"))


def _equivalence(row: dict[str, Any], bound: float | tuple[float, float]) -> dict[str, Any]:
    lower, upper = checked_bounds(bound)
    test = equivalence(row["estimate"], row["std_error"], bound, df=row["df"] or np.nan).row(0, named=True)
    equivalent = test["equivalent"] or (row["note"] == "constant" and lower < 0 < upper)
    kept = {name: row[name] for name in ("measure", "term", "estimate", "low_90", "high_90")}
    return kept | {
        "lower": float(lower),
        "upper": float(upper),
        "p_value": test["p_value"],
        "equivalent": equivalent,
    }
