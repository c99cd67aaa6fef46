"""Rules with a guarantee: the chance of returning one that breaks a limit on new rows is small.

Ever bolder rules are tested in a fixed order, on rows that did not shape them, until one fails. A
bad rule is returned only if the first bad one in the order passed the test of the limit that it
breaks. So the chance is at most 1 - confidence, however many rules and limits there are.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.errors import InputError, SolverError
from lpdecide.learning.enough import rows_behind
from lpdecide.learning.fit import Learner
from lpdecide.learning.guarantees import ranks, thresholds
from lpdecide.learning.guarantees.refits import along_refits
from lpdecide.learning.guarantees.setting import GuaranteeSetting, Refused
from lpdecide.learning.margins import cap_of
from lpdecide.learning.sampling import (
    MOST_HELD_ROWS,
    counts_of,
    is_too_large,
    on_some_rows,
)
from lpdecide.model.goal import Goal
from lpdecide.model.measures import Limit
from lpdecide.model.problem import Problem
from lpdecide.model.ranges import is_ranged
from lpdecide.solvers.answer import Answer
from lpdecide.solvers.formulation import formulate
from lpdecide.util.text import percent, printable

_MOST_LOOSENINGS = 6


def guaranteed(whole: Learner, goal: Goal) -> Answer:
    if is_too_large(whole.problem):
        some = whole.on(on_some_rows(whole.problem, MOST_HELD_ROWS))
        return replace(guaranteed(some, goal), tested=None)
    problem = whole.problem
    _refuse_uncovered(problem, goal)
    # Any fault in a limit is reported before the rows are split.
    formulate(problem, goal, [np.zeros(problem.shape)])
    try:
        answer = _attempt(whole, goal)
    except Refused as refusal:
        whole.prove_clash(goal)
        raise _refusal(whole, goal, refusal) from None
    return replace(answer, notes=(*answer.notes, *_too_few(problem, goal)))


def _refuse_uncovered(problem: Problem, goal: Goal) -> None:
    sample = problem.scores.sample()
    counts = counts_of(sample)
    if (counts % 1).any() or (
        sample.weights is not None
        and not np.allclose(sample.weights, counts, rtol=tol.SUMMED, atol=0)
    ):
        raise InputError(
            "confidence: the guarantee counts independent rows, so it does not cover weights; "
            "if each is a whole number of rows, give it as count"
        )
    for limit in goal.limits:
        if is_ranged(problem, goal, limit):
            raise InputError(
                f"confidence: the guarantee does not cover {printable(limit)} across a "
                "prior_range; limit rates given one class, or state one prior"
            )


def _attempt(whole: Learner, goal: Goal) -> Answer:
    setting = GuaranteeSetting(whole, goal)
    # Thresholds and ranks are among rows that all have a score.
    may_threshold = whole.has_thresholds(goal) and whole.problem.inputs.missing is None
    if may_threshold and (rules := thresholds.rules_for(setting)) is not None:
        return thresholds.along(setting, rules)
    try:
        by_ranks = may_threshold and ranks.applies(setting)
        return ranks.by_ranks(setting) if by_ranks else along_refits(setting)
    except Refused:
        if (answer := setting.diluted(whole.model(goal), None, [], setting.sample)) is None:
            raise
        return answer


def _too_few(problem: Problem, goal: Goal) -> list[str]:
    """The limits that even a rule without one harmful event could not pass, and what it takes."""
    assert goal.guarantee is not None
    counts, found = problem.scores.counts(problem.features), []
    for limit in goal.limits:
        if limit.measure.is_rate and not limit.measure.is_parity and 0 < cap_of(limit) < 1:
            _, (rows,), kind = rows_behind(problem, limit, counts)
            needed = math.ceil(math.log(1 - goal.guarantee) / math.log1p(-cap_of(limit)))
            if rows < needed:
                found.append(
                    f"To test {printable(limit)} takes at least {needed:,} {kind}, "
                    f"and there are {rows:,.0f}."
                )
    return found[:3]


def _refusal(whole: Learner, goal: Goal, first: Refused) -> SolverError:
    """Name the limit, and loosen limits until a rule passes."""
    limits, refusal = list(goal.limits), first
    remedy = "bring more rows, or loosen it"
    for _ in range(_MOST_LOOSENINGS):
        at = next((at for at, limit in enumerate(limits) if limit is refusal.limit), 0)
        limits[at] = _loosened(limits[at], refusal.needed)
        try:
            _attempt(whole, replace(goal, limits=tuple(limits)))
        except Refused as again:
            refusal = again
            continue
        changed = (
            printable(new) for new, old in zip(limits, goal.limits, strict=True) if new is not old
        )
        remedy = f"bring more rows, or ask for {' and '.join(changed)}, which can be guaranteed"
        break
    rows = whole.problem.scores.counts(whole.problem.features).sum()
    refused = (
        f"no rule was found that is guaranteed at {percent(goal.guarantee)} to meet "
        f"{printable(first.limit)} on these {rows:,.0f} rows; {remedy}."
    )
    return SolverError(" ".join([refused, *_too_few(whole.problem, goal)]))


def _loosened(limit: Limit, needed: float | None) -> Limit:
    """A little past what the nearest rule needed, in two digits."""
    is_rate, sign = limit.measure.is_rate, 1 if limit.sense == "<=" else -1
    size = max(cap_of(limit) if is_rate else abs(limit.bound), 0.01)
    step = max(size / 2 if needed is None else -1.1 * limit.slack(needed), size / 10)
    unit = 10.0 ** (math.floor(math.log10(size + step)) - 1)
    bound = float(f"{sign * math.ceil((sign * limit.bound + step) / unit) * unit:.12g}")
    bound = min(max(bound, 0), 1) if is_rate else bound
    written = f"{100 * bound:.10g}%" if is_rate else f"{bound:.12g}"
    return Limit(limit.measure, limit.sense, bound, f"{limit.measure} {limit.sense} {written}")
