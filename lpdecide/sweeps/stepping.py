"""Solve at each bound of a limit."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from lpdecide.api import Solver
from lpdecide.errors import InfeasibleError, InputError, SolverError
from lpdecide.model.goal import Goal
from lpdecide.model.measures import Limit


@dataclass(frozen=True)
class Step:
    """The answer at one bound.

    Attributes
    ----------
    bound : float
    status : str
        ``optimal``, ``feasible``, ``infeasible`` or ``error``.
    value : float or None
        The objective.
    rate : float or None
        What the swept rate comes to under the rule.
    price : float or None
        How much the objective improves per unit by which the bound is loosened.
    message : str or None
        Why there is no rule.
    """

    bound: float
    status: str
    value: float | None = None
    rate: float | None = None
    price: float | None = None
    message: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """The step as ``lpdecide sweep --json`` prints it."""
        return {key: v for key, v in asdict(self).items() if key != "message" or v is not None}


def walk(solver: Solver, goal: Goal, limits: Sequence[Limit]) -> Iterator[Step]:
    """A step for each limit, loosest first.

    Each bound leaves fewer rules than the last. So after an infeasible step all are infeasible,
    and an optimal rule stays optimal while it meets the next bound.
    """
    step = None
    for limit in limits:
        if step is None:
            step = solved(solver, goal, limit)  # Bad input shows here, and stops the sweep.
        elif step.status == "infeasible":
            message = "no rule meets the limits, since none does at a looser bound"
            step = Step(limit.bound, "infeasible", message=message)
        elif step.status == "optimal" and step.rate is not None and limit.slack(step.rate) > 0:
            step = replace(step, bound=limit.bound)
        else:
            step = attempt(solver, goal, limit)
        yield step


def attempt(solver: Solver, goal: Goal, limit: Limit) -> Step:
    """As `solved`, for a bound that may be refused, such as one too tight to guarantee."""
    try:
        return solved(solver, goal, limit)
    except InputError as error:
        return Step(limit.bound, "error", message=str(error))


def solved(solver: Solver, goal: Goal, limit: Limit) -> Step:
    try:
        solution = solver.solve(replace(goal, limits=(*goal.limits, limit)), limit)
    except InfeasibleError as error:
        return Step(limit.bound, "infeasible", message=str(error))
    except SolverError as error:
        return Step(limit.bound, "error", message=str(error))
    # A limit with a * has parts. Its rate is that of the part with least slack; the prices add up.
    parts = [r for r in solution.limits if r.limit.origin == limit] or solution.limits[-1:]
    rate = min((r.value for r in parts if r.value is not None), key=limit.slack, default=None)
    prices = [result.price for result in parts]
    price = None if None in prices else sum(filter(None, prices), 0.0)
    return Step(limit.bound, solution.status, solution.value, rate, price)
