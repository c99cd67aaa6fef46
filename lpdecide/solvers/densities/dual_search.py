"""Solve complementary slackness for the duals, starting from those of a grid."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.optimize import root

from lpdecide import tolerances as tol
from lpdecide.core.argmin import Level, regrets
from lpdecide.densities.marginals import quietly
from lpdecide.lp.program import Program
from lpdecide.lp.terms import Worst
from lpdecide.util.arrays import Array


def priced_levels(program: Program, duals: Array) -> tuple[Level, ...]:
    """The caps of 0, the priced loss, and then what chooses among the optimal rules."""
    later = [term.matrix.toarray().reshape(program.shape) for term in program.afterwards]
    bans = [] if program.ban is None else [program.ban]
    losses = [program.level(duals).loss, *map(regrets, later)]
    # A boundary may be anywhere that two actions tie, so ties are as narrow as rounding allows.
    return (*bans, *(Level(loss, tol.DIFFERENCED) for loss in losses))


def tightened(program: Program, duals: Array, tally_of: Callable[[Array], Array]) -> Array:
    """Duals near these at which the priced limits bind and the worst classes fare alike.

    ``tally_of`` gives the tally of the rule with the least priced loss. The search may fail, as it
    does where that rule jumps, so the caller checks the result.
    """
    objective, first = program.objective, len(program.objective)
    pairs = enumerate(zip(program.limits, duals[first:], strict=True))
    binding = [at for at, (term, dual) in pairs if dual > 0 and not term.is_zero_cap]
    constraints = first + np.array(binding, np.intp)
    bounds = np.array([program.limits[at].bound for at in binding])
    sizes = np.array([program.limits[at].size for at in binding])
    free = np.empty(0, np.intp)
    if isinstance(objective, Worst):
        low, high = objective.priors
        free = np.flatnonzero(
            (duals[:first] > low * (1 + tol.LIMIT)) & (duals[:first] < high - tol.DIFFERENCED)
        )
    moving = np.append(constraints, free[1:])
    if not len(moving):
        return duals

    def moved(steps: Array) -> Array:
        # The search takes its first steps in proportion to the start, so that is 1 and not 0.
        result = duals.copy()
        result[moving] *= np.exp(np.clip(steps - 1, -100, 100))
        if len(free):
            result[free] *= duals[free].sum() / result[free].sum()
        result[:first] = objective.repaired(result[:first])
        return result

    def misses(steps: Array) -> Array:
        activity = program.activity(tally_of(moved(steps)))
        unequal = (activity[free[1:]] - activity[free[:1]]) / (np.abs(activity[free]).sum() or 1)
        found = np.append((activity[constraints] - bounds) / sizes, unequal)
        return np.where(np.abs(found) > tol.SUMMED, found, 0)

    options = {
        "xtol": tol.LAST_DIGITS,
        "maxfev": 30 + 4 * len(moving),
        "eps": tol.DIFFERENCED,
        "factor": 1,
    }
    with quietly():
        steps = root(misses, np.ones(len(moving)), options=options).x
    return moved(steps) if np.isfinite(steps).all() else duals
