"""The price of each limit: the one-sided derivative of the optimum as its bound is loosened.

The duals are a subgradient. At a kink they may give the steeper slope of tightening, so the limit
is loosened a little and solved again. A cap of 0 has no dual, and its price takes a pass.
"""

from __future__ import annotations

from contextlib import suppress
from functools import partial

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.core import passes
from lpdecide.core.block import Block
from lpdecide.lp.aggregation import Optimum, optimise
from lpdecide.lp.backends import Settings
from lpdecide.lp.lexicographic import open_actions
from lpdecide.lp.outcome import Unsolved
from lpdecide.lp.program import Program
from lpdecide.lp.terms import Term
from lpdecide.util.arrays import Array

# Past this many rows neighbouring slopes hardly differ, and either one will do.
_MOST_ROWS_AT_A_KINK = 5_000


def limit_prices(
    program: Program,
    rows: passes.Rows,
    block: Block,
    optimum: Optimum,
    tally: Array,
    settings: Settings,
) -> tuple[float, ...]:
    """``optimum`` is that of ``block``, which stands in for the rows."""
    kinked = len(block) <= _MOST_ROWS_AT_A_KINK and _at_kink(program, optimum, tally)
    prices, duals = program.prices(optimum.duals), optimum.duals
    for index, term in enumerate(program.limits):
        if term.ban is not None and program.ban is not None:
            tables = program.lagrangian(duals), program.ban, term.ban
            usage = term.matrix.toarray().reshape(program.shape)
            prices[index] = max(passes.total(rows, partial(passes.best_gain, *tables, usage))[0])
        elif kinked and prices[index] > 0:
            step = np.where(np.arange(len(prices)) == index, tol.PRICE_STEP, 0)
            with suppress(Unsolved):
                allowed = open_actions(program, block)
                nearby = optimise(program.loosened(step), block, allowed, settings, duals)
                if nearby.feasible:
                    prices[index] = program.prices(nearby.duals)[index]
    return tuple(prices)


def _at_kink(program: Program, optimum: Optimum, tally: Array) -> bool:
    """Whether the vertex is degenerate: it splits fewer rows than there are free duals.

    A tight constraint has a free dual even if the solver set it to 0, as for a repeated limit.
    """
    splits, free = int(np.count_nonzero(optimum.shares > tol.SPECK)) - optimum.shares.shape[1], 0
    for term, activity, own in program.split(program.activity(tally), optimum.duals):
        if type(term) is not Term:
            level = np.diff(np.sort(activity)) <= tol.LIMIT * np.abs(activity).max()
            free += max(int(np.count_nonzero(own)) - 1, int(level.sum()))
        elif term is not program.objective:
            free += bool(own[0] or abs(term.bound - activity[0]) < tol.LIMIT * term.size)
    return splits < free
