"""One linear objective under one linear limit, solved for every bound at once.

Each row's actions are points (usage, loss), and only the corners of their lower left convex hull
can be optimal. The edges of all the hulls, taken in the order of the loss that they save for each
unit of usage, trace the optimum as the bound is loosened. An edge's slope is the limit's price
there.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.core import passes
from lpdecide.core.argmin import Argmin, Level, Pattern, candidates, first_of, patterns, regrets
from lpdecide.core.block import Block
from lpdecide.lp.program import Program
from lpdecide.lp.terms import Term
from lpdecide.util.arrays import Array, slices

# Rows are taken in runs of this many numbers, which stay in the processor's cache.
_CACHED = 2**16


def applies(program: Program) -> bool:
    return len(program.limits) == 1 and all(type(term) is Term for term in program.terms)


def _tables(program: Program) -> tuple[Array, Array]:
    loss, usage = (term.matrix.toarray().reshape(program.shape) for term in program.terms)
    return loss, usage


@dataclass(frozen=True, eq=False)
class Frontier:
    """At ``usage[k]`` the least loss is ``loss[k]``, which then falls at ``prices[k]``."""

    usage: Array
    loss: Array
    prices: Array

    @staticmethod
    def of(program: Program, rows: passes.Rows) -> Frontier:
        start, slopes, widths = passes.total(rows, partial(_hulls, *_tables(program)))
        slope, width = np.concatenate(slopes), np.concatenate(widths)
        order = np.argsort(slope)[::-1]
        slope, width = slope.take(order), width.take(order)
        usage, loss = _running(start[0], width), _running(start[1], -slope * width)
        prices = np.append(slope, 0)
        # Edges of one slope make one straight piece.
        is_corner = np.append(True, prices[1:] < prices[:-1] * (1 - tol.DIFFERENCED))
        if not is_corner.all():
            usage, loss, prices = usage[is_corner], loss[is_corner], prices[is_corner]
        return Frontier(usage + program.offset[1], loss + program.offset[0], prices)

    def at(self, bound: float) -> tuple[float, float, float]:
        """The usage, the loss, and the price of loosening further. The bound must be feasible."""
        room = tol.SUMMED * max(abs(self.usage[0]), abs(bound))
        corner = max(int(np.searchsorted(self.usage, bound + room, "right")) - 1, 0)
        price = float(self.prices[corner])
        usage = bound if price else float(self.usage[corner])
        return usage, float(self.loss[corner] - price * (usage - self.usage[corner])), price

    def proves(self, program: Program, rows: passes.Rows, bounds: Array) -> bool:
        """Whether the dual bound at each of these prices, from the rows afresh, meets the curve."""
        usage, loss, prices = np.transpose([self.at(bound) for bound in bounds])
        distinct, same = np.unique(prices, return_inverse=True)
        (least,) = passes.total(rows, partial(_least_at, *_tables(program), distinct))
        dual = least[same] + program.offset[0] + prices * (program.offset[1] - usage)
        size = np.abs(loss) + prices * np.abs(usage)
        return bool(
            (np.abs(loss - dual) <= tol.OPTIMAL * size + tol.SUMMED * np.ptp(self.loss)).all()
        )


def _running(start: float, steps: Array) -> Array:
    sums = np.empty(len(steps) + 1)
    sums[0] = 0
    np.cumsum(steps, out=sums[1:])
    sums += start
    return sums


def _hulls(
    loss_table: Array, usage_table: Array, whole: Block
) -> tuple[Array, list[Array], list[Array]]:
    """Jarvis's march, on all rows at once: where they start, and each edge's slope and width."""
    start, slopes, widths = np.zeros(2), [np.empty(0)], [np.empty(0)]
    for run in slices(len(whole), loss_table.shape[2], _CACHED):
        block = whole[run]
        loss, usage, weight = block.costs(loss_table), block.costs(usage_table), block.weight
        used = usage.min(axis=0)
        lost = np.where(usage == used, loss, np.inf).min(axis=0)
        start += used @ weight, lost @ weight
        while len(weight):
            more = usage - used
            # An action that uses no more saves nothing, since the row is at a corner.
            saved = np.maximum(lost - loss, 0)
            saved *= more > 0
            saved /= np.maximum(more, tol.TINY, out=more)
            slope = saved.max(axis=0)
            rows = np.flatnonzero(slope)
            best = first_of(saved == slope).take(rows) * len(slope) + rows
            slopes.append(slope.take(rows))
            widths.append(more.take(best) * (weight := weight.take(rows)))
            used, lost = usage.take(best), loss.take(best)
            usage, loss = usage.take(rows, axis=1), loss.take(rows, axis=1)
    return start, slopes, widths


def _least_at(loss_table: Array, usage_table: Array, prices: Array, whole: Block) -> tuple[Array]:
    least = np.zeros(len(prices))
    for run in slices(len(whole), loss_table.shape[2], _CACHED):
        block = whole[run]
        loss, usage = block.costs(loss_table), block.costs(usage_table)
        costs = np.empty(loss.shape)
        for at, price in enumerate(prices):
            np.multiply(usage, price, out=costs)
            costs += loss
            least[at] += costs.min(axis=0) @ block.weight
    return (least,)


def rule_at(program: Program, rows: passes.Rows, price: float) -> Argmin:
    """The rule of that price. Tied rows draw between using least and most, to meet the bound."""
    usage, strata = _tables(program)[1] * program.unit, program.shape[0]
    levels = (program.level(np.array([1, price]), blurred=True),)
    ways = Level(regrets(usage), tol.DIFFERENCED), Level(regrets(-usage), tol.DIFFERENCED)
    least, most, seen = passes.total(rows, partial(_extremes, levels, ways, strata))
    low, high = (program.activity(tally)[1] for tally in (least, most))
    share = (
        float(np.clip((program.limits[0].bound - low) / (high - low), 0, 1))
        if high > low and price
        else 0.0
    )
    mixture = [
        (weight, way) for weight, way in zip((1 - share, share), ways, strict=True) if weight
    ]
    if len(mixture) == 1:
        return Argmin((*levels, mixture[0][1]))
    return Argmin(levels, dict.fromkeys(seen, mixture))


def _extremes(
    levels: tuple[Level, ...], ways: tuple[Level, Level], strata: int, block: Block
) -> tuple[Array, Array, list[Pattern]]:
    least, most = (block.tally(Argmin((*levels, way)).shares(block), strata) for way in ways)
    return least, most, [pattern for pattern, _ in patterns(block, candidates(levels, block))]
