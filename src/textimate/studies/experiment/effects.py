"""Treatment effects on measures that a reader can understand."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from textimate.core.contract import provenance
from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.core.results import Result
from textimate.core.sections import Section, format_p
from textimate.stats.lee_bounds import lee_bounds
from textimate.studies.experiment.contrasts import (
    DIFFERENCE,
    EVERYONE,
    POINTS,
    Outcome,
    amount,
    arm_contrasts,
    measured,
    q_values,
    reading,
    short_samples,
    shown,
)
from textimate.studies.experiment.corpus import Corpus
from textimate.studies.experiment.design import LEVEL, in_words
from textimate.studies.experiment.keywords import Keywords
from textimate.studies.experiment.outcomes import (
    RARE_WORDS,
    coded_outcome,
    listed,
    numeric_codes,
    rare_word_outcome,
    rare_words,
    unit_scores,
)
from textimate.studies.experiment.vectors import fitted_on

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLANNED, _DISCOVERED, _PLACEBO, _CODED = "planned", "discovered", "placebo", "coded"
_MOST_PANELS, _MOST_NAMED = 18, 5
_ON_BOUNDS = (
    "The effect on units that would write in either arm lies between lower and upper, if the treatment only "
    "ever pushes units one way, into writing or out of it (Lee 2009). Where it pushes subgroups different "
    "ways, read only their own rows. Bounds on rare words are in words, with no control for length."
)


@dataclass(frozen=True)
class Measures:
    """What to estimate effects on. `Experiment.effects` explains each."""

    measures: Any = ()
    discovered: Any = ()
    placebo: Any = ()
    coded: Mapping[str, Any] = field(default_factory=dict)
    probability: str | None = None
    rare: int = 5


@dataclass(frozen=True)
class Effects(Result):
    text: str
    estimates: pl.DataFrame = field(repr=False)
    bounds: pl.DataFrame | None
    keywords: pl.DataFrame | None
    measures: list[dict[str, Any]]
    rare: int
    scores: dict[str, Array] = field(repr=False)
    """Each measure for each unit."""

    def tidy(self) -> pl.DataFrame:
        return self.estimates

    def finding(self) -> str:
        tested = self.estimates.filter(pl.col("role") != _PLACEBO)
        found = tested.filter(pl.col("q_value") <= LEVEL).sort("p_value")
        several = tested["term"].n_unique() > 1
        moved = [
            f"{row['measure']} {amount(row)} ({(row['term'] + ', ') * several}{format_p(row['q_value'])})"
            for row in found.filter(sample=EVERYONE).iter_rows(named=True)
        ]
        finding = f'No effect is detected on {_some(tested, "or")} in "{self.text}".'
        if moved:
            more = f"; and {len(moved) - _MOST_NAMED} more" if len(moved) > _MOST_NAMED else ""
            verb = "The arms' writers differ in" if self.bounds is not None else "The treatment changed"
            finding = f'{verb} these measures of "{self.text}": {"; ".join(moved[:_MOST_NAMED])}{more}.'
        uneven = found.filter(pl.col("sample").str.starts_with(DIFFERENCE))
        return finding + (f" The effect on {_some(uneven)} differs by subgroup." if uneven.height else "")

    def sections(self) -> Sequence[Section]:
        table, details = shown(self.estimates), []
        tables = {} if self.bounds is None else {f"Lee bounds for {self.text}": self.bounds}
        tables[f"Effects on measures of {self.text}"] = table.filter(sample=EVERYONE).drop("sample")
        if (by_subgroup := table.filter(pl.col("sample") != EVERYONE)).height:
            details.append(Section("By subgroup", tables={f"Effects by subgroup: {self.text}": by_subgroup}))
        if self.keywords is not None:
            record = {f"Keywords for {self.text}": self.keywords}
            details.append(Section("What each keyword measure counts", tables=record))
        charts = [partial(_chart, self.estimates)] if self.estimates["low"].is_not_null().any() else []
        notes, cautions = self._notes(), self._cautions()
        return [Section("Effects on measures", self.finding(), charts, tables, notes, cautions, {}, details)]

    def _notes(self) -> list[str]:
        roles = set(self.estimates["role"])
        notes = [
            f"{reading(self.estimates)} Thick bars are 90% intervals. q_value, which the sentence above "
            "uses, adjusts p_value for the number of measures (Benjamini and Hochberg 1995). A unit's score "
            "is the mean over its messages, and a keyword counts if any of them has it."
        ]
        if self.bounds is not None:
            notes.append(_ON_BOUNDS)
        if RARE_WORDS in self.scores:
            notes.append(f"Rare words are those that fewer than {self.rare} units use. Length is held fixed.")
        if _DISCOVERED in roles:
            notes.append("Discovered measures were suggested by one half of the units, and use the other.")
        if _PLACEBO not in roles:
            notes.append("No placebo was named. Add keywords that the treatment should not move, as a check.")
        if self.estimates["measure"].n_unique() > _MOST_PANELS:
            notes.append(f"The chart shows the first {_MOST_PANELS} measures.")
        return notes

    def _cautions(self) -> list[str]:
        moved = self.estimates.filter(pl.col("q_value") <= LEVEL, role=_PLACEBO, sample=EVERYONE)
        cautions = [
            f'A placebo moved, though it should not: "{row["measure"]}" {amount(row)} '
            f"({format_p(row['q_value'])}). The other effects may reflect length, or units describing "
            "whatever they were given."
            for row in moved.iter_rows(named=True)
        ]
        if self.bounds is not None:
            firm = self.bounds.filter((pl.col("low") > 0) | (pl.col("high") < 0), sample=EVERYONE)
            survive = f"They rule out zero for {_some(firm)}" if firm.height else "None rules out zero"
            cautions.append(f"Who wrote depends on the arm, so only the Lee bounds are effects. {survive}.")
        return cautions


def estimate_effects(corpus: Corpus, data: pl.DataFrame, wanted: Measures, *, selected: bool) -> Effects:
    named = {_PLANNED: wanted.measures, _DISCOVERED: wanted.discovered, _PLACEBO: wanted.placebo}
    roles = {role: [fitted_on(each, corpus.texts) for each in listed(given)] for role, given in named.items()}
    outcomes, scores = _outcomes(corpus, data, roles, wanted)
    table = pl.concat(
        arm_contrasts(outcome, corpus.design, corpus.arms).insert_column(1, pl.lit(role).alias("role"))
        for role, outcome in outcomes
    )
    table.insert_column(table.columns.index("p_value") + 1, q_values("sample", pl.col("role") == _PLACEBO))
    bounds = _bounds(corpus, outcomes, scores) if selected else None
    every = [measure for measures in roles.values() for measure in measures]
    records = [measure.record(corpus.texts) for measure in every if isinstance(measure, Keywords)]
    keywords, methods = pl.concat(records) if records else None, [provenance(each) for each in every]
    return Effects(corpus.name, table, bounds, keywords, methods, wanted.rare, scores)


def _outcomes(
    corpus: Corpus, data: pl.DataFrame, roles: dict[str, list[Any]], wanted: Measures
) -> tuple[list[tuple[str, Outcome]], dict[str, Array]]:
    """Each outcome with its role, the placebos last, and each one's value for every unit."""
    outcomes, scores = [], dict[str, Array]()
    for role, measures in roles.items():
        usable = ~corpus.design.discovery if role == _DISCOVERED else True
        for name, values in unit_scores(corpus, measures, [RARE_WORDS, *wanted.coded, *scores]).items():
            outcomes.append((role, measured(name, np.where(usable, values, np.nan))))
            scores[name] = values
    if wanted.rare:
        scores[RARE_WORDS] = rare_words(corpus, wanted.rare)
        outcomes.append((_PLANNED, rare_word_outcome(corpus, scores[RARE_WORDS])))
    for coded, predictor in wanted.coded.items():
        for name, codes in numeric_codes(data, coded).items():
            outcome = coded_outcome(corpus, data, codes.alias(name), predictor, wanted.probability)
            outcomes.append((_CODED, outcome))
            scores[name] = corpus.unit_scores(codes)
    if not outcomes:
        raise TextimateError("There is nothing to estimate an effect on. Name a measure.")
    return sorted(outcomes, key=lambda pair: pair[0] == _PLACEBO), scores


def _bounds(corpus: Corpus, outcomes: list[tuple[str, Outcome]], scores: dict[str, Array]) -> pl.DataFrame:
    """For every outcome but the codes that only some of the texts have."""
    design, (base, *others), rows = corpus.design, corpus.arms, []
    samples = {EVERYONE: np.ones(len(design), bool)}
    samples |= {name: design.subgroups == number for number, name in enumerate(design.subgroup_names)}
    for (role, outcome), (sample, members), arm in product(outcomes, samples.items(), others):
        values = scores[outcome.name] * (100 if outcome.scale == POINTS else 1)
        if role == _CODED and np.isnan(values[corpus.has_text]).any():
            continue
        units = members & np.isin(design.arms, [base, arm]) & ~(design.discovery & (role == _DISCOVERED))
        treated, randomization = design.arms[units] == arm, design.randomization.take(units)
        if found := lee_bounds(values[units], treated, randomization, seed=design.seed):
            scale = "words" if outcome.name == RARE_WORDS else outcome.scale
            rows.append((outcome.name, sample, design.contrast(arm, base), scale, *astuple(found)))
    labels = dict.fromkeys(("measure", "sample", "term", "scale"), str)
    numbers = dict.fromkeys(("lower", "upper", "low", "high", "trimmed"), float)
    return pl.DataFrame(rows, schema=labels | numbers, orient="row")


def _chart(estimates: pl.DataFrame) -> Figure:
    """A panel for each measure, since each has its own scale."""
    from textimate.core.charts import MUTED, chart, draw_intervals

    table = estimates.with_columns(short_samples(estimates))
    table = table.filter(pl.col("low").is_not_null().any().over("measure"))
    parts = table.partition_by("measure", maintain_order=True)[:_MOST_PANELS]
    across = min(len(parts), 2 if len(parts) == 4 else 3)
    down, terms = -(-len(parts) // across), table["term"].n_unique()
    with chart(height=down * (0.85 + 0.2 * parts[0].height) + 0.3 * (terms > 1)) as figure:
        panels = figure.subplots(down, across, squeeze=False).ravel()
        for number, (axes, part) in enumerate(zip(panels, parts, strict=False)):
            axes.axvline(0, color=MUTED, lw=0.9)
            draw_intervals(axes, part, label="sample", by="term")
            role = f" ({part['role'][0]})" if part["role"][0] not in (_PLANNED, part["measure"][0]) else ""
            axes.set(title=part["measure"][0][:24] + role, xlabel=f"effect, {part['scale'][0]}")
            axes.tick_params(labelleft=number % across == 0)
            axes.locator_params(axis="x", nbins=4)
            if legend := axes.get_legend():
                legend.remove()
        for unused in panels[len(parts) :]:
            unused.set_visible(False)
        if terms > 1:
            keys = panels[0].get_legend_handles_labels()
            figure.legend(*keys, loc="outside upper center", ncols=min(terms, 3))
    return figure


def _some(rows: pl.DataFrame, joining: str = "and") -> str:
    names = rows["measure"].unique(maintain_order=True).to_list()
    return in_words(names, joining) if 0 < len(names) <= 3 else f"{len(names)} measures"
