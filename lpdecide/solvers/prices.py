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
from lpdecide.model.ranges import is_ranged, under
from lpdecide.solvers.answer import Answer, Fit


def priced(problem: Problem, goal: Goal, answer: Answer, fit: Fit) -> Answer:
    """The answer with slopes for prices. ``fit`` gives prices at whichever duals it finds."""
    prices = list(answer.prices)
    for at, price in enumerate(answer.prices):
        limit = goal.limits[at]
        # An empty denominator hides a dual, and another optimal rule may fill that denominator.
        is_hidden = price == 0 and bool(answer.witnesses) and limit.measure.may_be_undefined
        if price and _is_loosest(limit):
            prices[at] = 0.0
        elif (price or is_hidden) and answer.kinked and not answer.relaxed:
            prices[at] = _slope_beyond(problem, goal, answer, at, fit)
    return replace(answer, prices=tuple(prices))


def _is_loosest(limit: Limit) -> bool:
    """Whether the bound is at the end of a rate's range, where every rule meets it."""
    return limit.measure.is_rate and limit.bound == (1 if limit.sense == "<=" else 0)


def _slope_beyond(problem: Problem, goal: Goal, answer: Answer, at: int, fit: Fit) -> float | None:
    """None where the value jumps. If the solve fails, the price at the duals still bounds it."""
    limit, price = goal.limits[at], answer.prices[at]
    step = _step(problem, goal, limit, price or 0.0)
    bound = limit.bound + step if limit.sense == "<=" else limit.bound - step
    looser = limit.loosened(step) if limit.measure.is_rate else limit.at(bound)
    limits = (*goal.limits[:at], looser, *goal.limits[at + 1 :])
    try:
        nearby = fit(replace(goal, limits=limits, deterministic=False), answer.duals)
    except (NoRule, SolverError):
        return price
    slope = nearby.prices[at]
    if slope is None or nearby.relaxed:
        return price
    if goal.objective.measure is not None and goal.objective.measure.may_be_undefined:
        # A ratio has no scale, so the least room can let in a far better rule that acts rarely.
        before, after = (objective_value(problem, goal, x.tally) or 0.0 for x in (answer, nearby))
        if abs(after - before) > max(2 * slope * step, np.sqrt(tol.PRICE_STEP)):
            return None
    return slope


def _step(problem: Problem, goal: Goal, limit: Limit, price: float) -> float:
    """Far more than a limit's tolerance, and far less than the way to the next kink."""
    quotient = Quotient.of(problem, under(limit, np.ones(problem.features.classes)).measure)
    if limit.measure.is_parity:
        step = tol.RANGED_PRICE_STEP if is_ranged(problem, goal, limit) else tol.PRICE_STEP
        return step * (quotient.scale if limit.measure.kind == "gap" else 1)
    size = quotient.size(quotient.capped(limit)[1])
    if not size:
        # A cap of 0 has a high price where some row needs very little of it, so the step shrinks.
        measure = goal.objective.measure
        stake = (
            np.abs(problem.loss).max() if measure is None else Quotient.of(problem, measure).scale
        )
        size = min(quotient.scale, stake / max(price, tol.TINY))
    return float(max(tol.PRICE_STEP * size, tol.LAST_DIGITS * abs(limit.bound)))
