"""The verdicts: whether the arms wrote different things, and whether subgroups were moved differently."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array, Frame
from textimate.core.notices import count_of
from textimate.core.results import Result, plain
from textimate.core.sections import Section, format_p
from textimate.stats.mean_tests import (
    MeanTest,
    interaction_test,
    mean_difference,
    mean_difference_test,
    permutation_test,
)
from textimate.stats.multiple import benjamini_hochberg
from textimate.stats.permutation import of_groups
from textimate.studies.experiment.corpus import Corpus, UnitVectors
from textimate.studies.experiment.design import LEVEL, in_words
from textimate.studies.experiment.selection import Selection, check_selection

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from textimate.studies.experiment.ladder import Ladder

_FEW = 8
_ADJUSTED = (
    "The sentence gives q_value: p_value adjusted for the number of texts (Benjamini and Hochberg 1995)."
)
_DISTANCE = (
    "distance is how far apart the groups' average texts are, net of chance, as a share of how far a typical "
    "text lies from the average."
)


@dataclass(frozen=True)
class Verdict:
    """One test of one text column."""

    text: str
    comparison: str
    units: int
    smallest_cell: int
    test: MeanTest

    def row(self) -> dict[str, Any]:
        return {
            "text": self.text,
            "comparison": self.comparison,
            "units": self.units,
            "distance": self.test.distance,
            "squared_distance": self.test.squared_distance,
            "p_value": self.test.p_value,
        }


@dataclass(frozen=True)
class _Verdicts(Result):
    verdicts: Sequence[Verdict] = field(repr=False)

    @property
    def p_value(self) -> float:
        """With several text columns, the smallest q-value, which tests that none of them differs."""
        return float(self.q_values.min())

    @property
    def differing(self) -> list[str]:
        """The text columns in which the test finds a difference."""
        return [verdict.text for verdict, q in zip(self.verdicts, self.q_values, strict=True) if q <= LEVEL]

    @cached_property
    def q_values(self) -> Array:
        return benjamini_hochberg([verdict.test.p_value for verdict in self.verdicts])

    def tidy(self) -> pl.DataFrame:
        table = pl.DataFrame([verdict.row() for verdict in self.verdicts])
        return table.with_columns(q_value=self.q_values) if table.height > 1 else table

    def to_dict(self) -> dict[str, Any]:
        return {"p_value": self.p_value} | super().to_dict()

    def plot(self) -> Figure:
        return null_chart(self.verdicts)

    def _finding(self, found: str, missed: str) -> str:
        """Each of the two sentences ends with the text columns that it applies to."""
        sentences = []
        for sentence, significant in ((found, True), (missed, False)):
            texts = [
                f'"{verdict.text}" ({format_p(q_value)}, {count_of(verdict.units, "unit")})'
                for verdict, q_value in zip(self.verdicts, self.q_values, strict=True)
                if (q_value <= LEVEL) == significant
            ]
            sentences += [f"{sentence} {in_words(texts, 'and' if significant else 'or')}."] if texts else []
        return " ".join(sentences)

    def _cautions(self) -> list[str]:
        fewest = min(verdict.smallest_cell for verdict in self.verdicts)
        weak = (
            f"The smallest group has only {fewest} independent units, so even a large effect may be missed."
        )
        return [weak] if fewest < _FEW else []


@dataclass(frozen=True)
class Detection(_Verdicts):
    """The verdict is ready at once. `accuracy`, `by_arm` and `any_effect` are computed when first read."""

    corpora: Sequence[Corpus] = field(repr=False)
    draws: int
    climb: Callable[[], Ladder] = field(repr=False)

    @cached_property
    def ladder(self) -> Ladder:
        return self.climb()

    @property
    def accuracy(self) -> Frame:
        """How well a classifier tells the groups apart: the ladder's table."""
        return self._as_given(self.ladder.tidy())

    @property
    def by_arm(self) -> Frame:
        """Each arm against the control, with q-values over all these tests."""
        return self._as_given(self._by_arm)

    @cached_property
    def any_effect(self) -> dict[str, float]:
        """For each text, the permutation p-value of "no effect of any kind", in length and spread too."""
        samples = {corpus.name: corpus.unit_vectors for corpus in self.corpora}
        return {
            name: permutation_test(sample.vectors, sample.arms, sample.randomization, seed=sample.design.seed)
            for name, sample in samples.items()
        }

    def finding(self) -> str:
        return self._finding(
            "The arms wrote different things in",
            "At this sample size, no difference can be detected between what the arms wrote in",
        )

    def sections(self) -> Sequence[Section]:
        verdicts = self.tidy().drop("squared_distance")
        tables = {
            "Test of the arms": verdicts.with_columns(any_effect_p_value=pl.Series(self.any_effect.values()))
        }
        if self._several_arms:
            tables["Each arm against the control"] = self._by_arm.drop("squared_distance")
        notes = [
            f"The verdict is p_value, which compares the arms' average content. {_DISTANCE}",
            'any_effect_p_value tests "no effect of any kind". It also reacts when one arm merely wrote more '
            "messages or more varied ones, so it is no evidence about content.",
        ]
        notes += [_ADJUSTED] if len(self.verdicts) > 1 else []
        cautions = [*self._selection.warnings(), *self._cautions()]
        verdict = Section("Did the arms differ?", self.finding(), (), tables, notes, cautions)
        return [verdict, *self.ladder.sections()]

    def to_dict(self) -> dict[str, Any]:
        more = {"any_effect_p_value": self.any_effect, "accuracy": plain(self.ladder.tidy())}
        return super().to_dict() | more | ({"by_arm": plain(self._by_arm)} if self._several_arms else {})

    @cached_property
    def _selection(self) -> Selection:
        return check_selection(self.corpora, None)

    @property
    def _several_arms(self) -> bool:
        return any(len(corpus.arms) > 2 for corpus in self.corpora)

    @cached_property
    def _by_arm(self) -> pl.DataFrame:
        verdicts = [verdict for corpus in self.corpora for verdict in against_control(corpus, self.draws)]
        table = pl.DataFrame([verdict.row() for verdict in verdicts])
        return table.with_columns(q_value=benjamini_hochberg(table["p_value"]))


@dataclass(frozen=True)
class Interaction(_Verdicts):
    corpora: Sequence[Corpus] = field(repr=False)

    def finding(self) -> str:
        subgroup = self.corpora[0].design.columns.subgroup
        return self._finding(
            f'The treatment moved the subgroups of "{subgroup}" differently in',
            f'There is no evidence that the treatment moved the subgroups of "{subgroup}" differently in',
        )

    def sections(self) -> Sequence[Section]:
        tables = {"Test of the interaction": self.tidy().drop("squared_distance")}
        notes = ["This tests whether the effect itself differs, whatever else sets the subgroups apart."]
        notes += [_ADJUSTED] if len(self.verdicts) > 1 else []
        found = [corpus for corpus in self.corpora if corpus.name in self.differing]
        if found:
            tables["How the subgroups' effects compare"] = pl.concat(map(_directions, found))
            notes.append(
                "cosine is 1 where two subgroups moved the same way and -1 where they moved in opposite "
                "ways. Noise alone pulls it well below 1, so it is shown only after the test has found a "
                "difference."
            )
        return [
            Section("Did the effect differ by subgroup?", self.finding(), (), tables, notes, self._cautions())
        ]


def compare_arms(text: str, sample: UnitVectors, draws: int) -> Verdict:
    design = sample.design
    arms, sizes = np.unique(sample.arms), design.cell_sizes(sample.units, sample.arms, len(design.arm_names))
    if len(arms) < 2:
        raise TextimateError(f'Only one arm has vectors for "{text}", so the arms cannot be compared.')
    names = [f'The text "{text}" in the arm "{design.arm_names[arm]}"' for arm in arms]
    design.check_cells(sizes[arms], names, "If that arm should have no such text, blank those rows.")
    test = mean_difference_test(
        sample.vectors, sample.arms, sample.randomization, draws=draws, seed=design.seed
    )
    comparison = design.contrast(arms[1], arms[0]) if len(arms) == 2 else f"all {len(arms)} arms"
    return Verdict(text, comparison, len(sample.units), int(sizes[arms].min()), test)


def against_control(corpus: Corpus, draws: int) -> list[Verdict]:
    sample, (base, *others) = corpus.unit_vectors, corpus.arms
    pairs = (sample.take(np.isin(sample.arms, [base, arm])) for arm in others)
    return [compare_arms(corpus.name, pair, draws) for pair in pairs if compared_within_blocks(pair)]


def compare_effects(text: str, sample: UnitVectors, draws: int) -> Verdict:
    design = sample.design
    sample, count = sample.take(sample.subgroups >= 0), len(design.subgroup_names)
    arms = np.unique(sample.arms)
    sizes = design.cell_sizes(
        sample.units, np.searchsorted(arms, sample.arms) * count + sample.subgroups, count * len(arms)
    )
    names = [
        f'The cell of "{text}" for the arm "{design.arm_names[arm]}" and the subgroup "{subgroup}"'
        for arm in arms
        for subgroup in design.subgroup_names
    ]
    design.check_cells(sizes, names, "Merge that subgroup with another, or leave its value blank.")
    test = interaction_test(
        sample.vectors, sample.arms, sample.subgroups, sample.randomization, draws=draws, seed=design.seed
    )
    return Verdict(text, f"arm x {design.columns.subgroup}", len(sample.units), int(sizes.min()), test)


def compared_within_blocks(sample: UnitVectors) -> bool:
    """Whether some block holds more than one arm."""
    blocks = sample.randomization.blocks
    return bool((of_groups(sample.arms, blocks)[blocks] != sample.arms).any())


def effect_vectors(sample: UnitVectors, arm: int, base: int) -> dict[int, Array]:
    """The treatment-effect embedding of all units (key -1), and of each subgroup that holds both arms."""
    pair = sample.take(np.isin(sample.arms, [base, arm]))
    parts = {-1: pair} | {n: pair.take(pair.subgroups == n) for n in range(len(sample.design.subgroup_names))}
    return {
        number: mean_difference(part.vectors, part.arms == arm, part.randomization.blocks)
        for number, part in parts.items()
        if compared_within_blocks(part)
    }


def null_chart(verdicts: Sequence[Verdict]) -> Figure:
    from textimate.core.charts import COLORS, MUTED, chart

    with chart(height=0.5 + 1.8 * len(verdicts)) as figure:
        for axes, verdict in zip(figure.subplots(len(verdicts), squeeze=False)[:, 0], verdicts, strict=True):
            axes.hist(verdict.test.null, bins=40, color=MUTED, label="what chance gives")
            axes.axvline(verdict.test.squared_distance, color=COLORS[1], lw=2, label="this experiment")
            axes.set(title=f"{verdict.text}: {verdict.comparison}", yticks=[])
        axes.set_xlabel("squared distance between the average texts, less its noise")
        axes.legend()
    return figure


def _directions(corpus: Corpus) -> pl.DataFrame:
    design, (base, *others), rows = corpus.design, corpus.arms, []
    for arm in others:
        effects = effect_vectors(corpus.unit_vectors, arm, base)
        for first, second in combinations([number for number in effects if number >= 0], 2):
            a, b = effects[first], effects[second]
            sizes = float(np.linalg.norm(a)), float(np.linalg.norm(b))
            names = design.subgroup_names[first], design.subgroup_names[second]
            cosine = float(a @ b) / (sizes[0] * sizes[1] or np.nan)
            rows.append((corpus.name, design.contrast(arm, base), *names, *sizes, cosine))
    schema = {"text": str, "comparison": str, "first": str, "second": str}
    numbers = dict.fromkeys(("first_size", "second_size", "cosine"), float)
    return pl.DataFrame(rows, schema=schema | numbers, orient="row")
