"""How a problem's rows become the features and strata of `lpdecide.core.block`.

A row's first features are its weight on each class. Each *factor*, a product of numeric columns,
adds those weights times that product. The strata are the crossed values of some columns of names.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from lpdecide.core.block import Block
from lpdecide.errors import InputError
from lpdecide.model.sample import Sample
from lpdecide.util.arrays import Array
from lpdecide.util.tables import Names
from lpdecide.util.text import listing, quoted

Factor = tuple[str, ...]
# A number for each class and action, as a sum of tables (classes, actions) times factors.
Quantity = Mapping[Factor, Array]


@dataclass(frozen=True)
class Axis:
    """A column that divides the rows, and its values."""

    column: str
    values: Names

    def __len__(self) -> int:
        return len(self.values)

    def positions(self, sample: Sample) -> Array:
        if self.column not in sample.groups:
            raise InputError(
                f"each row needs its group ({quoted(self.column)}), one of {listing(self.values)}"
            )
        coded = sample.groups[self.column]
        if coded.names == self.values:
            return coded.index
        return coded.among(self.values, "group", sample.where, f" under {quoted(self.column)}")


@dataclass(frozen=True)
class Features:
    classes: int
    factors: tuple[Factor, ...] = ()
    axes: tuple[Axis, ...] = ()

    @property
    def size(self) -> int:
        return self.classes * (1 + len(self.factors))

    @property
    def strata(self) -> int:
        return math.prod(map(len, self.axes))

    @property
    def amounts(self) -> tuple[str, ...]:
        """The numeric columns."""
        return tuple(dict.fromkeys(name for factor in self.factors for name in factor))

    @property
    def groups(self) -> tuple[str, ...]:
        """The columns of names."""
        return tuple(axis.column for axis in self.axes)

    def table(self, quantity: Quantity) -> Array:
        """The quantity as a table (D, actions)."""
        nothing = np.zeros(next(iter(quantity.values())).shape)
        return np.vstack([quantity.get(factor, nothing) for factor in ((), *self.factors)])

    def weighted(self, table: Array, by_class: Array) -> Array:
        """A table (D, actions) with each class's entries multiplied by that class's number."""
        return table * np.resize(by_class, self.size)[:, None]

    def by_class(self, values: Array) -> Array:
        """Values (D,) summed for each class."""
        return values.reshape(-1, self.classes).sum(axis=0)

    def stratum(self, sample: Sample) -> Array | None:
        index = None
        for axis in self.axes:
            own = axis.positions(sample)
            index = own if index is None else index * len(axis) + own
        return index

    def unweighted(self, sample: Sample, scores: Array | None = None) -> Block:
        """All that choosing an action needs. ``scores`` stands in for the sample's own."""
        x = np.asarray(sample.scores if scores is None else scores, float)
        if self.factors:
            products = (math.prod(sample.amounts[name] for name in f) for f in self.factors)
            x = np.hstack([x, *(x * np.reshape(product, (-1, 1)) for product in products)])
        return Block(x, np.broadcast_to(1.0, len(x)), self.stratum(sample))

    def block(self, sample: Sample, scores: Array | None = None) -> Block:
        """The rows, each scaled so that its scores sum to its weight."""
        block = self.unweighted(sample, scores)
        weight = block.x[:, : self.classes] @ np.ones(self.classes)
        np.divide(1.0 if sample.weights is None else sample.weights, weight, out=weight)
        return Block(block.x, weight, block.stratum)

    def truth(self, sample: Sample) -> Block:
        """The rows as their labels tell them, or as their scores do if they have no labels."""
        if sample.labels is None:
            return self.block(sample)
        block = self.unweighted(sample, np.eye(self.classes).take(sample.labels, axis=0))
        return block if sample.weights is None else replace(block, weight=sample.weights)
