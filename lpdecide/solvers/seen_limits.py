"""Limits on what a rule sees, such as capacities and budgets, taken apart from any objective.

Whether they clash, and what each could reach, does not depend on labels or on a model of them. So
the exact core can tell, on all the rows. If only the number of rows that get each action matters,
the rows of a stratum can be summed into one, and a rule that draws does all that any rule could.
"""

from __future__ import annotations

import numpy as np

from lpdecide.core.block import Block
from lpdecide.model.dependence import needs_only_shares, needs_truth
from lpdecide.model.goal import Goal, Objective
from lpdecide.model.measures import Limit
from lpdecide.model.problem import Problem
from lpdecide.solvers.exact import AllRules, rows_of


def stand_in(problem: Problem, goal: Goal) -> AllRules | None:
    """Rules that give the goal's measures just the values that the problem's own rules can.

    They say nothing of any other measure, since they may see the labels. None if there are no such.
    """
    if not problem.source.has_columns or goal.deterministic or goal.prior_range is not None:
        return None
    if all(needs_only_shares(problem, measure) for measure in goal.measures):
        mass = problem.decided.mass
        strata = np.arange(len(mass)) if len(mass) > 1 else None
        return AllRules(problem, Block(mass, np.ones(len(mass)), strata))
    if problem.is_learned and not any(needs_truth(problem, x) for x in goal.measures):
        return AllRules(problem, rows_of(problem.decided))
    return None


def prove_seen_clash(problem: Problem, goal: Goal) -> None:
    """Raises a proved `NoRule` if the limits clash that need nothing unseen."""

    def is_seen(limit: Limit) -> bool:
        return needs_only_shares(problem, limit.measure) or not needs_truth(problem, limit.measure)

    seen = Goal(Objective(), tuple(filter(is_seen, goal.limits)), backend=goal.backend)
    if seen.limits and (rules := stand_in(problem, seen)) is not None:
        rules.fit(seen)
