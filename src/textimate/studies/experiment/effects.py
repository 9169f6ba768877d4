"""Treatment effects on measures that a reader can understand."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from textimate.core.contract import provenance
from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.core.results import Result
from textimate.core.sections import Section, format_p
from textimate.stats.lee_bounds import lee_bounds
from textimate.stats.multiple import benjamini_hochberg
from textimate.studies.experiment.contrasts import (
    DIFFERENCE,
    EVERYONE,
    POINTS,
    amount,
    arm_contrasts,
    measured,
    shown,
)
from textimate.studies.experiment.corpus import Corpus
from textimate.studies.experiment.design import LEVEL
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

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLANNED, _DISCOVERED, _PLACEBO, _CODED = "planned", "discovered", "placebo", "coded"
_MOST_PANELS, _MOST_NAMED = 18, 5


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
        moved = [
            f"{row['measure']} {amount(row)} ({row['term']}, {format_p(row['q_value'])})"
            for row in found.filter(sample=EVERYONE).iter_rows(named=True)
        ]
        more = f"; and {len(moved) - _MOST_NAMED} more" if len(moved) > _MOST_NAMED else ""
        names = tested["measure"].unique(maintain_order=True).to_list()
        finding = f'The treatment has no detectable effect on {_some(names)} in "{self.text}".'
        if moved:
            verb = "The arms' writers differ in" if self.bounds is not None else "The treatment changed"
            finding = f'{verb} these measures of "{self.text}": {"; ".join(moved[:_MOST_NAMED])}{more}.'
        uneven = found.filter(pl.col("sample").str.starts_with(DIFFERENCE))["measure"].unique(
            maintain_order=True
        )
        return finding + (
            f" The effect on {_some(uneven.to_list())} differs by subgroup." if len(uneven) else ""
        )

    def sections(self) -> Sequence[Section]:
        table = shown(self.estimates)
        tables = {f"Effects on measures of {self.text}": table.filter(sample=EVERYONE).drop("sample")}
        notes = [
            "Thick bars are 90% intervals and thin ones 95%. q_value, which the sentence above uses, adjusts "
            "p_value for the number of measures (Benjamini and Hochberg 1995). A unit's score is the mean over "
            "its messages, and a keyword counts if any of them has it.",
            *self._notes_on_roles(),
        ]
        if self.bounds is not None:
            tables = {f"Lee bounds for {self.text}": self.bounds} | tables
            notes.append(
                "The effect on units that would write in either arm lies between lower and upper, if the treatment "
                "only ever pushes units one way, into writing or out of it (Lee 2009). low to high adds sampling "
                "error. Bounds on rare words are in words, with no control for length."
            )
        details = []
        if (table["sample"] != EVERYONE).any():
            by_subgroup = {f"Effects on {self.text} by subgroup": table.filter(pl.col("sample") != EVERYONE)}
            details.append(Section("By subgroup", tables=by_subgroup))
        if self.keywords is not None:
            details.append(
                Section(
                    "What each keyword measure counts", tables={f"Keywords for {self.text}": self.keywords}
                )
            )
        charts = [self._chart] if self.estimates["low"].is_not_null().any() else []
        return [
            Section(
                "Effects on measures", self.finding(), charts, tables, notes, self._cautions(), {}, details
            )
        ]

    def _notes_on_roles(self) -> list[str]:
        roles = set(self.estimates["role"])
        notes = {
            f"Rare words are those that fewer than {self.rare} units use, in a Poisson model that holds length "
            "fixed.": RARE_WORDS in self.scores,
            "Discovered measures were suggested by reading the discovery half, and use only the other half.": _DISCOVERED
            in roles,
            "No placebo was named. Add keywords that the treatment should not move, as a check.": _PLACEBO
            not in roles,
            f"The chart shows the first {_MOST_PANELS} measures.": self.estimates["measure"].n_unique()
            > _MOST_PANELS,
        }
        return [note for note, applies in notes.items() if applies]

    def _cautions(self) -> list[str]:
        moved = self.estimates.filter(pl.col("q_value") <= LEVEL, role=_PLACEBO, sample=EVERYONE)
        cautions = [
            f'The placebo "{row["measure"]}" moved ({amount(row)}, {format_p(row["p_value"])}), though it should '
            "not. The other effects may reflect length, or units describing whatever they were given."
            for row in moved.iter_rows(named=True)
        ]
        if self.bounds is not None:
            firm = self.bounds.filter((pl.col("low") > 0) | (pl.col("high") < 0))["measure"].unique(
                maintain_order=True
            )
            survive = (
                f"only those on {_some(firm.to_list())} exclude" if len(firm) else "none of them excludes"
            )
            cautions.append(
                f"Who wrote depends on the arm, so only the Lee bounds are effects, and {survive} zero."
            )
        return cautions

    def _chart(self) -> Figure:
        from textimate.core.charts import MUTED, chart, draw_intervals

        table = self.estimates.filter(pl.col("low").is_not_null().any().over("measure"))
        table = table.with_columns(
            pl.col("sample").str.replace(f"^{DIFFERENCE}.*", "difference")
            if table["sample"].n_unique() == 4
            else pl.col("sample")
        )
        parts = table.partition_by("measure", maintain_order=True)[:_MOST_PANELS]
        across = min(len(parts), 2 if len(parts) == 4 else 3)
        down, terms = -(-len(parts) // across), table["term"].n_unique()
        with chart(height=down * (0.85 + 0.2 * parts[0].height) + 0.3 * (terms > 1)) as figure:
            panels = figure.subplots(down, across, squeeze=False).ravel()
            for number, (axes, part) in enumerate(zip(panels, parts, strict=False)):
                axes.axvline(0, color=MUTED, lw=0.9)
                draw_intervals(axes, part, label="sample", by="term")
                role = f" ({part['role'][0]})" if part["role"][0] != _PLANNED else ""
                axes.set(title=part["measure"][0][:24] + role, xlabel=f"effect, {part['scale'][0]}")
                axes.tick_params(labelleft=number % across == 0)
                axes.locator_params(axis="x", nbins=4)
                if legend := axes.get_legend():
                    legend.remove()
            for unused in panels[len(parts) :]:
                unused.set_visible(False)
            if terms > 1:
                figure.legend(
                    *panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=min(terms, 3)
                )
        return figure


def estimate_effects(corpus: Corpus, data: pl.DataFrame, wanted: Measures, *, selected: bool) -> Effects:
    corpus.check_comparable()
    design, taken = corpus.design, [RARE_WORDS, *wanted.coded]
    roles = {
        _PLANNED: listed(wanted.measures),
        _DISCOVERED: listed(wanted.discovered),
        _PLACEBO: listed(wanted.placebo),
    }
    scores: dict[str, Array] = {}
    outcomes = []
    for role, measures in roles.items():
        for name, values in unit_scores(corpus, measures, [*taken, *scores]).items():
            scores[name], outcome = values, measured(name, values)
            outcomes.append(
                (role, outcome.take(~design.discovery[outcome.units]) if role == _DISCOVERED else outcome)
            )
    if wanted.rare:
        scores[RARE_WORDS] = rare_words(corpus, wanted.rare)
        outcomes.append((_PLANNED, rare_word_outcome(corpus, scores[RARE_WORDS])))
    for coded, predictor in wanted.coded.items():
        for name, codes in numeric_codes(data, coded).items():
            outcomes.append(
                (_CODED, coded_outcome(corpus, data, codes.alias(name), predictor, wanted.probability))
            )
            scores[name] = corpus.unit_scores(codes)
    if not outcomes:
        raise TextimateError("There is nothing to estimate an effect on. Name a measure.")
    outcomes.sort(key=lambda pair: pair[0] == _PLACEBO)

    table = pl.concat(
        arm_contrasts(outcome, design, corpus.arms).insert_column(1, pl.lit(role).alias("role"))
        for role, outcome in outcomes
    )
    adjusted = pl.col("p_value").map_batches(
        lambda p: pl.Series(benjamini_hochberg(p), nan_to_null=True), pl.Float64
    )
    table.insert_column(
        table.columns.index("p_value") + 1,
        adjusted.over("sample", pl.col("role") == _PLACEBO).alias("q_value"),
    )
    every = [measure for measures in roles.values() for measure in measures]
    records = [measure.record(corpus.texts) for measure in every if isinstance(measure, Keywords)]
    bounds = None
    if selected:
        scalar = [(o.name, o.scale, role == _DISCOVERED) for role, o in outcomes if role != _CODED]
        bounds = _bounds(corpus, scores, scalar)
    methods = [provenance(measure) for measure in every]
    return Effects(
        corpus.name, table, bounds, pl.concat(records) if records else None, methods, wanted.rare, scores
    )


def _bounds(corpus: Corpus, scores: dict[str, Array], outcomes: list[tuple[str, str, bool]]) -> pl.DataFrame:
    design, (base, *others), rows = corpus.design, corpus.arms, []
    for name, scale, held_out in outcomes:
        for arm in others:
            units = np.isin(design.arms, [base, arm]) & ~(design.discovery & held_out)
            values, treated = scores[name][units] * (100 if scale == POINTS else 1), design.arms[units] == arm
            if np.isfinite(values[treated]).any() and np.isfinite(values[~treated]).any():
                found = lee_bounds(values, treated, design.randomization.take(units), seed=design.seed)
                shown_scale = "words" if name == RARE_WORDS else scale
                rows.append((name, design.contrast(arm, base), *asdict(found).values(), shown_scale))
    numbers = dict.fromkeys(("lower", "upper", "low", "high", "trimmed"), pl.Float64)
    return pl.DataFrame(
        rows, schema={"measure": pl.String, "term": pl.String, **numbers, "scale": pl.String}, orient="row"
    )


def _some(names: list[str]) -> str:
    return " or ".join(names) if len(names) <= 3 else f"{len(names)} measures"
