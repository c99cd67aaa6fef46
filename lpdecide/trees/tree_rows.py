"""The rows that a tree is searched on, and what any tree does to them."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from lpdecide.core.block import Block
from lpdecide.model.sample import Sample
from lpdecide.model.tree_size import TreeSize
from lpdecide.rules.tree_nodes import (
    Leaf,
    Node,
    Path,
    Question,
    Split,
    actions_under,
    leaf_numbers,
    leaves_of,
)
from lpdecide.trees.question_grid import QuestionGrid
from lpdecide.util.arrays import Array

# The answers to earlier questions are kept up to about this many bytes.
_KEPT_ANSWERS = 20_000_000


@dataclass(frozen=True, eq=False)
class TreeRows:
    """``block`` has the features of the ``sample``. ``shape`` is that of a tally."""

    size: TreeSize
    sample: Sample
    block: Block
    grid: QuestionGrid
    shape: tuple[int, int, int]
    _answers: dict[Question, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.block)

    @property
    def counts(self) -> Array:
        counts = self.sample.counts
        return np.broadcast_to(1.0, len(self)) if counts is None else counts

    @property
    def min_rows(self) -> float:
        """With room for the rounding in sums of counts. It is 0 if any leaf will do."""
        return self.size.min_rows * (1 - 1e-9) if self.size.min_rows > self.counts.min() else 0.0

    def holds(self, question: Question) -> Array:
        if question not in self._answers:
            if len(self._answers) * len(self) > _KEPT_ANSWERS:
                self._answers.clear()
            self._answers[question] = question.holds(self.sample)
        return self._answers[question]

    def actions(self, tree: Node, rows: Array | None = None) -> Array:
        """Of these rows, or of all."""
        if rows is None:
            return actions_under(tree, self.holds, len(self))
        return actions_under(tree, lambda question: self.holds(question)[rows], len(rows))

    def tally(self, tree: Node) -> Array:
        return self.block.tally_under(self.actions(tree), self.shape[0], self.shape[2])

    def reaching(self, tree: Node, path: Path) -> Array:
        """Marks the rows that come to the end of the path."""
        reached = np.ones(len(self), bool)
        for answer in path:
            assert isinstance(tree, Split)
            reached &= self.holds(tree.question) == answer
            tree = tree.yes if answer else tree.no
        return reached

    def simplified(self, tree: Node, reached: Array | None = None) -> Node:
        """Without a branch that no row takes, or a question whose branches do the same."""
        if isinstance(tree, Leaf):
            return tree
        reached = np.ones(len(self), bool) if reached is None else reached
        is_yes = self.holds(tree.question)
        sides = (tree.yes, reached & is_yes), (tree.no, reached & ~is_yes)
        branches = [self.simplified(branch, rows) for branch, rows in sides if rows.any()]
        return branches[0] if branches[0] == branches[-1] else Split(tree.question, *branches)

    def has_large_leaves(self, tree: Node) -> bool:
        if not self.min_rows or isinstance(tree, Leaf):
            return True
        numbers = leaf_numbers(tree, self.holds, len(self))
        return bool(np.bincount(numbers, self.counts, len(leaves_of(tree))).min() >= self.min_rows)
