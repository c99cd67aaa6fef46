"""Trace the objective as the bound of one limit moves."""

from __future__ import annotations

import numbers
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.api import Limits, Solver, as_case
from lpdecide.errors import InfeasibleError, InputError, SolverError
from lpdecide.model.goal import Case, Goal, Objective, read_goal
from lpdecide.model.grammar import split_limit
from lpdecide.model.measures import Limit
from lpdecide.model.problem import Problem
from lpdecide.model.sources import Table
from lpdecide.results import summary
from lpdecide.util import notebook
from lpdecide.util.progress import tracked
from lpdecide.util.text import figure, parse_number, percent, printable, quoted

DEFAULT_STEPS = 21
MAX_STEPS = 10_000
MAX_BREAKPOINT_SOLVES = 2_000
_MOST_LINES = 25


@dataclass(frozen=True)
class Step:
    """The answer at one bound.

    Attributes
    ----------
    bound : float
    status : str
        ``optimal``, ``feasible``, ``infeasible`` or ``error``.
    value : float or None
        The objective.
    rate : float or None
        What the swept rate comes to under the rule.
    price : float or None
        How much the objective improves per unit by which the bound is loosened.
    message : str or None
        Why there is no rule.
    """

    bound: float
    status: str
    value: float | None = None
    rate: float | None = None
    price: float | None = None
    message: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """The step as ``lpdecide sweep --json`` prints it."""
        return {key: v for key, v in asdict(self).items() if key != "message" or v is not None}


class Breakpoint(NamedTuple):
    """A corner of the curve, or one of its two ends."""

    bound: float
    value: float


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """The objective at each bound of one limit. ``print`` it for a table.

    Attributes
    ----------
    problem : Problem
    goal : Goal
        What is asked beside the swept limit.
    limit : Limit
        The swept limit, at its loosest.
    steps : tuple of Step
        In ascending order of the bound.
    chosen : Step or None
        The answer at the case's own bound on the swept rate, if it has one.
    """

    problem: Problem
    goal: Goal
    limit: Limit
    steps: tuple[Step, ...]
    chosen: Step | None = None

    @property
    def bounds(self) -> list[float]:
        return [step.bound for step in self.steps]

    @property
    def values(self) -> list[float | None]:
        """The objective at each bound; None where there is no rule."""
        return [step.value for step in self.steps]

    @cached_property
    def breakpoints(self) -> tuple[Breakpoint, ...] | None:
        """The exact curve of a table: straight lines join these points, in ascending order.

        The first and last are the ends of the feasible part of the range. They are found when
        first read. None unless the curve is piecewise linear, which takes a table, a rule that
        may draw, and no ratio as the swept rate or the objective.
        """
        rates = (self.limit.measure, self.goal.objective.measure)
        curved = any(rate is not None and rate.is_fractional for rate in rates)
        if curved or self.goal.deterministic or not isinstance(self.problem.source, Table):
            return None
        return _breakpoints(self)

    @property
    def objective_name(self) -> str:
        """Such as "expected loss", or the rate."""
        return summary.objective_name(self)

    def figure(self, value: float | None) -> str:
        """A value of the objective, for people."""
        return summary.objective_figure(self, value)

    def columns(self) -> notebook.Columns:
        names = ("bound", "status", "value", "rate", "price")
        return {name: [getattr(step, name) for step in self.steps] for name in names}

    def to_frame(self) -> Any:
        """A row for each step: its bound, status, value, rate and price."""
        return notebook.frame(self.columns())

    def lines(self) -> list[str]:
        """A table of evenly spaced steps, with the chosen one among them."""
        picks = np.linspace(0, len(self.steps) - 1, min(len(self.steps), _MOST_LINES)).round()
        listed = {self.steps[int(at)].bound: self.steps[int(at)] for at in picks}
        if self.chosen:
            listed[self.chosen.bound] = self.chosen
        verb = "adds" if self.goal.objective.sign(self.problem) > 0 else "saves"
        limit, name = (
            f"{printable(self.limit.measure)} {self.limit.sense}",
            self.objective_name,
        )
        table = [[limit, name, "rate", f"at the margin, {verb} per point", "status", ""]]
        table += [self._cells(listed[bound]) for bound in sorted(listed)]
        lines = [line.rstrip() for line in summary.aligned(table)]
        if len(picks) < len(self.steps):
            lines.append(f"{len(picks)} of {len(self.steps):,} steps (--json has them all)")
        # The loosest step without a rule says the most: those past it fail for the same reason.
        for status in ("infeasible", "error"):
            if failed := [step for step in self.steps if step.status == status]:
                step = failed[-1 if self.limit.sense == "<=" else 0]
                lines += ["", *f"At {percent(step.bound)}, {step.message}".splitlines()]
        return lines

    def _cells(self, step: Step) -> list[str]:
        figures = ["-"] * 3
        if step.message is None:
            figures[:2] = self.figure(step.value), percent(step.rate)
        if step.price is not None:
            in_points = self.goal.objective.measure is not None
            figures[2] = (
                f"{figure(step.price, 3)} points" if in_points else figure(step.price / 100, 3)
            )
        return [
            percent(step.bound),
            *figures,
            step.status,
            "<- chosen" if step is self.chosen else "",
        ]

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def __repr__(self) -> str:
        low, high = percent(self.steps[0].bound), percent(self.steps[-1].bound)
        swept = f"{printable(self.limit.measure)} {self.limit.sense} {low}..{high}"
        return f"<Sweep: {self.objective_name} for {swept}, {len(self.steps):,} steps>"

    def _repr_html_(self) -> str:
        return notebook.html_text(self.lines())


def sweep(
    problem: Problem | Case,
    limit: str,
    steps: int = DEFAULT_STEPS,
    *,
    objective: Objective | str | None = None,
    limits: Limits = None,
    prior_range: Mapping[Any, Any] | None = None,
    deterministic: bool | None = None,
    confidence: float | str | None = None,
    backend: str | None = None,
    time_limit: float | None = None,
) -> Sweep:
    """Solve a problem at evenly spaced bounds of one limit.

    Parameters
    ----------
    problem : Problem or Case
    limit : str
        ``RATE <= LOW..HIGH`` or ``RATE >= LOW..HIGH``. It takes the place of any other limit on
        the same rate in the same direction, and that one marks the chosen point.
    steps : int
        The number of bounds, both ends included.
    objective, limits, prior_range, deterministic, confidence, backend, time_limit
        As for `solve`.

    Raises
    ------
    InputError
        For bad input. A step that is infeasible or fails is marked, and the rest go on.

    Examples
    --------
    >>> problem = Problem.from_likelihood({"calm": [0.7, 0.2, 0.1], "alarm": [0.1, 0.3, 0.6]})
    >>> roc = sweep(problem, "false_alarm(alarm) <= 0..1", objective="maximize recall(alarm)")
    >>> [(round(bound, 9), round(value, 9)) for bound, value in roc.breakpoints]
    [(0.0, 0.0), (0.1, 0.6), (0.3, 0.9), (1.0, 1.0)]
    """
    case = as_case(problem)
    goal = read_goal(
        replace(case.goal, baseline=None),
        case.problem.classes,
        objective=objective,
        limits=limits,
        prior_range=prior_range,
        deterministic=deterministic,
        confidence=confidence,
        backend=backend,
        time_limit=time_limit,
    )
    swept = _loosest_first(limit, steps)
    same = [_same(case.problem, swept[0], other) for other in goal.limits]
    own = [other for other, is_same in zip(goal.limits, same, strict=True) if is_same]
    others = [other for other, is_same in zip(goal.limits, same, strict=True) if not is_same]
    goal, solver = replace(goal, limits=tuple(others)), Solver(case.problem)
    found = {
        step.bound: step for step in tracked(_walk(solver, goal, swept), len(swept), "Sweeping")
    }
    chosen = None
    if own:
        tightest = min(own, key=lambda other: other.slack(0))
        chosen = found.get(tightest.bound) or _attempt(solver, goal, tightest)
    return Sweep(case.problem, goal, swept[0], tuple(found[at] for at in sorted(found)), chosen)


def _loosest_first(text: str, steps: int) -> list[Limit]:
    if not isinstance(steps, numbers.Integral) or not 2 <= steps <= MAX_STEPS:
        raise InputError(f"steps: give a whole number from 2 to {MAX_STEPS:,}, not {quoted(steps)}")
    place = quoted(text, 120)
    rate, sense, span = split_limit(str(text))
    if span.count("..") != 1 or "..." in span:
        raise InputError(
            f"{place}: give a range to sweep, such as {printable(rate)} {sense} 0..20%"
        )
    low, high = (Limit(rate, sense, parse_number(end, place)) for end in span.split(".."))
    if not low.bound < high.bound:
        raise InputError(
            f"{place}: the range runs from {percent(low.bound)} to {percent(high.bound)}; "
            "put the lower end first, and give each end its own % sign"
        )
    # Rounding makes the bounds those that a person would type: 0.3, not 0.30000000000000004.
    inner = (float(f"{at:.15g}") for at in np.linspace(low.bound, high.bound, steps)[1:-1])
    limits = [low, *map(low.at, inner), high]
    return limits[::-1] if sense == "<=" else limits


def _same(problem: Problem, one: Limit, two: Limit) -> bool:
    """Whether two limits bound the same events from the same side, whatever they call them."""
    ours, theirs = [
        limit.measure.base.events(problem.classes, problem.actions) for limit in (one, two)
    ]
    return (one.sense, one.measure.is_parity) == (
        two.sense,
        two.measure.is_parity,
    ) and np.array_equal(ours, theirs)


def _walk(solver: Solver, goal: Goal, limits: Sequence[Limit]) -> Iterator[Step]:
    """Each bound leaves fewer rules than the one before, so a proof often settles the next."""
    step = None
    for limit in limits:
        if step is None:
            step = _solved(solver, goal, limit)  # Bad input shows here, and stops the sweep.
        elif step.status == "infeasible":
            message = "no rule meets the limits, since none does at a looser bound"
            step = Step(limit.bound, "infeasible", message=message)
        elif step.status == "optimal" and step.rate is not None and limit.slack(step.rate) > 0:
            step = replace(step, bound=limit.bound)
        else:
            step = _attempt(solver, goal, limit)
        yield step


def _attempt(solver: Solver, goal: Goal, limit: Limit) -> Step:
    """As `_solved`, for a bound that may be refused, such as one too tight to guarantee."""
    try:
        return _solved(solver, goal, limit)
    except InputError as error:
        return Step(limit.bound, "error", message=str(error))


def _solved(solver: Solver, goal: Goal, limit: Limit) -> Step:
    try:
        solution = solver.solve(replace(goal, limits=(*goal.limits, limit)))
    except InfeasibleError as error:
        return Step(limit.bound, "infeasible", message=str(error))
    except SolverError as error:
        return Step(limit.bound, "error", message=str(error))
    result = solution.limits[-1]
    return Step(limit.bound, solution.status, solution.value, result.value, result.price)


class _Tangent(NamedTuple):
    """A point of the curve, with the slope of a line that touches it there."""

    bound: float
    value: float
    slope: float


def _breakpoints(result: Sweep) -> tuple[Breakpoint, ...]:
    """An LP's value is concave or convex in a bound, so it lies between chord and tangents.

    Where those differ, the solve at the tangents' crossing finds a corner or a new straight piece.
    """
    limit, goal, solver = result.limit, result.goal, Solver(result.problem)
    direction = goal.objective.sign(result.problem) * (1 if limit.sense == "<=" else -1)

    def tangent(step: Step) -> _Tangent:
        if step.value is None or step.price is None:
            raise SolverError(f"no breakpoints: at {percent(step.bound)}, {step.message}")
        return _Tangent(step.bound, step.value, direction * step.price)

    points = {step.bound: tangent(step) for step in result.steps if step.status != "infeasible"}
    if not points:
        return ()
    if len(points) < len(result.steps):
        extreme = Objective("minimize" if limit.sense == "<=" else "maximize", limit.measure)
        edge = solver.solve(replace(goal, objective=extreme)).value
        assert edge is not None
        points[edge] = tangent(_solved(solver, goal, limit.at(edge)))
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
            middle = points[bound] = tangent(_solved(solver, goal, limit.at(bound)))
            spans += [(left, middle), (middle, right)]
    return _corners(sorted(points.values()), tolerance)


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
