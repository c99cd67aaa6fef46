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
from lpdecide.learning.curves import has_one_score
from lpdecide.learning.cutoff_family import ScoreCutoffs
from lpdecide.learning.guarantees.bounds import Drawn, LimitBounds
from lpdecide.learning.guarantees.setting import GuaranteeSetting, Refused, walk
from lpdecide.learning.guarantees.threshold_grid import ThresholdGrid
from lpdecide.learning.guarantees.threshold_kinds import OnProbabilities, OnRawScore, ThresholdKind
from lpdecide.learning.plain import ThresholdRules, charged, events_of, for_rate
from lpdecide.learning.sampling import counts_of
from lpdecide.model.measures import cap_of
from lpdecide.model.sample import Sample
from lpdecide.results.intervals import binomial_bounds
from lpdecide.rules.rule import Rule
from lpdecide.solvers.answer import Answer
from lpdecide.solvers.formulation import formulate
from lpdecide.util.arrays import Array

# With this many rows behind the limit, some are better spent on calibration.
_ENOUGH_TO_CALIBRATE = 5_000
_PILOT_SHARE, _MOST_THRESHOLDS, _STARTS = 0.1, 400, 3


def _events(test: LimitBounds) -> tuple[Array, Array]:
    """The harmful pairs of a class and an action, and those that they are counted among."""
    event, given = events_of(test.problem, test.limit.measure)
    return event if test.limit.sense == "<=" else given & ~event, given


def kind_for(setting: GuaranteeSetting) -> ThresholdKind | None:
    """The thresholds that serve every limit, if there are any."""
    problem, tests, objective = setting.problem, setting.tests, setting.goal.objective.measure
    if not (tests and problem.classes) or problem.features.axes:
        return None
    if len(tests) < len(setting.every) or (objective is not None and not objective.is_linear):
        return None
    each = [_rules_of(setting, test) for test in tests]
    if any(rules is None for rules in each):
        return None
    is_two_way = problem.table.shape == (2, 2)
    if len(tests) > 1:
        return _on_one_score(setting) if is_two_way else None
    plain = problem.stated_prior is None and not setting.goal.objective.is_worst_case
    few = problem.class_mass @ tests[0].given.any(axis=1) < _ENOUGH_TO_CALIBRATE
    # Under one limit, a raw score is left to the refits, which learn its sign from more rows.
    if each[0] is None or problem.inputs.raw or not (is_two_way or (plain and few)):
        return None
    return OnProbabilities(problem, each[0])


def _on_one_score(setting: GuaranteeSetting) -> ThresholdKind | None:
    """For several limits the rows go in the order of their scores, whatever the objective is."""
    problem = setting.problem
    # High scores get the action that does the second class least harm, by the loss or the limits.
    tables = problem.loss, sum(_events(test)[0] * 1.0 for test in setting.tests)
    high = int(np.lexsort([np.diff(table, axis=0)[0] for table in tables[::-1]])[0])
    if not problem.inputs.raw:
        actions = np.arange(2) == high
        by_score = np.outer([0.0, 1.0], ~actions)
        rules = ThresholdRules(by_score, np.ones(2, bool), actions, problem.loss)
        return OnProbabilities(problem, rules)
    if not has_one_score(problem):
        return None
    return OnRawScore(ScoreCutoffs.on_hull(setting.whole.workspace), high)


def _rules_of(setting: GuaranteeSetting, test: LimitBounds) -> ThresholdRules | None:
    if not test.is_share or test.measure.kind == "f1":
        return None
    if not test.measure.is_fractional:
        return charged(setting.problem, setting.goal, _events(test)[0])
    more = test.limit.sense == ">="
    return for_rate(setting.problem, test.measure, more) if test.is_binomial else None


class _Counted:
    """Some rows, in the order in which the thresholds move them."""

    def __init__(self, setting: GuaranteeSetting, kind: ThresholdKind, rows: Sample) -> None:
        self.setting, self.kind, self.rows, self.path = setting, kind, rows, kind.path(rows)

    def grid(self) -> ThresholdGrid:
        may_draw = not self.setting.goal.deterministic
        return ThresholdGrid.of(self.kind, self.path, counts_of(self.rows), may_draw)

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
        return grid.rule(int(losses.argmin()))

    def ends(self, test: LimitBounds, rule: Rule, risk: float) -> Array:
        """The bounds from the rule's mean counts on these rows."""
        mean = Drawn(self.rows, rule.shares(self.rows) * counts_of(self.rows))
        return test.ends(mean, mean, risk)


def along(setting: GuaranteeSetting, kind: ThresholdKind) -> Answer:
    ratios = [test for test in setting.tests if test.measure.is_fractional]
    rates = [test for test in setting.tests if not test.measure.is_fractional]
    risk = setting.risk / (len(ratios) + len({_rises(test, kind) for test in rates}))
    first = rest = setting.sample
    if ratios or isinstance(kind, OnRawScore):
        first, rest = setting.split(_PILOT_SHARE)
    # The rows that test a raw score's thresholds must not be what chose its sign.
    if isinstance(kind, OnRawScore) and not kind.has_sign_of(first):
        raise Refused(setting.tests[0].limit)
    tested = _Counted(setting, kind, rest)
    if ratios:
        pilot = _Counted(setting, kind, first)
        grid = pilot.grid()
        grid = grid[np.unique(np.linspace(1, len(grid) - 1, _MOST_THRESHOLDS).astype(int))]
        passed = {test: _walked(test, grid, pilot, tested, risk) for test in ratios}
        method = "ever bolder thresholds"
    else:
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


def _rises(test: LimitBounds, kind: ThresholdKind) -> bool:
    """Whether a rate's harmful events grow as the charge falls."""
    return bool((_events(test)[0].any(axis=0) == kind.actions).all())


def _by_order_statistic(
    test: LimitBounds, grid: ThresholdGrid, tested: _Counted, risk: float
) -> Array:
    """Which thresholds pass an exact binomial test.

    In a tie the mean count must pass too, so that a lucky draw never excuses a bad count.
    """
    bad, given = tested.events(test)
    drawn = grid.drawn(tested.path, bad, tested.setting.random)
    worst = np.maximum(drawn, grid.expected(tested.path, bad))

    def fails(events: int) -> bool:
        return bool(binomial_bounds(np.array(events), given[0], risk)[1] > cap_of(test.limit))

    most = bisect_left(range(int(given[0]) + 1), True, key=fails) - 1
    return worst <= most


def _by_bisection(test: LimitBounds, grid: ThresholdGrid, tested: _Counted, risk: float) -> Array:
    """Which thresholds pass the betting bound on clusters. They are all at the safe end."""
    safest_first = np.arange(len(grid))[:: 1 if _rises(test, grid.kind) else -1]

    def fails(at: int) -> bool:
        return not test.holds(tested.ends(test, grid.rule(at), risk))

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
    setting, family = tested.setting, grid.kind.family
    if len(setting.tests) == 1 and test.is_binomial and not test.measure.is_fractional:
        eventless = (grid.expected(tested.path, tested.events(test)[0]) == 0) & (grid.chances == 0)
        rule = tested.best(grid, eventless)
        ends = [tested.ends(test, rule, setting.risk)]
        options = [
            setting.diluted(family, rule, ends, mixture, tested.rows)
            for mixture in setting.safe_mixtures()
        ]
        if options:
            return setting.best([*options, *setting.constants(family, tested.rows)])
    raise Refused(test.limit)
