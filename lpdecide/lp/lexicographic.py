"""Lexicographic optimisation: solve the program, then each later objective among its optima.

By complementary slackness, the optimal rules are those that meet the limits and give each row one
of its actions of least Lagrangian cost. So each objective adds a level to the rule, and the next
one is solved over the actions that the level leaves, with the value so far as one more limit.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from lpdecide import tolerances as tol
from lpdecide.core.argmin import Level, near_least, tied_rows
from lpdecide.core.block import Block
from lpdecide.lp.aggregation import Optimum, optimise
from lpdecide.lp.backends import Settings
from lpdecide.lp.master import over_pairs
from lpdecide.lp.outcome import Unsolved
from lpdecide.lp.program import Program
from lpdecide.lp.terms import Worst
from lpdecide.util.arrays import Array

# A rule that never draws is sought among the optimal ones if at most this many pairs tie.
_MOST_ROUNDED_PAIRS = 100
# A larger matrix takes longer to rank than the next level takes to solve.
_MOST_RANKED = 1_000


@dataclass(frozen=True, eq=False)
class Lexicographic:
    """``first`` solves the program itself. ``shares`` solves ``last``, the final program.

    ``face`` is the second program with the actions open to it, if the optimum was not unique.
    ``candidates`` are the actions that the levels leave, where that is known already.
    """

    first: Optimum
    shares: Array
    levels: tuple[Level, ...]
    last: Program
    face: tuple[Program, Array] | None = None
    candidates: Array | None = None


def open_actions(program: Program, block: Block) -> Array:
    """The actions that the caps of 0 leave. A row that never occurs gets just one."""
    allowed = np.ones((program.shape[2], len(block)), bool)
    if program.ban is not None:
        allowed = program.ban.narrow(block)
    weights = block.x[:, : program.components] @ np.ones(program.components)
    allowed[1:, np.flatnonzero(weights == 0)] = False
    return allowed


def solve_levels(
    program: Program, block: Block, settings: Settings, start: Array | None = None
) -> Lexicographic:
    allowed, face = open_actions(program, block), None
    levels = [] if program.ban is None else [program.ban]
    first = optimum = optimise(program, block, allowed, settings, start)
    while True:
        level = program.level(optimum.duals, blurred=True)
        used, among = optimum.shares > 0, None if allowed.all() else allowed
        near = level.narrow(block, among)
        if len(rows := np.flatnonzero((used & ~near).any(axis=0))):
            level = replace(
                level,
                tolerance=_tolerance(level.costs(block[rows], allowed[:, rows]), used[:, rows]),
            )
            near = level.narrow(block, among)
        levels.append(level)
        allowed = near | used
        if not (first.feasible and program.afterwards and settings.polish):
            break
        if _is_unique(program, block, allowed, optimum.duals):
            break
        program = program.next_level(block.tally(optimum.shares, program.shape[0]), optimum.duals)
        face = face or (program, allowed)
        optimum = optimise(program, block, allowed, settings)
        if not optimum.feasible:
            raise Unsolved("the optimum was lost in choosing among optimal rules")
    known = near if face is None and among is None else None
    return Lexicographic(first, optimum.shares, tuple(levels), program, face, known)


def solve_table(
    program: Program, block: Block, settings: Settings, start: Array | None
) -> Lexicographic:
    """A table's rule is its shares, so it needs levels only to choose among optimal rules."""
    if settings.polish:
        return solve_levels(program, block, settings, start)
    first = optimise(program, block, open_actions(program, block), settings, start)
    return Lexicographic(first, first.shares, (), program)


def _tolerance(costs: Array, used: Array) -> float:
    """Wide enough that the actions in use count as tied, in spite of rounding in the duals."""
    action, row = np.nonzero(used & ~near_least(costs, tol.TIE))
    least = costs[:, row].min(axis=0)
    with np.errstate(divide="ignore"):
        excess = 2 * (costs[action, row] - least) / np.abs(least)
    return float(excess[excess < tol.WIDEST_TIE].max(initial=tol.TIE))


def _is_unique(program: Program, block: Block, allowed: Array, duals: Array) -> bool:
    """Whether the constraints that every optimum holds fixed determine the tied rows' shares."""
    if not (count := np.count_nonzero(allowed) - len(block)):
        return True
    pinned = np.concatenate([term.pinned(part) for term, part in program.split(duals)])
    if count > min(pinned.sum(), _MOST_RANKED):
        return False
    moves, sizes = tied_moves(program, block, allowed)
    scaled = moves[pinned] / (sizes[pinned, None] + tol.TINY)
    return bool(np.linalg.matrix_rank(scaled, tol=tol.LIMIT) == count)


def tied_moves(program: Program, block: Block, allowed: Array) -> tuple[Array, Array]:
    """What moving a row from each allowed action to its next adds: (constraints, moves).

    The second result has each constraint's largest activity before the differences were taken.
    """
    tied = tied_rows(allowed)
    row, action = np.nonzero(allowed[:, tied].T)
    columns = program.columns(block, tied[row], action).toarray()
    return np.diff(columns, axis=1)[:, np.diff(row) == 0], np.abs(columns).max(axis=1)


def without_needless_draws(found: Lexicographic, block: Block, settings: Settings) -> Array:
    """Shares that never draw, if there are such that are optimal and Pareto efficient.

    A vertex of the LP may split a row although another optimal rule splits none. Efficiency is
    among the parts of the last objective, one for each component.
    """
    if found.face is None or not settings.whole_rows or np.isin(found.shares, (0, 1)).all():
        return found.shares
    program, allowed = found.face
    if allowed[:, tied_rows(allowed)].sum() > _MOST_ROUNDED_PAIRS:
        return found.shares
    brief = replace(settings, time_limit=2)
    shares, result = over_pairs(program, block, allowed, brief, integer=True)
    tally = block.tally(shares, program.shape[0])
    if not result.feasible or (program.needed is not None and not (program.needed * tally).any()):
        return found.shares
    last, count = (program.objective, *program.afterwards)[-1], program.components
    places = last.matrix.indices
    entries = (last.matrix.data, (places // program.shape[2] % count, places))
    parts = sparse.csr_array(entries, shape=(count, tally.size))
    no_worse = Worst(parts, -(parts @ tally.ravel()), priors=np.repeat([[0.0], [1.0]], count, 1))
    rival = replace(program, objective=last, limits=(*program.limits, no_worse))
    best = optimise(rival, block, allowed, settings)
    gained = last.matrix @ (tally - block.tally(best.shares, program.shape[0])).ravel()
    return shares if best.feasible and gained[0] < tol.TIE else found.shares


def cleaned(shares: Array) -> Array:
    """Without the specks that a solver's rounding leaves."""
    specks = (shares > 0) & (shares < tol.SPECK)
    if not specks.any():
        return shares
    kept = np.where(specks, 0, shares)
    return kept / kept.sum(axis=0)
