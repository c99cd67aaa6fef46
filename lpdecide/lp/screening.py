"""Reduce many rows to the few that the optimal prices could decide either way.

Prices from a sample are nearly right. A row whose best action wins widely under them will keep
it, so such rows are summed into one row for each action, and only the band of close calls is
kept. The caller proves the result on all the rows, and asks for a wider band if that fails.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from lpdecide.core.argmin import Link, near_least, tied_rows
from lpdecide.core.block import Block
from lpdecide.core.passes import over_blocks
from lpdecide.errors import SolverError
from lpdecide.lp.backends import Settings
from lpdecide.lp.lexicographic import Staged, solve_stages
from lpdecide.lp.program import Program
from lpdecide.model.sources import Scores
from lpdecide.util.arrays import Array

BAND_FROM_ROWS = 50_000
# Prices carried over from a similar problem need no sample solved, so a band pays sooner.
_WARM_FROM_ROWS, _WARM_FRACTIONS = 10_000, np.array([0.02, 0.05, 0.2])
MAX_LOADED_NUMBERS = 200_000_000
_WIDTHS = [2.0 ** (half / 2) for half in range(-28, 24)]


def reductions(
    program: Program, source: Scores, settings: Settings, start: Array | None
) -> Iterator[tuple[Block, Staged]]:
    """Ever larger stand-ins for the source, each with its optimum. The last is the whole."""
    size = max(2 * source.rows ** (2 / 3), 200 * len(program.offset))
    warm = start is not None and source.rows >= _WARM_FROM_ROWS
    if warm or source.rows >= max(BAND_FROM_ROWS, 4 * size):
        sample = _sample(program, source, size)
        # The sample's prices err by about 1 / sqrt(its rows for each price). A band that fails
        # still gives far better ones, so the second band can be narrower than the first.
        prices = len(program.offset)
        fractions = (
            2.8 * np.sqrt(prices * np.log2(prices + 1) / size) * np.array([1, 0.5, 1.5, 4, 12, 36])
        )
        if start is not None and warm:
            bans = () if program.ban is None else (program.ban,)
            links, fractions = (*bans, program.link(start, blurred=True)), _WARM_FRACTIONS
        else:
            staged = solve_stages(program, sample, settings)
            links, start = staged.links, staged.first.duals
        for fraction in fractions[fractions < 0.6]:
            block = _reduced(source, links, _width(links, sample, fraction), program.shape[0])
            staged = solve_stages(program, block, settings, start)
            yield block, staged
            links, start = staged.links, staged.first.duals
    block = whole(source)
    yield block, solve_stages(program, block, settings, start)


def whole(source: Scores) -> Block:
    """All the distinct rows, in memory."""
    if source.load is not None and source.rows * source.mass.shape[1] > MAX_LOADED_NUMBERS:
        raise SolverError(
            f"this needs all {source.rows:,} rows in memory at once, and the limit for rows read "
            f"in parts is {MAX_LOADED_NUMBERS:,} numbers; solve a sample, or pass an array"
        )
    return source.sample().block().distinct()


def _sample(program: Program, source: Scores, size: float) -> Block:
    """A sample in which every class of every group has an equal part, however rare it is."""
    count = len(program.problem.classes)
    mass = source.mass[:, :count]
    importance = np.zeros((*source.mass.shape, 1))
    importance[:, :count, 0] = size / np.count_nonzero(mass) / np.where(mass > 0, mass, np.inf)
    sample = Block.join(over_blocks(source, partial(_drawn, importance))[0]).distinct()
    # The sample is scaled to the source's class totals, so that a rate near 1 is not swamped by
    # the sampling error of its denominator.
    drawn = sample.mass(len(mass))[:, :count]
    scale = np.tile(mass / np.where(drawn > 0, drawn, np.inf), source.mass.shape[1] // count)
    return Block(sample.x * scale[sample.group_index], sample.weight, sample.group)


def _drawn(importance: Array, block: Block) -> tuple[list[Block]]:
    """Systematic sampling: rows are laid end to end, and one is taken at each whole number."""
    per_weight = block.costs(importance)[0]
    ends = np.cumsum(per_weight * block.weight)
    marks = np.arange(ends[-1] * 1e6 % 1, ends[-1])
    rows = np.minimum(np.searchsorted(ends, marks, side="right"), len(block) - 1)
    taken = block[rows]
    return ([Block(taken.x, 1 / per_weight[rows], taken.group)],)


def _contenders(
    links: Sequence[Link], width: float, block: Block, allowed: Array | None = None
) -> Array:
    """The actions within a factor 1 + ``width`` of winning. Exact ties go on to the next link."""
    link, *rest = links
    costs = link.costs(block, allowed)
    near = near_least(costs, width if link.tolerance else 0)
    if rest:
        tied = tied_rows(near)
        exact = tied[(near_least(costs[:, tied], link.tolerance) == near[:, tied]).all(axis=0)]
        near[:, exact] = _contenders(rest, width, block[exact], near[:, exact])
    return near


def _width(links: Sequence[Link], sample: Block, fraction: float) -> float:
    """The width at which this fraction of the sample, besides its ties, are close calls."""

    def close_calls(width: float) -> int:
        return len(tied_rows(_contenders(links, width, sample)))

    wanted = close_calls(1e-6) + fraction * len(sample)
    return _WIDTHS[bisect_left(_WIDTHS[:-1], wanted, key=close_calls)]


def _reduced(source: Scores, links: Sequence[Link], width: float, groups: int) -> Block:
    band, tally = over_blocks(source, partial(_split, links, width, groups))
    group, action = np.nonzero(tally.any(axis=1))
    summed = Block(tally[group, :, action], np.ones(len(group)), group if source.groups else None)
    return Block.join([*band, summed]).distinct()


def _split(
    links: Sequence[Link], width: float, groups: int, block: Block
) -> tuple[list[Block], Array]:
    near = _contenders(links, width, block)
    close = tied_rows(near)
    near[:, close] = False
    band = block[close]
    return [band.distinct() if 8 * len(band) > len(block) else band], block.tally(near, groups)
