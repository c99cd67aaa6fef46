"""Improve a tree one node at a time, with the rest held fixed, and always within the limits.

A node may move its cut, ask another question, or give way to the best subtree of depth 2.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from lpdecide.lp.program import Program
from lpdecide.lp.terms import Term
from lpdecide.rules.tree_nodes import (
    Node,
    Path,
    Question,
    Split,
    depth_of,
    leaves_of,
    nodes_of,
    numbers_of,
    with_node,
)
from lpdecide.trees.cuts import cuts_among
from lpdecide.trees.incumbent import Incumbent
from lpdecide.trees.joining import Join
from lpdecide.trees.least_cost_tree import LeastCostTree
from lpdecide.util.arrays import Array, pick

# A cut is tried at this many places among its neighbouring bins, each as short as its step allows.
_FINE_CUTS, _LEEWAY = 32, 0.5
# Each round passes over all the nodes. A subtree's search joins at most so many pairs.
_ROUNDS, _MOST_PAIRS = 3, 100_000

Move = Callable[[Node, Path, Node], bool]


def is_linear(program: Program) -> bool:
    """Whether the best tree is simply the one of least cost."""
    return not program.limits and type(program.objective) is Term


class LocalSearch:
    """``costs`` are those of the Lagrangian at the ``duals``. A move says if it found better."""

    def __init__(self, incumbent: Incumbent, costs: LeastCostTree, duals: Array) -> None:
        self.incumbent, self.costs, self.duals = incumbent, costs, duals
        self.rows, self.program = incumbent.rows, incumbent.program

    def improve(self, start: Node, moves: Sequence[Move]) -> None:
        """``start`` need not meet the limits. The result goes to the incumbent."""
        incumbent = self.incumbent
        incumbent.offer(start)
        for _ in range(_ROUNDS):
            before = incumbent.value
            for move in moves:
                for path, _node in list(nodes_of(incumbent.tree or start)):
                    tree = incumbent.tree or start
                    if (node := dict(nodes_of(tree)).get(path)) is not None:
                        move(tree, path, node)
            if incumbent.value == before or self.costs.clock.is_up:
                return

    def move_cut(self, tree: Node, path: Path, node: Node) -> bool:
        """Bins cost value, so a cut also tries the places between them."""
        if not isinstance(node, Split) or node.question.cut is None:
            return False
        question, cut, rows = node.question, node.question.cut, self.rows
        column = next(c for c in rows.grid.columns if c.subject == question.subject)
        if column.has_every_cut or column.cuts is None:
            return False
        edges = np.concatenate([[-np.inf], column.cuts, [np.inf]])
        after = int(np.searchsorted(edges, cut, "right"))
        low, high = edges[max(after - 2, 0)], edges[min(after + 1, len(edges) - 1)]
        numbers = numbers_of(question.subject, rows.sample)
        near = np.flatnonzero(rows.reaching(tree, path) & (low < numbers) & (numbers <= high))
        if len(near) < 2:
            return False
        cuts, _ = cuts_among(numbers[near], pick(rows.sample.counts, near), _FINE_CUTS, _LEEWAY)
        changes, bins = self._changes(node, near), np.searchsorted(cuts, numbers[near])
        sums = np.transpose([np.bincount(bins, row, len(cuts) + 1) for row in changes.T]).cumsum(
            axis=0
        )
        now = (numbers[near] <= cut) @ changes
        return self._asking(
            tree, path, node, sums[:-1] - now, lambda at: replace(question, cut=float(cuts[at]))
        )

    def change_question(self, tree: Node, path: Path, node: Node) -> bool:
        if not isinstance(node, Split) or self.costs.clock.is_up:
            return False
        rows, grid = self.rows, self.rows.grid
        differs = rows.actions(node.yes) != rows.actions(node.no)
        moved = np.flatnonzero(rows.reaching(tree, path) & differs)
        changes = self._changes(node, moved)
        now = rows.holds(node.question)[moved] @ changes
        return self._asking(tree, path, node, grid.sums(moved, changes) - now, grid.question)

    def replace_subtree(self, tree: Node, path: Path, node: Node) -> bool:
        size, rows, incumbent = self.rows.size, self.rows, self.incumbent
        depth = min(size.depth - len(path), 2)
        # Lower nodes are searched along with their parents, and higher ones hold too much.
        if depth < 2 or depth_of(node) > 2 or self.costs.clock.is_up:
            return False
        leaves = min(size.leaves - len(leaves_of(tree)) + len(leaves_of(node)), 4)
        reached, whole = np.flatnonzero(rows.reaching(tree, path)), partial(with_node, tree, path)
        if is_linear(self.program):
            return incumbent.offer(rows.simplified(whole(self.costs.best(depth, leaves, reached))))
        used = self.program.used_under(rows.block[reached], rows.actions(tree)[reached])
        before, rest = incumbent.value, incumbent.activity(tree) - used
        Join(incumbent, self.costs, self.duals, reached, rest, whole).search(
            depth, leaves, _MOST_PAIRS
        )
        return incumbent.value < before

    def _changes(self, node: Split, at: Array) -> Array:
        """What each of these rows adds to the activity by going to yes: (rows, constraints)."""
        block, every = self.rows.block[at], np.arange(len(at))
        yes, no = (
            self.program.columns(block, every, self.rows.actions(branch, at))
            for branch in (node.yes, node.no)
        )
        return np.ascontiguousarray((yes - no).T.toarray())

    def _asking(
        self,
        tree: Node,
        path: Path,
        node: Split,
        changes: Array,
        question_at: Callable[[int], Question],
    ) -> bool:
        def tree_at(at: int) -> Node:
            return with_node(tree, path, replace(node, question=question_at(at)))

        return self.incumbent.offer_best(self.incumbent.activity(tree) + changes, tree_at)
