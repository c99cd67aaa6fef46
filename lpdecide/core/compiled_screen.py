"""`Prescreen` as one compiled loop, which reads each row once. Importing this loads numba."""

from __future__ import annotations

import numpy as np

from lpdecide.util.arrays import Array
from lpdecide.util.compiled import compiled

# Rows are turned on their side this many at a time, so that the loops over them are vectorised.
_TILE = 128


@compiled
def winners(
    x: Array,
    weight: Array,
    stratum: Array,
    per_feature: Array,
    per_action: Array,
    feature: Array,
    value: Array,
    largest: Array,
    error: Array,
    width: float,
    tally: Array,
) -> Array:
    """Give the rows that `SparsePlusLowRank.winners` leaves open, and add the others to ``tally``.

    ``tally`` is (strata, actions, D). ``stratum`` is empty if there is only one. The table is the
    same for all strata, so its parts have no first axis.
    """
    rows, size = x.shape
    unsettled, count = np.empty(rows, np.intp), 0
    tile = np.zeros((size, _TILE))
    total, shared, rounding = np.empty(_TILE), np.empty(_TILE), np.empty(_TILE)
    cost, least, second = np.empty(_TILE), np.empty(_TILE), np.empty(_TILE)
    best, settled = np.zeros(_TILE, np.intp), np.zeros(_TILE, np.bool_)
    for start in range(0, rows, _TILE):
        tile_x, tile_weight = x[start : start + _TILE], weight[start : start + _TILE]
        filled = len(tile_x)
        for i in range(_TILE):
            total[i] = shared[i] = rounding[i] = 0.0
            least[i] = second[i] = np.inf
        for d in range(size):
            common, most, off = per_feature[d], 2 * largest[d], 2 * error[d]
            for i in range(filled):
                tile[d, i] = tile_x[i, d]
            for i in range(_TILE):
                total[i] += tile[d, i]
                shared[i] += tile[d, i] * common - min(tile[d, i], 0.0) * most
                rounding[i] += abs(tile[d, i]) * off
        for a in range(len(per_action)):
            flat = per_action[a]
            for i in range(_TILE):
                cost[i] = total[i] * flat
            for e in range(len(feature)):
                d, entry = feature[e, a], value[e, a]
                for i in range(_TILE):
                    cost[i] += tile[d, i] * entry
            for i in range(_TILE):
                best[i] = a if cost[i] < least[i] else best[i]
                second[i] = min(second[i], max(cost[i], least[i]))
                least[i] = min(least[i], cost[i])
        # An unsettled row is added with a weight of 0, which is quicker than a branch.
        for i in range(_TILE):
            settled[i] = second[i] > least[i] + rounding[i] + width * abs(least[i] + shared[i])
        for i in range(filled):
            unsettled[count] = start + i
            count += not settled[i]
        for i in range(filled):
            s, taken = np.uintp(stratum[start + i] if len(stratum) else 0), np.uintp(best[i])
            counted = tile_weight[i] * settled[i]
            for d in range(size):
                tally[s, taken, d] += counted * tile[d, i]
    return unsettled[:count]
