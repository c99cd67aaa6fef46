"""The price of each limit at the optimal duals, and whether other duals are optimal too.

The duals are a subgradient of the optimum in the bounds. Where they are unique they are its slope.
At a kink they may give the steeper slope of tightening, which `solvers.prices` then corrects.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.core import passes
from lpdecide.core.argmin import regrets
from lpdecide.core.block import Block
from lpdecide.lp.aggregation import Optimum
from lpdecide.lp.lexicographic import tied_moves
from lpdecide.lp.program import Program
from lpdecide.lp.terms import Term
from lpdecide.util.arrays import Array

# Past this many rows, the slopes on the two sides of one row hardly differ, and either will do.
MOST_ROWS_AT_A_KINK = 5_000
# Each price at a kink takes a solve, so past those rows only this many are worth it.
_FEW_PRICES = 5
# A larger matrix takes longer to rank than the program takes to solve.
_MOST_RANKED_ENTRIES = 1_000_000


def dual_prices(program: Program, rows: passes.Rows, duals: Array) -> tuple[float, ...]:
    """A cap of 0 has no dual. Its price is the least that keeps every row from what it bans."""
    prices = program.prices(duals)
    for index, term in enumerate(program.limits):
        if term.ban is not None and program.ban is not None:
            tables = program.lagrangian(duals), program.ban, term.ban
            usage = term.matrix.toarray().reshape(program.shape)
            prices[index] = max(passes.total(rows, partial(passes.best_gain, *tables, usage))[0])
    return tuple(prices)


def is_worth_repricing(rows: int, prices: Sequence[float | None]) -> bool:
    """Whether some price could be too high, and a solve for each would not take too long."""
    priced = sum(map(bool, prices))
    return priced > 0 and (rows <= MOST_ROWS_AT_A_KINK or priced <= _FEW_PRICES)


def is_at_kink(program: Program, block: Block, optimum: Optimum) -> bool:
    """Whether complementary slackness leaves the duals some freedom.

    The actions that share a row must cost the same, which is one equation in the duals for each
    move between them. The duals are unique if no free direction satisfies all those equations.
    """
    tally = block.tally(optimum.shares, program.shape[0])
    free = [
        term.free_duals(activity, duals, is_objective=term is program.objective)
        for term, activity, duals in program.split(program.activity(tally), optimum.duals)
    ]
    count = sum(map(len, free))
    if not count:
        return False
    used = optimum.shares > tol.SPECK
    if len(block) > MOST_ROWS_AT_A_KINK:
        return _cannot_bind(program, tally, optimum.duals) or _is_redundant(program, free)
    splits = np.count_nonzero(used) - len(block)
    if splits < count:
        return True
    if splits * len(program.offset) > _MOST_RANKED_ENTRIES:
        return False
    return _are_dependent(program, free, *tied_moves(program, block, used))


def _cannot_bind(program: Program, tally: Array, duals: Array) -> bool:
    """Whether the rule uses as much of some priced limit as any rule could."""
    for term, price in zip(program.limits, program.prices(duals), strict=True):
        if price and type(term) is Term:
            unused = regrets(-term.matrix.toarray().reshape(program.shape))
            if not (unused * tally).any():
                return True
    return False


def _is_redundant(program: Program, free: Sequence[Array]) -> bool:
    """Whether the tight constraints are dependent on any rows, as a repeated limit is."""
    if np.prod(program.matrix.shape) > _MOST_RANKED_ENTRIES:
        return False
    tables = program.matrix.toarray()
    moves = np.diff(tables.reshape(len(tables), -1, program.shape[2])).reshape(len(tables), -1)
    return _are_dependent(program, free, moves, np.abs(tables).max(axis=1))


def _are_dependent(program: Program, free: Sequence[Array], moves: Array, sizes: Array) -> bool:
    """``moves`` is (constraints, moves), and ``sizes`` has the scale of each one's rounding."""
    equations = [
        directions @ changes.T / (np.abs(directions) @ size + tol.TINY)[:, None]
        for directions, (_, changes, size) in zip(free, program.split(moves.T, sizes), strict=True)
    ]
    matrix = np.vstack(equations)
    return not matrix.size or bool(np.linalg.matrix_rank(matrix, tol=tol.LIMIT) < len(matrix))
