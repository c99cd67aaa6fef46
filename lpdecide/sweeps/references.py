"""The plain alternatives that a curve is read against."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, Literal, NamedTuple

from lpdecide.model.goal import Goal
from lpdecide.model.objectives import objective_value
from lpdecide.model.problem import Problem
from lpdecide.model.quotient import measure_value
from lpdecide.results.contrasts import same_spending
from lpdecide.results.evaluation import evaluated
from lpdecide.results.figures import constants_are_quick
from lpdecide.rules.baseline import Always, as_rule
from lpdecide.util.arrays import Array
from lpdecide.util.text import shown

_MOST_CONSTANTS = 4


class Reference(NamedTuple):
    """A rule that no bound changes: one ``action`` for every row, or the baseline.

    ``value`` is its objective, and ``rate`` what the swept measure comes to under it.
    """

    against: Literal["always", "baseline"]
    action: Hashable | None
    value: float
    rate: float | None

    @property
    def name(self) -> str:
        return f"always {shown(self.action)}" if self.against == "always" else "the baseline rule"

    def to_dict(self) -> dict[str, Any]:
        return self._asdict()


def references(problem: Problem, goal: Goal, baseline: Any) -> tuple[Reference, ...]:
    """For a bound problem, whose goal ends with the swept limit. Of many actions, the best few."""

    def of(against: Any, action: Hashable | None, tally: Array) -> list[Reference]:
        value, measure = objective_value(problem, goal, tally), goal.limits[-1].measure
        rate = measure_value(problem, measure, tally) if goal.limits[-1].origin is None else None
        return [] if value is None else [Reference(against, action, value, rate)]

    found = []
    if _is_payoff(goal) and constants_are_quick(problem, 0):
        for at, action in enumerate(problem.actions):
            found += of("always", action, problem.constant_tally(at))
        found.sort(key=lambda each: -goal.objective.sign(problem) * each.value)
        del found[_MOST_CONSTANTS:]
    if baseline is not None:
        rule = as_rule(baseline, problem, "baseline")
        found += of("baseline", None, evaluated(rule, problem, goal).tally)
    return tuple(found)


def untargeted(problem: Problem, goal: Goal, tally: Array) -> float | None:
    """The objective if what the rule spends went to rows at random."""
    if not (_is_payoff(goal) and problem.labelled):
        return None
    at_random = Always(same_spending(problem, goal, tally), problem.actions)
    return objective_value(problem, goal, at_random.tally_on(problem))


def _is_payoff(goal: Goal) -> bool:
    """Whether the objective is a gain or loss. Any constant action makes a rate 0 or 1."""
    measure = goal.objective.measure
    return measure is None or measure.kind in ("mean", "total", "net_benefit")
