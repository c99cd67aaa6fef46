"""Find the cut-offs of a rule of prices, to the last bit.

With one score, every action's cost is a line in the calibrated probability, which rises or falls
with the score. So each action holds one interval. Where two lines cross gives its ends only up to
rounding, while an export must decide as the rule does on the floats next to a cut, and within the
narrow interval where two actions tie. So the ends are found by bisection on the rule itself.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from lpdecide.core.steps import Steps
from lpdecide.model.sample import Coded, Sample
from lpdecide.rules.cutoffs import Scale
from lpdecide.rules.spec import RuleSpec
from lpdecide.util.arrays import Array, slices

# Each round of the search tries this many points, and 16 rounds tell any two floats apart.
_SECTIONS = 16
# Rounding makes a rule flicker on the floats next to a cut, so the search skips this many.
_FLICKER = 4096


def searched_steps(
    spec: RuleSpec,
    decide: Callable[[Sample], Array],
    scale: Scale,
    strata: Sequence[int],
    amounts: Sequence[float],
) -> list[Steps]:
    """As `Form.steps_along`. Each stratum, with its amount, is one *lane* of the search."""
    lane_strata = np.asarray(strata, np.intp)
    lane_amounts = np.asarray(amounts, float) if len(amounts) else np.zeros(len(strata))

    def shares(run: slice, lanes: Array, points: Array) -> Array:
        rows = _rows(spec, scale, lane_strata[run][lanes], points, lane_amounts[run][lanes])
        return decide(rows).T

    found = []
    for run in slices(len(strata), _SECTIONS * len(spec.actions)):
        found += _searched(partial(shares, run), len(lane_strata[run]), scale)
    return found


def _rows(spec: RuleSpec, scale: Scale, strata: Array, points: Array, amounts: Array) -> Sample:
    """Made-up rows in these strata, at these points of the scale."""
    features = spec.features
    columns = {"first": [points, 1 - points], "second": [1 - points, points], "raw": [points]}
    scores = np.column_stack(columns.get(scale.kind, [np.ones(len(points))]))
    places = np.unravel_index(strata, features.grid.shape) if features.axes else ()
    groups = {a.column: Coded(a.values, at) for a, at in zip(features.axes, places, strict=True)}
    numbers = dict.fromkeys(features.amounts, points if scale.kind == "value" else amounts)
    return Sample(scores, numbers, groups=groups, raw=scale.kind == "raw")


def _ranks(values: Array) -> Array:
    """Whole numbers in the order of the floats, with neighbours one apart."""
    return np.where(values < 0, -1, 1) * np.abs(values).view(np.int64)


def _floats(ranks: Array) -> Array:
    return np.where(ranks < 0, -1, 1) * np.abs(ranks).view(float)


def _searched(shares: Callable[[Array, Array], Array], lanes: int, scale: Scale) -> list[Steps]:
    """Search all the lanes at once, finding the next cut of each from below.

    ``shares`` takes each point's lane and its value, and gives (points, actions).
    """
    bottom, top = _ranks(np.array(scale.ends))
    active, low = np.arange(lanes), np.full(lanes, bottom)
    now, last = (shares(active, np.full(lanes, end)) for end in scale.ends)
    cuts: list[list[float]] = [[] for _ in active]
    rows = [[row] for row in now]
    while (unfinished := (now != last[active]).any(axis=1)).any():
        active, low, now = active[unfinished], low[unfinished], now[unfinished]
        high = np.full(len(active), top)
        while (high > low + 1).any():
            stride = (high // _SECTIONS - low // _SECTIONS).clip(1)
            points = low[:, None] + stride[:, None] * np.arange(_SECTIONS + 1)
            points = np.minimum(points, high[:, None])
            points[:, -1] = high
            found = shares(np.repeat(active, _SECTIONS), _floats(points[:, 1:].ravel()))
            differs = (found.reshape(len(active), _SECTIONS, -1) != now[:, None]).any(axis=2)
            differs[:, -1] = True
            at = differs.argmax(axis=1)[:, None] + [0, 1]
            low, high = np.take_along_axis(points, at, axis=1).T
        # Near a score of 1 the floats are too coarse to flicker.
        low = high + np.minimum(_FLICKER, (top // 2 - high // 2) >> 33)
        now = shares(active, _floats(low))
        for lane, cut, row in zip(active, _floats(high).tolist(), now, strict=True):
            cuts[lane].append(cut)
            rows[lane].append(row)
    return [
        Steps(np.array(lane_cuts), np.array(matrix)).merged()
        for lane_cuts, matrix in zip(cuts, rows, strict=True)
    ]
