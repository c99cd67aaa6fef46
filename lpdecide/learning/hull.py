"""The exact rule on the fitted rows, for two classes and one score.

The runs between the corners of each stratum's ROC hull make a small table, whose LP is exact over
all mixtures of thresholds.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.errors import SolverError
from lpdecide.learning.correction import CorrectedRules
from lpdecide.learning.cutoff_family import ScoreCutoffs
from lpdecide.learning.plain import best_single
from lpdecide.learning.shapes import in_order
from lpdecide.lp.outcome import NoRule
from lpdecide.lp.program import Program
from lpdecide.model.goal import Goal
from lpdecide.model.measures import cap_of
from lpdecide.model.problem import Problem
from lpdecide.rules.forms import StepFunction
from lpdecide.solvers.answer import Answer
from lpdecide.solvers.exact import AllRules
from lpdecide.solvers.family import Family, Workspace
from lpdecide.solvers.formulation import formulate
from lpdecide.solvers.relaxation import bounded_by
from lpdecide.util.arrays import Array


class FittedCutoffs(Family):
    """Cut-offs that are judged on the fitted rows alone."""

    has_thresholds = True

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.problem)
        self.workspace, self.hull = workspace, ScoreCutoffs.on_hull(workspace)
        self.has_one_threshold = self.problem.shape == (1, 2, 2)

    @classmethod
    def of(cls, workspace: Workspace) -> FittedCutoffs:
        return cls(workspace)

    def fit(self, goal: Goal, start: Array | None = None) -> Answer:
        """The best mixture of thresholds, unless it draws and the goal forbids that."""
        mixture = best_mixture(self.problem, self.hull, goal)
        form = mixture.rule.form
        assert isinstance(form, StepFunction)
        if not (goal.deterministic and any((steps.matrix % 1).any() for steps in form.steps)):
            return mixture
        answer = super().fit(goal)
        if self.has_one_threshold:
            rule = replace(answer.rule, priced=mixture.rule.priced, charges=mixture.rule.charges)
            return replace(answer, rule=rule)
        return answer if mixture.gap is None else bounded_by(self.problem, goal, answer, mixture)

    def best(self, goal: Goal, program: Program, start: Array | None) -> Answer:
        """The best rule that never draws. Beyond one threshold, it is only the best found."""
        if self.has_one_threshold:
            return _best_threshold(self.hull, program)
        models = self.hull, ScoreCutoffs.of(self.workspace)
        return CorrectedRules(self.workspace, *models).best(goal, program, start)


def best_mixture(problem: Problem, hull: ScoreCutoffs, goal: Goal) -> Answer:
    """The best rule that may draw, checked by applying it to the rows."""
    answer = AllRules(problem, hull.block).fit(replace(goal, deterministic=False))
    parts = zip(
        hull.curves.each, hull.edges, hull.runs, hull.split(answer.rule.matrix), strict=True
    )
    steps = [curve.steps(edges, in_order(runs, matrix)) for curve, edges, runs, matrix in parts]
    absolute = tuple(x for x in goal.limits if not x.measure.is_parity and cap_of(x) == 0)
    ban = formulate(problem, Goal(limits=absolute)).ban if absolute else None
    rule = replace(hull.rule(steps, answer.rule.priced, ban), charges=answer.rule.charges)
    tally = rule.reader.tally(rule.form, problem)
    scale = np.abs(answer.tally).sum(axis=2, keepdims=True)
    if (np.abs(tally - answer.tally) > tol.TIE * scale).any():
        raise SolverError("the answer could not be certified (the thresholds miss the table)")
    return replace(answer, rule=rule, tally=tally, method="all mixtures of thresholds on the score")


def _best_threshold(hull: ScoreCutoffs, program: Program) -> Answer:
    """With one stratum and two actions every threshold is tried, either way round."""
    (curve,) = hull.curves.each
    nothing, count = np.zeros((1, 2)), len(curve.scores)
    below = np.vstack([nothing, curve.weights.T.cumsum(axis=0)])
    above = np.vstack([curve.weights.T[::-1].cumsum(axis=0)[::-1], nothing])
    tallies = np.concatenate([np.stack(pair, axis=2) for pair in ((below, above), (above, below))])
    best = best_single(program, tallies.reshape(-1, 4) @ program.matrix.T + program.offset)
    if best is None:
        raise NoRule
    turned, cut = divmod(best, count + 1)
    edges, matrix = np.array([0, cut, count]), np.eye(2)[:: -1 if turned else 1]
    steps = curve.steps(np.unique(edges), matrix[np.diff(edges) > 0])
    rule = hull.rule([steps], program.level(program.first_duals()).loss)
    method = "every threshold on the score"
    return Answer(tallies[best][None], 0.0, True, "enumerate", method, rule=rule, relaxed=True)
