"""Precision and the error among accepted: rates whose denominator the rule decides."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from lpdecide.errors import SolverError
from lpdecide.lp.program import Program
from lpdecide.model.goal import Goal
from lpdecide.model.measures import rate_tables, rate_value
from lpdecide.model.problem import Problem
from lpdecide.model.rates import Rate
from lpdecide.model.sources import Table
from lpdecide.solvers.answer import Answer, NoRule
from lpdecide.solvers.formulation import formulate
from lpdecide.util.arrays import Array

# Solves a program, perhaps from a guess at its duals.
Solver = Callable[[Program, Array | None], Answer]

_MOST_STEPS = 60
_BOLDER = 5e-9
_VISIBLE = 1e-12


def optimum(problem: Problem, goal: Goal, solver: Solver, start: Array | None = None) -> Answer:
    """The best rule for any goal. A ratio that only an empty denominator meets is not met."""
    rate = goal.objective.rate
    if rate is not None and rate.is_ratio:
        answer = _best_ratio(problem, goal, rate, solver)
    else:
        answer = solver(formulate(problem, goal), start)
    for limit in goal.limits:
        if limit.rate.is_ratio and rate_value(problem, limit.rate, answer.tally) is None:
            _widest(problem, goal, limit.rate, solver)
    return answer


def _widest(problem: Problem, goal: Goal, rate: Rate, solver: Solver) -> Answer:
    """The rule with the largest denominator. Raises `NoRule` if even that one is empty."""
    answer = solver(formulate(problem, goal, [-rate_tables(problem, rate)[1]]), None)
    if rate_value(problem, rate, answer.tally) is None:
        if isinstance(source := problem.source, Table) and problem.prior is not None:
            seen = source.block.x @ problem.per_unit(str(rate))
            if seen[seen > 0].min() < _VISIBLE:
                raise SolverError(
                    f"the answer could not be certified ({rate} may be defined only on a "
                    "measurement so rare that rounding hides it)"
                )
        raise NoRule(answer.proved)
    return answer


def _best_ratio(problem: Problem, goal: Goal, rate: Rate, solver: Solver) -> Answer:
    """Dinkelbach's method: a ratio beats r just if its top less r times its bottom beats 0."""
    event, given = rate_tables(problem, rate)
    sign = goal.objective.sign(problem)
    best = _widest(problem, goal, rate, solver)
    for _ in range(_MOST_STEPS):
        ratio = rate_value(problem, rate, best.tally)
        assert ratio is not None
        # Of the rules that do as well, the widest is the one that users want.
        step = solver(formulate(problem, goal, [sign * (ratio * given - event), -given]), None)
        reached = rate_value(problem, rate, step.tally)
        if reached is not None and sign * (reached - ratio) > 1e-12 * ratio:
            best = step
            continue
        if reached is not None and sign * (reached - ratio) >= -1e-12 * ratio:
            best = step
        if step.proved and (hidden := _narrow_rival(problem, goal, rate, solver, ratio)):
            best = hidden
            continue
        bottom = float((given * best.tally[:, : len(given)]).sum())
        return replace(
            best,
            gap=None if step.gap is None else step.gap / bottom,
            proved=step.proved,
            prices=tuple(price and price / bottom for price in step.prices),
        )
    raise SolverError(f"the answer could not be certified ({rate} did not settle)")


def _narrow_rival(
    problem: Problem, goal: Goal, rate: Rate, solver: Solver, ratio: float
) -> Answer | None:
    """A better rule whose denominator is so small that its lead passed for a tie with a wide one.

    Against a slightly bolder target the wide rule loses, and the narrow one still wins. Only a
    table's rows differ enough in weight for that.
    """
    sign = goal.objective.sign(problem)
    target = ratio * (1 + sign * _BOLDER)
    if not isinstance(problem.source, Table) or not 0 < target < 1:
        return None
    event, given = rate_tables(problem, rate)
    rival = solver(formulate(problem, goal, [sign * (target * given - event)]), None)
    reached = rate_value(problem, rate, rival.tally)
    return rival if reached is not None and sign * (reached - target) > 0 else None
