"""The corners of the objective as a piecewise linear function of one bound."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.api import Solver
from lpdecide.errors import InputError, SolverError
from lpdecide.model.goal import Goal, Objective
from lpdecide.model.measures import EVERY, Limit
from lpdecide.model.problem import Problem
from lpdecide.model.ranges import is_ranged
from lpdecide.sweeps.stepping import Step, solved

MAX_BREAKPOINT_SOLVES = 2_000
_HALVINGS = 36


class Breakpoint(NamedTuple):
    """A corner of the curve, or one of its two ends."""

    bound: float
    value: float


class _Tangent(NamedTuple):
    """A point of the curve, with the slope of a line that touches it there."""

    bound: float
    value: float
    slope: float


def exact_curve(
    problem: Problem, goal: Goal, limit: Limit, steps: Sequence[Step]
) -> tuple[Breakpoint, ...]:
    """An LP's value is concave or convex in a bound, so it lies between chord and tangents.

    Where those differ, the solve at the tangents' crossing finds a corner or a new straight piece.
    """
    solver = Solver(problem)
    direction = goal.objective.sign(problem) * (1 if limit.sense == "<=" else -1)

    def tangent(step: Step) -> _Tangent:
        if step.value is None or step.price is None:
            raise SolverError(
                f"no breakpoints: at {limit.measure.shown(step.bound)}, {step.message}"
            )
        return _Tangent(step.bound, step.value, direction * step.price)

    points = {step.bound: tangent(step) for step in steps if step.status != "infeasible"}
    if not points:
        return ()
    if len(points) < len(steps):
        edge = _edge(solver, goal, limit, steps)
        points[edge] = tangent(solved(solver, goal, limit.at(edge)))
    values = [point.value for point in points.values()]
    tolerance = tol.TIE * np.ptp(values) + tol.SUMMED * np.abs(values).max()
    spans, known = list(pairwise(sorted(points.values()))), len(points)
    while spans:
        left, right = spans.pop()
        if (bound := _crossing(left, right, tolerance)) is not None:
            if len(points) - known == MAX_BREAKPOINT_SOLVES:
                raise InputError(
                    f"breakpoints: {MAX_BREAKPOINT_SOLVES:,} solves did not find them all; "
                    "sweep a narrower range"
                )
            middle = points[bound] = tangent(solved(solver, goal, limit.at(bound)))
            spans += [(left, middle), (middle, right)]
    return _corners(sorted(points.values()), tolerance)


def _edge(solver: Solver, goal: Goal, limit: Limit, steps: Sequence[Step]) -> float:
    """The tightest bound that a rule meets."""
    base = limit.measure.base
    if EVERY not in (base.name, base.other) and not is_ranged(solver.problem, goal, limit):
        extreme = Objective.of_limit(limit)
        return solver.solve(replace(goal, objective=extreme)).value or 0.0
    # No objective states the worst of several measures or priors, so bisect on the bound.
    tightest_first = steps if limit.sense == "<=" else steps[::-1]
    failed, met = next(
        (a.bound, b.bound) for a, b in pairwise(tightest_first) if b.value is not None
    )
    for _ in range(_HALVINGS):
        middle = (failed + met) / 2
        is_met = solved(solver, goal, limit.at(middle)).value is not None
        failed, met = (failed, middle) if is_met else (middle, met)
    return met


def _crossing(left: _Tangent, right: _Tangent, tolerance: float) -> float | None:
    """Where the tangents cross; None if the curve between the points is straight."""
    width, rise = right.bound - left.bound, right.value - left.value
    from_left, from_right = left.slope * width - rise, rise - right.slope * width
    if from_left * from_right <= 0 or min(abs(from_left), abs(from_right)) <= tolerance:
        return None
    bound = left.bound + width * from_right / (from_left + from_right)
    return bound if left.bound < bound < right.bound else None


def _corners(points: Sequence[_Tangent], tolerance: float) -> tuple[Breakpoint, ...]:
    kept: list[Breakpoint] = []
    for bound, value, _ in points:
        if len(kept) > 1:
            before, middle = kept[-2:]
            chord = np.interp(middle.bound, [before.bound, bound], [before.value, value])
            if abs(chord - middle.value) <= tolerance:
                kept.pop()
        if not kept or bound - kept[-1].bound > tol.DIFFERENCED * bound:
            kept.append(Breakpoint(bound, value))
    return tuple(kept)
