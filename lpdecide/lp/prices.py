"""The price of each limit: how much the objective improves per unit by which it is loosened."""

from __future__ import annotations

from contextlib import suppress
from functools import partial

import numpy as np

from lpdecide.core.argmin import Link
from lpdecide.core.block import Block
from lpdecide.core.passes import allowed_costs, over_blocks
from lpdecide.lp.aggregation import Optimum, optimise
from lpdecide.lp.backends import Settings
from lpdecide.lp.lexicographic import open_actions
from lpdecide.lp.program import Program
from lpdecide.lp.terms import Term
from lpdecide.model.measures import rate_tables
from lpdecide.solvers.answer import Unsolved
from lpdecide.solvers.formulation import banned
from lpdecide.util.arrays import Array

# Past this many rows neighbouring slopes hardly differ, and either one will do.
_MOST_ROWS_AT_A_KINK = 5_000


def limit_prices(
    program: Program, block: Block, optimum: Optimum, tally: Array, settings: Settings
) -> tuple[float, ...]:
    """At a kink the duals may give the cost of tightening, so each limit is loosened a little."""
    kinked = len(block) <= _MOST_ROWS_AT_A_KINK and _at_kink(program, optimum, tally)
    prices = list(dual_prices(program, optimum.duals))
    for index, (limit, term) in enumerate(zip(program.goal.limits, program.limits, strict=True)):
        if (ban := banned(program.problem, limit)) is not None:
            prices[index] = _ban_price(program, optimum.duals, term, ban)
        elif kinked and prices[index] > 0:
            loosened = program.loosened(index, 1e-7 * term.size)
            with suppress(Unsolved):
                nearby = optimise(
                    loosened, block, open_actions(program, block), settings, optimum.duals
                )
                if nearby.feasible:
                    prices[index] = dual_prices(program, nearby.duals)[index]
    return per_unit_of_bound(program, prices, tally)


def dual_prices(program: Program, duals: Array) -> list[float]:
    return [term.price(own) for term, own in program.split(duals)][1:]


def per_unit_of_bound(program: Program, prices: list[float], tally: Array) -> tuple[float, ...]:
    """A ratio's bound multiplies its denominator, so its price does too."""
    problem = program.problem
    counts = tally[:, : len(problem.classes)]
    return tuple(
        price * float((rate_tables(problem, limit.rate)[1] * counts).sum())
        if limit.rate.is_ratio
        else price
        for price, limit in zip(prices, program.goal.limits, strict=True)
    )


def _at_kink(program: Program, optimum: Optimum, tally: Array) -> bool:
    """Whether there are fewer split rows than free duals, which leaves the duals undetermined.

    A row that is tight has a free dual even if the solver set it to 0, as for a repeated limit.
    """
    splits, free = int(np.count_nonzero(optimum.shares > 1e-11)) - optimum.shares.shape[1], 0
    parts = zip(program.split(program.activity(tally)), program.split(optimum.duals), strict=True)
    for (term, activity), (_, own) in parts:
        if type(term) is not Term:
            level = np.diff(np.sort(activity)) <= 1e-9 * np.abs(activity).max()
            free += max(int(np.count_nonzero(own)) - 1, int(level.sum()))
        elif term is not program.objective:
            free += bool(own[0] or abs(term.bound - activity[0]) < 1e-9 * term.size)
    return splits < free


def _ban_price(program: Program, duals: Array, term: Term, own: Array) -> float:
    """The best gain per unit of the rate, among the pairs that this cap of 0 alone rules out."""
    assert program.ban is not None
    usage = term.rows.toarray().reshape(program.shape)
    measure = partial(_best_gain, program.priced(duals), program.ban, own[None], usage)
    return max(over_blocks(program.problem.source, measure)[0])


def _best_gain(
    loss: Array, ban: Link, own: Array, usage: Array, block: Block
) -> tuple[list[float]]:
    gain = allowed_costs(block, loss, ban).min(axis=0) - block.costs(loss)
    used = block.costs(usage)
    freed = (used > 0) & (block.costs(ban.loss - own) <= 0)
    return ([float((gain[freed] / used[freed]).max(initial=0))],)
