"""The parts of a fitted tree.

A tree is a flat list of nodes in which parents come before their children. Nothing recurses, so a
tree of any depth can be grown, printed and pickled.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lpdecide.classifiers.base import Floats, Ints


class SingleFeature(NamedTuple):
    """The score that is one feature's value."""

    feature: int

    def __call__(self, rows: Floats, members: Ints) -> Floats:
        return rows[members, self.feature]


class Polynomial(NamedTuple):
    """The score ``z . linear + z' quadratic z``, where ``z = (x[features] - centre) / spread``."""

    features: Ints
    centre: Floats
    spread: Floats
    linear: Floats
    quadratic: Floats | None = None

    def __call__(self, rows: Floats, members: Ints) -> Floats:
        return self.of_standardised((rows[members][:, self.features] - self.centre) / self.spread)

    def of_standardised(self, z: Floats) -> Floats:
        """Score rows that are already centred and scaled."""
        if self.quadratic is None:
            return z @ self.linear
        return np.einsum("ij,ij->i", z @ self.quadratic + self.linear, z)


class Question(NamedTuple):
    """Whether ``score`` is at most ``cut``. ``rule`` names the node rule that gave the score."""

    rule: str
    score: SingleFeature | Polynomial
    cut: float

    def divide(self, rows: Floats, members: Ints) -> tuple[Ints, Ints]:
        """Return the members whose answer is yes, and those whose answer is no."""
        yes = self.score(rows, members) <= self.cut
        return members[yes], members[~yes]


@dataclass(frozen=True, slots=True)
class Node:
    """The training rows of each class that reach a node and, unless it is a leaf, what it asks.

    ``children`` holds the places in the tree's list that the answers yes and no lead to.
    """

    counts: Ints
    depth: int
    question: Question | None = None
    children: tuple[int, ...] = ()
