"""The measures of an analysis: their scores, and their comparisons with and without human codes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from textimate.core.contract import Estimator, Transformer, scores_of, without_status
from textimate.core.crossfit import CrossFitted
from textimate.core.errors import TextimateError, suggest
from textimate.core.frames import column
from textimate.core.notices import collected_notices, count_of, notice
from textimate.measures.dictionary import Dictionary
from textimate.studies.analysis.corpus import Corpus
from textimate.studies.comparison import ScoreComparison, compare_scores, numeric_columns
from textimate.studies.estimation import Correction, estimate_means

_DRIVERS = 12


@dataclass(frozen=True)
class Scored:
    measure: Transformer
    scores: pl.DataFrame
    cautions: Sequence[str]


def score_corpus(measure: Transformer, corpus: Corpus) -> Scored:
    """A measure that must learn first learns from these texts. An English one skips the other languages."""
    texts, cautions = corpus.texts, []
    if corpus.foreign.any() and getattr(measure, "english_only", False):
        texts = texts.set(pl.Series(corpus.foreign), None)
        cautions.append(_not_applicable(corpus, texts))
    if (
        isinstance(measure, Estimator)
        and not isinstance(measure, CrossFitted)
        and not measure.__sklearn_is_fitted__()
    ):
        measure = measure.unfitted().fit(texts)
    with collected_notices() as heard:
        scores = scores_of(measure, texts)
    return Scored(measure, scores, [*cautions, *heard])


def plain_comparison(name: str, scored: Scored, corpus: Corpus) -> ScoreComparison:
    measure, scores, cautions, drivers = scored.measure, scored.scores, list(scored.cautions), None
    if without_status(scores).width < scores.width:
        if failed := (~scores["status"].cast(pl.String).is_in(["ok", "missing"])).sum():
            cautions.append(
                f"The measure failed on {count_of(int(failed), 'text')}, which the means leave out."
            )
        scores = scores.drop("status")
    if isinstance(measure, Dictionary):
        coverage, scores = scores[:, -1], scores[:, :-1]
        if (matched := (coverage > 0).sum()) < coverage.count() / 2:
            cautions.append(
                f"Only {matched:,} of {coverage.count():,} texts hold any entry of this dictionary."
            )
        uses = measure.explain(corpus.texts.filter(coverage > 0)).group_by("category", "match").len("uses")
        uses = uses.sort("category", "uses", "match", descending=[False, True, False])
        listed = pl.format("{} ({})", "match", "uses").head(_DRIVERS).str.join(", ")
        drivers = uses.group_by("category", maintain_order=True).agg(commonest_matches=listed)
    comparison = compare_scores(name[:1].upper() + name[1:], scores, corpus.breakdown, cautions)
    return replace(comparison, drivers=drivers)


def sources_for(
    human: str | Sequence[str] | Mapping[str, str], scored: Mapping[str, Scored], default: str
) -> dict[str, str]:
    """The measure or score that each column of codes checks: the one of its name, or else `default`."""
    if isinstance(human, Mapping) and all(human.values()):
        return dict(human)
    given = (
        dict(human)
        if isinstance(human, Mapping)
        else dict.fromkeys([human] if isinstance(human, str) else human, "")
    )
    names = {*scored, *(name for one in scored.values() for name in one.scores.columns)}
    return {code: source or (code if code in names else default) for code, source in given.items()}


def corrected_comparison(
    data: pl.DataFrame, corpus: Corpus, code: str, scores: pl.DataFrame, probability: str | None
) -> ScoreComparison:
    """The means of a column of codes, from the coded rows and a measure's scores together."""
    from textimate.stats.regression.measured import human_codes
    from textimate.stats.regression.model import yes_or_no
    from textimate.validation.waves import coding_probability

    codes, has_text = human_codes(column(data, code)), corpus.texts.is_not_null()
    chances, usable = coding_probability(data, probability, codes.is_not_null().to_numpy())
    if blank := int((usable & ~has_text.to_numpy()).sum()):
        notice(f'The codes in "{code}" of {count_of(blank, "row")} without a text were left out.')
    codes = codes.set(pl.Series(~usable), None).filter(has_text)
    correction = Correction(
        scores.filter(has_text),
        None if chances is None else pl.Series(np.asarray(chances), nan_to_null=True).filter(has_text),
    )
    outcomes = numeric_columns(codes)
    if not outcomes:
        raise TextimateError(f'"{code}" must hold numbers or a few labels, and be empty where nobody coded.')
    answers = [yes_or_no(series.name.rpartition(" = ")[2]) for series in outcomes]
    outcomes = [outcomes[answers.index(1)]] if len(outcomes) == 2 and 1 in answers else outcomes
    parts = corpus.breakdown.take(has_text)
    means = [estimate_means(series, parts, correction) for series in outcomes]
    return ScoreComparison(
        f"{code}, as people coded it", means, True, parts, _if_not_random(codes, correction)
    )


def predictors(source: str, scored: Mapping[str, Scored], corpus: Corpus) -> pl.DataFrame:
    owner = next((one for name, one in scored.items() if source in (name, *one.scores.columns)), None)
    if owner is None:
        names = [*scored, *(name for one in scored.values() for name in one.scores.columns)]
        raise TextimateError(f'No measure or score is called "{source}". {suggest(source, names)}')
    scores = owner.measure.held_out(corpus.texts) if isinstance(owner.measure, CrossFitted) else owner.scores
    scores = scores[[source]] if source in scores.columns else without_status(scores)
    usable = [series for series in scores if numeric_columns(series) and series.count()]
    if not usable:
        raise TextimateError(f'"{source}" gave no scores for these texts, so there is nothing to correct.')
    return pl.DataFrame(usable)


def _if_not_random(codes: pl.Series, correction: Correction) -> list[str]:
    from textimate.stats.regression.coding import check_random, coding_of

    if correction.chances is not None:
        return []
    variables = {series.name: series for series in correction.scores.get_columns()[:10]}
    return check_random(coding_of(codes.is_not_null().to_numpy(), None), len(codes), variables)


def _not_applicable(corpus: Corpus, kept: pl.Series) -> str:
    count = count_of(corpus.foreign.sum(), "text")
    message = f"This measure is for English, so it does not apply to {count} in other languages."
    if (groups := corpus.breakdown.groups) is None:
        return message
    empty = groups.filter(corpus.foreign).drop_nulls().unique().sort()
    empty = empty.filter(~empty.is_in(groups.filter(kept.is_not_null()).implode()))
    return message + f" It is not applicable to: {', '.join(empty.head(30))}." * bool(len(empty))
