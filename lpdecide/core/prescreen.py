"""Settle the rows that one action wins clearly, so that a pass need look only at the rest.

The test uses the table in its cheap form, `SparsePlusLowRank`. It runs in NumPy on wide tables, and
as a compiled loop in a process that has much work.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from lpdecide.core.argmin import Level, regrets
from lpdecide.core.block import Block
from lpdecide.core.low_rank import SparsePlusLowRank
from lpdecide.util.arrays import Array

# The compiled loop saves about 0.15 s on 100 million numbers, and takes 0.3 s to load. So a process
# loads it once it has had this many numbers to screen, and a smaller job never waits for it.
COMPILED_FROM = 200_000_000
# The compiled loop beats BLAS on up to this many entries, even if they fill the table.
_FEW_ENTRIES = 400

_numbers_screened = 0


def note_work(numbers: int) -> None:
    """Count these numbers towards `COMPILED_FROM`."""
    global _numbers_screened
    _numbers_screened += numbers


@dataclass(frozen=True, eq=False)
class Prescreen:
    """Settles a row if all its other actions cost over 1 + ``width`` times as much as its best."""

    table: SparsePlusLowRank
    width: float
    strata: int
    is_compiled: bool

    @staticmethod
    def of(level: Level, width: float, strata: int, loss: Array | None = None) -> Prescreen | None:
        """None where the exact comparison is as quick.

        Given a second table ``loss``, a row is settled only if its action is best under both.
        """
        is_compiled = _numbers_screened >= COMPILED_FROM
        if not level.tolerance or len(level.loss) > 1 or not (is_compiled or level.is_wide):
            return None
        table = level.decomposed
        is_compiled &= table.value.size <= _FEW_ENTRIES or table.is_sparse
        if not (is_compiled or (level.is_wide and table.is_sparse and strata == 1)):
            return None
        if loss is not None:
            # On a common scale, the difference of the two tables counts as more rounding error.
            first, second = regrets(level.loss), regrets(loss)
            second = second * (first.sum() * len(second) / (second.sum() or 1))
            table = replace(table, error=table.error + np.abs(first - second).max(axis=(0, 2)))
        return Prescreen(table, width, strata, is_compiled)

    def split(self, block: Block) -> tuple[Array, Block]:
        """The tally of the settled rows, and the other rows."""
        actions = len(self.table.per_action)
        if not self.is_compiled:
            # The unsettled rows, marked -1, go to one more cell after those of the actions.
            cell = self.table.winners(block, self.width) % (actions + 1)
            settled = block.pooled(cell, actions + 1).x[:-1].T[None]
            return settled, block[np.flatnonzero(cell == actions)]
        from lpdecide.core import compiled_screen

        tally = np.zeros((self.strata, actions, block.x.shape[1]))
        stratum = np.empty(0, np.intp) if block.stratum is None else block.stratum
        arrays = map(_plain, (block.x, block.weight, stratum, *vars(self.table).values()))
        unsettled = compiled_screen.winners(*arrays, float(self.width), tally)
        return tally.swapaxes(1, 2), block[unsettled]


def _plain(array: Array) -> Array:
    """Contiguous and read-only, since numba would compile the loop anew for each other kind."""
    view = (array if array.flags.f_contiguous else np.ascontiguousarray(array)).view()
    view.flags.writeable = False
    return view
