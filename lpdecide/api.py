"""`solve` and `evaluate`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lpdecide.errors import InputError, LpdecideError
from lpdecide.model.goal import Case, Goal, Objective, read_goal
from lpdecide.model.problem import Problem
from lpdecide.model.rates import Limit
from lpdecide.model.sources import Scores, Table
from lpdecide.results.evaluation import Evaluation, evaluated
from lpdecide.results.solution import Solution
from lpdecide.rules.base import Rule
from lpdecide.rules.table import TableRule
from lpdecide.solvers.solve import solve_exact
from lpdecide.util.arrays import Array
from lpdecide.util.parallel import one_blas_thread

if TYPE_CHECKING:
    from lpdecide.learning.fit import Learner

Limits = Iterable[Limit | str] | Limit | str | None

_QUICK_NUMBERS = 500_000
_UNCHECKED = (
    "These rates trust the scores, which no labels have checked; real rates may be far off."
)


def solve(
    problem: Problem | Case,
    objective: Objective | str | None = None,
    limits: Limits = None,
    *,
    prior_range: Mapping[Any, Any] | None = None,
    deterministic: bool | None = None,
    confidence: float | str | None = None,
    baseline: Any = None,
    backend: str | None = None,
    time_limit: float | None = None,
) -> Solution:
    """Find the best rule.

    Parameters
    ----------
    problem : Problem or Case
        A case brings its own settings; those given here take their place.
    objective : str
        ``bayes`` (the default), ``maximin``, ``maximize RATE`` or ``minimize RATE``.
    limits : list of Limit or str
        Such as ``miss("cracked") <= 0.05`` or ``"miss(cracked) <= 5%"``.
    prior_range : {class: (low, high)}
        The priors that maximin guards against. By default, all of them.
    deterministic : bool
        Give the best rule that never draws.
    confidence : float
        For labelled scores: the probability with which all limits hold on new rows.
    baseline : Rule or {measurement: action}
        The rule in use today, evaluated beside the optimum.
    backend : {"auto", "cvxpy", "scipy", "enumerate"}
        ``auto`` is cvxpy, and scipy where cvxpy is missing or fails.
    time_limit : float
        Seconds for the search for a rule that never draws; 60 by default.

    Raises
    ------
    InputError, InfeasibleError, SolverError
        For bad input, for limits that are proved to clash, and where no answer passes our check.

    Examples
    --------
    >>> problem = Problem.from_likelihood({"calm": [0.7, 0.2, 0.1], "alarm": [0.1, 0.3, 0.6]})
    >>> print(solve(problem, "maximize recall(alarm)", ["false_alarm(alarm) <= 20%"]).rule)
    on d1: calm
    on d2: alarm 50% of the time, otherwise calm
    on d3: alarm
    """
    case = as_case(problem)
    goal = read_goal(
        case.goal,
        case.problem.classes,
        objective=objective,
        limits=limits,
        prior_range=prior_range,
        deterministic=deterministic,
        confidence=confidence,
        baseline=baseline,
        backend=backend,
        time_limit=time_limit,
    )
    return Solver(case.problem).solve(goal)


class Solver:
    """Solves one problem for goal after goal, reusing the prices and the work on the labels."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._learners: dict[bool, Learner] = {}
        self._duals: dict[object, list[Array]] = {}

    def solve(self, goal: Goal) -> Solution:
        baseline = None
        if goal.baseline is not None:
            rule = _as_rule(goal.baseline, self.problem, "baseline")
            baseline = evaluated(rule, self.problem, goal).value
        shape = (goal.objective, *(limit.rate for limit in goal.limits))
        past = self._duals.setdefault(shape, [])
        solution = self._solve(goal, _next_duals(past))
        if solution.duals is not None:
            past[:] = [*past[-1:], solution.duals]
        again = partial(_value_under, self.problem, goal) if _is_quick(self.problem) else None
        return replace(solution, baseline_value=baseline, value_under=again)

    def _solve(self, goal: Goal, start: Array | None) -> Solution:
        problem, source = self.problem, self.problem.source
        # Unless a gap asks that groups be treated differently, they are not.
        by_group = any(rate.gap for rate in goal.rates)
        if isinstance(source, Scores) and source.groups and not by_group:
            problem = problem.with_source(source.ungrouped())
        if problem.labelled:
            from lpdecide.learning.fit import Learner

            if by_group not in self._learners:
                self._learners[by_group] = Learner(problem)
            return self._learners[by_group].solve(goal)
        if goal.confidence is not None:
            raise InputError("confidence: a guarantee for new rows needs scores with labels")
        if isinstance(source, Scores):
            with one_blas_thread:
                return replace(solve_exact(problem, goal, start), notes=(_UNCHECKED,))
        if isinstance(source, Table):
            return solve_exact(problem, goal, start)
        from lpdecide.densities.solvers.solve import solve_densities

        return solve_densities(problem, goal, start)


def _is_quick(problem: Problem) -> bool:
    """Whether a summary may solve the problem a few more times."""
    source = problem.source
    if isinstance(source, Scores | Table):
        rows = source.rows if isinstance(source, Scores) else len(source.block)
        return rows * problem.payoff.table.size <= _QUICK_NUMBERS
    return len(problem.classes) == 2 or not hasattr(source, "features")


def _value_under(problem: Problem, goal: Goal, limits: tuple[Limit, ...]) -> float | None:
    try:
        return Solver(problem).solve(replace(goal, limits=limits, baseline=None)).value
    except LpdecideError:
        return None


def _next_duals(past: list[Array]) -> Array | None:
    """A guess that continues the last change, as the steps of a sweep do."""
    if not past:
        return None
    guess = 2 * past[-1] - past[0]
    return guess if (np.sign(guess) == np.sign(past[-1])).all() else past[-1]


def evaluate(
    rule: Any,
    problem: Problem | Case,
    objective: Objective | str | None = None,
    limits: Limits = None,
    *,
    prior_range: Mapping[Any, Any] | None = None,
) -> Evaluation:
    """The figures of any rule on a problem; on labelled scores, with 95% intervals.

    Parameters
    ----------
    rule : Rule, {measurement: action}, {measurement: {action: probability}}, or matrix
    problem : Problem or Case
    objective, limits, prior_range
        As for `solve`. By default those of the case, or else those that the rule was made for.

    Examples
    --------
    >>> problem = Problem.from_joint({"a": [0.5, 0.1], "b": [0.15, 0.25]})
    >>> evaluate({"d1": "a", "d2": "b"}, problem).value
    0.75
    """
    case = as_case(problem)
    rule = _as_rule(rule, case.problem, "rule")
    goal = case.goal if case is problem else rule.job.goal
    if goal.prior_range is not None and case is not problem:
        ranges = dict(zip(rule.classes, goal.prior_range.T, strict=True))
        goal = read_goal(goal, case.problem.classes, prior_range=ranges)
    settings = {"objective": objective, "limits": limits, "prior_range": prior_range}
    return evaluated(rule, case.problem, read_goal(goal, case.problem.classes, **settings))


def as_case(problem: Problem | Case) -> Case:
    if isinstance(problem, Problem):
        return Case(problem, Goal())
    if not isinstance(problem, Case):
        raise InputError(
            f"expected a Problem, not a {type(problem).__name__}; "
            "make one with Problem.from_... or read a case file with load_case"
        )
    return problem


def _as_rule(rule: Any, problem: Problem, place: str) -> Rule:
    return rule if isinstance(rule, Rule) else TableRule.written(rule, problem, place)
