"""Rows after screening: the tally of those that one action won widely, and the close calls.

Screening is *safe* for another cost table if no settled row can prefer another action under it.
Scale the new table so that each entry is between 1 and 1 + s times the old one. A winner's margin
then shrinks by at most s times its old cost, as `Level.costs` has it, which counts a negative
feature at its largest entry or more. So an action that won by a width above s still wins, and the
certificate need read only the close calls.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.core import passes
from lpdecide.core.argmin import Argmin, Level, candidates
from lpdecide.core.block import Block
from lpdecide.core.prescreen import Prescreen
from lpdecide.util.arrays import Array, one_hot


@dataclass(frozen=True, eq=False)
class Screened:
    """The rows in the ``settled`` tally won by more than ``width`` under the ``levels``."""

    levels: Sequence[Level]
    width: float
    settled: Array
    close: Block

    @staticmethod
    def of(rows: passes.Stream, levels: Sequence[Level], width: float) -> Screened:
        strata = len(rows.mass)
        screen = partial(passes.screen, levels, width, strata)
        prescreen = Prescreen.of(levels[0], width, strata)
        settled, close = rows.total(passes.prescreened(prescreen, screen))
        return Screened(levels, width, settled, Block.join(close))

    def _summed(self) -> tuple[Block, Array]:
        """One row for the settled rows of each stratum and action, and that action."""
        stratum, action = np.nonzero(self.settled.any(axis=1))
        named = None if self.close.stratum is None else stratum
        return Block(self.settled[stratum, :, action], np.ones(len(stratum)), named), action

    def reduced_rows(self) -> Block:
        """The close calls and the summed rows, which take the place of all the rows in the LP."""
        return Block.join([self.close, self._summed()[0]]).distinct()

    def agrees(self, levels: Sequence[Level]) -> bool:
        """Whether these levels leave each summed row its own action alone."""
        summed, action = self._summed()
        return bool((candidates(levels, summed) == one_hot(action, self.settled.shape[2])).all())

    def is_safe(self, rule: Argmin, loss: Array) -> bool:
        """Whether the rule gives each settled row its action, which has the least ``loss`` too."""
        old, new = self.levels[0].loss, rule.levels[0]
        # Where two actions are free for one feature, a win may rest on a product that underflows.
        if len(self.levels) > 1 or (old == 0).sum(axis=-1).max() > 1 or not old.any():
            return False
        moved = max(_spread(old, new.loss) * (1 + 2 * new.tolerance), _spread(old, loss))
        return moved * (1 + tol.SUMMED) <= 1 + self.width


def _spread(old: Array, new: Array) -> float:
    """1 + s, for two tables of regrets."""
    if ((old == 0) != (new == 0)).any():
        return np.inf
    ratios = new[old > 0] / old[old > 0]
    return float(ratios.max() / ratios.min())
