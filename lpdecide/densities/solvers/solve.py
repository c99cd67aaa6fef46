"""Solve a problem whose source is densities, by way of the solvers for tables and scores."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from lpdecide.densities.distributions.line import Line
from lpdecide.densities.distributions.normals import SAMPLING_ERROR, Normals
from lpdecide.densities.solvers.cells import PROVED, Cells
from lpdecide.densities.solvers.sampled import Sampled
from lpdecide.errors import SolverError
from lpdecide.lp.program import Program
from lpdecide.model.goal import Goal
from lpdecide.model.measures import objective_value
from lpdecide.model.problem import Problem
from lpdecide.results.solution import Solution
from lpdecide.rules.intervals import CountRule, IntervalRule
from lpdecide.rules.measured import MeasuredRule
from lpdecide.rules.normal import RatioRule
from lpdecide.solvers.answer import Answer, NoRule
from lpdecide.solvers.bayes import information
from lpdecide.solvers.conflict import explained
from lpdecide.solvers.formulation import formulate
from lpdecide.solvers.ratios import optimum
from lpdecide.solvers.solve import solution
from lpdecide.util.arrays import Array
from lpdecide.util.text import figure, printable

Grid = Cells | Sampled


def solve_densities(problem: Problem, goal: Goal, start: Array | None = None) -> Solution:
    """The best rule, with its figures taken from the densities themselves."""
    grid = _grid(problem)
    try:
        answer = _best(problem, grid, goal, start)
    except NoRule as error:
        if not error.proved:
            raise SolverError(
                "no rule that never draws and meets the limits was found, though one may exist; "
                "raise time_limit, or let the rule draw"
            ) from None
        raise explained(problem, goal, partial(_best, problem, grid)) from None
    rule, drawing = answer.rule, None
    assert isinstance(rule, MeasuredRule)
    if goal.deterministic:
        relaxed = _best(problem, grid, replace(goal, deterministic=False))
        drawing = objective_value(problem, goal, relaxed.tally)
    if isinstance(grid, Sampled):
        error_bound = grid.errors[rule]
    else:
        assert isinstance(rule, IntervalRule | RatioRule)
        error_bound = float(grid.line.error(rule.regions.cuts).max())
    return solution(
        problem,
        goal,
        answer,
        information=information(problem, answer.tally) if goal.is_plain_bayes else None,
        randomised_value=drawing,
        notes=_notes(grid, goal, error_bound),
        details={**rule.details(), "integration_error": error_bound},
    )


def _grid(problem: Problem) -> Grid:
    source = problem.source
    if isinstance(source, Line):
        kind = CountRule if source.counted else IntervalRule
        return Cells(source, lambda job, priced, regions: kind(job, priced, source, regions))
    assert isinstance(source, Normals)
    # With two classes the likelihood ratio says all that the features do, unless it is constant.
    if len(problem.classes) > 2 or source.specs[0] == source.specs[1]:
        return Sampled(source)
    line = source.ratio_line(source)
    return Cells(line, lambda job, priced, regions: RatioRule(job, priced, source, regions))


def _best(problem: Problem, grid: Grid, goal: Goal, start: Array | None = None) -> Answer:
    rate, solver = goal.objective.rate, partial(_solved, grid)
    if rate is None or not rate.is_ratio:
        return optimum(problem, goal, solver, start)
    try:
        answer = optimum(problem, goal, solver, start)
    except SolverError as error:
        raise SolverError(
            f"{error}; far out in a tail {printable(rate)} may improve for ever as the rule acts "
            "ever more rarely, so add a limit on how often it must act, such as on a recall"
        ) from None
    assert answer.gap is not None
    # A ratio's gap grows as its denominator shrinks, but no ratio goes beyond 0 or 1.
    value = objective_value(problem, goal, answer.tally) or 0.0
    gap = min(answer.gap, 1 - value if goal.objective.kind == "maximize" else value)
    allowed = SAMPLING_ERROR if isinstance(grid, Sampled) else PROVED
    return replace(answer, gap=gap, proved=gap <= allowed)


def _solved(grid: Grid, program: Program, start: Array | None) -> Answer:
    answer = _drawing(grid, program, start)
    rule = answer.rule
    if (
        program.goal.deterministic
        and isinstance(rule, CountRule)
        and (rule.regions.shares % 1).any()
    ):
        assert isinstance(grid, Cells)
        return grid.solve_whole(program, answer)
    return answer


def _drawing(grid: Grid, program: Program, start: Array | None) -> Answer:
    """Limits that clash on a grid may hold on the densities, so the clash is tested on those.

    The last limit is made as slack as the others allow. Either even that is not enough, which is
    the proof, or the grid has been refined on the way to where the limits can be met.
    """
    try:
        return grid.solve(program, start)
    except NoRule:
        # The grid has every edge of a support, so it is right about the caps of 0.
        sized = [at for at, term in enumerate(program.limits) if term.size]
        if not sized:
            raise
    last, limits = sized[-1], program.goal.limits
    term, others = program.limits[last], limits[:last] + limits[last + 1 :]
    table = term.rows.toarray().reshape(program.shape[1:])
    goal = replace(program.goal, limits=others, deterministic=False)
    slackest = _drawing(grid, formulate(program.problem, goal, [table]), None)
    doubt = slackest.gap or 0.0
    if isinstance(grid, Sampled):
        doubt += grid.errors[slackest.rule] * abs(table).max(axis=1).sum()
    if (table * slackest.tally).sum() - doubt > term.bound:
        raise NoRule
    try:
        return grid.solve(program, start)
    except NoRule:
        raise SolverError(
            "the limits are too near the edge of what is possible to tell whether a rule meets "
            "them; loosen one a little"
        ) from None


def _notes(grid: Grid, goal: Goal, error: float) -> tuple[str, ...]:
    if isinstance(grid, Sampled):
        margin = " Each limit is met by more than its own error." * bool(goal.limits)
        return (f"The rates are sampled, each to within {figure(error, 1)} (99% sure).{margin}",)
    return (f"The rates are integrated to within {figure(error, 1)}.",) if error else ()
