"""Which terms set each group of texts apart from the rest."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix
from scipy.special import erfc, xlogy

from textimate.core.errors import TextimateError, check_choice, suggest
from textimate.core.frames import Array, Texts, as_series
from textimate.core.labels import tidy_labels
from textimate.core.notices import count_of, notice
from textimate.core.results import Result, keeps_frame_kind, plain
from textimate.core.sections import Section
from textimate.represent.terms import Terms
from textimate.text.tokens import Tokens

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Statistic = Literal["log_odds", "log_likelihood", "percent_diff"]

_PRIOR_TOKENS = 500.0
_CHARTED_GROUPS = 12
_METHODS = {
    "log_odds": "the z-score of the log-odds ratio under an informative Dirichlet prior (Monroe et al. 2008)",
    "log_likelihood": "the signed log-likelihood ratio (Dunning 1993)",
    "percent_diff": "the percentage difference in relative frequency, %DIFF (Gabrielatos and Marchi 2012)",
}


@dataclass(frozen=True)
class Keyness(Result):
    """One row for each group and term, the most distinctive of each group first."""

    scores: pl.DataFrame
    statistic: Statistic

    def tidy(self) -> pl.DataFrame:
        return self.scores

    def to_dict(self) -> dict[str, Any]:
        return {"statistic": self.statistic, "table": plain(self.top(50))}

    def top(self, n: int = 10) -> pl.DataFrame:
        """Each group's `n` most overused terms."""
        return self.scores.filter(pl.col(self.statistic) > 0).group_by("group", maintain_order=True).head(n)

    def sections(self) -> Sequence[Section]:
        top = self.top()
        lists = top.group_by("group", maintain_order=True).agg(terms=pl.col("term"))
        leads = [f"{', '.join(terms[:3])} ({group})" for group, terms in lists.head(4).iter_rows()]
        finding = f"The terms that most set a group apart include: {'; '.join(leads)}."
        note = (
            f"Each group is set against all the others, and terms are ranked by {_METHODS[self.statistic]}. "
            "This describes the texts; words in one text are not independent, so it is no test of the groups."
        )
        return [
            Section(
                "Distinctive words",
                finding if leads else "No term sets a group apart.",
                charts=[self._chart] if leads else [],
                notes=[note],
                details=[Section("As a table", tables={"Distinctive words": top})] if leads else [],
            )
        ]

    def _chart(self) -> Figure:
        from textimate.core.charts import COLORS, chart, label_rows

        parts = self.top().partition_by("group", maintain_order=True)[:_CHARTED_GROUPS]
        down = -(-len(parts) // 3)
        with chart(height=0.3 + 2.2 * down) as figure:
            for number, part in enumerate(parts):
                axes = figure.add_subplot(down, min(len(parts), 3), number + 1)
                values = part[self.statistic].to_numpy()
                values = values.clip(max=values[np.isfinite(values)].max(initial=100))
                axes.barh(range(part.height), values, color=COLORS[number % len(COLORS)], height=0.7)
                label_rows(axes, part["term"].to_list(), width=18)
                axes.set_title(str(part["group"][0])[:24])
            figure.supxlabel(self.statistic.replace("log_odds", "weighted log-odds (z)"), fontsize=9.5)
        return figure


@keeps_frame_kind
def keyness(
    texts: Texts | Tokens,
    groups: Any,
    *,
    statistic: Statistic = "log_odds",
    terms: Terms | None = None,
    only: Collection[Any] | None = None,
) -> Keyness:
    """Set each group's use of every term against all other groups'.

    `terms` says what to count, and `only` which groups to show.
    """
    check_choice("statistic", statistic, Statistic)
    terms = terms.unfitted() if terms else Terms()
    if terms.weighting == "tfidf" or terms.tf != "raw" or terms.normalize:
        raise TextimateError('Keyness needs plain counts. Use weighting="count" or "binary".')
    counts, labels = terms.fit_transform(texts), tidy_labels(as_series(groups))
    if len(labels) != counts.shape[0]:
        raise TextimateError(f"There are {counts.shape[0]:,} texts but {len(labels):,} group labels.")
    if labels.has_nulls():
        notice(f"Keyness left out {count_of(labels.null_count(), 'text')} without a group.")
    names = labels.drop_nulls().unique().sort()
    if len(names) < 2:
        raise TextimateError("Keyness compares groups, so it needs at least two.")
    rows = labels.is_not_null().arg_true().to_numpy()
    numbers = labels.drop_nulls().rank("dense").to_numpy() - 1
    totals = csr_matrix((np.ones(len(rows)), (numbers, rows)), shape=(len(names), len(labels))) @ counts
    overall = np.asarray(totals.sum(axis=0)).ravel()
    used, tables = overall > 0, []
    if unknown := set(only or ()) - set(names):
        name = unknown.pop()
        raise TextimateError(f'There is no group "{name}". {suggest(name, names)}')
    for number in [n for n, name in enumerate(names) if not only or name in only]:
        own = totals[number].toarray().ravel()[used]
        scores = keyness_scores(own, overall[used] - own)
        table = pl.DataFrame({"term": terms.terms_.filter(used), **scores}).fill_nan(None)
        table = table.sort(statistic, "count", descending=True, nulls_last=True, maintain_order=True)
        tables.append(table.insert_column(0, names.alias("group").new_from_index(number, table.height)))
    return Keyness(pl.concat(tables), statistic)


def keyness_scores(own: Array, rest: Array) -> dict[str, Array]:
    """The three statistics, from each term's count in one group and in the rest."""
    size, rest_size, both = own.sum(), rest.sum(), own + rest
    share = both / (size + rest_size)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = sum(
            xlogy(count, count / (total * share))
            + xlogy(total - count, (total - count) / (total * (1 - share)))
            for count, total in ((own, size), (rest, rest_size))
        )
        likelihood = np.maximum(2 * ratio, 0)
        prior = _PRIOR_TOKENS * share
        odds = np.log((own + prior) / (size + _PRIOR_TOKENS - own - prior))
        rest_odds = np.log((rest + prior) / (rest_size + _PRIOR_TOKENS - rest - prior))
        return {
            "count": own.astype(np.int64),
            "count_in_rest": rest.astype(np.int64),
            "log_odds": (odds - rest_odds) / np.sqrt(1 / (own + prior) + 1 / (rest + prior)),
            "log_likelihood": np.sign(own / size - rest / rest_size) * likelihood,
            "p_value": erfc(np.sqrt(likelihood / 2)),
            "percent_diff": 100 * (own / size - rest / rest_size) / (rest / rest_size),
        }
