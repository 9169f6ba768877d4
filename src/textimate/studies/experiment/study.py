"""The steps from the texts of a randomized experiment to a claim, in the order that keeps them honest."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textimate.core.contract import DEFAULT_SEED
from textimate.core.disk import PathLike
from textimate.core.errors import TextimateError
from textimate.core.frames import Frame, as_frame, is_pandas
from textimate.core.notices import collected_notices, notice
from textimate.core.results import keeps_frame_kind
from textimate.stats.accuracy import Learner, Splits
from textimate.stats.bootstrap import check_seed
from textimate.stats.mean_tests import DRAWS
from textimate.studies.experiment.corpus import Corpus, TextFilter, read_corpus
from textimate.studies.experiment.description import Description, describe_difference
from textimate.studies.experiment.design import Columns, read_design
from textimate.studies.experiment.detection import Detection, Interaction, compare_arms, compare_effects
from textimate.studies.experiment.effects import Effects, Measures, estimate_effects
from textimate.studies.experiment.keywords import Entries, Keywords
from textimate.studies.experiment.ladder import Ladder, climb_ladder
from textimate.studies.experiment.leakage import Leakage, check_leakage
from textimate.studies.experiment.nulls import Bounds, NullDefence, defend_null
from textimate.studies.experiment.outcomes import listed, unit_scores
from textimate.studies.experiment.selection import Selection, check_selection
from textimate.studies.experiment.text_to_text import TextToText, text_to_text
from textimate.studies.experiment.vectors import Source

if TYPE_CHECKING:
    from textimate.studies.experiment.report import Findings

_FEWEST_DRAWS, _MOST_DRAWS = 99, 100_000


class Experiment:
    """Text outcomes of a randomized experiment. The design is checked at once; the rest waits until asked.

    text: one column of texts, or several.
    unit: the column that names each row's unit, where units have several rows (messages).
    subgroup: a trait fixed before treatment. A number with more than five values is split at its median.
    cluster: what was assigned as a whole, such as a school. block: the groups within which it was assigned.
    control: the control arm. By default one named like "control", or else the first in order.
    vectors: an `Encoder` (by default, the standard one) or other representation, "tfidf", a matrix with a row
        for each row of `data`, or a dict of such matrices by text column.
    keep: a `TextFilter`, which sets aside messages that are not substantive.
    """

    def __init__(
        self,
        data: Frame,
        text: str | Sequence[str],
        arm: str,
        *,
        unit: str | None = None,
        subgroup: str | None = None,
        cluster: str | None = None,
        block: str | None = None,
        control: object = None,
        vectors: Any = None,
        keep: TextFilter | None = None,
        seed: int = DEFAULT_SEED,
    ) -> None:
        names = list(dict.fromkeys([text] if isinstance(text, str) else text))
        if not names:
            raise TextimateError("Name at least one column of texts.")
        check_seed(seed)
        if keep is not None and not isinstance(keep, TextFilter):
            raise TextimateError("keep takes a filter, such as tx.TextFilter(min_words=3).")
        self._from_pandas, self.data, self.keep = is_pandas(data), as_frame(data), keep
        columns = Columns(arm=arm, unit=unit, subgroup=subgroup, cluster=cluster, block=block)
        with collected_notices() as self.notices:
            self.design = read_design(self.data, columns, control, seed)
            self.source = Source(vectors, names, self.data.height)
            self.corpora = {
                name: read_corpus(self.data, name, self.design, self.source, keep) for name in names
            }
        for message in self.notices:
            notice(message)

    def __repr__(self) -> str:
        return f"Experiment on {', '.join(self.corpora)}. {self.design.sentence()}"

    @property
    def arms(self) -> list[str]:
        """Their names, the control first."""
        return list(self.design.arm_names)

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "text": list(self.corpora),
            **asdict(self.design.columns),
            "control": self.arms[0],
            "filter": self.keep.describe() if self.keep else None,
            "representation": self.source.record(),
            "seed": self.design.seed,
        }

    @keeps_frame_kind
    def selection(self) -> Selection:
        """Count the texts by arm, and test whether the arm affects who writes and how much."""
        return check_selection(list(self.corpora.values()), self.keep)

    @keeps_frame_kind
    def detect(self, text: str | None = None, *, draws: int = DRAWS, **accuracy: Any) -> Detection:
        """Test whether the arms wrote different things. `accuracy` takes the options of `ladder`."""
        corpora, settings = self._comparable(text, draws), Splits(seed=self.design.seed, **accuracy)
        verdicts = [compare_arms(corpus.name, corpus.unit_vectors, draws) for corpus in corpora]
        return Detection(verdicts, corpora, draws, partial(climb_ladder, self._all(text), settings, draws))

    @keeps_frame_kind
    def interaction(self, text: str | None = None, *, draws: int = DRAWS) -> Interaction:
        """Test whether the treatment moved the subgroups differently."""
        if self.design.columns.subgroup is None:
            raise TextimateError("An interaction needs subgroups. Name their column as subgroup.")
        corpora = self._comparable(text, draws)
        return Interaction(
            [compare_effects(corpus.name, corpus.unit_vectors, draws) for corpus in corpora], corpora
        )

    @keeps_frame_kind
    def ladder(
        self,
        text: str | None = None,
        *,
        learner: Learner = "ridge",
        splits: int = 100,
        shuffles: int | None = None,
    ) -> Ladder:
        """Predict the subgroup within treatment, then the arm, then both, over many splits."""
        settings = Splits(learner=learner, splits=splits, shuffles=shuffles, seed=self.design.seed)
        return climb_ladder(self._all(text), settings, DRAWS)

    @keeps_frame_kind
    def leakage(self, words: Entries | Keywords, text: str | None = None, **accuracy: Any) -> Leakage:
        """Count the units that name the treatment, strip those words, and test again."""
        words = words if isinstance(words, Keywords) else Keywords("names the treatment", words)
        return check_leakage(self._one(text), words, Splits(seed=self.design.seed, **accuracy), DRAWS)

    @keeps_frame_kind
    def defend(
        self, text: str | None = None, *, bounds: Bounds | None = None, measures: Any = (), second: Any = None
    ) -> NullDefence:
        """Say what a null result rules out.

        bounds: for "words", "messages" or a column of `measures`, the smallest effect that would matter.
        second: another representation to test with. By default TF-IDF, or word pairs if that is the first.
        """
        corpus = self._one(text)
        scores = unit_scores(corpus, listed(measures), ("messages", "words", "spread"))
        return defend_null(corpus, scores, bounds or {}, second, DRAWS)

    @keeps_frame_kind
    def describe(self, text: str | None = None, *, arm: object = None, pairs: int = 5) -> Description:
        """Find example pairs and distinctive words in half of the units, and test them on the other half."""
        corpus = self._one(text)
        number = corpus.arms[1] if arm is None else self.design.arm_numbered(arm)
        if number not in corpus.arms[1:]:
            raise TextimateError(f'arm must be a treated arm that has "{corpus.name}", and "{arm}" is not.')
        if not 0 <= pairs <= 1_000:
            raise TextimateError(f"pairs must be from 0 to 1,000, not {pairs}.")
        return describe_difference(corpus, number, pairs=pairs)

    @keeps_frame_kind
    def effects(
        self,
        measures: Any = (),
        text: str | None = None,
        *,
        discovered: Any = (),
        placebo: Any = (),
        coded: Mapping[str, Any] | None = None,
        probability: str | None = None,
        rare: int = 5,
    ) -> Effects:
        """Estimate effects for all units, for each subgroup, and their difference.

        measures: those chosen before reading the texts. They use all units.
        discovered: those that `describe` suggested to you. They use only the units that it did not show.
        placebo: those that the treatment should not move.
        coded: for each column of human codes, a prediction for all texts (a column, a measure or a classifier
            trained on those codes), or None.
        probability: the column of each text's chance of being drawn for coding.
        rare: a word is rare if fewer than so many units use it. 0 leaves that measure out.
        """
        corpus = self._one(text)
        wanted = Measures(measures, discovered, placebo, coded or {}, probability, rare)
        return estimate_effects(
            corpus, self.data, wanted, selected=bool(check_selection([corpus], None).selected)
        )

    @keeps_frame_kind
    def text_to_text(
        self, *, input: str, delivered: str, undelivered: str | None = None, outcome: str | None = None
    ) -> TextToText:
        """Relate what the units wrote (`outcome`) to what was `delivered` in response to their `input`.

        It is an effect only with `undelivered`: a second response to the same input, which was never shown.
        """
        roles = {"input": input, "delivered": delivered} | (
            {"undelivered": undelivered} if undelivered else {}
        )
        corpora = {
            role: read_corpus(self.data, name, self.design, self.source, None) for role, name in roles.items()
        }
        return text_to_text({"outcome": self._all(outcome)[0]} | corpora)

    @keeps_frame_kind
    def run(self, **plan: Any) -> Findings:
        """Every step, as one result. The options are the fields of `report.Plan`."""
        from textimate.studies.experiment.report import Plan, gather

        return gather(self, Plan.of(plan))

    def report(self, out: PathLike, **plan: Any) -> Path:
        """Write report.html, results.json and the tables into `out`, and return the page's path."""
        return self.run(**plan).write(out)

    def export(self, out: PathLike, *, vectors: bool = False, **plan: Any) -> Path:
        """Write a replication package: the report and each unit's derived values, without any text."""
        from textimate.studies.experiment.replication import check_empty, write_package

        check_empty(out)
        return write_package(self.run(**plan), out, vectors=vectors)

    def _all(self, text: str | None) -> list[Corpus]:
        if text is not None and text not in self.corpora:
            raise TextimateError(f'"{text}" is not among the texts of this study: {", ".join(self.corpora)}.')
        return list(self.corpora.values()) if text is None else [self.corpora[text]]

    def _comparable(self, text: str | None, draws: int = DRAWS) -> list[Corpus]:
        """The texts that exist in more than one arm."""
        if not _FEWEST_DRAWS <= draws <= _MOST_DRAWS:
            raise TextimateError(f"draws must be from {_FEWEST_DRAWS} to {_MOST_DRAWS:,}, not {draws:,}.")
        corpora = [corpus for corpus in self._all(text) if len(corpus.arms) > 1]
        if not corpora:
            self._all(text)[0].check_comparable()
        return corpora

    def _one(self, text: str | None) -> Corpus:
        corpora = self._comparable(text)
        if len(corpora) > 1:
            raise TextimateError(
                f"This step reads one text at a time. Name it, as in text={corpora[0].name!r}."
            )
        return corpora[0]
