"""How many more texts must be coded for an interval of a given width."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError, suggest
from textimate.core.frames import Array, Frame
from textimate.core.results import Result, keeps_frame_kind
from textimate.core.sections import Section
from textimate.stats.regression.result import Regression
from textimate.validation.predictions import Source
from textimate.validation.regression import regress

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Plan(Result):
    term: str
    width: float
    coded: int
    more: int | None
    """None if coding every text would still leave the interval wider than asked."""
    terms: pl.DataFrame
    curve: pl.DataFrame
    """The expected width for `term` at several numbers of coded texts."""

    def tidy(self) -> pl.DataFrame:
        return self.terms

    def sections(self) -> list[Section]:
        row = self.terms.row(by_predicate=pl.col("term") == self.term, named=True)
        finding = (
            f"With {self.coded:,} coded texts, the 95% interval for {self.term} is {row['width']:.3g} wide. "
        )
        if self.more is None:
            finding += f"Coding every text would leave it {row['narrowest']:.3g} wide. More texts are needed."
        elif self.more:
            finding += f"Code about {self.more:,} more to bring it to {self.width:g}."
        else:
            finding += f"That is already within {self.width:g}."
        notes = [
            "The width runs from end to end. The forecast assumes that the next wave is drawn "
            "like the earlier ones and that the measure stays as good as it is. Plan again after each wave."
        ]
        tables = {"Texts to code": self.terms, "Expected width": self.curve}
        return [Section("Coding plan", finding, [self._chart], tables, notes)]

    def _chart(self) -> Figure:
        from textimate.core.charts import MUTED, chart

        with chart() as figure:
            axes = figure.subplots()
            axes.axhline(self.width, color=MUTED, lw=0.9)
            axes.plot(self.curve["coded"], self.curve["width"], "o-", ms=3)
            axes.set(
                xlabel="Coded texts", ylabel="Width of the 95% interval", title=self.term, ylim=(0, None)
            )
        return figure


@keeps_frame_kind
def plan(
    formula: str,
    data: Frame,
    *,
    width: float,
    predicted: Mapping[str, Source],
    term: str | None = None,
    **options: Any,
) -> Plan:
    """From the texts coded so far, forecast how many more a 95% interval of this full `width` needs.

    `formula`, `predicted` and the other options are those of `regress`. `term` is the coefficient that
    matters, by default the first after the intercept.
    """
    if not width > 0:
        raise TextimateError(
            f"width must be above 0, not {width}. It runs from one end of the interval to the other."
        )
    fit = regress(formula, data, predicted=predicted, **options)
    if fit.correction is None or fit.correction.coded >= fit.rows:
        raise TextimateError("There is nothing to plan: every text is coded, or no measure was given.")
    now, rows, table = fit.correction.coded, fit.rows, fit.tidy()
    names, widths = table["term"].to_list(), (table["high"] - table["low"]).to_numpy()
    term = term or next((name for name in names if "Intercept" not in name), names[0])
    if term not in names:
        raise TextimateError(f'The model has no term "{term}". {suggest(term, names)}')
    at = names.index(term)
    if not np.isfinite(widths[at]):
        raise TextimateError(
            f"The {now:,} coded texts give no interval for {term} yet. Code more, and plan again."
        )

    # Squared width = floor + slope * (1/n - 1/N), where the floor is what coding every text would leave.
    removable = widths**2 * _coding_shares(fit)
    floor, slope = widths**2 - removable, removable / (1 / now - 1 / rows)
    with np.errstate(divide="ignore", invalid="ignore"):
        needed = np.where(width**2 > floor, np.ceil(1 / ((width**2 - floor) / slope + 1 / rows)), np.nan)
    more = pl.Series(np.maximum(needed - now, 0), nan_to_null=True).cast(pl.Int64)
    terms = table.select("term", "estimate", width=widths, narrowest=np.sqrt(floor), more_to_code=more)
    last = min(rows, max(5 * now, 1.5 * np.nan_to_num(needed[at])))
    sizes = np.unique(np.geomspace(now, last, 9).round().astype(int))
    curve = pl.DataFrame({"coded": sizes, "width": np.sqrt(floor[at] + slope[at] * (1 / sizes - 1 / rows))})
    return Plan(term, width, now, more[at], terms.fill_nan(None), curve)


def _coding_shares(fit: Regression) -> Array:
    """The share of each term's variance that comes from coding only some of the texts."""
    coding = np.concatenate([np.asarray(part.coding_variance, dtype=float) for part in fit.fits.values()])
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.clip(coding / fit.estimates.errors**2, 0, 1)
