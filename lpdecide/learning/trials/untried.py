"""Keep a rule from taking an action where the log next to never did: it is one more cap of 0."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lpdecide.errors import SolverError
from lpdecide.lp.outcome import NoRule
from lpdecide.model.completion import UNTRIED
from lpdecide.model.features import Quantity
from lpdecide.model.goal import Goal
from lpdecide.model.measures import Mean
from lpdecide.model.problem import Problem
from lpdecide.solvers.answer import Answer, Unmet
from lpdecide.util.arrays import frozen
from lpdecide.util.text import listing

NEVER_UNTRIED = Mean("mean", UNTRIED) <= 0


def with_untried(problem: Problem) -> Problem:
    """With the quantity that marks untried actions, and the features to count it."""
    completion = problem.scores.completion
    if completion is None or not completion.untried:
        return problem
    each = np.eye(len(problem.actions))
    untried: Quantity = {(name,): frozen(each[[at]]) for at, name in completion.untried.items()}
    factors = tuple(dict.fromkeys([*problem.features.factors, *untried]))
    return replace(
        problem,
        payoff=replace(problem.payoff, untried=untried),
        features=replace(problem.features, factors=factors),
    )


def among_tried(problem: Problem, goal: Goal, fit: Callable[[Goal], Answer]) -> Answer:
    """What ``fit`` gives under that cap. The answer speaks only of the goal's own limits."""
    if problem.payoff.untried is None:
        return fit(goal)
    try:
        answer = fit(replace(goal, limits=(*goal.limits, NEVER_UNTRIED)))
    except NoRule as error:
        if error.proved:
            fit(goal)  # It raises if the limits clash in any case.
        elif not (isinstance(error, Unmet) and error.limit is NEVER_UNTRIED):
            raise
        barred = [problem.actions[int(table.argmax())] for table in problem.payoff.untried.values()]
        raise SolverError(
            f"no rule was found that meets the limits without giving {listing(barred)} to rows "
            "that had next to no chance of it in the log, where its value is unknown; loosen the "
            "limits, or try it on such rows first"
        ) from None
    return replace(answer, prices=answer.prices[: len(goal.limits)])
