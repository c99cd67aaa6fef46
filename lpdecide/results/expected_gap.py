"""What to expect of a `gap` or `ratio` limit on new rows, and what holding it costs."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import asdict, dataclass
from typing import Any

from lpdecide.model.measures import Limit


@dataclass(frozen=True)
class ExpectedGap:
    """The mean ``value`` of a limit's measure on new rows, with a 95% ``interval``.

    ``position`` is the limit's among the goal's. ``small_groups`` is empty if the rows pin the gap
    down. ``supported_bound`` is the tightest that needs no constant action. ``free_bound`` is met
    by the best rule with no parity limits, whose objective is ``free_value``.
    """

    limit: Limit
    position: int
    value: float
    interval: tuple[float, float]
    held: bool
    small_groups: tuple[Hashable, ...]
    supported_bound: float
    free_bound: float
    free_value: float | None


@dataclass(frozen=True)
class GapCost:
    """A parity limit that the rows cannot pin down.

    A cost is how much worse the objective is on the fitted rows than with no parity limits. It is
    that of all such limits together, and None if it could not be found.

    Attributes
    ----------
    limit : Limit
    expected : float
        The mean of its measure on new rows.
    cost : float
    small_groups : tuple
        The groups whose rates are too uncertain for the bound, the most uncertain first.
    supported_bound, supported_cost : float
        The tightest bound that these rows can hold with no constant action, and its cost.
    free_bound : float
        A bound that costs next to nothing.
    """

    limit: Limit
    expected: float
    cost: float | None
    small_groups: tuple[Hashable, ...]
    supported_bound: float
    supported_cost: float | None
    free_bound: float

    @staticmethod
    def of(gap: ExpectedGap, sign: float, value: float, supported: float | None) -> GapCost:
        """``sign`` is 1 if the objective is maximised. ``supported`` is its value at that bound."""

        def cost(reached: float | None) -> float | None:
            if reached is None or gap.free_value is None:
                return None
            return max(float(sign * (gap.free_value - reached)), 0.0)

        bounds = gap.supported_bound, cost(supported), gap.free_bound
        return GapCost(gap.limit, gap.value, cost(value), gap.small_groups, *bounds)

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "limit": str(self.limit), "small_groups": list(self.small_groups)}
