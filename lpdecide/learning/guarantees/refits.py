"""Any limits: fit rules to ever less tightened limits on some rows, and test them on the others.

This is split fixed-sequence testing. The shaping rows fix the rules, their order and the constant
rule that may be mixed in, so how those are chosen bears on the rule's value, never on its risk.
"""

from __future__ import annotations

from contextlib import suppress
from functools import cache
from statistics import NormalDist

import numpy as np

from lpdecide.errors import LpdecideError
from lpdecide.learning.fit import Learner
from lpdecide.learning.guarantees.bounds import Drawn, LimitBounds
from lpdecide.learning.guarantees.setting import GuaranteeSetting, Refused, walk
from lpdecide.learning.sampling import counts_of
from lpdecide.lp.outcome import NoRule
from lpdecide.model.measures import Limit, cap_of
from lpdecide.model.quotient import Quotient
from lpdecide.model.sample import Sample
from lpdecide.solvers.answer import Answer, Unmet
from lpdecide.util.arrays import Array

_SHAPING_SHARE, _FITS = 1 / 3, 16


def tightenings(risk: float, fewer: float) -> Array:
    """How far to tighten a limit for each fit, safest first, in units of the room its test needs.

    That room is z standard errors of the tested rows, and the shaping rows' error is 1 / ``fewer``
    of those. So the tightening at which a rule just passes is about normal, with a mean of 1 and a
    deviation of sqrt(1 + 1 / fewer^2) / z. The walk stops at the fit before that point, and loses
    in proportion to the distance. The mean loss is least if the fits' density is the square root
    of the point's (optimal quantisation), so they lie at even quantiles of a normal law that is
    sqrt(2) times as wide.
    """
    normal = NormalDist()
    z = max(normal.inv_cdf(1 - risk), 1)  # At a low confidence, the room is no unit of noise.
    quantiles = np.array([normal.inv_cdf((at + 0.5) / _FITS) for at in range(_FITS)])
    return 1 - np.sqrt(2 * (1 + fewer**-2)) / z * quantiles


def _tightened(limit: Limit, room: float, margin: float) -> Limit:
    """A cap shrinks by a factor, so that it stays above 0."""
    if not limit.measure.is_rate and (limit.sense == ">=" or limit.bound <= 0):
        is_gap = limit.measure.kind == "gap"
        return (
            limit
            if is_gap
            else limit.at(limit.bound + (room if limit.sense == ">=" else -room) * margin)
        )
    cap = cap_of(limit) and cap_of(limit) * (1 + room / cap_of(limit)) ** -margin
    cap = min(cap, 1) if limit.measure.is_rate else cap
    return limit.at(cap if limit.sense == "<=" else 1 - cap)


def along_refits(setting: GuaranteeSetting) -> Answer:
    first, rest = setting.split(_SHAPING_SHARE)
    learner, tests, limits = setting.learner(first), setting.tests, setting.goal.limits
    fewer = np.sqrt(counts_of(first).sum() / counts_of(rest).sum())
    margins, tested_rows = tightenings(setting.risk, fewer), rest
    first, rest = (setting.for_test(rows, learner.problem) for rows in (first, rest))

    def slacks(answer: Answer, test: LimitBounds) -> tuple[float, float]:
        """The room that the shaping rows leave under a limit, and that its test would need."""
        drawn = Drawn.of(first, answer.rule.shares(first), setting.random)
        value = Quotient.of(learner.problem, test.limit.measure).value(answer.tally)
        worst = test.worst(test.ends(drawn, drawn, setting.risk))
        return (
            (0.0, np.inf)
            if value is None
            else (test.limit.slack(value), fewer * abs(worst - value))
        )

    try:
        nominal = learner.fit(setting.on_average(limits))
        rooms = {id(test.limit): min(slacks(nominal, test)[1], np.ptp(test.span)) for test in tests}
    except (NoRule, LpdecideError) as error:
        furthest = error.limit if isinstance(error, Unmet) else None
        raise Refused(limits[0] if furthest is None else furthest) from None

    @cache
    def fitted(at: int) -> Answer | None:
        tighter = [
            _tightened(x, rooms[id(x)], margins[at]) if id(x) in rooms else x for x in limits
        ]
        with suppress(NoRule, LpdecideError):
            answer = learner.fit(setting.on_average(tighter))
            # A plain rule keeps a cap of 0 on its own rows alone.
            return None if answer.relaxed and len(tests) < len(limits) else answer
        return None

    def is_promising(at: int) -> bool:
        """A very safe rule may leave a ratio too few rows for any bound to be tight."""
        ratios = (test for test in tests if test.measure.is_fractional)
        answer = fitted(at)
        return answer is not None and all(np.greater_equal(*slacks(answer, x)) for x in ratios)

    tried = {}
    start = next(filter(is_promising, range(_FITS)), None)
    start = next(filter(fitted, range(_FITS // 2, _FITS)), None) if start is None else start
    if start is None:
        raise Refused(limits[0])

    def passes(at: int, risk: float) -> bool:
        if (answer := fitted(at)) is None:  # Which rules are missing depends on no tested row.
            return True
        tested, shaping = [
            Drawn.of(rows, answer.rule.shares(rows), setting.random) for rows in (rest, first)
        ]
        tried[at] = answer, [test.ends(tested, shaping, risk) for test in tests]
        return all(map(LimitBounds.holds, tests, tried[at][1]))

    method = "ever bolder rules, tested on rows that did not shape them"
    if passed := [at for at in walk(passes, _FITS, [start], setting.risk) if at in tried]:
        return setting.best(setting.answer(tried[at][0].rule, tested_rows, method) for at in passed)
    safest, ends = tried[start]
    if safest.relaxed or (mixture := _mixture_for(setting, learner, safest, first, fewer)) is None:
        raise _furthest(tests, ends)
    model = learner.model(setting.goal)
    diluted = setting.diluted(model, safest.rule, ends, mixture, tested_rows)
    return setting.best([diluted, *setting.constants(model, tested_rows)])


def _mixture_for(
    setting: GuaranteeSetting, learner: Learner, safest: Answer, shaping: Sample, fewer: float
) -> Array | None:
    """The safe mixture that the shaping rows expect to dilute the safest rule at least loss.

    Ever less of one mixture extends the fixed order at its safe end, so that takes no more risk.
    With several, a different limit could break first along each, and their risks would add up.
    """
    drawn = Drawn.of(shaping, safest.rule.shares(shaping), setting.random)
    expected = []
    for test in setting.tests:
        ends = test.ends(drawn, drawn, setting.risk)
        values = Quotient.of(learner.problem, test.limit.measure).by_group(safest.tally)
        expected.append(np.where(np.isnan(values), ends, values + fewer * (ends - values)))

    def loss(mixture: Array) -> float:
        weight, constant = setting.most_weight(expected, mixture), learner.problem.mass[:, :, None]
        tally = weight * safest.tally + (1 - weight) * constant * mixture
        return setting.loss(tally, learner.problem)

    return min(setting.safe_mixtures(), key=loss, default=None)


def _furthest(tests: list[LimitBounds], ends: list[Array]) -> Refused:
    worst = list(map(LimitBounds.worst, tests, ends))
    at = np.argmin(
        [t.limit.slack(x) / (np.ptp(t.span) or 1) for t, x in zip(tests, worst, strict=True)]
    )
    return Refused(tests[at].limit)
