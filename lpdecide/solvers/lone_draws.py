"""Do without the draws that fall on lone rows.

To meet a limit exactly, an optimum shares out the one row that straddles it. New rows next to never
fall on such a tie, yet it would take a column of draws to run the rule in a database. So each such
tie is given the side that keeps the limits. A rule for new rows takes those sides. An exact rule,
or one whose guarantee was tested, stays as it is and keeps them for export.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from lpdecide.model.features import Features
from lpdecide.model.goal import FITTED, Goal
from lpdecide.model.measures import Limit
from lpdecide.model.objectives import objective_value
from lpdecide.model.problem import Problem
from lpdecide.model.quotient import Quotient
from lpdecide.model.ranges import at_worst_prior
from lpdecide.model.sample import Sample
from lpdecide.model.sources import Scores
from lpdecide.rules.parts import RuleParts
from lpdecide.rules.readers import ScoreReader
from lpdecide.rules.undrawn import Sides, Tie, rows_on_ties, ties_of, with_sides
from lpdecide.solvers.answer import Answer
from lpdecide.util.arrays import Array

# A tie has real mass if its rows are more than one and a tenth of the noise in a count.
_TIE_IN_ROOTS = 0.05
# Where changing one side at a time breaks a limit, up to this many choices are all tried.
_MOST_CHOICES = 256
# The search is left out where ties times limits times the tally's size is above this.
_MOST_WORK = 20_000_000

# For each tie, the tally of its rows.
Tallies = Mapping[Tie, Array]


def most_lone_rows(rows: float) -> float:
    """More of that many fitted rows than this, on one tie, are real mass."""
    return 1 + _TIE_IN_ROOTS * math.sqrt(rows)


def without_lone_draws(problem: Problem, goal: Goal, answer: Answer) -> Answer:
    rule, ties = answer.rule, ties_of(answer.rule.form)
    work = len(ties) * (1 + len(goal.limits)) * answer.tally.size
    if not (isinstance(problem.source, Scores) and 0 < work <= _MOST_WORK):
        return answer
    lone = _lone_ties(problem, goal, rule)
    is_for_new_rows = problem.is_learned and goal.confidence != FITTED
    may_change = is_for_new_rows and not goal.guarantee
    if not lone or not (may_change or len(lone) == len(ties)):
        return answer
    sides = _best_sides(problem, goal, answer.tally, lone, is_for_new_rows)
    if sides is None:
        return answer
    if not may_change:
        return replace(answer, rule=replace(rule, sides=sides))
    rule = replace(rule, form=with_sides(rule.form, sides))
    return replace(answer, rule=rule, tally=_tally_with(answer.tally, lone, sides))


def _lone_ties(problem: Problem, goal: Goal, rule: RuleParts) -> Tallies:
    source = problem.decided.source
    assert isinstance(source, Scores)
    parts, rows = source.total(partial(_on_ties, rule, problem.features), problem.features)
    counts: Counter[Tie] = Counter()
    tallies = {tie: np.zeros(problem.shape) for tie in ties_of(rule.form)}
    for tie, count, tally in parts:
        counts[tie] += count
        tallies[tie] += tally
    # Each limit may share out a row of its own, and all of them between the same actions.
    most = max(most_lone_rows(rows), len(goal.limits))
    return {tie: tally for tie, tally in tallies.items() if counts[tie] <= most}


def _on_ties(
    rule: RuleParts, features: Features, sample: Sample
) -> tuple[list[tuple[Tie, float, Array]], float]:
    """The number of rows on each tie, and their tally; and the number of all these rows."""
    assert isinstance(rule.reader, ScoreReader)
    found = []
    for tie, rows in rows_on_ties(rule.form, rule.reader, sample):
        if len(tied := sample[rows]):
            tally = features.truth(tied).tally(rule.shares(tied), features.strata)
            found.append((tie, _count(tied), tally))
    return found, _count(sample)


def _count(sample: Sample) -> float:
    return len(sample) if sample.counts is None else float(sample.counts.sum())


def _tally_with(tally: Array, lone: Tallies, sides: Sides) -> Array:
    tally = tally.copy()
    for tie, action in sides.items():
        tally -= lone[tie]
        tally[:, :, action] += lone[tie].sum(axis=2)
    return tally


def _best_sides(
    problem: Problem, goal: Goal, tally: Array, lone: Tallies, safest: bool
) -> Sides | None:
    """Of those that keep the limits, the ``safest`` or else the best. None if none is found."""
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

    sides: Sides = {}
    for tie in [*lone, *lone] if len(lone) > 1 else lone:
        sides = min(({**sides, tie: action} for action in tie.between), key=rank)
    if keeps_limits(sides):
        return sides
    if math.prod(len(tie.between) for tie in lone) > _MOST_CHOICES:
        return None
    choices = (dict(zip(lone, own, strict=True)) for own in product(*(t.between for t in lone)))
    return min(filter(keeps_limits, choices), key=rank, default=None)


def _excess(quotient: Quotient, limit: Limit, tally: Array) -> Callable[[Array], float]:
    """How far a tally near this one goes beyond the limit.

    Several groups often stand at each end of a gap, so that moving one alone changes nothing. They
    are therefore each held to a band, as wide as the limit allows, around where they stand now.
    """
    size = quotient.size(limit.bound) or quotient.scale
    if not limit.measure.is_parity:
        return lambda changed: -limit.slack(quotient.value(changed) or 0.0) / size
    values = np.nan_to_num(own := quotient.by_group(tally), nan=np.nanmax(own, initial=0))
    if limit.measure.kind == "gap":
        high = (values.max() + values.min() + limit.bound) / 2
        low = high - limit.bound
    else:
        low, high = limit.bound * values.max(), values.max()

    def outside(changed: Array) -> float:
        now = quotient.by_group(changed)
        return float(np.nansum(np.abs(now - now.clip(low, high)))) / size

    return outside
