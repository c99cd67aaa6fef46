"""Read rates and objectives off a tally. See `lpdecide.core.block` for the shapes."""

from __future__ import annotations

import numpy as np

from lpdecide.errors import InputError
from lpdecide.model.goal import Goal
from lpdecide.model.problem import Problem
from lpdecide.model.rates import Rate
from lpdecide.util.arrays import Array
from lpdecide.util.text import listing, printable


def rate_tables(problem: Problem, rate: Rate) -> tuple[Array, Array]:
    """Tables (classes, actions) whose products with a tally are the rate's two parts."""
    event, given = rate.events(problem.classes, problem.actions)
    # A rate given one class needs no prior, and keeps its precision when that class is rare.
    one_class = given.any(axis=1).sum() == 1
    unit = problem.per_class if one_class else problem.per_unit(printable(rate))
    return event * unit[:, None], given * unit[:, None]


def group_totals(problem: Problem, rate: Rate, given: Array) -> Array:
    """The denominator of a rate that is no ratio: in each group for a gap, else in all."""
    place = printable(rate)
    totals = problem.mass[:, : len(problem.classes)] @ given[:, 0]
    if not totals.any():
        needed = rate.events(problem.classes, problem.actions)[1][:, 0]
        problem.require_classes(needed, place)
        raise InputError(f"{place}: it is undefined, since the prior gives those classes no weight")
    if not rate.gap:
        return totals.sum(keepdims=True)
    if not problem.source.groups:
        raise InputError(f"{place}: a gap needs scores with groups, and none are given")
    if not totals.all():
        groups = listing(problem.source.groups[index] for index in np.flatnonzero(totals == 0))
        classes = listing(problem.classes[index] for index in np.flatnonzero(given[:, 0]))
        raise InputError(f"{place}: the group {groups} has no row of the class {classes}")
    return totals


def rate_value(problem: Problem, rate: Rate, tally: Array) -> float | None:
    """The rate, or None where its denominator is empty."""
    counts = tally[:, : len(problem.classes)]
    top, bottom = ((counts * table).sum(axis=(1, 2)) for table in rate_tables(problem, rate))
    if rate.gap:
        return float(np.ptp(top / bottom)) if bottom.all() else None
    return float(top.sum() / bottom.sum()) if bottom.any() else None


def conditional_payoff(problem: Problem, tally: Array) -> Array:
    """The expected gain or loss given each class; 0 for a class with no weight."""
    earned = (tally.sum(axis=0) * problem.payoff.table).sum(axis=1)
    return earned.reshape(-1, len(problem.classes)).sum(axis=0) * problem.per_class


def prior_bounds(problem: Problem, goal: Goal) -> Array:
    """The lowest and highest prior of each class that maximin guards against: (2, classes)."""
    if goal.prior_range is None:
        return np.repeat([[0.0], [1.0]], len(problem.classes), axis=1)
    return goal.prior_range


def worst_prior(losses: Array, bounds: Array) -> Array:
    """The prior within the bounds that makes the expected loss largest, along the last axis."""
    low, high = bounds
    order = np.argsort(-losses, axis=-1, kind="stable")
    room = (high - low)[order]
    extra = np.empty_like(room)
    before = np.cumsum(room, axis=-1) - room
    np.put_along_axis(extra, order, np.clip(1 - low.sum() - before, 0, room), axis=-1)
    return low + extra


def objective_value(problem: Problem, goal: Goal, tally: Array) -> float | None:
    """The objective in the user's terms, or None where it is undefined."""
    if goal.objective.rate is not None:
        return rate_value(problem, goal.objective.rate, tally)
    conditional = conditional_payoff(problem, tally)
    prior = problem.prior
    if goal.objective.kind == "maximin":
        losses = -goal.objective.sign(problem) * conditional
        prior = worst_prior(losses, prior_bounds(problem, goal))
        if (prior * (problem.class_mass <= 0)).any():
            return None
    return None if prior is None else float(prior @ conditional) + 0.0
