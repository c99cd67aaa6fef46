"""Learn a rule whose limits are counted on what it does not see: labels, or blind groups."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from lpdecide.errors import InputError, SolverError
from lpdecide.learning.candidates import ModelledFamily
from lpdecide.learning.correction import CorrectedRules
from lpdecide.learning.curves import has_one_score
from lpdecide.learning.cutoff_family import ScoreCutoffs
from lpdecide.learning.hull import best_mixture
from lpdecide.lp.outcome import NoRule
from lpdecide.model.goal import Goal
from lpdecide.model.measures import Limit
from lpdecide.model.problem import Problem
from lpdecide.solvers.answer import Answer, Unmet
from lpdecide.solvers.family import Workspace
from lpdecide.solvers.seen_limits import prove_seen_clash
from lpdecide.util.arrays import Array
from lpdecide.util.text import printable


class Learner:
    """Fits the picked family to one problem. Sorting and calibration are shared by all goals."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.problem = workspace, workspace.problem

    def on(self, problem: Problem) -> Learner:
        """The same learner for other rows."""
        return Learner(Workspace(problem, self.workspace.pick))

    def model(self, goal: Goal) -> ModelledFamily:
        """The family for a goal that is about new rows."""
        family = self.workspace.family(goal)
        assert isinstance(family, ModelledFamily)
        return family

    def has_thresholds(self, goal: Goal) -> bool:
        """`Family.has_thresholds`, without the work of building the family."""
        return self.workspace.pick(self.problem, goal).has_thresholds

    def fit(self, goal: Goal, start: Array | None = None) -> Answer:
        """On average, or on the fitted rows. Raises `NoRule` if no rule is found."""
        family = self.workspace.family(goal)
        if not isinstance(family, ModelledFamily):  # It searches the labels themselves.
            return family.fit(goal, start)
        if goal.backend == "enumerate":
            raise InputError(
                "enumeration learns from labels only with two classes and confidence: fitted; "
                "use another backend"
            )
        try:
            return CorrectedRules(self.workspace, family).fit(goal, start)
        except NoRule as error:
            if isinstance(error, Unmet) and (answer := self._without_action(goal, error.limit)):
                return answer
            self.prove_clash(goal)
            raise

    def _without_action(self, goal: Goal, limit: Limit | None) -> Answer | None:
        """Under ``precision(*)``, a class that cannot be made precise enough is never assigned."""
        if limit is None or limit.origin is None or limit.measure.kind != "precision":
            return None
        rate = limit.measure.base
        if sum(other.origin is limit.origin for other in goal.limits) < 2:
            return None
        action = rate.name if rate.other is None else rate.other
        never = replace(rate, kind="share", name=action, other=None, weight=None) <= 0
        limits = tuple(never if other is limit else other for other in goal.limits)
        with suppress(NoRule):
            answer = self.fit(replace(goal, limits=limits))
            prices = tuple(
                None if x is never else p for x, p in zip(limits, answer.prices, strict=False)
            )
            note = (
                f"No rule was found to meet {printable(limit)}, except by never taking that action."
            )
            return replace(answer, prices=prices, notes=(note, *answer.notes))
        return None

    def prove_clash(self, goal: Goal) -> None:
        """Raises a proved `NoRule` if no rule can meet the limits even on these rows."""
        problem = self.problem
        if not self.has_thresholds(goal):
            return
        with suppress(SolverError):
            if has_one_score(problem):
                best_mixture(problem, ScoreCutoffs.on_hull(self.workspace), goal)
            else:
                prove_seen_clash(problem, goal)
