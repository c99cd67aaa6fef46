"""Each row's best action at some duals, and the reduced costs of its other actions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.core.argmin import cheapest, spans
from lpdecide.core.block import Block
from lpdecide.core.low_rank import WIDE, SparsePlusLowRank
from lpdecide.util.arrays import Array, spaced

# A quantile is estimated from about this many reduced costs.
_QUANTILE_SAMPLE = 8_000
# A row with all its weight on one class has many equal actions, and a few of them are enough.
_MOST_PER_ROW = 8


class NearPairs(NamedTuple):
    """Pairs of a row and an action that is nearly its best, in the order of their rows.

    Each row of the pairs stands for ``stride`` rows, if they are a sample.
    """

    row: Array
    action: Array
    stride: int = 1


@dataclass(frozen=True, eq=False)
class ReducedCosts:
    """A pair's reduced cost is its cost above its row's ``least``, over the row's ``size``.

    ``costs`` is (rows, actions), and infinite for the ``best`` action and those that are barred.
    """

    best: Array
    costs: Array
    least: Array
    size: Array

    @staticmethod
    def of(table: Array, block: Block, absolute: Block, allowed: Array | None) -> ReducedCosts:
        """``absolute`` is the block with each feature's absolute value."""
        ranges = spans(table)
        ranges = np.maximum(ranges, tol.NEARLY_CANCELLED * ranges.max() + tol.TINY)
        size = np.maximum(absolute.costs(ranges)[0], tol.TINY)
        is_wide = len(table) == 1 and table.size >= WIDE
        if is_wide and (decomposed := SparsePlusLowRank.of(table[0])).is_sparse:
            costs = decomposed.relative_costs(block.x)
        else:
            costs = block.costs(table).T
        if allowed is not None:
            costs[~allowed.T] = np.inf
        rows = np.arange(len(costs))
        # Each way to find the least is the quicker one for its order in memory.
        if costs.flags.c_contiguous:
            best = costs.argmin(axis=1)
            least = costs[rows, best]
        else:
            best, least = cheapest(costs.T)
        costs[rows, best] = np.inf
        return ReducedCosts(best, costs, least, size)

    @property
    def leads(self) -> Array:
        """What each row's second best action costs more than its best."""
        return self.costs.min(axis=1) - self.least

    def at(self, row: Array, action: Array) -> Array:
        reduced = (self.costs[row, action] - self.least[row]) / self.size[row]
        return np.where(action == self.best[row], 0, reduced)

    def width(self, pairs: float) -> float:
        """The reduced cost under which about that many pairs lie."""
        stride = max(int(min(self.costs.size / _QUANTILE_SAMPLE, pairs / 40)), 1)
        some = (self.costs[::stride] - self.least[::stride, None]) / self.size[::stride, None]
        some = some.ravel("K")
        some = some[some < np.inf]
        at = min(int(pairs / stride), len(some) - 1)
        return float(np.partition(some, at)[at]) if len(some) else 0.0

    def within(self, width: float) -> NearPairs:
        """The pairs whose reduced cost is at most ``width``, but only the nearest few of a row."""
        is_near = self.costs <= (self.least + width * self.size)[:, None]
        rows = np.flatnonzero(is_near.any(axis=1))
        is_near = is_near[rows]
        if len(crowded := np.flatnonzero(np.count_nonzero(is_near, axis=1) > _MOST_PER_ROW)):
            nearest = np.argpartition(self.costs[rows[crowded]], _MOST_PER_ROW)[:, :_MOST_PER_ROW]
            is_near[crowded] = False
            is_near[crowded[:, None], nearest] = True
        row, action = np.divmod(np.flatnonzero(is_near), self.costs.shape[1])
        return NearPairs(rows[row], action)

    def sample_within(self, width: float, pairs: float, wanted: int) -> NearPairs:
        """About ``wanted`` of the pairs within ``width``, of which there are about ``pairs``."""
        if (stride := int(pairs / wanted)) <= 1:
            return self.within(width)
        rows = spaced(len(self.best), stride)
        some = ReducedCosts(self.best[rows], self.costs[rows], self.least[rows], self.size[rows])
        row, action, _ = some.within(width)
        if len(row) < 0.75 * wanted:  # Crowded rows lost pairs, so there are fewer than we thought.
            return self.sample_within(width, len(row) * stride, wanted)
        return NearPairs(rows[row], action, stride)
