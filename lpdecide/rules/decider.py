"""What can be judged on a problem: a solved or saved rule, or a baseline that a user states."""

from __future__ import annotations

from collections.abc import Callable

from lpdecide.model.problem import Problem
from lpdecide.model.sample import Sample
from lpdecide.model.sources import Scores
from lpdecide.rules.readers import tally_of
from lpdecide.util.arrays import Array

# Gives some rows the probability of each action: (actions, rows).
Shares = Callable[[Sample], Array]


class Decider:
    """Gives a problem's rows their actions, and says how."""

    def describe(self) -> list[str]:
        """What it does, in a few printable lines."""
        raise NotImplementedError

    def shares_on(self, problem: Problem) -> tuple[Scores, Shares]:
        """The problem's rows with the columns that it reads, and their shares of the actions."""
        raise NotImplementedError

    def counted_on(self, sample: Sample) -> Sample:
        """The rows with the truth that it is counted on."""
        return sample

    def tally_on(self, problem: Problem) -> Array:
        """Its tally on the problem's source, with the problem's actions."""
        return tally_of(*self.shares_on(problem), problem.features)
