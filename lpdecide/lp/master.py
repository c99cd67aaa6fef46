"""The one linear program: each owner mixes its options, and the mixtures share the limits.

An owner is a row or a cell of rows whose options are actions, or a set of rows whose options are
whole rules. An option is a column that holds the activity it adds.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from lpdecide.lp.backends import LinearProgram, Settings, Vertex, solve_lp
from lpdecide.lp.program import Program
from lpdecide.lp.terms import Term
from lpdecide.solvers.answer import Unsolved
from lpdecide.util.arrays import Array

# HiGHS's tolerances are absolute, so each bound and the objective are scaled to these sizes.
_BOUND_SIZE = 1e3
_COST_SIZE = 1e4
_LARGEST_ENTRY = 1e7


@dataclass(frozen=True, eq=False)
class Mix:
    """The weight of each option, and the duals of the program's rows.

    If the limits cannot be met, ``shortfall`` is positive, and both are for the nearest miss.
    ``held`` says that a box held the duals back, so that the weights need not meet the limits.
    """

    weights: Array
    duals: Array
    shortfall: float
    backend: str
    held: bool = False

    @property
    def feasible(self) -> bool:
        return self.shortfall == 0


def mix(
    program: Program,
    columns: sparse.csc_array,
    owner: Array,
    settings: Settings,
    constant: Array | float = 0.0,
    *,
    current: Array | None = None,
    whole: bool = False,
    box: Array | None = None,
) -> Mix:
    """Find the best mixtures. Owners are numbered from 0, and their options are adjacent.

    ``constant`` is the activity of whatever is already decided. ``current`` marks one option of
    each owner to measure the others from, which spares the LP a row for each owner of two
    options. ``whole`` makes each owner pick one option. ``box`` is (2, program rows): the least
    and the most that each dual may be.
    """
    sizes = np.bincount(owner)
    based = sizes[owner] == 1 if current is None else current
    free = np.flatnonzero(~based)
    fixed = program.offset + constant + columns @ based.astype(float)
    moves = columns if len(free) == len(owner) else columns[:, free]
    if current is not None:
        moves = moves - columns[:, np.flatnonzero(current)[owner[free]]]
    master = _Master(program, moves, owner[free], fixed, current is None, settings, whole)
    lp = master.lp(elastic=False, box=box)
    try:
        vertex = solve_lp(lp, settings)
    except Unsolved:
        if whole:
            raise
        # The simplex method may give up, on a feasible program or on an infeasible one.
        vertex = Vertex(settings.backend)
        with suppress(Unsolved):
            vertex = solve_lp(lp, replace(settings, interior=True))
    shortfall = 0.0
    if vertex.x is None and whole:
        return Mix(np.zeros(len(owner)), np.zeros(len(fixed)), np.inf, vertex.backend)
    if vertex.x is None:
        lp = master.lp(elastic=True)
        vertex = solve_lp(lp, settings)
        if vertex.x is None:
            raise Unsolved("a program that always has a solution was called infeasible")
        if not (shortfall := float(lp.cost @ vertex.x)) > 0:
            raise Unsolved("a feasible program was called infeasible")
    if vertex.duals is None or not np.isfinite(np.append(vertex.x, vertex.duals)).all():
        raise Unsolved("the solver's numbers were not finite")
    weights = np.zeros(len(owner))
    weights[free] = np.maximum(vertex.x[: len(free)] * master.column_scale, 0)
    if whole:
        weights = weights.round()
    weights[based] = np.maximum(1 - np.bincount(owner, weights), 0)[owner[based]]
    totals = np.bincount(owner, weights)
    if not (np.abs(totals - 1) < 1e-6).all():
        if whole:  # At its time limit, a back end that has found nothing returns zeros.
            return Mix(weights, np.zeros(len(fixed)), np.inf, vertex.backend)
        raise Unsolved("the probabilities did not sum to 1")
    duals = master.duals(vertex.duals, shortfall)
    held = bool(vertex.x[len(free) : len(free) + master.traded].max(initial=0) > 1e-10)
    return Mix(weights / totals[owner], duals, shortfall, vertex.backend, held)


class _Master:
    """The scaled LP over the options, a box's trades, the terms' extras, the value and slacks."""

    def __init__(
        self,
        program: Program,
        moves: sparse.csc_array,
        owner: Array,
        fixed: Array,
        exact: bool,
        settings: Settings,
        whole: bool,
    ) -> None:
        self.program, self.exact, self.whole = program, exact, whole
        self.count, self.owner = len(owner), owner
        row, column = moves.indices, np.repeat(np.arange(self.count), np.diff(moves.indptr))
        largest = np.zeros(len(fixed))
        np.maximum.at(largest, row, np.abs(moves.data))
        self.linear = type(program.objective) is Term
        self.scale = np.concatenate(
            [self._term_scale(term, part, settings) for term, part in program.split(largest)]
        )
        data = moves.data * self.scale[row]
        self.column_scale = np.full(self.count, _LARGEST_ENTRY)
        if not whole:
            np.maximum.at(self.column_scale, column, np.abs(data))
        self.column_scale = _LARGEST_ENTRY / self.column_scale
        self.entries = row, column, data * self.column_scale[column]
        self.fixed = fixed * self.scale
        self.parts = [
            (term, rows, term.epigraph())
            for term, rows in program.split(np.arange(len(fixed)))
            if not (self.linear and term is program.objective)
        ]

    def _term_scale(self, term: Term, largest: Array, settings: Settings) -> Array:
        size = term.size or largest.max() or 1.0
        if term is self.program.objective:
            size *= settings.shrink * (_BOUND_SIZE / _COST_SIZE if self.linear else 1)
        return np.full(len(largest), _BOUND_SIZE / size)

    def lp(self, elastic: bool, box: Array | None = None) -> LinearProgram:
        row, column, data = self.entries
        charged = (row == 0) & (self.linear and not elastic)
        cost: list[Array] = [np.bincount(column, data * charged, self.count)]
        low, bounds, entries = [np.zeros(self.count)], [], []
        self.traded = 0
        if box is not None:
            # Activity may be bought off at the highest dual, and sold at the lowest.
            priced = np.arange(self.linear, len(self.fixed))
            self.traded = 2 * len(priced)
            signs = np.repeat([1.0, -1.0], len(priced))
            cost.append(-signs * (box * self.scale[0] / self.scale)[:, priced].ravel())
            low.append(np.zeros(self.traded))
            row, data = np.concatenate([row, priced, priced]), np.append(data, signs)
            column = np.append(column, self.count + np.arange(self.traded))
        height, width = 0, self.count + self.traded
        # Each program row becomes one LP row, or two for a gap.
        target = np.full((2, len(self.fixed)), -1)
        for term, rows, shape in self.parts:
            here = height + np.arange(len(shape.row))
            target[(shape.sign < 0) * 1, rows[shape.row]] = here
            is_objective = term is self.program.objective
            extra, lowest = shape.extra, shape.lowest
            charge = np.zeros(len(lowest))
            if is_objective or elastic:
                extra = np.column_stack([extra, -shape.capped])
                lowest = np.append(lowest, -np.inf if is_objective else 0)
                charge = np.append(charge, is_objective != elastic)
            at_row, at_column = np.nonzero(extra)
            entries.append((here[at_row], width + at_column, extra[at_row, at_column]))
            cap = 0 if is_objective else term.bound * self.scale[rows[0]]
            bounds.append(cap * shape.capped - shape.sign * self.fixed[rows[shape.row]])
            cost.append(charge)
            low.append(lowest)
            height, width = height + len(here), width + len(lowest)
        for places, sign in zip(target, (1, -1), strict=True):
            used = places[row] >= 0
            entries.append((places[row[used]], column[used], sign * data[used]))
        self.target = target
        shared = np.flatnonzero(np.bincount(self.owner)[self.owner] > 1)
        owners, position = np.unique(self.owner[shared], return_inverse=True)
        entries.append((height + position, shared, self.column_scale[shared]))
        bounds.append(np.ones(len(owners)))
        # One more variable, fixed at 0, keeps a program with nothing left to decide well formed.
        high = np.concatenate([1 / self.column_scale, np.full(width - self.count, np.inf), [0]])
        if self.exact and not self.whole:
            high[:-1] = np.inf
        at_row, at_column, values = map(np.concatenate, zip(*entries, strict=True))
        matrix = sparse.csr_array(
            (values, (at_row, at_column)), shape=(height + len(owners), width + 1)
        )
        return LinearProgram(
            np.concatenate([*cost, [0]]),
            matrix,
            np.concatenate(bounds),
            len(owners) * self.exact,
            np.concatenate([*low, [0]]),
            high,
            self.count * self.whole,
        )

    def duals(self, scaled: Array, shortfall: float) -> Array:
        """The duals of the program's rows, with the objective's price set to 1, or 0 on a miss."""
        rising, falling = np.append(scaled, 0)[self.target]
        duals = (rising - falling) * self.scale / (1 if shortfall else self.scale[0])
        first, *rest = (term.repaired(part) for term, part in self.program.split(duals))
        if shortfall:
            first[:] = 0
        elif self.linear:
            first[:] = 1
        else:
            first /= max(self.program.objective.price(first), 1e-300)
        return np.concatenate([first, *rest])
