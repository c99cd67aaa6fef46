"""Solve a program whose rule may draw, trying settings until an answer passes our own check."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from lpdecide.core.argmin import regrets
from lpdecide.core.block import Block
from lpdecide.core.passes import audit
from lpdecide.errors import SolverError
from lpdecide.lp import certificate
from lpdecide.lp.backends import Settings
from lpdecide.lp.lexicographic import Staged, cleaned, solve_stages, without_needless_draws
from lpdecide.lp.prices import limit_prices
from lpdecide.lp.program import Program
from lpdecide.lp.screening import reductions
from lpdecide.lp.ties import settle_ties
from lpdecide.model.sources import Scores, Table
from lpdecide.rules.base import Job, Rule
from lpdecide.rules.priced import PricedRule
from lpdecide.rules.table import TableRule
from lpdecide.solvers.answer import Answer, NoRule, Unsolved
from lpdecide.util.arrays import Array, frozen


def _attempts(backend: str) -> Iterator[Settings]:
    yield Settings(backend, compact=True)
    for polish in (True, False):
        for shrink in (1.0, 1e-5, 1e-10, 1e-15):
            for presolve in (False, True):
                yield Settings(backend, presolve, shrink, polish=polish)
        yield Settings("scipy" if backend == "auto" else backend, interior=True, polish=polish)


def solve_linear(program: Program, start: Array | None = None) -> Answer:
    """The proved optimum. Raises `NoRule` with a proof, and `SolverError` without either."""
    if certificate.bans_every_action(program):
        raise NoRule
    trouble = None
    for settings in _attempts(program.goal.backend):
        try:
            return _attempt(program, settings, start)
        except Unsolved as error:
            trouble = trouble or error
    raise SolverError(
        f"the answer could not be certified ({trouble}); if the numbers span very many orders of "
        "magnitude, round the tiniest to 0 and turn huge penalties into limits"
    )


def _attempt(program: Program, settings: Settings, start: Array | None) -> Answer:
    source, trouble = program.problem.source, "no proof that the limits clash was found"
    stand_ins: Iterator[tuple[Block, Staged]]
    if isinstance(source, Scores):
        stand_ins = reductions(program, source, settings, start)
    else:
        assert isinstance(source, Table)
        stand_ins = iter([(source.block, solve_stages(program, source.block, settings, start))])
    for block, staged in stand_ins:
        first = staged.first
        if not first.feasible:
            if certificate.proves_infeasible(program, first.duals):
                raise NoRule
            continue
        loss = regrets(program.priced(first.duals))
        for rule in _rules(program, block, staged, settings):
            tally, regret = audit(source, rule, loss, program.ban)
            gap = certificate.optimality_gap(program, tally, first.duals, regret)
            if certificate.is_perfect(program, tally):
                gap = 0.0
            if not certificate.meets_limits(program, tally):
                trouble = "the solver's rule broke a limit"
            elif not gap <= certificate.negligible(program, tally, first.duals):
                trouble = f"the solver's rule may be {gap:.1g} from the optimum"
            else:
                method = first.method
                prices = limit_prices(program, block, first, tally, settings)
                return Answer(rule, tally, gap, True, first.backend, method, first.duals, prices)
    raise Unsolved(trouble)


def _rules(program: Program, block: Block, staged: Staged, settings: Settings) -> Iterator[Rule]:
    """The rule in its neatest form, and then in the forms to fall back on."""
    problem, source = program.problem, program.problem.source
    job, priced = Job.of(problem, program.goal), program.link(staged.first.duals).loss
    neat = replace(staged, shares=cleaned(staged.shares))
    if not isinstance(source, Table):
        for form in (neat,) if neat.shares is staged.shares else (neat, staged):
            yield PricedRule(job, priced, staged.links, settle_ties(form, block, settings))
        return
    for shares in (without_needless_draws(neat, block, settings), neat.shares, staged.shares):
        yield TableRule(job, priced, source.measurements, frozen(shares.T), block.x)
