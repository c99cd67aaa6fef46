"""Move the prices from a grid until the rule that they define meets its limits exactly."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.optimize import root

from lpdecide.core.argmin import Link, regrets
from lpdecide.densities.distributions.marginals import quietly
from lpdecide.lp.program import Program
from lpdecide.lp.terms import Worst
from lpdecide.util.arrays import Array

# A boundary may be anywhere that two actions tie, so ties are as narrow as rounding allows.
_TIE = 1e-12


def priced_links(program: Program, duals: Array) -> tuple[Link, ...]:
    """The caps of 0, the priced loss, and then what chooses among the optimal rules."""
    later = [term.rows.toarray().reshape(program.shape) for term in program.afterwards]
    bans = [] if program.ban is None else [program.ban]
    losses = [program.link(duals).loss, *map(regrets, later)]
    return (*bans, *(Link(loss, _TIE) for loss in losses))


def tightened(program: Program, duals: Array, tally_of: Callable[[Array], Array]) -> Array:
    """Duals near these at which the priced limits bind and the worst classes fare alike.

    ``tally_of`` gives the tally of the rule with the least priced loss. The search may fail, as it
    does where that rule jumps, so the caller checks the result.
    """
    objective, first = program.objective, len(program.objective.offset)
    binding = [at for at, term in enumerate(program.limits) if duals[first + at] > 0 < term.size]
    rows = first + np.array(binding, np.intp)
    bounds = np.array([program.limits[at].bound for at in binding])
    sizes = np.array([program.limits[at].size for at in binding])
    free = np.empty(0, np.intp)
    if isinstance(objective, Worst):
        low, high = objective.priors
        free = np.flatnonzero((duals[:first] > low * (1 + 1e-9)) & (duals[:first] < high - 1e-12))
    moving = np.append(rows, free[1:])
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
        found = np.append((activity[rows] - bounds) / sizes, unequal)
        return found * (np.abs(found) > 1e-13)

    options = {"xtol": 1e-14, "maxfev": 30 + 4 * len(moving), "eps": 1e-12, "factor": 1}
    with quietly():
        steps = root(misses, np.ones(len(moving)), options=options).x
    return moved(steps) if np.isfinite(steps).all() else duals
