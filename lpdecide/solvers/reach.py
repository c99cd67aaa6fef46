"""What each linear limit of a clash could reach, from one set of duals for them all.

This only spares `conflict` some solves. Whatever it leaves open is solved there in the usual way.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from lpdecide.lp.backends import Settings
from lpdecide.lp.elastic import Elastic, compromise
from lpdecide.lp.outcome import Proof
from lpdecide.lp.program import Program
from lpdecide.lp.screening import sample_of
from lpdecide.model.goal import Goal, Objective
from lpdecide.model.problem import Problem
from lpdecide.model.sources import NUMBERS_IN_MEMORY
from lpdecide.solvers.formulation import Written, formulate
from lpdecide.util.arrays import Array

_FEWEST_ROWS, _FEWEST_LIMITS = 1_000, 4
# A sample of this many rows for each limit gives first duals, and shows most needless limits.
_SAMPLED_PER_LIMIT = 200


class Reach:
    """Limits are named by their positions in the goal, and must be linear."""

    def __init__(self, problem: Problem, goal: Goal) -> None:
        self.problem, self.goal = problem, goal
        self.block = problem.features.block(problem.scores.sample()).distinct()
        self.written: Written = {}

    @staticmethod
    def of(problem: Problem, goal: Goal) -> Reach | None:
        """None where the rows are so few that a solve is quick, or too many to hold."""
        source = problem.source
        if not (source.has_columns and source.rows >= _FEWEST_ROWS):
            return None
        if source.rows * max(problem.table.shape) > NUMBERS_IN_MEMORY:
            return None
        if problem.is_learned or problem.fixed_tally is not None:
            return None
        if goal.deterministic or goal.backend == "enumerate" or len(goal.limits) < _FEWEST_LIMITS:
            return None
        return Reach(problem, goal)

    def _program(self, at: int, subset: Sequence[int]) -> Program:
        """For the best value of one limit's measure, under these limits."""
        limits = tuple(self.goal.limits[other] for other in subset)
        goal = replace(self.goal, objective=Objective.of_limit(self.goal.limits[at]), limits=limits)
        return formulate(self.problem, goal, written=self.written)

    def witness(self, subset: Sequence[int]) -> Array:
        """The tally of a rule that may well meet these limits."""
        return compromise(self._program(subset[0], subset), self.block)

    def explored(
        self, kept: list[int], begin: Callable[[], None]
    ) -> tuple[list[int], dict[int, Proof]]:
        """Some of these limits that still clash, and for each its optimum with the others kept.

        ``begin`` is called before each solve, and may raise to end the work.
        """
        problem, guess, size = self.problem, None, _SAMPLED_PER_LIMIT * len(kept)
        if len(self.block) > 2 * size:
            rows = problem.scores.for_lp(problem.features, problem.mass)
            sample = sample_of(rows, problem.features.classes, size)
            if (rough := Elastic.of(self._program(kept[0], kept), sample)) is not None:
                kept, guess = self._needed(kept, rough)
        while len(kept) >= _FEWEST_LIMITS:
            begin()
            if (elastic := Elastic.of(self._program(kept[0], kept), self.block, guess)) is None:
                break
            needed, guess = self._needed(kept, elastic)
            if needed == kept:
                return kept, self._optima(kept, elastic, begin)
            kept = needed
        return kept, {}

    def _needed(self, kept: list[int], elastic: Elastic) -> tuple[list[int], Array]:
        """The limits that are not proved needless, and their duals."""
        needless = elastic.needless(self.block)
        return np.delete(kept, needless).tolist(), np.delete(elastic.duals, needless)

    def _optima(
        self, kept: list[int], elastic: Elastic, begin: Callable[[], None]
    ) -> dict[int, Proof]:
        goal, found = self.goal, {}
        settings = Settings(goal.backend, time_limit=goal.time_limit)
        for position, at in enumerate(kept):
            begin()
            program = self._program(at, [other for other in kept if other != at])
            if (proof := elastic.optimum(position, program, settings)) is not None:
                found[at] = proof
        return found
