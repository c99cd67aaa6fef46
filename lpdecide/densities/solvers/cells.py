"""Solve a program on the line: cut it into cells, solve their table, and check on the densities.

The table gives prices. Where the likelihood ratios vary, the rule with the least priced loss is
optimal once the prices are exact. Where they are flat, or the measurement is counted, the table's
own rule is, once the cells are fine enough. Either way the least priced loss bounds the optimum.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from lpdecide.core.argmin import regrets
from lpdecide.core.block import Block
from lpdecide.densities.distributions.line import TRACE, Line
from lpdecide.densities.solvers.dual_search import priced_links, tightened
from lpdecide.densities.solvers.purification import (
    are_narrow,
    nudged,
    without_draws,
    without_slivers,
)
from lpdecide.densities.solvers.regions import Survey, allowed_by, subdivided
from lpdecide.errors import SolverError
from lpdecide.lp import certificate
from lpdecide.lp.enumeration import require_small
from lpdecide.lp.integer import solve_whole
from lpdecide.lp.linear import solve_linear
from lpdecide.lp.prices import dual_prices, per_unit_of_bound
from lpdecide.lp.program import Program
from lpdecide.model.sources import Table
from lpdecide.rules.base import Job, Rule
from lpdecide.rules.intervals import Regions
from lpdecide.rules.table import TableRule
from lpdecide.solvers.answer import Answer, NoRule
from lpdecide.util.arrays import Array

# A gap this small, beside the range of the objective, counts as none.
PROVED = 1e-7
_MOST_ROUNDS = 8
_PARTS = 16
# Likelihood ratios that differ by less than this are the same to the solver.
_FLAT = 1e-9


def objective_range(program: Program) -> float:
    """How far the objective can be from its best."""
    tables = program.objective.rows.toarray().reshape(-1, *program.shape[1:])
    return float(tables.max(axis=2).sum(axis=1).max())


def known_prices(program: Program, answer: Answer, most: float) -> tuple[float | None, ...]:
    """The prices from a grid, but None for a cap of 0 whose price is above ``most``.

    The first step away from such a cap is taken where the likelihood ratio is at its most extreme,
    and no grid shows how far that goes.
    """
    return tuple(
        price if term.size or (price or 0) <= most else None
        for term, price in zip(program.limits, answer.prices, strict=False)
    )


class Cells:
    """A partition of the line. It grows finer with each program that is solved on it."""

    def __init__(self, line: Line, rule: Callable[[Job, Array, Regions], Rule]) -> None:
        self.line, self.rule, self.survey = line, rule, Survey(line)
        self.edges = np.union1d(line.knots, self.survey.gaps())

    def solve(self, program: Program, start: Array | None = None) -> Answer:
        """The best rule. `NoRule` says only that there is none on the present cells."""
        if len(program.offset) == 1:
            least = self._least(program, np.ones(1))
            self._refine(least.cuts)
            answer = self._checked(program, least, np.ones(1), least, None)
            assert answer is not None
            return answer
        best, seen = None, np.array([np.nan])
        for _ in range(_MOST_ROUNDS):
            cuts, masses = self._table()
            if np.array_equal(cuts, seen):
                break
            try:
                table = solve_linear(self._on_table(program, masses))
            except (NoRule, SolverError):
                if best is None:
                    raise
                break
            assert table.duals is not None
            if not self.line.counted and (exact := self._by_prices(program, table)):
                return exact
            least = self._least(program, table.duals)
            found, seen = self._followed(program, cuts, masses, table, least), cuts
            for regions in self._forms(program, found, Regions(cuts, _matrix(table)).merged()):
                if answer := self._checked(program, regions, table.duals, least, table):
                    if best is None or answer.proved or (answer.gap or 0) < (best.gap or 0):
                        best = answer
                    break
            self._refine(least.cuts, found.merged().cuts)
        if best is None:
            raise SolverError("the answer could not be certified (the rule broke a limit)")
        return best

    def solve_whole(self, program: Program, relaxed: Answer) -> Answer:
        """The best rule for counts that never draws, given the best one that may."""
        cuts, masses = self._table(merge=False)
        # A cell of several counts is not split, so its mass limits what the table can prove.
        low, high = self.line.supports
        lumped = masses[np.diff(cuts, prepend=low.min(), append=high.max()) > 1].sum()
        try:
            table = solve_whole(self._on_table(program, masses))
        except NoRule as error:
            raise NoRule(error.proved and lumped < 1e-12) from None
        assert relaxed.duals is not None
        least = self._least(program, relaxed.duals)
        found = self._followed(program, cuts, masses, table, least)
        for regions in (found, Regions(cuts, _matrix(table))):
            if answer := self._checked(program, regions, relaxed.duals, least, table):
                if lumped < 1e-12 and table.proved:
                    gap = (table.gap or 0) + 1e-10 * objective_range(program)
                    return replace(answer, gap=gap, proved=True, duals=None)
                return replace(answer, duals=None)
        raise SolverError("the answer could not be certified (the rule broke a limit)")

    def _least(self, program: Program, duals: Array) -> Regions:
        return self.survey.regions(priced_links(program, duals))

    def _table(self, merge: bool = True) -> tuple[Array, Array]:
        """The cuts and masses of the cells. Neighbours with the same likelihood ratios are one."""
        low, high = self.line.supports
        cuts = self.edges[(low.min() < self.edges) & (self.edges < high.max())]
        weights = self.line.weights(self._middles(cuts))
        masses = self.line.masses(cuts)
        masses = np.maximum(masses, TRACE * ((weights > 0) | (masses > 0)))
        if not merge:
            return cuts, masses
        # Underflow makes the ratios of far-apart classes look flat, which does no harm.
        differ = (np.abs(np.diff(weights, axis=0)) > _FLAT * weights[1:]).any(axis=1)
        return cuts[differ], np.add.reduceat(masses, np.flatnonzero(np.append(True, differ)))

    def _middles(self, cuts: Array) -> Array:
        if not len(cuts):
            return np.array([self.line.knots[[0, -1]].mean()])
        step = 1 if self.line.counted else np.ptp(self.edges) / 32
        low, high = self.line.supports
        ends = np.r_[max(cuts[0] - step, low.min()), cuts, min(cuts[-1] + step, high.max())]
        return ends[:-1] / 2 + ends[1:] / 2

    def _on_table(self, program: Program, masses: Array) -> Program:
        table = Table(tuple(range(len(masses))), Block(masses, np.ones(len(masses))))
        problem = program.problem.with_source(table)
        if program.goal.backend == "enumerate":
            require_small(problem)
        # The table need only be solved to the scale of the objective, however small its value.
        scale = np.full(program.unshifted.shape, objective_range(program))
        return replace(program, problem=problem, unshifted=scale)

    def _by_prices(self, program: Program, table: Answer) -> Answer | None:
        """The rule with the least priced loss, if at some nearby prices it is optimal."""
        assert table.duals is not None
        duals = tightened(program, table.duals, lambda d: self._least(program, d).tally(self.line))
        least = self._least(program, duals)
        answer = self._checked(program, least, duals, least, table)
        if answer is None:
            return None
        slack = certificate.optimality_gap(program, answer.tally, duals, 0.0)
        if slack > certificate.negligible(program, answer.tally, duals):
            return None
        self._refine(least.cuts)
        exact = per_unit_of_bound(program, dual_prices(program, duals), answer.tally)
        prices = zip(program.limits, exact, answer.prices, strict=True)
        return replace(answer, prices=tuple(new if t.size else old for t, new, old in prices))

    def _followed(
        self,
        program: Program,
        cuts: Array,
        masses: Array,
        table: Answer,
        least: Regions,
    ) -> Regions:
        """The table's rule, but by the prices on cells too light for the solver to tell."""
        sizes = [term.size for term in program.limits if term.size]
        light = masses.max(axis=1) < 1e-12 * min([1.0, *sizes])
        every = np.union1d(cuts, least.cuts)
        cell = np.searchsorted(cuts, middles := self._middles(every))
        shares = _matrix(table)[cell]
        if table.duals is not None:
            # Where the prices leave a tie, the table may have needed its choice for a limit.
            links = priced_links(program, table.duals)[: 1 + (program.ban is not None)]
            tied = allowed_by(links, self.line.comparable(middles), 1e-8).sum(axis=0) > 1
        else:
            tied = np.zeros(len(middles), bool)
        shares[light[cell] & ~tied] = least.at(middles).T[light[cell] & ~tied]
        # What is too light to matter and still open goes with the nearest cell that matters.
        settled = np.flatnonzero(~(light[cell] & tied))
        nearest = settled[np.searchsorted(settled, np.arange(len(cell))).clip(max=len(settled) - 1)]
        return Regions(every, shares[nearest]).merged()

    def _forms(self, program: Program, found: Regions, plain: Regions) -> Iterator[Regions]:
        """The rule in its neatest form, and then in the forms to fall back on."""
        if not self.line.counted:
            for regions in (without_slivers(self.line, found), found, plain):
                yield from nudged(without_draws(self.survey, regions))
        if self.line.counted or not program.goal.deterministic:
            yield from (found, plain)

    def _refine(self, cuts: Array, changes: Array | None = None) -> None:
        """Add these cuts, and split the cells on either side of each change of action."""
        points = cuts
        if changes is not None:
            edges = np.union1d(self.edges, self.survey.points[[0, -1]])
            at = np.searchsorted(edges, changes)
            at = np.unique(np.clip([at - 1, at], 0, len(edges) - 2))
            low, high = edges[at], edges[at + 1]
            coarse = ~are_narrow(self.line.masses(edges))[at + 1] | self.line.counted
            points = np.append(cuts, subdivided(low[coarse], high[coarse], _PARTS)[:, 1:-1])
        self.edges = np.union1d(self.edges, np.floor(points) + 0.5 if self.line.counted else points)
        if changes is not None:
            self.survey.add(self._middles(self.edges))

    def _checked(
        self, program: Program, regions: Regions, duals: Array, least: Regions, table: Answer | None
    ) -> Answer | None:
        """The answer, if on the densities themselves the rule meets the limits."""
        regions = regions.merged()
        tally, loss = regions.tally(self.line), regrets(program.priced(duals))
        if not certificate.meets_limits(program, tally):
            return None
        regret = 0.0 if regions is least else (loss * (tally - least.tally(self.line))).sum()
        gap = certificate.optimality_gap(program, tally, duals, regret)
        gap += float(self.line.error(np.union1d(regions.cuts, least.cuts)) @ loss[0].max(axis=1))
        if certificate.is_perfect(program, tally):
            gap = 0.0
        rule = self.rule(Job.of(program.problem, program.goal), program.link(duals).loss, regions)
        proved = gap <= PROVED * objective_range(program)
        if table is None:
            return Answer(rule, tally, gap, proved, "argmax", "the least expected loss", duals)
        bounded = bool(np.isfinite(self.line.supports).all())
        prices = known_prices(program, table, 1e6 * objective_range(program) * bounded)
        method = f"{table.method} on cells"
        return Answer(rule, tally, gap, proved, table.backend, method, duals, prices)


def _matrix(table: Answer) -> Array:
    assert isinstance(table.rule, TableRule)
    return table.rule.matrix
