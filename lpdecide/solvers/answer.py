"""What the solvers hand back."""

from __future__ import annotations

from dataclasses import dataclass

from lpdecide.rules.base import Rule
from lpdecide.util.arrays import Array


@dataclass(frozen=True, eq=False)
class Answer:
    """A rule that is checked to meet the limits.

    ``gap`` is the proved distance from the optimum, and ``proved`` says that it is negligible.
    ``duals`` prices the rows of the program, and ``prices`` its limits.
    """

    rule: Rule
    tally: Array
    gap: float | None
    proved: bool
    backend: str
    method: str
    duals: Array | None = None
    prices: tuple[float | None, ...] = ()


class NoRule(Exception):
    """No rule meets the limits: that is proved, or else a search found none."""

    def __init__(self, proved: bool = True) -> None:
        super().__init__()
        self.proved = proved


class Unsolved(Exception):
    """One attempt failed. Another setting or back end may not."""
