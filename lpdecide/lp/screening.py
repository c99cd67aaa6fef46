"""Screening: reduce many rows to the few that the optimal duals could decide either way.

Duals from a sample are nearly right. A row whose best action wins widely under them will keep it,
so such rows are summed into one for each stratum and action, and only the close calls are kept. The
caller proves the result on all the rows, and takes the next reduction if that fails.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.core import passes
from lpdecide.core.argmin import Level, tied_rows
from lpdecide.core.block import Block
from lpdecide.core.passes import Stream
from lpdecide.core.prescreen import note_work
from lpdecide.lp import certificate, smoothing
from lpdecide.lp.backends import Settings
from lpdecide.lp.lexicographic import Lexicographic, solve_levels
from lpdecide.lp.program import Program
from lpdecide.lp.screened import Screened
from lpdecide.util.arrays import Array, spaced

# On fewer rows, solving a sample first costs more than it saves.
SCREEN_FROM_ROWS = 50_000
# Duals carried over from a similar problem need no sample solved, so screening pays sooner.
_WARM_FROM_ROWS, _WARM_FRACTIONS = 10_000, np.array([0.02, 0.05, 0.2])
# The share of the rows that each reduction keeps in turn, in standard errors of the sample's duals.
# One that fails narrowly still gives far better duals, so the second can keep fewer than the first.
_ERRORS = 2.8 * np.array([1, 0.5, 1.5, 4, 12, 36])
# A width is chosen from these, on enough of the sample to hold this many close calls.
_CLOSE_CALLS_SEEN = 300
_WIDTHS = [2.0 ** (half / 2) for half in range(-28, 24)]


def reductions(
    program: Program, rows: Stream, settings: Settings, start: Array | None
) -> Iterator[tuple[Screened | None, Block, Lexicographic]]:
    """Ever larger reductions of the rows, each with its optimum. The last is all the rows."""
    is_smoothed = settings.compact and smoothing.applies(program) and program.ban is None
    # A sample's duals err by about sqrt(noise / its rows), and as many rows are close calls. The
    # sample and the close calls together are fewest at a size of about (noise rows^2)^(1/3).
    noise = len(program.offset) * np.log2(len(program.offset) + 1)
    size = rows.count ** (2 / 3) * (np.clip(1.7 * np.cbrt(noise), 3, 5) if is_smoothed else 2)
    size = max(size, 200 * len(program.offset))
    warm = start is not None and rows.count >= _WARM_FROM_ROWS
    if warm or rows.count >= max(SCREEN_FROM_ROWS, 4 * size):
        note_work(rows.count * program.shape[1])
        sample = sample_of(rows, program.components, size)
        fractions = _WARM_FRACTIONS if warm else np.sqrt(noise / size) * _ERRORS
        if is_smoothed and not warm:
            nothing = np.zeros(len(program.offset))
            start = smoothing.Smoothing(program, sample, None, nothing).duals(None, len(sample) / 8)
            settings = replace(settings, smooth=start is not None)
        if start is not None:
            bans = () if program.ban is None else (program.ban,)
            levels = (*bans, program.level(start, blurred=True))
        else:
            found = solve_levels(program, sample, settings)
            levels, start = found.levels, found.first.duals
        is_ray = not start[: len(program.objective)].any()
        if is_ray and not warm:  # What proves a clash on the sample mostly does so on all the rows.
            certificate.refute(program, rows, start)
        is_trusted, too_narrow = not (warm or is_ray), 0.0
        for fraction in fractions[fractions < 0.6]:
            if fraction <= 2 * too_narrow:
                continue
            screened = Screened.of(rows, levels, _width(levels, sample, fraction))
            block = screened.reduced_rows()
            found = solve_levels(program, block, settings, start)
            yield screened, block, found
            if is_trusted and not (found.first.feasible and screened.agrees(found.levels)):
                # Duals that move all of an action's settled rows are further off than the sample's.
                is_trusted, too_narrow = False, fraction
                continue
            levels, start = found.levels, found.first.duals
            settings = replace(settings, smooth=found.first.method != "refinement")
    block = rows.load().distinct()
    yield None, block, solve_levels(program, block, settings, start)


def sample_of(rows: Stream, components: int, size: float) -> Block:
    """A sample in which every component of every stratum has an equal part, however rare it is."""
    mass = rows.mass[:, :components]
    importance = np.zeros((*rows.mass.shape, 1))
    importance[:, :components, 0] = size / np.count_nonzero(mass) / np.where(mass > 0, mass, np.inf)
    draw = partial(passes.sample, importance)
    (parts,) = rows.total(draw) if rows.thinned is None else rows.thinned(importance.max(), draw)
    sample = Block.join(parts).distinct()
    # The sample is scaled to the totals of all the rows, so that a rate near 1 is not swamped by
    # the sampling error of its denominator.
    drawn = sample.mass(len(mass))[:, :components]
    scale = np.tile(mass / np.where(drawn > 0, drawn, np.inf), rows.mass.shape[1] // components)
    return Block(sample.x * scale[sample.strata], sample.weight, sample.stratum)


def _width(levels: Sequence[Level], sample: Block, fraction: float) -> float:
    """The width at which this fraction of the sample, besides its ties, are close calls."""

    def close_calls(width: float) -> int:
        return len(tied_rows(passes.contenders(levels, width, sample)))

    sample = sample[spaced(len(sample), max(fraction * len(sample) / _CLOSE_CALLS_SEEN, 1))]
    wanted = close_calls(tol.WIDEST_TIE) + fraction * len(sample)
    return _WIDTHS[bisect_left(_WIDTHS[:-1], wanted, key=close_calls)]
