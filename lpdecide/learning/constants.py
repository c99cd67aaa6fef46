"""The family of rules that give every row the same action."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from lpdecide import tolerances as tol
from lpdecide.learning.candidates import MixableFamily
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
        mass, actions = self.problem.mass, len(self.problem.actions)
        tallies = sparse.kron(mass.reshape(-1, 1), sparse.eye_array(actions), "csr")
        activities = (program.matrix @ tallies).T.toarray() + program.offset
        allowed = np.flatnonzero(program.admits(activities, activities, tolerance=tol.TIE))
        for action in allowed[np.argsort(program.value(activities[allowed]), kind="stable")]:
            tally = self.problem.constant_tally(action)
            if program.meets(tally):
                rule, method = self.within.constant(int(action)), "one action for every row"
                return Answer(tally, None, False, "argmax", method, rule=rule, relaxed=True)
        raise NoRule(proved=False)
