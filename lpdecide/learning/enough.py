"""Refuse a limit that has too few rows behind it to say anything of new ones."""

from __future__ import annotations

import math

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.errors import InputError
from lpdecide.learning.margins import cap_of, needs_truth
from lpdecide.model.goal import Goal
from lpdecide.model.measures import Limit
from lpdecide.model.problem import Problem
from lpdecide.model.quotient import Quotient, parts_of
from lpdecide.util.arrays import Array
from lpdecide.util.text import listing, printable, quoted

LEAST_IN_GROUP = 30


def rows_behind(problem: Problem, limit: Limit, counts: Array) -> tuple[Quotient, Array, str]:
    """The rows that can count towards a measure in each of its groups, and their kind in words."""
    measure = limit.measure
    quotient = Quotient.of(problem, measure.changed(prior=(1,) * problem.features.classes))
    given = parts_of(measure.base, problem.classes, problem.payoff)[1].any(axis=1)
    names = listing(problem.classes[at] for at in np.flatnonzero(given)) if problem.classes else ""
    kind = "rows" if given.all() else f"rows of the class {names}"
    return quotient, np.bincount(quotient.group, counts[quotient.strata] @ given), kind


def require_rows(problem: Problem, goal: Goal) -> None:
    """One row more or less must not move a rate by more than its whole cap."""
    if not goal.limits:
        return
    counts = problem.scores.counts(problem.features)
    fitted = "set confidence: fitted to hold it on these rows alone"
    for limit in goal.limits:
        quotient, rows, kind = rows_behind(problem, limit, counts)
        cap = cap_of(limit)
        if len(rows) > 1 and rows.min() < LEAST_IN_GROUP * (1 - tol.LIMIT):
            raise InputError(
                f"{printable(limit)}: the group {quoted(quotient.names[rows.argmin()])} has "
                f"{rows.min():,.0f} {kind}, and a comparison on new rows needs {LEAST_IN_GROUP}; "
                f"bring more rows, merge groups, add min_rows={LEAST_IN_GROUP} to leave small "
                f"groups out, or {fitted}"
            )
        if limit.measure.is_parity or not (limit.measure.is_rate and 0 < cap < 0.5 and rows.any()):
            continue
        needed = math.ceil(1 / cap - 1 - tol.LIMIT / cap)
        if rows[0] < needed and needs_truth(problem, limit.measure):
            raise InputError(
                f"{printable(limit)}: there are {rows[0]:,.0f} {kind} behind it, and it takes "
                f"{needed:,} to hold it on new rows; bring more rows, loosen it, or {fitted}"
            )
