"""What a tree's simplicity costs."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class TreeCost:
    """A tree beside the best rule of any form. With labels, these are the values on new rows.

    Attributes
    ----------
    leaves : int
    value, unrestricted_value : float
    constant_value : float or None
        That of the best constant action that meets the limits, if any does.
    kept : float or None
        The share of the best rule's gain over that action which the tree keeps.
    """

    leaves: int
    value: float
    unrestricted_value: float
    constant_value: float | None
    kept: float | None

    @staticmethod
    def of(leaves: int, sign: int, value: float, best: float, constant: float | None) -> TreeCost:
        """``sign`` is 1 if the objective is maximised."""
        kept = None
        if constant is not None and sign * (best - constant) > 1e-9 * abs(best):
            kept = (value - constant) / (best - constant) + 0.0
        return TreeCost(leaves, value, best, constant, kept)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
