"""Choose an action as an expression: by a draw from given shares, or by the interval of a point."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from lpdecide.core.steps import Steps
from lpdecide.rules.lowering import expression as ex
from lpdecide.rules.lowering.definitions import Definitions
from lpdecide.rules.lowering.expression import ActionAt, Draw, Expression, Value
from lpdecide.rules.lowering.row import LoweredRow
from lpdecide.util.arrays import Array

# The probability of each action that may be taken, by its position.
ActionShares = Mapping[int, Value]


def action_at(index: Expression, actions: int) -> Expression:
    """The action at a position that is worked out for each row."""
    return ex.node(ex.picked(index, [ActionAt(at) for at in range(actions)]))


def of_shares(definitions: Definitions, shares: Array) -> Expression:
    """``shares`` has a probability for every action."""
    return drawn(definitions, {int(at): float(shares[at]) for at in np.flatnonzero(shares)})


def drawn(definitions: Definitions, shares: ActionShares) -> Expression:
    """As `draws.drawn`: the first action whose running share is above the draw times the total."""
    *others, last = sorted(shares)
    if not others:
        return ActionAt(last)
    definitions.reserve(len(shares) ** 2 // 2)
    *ends, total = _running_sums([shares[at] for at in sorted(shares)])
    point = Draw() if total == 1 else ex.op("*", Draw(), ex.exact(total))
    branches = [
        (ex.op("<", point, ex.exact(end)), ActionAt(at))
        for at, end in zip(others, ends, strict=True)
    ]
    is_uniform = ex.op("and", ex.op(">=", Draw(), 0), ex.op("<", Draw(), 1))
    return ex.when([(is_uniform, ex.when(branches, ActionAt(last)))])


def _running_sums(values: Sequence[Value]) -> list[Value]:
    if ex.are_numbers(values):
        return np.cumsum(np.array(values, float)).tolist()
    return [ex.added(values[: at + 1]) for at in range(len(values))]


def normalised(definitions: Definitions, shares: ActionShares) -> ActionShares:
    """The shares over their sum."""
    actions = sorted(shares)
    values = [shares[at] for at in actions]
    if ex.are_numbers(values):
        numbers = np.array(values, float)
        return dict(zip(actions, (numbers / numbers.cumsum()[-1]).tolist(), strict=True))
    total = ex.op("nonzero", definitions.define(ex.added(values)))
    return {at: definitions.define(ex.op("/", share, total)) for at, share in shares.items()}


def of_strata(row: LoweredRow, each: Sequence[Steps]) -> Expression:
    """The action from the steps of the row's stratum, along the row's point."""
    actions = [_of_steps(row.definitions, row.point, steps) for steps in each]
    return ex.node(ex.picked(row.inline_stratum, actions))


def _of_steps(definitions: Definitions, point: Expression, steps: Steps) -> Expression:
    """A point on a cut goes with the interval above."""
    definitions.reserve(len(steps.matrix))
    tests = [_is_below(point, cut) for cut in steps.cuts.tolist()]
    *others, last = (of_shares(definitions, shares) for shares in steps.matrix)
    return ex.when(zip(tests, others, strict=True), last)


def _is_below(point: Expression, cut: float) -> Expression:
    """Of two tests that mean the same, the one with the shorter number."""
    previous = float(np.nextafter(cut, -np.inf))
    if len(repr(previous)) < len(repr(cut)):
        return ex.op("<=", point, ex.exact(previous))
    return ex.op("<", point, ex.exact(cut))
