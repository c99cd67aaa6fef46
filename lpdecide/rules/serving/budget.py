"""What is left under one limit of a stream, and its price, which moves by dual descent.

After each row the price moves by a step times what the row wanted to use, less what is left for
each row to come. Over T rows whose use has the deviation s, a step of P / (s sqrt(T)) balances the
loss from its noise against that from lagging behind a price that is off by P. Both P and s are
measured on the stream, so no unit of gain or cost matters.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.rules.parts import DEAREST, RuleParts
from lpdecide.rules.row_limits import RowLimit

# The rows to come are kept this many deviations more than their cheapest actions should need.
_DEVIATIONS = 4


@dataclass(slots=True)
class Progress:
    """All that rows change. ``shift`` is the price less the fitted one.

    The rest are sums over the ``surveyed`` rows. Of those, ``choices`` had actions whose uses
    differ: from the best action to the next of those, by ``gaps`` in use and ``margins`` in cost.
    """

    left: float
    shift: float = 0.0
    step: float = 0.0
    surveyed: float = 0.0
    choices: float = 0.0
    margins: float = 0.0
    gaps: float = 0.0
    squared_gaps: float = 0.0
    cheapest: float = 0.0
    squared_cheapest: float = 0.0


class Budget:
    """A floor is a cap on minus its use, with ``sign`` -1, and stops no action.

    The room of a limit that ``accrues`` depends on the rows, so each row's share of it is taken off
    its use. Any other has its room for the whole volume at once, and ``per_row`` for each row more.
    """

    def __init__(self, rule: RuleParts, limit: RowLimit, volume: int) -> None:
        self.limit, self.volume, self.is_cap = limit, volume, limit.limit.sense == "<="
        self.sign, strata = 1 if self.is_cap else -1, rule.spec.features.visible.strata
        self.accrues = bool(limit.allowance and (limit.weight or len(limit.allowed) < strata))
        self.per_row = 0.0 if self.accrues else self.sign * limit.allowance
        room = self.sign * limit.fixed + volume * self.per_row
        self.rounding = tol.DIFFERENCED * abs(room)
        has_free_action = not np.any(list(limit.usage.values()), axis=0).all()
        self.reserves = self.is_cap and not (self.accrues or has_free_action)
        self.price, self.now = _fitted_price(rule, limit, self.sign), Progress(room)

    def spare(self, to_come: int) -> float:
        """What a row may use, if those after it are each to have their cheapest action."""
        now, later = self.now, to_come - 1
        if not (self.reserves and now.surveyed):
            return now.left + self.rounding
        mean = now.cheapest / now.surveyed
        variance = max(now.squared_cheapest / now.surveyed - mean**2, 0)
        return now.left + self.rounding - later * mean - _DEVIATIONS * math.sqrt(later * variance)

    def survey(self, costs: Sequence[float], use: Sequence[float], best: int, moves: bool) -> None:
        """Learns from a row how large its uses are and, if the price ``moves``, sets the step."""
        now, least = self.now, min(use)
        now.surveyed += 1
        now.cheapest += least
        now.squared_cheapest += least**2
        others = [pair for pair in zip(costs, use, strict=True) if pair[1] != use[best]]
        cost, other = min(others, default=(DEAREST, 0))
        if moves and cost < DEAREST / 2:
            now.choices += 1
            now.margins += cost - costs[best]
            now.gaps += abs(other - use[best])
            now.squared_gaps += (other - use[best]) ** 2
            size = now.squared_gaps / now.gaps
            # A rare use has the variance of a Poisson count, and none has more than a fair coin's.
            rate = abs(self._pace - now.cheapest / now.surveyed) or math.inf
            variance = min(rate * size, now.squared_gaps / now.surveyed / 4)
            scale = max(now.margins / now.gaps, self.price + now.shift)
            now.step = scale / math.sqrt(variance * self.volume)

    @property
    def _pace(self) -> float:
        return self.sign * self.limit.fixed / self.volume + self.per_row


def _fitted_price(rule: RuleParts, limit: RowLimit, sign: int) -> float:
    """The multiple of the limit's use that is nearest to what the rule charges for it."""
    spec, named = rule.spec, f"{limit.limit.measure} {limit.limit.sense} "
    charge = next((table for name, table in rule.charges[1:] if name.startswith(named)), None)
    if charge is None:
        return 0.0
    factors, (strata, _, actions) = [(), *spec.features.factors], spec.shape
    use = np.array([limit.usage.get(factor, np.zeros(actions)) for factor in factors])
    use = sign * (use - use.mean(axis=1, keepdims=True))
    by_factor = charge.reshape(strata, len(factors), -1, actions)[list(limit.strata)]
    return max(float((by_factor.mean(axis=(0, 2)) * use).sum() / ((use**2).sum() or 1)), 0.0)
