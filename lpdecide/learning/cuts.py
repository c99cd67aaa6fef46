"""Thresholds that never draw: where the optimum would mix two actions on a run, cut the run."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from lpdecide import tolerances as tol
from lpdecide.core.block import Block
from lpdecide.core.steps import Steps
from lpdecide.learning.integer import pick_integer
from lpdecide.learning.thresholds import Curve, Thresholds
from lpdecide.lp.backends import Settings
from lpdecide.lp.outcome import NoRule
from lpdecide.lp.program import Program
from lpdecide.model.goal import Goal
from lpdecide.model.objectives import objective_value
from lpdecide.solvers.answer import Answer
from lpdecide.solvers.fractional import optimum
from lpdecide.util.arrays import Array, one_hot

_MOST_CUTS = 1_000


@dataclass(frozen=True, eq=False)
class _Span:
    """A group's scores from ``start`` to ``stop``: ``low`` before a cut, and ``high`` after."""

    group: int
    start: int
    stop: int
    low: int
    high: int


def without_draws(fitter: Thresholds, goal: Goal, relaxed: Answer) -> Answer:
    """With one group and two actions every threshold is tried, which proves the best of them."""
    priced, problem = relaxed.rule.priced, fitter.problem
    matrices = fitter.by_group(relaxed.rule.matrix)
    complete = len(matrices) == 1 and len(problem.actions) == 2
    spans = []
    for group, (curve, matrix) in enumerate(zip(fitter.curves, matrices, strict=True)):
        # High scores go to the action whose cost falls fastest as the second class gets likelier.
        slopes = [
            np.diff(table, axis=0)[0]
            for table in (problem.loss, np.broadcast_to(priced, problem.shape)[group])
        ]
        rank = np.argsort(np.lexsort(slopes))
        edges, used = curve.corners, np.argsort(-matrix, axis=1)[:, :2]
        used[matrix.max(axis=1) == 1, 1] = used[matrix.max(axis=1) == 1, 0]
        if complete:
            edges, used = edges[[0, -1]], np.array([[0, 1]])
        for start, stop, pair in zip(edges, edges[1:], used, strict=False):
            spans.append(_Span(group, start, stop, *sorted(pair, key=lambda a: -rank[a])))

    def solve(goal: Goal, program: Program, start: Array | None) -> Answer:
        steps, tally = _best_cuts(goal, program, fitter.curves, spans, complete)
        found = replace(relaxed, tally=tally, gap=0.0, proved=complete, prices=())
        return fitter.on_rows(goal, found, steps)

    answer = optimum(problem, goal, solve)
    if complete:
        return replace(answer, method="every threshold on the score")
    best, reached = (objective_value(problem, goal, one.tally) or 0.0 for one in (relaxed, answer))
    gap = abs(best - reached) + (relaxed.gap or 0.0)
    return replace(
        answer, gap=gap, proved=gap <= tol.OPTIMAL * abs(best), method="thresholds on the score"
    )


def _best_cuts(
    goal: Goal, program: Program, curves: list[Curve], spans: list[_Span], complete: bool
) -> tuple[list[Steps], Array]:
    mixed = [span for span in spans if span.low != span.high]
    most = max(20, _MOST_CUTS // len(mixed)) if len(mixed) > 1 else np.inf
    options = {span: np.array([span.stop]) for span in spans}
    for span in mixed:
        count = int(min(most, span.stop - span.start)) + 1
        options[span] = np.unique(np.linspace(span.start, span.stop, count).round().astype(int))

    def sides(span: _Span, cuts: Array) -> list[tuple[Block, int]]:
        weights = curves[span.group].weights[:, span.start : span.stop].T
        nothing, at = np.zeros((1, 2)), cuts - span.start
        below = np.vstack([nothing, weights.cumsum(axis=0)])[at]
        above = np.vstack([weights[::-1].cumsum(axis=0)[::-1], nothing])[at]
        rest = np.ones(len(cuts)), np.full(len(cuts), span.group)
        return [(Block(below, *rest), span.low), (Block(above, *rest), span.high)]

    def tally(chosen: list[_Span]) -> Array:
        total = np.zeros(program.shape)
        for span in chosen:
            for block, action in sides(span, options[span]):
                total[span.group, :, action] += block.x[0]
        return total

    def columns(span: _Span) -> sparse.csc_array:
        below, above = (
            program.columns(block, np.arange(len(block)), np.full(len(block), action))
            for block, action in sides(span, options[span])
        )
        return below + above

    sets = np.repeat(np.arange(len(mixed)), [len(options[span]) for span in mixed])
    constant = program.matrix @ tally([span for span in spans if span.low == span.high]).ravel()
    settings = Settings(goal.backend, time_limit=goal.time_limit)
    stacked = sparse.hstack([columns(span) for span in mixed], format="csc")
    weights = pick_integer(program, stacked, sets, settings, constant)
    if weights is None:
        raise NoRule(proved=complete)
    for index, span in enumerate(mixed):
        options[span] = options[span][weights[sets == index] > 0]

    pieces: list[list[tuple[int, int]]] = [[] for _ in curves]
    for span in spans:
        cut = options[span][0]
        if cut > span.start:
            pieces[span.group].append((span.start, span.low))
        if cut < span.stop:
            pieces[span.group].append((cut, span.high))
    steps = []
    for curve, own in zip(curves, pieces, strict=True):
        edges, actions = np.transpose(own)
        steps.append(curve.steps(edges, one_hot(actions, program.shape[2]).T))
    return steps, tally(spans)
