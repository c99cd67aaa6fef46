"""Refuse a limit that has too few rows behind it to say anything of new ones."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.errors import InputError
from lpdecide.learning.margins import Margins, row_sizes
from lpdecide.model.dependence import needs_truth
from lpdecide.model.goal import Goal, Objective
from lpdecide.model.measures import Limit, cap_of
from lpdecide.model.problem import Problem
from lpdecide.model.quotient import Quotient, parts_of
from lpdecide.solvers.formulation import formulate
from lpdecide.util.arrays import Array
from lpdecide.util.text import listing, printable, quoted

LEAST_IN_GROUP = 30
_USE_FITTED = "set confidence: fitted to hold it on these rows alone"


def rows_behind(problem: Problem, limit: Limit, counts: Array) -> tuple[Quotient, Array, str]:
    """The rows that can count towards a measure in each of its groups, and their kind in words."""
    measure = limit.measure
    quotient = Quotient.of(problem, measure.changed(prior=(1,) * problem.features.classes))
    given = parts_of(measure.base, problem.classes, problem.payoff)[1].any(axis=1)
    names = listing(problem.classes[at] for at in np.flatnonzero(given)) if problem.classes else ""
    kind = "rows" if given.all() else f"rows of the class {names}"
    return quotient, np.bincount(quotient.group, counts[quotient.strata] @ given), kind


def _rows_needed(cap: float) -> int:
    """With no event among n rows, a threshold still has 1 / (n + 1) of new rows beyond it."""
    return math.ceil(1 / cap - 1 - tol.LIMIT / cap)


def require_rows(problem: Problem, goal: Goal) -> None:
    """One row more or less must not move a rate by more than its whole cap."""
    if not goal.limits:
        return
    source = problem.scores
    counts = labelled = source.counts(problem.features)
    if source.unlabelled and source.incomplete is not None:
        labelled = source.incomplete.counts(problem.features)
    for limit in goal.limits:
        is_imputed = labelled is not counts and needs_truth(problem, limit.measure)
        quotient, rows, kind = rows_behind(problem, limit, labelled if is_imputed else counts)
        kind = f"labelled {kind}" if is_imputed else kind
        cap = cap_of(limit)
        if len(rows) > 1 and rows.min() < LEAST_IN_GROUP * (1 - tol.LIMIT):
            raise InputError(
                f"{printable(limit)}: the group {quoted(quotient.names[rows.argmin()])} has "
                f"{rows.min():,.0f} {kind}, and a comparison on new rows needs {LEAST_IN_GROUP}; "
                f"bring more rows, merge groups, add min_rows={LEAST_IN_GROUP} to leave small "
                f"groups out, or {_USE_FITTED}"
            )
        if limit.measure.is_parity or not (limit.measure.is_rate and 0 < cap < 0.5 and rows.any()):
            continue
        needed = _rows_needed(cap)
        if rows[0] < needed and needs_truth(problem, limit.measure):
            raise InputError(
                f"{printable(limit)}: there are {rows[0]:,.0f} {kind} behind it, and it takes "
                f"{needed:,} to hold it on new rows; bring more rows, loosen it, or {_USE_FITTED}"
            )


def why_not_on_new_rows(problem: Problem, goal: Goal, furthest: Limit | None, fitted: Array) -> str:
    """Why no rule was found for new rows, where the one with the tally ``fitted`` holds on these.

    ``furthest`` is the limit that the search came least near to meeting.
    """
    sizes = row_sizes(problem)
    for limit in sorted(goal.limits, key=lambda other: other is not furthest):
        if not limit.measure.is_fractional or limit.measure.is_parity:
            continue
        alone = replace(goal, objective=Objective(), limits=(limit,))
        margins = Margins.of(problem, alone, formulate(problem, alone), sizes)
        held, event = (margins.denominators @ fitted.ravel())[-1], margins.event[-1]
        if held < margins.least_denominators[-1] * (1 - tol.LIMIT):
            return _too_few_behind(problem, limit, held / event)
    loosened = "a limit" if furthest is None else printable(furthest)
    return (
        "a rule meets the limits on these rows, but none was found that also leaves a margin for "
        f"new rows; bring more rows, loosen {loosened}, or set confidence: fitted"
    )


def _too_few_behind(problem: Problem, limit: Limit, rows: float) -> str:
    """``rows`` is a rule's denominator, in units of one row that counts against the limit."""
    cap, is_reweighted = cap_of(limit), problem.stated_prior is not None
    if (
        is_reweighted
        or problem.scores.is_weighted
        or problem.is_incomplete
        or limit.measure.base.weight
    ):
        kind, held, needed = "effective rows", f"{math.floor(10 * rows) / 10:,}", 1 / cap - 1
        unit = ", where one is the weight of a row that counts against it"
    else:
        kind, held, needed, unit = "rows", f"{round(rows):,}", _rows_needed(cap), ""
    return (
        f"too few {kind}: a rule that meets {printable(limit)} here has {held} behind it, and it "
        f"takes {round(needed, 1):,g} to hold it on new rows{unit}; bring more rows, loosen "
        f"{printable(limit)}, or {_USE_FITTED}"
    )
