"""Linear limits that clash, seen from the rule that breaks them least:

    minimise  max_j (v_j - b_j) / size_j,   for the activities v and the bounds b.

This is the *elastic* program. Its duals y are a Farkas ray, and they nearly solve the program that
minimises one v_j under the other limits: there the others' duals keep their ratios, and y_j falls
until their priced excess, sum_k y_k (v_k - b_k), is 0. Few rows change their action on the way, so
that program is solved on those alone (see `leads`).
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from lpdecide.core.argmin import cheapest, spans
from lpdecide.core.block import Block
from lpdecide.errors import SolverError
from lpdecide.lp import smoothing
from lpdecide.lp.backends import Settings
from lpdecide.lp.certificate import proves_infeasible
from lpdecide.lp.leads import Leads
from lpdecide.lp.linear import solve_linear
from lpdecide.lp.outcome import NoRule, Proof
from lpdecide.lp.program import Program
from lpdecide.lp.terms import Worst
from lpdecide.util.arrays import Array, spaced

# A foretold dual is seldom off by more than the first share over the root of the rows for each
# limit, or by the second on very many rows.
_NOISE, _BIAS = 0.5, 0.01
# So the elastic duals need not be exact either, and cooling ends at this many pairs for each row.
_LAST_PAIRS = 0.05
# Nor need they be foretold from rows whose moves have more than this many entries.
_MOST_ENTRIES = 4_000_000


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
        soft = smoothing.Smoothing(elastic, block, None, 0 * units)
        duals = soft.duals(start, _LAST_PAIRS * len(block))
        return None if duals is None else Elastic(program, block, duals * units)

    @cached_property
    def _leads(self) -> Leads:
        return Leads.of(self.block, self.program.lagrangian(np.append(0, self.duals)))

    @cached_property
    def starts(self) -> list[Array | None]:
        """For each limit, duals for minimising its activity, which has the first. None if the other
        limits seem to clash without it.
        """
        program, block, leads = self.program, self.block, self._leads
        activity = program.used_under(block, leads.best) + program.offset
        excess = self.duals * _excess(program, activity)
        entries = len(block) * 2 * program.moves.counts.mean()
        rows = spaced(len(block), max(entries / _MOST_ENTRIES, 1))
        excess *= block.weight[rows].sum() / block.weight.sum()
        moves = program.moves.between(block, rows, leads.best[rows], leads.second[rows]).tocsc()
        reduced_costs, starts = (leads.lead * block.weight)[rows], []
        for limit, dual in enumerate(self.duals):
            column = slice(*moves.indptr[limit + 1 : limit + 3])
            reduced, part = reduced_costs[moves.indices[column]], dual * moves.data[column]
            fall = _fall(reduced, part, excess.sum() - excess[limit])
            others = np.delete(self.duals, limit)
            starts.append(None if fall is None else np.append(1, others / (dual * (1 - fall))))
        return starts

    def optimum(self, limit: int, program: Program, settings: Settings) -> Proof | None:
        """Solve the ``program`` that minimises that limit's activity under the others.

        None if that finds no rule, which proves nothing.
        """
        if (duals := self.starts[limit]) is None:
            return None
        sizes, table = np.array([term.size for term in program.limits]), self._leads.table
        priced = np.delete(self.duals, limit) @ sizes

        def step(duals: Array) -> Array:
            """The spans of the step to these duals, once the other limits' are scaled to ours."""
            return spans(program.lagrangian(duals * priced / (duals[1:] @ sizes or 1)) - table)

        error = max(_NOISE * np.sqrt(len(self.duals) / len(self.block)), _BIAS)
        most = step(duals) + error * spans(table)
        settings = replace(settings, near=True, polish=False, kinks=False)
        while True:
            rows = self._leads.reduced_rows(most)
            try:
                proof = solve_linear(program, rows, settings, duals)[1]
            except (NoRule, SolverError):
                return None
            duals = proof.duals
            if ((taken := step(duals)) <= most).all():
                return proof
            most = np.maximum(most, 2 * taken)

    def needless(self, rows: Block) -> list[int]:
        """Some limits without which the rest provably clash on ``rows``, least priced first."""
        duals, found = self.duals, []
        for limit in (int(at) for at in np.argsort(duals) if self.starts[at] is None):
            fewer = np.where(np.arange(len(duals)) == limit, 0, duals)
            if not proves_infeasible(self.program, rows, np.append(0, fewer)):
                break
            duals = fewer
            found.append(limit)
        return found


def compromise(program: Program, block: Block) -> Array:
    """The tally of the rule that prices all the limits alike. It meets them if they leave room."""
    costs = block.costs(program.lagrangian(program.limit_duals(program.natural_duals)))
    return block.tally_under(cheapest(costs)[0], program.shape[0], len(costs))


def _fall(reduced: Array, part: Array, excess: float) -> float | None:
    """By what share a limit's dual must fall to spare the other limits this priced ``excess``.

    A row's second best action costs ``reduced`` more than its best, and the limit has a ``part`` in
    that. The row switches at a fall of reduced / part, which spares the others part - reduced.
    """
    switches = part > reduced
    reduced, part = reduced[switches], part[switches]
    order = np.argsort(falls := reduced / part)
    at = np.searchsorted((part - reduced)[order].cumsum(), excess)
    return float(falls[order[at]]) if at < len(order) else None


def _excess(program: Program, activity: Array) -> Array:
    return activity[1:] - [term.bound for term in program.limits]
