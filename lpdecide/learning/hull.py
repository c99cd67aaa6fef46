"""The exact rule on the fitted rows, for two classes and one score.

The runs between the corners of each stratum's ROC hull make a small table, whose LP is exact over
all mixtures of thresholds.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.errors import SolverError
from lpdecide.learning.cutoff_family import Cutoffs
from lpdecide.learning.margins import cap_of
from lpdecide.learning.plain import best_single
from lpdecide.learning.shapes import in_order
from lpdecide.lp.outcome import NoRule
from lpdecide.lp.program import Program
from lpdecide.model.goal import Goal
from lpdecide.model.problem import Problem
from lpdecide.solvers.answer import Answer
from lpdecide.solvers.exact import best_on
from lpdecide.solvers.formulation import formulate
from lpdecide.util.arrays import Array


def best_mixture(problem: Problem, hull: Cutoffs, goal: Goal) -> Answer:
    """The best rule that may draw, checked by applying it to the rows."""
    answer = best_on(problem, hull.block, replace(goal, deterministic=False), None)
    parts = zip(
        hull.curves.each, hull.edges, hull.runs, hull.split(answer.rule.matrix), strict=True
    )
    steps = [curve.steps(edges, in_order(runs, matrix)) for curve, edges, runs, matrix in parts]
    absolute = tuple(x for x in goal.limits if not x.measure.is_parity and cap_of(x) == 0)
    ban = formulate(problem, Goal(limits=absolute)).ban if absolute else None
    rule = hull.rule(steps, answer.rule.priced, ban)
    tally = rule.reader.tally(rule.form, problem)
    scale = np.abs(answer.tally).sum(axis=2, keepdims=True)
    if (np.abs(tally - answer.tally) > tol.TIE * scale).any():
        raise SolverError("the answer could not be certified (the thresholds miss the table)")
    return replace(answer, rule=rule, tally=tally, method="all mixtures of thresholds on the score")


def best_threshold(hull: Cutoffs, goal: Goal, program: Program, start: Array | None) -> Answer:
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
