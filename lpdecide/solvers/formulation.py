"""Write a goal as a `Program`, in the forms that keep its precision.

A fixed denominator is divided in. A fractional limit n / m <= b becomes n - b m <= 0. Losses become
regrets before they are weighted, which keeps small steps beside a large offset.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from lpdecide import tolerances as tol
from lpdecide.core.argmin import Level, regrets
from lpdecide.core.passes import Rows
from lpdecide.errors import InputError
from lpdecide.lp.backends import Settings
from lpdecide.lp.integer import solve_integer
from lpdecide.lp.linear import Decision, solve_linear
from lpdecide.lp.outcome import Proof
from lpdecide.lp.program import Program
from lpdecide.lp.terms import Gap, Term, Worst
from lpdecide.model.goal import REGRET, Goal
from lpdecide.model.measures import Limit
from lpdecide.model.objectives import prior_bounds
from lpdecide.model.outer import Outer, dense, entries
from lpdecide.model.problem import Problem
from lpdecide.model.quotient import Quotient
from lpdecide.solvers.losses import even_regret, expected
from lpdecide.util.arrays import Array, frozen
from lpdecide.util.text import printable

_MOST_EXPLAINED = 5_000

Written = dict[Limit, tuple[Quotient, Term]]


def formulate(
    problem: Problem, goal: Goal, tables: Sequence[Array | Gap] = (), written: Written | None = None
) -> Program:
    """``tables``, if given, are minimised in turn in place of the objective.

    ``written`` keeps each limit's term for the next goal on the same problem.
    """
    objective: Term
    if not tables:
        objective, unshifted = _objective(problem, goal)
    elif isinstance(tables[0], Gap):
        objective, unshifted = tables[0], np.zeros(())
    else:
        # Such a table's value may be 0 by design, so its terms give the size.
        objective, unshifted = linear(problem, regrets(tables[0])), np.abs(tables[0])
    written = {} if written is None else written
    for limit in goal.limits:
        if limit not in written:
            quotient = Quotient.of(problem, limit.measure)
            written[limit] = quotient, _limit(quotient, limit)
    pairs = [(written[limit][0], limit) for limit in goal.limits]
    limits = tuple(written[limit][1] for limit in goal.limits)
    bans = [term.ban for term in limits if term.ban is not None]
    return Program(
        problem.shape,
        objective,
        limits,
        tuple(linear(problem, np.asarray(t)) for t in (*tables[1:], even_regret(problem))),
        problem.features.classes,
        problem.class_mass.sum(),
        unshifted,
        lambda tally: all(quotient.meets(limit, tally) for quotient, limit in pairs),
        Level(sum(bans[1:], bans[0]), 0.0) if bans else None,
    )


def solved_on(
    rows: Rows, goal: Goal, program: Program, start: Array | None = None
) -> tuple[Decision, Proof]:
    """Solve a program as the goal's settings ask."""
    solve = solve_integer if goal.deterministic else solve_linear
    return solve(program, rows, Settings(goal.backend, time_limit=goal.time_limit), start)


def charges(goal: Goal, program: Program, duals: Array) -> tuple[tuple[str, Array], ...]:
    """The Lagrangian cost of the objective and of each priced limit, if they are few to read."""
    if not program.limits or np.prod(program.shape) * len(program.terms) > _MOST_EXPLAINED:
        return ()
    names = map(str, (goal.objective, *goal.limits))
    tables = [(part @ term.matrix).reshape(program.shape) for term, part in program.split(duals)]
    pairs = enumerate(zip(names, tables, strict=True))
    return tuple(
        (name, frozen(table * program.unit)) for at, (name, table) in pairs if not at or table.any()
    )


def linear(problem: Problem, table: Array) -> Term:
    """The term <table, tally>."""
    return _term(problem, *entries(np.broadcast_to(table, problem.shape)))


def _term(problem: Problem, places: Array, values: Array) -> Term:
    shape = 1, math.prod(problem.shape)
    return Term(
        sparse.csr_array((values, places, np.array([0, len(places)])), shape=shape), np.zeros(1)
    )


def _objective(problem: Problem, goal: Goal) -> tuple[Term, Array]:
    if goal.objective.measure is not None:
        quotient = Quotient.of(problem, goal.objective.measure)
        if quotient.measure.is_parity:
            return gap_term(quotient), np.zeros(())
        table = quotient.spread(quotient.numerator / quotient.fixed_denominators()[0])
        return linear(problem, regrets(-goal.objective.sign(problem) * table)), table
    if goal.objective.is_worst_case:
        priors, is_regret = prior_bounds(problem, goal), goal.objective.kind == REGRET
        problem.require_classes(priors[1] > 0, str(goal.objective))
        loss = regrets(problem.loss) if is_regret else problem.loss
        by_class = problem.features.weighted(loss, problem.per_class)
        return _worst(problem, priors, is_regret), by_class
    regret = expected(problem, regrets(problem.loss))
    return linear(problem, regret), expected(problem, problem.loss)


def _limit(quotient: Quotient, limit: Limit) -> Term:
    if limit.measure.kind == "gap":
        return replace(gap_term(quotient), bound=limit.bound)
    if limit.measure.kind == "ratio":
        return gap_term(quotient, limit.bound)
    table, bound = quotient.capped(limit)
    is_ban = bound == 0 and dense(table).min() >= 0 and not quotient.signed
    ban = quotient.spread(np.sign(dense(table))) if is_ban else None
    if limit.measure.is_fractional:
        table, cap = dense(table) - bound * quotient.denominator, 0.0
    else:
        table, cap = table / quotient.fixed_denominators()[0], bound
    if isinstance(table, Outer):
        places, values = entries(table)
        places = quotient.problem.table.size * quotient.strata[:, None] + places
        term = _term(quotient.problem, places.ravel(), np.tile(values, len(places)))
    else:
        term = linear(quotient.problem, quotient.spread(table))
    return replace(term, bound=cap, size=quotient.size(bound), ban=ban)


def gap_term(quotient: Quotient, slope: float = 1.0) -> Gap:
    """The term  slope max - min  over the groups."""
    if quotient.measure.kind == "ratio" and quotient.may_be_negative:
        raise InputError(f"{printable(quotient.measure)}: it can be negative, so limit its gap")
    totals, size = quotient.fixed_denominators(), quotient.problem.table.size
    table = quotient.numerator.reshape(-1, size)
    used = np.flatnonzero(table.any(axis=0))
    values = table[:, used] / totals[quotient.group, None]
    places = size * quotient.strata[:, None] + used
    matrix = _matrix(quotient.problem, len(totals), quotient.group[:, None], places, values)
    return Gap(matrix, quotient.shifts, 0.0, quotient.scale, slope=slope)


def _worst(problem: Problem, priors: Array, is_regret: bool) -> Worst:
    """Each class's conditional loss or regret, shifted so that the least possible worst is 0."""
    features, best = problem.features, problem.loss.min(axis=1)
    by_amounts = np.where(np.arange(len(best)) < features.classes, 0, best * problem.mass.sum(0))
    offset = best[: features.classes] + features.by_class(by_amounts) * problem.per_class
    if is_regret and not problem.payoff.factors:
        offset = np.zeros(features.classes)
    elif is_regret:
        # Where one action is best on every feature, the difference is rounding alone.
        sizes = features.by_class(np.abs(best * problem.mass.sum(0))) * problem.per_class
        offset = offset - problem.least_loss * problem.per_class
        offset[np.abs(offset) <= tol.SUMMED * sizes] = 0
    table = features.weighted(regrets(problem.loss), problem.per_class)
    used = np.flatnonzero(table)
    places = table.size * np.arange(features.strata)[:, None] + used
    of_class = used // table.shape[1] % features.classes
    matrix = _matrix(problem, features.classes, of_class, places, table.ravel()[used])
    return Worst(matrix, offset - offset[priors[1] > 0].max(), priors=priors)


def _matrix(problem: Problem, height: int, *entries: Array) -> sparse.csr_array:
    """From each entry's constraint, its place in a flat tally, and its value, which broadcast."""
    constraint, place, value = (part.ravel() for part in np.broadcast_arrays(*entries))
    order = np.argsort(constraint, kind="stable")
    pointers = np.append(0, np.bincount(constraint, minlength=height).cumsum())
    shape = (height, int(np.prod(problem.shape)))
    return sparse.csr_array((value[order], place[order], pointers), shape=shape)
