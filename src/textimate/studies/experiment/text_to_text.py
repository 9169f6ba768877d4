"""Whether the text that the treatment delivered shows up in the text that the units then wrote."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.core.results import Result
from textimate.core.sections import Section, format_p
from textimate.stats.long_format import (
    Absorbed,
    Standardization,
    long_regression,
    standardized,
    varying_dimensions,
)
from textimate.studies.experiment.corpus import Corpus, unit_means
from textimate.studies.experiment.design import LEVEL, Design

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CONDITIONS = (
    "The system saw nothing but the logged input: no profile, no covariates and no person who could see the "
    "unit.",
    "It kept no memory between sessions, and looked up none of the unit's own data.",
    "Every input that it saw was logged, and is in the input column.",
    "For an effect: the undelivered response came from the same system and the same input, was never shown, "
    "and chance alone decided which of the two was delivered.",
)
_ADJUSTED, _EFFECT, _EFFECT_TERM = (
    "+ unit and dimension effects",
    "against undelivered",
    "delivered - undelivered",
)
_FEWEST_UNITS, _FEWEST_DIMENSIONS = 10, 5
_FEWEST_USERS_OF_A_WORD, _MOST_WORDS, _MOST_WORD_CELLS = 5, 2_000, 20_000_000


@dataclass(frozen=True)
class _Chain:
    """Units x dimensions for each text, and what is known of those units."""

    outcome: Array
    input: Array
    delivered: Array
    undelivered: Array | None
    clusters: Array | None
    subgroups: Array

    def fit(self, model: str, absorb: Absorbed, **regressors: Array) -> pl.DataFrame:
        table = long_regression(self.outcome, regressors, absorb=absorb, clusters=self.clusters)
        return table.filter(pl.col("term") != "Intercept").select(pl.lit(model).alias("model"), pl.all())

    def adjusted(self) -> list[pl.DataFrame]:
        """The association, then the effect where there is an undelivered response."""
        fits = [self.fit(_ADJUSTED, "both", delivered=self.delivered, input=self.input)]
        if self.undelivered is not None:
            # b1 D + b2 U = (b1 - b2) D + b2 (D + U), so the first slope is the difference.
            both = self.delivered + self.undelivered
            effect = self.fit(_EFFECT, "both", **{_EFFECT_TERM: self.delivered}, both=both, input=self.input)
            fits.append(effect.head(1))
        return fits

    def scaled(self, how: Standardization) -> _Chain:
        responses = [self.delivered] if self.undelivered is None else [self.delivered, self.undelivered]
        delivered, *undelivered = np.split(standardized(np.vstack(responses), how), len(responses))
        outcome, given = standardized(self.outcome, how), standardized(self.input, how)
        return replace(
            self, outcome=outcome, input=given, delivered=delivered, undelivered=next(iter(undelivered), None)
        )


@dataclass(frozen=True)
class TextToText(Result):
    """`p_value` and `estimate` belong to the effect if `is_effect`, and otherwise to the association."""

    columns: dict[str, str]
    units: int
    units_left_out: int
    dimensions: int
    dead_dimensions: int
    is_effect: bool
    slopes: pl.DataFrame = field(repr=False)
    words: pl.DataFrame | None

    @property
    def p_value(self) -> float:
        return self._headline["p_value"]

    @property
    def estimate(self) -> float:
        return self._headline["estimate"]

    def tidy(self) -> pl.DataFrame:
        return self.slopes

    def to_dict(self) -> dict[str, Any]:
        return {"estimate": self.estimate, "p_value": self.p_value} | super().to_dict()

    def finding(self) -> str:
        row, delivered, outcome = self._headline, self.columns["delivered"], self.columns["outcome"]
        size = (
            f"slope {row['estimate']:.3f}, 95% interval {row['low']:.3f} to {row['high']:.3f}, "
            f"{format_p(self.p_value)}"
        )
        found, rising = self.p_value <= LEVEL, row["estimate"] > 0
        if self.is_effect and found:
            way = "toward" if rising else "away from"
            return f'Receiving "{delivered}" had an effect: it moved "{outcome}" {way} its content ({size}).'
        if self.is_effect:
            return f'No effect of "{delivered}" on "{outcome}" is detected ({size}).'
        verb = ("resembles" if rising else "departs from") if found else "does not detectably resemble"
        return f'Given the input, "{outcome}" {verb} "{delivered}" ({size}). This is an association.'

    def sections(self) -> Sequence[Section]:
        main, other = (self._scaled(how) for how in ("dimension", "global"))
        notes = [
            f"N is {self.units:,} units. The regressions have {self.units * self.dimensions:,} rows, one "
            f"for each unit and each of {self.dimensions:,} dimensions, but those rows are no added "
            f"evidence: errors are clustered by unit (or cluster) and by dimension. {self.units_left_out:,} "
            f"units lacked one of the texts, and {self.dead_dimensions:,} dimensions did not vary.",
            "Values are z-scores within each dimension. Each dimension is assumed to act only on itself.",
        ]
        checks = {"Text to text with global z-scores": other}
        checks |= {} if self.words is None else {"Text to text, word by word": self.words}
        check_notes = [
            "With global z-scores, even unrelated texts have a slope until dimension effects are added.",
            "Word by word, a slope is the rise in the chance that a word is written when it was delivered. "
            "Common words are common everywhere, so only the rows with word effects mean anything."
            if self.words is not None
            else "Too few words are shared by the texts for the check word by word.",
        ]
        details = [
            Section(
                "Conditions on the delivery system",
                "These cannot be checked from the data.",
                notes=CONDITIONS,
            ),
            Section("Other scalings, and word by word", tables=checks, notes=check_notes),
        ]
        caution = (
            "Controlling for the input does not make this causal: vectors hold only part of an input, so a "
            "slope remains even where delivery changes nothing. Log a second response to each input, never "
            "show it, and pass it as undelivered."
        )
        cautions = [] if self.is_effect else [caution]
        charts = [self._chart, self._graph]
        return [
            Section(
                "Text to text", self.finding(), charts, {"Text to text": main}, notes, cautions, {}, details
            )
        ]

    @property
    def _headline(self) -> dict[str, Any]:
        return (
            self._scaled("dimension")
            .filter(model=_EFFECT if self.is_effect else _ADJUSTED)
            .row(0, named=True)
        )

    def _scaled(self, how: Standardization) -> pl.DataFrame:
        return self.slopes.filter(z_scores=how).drop("z_scores")

    def _chart(self) -> Figure:
        from textimate.core.charts import interval_chart

        rows = self._scaled("dimension").filter(pl.col("term").is_in(["delivered", _EFFECT_TERM]))
        rows = rows.filter(pl.col("model") != "by subgroup")
        return interval_chart(rows, "slope of the outcome text on the delivered text", label="model")

    def _graph(self) -> Figure:
        from textimate.core.charts import COLORS, MUTED, chart

        places = {
            "who the unit is": (1.0, 1.0),
            "input": (0.0, 0.0),
            "delivered": (1.0, 0.0),
            "outcome": (2.0, 0.0),
        }
        arrows = [("who the unit is", "input"), ("who the unit is", "outcome"), ("input", "delivered")]
        if self.is_effect:
            places["undelivered"] = (1.0, -0.9)
            arrows.append(("input", "undelivered"))
        with chart(height=2.6 if self.is_effect else 1.9) as figure:
            axes = figure.subplots()
            axes.set(xlim=(-0.5, 2.5), ylim=(min(y for _, y in places.values()) - 0.4, 1.4))
            axes.set_axis_off()
            boxes = {}
            for role, place in places.items():
                label = f"{role}\n({self.columns.get(role, 'not observed')[:22]})"
                frame = {
                    "boxstyle": "round,pad=0.4",
                    "fc": "white",
                    "ec": MUTED,
                    "ls": "-" if role in self.columns else "--",
                }
                boxes[role] = axes.text(*place, label, ha="center", va="center", bbox=frame).get_bbox_patch()
            for start, end in [*arrows, ("delivered", "outcome")]:
                color = COLORS[1] if start == "delivered" else MUTED
                style = {
                    "arrowstyle": "-|>",
                    "color": color,
                    "lw": 1.5,
                    "patchA": boxes[start],
                    "patchB": boxes[end],
                }
                axes.annotate("", places[end], places[start], arrowprops=style, zorder=4)
        return figure


def text_to_text(texts: dict[str, Corpus]) -> TextToText:
    """`texts` has the keys outcome, input and delivered, and may have undelivered."""
    corpora = list(texts.values())
    design, names = corpora[0].design, {role: corpus.name for role, corpus in texts.items()}
    if len(set(names.values())) < len(names):
        raise TextimateError(
            f"{', '.join(names)} must each be a different column, but got {list(names.values())}."
        )
    samples = [
        unit_means(each, design) for each in corpora[0].source.embed([corpus.texts for corpus in corpora])
    ]
    if len({sample.vectors.shape[1] for sample in samples}) > 1:
        raise TextimateError("The texts' vectors differ in width. They must all come from the same model.")
    units = reduce(np.intersect1d, (sample.units for sample in samples))
    if (independent := len(np.unique(design.randomization.clusters[units]))) < _FEWEST_UNITS:
        raise TextimateError(
            f"Only {independent} independent units have all of these texts, and at least {_FEWEST_UNITS} "
            "are needed."
        )
    matrices = [sample.take(np.isin(sample.units, units)).vectors for sample in samples]
    alive = varying_dimensions(*matrices)
    if alive.sum() < _FEWEST_DIMENSIONS:
        raise TextimateError(
            f"Only {alive.sum()} of the dimensions vary in all of these texts, and at least "
            f"{_FEWEST_DIMENSIONS} are needed. Check that every unit was not given the same text."
        )
    chain = _chain(
        dict(zip(texts, (matrix.compress(alive, axis=1) for matrix in matrices), strict=True)), design, units
    )
    ways: tuple[Standardization, ...] = ("dimension", "global")
    slopes = pl.concat(
        _models(chain.scaled(how), design).select(pl.lit(how).alias("z_scores"), pl.all()) for how in ways
    )
    counts = len(units), len(design) - len(units), int(alive.sum()), int((~alive).sum())
    return TextToText(names, *counts, "undelivered" in texts, slopes, _word_by_word(texts, units))


def _chain(matrices: dict[str, Array], design: Design, units: Array) -> _Chain:
    clusters = design.randomization.clusters[units] if design.columns.cluster else None
    outcome, given, delivered = matrices["outcome"], matrices["input"], matrices["delivered"]
    return _Chain(outcome, given, delivered, matrices.get("undelivered"), clusters, design.subgroups[units])


def _models(chain: _Chain, design: Design) -> pl.DataFrame:
    fits = [
        chain.fit("raw", "nothing", delivered=chain.delivered),
        chain.fit("+ input", "nothing", delivered=chain.delivered, input=chain.input),
        chain.fit("+ unit effects", "units", delivered=chain.delivered, input=chain.input),
        *chain.adjusted(),
    ]
    return pl.concat(fits + _by_subgroup(chain, design))


def _by_subgroup(chain: _Chain, design: Design) -> list[pl.DataFrame]:
    """Slopes for the first subgroup, and how each other's differ. Each has its own dimension effects."""
    known = chain.subgroups >= 0
    subgroups = chain.subgroups[known]
    if len(present := np.unique(subgroups)) < 2:
        return []

    def centred(matrix: Array) -> Array:
        matrix = matrix[known]
        for number in present:
            matrix[subgroups == number] -= matrix[subgroups == number].mean(axis=0)
        return matrix

    def interacted(model: str, main: dict[str, Array]) -> pl.DataFrame:
        products = {
            f"{term} x {design.subgroup_names[number]}": matrix * (subgroups == number)[:, None]
            for term, matrix in main.items()
            for number in present[1:]
        }
        clusters = None if chain.clusters is None else chain.clusters[known]
        return replace(chain, outcome=centred(chain.outcome), clusters=clusters).fit(
            model, "both", **main, **products
        )

    delivered, given = centred(chain.delivered), centred(chain.input)
    fits = [interacted("by subgroup", {"delivered": delivered, "input": given})]
    if chain.undelivered is not None:
        main = {_EFFECT_TERM: delivered, "both": delivered + centred(chain.undelivered), "input": given}
        fits.append(interacted("by subgroup", main).filter(pl.col("term").str.starts_with(_EFFECT_TERM)))
    return fits


def _word_by_word(texts: dict[str, Corpus], units: Array) -> pl.DataFrame | None:
    from textimate.represent.terms import Terms

    terms = Terms(weighting="binary")
    present = terms.fit_transform(
        pl.concat([corpus.joined.gather(units).alias("") for corpus in texts.values()])
    )
    matrices = {role: present[n * len(units) : (n + 1) * len(units)] for n, role in enumerate(texts)}
    users = {role: np.asarray(matrix.sum(axis=0)).ravel() for role, matrix in matrices.items()}
    # Words are chosen blind to which response was delivered.
    sent = users["delivered"] + users.get("undelivered", 0)
    varied = [
        np.minimum(count, total - count)
        for count, total in ((users["outcome"], len(units)), (sent, len(units) * (len(texts) - 2)))
    ]
    rarity = np.minimum(*varied)
    kept = np.argsort(-rarity, kind="stable")[: min(_MOST_WORDS, _MOST_WORD_CELLS // len(units))]
    kept = kept[rarity[kept] >= _FEWEST_USERS_OF_A_WORD]
    if len(kept) < _FEWEST_DIMENSIONS:
        return None
    dense = {role: matrix[:, kept].astype(np.float32).toarray() for role, matrix in matrices.items()}
    chain = _chain(dense, next(iter(texts.values())).design, units)
    try:
        fits = [chain.fit("raw", "nothing", delivered=chain.delivered), *chain.adjusted()]
    except TextimateError:  # These words do not tell the input from the delivered text.
        return None
    table = pl.concat(fits).with_columns(pl.col("model").replace(_ADJUSTED, "+ input, unit and word effects"))
    return table.with_columns(words=pl.lit(len(kept)), base_rate=pl.lit(float(chain.outcome.mean())))
