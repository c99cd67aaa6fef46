"""Solve programs whose duals are near some known ones, on the few rows that can change action.

Let a row x have the best action b under the cost table L, with a *lead* over its second best. Under
L + S, the difference between any two of its costs moves by at most |x| @ span(S), where a feature's
*span* is the range of its entries over the actions. So b stays best while that is below the lead.

Rows that stay are summed into one for each stratum and action. A rule on the sums is a rule on all
the rows, with the same tally, and the dual bound is the same at any duals at which they do stay.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.core.argmin import cheapest, spans
from lpdecide.core.block import Block
from lpdecide.lp.reduced_costs import ReducedCosts
from lpdecide.util.arrays import Array


@dataclass(frozen=True, eq=False)
class Leads:
    """Each row's ``best`` and ``second`` action under a cost ``table``, and its ``lead``."""

    block: Block
    absolute: Block
    table: Array
    best: Array
    second: Array
    lead: Array

    @staticmethod
    def of(block: Block, table: Array) -> Leads:
        reduced = ReducedCosts.of(table, block, absolute := block.absolute(), None)
        second = cheapest(reduced.costs.T)[0]
        return Leads(block, absolute, table, reduced.best, second, reduced.leads)

    @cached_property
    def _cells(self) -> tuple[Array, int]:
        """A number for each stratum and best action that occurs, by row, and how many there are."""
        key = self.block.strata * self.table.shape[2] + self.best
        so_far = (np.bincount(key) > 0).cumsum()
        return so_far[key] - 1, int(so_far[-1])

    def reduced_rows(self, most: Array) -> Block:
        """The rows that a step with at ``most`` these spans could change, and the others' sums."""
        reach = self.absolute.costs(most + tol.SUMMED * spans(self.table))[0]
        is_open = self.lead <= reach
        settled = replace(self.block, weight=self.block.weight * ~is_open)
        return Block.join([self.block[np.flatnonzero(is_open)], settled.pooled(*self._cells)])
