"""Meet ``share(action) <=`` limits by count on a batch of rows."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.errors import InputError
from lpdecide.model.measures import Limit
from lpdecide.rules.draws import drawn
from lpdecide.util.arrays import Array
from lpdecide.util.tables import Names
from lpdecide.util.text import find_name


def capacities(limits: Sequence[Limit], actions: Names, rows: int) -> dict[int, int]:
    """How many of the rows each capped action may take."""
    room: dict[int, int] = {}
    for limit in limits:
        rate = limit.measure
        if (rate.kind, rate.base.other, limit.sense) == ("share", None, "<="):
            action = find_name(rate.base.name, actions, "action", str(limit))
            count = math.floor(limit.bound * rows * (1 + tol.DIFFERENCED))
            room[action] = min(count, room.get(action, rows))
    return room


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
                f"the share limits leave room for only {sum(room.values()):,} "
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
