"""Regressions side by side, as a paper prints them."""

from __future__ import annotations

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.results import Result, plain
from textimate.core.sections import Section, format_cell, table_html
from textimate.stats import typeset
from textimate.stats.equivalence import checked_bounds
from textimate.stats.formula import INTERCEPT
from textimate.stats.multiple import benjamini_hochberg
from textimate.stats.regression.estimates import Estimates
from textimate.stats.regression.result import CODED_ONLY, UNCORRECTED, Regression, coefficient_chart

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"))


@dataclass(frozen=True)
class RegressionTable(Result):
    """`table` has every model's terms, with q-values over all of them but the intercepts."""

    models: Mapping[str, Regression]
    stars: bool = field(default=True, repr=False)
    margins: Mapping[str, Estimates] = field(default_factory=dict, repr=False)
    bound: float | None = None

    def tidy(self) -> pl.DataFrame:
        table = pl.concat(
            model.tidy().insert_column(0, pl.lit(name).alias("model")) for name, model in self.models.items()
        )
        tested = table["p_value"].set(table["term"].str.contains(f"(^|: ){INTERCEPT}$"), None)
        return table.with_columns(q_value=pl.Series(benjamini_hochberg(tested), nan_to_null=True))

    def to_latex(self, caption: str = "") -> str:
        """Needs the booktabs package."""
        return typeset.latex(
            self._layout(),
            caption=caption,
            note=self._note(),
            rule_before=2 * len(self._terms()),
            figures=True,
        )

    def to_markdown(self) -> str:
        return typeset.markdown(self._layout(), note=self._note(), figures=True)

    def to_html(self) -> str:
        layout = self._layout()
        return (
            f"{table_html(layout, rows=layout.height)}\n<p><small>{html.escape(self._note())}</small></p>\n"
        )

    def files(self) -> Mapping[str, pl.DataFrame | str]:
        return {
            "estimates.csv": self.tidy(),
            "table.tex": self.to_latex(),
            "table.md": self.to_markdown(),
            "table.html": '<meta charset="utf-8">\n' + self.to_html(),
        }

    def sections(self) -> Sequence[Section]:
        several = len(self.models) > 1
        sections = [self._model_section(name, f"{name} " if several else "") for name in self.models]
        tables = {"Regression table": self._layout()}
        if not several:
            return [*sections, Section("For a paper", tables=tables, notes=[self._note()])]
        tests = self.tidy().drop_nulls("q_value")
        plain_count, corrected_count = ((tests[name] < 0.05).sum() for name in ("p_value", "q_value"))
        finding = (
            f"Across {len(self.models)} models, p is below 0.05 for {plain_count} of {tests.height} terms, "
            f"and for {corrected_count} after Benjamini and Hochberg's correction for many tests."
        )
        return [
            Section(
                "Models side by side",
                finding,
                [self._chart],
                tables | {"All terms": self.tidy()},
                [self._note()],
            ),
            *sections,
        ]

    def to_dict(self) -> dict[str, Any]:
        extras = {
            "marginal_effects": {name: margins.table() for name, margins in self.margins.items()},
            "equivalence": {
                name: model.equivalence_table(self.bound) for name, model in self.models.items() if self.bound
            },
        }
        return super().to_dict() | plain(extras)

    def _model_section(self, name: str, prefix: str) -> Section:
        model = self.models[name]
        section = model.sections()[0]
        tables, notes = dict(section.tables), list(section.notes)
        if name in self.margins:
            tables["Average marginal effects"] = self.margins[name].table()
        if self.bound is not None:
            tables["Equivalence tests"] = model.equivalence_table(self.bound)
            notes.append(
                f"A term is equivalent to zero if its 90% interval lies between {-self.bound:g} and "
                f"{self.bound:g}."
            )
        tables = {prefix + caption: table for caption, table in tables.items()}
        return replace(section, title=prefix + section.title, tables=tables, notes=notes)

    def _columns(self) -> dict[str, tuple[Regression, str | None]]:
        """One corrected model is set beside its coded-only and uncorrected versions."""
        (first, *others) = self.models.values()
        if first.correction and not others:
            return {method.capitalize(): (first, method) for method in first.methods}
        return {name: (model, None) for name, model in self.models.items()}

    def _terms(self) -> list[str]:
        return list(dict.fromkeys(term for model in self.models.values() for term in model.estimates.terms))

    def _layout(self) -> pl.DataFrame:
        terms = self._terms()
        footers = {name: _footer(*column) for name, column in self._columns().items()}
        labels = sorted(
            dict.fromkeys(label for footer in footers.values() for label in footer),
            key=lambda label: not label.endswith("fixed effects") and label != "Outcome",
        )
        columns = {" ": [cell for term in terms for cell in (term, "")] + labels}
        for name, (model, method) in self._columns().items():
            cells = self._cells(model.methods[method] if method else model.estimates)
            columns[name] = [cell for term in terms for cell in cells.get(term, ("", ""))]
            columns[name] += [footers[name].get(label, "") for label in labels]
        return pl.DataFrame(columns)

    def _cells(self, estimates: Estimates) -> dict[str, tuple[str, str]]:
        cells = {}
        for term, estimate, error, _, _, p_value in estimates.table().iter_rows():
            starred = self.stars and p_value is not None
            stars = next((mark for level, mark in _STARS if starred and p_value < level), "")
            shown = "n/a" if estimate is None else format_cell(estimate) + stars
            cells[term] = (shown, "" if error is None else f"({format_cell(error)})")
        return cells

    def _note(self) -> str:
        kinds = {name: model.standard_errors for name, model in self.models.items()}
        distinct = set(kinds.values())
        errors = (
            distinct.pop()
            if len(distinct) == 1
            else "; ".join(f"{name} {kind}" for name, kind in kinds.items())
        )
        stars = " * p < 0.05, ** p < 0.01, *** p < 0.001." if self.stars else ""
        corrected = [name for name, model in self.models.items() if model.correction]
        which = (
            "Estimates in " + ", ".join(corrected) if len(self.models) > 1 else "The first column's estimates"
        )
        measured = f" {which} are corrected for measurement error with the coded rows." if corrected else ""
        return f"Standard errors in parentheses: {errors}.{measured}{stars}"

    def _chart(self) -> Figure:
        terms = self.tidy().drop_nulls("q_value")["term"].unique(maintain_order=True).head(30).to_list()
        models = {name: model.estimates for name, model in self.models.items()}
        return coefficient_chart(models, terms or self._terms(), "Estimate")


def regression_table(
    models: Regression | Sequence[Regression] | Mapping[str, Regression],
    *,
    stars: bool = True,
    margins: bool = False,
    bound: float | None = None,
) -> RegressionTable:
    """Set regressions side by side, for `to_latex`, `to_markdown` and `to_html`.

    A dict names the columns. `margins` adds average marginal effects to the report, and `bound` adds
    tests that each term is smaller than it.
    """
    models = [models] if isinstance(models, Regression) else models
    named = (
        {str(name): model for name, model in models.items()}
        if isinstance(models, Mapping)
        else {f"({place})": model for place, model in enumerate(models, 1)}
    )
    if not named or not all(isinstance(model, Regression) for model in named.values()):
        raise TextimateError(
            "regression_table takes results of regress: one, a list, or a dict by column name."
        )
    if bound is not None:
        checked_bounds(bound)
    table = RegressionTable(
        named, stars, {name: model.margins() for name, model in named.items() if margins}, bound
    )
    object.__setattr__(table, "_from_pandas", any(model._from_pandas for model in named.values()))
    return table


def _footer(model: Regression, method: str | None) -> dict[str, str]:
    footer = {"Outcome": model.outcome} | {f"{name} fixed effects": "yes" for name in model.effects}
    footer["Model"] = model.family if model.first_stage is None else "2SLS"
    footer["Rows"] = f"{model.rows:,}"
    if model.correction:
        rows = model.correction.rows_used.get(method or "", model.rows)
        footer["Rows"] = f"{rows:,}"
        footer["Coded rows"] = (
            "" if method == UNCORRECTED else f"{rows if method == CODED_ONLY else model.correction.coded:,}"
        )
    if method in (CODED_ONLY, UNCORRECTED):
        return footer
    if model.first_stage is not None:
        footer["First-stage F"] = ", ".join(f"{f:,.1f}" for f in np.asarray(model.first_stage["f"]))
    if model.r_squared is not None:
        footer["R-squared"] = f"{model.r_squared:.3f}"
    return footer
