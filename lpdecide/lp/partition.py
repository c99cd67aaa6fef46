"""A partition of rows into cells that are treated alike, and how prices refine it."""

from __future__ import annotations

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.core.argmin import cheapest, near_least, tied_rows
from lpdecide.core.block import Block
from lpdecide.util.arrays import Array

# Rows are graded by how near their two best actions are, in this many steps of this ratio.
_GRADES, _RATIO = 24, 3.0
# Up to this many rows, each has a cell to itself.
_ONE_CELL_EACH = 600


class Partition:
    """``cell`` numbers each active row's cell. A cell may take its ``options`` (actions, cells),
    and now takes them with ``shares``. Rows that are set aside keep their action in ``aside``.
    """

    def __init__(self, block: Block, allowed: Array | None, costs: Array) -> None:
        self.block, self.allowed = block, allowed
        self.active, self.aside = np.arange(len(block)), np.zeros(len(block), np.intp)
        self.costs, self.cell = costs, cheapest(costs)[0]
        self.options = np.eye(len(costs), dtype=bool)
        self.shares = self.options * 1.0
        self._parent = block.strata * len(costs) + self.cell

    @property
    def main(self) -> Array:
        return self.shares.argmax(axis=0)

    def split(self) -> Block:
        """Split each cell by its rows' best other action and how near that comes; sum the cells.

        The LP over the cells then sees what both small and large changes of the prices would do.
        Cells also split by the action after that: where a cost mixes many classes, rows that agree
        on their two best actions can still answer the prices differently.
        """
        costs, rows, current = self.costs, np.arange(len(self.block)), self.main[self.cell]
        current_cost = costs[current, rows]
        costs[current, rows] = np.inf
        other, other_cost = cheapest(costs)
        grade = _grade(current_cost, other_cost)
        key = (self._parent * len(costs) + other) * (2 * _GRADES) + grade
        costs[other, rows] = np.inf
        key = key * len(costs) + cheapest(costs)[0]
        member, child = (rows, rows) if len(rows) <= _ONE_CELL_EACH else _numbered(key)
        self.shares, self.options = (x[:, self.cell[member]] for x in (self.shares, self.options))
        self.options[other[member], np.arange(len(member))] = True
        self.cell = self._parent = child
        self._cells = self.block.pooled(child, len(member))
        return self._cells

    def regret(self) -> tuple[float, float, float]:
        """What the shares pay above the least cost; that least; and the largest ratio in a row."""
        costs, cell, weight = self.costs, self.cell, self.block.weight
        least = costs.min(axis=0)
        paid = dearest = costs[self.main[cell], np.arange(len(cell))]
        if len(mixed := np.flatnonzero((self.shares.max(axis=0) < 1)[cell])):
            shares = self.shares[:, cell[mixed]]
            used, dearest = np.where(shares > tol.DIFFERENCED, costs[:, mixed], 0), paid.copy()
            paid[mixed], dearest[mixed] = (shares * used).sum(axis=0), used.max(axis=0)
        with np.errstate(divide="ignore", over="ignore"):
            over = np.flatnonzero(dearest > least)
            worst = ((dearest[over] - least[over]) / np.abs(least[over])).max(initial=0)
        return float((paid - least) @ weight), float(least @ weight), float(worst)

    def merge(self) -> None:
        """Forget the unused options, and let cells that take the same action join."""
        self.options, actions = self.shares > 0, len(self.shares)
        alike = self._cells.strata * actions + self.main
        apart = alike.max() + 1 + np.arange(len(alike))
        self._parent = np.where(self.options.sum(axis=0) == 1, alike, apart)[self.cell]

    def set_aside(self, width: float) -> tuple[Block, Array] | None:
        """Set aside the rows whose action wins by more than ``width``, if those are most.

        Returns them, summed by cell, with the cells' shares.
        """
        if np.isinf(width):  # Some row pays for an action where it could pay nothing.
            return None
        keep = (self.shares.max(axis=0) < 1)[self.cell]
        keep[tied_rows(near_least(self.costs, width))] = True
        if not 0 < 2 * np.count_nonzero(keep) < len(keep):
            return None
        self.aside[self.active] = self.main[self.cell]
        rows = np.flatnonzero(keep)
        gone = Block(self.block.x, np.where(keep, 0, self.block.weight), self.block.stratum)
        summed = gone.pooled(self.cell, len(self._cells))
        self.block, self.costs = self.block[rows], self.costs[:, rows]
        self.active = self.active[rows]
        self.cell, self._parent = self.cell[rows], self._parent[rows]
        self.allowed = None if self.allowed is None else self.allowed[:, rows]
        return summed, self.shares

    def row_shares(self) -> Array:
        """The shares of all the rows: (actions, rows)."""
        shares = np.eye(len(self.shares)).take(self.aside, axis=1)
        shares[:, self.active] = self.shares[:, self.cell]
        return shares


def _grade(current: Array, other: Array) -> Array:
    """The logarithm of the logarithm of the ratio of two costs, with its sign, as an integer."""
    with np.errstate(all="ignore"):
        distance = np.abs(np.log(np.abs(other / current)))
        steps = 2 - np.log(distance, dtype=np.float32) / np.log(_RATIO)
    return 2 * np.fmin(np.maximum(steps, 0), _GRADES - 1).astype(np.intp) + (other < current)


def _numbered(key: Array) -> tuple[Array, Array]:
    """One row with each distinct key, and each row's number among the distinct keys."""
    if key.max() > 8 * len(key):
        return np.unique(key, return_index=True, return_inverse=True)[1:]
    member = np.full(key.max() + 1, -1)
    member[key] = np.arange(len(key))
    present = member >= 0
    return member[present], (present.cumsum() - 1)[key]
