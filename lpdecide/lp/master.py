"""The restricted master: a `Program` over some columns, as an LP in Dantzig and Wolfe's form.

Column k adds the activity A[:, k]. The columns fall into convexity sets: the actions of a row or of
a cell of rows, or whole rules for some rows. With weights w >= 0 that sum to 1 in each set,

    minimise  h_0(v_0)   subject to   h_j(v_j) <= b_j,   where  v = A w + constant.

Each h is written as its epigraph. If there is no such w, the sum of the excesses over the bounds is
minimised instead (phase one), and its duals are a Farkas certificate. A dual trust region
low <= y <= high enters as slacks on v that cost ``high`` to buy and earn ``low`` to sell.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from lpdecide import tolerances as tol
from lpdecide.core.block import Block
from lpdecide.lp.backends import LinearProgram, Settings, Vertex
from lpdecide.lp.outcome import Unsolved
from lpdecide.lp.program import Program
from lpdecide.lp.retries import solve_lp
from lpdecide.lp.terms import Term
from lpdecide.util.arrays import Array

# HiGHS's tolerances are absolute, so each bound and the objective are scaled to these sizes.
_BOUND_SIZE = 1e3
_COST_SIZE = 1e4
# A column with a larger entry is scaled down.
_LARGEST_ENTRY = 1e7
# From this many features, plain columns are so dense that `from_base` is quicker.
_MANY_FEATURES = 32


@dataclass(frozen=True, eq=False)
class Master:
    """The weight of each column, and the duals of the program's constraints.

    If the limits cannot be met, ``shortfall`` is positive, and both are those of phase one. Where
    the trust region is ``active``, the weights need not meet the limits.
    """

    weights: Array
    duals: Array
    shortfall: float
    backend: str
    active: bool = False

    @property
    def feasible(self) -> bool:
        return self.shortfall == 0


def solve_master(
    program: Program,
    columns: sparse.csc_array,
    sets: Array,
    settings: Settings,
    constant: Array | float = 0.0,
    *,
    base: Array | None = None,
    integer: bool = False,
    region: Array | None = None,
) -> Master:
    """``sets`` numbers each column's convexity set from 0.

    ``base`` marks one column of each set to be substituted out, which spares the LP a convexity row
    for each set of two. ``integer`` makes each weight 0 or 1. ``region`` is (2, constraints).
    """
    based = np.bincount(sets)[sets] == 1 if base is None else base
    free = np.flatnonzero(~based)
    fixed = program.offset + constant + columns @ based.astype(float)
    moves = columns if len(free) == len(sets) else columns[:, free]
    if base is not None:
        moves = moves - columns[:, np.flatnonzero(base)[sets[free]]]
    scaled = _Scaled(program, moves, sets[free], fixed, base is None, settings, integer)
    try:
        vertex = solve_lp(scaled.lp(phase_one=False, region=region), settings)
    except Unsolved:
        if integer or settings.brief:
            raise
        vertex = Vertex(settings.backend)  # The simplex method may give up on an infeasible LP.
    no_rule = Master(np.zeros(len(sets)), np.zeros(len(fixed)), np.inf, vertex.backend)
    shortfall = 0.0
    if vertex.x is None and integer:
        return no_rule
    if vertex.x is None:
        vertex = solve_lp(lp := scaled.lp(phase_one=True), settings)
        if vertex.x is None:
            raise Unsolved("a program that always has a solution was called infeasible")
        if not (shortfall := float(lp.cost @ vertex.x)) > 0:
            raise Unsolved("a feasible program was called infeasible")
    if vertex.duals is None or not np.isfinite(np.append(vertex.x, vertex.duals)).all():
        raise Unsolved("the solver's numbers were not finite")
    weights = np.zeros(len(sets))
    weights[free] = np.maximum(vertex.x[: len(free)] * scaled.column_scale, 0)
    if integer:
        weights = weights.round()
    weights[based] = np.maximum(1 - np.bincount(sets, weights), 0)[sets[based]]
    totals = np.bincount(sets, weights)
    if not (np.abs(totals - 1) < tol.CONVEXITY).all():
        if integer:  # At its time limit, a back end that has found nothing returns zeros.
            return no_rule
        raise Unsolved("the probabilities did not sum to 1")
    slacks = vertex.x[len(free) : len(free) + scaled.slacks]
    active = bool(slacks.max(initial=0) > tol.HIGHS_FEASIBLE)
    duals = scaled.duals(vertex.duals, shortfall)
    return Master(weights / totals[sets], duals, shortfall, vertex.backend, active)


def over_pairs(
    program: Program,
    block: Block,
    allowed: Array,
    settings: Settings,
    constant: Array | float = 0.0,
    *,
    main: Array | None = None,
    integer: bool = False,
    region: Array | None = None,
) -> tuple[Array, Master]:
    """The shares from the master with a column for each allowed pair of an action and a row."""
    row, action = np.nonzero(allowed.T)
    base = None if main is None else action == main[row]
    if main is not None and settings.compact and program.shape[1] >= _MANY_FEATURES:
        columns = from_base(program, block, main, row, action)
        constant = constant + program.used_under(block, main)
    else:
        columns = program.columns(block, row, action)
    result = solve_master(
        program, columns, row, settings, constant, base=base, integer=integer, region=region
    )
    shares = np.zeros(allowed.shape)
    shares[action, row] = result.weights
    return shares, result


def from_base(
    program: Program, block: Block, base: Array, row: Array, action: Array
) -> sparse.csc_array:
    """Columns that hold only what each pair adds to its row's ``base`` action."""
    moves = program.moves.between(block, row, base[row], action)
    moves.sum_duplicates()
    moves.eliminate_zeros()
    return moves.T


class _Scaled:
    """The master as a scaled LP. Its variables are the weights, the trust region's slacks, and
    each term's extras and value. Its inequalities are the terms' epigraphs and the convexity rows.
    """

    def __init__(
        self,
        program: Program,
        moves: sparse.csc_array,
        sets: Array,
        fixed: Array,
        equalities: bool,
        settings: Settings,
        integer: bool,
    ) -> None:
        self.program, self.equalities, self.integer = program, equalities, integer
        self.count, self.sets = len(sets), sets
        row, column = moves.indices, np.repeat(np.arange(self.count), np.diff(moves.indptr))
        largest = np.zeros(len(fixed))
        np.maximum.at(largest, row, np.abs(moves.data))
        self.linear = type(program.objective) is Term
        self.scale = np.concatenate(
            [self._term_scale(term, part, settings) for term, part in program.split(largest)]
        )
        data = moves.data * self.scale[row]
        self.column_scale = np.full(self.count, _LARGEST_ENTRY)
        if not integer:
            np.maximum.at(self.column_scale, column, np.abs(data))
        self.column_scale = _LARGEST_ENTRY / self.column_scale
        self.entries = row, column, data * self.column_scale[column]
        self.fixed = fixed * self.scale
        self.parts = [
            (term, constraints, term.epigraph())
            for term, constraints in program.split(np.arange(len(fixed)))
            if not (self.linear and term is program.objective)
        ]

    def _term_scale(self, term: Term, largest: Array, settings: Settings) -> Array:
        size = term.size or largest.max() or 1.0
        if term is self.program.objective:
            size *= settings.shrink * (_BOUND_SIZE / _COST_SIZE if self.linear else 1)
        return np.full(len(largest), _BOUND_SIZE / size)

    def lp(self, phase_one: bool, region: Array | None = None) -> LinearProgram:
        row, column, data = self.entries
        charged = (row == 0) & (self.linear and not phase_one)
        cost: list[Array] = [np.bincount(column[charged], data[charged], self.count)]
        low, bounds, entries = [np.zeros(self.count)], [], []
        self.slacks = 0
        if region is not None:
            priced = np.arange(1 if self.linear else 0, len(self.fixed))
            self.slacks = 2 * len(priced)
            signs = np.repeat([1.0, -1.0], len(priced))
            cost.append(-signs * (region * self.scale[0] / self.scale)[:, priced].ravel())
            low.append(np.zeros(self.slacks))
            row, data = np.concatenate([row, priced, priced]), np.append(data, signs)
            column = np.append(column, self.count + np.arange(self.slacks))
        height, width = 0, self.count + self.slacks
        # The inequality in which each constraint's activity rises, and for a gap where it falls.
        self.target, self.signs = np.full((2, len(self.fixed)), -1), np.zeros((2, len(self.fixed)))
        for term, constraints, shape in self.parts:
            here = height + np.arange(len(shape.sign))
            side = np.where(shape.sign < 0, 1, 0), constraints[shape.constraint]
            self.target[side], self.signs[side] = here, shape.sign
            is_objective = term is self.program.objective
            extra, lowest = shape.extra, shape.lowest
            charge = np.zeros(len(lowest))
            if is_objective or phase_one:
                extra = np.column_stack([extra, -shape.capped])
                lowest = np.append(lowest, -np.inf if is_objective else 0)
                charge = np.append(charge, 0 if is_objective and phase_one else 1)
            at_row, at_column = np.nonzero(extra)
            entries.append((here[at_row], width + at_column, extra[at_row, at_column]))
            cap = 0 if is_objective else term.bound * self.scale[constraints[0]]
            fixed = self.fixed[constraints[shape.constraint]]
            bounds.append(cap * shape.capped - shape.sign * fixed)
            cost.append(charge)
            low.append(lowest)
            height, width = height + len(here), width + len(lowest)
        for places, sign in zip(self.target, self.signs, strict=True):
            used = places[row] >= 0
            entries.append((places[row[used]], column[used], sign[row[used]] * data[used]))
        shared = np.flatnonzero(np.bincount(self.sets)[self.sets] > 1)
        convexity, position = np.unique(self.sets[shared], return_inverse=True)
        entries.append((height + position, shared, self.column_scale[shared]))
        bounds.append(np.ones(len(convexity)))
        # One more variable, fixed at 0, keeps a program with nothing left to decide well formed.
        high = np.concatenate([1 / self.column_scale, np.full(width - self.count, np.inf), [0]])
        if self.equalities and not self.integer:
            high[:-1] = np.inf
        at_row, at_column, values = map(np.concatenate, zip(*entries, strict=True))
        size = (height + len(convexity), width + 1)
        return LinearProgram(
            np.concatenate([*cost, [0.0]]),
            sparse.csc_array((values, (at_row, at_column)), shape=size),
            np.concatenate(bounds),
            len(convexity) if self.equalities else 0,
            np.concatenate([*low, [0]]),
            high,
            self.count if self.integer else 0,
        )

    def duals(self, scaled: Array, shortfall: float) -> Array:
        """The duals of the constraints, with the objective's price 1, or 0 in phase one."""
        net = (np.append(scaled, 0)[self.target] * self.signs).sum(axis=0)
        duals = net * self.scale / (1 if shortfall else self.scale[0])
        duals = self.program.repaired(duals)
        return self.program.limit_duals(duals) if shortfall else duals
