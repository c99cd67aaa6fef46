"""A table that is one column times one row, as most rates' tables are. It is never written out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lpdecide.util.arrays import Array


@dataclass(frozen=True, eq=False)
class Outer:
    """The table (D, actions) whose entries are ``left[d] * right[a]``."""

    left: Array
    right: Array

    def __neg__(self) -> Outer:
        return Outer(-self.left, self.right)

    def __truediv__(self, number: float) -> Outer:
        return Outer(self.left / number, self.right)


TallyTable = Array | Outer


def dense(table: TallyTable) -> Array:
    return np.outer(table.left, table.right) if isinstance(table, Outer) else table


def difference(one: TallyTable, two: TallyTable) -> TallyTable:
    if isinstance(one, Outer) and isinstance(two, Outer) and (one.left == two.left).all():
        return Outer(one.left, one.right - two.right)
    return dense(one) - dense(two)


def products(table: TallyTable, tally: Array) -> Array:
    """The sum of the table times the tally, for each stratum."""
    if not isinstance(table, Outer):
        return (tally * table).sum(axis=(1, 2))
    down, across = np.flatnonzero(table.left), np.flatnonzero(table.right)
    if len(down) == 1:
        return table.left[down[0]] * tally[:, down[0]] @ table.right
    if len(across) == 1:
        return table.right[across[0]] * tally[:, :, across[0]] @ table.left
    return (tally.reshape(-1, len(table.right)) @ table.right).reshape(len(tally), -1) @ table.left


def entries(table: TallyTable) -> tuple[Array, Array]:
    """The flat places of those that are not 0, and their values."""
    if not isinstance(table, Outer):
        return (places := np.flatnonzero(table)), table.ravel()[places]
    down, across = np.flatnonzero(table.left), np.flatnonzero(table.right)
    places = down[:, None] * len(table.right) + across
    return places.ravel(), np.outer(table.left[down], table.right[across]).ravel()
