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

_POINTS, _ZOOM_POINTS = 257, 17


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

    def badness(first: Array) -> Array:
        """At each of these priors of the first class, among the groups that are defined there."""
        priors = np.stack([first, 1 - first], axis=-1)
        sizes = priors @ bottom.T
        values = priors @ top.T / np.where(sizes > 0, sizes, np.nan)
        least, most = np.fmin.reduce(values, axis=-1), np.fmax.reduce(values, axis=-1)
        is_gap = quotient.measure.kind == "gap"
        compared = most - least if is_gap else least / np.where(most > 0, most, np.nan)
        return np.where(np.isnan(compared), -np.inf, sign * compared)

    low, high = max(bounds[0, 0], 1 - bounds[1, 1]), min(bounds[1, 0], 1 - bounds[0, 1])
    grid, spacing = np.linspace(low, high, _POINTS, retstep=True)
    # Every peak is followed, since the highest may rise above the others only between two points.
    heights = np.pad(badness(grid), 1, constant_values=-np.inf)
    peaks = grid[(heights[1:-1] >= heights[:-2]) & (heights[1:-1] >= heights[2:])]
    while spacing > tol.TIE:
        around, spacing = np.linspace(-spacing, spacing, _ZOOM_POINTS, retstep=True)
        points = np.clip(peaks[:, None] + around, low, high)
        peaks = points[np.arange(len(peaks)), badness(points).argmax(axis=1)]
    worst = peaks[badness(peaks).argmax()]
    return np.array([worst, 1 - worst])
