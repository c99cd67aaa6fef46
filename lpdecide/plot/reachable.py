"""The pairs of conditional gains that rules can reach with two classes."""

from __future__ import annotations

import numpy as np

from lpdecide.densities.line import Line
from lpdecide.densities.normals import Normals
from lpdecide.errors import InputError
from lpdecide.model.problem import Problem
from lpdecide.model.sources import Table
from lpdecide.util.arrays import Array

_MOST_ROWS = 1_000_000
_CELLS = 2_000


def reachable(problem: Problem, plot: str) -> tuple[Array, Array]:
    """The lower and the upper side of the set, as points (corners, 2) running anticlockwise.

    Each measurement adds the polygon of the actions' gains, scaled by its likelihoods. The sum of
    convex polygons has all their edges, in the order of their directions.
    """
    likelihood = _likelihood(problem, plot)
    lower, upper = (sign * _lower_side(sign * problem.table.T, likelihood) for sign in (1, -1))
    return lower, upper


def envelope(side: Array, sign: int) -> tuple[Array, Array]:
    """The corners of the best expected value against the first class's prior, ascending.

    ``side`` is the upper side for gains, with a ``sign`` of 1, and the lower for losses.
    """
    across, up = np.diff(side, axis=0).T
    trades = across * up < 0
    # At this prior the two ends of an edge are equally good.
    priors = up[trades] / (up[trades] - across[trades])
    first, second = side[:-1][trades].T
    best = sign * (sign * side).max(axis=0)
    order = np.argsort(priors)
    values = (priors * first + (1 - priors) * second)[order]
    return np.concatenate([[0], priors[order], [1]]), np.concatenate([best[1:], values, best[:1]])


def _lower_side(gains: Array, likelihood: Array) -> Array:
    chain: list[Array] = []
    for point in np.unique(gains, axis=0):
        while len(chain) > 1 and np.linalg.det([chain[-1] - chain[-2], point - chain[-1]]) <= 0:
            chain.pop()
        chain.append(point)
    edges = (likelihood[:, None] * np.diff(chain, axis=0)).reshape(-1, 2)
    edges = edges[np.argsort(np.arctan2(edges[:, 1], np.abs(edges[:, 0])))]
    return np.vstack([chain[0], edges]).cumsum(axis=0)


def _likelihood(problem: Problem, plot: str) -> Array:
    """P(measurement | class): (measurements, 2). Densities are cut into fine cells."""
    source = problem.source
    if len(problem.classes) != 2:
        raise InputError(f"{plot}: the plot is for two classes, not {len(problem.classes):,}")
    problem.require_classes(np.ones(2, bool), plot)
    if isinstance(source, Normals):
        same = source.specs[0] == source.specs[1]
        return np.ones((1, 2)) if same else _cells(source.ratio_line(source))
    if isinstance(source, Line):
        return _cells(source)
    if isinstance(source, Table):
        return source.block.x * problem.per_class
    if source.labelled or problem.features.amounts or source.rows > _MOST_ROWS:
        raise InputError(
            f"{plot}: the plot takes up to {_MOST_ROWS:,} rows of scores without labels or "
            "amounts; for other scores, sweep a limit and draw its frontier"
        )
    block = problem.features.block(problem.scores.sample())
    return block.x * block.weight[:, None] * problem.per_class


def _cells(line: Line) -> Array:
    """Cells so fine that the corners of their table lie on the curve of the densities."""
    knots = line.knots
    if line.is_discrete:
        return line.masses(knots)
    parts = max(2, _CELLS // len(knots))
    return line.masses(np.unique(np.linspace(knots[:-1], knots[1:], parts + 1)))
