"""Any limits: fit rules to ever less tightened limits on some rows, and test them on the others."""

from __future__ import annotations

from contextlib import suppress
from functools import cache

import numpy as np

from lpdecide.errors import LpdecideError
from lpdecide.learning.guarantees.bounds import Drawn, LimitBounds
from lpdecide.learning.guarantees.setting import GuaranteeSetting, Refused, walk
from lpdecide.learning.margins import cap_of
from lpdecide.learning.sampling import counts_of
from lpdecide.lp.outcome import NoRule
from lpdecide.model.measures import Limit
from lpdecide.model.quotient import Quotient
from lpdecide.solvers.answer import Answer, Unmet
from lpdecide.util.arrays import Array

_SHAPING_SHARE = 1 / 3
# Each limit is tightened by these multiples of the room that its test needs, safest first. The
# shaping rows may be harder than the source, so the last are looser than the limit.
_MARGINS = (3.5, 3.0, 2.5, 2.15, 1.85, 1.6, 1.4, 1.2, 1.0, 0.8, 0.6, 0.4, 0.2, 0.0, -0.3, -0.6)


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
            _tightened(x, rooms[id(x)], _MARGINS[at]) if id(x) in rooms else x for x in limits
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

    count, tried = len(_MARGINS), {}
    start = next(filter(is_promising, range(count)), None)
    start = next(filter(fitted, range(_MARGINS.index(1), count)), None) if start is None else start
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
    if passed := [at for at in walk(passes, count, [start], setting.risk) if at in tried]:
        answers = (setting.answer(tried[at][0].rule, rest, method) for at in passed)
        return min(answers, key=lambda answer: setting.loss(answer.tally))
    safest, ends = tried[start]
    model = learner.model(setting.goal)
    if not safest.relaxed and (answer := setting.diluted(model, safest.rule, ends, rest)):
        return answer
    raise _furthest(tests, ends)


def _furthest(tests: list[LimitBounds], ends: list[Array]) -> Refused:
    worst = list(map(LimitBounds.worst, tests, ends))
    at = np.argmin(
        [t.limit.slack(x) / (np.ptp(t.span) or 1) for t, x in zip(tests, worst, strict=True)]
    )
    return Refused(tests[at].limit, worst[at])
