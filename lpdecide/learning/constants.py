"""The family of rules that give every row the same action."""

from __future__ import annotations

import numpy as np

from lpdecide.learning.candidates import MixableFamily
from lpdecide.learning.plain import best_single
from lpdecide.lp.outcome import NoRule
from lpdecide.lp.program import Program
from lpdecide.model.goal import Goal
from lpdecide.solvers.answer import Answer
from lpdecide.solvers.family import Family
from lpdecide.util.arrays import Array


class ConstantRules(Family):
    """Each is written as a rule of the family ``within``, so that it has that family's form."""

    def __init__(self, within: MixableFamily) -> None:
        super().__init__(within.problem)
        self.within = within

    def best(self, goal: Goal, program: Program, start: Array | None) -> Answer:
        problem = self.problem
        tallies = [problem.mass[:, :, None] * taken for taken in np.eye(len(problem.actions))]
        action = best_single(program, np.array(list(map(program.activity, tallies))))
        if action is None or not program.meets(tallies[action]):
            raise NoRule(proved=False)
        rule, method = self.within.constant(action), "one action for every row"
        return Answer(tallies[action], None, False, "argmax", method, rule=rule, relaxed=True)
