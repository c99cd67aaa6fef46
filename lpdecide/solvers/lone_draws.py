"""Do without the draws that fall on lone rows.

To meet a limit exactly, an optimum shares out the one row that straddles it. New rows next to never
fall on such a tie, yet it would take a column of draws to run the rule in a database. So each such
tie is given the side that keeps the limits. A rule for new rows takes those sides. An exact rule,
or one whose guarantee was tested, stays as it is and keeps them for export.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from lpdecide.model.features import Features
from lpdecide.model.goal import FITTED, Goal
from lpdecide.model.measures import Limit
from lpdecide.model.objectives import objective_value
from lpdecide.model.problem import Problem
from lpdecide.model.quotient import Quotient
from lpdecide.model.ranges import at_worst_prior
from lpdecide.model.sample import Sample
from lpdecide.rules.parts import RuleParts
from lpdecide.rules.readers import ScoreReader
from lpdecide.rules.undrawn import Sides, Tie, rows_on_ties, ties_of, with_sides
from lpdecide.solvers.answer import Answer
from lpdecide.util.arrays import Array

# A tie has real mass if it holds more than one row plus this share of the square root of all the
# rows, which is a tenth of the largest standard error of a count.
_TIE_IN_ROOTS = 0.05
# Where changing one side at a time breaks a limit, up to this many choices are all tried.
_MOST_CHOICES = 256
# The search is left out where ties times limits times the tally's size is above this.
_MOST_WORK = 20_000_000
# A tie with more rows than this in one run is not searched for repeats, but taken to have some.
_MOST_COMPARED = 100

# For each tie, the tally of its rows.
Tallies = Mapping[Tie, Array]


def most_lone_rows(rows: float) -> float:
    """The most rows, of that many fitted ones, that can fall on one tie by chance."""
    return 1 + _TIE_IN_ROOTS * math.sqrt(rows)


def without_lone_draws(problem: Problem, goal: Goal, answer: Answer) -> Answer:
    work = len(ties_of(answer.rule.form)) * (1 + len(goal.limits)) * answer.tally.size
    if not (problem.source.has_columns and 0 < work <= _MOST_WORK):
        return answer
    lone, repeated = _lone_ties(problem, goal, answer.rule)
    if _is_for_new_rows(problem, goal) and not goal.guarantee:
        # A row that came twice will come again, so the rule itself keeps that draw.
        once = {tie: tally for tie, tally in lone.items() if tie not in repeated}
        if sides := _best_sides(problem, goal, answer.tally, once):
            rule = replace(answer.rule, form=with_sides(answer.rule.form, sides))
            answer = replace(answer, rule=rule, tally=_tally_with(answer.tally, once, sides))
            lone = {tie: tally for tie, tally in lone.items() if tie in repeated}
    if set(lone) != set(ties_of(answer.rule.form)):
        return answer
    sides = _best_sides(problem, goal, answer.tally, lone)
    return replace(answer, rule=replace(answer.rule, sides=sides))


def _is_for_new_rows(problem: Problem, goal: Goal) -> bool:
    return problem.is_learned and goal.confidence != FITTED


def _lone_ties(problem: Problem, goal: Goal, rule: RuleParts) -> tuple[Tallies, set[Tie]]:
    """The ties that have no real mass, and those of them on which some row is repeated."""
    source = problem.decided.scores
    parts, rows = source.total(partial(_on_ties, rule, problem.features), problem.features)
    # Each limit may share out a row of its own, and all of them between the same actions.
    most = max(most_lone_rows(rows), len(goal.limits))
    lone, repeated = {}, set()
    for tie in ties_of(rule.form):
        on_tie = [part for part in parts if part.tie == tie]
        if (count := sum(part.rows for part in on_tie)) <= most:
            lone[tie] = sum((part.tally for part in on_tie), np.zeros(problem.shape))
            if len({row for part in on_tie for row in part.fingerprints}) < count:
                repeated.add(tie)
    return lone, repeated


class _Tied(NamedTuple):
    """The rows of one run that fall on a tie."""

    tie: Tie
    rows: float
    tally: Array
    fingerprints: list[int]


def _on_ties(rule: RuleParts, features: Features, sample: Sample) -> tuple[list[_Tied], float]:
    """The rows on each tie, and the number of all these rows."""
    assert isinstance(rule.reader, ScoreReader)
    found = []
    for tie, rows in rows_on_ties(rule.form, rule.reader, sample):
        if len(tied := sample[rows]):
            tally = features.truth(tied).tally(rule.shares(tied), features.strata)
            prints = features.visible.unweighted(tied[:_MOST_COMPARED]).fingerprints()
            found.append(_Tied(tie, _count(tied), tally, prints.tolist()))
    return found, _count(sample)


def _count(sample: Sample) -> float:
    return len(sample) if sample.counts is None else float(sample.counts.sum())


def _tally_with(tally: Array, lone: Tallies, sides: Sides) -> Array:
    tally = tally.copy()
    for tie, action in sides.items():
        tally -= lone[tie]
        tally[:, :, action] += lone[tie].sum(axis=2)
    return tally


def _best_sides(problem: Problem, goal: Goal, tally: Array, lone: Tallies) -> Sides | None:
    """The best that keep the limits, or for new rows the safest. None if none is found."""
    if not lone:
        return None
    safest = _is_for_new_rows(problem, goal)
    limits = [at_worst_prior(problem, goal, limit, tally) for limit in goal.limits]
    excesses = [_excess(Quotient.of(problem, limit.measure), limit, tally) for limit in limits]

    def rank(sides: Sides) -> tuple[float, float, float]:
        changed = _tally_with(tally, lone, sides)
        over = np.array([excess(changed) for excess in excesses])
        value = objective_value(problem, goal, changed)
        loss = math.inf if value is None else -goal.objective.sign(problem) * value
        return np.maximum(over, 0).sum(), over.sum() if safest else 0, loss

    def keeps_limits(sides: Sides) -> bool:
        changed = _tally_with(tally, lone, sides)
        worst = (at_worst_prior(problem, goal, limit, changed) for limit in goal.limits)
        return all(Quotient.of(problem, x.measure).meets(x, changed) for x in worst)

    # One tie at a time, and then each again now that the others have their sides.
    sides: Sides = {}
    for tie in [*lone, *lone] if len(lone) > 1 else lone:
        sides = min(({**sides, tie: action} for action in tie.between), key=rank)
    if keeps_limits(sides):
        return sides
    if math.prod(len(tie.between) for tie in lone) > _MOST_CHOICES:
        return None
    choices = (dict(zip(lone, sides, strict=True)) for sides in product(*(t.between for t in lone)))
    return min(filter(keeps_limits, choices), key=rank, default=None)


def _excess(quotient: Quotient, limit: Limit, tally: Array) -> Callable[[Array], float]:
    """How far a tally near this one goes beyond the limit.

    Several groups often stand at each end of a gap, so that moving one alone changes nothing. They
    are therefore each held to a band, as wide as the limit allows, around where they stand now.
    """
    size = quotient.size(limit.bound) or quotient.scale
    if not limit.measure.is_parity:
        return lambda changed: -limit.slack(quotient.value(changed) or 0.0) / size
    values = quotient.by_group(tally)
    if not len(values := values[~np.isnan(values)]):
        return lambda changed: 0.0
    if limit.measure.kind == "gap":
        high = (values.max() + values.min() + limit.bound) / 2
        low = high - limit.bound
    else:
        low, high = limit.bound * values.max(), values.max()

    def outside(changed: Array) -> float:
        now = quotient.by_group(changed)
        return float(np.nansum(np.abs(now - now.clip(low, high)))) / size

    return outside
