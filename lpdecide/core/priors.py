"""The worst of a range of priors."""

from __future__ import annotations

import numpy as np

from lpdecide.util.arrays import Array


def worst_prior(losses: Array, bounds: Array) -> Array:
    """The p that maximises p @ losses, along the last axis, with low <= p <= high and sum 1.

    That is a fractional knapsack: start from the lows, and fill the largest losses first.
    """
    low, high = bounds
    order = np.argsort(-losses, axis=-1, kind="stable")
    room = (high - low)[order]
    extra = np.empty_like(room)
    before = np.cumsum(room, axis=-1) - room
    np.put_along_axis(extra, order, np.clip(1 - low.sum() - before, 0, room), axis=-1)
    return low + extra
