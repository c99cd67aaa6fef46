"""Thresholds in the order of a falling charge, some of which lie inside a tie.

Think of each row, old or new, as having a uniform random number that orders it among its equals.
A threshold inside a tie then moves each tied row with some chance, and the rows behave as if they
had no ties. So the tests that are exact for distinct scores stay exact.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from lpdecide.learning.guarantees.threshold_kinds import ThresholdKind
from lpdecide.learning.plain import ThresholdPath
from lpdecide.rules.rule import Rule
from lpdecide.solvers.lone_draws import most_lone_rows
from lpdecide.util.arrays import Array

# A tie is cut into steps of one row, or of this share of all the rows if that is more.
_STEP = 1 / 4_000
# A charge this near to a tie's, in relative terms, is part of it. That allows for float32 scores.
_TIE_WIDTH = 1e-6


@dataclass(frozen=True, eq=False)
class ThresholdGrid:
    """Rule i charges ``lower[i]`` with the chance ``chances[i]``, and otherwise ``upper[i]``."""

    kind: ThresholdKind
    upper: Array
    lower: Array
    chances: Array

    @staticmethod
    def of(
        kind: ThresholdKind, path: ThresholdPath, counts: Array, may_draw: bool
    ) -> ThresholdGrid:
        """Every threshold that tells the path's rows apart. Each row stands for its count."""
        moved = np.append(0, counts[path.order].cumsum())[path.cuts]
        sizes, total = np.diff(moved), moved[-1]
        parts = [np.array([path.charges, path.charges, np.zeros(len(moved))])]
        places = [np.arange(len(moved), dtype=float)]
        for at in np.flatnonzero(sizes > most_lone_rows(total)) if may_draw else ():
            steps = math.ceil(sizes[at] / max(1, _STEP * total))
            chances = np.arange(1, steps) / steps
            first, last = path.keys[path.cuts[at]], path.keys[path.cuts[at + 1] - 1]
            width = _TIE_WIDTH * (abs(first) + max(kind.unit, path.charges[at] - first))
            upper = min(first + width, path.charges[at])
            lower = max(last - width, path.charges[at + 1])
            parts.append(np.array(np.broadcast_arrays(upper, lower, chances)))
            places.append(at + chances)
        order = np.argsort(np.concatenate(places), kind="stable")
        return ThresholdGrid(kind, *np.hstack(parts)[:, order])

    def __len__(self) -> int:
        return len(self.chances)

    def __getitem__(self, kept: Array) -> ThresholdGrid:
        return ThresholdGrid(self.kind, self.upper[kept], self.lower[kept], self.chances[kept])

    def rule(self, at: int) -> Rule:
        upper, chance = self.kind.rule(self.upper[at]), self.chances[at]
        if not chance:
            return upper
        both = upper, self.kind.rule(self.lower[at])
        return self.kind.family.mixed(both, np.array([[1 - chance], [chance]]))

    def expected(self, path: ThresholdPath, totals: Array) -> Array:
        """The mean under each rule of a total that is given for each of the path's thresholds."""
        before, after = totals[path.under(self.upper)], totals[path.under(self.lower)]
        return before + self.chances * (after - before)

    def drawn(self, path: ThresholdPath, totals: Array, random: np.random.Generator) -> Array:
        """As `expected`, for a count of rows that only rises or only falls along the path.

        Each tied row gets one random number, which serves all the thresholds in its tie.
        """
        starts, stops = path.under(self.upper), path.under(self.lower)
        counts, inside = totals[starts].astype(float), np.flatnonzero(self.chances)
        for upper in np.unique(self.upper[inside]):
            tie = inside[self.upper[inside] == upper]
            change = round(totals[stops[tie[0]]] - totals[starts[tie[0]]])
            moved = random.multinomial(abs(change), np.diff([0, *self.chances[tie], 1]))
            counts[tie] += np.sign(change) * moved[:-1].cumsum()
        return counts
