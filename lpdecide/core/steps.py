"""A step function from one number to the probabilities of the actions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lpdecide.util.arrays import Array, ReadOnly

# The interval that a point on a cut belongs to, as `numpy.searchsorted` names it: "right" is above.
Side = Literal["left", "right"]


@dataclass(frozen=True, eq=False)
class Steps(ReadOnly):
    """``cuts`` ascend, and ``matrix`` (cuts + 1, actions) has a row for each interval."""

    cuts: Array
    matrix: Array

    def merged(self) -> Steps:
        """Without empty intervals, and without the cuts at which nothing changes."""
        kept = np.diff(self.cuts, prepend=-np.inf, append=np.inf) > 0
        cuts, matrix = self.cuts[kept[:-1]][: kept.sum() - 1], self.matrix[kept]
        changes = np.diff(matrix, axis=0).any(axis=1)
        return Steps(cuts[changes] + 0.0, matrix[np.append(True, changes)])

    def shares(self, points: Array, side: Side = "right") -> Array:
        return self.matrix.T.take(np.searchsorted(self.cuts, points, side), axis=1)
