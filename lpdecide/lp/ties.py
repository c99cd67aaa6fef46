"""Share out the rows that tie at the optimal prices, in a way that carries over to new rows."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from lpdecide.core.argmin import Link, candidates, tied_rows
from lpdecide.core.block import Block
from lpdecide.lp.backends import Settings
from lpdecide.lp.lexicographic import Staged
from lpdecide.lp.master import mix
from lpdecide.rules.priced import Breaker, Pattern, Ties, broken, patterns
from lpdecide.solvers.answer import Unsolved
from lpdecide.util.arrays import Array

_MOST_ROUNDS = 500


def settle_ties(staged: Staged, block: Block, settings: Settings) -> Ties:
    """For each pattern of tied actions, a mixture of ways to break the tie.

    Most often a pattern has one distinct row, and the optimum's own shares will do. Otherwise
    the LP's prices give further least-loss rules, until no new one would improve the mixture.
    """
    program, groups = staged.last, staged.last.shape[0]
    allowed = candidates(staged.links, block)
    tied = dict(patterns(block, allowed))
    shares = {pattern: staged.shares[:, rows] for pattern, rows in tied.items()}
    if all((found == found[:, :1]).all() for found in shares.values()):
        return {
            pattern: [(float(found[a, 0]), int(a)) for a in np.flatnonzero(found[:, 0])]
            for pattern, found in shares.items()
        }

    settled = allowed.astype(float)
    settled[:, tied_rows(allowed)] = 0
    constant = program.rows @ block.tally(settled, groups).ravel()
    blocks = {pattern: block[rows] for pattern, rows in tied.items()}

    def option(pattern: Pattern, way: Breaker) -> tuple[Breaker, Array]:
        rows = blocks[pattern]
        tally = np.zeros(program.shape)
        tally[pattern[0]] = rows.tally(broken(way, rows, allowed[:, tied[pattern]]), 1)[0]
        return way, program.rows @ tally.ravel()

    options = {pattern: [option(pattern, action) for action in pattern[1]] for pattern in tied}
    for _ in range(_MOST_ROUNDS):
        sizes = [len(own) for own in options.values()]
        columns = np.column_stack([column for own in options.values() for _, column in own])
        owner = np.repeat(np.arange(len(sizes)), sizes)
        result = mix(program, sparse.csc_array(columns), owner, settings, constant)
        link = program.link(result.duals)
        for pattern, own in options.items():
            way, column = option(pattern, Link(link.loss[pattern[0]][None]))
            margin = 1e-13 * (np.abs(result.duals) @ np.abs(column))
            if result.duals @ column < min(result.duals @ old for _, old in own) - margin:
                own.append((way, column))
        if sizes == [len(own) for own in options.values()]:
            weights = np.split(result.weights, np.cumsum(sizes)[:-1])
            return {
                pattern: [(float(w), way) for w, (way, _) in zip(part, own, strict=True) if w > 0]
                for part, (pattern, own) in zip(weights, options.items(), strict=True)
            }
    raise Unsolved("the ties could not be shared out")
