"""The lexicographic argmin: the rule that takes the cheapest action under a list of cost tables.

A table L charges row i the cost  x[i] @ L[s[i], :, a]  for the action a. Each *level* keeps the
actions that are nearly cheapest among those that the levels before it kept. Prices alone do not
make a rule, since a limit is met exactly only by sharing out the rows that still tie.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.core.block import Block
from lpdecide.core.low_rank import WIDE, SparsePlusLowRank
from lpdecide.util.arrays import Array, ReadOnly, one_hot


def regrets(loss: Array) -> Array:
    """The same choices from a table whose least loss for each feature is 0.

    A row's costs are then sums of terms of one sign, so a relative tolerance means the same for
    every row, however large the other entries are.
    """
    return loss - loss.min(axis=-1, keepdims=True)


def spans(table: Array) -> Array:
    """Each feature's range of entries over the actions, as a table with one action."""
    return np.ptp(table, axis=2, keepdims=True)


@dataclass(frozen=True, eq=False)
class Level(ReadOnly):
    """Keeps the actions whose cost is within a factor 1 + ``tolerance`` of the least."""

    loss: Array
    tolerance: float = tol.TIE

    def costs(self, block: Block, allowed: Array | None = None) -> Array:
        """The costs (actions, rows) up to a constant for each row; infinite where not allowed.

        Negative features can cancel a row's least cost, and with it the room for a tie. The
        constant puts back the size of what they took.
        """
        costs = block.costs(self.loss)
        if block.x.min(initial=0) < 0:
            negative = replace(block, x=np.minimum(block.x, 0))
            costs -= 2 * negative.costs(self.loss.max(axis=-1, keepdims=True))
        return barred(costs, allowed)

    def narrow(self, block: Block, allowed: Array | None = None) -> Array:
        """The actions that this level keeps, of those ``allowed``: boolean (actions, rows)."""
        if not (allowed is None and self.is_wide and self.tolerance and self.decomposed.is_sparse):
            return near_least(self.costs(block, allowed), self.tolerance)
        best = self.decomposed.winners(block, self.tolerance)
        near, unsettled = np.arange(self.loss.shape[2])[:, None] == best, np.flatnonzero(best < 0)
        near[:, unsettled] = near_least(self.costs(block[unsettled]), self.tolerance)
        return near

    @property
    def is_wide(self) -> bool:
        return len(self.loss) == 1 and self.loss.size >= WIDE

    @cached_property
    def decomposed(self) -> SparsePlusLowRank:
        """The table in its cheap form. It must be the same for all strata."""
        return SparsePlusLowRank.of(self.loss[0])


# A stratum, and the actions that tie for a row of it.
Pattern = tuple[int, tuple[int, ...]]
# One way to break a tie: a fixed action, or a further level.
Breaker = int | Level
Ties = Mapping[Pattern, Sequence[tuple[float, Breaker]]]


@dataclass(frozen=True, eq=False)
class Argmin:
    """A tie that ``ties`` lists is broken by its mixture, and any other goes to the first action.

    A rule that may not draw meets its limits with ``exceptions``: exact rows, and their actions.
    """

    levels: tuple[Level, ...]
    ties: Ties = field(default_factory=dict)
    exceptions: tuple[Block, Array] | None = None

    def shares(self, block: Block) -> Array:
        allowed = candidates(self.levels, block)
        shares = first_choice(allowed)
        for pattern, rows in patterns(block, allowed) if self.ties else ():
            if pattern in self.ties:
                tied, among = block[rows], allowed[:, rows]
                mixed = sum(weight * broken(way, tied, among) for weight, way in self.ties[pattern])
                shares[:, rows] = mixed / np.sum(mixed, axis=0)
        if self.exceptions is not None:
            listed, actions = self.exceptions
            known, prints = listed.fingerprints(), block.fingerprints()
            order = np.argsort(known)
            found = order.take(np.searchsorted(known, prints, sorter=order), mode="clip")
            rows = np.flatnonzero(known[found] == prints)
            shares[:, rows] = one_hot(actions[found[rows]], len(shares))
        return shares

    @property
    def draws(self) -> bool:
        return any(len(mixture) > 1 for mixture in self.ties.values())

    def without_draws(self) -> Argmin:
        """The rule that breaks each tie in its likeliest way."""
        ties = {
            pattern: [(1.0, max(mixture, key=lambda part: part[0])[1])]
            for pattern, mixture in self.ties.items()
        }
        return replace(self, ties=ties)


def barred(costs: Array, allowed: Array | None) -> Array:
    return costs if allowed is None else np.where(allowed, costs, np.inf)


def near_least(costs: Array, tolerance: float) -> Array:
    least = costs.min(axis=0)
    least += tolerance * np.abs(least)
    return costs <= least


def tied_rows(allowed: Array) -> Array:
    """The rows that have more than one action left."""
    if np.count_nonzero(allowed) == allowed.shape[1]:
        return np.empty(0, np.intp)
    # Counting in the smallest type that will do is several times quicker.
    counts = np.add.reduce(allowed.view(np.uint8), axis=0, dtype=np.min_scalar_type(len(allowed)))
    return np.flatnonzero(counts > 1)


def candidates(levels: Sequence[Level], block: Block) -> Array:
    """The actions that all the levels leave to each row: boolean (actions, rows)."""
    allowed = levels[0].narrow(block)
    for level in levels[1:]:
        tied = tied_rows(allowed)
        if 2 * len(tied) > len(block):
            allowed = level.narrow(block, allowed)
        elif len(tied):
            allowed[:, tied] = level.narrow(block[tied], allowed[:, tied])
    return allowed


def first_of(allowed: Array) -> Array:
    """The first action left to each row. This is far quicker than ``argmax(0)``."""
    rank = np.arange(len(allowed), 0, -1, dtype=np.uint16)[:, None]
    return len(allowed) - (allowed * rank).max(axis=0).astype(np.intp)


def cheapest(costs: Array) -> tuple[Array, Array]:
    """Each row's first cheapest action, and its cost."""
    least = costs.min(axis=0)
    return first_of(costs == least), least


def first_choice(allowed: Array) -> Array:
    """The shares that take the first action left to each row."""
    shares = allowed.astype(float)
    tied = tied_rows(allowed)
    shares[:, tied] = 0
    shares[first_of(allowed[:, tied]), tied] = 1
    return shares


def patterns(block: Block, allowed: Array) -> Iterator[tuple[Pattern, Array]]:
    """Each pattern of ties that occurs, with its rows."""
    tied = tied_rows(allowed)
    if not len(tied):
        return
    strata = block.strata
    keys = np.vstack([np.packbits(allowed[:, tied], axis=0), strata[tied]])
    order = np.lexsort(keys)
    changes = np.flatnonzero(np.diff(keys[:, order], axis=1).any(axis=0)) + 1
    for rows in np.split(tied[order], changes):
        yield (int(strata[rows[0]]), tuple(np.flatnonzero(allowed[:, rows[0]]).tolist())), rows


def broken(breaker: Breaker, block: Block, allowed: Array) -> Array:
    """The shares with which a breaker settles tied rows."""
    if isinstance(breaker, Level):
        return first_choice(breaker.narrow(block, allowed))
    shares = np.zeros(allowed.shape)
    shares[breaker] = 1
    return shares
