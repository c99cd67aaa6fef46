"""The family that draws between one learned rule and the constant ones.

A constant action gives every group the same rate whatever the rows are. So following a rule on
only a share of the rows scales down its gaps, both what was counted and what is unknown.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import sparse

from lpdecide.learning.candidates import MixableFamily
from lpdecide.lp.backends import Settings
from lpdecide.lp.lexicographic import cleaned
from lpdecide.lp.master import solve_master
from lpdecide.lp.outcome import NoRule
from lpdecide.lp.program import Program
from lpdecide.model.goal import Goal
from lpdecide.model.measures import Limit, Measure
from lpdecide.solvers.answer import Answer
from lpdecide.solvers.family import Family, Workspace
from lpdecide.util.arrays import Array


class MixedWithConstants(Family):
    """The mixtures are written as rules of the family ``within``.

    ``widening`` has, for each parity measure, what to add to the learned rule's rate in each group.
    ``binding`` has the plain limits that it just met, each with how much looser its bound was then.
    A rule that never draws is the learned one or a constant.
    """

    def __init__(
        self,
        workspace: Workspace,
        within: MixableFamily,
        learned: Answer,
        widening: Mapping[Measure, Array],
        binding: Mapping[Limit, float],
    ) -> None:
        super().__init__(workspace.problem)
        self.within, self.learned, self.widening = within, learned, widening
        self.binding = binding

    def best(self, goal: Goal, program: Program, start: Array | None) -> Answer:
        problem, learned = self.problem, self.learned
        actions = range(len(problem.actions))
        rules = [learned.rule, *map(self.within.constant, actions)]
        if type(rules[0].form) is not type(rules[1].form):
            raise NoRule(proved=False)
        fixed = 0 if problem.fixed_tally is None else problem.fixed_tally
        constants = map(problem.decided.constant_tally, actions)
        tallies = np.array([learned.tally - fixed, *constants])
        columns = program.matrix @ tallies.reshape(len(rules), -1).T
        columns[:, 0] += self._allowance(goal, program, program.activity(tallies[0]))
        sets = np.zeros(len(rules), np.intp)
        settings, integer = Settings(goal.backend), goal.deterministic
        found = solve_master(program, sparse.csc_array(columns), sets, settings, integer=integer)
        if not found.feasible:
            raise NoRule(proved=False)
        weights = cleaned(found.weights[:, None])
        used = np.flatnonzero(weights)
        rule = rules[used[0]]
        if len(used) > 1:
            in_strata = np.tile(weights[used], problem.features.visible.strata)
            rule = self.within.mixed([rules[at] for at in used], in_strata)
        tally = np.tensordot(weights[:, 0], tallies, 1)
        prices = (None,) * len(goal.limits)
        return replace(learned, rule=rule, tally=tally, prices=prices, relaxed=True)

    def _allowance(self, goal: Goal, program: Program, activity: Array) -> Array:
        """What to add to the learned rule's counts, to stand for new rows.

        Where a plain limit binds, the room that it leaves is its margin, and is not to be spent.
        """
        parts = [np.zeros(len(program.objective))]
        for limit, (term, counts) in zip(
            goal.limits, list(program.split(activity))[1:], strict=True
        ):
            if limit.measure.is_parity:
                parts.append(self.widening.get(limit.measure, np.zeros(len(term))))
            elif limit in self.binding:
                room = term.bound + self.binding[limit] - float(term.value(counts))
                parts.append(np.full(len(term), max(room, 0)))
            else:
                parts.append(np.zeros(len(term)))
        return np.concatenate(parts)
