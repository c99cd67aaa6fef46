"""The ties on which a rule draws, and the action that each takes where no draw is to be had."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from lpdecide.rules import stored

NOTE = (
    "This rule draws only on lone rows among those it was fitted on. Here such a row takes the "
    "side that keeps the limits, so no column of draws is needed."
)


class Tie(NamedTuple):
    """The actions that are drawn between. In a rule of cut-offs, that is on one ``interval``."""

    stratum: int
    between: tuple[int, ...]
    interval: int | None = None


# The action that each tie takes in place of a draw.
Sides = Mapping[Tie, int]


def stored_sides(listed: Any, ties: Sequence[Tie], actions: int) -> Sides:
    """From an action's position for each tie. Raises ValueError on damage."""
    sides = dict(zip(ties, stored.positions(listed, len(ties), actions).tolist(), strict=True))
    if not sides or any(action not in tie.between for tie, action in sides.items()):
        raise ValueError("the sides do not fit the ties on which the rule draws")
    return sides
