"""Every step of an experiment, as five exhibits in the order of the argument."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from textimate.core.disk import PathLike
from textimate.core.errors import TextimateError, suggest
from textimate.core.notices import collected_notices, notice
from textimate.core.results import Result, plain
from textimate.core.sections import Section
from textimate.stats.accuracy import Learner, Splits
from textimate.stats.mean_tests import DRAWS
from textimate.studies.experiment.description import Description
from textimate.studies.experiment.design import CONTROL_WORDS, LEVEL
from textimate.studies.experiment.detection import Detection, Interaction
from textimate.studies.experiment.effects import Effects
from textimate.studies.experiment.keywords import Entries, Keywords
from textimate.studies.experiment.ladder import Ladder
from textimate.studies.experiment.leakage import Leakage
from textimate.studies.experiment.nulls import Bounds, NullDefence
from textimate.studies.experiment.outcomes import listed
from textimate.studies.experiment.selection import Selection
from textimate.studies.experiment.text_to_text import TextToText

if TYPE_CHECKING:
    from textimate.studies.experiment.study import Experiment

TITLE = "Text outcomes of an experiment"
_TREATED_WORDS = ("treat", "treated", "treatment", "test", "yes", "true", "new", "old", "high", "low", "arm")


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What a full run does. Each field is an option of one of `Experiment`'s steps.

    measures: by default, sentiment if the texts are English.
    treatment_words: for the leakage check. By default the names of the treated arms, unless they are generic.
    """

    measures: Any = None
    discovered: Any = ()
    placebo: Any = ()
    coded: Mapping[str, Any] | None = None
    probability: str | None = None
    rare: int = 5
    treatment_words: Entries | Keywords | None = None
    bounds: Bounds | None = None
    input: str | None = None
    delivered: str | None = None
    undelivered: str | None = None
    learner: Learner = "ridge"
    splits: int = 100
    shuffles: int | None = None
    pairs: int = 5

    def __post_init__(self) -> None:
        Splits(learner=self.learner, splits=self.splits, shuffles=self.shuffles)  # Refuses before any work.
        if any((self.input, self.delivered, self.undelivered)) and not (self.input and self.delivered):
            raise TextimateError("Text to text needs both columns: the units' input, and what was delivered.")

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Plan:
        known = [each.name for each in fields(cls)]
        for name in options:
            if name not in known:
                raise TextimateError(f'A report has no option "{name}". {suggest(name, known)}')
        return cls(**options)


@dataclass(frozen=True)
class Findings(Result):
    settings: dict[str, Any]
    selection: Selection
    detection: Detection | None
    interaction: Interaction | None
    ladder: Ladder | None
    leakage: list[Leakage]
    defences: list[NullDefence]
    text_to_text: TextToText | None
    descriptions: list[Description]
    effects: list[Effects]
    withheld: list[str]
    """Why a description could not be given."""
    notices: list[str] = field(repr=False)
    study: Experiment = field(repr=False)

    def tidy(self) -> pl.DataFrame:
        return (self.ladder or self.selection).tidy()

    def summary(self) -> list[str]:
        """The findings in plain sentences. Selection into writing comes first: it qualifies the rest."""
        sentences = self.selection.warnings()
        sentences += [each.finding() for each in (self.detection or self.selection, self.interaction) if each]
        sentences += [
            leak.finding() for leak in self.leakage if leak.reruns["p_value"][0] <= LEVEL < leak.p_value
        ]
        return sentences + [each.finding() for each in (self.text_to_text, *self.effects) if each]

    def sections(self) -> Sequence[Section]:
        about = [f"{self.selection.design} Every N on this page counts units."]
        return [
            Section("In short", " ".join(self.summary()), notes=about),
            *_exhibit(1, self.selection.sections()),
            *_exhibit(2, self._prediction()),
            *_exhibit(3, self.text_to_text.sections() if self.text_to_text else [_NO_DELIVERY]),
            *_exhibit(4, self._description()),
            *_exhibit(5, _for_each_text(self.effects) or [_absent("Effects on measures")]),
            Section("Methods", notes=self._methods()),
        ]

    def files(self) -> Mapping[str, str]:
        from textimate.stats.typeset import latex
        from textimate.studies.folder import file_stem

        files: dict[str, str] = {}
        for part in (part for section in self.sections() for part in (section, *section.details)):
            for caption, table in part.tables.items():
                name = f"tables/{file_stem(caption)}.tex"
                name = name.replace(".tex", f"_{len(files) + 1}.tex") if name in files else name
                files[name] = latex(table, caption=caption)
        return files

    def write(self, out: PathLike, inputs: Sequence[PathLike] = ()) -> Path:
        from textimate.studies.folder import write_report

        return write_report(
            self, out, title=TITLE, inputs=inputs, settings=self.settings, notices=self.notices
        )

    def _prediction(self) -> list[Section]:
        if self.detection is None:
            return list(self.ladder.sections()) if self.ladder else [_absent("Did the arms differ?")]
        verdict, *rest = self.detection.sections()
        if not self.leakage:
            unchecked = (
                "No leakage check was run. Give the words that name the treatment, to test without them."
            )
            verdict = replace(verdict, notes=[*verdict.notes, unchecked])
        interaction = self.interaction.sections() if self.interaction else []
        return [verdict, *rest, *interaction, *_for_each_text(self.leakage), *_for_each_text(self.defences)]

    def _description(self) -> list[Section]:
        """Where no test found a difference, the pairs would only invite stories, so they are folded away."""
        title, sections = "What the difference looks like", []
        differing = {name for test in (self.detection, self.interaction) if test for name in test.differing}
        for each in self.descriptions:
            (section,) = each.sections()
            if each.text not in differing:
                finding = f'No difference was detected in "{each.text}", so there is none to describe.'
                folded = replace(section, title="Show the examples anyway", details=())
                section = Section(title, finding, details=[folded, *section.details])
            several = len(self.descriptions) > 1
            sections.append(
                replace(section, title=f"{title}: {each.text}, {each.treated}") if several else section
            )
        return sections + [Section(title, reason) for reason in self.withheld] or [_absent(title)]

    def _methods(self) -> list[str]:
        columns, representation = self.study.design.columns, self.settings["representation"]
        design = (
            f'Tests, splits and standard errors follow the clusters in "{columns.cluster}". '
            if columns.cluster
            else ""
        )
        design += f'Arms are compared within the blocks in "{columns.block}". ' if columns.block else ""
        return [
            f"{representation['method']} A unit's vector is the mean over its messages and chunks, not "
            "rescaled.",
            "Arms were compared by the squared distance between their mean vectors less its noise term "
            f"(Chen and Qin 2010), against {DRAWS:,} sign flips of the residuals under the null, leaving "
            "out each unit's product with itself. An interaction is tested the same way, on the contrast of "
            f"the cell means. {design}The seed was {self.study.design.seed}.",
            *dict.fromkeys(measure["method"] for each in self.effects for measure in each.measures),
            "The order of the steps follows Otis, Clarke, Delecourt, Holtz and Koning (2026).",
        ]


def gather(study: Experiment, plan: Plan) -> Findings:
    """Who wrote; whether the arms differ; text to text; what the difference is; and its size on measures."""
    accuracy: dict[str, Any] = {"learner": plan.learner, "splits": plan.splits, "shuffles": plan.shuffles}
    compared = [name for name, corpus in study.corpora.items() if len(corpus.arms) > 1]
    subgroups = study.design.columns.subgroup is not None
    with collected_notices() as heard:
        selection = study.selection()
        detection = study.detect(**accuracy) if compared else None
        interaction = study.interaction() if compared and subgroups else None
        effects = [_effects(study, plan, name) for name in compared]
        defences = [
            study.defend(
                name, bounds=plan.bounds, measures=_measures(study, plan, name) if plan.bounds else ()
            )
            for name in compared
            if plan.bounds or (detection and name not in detection.differing)
        ]
        chain = None
        if plan.input and plan.delivered:
            chain = study.text_to_text(
                input=plan.input, delivered=plan.delivered, undelivered=plan.undelivered
            )
        words = plan.treatment_words or _telling_names(study)
        leakage = [study.leakage(words, name, **accuracy) for name in compared] if words else []
        ladder = detection.ladder if detection else study.ladder(**accuracy) if subgroups else None
        descriptions, withheld = _descriptions(study, compared, plan.pairs)
    for message in heard:
        notice(message)
    settings = study.settings | {"draws": DRAWS, "plan": plain(plan)}
    steps = selection, detection, interaction, ladder, leakage, defences, chain, descriptions, effects
    return Findings(settings, *steps, withheld, list(dict.fromkeys(study.notices + heard)), study)


def _measures(study: Experiment, plan: Plan, text: str) -> list[Any]:
    from textimate.measures.sentiment import Sentiment
    from textimate.text.language import mostly_other_language

    if plan.measures is not None:
        return listed(plan.measures)
    return [] if mostly_other_language(study.corpora[text].texts) else [Sentiment()]


def _effects(study: Experiment, plan: Plan, text: str) -> Effects:
    """Human codes belong to the first text."""
    first = text == next(name for name, corpus in study.corpora.items() if len(corpus.arms) > 1)
    return study.effects(
        _measures(study, plan, text),
        text,
        discovered=plan.discovered,
        placebo=plan.placebo,
        coded=plan.coded if first else None,
        probability=plan.probability,
        rare=plan.rare,
    )


def _descriptions(study: Experiment, texts: list[str], pairs: int) -> tuple[list[Description], list[str]]:
    descriptions, withheld = [], []
    for text in texts:
        for arm in study.corpora[text].arms[1:]:
            try:
                descriptions.append(study.describe(text, arm=study.arms[arm], pairs=pairs))
            except TextimateError as error:
                withheld.append(str(error))
    return descriptions, withheld


def _telling_names(study: Experiment) -> list[str]:
    """The treated arms' names that a unit might write, such as "chatbot"."""
    names = [name.replace("_", " ") for name in study.arms[1:] if "=" not in name and "*" not in name]
    return [
        name
        for name in names
        if name.strip()[1:] and name.lower().split()[0] not in CONTROL_WORDS + _TREATED_WORDS
    ]


def _for_each_text(results: Sequence[Leakage | NullDefence | Effects]) -> list[Section]:
    return [
        replace(section, title=f"{section.title} ({result.text})") if len(results) > 1 else section
        for result in results
        for section in result.sections()
    ]


def _exhibit(number: int, sections: Sequence[Section]) -> list[Section]:
    letters = (
        [""]
        if len(sections) == 1
        else [chr(ord("a") + n) if n < 26 else f".{n + 1}" for n in range(len(sections))]
    )
    return [
        replace(each, title=f"{number}{letter}. {each.title}")
        for letter, each in zip(letters, sections, strict=True)
    ]


def _absent(title: str) -> Section:
    return Section(title, "No text exists in more than one arm, so the arms cannot be compared.")


_NO_DELIVERY = Section(
    "Text to text",
    "This was not estimated, because no delivered text was named.",
    notes=[
        "If the treatment delivered a text, such as advice, name its column and that of the units' input."
    ],
)
