"""The nearest limits that work, for a case whose limits clash."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

from lpdecide.api import Solver
from lpdecide.errors import InfeasibleError, LpdecideError
from lpdecide.model.binding import bind
from lpdecide.model.goal import Case, Goal
from lpdecide.model.measures import Limit
from lpdecide.results.figures import Clash
from lpdecide.results.solution import Solution

_MOST_REPAIRS = 4
_MOST_ROUNDS = 10


def repairs(case: Case, conflict: Sequence[Clash]) -> list[Solution]:
    """For each clashing limit, the solution once that one gives way as little as it must."""
    problem, goal = bind(case.problem, replace(case.goal, baseline=None))
    solver = Solver(problem)
    found = (_repaired(solver, goal, clash) for clash in conflict[:_MOST_REPAIRS])
    return list({solution.goal.limits: solution for solution in found if solution}.values())


def _repaired(solver: Solver, goal: Goal, clash: Clash) -> Solution | None:
    """Limits outside the clashing set may clash too, so each proposal is put to the solver."""
    for _ in range(_MOST_ROUNDS):
        if clash.reachable is None:
            return None
        looser = _loosened(clash.limit, clash.reachable)
        limits = tuple(looser if limit == clash.limit else limit for limit in goal.limits)
        goal = replace(goal, limits=limits)
        try:
            return solver.solve(goal)
        except InfeasibleError as error:
            clash = min(error.conflict, key=lambda c: (c.reachable is None, c.limit != looser))
        except LpdecideError:
            return None
    return None


def _loosened(limit: Limit, reachable: float) -> Limit:
    """The limit at four digits, rounded to the side that can be met."""
    rounding = ROUND_CEILING if limit.sense == "<=" else ROUND_FLOOR
    # The last digits are noise, unless they are all that the limit misses by.
    cleaned = f"{reachable:.12g}"
    exact = cleaned if limit.slack(float(cleaned)) < 0 else repr(reachable)
    bound = float(Context(4, rounding).create_decimal(exact))
    if not limit.measure.is_rate:
        return limit.at(bound)
    bound = min(max(bound, 0), 1)
    return Limit(
        limit.measure, limit.sense, bound, f"{limit.measure} {limit.sense} {100 * bound:.4g}%"
    )
