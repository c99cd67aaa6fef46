"""The rule for one measurement: an action, or a draw, on each interval."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from lpdecide.densities.distributions.line import Line
from lpdecide.densities.distributions.marginals import LISTED_COUNTS
from lpdecide.errors import InputError
from lpdecide.model.problem import Problem
from lpdecide.model.sample import Place
from lpdecide.rules import stored, words
from lpdecide.rules.base import Job
from lpdecide.rules.measured import MeasuredRule, stored_specs
from lpdecide.util import notebook
from lpdecide.util.arrays import Array, frozen
from lpdecide.util.tables import Names


class Regions(NamedTuple):
    """``shares`` is (cuts + 1, actions), from the lowest values up. A cut goes with those above."""

    cuts: Array
    shares: Array

    def merged(self) -> Regions:
        """Without empty intervals, and without the cuts at which nothing changes."""
        kept = np.diff(self.cuts, prepend=-np.inf, append=np.inf) > 0
        cuts, shares = self.cuts[kept[:-1]][: kept.sum() - 1], self.shares[kept]
        changes = np.diff(shares, axis=0).any(axis=1)
        return Regions(frozen(cuts[changes] + 0.0), frozen(shares[np.append(True, changes)]))

    def at(self, points: Array) -> Array:
        """The shares of the points: (actions, points)."""
        return self.shares.T.take(np.searchsorted(self.cuts, points, "right"), axis=1)

    def tally(self, line: Line) -> Array:
        return (line.masses(self.cuts).T @ self.shares)[None]

    def columns(self, title: str, actions: Names) -> notebook.Columns:
        lows, highs = [-np.inf, *self.cuts], [*self.cuts, np.inf]
        spans = [f"{low:.15g} to {high:.15g}" for low, high in zip(lows, highs, strict=True)]
        return notebook.titled(title, spans, actions, self.shares.T)

    def fields(self) -> dict[str, Any]:
        return {"boundaries": self.cuts, "shares": self.shares}

    @staticmethod
    def from_fields(job: Job, fields: Mapping[str, Any]) -> Regions:
        cuts = stored.ascending(fields["boundaries"])
        return Regions(cuts, stored.probabilities(fields["shares"], len(cuts) + 1, job.shape[2]))


@dataclass(frozen=True, eq=False, repr=False)
class IntervalRule(MeasuredRule):
    """The rule for a continuous measurement. The outermost intervals have no end."""

    kind = "intervals"
    regions: Regions

    @property
    def boundaries(self) -> list[float]:
        """The points where the action changes, ascending."""
        return self.regions.cuts.tolist()

    def read_numbers(self, numbers: Array, place: Place) -> Array:
        return super().read_numbers(numbers, place)[:, 0]

    def shares(self, read: Array) -> Array:
        return self.regions.at(read)

    def tally(self, problem: Problem) -> Array:
        source, counted = problem.source, isinstance(self, CountRule)
        if not isinstance(source, Line) or (counted and not source.counted):
            kind = "a counted" if counted else "one"
            raise InputError(f"this rule needs densities of {kind} measurement, not {source!r}")
        self.class_order(problem)
        cuts = np.ceil(self.regions.cuts) - 0.5 if source.counted else self.regions.cuts
        return Regions(cuts, self.regions.shares).tally(source)

    def describe(self) -> list[str]:
        lines = words.intervals("a measurement", *self.regions, self.actions, self.source.spread)
        return words.shortened(lines, "--json")

    def columns(self) -> notebook.Columns:
        return self.regions.columns("measurement", self.actions)

    def details(self) -> dict[str, Any]:
        shares = [dict(zip(self.actions, row, strict=True)) for row in self.regions.shares.tolist()]
        return {"boundaries": self.boundaries, "regions": shares}

    def fields(self) -> dict[str, Any]:
        return {**super().fields(), **self.regions.fields()}

    @classmethod
    def from_fields(cls, job: Job, priced: Array, fields: Mapping[str, Any]) -> Self:
        return cls(job, priced, stored_specs(job, fields), Regions.from_fields(job, fields))


@dataclass(frozen=True, eq=False, repr=False)
class CountRule(IntervalRule):
    """The rule for a counted measurement. Its boundaries lie halfway between two counts."""

    kind = "counts"

    def read_numbers(self, numbers: Array, place: Place) -> Array:
        counts = super().read_numbers(numbers, place)
        if len(bad := np.flatnonzero(counts % 1)):
            raise InputError(f"{place(bad[0])}: the count {counts[bad[0]]} is not a whole number")
        return counts

    def describe(self) -> list[str]:
        cuts, lines = self.regions.cuts, []
        if not len(cuts):
            return super().describe()
        for low, high, row in zip([None, *cuts], [*cuts, None], self.regions.shares, strict=True):
            if low is None or high is None:
                where = f"{cuts[0] - 0.5:.0f} or less" if high else f"{cuts[-1] + 0.5:.0f} or more"
            else:
                where = f"{low + 0.5:.0f}" + f" to {high - 0.5:.0f}" * bool(high - low > 1)
            lines.append(f"on a count of {where}: {words.mix(row, self.actions)}")
        return words.shortened(lines, "--json")

    def details(self) -> dict[str, Any]:
        """``rule`` lists the counts that may well occur; if they are many, those by a boundary."""
        line, cuts = self.source, self.regions.cuts
        first, last = line.knots[[0, -1]] + [0.5, -0.5]
        if line.supports.max() - line.supports.min() <= LISTED_COUNTS:
            first, last = line.supports.min() + 0.5, line.supports.max() - 0.5
        likely = np.arange(first, last + 1) if last - first <= LISTED_COUNTS else [first, last]
        counts = np.unique(np.concatenate([likely, cuts - 0.5, cuts + 0.5]))
        rows = zip(counts, self.shares(counts).T.tolist(), strict=True)
        rule = {int(count): dict(zip(self.actions, row, strict=True)) for count, row in rows}
        return {**super().details(), "rule": rule}
