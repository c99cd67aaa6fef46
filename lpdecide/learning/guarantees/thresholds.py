"""Limits on shares of rows, held by one threshold on the scores as they are given.

No label shapes these thresholds, so nearly every row can test them. Each limit passes some of the
thresholds, and the best one that all of them pass is returned.

A rate among fixed rows, such as a miss rate, only rises or only falls along the thresholds, and so
does its bound. If any threshold that breaks it passes, then so does the one at which it truly
starts to break, which no row has chosen. That takes one test's risk. The rates that rise share that
risk, since only the first of them to break matters, and so do those that fall. Each ratio, such as
a precision, takes a risk of its own. The whole risk is divided evenly among these.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from functools import cached_property

import numpy as np

from lpdecide.errors import SolverError
from lpdecide.learning.guarantees.bounds import Drawn, LimitBounds
from lpdecide.learning.guarantees.setting import GuaranteeSetting, Refused, walk
from lpdecide.learning.guarantees.threshold_grid import ThresholdGrid
from lpdecide.learning.margins import cap_of
from lpdecide.learning.plain import PlainThresholds, ThresholdRules, charged, events_of, for_rate
from lpdecide.learning.sampling import counts_of
from lpdecide.model.sample import Sample
from lpdecide.results.intervals import binomial_bounds
from lpdecide.rules.rule import Rule
from lpdecide.solvers.answer import Answer
from lpdecide.solvers.formulation import formulate
from lpdecide.util.arrays import Array

# With this many rows behind the limit, some are better spent on calibration.
_ENOUGH_TO_CALIBRATE = 5_000
_GRID_SHARE, _MOST_THRESHOLDS, _STARTS = 0.1, 400, 3


def _events(test: LimitBounds) -> tuple[Array, Array]:
    """The harmful pairs of a class and an action, and those that they are counted among."""
    event, given = events_of(test.problem, test.limit.measure)
    return event if test.limit.sense == "<=" else given & ~event, given


def rules_for(setting: GuaranteeSetting) -> ThresholdRules | None:
    """The thresholds that serve every limit, if there are any."""
    problem, tests, objective = setting.problem, setting.tests, setting.goal.objective.measure
    if not (tests and problem.classes) or problem.features.axes or problem.inputs.raw:
        return None
    if len(tests) < len(setting.every) or (objective is not None and not objective.is_linear):
        return None
    if problem.table.shape != (2, 2):
        plain = problem.stated_prior is None and not setting.goal.objective.is_worst_case
        few = problem.class_mass @ tests[0].given.any(axis=1) < _ENOUGH_TO_CALIBRATE
        if not (len(tests) == 1 and plain and few):
            return None
    # A ratio is walked along its own thresholds. A rate among all classes may not order the rows.
    ranked = sorted(tests, key=lambda test: (not test.measure.is_fractional, test.pools_classes))
    each = [_rules_of(setting, test) for test in ranked]
    return None if any(rules is None for rules in each) else each[0]


def _rules_of(setting: GuaranteeSetting, test: LimitBounds) -> ThresholdRules | None:
    if not test.is_share or test.measure.kind == "f1":
        return None
    if not test.measure.is_fractional:
        return charged(setting.problem, setting.goal, _events(test)[0])
    more = test.limit.sense == ">="
    return for_rate(setting.problem, test.measure, more) if test.is_binomial else None


class _Counted:
    """Some rows, in the order in which the thresholds move them."""

    def __init__(self, setting: GuaranteeSetting, rules: ThresholdRules, rows: Sample) -> None:
        self.setting, self.rows = setting, rows
        self.path = rules.path(setting.problem.features.block(rows))

    def grid(self) -> ThresholdGrid:
        return ThresholdGrid.of(
            self.path, counts_of(self.rows), not self.setting.goal.deterministic
        )

    def events(self, test: LimitBounds) -> tuple[Array, Array]:
        """At each of the path's thresholds: the harmful events, and the rows they are among."""
        labels, counts = self.rows.labels, counts_of(self.rows)
        bad, given = (self.path.totals(table[labels].T * counts) for table in _events(test))
        return bad.round(), given.round()

    @cached_property
    def losses(self) -> Array:
        problem = self.setting.problem
        program = formulate(problem, self.setting.on_average([]))
        return program.value(self.path.activities(program, problem.features.truth(self.rows)))

    def best(self, grid: ThresholdGrid, allowed: Array) -> Rule:
        losses = np.where(allowed, grid.expected(self.path, self.losses), np.inf)
        return grid.rule(int(losses.argmin()), PlainThresholds(self.setting.problem))

    def ends(self, test: LimitBounds, rule: Rule, risk: float) -> Array:
        """The bounds from the rule's mean counts on these rows."""
        mean = Drawn(self.rows, rule.shares(self.rows) * counts_of(self.rows))
        return test.ends(mean, mean, risk)


def along(setting: GuaranteeSetting, rules: ThresholdRules) -> Answer:
    ratios = [test for test in setting.tests if test.measure.is_fractional]
    rates = [test for test in setting.tests if not test.measure.is_fractional]
    risk = setting.risk / (len(ratios) + len({_rises(test, rules) for test in rates}))
    if ratios:
        pilot, tested = (_Counted(setting, rules, rows) for rows in setting.split(_GRID_SHARE))
        grid = pilot.grid()
        grid = grid[np.unique(np.linspace(1, len(grid) - 1, _MOST_THRESHOLDS).astype(int))]
        passed = {test: _walked(test, grid, pilot, tested, risk) for test in ratios}
        method = "ever bolder thresholds"
    else:
        tested = _Counted(setting, rules, setting.sample)
        grid, passed = tested.grid(), {}
        method = "the boldest threshold that the order of the rows allows"
    for test in rates:
        passing = _by_order_statistic if test.is_binomial else _by_bisection
        passed[test] = passing(test, grid, tested, risk)
    allowed = np.all(list(passed.values()), axis=0)
    if not allowed.any():
        return _diluted(min(passed, key=lambda test: passed[test].sum()), grid, tested)
    rule = tested.best(grid, allowed)
    if not all(test.holds(tested.ends(test, rule, risk)) for test in setting.tests):
        raise SolverError("the answer could not be certified (the rule failed its own test)")
    return setting.answer(rule, tested.rows, method)


def _rises(test: LimitBounds, rules: ThresholdRules) -> bool:
    """Whether a rate's harmful events grow as the charge falls."""
    return bool((_events(test)[0].any(axis=0) == rules.actions).all())


def _by_order_statistic(
    test: LimitBounds, grid: ThresholdGrid, tested: _Counted, risk: float
) -> Array:
    """Which thresholds pass an exact binomial test.

    In a tie the mean count must pass too, so that a lucky draw never excuses a bad count.
    """
    bad, given = tested.events(test)
    drawn = grid.drawn(tested.path, bad, tested.setting.random)
    worst = np.maximum(drawn, grid.expected(tested.path, bad))
    too_many = bisect_left(
        range(int(given[0]) + 1),
        True,
        key=lambda events: bool(binomial_bounds(events, given[0], risk)[1] > cap_of(test.limit)),
    )
    return worst <= too_many - 1


def _by_bisection(test: LimitBounds, grid: ThresholdGrid, tested: _Counted, risk: float) -> Array:
    """Which thresholds pass the betting bound on clusters. They are all at the safe end."""
    family = PlainThresholds(test.problem)
    safest_first = np.arange(len(grid))[:: 1 if _rises(test, grid.rules) else -1]

    def fails(at: int) -> bool:
        return not test.holds(tested.ends(test, grid.rule(at, family), risk))

    passed = np.zeros(len(grid), bool)
    passed[safest_first[: bisect_left(safest_first, True, key=fails)]] = True
    return passed


def _walked(
    test: LimitBounds, grid: ThresholdGrid, pilot: _Counted, tested: _Counted, risk: float
) -> Array:
    """Which thresholds pass a limit on a ratio.

    A ratio need not grow with the rows that it is among, and is ill measured on few of them. So
    the pilot's rows have fixed the grid, which is walked from several starts.
    """
    cap, more = cap_of(test.limit), counts_of(tested.rows).sum() / counts_of(pilot.rows).sum()
    pilot_bad, pilot_given = (grid.expected(pilot.path, totals) for totals in pilot.events(test))
    fewest_first = np.arange(len(grid))[:: 1 if pilot_given[0] <= pilot_given[-1] else -1]
    # The first start has a few more rows than a rule without events needs; the last about half of
    # what the limit seems to allow.
    least = 1.5 * math.log(_STARTS / risk) / max(cap, 1e-9)
    allowed = more * pilot_given[pilot_bad <= cap * pilot_given].max(initial=0)
    sizes = np.geomspace(least, max(4 * least, allowed / 2), _STARTS)
    starts = np.searchsorted(more * pilot_given[fewest_first], sizes).clip(max=len(grid) - 1)
    bad, given = tested.events(test)
    # As for a rate, both the drawn counts and their means must pass: (2, thresholds).
    harmful, harmless = (
        np.array([grid.drawn(tested.path, x, tested.setting.random), grid.expected(tested.path, x)])
        for x in (bad, given - bad)
    )

    def passes(step: int, held: float) -> bool:
        at = fewest_first[step]
        highest = binomial_bounds(harmful[:, at], harmful[:, at] + harmless[:, at], held)[1]
        return bool(highest.max() <= cap)

    passed = np.zeros(len(grid), bool)
    passed[fewest_first[walk(passes, len(grid), starts.tolist(), risk)]] = True
    return passed


def _diluted(test: LimitBounds, grid: ThresholdGrid, tested: _Counted) -> Answer:
    """For one rate with too few rows: a threshold without events, mixed with a constant rule.

    That threshold is before the first order statistic, whose bound the number of rows fixes. Every
    such mixture meets the limit if that one bound holds, so the rows may choose among them.
    """
    setting, family = tested.setting, PlainThresholds(test.problem)
    if len(setting.tests) == 1 and test.is_binomial and not test.measure.is_fractional:
        eventless = (grid.expected(tested.path, tested.events(test)[0]) == 0) & (grid.chances == 0)
        rule = tested.best(grid, eventless)
        ends = [tested.ends(test, rule, setting.risk)]
        options = [
            setting.diluted(family, rule, ends, mixture, tested.rows)
            for mixture in setting.safe_mixtures()
        ]
        if options:
            return setting.best(options)
    raise Refused(test.limit)
