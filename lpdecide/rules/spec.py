"""What a rule was made for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from lpdecide.errors import InputError
from lpdecide.model.features import Features
from lpdecide.model.goal import Goal
from lpdecide.model.payoff import Payoff
from lpdecide.model.problem import Problem
from lpdecide.util.arrays import Array
from lpdecide.util.tables import Names
from lpdecide.util.text import listing


@dataclass(frozen=True, eq=False)
class RuleSpec:
    """It is saved with the rule, so that new rows can be judged by it."""

    classes: Names
    payoff: Payoff
    features: Features
    goal: Goal
    prior: Array | None = None
    titles: Mapping[str, str] = field(default_factory=dict)

    @staticmethod
    def of(problem: Problem, goal: Goal) -> RuleSpec:
        asked = Goal(goal.objective, goal.limits, goal.prior_range)
        titles = getattr(problem.source, "titles", {})
        return RuleSpec(
            problem.classes, problem.payoff, problem.features, asked, problem.stated_prior, titles
        )

    @property
    def actions(self) -> Names:
        return self.payoff.actions

    @property
    def groups(self) -> Names:
        """The name of each stratum; none if there is just one."""
        return self.features.axes[0].values if self.features.axes else ()

    @property
    def shape(self) -> tuple[int, int, int]:
        """That of a table."""
        return self.features.strata, self.features.size, len(self.actions)


def same_names(ours: Names, theirs: Names, kind: str) -> list[int]:
    """The position of each of the rule's names among the problem's, which must be the same set."""
    position = {str(name): index for index, name in enumerate(theirs)}
    if set(position) != set(map(str, ours)):
        raise InputError(
            f"the rule has the {kind} {listing(ours)}, but the problem has {listing(theirs)}; "
            f"give the problem the same {kind}"
        )
    return [position[str(name)] for name in ours]
