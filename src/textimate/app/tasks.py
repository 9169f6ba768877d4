"""The forms that the page offers, and the command that a filled one stands for."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from textimate.core.errors import TextimateError
from textimate.measures.emotions.theory import EMOTIONS

Kind = Literal["column", "measure", "choice", "level", "pole", "number", "date", "words", "lines"]
"""A level is a value of another field's column. A pole is one that must be chosen where there are two."""
Values: TypeAlias = dict[str, list[str]]
"""A filled form: by option, what was chosen."""


@dataclass(frozen=True)
class Field:
    """One control of a form. `option` is the command's, and `guess` the part of a column to start with."""

    option: str
    label: str
    kind: Kind = "column"
    hint: str = ""
    guess: str | None = None
    required: bool = False
    several: bool = False
    folded: bool = False
    choices: Sequence[str] = ()
    """What a choice offers or words suggest. For a level or a pole, the option that names its column."""


@dataclass(frozen=True)
class Task:
    title: str
    purpose: str
    fields: Sequence[Field]
    table: str = ""
    """The table that most users want of it."""


_TEXT = Field("text", "Texts", guess="text", required=True)
_BY = Field("by", "Compare by", hint="Groups, such as brands or regions.", guess="by")
_TIME = Field("time", "Dates", guess="time")
_PERIODS = ("hour", "day", "week", "month", "quarter", "year")
_PERIOD = Field("period", "Period", "choice", choices=_PERIODS, folded=True)
_CLUSTER = Field("cluster", "Cluster", hint="Rows that share this are not independent.", folded=True)
_MEASURES = Field("measure", "Further measures", "measure", several=True, folded=True)
_HUMAN = Field("human", "Human codes", hint="Empty where not coded.", guess="human", required=True)
_MEASURE = Field("measure", "Measure", "measure")
_SCORES = Field("predicted", "Or a column of scores", hint="It takes the measure's place.")
_CHANCE = Field(
    "probability",
    "Chance of being coded",
    hint="If a sample drawn elsewhere favoured some texts.",
    folded=True,
)

TASKS = {
    "analyze": Task(
        "Analysis",
        "Sentiment, emotions and topics, by group and over time.",
        (
            *(_TEXT, _BY, _TIME, _PERIOD, _CLUSTER),
            Field("author", "Authors", hint="Sorts them into segments by their emotions.", folded=True),
            Field("topics", "Number of topics", "number", "0 for none.", folded=True),
            _MEASURES,
        ),
        "scores.csv",
    ),
    "experiment": Task(
        "Experiment",
        "Did a randomized treatment change what people wrote?",
        (
            _TEXT,
            Field("arm", "Arm", hint="What each unit was assigned to.", guess="arm", required=True),
            Field("control", "Control arm", "level", choices=["arm"]),
            Field("subgroup", "Subgroup", hint="A trait that was fixed before treatment."),
            Field("unit", "Unit", hint="The person's id, if each wrote several rows."),
            replace(_CLUSTER, hint="What was assigned as a whole, such as a school.", folded=False),
            Field("block", "Block", hint="The groups within which arms were assigned.", folded=True),
            Field(
                "vectors",
                "Representation",
                "choice",
                "By default a sentence encoder, which is downloaded once. tfidf needs no download.",
                choices=["tfidf"],
            ),
            replace(_MEASURES, label="Measures"),
        ),
    ),
    "topics": Task(
        "Topics",
        "What are the texts about, and who writes about what?",
        (
            *(_TEXT, _BY, _TIME),
            Field("k", "Number of topics", "number", "If empty, a search chooses."),
            Field("model", "Model", "choice", choices=("lda", "stm", "sentence"), folded=True),
            Field("language", "Language", "words", "For stop words: en, de, es, ...", folded=True),
            Field("drop", "Words to leave out", "words", "With commas between them.", folded=True),
            *(_PERIOD, _CLUSTER),
        ),
        "shares.csv",
    ),
    "track": Task(
        "Tracking",
        "Follow a measure over time, with alerts and the effect of an event.",
        (
            *(_TEXT, replace(_TIME, required=True), _BY, _MEASURE),
            Field("event", "Event", "date", "The first day that counts as after."),
            Field("control", "Untouched group", "level", "One that the event did not reach.", choices=["by"]),
            _PERIOD,
            Field("weights", "Weights", folded=True),
        ),
        "panel.csv",
    ),
    "screen": Task(
        "Copy screening",
        "Learn from past campaigns which new texts are worth a test.",
        (
            _TEXT,
            Field("outcome", "Outcome", hint="Such as clicks.", guess="outcome", required=True),
            Field("trials", "Out of", hint="Such as impressions.", guess="trials"),
            Field("group", "Test", hint="Texts are compared only within one.", guess="test"),
            Field("candidates", "New texts", "lines", "One a line.", required=True),
            Field("time", "Dates", hint="To validate on the later periods.", folded=True),
            Field("shortlist", "Texts to pick", "number", folded=True),
        ),
        "candidates.csv",
    ),
    "extend": Task(
        "Code extension",
        "Train a classifier on the coded texts, and let it code the rest.",
        (
            *(_TEXT, _BY, replace(_HUMAN, option="labels", several=True)),
            Field("methods", "Methods", "choice", choices=("classical", "ridge"), folded=True),
            Field("minutes", "Time limit in minutes", "number", folded=True),
            Field("language", "Language", "words", "For stop words: en, de, es, ...", folded=True),
            *(replace(_CLUSTER, option="group"), _CHANCE),
        ),
        "codes.csv",
    ),
    "validate": Task(
        "Validation",
        "How well does a measure match the human codes?",
        (
            *(_TEXT, _HUMAN, _MEASURE, _SCORES),
            Field(
                "its", "Which of its scores", "words", "If it gives several, such as anger.", choices=EMOTIONS
            ),
            Field("positive", "A high score means", "pole", "For codes with two labels.", choices=["human"]),
            *(_BY, _CLUSTER, _CHANCE),
        ),
    ),
    "regress": Task(
        "Corrected estimate",
        "A share or a difference, from all texts, with the measure's error taken out.",
        (
            *(_TEXT, _HUMAN, _MEASURE, _SCORES),
            replace(_BY, hint="If empty, you get the overall share or mean."),
            Field("controls", "Control for", several=True, folded=True),
            *(_CLUSTER, _CHANCE),
        ),
    ),
}


def filled_in(task: Task, values: Mapping[str, Sequence[str]]) -> Values:
    """The form's own options that were given a value."""
    filled = {}
    for field in task.fields:
        given = [value for value in values.get(field.option, ()) if value.strip()]
        if field.required and not given:
            raise TextimateError(f'Fill in "{field.label}".')
        if len(given) > 1 and not field.several:
            raise TextimateError(f'"{field.label}" takes one value.')
        if given:
            filled[field.option] = given
    return filled


def arguments(name: str, values: Values, numeric: Sequence[str]) -> list[str]:
    """What follows the table in the command. With --option=value, no value can pass for an option."""
    values = dict(values)
    first = values.pop("candidates", [])
    if "predicted" in values:
        values.pop("measure", None)
    elif name in ("validate", "regress"):
        values.setdefault("measure", ["sentiment"])
    if name == "validate" and "its" in values:
        values["human"] = [f"{values['human'][0]}={values.pop('its')[0].strip()}"]
    if name == "regress":
        (human,) = values.pop("human")
        groups = [f"C({_quoted(by)})" if by in numeric else _quoted(by) for by in values.pop("by", ())]
        terms = [*groups, *map(_quoted, values.pop("controls", ()))]
        first = [f"{_quoted(human)} ~ {' + '.join(terms) or 1}"]
        values |= {key: [f"{human}={values[key][0]}"] for key in ("measure", "predicted") if key in values}
    return [*first, *(f"--{option}={value}" for option, given in values.items() for value in given)]


def for_a_terminal(words: Sequence[str]) -> str:
    if sys.platform == "win32":  # PowerShell, which takes curly quotes for straight ones.
        return "& " + " ".join("'" + re.sub("(['‘’‚‛])", r"\1\1", word) + "'" for word in words)
    return shlex.join(words)


def with_labels(message: str, task: Task) -> str:
    """A command's message, with its options called as the form calls them."""
    labels = {f"--{field.option}": f'"{field.label}"' for field in task.fields}
    message = re.sub(r"as human=.*=COLUMN", "under --its", message)
    message = re.sub(r"\w+= \(on the command line, (--[\w-]+)\)", r"\1", message)
    return re.sub(r"'?(--[\w-]+)'?", lambda option: labels.get(option[1], option[0]), message)


def _quoted(column: str) -> str:
    if "`" in column:
        raise TextimateError(f'The column "{column}" has a ` in its name. Rename it to use it here.')
    return f"`{column}`"
