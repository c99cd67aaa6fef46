"""Maximise the mean of the classes' F1 scores, by the Frank-Wolfe method.

The gradient of  sum_c n_c / m_c  is  sum_c (n_c - F_c m_c) / m_c,  a table like any other. Each
step maximises it under the limits, and moves the tally towards that rule as far as pays. The best
rule that a step found is returned. A sum of ratios is not concave, so nothing proves it the best.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.model.goal import Goal
from lpdecide.model.measures import right_actions
from lpdecide.model.problem import Problem
from lpdecide.model.quotient import quotients_of
from lpdecide.solvers.answer import Answer
from lpdecide.solvers.formulation import formulate
from lpdecide.solvers.fractional import with_witnesses
from lpdecide.solvers.reduction import Reduction, Subsolver

_MOST_STEPS = 30


def _applies(problem: Problem, goal: Goal) -> bool:
    return goal.objective.measure is not None and goal.objective.measure.kind == "macro_f1"


def _by_frank_wolfe(problem: Problem, goal: Goal, inner: Subsolver) -> Answer:
    assert goal.objective.measure is not None
    scores = quotients_of(problem, goal.objective.measure)
    right = right_actions(problem.classes, problem.actions)
    perfect = problem.mass[:, :, None] * np.resize(right, problem.shape[1:])

    def parts(tally: np.ndarray) -> np.ndarray:
        return np.array([[q.sums(q.numerator, tally)[0], q.denominators(tally)[0]] for q in scores])

    def value(sums: np.ndarray) -> float:
        return float(np.mean(sums[sums[:, 1] > 0, 0] / sums[sums[:, 1] > 0, 1]))

    now, found = parts(perfect), []
    for step in range(_MOST_STEPS):
        top, bottom = now[:, 0], np.where(now[:, 1] > 0, now[:, 1], np.inf)
        slopes = zip(scores, top / bottom, bottom, strict=True)
        loss = sum((f1 * q.denominator - q.numerator) / size for q, f1, size in slopes)
        program = formulate(problem, goal, [scores[0].spread(np.asarray(loss))])
        answer = inner.solve(goal, program, None)
        found.append((value(target := parts(answer.tally)), answer))
        moved = max((now + t * (target - now) for t in np.linspace(0, 1, 41)), key=value)
        if step and value(moved) <= value(now) + tol.OPTIMAL_INTEGRATED:
            break
        now = moved if step else target
    answer = with_witnesses(problem, goal, inner.solve, max(found, key=lambda pair: pair[0])[1])
    return replace(
        answer, gap=None, proved=False, method="Frank-Wolfe steps", prices=(), relaxed=True
    )


MACRO_F1 = Reduction(_applies, _by_frank_wolfe)
