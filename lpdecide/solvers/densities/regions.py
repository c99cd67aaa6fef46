"""Find where on the line each action has the least priced loss."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import combinations, islice

import numpy as np
from scipy.optimize.elementwise import find_minimum

from lpdecide import tolerances as tol
from lpdecide.core.argmin import Level, barred
from lpdecide.core.block import Block
from lpdecide.core.steps import Steps
from lpdecide.densities.line import Line, likelihoods
from lpdecide.densities.marginals import quietly
from lpdecide.util.arrays import Array

_PARTS = 32
_MOST_ZOOMS = 12
_MOST_PAIRS = 45


def subdivided(low: Array, high: Array, parts: int) -> Array:
    """Evenly spaced points from each low to its high: (intervals, parts + 1)."""
    return np.linspace(low, high, parts + 1, axis=1)


class Survey:
    """Points at which the densities are compared, close enough that no region falls between."""

    def __init__(self, line: Line) -> None:
        self.line = line
        self.points, self.logs = np.empty(0), np.empty((0, len(line.marginals)))
        knots = line.knots
        self._scale_at_zero = min(np.sort(np.abs(knots))[:8].max(), 1.0)
        reach = np.ptp(knots) * 2.0 ** np.arange(-6, 11)
        outer = np.concatenate([knots[0] - reach[::-1], knots, knots[-1] + reach])
        inner = subdivided(outer[:-1], outer[1:], max(2, 16 // len(line.marginals))).ravel()
        # A density may be infinite at its very end, or undefined, so we look just beside it.
        beside = np.nextafter(line.ends[:, None], [-np.inf, np.inf]).ravel()
        self.add(np.concatenate([inner, beside, line.ends - 0.5, line.ends + 0.5]))
        self.turns = self._turns()
        self.add(self.turns)

    def add(self, points: Array) -> None:
        points = np.setdiff1d(self._admitted(points), self.points)
        self.points, order = np.unique(np.append(self.points, points), return_index=True)
        self.logs = np.vstack([self.logs, self.line.comparable(points)])[order]

    def regions(self, levels: Sequence[Level]) -> Steps:
        """The rule that follows the levels. A tie goes to the action of a region beside it."""
        points, allowed = self._zoomed(lambda logs: allowed_by(levels, logs))
        cuts, chosen, start, floor = [], [], 0, 0
        while start < len(points):
            lasts = np.pad(allowed[:, start:], ((0, 0), (0, 1))).argmin(axis=1)
            chosen.append(action := lasts.argmax())
            if start:
                # The cut is in the middle of the stretch on which both actions will do.
                unfit = np.flatnonzero(~allowed[action, floor:start])
                since = floor + unfit[-1] if len(unfit) else start - 1
                cuts.append(points[since] / 2 + points[start] / 2)
            floor, start = start, start + lasts[action]
        return Steps(self._tidied(np.array(cuts)), np.eye(len(allowed))[chosen]).merged()

    def gaps(self) -> Array:
        """The points at which a class's density becomes 0, or ceases to be."""
        points, positive = self._zoomed(lambda logs: np.isfinite(logs).T)
        changes = np.flatnonzero(np.diff(positive, axis=1).any(axis=0))
        return self._tidied(points[changes] / 2 + points[changes + 1] / 2)

    def _admitted(self, points: Array) -> Array:
        if self.line.is_discrete:
            return np.round(points[np.abs(points) < 2**51])
        return points[~np.isin(points, self.line.ends)]

    def _tidied(self, cuts: Array) -> Array:
        if self.line.is_discrete:
            return np.floor(cuts) + 0.5
        if 0 not in self.line.ends:
            cuts = np.where(np.abs(cuts) < tol.CANCELLED * self._scale_at_zero, 0.0, cuts)
        for end in self.line.ends:
            cuts = np.where(np.abs(cuts - end) <= 4 * tol.EPSILON * abs(end) + tol.TINY, end, cuts)
        return cuts

    def _zoomed(self, mark: Callable[[Array], Array]) -> tuple[Array, Array]:
        """The points and their marks (marks, points), with more points where the marks change."""
        points, marks = self.points, mark(self.logs)
        at = np.flatnonzero(np.diff(marks, axis=1).any(axis=0))
        low: Array = points[at]
        high: Array = points[at + 1]
        all_points: list[Array] = [points]
        all_marks, most = [marks], 2 * len(at) + 2 * len(marks)
        for _ in range(_MOST_ZOOMS):
            wide = high - low > (1 if self.line.is_discrete else 2 * np.spacing(np.abs(high)))
            if not wide.any():
                break
            grid: Array = subdivided(low[wide], high[wide], _PARTS)
            grid = np.round(grid) if self.line.is_discrete else grid
            found = mark(self.line.comparable(grid.ravel())).reshape(-1, *grid.shape)
            # Following only marks not yet seen in an interval keeps rounding noise from spreading.
            same = (found[..., None] == found[:, :, None]).all(axis=0)
            row, at = np.nonzero(~np.tril(same, -1).any(axis=2)[:, 1:])
            if len(row) > most:
                row, first = np.unique(row, return_index=True)
                at = at[first]
            low, high = grid[row, at], grid[row, at + 1]
            all_points += [low, high]
            all_marks += [found[:, row, at], found[:, row, at + 1]]
        every, first = np.unique(np.concatenate(all_points), return_index=True)
        kept = ~np.isin(every, self.line.ends)
        return every[kept], np.hstack(all_marks)[:, first[kept]]

    def _turns(self) -> Array:
        """The peaks and dips of the likelihood ratios, around which the narrowest regions lie."""
        logs, found = self.logs, [np.empty(0)]
        for pair in islice(combinations(range(logs.shape[1]), 2), _MOST_PAIRS):

            def ratio(x: Array, sign: Array, pair: tuple[int, int] = pair) -> Array:
                return sign * np.diff(self.line.log_density(x)[:, pair])[:, 0]

            with quietly():
                steps = np.diff(np.diff(logs[:, pair])[:, 0])
                moving = np.flatnonzero(
                    np.abs(steps) > tol.DIFFERENCED * np.abs(logs[1:, pair]).sum(axis=1)
                )
                before, after = moving[:-1], moving[1:]
                turn = np.isfinite(product := steps[before] * steps[after]) & (product < 0)
                if turn.any():
                    bracket = self.points[[before[turn], after[turn], after[turn] + 1]]
                    signs = np.sign(steps[after[turn]])
                    found.append(find_minimum(ratio, tuple(bracket), args=(signs,)).x)
        turns = np.concatenate(found)
        return turns[np.isfinite(turns)]


def allowed_by(levels: Sequence[Level], logs: Array, tie: float = 0.0) -> Array:
    """The actions that the levels leave to points with these log densities: (actions, points)."""
    block = Block(likelihoods(logs), np.ones(len(logs)))
    # Far out the logs are large, and so is the rounding in their differences.
    noise = np.clip(-9 * tol.EPSILON * logs.max(axis=1), tie, 0.5)
    allowed = None
    for level in levels:
        costs = barred(block.costs(level.loss), allowed)
        least = costs.min(axis=0)
        allowed = costs <= least * (1 + level.tolerance + (noise if level.tolerance else 0))
    assert allowed is not None
    return allowed
