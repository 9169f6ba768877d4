"""A synthetic customer survey for the demo and the guides. No real person wrote any of it."""

from __future__ import annotations

import datetime
import random
from typing import Any

import polars as pl

_ROWS = 1_200
_FIRST_DAY, _DAYS = datetime.date(2025, 1, 6), 182
_CLOSURE = range(84, 119)  # The days on which the Harbour branch was short of staff.

# For each subject: what a pleased customer says, and what a displeased one says.
_REMARKS = {
    "coffee": (
        "the coffee was excellent|lovely smooth espresso|the latte tasted great|best flat white in town|"
        "the beans are always fresh|good strong coffee|the cappuccino had perfect foam",
        "the coffee was cold and bitter|my latte tasted burnt|the espresso was weak|awful watery coffee|"
        "the milk was sour|half the cup was foam|the cappuccino was not good",
    ),
    "staff": (
        "the staff were friendly|the barista remembered my name|kind and helpful service|"
        "the manager was wonderful|everyone at the counter smiled|the staff fixed my order at once",
        "the staff ignored me|the barista was rude|the manager did not apologise|terrible customer service|"
        "nobody at the counter listened|the staff got my order wrong",
    ),
    "wait": (
        "the queue moved fast|my order was ready in two minutes|quick and easy pickup|no wait at the till|"
        "impressive speed in the morning rush",
        "I waited twenty minutes|the queue was out of the door|painfully slow line|only one till was open|"
        "I missed my train because of the wait|such a frustrating delay",
    ),
    "price": (
        "fair prices|great value for money|the loyalty discount is generous|cheaper than the big chains|"
        "the lunch deal is worth the price",
        "the prices went up again|too expensive for the size|I was charged twice|poor value for money|"
        "the loyalty discount was refused|I am still angry about the bill",
    ),
    "room": (
        "a calm and cosy room|comfortable seats by the window|the tables were clean|nice quiet music|"
        "the garden seats are a delight",
        "the tables were dirty|the music was far too loud|there were no free seats|the room smelled bad|"
        "the toilets were disgusting",
    ),
}
# How often each branch's customers raise each subject, and how likely they are to be displeased.
_BRANCHES = {
    "Campus": ((2, 2, 2, 5, 2), 0.36),
    "Harbour": ((3, 3, 2, 1, 3), 0.24),
    "Old Town": ((5, 2, 1, 1, 4), 0.16),
    "Station": ((2, 2, 6, 2, 1), 0.44),
}
_OPENINGS = ("", "", "", "Honestly, ", "Today ", "As usual, ", "This time ", "On my last visit ")
_ASIDES = (
    *[""] * 5,
    " I come here most weeks.",
    " I stopped by on the way to work.",
    " It was my first visit.",
    " We came with the children.",
)
_CLOSINGS = (
    ("", "", "", " Thank you!", " I will be back.", " 😍", " Keep it up!"),
    ("", "", "", " Please fix this.", " Not coming back.", " 😡", " Just great."),
)


def example() -> pl.DataFrame:
    """1,200 made-up answers to "How was your visit?" at a café chain with four branches.

    `arm` says whether the customer was given a voucher at random, which makes complaints rarer.
    `complaint` is 1 where the generator wrote one, and stands in for a coder's judgement.
    """
    chance = random.Random(2025)
    days = sorted(chance.randrange(_DAYS) for _ in range(_ROWS))
    return pl.DataFrame([{"id": number, **_visit(chance, day)} for number, day in enumerate(days, start=1)])


def _visit(chance: random.Random, day: int) -> dict[str, Any]:
    branch, arm = chance.choice(list(_BRANCHES)), chance.choice(["control", "treated"])
    interests, risk = _BRANCHES[branch]
    risk += 0.35 * (branch == "Harbour" and day in _CLOSURE) - 0.12 * (arm == "treated") + 0.06
    complaint = int(chance.random() < risk)
    subjects = dict.fromkeys(chance.choices(list(_REMARKS), interests, k=chance.choice([1, 2, 2, 3])))
    sides = [complaint, *(int(complaint and chance.random() < 0.55) for _ in list(subjects)[1:])]
    answer = chance.choice(_OPENINGS)
    for number, (subject, side) in enumerate(zip(subjects, sides, strict=True)):
        remark = chance.choice(_REMARKS[subject][side].split("|"))
        if number:
            answer += ", but " if side != sides[number - 1] else chance.choice([" and ", ". "])
        answer += remark[0].upper() + remark[1:] if answer[-2:] in ("", ". ") else remark
    answer += "." + chance.choice(_ASIDES) + chance.choice(_CLOSINGS[complaint])
    return {
        "date": _FIRST_DAY + datetime.timedelta(day),
        "branch": branch,
        "arm": arm,
        "member": "yes" if chance.random() < 0.4 else "no",
        "stars": min(5, max(1, round(chance.gauss(4.5 - 1.2 * complaint - 0.7 * sum(sides), 0.6)))),
        "answer": None if chance.random() < 0.02 else answer,
        "complaint": complaint,
    }
