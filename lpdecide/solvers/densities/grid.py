"""Solve a program on the line: cut it into cells, solve their table, and check on the densities.

The table gives prices. Where the likelihood ratios vary, the rule with the least priced loss is
optimal once the prices are exact. Where they are flat, or the measurement is counted, the table's
own rule is, once the cells are fine enough. Either way the least priced loss bounds the optimum.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.core.argmin import Level, regrets
from lpdecide.core.block import Block
from lpdecide.core.steps import Steps
from lpdecide.densities.line import TRACE, Line
from lpdecide.errors import SolverError
from lpdecide.lp import certificate
from lpdecide.lp.backends import Settings
from lpdecide.lp.integer import solve_integer
from lpdecide.lp.linear import solve_linear
from lpdecide.lp.outcome import NoRule, Proof, is_proved
from lpdecide.lp.program import Program
from lpdecide.rules.forms import StepFunction
from lpdecide.solvers.densities.dual_search import priced_levels, tightened
from lpdecide.solvers.densities.purification import (
    are_narrow,
    nudged,
    without_draws,
    without_slivers,
)
from lpdecide.solvers.densities.regions import Survey, allowed_by, subdivided
from lpdecide.util.arrays import Array
from lpdecide.util.text import figure

_MOST_ROUNDS = 8
_PARTS = 16


class IntegratedRule(NamedTuple):
    """A rule's form with its proof on the densities. Each rate may be off by ``error``."""

    form: Any
    proof: Proof
    error: float


def objective_range(program: Program) -> float:
    """How far the objective can be from its best."""
    tables = program.objective.matrix.toarray().reshape(-1, *program.shape[1:])
    return float(tables.max(axis=2).sum(axis=1).max())


def known_prices(program: Program, proof: Proof, most: float) -> tuple[float | None, ...]:
    """The prices from a grid, but None for a cap of 0 whose price is above ``most``.

    The first step away from such a cap is taken where the likelihood ratio is at its most extreme,
    and no grid shows how far that goes.
    """
    return tuple(
        None if term.is_zero_cap and (price or 0) > most else price
        for term, price in zip(program.limits, proof.prices, strict=False)
    )


class LinePartition:
    """A partition of the line. It grows finer with each program that is solved on it."""

    accuracy, is_sampled = tol.OPTIMAL_INTEGRATED, False

    def __init__(self, line: Line) -> None:
        self.line, self.survey = line, Survey(line)
        self.edges = np.union1d(line.knots, self.survey.gaps())

    def solve(self, program: Program, settings: Settings, deterministic: bool) -> IntegratedRule:
        """The best rule. `NoRule` says only that there is none on the present cells."""
        best, seen = None, np.array([np.nan])
        if len(program.offset) == 1:
            least = self._least(program, np.ones(1))
            self._refine(least.cuts)
            best = self._checked(program, least, np.ones(1), least, None)
        for _ in range(0 if best else _MOST_ROUNDS):
            cuts, masses = self._table()
            if np.array_equal(cuts, seen):
                break
            try:
                plain, table = self._on_table(solve_linear, program, settings, cuts, masses)
            except (NoRule, SolverError):
                if best is None:
                    raise
                break
            if not self.line.is_discrete and (exact := self._by_duals(program, table)):
                return exact
            least = self._least(program, table.duals)
            levels = priced_levels(program, table.duals)[: 1 if program.ban is None else 2]
            followed, seen = self._followed(program, plain, masses, least, levels), cuts
            for steps in self._forms(followed, plain.merged(), deterministic):
                if found := self._checked(program, steps, table.duals, least, table):
                    proof = found.proof
                    if best is None or proof.proved or (proof.gap or 0) < (best.proof.gap or 0):
                        best = found
                    break
            self._refine(least.cuts, followed.merged().cuts)
        if best is None:
            raise SolverError("the answer could not be certified (the rule broke a limit)")
        return best

    def solve_integer(self, program: Program, settings: Settings, duals: Array) -> IntegratedRule:
        """The best rule for counts that never draws, given the duals of the best one that may."""
        cuts, masses = self._table(merge=False)
        # A cell of several counts is not split, so its mass limits what the table can prove.
        low, high = self.line.supports
        lumped = masses[np.diff(cuts, prepend=low.min(), append=high.max()) > 1].sum()
        try:
            plain, table = self._on_table(solve_integer, program, settings, cuts, masses)
        except NoRule as error:
            raise NoRule(error.proved and lumped < tol.DIFFERENCED) from None
        least = self._least(program, duals)
        for steps in (self._followed(program, plain, masses, least, ()), plain):
            if found := self._checked(program, steps, duals, least, table):
                if lumped < tol.DIFFERENCED and table.proved:
                    gap = (table.gap or 0) + tol.TIE * objective_range(program)
                    return found._replace(proof=replace(found.proof, gap=gap, proved=True))
                return found
        raise SolverError("the answer could not be certified (the rule broke a limit)")

    def notes(self, error: float, has_limits: bool) -> tuple[str, ...]:
        return (f"The rates are integrated to within {figure(error, 1)}.",) if error else ()

    def _least(self, program: Program, duals: Array) -> Steps:
        return self.survey.regions(priced_levels(program, duals))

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
        differ = (np.abs(np.diff(weights, axis=0)) > tol.FLAT * weights[1:]).any(axis=1)
        return cuts[differ], np.add.reduceat(masses, np.flatnonzero(np.append(True, differ)))

    def _middles(self, cuts: Array) -> Array:
        if not len(cuts):
            return np.array([self.line.knots[[0, -1]].mean()])
        step = 1 if self.line.is_discrete else np.ptp(self.edges) / 32
        low, high = self.line.supports
        ends = np.r_[max(cuts[0] - step, low.min()), cuts, min(cuts[-1] + step, high.max())]
        return ends[:-1] / 2 + ends[1:] / 2

    def _on_table(
        self, solve: Any, program: Program, settings: Settings, cuts: Array, masses: Array
    ) -> tuple[Steps, Proof]:
        # The table need only be solved to the scale of the objective, however small its value.
        scale = np.full(program.shape, objective_range(program))
        cells = Block(masses, np.ones(len(masses)))
        shares, proof = solve(replace(program, unshifted=scale), cells, settings)
        return Steps(cuts, shares.T), proof

    def _by_duals(self, program: Program, table: Proof) -> IntegratedRule | None:
        """The rule of least Lagrangian cost, if at some nearby duals it is optimal."""
        duals = tightened(program, table.duals, lambda y: self.line.tally(self._least(program, y)))
        least = self._least(program, duals)
        if (found := self._checked(program, least, duals, least, table)) is None:
            return None
        slack = certificate.duality_gap(program, found.proof.tally, duals, 0.0)
        if slack > certificate.negligible(program, found.proof.tally, duals):
            return None
        self._refine(least.cuts)
        both = zip(program.limits, program.prices(duals), found.proof.prices, strict=True)
        prices = tuple(old if term.is_zero_cap else new for term, new, old in both)
        # A lone limit's dual is now exact, and the table's kink was only the edge of a cell.
        kinked = found.proof.kinked and len(program.offset) > 2
        return found._replace(proof=replace(found.proof, prices=prices, kinked=kinked))

    def _followed(
        self, program: Program, plain: Steps, masses: Array, least: Steps, levels: Sequence[Level]
    ) -> Steps:
        """The table's rule, except that cells too light for the solver follow the duals.

        Where ``levels`` leave a tie, the table may have needed its choice for a limit.
        """
        sizes = [term.size for term in program.limits if not term.is_zero_cap]
        every = np.union1d(plain.cuts, least.cuts)
        cell = np.searchsorted(plain.cuts, middles := self._middles(every))
        light = (masses.max(axis=1) < tol.DIFFERENCED * min([1.0, *sizes]))[cell]
        matrix, tied = plain.matrix[cell], np.zeros(len(middles), bool)
        if levels:
            tied = allowed_by(levels, self.line.comparable(middles), tol.CELL_TIE).sum(axis=0) > 1
        matrix[light & ~tied] = least.shares(middles).T[light & ~tied]
        # What is too light to matter and still open goes with the nearest cell that matters.
        settled = np.flatnonzero(~(light & tied))
        nearest = settled[np.searchsorted(settled, np.arange(len(cell))).clip(max=len(settled) - 1)]
        return Steps(every, matrix[nearest]).merged()

    def _forms(self, followed: Steps, plain: Steps, deterministic: bool) -> Iterator[Steps]:
        """The rule in its neatest form, and then in the forms to fall back on."""
        if not self.line.is_discrete:
            for steps in (without_slivers(self.line, followed), followed, plain):
                yield from nudged(without_draws(self.survey, steps))
        if self.line.is_discrete or not deterministic:
            yield from (followed, plain)

    def _refine(self, cuts: Array, changes: Array | None = None) -> None:
        """Add these cuts, and split the cells on either side of each change of action."""
        points = cuts
        if changes is not None:
            edges = np.union1d(self.edges, self.survey.points[[0, -1]])
            at = np.searchsorted(edges, changes)
            at = np.unique(np.clip([at - 1, at], 0, len(edges) - 2))
            low, high = edges[at], edges[at + 1]
            coarse = ~are_narrow(self.line.masses(edges))[at + 1] | self.line.is_discrete
            points = np.append(cuts, subdivided(low[coarse], high[coarse], _PARTS)[:, 1:-1])
        self.edges = np.union1d(
            self.edges, np.floor(points) + 0.5 if self.line.is_discrete else points
        )
        if changes is not None:
            self.survey.add(self._middles(self.edges))

    def _checked(
        self, program: Program, steps: Steps, duals: Array, least: Steps, table: Proof | None
    ) -> IntegratedRule | None:
        """The rule with its proof, if on the densities themselves it meets the limits."""
        steps = steps.merged()
        tally, loss = self.line.tally(steps), regrets(program.lagrangian(duals))
        if not program.meets(tally):
            return None
        regret = (loss * (tally - self.line.tally(least))).sum()
        gap = certificate.duality_gap(program, tally, duals, regret)
        gap += float(self.line.error(np.union1d(steps.cuts, least.cuts)) @ loss[0].max(axis=1))
        if certificate.is_perfect(program, tally):
            gap = 0.0
        proved = is_proved(gap, objective_range(program), self.accuracy)
        proof = Proof(tally, gap, proved, "argmax", "the least expected loss", duals)
        if table is not None:
            bounded = np.isfinite(self.line.supports).all()
            prices = known_prices(program, table, 1e6 * objective_range(program) if bounded else 0)
            how = table.backend, f"{table.method} on cells"
            proof = Proof(tally, gap, proved, *how, duals, prices, table.path, table.relaxed)
            proof = replace(proof, kinked=table.kinked, tied=table.tied)
        return IntegratedRule(
            StepFunction((steps,)), proof, float(self.line.error(steps.cuts).max())
        )
