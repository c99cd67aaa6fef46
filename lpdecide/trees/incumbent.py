"""The best tree so far that meets a program's limits."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.lp.program import Program
from lpdecide.rules.tree_nodes import Node
from lpdecide.trees.tree_rows import TreeRows
from lpdecide.util.arrays import Array


class Incumbent:
    """``rounding`` is how far a sum of each constraint's activity may be off.

    The searches work on sums from histograms, so a tree is taken only once it is counted on the
    rows. ``tallies`` keeps those counts, for all the programs on these rows.
    """

    def __init__(
        self, rows: TreeRows, program: Program, tallies: dict[Node, Array], rounding: Array
    ) -> None:
        self.rows, self.program, self.tallies, self.rounding = rows, program, tallies, rounding
        self.tree: Node | None = None
        self.value = np.inf

    def afresh(self) -> Incumbent:
        return Incumbent(self.rows, self.program, self.tallies, self.rounding)

    @property
    def to_beat(self) -> float:
        return self.value - float(self.rounding[: len(self.program.objective)].max())

    def activity(self, tree: Node) -> Array:
        if tree not in self.tallies:
            self.tallies[tree] = self.rows.tally(tree)
        return self.program.activity(self.tallies[tree])

    def offer(self, tree: Node) -> bool:
        """Takes a simplified tree if it is better, and meets the limits."""
        program, activity = self.program, self.activity(tree)
        value = float(program.value(activity))
        is_allowed = value < self.to_beat and program.admits(activity, activity, tol.LIMIT)
        if not (is_allowed and program.meets(self.tallies[tree])):
            return False
        self.tree, self.value = tree, value
        return True

    def may_win(self, low: Array, high: Array) -> Array:
        """Whether an activity between these might meet the limits and be better."""
        program, count = self.program, len(self.program.objective)
        is_better = program.objective.least(low[..., :count], high[..., :count]) < self.to_beat
        return is_better & program.admits(low - self.rounding, high + self.rounding)

    def offer_best(self, activities: Array, tree_at: Callable[[int], Node]) -> bool:
        """Of the trees with these activities (trees, constraints), takes the best that passes."""
        promising = np.flatnonzero(self.may_win(activities, activities))
        values = self.program.value(activities[promising])
        for at in promising[np.argsort(values, kind="stable")]:
            tree = self.rows.simplified(tree_at(int(at)))
            if self.rows.has_large_leaves(tree) and self.offer(tree):
                return True
        return False
