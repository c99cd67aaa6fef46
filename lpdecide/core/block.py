"""Rows of features: the one form in which solvers and rules see any source.

Row i has features x[i] (D,), a weight w[i] and a stratum s[i]. A rule gives it the action a with
probability f[a, i], its *shares*. The rule matters only through its *tally*,

    T[s, d, a] = sum over the rows i of stratum s of  w[i] x[i, d] f[a, i].

A *table* has the tally's shape (strata, D, actions), or a single stratum that stands for all.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lpdecide.util.arrays import Array, pick

# For a tally of up to this many entries, BLAS is quicker an action at a time.
_FEW = 12
# From this many features, finding the few actions that rows take is quicker than BLAS on them all.
_MANY = 300


@dataclass(frozen=True, eq=False)
class Block:
    """Rows in memory. Results have actions first, where NumPy reduces over them fastest."""

    x: Array
    weight: Array
    stratum: Array | None = None

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Any) -> Block:
        return Block(pick(self.x, rows), self.weight[rows], pick(self.stratum, rows))

    @staticmethod
    def join(blocks: Sequence[Block]) -> Block:
        strata = [block.stratum for block in blocks if block.stratum is not None]
        return Block(
            np.concatenate([block.x for block in blocks]),
            np.concatenate([block.weight for block in blocks]),
            np.concatenate(strata) if strata else None,
        )

    @property
    def strata(self) -> Array:
        return np.zeros(len(self), np.intp) if self.stratum is None else self.stratum

    def absolute(self) -> Block:
        """With each feature's absolute value. It is this block if none is negative."""
        return replace(self, x=np.abs(self.x)) if self.x.min(initial=0) < 0 else self

    def costs(self, table: Array) -> Array:
        """What the table charges each row for each action, per unit of weight: (actions, rows)."""
        if table.size == table.shape[1]:  # A product with a vector is twice as quick.
            return (self.x @ table.ravel())[None]
        if len(table) == 1:
            return table[0].T @ self.x.T
        costs = np.zeros((table.shape[2], len(self)))
        if len(table) <= table.shape[1]:
            for stratum, rows in self._by_stratum(len(table)):
                costs[:, rows] = table[stratum].T @ pick(self.x, rows).T
        else:
            for column, values in enumerate(self.x.T):
                costs += table[:, column].T.take(self.strata, axis=1) * values
        return costs

    def tally(self, shares: Array, count: int) -> Array:
        """The tally in ``count`` strata of the rule with these shares (actions, rows)."""
        weighted = shares * self.weight
        if count == 1 and len(shares) * self.x.shape[1] <= _FEW:
            return np.array([np.dot(taken, self.x) for taken in weighted]).T[None]
        if count == 1 and self.x.shape[1] >= _MANY and 20 * np.count_nonzero(shares) < shares.size:
            from scipy import sparse

            return (sparse.csr_array(weighted) @ self.x).T[None]
        if count == 1:
            # Unlike the @ operator, dot lets other threads run even when its result is small.
            return np.dot(weighted, self.x).T[None]
        tally = np.empty((count, self.x.shape[1], len(shares)))
        if count <= self.x.shape[1]:
            for stratum, rows in self._by_stratum(count):
                tally[stratum] = np.dot(weighted.take(rows, axis=1), pick(self.x, rows)).T
        else:
            for column, action in np.ndindex(tally.shape[1:]):
                values = weighted[action] * self.x[:, column]
                tally[:, column, action] = np.bincount(self.strata, values, count)
        return tally

    def tally_under(self, chosen: Array, count: int, actions: int) -> Array:
        """`tally`, where each row takes one action."""
        key = self.strata * actions + chosen if count > 1 else chosen
        sums = Block(self.x, self.weight).pooled(key, count * actions).x
        return sums.reshape(count, actions, -1).swapaxes(1, 2)

    def mass(self, count: int) -> Array:
        """The summed weights: (strata, D)."""
        if count == 1:
            return np.dot(self.weight, self.x)[None]
        return self.tally(np.ones((1, len(self))), count)[:, :, 0]

    def pooled(self, cell: Array, cells: int) -> Block:
        """One row for each cell, holding the sum of its rows. No cell may span two strata."""
        from scipy import sparse

        members = (self.weight, cell, np.arange(len(cell) + 1))
        x = sparse.csc_array(members, shape=(cells, len(cell))) @ self.x
        stratum = None
        if self.stratum is not None:
            stratum = np.zeros(cells, np.intp)
            stratum[cell] = self.stratum
        return Block(x, np.ones(cells), stratum)

    def fingerprints(self) -> Array:
        """A 64-bit hash of each row and its stratum: equal for equal rows, on any machine."""
        mixed = self.strata.astype(np.uint64)
        for values in self.x.T:
            mixed ^= (values + 0.0).view(np.uint64)
            mixed ^= mixed >> np.uint64(32)
            mixed *= np.uint64(0x9E3779B97F4A7C15)
            mixed ^= mixed >> np.uint64(29)
        return mixed

    def distinct(self) -> Block:
        """Equal rows as one, with their weights added."""
        # A quick test first: rows that differ mostly differ in their first or last feature.
        if np.diff(np.sort(self.x[:, 0] + np.pi * self.x[:, -1])).all():
            return self
        if np.diff(np.sort(prints := self.fingerprints())).all():
            return self
        _, first, same = np.unique(prints, return_index=True, return_inverse=True)
        return Block(self.x[first], np.bincount(same, self.weight), pick(self.stratum, first))

    def _by_stratum(self, count: int) -> Iterator[tuple[int, Array]]:
        return ((stratum, np.flatnonzero(self.stratum == stratum)) for stratum in range(count))
