"""Bound a rule that a heuristic found by the optimum of an easier goal."""

from __future__ import annotations

from dataclasses import replace

from lpdecide.lp.outcome import is_proved
from lpdecide.model.goal import Goal
from lpdecide.model.objectives import objective_value
from lpdecide.model.problem import Problem
from lpdecide.solvers.answer import Answer


def bounded_by(problem: Problem, goal: Goal, answer: Answer, relaxation: Answer) -> Answer:
    """The answer with its gap. It is proved optimal if it does as well as a proved relaxation."""
    bound = objective_value(problem, goal, relaxation.tally) or 0.0
    value = objective_value(problem, goal, answer.tally) or 0.0
    shortfall = abs(bound - value)
    gap = None if relaxation.gap is None else shortfall + relaxation.gap
    return replace(answer, gap=gap, proved=relaxation.proved and is_proved(shortfall, abs(bound)))
