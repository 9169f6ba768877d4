"""Whether the arms differ only because the treated can name the treatment."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from textimate.core.results import Result
from textimate.core.sections import Section, format_p
from textimate.stats.accuracy import Splits, held_out_accuracy
from textimate.studies.experiment.corpus import Corpus
from textimate.studies.experiment.design import LEVEL
from textimate.studies.experiment.detection import compare_arms
from textimate.studies.experiment.keywords import Keywords


@dataclass(frozen=True)
class Leakage(Result):
    text: str
    words: str
    representation: str
    mentions: pl.DataFrame
    reruns: pl.DataFrame

    @property
    def p_value(self) -> float:
        """Of the test of the arms, once the words are gone."""
        return self.reruns["p_value"][-1]

    def tidy(self) -> pl.DataFrame:
        return self.reruns

    def finding(self) -> str:
        naming, units = self.mentions["naming"].sum(), self.mentions["units"].sum()
        if not naming:
            return f'No text in "{self.text}" names the treatment.'
        count = f'{naming:,} of {units:,} units name the treatment in "{self.text}".'
        if self.p_value <= LEVEL:
            return f"{count} The arms differ even without those words ({format_p(self.p_value)})."
        alone = (
            ", so naming it may be all that sets the arms apart" if self.reruns["p_value"][0] <= LEVEL else ""
        )
        return f"{count} Without those words no difference is detected ({format_p(self.p_value)}){alone}."

    def sections(self) -> Sequence[Section]:
        tables = {
            f"Units that name the treatment in {self.text}": self.mentions,
            f"The test of {self.text} without those words": self.reruns,
        }
        notes = [self.words, f"Both rows use {self.representation}. Roundabout mentions are not caught."]
        return [Section("Is it just the treatment's name?", self.finding(), tables=tables, notes=notes)]


def check_leakage(corpus: Corpus, words: Keywords, settings: Splits, draws: int) -> Leakage:
    design, representation = corpus.design, corpus.source.representation
    naming = corpus.unit_scores(pl.Series(words.transform(corpus.texts)[words.name])) == 1
    units = np.bincount(design.arms, corpus.has_text).astype(np.int64)[corpus.arms]
    named = np.bincount(design.arms, naming).astype(np.int64)[corpus.arms]
    arms = [design.arm_names[arm] for arm in corpus.arms]
    mentions = pl.DataFrame({"arm": arms, "units": units, "naming": named, "percent": 100 * named / units})

    # The user's own vectors cannot be made again for the changed texts.
    before = corpus if representation is not None else corpus.through("tfidf")
    after = (
        before.through(before.source.representation, words.strip(corpus.texts)) if naming.any() else before
    )
    rows = []
    for name, version in (("as written", before), ("without the words", after)):
        sample = version.unit_vectors
        verdict = compare_arms(corpus.name, sample, draws)
        accuracy = held_out_accuracy(
            sample.vectors, sample.arms, sample.randomization, replace(settings, shuffles=0)
        )
        rows.append(
            (
                name,
                verdict.units,
                accuracy.no_information,
                accuracy.mean,
                verdict.test.distance,
                verdict.test.p_value,
            )
        )
    columns = ["texts", "units", "no_information", "accuracy", "distance", "p_value"]
    used = (
        "the same representation"
        if representation is not None
        else "TF-IDF, since own vectors cannot be redone"
    )
    return Leakage(
        corpus.name, words.describe(), used, mentions, pl.DataFrame(rows, schema=columns, orient="row")
    )
