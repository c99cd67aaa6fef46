"""Looser limits that a refusal may offer, without voiding their guarantee.

A bound that is moved until the rows pass it would owe that to their luck. So only a few goals are
tried, which the request alone fixes, and they divide the risk among them (Bonferroni). The chance
that any of them gives a rule that breaks it is then at most the risk that was asked for, whichever
is offered. That is why the offer names a higher confidence.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

from lpdecide.learning.guarantees.setting import GuaranteeSetting
from lpdecide.model.goal import Goal
from lpdecide.model.measures import Limit, cap_of

# The last goal allows about ten times the harm that the request did.
_GOALS, _GROWTH = 5, 1.6
# A bound of 0 cannot grow by a factor, so it starts from this.
_LEAST_SIZE = 0.01


def looser_goals(setting: GuaranteeSetting) -> Iterator[Goal]:
    """Ever looser goals. A limit that needs no test stays as it is."""
    goal, tested = setting.goal, {id(test.limit) for test in setting.tests}
    confidence = round(1 - setting.risk / _GOALS, 12)
    for step in range(1, _GOALS + 1):
        limits = (_loosened(x, _GROWTH**step) if id(x) in tested else x for x in goal.limits)
        yield replace(goal, limits=tuple(limits), confidence=confidence)


def _loosened(limit: Limit, factor: float) -> Limit:
    """A rate's odds of harm grow by the factor, and another bound moves by as much of its size.

    The result is rounded outwards, to two digits.
    """
    is_rate, sign = limit.measure.is_rate, 1 if limit.sense == "<=" else -1
    if is_rate:
        cap = max(cap_of(limit), _LEAST_SIZE)
        size = factor * cap / (1 - cap + factor * cap)
        step = size - cap_of(limit)
    else:
        size = factor * (abs(limit.bound) or _LEAST_SIZE)
        step = size - abs(limit.bound)
        if sign * limit.bound < 0:  # It moves towards 0, and must not leap past it.
            size = abs(limit.bound) / factor
            step = abs(limit.bound) - size
    unit = 10.0 ** (math.floor(math.log10(size)) - 1)
    bound = float(f"{sign * math.ceil((sign * limit.bound + step) / unit) * unit:.12g}")
    bound = min(max(bound, 0), 1) if is_rate else bound
    written = f"{100 * bound:.10g}%" if is_rate else f"{bound:.12g}"
    return Limit(limit.measure, limit.sense, bound, f"{limit.measure} {limit.sense} {written}")
