"""Settle the rows that one action wins clearly, so that a pass need look only at the rest."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from lpdecide.core.argmin import Level, regrets
from lpdecide.core.block import Block
from lpdecide.core.lean import Lean
from lpdecide.util.arrays import Array

# Loading the compiled sieve takes half a second, and compiling it once takes two. It is used once
# a process has had this many numbers to screen, which take NumPy longer than that.
COMPILED_FROM = 100_000_000
# The compiled loop beats BLAS on up to this many entries, even if they fill the table.
_FEW_ENTRIES = 400

_screened = 0


def note_work(numbers: int) -> None:
    global _screened
    _screened += numbers


@dataclass(frozen=True, eq=False)
class Sieve:
    lean: Lean
    width: float
    strata: int
    is_compiled: bool

    @staticmethod
    def of(level: Level, width: float, strata: int, loss: Array | None = None) -> Sieve | None:
        """None where the exact path is as quick. A settled action also has the least ``loss``."""
        is_compiled = _screened >= COMPILED_FROM
        if not level.tolerance or len(level.loss) > 1 or not (is_compiled or level.is_wide):
            return None
        lean = level.lean
        is_compiled &= lean.value.size <= _FEW_ENTRIES or lean.is_sparse
        if not (is_compiled or (level.is_wide and lean.is_sparse and strata == 1)):
            return None
        if loss is not None:
            own, other = regrets(level.loss), regrets(loss)
            other = other * (own.sum() * len(other) / (other.sum() or 1))
            lean = replace(lean, error=lean.error + np.abs(own - other).max(axis=(0, 2)))
        return Sieve(lean, width, strata, is_compiled)

    def split(self, block: Block) -> tuple[Array, Block]:
        """The tally of the settled rows, and the other rows."""
        lean, actions = self.lean, len(self.lean.flat)
        if not self.is_compiled:
            best = lean.winners(block, self.width) % (actions + 1)
            settled = block.pooled(best, actions + 1).x[:-1].T[None]
            return settled, block[np.flatnonzero(best == actions)]
        from lpdecide.core import compiled_screen as kernels

        tally = np.zeros((self.strata, actions, block.x.shape[1]))
        stratum = np.empty(0, np.intp) if block.stratum is None else block.stratum
        given = (_plain(own) for own in (block.x, block.weight, stratum, *vars(lean).values()))
        unsettled = kernels.winners(*given, float(self.width), tally)
        return tally.swapaxes(1, 2), block[unsettled]


def _plain(array: Array) -> Array:
    """Contiguous and read-only, since numba would compile the loop anew for each other kind."""
    view = (array if array.flags.f_contiguous else np.ascontiguousarray(array)).view()
    view.flags.writeable = False
    return view
