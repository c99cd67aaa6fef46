"""The price of each limit: the rate at which the value improves as that limit is loosened.

The value is a smooth function of a bound except at a few kinks, and between them any optimal duals
give its slope. So at a kink the limit is loosened a little, and the whole goal is solved again.
That moves all the constraints that stand for the limit, such as one for each prior of a range.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.errors import SolverError
from lpdecide.lp.outcome import NoRule
from lpdecide.model.goal import Goal
from lpdecide.model.measures import Limit
from lpdecide.model.objectives import objective_value
from lpdecide.model.problem import Problem
from lpdecide.model.quotient import Quotient
from lpdecide.model.ranges import under
from lpdecide.solvers.answer import Answer, Fit

Prices = list[float | None]


def priced(
    problem: Problem, goal: Goal, answer: Answer, fit: Fit, swept: Limit | None = None
) -> Answer:
    """The answer with each price as a true slope, also at a kink.

    ``fit`` gives prices at whichever duals it finds. A sweep needs only the price of its last
    limit, ``swept``. The parts of a ``*`` then move together, so that their prices add up to the
    slope of the sweep.
    """
    if not answer.prices:
        return answer
    groups = [[at] for at in range(len(goal.limits))]
    if swept is not None:
        parts = [at for at, limit in enumerate(goal.limits) if limit.origin == swept]
        groups = [parts or groups[-1]]
    prices = list(answer.prices)
    for group in groups:
        for at, slope in zip(group, _slopes(problem, goal, answer, group, fit), strict=True):
            prices[at] = slope
    return replace(answer, prices=tuple(prices))


def _slopes(problem: Problem, goal: Goal, answer: Answer, group: list[int], fit: Fit) -> Prices:
    """For the limits at these positions, which share a bound."""
    limit, prices = goal.limits[group[0]], [answer.prices[at] for at in group]
    if None in prices:
        return prices
    if limit.measure.is_rate and limit.bound == (1 if limit.sense == "<=" else 0):
        return [0.0] * len(group)  # Every rule meets it.
    # An empty denominator hides a dual, and another optimal rule may fill that denominator.
    is_hidden = bool(answer.witnesses) and limit.measure.may_be_undefined
    if answer.kinked and not answer.relaxed and (any(prices) or is_hidden):
        try:
            return _beyond_kink(problem, goal, answer, group, fit) or prices
        except (NoRule, SolverError):
            # The duals still give a tangent, unless the value can jump.
            return [None] * len(group) if _can_jump(goal) else prices
    return prices


def _can_jump(goal: Goal) -> bool:
    """A ratio has no scale, so the least room can let in a far better rule that acts rarely."""
    return goal.objective.measure is not None and goal.objective.measure.may_be_undefined


def _beyond_kink(
    problem: Problem, goal: Goal, answer: Answer, group: list[int], fit: Fit
) -> Prices:
    """The prices at a slightly looser bound: each None if the value jumps, and none if unknown."""
    limits = list(goal.limits)
    step = min(_step(problem, goal, limits[at], answer.prices[at] or 0.0) for at in group)
    for at in group:
        limits[at] = _loosened(limits[at], step)
    nearby = fit(replace(goal, limits=tuple(limits), deterministic=False), answer.duals)
    if nearby.relaxed:
        return []
    slopes = [nearby.prices[at] for at in group]
    if _can_jump(goal):
        before, after = (objective_value(problem, goal, x.tally) or 0.0 for x in (answer, nearby))
        expected = step * sum(filter(None, slopes))
        if abs(after - before) > max(2 * expected, np.sqrt(tol.PRICE_STEP)):
            return [None] * len(group)
    return slopes


def _loosened(limit: Limit, step: float) -> Limit:
    """`Limit.loosened` keeps any bound within 0 and 1, which suits only a rate."""
    if limit.measure.is_rate:
        return limit.loosened(step)
    return limit.at(limit.bound + step if limit.sense == "<=" else limit.bound - step)


def _step(problem: Problem, goal: Goal, limit: Limit, price: float) -> float:
    """Far more than a limit's tolerance, and far less than the way to the next kink."""
    share = tol.PRICE_STEP if goal.prior_range is None else tol.RANGED_PRICE_STEP
    quotient = Quotient.of(problem, under(limit, np.ones(problem.features.classes)).measure)
    if limit.measure.is_parity:
        return share * (quotient.scale if limit.measure.kind == "gap" else 1)
    size = quotient.size(quotient.capped(limit)[1])
    if not size:
        # A cap of 0 has a high price where some row needs very little of it, so the step shrinks.
        measure = goal.objective.measure
        stake = (
            np.abs(problem.loss).max() if measure is None else Quotient.of(problem, measure).scale
        )
        size = min(quotient.scale, stake / max(price, tol.TINY))
    return float(max(share * size, tol.LAST_DIGITS * abs(limit.bound)))
