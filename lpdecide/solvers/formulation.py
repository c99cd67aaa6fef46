"""Write the objective and the limits as terms, in the forms that keep their precision."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal

import numpy as np
from scipy import sparse

from lpdecide.core.argmin import Link, regrets
from lpdecide.lp.program import Program
from lpdecide.lp.terms import Gap, Term, Worst
from lpdecide.model.goal import Goal
from lpdecide.model.measures import group_totals, prior_bounds, rate_tables
from lpdecide.model.problem import Problem
from lpdecide.model.rates import Limit, Rate
from lpdecide.solvers.losses import bayes_loss, bayes_regret, even_regret, weighted
from lpdecide.util.arrays import Array


def formulate(problem: Problem, goal: Goal, tables: Sequence[Array] = ()) -> Program:
    """``tables`` (classes, actions), if given, are minimised in turn in place of the objective."""
    rate, earlier = goal.objective.rate, [single(problem, table) for table in tables[1:]]
    if tables:
        objective, unshifted = single(problem, regrets(tables[0])), tables[0]
    elif rate is not None:
        event, given = rate_tables(problem, rate)
        unshifted = event / group_totals(problem, rate, given).sum()
        objective = (
            gap_term(problem, rate, 0.0)
            if rate.gap
            else single(problem, regrets(-goal.objective.sign(problem) * unshifted))
        )
    elif goal.objective.kind == "maximin":
        priors = prior_bounds(problem, goal)
        problem.require_classes(priors[1] > 0, "maximin")
        objective = class_term(problem, priors)
        unshifted = weighted(problem, problem.payoff.loss, problem.per_class)
    else:
        objective, unshifted = single(problem, bayes_regret(problem)), bayes_loss(problem)
    limits = tuple(limit_term(problem, limit) for limit in goal.limits)
    afterwards = (*earlier, single(problem, even_regret(problem)))
    bans = [own for limit in goal.limits if (own := banned(problem, limit)) is not None]
    ban = Link(np.sum(bans, axis=0)[None], 0.0) if bans else None
    return Program(problem, goal, objective, limits, afterwards, ban, padded(problem, unshifted))


def capped(problem: Problem, limit: Limit) -> tuple[Array, Array, float]:
    """The limit as ``table @ tally <= bound * given @ tally``.

    A floor near 1 becomes a small cap on the complement, where floats are far more exact.
    """
    event, given = rate_tables(problem, limit.rate)
    if limit.sense == "<=":
        return event, given, limit.bound
    if limit.bound < 0.5:
        return -event, given, -limit.bound
    return given - event, given, float(1 - Decimal(repr(limit.bound)))


def banned(problem: Problem, limit: Limit) -> Array | None:
    """For a cap of 0, the table (D, actions) of what may never happen."""
    if limit.rate.gap or limit.bound != (0 if limit.sense == "<=" else 1):
        return None
    return padded(problem, capped(problem, limit)[0] > 0)


def limit_term(problem: Problem, limit: Limit) -> Term:
    if limit.rate.gap:
        return gap_term(problem, limit.rate, limit.bound)
    table, given, bound = capped(problem, limit)
    if limit.rate.is_ratio:
        return single(problem, table - bound * given, 0.0, abs(bound))
    return single(problem, table / group_totals(problem, limit.rate, given), bound, abs(bound))


def padded(problem: Problem, table: Array) -> Array:
    """A table by class, with zeros for the amounts."""
    full = np.zeros(problem.payoff.table.shape)
    full[: len(table)] = table
    return full


def single(problem: Problem, table: Array, bound: float = 0.0, size: float = 0.0) -> Term:
    """The term that applies one table to every group."""
    places, values = _in_each_group(problem, table)
    shape = (1, problem.mass.size * len(problem.actions))
    rows = sparse.csr_array((values.ravel(), places.ravel(), [0, values.size]), shape=shape)
    return Term(rows, np.zeros(1), bound, size)


def gap_term(problem: Problem, rate: Rate, bound: float) -> Gap:
    event, given = rate_tables(problem, rate)
    places, values = _in_each_group(problem, event)
    values = values / group_totals(problem, rate, given)[:, None]
    pointers = values.shape[1] * np.arange(len(values) + 1)
    shape = (len(values), problem.mass.size * len(problem.actions))
    rows = sparse.csr_array((values.ravel(), places.ravel(), pointers), shape=shape)
    return Gap(rows, np.zeros(len(values)), bound, 1.0)


def class_term(problem: Problem, priors: Array) -> Worst:
    """Each class's conditional loss, less the largest of their best losses."""
    count, loss = len(problem.classes), problem.payoff.loss
    best = loss.min(axis=1)
    offset = best[:count] + (
        (best * problem.mass.sum(axis=0))[count:].reshape(-1, count).sum(axis=0) * problem.per_class
    )
    places, values = _in_each_group(problem, weighted(problem, regrets(loss), problem.per_class))
    owner = places.ravel() // len(problem.actions) % count
    order = np.argsort(owner, kind="stable")
    pointers = np.append(0, np.bincount(owner, minlength=count).cumsum())
    shape = (count, problem.mass.size * len(problem.actions))
    rows = sparse.csr_array((values.ravel()[order], places.ravel()[order], pointers), shape=shape)
    return Worst(rows, offset - offset[priors[1] > 0].max(), priors=priors)


def _in_each_group(problem: Problem, table: Array) -> tuple[Array, Array]:
    """The places in a flat tally, and the values, of the table's entries: (groups, entries)."""
    entries = np.flatnonzero(table)
    starts = problem.payoff.table.size * np.arange(len(problem.mass))
    return starts[:, None] + entries, np.tile(table.ravel()[entries], (len(starts), 1))
