"""A tree of questions about one column each, whose leaves take one action."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from lpdecide.model.categories import positions_among
from lpdecide.model.sample import Covariate, Sample
from lpdecide.model.tree_size import Subject
from lpdecide.util.arrays import Array
from lpdecide.util.tables import Names


def is_category(subject: Subject) -> bool:
    return isinstance(subject, Covariate) and subject.is_category


def numbers_of(subject: Subject, sample: Sample) -> Array:
    """With NaN for a gap."""
    if isinstance(subject, Covariate):
        return sample.covariates[subject]
    return np.asarray(sample.scores[:, subject], float)


@dataclass(frozen=True)
class Question:
    """Whether a number is at most the ``cut``, or a category is one of the ``values``.

    With neither, it asks only whether the cell is empty.
    """

    subject: Subject
    cut: float | None = None
    values: Names = ()
    empty_is_yes: bool = False

    def answers(self, sample: Sample) -> tuple[Array, Array]:
        """Which filled cells say yes, and which cells are empty."""
        if isinstance(self.subject, Covariate) and self.subject.is_category:
            positions = positions_among(sample.covariates[self.subject], self.values)
            return positions < len(self.values), positions > len(self.values)
        numbers = numbers_of(self.subject, sample)
        return numbers <= (-np.inf if self.cut is None else self.cut), np.isnan(numbers)

    def holds(self, sample: Sample) -> Array:
        is_yes, is_empty = self.answers(sample)
        return is_yes | is_empty if self.empty_is_yes else is_yes


@dataclass(frozen=True)
class Leaf:
    """The action at this position, and what its fitted ``rows`` showed.

    ``rates`` has the share of each class, or for values each action's mean gain or loss, which is
    NaN if a log never tried it there. ``costs`` has each action's mean priced loss, which says
    where a cap costs least.
    """

    action: int
    rows: float = field(default=0.0, compare=False)
    rates: tuple[float, ...] = field(default=(), compare=False)
    costs: tuple[float, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class Split:
    question: Question
    yes: Node
    no: Node


Node = Leaf | Split
# The answers on the way from the root to a node.
Path = tuple[bool, ...]


def nodes_of(node: Node, path: Path = ()) -> Iterator[tuple[Path, Node]]:
    """From the root down, with yes before no."""
    yield path, node
    if isinstance(node, Split):
        yield from nodes_of(node.yes, (*path, True))
        yield from nodes_of(node.no, (*path, False))


def leaves_of(tree: Node) -> list[Leaf]:
    return [node for _, node in nodes_of(tree) if isinstance(node, Leaf)]


def questions_of(tree: Node) -> list[Question]:
    return [node.question for _, node in nodes_of(tree) if isinstance(node, Split)]


def depth_of(tree: Node) -> int:
    return max(len(path) for path, _ in nodes_of(tree))


def with_node(tree: Node, path: Path, node: Node) -> Node:
    """The tree with this node at the end of the path."""
    if not path:
        return node
    assert isinstance(tree, Split)
    if path[0]:
        return Split(tree.question, with_node(tree.yes, path[1:], node), tree.no)
    return Split(tree.question, tree.yes, with_node(tree.no, path[1:], node))


def leaf_numbers(tree: Node, holds: Callable[[Question], Array], rows: int) -> Array:
    """The position among `leaves_of` of each row's leaf."""
    if isinstance(tree, Leaf):
        return np.zeros(rows, np.uint8)
    yes, no = (leaf_numbers(branch, holds, rows) for branch in (tree.yes, tree.no))
    return np.where(holds(tree.question), yes, no + len(leaves_of(tree.yes)))


def actions_under(tree: Node, holds: Callable[[Question], Array], rows: int) -> Array:
    return np.take([leaf.action for leaf in leaves_of(tree)], leaf_numbers(tree, holds, rows))
