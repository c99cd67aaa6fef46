"""A family of rules: given a program, it returns its best rule, that rule's tally and a bound.

A new family is one subclass of `Family`, and one line in `selection.family_for`. It need only solve
linear programs: `loops` reduces every goal to those. To learn from labels as well, subclass
`learning.candidates.ModelledFamily`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from lpdecide.model.goal import Goal
from lpdecide.model.problem import Problem
from lpdecide.solvers.answer import Answer
from lpdecide.util.arrays import Array

if TYPE_CHECKING:
    from lpdecide.lp.program import Program

_Built = TypeVar("_Built")


class Family(ABC):
    """A set of rules for one problem, with a way to search it.

    ``has_thresholds`` says that the rules read scores, and that a plain threshold on a score is as
    acceptable as any of them. Methods that are made for thresholds may then answer in its place.
    """

    has_thresholds: ClassVar[bool] = False

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @classmethod
    def of(cls, workspace: Workspace) -> Family:
        """The family on the workspace's problem. By default it is built once, for all goals."""
        return workspace.once(cls, workspace.problem)

    @abstractmethod
    def best(self, goal: Goal, program: Program, start: Array | None) -> Answer:
        """The family's best rule for a program, on the rows of `Problem.decided`.

        ``goal`` has the settings, and ``start`` is a guess at the duals. The answer's ``gap`` is
        None if there is no bound. Raises `NoRule` if no rule is found that meets the limits.
        """

    def fit(self, goal: Goal, start: Array | None = None) -> Answer:
        """The family's best rule for any goal, which may take several programs."""
        from lpdecide.solvers.loops import best_for  # It loads scipy, which Bayes does without.

        return best_for(self.problem, goal, self.best, start)


Picker = Callable[[Problem, Goal], type[Family]]


class Workspace:
    """One problem, with the work on it that families and goals share, such as a calibration."""

    def __init__(self, problem: Problem, pick: Picker) -> None:
        self.problem, self.pick = problem, pick
        self._built: dict[object, Any] = {}

    def once(self, build: Callable[..., _Built], *arguments: Any) -> _Built:
        """What ``build`` returned the first time. Later arguments are ignored."""
        if build not in self._built:
            self._built[build] = build(*arguments)
        return self._built[build]

    def family(self, goal: Goal) -> Family:
        return self.pick(self.problem, goal).of(self)

    def fit(self, goal: Goal, start: Array | None = None) -> Answer:
        return self.family(goal).fit(goal, start)
