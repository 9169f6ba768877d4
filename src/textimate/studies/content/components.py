"""How named components of a text go with an outcome, in a regression with controls and fixed effects."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from textimate.core.contract import Transformer, provenance
from textimate.core.errors import TextimateError
from textimate.core.frames import Array, Frame, as_frame, as_texts, column
from textimate.core.notices import collected_notices
from textimate.core.results import Result, keeps_frame_kind
from textimate.core.sections import Section, format_cell
from textimate.measures.emotions.measure import Emotions
from textimate.measures.emotions.theory import EMOTIONS
from textimate.measures.sentiment import Sentiment
from textimate.scale.columns import free_name
from textimate.stats.formula import INTERCEPT
from textimate.stats.groups import grouping
from textimate.stats.multiple import benjamini_hochberg
from textimate.stats.regression.absorb import Absorber
from textimate.stats.regression.result import Regression
from textimate.stats.regression.tables import RegressionTable, regression_table
from textimate.studies.content.wording import MARKS, Style
from textimate.studies.predictors import (
    Outcome,
    groups_of,
    measured,
    names_of,
    numbers,
    numbers_or_labels,
    ready,
    usable_rows,
)
from textimate.validation.regression import regress

if TYPE_CHECKING:
    from matplotlib.figure import Figure

VALENCE, COMPONENTS = "Valence", "Components"
_FEWEST_CLUSTERS = 20
_HIGH_VIF = 10


@dataclass(frozen=True)
class ComponentEffects(Result):
    """`table` has each model's components, for one standard deviation, with their VIF."""

    outcome: str
    kind: str
    """"effect" where texts were assigned at random, and otherwise "association"."""
    assignment: str
    standard_deviations: Mapping[str, float]
    left_out: Mapping[str, int]
    measures: Sequence[Mapping[str, Any]]
    cautions: Sequence[str]
    regressions: RegressionTable
    estimates: pl.DataFrame = field(repr=False)

    def tidy(self) -> pl.DataFrame:
        return self.estimates

    def files(self) -> Mapping[str, pl.DataFrame | str]:
        return self.regressions.files()

    def sections(self) -> Sequence[Section]:
        main = self.estimates.filter(model=COMPONENTS).drop_nulls("q_value")
        clear = main.filter(pl.col("q_value") < 0.05).sort(pl.col("estimate").abs(), descending=True)
        finding = f"After allowing for {main.height} tests, no component has a clear {self.kind}."
        if clear.height:
            term, estimate, low, high = clear["term", "estimate", "low", "high"].row(0)
            verb = "changes" if self.kind == "effect" else "goes with a change in"
            finding = (
                f"A text with one standard deviation more of {term} {verb} {self.outcome} "
                f"{'by' if self.kind == 'effect' else 'of'} {format_cell(estimate)} (95% interval "
                f"{format_cell(low)} to {format_cell(high)}). After allowing for {main.height} tests, there "
                f"is a clear {self.kind} for {', '.join(clear['term'])}."
            )
        cautions = list(self.cautions)
        if (tangled := main.filter(pl.col("vif") > _HIGH_VIF)).height:
            cautions.append(
                f"The VIF is above {_HIGH_VIF} for {', '.join(tangled['term'])}: they are hard to tell apart."
            )
        notes = [
            self.assignment,
            "Components and numeric controls are standardised, and the outcome is not. On a log scale, 0.01 "
            "is about 1%. VIF is within the fixed effects, and q_value allows for the number of components.",
            "A component is a measure's score. Where it is a noisy stand-in for a construct, the estimate is "
            "for the score; tx.regress corrects for that error with human codes.",
        ]
        paper = self.regressions.sections()[0 if len(self.regressions.models) > 1 else -1]
        method = [
            self.regressions.models[COMPONENTS].describe(),
            *(measure["method"] for measure in self.measures),
        ]
        return [
            Section(
                f"{self.kind.capitalize()}s of components",
                finding,
                [self._chart],
                {"Components": self.estimates},
                notes,
                cautions,
            ),
            Section(
                "For a paper",
                tables={"Regression table": paper.tables["Regression table"]},
                notes=paper.notes,
            ),
            Section("Method", notes=method),
        ]

    def _chart(self) -> Figure:
        from textimate.core.charts import interval_chart

        axis = f"Change in {self.outcome} for one standard deviation"
        return interval_chart(self.estimates.drop_nulls("low"), axis, by="model")


@keeps_frame_kind
def component_effects(
    data: Frame,
    components: Any = None,
    *,
    text: str,
    outcome: str | Outcome,
    controls: Any = (),
    fixed: str | Sequence[str | Sequence[str]] = (),
    cluster: str | Sequence[str] | None = None,
    randomized: bool | str | Sequence[str] = False,
) -> ComponentEffects:
    """Regress an outcome on components of its text. Emotions get a model of valence alone beside them.

    components, controls: measures, columns, or marks such as "question" and "number". The components are by
        default the eight emotions and those two marks.
    fixed: columns of fixed effects; a tuple crosses its columns, as in [("channel", "month")].
    cluster: by default the first fixed effect, and the text if texts repeat.
    randomized: True if texts were assigned at random, or the columns within which they were. Only then is
        an estimate called an effect.
    """
    table, outcome = as_frame(data), Outcome(outcome) if isinstance(outcome, str) else outcome
    texts = as_texts(column(table, text))
    components = _listed([Emotions(), "question", "number"] if components is None else components)
    controls = _listed(controls)
    blocks = [] if isinstance(randomized, bool) else names_of(randomized)
    effects = list(dict.fromkeys(tuple(names_of(names)) for names in [blocks, *_listed(fixed)] if names))

    sheet = _Sheet(table, texts)
    response, family = sheet.add_outcome(outcome)
    models = {COMPONENTS: [name for item in components for name in sheet.add_regressors(item, labels=False)]}
    if not models[COMPONENTS]:
        raise TextimateError('Name at least one component, such as "question" or tx.Emotions().')
    if len(set(models[COMPONENTS]) & set(EMOTIONS)) > 1:
        models = {
            VALENCE: sheet.add_valence()
            + [name for name in models[COMPONENTS] if name not in sheet.emotions],
            **models,
        }
    held = [name for item in controls for name in sheet.add_regressors(item, labels=True)]
    absorbed = [sheet.add_groups(names) for names in effects]
    clusters = [sheet.add_groups([name]) for name in names_of(cluster)]
    frame, deviations, left_out = sheet.standardized()
    clusters = clusters or _default_clusters(frame, absorbed, sheet.text)

    with collected_notices() as cautions:
        fits = {
            name: regress(
                _formula(response, [*terms, *held], absorbed), frame, family=family, cluster=clusters or None
            )
            for name, terms in models.items()
        }
    return ComponentEffects(
        outcome=f"the log rate of {outcome.label}" if family == "poisson" else outcome.label,
        kind="effect" if randomized else "association",
        assignment=_assignment(randomized, blocks),
        standard_deviations=deviations,
        left_out=left_out,
        measures=[provenance(measure) for measure in sheet.measures],
        cautions=cautions,
        regressions=regression_table(fits),
        estimates=pl.concat(_estimates(name, fits[name], terms) for name, terms in models.items()),
    )


class _Sheet:
    """The regression's own table, under names that a formula can quote and that never collide."""

    def __init__(self, data: pl.DataFrame, texts: pl.Series) -> None:
        self.data, self.texts = data, texts
        self.columns: dict[str, pl.Series] = {}
        self.regressors: list[str] = []
        self.emotions: list[str] = []
        self.measures: list[Transformer] = []
        self.text = self._add(texts.rank("dense"), "text")

    def add_outcome(self, outcome: Outcome) -> tuple[tuple[str, str | None], Any]:
        """Counts out of trials get a Poisson model of the rate, which is their form of a log outcome."""
        values, trials = outcome.read(self.data)
        if trials is None or not (outcome.trials or outcome.failures):
            return (self._add(values, outcome.label), None), "linear"
        with np.errstate(divide="ignore"):
            return (
                self._add(np.round(values * trials, 9), outcome.label),
                self._add(np.log(trials), "log trials"),
            ), "poisson"

    def add_regressors(self, item: Any, *, labels: bool) -> list[str]:
        if not isinstance(item, str):
            self.measures.append(ready(item, self.texts))
            scores = measured(self.measures[-1], self.texts, training=True)
        elif item in MARKS and item not in self.data.columns:
            scores = Style().transform(self.texts).select(item)
        else:
            series = column(self.data, item)
            scores = (numbers_or_labels(series) if labels else pl.Series(item, numbers(series))).to_frame()
        names = [self._add(series, series.name) for series in scores]
        self.regressors += names
        self.emotions += names if isinstance(item, Emotions) else [name for name in names if name in EMOTIONS]
        return names

    def add_valence(self) -> list[str]:
        self.measures.append(Sentiment(other_languages="score"))
        tone = self.measures[-1].transform(self.texts)["sentiment"]
        names = [self._add(tone.clip(0), "positive tone"), self._add((-tone).clip(0), "negative tone")]
        self.regressors += names
        return names

    def add_groups(self, names: Sequence[str]) -> str:
        groups, known = groups_of(self.data, names)
        codes = pl.Series(np.where(known, groups.codes, np.nan), nan_to_null=True)
        same = (
            name
            for name, series in self.columns.items()
            if name == " x ".join(names) and series.equals(codes)
        )
        return next(same, None) or self._add(codes, " x ".join(names))

    def standardized(self) -> tuple[pl.DataFrame, dict[str, float], dict[str, int]]:
        """The complete rows, which every model shares."""
        kept, left_out = usable_rows(
            {f'no "{name}"': s.is_not_null().to_numpy() for name, s in self.columns.items()}
        )
        if kept.sum() < len(self.regressors) + 3:
            raise TextimateError(
                f"{kept.sum()} complete rows are too few for {len(self.regressors)} regressors."
            )
        frame = pl.DataFrame(self.columns).filter(kept)
        numeric = [frame[name] for name in self.regressors if frame[name].dtype != pl.String]
        deviations = {series.name: float(series.to_numpy().std(ddof=1)) for series in numeric}
        return (
            frame.with_columns((s - s.mean()) / (deviations[s.name] or 1) for s in numeric),
            deviations,
            left_out,
        )

    def _add(self, values: Array | pl.Series, name: str) -> str:
        name = free_name(name.replace("`", "'") or "unnamed", [*self.columns, INTERCEPT])
        series = pl.Series(values).alias(name)
        self.columns[name] = series.fill_nan(None) if series.dtype.is_float() else series
        return name


def _listed(items: Any) -> list[Any]:
    return list(items) if isinstance(items, list | tuple) else [] if items is None else [items]


def _default_clusters(frame: pl.DataFrame, absorbed: Sequence[str], text: str) -> list[str]:
    """Recipients of one text are not independent evidence about its components."""
    clusters = [name for name in absorbed[:1] if frame[name].n_unique() >= _FEWEST_CLUSTERS]
    nested = clusters and grouping(frame[text]).lies_within(grouping(frame[clusters[0]]))
    return [*clusters, text] if frame[text].is_duplicated().any() and not nested else clusters


def _formula(response: tuple[str, str | None], terms: Sequence[str], absorbed: Sequence[str]) -> str:
    outcome, offset = response
    right = " + ".join([*(f"`{term}`" for term in terms), *([f"offset(`{offset}`)"] if offset else [])])
    return f"`{outcome}` ~ {right}" + f" | {' + '.join(f'`{name}`' for name in absorbed)}" * bool(absorbed)


def _estimates(model: str, fit: Regression, terms: Sequence[str]) -> pl.DataFrame:
    (fitted,) = fit.fits.values()
    sample, table = fitted.sample, fit.tidy()
    usable = (table["estimate"].is_not_null() & (table["term"] != INTERCEPT)).to_numpy()
    matrix = fitted.model.design.matrix(sample.frame)[:, usable]
    matrix = Absorber(sample.effects, None)(matrix) if sample.effects else matrix - matrix.mean(axis=0)
    gram, vif = matrix.T @ matrix, np.full(table.height, np.nan)
    vif[usable] = gram.diagonal() * np.linalg.pinv(gram, hermitian=True).diagonal()
    table = table.with_columns(vif=pl.Series(vif, nan_to_null=True))
    table = table.filter(pl.col("term").str.strip_chars("`").is_in(terms))
    q_values = pl.Series("q_value", benjamini_hochberg(table["p_value"]), nan_to_null=True)
    return table.insert_column(6, q_values).insert_column(0, pl.lit(model).alias("model"))


def _assignment(randomized: object, blocks: Sequence[str]) -> str:
    if not randomized:
        return "These are associations: texts were not randomized, so whatever chose them may explain this."
    scope = f" within {' and '.join(blocks)}" if blocks else ""
    return (
        f"Texts were assigned at random{scope}, so each estimate is the effect of "
        "showing such a text. Components come in bundles: it is the component's own effect only if the texts "
        "differ in nothing else that matters and is left out of the model."
    )
