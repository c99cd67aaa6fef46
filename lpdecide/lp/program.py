"""The program: over shares f >= 0 with sum_a f[a, i] = 1 for each row i, and their tally T,

    minimise  h_0(M_0 T + c_0)   subject to   h_j(M_j T + c_j) <= b_j  for each limit j.

See `terms` for the functions h. Stack the M_j as M, and take duals y. The Lagrangian

    y @ (M T + c) - sum_j price_j(y) b_j

charges each row by the cost table M' y, so its minimum is one argmin for each row.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from lpdecide import tolerances as tol
from lpdecide.core.argmin import Level, regrets
from lpdecide.core.block import Block
from lpdecide.lp.moves import Moves
from lpdecide.lp.terms import Term
from lpdecide.util.arrays import Array


@dataclass(frozen=True, eq=False)
class Program:
    """Minimise ``objective`` under ``limits``; among the optima, each of ``afterwards`` in turn.

    Attributes
    ----------
    shape : (strata, D, actions)
    components : int
        A row's first features are this many weights, none negative. The others come in runs of
        that length, each the same weights times some number.
    unit : float
        The rows' total weight. Cost tables are multiplied by it, to be those of a single row.
    unshifted : table
        The objective before its least loss was taken off; it gives the size of the user's value.
    meets : function of a tally
        The caller's own check of the limits, from the numbers that the terms were written from.
    ban : Level or None
        Leaves each row the actions that the caps of 0 allow.
    needed : table or None
        A denominator, which the choice among optimal rules must not empty.
    """

    shape: tuple[int, int, int]
    objective: Term
    limits: tuple[Term, ...]
    afterwards: tuple[Term, ...]
    components: int
    unit: float
    unshifted: Array
    meets: Callable[[Array], bool]
    ban: Level | None = None
    needed: Array | None = None

    @property
    def terms(self) -> tuple[Term, ...]:
        return (self.objective, *self.limits)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        if not self.limits:
            return self.objective.matrix
        return sparse.vstack([term.matrix for term in self.terms], format="csr")

    @cached_property
    def offset(self) -> Array:
        return np.concatenate([term.offset for term in self.terms])

    @cached_property
    def _entries(self) -> tuple[Array, Array, Array]:
        constraint = np.repeat(np.arange(len(self.offset)), np.diff(self.matrix.indptr))
        return constraint, self.matrix.indices, self.matrix.data

    @cached_property
    def _by_column(self) -> sparse.csc_array:
        return self.matrix.tocsc()

    @cached_property
    def moves(self) -> Moves:
        return Moves(self.matrix, self.shape, self.components)

    def split(self, *vectors: Array) -> Iterator[Any]:
        """Each term with its part of the last axis of some activities or duals."""
        start = 0
        for term in self.terms:
            yield term, *(vector[..., start : start + len(term)] for vector in vectors)
            start += len(term)

    def activity(self, tally: Array) -> Array:
        return self.matrix @ tally.ravel() + self.offset

    def used_by(self, block: Block, shares: Array) -> Array:
        """The activity that these rows add."""
        return self.matrix @ block.tally(shares, self.shape[0]).ravel()

    def value(self, activity: Array) -> Array:
        return self.objective.value(activity[..., : len(self.objective)])

    def admits(self, low: Array, high: Array, tolerance: float = tol.DIFFERENCED) -> Array:
        """Whether an activity between ``low`` and ``high`` might meet the limits."""
        possible = np.ones(low.shape[:-1], bool)
        for term, lows, highs in self.split(low, high):
            if term is not self.objective:
                possible &= term.least(lows, highs) <= term.bound + tolerance * term.size
        return possible

    def used_under(self, block: Block, chosen: Array) -> Array:
        """`used_by`, where each row takes one action."""
        strata, _, actions = self.shape
        return self.matrix @ block.tally_under(chosen, strata, actions).ravel()

    def columns(self, block: Block, row: Array, action: Array) -> sparse.csc_array:
        """The activity that giving each of these rows its action adds: (constraints, pairs)."""
        strata, width, actions = self.shape
        start = block.strata[row] * (width * actions if strata > 1 else 0) + action
        places = start[:, None] + actions * np.arange(width)
        values = block.x[row] * block.weight[row, None]
        pointers = width * np.arange(len(row) + 1)
        shape = (strata * width * actions, len(row))
        return self._by_column @ sparse.csc_array(
            (values.ravel(), places.ravel(), pointers), shape=shape
        )

    def lagrangian(self, duals: Array) -> Array:
        """The cost table M' y."""
        constraint, column, data = self._entries
        costs = np.bincount(column, duals[constraint] * data, self.matrix.shape[1])
        return costs.reshape(self.shape)

    def magnitude(self, duals: Array) -> Array:
        """`lagrangian` if nothing cancelled: the scale of its rounding errors."""
        constraint, column, data = self._entries
        sizes = np.bincount(column, np.abs(duals[constraint] * data), self.matrix.shape[1])
        return sizes.reshape(self.shape)

    def room(self, duals: Array) -> float:
        """The priced sum of the bounds, sum_j price_j b_j."""
        return sum(term.price(part) * term.bound for term, part in self.split(duals))

    def prices(self, duals: Array) -> list[float]:
        return [term.price(part) for term, part in self.split(duals)][1:]

    def level(self, duals: Array, blurred: bool = False) -> Level:
        """The Lagrangian cost as a level of a rule.

        Where a price all but cancels a feature's loss, what is left is too inexact to place a
        threshold among scores that are within a hair of 1. ``blurred`` makes such rows tie, by
        adding the size of the cancelled terms to every action of that feature.
        """
        loss, sizes = self.lagrangian(duals), self.magnitude(duals)
        best = loss.argmin(axis=-1, keepdims=True)
        sizes = sizes + np.take_along_axis(sizes, best, axis=-1)
        loss = regrets(loss)
        loss[loss <= tol.CANCELLED * sizes] = 0
        if blurred:
            inexact = (loss <= tol.NEARLY_CANCELLED * sizes) & (np.arange(loss.shape[-1]) != best)
            loss = loss + np.where(inexact, sizes, 0).max(axis=-1, keepdims=True) / 2
        return Level(loss * self.unit)

    def level_of(self, objective: Term) -> Level:
        """The level of one linear objective, with no limit priced."""
        return replace(self, objective=objective, limits=()).level(np.ones(1))

    @cached_property
    def natural_duals(self) -> Array:
        """For each constraint, the dual at which it counts about as much as the objective does."""
        constraint, _, data = self._entries
        entries = np.diff(self.matrix.indptr).clip(1)
        sizes = np.bincount(constraint, np.abs(data), len(self.offset)) / entries
        count = len(self.objective)
        scale = np.median(np.abs(data[constraint < count])) / count if sizes[:count].any() else 1.0
        natural = scale / np.where(sizes > 0, sizes, np.inf)
        natural[:count] = 1 / count
        return natural

    def first_duals(self) -> Array:
        """Duals to start from when nothing is known."""
        return self.repaired(self.natural_duals)

    def repaired(self, duals: Array) -> Array:
        """The nearest duals that bound the optimum."""
        (objective, first), *limits = self.split(duals)
        parts = [term.repaired(part) for term, part in limits]
        return np.concatenate([objective.normalised(first), *parts])

    def limit_duals(self, duals: Array) -> Array:
        """The duals with those of the objective set to 0."""
        return np.where(np.arange(len(duals)) < len(self.objective), 0, duals)

    def next_level(self, tally: Array, duals: Array) -> Program:
        """The program for the next objective, among the rules that do as well as this tally."""
        kept = []
        for term, activity, part in self.split(self.activity(tally), duals):
            reached = float(term.value(activity))
            if term is self.objective:
                size = term.size or float(np.abs(part) @ (abs(term.matrix) @ np.abs(tally.ravel())))
                kept.append(replace(term, bound=reached, size=size))
            else:
                kept.append(replace(term, bound=max(term.bound, reached)))
        objective, *afterwards = self.afterwards
        return replace(self, objective=objective, limits=tuple(kept), afterwards=tuple(afterwards))

    def shifted(self, offsets: Array, slopes: sparse.csr_array | None = None) -> Program:
        """With these numbers added to the activities, and this matrix to the program's."""
        terms = []
        for term, at in self.split(np.arange(len(offsets))):
            matrix = (
                term.matrix if slopes is None or not slopes[at].nnz else term.matrix + slopes[at]
            )
            terms.append(replace(term, matrix=matrix, offset=term.offset + offsets[at]))

        def meets(tally: Array) -> bool:
            activity = moved.activity(tally)
            return bool(moved.admits(activity, activity, tol.LIMIT))

        moved = replace(self, objective=terms[0], limits=tuple(terms[1:]), meets=meets)
        return moved

    def loosened(self, by: Array | float) -> Program:
        """With each bound raised by that share of its size."""
        shifts = np.broadcast_to(by, len(self.limits))
        pairs = zip(self.limits, shifts, strict=True)
        return replace(self, limits=tuple(replace(t, bound=t.bound + x * t.size) for t, x in pairs))
