"""Where the class weights come from: a table, or rows of scores."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any, Protocol

import numpy as np

from lpdecide.core.block import Block
from lpdecide.errors import InputError
from lpdecide.model.sample import Sample
from lpdecide.util.arrays import Array, slices
from lpdecide.util.parallel import on_threads, on_workers
from lpdecide.util.tables import Names

MAX_GROUPS = 2_000
_PART_NUMBERS = 2**18


class Source(Protocol):
    @property
    def mass(self) -> Array:
        """The total weight in each group and column: (groups, D). See `lpdecide.core.block`."""

    @property
    def groups(self) -> Names:
        """The names of the groups; empty if there are none."""


@dataclass(frozen=True, eq=False)
class Table:
    """A row of class weights for each measurement."""

    measurements: Names
    block: Block
    groups: Names = ()

    @property
    def mass(self) -> Array:
        return self.block.mass(len(self.groups) or 1)

    def __repr__(self) -> str:
        return f"{len(self.block):,} measurements"


@dataclass(frozen=True, eq=False)
class Scores:
    """Rows of scores, in parts.

    Without ``load`` the only part is a `Sample` in memory. With it, ``load(part)`` reads one, so
    that no more than a few parts are in memory at a time. ``titles`` names the columns of a file
    that gave the label, group and weight, so that a rule can find them in the next file.
    """

    parts: Sequence[Any]
    load: Callable[[Any], Sample] | None
    rows: int
    mass: Array
    groups: Names = ()
    labelled: bool = False
    titles: Mapping[str, str] = field(default_factory=dict)

    @staticmethod
    def of(sample: Sample, classes: Names) -> Scores:
        """Check rows that are in memory."""
        surveyed = Scores.survey([sample], None, classes)
        return replace(surveyed, parts=[sample.counted().in_groups(surveyed.groups)])

    @staticmethod
    def survey(
        parts: Sequence[Any], load: Callable[[Any], Sample] | None, classes: Names
    ) -> Scores:
        """Check every row, and find the groups and the mass, in one pass."""
        found = _total(partial(_survey, classes), parts, load, len(classes))
        if not found or not found[0]:
            raise InputError("scores: there are no rows, or none has any weight")
        rows, labelled, masses = found
        by_group: dict[Any, Array] = {}
        for group, mass in masses:
            by_group[group] = by_group.get(group, 0) + mass
        _check_groups(len(by_group))
        order = sorted(by_group, key=str)
        mass = np.array([by_group[group] for group in order])
        return Scores(
            parts, load, rows, mass, () if None in order else tuple(order), bool(labelled)
        )

    def total(self, function: Callable[[Sample], tuple[Any, ...]]) -> tuple[Any, ...]:
        """One pass: call ``function`` on each run of rows and add up the tuples, item by item."""
        prepared = partial(_prepared, function, self.groups)
        return _total(prepared, self.parts, self.load, self.mass.shape[1])

    def sample(self) -> Sample:
        """All the rows, in memory."""
        return self.parts[0] if self.load is None else Sample.join(self.total(_kept)[0])

    def ungrouped(self) -> Scores:
        parts = self.parts if self.load else [self.parts[0].in_groups(())]
        return replace(self, parts=parts, mass=self.mass.sum(0, keepdims=True), groups=())

    def __repr__(self) -> str:
        groups = f" in {len(self.groups):,} groups" if self.groups else ""
        return f"{self.rows:,} {'labelled ' * self.labelled}rows of scores{groups}"


def _total(
    function: Callable[[Sample], tuple[Any, ...]],
    parts: Sequence[Any],
    load: Callable[[Any], Sample] | None,
    width: int,
) -> tuple[Any, ...]:
    task = partial(_total_of_part, function, load, width)
    if load is not None:
        return _added(on_workers(task, parts))
    sample = parts[0]
    runs = slices(len(sample), width, max(_PART_NUMBERS, len(sample) * width // 64))
    return _added(on_threads(task, [sample[rows] for rows in runs]))


def _total_of_part(
    function: Callable[[Sample], tuple[Any, ...]],
    load: Callable[[Any], Sample] | None,
    width: int,
    part: Any,
) -> tuple[Any, ...]:
    sample = part if load is None else load(part)
    return _added(function(sample[rows]) for rows in slices(len(sample), width))


def _added(results: Iterable[tuple[Any, ...]]) -> tuple[Any, ...]:
    return reduce(
        lambda total, more: tuple(map(operator.add, total, more)) if total else more,
        filter(None, results),
        (),
    )


def _prepared(
    function: Callable[[Sample], tuple[Any, ...]], groups: Names, sample: Sample
) -> tuple[Any, ...]:
    sample = sample.counted()
    return function(sample.in_groups(groups)) if len(sample) else ()


def _kept(sample: Sample) -> tuple[list[Sample]]:
    return ([sample],)


def _survey(classes: Names, sample: Sample) -> tuple[int, bool, list[tuple[Any, Array]]]:
    sample.check(classes)
    sample = sample.counted()
    names = (None,) if sample.groups is None else sample.groups.names
    _check_groups(len(names))
    masses = zip(names, sample.truth().mass(len(names)), strict=True)
    return len(sample), sample.labels is not None, [pair for pair in masses if pair[1].any()]


def _check_groups(count: int) -> None:
    if count > MAX_GROUPS:
        raise InputError(
            f"groups: there are {count:,} or more, over the limit of {MAX_GROUPS:,}; "
            "is that the right column?"
        )
