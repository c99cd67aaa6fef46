"""A measure on a problem: a numerator table over a denominator table, in groups of strata.

    value in group g  =  sum_s <numerator, T[s]>  /  sum_s <denominator, T[s]>   over its strata s,

for the tally T. A plain measure has one group, and a gap compares several. Solvers see only this.
"""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.errors import InputError
from lpdecide.model.measures import Limit, Measure
from lpdecide.model.problem import Problem
from lpdecide.util.arrays import Array
from lpdecide.util.text import listing, printable


@dataclass(frozen=True, eq=False)
class Quotient:
    """The tables are (D, actions). ``strata`` lists those that count, each with its ``group``."""

    problem: Problem
    measure: Measure
    numerator: Array
    denominator: Array
    strata: Array
    group: Array

    @staticmethod
    def of(problem: Problem, measure: Measure) -> Quotient:
        event, given = measure.base.events(problem.classes, problem.actions)
        # A rate given one class needs no prior, and keeps its precision when that class is rare.
        one_class = given.any(axis=1).sum() == 1
        unit = problem.per_class if one_class else problem.per_unit(printable(measure))
        top, bottom = (problem.features.table({(): p * unit[:, None]}) for p in (event, given))
        strata = np.arange(problem.features.strata)
        group = strata if measure.is_parity else np.zeros_like(strata)
        return Quotient(problem, measure, top, bottom, strata, group)

    def sums(self, table: Array, tally: Array) -> Array:
        """The product of a table with the tally, in each group."""
        return np.bincount(self.group, (tally[self.strata] * table).sum(axis=(1, 2)))

    def spread(self, table: Array) -> Array:
        """A table (D, actions) on the measure's strata, as one for all the strata."""
        if len(self.strata) == self.problem.features.strata:
            return table[None]
        full = np.zeros(self.problem.shape)
        full[self.strata] = table
        return full

    def value(self, tally: Array) -> float | None:
        """None where a denominator is empty. A group with no rows at all is left out."""
        present = np.bincount(self.group, tally[self.strata].any(axis=(1, 2))) > 0
        top, bottom = (self.sums(t, tally)[present] for t in (self.numerator, self.denominator))
        if not (bottom.all() and len(bottom)):
            return None
        return float(np.ptp(top / bottom) if self.measure.is_parity else top[0] / bottom[0])

    def fixed_denominators(self) -> Array:
        """The denominator in each group, for a measure where the rule cannot change it."""
        problem, place = self.problem, printable(self.measure)
        totals = np.bincount(self.group, problem.mass[self.strata] @ self.denominator[:, 0])
        if not totals.any():
            needed = self.measure.base.events(problem.classes, problem.actions)[1][:, 0]
            problem.require_classes(needed, place)
            raise InputError(
                f"{place}: it is undefined, since the prior gives those classes no weight"
            )
        if self.measure.is_parity and not problem.features.axes:
            raise InputError(f"{place}: a gap needs scores with groups, and none are given")
        if not totals.all():
            names = problem.features.axes[0].values
            groups = listing(names[index] for index in np.flatnonzero(totals == 0))
            classes = listing(problem.classes[c] for c in np.flatnonzero(self.denominator[:, 0]))
            raise InputError(f"{place}: the group {groups} has no row of the class {classes}")
        return totals

    def capped(self, limit: Limit) -> tuple[Array, float]:
        """The limit as <table, T> <= bound <denominator, T>.

        A floor near 1 becomes a small cap on the complement, where floats are far more exact.
        """
        if limit.sense == "<=":
            return self.numerator, limit.bound
        if limit.bound < 0.5:
            return -self.numerator, -limit.bound
        return self.denominator - self.numerator, float(1 - Decimal(repr(limit.bound)))

    def meets(self, limit: Limit, tally: Array) -> bool:
        """An undefined measure breaks no limit. The size of a gap's bound is 1."""
        if self.measure.is_parity:
            return tol.is_met((self.value(tally) or 0) - limit.bound, 1)
        table, bound = self.capped(limit)
        cap = bound * self.sums(self.denominator, tally)[0]
        return tol.is_met(self.sums(table, tally)[0] - cap, abs(cap))
