"""A problem and a goal as one convex program over the tally."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from lpdecide.core.argmin import Link, regrets
from lpdecide.core.block import Block
from lpdecide.lp.terms import Term
from lpdecide.model.goal import Goal
from lpdecide.model.problem import Problem
from lpdecide.solvers.losses import per_row
from lpdecide.util.arrays import Array

# A priced entry this small beside the terms that it is the sum of is a tie that rounding blurred.
_CANCELLED = 1e-11
_NEARLY_CANCELLED = 1e-6


@dataclass(frozen=True, eq=False)
class Program:
    """Minimise ``objective`` under ``limits``; among the optima, each of ``afterwards`` in turn.

    ``ban`` leaves each row the actions that the caps of 0 allow. ``unshifted`` is the objective
    without the shift that made it a regret: its product with a tally is the user's value.
    """

    problem: Problem
    goal: Goal
    objective: Term
    limits: tuple[Term, ...]
    afterwards: tuple[Term, ...]
    ban: Link | None
    unshifted: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.problem.mass), *self.problem.payoff.table.shape)

    @property
    def terms(self) -> tuple[Term, ...]:
        return (self.objective, *self.limits)

    @cached_property
    def rows(self) -> sparse.csr_array:
        if not self.limits:
            return self.objective.rows
        return sparse.vstack([term.rows for term in self.terms], format="csr")

    @cached_property
    def offset(self) -> Array:
        return np.concatenate([term.offset for term in self.terms])

    @cached_property
    def _entries(self) -> tuple[Array, Array, Array]:
        row = np.repeat(np.arange(len(self.offset)), np.diff(self.rows.indptr))
        return row, self.rows.indices, self.rows.data

    def split(self, values: Array) -> Iterator[tuple[Term, Array]]:
        """Each term with its share of the last axis of an activity or of duals."""
        start = 0
        for term in self.terms:
            yield term, values[..., start : start + len(term.offset)]
            start += len(term.offset)

    def activity(self, tally: Array) -> Array:
        return self.rows @ tally.ravel() + self.offset

    def value(self, activity: Array) -> Array:
        return self.objective.value(activity[..., : len(self.objective.offset)])

    def admits(self, low: Array, high: Array, tolerance: float = 1e-12) -> Array:
        """Whether an activity between ``low`` and ``high`` might meet the limits."""
        possible = np.ones(low.shape[:-1], bool)
        for (term, lows), (_, highs) in zip(self.split(low), self.split(high), strict=True):
            if term is not self.objective:
                possible &= term.least(lows, highs) <= term.bound + tolerance * term.size
        return possible

    def columns(self, block: Block, row: Array, action: Array) -> sparse.csc_array:
        """The activity that giving each of these rows its action adds: (program rows, pairs)."""
        groups, width, actions = self.shape
        start = block.group_index[row] * (width * actions if groups > 1 else 0) + action
        places = start[:, None] + actions * np.arange(width)
        values = block.x[row] * block.weight[row, None]
        pointers = width * np.arange(len(row) + 1)
        shape = (groups * width * actions, len(row))
        return self._rows_by_column @ sparse.csc_array(
            (values.ravel(), places.ravel(), pointers), shape=shape
        )

    @cached_property
    def _rows_by_column(self) -> sparse.csc_array:
        return self.rows.tocsc()

    def priced(self, duals: Array) -> Array:
        """The loss table with the limits' prices added."""
        row, column, data = self._entries
        return np.bincount(column, duals[row] * data, self.rows.shape[1]).reshape(self.shape)

    def magnitude(self, duals: Array) -> Array:
        """`priced` if nothing cancelled: the scale of its rounding errors."""
        row, column, data = self._entries
        sizes = np.abs(duals[row] * data)
        return np.bincount(column, sizes, self.rows.shape[1]).reshape(self.shape)

    def link(self, duals: Array, blurred: bool = False) -> Link:
        """The priced table as a link of a rule.

        Where a price all but cancels a class's loss, what is left is too inexact to place a
        threshold among scores that are within a hair of 1. ``blurred`` makes such rows tie, by
        adding the size of the cancelled terms to every action of that class.
        """
        loss, sizes = self.priced(duals), self.magnitude(duals)
        best = loss.argmin(axis=-1, keepdims=True)
        sizes = sizes + np.take_along_axis(sizes, best, axis=-1)
        loss = regrets(loss)
        loss[loss <= _CANCELLED * sizes] = 0
        if blurred:
            inexact = (loss <= _NEARLY_CANCELLED * sizes) & (np.arange(loss.shape[-1]) != best)
            loss = loss + (sizes * inexact).max(axis=-1, keepdims=True) / 2
        return per_row(self.problem, loss)

    @cached_property
    def natural_duals(self) -> Array:
        """For each row, the dual at which it counts about as much as the objective does."""
        row, _, data = self._entries
        sizes = np.bincount(row, np.abs(data), len(self.offset)) / np.diff(self.rows.indptr).clip(1)
        count = len(self.objective.offset)
        scale = np.median(np.abs(data[row < count])) / count if sizes[:count].any() else 1.0
        natural = scale / np.where(sizes > 0, sizes, np.inf)
        natural[:count] = 1 / count
        return natural

    def first_duals(self) -> Array:
        """Prices to start from when nothing is known."""
        return np.concatenate([term.repaired(own) for term, own in self.split(self.natural_duals)])

    def limit_duals(self, duals: Array) -> Array:
        """The duals with those of the objective set to 0."""
        return np.where(np.arange(len(duals)) < len(self.objective.offset), 0, duals)

    def room(self, duals: Array) -> float:
        """The priced sum of the limits' bounds."""
        return sum(term.price(own) * term.bound for term, own in self.split(duals))

    def next_stage(self, tally: Array, duals: Array) -> Program:
        """The program for the next objective, among the rules that do as well as this tally."""
        kept = []
        for (term, activity), (_, own) in zip(
            self.split(self.activity(tally)), self.split(duals), strict=True
        ):
            reached = float(term.value(activity))
            if term is self.objective:
                size = term.size or float(np.abs(own) @ (abs(term.rows) @ np.abs(tally.ravel())))
                kept.append(replace(term, bound=reached, size=size))
            else:
                kept.append(replace(term, bound=max(term.bound, reached)))
        objective, *afterwards = self.afterwards
        return replace(self, objective=objective, limits=tuple(kept), afterwards=tuple(afterwards))

    def loosened(self, index: int, by: float) -> Program:
        """With one limit's bound raised."""
        limits = list(self.limits)
        limits[index] = replace(limits[index], bound=limits[index].bound + by)
        return replace(self, limits=tuple(limits))
