"""Goals that take more than one program. Each loop hands simpler goals to the next."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from lpdecide.errors import SolverError
from lpdecide.lp.duals import is_worth_repricing
from lpdecide.lp.outcome import NoRule
from lpdecide.lp.program import Program
from lpdecide.model.goal import Goal
from lpdecide.model.measures import Limit
from lpdecide.model.problem import Problem
from lpdecide.model.quotient import Quotient
from lpdecide.model.ranges import at_worst_prior, is_ranged, middle, under
from lpdecide.solvers.answer import Answer
from lpdecide.solvers.fractional import Solve, optimum
from lpdecide.solvers.macro import best_macro_f1
from lpdecide.solvers.scan import needs_scan, scanned
from lpdecide.util.arrays import Array

_MOST_CUTS = 200


def best(problem: Problem, goal: Goal, solve: Solve, start: Array | None = None) -> Answer:
    """The best rule for any goal. Raises `NoRule` if none is found.

    ``solve`` sees only the rows of `Problem.decided`.
    """
    if problem.fixed_tally is not None:
        solve = partial(_beside_fixed, problem.fixed_tally, solve)
    return _best(problem, goal, solve, start)


def _beside_fixed(
    fixed: Array, solve: Solve, goal: Goal, program: Program, start: Array | None
) -> Answer:
    """Rows whose action is fixed add a constant to each activity."""
    if program.ban is not None and (program.ban.loss * fixed).any():
        raise NoRule
    rest = program.shifted(program.matrix @ fixed.ravel())
    answer = solve(goal, replace(rest, meets=lambda tally: program.meets(tally + fixed)), start)
    return replace(answer, tally=answer.tally + fixed)


def _best(problem: Problem, goal: Goal, solve: Solve, start: Array | None = None) -> Answer:
    inner = partial(_best, problem, solve=solve)
    if any(_needs_cuts(problem, goal, limit) for limit in goal.limits):
        return _by_cutting_planes(problem, goal, inner)
    if any(map(needs_scan, goal.measures)):
        return scanned(problem, goal, inner)
    if goal.objective.measure is not None and goal.objective.measure.kind == "macro_f1":
        return best_macro_f1(problem, goal, solve)
    return optimum(problem, goal, solve, start)


def _needs_cuts(problem: Problem, goal: Goal, limit: Limit) -> bool:
    return limit.measure.base.prior is None and is_ranged(problem, goal, limit)


def _by_cutting_planes(problem: Problem, goal: Goal, inner: Callable[[Goal], Answer]) -> Answer:
    """Hold each limit at some priors of the range, and add the worst prior until it holds at all.

    Fewer priors make a relaxation, so its optimum is the optimum once it meets the limits. Its
    witnesses must meet them too, or they would prove nothing about the whole range.
    """
    assert goal.prior_range is not None
    ranged = [at for at, limit in enumerate(goal.limits) if _needs_cuts(problem, goal, limit)]
    limits, owners = list(goal.limits), list(range(len(goal.limits)))
    for at in ranged:
        limits[at] = under(limits[at], middle(goal.prior_range))
    for _ in range(_MOST_CUTS):
        answer, before = inner(replace(goal, limits=tuple(limits))), len(limits)
        for at in ranged:
            limit = goal.limits[at]
            # A scanned limit is no constraint of the program that a witness solves.
            witnesses = () if needs_scan(limit.measure) else answer.witnesses
            for tally in (answer.tally, *witnesses):
                worst = at_worst_prior(problem, goal, limit, tally)
                if not Quotient.of(problem, worst.measure).meets(worst, tally):
                    limits.append(worst)
                    owners.append(at)
                    break
        if len(limits) == before:
            prices: list[float | None] = [0.0] * len(goal.limits) if answer.prices else []
            for at, price in zip(owners, answer.prices, strict=False):
                so_far = prices[at]
                prices[at] = None if price is None or so_far is None else so_far + price
            # A limit may be tight at a prior that was never added, whose dual no program has seen.
            is_quick = is_worth_repricing(problem.source.rows, prices)
            kinked = answer.kinked or (is_quick and answer.proved and not answer.slow)
            return replace(answer, prices=tuple(prices), kinked=kinked)
    raise SolverError("the answer could not be certified (the worst priors did not settle)")
