"""The best tree of depth 2 under limits, exactly.

For any duals, a tree that meets the limits has an objective of at least its Lagrangian cost, which
is a sum over its leaves. So only trees whose cost is under the incumbent's value can beat it. For
each root whose least cost is that low, the subtrees of both branches are listed by their costs, and
the pairs that stay under it are joined and tested. Where there is one limit, only each branch's
Pareto front is needed.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lpdecide.lp.terms import Gap
from lpdecide.rules.tree_nodes import Leaf, Node, Split
from lpdecide.trees import histograms
from lpdecide.trees.incumbent import Incumbent
from lpdecide.trees.least_cost_tree import LeastCostTree
from lpdecide.util.arrays import Array, pick
from lpdecide.util.progress import advancing

# Batches of pairs start small, so that the incumbent is soon good.
_FIRST_PAIRS, _MOST_NUMBERS = 2_000, 1_000_000


class _Subtrees(NamedTuple):
    """Each asks a question, or -1 for none, and has an action for yes and for no."""

    question: Array
    yes: Array
    no: Array
    cost: Array
    activity: Array

    def at(self, chosen: Array) -> _Subtrees:
        return _Subtrees(*(column[chosen] for column in self))


class Join:
    """Searches the subtree on some ``rows``. ``rest`` is the activity of all the others.

    ``whole`` makes a tree of a subtree. ``costs`` are those of the Lagrangian at the ``duals``.
    """

    def __init__(
        self,
        incumbent: Incumbent,
        costs: LeastCostTree,
        duals: Array,
        rows: Array,
        rest: Array,
        whole: Callable[[Node], Node],
    ) -> None:
        self.incumbent, self.costs, self.duals = incumbent, costs, duals
        self.rows, self.rest, self.whole = rows, rest, whole
        self.program, self.grid, self.pairs = incumbent.program, costs.grid, 0
        # What the other rows and the bounds add to the Lagrangian of a tree.
        self.constant = float(duals @ rest) - self.program.room(duals)
        self._by_column: dict[int, Array] = {}

    def search(self, depth: int, leaves: int, most_pairs: float = np.inf) -> bool:
        """Offers the best subtree to the incumbent. Returns whether the search was complete."""
        depth = min(depth, leaves - 1)
        if not (depth and len(self.grid)):
            return True
        least = self.costs.branch_costs(self.rows, depth)[:, -1]
        bounds = least.sum(axis=0) + self.costs.first_costs[self.rows].sum() + self.constant
        step = advancing("joining the branches", len(bounds))
        for root in np.argsort(bounds, kind="stable"):
            if bounds[root] >= min(self.incumbent.to_beat, histograms.TOO_SMALL / 2):
                break
            room = self.incumbent.to_beat - bounds[root]
            yes, no = (self._subtrees(sums, depth, room) for sums in self._branch_sums(root))
            sides = [(yes, no)]
            if leaves == 3:
                is_leaf = yes.question < 0
                sides = [(yes.at(is_leaf), no), (yes.at(~is_leaf), no.at(no.question < 0))]
            for pair in sides:
                if not self._joined(int(root), *pair, most_pairs):
                    return False
            step()
        return True

    @cached_property
    def _matrix(self) -> Array:
        """The activity of a unit of each feature under each action: (strata * D, actions, m)."""
        actions, constraints = self.program.shape[2], len(self.rest)
        return self.program.matrix.T.toarray().reshape(-1, actions, constraints)

    @cached_property
    def _weighted(self) -> Array:
        """The rows' weighted features, and then their counts."""
        rows, block = self.incumbent.rows, self.incumbent.rows.block[self.rows]
        return np.column_stack([block.x * block.weight[:, None], rows.counts[self.rows]])

    def _branch_sums(self, root: int) -> list[Array]:
        """For each branch, the sums in each bin: (bins, strata, D + 1)."""
        grid, column = self.grid, self.grid.column_of(root)
        strata, width = self.program.shape[0], self._weighted.shape[1]
        if column not in self._by_column:
            first_bin, cells = grid.steps.first_bin, grid.bins[self.rows, column].astype(np.intp)
            sums = np.zeros((grid.columns[column].size, first_bin[-1], strata * width))
            starts = width * self.incumbent.rows.block.strata[self.rows]
            histograms.add_by_bin(
                sums, grid.bins, first_bin, self.rows, cells, starts, self._weighted
            )
            self._by_column[column] = sums
        is_yes = grid.members(root)
        return [np.tensordot(side * 1.0, self._by_column[column], 1) for side in (is_yes, ~is_yes)]

    def _subtrees(self, by_bin: Array, depth: int, room: float) -> _Subtrees:
        """Those within ``room`` of the branch's least cost, cheapest first."""
        actions, least_rows = self.program.shape[2], max(self.costs.min_rows, 1e-9)
        total = by_bin[: self.grid.steps.first_bin[1]].sum(axis=0, keepdims=True)
        yes = self.grid.by_question(by_bin) if depth > 1 else by_bin[:0]
        (whole, _), (under_yes, rows_yes), (under_no, rows_no) = map(
            self._activities, (total, yes, total - yes)
        )
        asked = np.flatnonzero((rows_yes >= least_rows) & (rows_no >= least_rows))
        costs = (under_yes[asked] @ self.duals)[:, :, None] + (under_no[asked] @ self.duals)[
            :, None
        ]
        alone, same = whole[0] @ self.duals, np.arange(actions)
        costs[:, same, same] = np.inf
        at, first, second = np.nonzero(costs < min(alone.min(), costs.min(initial=np.inf)) + room)
        found = _Subtrees(
            np.append(np.full(actions, -1), asked[at]),
            np.append(same, first),
            np.append(same, second),
            np.append(alone, costs[at, first, second]),
            np.vstack([whole[0], under_yes[asked[at], first] + under_no[asked[at], second]]),
        )
        return found.at(np.argsort(found.cost, kind="stable"))

    def _activities(self, sums: Array) -> tuple[Array, Array]:
        """Of some cells under each action (cells, actions, m), and their rows."""
        strata, width, _ = self.program.shape
        by_stratum = sums.reshape(len(sums), strata, width + 1)
        features = by_stratum[:, :, :width].reshape(len(sums), strata * width)
        return np.tensordot(features, self._matrix, 1), by_stratum[:, :, width].sum(axis=1)

    def _joined(self, root: int, yes: _Subtrees, no: _Subtrees, most_pairs: float) -> bool:
        yes = self._useful(yes, no)
        no = self._useful(no, yes)
        start, batch = 0, _FIRST_PAIRS
        while start < len(yes.cost) and len(no.cost):
            room = self.incumbent.to_beat - self.constant - yes.cost[start:]
            partners = np.searchsorted(no.cost, room)
            if not partners[0]:
                break
            if self.costs.clock.is_up or self.pairs > most_pairs:
                return False
            partners = partners[: max(np.searchsorted(partners.cumsum(), batch), 1)]
            left = np.repeat(start + np.arange(len(partners)), partners)
            right = np.arange(len(left)) - np.repeat(partners.cumsum() - partners, partners)

            def tree_at(at: int, left: Array = left, right: Array = right) -> Node:
                branches = self._node(yes, left[at]), self._node(no, right[at])
                return self.whole(Split(self.grid.question(root), *branches))

            activities = self.rest + pick(yes.activity, left) + pick(no.activity, right)
            self.incumbent.offer_best(activities, tree_at)
            start, self.pairs = start + len(partners), self.pairs + len(left)
            batch = min(4 * batch, _MOST_NUMBERS // len(self.rest))
        return True

    def _useful(self, ours: _Subtrees, theirs: _Subtrees) -> _Subtrees:
        """Without those that no partner could save, or that another is as good as in all."""
        if not len(theirs.cost):
            return ours.at(np.arange(0))
        mine = self.rest + ours.activity
        low, high = theirs.activity.min(axis=0), theirs.activity.max(axis=0)
        ours = ours.at(self.incumbent.may_win(mine + low, mine + high))
        if len(self.rest) != 2 or any(isinstance(term, Gap) for term in self.program.terms):
            return ours
        order = np.lexsort(ours.activity.T)
        first = ours.activity[order, 0]
        is_ahead = first < np.minimum.accumulate(np.append(np.inf, first))[:-1]
        return ours.at(np.sort(order[is_ahead]))

    def _node(self, subtrees: _Subtrees, at: int) -> Node:
        yes, no = Leaf(int(subtrees.yes[at])), Leaf(int(subtrees.no[at]))
        question = int(subtrees.question[at])
        return yes if question < 0 else Split(self.grid.question(question), yes, no)
