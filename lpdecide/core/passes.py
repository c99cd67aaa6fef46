"""The passes that the solvers make over all the rows: to sample, screen and audit them.

Each takes tables and one block, and returns a tuple that adds up over blocks, so the same function
serves an array, files and a cluster. `total` runs any function of that form.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lpdecide.core.argmin import Argmin, Level, barred, cheapest, near_least, tied_rows
from lpdecide.core.block import Block
from lpdecide.core.prescreen import Prescreen
from lpdecide.util.arrays import Array

Pass = Callable[[Block], tuple[Any, ...]]

# Where a block keeps this many close calls, equal ones are merged at once to spare memory.
_MERGED_FROM = 5_000


@dataclass(frozen=True, eq=False)
class Stream:
    """Rows that are seen a block at a time, and whose rule must carry over to other rows.

    ``total`` adds up a pass over them, and ``load`` gives them all. ``mass`` is (strata, D).
    ``thinned`` is a quicker ``total`` for a pass that keeps at most some share of each weight.
    """

    count: int
    mass: Array
    total: Callable[[Pass], tuple[Any, ...]]
    load: Callable[[], Block]
    thinned: Callable[[float, Pass], tuple[Any, ...]] | None = None


# A block by itself is a table: its rule is a list of shares.
Rows = Block | Stream


def total(rows: Rows, function: Pass) -> tuple[Any, ...]:
    return function(rows) if isinstance(rows, Block) else rows.total(function)


def prescreened(prescreen: Prescreen | None, function: Pass) -> Pass:
    """The same pass, run only on the rows that are left open. Its first result must be a tally."""
    return function if prescreen is None else partial(_after_prescreen, prescreen, function)


def _after_prescreen(prescreen: Prescreen, function: Pass, block: Block) -> tuple[Any, ...]:
    settled, rest = prescreen.split(block)
    tally, *others = function(rest)
    return settled + tally, *others


def auditing(rule: Argmin | Array, strata: int, loss: Array, ban: Level | None) -> Pass:
    """`audit` as a pass. A settled row has its cheapest action, so it adds no regret."""
    prescreen = None
    if isinstance(rule, Argmin) and rule.exceptions is None:
        prescreen = Prescreen.of(rule.levels[0], rule.levels[0].tolerance, strata, loss)
    return prescreened(prescreen, partial(audit, rule, strata, loss, ban))


def sample(importance: Array, block: Block) -> tuple[list[Block]]:
    """Systematic sampling: rows are laid end to end, and one is taken at each whole number.

    A row's length is its weight times its cost under ``importance`` (strata, D, 1).
    """
    per_weight = block.costs(importance)[0]
    ends = np.cumsum(per_weight * block.weight)
    marks = np.diff(np.floor(ends + ends[-1] * 1e6 % 1), prepend=0)
    rows = np.flatnonzero(marks > 0)
    taken = block[rows]
    return ([Block(taken.x, marks[rows] / per_weight[rows], taken.stratum)],)


def screen(
    levels: Sequence[Level], width: float, strata: int, block: Block
) -> tuple[Array, list[Block]]:
    """The tally of the rows whose action wins by more than ``width``, and the close calls."""
    near = contenders(levels, width, block)
    close = tied_rows(near)
    is_settled = np.ones(len(block), bool)
    is_settled[close] = False
    near &= is_settled
    kept = block[close]
    return block.tally(near, strata), [kept.distinct() if len(kept) > _MERGED_FROM else kept]


def contenders(
    levels: Sequence[Level], width: float, block: Block, allowed: Array | None = None
) -> Array:
    """The actions within a factor 1 + ``width`` of winning. Exact ties go on to the next level."""
    level, *rest = levels
    costs = level.costs(block, allowed)
    near = near_least(costs, width if level.tolerance else 0)
    if rest:
        tied = tied_rows(near)
        exact = tied[(near_least(costs[:, tied], level.tolerance) == near[:, tied]).all(axis=0)]
        near[:, exact] = contenders(rest, width, block[exact], near[:, exact])
    return near


def audit(
    rule: Argmin | Array, strata: int, loss: Array, ban: Level | None, block: Block
) -> tuple[Array, float]:
    """Apply the rule as a user would. Return its tally, and what it pays above the least loss."""
    shares = rule.shares(block) if isinstance(rule, Argmin) else rule
    costs = block.costs(loss)
    costs -= _allowed(costs, ban, block).min(axis=0)
    costs *= shares
    return block.tally(shares, strata), float(costs.dot(block.weight).sum())


def least(loss: Array, magnitude: Array, ban: Level | None, block: Block) -> tuple[float, float]:
    """The least loss of the rows, and the cost of the same actions under ``magnitude``."""
    best, costs = cheapest(_allowed(block.costs(loss), ban, block))
    sizes = block.costs(magnitude)[best, np.arange(len(block))]
    return float(costs @ block.weight), float(np.abs(sizes) @ block.weight)


def least_by_component(components: int, loss: Array, block: Block) -> tuple[Array]:
    """For each component of the features, the least of its own part of a loss (D, actions)."""
    owner = np.arange(len(loss))[:, None] % components
    parts = (np.where(owner == at, loss, 0)[None] for at in range(components))
    return (np.array([block.costs(part).min(axis=0) @ block.weight for part in parts]),)


def best_gain(
    loss: Array, ban: Level, lifted: Array, usage: Array, block: Block
) -> tuple[list[float]]:
    """The most loss saved per unit of ``usage``, by an action that only ``lifted`` rules out."""
    costs, used = block.costs(loss), block.costs(usage)
    gain = _allowed(costs, ban, block).min(axis=0) - costs
    freed = (used > 0) & (block.costs(ban.loss - lifted) <= 0)
    return ([float((gain[freed] / used[freed]).max(initial=0))],)


def _allowed(costs: Array, ban: Level | None, block: Block) -> Array:
    return barred(costs, None if ban is None else ban.narrow(block))
