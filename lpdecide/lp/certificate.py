"""Our own proofs, in NumPy, from the user's numbers. No solver's status is trusted.

Add each limit, times a price of at least 0, to the objective. No rule that meets the limits can
then do better than the rule that gives each row its least priced loss. So a rule is optimal if
it meets the limits, pays no more than that least loss, and leaves no room in a priced limit.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from lpdecide.core.argmin import Link
from lpdecide.core.block import Block
from lpdecide.core.passes import allowed_costs, over_blocks
from lpdecide.lp.program import Program
from lpdecide.lp.terms import Gap, Worst
from lpdecide.model.measures import rate_value
from lpdecide.solvers.formulation import capped
from lpdecide.solvers.losses import weighted
from lpdecide.util.arrays import Array

TOLERANCE = 1e-9
_ROUNDING = float(np.finfo(float).eps)


def meets_limits(program: Program, tally: Array) -> bool:
    """Whether each limit holds within 1e-9 of its bound's size; a gap, within 1e-9."""
    problem = program.problem
    counts = tally[:, : len(problem.classes)].sum(axis=0)
    for limit in program.goal.limits:
        if limit.rate.gap:
            excess, allowed = (rate_value(problem, limit.rate, tally) or 0) - limit.bound, TOLERANCE
        else:
            table, given, bound = capped(problem, limit)
            cap = bound * (given * counts).sum()
            excess, allowed = (table * counts).sum() - cap, TOLERANCE * abs(cap)
        if not excess <= allowed:
            return False
    return True


def optimality_gap(program: Program, tally: Array, duals: Array, regret: float) -> float:
    """How far from the optimum the rule can be. ``regret`` is its priced loss above the least."""
    gap = abs(regret)
    parts = zip(program.split(program.activity(tally)), program.split(duals), strict=True)
    for (term, activity), (_, own) in parts:
        if isinstance(term, Worst):
            # As a regret, a class with a huge gain has lost digits: it may be worse than it seems.
            blur = 4 * _ROUNDING * np.abs(term.offset)
            gap += float(term.value(activity + blur) - term.value(activity))
        # A limit that is passed by a hair could flatter the value, so its excess counts too.
        room = term.value(activity) if term is program.objective else term.price(own) * term.bound
        gap += abs(room - own @ activity)
    # Rounding in the priced table could hide a loss as large as this.
    prices = program.limit_duals(duals)
    return float(gap + _ROUNDING * (program.magnitude(prices) * np.abs(tally)).sum())


def negligible(program: Program, tally: Array, duals: Array) -> float:
    """The gap that counts as none: 1e-9 of the value, or of its distance from perfection."""
    objective, sizes = program.objective, np.abs(tally)
    if isinstance(objective, Gap):
        return TOLERANCE
    own, unshifted = duals[: len(objective.offset)], program.unshifted
    if isinstance(objective, Worst):
        unshifted = weighted(program.problem, unshifted, own)
    value, regret = (np.abs(unshifted) * sizes).sum(), own @ (objective.rows @ sizes.ravel())
    if value == 0 and _leaves_priced_room(program, tally, duals):
        return 0.0  # However little that room is worth, it is more than nothing.
    return float(TOLERANCE * min(value, regret) + 1e-13 * (value or regret))


def _leaves_priced_room(program: Program, tally: Array, duals: Array) -> bool:
    prices = program.limit_duals(duals)
    room, size = program.room(prices), (program.magnitude(prices) * np.abs(tally)).sum()
    return bool(room - prices @ program.activity(tally) > TOLERANCE * (abs(room) + size))


def is_perfect(program: Program, tally: Array) -> bool:
    """Whether the value is the best that the objective could have even without limits."""
    objective = program.objective
    if program.problem.payoff.amounts:  # A negative amount makes a regret negative.
        return False
    return bool(program.value(program.activity(tally)) <= objective.value(objective.offset))


def proves_infeasible(program: Program, duals: Array) -> bool:
    """Whether every rule's priced use of the limits exceeds their priced bounds."""
    measure = partial(_least, program.priced(duals), program.magnitude(duals), program.ban)
    least, size = over_blocks(program.problem.source, measure)
    room = program.room(duals)
    return bool(least - room > 1e-13 * (size + abs(room)))


def _least(loss: Array, magnitude: Array, ban: Link | None, block: Block) -> tuple[float, float]:
    """The least loss of the rows, and the size of the terms that it is the sum of."""
    costs = allowed_costs(block, loss, ban)
    best = costs.argmin(axis=0), np.arange(len(block))
    return costs[best] @ block.weight, np.abs(block.costs(magnitude)[best]) @ block.weight


def bans_every_action(program: Program) -> bool:
    """Whether the caps of 0 leave some row no action at all."""
    if program.ban is None:
        return False
    loss = program.ban.loss
    return over_blocks(program.problem.source, partial(_least, loss, loss, None))[0] > 0
