"""Optimise, and then choose among the optimal rules: one that no other beats on every class."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from lpdecide.core.argmin import TIE, Link, near_least, tied_rows
from lpdecide.core.block import Block
from lpdecide.lp.aggregation import Optimum, optimise, over_pairs
from lpdecide.lp.backends import Settings
from lpdecide.lp.program import Program
from lpdecide.lp.terms import Gap, Worst
from lpdecide.model.measures import rate_value
from lpdecide.solvers.answer import Unsolved
from lpdecide.solvers.formulation import class_term
from lpdecide.util.arrays import Array

_WIDEST_TIE = 1e-6
_MOST_ROUNDED_PAIRS = 100


@dataclass(frozen=True, eq=False)
class Staged:
    """``first`` solves the program itself. ``shares`` solves ``last``, the final stage.

    ``links`` narrow each row to the actions that are optimal in every stage. ``face`` is the
    second stage with the actions open to it, if the optimum was not unique.
    """

    first: Optimum
    shares: Array
    links: tuple[Link, ...]
    last: Program
    face: tuple[Program, Array] | None = None


def open_actions(program: Program, block: Block) -> Array:
    """The actions that the caps of 0 leave. A row that never occurs gets just one."""
    allowed = np.ones((program.shape[2], len(block)), bool)
    if program.ban is not None:
        allowed = program.ban.narrow(block)
    classes = len(program.problem.classes)
    allowed[1:, block.x[:, :classes] @ np.ones(classes) == 0] = False
    return allowed


def solve_stages(
    program: Program, block: Block, settings: Settings, start: Array | None = None
) -> Staged:
    allowed, face = open_actions(program, block), None
    links = [] if program.ban is None else [program.ban]
    first = optimum = optimise(program, block, allowed, settings, start)
    while True:
        link = program.link(optimum.duals, blurred=True)
        costs = link.costs(block, allowed)
        used = optimum.shares > 0
        link = replace(link, tolerance=_tolerance(costs, used))
        links.append(link)
        allowed = near_least(costs, link.tolerance) | used
        if not (first.feasible and program.afterwards and settings.polish):
            break
        if _is_unique(program, block, allowed, optimum.duals):
            break
        stage = program.next_stage(block.tally(optimum.shares, program.shape[0]), optimum.duals)
        face = face or (stage, allowed)
        program, optimum = stage, optimise(stage, block, allowed, settings)
        if not optimum.feasible:
            raise Unsolved("the optimum was lost in choosing among optimal rules")
    return Staged(first, optimum.shares, tuple(links), program, face)


def _tolerance(costs: Array, used: Array) -> float:
    """Wide enough that the actions in use count as tied, in spite of rounding in the duals."""
    action, row = np.nonzero(used & ~near_least(costs, TIE))
    least = costs[:, row].min(axis=0)
    with np.errstate(divide="ignore"):
        excess = 2 * (costs[action, row] - least) / np.abs(least)
    return float(excess[excess < _WIDEST_TIE].max(initial=TIE))


def _is_unique(program: Program, block: Block, allowed: Array, duals: Array) -> bool:
    """Whether the rows that have a price, which every optimum holds fixed, fix the ties too."""
    tied = tied_rows(allowed)
    if not len(tied):
        return True
    pinned = np.concatenate(
        [
            (part > 0)
            & (not isinstance(term, Gap) and not (isinstance(term, Worst) and term.ranged))
            for term, part in program.split(duals)
        ]
    )
    row, action = np.nonzero(allowed[:, tied].T)
    if len(row) - len(tied) > pinned.sum():
        return False
    columns = program.columns(block, tied[row], action).toarray()[pinned]
    moves = np.diff(columns, axis=1)[:, np.diff(row) == 0]
    moves /= np.abs(columns).max(axis=1, keepdims=True) + 1e-300
    return bool(np.linalg.matrix_rank(moves, tol=1e-9) == moves.shape[1])


def without_needless_draws(staged: Staged, block: Block, settings: Settings) -> Array:
    """Shares that never draw, if there are such that are optimal and beaten on no class.

    A vertex of the LP may split a row although another optimal rule splits none.
    """
    if staged.face is None or np.isin(staged.shares, (0, 1)).all():
        return staged.shares
    program, allowed = staged.face
    if allowed[:, tied_rows(allowed)].sum() > _MOST_ROUNDED_PAIRS:
        return staged.shares
    shares, found = over_pairs(program, block, allowed, replace(settings, time_limit=2), whole=True)
    if not found.feasible:
        return staged.shares
    problem, tally = program.problem, block.tally(shares, program.shape[0])
    rate = program.goal.objective.rate
    if rate is not None and rate_value(problem, rate, tally) is None:
        return staged.shares
    classes = class_term(problem, np.repeat([[0.0], [1.0]], len(problem.classes), axis=1))
    no_worse = replace(classes, offset=-(classes.rows @ tally.ravel()))
    even = staged.last.afterwards[-1] if staged.last.afterwards else staged.last.objective
    rival = replace(program, objective=even, limits=(*program.limits, no_worse))
    best = optimise(rival, block, allowed, settings)
    gained = even.rows @ (tally - block.tally(best.shares, program.shape[0])).ravel()
    return shares if best.feasible and gained[0] < 1e-10 else staged.shares


def cleaned(shares: Array) -> Array:
    """Without the specks that a solver's rounding leaves."""
    specks = (shares > 0) & (shares < 1e-11)
    if not specks.any():
        return shares
    kept = np.where(specks, 0, shares)
    return kept / kept.sum(axis=0)
