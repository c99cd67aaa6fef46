"""A limit under a range of priors: find the prior at which a rule comes nearest to breaking it.

With n[c] and m[c] the numerator and denominator given each class, a measure is  p @ n / p @ m.
That is worst at a corner of the range, which Dinkelbach's method finds. A gap or ratio between
groups can be worst inside the range. With two classes that is a line, which is searched.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.core.priors import worst_prior
from lpdecide.errors import InputError
from lpdecide.model.goal import Goal
from lpdecide.model.measures import Limit
from lpdecide.model.problem import Problem
from lpdecide.model.quotient import Quotient, depends_on_prior
from lpdecide.util.arrays import Array
from lpdecide.util.text import printable

_POINTS, _ZOOMS = 257, 4


def is_ranged(problem: Problem, goal: Goal, limit: Limit) -> bool:
    return goal.prior_range is not None and depends_on_prior(limit.measure, problem)


def under(limit: Limit, prior: Array) -> Limit:
    return replace(limit, measure=limit.measure.changed(prior=tuple(prior.tolist())))


def middle(bounds: Array) -> Array:
    """A prior well inside the range."""
    low, high = bounds
    return low + (high - low) * (1 - low.sum()) / ((high - low).sum() or 1)


def at_worst_prior(problem: Problem, goal: Goal, limit: Limit, tally: Array) -> Limit:
    """The limit itself, unless it must hold across a range."""
    if goal.prior_range is None or not is_ranged(problem, goal, limit):
        return limit
    bounds, features = goal.prior_range, problem.features
    quotient = Quotient.of(problem, under(limit, np.ones(features.classes)).measure)
    parts = [features.weighted(tally, is_class) for is_class in np.eye(features.classes)]
    top = np.column_stack([quotient.sums(quotient.numerator, part) for part in parts])
    bottom = np.column_stack([quotient.denominators(part) for part in parts])
    sign = 1 if limit.sense == "<=" else -1
    if limit.measure.is_parity:
        return under(limit, _along_line(quotient, sign, top, bottom, bounds))
    prior, top, bottom = middle(bounds), top[0], bottom[0]
    while prior @ bottom > 0:
        excess = sign * (top - bottom * (prior @ top) / (prior @ bottom))
        worse = worst_prior(excess, bounds)
        if worse @ excess <= tol.LAST_DIGITS * (worse @ np.abs(top)):
            break
        prior = worse
    return under(limit, prior)


def _along_line(quotient: Quotient, sign: int, top: Array, bottom: Array, bounds: Array) -> Array:
    if bounds.shape[1] > 2:
        raise InputError(
            f"{printable(quotient.measure)}: across a prior_range, groups can be compared on this "
            "measure only for two classes; compare a rate given one class, such as a recall"
        )

    def badness(first: float) -> float:
        prior = np.array([first, 1 - first])
        defined = bottom @ prior > 0
        value = quotient.combined((top @ prior)[defined] / (bottom @ prior)[defined])
        return -np.inf if value is None else sign * value

    low, high = max(bounds[0, 0], 1 - bounds[1, 1]), min(bounds[1, 0], 1 - bounds[0, 1])
    for _ in range(_ZOOMS):
        points = np.linspace(low, high, _POINTS)
        at = int(np.argmax(list(map(badness, points))))
        low, high = points[max(at - 1, 0)], points[min(at + 1, _POINTS - 1)]
    return np.array([points[at], 1 - points[at]])
