"""Choose the solver for a table or for unlabelled scores."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from lpdecide.errors import SolverError
from lpdecide.model.goal import Goal
from lpdecide.model.measures import objective_value
from lpdecide.model.problem import Problem
from lpdecide.results.solution import Solution
from lpdecide.solvers.answer import Answer, NoRule
from lpdecide.solvers.bayes import bayes_rule, information
from lpdecide.util.arrays import Array


def best_rule(problem: Problem, goal: Goal, start: Array | None = None) -> Answer:
    """Raises `NoRule` if the limits cannot be met."""
    if goal.is_plain_bayes and goal.backend != "enumerate":
        return bayes_rule(problem, goal)
    # These load scipy, which a Bayes rule does without.
    from lpdecide.lp.enumeration import require_small
    from lpdecide.lp.integer import solve_whole
    from lpdecide.lp.linear import solve_linear
    from lpdecide.solvers.ratios import optimum

    if goal.backend == "enumerate":
        require_small(problem)
    return optimum(problem, goal, solve_whole if goal.deterministic else solve_linear, start)


def best_or_why_not(problem: Problem, goal: Goal, start: Array | None = None) -> Answer:
    """As `best_rule`, with the error that the user sees."""
    try:
        return best_rule(problem, goal, start)
    except NoRule as error:
        if not error.proved:
            raise SolverError(
                f"no rule that never draws and meets the limits was found in {goal.time_limit:g} "
                "seconds, though one may exist; raise time_limit, or let the rule draw"
            ) from None
    from lpdecide.solvers.conflict import explained

    raise explained(problem, goal, lambda other: best_rule(problem, other))


def solve_exact(problem: Problem, goal: Goal, start: Array | None = None) -> Solution:
    answer = best_or_why_not(problem, goal, start)
    return solution(
        problem,
        goal,
        answer,
        information=information(problem, answer.tally) if goal.is_plain_bayes else None,
        randomised_value=objective_value(
            problem, goal, best_rule(problem, replace(goal, deterministic=False)).tally
        )
        if goal.deterministic
        else None,
    )


def solution(problem: Problem, goal: Goal, answer: Answer, **more: Any) -> Solution:
    """An answer as the user gets it."""
    worst = None
    if goal.objective.kind == "maximin" and answer.duals is not None:
        prior = answer.duals[: len(problem.classes)].tolist()
        worst = dict(zip(problem.classes, prior, strict=True))
    return Solution(
        problem,
        goal,
        answer.rule,
        answer.tally,
        status="optimal" if answer.proved else "feasible",
        gap=answer.gap,
        backend=answer.backend,
        method=answer.method,
        prices=answer.prices,
        duals=answer.duals,
        worst_prior=worst,
        **more,
    )
