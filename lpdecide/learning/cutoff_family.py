"""Rules of cut-offs on one score. Runs of scores make a small table, so each solve is quick."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from lpdecide.core.argmin import Level
from lpdecide.core.block import Block
from lpdecide.core.steps import Steps
from lpdecide.learning import shapes
from lpdecide.learning.candidates import Candidate, ModelledFamily, as_candidate, optimum_on
from lpdecide.learning.curves import SortedScores, SortedStrata
from lpdecide.learning.priced import PricedRules
from lpdecide.lp.program import Program
from lpdecide.model.goal import Goal
from lpdecide.model.sample import Sample
from lpdecide.rules.calibration import design, from_scores
from lpdecide.rules.forms import StepFunction
from lpdecide.rules.rule import Rule
from lpdecide.solvers.family import Workspace
from lpdecide.solvers.formulation import charges
from lpdecide.solvers.lone_draws import most_lone_rows
from lpdecide.util.arrays import Array

# Each class is cut into about this many runs, and into fewer where there are many strata.
_RUNS, _LEAST_RUNS, _ALL_RUNS = 50, 6, 1_000
_MOST_POINTS = 20_000
# Keeps the runs in order where the calibration is flat.
_TRACE = 1e-6


class ScoreCutoffs(ModelledFamily):
    """For each stratum: the ``edges`` of its runs, and their class weights in the model.

    ``calibrated`` is the calibration behind those weights, if it can flatter a rule.
    """

    has_thresholds = True

    def __init__(
        self,
        curves: SortedStrata,
        edges: Sequence[Array],
        runs: Sequence[Array],
        calibrated: PricedRules | None = None,
    ) -> None:
        super().__init__(curves.problem)
        self.curves, self.edges, self.runs, self.calibrated = curves, edges, runs, calibrated

    @classmethod
    def of(cls, workspace: Workspace) -> ScoreCutoffs:
        """With the calibrated scores as the model."""
        return workspace.once(_smooth, _sorted(workspace), PricedRules.of(workspace))

    @staticmethod
    def on_hull(workspace: Workspace) -> ScoreCutoffs:
        """With the labels themselves as the model, pooled by isotonic regression."""
        return workspace.once(_pooled, _sorted(workspace))

    def optimism(self, priced: Array) -> Array | None:
        return None if self.calibrated is None else self.calibrated.optimism(priced)

    @cached_property
    def block(self) -> Block:
        stratum = np.repeat(self.curves.strata, [len(runs) for runs in self.runs])
        return Block(np.vstack(self.runs), np.ones(len(stratum)), stratum)

    @cached_property
    def _frequencies(self) -> list[Array]:
        return list(map(SortedScores.frequencies, self.curves.each, self.edges, self.runs))

    def split(self, matrix: Array) -> list[Array]:
        return np.split(matrix, np.cumsum([len(runs) for runs in self.runs])[:-1])

    def rule(self, steps: Sequence[Steps], priced: Array, ban: Level | None = None) -> Rule:
        return self.curves.rule(steps, self._frequencies, priced, ban)

    def best(self, goal: Goal, program: Program, start: Array | None) -> Candidate:
        shares, proof = optimum_on(self.block, goal, program, start)
        assert isinstance(shares, np.ndarray)
        priced, steps, counted = program.level(proof.duals).loss, [], []
        unit = self.curves.rows_per_weight
        for curve, runs, matrix, table in zip(
            self.curves.each,
            self.runs,
            self.split(shares.T),
            priced[self.curves.strata],
            strict=True,
        ):
            # Low scores go to the action whose cost rises fastest as the second class gets
            # likelier.
            order = np.lexsort([loss[0] - loss[1] for loss in (self.problem.loss, table)])
            pieces = shapes.cut_inside_runs(runs.sum(axis=1), shapes.in_order(runs, matrix), order)
            least_tie = most_lone_rows(curve.below[-1] * unit) / unit
            if goal.deterministic:
                pieces, least_tie = shapes.without_draws(pieces, runs, order), np.inf
            edges, matrix = shapes.on_scores(pieces, curve.below, least_tie)
            steps.append(curve.steps(edges, matrix))
            counted.append(curve.runs(edges).T @ matrix)
        tally = np.zeros(program.shape)
        tally[self.curves.strata] = counted
        rule = replace(
            self.rule(steps, priced, program.ban), charges=charges(goal, program, proof.duals)
        )
        return as_candidate(goal, proof, rule, tally, proof.tally)

    def constant(self, action: int) -> Rule:
        always = Steps(np.empty(0), np.eye(len(self.problem.actions))[[action]])
        priced = np.broadcast_to(1 - always.matrix, self.problem.shape)
        return self.rule([always] * len(self.runs), priced)

    def mixed(self, rules: Sequence[Rule], weights: Array) -> Rule:
        forms, steps = [rule.form for rule in rules if isinstance(rule.form, StepFunction)], []
        for stratum, chances in enumerate(weights.T):
            parts = [form.steps[stratum] for form in forms]
            cuts = np.unique(np.concatenate([part.cuts for part in parts]))
            shares = np.tensordot(
                chances, [p.shares(np.append(cuts, np.inf), "left") for p in parts], 1
            )
            steps.append(Steps(cuts, (shares / shares.sum(axis=0)).T).merged())
        return replace(rules[weights.sum(axis=1).argmax()], form=StepFunction(tuple(steps), "left"))


def _sorted(workspace: Workspace) -> SortedStrata:
    return workspace.once(SortedStrata, workspace.problem.decided)


def _pooled(curves: SortedStrata) -> ScoreCutoffs:
    edges = [curve.corners() for curve in curves.each]
    return ScoreCutoffs(curves, edges, list(map(SortedScores.runs, curves.each, edges)))


def _smooth(curves: SortedStrata, priced: PricedRules) -> ScoreCutoffs:
    strata = range(len(curves.each))
    edges, runs = zip(*(_smooth_runs(curves, priced, at) for at in strata), strict=True)
    # The model of one stratum cannot flatter a threshold, since it keeps the scores in order.
    return ScoreCutoffs(curves, edges, runs, priced if len(edges) > 1 else None)


def _smooth_runs(curves: SortedStrata, priced: PricedRules, at: int) -> tuple[Array, Array]:
    """Runs that are narrow in each class's tails, and that end where the Bayes rule changes."""
    curve, problem, model = curves.each[at], curves.problem, priced.reader.calibration
    assert model is not None
    assert model.classes is not None
    # Among very many scores, the calibration is taken at the start of each stride.
    marks = np.unique(np.linspace(0, len(curve.scores), _MOST_POINTS).astype(int))
    points = curves.sign * curve.scores[marks[:-1]]
    raw = bool(problem.inputs.raw)
    sample = Sample(points[:, None] if raw else np.column_stack([1 - points, points]), raw=raw)
    position = np.unravel_index(curves.strata[at], problem.features.grid.shape)
    terms = design(model.inputs, sample)
    chances = model.classes.probabilities(terms, from_scores(model.inputs), position)
    rank = (curve.below[marks[:-1]] + curve.below[marks[1:]]) / 2 / curve.below[-1]
    chances = (1 - _TRACE) * chances + _TRACE * np.array([1 - rank, rank])
    weights = chances * np.diff(curve.below[marks])
    count = int(np.clip(_ALL_RUNS // len(curves.each), _LEAST_RUNS, _RUNS))
    levels = (1 - np.cos(np.linspace(0, np.pi, count + 1)[1:-1])) / 2
    starts = [np.searchsorted(mass.cumsum(), levels * mass.sum()) for mass in weights]
    bayes = (problem.features.weighted(problem.loss, problem.per_unit("")).T @ chances).argmin(
        axis=0
    )
    starts += [starts[0] + 1, starts[1] + 1] if len(points) < 4 * count else []
    kept = np.unique(np.concatenate([[0], *starts, np.flatnonzero(np.diff(bayes)) + 1]))
    kept = kept[kept < len(points)]
    return np.append(marks[kept], marks[-1]), np.add.reduceat(weights, kept, axis=1).T
