"""The three shapes that an objective or a limit can have.

A term has some constraints, whose *activity* is v = matrix @ tally + offset. Its value is a convex
function h(v), which an objective minimises and a limit caps at ``bound``:

    Term     h(v) = v[0]
    Worst    h(v) = max of p @ v over a range of priors p
    Gap      h(v) = r max(v) - min(v)

Each h is a support function, so duals y with  y @ v <= price(y) h(v)  for all v bound it linearly.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from lpdecide import tolerances as tol
from lpdecide.core.priors import worst_prior
from lpdecide.util.arrays import Array


@dataclass(frozen=True, eq=False)
class Epigraph:
    """h(v) <= t as ``sign * v[constraint] + extra @ z <= t * capped`` with z >= ``lowest``."""

    constraint: Array
    sign: Array
    capped: Array
    extra: Array
    lowest: Array


@dataclass(frozen=True, eq=False)
class Term:
    """``size`` is the scale on which a limit must be accurate.

    A cap of 0 has none. It has a ``ban`` instead: the table of what may never happen.
    """

    matrix: sparse.csr_array
    offset: Array
    bound: float = 0.0
    size: float = 0.0
    ban: Array | None = None

    def __len__(self) -> int:
        return len(self.offset)

    @property
    def is_zero_cap(self) -> bool:
        return self.size == 0

    def value(self, activity: Array) -> Array:
        return activity[..., 0]

    def least(self, low: Array, high: Array) -> Array:
        """A floor under the value, for any activity between ``low`` and ``high``."""
        return self.value(low)

    def epigraph(self) -> Epigraph:
        ones = np.ones(len(self))
        return Epigraph(np.arange(len(self)), ones, ones, np.empty((len(self), 0)), np.empty(0))

    def repaired(self, duals: Array) -> Array:
        """The nearest duals that bound the value linearly."""
        return np.maximum(duals, 0)

    def price(self, duals: Array) -> float:
        return float(duals.sum())

    def normalised(self, duals: Array) -> Array:
        """The nearest duals that an objective can have, which are those of price 1."""
        return np.ones(1)

    def pinned(self, duals: Array) -> Array:
        """The constraints whose activity is the same in every optimum."""
        return duals > 0

    def free_duals(self, activity: Array, duals: Array, is_objective: bool) -> Array:
        """A basis (directions, constraints) for the duals that are complementary to an activity."""
        return np.ones((int(not is_objective and self._is_tight(activity, duals)), 1))

    def _is_tight(self, activity: Array, duals: Array) -> bool:
        """A cap of 0 acts by its ban, and has no use for a dual."""
        slack = self.bound - self.value(activity)
        return self.ban is None and bool(duals.any() or slack <= tol.LIMIT * self.size)


@dataclass(frozen=True, eq=False)
class Worst(Term):
    """``priors`` is (2, constraints): the lowest and the highest weight of each."""

    priors: Array = field(kw_only=True)

    @property
    def ranged(self) -> bool:
        return bool(self.priors[0].any() or (self.priors[1] < 1).any())

    def value(self, activity: Array) -> Array:
        if not self.ranged:
            return activity.max(axis=-1)
        return (worst_prior(activity, self.priors) * activity).sum(axis=-1)

    def epigraph(self) -> Epigraph:
        plain = super().epigraph()
        if not self.ranged:
            return plain
        # By duality the worst mean is the least t + high @ u - low @ w over u, w >= 0 such that
        # v <= t + u - w. The inequalities below have t substituted out.
        (low, high), identity = self.priors, np.eye(len(self))
        extra = np.hstack([high - identity, identity - low])
        return Epigraph(plain.constraint, plain.sign, plain.capped, extra, np.zeros(2 * len(low)))

    def repaired(self, duals: Array) -> Array:
        if (total := np.maximum(duals, 0).sum()) == 0:
            return np.zeros(len(duals))
        low, high = self.priors
        prior = np.clip(duals / total, low, high)
        missing = 1 - prior.sum()
        if abs(missing) <= 4 * tol.EPSILON:
            return total * prior
        room = high - prior if missing > 0 else prior - low
        return total * (prior + missing * room / (room.sum() or 1))

    def normalised(self, duals: Array) -> Array:
        valid = self.repaired(duals)
        return valid / max(self.price(valid), tol.TINY)

    def pinned(self, duals: Array) -> Array:
        return (duals > 0) & (not self.ranged)

    def free_duals(self, activity: Array, duals: Array, is_objective: bool) -> Array:
        """Weight can move among the classes that tie with the last one that the prior fills."""
        low, high = self.priors
        filled = worst_prior(activity, self.priors) > low + tol.DIFFERENCED
        last = activity[filled].min(initial=np.inf)
        size = max(np.abs(activity).max(), np.abs(self.offset).max())
        return _transfers((np.abs(activity - last) <= tol.LIMIT * size) & (low < high))


@dataclass(frozen=True, eq=False)
class Gap(Term):
    """A ``slope`` r below 1 with a bound of 0 says that the least is at least r times the most."""

    slope: float = 1.0

    def value(self, activity: Array) -> Array:
        return self.least(activity, activity)

    def least(self, low: Array, high: Array) -> Array:
        return self.slope * low.max(axis=-1) - high.min(axis=-1)

    def epigraph(self) -> Epigraph:
        # With z the smallest activity: r v - z <= t and z - v <= 0.
        rising = np.repeat([1.0, 0.0], len(self))
        sign, extra = np.where(rising, self.slope, -1), np.where(rising, -1.0, 1)[:, None]
        return Epigraph(np.tile(np.arange(len(self)), 2), sign, rising, extra, np.array([-np.inf]))

    def repaired(self, duals: Array) -> Array:
        """Valid duals are r u - d for some u, d >= 0 with equal sums, which is their price."""
        up, down = np.maximum(duals, 0), np.maximum(-duals, 0)
        if not (down.any() and self.slope):
            return -down
        needed = up.sum() / self.slope / down.sum()
        return up - down * (needed if self._is_level else max(needed, 1))

    def price(self, duals: Array) -> float:
        down = float(np.maximum(-duals, 0).sum())
        return down if self._is_level else max(down, -duals.sum() / (1 - self.slope))

    def normalised(self, duals: Array) -> Array:
        """Where groups are equal, u and d overlap. What the price lacks goes evenly to both."""
        price = self.price(valid := self.repaired(duals))
        if price >= 1:
            return valid / price
        return valid + (1 - price) * (self.slope - 1) / len(self)

    @property
    def _is_level(self) -> bool:
        return self.slope > 1 - tol.CONVEXITY

    def pinned(self, duals: Array) -> Array:
        return np.zeros(len(duals), bool)

    def free_duals(self, activity: Array, duals: Array, is_objective: bool) -> Array:
        """Weight can move among the highest groups and among the lowest, and a price can change."""
        if not (is_objective or self._is_tight(activity, duals)):
            return np.empty((0, len(self)))
        highest = activity >= activity.max() - tol.LIMIT * self.size
        lowest = activity <= activity.min() + tol.LIMIT * self.size
        are_equal = (highest & lowest).any()
        ends = [highest | lowest] if are_equal else [highest, lowest]
        directions = [_transfers(end) for end in ends]
        if not (is_objective or (are_equal and self._is_level)):
            directions.append(self.slope * highest / highest.sum() - lowest / lowest.sum())
        return np.vstack(directions)


def _transfers(among: Array) -> Array:
    """A basis for the vectors that sum to 0, and are 0 outside these places."""
    places = np.flatnonzero(among)
    return np.diff(1.0 * (places[:, None] == np.arange(len(among))), axis=0)
