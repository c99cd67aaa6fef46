"""Hold the caps that do not depend on the class on a batch of rows, exactly.

A cap on a count or total holds as written, and one on a share or mean in proportion to the batch.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.errors import InputError
from lpdecide.model.measures import Limit
from lpdecide.rules.draws import drawn
from lpdecide.rules.parts import DEAREST
from lpdecide.rules.row_limits import row_limits
from lpdecide.rules.spec import RuleSpec
from lpdecide.util.arrays import Array
from lpdecide.util.text import find_name, printable

_MOST_ROUNDS, _HALVINGS = 200, 64


class Cap(NamedTuple):
    """The batch's ``rows`` may use ``room`` in all, and ``usage`` is (actions, those rows)."""

    limit: Limit
    rows: Array
    usage: Array
    room: float

    def holds(self, chosen: Array) -> bool:
        used = self.usage[chosen, np.arange(len(self.rows))]
        return bool(used.sum() <= self.room + tol.DIFFERENCED * np.abs(used).sum())


def batch_actions(
    spec: RuleSpec, shares: Array, costs: Array, context: Array, draws: Array
) -> Array:
    """The position of each row's action. ``context`` is from `Reader.context`."""
    caps = []
    for limit in row_limits(spec, ["<="], "batch"):
        rows, usage, allowance = limit.on(spec, context)
        caps.append(Cap(limit.limit, rows, usage, limit.fixed + allowance))
    room: dict[int, int] = {}
    for cap in caps:
        base = cap.limit.measure.base
        if base.kind in ("share", "count") and not (base.segment or base.weight):
            action = find_name(base.name, spec.actions, "action", "")
            places = math.floor(cap.room * (1 + tol.DIFFERENCED))
            room[action] = min(places, room.get(action, len(draws)))
    return _within_budgets(within_capacity(shares, costs, draws, room), costs, draws, caps)


def _within_budgets(chosen: Array, costs: Array, draws: Array, caps: list[Cap]) -> Array:
    """Raise the price of each overrun cap until enough rows have left it, cheapest first."""
    rows = np.arange(len(chosen))
    extra = None
    for round_ in range(_MOST_ROUNDS + 4 * len(caps)):
        if (cap := next((cap for cap in caps if not cap.holds(chosen[cap.rows])), None)) is None:
            return chosen
        if extra is None:
            # The draws put rows that would lose alike in an order.
            least = tol.LIMIT * (np.abs(costs[costs < DEAREST]).max() or 1) * (1 + draws)
            extra = np.maximum(costs - costs[chosen, rows], 0) + least
            extra[chosen, rows] = 0
        if not cap.holds(cap.usage.argmin(axis=0)):
            break
        capped = extra[:, cap.rows]
        low, high = 2.0**-300, 2.0**300
        for _ in range(_HALVINGS):
            price = math.sqrt(low * high)
            fits = cap.holds((capped + price * (cap.usage - cap.usage.min(axis=0))).argmin(axis=0))
            low, high = (low, price) if fits else (price, high)
        # Caps that push rows back and forth settle once their prices overshoot.
        overshoot = 1.3 ** max(round_ - 4 * len(caps), 0)
        extra[:, cap.rows] += high * overshoot * (cap.usage - cap.usage.min(axis=0))
        chosen = extra.argmin(axis=0)
    assert cap is not None
    raise InputError(f"no way was found to hold {printable(cap.limit)} on these {len(rows):,} rows")


def within_capacity(shares: Array, costs: Array, draws: Array, room: dict[int, int]) -> Array:
    """Draw actions, then give each full action to the rows that gain most from it.

    An action is full when the draws overrun its room, or when the rule expects to fill it. A row
    that loses its place takes its next best action, which may fill that one in turn.
    """
    chosen = drawn(shares, draws)
    rows = np.arange(len(chosen))
    closed = np.zeros(len(shares), bool)

    def claims(action: int) -> Array:
        return (chosen == action) | ((shares[action] > 0) & ~closed[chosen])

    def is_full(action: int) -> bool:
        expected = min(shares[action].sum(), claims(action).sum())
        return (chosen == action).sum() > room[action] or expected >= room[action] - tol.CONVEXITY

    while full := [action for action in room if not closed[action] and is_full(action)]:
        action = full[0]
        wanting = rows[claims(action)]
        closed[action] = True
        if closed.all():
            if len(wanting) <= room[action]:
                break
            raise InputError(
                f"the share and count limits leave room for only {sum(room.values()):,} "
                f"of these {len(rows):,} rows"
            )
        others = np.where(closed[:, None], np.inf, costs[:, wanting])
        mixed_with = np.where(closed[:, None], 0, shares[:, wanting])
        next_best = np.where(mixed_with.any(axis=0), mixed_with.argmax(0), others.argmin(0))
        advantage = (others.min(axis=0) - costs[action, wanting]).astype(np.float32)
        kept = np.lexsort((draws[wanting], -shares[action, wanting], -advantage))[: room[action]]
        chosen[wanting] = np.where(chosen[wanting] == action, next_best, chosen[wanting])
        chosen[wanting[kept]] = action
    return chosen
