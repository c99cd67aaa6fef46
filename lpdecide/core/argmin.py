"""Choose actions by a chain of loss tables, each breaking the ties of the one before."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lpdecide.core.block import Block
from lpdecide.rules import stored
from lpdecide.util.arrays import Array, ReadOnly

# Far above rounding, so that a row's result does not depend on the rows that come with it.
TIE = 1e-10


def regrets(loss: Array) -> Array:
    """The same choices from a table whose least loss for each class is 0.

    A row's costs are then sums of terms of one sign, so a relative tolerance means the same for
    every row, however large the other entries are.
    """
    return loss - loss.min(axis=-1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Link(ReadOnly):
    """Keeps the actions whose cost is within a factor 1 + ``tolerance`` of the least."""

    loss: Array
    tolerance: float = TIE

    def costs(self, block: Block, allowed: Array | None = None) -> Array:
        """The costs (actions, rows) up to a constant for each row; infinite where not allowed.

        Negative amounts can cancel a row's least cost, and with it the room for a tie. The
        constant puts back the size of what they took.
        """
        costs = block.costs(self.loss)
        if block.x.min(initial=0) < 0:
            negative = replace(block, x=np.minimum(block.x, 0))
            costs -= 2 * negative.costs(self.loss.max(axis=-1, keepdims=True))
        return barred(costs, allowed)

    def narrow(self, block: Block, allowed: Array | None = None) -> Array:
        return near_least(self.costs(block, allowed), self.tolerance)

    def fields(self) -> dict[str, Any]:
        return {"tolerance": self.tolerance, "loss": self.loss}

    @staticmethod
    def from_fields(fields: Any, shape: tuple[int, ...]) -> Link:
        loss = stored.array(fields["loss"], -1, *shape[1:])
        tolerance = float(stored.array(fields["tolerance"]))
        if len(loss) not in (1, shape[0]) or not 0 <= tolerance < 1:
            raise ValueError("a loss table does not fit the groups, or its tolerance is not small")
        return Link(loss, tolerance)


def barred(costs: Array, allowed: Array | None) -> Array:
    return costs if allowed is None else np.where(allowed, costs, np.inf)


def near_least(costs: Array, tolerance: float) -> Array:
    least = costs.min(axis=0)
    if tolerance:  # A row with no action left has an infinite least cost.
        least += tolerance * np.abs(least)
    return costs <= least


def tied_rows(allowed: Array) -> Array:
    """The rows that have more than one action left."""
    if np.count_nonzero(allowed) == allowed.shape[1]:
        return np.empty(0, np.intp)
    return np.flatnonzero(np.add.reduce(allowed, axis=0, dtype=np.uint16) > 1)


def candidates(links: Sequence[Link], block: Block) -> Array:
    """The actions that the whole chain leaves to each row: boolean (actions, rows)."""
    allowed = links[0].narrow(block)
    for link in links[1:]:
        tied = tied_rows(allowed)
        if 2 * len(tied) > len(block):
            allowed = link.narrow(block, allowed)
        elif len(tied):
            allowed[:, tied] = link.narrow(block[tied], allowed[:, tied])
    return allowed


def first_of(allowed: Array) -> Array:
    """The first action left to each row. This is far quicker than ``argmax(0)``."""
    rank = np.arange(len(allowed), 0, -1, dtype=np.uint16)[:, None]
    return len(allowed) - (allowed * rank).max(axis=0).astype(np.intp)


def first_choice(allowed: Array) -> Array:
    """The shares that take the first action left to each row."""
    shares = allowed.astype(float)
    tied = tied_rows(allowed)
    shares[:, tied] = 0
    shares[first_of(allowed[:, tied]), tied] = 1
    return shares
