"""Turn a rule for runs of scores into cut-offs that have the same rates and can be explained.

A rule along the score is given by ``ends``, the weight of the rows below the end of each piece, and
a ``matrix`` (pieces, actions).
"""

from __future__ import annotations

from itertools import combinations, pairwise

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.lp.backends import minimiser
from lpdecide.util.arrays import Array

Pieces = tuple[Array, Array]

_MOST_ORDERED_ACTIONS, _WINDOW_STARTS = 6, 65


def in_order(runs: Array, matrix: Array) -> Array:
    """A matrix with the same rates, in which a higher score never fares worse.

    Under a parity limit two actions can tie on many runs, and the LP then picks runs here and
    there. A mixture of thresholds that lie close together does the same.
    """
    matrix = matrix.copy()
    for pair in combinations(np.flatnonzero(matrix.any(axis=0))[:_MOST_ORDERED_ACTIONS], 2):
        shared = np.flatnonzero(matrix[:, pair].sum(axis=1) > 1 - tol.SUMMED)
        rises = np.diff(matrix[shared, pair[0]])
        if (rises >= 0).all() or (rises <= 0).all():
            continue
        rates = runs[shared] / np.maximum(runs[shared].sum(axis=0), tol.TINY)
        above = np.vstack([rates[::-1].cumsum(axis=0)[::-1], [0, 0]])
        parts = np.vstack([above.T, np.ones(len(above))])
        for low, high in (pair, pair[::-1]):
            wanted = np.append(matrix[shared, high] @ rates, 1)
            found = minimiser(above.sum(axis=1) ** 2, equal=(parts, wanted))
            if found is not None and np.abs(parts @ found - wanted).max() < tol.SUMMED:
                taken = np.maximum(found, 0).cumsum()
                matrix[shared, high] = taken[:-1] / taken[-1]
                matrix[shared, low] = 1 - matrix[shared, high]
                break
    return matrix


def _merged(ends: Array, matrix: Array) -> Pieces:
    last = np.append(np.diff(matrix, axis=0).any(axis=1), True)
    return ends[last], matrix[last]


def _side_by_side(row: Array, order: Array) -> list[tuple[float, Array]]:
    return [(row[action], np.eye(len(row))[action]) for action in order if row[action]]


def _laid_end_to_end(parts: list[tuple[float, Array]]) -> Pieces:
    sizes, rows = zip(*parts, strict=True)
    return _merged(np.cumsum(sizes), np.array(rows))


def cut_inside_runs(sizes: Array, matrix: Array, order: Array) -> Pieces:
    """Where a lone run mixes, cut it instead. ``order`` lists the actions for low scores first."""
    starts = np.flatnonzero(np.append(True, np.diff(matrix, axis=0).any(axis=1)))
    parts = []
    for first, stop in pairwise([*starts, len(matrix)]):
        row = matrix[first]
        shares = [(1.0, row)]
        if stop == first + 1 and row.max() < 1:
            shares = _side_by_side(row, order)
            if (
                first > 0
                and stop < len(matrix)
                and (step := matrix[first - 1] - matrix[stop]).any()
            ):
                before = float(np.clip((row - matrix[stop]) @ step / (step @ step), 0, 1))
                if np.abs(matrix[stop] + before * step - row).max() < tol.LIMIT:
                    shares = [(before, matrix[first - 1]), (1 - before, matrix[stop])]
        parts += [(share * sizes[first:stop].sum(), actions) for share, actions in shares]
    return _laid_end_to_end(parts)


def without_draws(pieces: Pieces, runs: Array, order: Array) -> Pieces:
    """In place of a draw between two actions, give one a window with its share of each class."""
    total, second = (np.append(0, mass.cumsum()) for mass in (runs.sum(axis=1), runs[:, 1]))
    parts = []
    for (low, high), row in zip(pairwise([0, *pieces[0]]), pieces[1], strict=True):
        shares = _side_by_side(row, order)
        if len(shares) == 2:
            (rest, outside), (share, inside) = shares
            before = np.linspace(0, rest, _WINDOW_STARTS)
            marks = low + (high - low) * np.array([before, before + share])
            held = np.diff(np.interp(marks, total, second), axis=0)[0]
            wanted = share * np.ptp(np.interp([low, high], total, second))
            flat = np.ptp(held) <= tol.LIMIT * (high - low)
            start = rest if flat else float(np.interp(wanted, held, before))
            shares = [(start, outside), (share, inside), (rest - start, outside)]
        parts += [(share * (high - low), actions) for share, actions in shares]
    return _laid_end_to_end(parts)


def on_scores(pieces: Pieces, below: Array, least_tie: float) -> Pieces:
    """Edges and a matrix for the runs between them. ``below`` is the weight below each edge.

    A piece that ends within a score is rounded, unless that score weighs more than ``least_tie``:
    then it is a tie, and draws.
    """
    ends, matrix = pieces
    at = np.clip(np.searchsorted(below, ends[:-1]) - 1, 0, len(below) - 2)
    inside = (ends[:-1] - below[at]) / (below[at + 1] - below[at])
    is_tie = (below[at + 1] - below[at] > least_tie) & (np.minimum(inside, 1 - inside) > tol.SPECK)
    rounded = (at + (inside > 0.5))[~is_tie]
    edges = np.unique([0, *rounded, *at[is_tie], *(at[is_tie] + 1), len(below) - 1])
    middles = below[edges[:-1]] / 2 + below[edges[1:]] / 2
    rows = matrix[np.searchsorted(ends[:-1], middles)]
    for score in np.unique(at[is_tie]):
        overlap = np.diff(np.clip(np.append(0, ends), below[score], below[score + 1]))
        rows[np.searchsorted(edges, score)] = overlap @ matrix / overlap.sum()
    return edges, rows
