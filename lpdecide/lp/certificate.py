"""Our own proofs, in NumPy. No solver's status is trusted.

Weak duality: for any duals y, no rule that meets the limits has a value below

    g(y) = y @ c - sum_j price_j b_j + sum_i w[i] min_a (Lagrangian cost of a for row i).

For a rule with activity v, the duality gap  h_0(v_0) - g(y)  is the sum of

    its regret, sum_i w[i] (the Lagrangian cost that row i pays - its least),
    h_0(v_0) - y_0 @ v_0,   and   price_j b_j - y_j @ v_j  for each limit.

These vanish under complementary slackness. They are added as they stand, since the difference of
two large values would lose a small gap. Farkas: if y_0 = 0 and g(y) > 0, no rule meets the limits.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.core import passes
from lpdecide.core.argmin import barred
from lpdecide.core.block import Block
from lpdecide.lp.outcome import NoRule
from lpdecide.lp.program import Program
from lpdecide.lp.terms import Gap, Worst
from lpdecide.util.arrays import Array


def duality_gap(program: Program, tally: Array, duals: Array, regret: float) -> float:
    """How far from the optimum the rule can be."""
    gap = abs(regret)
    for term, activity, part in program.split(program.activity(tally), duals):
        if isinstance(term, Worst):
            # As a regret, a part with a huge gain has lost digits: it may be worse than it seems.
            blur = 4 * tol.EPSILON * np.abs(term.offset)
            gap += float(term.value(activity + blur) - term.value(activity))
        # A limit that is exceeded by a hair could flatter the value, so its excess counts too.
        room = term.value(activity) if term is program.objective else term.price(part) * term.bound
        gap += abs(room - part @ activity)
    # Rounding in the Lagrangian cost could hide a loss as large as this.
    hidden = tol.EPSILON * (program.magnitude(program.limit_duals(duals)) * np.abs(tally)).sum()
    return float(gap + hidden)


def negligible(program: Program, tally: Array, duals: Array) -> float:
    """The gap that counts as none: a tiny share of the value, or of its distance from perfect."""
    objective, sizes = program.objective, np.abs(tally)
    if isinstance(objective, Gap):
        return tol.OPTIMAL * objective.size
    weights = duals[: len(objective)]
    # An objective has one constraint in all, or one for each component of the features.
    parts = program.unshifted * np.resize(weights, program.shape[1])[:, None] * tally
    value, size = abs(parts.sum()), np.abs(parts).sum()
    regret = weights @ (objective.matrix @ sizes.ravel())
    if size == 0 and _leaves_priced_room(program, tally, duals):
        return 0.0  # However little that room is worth, it is more than nothing.
    if size == 0 and isinstance(objective, Worst):
        return max(float(tol.SUMMED * regret), _rounding_of_worst(objective, tally))
    return float(tol.OPTIMAL * min(value, regret) + tol.SUMMED * (size or regret))


def _rounding_of_worst(objective: Worst, tally: Array) -> float:
    """Each part that ties for the worst brings its own rounding, even if its dual is 0."""
    activity = objective.matrix @ tally.ravel() + objective.offset
    rounding = tol.LAST_DIGITS * (objective.matrix @ np.abs(tally.ravel()))
    return float(rounding[activity + rounding >= objective.value(activity)].max(initial=0))


def _leaves_priced_room(program: Program, tally: Array, duals: Array) -> bool:
    limit_duals = program.limit_duals(duals)
    room, size = program.room(limit_duals), (program.magnitude(limit_duals) * np.abs(tally)).sum()
    return bool(room - limit_duals @ program.activity(tally) > tol.LIMIT * (abs(room) + size))


def is_perfect(program: Program, tally: Array) -> bool:
    """Whether the value is the best that the objective could have even without limits."""
    objective, value = program.objective, program.value(program.activity(tally))
    if isinstance(objective, Gap):  # With a slope below 1, other rules may go below 0.
        return bool(objective.slope >= 1 and value <= 0)
    if program.shape[1] > program.components:  # A negative feature makes a regret negative.
        return False
    return bool(value <= objective.value(objective.offset))


def proves_infeasible(program: Program, rows: passes.Rows, duals: Array) -> bool:
    tables = program.lagrangian(duals), program.magnitude(duals)
    least, size = passes.total(rows, partial(passes.least, *tables, program.ban))
    room = program.room(duals) - duals @ program.offset
    return bool(least - room > tol.SUMMED * (size + abs(room)))


def refute(program: Program, rows: passes.Rows, duals: Array) -> None:
    """Raise `NoRule` if these duals prove that the limits clash."""
    if proves_infeasible(program, rows, duals):
        weights = zip(program.limits, program.prices(duals), strict=True)
        raise NoRule(prices=[np.inf if term.ban is not None else y for term, y in weights])


def bans_every_action(program: Program, rows: passes.Rows) -> bool:
    """Whether the caps of 0 leave some row no action at all."""
    if program.ban is None:
        return False
    loss = program.ban.loss
    return passes.total(rows, partial(passes.least, loss, loss, None))[0] > 0


def is_farkas_ray(
    program: Program, block: Block, allowed: Array | None, constant: Array, ray: Array
) -> bool:
    """Whether, at these duals, every rule uses clearly more than the limits allow."""
    least = barred(block.costs(program.lagrangian(ray)), allowed).min(axis=0) @ block.weight
    used, room = least + ray @ (constant + program.offset), program.room(ray)
    return bool(used - room > tol.CANCELLED * (abs(used) + abs(room)))
