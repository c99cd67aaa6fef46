"""Each row's best action at some duals, and the pairs of row and action that come near it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.core.block import Block
from lpdecide.core.lean import WIDE, Lean
from lpdecide.lp.partition import cheapest
from lpdecide.util.arrays import Array, spaced

# A width is a quantile of this many leads.
_SAMPLED_LEADS = 8_000
_MOST_PER_ROW = 8
# From this many actions, NumPy is quicker with a row's costs side by side.
_BY_ROWS_FROM = 24


class Pairs(NamedTuple):
    """Each row's ``best`` action, and other pairs in the order of their rows."""

    best: Array
    row: Array
    action: Array


@dataclass(frozen=True, eq=False)
class Leads:
    """A pair's *lead* is how much more it costs than its row's ``least``, over the row's ``size``.

    ``costs`` is (rows, actions), and infinite for the best action and those that are barred.
    """

    best: Array
    costs: Array
    least: Array
    size: Array

    @staticmethod
    def of(table: Array, block: Block, sizes: Block, allowed: Array | None) -> Leads:
        """``sizes`` is the block with each feature's absolute value."""
        spans = np.ptp(table, axis=2)
        spans = np.maximum(spans, tol.NEARLY_CANCELLED * spans.max() + tol.TINY)[:, :, None]
        size = np.maximum(sizes.costs(spans)[0], tol.TINY)
        if len(table) == 1 and table.size >= WIDE and (lean := Lean.of(table[0])).is_sparse:
            costs = lean.leads(block.x)
        elif len(table) == 1 and table.shape[2] >= _BY_ROWS_FROM:
            costs = block.x @ table[0]
        else:
            costs = block.costs(table).T
        if allowed is not None:
            costs[~allowed.T] = np.inf
        rows = np.arange(len(costs))
        if costs.flags.c_contiguous:
            best = costs.argmin(axis=1)
            least = costs[rows, best]
            costs[rows, best] = np.inf
        else:
            by_action = np.ascontiguousarray(costs.T)
            best, least = cheapest(by_action)
            by_action.ravel()[best * len(rows) + rows] = np.inf
            costs = by_action.T
        return Leads(best, costs, least, size)

    def at(self, row: Array, action: Array) -> Array:
        lead = (self.costs[row, action] - self.least[row]) / self.size[row]
        return np.where(action == self.best[row], 0, lead)

    def width(self, pairs: float) -> float:
        """The lead under which about that many pairs lie."""
        stride = max(int(min(self.costs.size / _SAMPLED_LEADS, pairs / 40)), 1)
        some = (self.costs[::stride] - self.least[::stride, None]) / self.size[::stride, None]
        some = some.ravel("K")
        some = some[some < np.inf]
        at = min(int(pairs / stride), len(some) - 1)
        return float(np.partition(some, at)[at]) if len(some) else 0.0

    def within(self, width: float) -> Pairs:
        """A row keeps only its nearest few. If one class has all its weight, many are alike."""
        is_near = self.costs <= (self.least + width * self.size)[:, None]
        rows = np.flatnonzero(is_near.any(axis=1))
        is_near = is_near[rows]
        if len(crowded := np.flatnonzero(np.count_nonzero(is_near, axis=1) > _MOST_PER_ROW)):
            nearest = np.argpartition(self.costs[rows[crowded]], _MOST_PER_ROW)[:, :_MOST_PER_ROW]
            is_near[crowded] = False
            is_near[crowded[:, None], nearest] = True
        row, action = np.divmod(np.flatnonzero(is_near), self.costs.shape[1])
        return Pairs(self.best, rows[row], action)

    def some_within(self, width: float, pairs: float, wanted: int) -> tuple[Pairs, int]:
        """About ``wanted`` of those ``pairs``, and how many rows each of their rows stands for."""
        if (stride := int(pairs / wanted)) <= 1:
            return self.within(width), 1
        rows = spaced(len(self.best), stride)
        some = Leads(self.best[rows], self.costs[rows], self.least[rows], self.size[rows])
        _, row, action = some.within(width)
        if len(row) < 0.75 * wanted:  # Crowded rows had fewer pairs than that.
            return self.some_within(width, len(row) * stride, wanted)
        return Pairs(self.best, rows[row], action), stride
