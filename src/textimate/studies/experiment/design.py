"""Who was assigned to what: one row for each unit, checked before any text is read."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError, suggest
from textimate.core.frames import Array, column
from textimate.core.labels import label_key, tidy_labels
from textimate.core.notices import count_of, notice
from textimate.stats.groups import grouping
from textimate.stats.permutation import Randomization

LEVEL = 0.05
FEWEST_IN_A_CELL = 3
CONTROL_WORDS = ("control", "ctrl", "placebo", "baseline", "untreated", "holdout", "none", "no", "false", "c")
_MISSING_WORDS = ("na", "n/a", "<na>", "nan", "null", ".")
_MOST_ARMS, _MOST_SUBGROUPS, _MOST_NUMBERED_SUBGROUPS = 20, 12, 5


@dataclass(frozen=True, kw_only=True)
class Columns:
    arm: str
    unit: str | None = None
    subgroup: str | None = None
    cluster: str | None = None
    block: str | None = None


@dataclass(frozen=True)
class Design:
    """The control is arm 0. A unit's subgroup, or a row's unit, is -1 where it is missing."""

    columns: Columns
    row_units: Array
    ids: pl.Series
    arms: Array
    arm_names: list[str]
    subgroups: Array
    subgroup_names: list[str]
    randomization: Randomization
    seed: int

    def __len__(self) -> int:
        return len(self.arms)

    @cached_property
    def discovery(self) -> Array:
        """The half of the units whose texts may suggest what to test. The other half does the testing."""
        return self.randomization.split(0.5, np.random.default_rng([self.seed, 1]), self.arms)

    def arm_numbered(self, name: object) -> int:
        return _position(name, self.arm_names, self.columns.arm)

    def contrast(self, arm: int, base: int = 0) -> str:
        return f"{self.arm_names[arm]} vs {self.arm_names[base].removeprefix(f'{self.columns.arm} = ')}"

    def cell_sizes(self, units: Array, cells: Array, count: int) -> Array:
        """How many independent units, or clusters, each of `count` cells has among `units`."""
        pairs = np.unique(self.randomization.clusters[units] * count + cells)
        return np.bincount(pairs % count, minlength=count)

    def check_cells(self, sizes: Array, names: list[str], mend: str) -> None:
        if sizes.min() < FEWEST_IN_A_CELL:
            have = count_of(int(sizes.min()), "cluster" if self.columns.cluster else "unit")
            raise TextimateError(
                f"{names[sizes.argmin()]} is too small to test: it has {have}, "
                f"and a test needs at least {FEWEST_IN_A_CELL}. {mend}"
            )

    def sentence(self) -> str:
        arms = ", ".join(
            f'{size:,} in "{name}"' for name, size in zip(self.arm_names, np.bincount(self.arms), strict=True)
        )
        how = ""
        if self.columns.cluster:
            how += f" in {count_of(int(self.randomization.clusters.max()) + 1, 'cluster')}"
        if self.columns.block:
            how += f" within {count_of(int(self.randomization.blocks.max()) + 1, 'block')}"
        return (
            f'{len(self):,} units were assigned{how}: {arms}. "{self.arm_names[0]}" is taken as the control.'
        )


def in_words(items: list[str], joining: str = "and") -> str:
    """A list as it reads in a sentence: "a, b and c"."""
    return f" {joining} ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))


def read_design(data: pl.DataFrame, columns: Columns, control: object, seed: int) -> Design:
    arm = _arm_labels(column(data, columns.arm), control)
    row_units, ids = _units(data, columns.unit, arm)
    arm = _one_for_each_unit(arm, row_units, ids, "arms")
    if arm.has_nulls():
        left = count_of(arm.null_count(), "unit" if columns.unit else "row")
        notice(f'Left out {left} with a missing value in "{columns.arm}". A missing arm is never an arm.')
        assigned = arm.is_not_null()
        numbers = np.where(assigned.to_numpy(), assigned.cum_sum().to_numpy().astype(np.int64) - 1, -1)
        row_units, ids, arm = np.append(numbers, -1)[row_units], ids.filter(assigned), arm.filter(assigned)
    arms, arm_names = _arms(arm, control)

    def of_units(name: str, plural: str) -> pl.Series:
        return _one_for_each_unit(tidy_labels(column(data, name)), row_units, ids, plural)

    cluster = of_units(columns.cluster, "clusters") if columns.cluster else None
    block = of_units(columns.block, "blocks") if columns.block else None
    subgroups, subgroup_names = np.full(len(arms), -1), list[str]()
    if columns.subgroup:
        subgroups, subgroup_names = _subgroups(of_units(columns.subgroup, "subgroups"))
    randomization = _randomization(arms, cluster, block)
    design = Design(columns, row_units, ids, arms, arm_names, subgroups, subgroup_names, randomization, seed)
    sizes = design.cell_sizes(np.arange(len(arms)), arms, len(arm_names))
    names = [f'The arm "{name}"' for name in arm_names]
    design.check_cells(sizes, names, "Check its spelling, or leave its rows out.")
    return design


def _arm_labels(values: pl.Series, control: object) -> pl.Series:
    labels = tidy_labels(values)
    if labels.dtype in (pl.String, pl.Enum):
        words = [word for word in _MISSING_WORDS if word != label_key(str(control))]
        missing = labels.cast(pl.String).str.to_lowercase().is_in(words).fill_null(False)
        return labels.scatter(missing.arg_true(), None) if missing.any() else labels
    return labels


def _units(data: pl.DataFrame, name: str | None, arm: pl.Series) -> tuple[Array, pl.Series]:
    if name is None:
        return np.arange(data.height), pl.int_range(1, data.height + 1, eager=True).alias("row")
    ids = column(data, name)
    if ids.dtype == pl.String:  # Ids that differ in case are different ids.
        ids = ids.str.strip_chars().replace("", None)
    if unknown := int((ids.is_null() & arm.is_not_null()).sum()):
        raise TextimateError(
            f'"{name}" is missing in {count_of(unknown, "row")}, so their unit is unknown. '
            "Fill it in, or leave those rows out."
        )
    row_units = grouping(ids).codes
    return row_units, ids.gather(np.unique(row_units, return_index=True)[1])


def _one_for_each_unit(values: pl.Series, row_units: Array, ids: pl.Series, plural: str) -> pl.Series:
    """A unit's value may be given on only some of its rows, but all that give one must agree."""
    rows = np.flatnonzero((row_units >= 0) & values.is_not_null().to_numpy())
    source = np.full(len(ids), -1)
    source[row_units[rows]] = rows
    differs = (values.gather(rows) != values.gather(source[row_units[rows]])).to_numpy()
    if differs.any():
        row = int(rows[differs][0])
        unit, many = int(row_units[row]), len(np.unique(row_units[rows[differs]]))
        raise TextimateError(
            f'The unit "{ids[unit]}" is in two {plural} of "{values.name}": "{values[row]}" and '
            f'"{values[int(source[unit])]}" ({count_of(many, "such unit")} in all). '
            f'Each unit can be in only one. Mend those rows, or check that "{ids.name}" names the unit.'
        )
    return values.gather(pl.Series(source).replace(-1, None))


def _levels(labels: pl.Series) -> tuple[Array, list[str]]:
    """Codes in sorted order, and names that read in a sentence even where the labels are numbers."""
    codes = labels.rank("dense").cast(pl.Int64).fill_null(0).to_numpy() - 1
    levels = labels.drop_nulls().unique().sort().to_list()
    if labels.dtype.is_numeric() or labels.dtype == pl.Boolean:
        return codes, [f"{labels.name} = {_spelled(level)}" for level in levels]
    return codes, [str(level) for level in levels]


def _spelled(level: object) -> str:
    return str(level).removesuffix(".0")


def _position(label: object, names: list[str], source: str) -> int:
    keys = [label_key(name) for name in names]
    for spelling in (str(label), f"{source} = {_spelled(label)}"):
        if label_key(spelling) in keys:
            return keys.index(label_key(spelling))
    choices = [name.removeprefix(f"{source} = ") for name in names]
    raise TextimateError(f'No arm "{label}" in "{source}". {suggest(label, choices)}')


def _arms(labels: pl.Series, control: object) -> tuple[Array, list[str]]:
    if (count := labels.n_unique()) > _MOST_ARMS:
        raise TextimateError(
            f'"{labels.name}" has {count:,} different values, and the limit is {_MOST_ARMS} arms. '
            "Name the column that holds each unit's arm."
        )
    codes, names = _levels(labels)
    if len(names) < 2:
        found = f'only one arm, "{names[0]}"' if names else "no arm"
        raise TextimateError(f'"{labels.name}" holds {found}. An experiment needs at least two to compare.')
    first = _likely_control(names, labels.name) if control is None else _position(control, names, labels.name)
    order = [first, *(n for n in range(len(names)) if n != first)]
    return np.argsort(order)[codes], [names[n] for n in order]


def _likely_control(names: list[str], source: str) -> int:
    """The arm named like a control, or else the first. In a yes-or-no column named so, it is the yes."""
    keys = [_words(name.removeprefix(f"{source} = ")) for name in names]
    is_flag = keys in ([["0"], ["1"]], [["false"], ["true"]], [["no"], ["yes"]])
    if is_flag and set(_words(source)) - {"is", "in", "group", "arm"} in ({w} for w in CONTROL_WORDS[:6]):
        return 1
    whole = [keys.index([w]) for w in CONTROL_WORDS if [w] in keys and (w != "c" or len(names) == 2)]
    partly = [number for number, key in enumerate(keys) if "control" in key]
    # Among "gun control" and "placebo", the word "control" is the topic.
    plain = [number for number in partly if keys[number][0] == "control"]
    return [*(whole[:1] if ["control"] in keys else []), *plain, *whole, *partly, 0][0]


def _words(name: str) -> list[str]:
    return label_key(name).replace("_", " ").split()


def _subgroups(values: pl.Series) -> tuple[Array, list[str]]:
    name, count = values.name, values.drop_nulls().n_unique()
    if values.has_nulls():
        notice(
            f'"{name}" is missing for {count_of(values.null_count(), "unit")}. '
            "They count in the comparison of arms, but in no subgroup."
        )
    if values.dtype.is_numeric() and count > _MOST_NUMBERED_SUBGROUPS:
        numbers = values.cast(pl.Float64).to_numpy()
        median = np.nanmedian(numbers)
        cut = median if median < np.nanmax(numbers) else numbers[numbers < median].max()
        notice(
            f'"{name}" holds {count:,} different numbers, so it was split at its median into two subgroups.'
        )
        return np.where(np.isnan(numbers), -1, numbers > cut), [
            f"{name} up to {cut:g}",
            f"{name} above {cut:g}",
        ]
    if not 2 <= count <= _MOST_SUBGROUPS:
        raise TextimateError(
            f'subgroup needs from 2 to {_MOST_SUBGROUPS} groups, and "{name}" has {count:,}. '
            "Regroup its values, or leave subgroup out."
        )
    return _levels(values)


def _randomization(arms: Array, cluster: pl.Series | None, block: pl.Series | None) -> Randomization:
    for labels in (cluster, block):
        if labels is not None and labels.has_nulls():
            raise TextimateError(
                f'"{labels.name}" is missing for {count_of(labels.null_count(), "unit")}, so it is not known '
                "how they were assigned. Fill it in, or leave those rows out."
            )
    blocks = np.zeros(len(arms), np.int64) if block is None else grouping(block).codes
    if block is not None and grouping(blocks).lies_within(grouping(arms)):
        raise TextimateError(
            f'No block in "{block.name}" holds more than one arm, so arms cannot be compared within blocks. '
            "If whole groups were assigned together, pass this column as cluster."
        )
    if cluster is None:
        return Randomization(np.arange(len(arms)), blocks)
    clusters = grouping(cluster).codes
    first = np.unique(clusters, return_index=True)[1][clusters]
    if (spans := arms != arms[first]).any():
        raise TextimateError(
            f'The cluster "{cluster[int(spans.argmax())]}" in "{cluster.name}" spans two arms. cluster is '
            "what was assigned as a whole. If units were randomized within these groups, pass this column "
            "as block."
        )
    if (spans := blocks != blocks[first]).any():
        raise TextimateError(
            f'The cluster "{cluster[int(spans.argmax())]}" in "{cluster.name}" spans two blocks. '
            "If its numbers start again in each block, give each cluster an id of its own."
        )
    return Randomization(clusters, blocks)
