"""Rows of class weights: the one form in which solvers and rules see any source.

A row has D numbers: its weight on each class, then those weights times each amount. A *table* has
the shape (groups, D, actions). The *tally* of a rule f is the table of the sums of weight times
f(a|row). Every objective and limit is linear in the tally, so each of them is a table too.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lpdecide.util.arrays import Array, pick


@dataclass(frozen=True, eq=False)
class Block:
    """Rows in memory. Results have actions first, where NumPy reduces over them fastest."""

    x: Array
    weight: Array
    group: Array | None = None

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Any) -> Block:
        return Block(pick(self.x, rows), self.weight[rows], pick(self.group, rows))

    @staticmethod
    def join(blocks: Sequence[Block]) -> Block:
        groups = [block.group for block in blocks if block.group is not None]
        return Block(
            np.concatenate([block.x for block in blocks]),
            np.concatenate([block.weight for block in blocks]),
            np.concatenate(groups) if groups else None,
        )

    @property
    def group_index(self) -> Array:
        return np.zeros(len(self), np.intp) if self.group is None else self.group

    def costs(self, table: Array) -> Array:
        """What the table charges each row for each action, per unit of weight: (actions, rows)."""
        if table.size == table.shape[1]:  # A product with a vector is twice as quick.
            return (self.x @ table.ravel())[None]
        if len(table) == 1:
            return table[0].T @ self.x.T
        costs = np.zeros((table.shape[2], len(self)))
        if len(table) <= table.shape[1]:
            for group, rows in self._groups(len(table)):
                costs[:, rows] = table[group].T @ pick(self.x, rows).T
        else:
            for column, values in enumerate(self.x.T):
                costs += table[:, column].T.take(self.group_index, axis=1) * values
        return costs

    def tally(self, shares: Array, groups: int) -> Array:
        """The tally of a rule, given its probabilities as (actions, rows)."""
        weighted = shares * self.weight
        if groups == 1:
            # Unlike the @ operator, dot lets other threads run even when its result is small.
            return np.dot(weighted, self.x).T[None]
        tally = np.empty((groups, self.x.shape[1], len(shares)))
        if groups <= self.x.shape[1]:
            for group, rows in self._groups(groups):
                tally[group] = np.dot(weighted.take(rows, axis=1), pick(self.x, rows)).T
        else:
            for column, action in np.ndindex(tally.shape[1:]):
                values = weighted[action] * self.x[:, column]
                tally[:, column, action] = np.bincount(self.group_index, values, groups)
        return tally

    def mass(self, groups: int) -> Array:
        """The summed weights: (groups, D)."""
        if groups == 1:
            return np.dot(self.weight, self.x)[None]
        return self.tally(np.ones((1, len(self))), groups)[:, :, 0]

    def pooled(self, cell: Array, cells: int) -> Block:
        """One row for each cell, holding the sum of its rows. No cell may span two groups."""
        from scipy import sparse

        members = (self.weight, cell, np.arange(len(cell) + 1))
        x = sparse.csc_array(members, shape=(cells, len(cell))) @ self.x
        group = None
        if self.group is not None:
            group = np.zeros(cells, np.intp)
            group[cell] = self.group
        return Block(x, np.ones(cells), group)

    def fingerprints(self) -> Array:
        """A 64-bit hash of each row and its group: equal for equal rows, on any machine."""
        mixed = self.group_index.astype(np.uint64)
        for values in self.x.T:
            mixed ^= (values + 0.0).view(np.uint64)
            mixed ^= mixed >> np.uint64(32)
            mixed *= np.uint64(0x9E3779B97F4A7C15)
            mixed ^= mixed >> np.uint64(29)
        return mixed

    def distinct(self) -> Block:
        """Equal rows as one, with their weights added."""
        prints = self.fingerprints()
        if np.diff(np.sort(prints)).all():
            return self
        _, first, same = np.unique(prints, return_index=True, return_inverse=True)
        return Block(self.x[first], np.bincount(same, self.weight), pick(self.group, first))

    def _groups(self, groups: int) -> Iterator[tuple[int, Array]]:
        return ((group, np.flatnonzero(self.group == group)) for group in range(groups))
