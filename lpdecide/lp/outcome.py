"""How solving a program can end: with a proof, with no rule, or with a failed attempt."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.util.arrays import Array


def is_proved(gap: float | None, size: float, accuracy: float = tol.OPTIMAL) -> bool:
    """The one meaning of "proved optimal": the gap is known, and is negligible beside ``size``.

    ``accuracy`` is the share of that size which the method can resolve. It is coarser where a
    rule's figures are integrated or sampled.
    """
    return gap is not None and bool(gap <= accuracy * size)


@dataclass(frozen=True, eq=False)
class Proof:
    """What is known of a rule that was checked to meet the limits.

    ``gap`` is the proved distance from the optimum, and ``proved`` says that it is negligible.
    ``duals`` prices the constraints of the program, or if ``relaxed`` those of an easier one.
    ``prices`` has the slope for each limit, where there is one. ``path`` names the algorithms that
    ran, in order. ``kinked`` says that other optimal duals may give other prices, and ``tied`` that
    other rules may be optimal too. Both are set only where the prices are worth more solves.
    """

    tally: Array
    gap: float | None
    proved: bool
    backend: str
    method: str
    duals: Array = field(default_factory=lambda: np.ones(1))
    prices: tuple[float | None, ...] = ()
    path: tuple[str, ...] = ()
    relaxed: bool = False
    kinked: bool = False
    tied: bool = False


class NoRule(Exception):
    """No rule meets the limits: that is proved, or else a search found none.

    ``prices`` has each limit's weight in the proof. Those of weight 0 play no part in the clash.
    """

    def __init__(self, proved: bool = True, prices: Sequence[float] = ()) -> None:
        super().__init__()
        self.proved, self.prices = proved, prices


class Unsolved(Exception):
    """One attempt failed. Another may not."""


class OutOfTime(Exception):
    """The deadline has passed."""
