"""One limit on a share of rows, held by one threshold on the scores as they are given.

No label shapes these thresholds, so nearly every row can test them.
"""

from __future__ import annotations

import math

import numpy as np

from lpdecide.errors import SolverError
from lpdecide.learning.guarantees.bounds import Drawn
from lpdecide.learning.guarantees.setting import GuaranteeSetting, Refused, walk
from lpdecide.learning.margins import cap_of
from lpdecide.learning.plain import (
    PlainThresholds,
    ThresholdPath,
    ThresholdRules,
    charged,
    events_of,
    for_rate,
)
from lpdecide.learning.sampling import counts_of
from lpdecide.model.sample import Sample
from lpdecide.results.intervals import binomial_bounds
from lpdecide.solvers.answer import Answer
from lpdecide.solvers.formulation import formulate
from lpdecide.util.arrays import Array

# With this many rows behind the limit, some are better spent on calibration.
_ENOUGH_TO_CALIBRATE = 5_000
_GRID_SHARE, _MOST_THRESHOLDS, _STARTS = 0.1, 400, 3


def _events(setting: GuaranteeSetting) -> tuple[Array, Array]:
    """The harmful pairs of a class and an action, and those that they are counted among."""
    (limit,) = setting.goal.limits
    event, given = events_of(setting.problem, limit.measure)
    return event if limit.sense == "<=" else given & ~event, given


def rules_for(setting: GuaranteeSetting) -> ThresholdRules | None:
    problem, goal = setting.problem, setting.goal
    if len(goal.limits) != 1 or not setting.tests or problem.features.axes or problem.inputs.raw:
        return None
    (test,), objective = setting.tests, goal.objective.measure
    if not (problem.classes and test.is_binomial) or test.measure.kind == "f1":
        return None
    if objective is not None and not objective.is_linear:
        return None
    bad, given = _events(setting)
    plain = problem.stated_prior is None and not goal.objective.is_worst_case
    few = problem.class_mass @ given.any(axis=1) < _ENOUGH_TO_CALIBRATE
    if not (problem.table.shape == (2, 2) or (plain and few)):
        return None
    if test.measure.is_fractional:
        return for_rate(problem, test.measure, more=test.limit.sense == ">=")
    return charged(problem, goal, bad)


def along(setting: GuaranteeSetting, rules: ThresholdRules) -> Answer:
    is_ratio = setting.tests[0].measure.is_fractional
    return (_on_grid if is_ratio else _by_order_statistic)(setting, rules)


def _counted(
    setting: GuaranteeSetting, rules: ThresholdRules, rows: Sample
) -> tuple[ThresholdPath, Array, Array, Array]:
    """For each threshold: the harmful events, the rows that they are among, and the objective."""
    problem, counts = setting.problem, counts_of(rows)
    path = rules.path(problem.features.block(rows))
    bad, given = (path.totals(table[rows.labels].T * counts) for table in _events(setting))
    program = formulate(problem, setting.on_average([]))
    return path, bad, given, program.value(path.activities(program, problem.features.truth(rows)))


def _by_order_statistic(setting: GuaranteeSetting, rules: ThresholdRules) -> Answer:
    """Harmful events only grow as the charge falls, so the rules that pass come first."""
    (test,), rows, plain = setting.tests, setting.sample, PlainThresholds(setting.problem)
    path, bad, given, losses = _counted(setting, rules, rows)
    levels = np.unique(bad)
    passing = levels[binomial_bounds(levels, given[0], setting.risk)[1] <= cap_of(test.limit)]
    safe = np.flatnonzero(bad <= passing.max(initial=0))
    rule = plain.rule(path.choice(safe[losses[safe].argmin()]))
    drawn = Drawn.of(rows, rule.shares(rows), setting.random)
    if test.holds(ends := test.ends(drawn, drawn, setting.risk)):
        return setting.answer(rule, rows, "the boldest threshold that the order of the rows allows")
    if (answer := setting.diluted(plain, rule, [ends], rows)) is None:
        raise Refused(test.limit, test.worst(ends))
    return answer


def _on_grid(setting: GuaranteeSetting, rules: ThresholdRules) -> Answer:
    """A ratio need not grow as the threshold falls, and is ill measured on few rows.

    So a few rows fix a grid of thresholds, which is walked from several starts.
    """
    (test,), (first, rows) = setting.tests, setting.split(_GRID_SHARE)
    cap, more = cap_of(test.limit), counts_of(rows).sum() / counts_of(first).sum()
    pilot, pilot_bad, pilot_given, _ = _counted(setting, rules, first)
    picks = np.unique(np.linspace(1, len(pilot_bad) - 1, _MOST_THRESHOLDS).astype(int))
    path, *counted = _counted(setting, rules, rows)
    bad, given, losses = (totals[path.under(pilot.charges[picks])] for totals in counted)
    # The first start has a few more rows than a rule without events needs; the last about half of
    # what the limit seems to allow.
    least = 1.5 * math.log(_STARTS / setting.risk) / max(cap, 1e-9)
    allowed = more * pilot_given[pilot_bad <= cap * pilot_given].max()
    sizes = np.geomspace(least, max(4 * least, allowed / 2), _STARTS)
    starts = np.searchsorted(more * pilot_given[picks], sizes).clip(max=len(picks) - 1)

    def highest(at: int | slice, risk: float) -> Array:
        return binomial_bounds(bad[at], given[at], risk)[1]

    passed = walk(
        lambda at, risk: bool(highest(at, risk) <= cap), len(picks), starts.tolist(), setting.risk
    )
    if not passed:
        needed = float(highest(slice(None), setting.risk / _STARTS)[starts].min())
        raise Refused(test.limit, needed if test.limit.sense == "<=" else 1 - needed)
    best = min(passed, key=losses.__getitem__)
    rule = PlainThresholds(setting.problem).rule(pilot.choice(picks[best]))
    drawn = Drawn.of(rows, rule.shares(rows), setting.random)
    if not test.holds(test.ends(drawn, drawn, setting.risk)):
        raise SolverError("the answer could not be certified (the rule failed its own test)")
    return setting.answer(rule, rows, "ever bolder thresholds")
