"""The three shapes that an objective or a limit can have.

A term has some rows, each linear in the tally; their values are its *activity*. Its value is a
convex function of the activity, which an objective minimises and a limit caps at ``bound``.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from lpdecide.model.measures import worst_prior
from lpdecide.util.arrays import Array


@dataclass(frozen=True, eq=False)
class Epigraph:
    """``value <= v`` as linear rows: ``sign * activity[row] + extra @ z <= v * capped``.

    The extra variables z are at least ``lowest``.
    """

    row: Array
    sign: Array
    capped: Array
    extra: Array
    lowest: Array


@dataclass(frozen=True, eq=False)
class Term:
    """One row, whose activity is the value. ``size`` is the scale on which it must be accurate."""

    rows: sparse.csr_array
    offset: Array
    bound: float = 0.0
    size: float = 0.0

    def value(self, activity: Array) -> Array:
        return activity[..., 0]

    def least(self, low: Array, high: Array) -> Array:
        """A floor under the value, for any activity between ``low`` and ``high``."""
        return self.value(low)

    def epigraph(self) -> Epigraph:
        count = len(self.offset)
        ones = np.ones(count)
        return Epigraph(np.arange(count), ones, ones, np.empty((count, 0)), np.empty(0))

    def repaired(self, duals: Array) -> Array:
        """The nearest duals for which ``duals @ activity <= price * value`` always holds."""
        return np.maximum(duals, 0)

    def price(self, duals: Array) -> float:
        return float(duals.sum())


@dataclass(frozen=True, eq=False)
class Worst(Term):
    """A row for each class. The value is their mean under the worst prior within ``priors``."""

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
        # activity <= t + u - w. The rows below have t substituted out.
        (low, high), identity = self.priors, np.eye(len(self.offset))
        extra = np.hstack([high - identity, identity - low])
        return Epigraph(plain.row, plain.sign, plain.capped, extra, np.zeros(2 * len(low)))

    def repaired(self, duals: Array) -> Array:
        if (total := np.maximum(duals, 0).sum()) == 0:
            return np.zeros(len(duals))
        low, high = self.priors
        prior = np.clip(duals / total, low, high)
        missing = 1 - prior.sum()
        room = (high - prior if missing > 0 else prior - low) * (abs(missing) > 1e-15)
        return total * (prior + missing * room / (room.sum() or 1))


@dataclass(frozen=True, eq=False)
class Gap(Term):
    """A row for each group. The value is the largest less the smallest."""

    def value(self, activity: Array) -> Array:
        return np.ptp(activity, axis=-1)

    def least(self, low: Array, high: Array) -> Array:
        return low.max(axis=-1) - high.min(axis=-1)

    def epigraph(self) -> Epigraph:
        # With z the smallest rate: activity - z <= v and z - activity <= 0.
        count = len(self.offset)
        sign = np.repeat([1.0, -1.0], count)
        row = np.tile(np.arange(count), 2)
        return Epigraph(row, sign, (sign > 0) * 1.0, -sign[:, None], np.array([-np.inf]))

    def repaired(self, duals: Array) -> Array:
        up, down = np.maximum(duals, 0), np.maximum(-duals, 0)
        return up - down * (up.sum() / down.sum()) if down.any() else np.zeros(len(duals))

    def price(self, duals: Array) -> float:
        return float(np.maximum(duals, 0).sum())
