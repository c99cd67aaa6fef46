"""Purification: turn a rule on cells of the line into plain regions that never draw."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.optimize import brentq

from lpdecide import tolerances as tol
from lpdecide.core.steps import Steps
from lpdecide.densities.line import Line
from lpdecide.solvers.densities.regions import Survey
from lpdecide.util.arrays import Array

_MOST_NUDGED = 8


def are_narrow(masses: Array) -> Array:
    """For each interval, whether its mass is nearly lost in the rounding of the tails beside it."""
    tails = np.minimum(masses.cumsum(axis=0), masses[::-1].cumsum(axis=0)[::-1])
    return (masses <= tol.SLIVER * tails).all(axis=1)


def without_slivers(line: Line, regions: Steps) -> Steps:
    """Each run of narrow intervals as one that draws: a solver cannot tell their order."""
    masses = line.masses(regions.cuts)
    narrow = are_narrow(masses)
    kept = ~(narrow[:-1] & narrow[1:])
    weighted = regions.matrix * (masses.sum(axis=1, keepdims=True) + tol.TINY)
    shares = np.add.reduceat(weighted, np.flatnonzero(np.append(True, kept)))
    return Steps(regions.cuts[kept], shares / shares.sum(axis=1, keepdims=True))


def without_draws(survey: Survey, regions: Steps) -> Steps:
    """Each interval that draws, cut into a part for each of its actions.

    That changes nothing where the likelihood ratios are flat, and little in a narrow interval.
    """
    ends = np.concatenate([survey.points[:1], regions.cuts, survey.points[-1:]])
    usual = regions.matrix.argmax(axis=1)
    cuts: list[float] = []
    chosen: list[int] = []
    for at, shares in enumerate(regions.matrix):
        used = np.flatnonzero(shares).tolist()
        left, right = chosen[-1:], usual[at + 1 : at + 2].tolist()
        order = [a for a in left if a in used] + [a for a in used if a not in left + right]
        order += [action for action in right if action in used]
        low, high = ends[at : at + 2]
        levels = (shares[order] / np.bincount(order)[order]).cumsum()[:-1]
        turns = survey.turns[(low < survey.turns) & (survey.turns < high)]
        if len(order) > len(used) > 1 and len(turns):
            # A region inside another lies around the peak of the likelihood ratio.
            off_centre = _excess(turns[0], survey.line, low, high, 0.5)
            levels += np.clip(off_centre, -levels[0], levels[0])
        cuts += [*(_quantile(survey.line, low, high, level) for level in levels), high]
        chosen += order
    shares = np.eye(regions.matrix.shape[1])[chosen]
    return Steps(np.maximum.accumulate(cuts)[:-1], shares).merged()


def nudged(regions: Steps) -> Iterator[Steps]:
    """The regions, and then with one cut moved a few floats: far from 0 that can decide a limit."""
    yield regions
    for step in np.diag(2 * np.spacing(regions.cuts))[:_MOST_NUDGED]:
        for cuts in (regions.cuts + step, regions.cuts - step):
            yield Steps(np.sort(cuts), regions.matrix)


def _excess(x: float, line: Line, low: float, high: float, level: float) -> float:
    """The part of an interval's mass that lies below a point, less ``level``."""
    before, after = line.masses(np.array([low, x, high]))[1:3].sum(axis=1)
    return before / (before + after or 1) - level


def _quantile(line: Line, low: float, high: float, level: float) -> float:
    given = (line, low, high, level)
    if not (low < high and _excess(low, *given) < 0 < _excess(high, *given)):
        return high if level >= 1 else low
    return brentq(_excess, low, high, given, xtol=tol.TINY, maxiter=300, disp=False)
