"""What the difference is: read on one half of the units, and tested on the other."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.core.results import Result
from textimate.core.sections import Section, format_p
from textimate.stats.pairs import MOST_CANDIDATES, aligned_pairs
from textimate.stats.permutation import group_means, renumbered
from textimate.studies.experiment.contrasts import EVERYONE, arm_contrasts, measured, q_values
from textimate.studies.experiment.corpus import Corpus, UnitVectors
from textimate.studies.experiment.design import LEVEL
from textimate.studies.experiment.detection import effect_vectors

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WORDS_A_SIDE, _FEWEST_USERS = 8, 3
_DIRECTION, _USES = "position along the direction", 'uses any word suggested for "{}"'
_NOT_COUNTERFACTUALS = (
    "These pairs illustrate the average difference. They are not counterfactuals: the two texts come from "
    "different units, and neither shows what the other would have written."
)


@dataclass(frozen=True)
class Description(Result):
    """`p_value` tests, on the held-out half, the direction that the discovery half suggested."""

    text: str
    treated: str
    control: str
    discovery_units: int
    tests: pl.DataFrame = field(repr=False)
    words: pl.DataFrame
    pairs: pl.DataFrame | None
    ends: pl.DataFrame | None
    embeddings: dict[str, Array] = field(repr=False)
    """The treatment-effect embedding, treated less control, from all units and from each subgroup."""

    @property
    def p_value(self) -> float:
        p_value = self.tests["p_value"][0]
        return 1.0 if p_value is None else p_value

    @property
    def confirmed(self) -> bool:
        return self.p_value <= LEVEL and self.tests["estimate"][0] > 0

    def tidy(self) -> pl.DataFrame:
        return self.tests

    def to_dict(self) -> dict[str, Any]:
        return {"p_value": self.p_value} | super().to_dict()

    def finding(self) -> str:
        holds = "holds up" if self.confirmed else "does not hold up"
        sentences = [
            f'The difference that one half of the units shows in "{self.text}" {holds} in the other half '
            f"({format_p(self.p_value)})."
        ]
        for arm, sign in ((self.treated, 1), (self.control, -1)):
            if len(words := self.words.filter(arm=arm)["word"]):
                test = self.tests.filter(pl.col("q_value") <= LEVEL, sign * pl.col("estimate") > 0)
                verdict = "confirms" if _USES.format(arm) in test["term"] else "does not confirm"
                examples = ", ".join(f"“{word}”" for word in words.head(4))
                sentences.append(
                    f'It suggests words such as {examples} for "{arm}", which the other half {verdict}.'
                )
        return " ".join(sentences)

    def sections(self) -> Sequence[Section]:
        name = f"{self.text}, {self.treated}"
        tables = {} if self.pairs is None else {f"Example pairs: {name}": self.pairs}
        tables[f"Tests on the other half: {name}"] = self.tests
        notes = [
            f"The pairs, words and direction come from {self.discovery_units:,} randomly chosen units, and "
            "only suggest. The tests use the other units. If the pairs suggest a measure to you, test it as "
            "a discovered one, since these units would flatter it.",
            "A pair's difference points the same way as the difference between the arms' averages (cosine), "
            f"and top_percent is its rank among all pairs (of at most {MOST_CANDIDATES:,} distinct texts an "
            "arm). Subgroups' pairs always look different; only the interaction test says whether they are.",
        ]
        details = []
        if self.words.height:
            details.append(Section("Distinctive words", tables={f"Distinctive words: {name}": self.words}))
        if self.ends is not None:
            details.append(
                Section("The texts at both ends of the direction", tables={f"Both ends: {name}": self.ends})
            )
        cautions = (
            [] if self.confirmed else ["The pairs may show only noise: the other half did not confirm them."]
        )
        cautions += [] if self.pairs is None else [_NOT_COUNTERFACTUALS]
        charts = [self._chart] if self.words.height else []
        return [
            Section(
                "What the difference looks like", self.finding(), charts, tables, notes, cautions, {}, details
            )
        ]

    def _chart(self) -> Figure:
        from textimate.core.charts import bar_chart

        words = self.words.sort("log_odds", descending=True)
        axis = (
            f'← more in "{self.control[:24]}"  |  weighted log-odds (z)  |  more in "{self.treated[:24]}" →'
        )
        return bar_chart(words["word"].to_list(), words["log_odds"].to_list(), axis)


def describe_difference(corpus: Corpus, arm: int, *, pairs: int) -> Description:
    design, base = corpus.design, corpus.arms[0]
    sample = corpus.unit_vectors
    sample = sample.take(np.isin(sample.arms, [base, arm]))
    embeddings, sample = effect_vectors(sample, arm, base), _within_subgroups(sample)
    found, held = (sample.take(design.discovery[sample.units] == half) for half in (True, False))
    for half in (found, held):
        sizes = design.cell_sizes(half.units, (half.arms == arm).astype(np.int64), 2)
        names = [f'One half of "{corpus.name}" in the arm "{design.arm_names[each]}"' for each in (base, arm)]
        design.check_cells(sizes, names, "A description needs one half to suggest and one to test.")
    directions = effect_vectors(found, arm, base)
    if -1 not in directions:
        raise TextimateError(f'No block holds both "{design.arm_names[arm]}" and "{design.arm_names[base]}".')

    words, users = _distinctive_words(corpus, found, arm, base)
    position = (held.vectors @ directions[-1]).astype(np.float64)
    suggested = {_DIRECTION: position / (position.std(ddof=1) or 1)}
    suggested |= {_USES.format(name): used[held.units] for name, used in users.items()}
    samples = {-1: EVERYONE} | dict(enumerate(design.subgroup_names))
    return Description(
        corpus.name,
        design.arm_names[arm],
        design.arm_names[base],
        len(found.units),
        _held_out_tests(suggested, held, [base, arm]),
        words,
        _example_pairs(corpus, found, (arm, base), directions, pairs) if pairs else None,
        _ends(corpus, found, directions[-1], pairs) if pairs else None,
        {samples[number]: vector for number, vector in embeddings.items()},
    )


def _within_subgroups(sample: UnitVectors) -> UnitVectors:
    """Without this, a chance imbalance of subgroups that write differently would steer the direction."""
    if not sample.design.subgroup_names:
        return sample
    subgroups = renumbered(sample.subgroups)
    centred = group_means(sample.vectors, subgroups)[subgroups]
    return replace(sample, vectors=np.subtract(sample.vectors, centred, out=centred))


def _held_out_tests(suggested: dict[str, Array], held: UnitVectors, arms: list[int]) -> pl.DataFrame:
    tables = []
    for name, values in suggested.items():
        of_units = np.full(len(held.design), np.nan)
        of_units[held.units] = values
        tables.append(arm_contrasts(measured(name, of_units), held.design, arms, by_subgroup=False))
    table = pl.concat(tables)
    scale = pl.when(measure=_DIRECTION).then(pl.lit("standard deviations")).otherwise("scale").alias("scale")
    numbers = pl.col("estimate", "std_error", "low", "high", "p_value")
    return table.select(pl.col("measure").alias("term"), numbers, q_values(), scale, "units")


def _distinctive_words(
    corpus: Corpus, found: UnitVectors, arm: int, base: int
) -> tuple[pl.DataFrame, dict[str, Array]]:
    """The words that set each arm apart in the discovery half, and whether each unit uses any of them."""
    from textimate.represent.keyness import keyness_scores
    from textimate.represent.terms import Terms

    schema = {
        "arm": pl.String,
        "word": pl.String,
        "percent_of_arm": pl.Float64,
        "percent_of_other": pl.Float64,
        "log_odds": pl.Float64,
    }
    tables, users = [pl.DataFrame(schema=schema)], {}
    if not len(corpus.tokens.ids):
        return tables[0], {}
    terms = Terms(weighting="binary")
    uses = terms.fit_transform(corpus.tokens)
    sides = [found.units[found.arms == each] for each in (arm, base)]
    counts = [np.asarray(uses[units].sum(axis=0), np.float64).ravel() for units in sides]
    odds = np.nan_to_num(keyness_scores(*counts)["log_odds"], posinf=0, neginf=0)
    percents = [100 * count / len(units) for count, units in zip(counts, sides, strict=True)]
    for side, sign in enumerate((1, -1)):
        score = np.where(
            (counts[side] >= _FEWEST_USERS) & (percents[side] > percents[1 - side]), sign * odds, 0
        )
        top = np.argsort(-score, kind="stable")[:_WORDS_A_SIDE]
        if len(top := top[score[top] > 0]):
            name = corpus.design.arm_names[(arm, base)[side]]
            columns = [
                [name] * len(top),
                terms.terms_.gather(top),
                percents[side][top],
                percents[1 - side][top],
                odds[top],
            ]
            tables.append(pl.DataFrame(dict(zip(schema, columns, strict=True))))
            users[name] = (uses[:, top].getnnz(axis=1) > 0).astype(np.float64)
    return pl.concat(tables), users


def _example_pairs(
    corpus: Corpus, found: UnitVectors, arms: tuple[int, int], directions: dict[int, Array], count: int
) -> pl.DataFrame:
    """A panel for all units and one for each subgroup. No text is shown twice."""
    design, rows = corpus.design, []
    wording = _wording(corpus, found)
    unseen = np.ones(len(found.units), bool)
    for number, direction in directions.items():
        members = unseen & ((found.subgroups == number) | (number < 0))
        sides = [np.flatnonzero(members & (found.arms == arm)) for arm in arms]
        treated, control = (side[np.unique(wording[side], return_index=True)[1]] for side in sides)
        if not (len(treated) and len(control)):
            continue
        wanted = count if number < 0 else -(-count // 2)
        for pair in aligned_pairs(found.vectors[treated], found.vectors[control], direction, count=wanted):
            both = [int(control[pair.second]), int(treated[pair.first])]
            if unseen[both].all() and wording[both[0]] != wording[both[1]]:
                unseen &= ~np.isin(wording, wording[both])
                panel = EVERYONE if number < 0 else design.subgroup_names[number]
                rows.append(
                    (panel, *corpus.joined.gather(found.units[both]), pair.cosine, 100 * pair.top_share)
                )
    schema = dict.fromkeys(("sample", "control", "treated"), pl.String) | dict.fromkeys(
        ("cosine", "top_percent"), pl.Float64
    )
    return pl.DataFrame(rows, schema=schema, orient="row")


def _ends(corpus: Corpus, found: UnitVectors, direction: Array, count: int) -> pl.DataFrame:
    position = (found.vectors @ direction).astype(np.float64)
    position = (position - position.mean()) / (position.std() or 1)
    distinct = np.unique(_wording(corpus, found), return_index=True)[1]
    order = distinct[np.argsort(-position[distinct])]
    count = min(count, len(order) // 2)
    rows = np.r_[order[:count], order[len(order) - count :]]
    return pl.DataFrame(
        {
            "end": pl.Series(["treated"] * count + ["control"] * count, dtype=pl.String),
            "position": position[rows],
            "arm": pl.Series(corpus.design.arm_names).gather(found.arms[rows]),
            "text": corpus.joined.gather(found.units[rows]),
        }
    )


def _wording(corpus: Corpus, sample: UnitVectors) -> Array:
    """Equal for texts that differ only in case and spaces."""
    texts = corpus.joined.gather(sample.units).str.to_lowercase().str.replace_all(r"\s+", " ")
    return texts.str.strip_chars().rank("dense").to_numpy()
