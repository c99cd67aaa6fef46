"""The tree of least cost, where each row has a cost for each action and there is no limit.

Up to depth 3 it is exact. One sweep of a histogram prices every tree of depth 2 (`histograms`). For
depth 3, each root's rows move into the histogram of its yes branch one bin at a time, and both
branches are swept. A deeper tree takes the root of the best tree of depth 2 at each node, and is
then pruned to its leaves.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.rules.tree_nodes import Leaf, Node, Split
from lpdecide.trees import histograms
from lpdecide.trees.tree_rows import TreeRows
from lpdecide.util.arrays import Array, rows_by_value, slices
from lpdecide.util.parallel import on_threads
from lpdecide.util.progress import Clock, advancing

EXACT_DEPTH = 3
# More rows than this are added to a histogram in two halves at once.
_MANY_ROWS = 50_000


class LeastCostTree:
    """For the costs under a ``table``. ``is_exact`` turns false if the clock stops a search."""

    def __init__(
        self, rows: TreeRows, table: Array, clock: Clock, shares: Array | None = None
    ) -> None:
        """With ``shares``, only that part of each row counts."""
        self.rows, self.grid, self.clock, self.is_exact = rows, rows.grid, clock, True
        self.actions, self.min_rows = table.shape[2], rows.min_rows
        weight = rows.block.weight if shares is None else rows.block.weight * shares
        self.first_costs = rows.block.costs(table[:, :, :1])[0] * weight
        self.values = np.empty((len(rows), self.actions - 1 + (self.min_rows > 0)))
        for run in slices(len(rows), self.actions):
            costs = rows.block[run].costs(table[:, :, 1:] - table[:, :, :1]) * weight[run]
            self.values[run, : self.actions - 1] = costs.T
        if self.min_rows:
            self.values[:, -1] = rows.counts if shares is None else rows.counts * shares

    @cached_property
    def rounding(self) -> float:
        """Costs that differ by less than this are equal."""
        return tol.SUMMED * float(np.abs(self.values[:, : self.actions - 1]).sum())

    def bound_by_row(self) -> float:
        """The least cost of any rule at all."""
        regrets = self.values[:, : self.actions - 1]
        return float(self.first_costs.sum() + regrets.min(axis=1, initial=0).sum())

    def best(self, depth: int, leaves: int, rows: Array | None = None) -> Node:
        rows = np.arange(len(self.rows)) if rows is None else rows
        if min(depth, leaves - 1) <= EXACT_DEPTH:
            return self._exact(rows, min(depth, leaves - 1), leaves)
        return self._pruned(self._looking_ahead(rows, depth), rows, leaves)[-1][1]

    def _exact(self, rows: Array, depth: int, leaves: int) -> Node:
        cost, leaf = self._leaf(rows)
        if not (depth and leaves > 1 and len(self.grid) and self.actions > 1):
            return leaf
        branches, choice = self.branch_costs(rows, depth), None
        sizes = range(branches.shape[1])
        # Of equally good trees, the one with fewer leaves comes first.
        for yes, no in sorted(((yes, no) for yes in sizes for no in sizes), key=sum):
            costs = branches[0, yes] + branches[1, no]
            if yes + no + 2 <= leaves and costs.min() < cost - self.rounding:
                cost, choice = costs.min(), (int(costs.argmin()), yes + 1, no + 1)
        if choice is None:
            return leaf
        question, *counts = choice
        parts = zip(self._parted(question, rows), counts, strict=True)
        found = [self._exact(part, min(depth, count) - 1, count) for part, count in parts]
        return Split(self.grid.question(question), *found)

    def _looking_ahead(self, rows: Array, depth: int) -> Node:
        if depth <= 2 or self.clock.is_up or not len(self.grid):
            return self._exact(rows, min(depth, 2), 4)
        costs = self.branch_costs(rows, 2)[:, -1].sum(axis=0)
        cost, leaf = self._leaf(rows)
        if not costs.min() < cost - self.rounding:
            return leaf
        parts = self._parted(question := int(costs.argmin()), rows)
        branches = (self._looking_ahead(part, depth - 1) for part in parts)
        return Split(self.grid.question(question), *branches)

    def _pruned(self, tree: Node, rows: Array, leaves: int) -> list[tuple[float, Node]]:
        """The best pruning with up to 1, 2, ... leaves, each with its cost."""
        best: list[tuple[float, Node]] = [self._leaf(rows)]
        if isinstance(tree, Leaf):
            return best
        is_yes = self.rows.holds(tree.question)[rows]
        yes, no = (
            self._pruned(tree.yes, rows[is_yes], leaves),
            self._pruned(tree.no, rows[~is_yes], leaves),
        )
        for count in range(2, min(len(yes) + len(no), leaves) + 1):
            pairs = [
                (left, no[count - at - 2])
                for at, left in enumerate(yes[: count - 1])
                if count - at - 2 < len(no)
            ]
            left, right = min(pairs, key=lambda pair: pair[0][0] + pair[1][0])
            is_better = left[0] + right[0] < best[-1][0] - self.rounding
            best.append(
                (left[0] + right[0], Split(tree.question, left[1], right[1]))
                if is_better
                else best[-1]
            )
        return best

    def _leaf(self, rows: Array) -> tuple[float, Leaf]:
        costs = np.append(0, self._total(rows)[: self.actions - 1])
        return float(costs.min()), Leaf(int(costs.argmin()))

    def _total(self, rows: Array) -> Array:
        return np.ones(len(rows)) @ self.values.take(rows, axis=0)

    def _parted(self, question: int, rows: Array) -> tuple[Array, Array]:
        is_yes = self.grid.holds(question, rows)
        return rows[is_yes], rows[~is_yes]

    def branch_costs(self, rows: Array, depth: int) -> Array:
        """For each root, the least cost of its branches with up to 1, 2, ... leaves.

        The shape is (2 branches, 2 ** (depth - 1), questions). Costs are less the first action's.
        """
        if depth == 1:
            yes = self.grid.sums(rows, self.values.take(rows, axis=0))
            sums = np.array([yes, self._total(rows) - yes])
            costs = sums[:, :, : self.actions - 1].min(axis=2, initial=0)
            is_small = sums[:, :, -1] < self.min_rows if self.min_rows else False
            return np.where(is_small, histograms.TOO_SMALL, costs)[:, None]
        parts = np.array_split(rows, 2 if len(rows) > _MANY_ROWS else 1)
        whole, *others = on_threads(self._histogram, parts)
        for other in others:
            whole += other
        shallow = self._swept(whole)[0]
        if depth == 2:
            return shallow
        # Until a root is reached, its branches are known to cost no more than at depth 2.
        found, step = shallow[:, [0, 1, 1, 1]], advancing("searching the trees", len(self.grid))
        columns = list(range(len(self.grid.columns)))
        try:
            on_threads(partial(self._deepen, found, whole, rows, step), columns, self.clock.stop)
        except KeyboardInterrupt:
            self.is_exact = False
        return found

    def _deepen(
        self, found: Array, whole: Array, rows: Array, step: Callable[[], None], column: int
    ) -> None:
        """Fills in the costs of the roots on one column."""
        grid, steps = self.grid, self.grid.steps
        in_bin = [
            rows[at] for at in rows_by_value(grid.bins[rows, column], grid.columns[column].size)
        ]
        yes, no = self._histogram(rows[:0]), np.empty_like(whole)
        last: tuple[int, ...] = ()
        for question, bins in enumerate(grid.columns[column].sets, steps.first_question[column]):
            if self.clock.is_up:
                self.is_exact = False
                return
            if bins[:-1] != last:
                yes[:] = 0
            for index in bins[-1:] if bins[:-1] == last else bins:
                histograms.add_pairs(yes, grid.bins, steps.first_bin, in_bin[index], self.values)
            last = bins
            for branch, histogram in enumerate((yes, np.subtract(whole, yes, out=no))):
                if found[branch, 0, question] < histograms.TOO_SMALL:
                    found[branch, :, question] = histograms.by_leaves(*self._swept(histogram))
            step()

    def _histogram(self, rows: Array) -> Array:
        bins = self.grid.steps.first_bin
        histogram = np.zeros((bins[-1], bins[-1], self.values.shape[1]))
        histograms.add_pairs(histogram, self.grid.bins, bins, rows, self.values)
        return histogram

    def _swept(self, histogram: Array) -> tuple[Array, float]:
        return histograms.sweep(histogram, *self.grid.steps, self.min_rows)
