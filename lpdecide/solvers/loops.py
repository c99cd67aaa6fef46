"""Reduce any goal to linear programs, by a chain of reductions.

A new measure that takes more than one program is a file with a `Reduction`, and a place in the
chain.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from lpdecide.lp.outcome import NoRule
from lpdecide.lp.program import Program
from lpdecide.model.goal import Goal
from lpdecide.model.problem import Problem
from lpdecide.solvers.answer import Answer
from lpdecide.solvers.formulation import formulate
from lpdecide.solvers.fractional import FRACTIONAL
from lpdecide.solvers.frank_wolfe import FRANK_WOLFE
from lpdecide.solvers.prior_range import PRIOR_RANGE
from lpdecide.solvers.reduction import Solve, Subsolver
from lpdecide.solvers.scan import SCAN
from lpdecide.util.arrays import Array

# The first that applies takes the goal. Each leaves goals that only those after it apply to.
_CHAIN = (PRIOR_RANGE, SCAN, FRANK_WOLFE, FRACTIONAL)


def best_for(problem: Problem, goal: Goal, solve: Solve, start: Array | None = None) -> Answer:
    """The best rule for any goal. Raises `NoRule` if none is found.

    ``solve`` sees only the rows of `Problem.decided`.
    """
    if problem.fixed_tally is not None:
        solve = partial(_beside_fixed, problem.fixed_tally, solve)
    return _reduced(problem, solve, goal, start)


def _reduced(problem: Problem, solve: Solve, goal: Goal, start: Array | None = None) -> Answer:
    for reduction in _CHAIN:
        if reduction.applies(problem, goal):
            inner = Subsolver(partial(_reduced, problem, solve), solve, start)
            return reduction.best(problem, goal, inner)
    return solve(goal, formulate(problem, goal), start)


def _beside_fixed(
    fixed: Array, solve: Solve, goal: Goal, program: Program, start: Array | None
) -> Answer:
    """Rows whose action is fixed add a constant to each activity."""
    if program.ban is not None and (program.ban.loss * fixed).any():
        raise NoRule
    rest = program.shifted(program.matrix @ fixed.ravel())
    answer = solve(goal, replace(rest, meets=lambda tally: program.meets(tally + fixed)), start)
    return replace(answer, tally=answer.tally + fixed)
