"""Rules whose limits hold on new rows with a stated probability.

Ever bolder rules are tested in a fixed order, on rows that did not shape them, and the walk stops
at the first that fails. A rule passes if an exact binomial bound keeps every limit. A rule that
breaks a limit is then returned only if the first such rule in the order passed the test of the
limit that it breaks, and the chance of that is at most 1 - confidence, however many rules and
limits there are.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lpdecide.errors import InputError, SolverError
from lpdecide.learning.families import Family, charged
from lpdecide.learning.rows import events_of, on_rows
from lpdecide.lp.outcome import NoRule
from lpdecide.model.goal import Goal
from lpdecide.model.measures import Limit
from lpdecide.model.problem import Problem
from lpdecide.model.sample import Sample
from lpdecide.results.intervals import binomial_bounds, widest_gap
from lpdecide.rules.draws import drawn
from lpdecide.rules.forms import Mixture
from lpdecide.rules.readers import ScoreReader
from lpdecide.rules.rule import Rule
from lpdecide.rules.spec import RuleSpec
from lpdecide.solvers.answer import Answer
from lpdecide.solvers.formulation import formulate
from lpdecide.util.arrays import Array, one_hot
from lpdecide.util.text import listing, percent, printable

Fit = Callable[[Goal], Answer]

# With this many rows behind a limit, a third of them are better spent on recalibration.
_ENOUGH_TO_SPLIT = 3_000
_SHAPING_SHARE = 1 / 3
# The limits are tightened by these multiples of the sampling error, safest first.
_CAUTIONS = (6.0, 4.5, 3.5, 3.0, 2.5, 2.0, 1.5, 1.0, 0.5, 0.0)


def guaranteed(
    problem: Problem, sample: Sample, goal: Goal, learner: Callable[[Problem], Fit]
) -> Answer:
    assert goal.confidence is not None
    if sample.weights is not None and (sample.weights != 1).any():
        raise InputError(
            "confidence: the guarantee counts independent rows, so it does not cover weights"
        )
    formulate(problem, goal)  # Any fault in a limit is reported before the rows are split.
    tests = [_Test(problem, limit, 1 - goal.confidence) for limit in goal.limits]
    tests = [test for test in tests if test.cap < 1]
    family = _label_free_family(problem, goal, tests)
    for test in tests:
        test.require_rows(1 if family else 1 - _SHAPING_SHARE)
    if family:
        return _along_family(problem, sample, goal, tests[0], family)
    return _along_refits(problem, sample, goal, tests, learner)


class _Test:
    """A limit as a cap on the share of ``bad`` outcomes among the ``given`` ones."""

    def __init__(self, problem: Problem, limit: Limit, risk: float) -> None:
        self.problem, self.limit = problem, limit
        # A gap is broken by one pair of groups, whose two bounds share the risk.
        self.risk = risk / 2 if limit.measure.is_parity else risk
        event, self.given = events_of(problem, limit.measure)
        self.bad = event if limit.sense == "<=" else self.given & ~event
        self.cap = limit.bound if limit.sense == "<=" else 1 - limit.bound
        self.classes = self.given.max(axis=1)
        if self.cap == 0:
            raise InputError(f"confidence: no number of rows can guarantee {printable(limit)}")
        if problem.stated_prior is not None and self.classes.sum() > 1:
            raise InputError(
                f"confidence: under a stated prior {printable(limit.measure)} is no share of rows, "
                "so the guarantee does not cover it; limit rates given one class, or drop the prior"
            )

    @property
    def rows(self) -> Array:
        """How many rows can count towards the rate: in each group for a gap, else in all."""
        rows = self.problem.mass[:, : len(self.classes)] @ self.classes
        return rows if self.limit.measure.is_parity else rows.sum(keepdims=True)

    def require_rows(self, tested_share: float) -> None:
        """Refuse unless a rule with no bad outcome at all would pass."""
        needed = math.ceil(math.ceil(math.log(self.risk) / math.log1p(-self.cap)) / tested_share)
        if self.rows.min() >= needed:
            return
        kind = "labelled rows"
        if not self.classes.all():
            names = listing(self.problem.classes[c] for c in np.flatnonzero(self.classes))
            kind = f"rows of the class {names}"
        if self.limit.measure.is_parity:
            kind += " in each group"
        raise InputError(
            f"confidence: to guarantee {printable(self.limit)} takes at least {needed:,} {kind}"
            f", and there are {self.rows.min():,.0f}"
        )

    def counts(self, tally: Array) -> tuple[Array, Array]:
        counts = tally[:, : len(self.classes)]
        if not self.limit.measure.is_parity:
            counts = counts.sum(axis=0, keepdims=True)
        return (counts * self.bad).sum(axis=(1, 2)), (counts * self.given).sum(axis=(1, 2))

    def passes(self, tally: Array) -> bool:
        low, high = binomial_bounds(*self.counts(tally), self.risk)
        return bool(
            (widest_gap(low, high) if self.limit.measure.is_parity else high[0]) <= self.cap
        )

    def tightened(self, tally: Array, caution: float) -> Limit:
        """The limit less ``caution`` standard errors of a rule like the one with this tally."""
        bad, given = self.counts(tally)
        given = np.maximum(given, 1)
        if self.limit.measure.is_parity:
            variance = np.sort(bad * (given - bad) / given**3)[-2:].sum()
            return self.limit.at(max(0.0, self.cap - caution * math.sqrt(variance)))
        # The square root of a share has a standard error that hardly depends on the share.
        cap = (
            max(0.0, math.sqrt(self.cap) - caution * math.sqrt((1 - self.cap) / given[0]) / 2) ** 2
        )
        return self.limit.at(cap if self.limit.sense == "<=" else 1 - cap)


def _label_free_family(problem: Problem, goal: Goal, tests: list[_Test]) -> Family | None:
    """One limit can be walked along a family that is fixed in advance, using every row."""
    if len(tests) != 1 or any(rate.is_fractional or rate.is_parity for rate in goal.measures):
        return None
    is_threshold = problem.table.shape == (2, 2)
    plain = problem.stated_prior is None and goal.objective.kind != "maximin"
    if not (is_threshold or (plain and tests[0].rows[0] < _ENOUGH_TO_SPLIT)):
        return None
    return charged(problem, goal, tests[0].bad)


def _along_family(
    problem: Problem, sample: Sample, goal: Goal, test: _Test, family: Family
) -> Answer:
    """Bad outcomes only grow as the charge falls, so the rules that pass come first."""
    truth, count = problem.features.truth(sample), len(problem.classes)
    sweep = family.swept(problem.features.block(sample))
    bad = sweep.totals(test.bad[sample.labels].T * 1.0)
    levels = np.unique(bad)
    passing = levels[binomial_bounds(levels, test.rows, test.risk)[1] <= test.cap]
    safe = np.flatnonzero(bad <= passing.max(initial=0))
    program = formulate(problem, replace(goal, limits=()))
    choice = sweep.choice(safe[program.value(sweep.activities(program, truth)[safe]).argmin()])
    spec = RuleSpec.of(problem, goal)
    reader = ScoreReader.of(spec, matrix=np.eye(1 + count, count, -1))
    rule = Rule(spec, choice.argmin.levels[0].loss, reader, Mixture((choice,), np.ones((1, 1))))
    tally = truth.tally(rule.shares(sample), 1)
    if not test.passes(tally):
        raise SolverError("the answer could not be certified (the rule failed its own test)")
    return Answer(
        tally, None, False, "binomial test", "ever bolder thresholds", rule=rule, relaxed=True
    )


def _along_refits(
    problem: Problem,
    sample: Sample,
    goal: Goal,
    tests: list[_Test],
    learner: Callable[[Problem], Fit],
) -> Answer:
    """Fit rules to tightened limits on some rows, and test them on the others."""
    random = np.random.default_rng(0)
    shaping = random.permutation(len(sample)) < _SHAPING_SHARE * len(sample)
    fit, tested = learner(on_rows(problem, sample[shaping])), sample[~shaping]
    draws, groups = random.random(len(tested)), problem.features.strata
    plain = replace(goal, confidence=None)
    try:
        nominal = fit(plain)
    except NoRule:
        raise NoRule(proved=False) from None
    best = None
    for caution in _CAUTIONS:
        limits = tuple(test.tightened(nominal.tally, caution) for test in tests)
        try:
            answer = fit(replace(plain, limits=limits))
        except NoRule:
            continue
        # The walk starts at a rule that the shaping rows say can pass: a very safe one may
        # accept too few rows for any bound to be tight.
        expected = answer.tally * len(tested) / shaping.sum()
        if best is None and not all(test.passes(expected) for test in tests):
            continue
        chosen = drawn(answer.rule.shares(tested), draws)
        tally = problem.features.truth(tested).tally(one_hot(chosen, len(problem.actions)), groups)
        if not all(test.passes(tally) for test in tests):
            break
        best = answer
    if best is None:
        raise SolverError(
            f"no rule could be guaranteed at {percent(goal.confidence)} on these {len(sample):,} "
            "rows, though one may exist; bring more rows, or loosen a limit"
        )
    rule = replace(best.rule, spec=RuleSpec.of(problem, goal))
    method = "ever bolder rules, tested on rows that did not shape them"
    tally = rule.reader.tally(rule.form, problem)
    return Answer(tally, None, False, best.backend, method, best.duals, rule=rule)
