"""The exact rule for labelled scores of two classes with fixed gains.

Isotonic regression pools each group's scores into the runs that lie between corners of its ROC
curve's convex hull. Those runs make a small table, whose LP is exact over all mixtures of
thresholds.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.optimize import isotonic_regression, linprog

from lpdecide.core.block import Block
from lpdecide.errors import SolverError
from lpdecide.lp.certificate import meets_limits
from lpdecide.model.goal import Goal
from lpdecide.model.problem import Problem
from lpdecide.model.sample import Sample
from lpdecide.model.sources import Table
from lpdecide.rules.base import Job
from lpdecide.rules.steps import StepRule, Steps, rows_by_group, second_score
from lpdecide.solvers.answer import Answer
from lpdecide.solvers.formulation import formulate
from lpdecide.util.arrays import Array, frozen

_CALIBRATION_POINTS = 20


@dataclass(frozen=True, eq=False)
class Curve:
    """One group's distinct scores, ascending, with the weight of each class at each.

    ``corners`` holds the positions at which the pooled runs start, and then the length.
    """

    scores: Array
    weights: Array
    corners: Array

    @staticmethod
    def of(scores: Array, labels: Array, weights: Array | None) -> Curve:
        weight: Array | float
        if weights is None:
            # Positive floats sort as their bits do, and the label rides in a spare bit. That is
            # several times quicker than sorting positions.
            packed = np.sort((scores + 0.0).view(np.int64) << 1 | labels)
            scores, weight, second = (packed >> 1).view(float), 1.0, (packed & 1) * 1.0
        else:
            order = np.argsort(scores)
            scores, weight, second = scores[order], weights[order], (labels * weights)[order]
        by_class = np.stack([weight - second, second])
        # Scores that differ only in their last digits are one score: no threshold fits between.
        apart = np.diff(scores) > 1e-14 * scores[1:]
        if not apart.all():
            starts = np.flatnonzero(np.append(True, apart))
            scores, by_class = scores[starts], np.add.reduceat(by_class, starts, axis=1)
        total = by_class[0] + by_class[1]
        return Curve(
            scores, by_class, isotonic_regression(by_class[1] / total, weights=total).blocks
        )

    def runs(self, edges: Array) -> Array:
        """The class weights between neighbouring edges: (runs, 2)."""
        return np.add.reduceat(self.weights[:, : edges[-1]], edges[:-1], axis=1).T

    def in_order(self, shares: Array) -> Array:
        """Shares (runs, actions) with the same rates, in which a higher score never fares worse.

        Under a parity limit a whole group can tie, and the LP then picks runs here and there. A
        mixture of thresholds that lie close together does the same, and can be explained.
        """
        used = np.flatnonzero(shares.any(axis=0))
        rises = np.diff(shares[:, used[0]])
        if len(used) != 2 or (rises >= 0).all() or (rises <= 0).all():
            return shares
        runs = self.runs(self.corners)
        runs = runs / np.maximum(runs.sum(axis=0), 1e-300)
        above = np.vstack([runs[::-1].cumsum(axis=0)[::-1], [0, 0]])
        parts = np.vstack([above.T, np.ones(len(above))])
        for low, high in (used, used[::-1]):
            wanted = np.append(shares[:, high] @ runs, 1)
            found = linprog(above.sum(axis=1) ** 2, A_eq=parts, b_eq=wanted)
            if found.x is not None and np.abs(parts @ found.x - wanted).max() < 1e-13:
                taken = np.maximum(found.x, 0).cumsum()
                shares = np.zeros(shares.shape)
                shares[:, high] = taken[:-1] / taken[-1]
                shares[:, low] = 1 - shares[:, high]
                break
        return shares

    def steps(self, edges: Array, shares: Array) -> Steps:
        """The rule that gives each run between the edges its row of ``shares``."""
        changes = np.flatnonzero(np.diff(shares, axis=0).any(axis=1)) + 1
        thresholds = (self.scores[edges[changes] - 1] + self.scores[edges[changes]]) / 2
        count = len(self.corners)
        marks = self.corners[
            np.unique(np.linspace(0, count - 1, _CALIBRATION_POINTS + 1, dtype=int))
        ]
        runs = self.runs(marks)
        middles = [self.scores[(low + high) // 2] for low, high in pairwise(marks)]
        calibration = np.round([middles, runs[:, 1] / runs.sum(axis=1)], 6)
        return Steps(frozen(thresholds), frozen(shares[np.append(0, changes)]), frozen(calibration))


class Thresholds:
    """The work on one sample that any goal can share. ``table`` has a row for each pooled run."""

    def __init__(self, problem: Problem, sample: Sample) -> None:
        assert sample.labels is not None
        self.problem, self.sample, scores = problem, sample, second_score(sample)
        self.curves = [
            Curve.of(
                scores[rows],
                sample.labels[rows],
                None if sample.weights is None else sample.weights[rows],
            )
            for rows in rows_by_group(sample)
        ]
        runs = [curve.runs(curve.corners) for curve in self.curves]
        group = np.repeat(np.arange(len(runs)), [len(part) for part in runs])
        self.block = Block(np.vstack(runs), np.ones(len(group)), group)
        names = tuple(range(len(group)))
        self.table = problem.with_source(Table(names, self.block, problem.source.groups))

    def by_group(self, matrix: Array) -> list[Array]:
        return np.split(matrix, np.flatnonzero(np.diff(self.block.group_index)) + 1)

    def on_rows(self, goal: Goal, answer: Answer, steps: list[Steps]) -> Answer:
        """The table's answer as a rule for scores, checked by applying it to the rows."""
        rule = StepRule(Job.of(self.problem, goal), answer.rule.priced, tuple(steps))
        tally = rule.tally(self.problem)
        scale = np.abs(answer.tally).sum(axis=2, keepdims=True)
        agrees = (np.abs(tally - answer.tally) <= 1e-10 * scale).all()
        if not agrees or (goal.limits and not meets_limits(formulate(self.problem, goal), tally)):
            raise SolverError("the answer could not be certified (the thresholds miss the table)")
        method = "all mixtures of thresholds on the score"
        return replace(answer, rule=rule, tally=tally, method=method)
