"""The answer for each candidate, the size of its test, and the short lists."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from scipy import special

from textimate.core.contract import Estimator, provenance, spread
from textimate.core.errors import TextimateError
from textimate.core.frames import Array, Frame
from textimate.core.notices import count_of
from textimate.core.results import Result, plain
from textimate.core.sections import Section, format_cell
from textimate.studies.content.support import diverse

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from textimate.studies.content.model import ContentModel

PREDICTED, REFERRED = "predicted", "test this one"
_NEAREST_SHOWN = 3


@dataclass(frozen=True)
class Screening(Result):
    """`table` has a row for each candidate. One outside the support has no lift: it is to be tested."""

    model: ContentModel
    candidates: pl.DataFrame = field(repr=False)
    picks: Sequence[int] = field(repr=False)
    referrals: Sequence[int] = field(repr=False)

    @property
    def shortlist(self) -> Frame:
        """The best supported texts, unlike each other."""
        return self._as_given(self.candidates[list(self.picks)])

    @property
    def to_test(self) -> Frame:
        """A varied few of the texts that only a test can judge."""
        return self._as_given(self.candidates[list(self.referrals)])

    def tidy(self) -> pl.DataFrame:
        return self.candidates

    def files(self) -> Mapping[str, pl.DataFrame | Estimator]:
        saved = {"content_model.tx": self.model} if provenance(self.model)["fingerprint"] else {}
        return {"candidates.csv": self.candidates, **saved}

    def to_dict(self) -> dict[str, Any]:
        model = self.model
        extras = {"shortlist": self.picks, "to_test": self.referrals, "validation": model.validation_}
        history = {"texts": model.past_.height, "mean": model.mean_, "threshold": model.threshold_}
        return super().to_dict() | plain(extras | {"history": history | {"left_out": model.left_out_}})

    def sections(self) -> Sequence[Section]:
        sections = [self._best(), *([self._referred()] if self.referrals else []), self._validation()]
        if "round" in self.candidates.columns:
            rounds = self.candidates.group_by("round", maintain_order=True).agg(
                proposed=pl.len(), supported=pl.col("lift").count(), best_lift=pl.col("lift").max()
            )
            sections.append(Section("Generation", tables={"Rounds": rounds}))
        return [*sections, Section("Method", notes=[self.model.describe()])]

    def _best(self) -> Section:
        model, table = self.model, self.candidates[list(self.picks)]
        finding = (
            f"The history can vouch for {self.candidates['lift'].count():,} of "
            f"{count_of(self.candidates['answer'].count(), 'candidate')}."
        )
        if self.picks:
            text, lift, low, high = table["text", "lift", "low", "high"].row(0)
            finding += (
                f' The best is "{" ".join(text.split())[:200]}", with a predicted lift of '
                f"{self._amount(lift)} "
                f"(95% interval {self._amount(low)} to {self._amount(high)})."
            )
        level = f"a rate of {model.mean_:.2%}" if model.binomial_ else f"a mean of {format_cell(model.mean_)}"
        notes = [
            f"A lift is the difference in {'the rate of ' * model.binomial_}{model.outcome_.label} from the "
            f"average past text, at {level}. The short list passes over texts that are much like a better "
            "one.",
            f"test_size is the {'trials' if model.binomial_ else 'rows'} for each of two arms, the text and "
            "an average one, that find a lift of test_lift with 80% power at the 5% level.",
            "Support says that a text resembles past ones. It does not say that the audience or the season "
            "is the same, and two texts that read alike may make different offers.",
        ]
        shown = table.select(
            "text",
            pl.selectors.by_name("relative_lift", require_all=False),
            "lift",
            "low",
            "high",
            "test_size",
            "nearest_1",
        )
        charts, tables = ([self._chart], {"Short list": shown}) if self.picks else ([], {})
        return Section("Short list", finding, charts, tables, notes, self._cautions())

    def _referred(self) -> Section:
        count = int((self.candidates["answer"] == REFERRED).sum())
        table = self.candidates[list(self.referrals)]["text", "distance", "test_size", "nearest_1"]
        finding = (
            f"Too far from past texts for a prediction: {count_of(count, 'candidate')}. That is no verdict "
            "against them, but only a test can judge them."
        )
        note = f"A text is supported up to a distance of {self.model.threshold_:.3g}."
        return Section("Test these", finding, tables={"Texts to test": table}, notes=[note])

    def _validation(self) -> Section:
        table, design = self.model.validation_, self.model.design_
        _, accuracy, _, low, high = table.row(0)
        held = "later periods" if design["time"] else "held-out texts"
        finding = f"On {held}, no two texts could be compared."
        if accuracy is not None:
            finding = (
                f"On {held}, the model picked the better of two texts {accuracy:.1%} of the time "
                f"(95% interval {max(low, 0):.1%} to {min(high, 1):.1%}; a coin gets 50%)."
            )
        if table.height > 1:
            finding += f" Its top pick in a group had a lift of {self._amount(table['estimate'][1])}."
        note = "Observed outcomes are noisy, so even a perfect model would miss some pairs."
        return Section("How far to trust it", finding, tables={"Validation": table}, notes=[note])

    def _cautions(self) -> list[str]:
        design, cautions = self.model.design_, []
        if not (self.model.validation_["low"][0] or 0) > 0.5:
            cautions.append(
                "On held-out texts the model did not clearly beat a coin. Test before you rely on it."
            )
        terms = [f"within {' and '.join(design['group'])}"] * bool(design["group"])
        terms += [f"given {' and '.join(design['controls'])}"] * bool(design["controls"])
        condition = f"if past texts were as good as randomly assigned {', '.join(terms)}".strip()
        return [*cautions, f"A lift is an effect of the wording only {condition}."]

    def _amount(self, lift: float) -> str:
        return (
            f"{lift / self.model.mean_:+.1%}"
            if self.model.binomial_
            else f"{'+' * (lift > 0)}{format_cell(lift)}"
        )

    def _chart(self) -> Figure:
        from textimate.core.charts import interval_chart

        scale = 100 / self.model.mean_ if self.model.binomial_ else 1
        table = self.candidates[list(self.picks)].select(
            "text", pl.col("low", "high") * scale, estimate=pl.col("lift") * scale
        )
        unit = ", % of the average rate" * self.model.binomial_
        return interval_chart(table, f"Lift in {self.model.outcome_.label}{unit}", label="text")


def screening_of(model: ContentModel, texts: pl.Series, shortlist: int, detect: float | None) -> Screening:
    if shortlist < 1 or (detect is not None and not 0 < detect < (1 if model.binomial_ else np.inf)):
        raise TextimateError(
            "shortlist must be at least 1, and detect a lift above 0 in the outcome's units."
        )
    present = texts.is_not_null()
    scores, vectors, places = model.assess(texts.filter(present))
    supported, lifts = scores["supported"].to_numpy(), scores["prediction"].to_numpy()
    typical = np.sqrt(model.lift_variance_)
    sought = (
        np.where(supported & (abs(lifts) > typical), lifts, typical)
        if detect is None
        else np.full(len(lifts), detect)
    )
    answered = pl.when("supported").then
    table = scores.select(
        answered(pl.lit(PREDICTED)).otherwise(pl.lit(REFERRED)).alias("answer"),
        answered(pl.col("prediction")).alias("lift"),
        answered(pl.col("low", "high")),
        *[answered(pl.col("prediction") / model.mean_).alias("relative_lift")] if model.binomial_ else [],
        "distance",
        test_lift=sought,
        test_size=_arm_sizes(model, sought),
    )
    for rank, rows in enumerate(places.T[:_NEAREST_SHOWN], 1):
        near = model.past_[rows]
        table = table.hstack(
            [near["text"].alias(f"nearest_{rank}"), near["observed"].alias(f"nearest_{rank}_outcome")]
        )

    def picked(among: Array) -> list[int]:
        rows = present.arg_true().to_numpy()[among]
        return rows[diverse(vectors[among], lifts[among], shortlist, model.threshold_)].tolist()

    candidates = spread(table, present).insert_column(0, texts.alias("text"))
    return Screening(model, candidates, picked(supported), picked(~supported))


def _arm_sizes(model: ContentModel, lifts: Array) -> Array:
    """For a two-sided test at 5% with power 0.8, by the normal approximation."""
    null = other = np.full(len(lifts), 2 * model.row_variance_)
    if model.binomial_:
        base, rate = model.mean_, (model.mean_ + lifts).clip(0, 1)
        null, other = (base + rate) * (1 - (base + rate) / 2), base * (1 - base) + rate * (1 - rate)
    reach = special.ndtri(0.975) * np.sqrt(null) + special.ndtri(0.8) * np.sqrt(other)
    return np.ceil(np.square(reach / lifts)).clip(2, 1e18).astype(np.int64)
