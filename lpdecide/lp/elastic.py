"""Linear limits that clash, seen from the rule that breaks them least:

    minimise  max_j (v_j - b_j) / size_j,   for the activities v and the bounds b.

This is the *elastic* program. Its duals y are a Farkas ray, and they nearly solve the program that
minimises one v_j under the other limits: there the others' duals keep their ratios, and y_j falls
until their priced excess, sum_k y_k (v_k - b_k), is 0.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from lpdecide.core.block import Block
from lpdecide.lp import smoothing
from lpdecide.lp.certificate import proves_infeasible
from lpdecide.lp.partition import cheapest
from lpdecide.lp.program import Program
from lpdecide.lp.terms import Worst
from lpdecide.util.arrays import Array, one_hot


@dataclass(frozen=True, eq=False)
class Elastic:
    """``program`` has a linear objective and linear limits. ``duals`` are the limits' alone."""

    program: Program
    block: Block
    duals: Array

    @staticmethod
    def of(program: Program, block: Block, guess: Array | None = None) -> Elastic | None:
        """None where smoothing does not find the duals, as when many rows tie."""
        if any(term.is_zero_cap for term in program.limits):
            return None
        units = np.array([1 / term.size for term in program.limits])
        matrix = sparse.csr_array(sparse.diags_array(units) @ program.matrix[1:])
        priors = np.repeat([[0.0], [1.0]], len(units), axis=1)
        worst = Worst(matrix, units * _excess(program, program.offset), priors=priors)
        if not smoothing.applies(elastic := replace(program, objective=worst, limits=())):
            return None
        start = None if guess is None else guess / units / (guess / units).sum()
        duals = smoothing.Smoothing(elastic, block, None, 0 * units).duals(start)
        return None if duals is None else Elastic(program, block, duals * units)

    @cached_property
    def _switches(self) -> tuple[Array, Array, sparse.csc_array]:
        """Each limit's priced excess. For each row, what its second best action costs more than
        its best, and each limit's part in that: (rows, limits).
        """
        program, rows = self.program, np.arange(len(self.block))
        costs = self.block.costs(program.lagrangian(np.append(0, self.duals)))
        best = cheapest(costs)[0]
        costs[best, rows] = np.inf
        moves = program.moves.between(self.block, rows, best, cheapest(costs)[0])
        parts = sparse.csc_array(moves[:, 1:] @ sparse.diags_array(self.duals))
        excess = _excess(program, program.used_under(self.block, best) + program.offset)
        return self.duals * excess, parts.sum(axis=1), parts

    def start(self, limit: int) -> Array | None:
        """Duals for minimising that limit's activity, which has the first. None if the other limits
        seem to clash without it.
        """
        excess, reduced_costs, parts = self._switches
        column = slice(*parts.indptr[limit : limit + 2])
        reduced, part = reduced_costs[parts.indices[column]], parts.data[column]
        # A row switches once the limit's dual has fallen by reduced / part, and that spares the
        # other limits part - reduced.
        switches = part > reduced
        reduced, part = reduced[switches], part[switches]
        order = np.argsort(falls := reduced / part)
        at = np.searchsorted((part - reduced)[order].cumsum(), excess.sum() - excess[limit])
        if at == len(order):
            return None
        left = self.duals[limit] * (1 - falls[order[at]])
        return np.append(1, np.delete(self.duals, limit) / left)

    def needless(self) -> list[int]:
        """Some limits without which the rest are proved to clash. The least priced go first."""
        duals, found = self.duals, []
        for limit in (int(at) for at in np.argsort(duals) if self.start(at) is None):
            fewer = np.where(np.arange(len(duals)) == limit, 0, duals)
            if not proves_infeasible(self.program, self.block, np.append(0, fewer)):
                break
            duals = fewer
            found.append(limit)
        return found


def compromise(program: Program, block: Block) -> Array:
    """The tally of the rule that prices all the limits alike. It meets them if they leave room."""
    costs = block.costs(program.lagrangian(program.limit_duals(program.natural_duals)))
    return block.tally(one_hot(cheapest(costs)[0], len(costs)), program.shape[0])


def _excess(program: Program, activity: Array) -> Array:
    return activity[1:] - [term.bound for term in program.limits]
