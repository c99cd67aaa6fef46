"""Share out the rows that tie at the optimal duals, in a way that carries over to new rows.

This is column generation. Each pattern of tied actions is a convexity set, whose columns are ways
to break that tie: a fixed action, or the Lagrangian cost at the master's own duals.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from lpdecide import tolerances as tol
from lpdecide.core.argmin import Breaker, Level, Pattern, Ties, broken, candidates, patterns
from lpdecide.core.block import Block
from lpdecide.lp.backends import Settings
from lpdecide.lp.lexicographic import Lexicographic
from lpdecide.lp.master import solve_master
from lpdecide.lp.outcome import Unsolved
from lpdecide.util.arrays import Array

_MOST_ROUNDS = 500


def settle_ties(found: Lexicographic, block: Block, settings: Settings) -> Ties:
    """Most often a pattern has one distinct row, and the optimum's own shares will do."""
    program = found.last
    allowed = candidates(found.levels, block) if found.candidates is None else found.candidates
    tied = dict(patterns(block, allowed))
    shares = {pattern: found.shares[:, rows] for pattern, rows in tied.items()}
    if all((taken == taken[:, :1]).all() for taken in shares.values()):
        return {
            pattern: [(float(taken[a, 0]), int(a)) for a in np.flatnonzero(taken[:, 0])]
            for pattern, taken in shares.items()
        }
    constant = program.used_by(block, allowed & (allowed.sum(axis=0) == 1))
    blocks = {pattern: block[rows] for pattern, rows in tied.items()}

    def column(pattern: Pattern, way: Breaker) -> Array:
        rows, tally = blocks[pattern], np.zeros(program.shape)
        tally[pattern[0]] = rows.tally(broken(way, rows, allowed[:, tied[pattern]]), 1)[0]
        return program.matrix @ tally.ravel()

    ways: dict[Pattern, dict[Breaker, Array]] = {
        pattern: {action: column(pattern, action) for action in pattern[1]} for pattern in tied
    }
    for _ in range(_MOST_ROUNDS):
        sizes = [len(known) for known in ways.values()]
        columns = np.column_stack([each for known in ways.values() for each in known.values()])
        sets = np.repeat(np.arange(len(sizes)), sizes)
        result = solve_master(program, sparse.csc_array(columns), sets, settings, constant)
        duals, loss = result.duals, program.level(result.duals).loss
        for pattern, known in ways.items():
            new = column(pattern, way := Level(loss[pattern[0]][None]))
            margin = tol.SUMMED * (np.abs(duals) @ np.abs(new))
            if duals @ new < min(duals @ old for old in known.values()) - margin:
                known[way] = new
        if sizes == [len(known) for known in ways.values()]:
            weights = np.split(result.weights, np.cumsum(sizes)[:-1])
            return {
                pattern: [(float(w), way) for w, way in zip(part, known, strict=True) if w > 0]
                for part, (pattern, known) in zip(weights, ways.items(), strict=True)
            }
    raise Unsolved("the ties could not be shared out")
